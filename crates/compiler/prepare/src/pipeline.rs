//! The levels of optimisation, and the running of passes over LLVM's IR.

use std::time::Instant;

use weft_abi::Effort;
use weft_ir::pipeline::{Pass, Subject};

/// How hard a kernel is optimised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// `-cl-opt-disable`
    Unoptimized,
    Quick,
    Tuned,
}

impl Level {
    pub fn new(effort: Effort, opt_disable: bool) -> Self {
        match effort {
            _ if opt_disable => Self::Unoptimized,
            Effort::Quick => Self::Quick,
            Effort::Tuned => Self::Tuned,
        }
    }
}

/// Runs the passes that apply, in order, and logs the time of each. Under `WEFT_VERIFY` it verifies what each leaves.
pub fn run<T: Subject>(passes: &[Pass<T>], subject: &mut T) -> Result<(), String> {
    for pass in passes {
        if pass.applies_to(subject) {
            timed(pass.name, || pass.run(subject, weft_settings::get().verify))?;
        }
    }
    Ok(())
}

/// Runs one step, and logs how long it took.
pub fn timed<T>(step: &str, run: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = run();
    tracing::trace!("{step} took {:.2?}", start.elapsed());
    result
}
