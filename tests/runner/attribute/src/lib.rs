//! The `#[test]` of `weft-test-runner`. An attribute needs a crate of its own.

use proc_macro::{Delimiter, Group, TokenStream, TokenTree};

/// Hands the function to `weft_test_runner::register!`.
#[proc_macro_attribute]
pub fn test(_: TokenStream, function: TokenStream) -> TokenStream {
    let mut call: TokenStream = "::weft_test_runner::register!".parse().expect("a macro's path");
    call.extend([TokenTree::from(Group::new(Delimiter::Brace, function))]);
    call
}
