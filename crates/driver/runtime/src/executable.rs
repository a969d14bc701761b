//! A linked program on one device: its kernels and its program-scope variables.

use std::sync::{Arc, OnceLock};

use weft_device::{
    Allocation, Arguments, Code, Command, Fill, Grid, KernelLimits, Launch, Place, Placement, Side, Specialization,
};
use weft_os::sync::Mutex;

use crate::compare::References;
use crate::domain::MemoryDomain;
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

/// The program-scope variables.
pub(crate) struct Globals {
    block: Box<dyn Allocation>,
    /// A variable may point to constant data, which lies with this code.
    _initializer: Code,
}

impl Globals {
    pub fn address(&self) -> u64 {
        self.block.address()
    }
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
    pub fn globals(&self, domain: &MemoryDomain) -> Result<Option<Arc<Globals>>> {
        let Some(described) = &self.program.description().globals else { return Ok(None) };
        let mut globals = self.globals.lock();
        if globals.is_none() {
            let size = described.size.max(1);
            let block = domain.device.allocate(size, Placement::Device)?;
            let initializer = self.loaded.kernel(&described.initializer)?;
            let grid = Grid { dimensions: 1, offset: [0; 3], global: [1; 3], group: [1; 3] };
            let specialization =
                Specialization { large: false, disjoint: false, constants: &[], arguments: &[], local_size: 0 };
            let code = initializer.prepare(&grid, &specialization)?;
            let arguments = Arguments::new();
            let address = block.address();
            let steps = [
                Command::Fill(Fill::new(Side::linear(Place::Device(address), size), [size, 1, 1], &[0])),
                Command::Launch(Launch {
                    code: code.clone(),
                    grid,
                    arguments,
                    local_size: 0,
                    printf: 0,
                    globals: address,
                }),
            ];
            // SAFETY: the initializer reaches only the block, which outlives both steps.
            unsafe { domain.run(steps) }?;
            *globals = Some(Arc::new(Globals { block, _initializer: code }));
        }
        Ok(globals.clone())
    }
}
