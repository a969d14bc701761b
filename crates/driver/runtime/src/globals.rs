//! A program's variables on one device, and the hidden kernels that begin and end their lives.

use std::{sync::Arc, thread};

use weft_device::{Allocation, Arguments, Code, Command, Fill, Grid, Launch, Place, Placement, Side, Specialization};

use crate::domain::MemoryDomain;
use crate::{Result, callbacks, error, printf};

const ONE_ITEM: Grid = Grid { dimensions: 1, offset: [0; 3], global: [1; 3], group: [1; 3] };

/// Each launch that may reach the variables holds this.
pub(crate) struct Globals {
    storage: Arc<Storage>,
    destructor: Option<HiddenKernel>,
}

struct Storage {
    domains: Arc<[MemoryDomain]>,
    domain: usize,
    block: Box<dyn Allocation>,
    /// A variable may point to constant data, which lies with this code.
    initializer: HiddenKernel,
}

struct HiddenKernel {
    code: Code,
    prints: bool,
}

impl HiddenKernel {
    fn new(program: &dyn weft_device::Program, description: &weft_program::Kernel) -> Result<Self> {
        let specialization =
            Specialization { large: false, disjoint: false, constants: &[], arguments: &[], local_size: 0 };
        let code = program.kernel(description)?.prepare(&ONE_ITEM, &specialization)?;
        Ok(Self { code, prints: description.uses.printf })
    }
}

impl Storage {
    /// Runs a kernel to its end, after some other steps on the block.
    fn run(&self, before: Option<Command>, kernel: &HiddenKernel) -> Result<()> {
        let launch = Launch {
            code: kernel.code.clone(),
            grid: ONE_ITEM,
            arguments: Arguments::new(),
            local_size: 0,
            printf: 0,
            globals: self.block.address(),
        };
        let domain = &self.domains[self.domain];
        // SAFETY: the kernel is given only the block, which outlives the steps.
        unsafe {
            match kernel.prints {
                true => printf::run_printing(domain, before, launch),
                false => domain.run(before.into_iter().chain([Command::Launch(launch)])),
            }
        }
    }

    /// No call of the application's is there to take a failure.
    fn destroy(&self, destructor: &HiddenKernel) {
        if let Err(error) = self.run(None, destructor) {
            tracing::error!("a program's destructors did not run: {}", error.reason());
        }
    }
}

impl Globals {
    /// Allocates the variables, and gives them their first values.
    pub fn new(
        domains: &Arc<[MemoryDomain]>,
        domain: usize,
        program: &dyn weft_device::Program,
        described: &weft_program::Globals,
    ) -> Result<Self> {
        let size = described.size.max(1);
        let block = domains[domain].device.allocate(size, Placement::Device)?;
        let initializer = HiddenKernel::new(program, &described.initializer)?;
        let destructor = described.destructor.as_ref().map(|kernel| HiddenKernel::new(program, kernel)).transpose()?;
        if destructor.is_some() {
            callbacks::start().map_err(|error| error!(CL_OUT_OF_RESOURCES, "no thread for destructors: {error}"))?;
        }
        let zeros = Fill::new(Side::linear(Place::Device(block.address()), size), [size, 1, 1], &[0]);
        let storage = Arc::new(Storage { domains: domains.clone(), domain, block, initializer });
        storage.run(Some(Command::Fill(zeros)), &storage.initializer)?;
        Ok(Self { storage, destructor })
    }

    pub fn address(&self) -> u64 {
        self.storage.block.address()
    }

    /// Runs the destructors before it returns, unless this is one of Weft's threads, which a callback may have come on.
    pub fn destroy(mut self) {
        let is_application = |_: &mut _| !thread::current().name().is_some_and(|name| name.starts_with("weft-"));
        if let Some(destructor) = self.destructor.take_if(is_application) {
            self.storage.destroy(&destructor);
        }
    }
}

/// The last launch may let go on a back end's own thread, which must not wait for another.
impl Drop for Globals {
    fn drop(&mut self) {
        if let Some(destructor) = self.destructor.take() {
            let storage = self.storage.clone();
            callbacks::post(move || storage.destroy(&destructor));
        }
    }
}
