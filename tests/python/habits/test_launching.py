"""Arguments, ranges, queues and events, as hosts use them."""

import ctypes
import threading
import time

import numpy as np
import pyopencl as cl
import pytest

COUNT = "kernel void k(global int *out) { atomic_inc(out); }"


CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)


@pytest.fixture
def out(host):
    return host.buffer()


@pytest.fixture
def count(host, out):
    kernel = host.kernel(COUNT)
    kernel.set_arg(0, out)
    return kernel


def test_an_empty_range(api, host, count, out):
    api.EnqueueNDRangeKernel(host.queue, count, 2, None, [0, 8], [4, 4], 0, None, None)
    assert host.read(out) == [0]


def test_a_required_group_size_is_not_repeated(api, host, out):
    source = """
    __attribute__((reqd_work_group_size(4, 1, 1))) kernel void k(global int *out) {
        *out = get_local_size(0);
    }
    """
    kernel = host.kernel(source)
    host.launch(kernel, out, items=(16,))
    assert host.read(out) == [4]


def test_a_group_of_the_devices_limit_with_a_barrier(host, out):
    source = """
    kernel void k(global int *out) {
        local int n;
        n = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        atomic_inc(&n);
        barrier(CLK_LOCAL_MEM_FENCE);
        *out = n;
    }
    """
    kernel = host.kernel(source)
    size = host.device.max_work_group_size
    host.launch(kernel, out, items=(size,), group=(size,))
    assert host.read(out) == [size]


def test_a_group_of_1024_along_the_third_axis(host, count, out):
    host.launch(count, items=(1, 1, 1024), group=(1, 1, 1024))
    assert host.read(out) == [1024]


def test_a_struct_of_4_kib_by_value(api, host, out):
    kernel = host.kernel("typedef struct { int a[900]; } P; kernel void k(global int *out, P p) { *out = p.a[899]; }")
    api.SetKernelArg(kernel, 1, 3600, np.arange(900, dtype=np.int32))
    host.launch(kernel, out)
    assert host.read(out) == [899]


def test_three_hundred_arguments(host, out):
    parameters = "".join(f", long a{index}" for index in range(300))
    kernel = host.kernel(f"kernel void k(global int *out{parameters}) {{ *out = a299; }}")
    host.launch(kernel, out, *np.arange(300))
    assert host.read(out) == [299]


def test_twenty_constant_arguments_of_a_mebibyte(host, out):
    parameters = "".join(f", constant int *a{index}" for index in range(20))
    kernel = host.kernel(f"kernel void k(global int *out{parameters}) {{ *out = a19[262143]; }}")
    host.launch(kernel, out, *[host.buffer(np.arange(262144, dtype=np.int32))] * 20)
    assert host.read(out) == [262143]


def test_an_optional_buffer_is_null_either_way(api, host, out):
    kernel = host.kernel("kernel void k(global int *out, global int *a, constant int *b) { *out = !a + !b; }")
    api.SetKernelArg(kernel, 1, 8, None)
    api.SetKernelArg(kernel, 2, 8, [0])
    host.launch(kernel, out)
    assert host.read(out) == [2]


def test_local_arguments_of_odd_sizes_are_aligned(host, out):
    source = """
    kernel void k(global int *out, local char *a, local char *b) {
        *a = 1;
        *(local int16 *)b = 6;
        *out = *a + b[60] + (size_t)b % 64;
    }
    """
    kernel = host.kernel(source)
    host.launch(kernel, out, cl.LocalMemory(3), cl.LocalMemory(64))
    assert host.read(out) == [7]


def test_a_buffer_is_released_while_its_launch_waits(api, host, out):
    kernel = host.kernel("kernel void k(global int *out, global int *in) { *out = *in; }")
    gate = cl.UserEvent(host.context)
    cl.enqueue_barrier(host.queue, [gate])
    source = host.buffer([7])
    host.launch(kernel, out, source)
    source.release()
    del kernel
    host.buffer([9])
    gate.set_status(0)
    assert host.read(out) == [7]


def test_a_queue_is_released_with_work_in_it(api, host, count, out):
    queue = api.CreateCommandQueue(host.context, host.device, 0)
    event = np.zeros(1, np.uint64)
    api.EnqueueNDRangeKernel(queue, count, 1, None, [1000], None, 0, None, event)
    api.ReleaseCommandQueue(queue)
    api.WaitForEvents(1, event)
    assert host.read(out) == [1000]


def test_an_event_is_polled_without_a_flush(host, count):
    event = host.launch(count)
    deadline = time.monotonic() + 20
    while event.command_execution_status != 0:
        assert time.monotonic() < deadline
        time.sleep(0.001)


def test_a_second_queue_waits_for_one_that_was_never_flushed(host, count, out):
    event = cl.enqueue_nd_range_kernel(other := cl.CommandQueue(host.context), count, (5,), None)
    values = np.zeros(1, np.int32)
    cl.enqueue_copy(host.queue, values, out, wait_for=[event])
    assert values[0] == 5
    other.finish()


def test_a_callback_enqueues_the_next_launch(api, host, count, out):
    done = threading.Event()
    left = [5]

    @CALLBACK
    def next_launch(*_):
        left[0] -= 1
        if left[0] < 0:
            return done.set()
        event = np.zeros(1, np.uint64)
        api.EnqueueNDRangeKernel(host.queue, count, 1, None, [1], None, 0, None, event)
        api.SetEventCallback(int(event[0]), 0, next_launch, None)

    next_launch(0, 0, 0)
    assert done.wait(20)
    assert host.read(out) == [5]


def test_a_callback_reads_with_a_blocking_call(api, host, count, out):
    done = threading.Event()
    values = np.zeros(1, np.int32)
    other = cl.CommandQueue(host.context)

    @CALLBACK
    def read(*_):
        api.EnqueueReadBuffer(other, out, 1, 0, 4, values, 0, None, None)
        done.set()

    gate = cl.UserEvent(host.context)
    event = cl.enqueue_nd_range_kernel(host.queue, count, (3,), None, wait_for=[gate])
    api.SetEventCallback(event, 0, read, None)
    api.SetUserEventStatus(gate, 0)
    host.queue.flush()
    assert done.wait(20)
    assert values[0] == 3


def test_markers_time_the_launches_between_them(api, host, count):
    queue = cl.CommandQueue(host.context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    first = cl.enqueue_marker(queue)
    launch = cl.enqueue_nd_range_kernel(queue, count, (1000,), None)
    last = cl.enqueue_marker(queue)
    last.wait()
    assert 0 < first.profile.end <= launch.profile.start < launch.profile.end <= last.profile.end


def test_a_launch_is_timed_after_a_blocking_read(host, count, out):
    queue = cl.CommandQueue(host.context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    for _ in range(200):
        launch = cl.enqueue_nd_range_kernel(queue, count, (1,), None)
        read = cl.enqueue_copy(queue, np.zeros(1, np.int32), out)
        assert launch.profile.end > launch.profile.start
        assert read.profile.end > read.profile.start


def test_the_calls_of_opencl_1_0(api, host, count, out):
    event = np.zeros(1, np.uint64)
    api.EnqueueTask(host.queue, count, 0, None, None)
    api.EnqueueMarker(host.queue, event)
    api.EnqueueWaitForEvents(host.queue, 1, event)
    api.EnqueueBarrier(host.queue)
    assert host.read(out) == [1]


def test_a_native_kernel_gets_a_buffers_address(api, host, out):
    @ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.POINTER(ctypes.c_int)))
    def function(arguments):
        arguments[0][0] = 7

    block = np.uint64([out.int_ptr])
    api.EnqueueNativeKernel(host.queue, function, block, 8, 1, [out], [block], 0, None, None)
    api.Finish(host.queue)
    assert host.read(out) == [7]


def test_a_context_lists_its_device_twice(api, host):
    assert api.CreateCommandQueue(api.CreateContext(None, 2, [host.device] * 2, None, None), host.device, 0)


def test_a_queue_outlives_the_release_of_its_context(api, host):
    context = api.CreateContext([cl.context_properties.PLATFORM, host.device.platform, 0], 1, [host.device], None, None)
    queue = api.CreateCommandQueueWithProperties(context, host.device, [0])
    buffer = api.CreateBuffer(context, cl.mem_flags.COPY_HOST_PTR, 4, np.int32([7]))
    api.ReleaseContext(context)
    values = np.zeros(1, np.int32)
    api.EnqueueReadBuffer(queue, buffer, 1, 0, 4, values, 0, None, None)
    assert values[0] == 7


def test_a_count_is_read_into_a_wider_variable(api, host, count):
    units = np.zeros(1, np.uint64)
    api.GetDeviceInfo(host.device, cl.device_info.MAX_COMPUTE_UNITS, 8, units, None)
    sizes = np.zeros(8, np.uint64)
    api.GetKernelWorkGroupInfo(count, None, cl.kernel_work_group_info.WORK_GROUP_SIZE, 64, sizes, None)
    assert units[0] == host.device.max_compute_units
    assert sizes[0] >= 256


def test_strings_fit_the_buffers_that_samples_give_them(api, host):
    text = np.zeros(4096, np.uint8)
    for name, size in [
        ("NAME", 128),
        ("VENDOR", 64),
        ("VERSION", 128),
        ("DRIVER_VERSION", 64),
        ("OPENCL_C_VERSION", 64),
        ("EXTENSIONS", 2048),
    ]:
        api.GetDeviceInfo(host.device, getattr(cl.device_info, name), size, text, None)
        assert text[0]


def test_devices_are_asked_for_by_two_types(api, host):
    found = np.zeros(1, np.uint32)
    api.GetDeviceIDs(host.device.platform, cl.device_type.GPU | cl.device_type.CPU, 0, None, found)
    assert found[0] >= 1


def test_threads_share_a_queue_with_a_kernel_each(host, out):
    program = host.build(COUNT)

    def work():
        kernel = cl._cl.Kernel(program, "k")
        for _ in range(50):
            host.launch(kernel, out, items=(2,)).wait()

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert host.read(out) == [400]


def test_a_program_scope_variable_lasts_between_kernels(host, out):
    source = """
    global int total = 3;
    global int *global place = &total;
    kernel void add(void) {
        *place += 2;
    }
    kernel void k(global int *out) {
        *out = total;
    }
    """
    program = host.build(source, "-cl-std=CL2.0")
    for _ in range(2):
        host.launch(cl._cl.Kernel(program, "add"))
    assert host.stored(program) == 7


def test_a_pointer_in_a_struct_argument(host):
    out = host.buffer()
    source = """
    typedef struct { global int *p; long n; } P;
    kernel void k(global int *out, P p) {
        *out = p.n;
    }
    """
    host.launch(host.kernel(source), out, np.int64([0, 7]).tobytes())
    assert host.read(out) == [7]


def test_an_enum_and_a_union_as_arguments(host):
    out = host.buffer()
    source = """
    enum E { A, B };
    union U { int i; char c[3]; };
    kernel void k(global int *out, enum E e, union U u) { *out = e + u.c[1]; }
    """
    host.launch(host.kernel(source), out, np.int32(1), np.int32(0x600))
    assert host.read(out) == [7]


def test_the_private_and_local_sizes_of_a_kernel_follow_its_arguments(host):
    source = """
    kernel void k(global int *out, local int *a) {
        local int b[8];
        b[*out] = a[0];
        *out = b[1];
    }
    """
    kernel = host.kernel(source)
    kernel.set_arg(1, cl.LocalMemory(4096))
    assert kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, host.device) >= 4096 + 32


def test_the_default_group_divides_a_prime_range(host, out):
    source = """
    kernel void k(global int *out) {
        if (!get_global_id(0)) *out = get_num_groups(0) * get_local_size(0);
    }
    """
    host.launch(host.kernel(source), out, items=(10007,))
    assert host.read(out) == [10007]


def test_the_default_group_is_uniform_in_2_0(host, out):
    source = """
    kernel void k(global int *out) {
        if (!get_global_id(0)) *out = get_num_groups(0) * get_local_size(0);
    }
    """
    host.launch(host.kernel(source, "-cl-std=CL2.0"), out, items=(1000,))
    assert host.read(out) == [1000]


def test_the_default_group_fits_a_local_array_of_1024(host, out):
    source = "kernel void k(global int *out) { *out = get_local_size(0) <= 4096; }"
    host.launch(host.kernel(source), out, items=(1 << 16,))
    assert host.read(out) == [1]


def test_a_null_platform(api):
    found = np.zeros(1, np.uint32)
    api.GetDeviceIDs(None, 0xFFFFFFFF, 0, None, found)
    assert api.CreateContextFromType(None, cl.device_type.DEFAULT, None, None)


def test_a_context_with_interop_user_sync(api, host):
    assert api.CreateContext([0x1085, 0, 0], 1, [host.device], None, None)


def test_profiling_of_a_queue_that_did_not_ask_gives_an_error(api, host, count):
    event = host.launch(count)
    event.wait()
    with pytest.raises(AssertionError, match="-7"):
        api.GetEventProfilingInfo(event, cl.profiling_info.END, 8, np.zeros(1, np.uint64), None)


def test_the_root_device_is_retained_and_released(api, host):
    api.ReleaseDevice(host.device)
    api.ReleaseDevice(host.device)
    assert host.device.name


def test_a_buffer_is_passed_for_a_ulong(api, host, out):
    kernel = host.kernel("kernel void k(global int *out, ulong unused) { *out = 7; }")
    host.launch(kernel, out, out)
    assert host.read(out) == [7]


def test_a_local_argument_of_no_bytes(api, host, out):
    kernel = host.kernel("kernel void k(global int *out, local int *unused) { *out = 7; }")
    api.SetKernelArg(kernel, 1, 0, None)
    host.launch(kernel, out)
    assert host.read(out) == [7]


def test_a_null_range(api, host, count, out):
    api.EnqueueNDRangeKernel(host.queue, count, 1, None, None, None, 0, None, None)
    assert host.read(out) == [0]
