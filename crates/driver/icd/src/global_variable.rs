//! cl_intel_global_variable_access, revision 0.9.0, by which SYCL reaches a `device_global`.

use weft_runtime::cl::{cl_bool, cl_command_type, cl_int, cl_uint};
use weft_runtime::{Direction, Event, Program, Queue, ensure};

use crate::enqueue::EnqueueCall;
use crate::handle::{Handle, RawHandle};
use crate::pointer::{Address, InArray, Out, Text};

/// The crate of OpenCL's constants has neither.
const READ_COMMAND: cl_command_type = 0x418E;
const WRITE_COMMAND: cl_command_type = 0x418F;

macro_rules! transfer {
    ($call:literal, $command_type:ident, fn $function:ident, $direction:expr) => {
        pub unsafe extern "C" fn $function(
            queue: Handle<Queue>,
            program: Handle<Program>,
            name: Text,
            blocking: cl_bool,
            size: usize,
            offset: usize,
            host: Address,
            wait_count: cl_uint,
            waits: InArray<Handle<Event>>,
            event: Out<RawHandle<Event>>,
        ) -> cl_int {
            // SAFETY: the application passes `wait_count` events.
            let call = unsafe { EnqueueCall::new(queue, wait_count, waits, event) };
            call.blocking(blocking).enqueue($call, $command_type, |builder| {
                let program = program.get()?;
                ensure!(!name.is_null(), CL_INVALID_VALUE, "the name is null");
                let name = String::from_utf8_lossy(name.bytes());
                // SAFETY: the application lends `size` bytes at `host` until the command ends.
                unsafe {
                    builder.transfer_variable($direction, &program, &name, offset as u64, size as u64, host.get())
                }
            })
        }
    };
}

transfer!("clEnqueueReadGlobalVariableINTEL", READ_COMMAND, fn read, Direction::Read);
transfer!("clEnqueueWriteGlobalVariableINTEL", WRITE_COMMAND, fn write, Direction::Write);
