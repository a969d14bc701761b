"""Real drivers' compilers take Weft's shaders, and make good machine code of them. None of it is run."""

import os
import re
from pathlib import Path

import pytest
from rig.mesa import (
    ADRENOS,
    AS_LARGE_AS_ALLOWED,
    BENCHMARK,
    BOARDS,
    BUILD,
    COMPILING,
    INTELS,
    NAVI,
    POLARIS,
    TOOLS,
)

ARITHMETIC, BARRIERS, ADRENO = (
    Path(__file__).parent / "kernels" / f"{name}.cl" for name in ["arithmetic", "barriers", "adreno"]
)
KEPT = Path(os.environ.get("OPENCL_TEST_KEEP", BUILD / "test-programs"))
# Each GPU takes one in so many of the tests' programs.
EVERY = int(os.environ.get("EVERY") or 1)
# What some tests of the CPU device ask for, and a GPU may lack.
BEYOND_A_GPU = re.compile(
    "inline PTX|no double precision|no 64-bit atomic|requires sub-groups of|no clock of the scope|"
    "`[su](div|rem)` from i(65|128)|bytes of (private|local) memory|format-1-unlaunchable"
)

on_every_gpu = pytest.mark.parametrize("gpu", COMPILING, ids=lambda gpu: gpu.name)
on_every_adreno = pytest.mark.parametrize("gpu", ADRENOS, ids=lambda gpu: gpu.name)


def faults(outcome, excuse=None):
    found = [f"{shader.program.name}, {shader.name}: {shader.error}" for shader in outcome.shaders if shader.error]
    found += [f"{program.name}: {error}" for program, error in outcome.refusals.items()]
    return [fault for fault in found if not (excuse and excuse.search(fault))]


def shaders(gpu, source, options="", **how):
    outcome = gpu.launch([source], options, prints=True, **how)
    assert faults(outcome) == []
    return {shader.name: shader for shader in outcome.shaders}


def instructions(gpu, options=""):
    return {name: gpu.instructions(shader) for name, shader in shaders(gpu, ARITHMETIC, options).items()}


@pytest.mark.parametrize("gpu", COMPILING + BOARDS, ids=lambda gpu: gpu.name)
@pytest.mark.parametrize("tuned", [False, True], ids=["quick", "tuned"])
def test_the_benchmarks_kernels_compile(gpu, tuned):
    outcome = gpu.launch(BENCHMARK, group=AS_LARGE_AS_ALLOWED, tuned=tuned)
    assert faults(outcome, re.compile(r"^double\.cl: .*double")) == []
    assert {shader.program for shader in outcome.shaders} | set(outcome.refusals) == set(BENCHMARK)


@on_every_gpu
def test_the_tests_kernels_compile(gpu, capsys):
    programs = sorted(KEPT.glob("*.bin"))[COMPILING.index(gpu) % EVERY :: EVERY]
    assert programs, "the Rust tests have kept no programs"
    # Larger groups force Intel's compiler to wider code, and it then takes minutes to spill a large kernel.
    outcome = gpu.launch(programs, group=256 if gpu in INTELS else AS_LARGE_AS_ALLOWED)
    assert faults(outcome, BEYOND_A_GPU) == []
    count = sum(not shader.error for shader in outcome.shaders)
    assert count > len(programs) // 2
    with capsys.disabled():
        print(
            f"\n{gpu.name} compiled {count} kernels of {len(programs)} programs; {len(faults(outcome))} are beyond it"
        )


@pytest.mark.parametrize("gpu", BOARDS, ids=lambda gpu: gpu.name)
def test_a_board_lists_its_device(gpu):
    listed = gpu.run([TOOLS / "arm64" / "usr" / "bin" / "clinfo", "--list"], {})
    assert re.search(rf"Device #0: .*{gpu.name}.* \(Vulkan\)", listed.stdout), listed.stdout + listed.stderr


@pytest.mark.parametrize("gpu", [POLARIS, NAVI], ids=lambda gpu: gpu.name)
def test_loads_after_a_global_barrier_pass_the_first_level_cache(gpu):
    compiled = shaders(gpu, BARRIERS)
    loads = {name: re.findall(r"(?:global|flat|buffer)_load_dword .*", compiled[name].printed) for name in compiled}
    assert loads["rotate_globally"] and all(" glc" in load for load in loads["rotate_globally"])
    assert loads["rotate_locally"] and not any(" glc" in load for load in loads["rotate_locally"])


@on_every_gpu
def test_half_costs_little_more_than_float(gpu):
    count = instructions(gpu)
    if gpu.name in ["polaris10", "haswell"]:
        assert "half_multiply_add" not in count, "it has no half"
    else:
        assert count["half_multiply_add"] <= 1.5 * count["float_multiply_add"]


@on_every_gpu
@pytest.mark.parametrize("options, factor", [("", 10), ("-cl-mad-enable", 1.5), ("-cl-fast-relaxed-math", 1.5)])
def test_fma_costs_little_more_than_a_multiply_add(gpu, options, factor):
    count = instructions(gpu, options)
    assert count["float_fma"] <= factor * count["float_multiply_add"]


def test_polaris_fuses_only_what_it_must_since_that_is_slow():
    compiled = shaders(POLARIS, ARITHMETIC)
    assert compiled["float_fma"].printed.count("v_fma_f32") == 4
    assert "v_fma_f32" not in compiled["float_multiply_add"].printed


@pytest.mark.parametrize("name", ["double_division", "double_square_root"])
@pytest.mark.parametrize("gpu", [POLARIS, NAVI], ids=lambda gpu: gpu.name)
def test_the_correction_of_doubles_survives(gpu, name):
    """Newton's steps are not regrouped, and the remainder is taken in integers, with subnormal doubles kept."""
    code = shaders(gpu, ARITHMETIC)[name].printed
    assert code.count("v_mul_f64") >= 5 and re.search("v_mul_hi_u32|v_mad_u64_u32", code)


@on_every_adreno
def test_a_deeply_nested_kernel_gets_a_group_that_turnip_survives(gpu):
    limits = {
        shader.name: shader.max_group_size for shader in shaders(gpu, BARRIERS, group=AS_LARGE_AS_ALLOWED).values()
    }
    assert limits["rotate_globally"] == limits["rotate_locally"] == 1024
    assert 256 <= limits["branches_24"] < 1024 and 256 <= limits["loops_16"] < 1024


@on_every_adreno
def test_a_kernel_written_for_qualcomms_driver_knows_that_it_is_on_an_adreno(gpu):
    assert set(shaders(gpu, ADRENO)) == {"half_wave", "full_wave"}
