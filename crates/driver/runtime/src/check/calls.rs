//! Calls that fail.

use opencl_sys as cl;
use weft_reports::{Kind, Report};

use super::{outlet, stack::Stack};
use crate::Error;

/// A build's log may be long.
const MAX_LINES: usize = 12;

#[cold]
pub fn note_failure(function: &str, error: &Error) {
    let code = error.code();
    // Programs ask in order to find out whether there is such a thing.
    if error.is_probe() || matches!(code, cl::CL_DEVICE_NOT_FOUND | cl::CL_KERNEL_ARG_INFO_NOT_AVAILABLE) {
        return;
    }
    let stack = Stack::here();
    // An interpreter makes all its calls from a few places, and only the sentence tells them apart.
    let words = error.reason().split_whitespace();
    let without_numbers: String = words.filter(|word| !word.contains(|letter: char| letter.is_ascii_digit())).collect();
    outlet::record(&stack, (function, code, without_numbers), 1, || {
        let reason = error.reason().lines().take(MAX_LINES).collect::<Vec<_>>().join("\n");
        let separator = if reason.contains('\n') { "\n" } else { " " };
        let side = stack.side(&format!("it returns {}", weft_abi::error_code::describe(code)));
        Report::new(Kind::FailedCall, format!("{function} fails:{separator}{reason}"), vec![side])
    });
}
