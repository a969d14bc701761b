//! The back end over mock.c, which moves bytes and prints each launch.

use std::{path::Path, process::Command, ptr, sync::OnceLock};

use weft_tests::{
    Buffer, Child, Cl, Local, Owned, Range, check, create, devices, query, repository, sys::*, system::LIBRARY_PATH,
};

/// A child whose libcuda is the mock, and whose first device is its GPU.
pub fn mocked() -> Child {
    static BUILT: OnceLock<()> = OnceLock::new();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mock-cuda");
    if std::env::var_os("MOCK_BUILT").is_none() {
        BUILT.get_or_init(|| {
            std::fs::create_dir_all(&folder).unwrap();
            let mut compiler = Command::new("cc");
            compiler.args(["-O1", "-shared", "-fPIC", "-o"]).arg(folder.join(if cfg!(windows) {
                "nvcuda.dll"
            } else {
                "libcuda.so.1"
            }));
            assert!(compiler.arg(repository().join("tests/tests/cuda/mock.c")).status().unwrap().success());
        });
    }
    let child = Child::new().env("MOCK_BUILT", "1").env_remove("OPENCL_TEST_DEVICE");
    let others = std::env::var_os(LIBRARY_PATH).unwrap_or_default();
    let folders = std::env::join_paths([folder].into_iter().chain(std::env::split_paths(&others))).unwrap();
    child.env(LIBRARY_PATH, folders).env("WEFT_DEVICES", "cuda,cpu")
}

fn fill(cl: &Cl, buffer: &Buffer<u8>, pattern: &[u8], offset: usize, size: usize) -> Owned {
    let (mut event, start) = (ptr::null_mut(), pattern.as_ptr().cast());
    // SAFETY: the pattern has that length, and the new handle gets one owner.
    unsafe {
        check(clEnqueueFillBuffer(
            cl.queue(),
            buffer.raw(),
            start,
            pattern.len(),
            offset,
            size,
            0,
            ptr::null(),
            &mut event,
        ));
        Owned::new(event, clReleaseEvent)
    }
}

fn copy_box(cl: &Cl, from: &Buffer<u8>, to: &Buffer<u8>, extent: [usize; 3], [a, b]: [[usize; 2]; 2]) {
    let (zero, none) = ([0; 3].as_ptr(), ptr::null_mut());
    // SAFETY: each list has three entries.
    check(unsafe {
        clEnqueueCopyBufferRect(
            cl.queue(),
            from.raw(),
            to.raw(),
            zero,
            zero,
            extent.as_ptr(),
            a[0],
            a[1],
            b[0],
            b[1],
            0,
            ptr::null(),
            none,
        )
    });
}

#[test]
fn copies_and_fills_match_a_model_on_separate_and_on_shared_memory() {
    const SIZE: usize = 200_000;
    for child in [mocked(), mocked().env("MOCK_BOARD", "nano"), mocked().env("MOCK_BOARD", "orin")] {
        child.run(|| {
            let (cl, mut random) = (Cl::new(), fastrand::Rng::with_seed(5));
            assert!(!cl.is_cpu());
            // SAFETY: there is no host pointer.
            let create = |flags| unsafe { cl.try_buffer::<u8>(flags, SIZE, ptr::null_mut()) }.unwrap();
            let buffers = [0, 0, CL_MEM_ALLOC_HOST_PTR, CL_MEM_ALLOC_HOST_PTR].map(create);
            let mut model = vec![vec![0u8; SIZE]; buffers.len()];
            for _ in 0..600 {
                let at = random.usize(..buffers.len());
                let other = (at + random.usize(1..buffers.len())) % buffers.len();
                match random.u32(..4) {
                    0 => {
                        let (length, period) = (1 << random.u32(..8), 1 << random.u32(..8));
                        let pattern: Vec<u8> = (0..length).map(|index| (index % period) as u8 + 1).collect();
                        let (offset, size) = (length * random.usize(..9), length * random.usize(1..SIZE / 2 / length));
                        fill(&cl, &buffers[at], &pattern, offset, size);
                        model[at][offset..][..size].copy_from_slice(&pattern.repeat(size / length));
                    }
                    1 => {
                        let extent = [random.usize(1..20), random.usize(1..5), random.usize(1..4)];
                        let row_pitches = [(); 2].map(|()| extent[0] + random.usize(..3));
                        let [from, to] = row_pitches.map(|row| [row, row * (extent[1] + random.usize(..2))]);
                        copy_box(&cl, &buffers[other], &buffers[at], extent, [from, to]);
                        for (y, z) in (0..extent[1]).flat_map(|y| (0..extent[2]).map(move |z| (y, z))) {
                            let row = model[other][y * from[0] + z * from[1]..][..extent[0]].to_vec();
                            model[at][y * to[0] + z * to[1]..][..extent[0]].copy_from_slice(&row);
                        }
                    }
                    2 => {
                        let written = &mut model[at][..random.usize(1..SIZE)];
                        random.fill(written);
                        buffers[at].write(written);
                    }
                    _ => assert!(buffers[at].read() == model[at]),
                }
            }
        });
    }
}

#[test]
fn a_launch_becomes_grids_that_cuda_takes() {
    let body = || {
        let cl = Cl::new();
        let source = "kernel void plain(global int *a, local int *b) { a[0] = b[0]; }
                      kernel void greedy(global int *a) { a[0]++; }";
        let (program, a) = (cl.build_with(source, "-cl-std=CL3.0"), cl.zeroed::<i32>(1));
        program.kernel("plain").run(Range::new([100, 70_000]).group([32, 1]), &[&a, &Local(60_000)]);
        let greedy = program.kernel("greedy");
        greedy.run(Range::new([256]).group([256]), &[&a]);
        greedy.run(Range::new([1024]).group([1024]), &[&a]);
        assert_eq!(greedy.try_run(Range::new([2048]).group([2048]), &[&a]), Err(CL_INVALID_WORK_ITEM_SIZE));
        assert_eq!(program.kernel("plain").try_run(1, &[&a, &Local(100 << 10)]), Err(CL_OUT_OF_RESOURCES));
    };
    let expected = "plain 3,65535,1 of 32,1,1 shared 60000\nplain 1,65535,1 of 4,1,1 shared 60000\n\
                    plain 3,4465,1 of 32,1,1 shared 60000\nplain 1,4465,1 of 4,1,1 shared 60000\n\
                    greedy 1,1,1 of 256,1,1 shared 0\ngreedy 1,1,1 of 1024,1,1 shared 0\n";
    mocked().stdout(body, |launches| assert_eq!(launches, expected));
}

const ROWS_OF_VECTORS: &str = "kernel void wide(global char *bytes, ulong offset, int width, int height) {
    global float *row = (global float *)(bytes + offset) + get_global_id(0) * width * height;
    *(global float4 *)row += (float4)(1, 2, 3, 4);
}";

#[test]
fn only_arguments_that_misalign_vectors_get_narrow_accesses() {
    let body = || {
        let cl = Cl::new();
        let (kernel, a) = (cl.kernel(ROWS_OF_VECTORS), cl.zeroed::<f32>(64));
        for (offset, width, height) in [(16u64, 4, 1), (4, 4, 1), (0, 2, 6), (0, 2, 3), (0, 3, 4)] {
            kernel.run(2, &[&a, &offset, &width, &height]);
        }
    };
    mocked().env("MOCK_SHOW", ".v4.").stdout(body, |launches| {
        let kinds: Vec<_> = launches.lines().skip(1).step_by(2).collect();
        assert_eq!(kinds, [" .v4.", "", " .v4.", "", " .v4."]);
    });
}

#[test]
fn a_burst_keeps_its_order_around_copies_that_hold_a_thread_up() {
    const LENGTH: usize = 3000;
    mocked().run(|| {
        let cl = Cl::new();
        let buffer = cl.zeroed::<u8>(LENGTH);
        let mut seen = vec![[0u8; LENGTH]; 3];
        // Each fill leaves only its first byte, unless it passes another.
        for at in 0..LENGTH {
            let (queue, raw, byte, none) = (cl.queue(), buffer.raw(), at as u8, ptr::null_mut());
            // SAFETY: the pattern is copied at once, and `seen` outlives the queue's work.
            unsafe {
                check(clEnqueueFillBuffer(
                    queue,
                    raw,
                    ptr::from_ref(&byte).cast(),
                    1,
                    at,
                    LENGTH - at,
                    0,
                    ptr::null(),
                    none,
                ));
                if at % 1000 == 999 {
                    let to = seen[at / 1000].as_mut_ptr().cast();
                    check(clEnqueueReadBuffer(queue, raw, CL_FALSE, 0, LENGTH, to, 0, ptr::null(), none));
                }
            }
        }
        assert_eq!(buffer.read(), seen[2]);
        for (bytes, last) in seen.iter().zip([999, 1999, 2999]) {
            assert!(bytes.iter().copied().eq((0..LENGTH).map(|at| at.min(last) as u8)), "after fill {last}");
        }
    });
}

#[test]
fn an_event_ends_with_no_further_call_and_has_ordered_times() {
    mocked().run(|| {
        let cl = Cl::with_queue(CL_QUEUE_PROFILING_ENABLE);
        let event = fill(&cl, &cl.zeroed(1 << 20), &[1, 2], 0, 1 << 20);
        let status = || {
            // SAFETY: `query` passes a matching size and place.
            query::<i32>(|size, value, written| unsafe {
                clGetEventInfo(event.raw(), CL_EVENT_COMMAND_EXECUTION_STATUS, size, value, written)
            })
        };
        while status() != Ok(CL_COMPLETE) {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        let times = (CL_PROFILING_COMMAND_QUEUED..=CL_PROFILING_COMMAND_END).map(|name| {
            // SAFETY: as above.
            query::<u64>(|size, value, written| unsafe {
                clGetEventProfilingInfo(event.raw(), name, size, value, written)
            })
            .unwrap()
        });
        let times: Vec<_> = times.collect();
        assert!(times.is_sorted() && times[2] < times[3], "{times:?}");
    });
}

#[test]
fn memory_that_the_gpu_lacks_is_an_allocation_failure_until_some_is_freed() {
    mocked().run(|| {
        let cl = Cl::new();
        // SAFETY: there is no host pointer.
        let allocate = |size| unsafe { cl.try_buffer::<u8>(CL_MEM_READ_WRITE, size, ptr::null_mut()) };
        assert_eq!(allocate(257 << 20).err(), Some(CL_INVALID_BUFFER_SIZE));
        let mut kept: Vec<_> = (0..4).map(|_| allocate(256 << 20).unwrap()).collect();
        assert_eq!(allocate(1).err(), Some(CL_MEM_OBJECT_ALLOCATION_FAILURE));
        kept.pop();
        // This one stays spare, and must make way.
        drop(allocate(1).unwrap());
        allocate(256 << 20).unwrap();
    });
}

#[test]
fn a_buffer_moves_between_the_gpu_and_the_cpu_of_one_context() {
    mocked().run(|| {
        let (both, mut result) = (devices(CL_DEVICE_TYPE_ALL), [0u8; 4]);
        let (mut filled, null) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: each list has the stated length, the read blocks, and the process ends with the handles.
        unsafe {
            let context = create(|code| clCreateContext(ptr::null(), 2, both.as_ptr(), None, null, code)).unwrap();
            let [gpu, cpu] = [0, 1].map(|at| {
                create(|code| clCreateCommandQueueWithProperties(context, both[at], ptr::null(), code)).unwrap()
            });
            let buffer = create(|code| clCreateBuffer(context, CL_MEM_READ_WRITE, 4, null, code)).unwrap();
            check(clEnqueueFillBuffer(gpu, buffer, [7u8, 8].as_ptr().cast(), 2, 0, 4, 0, ptr::null(), &mut filled));
            check(clEnqueueReadBuffer(
                cpu,
                buffer,
                CL_TRUE,
                0,
                4,
                result.as_mut_ptr().cast(),
                1,
                &filled,
                ptr::null_mut(),
            ));
        }
        assert_eq!(result, [7, 8, 7, 8]);
    });
}

#[test]
fn a_fault_fails_its_event() {
    mocked().run(crate::gpu::fault_and_go_on);
}

#[test]
fn the_gpu_is_absent_if_libcuda_does_not_start() {
    mocked().env("MOCK_INIT", "803").run(|| {
        assert!(devices(CL_DEVICE_TYPE_GPU).is_empty());
        assert_eq!(devices(CL_DEVICE_TYPE_CPU).len(), 1);
    });
}

/// One that finds no tuned code of an earlier run.
fn forgetful() -> Child {
    mocked().env("WEFT_CACHE_SIZE", "0")
}

/// Launches until the mock has printed `mark`, which the child finds in its own output.
fn launch_until(mark: &str, launch: impl Fn()) {
    let start = std::time::Instant::now();
    while !weft_tests::own_output().contains(mark) {
        assert!(start.elapsed().as_secs() < 300, "no launch shows {mark}");
        launch();
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
}

/// Each launch's grid and the words of MOCK_SHOW that its code has, without repeats.
fn distinct_launches(output: &str) -> Vec<String> {
    let lines: Vec<_> = output.lines().collect();
    let describe = |pair: &[&str]| format!("{}{}", pair[0].split(' ').nth(1).unwrap(), pair[1]);
    let mut launches: Vec<_> = lines.chunks(2).map(describe).collect();
    launches.dedup();
    launches
}

#[test]
fn tuned_code_is_launched_for_as_long_as_its_assumptions_hold() {
    let body = || {
        let cl = Cl::new();
        let source = "kernel void add(global int *to, global const int *from, int by) {
            to[get_global_id(0)] = from[get_global_id(0)] + by;
        }";
        let (kernel, [a, b]) = (cl.kernel(source), [(); 2].map(|()| cl.zeroed::<i32>(1)));
        let launch = |groups: usize, from: &Buffer<i32>, by: i32| {
            kernel.run(Range::new([groups * 256]).group([256]), &[&a, from, &by]);
        };
        launch_until("1234567", || launch(4096, &b, 1234567));
        launch(4096, &a, 1234567);
        launch(4096, &b, 1234567);
        launch(4096, &b, 5);
        launch_until(".reqntid .nc", || launch(4096, &b, 5));
        launch(4095, &b, 5);
    };
    let (quick, tuned) = ("4096,1,1 .nc", "1024,1,1 .reqntid 1234567 .nc");
    forgetful().env("MOCK_SHOW", ".reqntid 1234567 .nc").stdout(body, |output| {
        let expected = [quick, tuned, "4096,1,1", tuned, quick, "1024,1,1 .reqntid .nc", "4095,1,1 .nc"];
        assert_eq!(distinct_launches(output), expected);
    });
}

#[test]
fn an_address_that_has_become_a_constant_still_rules_out_the_read_only_cache() {
    let body = || {
        let cl = Cl::new();
        let source = "kernel void poke(global int *out, global const int *in, ulong address) {
            ((global int *)address)[get_global_id(0)] = 2;
            out[get_global_id(0)] = in[get_global_id(0)];
        }";
        let (kernel, [a, b]) = (cl.kernel(source), [(); 2].map(|()| cl.zeroed::<i32>(1)));
        launch_until(".reqntid", || kernel.run(Range::new([4095 * 256]).group([256]), &[&a, &b, &(1u64 << 40)]));
    };
    forgetful().env("MOCK_SHOW", ".reqntid .nc").stdout(body, |output| {
        assert_eq!(distinct_launches(output), ["4095,1,1", "4095,1,1 .reqntid"]);
    });
}

#[test]
fn a_block_runs_several_groups_only_if_all_work_items_pass_their_barrier() {
    let body = || {
        let cl = Cl::new();
        for start in ["", "if (a[get_global_id(0)]) return;"] {
            let kernel = cl.kernel(&format!(
                "kernel void k(global int *a) {{
                    local int tile[64];
                    {start}
                    tile[get_local_id(0)] = a[get_global_id(0)];
                    barrier(CLK_LOCAL_MEM_FENCE);
                    a[get_global_id(0)] = tile[63 - get_local_id(0)];
                }}"
            ));
            kernel.run(Range::new([512]).group([64]), &[&cl.zeroed::<i32>(512)]);
        }
    };
    let child = mocked().env("WEFT_CUDA_EFFORT", "tuned").env("MOCK_SHOW", "");
    child.stdout(body, |output| assert_eq!(distinct_launches(output), ["2,1,1", "8,1,1"]));
}

#[test]
fn a_later_run_starts_with_the_tuned_code_of_an_earlier_one() {
    let cache = tempfile::tempdir().unwrap();
    let child = || mocked().env("XDG_CACHE_HOME", cache.path()).env("MOCK_SHOW", ".reqntid");
    let body = || {
        let cl = Cl::new();
        let (kernel, to) = (cl.kernel("kernel void k(global int *to, int n) { *to = n; }"), cl.zeroed::<i32>(1));
        launch_until(".reqntid", || kernel.run(1, &[&to, &7]));
    };
    child().stdout(body, |output| assert_eq!(distinct_launches(output), ["1,1,1", "1,1,1 .reqntid"]));
    child().stdout(body, |output| assert_eq!(distinct_launches(output), ["1,1,1 .reqntid"]));
}

#[test]
fn a_setting_chooses_the_tier() {
    let body = || {
        let cl = Cl::new();
        let kernel = cl.kernel("kernel void fill(global int *to, int value) { to[get_global_id(0)] = value; }");
        kernel.run(Range::new([512]).group([64]), &[&cl.zeroed::<i32>(512), &1234567]);
    };
    for (tier, expected) in [("quick", "8,1,1"), ("tuned", "2,1,1 1234567")] {
        let child = mocked().env("WEFT_CUDA_EFFORT", tier).env("MOCK_SHOW", "1234567");
        child.stdout(body, |output| assert_eq!(distinct_launches(output), [expected]));
    }
}

#[test]
fn only_a_queue_of_high_priority_asks_for_an_urgent_stream() {
    let body = || {
        let cl = Cl::new();
        for level in [CL_QUEUE_PRIORITY_LOW_KHR, CL_QUEUE_PRIORITY_HIGH_KHR, CL_QUEUE_PRIORITY_MED_KHR] {
            let list = [CL_QUEUE_PRIORITY_KHR, level.into(), 0];
            // SAFETY: the list ends with a zero, and the new handle is released once.
            unsafe {
                let make = |code| clCreateCommandQueueWithProperties(cl.context(), cl.device(), list.as_ptr(), code);
                check(clReleaseCommandQueue(create(make).unwrap()));
            }
        }
    };
    mocked().env("MOCK_CALLS", "1").stdout(body, |output| assert_eq!(output, "high priority\n"));
}
