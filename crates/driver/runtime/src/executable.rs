//! A linked program on one device: its kernels and its program-scope variables.

use std::sync::{Arc, OnceLock};

use weft_device::KernelLimits;
use weft_os::sync::Mutex;

use crate::compare::References;
use crate::domain::MemoryDomain;
use crate::globals::Globals;
use crate::storage::get_or_try;
use crate::{Device, Result};

pub(crate) struct Executable {
    pub program: weft_program::Program,
    loaded: Box<dyn weft_device::Program>,
    /// In the description's order.
    kernels: Vec<OnceLock<Arc<DeviceKernel>>>,
    globals: Mutex<Option<Arc<Globals>>>,
    pub references: References,
}

pub(crate) struct DeviceKernel {
    pub back_end: Box<dyn weft_device::Kernel>,
    limits: OnceLock<KernelLimits>,
    /// The last global size that came without a group size, and the group chosen for it.
    last_choice: Mutex<([u64; 3], [u32; 3])>,
}

impl DeviceKernel {
    #[inline]
    pub fn limits(&self) -> Result<&KernelLimits> {
        get_or_try(&self.limits, || Ok(self.back_end.limits()?))
    }

    /// The search for a divisor can take longer than all the rest of an enqueue.
    pub fn choose_group(&self, global: [u64; 3]) -> [u32; 3] {
        let mut last = self.last_choice.lock();
        if last.0 != global {
            *last = (global, self.back_end.choose_group(global));
        }
        last.1
    }
}

impl Executable {
    pub fn load(device: &Device, program: &weft_program::Program) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            loaded: device.back_end.load(program)?,
            kernels: program.description().kernels.iter().map(|_| OnceLock::new()).collect(),
            program: program.clone(),
            globals: Mutex::default(),
            references: References::default(),
        }))
    }

    pub fn log(&self) -> &str {
        self.loaded.log()
    }

    pub fn kernel(&self, index: usize) -> Result<Arc<DeviceKernel>> {
        let make = || {
            let back_end = self.loaded.kernel(&self.program.description().kernels[index])?;
            Ok(Arc::new(DeviceKernel { back_end, limits: OnceLock::new(), last_choice: Mutex::default() }))
        };
        get_or_try(&self.kernels[index], make).cloned()
    }

    /// The program-scope variables, which the first call allocates and initialises.
    pub fn globals(&self, domains: &Arc<[MemoryDomain]>, domain: usize) -> Result<Option<Arc<Globals>>> {
        let Some(described) = &self.program.description().globals else { return Ok(None) };
        let mut globals = self.globals.lock();
        if globals.is_none() {
            *globals = Some(Arc::new(Globals::new(domains, domain, &*self.loaded, described)?));
        }
        Ok(globals.clone())
    }

    /// Runs the destructors now, unless a launch or a recorded command may still reach the variables.
    pub fn finish(self: Arc<Self>) {
        let globals = Arc::into_inner(self).and_then(|executable| executable.globals.lock().take());
        if let Some(globals) = globals.and_then(Arc::into_inner) {
            globals.destroy();
        }
    }
}
