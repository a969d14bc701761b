"""The suites of the Khronos conformance tests that apply to Weft, and how each is run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Suite:
    """One row of opencl_conformance_tests_full.csv, in wimpy mode where there is one."""

    name: str
    # Under test_conformance in the build.
    program: str
    arguments: tuple[str, ...] = ()


def _plain(name: str, *arguments: str) -> Suite:
    return Suite(name, f"{name}/test_{name}", arguments)


def _images(name: str, program: str, *arguments: str) -> Suite:
    return Suite(f"images_{name}", f"images/{program}", arguments)


_COMMAND_BUFFER = "extensions/cl_khr_command_buffer"
_STREAMS = "kernel_read_write/test_image_streams"

SUITES = {
    suite.name: suite
    for suite in [
        Suite("allocations_multiple", "allocations/test_allocations", ("multiple", "5")),
        Suite("allocations_single", "allocations/test_allocations", ("single", "5")),
        _plain("api"),
        _plain("atomics"),
        _plain("basic"),
        Suite("buffer_device_address", "extensions/cl_ext_buffer_device_address/test_cl_ext_buffer_device_address"),
        _plain("buffers"),
        _plain("c11_atomics"),
        Suite("command_buffer", f"{_COMMAND_BUFFER}/test_cl_khr_command_buffer"),
        Suite(
            "command_buffer_mutable",
            f"{_COMMAND_BUFFER}/cl_khr_command_buffer_mutable_dispatch/test_cl_khr_mutable_dispatch",
        ),
        _plain("commonfns"),
        _plain("compiler"),
        _plain("computeinfo"),
        _plain("contractions"),
        _plain("conversions", "-w"),
        Suite("cxx_for_opencl", "extensions/cl_ext_cxx_for_opencl/test_cl_ext_cxx_for_opencl"),
        _plain("device_partition"),
        _plain("device_timer"),
        _plain("events"),
        _plain("generic_address_space"),
        _plain("geometrics"),
        _plain("half", "-w"),
        _images("copy", "clCopyImage/test_cl_copy_images"),
        _images("copy_small", "clCopyImage/test_cl_copy_images", "small_images"),
        _images("fill", "clFillImage/test_cl_fill_images"),
        _images("fill_pitch", "clFillImage/test_cl_fill_images", "use_pitches"),
        _images("info", "clGetInfo/test_cl_get_info"),
        _images("kernel_linear", _STREAMS, "CL_FILTER_LINEAR"),
        _images("kernel_linear_pitch", _STREAMS, "use_pitches", "CL_FILTER_LINEAR"),
        _images("kernel_methods", "kernel_image_methods/test_kernel_image_methods"),
        _images("kernel_nearest", _STREAMS, "CL_FILTER_NEAREST"),
        _images("kernel_nearest_pitch", _STREAMS, "use_pitches", "CL_FILTER_NEAREST"),
        _images("read_write", "clReadWriteImage/test_cl_read_write_images"),
        _images("read_write_pitch", "clReadWriteImage/test_cl_read_write_images", "use_pitches"),
        _images("samplerless", "samplerlessReads/test_samplerless_reads"),
        _images("samplerless_pitch", "samplerlessReads/test_samplerless_reads", "use_pitches"),
        _plain("integer_ops", "-w"),
        Suite("kernel_clock", "extensions/cl_khr_kernel_clock/test_cl_khr_kernel_clock"),
        Suite("math_brute_force", "math_brute_force/test_bruteforce", ("-w",)),
        _plain("mem_host_flags"),
        Suite("multiple_device_context", "multiple_device_context/test_multiples"),
        _plain("non_uniform_work_group"),
        _plain("printf"),
        _plain("profiling"),
        _plain("relationals"),
        _plain("select", "-w"),
        _plain("spirv_new"),
        _plain("subgroups"),
        Suite("svm", "SVM/test_svm"),
        # Its wimpy mode is the quick_* sub-tests: -w would only turn the full_* ones off.
        _plain("thread_dimensions"),
        _plain("vectors", "-w"),
        _plain("workgroups"),
    ]
}


def conversion_tests() -> dict[str, list[str]]:
    """Splits the one sub-test of `conversions` by pair of types, each with all its modes."""
    integers = ["uchar", "char", "ushort", "short", "uint", "int", "ulong", "long"]
    types = [*integers, "half", "float", "double"]
    return {
        f"{target}_{source}": [
            f"{target}{saturation}{rounding}_{source}"
            for saturation in (["", "_sat"] if target in integers else [""])
            for rounding in ["", "_rte", "_rtp", "_rtn", "_rtz"]
        ]
        for target in types
        for source in types
    }
