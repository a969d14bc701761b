"""dpnp reaches Weft through Intel's SYCL runtime, and its operations give numpy's results."""

import subprocess
import sys
from os import environ

import numpy as np
import pytest
from arrays.operations import OPERATIONS, check, inputs

dpnp = pytest.importorskip("dpnp", reason="dpnp has packages only for x86-64")


@pytest.fixture(scope="module")
def arrays():
    return inputs(np), inputs(dpnp)


@pytest.mark.parametrize("name", OPERATIONS)
def test_dpnp_operation_matches_numpy(name, arrays):
    on_host, on_device = arrays
    result = OPERATIONS[name](dpnp, on_device)
    assert result.sycl_device.sycl_platform.name == "Weft"
    check(name, dpnp.asnumpy(result), on_host)


@pytest.mark.parametrize("kind", ["device", "shared", "host"])
def test_dpnp_arrays_lie_in_each_kind_of_allocation(kind):
    squares = dpnp.arange(1000, usm_type=kind) ** 2
    assert squares.usm_type == kind
    assert dpnp.asnumpy(squares).tolist() == [n * n for n in range(1000)]


def test_onemkl_takes_a_gpu_only_as_intel():
    operations = [f"{__file__}::test_dpnp_operation_matches_numpy[{name}]" for name in ["matmul", "fft", "solve"]]
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *operations]
    refused, taken = (
        subprocess.run(command, env=environ | {"WEFT_AS_GPU": "1", "WEFT_AS_INTEL": switch}, capture_output=True)
        for switch in "01"
    )
    assert b"unknown GPU architecture" in refused.stdout
    assert taken.returncode == 0, taken.stdout.decode()
