"""CLBlast's SGEMM with its default tuning, against numpy's OpenBLAS. The result is a sample of the product."""

import ctypes
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl

from bench.applications.progress import Progress, repeat

cl: Any = pyopencl
SIZE = 1024
LIBRARY = "libclblast.so.1"
ROW_MAJOR = 101
NO_TRANSPOSE = 111
SAMPLE_STRIDE = 31


def with_clblast(a: np.ndarray, b: np.ndarray, product: np.ndarray) -> tuple[Callable[[], None], Callable[[], None]]:
    """One multiplication, and the reading of its product."""
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue = cl.CommandQueue(context)
    buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=matrix) for matrix in (a, b, product)]
    sgemm = ctypes.CDLL(LIBRARY).CLBlastSgemm
    size = ctypes.c_size_t(SIZE)

    def multiply() -> None:
        left, right, out = ([ctypes.c_void_p(buffer.int_ptr), ctypes.c_size_t(0), size] for buffer in buffers)
        shape = [ROW_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, size, size, size]
        handle = ctypes.byref(ctypes.c_void_p(queue.int_ptr))
        if status := sgemm(*shape, ctypes.c_float(1), *left, *right, ctypes.c_float(0), *out, handle, None):
            sys.exit(f"CLBlastSgemm failed with {status}")
        queue.finish()

    return multiply, lambda: cl.enqueue_copy(queue, product, buffers[2])


def run(uses_opencl: bool, seconds: float) -> Progress:
    # Small whole numbers, so that every sum is exact in any order.
    a, b = np.random.default_rng(7).integers(-8, 9, (2, SIZE, SIZE)).astype(np.float32)
    product = np.zeros_like(a)
    if uses_opencl:
        multiply, read = with_clblast(a, b, product)
        ends = repeat(multiply, seconds)
        read()
    else:
        ends = repeat(lambda: np.matmul(a, b, out=product), seconds)
    return Progress(ends, 2e-9 * SIZE**3, "GFLOP/s", product.ravel()[::SAMPLE_STRIDE].tolist())


if __name__ == "__main__":
    run(sys.argv[1] == "opencl", float(sys.argv[2])).report()
