//! Launches of kernels: the checks, the arguments' layout, the code, and the memory that the command must hold.

use weft_abi::SMALL_LIMIT;
use weft_device::{Arguments, Code, Command, Grid, Launch, Specialization, Svm};

use super::NdRange;
use super::operands::{NamedMemory, Operands};
use crate::host_writes::ANYWHERE;
use crate::kernel::Instance;
use crate::svm::SvmUse;
use crate::{CommandBuilder, Kernel, Queue, Result, check, ensure};

/// What the device adds to a launch. The rest is large, and each move of it shows in a launch's cost.
struct Prepared {
    code: Code,
    globals: u64,
}

impl Prepared {
    #[inline(always)]
    fn launch(self, grid: Grid, arguments: Arguments, local_size: u64) -> Launch {
        Launch { code: self.code, grid, arguments, local_size, printf: 0, globals: self.globals }
    }
}

impl Queue {
    /// The group size that a launch which names none would get.
    pub fn suggest_group(&self, kernel: &Kernel, range: &NdRange) -> Result<[u32; 3]> {
        let instance = self.instance_of(kernel)?;
        ensure!(!range.global.contains(&0), CL_INVALID_GLOBAL_WORK_SIZE, "the global size {:?} is empty", range.global);
        Operands::default().gather(self, kernel)?;
        Ok(range.grid(instance, &self.device)?.group)
    }

    /// Makes the checks of a launch that do not depend on its arguments.
    pub(crate) fn check_range(&self, kernel: &Kernel, range: &NdRange) -> Result<Grid> {
        range.grid(self.instance_of(kernel)?, &self.device)
    }

    #[inline]
    fn instance_of<'a>(&self, kernel: &'a Kernel) -> Result<&'a Instance> {
        self.context.check_owns(kernel)?;
        kernel.instance(&self.device)
    }

    /// Checks the local memory, and has the device find its code. `None` if there are no work-items.
    #[inline(always)]
    fn prepare(
        &self,
        kernel: &Kernel,
        instance: &Instance,
        grid: &Grid,
        operands: &mut Operands,
    ) -> Result<Option<Prepared>> {
        let description = instance.description();
        let local_size = operands.local_size;
        let wanted = local_size.saturating_add(description.local_size);
        let limit = self.device.capabilities().local_memory_size;
        ensure!(wanted <= limit, CL_OUT_OF_RESOURCES, "the kernel needs {wanted} bytes of local memory, of {limit}");
        if grid.global.contains(&0) {
            return Ok(None);
        }

        let has_large_ids = (0..3).any(|axis| grid.offset[axis] + grid.global[axis] >= SMALL_LIMIT);
        let specialization = Specialization {
            large: operands.large || has_large_ids,
            disjoint: !operands.may_alias,
            constants: &operands.constants,
            arguments: &operands.block,
            local_size,
        };
        let code = match weft_settings::get().checks.in_kernels().is_empty() {
            true => instance.code.back_end.prepare(grid, &specialization)?,
            false => self.prepare_watched(kernel, instance, grid, &specialization, &operands.memory)?,
        };
        let mut globals = 0;
        if description.uses.globals
            && let Some(variables) = instance.executable.globals(&self.context.domains, self.domain)?
        {
            globals = variables.address();
            operands.memory.pinned.push(variables);
        }
        Ok(Some(Prepared { code, globals }))
    }
}

impl CommandBuilder<'_> {
    /// # Safety
    /// The kernel must stay within the memory that it is given, and system memory that it reaches must be valid until
    /// the command ends.
    #[inline]
    pub unsafe fn launch(&mut self, kernel: &Kernel, range: &NdRange) -> Result<()> {
        let instance = self.queue.instance_of(kernel)?;
        let mut operands = Operands::default();
        operands.gather(self.queue, kernel)?;
        let grid = range.grid(instance, &self.queue.device)?;
        let Some(prepared) = self.queue.prepare(kernel, instance, &grid, &mut operands)? else { return Ok(()) };
        if check::watches_host() && !self.is_recording {
            check::note_launch(kernel);
        }
        self.bind_memory(&mut operands.memory)?;
        let launch = prepared.launch(grid, operands.block, operands.local_size);
        if weft_settings::get().compare && !self.is_recording {
            return self.launch_compared(kernel, instance, launch, &operands.constants);
        }
        self.add_launch(instance.description(), launch)
    }

    /// Moves the references to the command.
    #[inline]
    fn bind_memory(&mut self, memory: &mut NamedMemory) -> Result<()> {
        while let Some((object, access)) = memory.objects.pop() {
            self.use_resolved_object(object, access)?;
        }
        while let Some(owner) = memory.pinned.pop() {
            self.retain(owner);
        }
        if memory.svm_use != SvmUse::None {
            self.svm_use = self.svm_use.max(memory.svm_use);
            self.note_host_write(ANYWHERE);
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn add_launch(&mut self, description: &weft_program::Kernel, launch: Launch) -> Result<()> {
        if description.uses.indirect_pointers && self.queue.device.capabilities().svm != Svm::None {
            self.note_host_write(ANYWHERE);
        }
        if description.uses.printf {
            return self.launch_printing(launch);
        }
        self.job.steps.push(Command::Launch(launch));
        Ok(())
    }
}
