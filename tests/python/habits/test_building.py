"""How hosts hand over source, options and binaries."""

import ctypes
import threading

import numpy as np
import pyopencl as cl
import pytest

STORING = "kernel void k(global int *out) { *out = VALUE; }"


SEVEN = STORING.replace("VALUE", "7")


def from_strings(api, host, strings, lengths):
    program = api.CreateProgramWithSource(host.context, len(strings), strings, lengths)
    api.BuildProgram(program, 0, None, None, None, None)
    return host.stored(program)


def test_a_length_counts_the_padding_of_a_text_mode_read(api, host):
    text = SEVEN.encode() + bytes(40)
    assert from_strings(api, host, [text], [len(text)]) == 7


def test_some_lengths_are_zero_and_a_string_is_empty(api, host):
    assert from_strings(api, host, [b"#define VALUE 7\nstale", b"", STORING.encode()], [16, 0, 0]) == 7


def test_a_token_is_split_between_strings(api, host):
    assert from_strings(api, host, [SEVEN[:3].encode(), SEVEN[3:].encode()], None) == 7


def test_source_ends_in_a_comment_or_a_backslash(host):
    assert host.stored(host.build(SEVEN + "\n#define UNUSED \\")) == 7


def test_a_no_break_space_from_a_web_page(host):
    assert host.stored(host.build(SEVEN.replace(" = ", "\u00a0= "))) == 7


def test_a_program_without_kernels_builds(host):
    assert host.build("#if 0\n" + SEVEN + "\n#endif").get_info(cl.program_info.NUM_KERNELS) == 0


@pytest.mark.parametrize(
    "options",
    [
        "-D VALUE=3 -D VALUE=7",
        '-D VALUE="3 + 4"',
        '-D "VALUE=3 + 4"',
        "-D VALUE='\\7'",
        '-DVALUE=7 -I ""',
        "-DVALUE=7 -cl-std=CL1.2 -cl-std=CL2.0",
        "-DVALUE=7 -g -s source.cl",
        "-DVALUE=7 -Wall",
        "-DVALUE=7 -Werror -cl-strict-aliasing -cl-single-precision-constant",
    ],
)
def test_options(host, options):
    assert host.stored(host.build(STORING, options)) == 7


def test_a_string_macro_from_the_options(host):
    assert host.stored(host.build(STORING.replace("VALUE", "sizeof(NAME)"), r"-DNAME=\"abcdef\"")) == 7


def test_a_header_in_angle_brackets_and_with_a_parent_in_its_path(host, tmp_path):
    (tmp_path / "kernels").mkdir()
    (tmp_path / "value.h").write_text("#pragma once\nconstant int VALUE = 7;")
    source = f'#include <../value.h>\n#include "{tmp_path}/value.h"\n{STORING}'
    assert host.stored(host.build(source, f"-I {tmp_path}/kernels")) == 7


def test_a_header_that_changes_between_builds(host, tmp_path):
    for value in (3, 4):
        (tmp_path / "value.h").write_text(f"#define VALUE {value}")
        assert host.stored(host.build(f'#include "value.h"\n{STORING}', f"-I {tmp_path}")) == value


def test_the_macros_that_portable_headers_test(host):
    names = [
        "__OPENCL_VERSION__",
        "__OPENCL_C_VERSION__",
        "__ENDIAN_LITTLE__",
        "__IMAGE_SUPPORT__",
        "CL_VERSION_3_0",
        "__clang__",
        "cl_khr_fp64",
        "NULL",
        "M_PI",
        "FLT_EPSILON",
        "__kernel_exec",
    ]
    tests = "".join(f"#ifndef {name}\n#error {name}\n#endif\n" for name in names)
    assert host.stored(host.build(tests + SEVEN)) == 7


def test_a_tuner_builds_one_program_again_and_again(api, host):
    program = host.program(STORING)
    for value in (1, 2, 3):
        api.BuildProgram(program, 0, None, f"-DVALUE={value}".encode(), None, None)
        assert host.stored(program) == value


def test_a_build_is_tried_again_after_a_failure(api, host):
    program = host.program(STORING)
    with pytest.raises(AssertionError, match="-11"):
        api.BuildProgram(program, 0, None, None, None, None)
    api.BuildProgram(program, 0, None, b"-DVALUE=7", None, None)
    assert host.stored(program) == 7


def test_a_callback_makes_the_kernel(api, host):
    done = threading.Event()
    made = []

    @ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
    def built(program, _):
        made.append(api.CreateKernel(program, b"k"))
        done.set()

    program = host.program(SEVEN)
    api.BuildProgram(program, 0, None, None, built, None)
    assert done.wait(60)
    assert made[0]


def reloaded(api, host, program, padding=b""):
    (binary,) = program.get_info(cl.program_info.BINARIES)
    binary = bytes(binary) + padding
    return api.CreateProgramWithBinary(host.context, 1, [host.device], [len(binary)], [binary], None)


def test_a_binary_is_built_with_the_options_of_its_source(api, host):
    options = "-DVALUE=7 -I . -cl-std=CL2.0 -cl-fast-relaxed-math"
    program = reloaded(api, host, host.build(STORING, options))
    api.BuildProgram(program, 0, None, options.encode(), None, None)
    assert host.stored(program) == 7


def test_the_size_of_the_binaries_is_given_as_their_bytes(api, host):
    program = host.build(SEVEN)
    (size,) = program.get_info(cl.program_info.BINARY_SIZES)
    binary = np.zeros(size, np.uint8)
    api.GetProgramInfo(program, cl.program_info.BINARIES, size, [binary], None)
    assert binary.any()


def compiled(api, host, source, options=None):
    program = host.program(source)
    api.CompileProgram(program, 0, None, options, 0, None, None, None, None)
    return program


def linked(api, host, units, options=None):
    return api.LinkProgram(host.context, 0, None, options, len(units), units, None, None)


def test_the_linker_gets_the_compilers_options(api, host):
    options = b"-DVALUE=7 -cl-std=CL1.2 -cl-mad-enable"
    assert host.stored(linked(api, host, [compiled(api, host, STORING, options)], options)) == 7


def test_a_unit_calls_an_inline_function_of_another(api, host):
    first = compiled(api, host, "inline int seven(void) { return 7; } extern int seven(void);")
    second = compiled(api, host, "int seven(void);" + STORING.replace("VALUE", "seven()"))
    assert host.stored(linked(api, host, [first, second])) == 7


def test_units_of_two_versions_are_linked(api, host):
    first = compiled(api, host, "constant int seven = 7;", b"-cl-std=CL2.0")
    second = compiled(api, host, "extern constant int seven;" + STORING.replace("VALUE", "seven"))
    assert host.stored(linked(api, host, [first, second])) == 7


def test_a_prototype_disagrees_with_another_units_definition(api, host):
    first = compiled(api, host, "int put(global int *p) { return *p = 7; }")
    second = compiled(api, host, "void put(global int *); kernel void k(global int *out) { put(out); }")
    assert host.stored(linked(api, host, [first, second])) == 7


def test_a_linked_program_is_built_as_well(api, host):
    program = linked(api, host, [compiled(api, host, SEVEN)])
    api.BuildProgram(program, 0, None, None, None, None)
    assert host.stored(program) == 7


def test_a_compiled_objects_binary_is_built(api, host):
    program = reloaded(api, host, compiled(api, host, SEVEN))
    api.BuildProgram(program, 0, None, None, None, None)
    assert host.stored(program) == 7


def test_argument_names_without_their_option(host):
    assert host.kernel(SEVEN).get_arg_info(0, cl.kernel_arg_info.NAME) == "out"


def test_kernels_come_in_the_order_of_the_source(api, host):
    source = """
    kernel void z(global int *p) {} kernel void a(global int *p) {} kernel void m(global int *p) {}
    """
    program = host.build(source)
    assert [kernel.function_name for kernel in program.all_kernels()] == ["z", "a", "m"]


def test_the_compiler_is_unloaded_between_build_and_launch(api, host):
    program = host.build(SEVEN + "// unloaded")
    api.UnloadPlatformCompiler(host.device.platform)
    assert host.stored(program) == 7


def test_the_build_status_and_options_are_read_back(host):
    program = host.build(SEVEN, "-DA=1 -w")
    assert "-DA=1 -w" in program.get_build_info(host.device, cl.program_build_info.OPTIONS)


def test_the_log_is_read_before_any_build(api, host):
    size = np.zeros(1, np.uint64)
    api.GetProgramBuildInfo(host.program(SEVEN), host.device, cl.program_build_info.LOG, 0, None, size)
    assert size[0] <= 1


def test_a_compiled_program_is_then_built(api, host):
    program = compiled(api, host, SEVEN)
    api.BuildProgram(program, 0, None, None, None, None)
    assert host.stored(program) == 7


def test_a_binary_moves_to_another_context(api, host):
    (binary,) = host.build(SEVEN).get_info(cl.program_info.BINARIES)
    other = type(host)()
    program = api.CreateProgramWithBinary(other.context, 1, [other.device], [len(binary)], [bytes(binary)], None)
    api.BuildProgram(program, 1, [other.device], b"", None, None)
    assert other.stored(program) == 7


def test_kernels_are_counted_with_a_spare_array(api, host):
    found = np.zeros(1, np.uint32)
    api.CreateKernelsInProgram(host.build(SEVEN), 16, np.zeros(16, np.uint64), found)
    assert found[0] == 1
