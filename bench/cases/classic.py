"""The kernels that every OpenCL course has. Each case is named after its kernel; `s` is 1 on a CPU and 4 on a GPU."""

import math

import numpy as np

from bench.case import DIVISION, FUNCTION, Array, Case, Image, Local, f32, floats, i32, ints, rng


def saxpy(s: int) -> Case:
    n = (s * s << 22) - 3
    x, y = floats(n), floats(n)
    return Case("streaming", (n + 3,), (256,), [x, y, f32(2), i32(n)], n, 2 * x + y, 2 * n)


def triad4(s: int) -> Case:
    n = s * s << 22
    x, y = floats(n), floats(n)
    return Case("streaming", (n // 4,), None, [x, y, f32(2)], n, 2 * x + y, 2 * n)


def rgb_to_gray(s: int) -> Case:
    n = s * s << 22
    rgb = ints(np.uint8, 256, n, 3)
    want = (rgb[: 1 << 20] @ np.array([77, 150, 29]) >> 8).astype(np.uint8)
    return Case("streaming", (n,), None, [rgb], n, want, 6 * n, "int")


def transpose(s: int) -> Case:
    n = 2000 * s
    a = floats(n, n)
    return Case("streaming", (n, n), (16, 16), [a, i32(n), i32(n)], n * n, a.T, 0)


def jacobi(s: int) -> Case:
    n = 2048 * s
    a = floats(n, n)
    want = a.copy()
    want[1:-1, 1:-1] = (a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:]) / 4
    return Case("stencil", (n, n), (16, 16), [a, i32(n), i32(n)], n * n, want, 4 * n * n)


def convolve(s: int) -> Case:
    n = 1024 * s
    a, taps = floats(n, n), floats(7, 7)
    edge = np.pad(a, 3, "edge")
    want = np.sum([taps[y, x] * edge[y : y + 256, x : x + n] for y, x in np.ndindex(7, 7)], 0)
    return Case("stencil", (n, n), (16, 16), [a, taps, i32(3), i32(n), i32(n)], n * n, want, 98 * n * n)


def upscale(s: int) -> Case:
    n = 512 * s
    pixels = ints(np.uint8, 256, n, n, 4)
    want = pixels[:129] / f32(255)
    for axis in 0, 1:
        at = np.arange(2 * want.shape[axis])
        far = np.clip(at // 2 + at % 2 * 2 - 1, 0, want.shape[axis] - 1)
        want = f32(0.75) * want.take(at // 2, axis) + f32(0.25) * want.take(far, axis)
    return Case(
        "image", (2 * n, 2 * n), (16, 16), [Image(pixels)], 16 * n * n, want[:256], 4 * n * n * 48, tolerance=5e-3
    )


def _gemm(n: int, per_item: int) -> Case:
    a, b = floats(n, n), floats(n, n)
    return Case("dense", (n // per_item,) * 2, (16, 16), [a, b, i32(n)], n * n, a @ b, 2 * n**3)


def gemm_naive(s: int) -> Case:
    return _gemm(576 * s, 1)


def gemm_tiled(s: int) -> Case:
    return _gemm(576 * s, 1)


def gemm_blocked(s: int) -> Case:
    return _gemm(768 * s, 4)


def reduce(s: int) -> Case:
    n = s * s << 22
    a = floats(n // 256, 256)
    return Case("cooperative", (n,), (256,), [a, Local(1024)], n // 256, a.sum(1), n)


def scan(s: int) -> Case:
    n = s * s << 21
    a = ints(np.uint32, 1000, n // 256, 256)
    return Case("cooperative", (n,), (256,), [a], n, a.cumsum(1, np.uint32), 8 * n, "int")


def histogram(s: int) -> Case:
    n, groups = s * s << 22, 64 * s * s
    a = ints(np.uint8, 256, n // groups // 256, groups, 256)
    want = np.array([np.bincount(a[:, g].ravel(), minlength=256) for g in range(groups)], np.uint32)
    return Case("cooperative", (groups * 256,), (256,), [a, i32(n)], groups * 256, want, n, "int")


def bitonic(s: int) -> Case:
    n = s * s << 19
    a = ints(np.uint32, 1 << 31, n // 256, 256)
    return Case("cooperative", (n,), (256,), [a], n, np.sort(a, 1), 36 * n, "int")


def black_scholes(s: int) -> Case:
    n = s * s << 21
    inputs = [floats(n, low=5, high=30), floats(n, low=1, high=100), floats(n, low=0.25, high=10)]
    spot, strike, years = (a[:50000].astype(float) for a in inputs)
    cdf = np.vectorize(lambda x: math.erfc(-x / math.sqrt(2)) / 2)
    spread = 0.3 * np.sqrt(years)
    d = (np.log(spot / strike) + 0.065 * years) / spread
    want = spot * cdf(d) - strike * np.exp(-0.02 * years) * cdf(d - spread)
    return Case("math", (n,), None, inputs, n, want.astype(f32), n * (4 * FUNCTION + 3 * DIVISION + 14))


def fourier_sum(s: int) -> Case:
    n = s * s << 15
    at, freq = floats(n, high=10), floats(128, high=10)
    want = np.exp(1j * np.outer(at[:4096], freq).astype(float)).sum(1).astype(np.complex64).view(f32)
    return Case("math", (n,), (64,), [at, freq, i32(128)], 2 * n, want, n * 128 * (2 * FUNCTION + 3))


def nbody(s: int) -> Case:
    n = 4096 * s * s
    body = floats(n, 4)
    d = body[None, :, :3].astype(float) - body[:128, None, :3]
    pull = (d * (body[:, 3] * ((d * d).sum(2) + 0.01) ** -1.5)[..., None]).sum(1)
    want = np.pad(pull, ((0, 0), (0, 1))).astype(f32)
    return Case("math", (n,), (128,), [body, i32(n)], 4 * n, want, n * n * (18 + DIVISION), tolerance=1e-3)


def chacha(s: int) -> Case:
    n, key = s * s << 19, ints(np.uint32, 1 << 32, 16)
    state = np.repeat(key[:, None], 1 << 14, 1)
    state[12] = np.arange(1 << 14)
    for turn in range(20):
        for a in range(4):
            b, c, d = (4 * k + (a + k * (turn % 2)) % 4 for k in (1, 2, 3))
            for x, y, z, bits in (a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7):
                state[x] += state[y]
                mixed = state[z] ^ state[x]
                state[z] = mixed << bits | mixed >> (32 - bits)
    return Case("math", (n,), None, [key], n, np.bitwise_xor.reduce(state), n * 976, "int")


def lennard_jones(s: int) -> Case:
    n = s * s << 15
    atom = rng.random((n, 4))
    near = ((np.arange(n) + ints(i32, 512, 64, n)) % n).astype(i32)
    r2 = ((atom[near[:, :4096], :3] - atom[:4096, :3]) ** 2).sum(2) + 0.1
    want = np.where(r2 < 0.7, r2**-3 * (r2**-3 - 1), 0).sum(0)
    return Case(
        "double", (n,), (128,), [atom, near, i32(64)], n, want, n * 64 * (14 + DIVISION), "double", tolerance=1e-10
    )


def _escape_times(c: Array) -> Array:
    z, steps = np.zeros_like(c), np.zeros(c.shape, i32)
    for _ in range(256):
        alive = abs(z) <= 2
        z[alive] = z[alive] ** 2 + c[alive]
        steps += alive
    return steps


def mandelbrot(s: int) -> Case:
    n = 768 * s
    pitch = f32(2.5 / n)
    axis = pitch * np.arange(n, dtype=f32)
    plane = (axis - 2) + 1j * (axis[:, None] - f32(1.25))
    want, mean_steps = _escape_times(plane[:256]), _escape_times(plane[:: 8 * s, :: 8 * s]).mean()
    return Case("divergent", (n, n), (16, 16), [pitch, i32(256)], n * n, want, 8 * n * n * mean_steps, outliers=0.01)


def raycast(s: int) -> Case:
    n = 768 * s
    scene = floats(64, 8)
    scene[:, :3] = scene[:, :3] * np.array([10, 10, 5], f32) + np.array([-5, -5, 8], f32)
    x, y = np.meshgrid(np.arange(n) / n - 0.5, np.arange(128) / n - 0.5)
    ray = np.stack([x, y, np.ones_like(x)], -1)
    along = ray / np.linalg.norm(ray, axis=-1, keepdims=True) @ scene[:, :3].T
    inside = scene[:, 4] ** 2 - (scene[:, :3] ** 2).sum(1) + along**2
    depth = np.where(inside < 0, np.inf, along - np.sqrt(abs(inside)))
    want = np.where(np.isinf(depth.min(-1)), f32(0), scene[depth.argmin(-1), 5])
    return Case("divergent", (n, n), (16, 16), [scene, i32(64)], n * n, want, n * n * 64 * 8, outliers=0.002)


def lower_bound(s: int) -> Case:
    n = s * s << 19
    table, wanted = np.sort(ints(np.uint32, 1 << 31, 1 << 16)), ints(np.uint32, 1 << 31, n)
    want = np.searchsorted(table, wanted).astype(i32)
    return Case("divergent", (n,), None, [table, wanted, i32(len(table))], n, want, n * 16 * 4, "int")


def spmv(s: int) -> Case:
    n = s * s << 17
    start = np.concatenate([[0], (ints(i32, 40, n) + 1).cumsum()]).astype(i32)
    column = ((np.repeat(np.arange(n), np.diff(start)) + ints(i32, 4096, start[-1])) % n).astype(i32)
    value, x = floats(start[-1]), floats(n)
    want = np.add.reduceat(value * x[column], start[:-1])
    return Case("divergent", (n,), (128,), [start, column, value, x], n, want, 2 * len(value))


def softmax(s: int) -> Case:
    rows = 1024 * s * s
    a = floats(rows, 2048, low=-4, high=4)
    want = np.exp(a) / np.exp(a).sum(1, keepdims=True)
    return Case("inference", (rows * 64,), (64,), [a, i32(2048)], a.size, want, a.size * (FUNCTION + 2))


def matvec_q4(s: int) -> Case:
    rows, blocks = 4096 * s, 128 * s
    packed, scale = ints(np.uint8, 256, rows, blocks, 16), floats(rows, blocks).astype(np.float16)
    x = floats(blocks * 32, low=-1)
    weights = (np.concatenate([packed[:256] & 15, packed[:256] >> 4], 2) - 8.0) * scale[:256, :, None]
    want = (weights.reshape(256, -1) @ x).astype(f32)
    return Case("inference", (rows * 64,), (64,), [packed, scale, x, i32(blocks)], rows, want, rows * blocks * 32 * 4)
