"""dpnp reaches Weft through Intel's SYCL runtime, and its operations give numpy's results."""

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
