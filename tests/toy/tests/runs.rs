//! The runtime takes a back end that it has never heard of.

use std::{env, sync::Arc};

use weft_runtime::{
    CommandBuffer, Context, Direction, Enqueue, Kernel, Memory, NdRange, Platform, Program, Queue, Result, Value, cl,
};

const SOURCE: &str =
    "kernel void add(global int *sums, int step) { sums[get_global_id(0)] += step * get_global_id(0); }";
const COUNT: usize = 37;
const BLOCKING: Enqueue =
    Enqueue { command_type: cl::CL_COMMAND_MARKER, waits: &[], wants_event: false, blocking: true };

fn read(queue: &Arc<Queue>, buffer: &Arc<Memory>) -> Result<[i32; COUNT]> {
    let mut values = [0; COUNT];
    let host = values.as_mut_ptr() as u64;
    // SAFETY: the call blocks, and the array has the buffer's size.
    queue.enqueue(BLOCKING, |work| unsafe { work.transfer_buffer(Direction::Read, buffer, 0, buffer.size, host) })?;
    Ok(values)
}

#[test]
fn a_command_buffer_runs_many_times_on_the_toy() -> Result<()> {
    let build = env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned();
    // SAFETY: this is the only test in the process, and the driver has no threads yet.
    unsafe {
        env::set_var("WEFT_COMPILER", build.join(weft_program::COMPILER));
        env::set_var("XDG_CACHE_HOME", build.join("test-cache"));
    }
    let devices = Platform::new(weft_toy::devices).devices_of_type(cl::CL_DEVICE_TYPE_ALL)?;
    assert!(devices[0].name() == "Toy" && !devices[0].has("cl_khr_fp64"));
    let context = Context::new(&devices, Vec::new(), None)?;
    let queue = Queue::new(&context, &devices[0], 0, Vec::new())?;
    let program = Program::from_source(&context, SOURCE.into());
    program.build(&devices, b"")?;
    // SAFETY: there is no host pointer.
    let sums = unsafe { Memory::create_buffer(&context, Vec::new(), 0, 4 * COUNT as u64, 0) }?;
    queue.enqueue(BLOCKING, |work| work.fill_buffer(&sums, &100i32.to_ne_bytes(), 0, sums.size))?;

    let kernel = Kernel::new(&program, "add")?;
    kernel.set_argument(0, Value::Memory(Some(&sums)))?;
    kernel.set_argument(1, Value::Bytes(&2i32.to_ne_bytes()))?;
    let range = NdRange { dimensions: 1, offset: [0; 3], global: [COUNT as u64, 1, 1], local: None };
    let recorded = CommandBuffer::new(&queue, Vec::new())?;
    for _ in 0..2 {
        // SAFETY: the kernel stays within its buffer.
        unsafe { recorded.record_launch(Vec::new(), &kernel, range) }?;
    }
    recorded.finalize()?;
    kernel.set_argument(1, Value::Bytes(&1000i32.to_ne_bytes()))?;
    // SAFETY: the kernel stays within its buffer.
    queue.enqueue(BLOCKING, |builder| unsafe { builder.launch(&kernel, &range) })?;
    drop(kernel);
    for _ in 0..3 {
        recorded.enqueue(&queue, &[], false)?;
    }
    assert_eq!(read(&queue, &sums)?, std::array::from_fn(|id| 100 + 1012 * id as i32));
    Ok(())
}
