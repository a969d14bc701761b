"""Kernels in further styles. Each case is named after its kernel; `s` is 1 on a CPU and 4 on a GPU."""

import zlib

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bench.case import DIVISION, FUNCTION, Array, Case, Local, f32, floats, i32, ints, rng, u32, u64


def heat3d(s: int) -> Case:
    n = 96 + 64 * s
    a = floats(n, n, n)
    edge = np.pad(a, 1, "edge")
    around = sum(np.roll(edge, shift, axis) for axis in range(3) for shift in (-1, 1))
    want = (0.4 * edge + 0.1 * around)[1:-1, 1:-1, 1:-1]
    return Case("stencil", (n, n, n), (8, 8, 4), [a, i32(n)], n**3, want, 8 * n**3)


def wave3d(s: int) -> Case:
    n = 64 + 64 * s
    a, weight = floats(n + 8, n + 8, n + 8), floats(5)
    front = a[:24]
    want = weight[0] * front
    for k in range(1, 5):
        want += weight[k] * sum(np.roll(front, shift, axis) for axis in range(3) for shift in (-k, k))
    return Case("stencil", (n, n), (32, 8), [a, weight, u32(n)], n**3, want[4:-4, 4:-4, 4:-4], 29 * n**3)


def halo_blur(s: int) -> Case:
    n = 1536 * s
    a = floats(n, n)
    want = sliding_window_view(np.pad(a, 2)[:132], (5, 5)).mean((2, 3))
    arguments = [a, Local(20 * 20 * 4), i32(2), i32(n), i32(n)]
    return Case("stencil", (n, n), (16, 16), arguments, n * n, want, 25 * n * n)


def life(s: int) -> Case:
    n = 1200 * s
    cells = ints(np.uint8, 2, n, n)
    alive = sum(np.roll(cells, (dy, dx), (0, 1)) for dy in (-1, 0, 1) for dx in (-1, 0, 1))
    want = np.asarray((alive == 3) | (alive == 4) & (cells == 1), np.uint8)
    return Case("stencil", (n * n,), None, [cells, i32(n), i32(n)], n * n, want, 12 * n * n, "int")


def sobel(s: int) -> Case:
    n = 2560 * s
    a = ints(np.uint8, 256, n + 2, n + 2)
    windows, taps = sliding_window_view(a[:130].astype(int), (3, 3)), np.outer([1, 2, 1], [-1, 0, 1])
    want = np.minimum(255, (abs((windows * taps).sum((2, 3))) + abs((windows * taps.T).sum((2, 3)))) >> 2)
    return Case("narrow", (n, n), None, [a, i32(n)], n * n, want.astype(np.uint8), 17 * n * n, "int")


def blend(s: int) -> Case:
    n = s * s << 21
    front, back = ints(np.uint8, 256, n, 4), ints(np.uint8, 256, n, 4)
    a, b = front[: 1 << 18].astype(int), back[: 1 << 18]
    want = ((a * a[:, 3:] + b * (255 - a[:, 3:]) + 127) // 255).astype(np.uint8)
    return Case("narrow", (n,), (256,), [front, back], 4 * n, want, 21 * n, "int")


def fir_q15(s: int) -> Case:
    n = s * s << 21
    signal, taps = ints(np.int16, 1 << 15, n + 32), ints(np.int16, 3600, 32)
    sums = sliding_window_view(signal[: (1 << 16) + 31].astype(int), 32) @ taps
    want = np.minimum((sums + (1 << 14)) >> 15, 32767).astype(np.int16)
    return Case("narrow", (n,), None, [signal, taps, i32(32)], n, want, 64 * n, "int")


def block_match(s: int) -> Case:
    n = 512 * s
    now, before = ints(np.uint8, 256, n, n), ints(np.uint8, 256, n + 16, n + 16)
    want = np.zeros((4, 16, n // 8, 16), np.uint16)
    for dy, dx in np.ndindex(16, 16):
        difference = abs(now[:32].astype(int) - before[dy : dy + 32, dx : dx + n])
        want[:, dy, :, dx] = difference.reshape(4, 8, n // 8, 8).sum((1, 3))
    return Case("narrow", (2 * n, 2 * n), (16, 16), [now, before, i32(n)], 4 * n * n, want, 512 * n * n, "int")


def splitmix(s: int) -> Case:
    n = s * s << 18
    state, want = np.arange(4096, dtype=u64) + u64(99), np.zeros(4096, u64)
    for _ in range(32):
        state += u64(0x9E3779B97F4A7C15)
        z = (state ^ state >> u64(30)) * u64(0xBF58476D1CE4E5B9)
        z = (z ^ z >> u64(27)) * u64(0x94D049BB133111EB)
        want += np.bitwise_count(z ^ z >> u64(31)) + (z << u64(17) | z >> u64(47))
    return Case("long", (n,), None, [u64(99), i32(32)], n, want, n * 32 * 26, "int")


def mod_pow(s: int) -> Case:
    n, m, exponent = s * s << 16, (1 << 61) - 1, 0x123456789ABCDEF
    base = ints(u64, m, n)
    want = np.array([pow(int(b) * pow(1 << 64, -1, m), exponent, m) for b in base[:1024]], u64)
    products = exponent.bit_length() + exponent.bit_count()
    arguments = [base, u64(exponent), u64(m), u64(pow(m, -1, 1 << 64))]
    return Case("long", (n,), (64,), arguments, n, want, n * products * 14, "int")


def collatz(s: int) -> Case:
    n, first = s * s << 16, 10**10
    value, want = np.arange(4096) + first, np.zeros(4096, u32)
    while (alive := value != 1).any():
        value = np.where(alive, np.where(value % 2, 3 * value + 1, value // 2), 1)
        want += alive
    return Case("long", (n,), (128,), [u64(first)], n, want, n * want.mean() * 8, "int")


def nearest8(s: int) -> Case:
    n = s * s << 14
    query, point = floats(n, 2), floats(512, 2)
    want = np.sort(((point - query[:2048, None]) ** 2).sum(2), 1)[:, :8]
    return Case("private", (n,), (64,), [query, point, i32(512)], 8 * n, want, n * 512 * 6)


def edit_distance(s: int) -> Case:
    n, length = s * s << 14, 40
    words, pattern = ints(np.uint8, 4, n, length), ints(np.uint8, 4, length)
    row = np.repeat(np.arange(length + 1, dtype=i32)[:, None], 2048, 1)
    for i in range(length):
        last, row = row, row + 1
        for j in range(1, length + 1):
            replace = last[j - 1] + (words[:2048, i] != pattern[j - 1])
            row[j] = np.minimum(np.minimum(last[j], row[j - 1]) + 1, replace)
    return Case("private", (n,), None, [words, pattern, i32(length)], n, row[-1], n * length**2 * 5, "int")


def mode_filter(s: int) -> Case:
    n = 640 * s
    label = ints(np.uint8, 16, n + 4, n + 4)
    votes = (sliding_window_view(label[:68], (5, 5))[..., None] == np.arange(16)).sum((2, 3))
    want = votes.argmax(2).astype(np.uint8)
    return Case("private", (n, n), (16, 16), [label, i32(n)], n * n, want, 55 * n * n, "int")


def tree_walk(s: int) -> Case:
    n, leaves = s * s << 17, 4096
    span = np.zeros((2 * leaves, 2), f32)
    span[leaves:, 0] = np.sort(floats(leaves))
    span[leaves:, 1] = span[leaves:, 0] + floats(leaves, high=8 / leaves)
    for node in reversed(range(1, leaves)):
        span[node] = span[2 * node, 0], span[2 * node : 2 * node + 2, 1].max()
    point = floats(n)
    holds = (span[1:, 0] <= point[:2048, None]) & (point[:2048, None] <= span[1:, 1])
    visits = 1 + 2 * holds[:, : leaves - 1].sum(1).mean()
    want = holds[:, leaves - 1 :].sum(1, i32)
    return Case("private", (n,), (128,), [point, span, i32(leaves)], n, want, n * visits * 4, "int")


def gemv_rows(s: int) -> Case:
    rows, width = 4096 * s, 1000 * s
    a, x = floats(rows, width), floats(width)
    return Case("rows", (rows,), (64,), [a, x, i32(width)], rows, a @ x, 2 * a.size)


def layer_norm(s: int) -> Case:
    rows = 4096 * s * s
    a = floats(rows, 384)
    want = (a - a.mean(1, keepdims=True)) / np.sqrt(a.var(1, keepdims=True) + 1e-5)
    return Case("rows", (rows,), None, [a, u32(384)], a.size, want, 6 * a.size)


def crc32(s: int) -> Case:
    n = s * s << 14
    data = ints(np.uint8, 256, n, 300)
    table = np.array([zlib.crc32(bytes([byte])) ^ zlib.crc32(b"\0") for byte in range(256)], u32)
    want = np.array([zlib.crc32(row.tobytes()) for row in data[:2048]], u32)
    return Case("rows", (n,), (64,), [data, table, i32(300)], n, want, 4 * data.size, "int")


def kmeans(s: int) -> Case:
    n = s * s << 16
    point, centre = floats(n, 12), floats(32, 12)
    want = ((point[:8192, None] - centre) ** 2).sum(2).argmin(1).astype(i32)
    return Case("rows", (n,), None, [point, centre, i32(12), i32(32)], n, want, n * 32 * 36, outliers=0.001)


def triangle(s: int) -> Case:
    n = s << 14
    x = floats(n)
    want = np.tril(abs(x[:2048, None] - x[:2048])).sum(1)
    return Case("rows", (n,), (64,), [x], n, want, 1.5 * n * n)


def _transformed(pairs: Array, axis: int) -> Array:
    spectrum = np.fft.fft(pairs.view(np.complex64), axis=axis)
    return np.ascontiguousarray(spectrum, np.complex64).view(f32)


def fft8(s: int) -> Case:
    n = s * s << 17
    a = floats(8, 2 * n, low=-1)
    return Case("fourier", (n,), (64,), [a], a.size, _transformed(a, 0), n * 5 * 8 * 3)


def fft256(s: int) -> Case:
    n = s * s << 11
    a = floats(n, 512, low=-1)
    return Case("fourier", (n * 128,), (128,), [a], a.size, _transformed(a, 1), n * 128 * 8 * (10 + 2 * FUNCTION))


def dct8x8(s: int) -> Case:
    n = 1536 * s
    a = floats(n, n)
    basis = np.cos(np.outer(np.arange(8), np.arange(8) + 0.5) * np.pi / 8).astype(f32)
    want = np.einsum("uy,aybx,vx->aubv", basis, a[:64].reshape(8, 8, -1, 8), basis)
    return Case("fourier", (n, n), (8, 8), [a, basis, i32(n)], n * n, want, 32 * n * n)


def haversine(s: int) -> Case:
    n = s * s << 19
    start, end = rng.uniform(-1.2, 1.2, (2, n, 2))
    turn = np.sin((end - start) / 2) ** 2
    want = 2 * np.arcsin(np.sqrt(turn[:, 0] + np.cos(start[:, 0]) * np.cos(end[:, 0]) * turn[:, 1]))
    operations = n * (5 * FUNCTION + DIVISION + 10)
    return Case("double", (n,), None, [start, end], n, want, operations, "double", tolerance=1e-10)


def kepler(s: int) -> Case:
    n = s * s << 17
    mean, e = rng.uniform(0.1, 3, n), rng.uniform(0, 0.95, n)
    anomaly, steps = np.full(n, np.pi), 1.0
    for _ in range(12):
        step = (anomaly - e * np.sin(anomaly) - mean) / (1 - e * np.cos(anomaly))
        anomaly -= step
        steps += (abs(step) > 1e-12).mean()
    want = np.arctan2(np.sqrt(1 - e * e) * np.sin(anomaly), np.cos(anomaly) - e)
    operations = n * (steps * (2 * FUNCTION + DIVISION + 6) + 3 * FUNCTION)
    return Case("double", (n,), (128,), [mean, e], n, want, operations, "double", tolerance=1e-10)


def log_density(s: int) -> Case:
    n = s * s << 13
    at, sample = rng.uniform(0, 3, n), rng.uniform(0, 3, 100)
    want = np.log((np.exp(-0.5 * (at[:, None] - sample) ** 2) * (1 + sample) ** at[:, None]).sum(1))
    operations = n * 100 * (3 * FUNCTION + 5)
    return Case("double", (n,), (64,), [at, sample, i32(100)], n, want, operations, "double", tolerance=1e-10)


def dot_product(s: int) -> Case:
    n, groups = s * s << 20, 64 * s
    x, y = floats(n // groups // 128, groups, 512), floats(n // groups // 128, groups, 512)
    want = (x * y).sum((0, 2), float).astype(f32)
    return Case("cooperative", (groups * 128,), (128,), [x, y, Local(512), u32(n)], groups, want, 8 * n)
