//! A kernel's machine code: PTX from the compiler, assembled by the GPU's driver, which keeps a cache of its own.

use std::{
    ffi::CString,
    sync::{Arc, Once},
};

use weft_abi::{Multiple, Variant, cuda::Ptx};
use weft_device::{ExitGuard, Result};
use weft_tiering::Source;

use crate::{
    api::{FunctionAttribute, Handle},
    assembler,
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
    pub may_start_early: bool,
    /// As its registers allow.
    pub max_threads: u32,
    pub aligned_if: Vec<Multiple>,
}

impl Code {
    /// Makes it for blocks of up to this many threads. Registers are limited only if they must be.
    pub fn new(gpu: &'static Gpu, source: &Arc<Source>, variant: &Variant, threads: u32) -> Result<Self> {
        Self::from_ptx(gpu, source, &source.generate(&gpu.target, variant)?.code, variant, threads)
    }

    pub fn from_ptx(
        gpu: &'static Gpu,
        source: &Arc<Source>,
        ptx: &Ptx,
        variant: &Variant,
        threads: u32,
    ) -> Result<Self> {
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
        self.source.are_multiples(&self.aligned_if, block)
    }

    /// What a thread and a block of it take, in words.
    pub fn usage(&self) -> Result<String> {
        let cuda = self.gpu.enter()?;
        let ask = |what| {
            // SAFETY: the function is live, and the answer's place is valid.
            cuda.get("describe a kernel", |value| unsafe { (cuda.function_attribute)(value, what, self.function) })
        };
        let registers = ask(FunctionAttribute::Registers)?;
        let stack = ask(FunctionAttribute::StackSize)?;
        let shared = ask(FunctionAttribute::StaticSharedMemory)? as u32 + self.dynamic_local_size;
        Ok(format!("{registers} registers, {stack} bytes of stack and {shared} bytes of local memory"))
    }

    fn assemble(
        gpu: &'static Gpu,
        source: &Arc<Source>,
        ptx: &Ptx,
        variant: &Variant,
        registers: Option<u32>,
    ) -> Result<Self> {
        const ATTEMPT: &str = "load a kernel";
        let entry = CString::new(ptx.entry.as_str()).map_err(|error| source.failure(error))?;
        let cuda = gpu.enter()?;
        let module = assembler::assemble(&cuda, source, &ptx.text, registers)?;
        let mut code = Self {
            gpu,
            source: source.clone(),
            variant: variant.clone(),
            module,
            function: Handle::default(),
            dynamic_local_size: ptx.dynamic_local_size,
            groups_per_block: ptx.groups_per_block,
            may_start_early: ptx.may_start_early,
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
            "'{}' has {variant}, and runs up to {} threads in a block",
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
