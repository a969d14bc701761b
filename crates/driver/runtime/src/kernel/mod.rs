//! Kernel objects.

mod arguments;
mod block;

use std::sync::Arc;

use opencl_sys::{self as cl, cl_int};
use weft_device::KernelLimits;
use weft_os::sync::Mutex;
use weft_program::{Argument, ArgumentKind};

pub use self::arguments::Value;
pub(crate) use self::arguments::{Binding, BoundArguments, next_local_offset};
use self::block::Block;
use crate::executable::{DeviceKernel, Executable};
use crate::program::not_built;
use crate::{Context, Device, Header, Object, Program, Result, ensure, error, fail};

#[repr(C)]
pub struct Kernel {
    header: Header,
    /// One for each of the program's devices.
    instances: Vec<Option<Instance>>,
    /// The first device's. All have the same arguments.
    first: Instance,
    /// Has the values, the samplers and the raw addresses. The rest is filled in for each launch.
    pub(crate) block: Block,
    pub(crate) bound: Mutex<BoundArguments>,
    /// Dropped after the instances, so that the program's end finds its executables free and runs their destructors.
    attachment: Attachment,
}

/// Keeps a program from being rebuilt.
struct Attachment(Arc<Program>);

/// A kernel on one device.
#[derive(Clone)]
pub(crate) struct Instance {
    pub executable: Arc<Executable>,
    index: usize,
    pub code: Arc<DeviceKernel>,
}

// SAFETY: it is `repr(C)`, its header comes first, and it is only given out in an `Arc`.
unsafe impl Object for Kernel {
    const NAME: &'static str = "kernel";
    const INVALID: cl_int = cl::CL_INVALID_KERNEL;

    fn context(&self) -> Option<&Context> {
        Some(&self.program().context)
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.0.detach_kernel();
    }
}

impl Instance {
    #[inline]
    pub fn description(&self) -> &weft_program::Kernel {
        &self.executable.program.description().kernels[self.index]
    }

    fn find(executable: Arc<Executable>, name: &str) -> Result<Option<Self>> {
        let index = executable.program.description().kernels.iter().position(|kernel| kernel.name == name);
        index.map(|index| Ok(Self { code: executable.kernel(index)?, executable, index })).transpose()
    }

    fn signature(&self) -> impl Iterator<Item = (ArgumentKind, u32, u32)> {
        self.description().arguments.iter().map(|argument| (argument.kind, argument.offset, argument.size))
    }
}

impl Kernel {
    pub fn new(program: &Arc<Program>, name: &str) -> Result<Arc<Self>> {
        let executables = program.attach_kernel();
        let attachment = Attachment(program.clone());
        let built_count = executables.iter().flatten().count();
        if built_count == 0 {
            return Err(not_built());
        }
        let find = |executable: Option<_>| executable.map_or(Ok(None), |executable| Instance::find(executable, name));
        let instances = executables.into_iter().map(find).collect::<Result<Vec<_>>>()?;
        let Some(first) = instances.iter().flatten().next().cloned() else {
            fail!(CL_INVALID_KERNEL_NAME, "the program has no kernel named '{name}'");
        };
        let alike = instances.iter().flatten().filter(|other| other.signature().eq(first.signature())).count();
        ensure!(
            alike == built_count,
            CL_INVALID_KERNEL_DEFINITION,
            "'{name}' is not the same for all the program's devices"
        );
        let description = first.description();
        let block = Block::new(description);
        let bindings = vec![Binding::Unset; description.arguments.len()];
        let bound = Mutex::new(BoundArguments { bindings, ..BoundArguments::default() });
        Ok(Arc::new(Self { header: Header::new::<Self>(), attachment, instances, first, block, bound }))
    }

    /// Every kernel that is the same for all the program's devices.
    pub fn all_in(program: &Arc<Program>) -> Result<Vec<Arc<Self>>> {
        let linked = program.linked()?;
        let kernels = linked.description().kernels.iter().map(|kernel| Self::new(program, &kernel.name));
        kernels.filter(|made| !matches!(made, Err(error) if error.code() == cl::CL_INVALID_KERNEL_DEFINITION)).collect()
    }

    /// clCloneKernel.
    pub fn duplicate(&self) -> Result<Arc<Self>> {
        let copy = Self::new(self.program(), &self.description().name)?;
        let bound = self.bound.lock();
        copy.block.copy_from(&self.block);
        copy.bound.lock().clone_from(&bound);
        Ok(copy)
    }

    pub fn program(&self) -> &Arc<Program> {
        &self.attachment.0
    }

    #[inline]
    pub fn description(&self) -> &weft_program::Kernel {
        self.first.description()
    }

    /// That of its program's binary.
    pub(crate) fn digest(&self) -> &[u8; 32] {
        self.first.executable.program.digest()
    }

    #[inline]
    pub fn argument(&self, index: u32) -> Result<&Argument> {
        let weft_program::Kernel { name, arguments, .. } = self.description();
        let missing =
            || error!(CL_INVALID_ARG_INDEX, "'{name}' has {} arguments, so none has index {index}", arguments.len());
        arguments.get(index as usize).ok_or_else(missing)
    }

    /// What was built for a parent device also serves its sub-devices.
    #[inline]
    pub(crate) fn instance(&self, device: &Arc<Device>) -> Result<&Instance> {
        let devices = &self.program().devices;
        let built_for = |device| self.instances[devices.iter().position(|ours| Arc::ptr_eq(ours, device))?].as_ref();
        let missing = || error!(CL_INVALID_PROGRAM_EXECUTABLE, "the program was not built for {}", device.name());
        device.ancestors().find_map(built_for).ok_or_else(missing)
    }

    /// The kernel as built for a device, and what it can do there. The device may be left out if there is only one.
    pub fn on_device(&self, device: Option<&Arc<Device>>) -> Result<(&weft_program::Kernel, KernelLimits)> {
        let device = match (device, &self.program().devices[..]) {
            (Some(device), _) | (None, [device]) => device,
            _ => fail!(CL_INVALID_DEVICE, "the kernel has several devices, and none was named"),
        };
        let instance = self.instance(device).map_err(|error| error.with_code(cl::CL_INVALID_DEVICE))?;
        Ok((instance.description(), *instance.code.limits()?))
    }
}
