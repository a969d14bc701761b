//! Kernel objects and their arguments.

use std::sync::{Arc, Weak};

use opencl_sys::{self as cl, cl_int};
use weft_abi::image::ChannelOrder;
use weft_device::{Arguments, KernelLimits, Svm};
use weft_os::sync::Mutex;
use weft_program::{Access, Argument, ArgumentKind};

use crate::executable::{DeviceKernel, Executable};
use crate::program::not_built;
use crate::{Context, Device, Header, Memory, Object, Program, Result, Sampler, SvmType, ensure, error, fail, limits};

#[repr(C)]
pub struct Kernel {
    header: Header,
    /// One for each of the program's devices.
    instances: Vec<Option<Instance>>,
    /// The first device's. All have the same arguments.
    first: Instance,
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

/// What the application has set.
#[derive(Clone, Default)]
pub(crate) struct BoundArguments {
    /// Has the values, the samplers and the raw addresses. The rest is filled in for each launch.
    pub block: Arguments,
    pub bindings: Vec<Binding>,
    /// From clSetKernelExecInfo.
    pub svm_pointers: Vec<u64>,
    pub usm_pointers: Vec<u64>,
    pub device_pointers: Vec<u64>,
    /// For each [`SvmType`], whether the kernel may reach every allocation of it.
    pub indirect_types: [bool; SvmType::ALL.len()],
}

#[derive(Clone)]
pub(crate) enum Binding {
    Unset,
    /// The block has all there is to it.
    Plain,
    /// As the specification says, setting an argument does not keep its object alive.
    Memory(Weak<Memory>),
    Local(u64),
    Sampler(u64),
    SvmPointer(u64),
    DevicePointer(u64),
}

/// An argument's value, of the sort that its kind calls for.
pub enum Value<'a> {
    Bytes(&'a [u8]),
    Local(u64),
    Memory(Option<&'a Arc<Memory>>),
    Sampler(&'a Sampler),
    SvmPointer(u64),
    UsmPointer(u64),
    DevicePointer(u64),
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
        let bound = BoundArguments {
            block: Arguments::from_elem(0, description.arguments_size as usize),
            bindings: vec![Binding::Unset; description.arguments.len()],
            ..BoundArguments::default()
        };
        Ok(Arc::new(Self { header: Header::new::<Self>(), attachment, instances, first, bound: Mutex::new(bound) }))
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
        *copy.bound.lock() = self.bound.lock().clone();
        Ok(copy)
    }

    pub fn program(&self) -> &Arc<Program> {
        &self.attachment.0
    }

    pub fn description(&self) -> &weft_program::Kernel {
        self.first.description()
    }

    /// That of its program's binary.
    pub(crate) fn digest(&self) -> &[u8; 32] {
        self.first.executable.program.digest()
    }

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

    pub(crate) fn has_all_arguments(&self) -> bool {
        !self.bound.lock().bindings.iter().any(|binding| matches!(binding, Binding::Unset))
    }

    /// The memory objects among its arguments that have not been released.
    pub(crate) fn memory_arguments(&self) -> Vec<Arc<Memory>> {
        let object = |binding: &Binding| if let Binding::Memory(memory) = binding { memory.upgrade() } else { None };
        self.bound.lock().bindings.iter().filter_map(object).collect()
    }

    /// Bytes of local memory that the `local` arguments have been given.
    pub fn local_arguments_size(&self) -> u64 {
        let bound = self.bound.lock();
        let sizes = bound
            .bindings
            .iter()
            .filter_map(|binding| if let Binding::Local(size) = binding { Some(size) } else { None });
        sizes.fold(0, |end, &size| next_local_offset(end).saturating_add(size))
    }

    pub fn set_argument(&self, index: u32, value: Value<'_>) -> Result<()> {
        let argument = self.argument(index)?;
        let is_pointer = matches!(argument.kind, ArgumentKind::Global | ArgumentKind::Constant);
        let word;
        let (binding, bytes): (_, &[u8]) = match value {
            Value::Bytes(bytes) => {
                let size = argument.size as usize;
                let may_narrow = argument.is_integer && weft_settings::get().as_intel;
                let bytes = if may_narrow { narrowed(bytes, size).unwrap_or(bytes) } else { bytes };
                let given = bytes.len();
                ensure!(
                    size == given,
                    CL_INVALID_ARG_SIZE,
                    "argument {index} has {size} bytes, and {given} were given"
                );
                (Binding::Plain, bytes)
            }
            Value::Local(size) => (Binding::Local(size), &[]),
            Value::Memory(None) if is_pointer => (Binding::Plain, &[0; size_of::<u64>()]),
            Value::Memory(None) => fail!(CL_INVALID_MEM_OBJECT, "argument {index} is an image, and null was given"),
            Value::Memory(Some(memory)) => {
                self.check_memory(index, argument, memory)?;
                (Binding::Memory(Arc::downgrade(memory)), &[])
            }
            Value::Sampler(sampler) => {
                self.program().context.check_owns(sampler)?;
                word = sampler.bits().to_ne_bytes();
                (Binding::Sampler(sampler.bits()), &word)
            }
            Value::SvmPointer(address) | Value::UsmPointer(address) | Value::DevicePointer(address) => {
                let context = &self.program().context;
                match value {
                    Value::SvmPointer(_) => context.check_svm()?,
                    Value::UsmPointer(_) => context.check_svm_type(SvmType::Device)?,
                    _ => context.check_addresses()?,
                }
                let is_svm = !matches!(value, Value::DevicePointer(_));
                if !is_pointer {
                    let error =
                        error!(CL_INVALID_ARG_INDEX, "argument {index} is no pointer to global or constant memory");
                    return Err(if is_svm { error.with_code(cl::CL_INVALID_ARG_VALUE) } else { error });
                }
                word = address.to_ne_bytes();
                match address {
                    0 => (Binding::Plain, &word),
                    _ if is_svm => (Binding::SvmPointer(address), &word),
                    _ => (Binding::DevicePointer(address), &word),
                }
            }
        };
        let mut bound = self.bound.lock();
        bound.block[argument.offset as usize..][..bytes.len()].copy_from_slice(bytes);
        if let Binding::Unset = std::mem::replace(&mut bound.bindings[index as usize], binding) {
            drop(bound);
            self.instances.iter().flatten().for_each(|instance| instance.code.back_end.expect_launch());
        }
        Ok(())
    }

    fn check_memory(&self, index: u32, argument: &Argument, memory: &Memory) -> Result<()> {
        self.program().context.check_owns(memory)?;
        let ArgumentKind::Image(wanted, access) = argument.kind else { return memory.check_buffer() };
        let image = memory.as_image()?;
        let given = image.kind;
        ensure!(given == wanted, CL_INVALID_MEM_OBJECT, "argument {index} is an {wanted}, and an {given} was given");
        let format = image.format;
        let suits = format.order == ChannelOrder::Depth || !argument.base_type_name.ends_with("_depth_t");
        ensure!(suits, CL_INVALID_MEM_OBJECT, "argument {index} is a depth image, and the image has {format}");
        let forbidding = match access {
            Access::ReadOnly => cl::CL_MEM_WRITE_ONLY,
            Access::WriteOnly => cl::CL_MEM_READ_ONLY,
            Access::ReadWrite => cl::CL_MEM_WRITE_ONLY | cl::CL_MEM_READ_ONLY,
        };
        let is_allowed = memory.flags & forbidding == 0;
        ensure!(is_allowed, CL_INVALID_ARG_VALUE, "argument {index} is {access}, which the image's flags forbid");
        Ok(())
    }

    /// The SVM allocations that the kernel reaches other than through its arguments.
    pub fn set_svm_pointers(&self, pointers: Vec<u64>) -> Result<()> {
        self.program().context.check_svm()?;
        self.bound.lock().svm_pointers = pointers;
        Ok(())
    }

    /// The same by the call of unified shared memory, which has a list of its own.
    pub fn set_usm_pointers(&self, pointers: Vec<u64>) -> Result<()> {
        self.program().context.check_svm_type(SvmType::Device)?;
        self.bound.lock().usm_pointers = pointers;
        Ok(())
    }

    /// Says whether the kernel may reach every allocation of some types. All are resident at all times, so this only
    /// tells a blocking free what to wait for. Some device must offer the first type.
    pub fn set_indirect_access(&self, types: &[SvmType], is_used: bool) -> Result<()> {
        types.iter().take(1).try_for_each(|&kind| self.program().context.check_svm_type(kind))?;
        let mut bound = self.bound.lock();
        types.iter().for_each(|&kind| bound.indirect_types[kind as usize] = is_used);
        Ok(())
    }

    /// The buffers that the kernel reaches other than through its arguments.
    pub fn set_device_pointers(&self, pointers: Vec<u64>) -> Result<()> {
        self.program().context.check_addresses()?;
        self.bound.lock().device_pointers = pointers;
        Ok(())
    }

    /// Only a check, since a device with system SVM reaches all memory at all times.
    pub fn declare_system_svm(&self, is_used: bool) -> Result<()> {
        let context = &self.program().context;
        context.check_svm()?;
        let is_offered = !is_used || context.svm_level() == Svm::System;
        ensure!(is_offered, CL_INVALID_OPERATION, "no device in the context has fine-grained system SVM");
        Ok(())
    }
}

/// Where a `local` argument starts, if those before it end at `end`.
pub(crate) fn next_local_offset(end: u64) -> u64 {
    end.checked_next_multiple_of(limits::BASE_ALIGNMENT).unwrap_or(u64::MAX)
}

/// The low `size` bytes of a 64-bit integer, if they hold its value, signed or not. oneMKL sets `int` arguments so.
fn narrowed(integer: &[u8], size: usize) -> Option<&[u8]> {
    let value = i64::from_le_bytes(integer.try_into().ok()?);
    let low = integer.get(..size)?;
    let sign_and_above = value >> (8 * size - 1);
    (-1..=1).contains(&sign_and_above).then_some(low)
}
