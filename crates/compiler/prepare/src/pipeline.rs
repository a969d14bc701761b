//! Lists of named passes over an LLVM module, and how they are run.

use std::time::Instant;

use weft_abi::Effort;
use weft_llvm::Module;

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

/// An error is a sentence on what in the kernel cannot be done.
pub type Outcome = Result<(), String>;

/// What the passes of one list work on: a module, and what is known of it.
pub trait Unit {
    fn module(&self) -> &Module<'_>;
    fn level(&self) -> Level;
}

/// `Run` is a function of a [`Unit`].
pub struct Pass<Run> {
    pub name: &'static str,
    /// It runs at this level and above.
    pub level: Level,
    pub run: Run,
}

impl<Run> Pass<Run> {
    pub const fn always(name: &'static str, run: Run) -> Self {
        Self { name, level: Level::Unoptimized, run }
    }

    pub const fn when_optimized(name: &'static str, run: Run) -> Self {
        Self { name, level: Level::Quick, run }
    }

    pub const fn when_tuned(name: &'static str, run: Run) -> Self {
        Self { name, level: Level::Tuned, run }
    }
}

/// Runs the passes of the unit's level, in order. Under `WEFT_VERIFY` the module is verified after each.
pub fn run<U: Unit>(passes: &[Pass<impl Fn(&mut U) -> Outcome>], unit: &mut U) -> Outcome {
    let level = unit.level();
    for pass in passes.iter().filter(|pass| pass.level <= level) {
        timed(pass.name, || (pass.run)(unit))?;
        unit.module().verify_after(pass.name)?;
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
