//! The tools for a kernel's author: gdb, `weft profile`, perf and the log.
#![cfg_attr(windows, allow(unused, reason = "some of it serves only tests that need Linux"))]

#[macro_use]
extern crate weft_test_runner;
use weft_test_runner::main;

mod gdb;
mod hot_lines;
mod log;
mod profile;

/// Fails unless the text has these parts in this order.
#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        let Some((_, after)) = rest.split_once(part) else { panic!("{part:?} is not in its place in:\n{text}") };
        rest = after;
    }
}
