//! What the application sets on a kernel: its arguments, and the memory that it reaches without them.

use std::sync::{Arc, Weak};

use opencl_sys as cl;
use weft_abi::image::ChannelOrder;
use weft_device::Svm;
use weft_program::{Access, Argument, ArgumentKind};

use crate::{Kernel, Memory, Result, Sampler, SvmType, ensure, error, fail, limits};

/// What the block cannot hold.
#[derive(Clone, Default)]
pub(crate) struct BoundArguments {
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

impl Kernel {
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

    /// The short way to set a plain value again. Says whether it did; if not, [`Self::set_argument`] has the last word.
    #[inline]
    pub fn replace_value(&self, index: u32, bytes: &[u8]) -> bool {
        self.block.replace_value(index, bytes)
    }

    #[inline]
    pub fn set_argument(&self, index: u32, value: Value<'_>) -> Result<()> {
        match value {
            Value::Memory(Some(memory)) if self.block.names_object(index, Arc::as_ptr(memory).addr()) => Ok(()),
            _ => self.change_argument(index, value),
        }
    }

    fn change_argument(&self, index: u32, value: Value<'_>) -> Result<()> {
        let argument = self.argument(index)?;
        let is_pointer = argument.kind.is_device_pointer();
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
        self.block.write(index, bytes);
        if argument.kind == ArgumentKind::Value && !bytes.is_empty() {
            self.block.note_value(index);
        }
        let object = if let Binding::Memory(memory) = &binding { memory.as_ptr().addr() } else { 0 };
        self.block.note_object(index, object);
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
