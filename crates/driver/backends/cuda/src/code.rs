//! A kernel's machine code: PTX from the compiler, assembled by the GPU's driver, which keeps a cache of its own.

use std::{
    ffi::{CStr, CString},
    sync::{Arc, Once},
};

use weft_abi::{
    Variant,
    cuda::{Multiple, Ptx},
};
use weft_device::{ExitGuard, Result};
use weft_tiering::{Source, integer_value};

use crate::{
    api::{FunctionAttribute, Handle, JitOption, Status},
    gpu::Gpu,
};

/// The shared memory that a kernel may have without asking.
const USUAL_SHARED_MEMORY: u32 = 48 << 10;

/// One variant, ready to launch.
pub struct Code {
    pub gpu: &'static Gpu,
    pub source: Arc<Source>,
    pub variant: Variant,
    module: Handle,
    pub function: Handle,
    pub dynamic_local_size: u32,
    pub groups_per_block: u32,
    /// As its registers allow.
    pub max_threads: u32,
    aligned_if: Vec<Multiple>,
}

impl Code {
    /// Assembles PTX for blocks of up to this many threads. Registers are limited only if they must be.
    pub fn new(gpu: &'static Gpu, source: &Arc<Source>, ptx: &Ptx, variant: &Variant, threads: u32) -> Result<Self> {
        let _guard = ExitGuard::new()?;
        let _generating = weft_journal::Generating::start(&source.description.name);
        let code = Self::assemble(gpu, source, ptx, variant, None)?;
        static ARMED: Once = Once::new();
        ARMED.call_once(ExitGuard::arm);
        if code.max_threads >= threads {
            return Ok(code);
        }
        // Warps get their registers four at a time, and threads eight at a time.
        let registers = gpu.target.registers_per_block / threads.next_multiple_of(128) / 8 * 8;
        Self::assemble(gpu, source, ptx, variant, Some(registers))
    }

    /// Whether these arguments keep the code's wide accesses aligned.
    pub fn suits(&self, block: &[u8]) -> bool {
        let arguments = &self.source.description.arguments;
        let zeros = |&index: &u32| integer_value(&arguments[index as usize], block).trailing_zeros();
        self.aligned_if.iter().all(|multiple| multiple.arguments.iter().map(zeros).sum::<u32>() >= multiple.zero_bits)
    }

    fn assemble(
        gpu: &'static Gpu,
        source: &Arc<Source>,
        ptx: &Ptx,
        variant: &Variant,
        registers: Option<u32>,
    ) -> Result<Self> {
        const ATTEMPT: &str = "load a kernel";
        let terminated = |text: &str| CString::new(text).map_err(|error| source.failure(error));
        let text = terminated(&ptx.text)?;
        let entry = terminated(&ptx.entry)?;
        let cuda = gpu.enter()?;
        let mut module = Handle::default();
        let mut log = [0u8; 2048];
        let options = [JitOption::ErrorLog, JitOption::ErrorLogSize, JitOption::MaxRegisters];
        let mut values = [log.as_mut_ptr() as usize, log.len() - 1, registers.unwrap_or(0) as usize];
        let count = if registers.is_some() { 3 } else { 2 };
        // SAFETY: the text is terminated, and the log has the stated size.
        let status =
            unsafe { (cuda.load_module)(&mut module, text.as_ptr(), count, options.as_ptr(), values.as_mut_ptr()) };
        if status != Status::SUCCESS {
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            return Err(if log.is_empty() { cuda.error(status, ATTEMPT) } else { source.failure(log.trim_end()) });
        }
        let mut code = Self {
            gpu,
            source: source.clone(),
            variant: variant.clone(),
            module,
            function: Handle::default(),
            dynamic_local_size: ptx.dynamic_local_size,
            groups_per_block: ptx.groups_per_block,
            max_threads: 0,
            aligned_if: ptx.aligned_if.clone(),
        };
        // SAFETY: the handles are live, the name is terminated, and each answer's place is valid.
        unsafe {
            let function = cuda.get(ATTEMPT, |function| (cuda.function)(function, module, entry.as_ptr()))?;
            let ask = |what| cuda.get(ATTEMPT, |value| (cuda.function_attribute)(value, what, function));
            code.function = function;
            code.max_threads = ask(FunctionAttribute::MaxThreadsPerBlock)? as u32;
            if gpu.shared_memory_size > USUAL_SHARED_MEMORY {
                let room = gpu.shared_memory_size as i32 - ask(FunctionAttribute::StaticSharedMemory)?;
                cuda.check(
                    (cuda.set_function_attribute)(function, FunctionAttribute::MaxDynamicSharedMemory, room),
                    ATTEMPT,
                )?;
            }
        }
        tracing::debug!(
            "'{}' has code for up to {} threads for {variant:?}",
            source.description.name,
            code.max_threads
        );
        Ok(code)
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        if let Ok(cuda) = self.gpu.enter() {
            // SAFETY: every launch holds its code until it has ended.
            let _ = unsafe { (cuda.unload_module)(self.module) };
        }
    }
}
