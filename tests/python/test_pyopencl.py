"""PyOpenCL's arrays and algorithms, unmodified, against numpy. Run under `weft run`."""

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pytest
from pyopencl import clmath
from pyopencl.algorithm import RadixSort
from pyopencl.reduction import ReductionKernel
from pyopencl.scan import ExclusiveScanKernel, InclusiveScanKernel

SIZES = [1, 63, 1000, 300_007]


@pytest.fixture(scope="module")
def queue():
    (platform,) = cl.get_platforms()
    assert platform.name == "Weft"
    return cl.CommandQueue(cl.Context(platform.get_devices()[:1]))


@pytest.fixture
def rng():
    return np.random.default_rng(5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_array_arithmetic(queue, rng, dtype):
    for size in SIZES:
        a, b = rng.random((2, size), dtype) + 1
        x, y = cl_array.to_device(queue, a), cl_array.to_device(queue, b)
        got = (2 * x + clmath.sqrt(y) / x + clmath.exp(clmath.sin(y))).get()
        np.testing.assert_allclose(got, 2 * a + np.sqrt(b) / a + np.exp(np.sin(b)), rtol=16 * np.finfo(dtype).eps)


def test_reduction(queue, rng):
    squares = ReductionKernel(
        queue.context, np.int64, "0", "a + b", map_expr="(long)x[i] * x[i]", arguments="const int *x"
    )
    for size in SIZES:
        a = rng.integers(-100_000, 100_000, size, np.int32)
        x = cl_array.to_device(queue, a)
        assert squares(x).get() == (a.astype(np.int64) ** 2).sum()
        assert cl_array.max(x).get() == a.max()


def test_scan(queue, rng):
    inclusive = InclusiveScanKernel(queue.context, np.int32, "a + b", "0")
    exclusive = ExclusiveScanKernel(queue.context, np.int32, "a + b", "0")
    for size in SIZES:
        a = rng.integers(0, 100, size, np.int32)
        np.testing.assert_array_equal(inclusive(cl_array.to_device(queue, a)).get(), a.cumsum())
        np.testing.assert_array_equal(exclusive(cl_array.to_device(queue, a)).get(), a.cumsum() - a)


def test_radix_sort_is_stable(queue, rng):
    sort = RadixSort(queue.context, "uint *keys, int *places", key_expr="keys[i]", sort_arg_names=["keys", "places"])
    for size in SIZES:
        a = rng.integers(0, 1 << 16, size, np.uint32)
        (keys, places), _ = sort(
            cl_array.to_device(queue, a), cl_array.arange(queue, size, dtype=np.int32), key_bits=16
        )
        np.testing.assert_array_equal(keys.get(), np.sort(a))
        np.testing.assert_array_equal(places.get(), np.argsort(a, kind="stable"))
