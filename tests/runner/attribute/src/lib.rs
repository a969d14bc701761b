//! The `#[test]` of `weft-test-runner`. An attribute needs a crate of its own.

use proc_macro::{Delimiter, Group, TokenStream, TokenTree};

/// Hands its arguments and the function to `weft_test_runner::register!`.
#[proc_macro_attribute]
pub fn test(arguments: TokenStream, function: TokenStream) -> TokenStream {
    let mut call: TokenStream = "::weft_test_runner::register!".parse().expect("a macro's path");
    let mut input = TokenStream::from(TokenTree::from(Group::new(Delimiter::Bracket, arguments)));
    input.extend(function);
    call.extend([TokenTree::from(Group::new(Delimiter::Brace, input))]);
    call
}
