//! Calls that fail.

use opencl_sys as cl;
use weft_reports::{Kind, Report, Severity};

use super::{outlet, stack::Stack};
use crate::Error;

/// A build's log may be long.
const MAX_LINES: usize = 12;

#[cold]
pub fn note_failure(function: &str, error: &Error) {
    let code = error.code();
    // These say that there is nothing of the sort, and programs ask in order to find that out.
    if matches!(code, cl::CL_DEVICE_NOT_FOUND | cl::CL_KERNEL_ARG_INFO_NOT_AVAILABLE) {
        return;
    }
    let is_probe = function.ends_with("Info") && function.starts_with("clGet") && code == cl::CL_INVALID_VALUE;
    let stack = Stack::here();
    // An interpreter makes all its calls from a few places, and only the sentence tells them apart.
    let sentence: String = error
        .reason()
        .split_whitespace()
        .filter(|word| !word.contains(|letter: char| letter.is_ascii_digit()))
        .collect();
    outlet::record(outlet::place((function, code, sentence, stack.place())), 1, || {
        let reason = error.reason().lines().take(MAX_LINES).collect::<Vec<_>>().join("\n");
        let separator = if reason.contains('\n') { "\n" } else { " " };
        let side = stack.side(&format!("it returns {}", weft_abi::error_code::describe(code)));
        let report = Report::new(Kind::FailedCall, format!("{function} fails:{separator}{reason}"), vec![side]);
        Report { severity: if is_probe { Severity::Note } else { Severity::Error }, ..report }
    });
}
