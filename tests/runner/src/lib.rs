//! Runs `#[test]` functions, and counts one that skips itself as ignored. Rust's own runner would count it as passed.
//!
//! An executable that has `harness = false` in its manifest starts with:
//!
//! ```no_run
//! #[macro_use]
//! extern crate weft_test_runner;
//!
//! use weft_test_runner::main;
//! ```
//!
//! Under Rust's own runner, a test that skips itself fails. `#[test(linux_for = "fork")]` is not compiled for another
//! system, and skips itself there with that reason.
//!
//! `OPENCL_TEST_MAY_SKIP` lists the reasons that are expected, with semicolons between. Where it is set, a test fails
//! if it skips for a reason that contains none of them. The Makefile sets it for every run.

use std::{env, panic, process::ExitCode, thread};

use clap::Parser;
#[doc(hidden)]
pub use inventory;
use libtest_mimic::{Arguments, Completion, Failed, Trial};
pub use weft_test_attribute::test;

const MAY_SKIP: &str = "OPENCL_TEST_MAY_SKIP";

/// What a test that skips itself unwinds with: the reason.
pub struct Skip(pub String);

/// Ends a test that cannot run on this device or machine.
pub fn skip(reason: String) -> ! {
    let has_runner = inventory::iter::<Test>.into_iter().next().is_some();
    assert!(has_runner, "only a test under weft-test-runner can skip itself: {reason}");
    panic::resume_unwind(Box::new(Skip(reason)))
}

/// Ends the test as ignored, with a reason in the manner of `format!`, unless the condition holds.
#[macro_export]
macro_rules! skip_unless {
    ($condition:expr, $($reason:tt)+) => {
        if !$condition {
            $crate::skip(format!($($reason)+))
        }
    };
}

#[doc(hidden)]
pub struct Test {
    /// From the crate's name on.
    pub path: &'static str,
    pub body: fn(),
}

inventory::collect!(Test);

#[doc(hidden)]
#[macro_export]
macro_rules! register {
    ([linux_for = $need:literal] $(#[$attribute:meta])* fn $name:ident() $body:block) => {
        #[cfg(target_os = "linux")]
        $crate::register!([] $(#[$attribute])* fn $name() $body);
        #[cfg(not(target_os = "linux"))]
        $crate::register!([] fn $name() { $crate::skip(concat!("it needs Linux for ", $need).into()) });
    };
    ([] $(#[$attribute:meta])* fn $name:ident() $body:block) => {
        // `#[ignore]` and `#[should_panic]` would have no effect.
        #[deny(unused_attributes)]
        $(#[$attribute])*
        fn $name() $body

        $crate::inventory::submit! {
            $crate::Test { path: concat!(module_path!(), "::", stringify!($name)), body: $name }
        }
    };
}

#[derive(Parser)]
struct Options {
    #[command(flatten)]
    arguments: Arguments,
    /// A test runs if it matches any filter
    more_filters: Vec<String>,
}

pub fn main() -> ExitCode {
    let Options { mut arguments, more_filters: mut filters } = Options::parse();
    let mut trials: Vec<_> = inventory::iter::<Test>.into_iter().map(trial).collect();
    assert!(!trials.is_empty(), "no test is registered: `#[macro_use] extern crate weft_test_runner;` is missing");
    trials.sort_by(|first, second| first.name().cmp(second.name()));
    if !filters.is_empty() {
        filters.extend(arguments.filter.take());
        let matches = |name: &str, filter: &str| if arguments.exact { name == filter } else { name.contains(filter) };
        trials.retain(|trial| filters.iter().any(|filter| matches(trial.name(), filter)));
    }
    libtest_mimic::run(&arguments, trials).exit_code()
}

fn trial(test: &'static Test) -> Trial {
    let (_, name) = test.path.split_once("::").expect("a path starts with its crate");
    Trial::ignorable_test(name, move || run(name, test.body))
}

/// Each test has a thread of its name, as under Rust's own runner.
fn run(name: &str, body: fn()) -> Result<Completion, Failed> {
    let thread = thread::Builder::new().name(name.into()).spawn(body)?;
    let Err(payload) = thread.join() else { return Ok(Completion::Completed) };
    let Skip(reason) = *payload.downcast().unwrap_or_else(|payload| panic::resume_unwind(payload));
    if !is_expected(&reason) {
        return Err(format!("it skipped itself, for a reason that {MAY_SKIP} does not list: {reason}").into());
    }
    Ok(Completion::ignored_with(reason))
}

fn is_expected(reason: &str) -> bool {
    let Ok(listed) = env::var(MAY_SKIP) else { return true };
    listed.split(';').map(str::trim).any(|expected| !expected.is_empty() && reason.contains(expected))
}
