//! Command buffers, whose functions are found by name.

use std::{
    cell::RefCell,
    ffi::c_void,
    ptr::{self, null, null_mut},
};

use opencl_sys::*;

use crate::{Argument, Code, Owned, Plain, Range, check, create, extension_function, query, status};

/// Calls the function `$name`, whose type opencl-sys calls `$type`.
macro_rules! call {
    ($name:literal as $type:ty, $($argument:expr),*) => {
        extension_function::<$type>($name).unwrap()($($argument),*)
    };
}

#[derive(Debug)]
pub struct CommandBuffer(Owned);

/// The changes to one launch.
#[derive(Default)]
pub struct Update<'a> {
    pub arguments: &'a [(u32, &'a dyn Argument)],
    pub offset: Option<&'a [usize]>,
    pub global: Option<&'a [usize]>,
    pub group: Option<&'a [usize]>,
}

fn list(sizes: Option<&[usize]>) -> *const usize {
    sizes.map_or(null(), <[usize]>::as_ptr)
}

#[allow(clippy::not_unsafe_ptr_arg_deref, reason = "the driver checks each handle")]
impl CommandBuffer {
    #[track_caller]
    pub fn new(queue: cl_command_queue, flags: cl_command_buffer_flags_khr) -> Self {
        Self::try_new(queue, &[CL_COMMAND_BUFFER_FLAGS_KHR, flags]).expect("clCreateCommandBufferKHR")
    }

    /// The properties need no terminator.
    pub fn try_new(queue: cl_command_queue, properties: &[u64]) -> Result<Self, Code> {
        let properties = [properties, &[0]].concat();
        // SAFETY: the lists are as long as stated, and the new handle gets one owner.
        unsafe {
            let make = extension_function::<clCreateCommandBufferKHR_t>(c"clCreateCommandBufferKHR").unwrap();
            let raw = create(|code| make(1, &queue, properties.as_ptr(), code))?;
            Ok(Self(Owned::new(raw, extension_function(c"clReleaseCommandBufferKHR"))))
        }
    }

    pub fn raw(&self) -> cl_command_buffer_khr {
        self.0.raw()
    }

    /// Records a launch with the kernel's arguments as they stand, and returns its handle.
    #[track_caller]
    pub fn launch(&self, kernel: cl_kernel, range: impl Into<Range>) -> cl_mutable_command_khr {
        self.try_launch(kernel, range, &[], &[]).expect("clCommandNDRangeKernelKHR")
    }

    pub fn try_launch(
        &self,
        kernel: cl_kernel,
        range: impl Into<Range>,
        properties: &[u64],
        waits: &[cl_sync_point_khr],
    ) -> Result<cl_mutable_command_khr, Code> {
        let Range { global, group, offset } = range.into();
        let properties = [properties, &[0]].concat();
        let wait_list = waits.first().map_or(null(), ptr::from_ref);
        let mut handle = null_mut();
        // SAFETY: the lists are as long as stated.
        status(unsafe {
            call!(
                c"clCommandNDRangeKernelKHR" as clCommandNDRangeKernelKHR_t,
                self.raw(),
                null_mut(),
                properties.as_ptr(),
                kernel,
                global.len() as u32,
                list(offset.as_deref()),
                global.as_ptr(),
                list(group.as_deref()),
                waits.len() as u32,
                wait_list,
                null_mut(),
                &mut handle
            )
        })?;
        Ok(handle)
    }

    /// The offset and the size are in bytes.
    pub fn try_fill<T: Plain>(&self, target: cl_mem, pattern: T, offset: usize, size: usize) -> Result<(), Code> {
        // SAFETY: the pattern has that size.
        status(unsafe {
            call!(
                c"clCommandFillBufferKHR" as clCommandFillBufferKHR_t,
                self.raw(),
                null_mut(),
                null(),
                target,
                ptr::from_ref(&pattern).cast(),
                size_of::<T>(),
                offset,
                size,
                0,
                null(),
                null_mut(),
                null_mut()
            )
        })
    }

    /// The offsets and the size are in bytes.
    pub fn try_copy(&self, source: cl_mem, from: usize, target: cl_mem, to: usize, size: usize) -> Result<(), Code> {
        // SAFETY: there are no lists.
        status(unsafe {
            call!(
                c"clCommandCopyBufferKHR" as clCommandCopyBufferKHR_t,
                self.raw(),
                null_mut(),
                null(),
                source,
                target,
                from,
                to,
                size,
                0,
                null(),
                null_mut(),
                null_mut()
            )
        })
    }

    /// Returns its sync point.
    #[track_caller]
    pub fn barrier(&self) -> cl_sync_point_khr {
        let mut point = 0;
        // SAFETY: there are no lists.
        check(unsafe {
            call!(
                c"clCommandBarrierWithWaitListKHR" as clCommandBarrierWithWaitListKHR_t,
                self.raw(),
                null_mut(),
                null(),
                0,
                null(),
                &mut point,
                null_mut()
            )
        });
        point
    }

    #[track_caller]
    pub fn finalize(&self) {
        // SAFETY: the handle is live.
        check(unsafe { call!(c"clFinalizeCommandBufferKHR" as clFinalizeCommandBufferKHR_t, self.raw()) });
    }

    /// On its own queue, with no event.
    #[track_caller]
    pub fn enqueue(&self) {
        // SAFETY: there are no lists.
        check(unsafe {
            call!(
                c"clEnqueueCommandBufferKHR" as clEnqueueCommandBufferKHR_t,
                0,
                null_mut(),
                self.raw(),
                0,
                null(),
                null_mut()
            )
        });
    }

    /// Returns its event.
    pub fn try_enqueue(&self, mut queue: cl_command_queue, waits: &[&Owned]) -> Result<Owned, Code> {
        let waits: Vec<_> = waits.iter().map(|event| event.raw()).collect();
        let wait_list = waits.first().map_or(null(), ptr::from_ref);
        let mut event = null_mut();
        // SAFETY: the lists are as long as stated, and the new handle gets one owner.
        unsafe {
            status(call!(
                c"clEnqueueCommandBufferKHR" as clEnqueueCommandBufferKHR_t,
                1,
                &mut queue,
                self.raw(),
                waits.len() as u32,
                wait_list,
                &mut event
            ))?;
            Ok(Owned::new(event, clReleaseEvent))
        }
    }

    /// Makes all the changes in one call.
    pub fn try_update(&self, updates: &[(cl_mutable_command_khr, Update)]) -> Result<(), Code> {
        let values = RefCell::new(Vec::new());
        let encode = |&(arg_index, argument): &(u32, &dyn Argument)| {
            argument.pass(&|size, value| {
                // SAFETY: an argument passes the size of the value at that address.
                let bytes = || unsafe { std::slice::from_raw_parts(value.cast::<u8>(), size) }.to_vec();
                values.borrow_mut().push((size, (!value.is_null()).then(bytes)));
                CL_SUCCESS
            });
            let values = values.borrow();
            let (arg_size, bytes) = values.last().expect("the value has just been added");
            let arg_value = bytes.as_ref().map_or(null(), |bytes| bytes.as_ptr().cast());
            cl_mutable_dispatch_arg_khr { arg_index, arg_size: *arg_size, arg_value }
        };
        let arguments: Vec<Vec<_>> = updates.iter().map(|(_, it)| it.arguments.iter().map(encode).collect()).collect();
        let configure = |((command, update), arguments): (&(_, Update), &Vec<_>)| cl_mutable_dispatch_config_khr {
            command: *command,
            num_args: arguments.len() as u32,
            num_svm_args: 0,
            num_exec_infos: 0,
            work_dim: 0,
            arg_list: arguments.first().map_or(null(), ptr::from_ref),
            arg_svm_list: null(),
            exec_info_list: null(),
            global_work_offset: list(update.offset),
            global_work_size: list(update.global),
            local_work_size: list(update.group),
        };
        let configs: Vec<_> = updates.iter().zip(&arguments).map(configure).collect();
        let mut pointers: Vec<*const c_void> = configs.iter().map(|config| ptr::from_ref(config).cast()).collect();
        let types = vec![CL_STRUCTURE_TYPE_MUTABLE_DISPATCH_CONFIG_KHR; configs.len()];
        // SAFETY: the lists are as long as stated, and all that they point to is alive.
        status(unsafe {
            call!(
                c"clUpdateMutableCommandsKHR" as clUpdateMutableCommandsKHR_t,
                self.raw(),
                types.len() as u32,
                types.as_ptr(),
                pointers.as_mut_ptr()
            )
        })
    }

    #[track_caller]
    pub fn state(&self) -> cl_command_buffer_state_khr {
        // SAFETY: `query` passes a matching size and place.
        let ask = |size, value, written| unsafe {
            call!(
                c"clGetCommandBufferInfoKHR" as clGetCommandBufferInfoKHR_t,
                self.raw(),
                CL_COMMAND_BUFFER_STATE_KHR,
                size,
                value,
                written
            )
        };
        query(ask).expect("clGetCommandBufferInfoKHR")
    }
}
