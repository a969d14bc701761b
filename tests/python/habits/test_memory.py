"""Buffers, maps and images, as hosts use them."""

import ctypes

import numpy as np
import pyopencl as cl
import pytest

FLAGS = cl.mem_flags


RGBA_FLOAT = np.uint32([cl.channel_order.RGBA, cl.channel_type.FLOAT])


R_INT = np.uint32([cl.channel_order.R, cl.channel_type.SIGNED_INT32])


@pytest.fixture(scope="module")
def double(host):
    return host.kernel("kernel void k(global int *values) { values[get_global_id(0)] *= 2; }")


def at(address, count):
    return np.ctypeslib.as_array((ctypes.c_int * count).from_address(address))


def test_a_kernel_ignores_the_access_flags(host, double):
    for flags in (FLAGS.READ_ONLY, FLAGS.WRITE_ONLY):
        values = host.buffer([3], flags)
        host.launch(double, values)
        assert host.read(values) == [6]


def test_transfers_of_no_bytes(api, host):
    values = host.buffer([3, 4])
    api.EnqueueWriteBuffer(host.queue, values, 1, 0, 0, np.int32([9]), 0, None, None)
    api.EnqueueReadBuffer(host.queue, values, 1, 8, 0, np.int32([9]), 0, None, None)
    assert host.read(values, 2) == [3, 4]


def test_a_copy_of_no_bytes(api, host):
    values = host.buffer([3, 4])
    api.EnqueueCopyBuffer(host.queue, host.buffer(), values, 0, 0, 0, 0, None, None)
    assert host.read(values, 2) == [3, 4]


def test_a_fill_of_no_bytes(api, host):
    values = host.buffer([3, 4])
    api.EnqueueFillBuffer(host.queue, values, np.int32([9]), 4, 0, 0, 0, None, None)
    assert host.read(values, 2) == [3, 4]


def test_host_memory_is_read_and_written_without_a_map(host, double):
    values = np.zeros(4096, np.int32)
    buffer = cl.Buffer(host.context, FLAGS.USE_HOST_PTR, hostbuf=values)
    for start in (1, 5):
        values[:] = start
        host.launch(double, buffer, items=(4096,)).wait()
        assert (values == 2 * start).all()


def test_host_memory_at_an_odd_address_holds_vectors(host):
    whole = np.ones(200, np.int32)
    first = (4 - whole.ctypes.data) % 64 // 4
    values = whole[first : first + 64]
    buffer = cl.Buffer(host.context, FLAGS.USE_HOST_PTR, hostbuf=values)
    host.launch(host.kernel("kernel void k(global int4 *v) { v[get_global_id(0)] += 1; }"), buffer, items=(16,))
    cl.enqueue_copy(host.queue, values, buffer)
    assert (values == 2).all()


def test_a_buffer_stays_mapped_while_kernels_use_it(api, host, double):
    buffer = cl.Buffer(host.context, FLAGS.ALLOC_HOST_PTR, 64)
    values = at(api.EnqueueMapBuffer(host.queue, buffer, 1, 3, 0, 64, 0, None, None), 16)
    for start in (1, 5):
        values[:] = start
        host.launch(double, buffer, items=(16,)).wait()
        assert (values == 2 * start).all()


def test_a_mapped_buffer_stages_transfers(api, host):
    pinned = cl.Buffer(host.context, FLAGS.ALLOC_HOST_PTR, 64)
    address = api.EnqueueMapBuffer(host.queue, pinned, 1, 3, 0, 64, 0, None, None)
    api.EnqueueReadBuffer(host.queue, host.buffer([7] * 16), 1, 0, 64, address, 0, None, None)
    api.EnqueueWriteBuffer(host.queue, pinned, 1, 0, 64, address, 0, None, None)
    assert (at(address, 16) == 7).all()


def test_a_map_without_flags(api, host):
    buffer = host.buffer([7])
    assert at(api.EnqueueMapBuffer(host.queue, buffer, 1, 0, 0, 4, 0, None, None), 1)[0] == 7


def test_a_map_for_reading_is_written(api, host):
    buffer = host.buffer([1])
    address = api.EnqueueMapBuffer(host.queue, buffer, 1, cl.map_flags.READ, 0, 4, 0, None, None)
    at(address, 1)[0] = 7
    api.EnqueueUnmapMemObject(host.queue, buffer, address, 0, None, None)
    assert host.read(buffer) == [7]


def test_a_buffer_is_mapped_for_writing_each_frame_and_never_unmapped(api, host):
    buffer = host.buffer([7])
    for _ in range(3):
        assert at(api.EnqueueMapBuffer(host.queue, buffer, 1, 3, 0, 4, 0, None, None), 1)[0] == 7


def test_a_pointer_is_read_after_its_unmap(api, host):
    buffer = host.buffer([7] * 4096)
    address = api.EnqueueMapBuffer(host.queue, buffer, 1, cl.map_flags.READ, 0, 16384, 0, None, None)
    api.EnqueueUnmapMemObject(host.queue, buffer, address, 0, None, None)
    host.queue.finish()
    assert at(address, 4096)[-1] == 7


def test_a_pattern_is_reused_as_soon_as_the_fill_is_queued(api, host):
    gate = cl.UserEvent(host.context)
    values = host.buffer([0] * 64)
    pattern = np.arange(32, dtype=np.int32)
    api.EnqueueFillBuffer(host.queue, values, pattern, 128, 0, 256, 1, [gate], None)
    pattern[:] = 9
    gate.set_status(0)
    assert host.read(values, 64) == list(range(32)) * 2


def test_a_sub_buffer_starts_at_a_multiple_of_128_bytes(host, double):
    whole = host.buffer([1] * 64)
    host.launch(double, whole.get_sub_region(128, 4))
    assert host.read(whole, 34)[31:] == [1, 2, 1]


def test_a_kernel_gets_a_buffer_and_its_sub_buffer(host):
    whole = host.buffer([1] * 512)
    source = """
    kernel void k(global int *whole, global int *part) {
        whole[256] = 3;
        *part += 4;
        whole[0] = whole[256];
    }
    """
    kernel = host.kernel(source)
    host.launch(kernel, whole, whole.get_sub_region(1024, 4))
    assert host.read(whole) == [7]


def test_a_rectangle_with_a_slice_pitch_that_is_no_multiple(api, host):
    values = np.zeros(4, np.int32)
    source = host.buffer(np.arange(16, dtype=np.int32))
    api.EnqueueReadBufferRect(
        host.queue, source, 1, [4, 1, 0], [0, 0, 0], [8, 2, 1], 16, 0, 8, 0, values, 0, None, None
    )
    assert values.tolist() == [5, 6, 9, 10]


def test_a_halo_is_copied_within_one_buffer(api, host):
    grid = host.buffer(np.arange(12, dtype=np.int32))
    api.EnqueueCopyBufferRect(host.queue, grid, grid, [8, 0, 0], [0, 0, 0], [4, 3, 1], 16, 0, 16, 0, 0, None, None)
    assert host.read(grid, 12) == [2, 1, 2, 3, 6, 5, 6, 7, 10, 9, 10, 11]


def pixel(host, image, call="read_imagei(image, (int2)(1, 1))", before=""):
    kernel = host.kernel(f"{before} kernel void k(global int *out, read_only image2d_t image) {{ *out = {call}.x; }}")
    out = host.buffer()
    host.launch(kernel, out, cl.Image.from_int_ptr(image))
    return host.read(out)[0]


def image_of(api, host, flags=FLAGS.READ_ONLY):
    return api.CreateImage2D(host.context, flags | FLAGS.COPY_HOST_PTR, R_INT, 2, 2, 0, np.int32([1, 2, 3, 4]))


def test_an_image_description_has_ones_in_its_unused_fields(api, host):
    description = [cl.mem_object_type.IMAGE2D, 2, 2, 1, 1, 8, 0, 0, 0]
    assert (
        pixel(host, api.CreateImage(host.context, FLAGS.COPY_HOST_PTR, R_INT, description, np.int32([1, 2, 3, 4]))) == 4
    )


def test_a_flat_image_is_described_with_a_slice_pitch(api, host):
    description = [cl.mem_object_type.IMAGE2D, 2, 2, 0, 0, 8, 16, 0, 0]
    assert (
        pixel(host, api.CreateImage(host.context, FLAGS.COPY_HOST_PTR, R_INT, description, np.int32([1, 2, 3, 4]))) == 4
    )


def test_a_flat_image_is_read_with_a_slice_pitch(api, host):
    values = np.zeros(4, np.int32)
    api.EnqueueReadImage(host.queue, image_of(api, host), 1, [0, 0, 0], [2, 2, 1], 8, 16, values, 0, None, None)
    assert values.tolist() == [1, 2, 3, 4]


def test_a_sampler_without_a_filter_or_an_address_space(api, host):
    before = "const sampler_t S = CLK_ADDRESS_CLAMP_TO_EDGE;"
    assert pixel(host, image_of(api, host), "read_imagei(image, S, (int2)(5, 0))", before) == 2


def test_a_sampler_is_written_in_the_call(api, host):
    assert (
        pixel(host, image_of(api, host), "read_imagei(image, CLK_FILTER_NEAREST | CLK_ADDRESS_CLAMP, (int2)(0, 1))")
        == 3
    )


def test_signed_pixels_are_read_as_unsigned(api, host):
    assert pixel(host, image_of(api, host), "read_imageui(image, (int2)(0, 1))") == 3


def test_a_linear_sampler_with_whole_coordinates(api, host):
    image = api.CreateImage2D(host.context, FLAGS.COPY_HOST_PTR, RGBA_FLOAT, 2, 1, 0, np.float32([10] * 4 + [20] * 4))
    before = "constant sampler_t S = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;"
    assert pixel(host, image, "read_imagef(image, S, (int2)(1, 0))", before) == 20


def test_one_image_is_read_and_written_in_place(api, host):
    image = cl.Image.from_int_ptr(image_of(api, host, FLAGS.READ_WRITE))
    source = """
    kernel void k(read_only image2d_t from, write_only image2d_t to) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagei(to, at, 2 * read_imagei(from, at));
    }
    """
    kernel = host.kernel(source)
    host.launch(kernel, image, image, items=(2, 2))
    assert pixel(host, image.int_ptr) == 8


def test_a_volume_of_one_slice(api, host):
    assert api.CreateImage3D(host.context, FLAGS.READ_ONLY, R_INT, 2, 2, 1, 0, 0, None)


def test_a_wide_image(api, host):
    assert api.CreateImage2D(host.context, FLAGS.READ_ONLY, R_INT, 8192, 2, 0, None)


def test_a_repeating_sampler_without_normalized_coordinates(api, host):
    assert api.CreateSampler(host.context, 0, cl.addressing_mode.REPEAT, cl.filter_mode.NEAREST)


def test_shared_memory_holds_a_list_that_is_never_declared(host):
    nodes = cl.csvm_empty(host.context, 2, np.uint64)
    tail = cl.csvm_empty(host.context, 1, np.int32)
    with cl.SVM(tail).map_rw(host.queue) as mapped:
        mapped[0] = 7
    with cl.SVM(nodes).map_rw(host.queue) as mapped:
        mapped[0] = tail.ctypes.data
    out = host.buffer()
    source = "kernel void k(global int *out, global ulong *nodes) { *out = *(global int *)*nodes; }"
    host.launch(host.kernel(source), out, cl.SVM(nodes))
    assert host.read(out) == [7]


def test_a_blocking_flag_of_any_true_value(api, host):
    values = np.zeros(1, np.int32)
    api.EnqueueReadBuffer(host.queue, host.buffer([7]), 255, 0, 4, values, 0, None, None)
    assert values[0] == 7


def test_an_unmap_comes_through_another_queue(api, host):
    buffer = host.buffer([1])
    address = api.EnqueueMapBuffer(host.queue, buffer, 1, 4, 0, 4, 0, None, None)
    at(address, 1)[0] = 7
    other = cl.CommandQueue(host.context)
    api.EnqueueUnmapMemObject(other, buffer, address, 0, None, None)
    other.finish()
    assert host.read(buffer) == [7]


def test_a_buffer_is_copied_while_it_is_mapped(api, host):
    buffer = host.buffer([1])
    at(api.EnqueueMapBuffer(host.queue, buffer, 1, 2, 0, 4, 0, None, None), 1)[0] = 7
    copy = host.buffer()
    cl.enqueue_copy(host.queue, copy, buffer, byte_count=4)
    assert host.read(copy) == [7]


def test_two_buffers_use_the_same_host_memory(host, double):
    values = np.ones(1024, np.int32)
    first, second = (cl.Buffer(host.context, FLAGS.USE_HOST_PTR, hostbuf=values) for _ in range(2))
    host.launch(double, first)
    host.launch(double, second)
    assert host.read(second) == [4]


def test_a_sub_buffer_outlives_its_parent(host, double):
    whole = host.buffer([1] * 512)
    part = whole.get_sub_region(1024, 4)
    whole.release()
    host.launch(double, part)
    assert host.read(part) == [2]


def test_an_image_is_mapped_without_a_slice_pitch(api, host):
    pitch = np.zeros(1, np.uint64)
    assert (
        at(
            api.EnqueueMapImage(
                host.queue, image_of(api, host), 1, 1, [1, 1, 0], [1, 1, 1], pitch, None, 0, None, None
            ),
            1,
        )[0]
        == 4
    )


def test_a_write_outside_an_image_is_dropped(api, host):
    image = cl.Image.from_int_ptr(image_of(api, host, FLAGS.READ_WRITE))
    source = """
    kernel void k(write_only image2d_t to) {
        write_imagei(to, (int2)(get_global_id(0), get_global_id(1)), 7);
    }
    """
    kernel = host.kernel(source)
    host.launch(kernel, image, items=(3, 2))
    assert pixel(host, image.int_ptr) == 7
