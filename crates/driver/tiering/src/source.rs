//! A kernel, as the compiler is asked for it.

use std::{
    fmt::Display,
    sync::{Arc, OnceLock},
};

use weft_abi::{Multiple, Variant};
use weft_device::{Error, ErrorKind, Result};
use weft_program::{Generated, Kernel, Program, Target, TargetKernel};

use crate::{History, profile::integer_value};

pub struct Source {
    program: Program,
    pub description: Kernel,
    history: OnceLock<Arc<History>>,
}

impl Source {
    pub fn new(program: &Program, description: &Kernel) -> Arc<Self> {
        Arc::new(Self { program: program.clone(), description: description.clone(), history: OnceLock::new() })
    }

    /// A source serves one device, so the target is always the same.
    pub fn history(&self, target: &impl Target) -> &Arc<History> {
        let read = || History::new(TargetKernel::new(&self.program, &self.description.name, target));
        self.history.get_or_init(|| Arc::new(read()))
    }

    pub fn generate<T: Target>(&self, target: &T, variant: &Variant) -> Result<Generated<T::Code>> {
        let _generating = weft_journal::Generating::start(&self.description.name);
        let generated = weft_program::generate(&self.program, &self.description.name, target, variant);
        generated.map_err(|failure| self.failure(failure))
    }

    /// The variant's code, if it is in the disk cache.
    pub fn recall<T: Target>(&self, target: &T, variant: &Variant) -> Option<Generated<T::Code>> {
        weft_program::generated_earlier(&self.program, &self.description.name, target, variant)
    }

    /// Whether the integers in an argument block meet all these conditions.
    #[inline]
    pub fn are_multiples(&self, conditions: &[Multiple], block: &[u8]) -> bool {
        let zeros = |&index: &u32| integer_value(&self.description.arguments[index as usize], block).trailing_zeros();
        conditions.iter().all(|multiple| multiple.arguments.iter().map(zeros).sum::<u32>() >= multiple.zero_bits)
    }

    pub fn failure(&self, reason: impl Display) -> Error {
        let name = &self.description.name;
        Error::new(ErrorKind::Compilation, format!("no code could be made for the kernel '{name}': {reason}"))
    }
}
