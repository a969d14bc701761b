"""Array operations that read the same in numpy and in dpnp, with their inputs."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

SIDE = 1024
LENGTH = SIDE * SIDE

# Each takes the library, and the inputs as that library's arrays.
OPERATIONS: dict[str, Callable[[Any, SimpleNamespace], Any]] = {
    "add": lambda xp, a: a.x + a.y,
    "polynomial": lambda xp, a: (3 * a.x + 2) * a.x - a.y,
    "exp": lambda xp, a: xp.exp(a.x),
    "sin_double": lambda xp, a: xp.sin(a.doubles),
    "tanh_strided": lambda xp, a: xp.tanh(a.x[::2]),
    "logaddexp": lambda xp, a: xp.logaddexp(a.x, a.y),
    "complex_product": lambda xp, a: a.complex * xp.conj(a.complex[::-1]),
    "integer_bits": lambda xp, a: (a.ints << 3) ^ (a.ints >> 2),
    "remainder": lambda xp, a: a.ints % 97,
    "compare": lambda xp, a: a.x > a.y,
    "where": lambda xp, a: xp.where(a.mask, a.x, a.y),
    "clip": lambda xp, a: xp.clip(a.x, -0.5, 0.5),
    "astype": lambda xp, a: a.ints.astype(xp.float64),
    "broadcast": lambda xp, a: a.matrix - a.row,
    "transpose": lambda xp, a: xp.ascontiguousarray(a.matrix.T),
    "concatenate": lambda xp, a: xp.concatenate([a.x, a.y]),
    "roll": lambda xp, a: xp.roll(a.matrix, 5, axis=1),
    "tril": lambda xp, a: xp.tril(a.matrix),
    "linspace": lambda xp, a: xp.linspace(0, 1, LENGTH),
    "sum": lambda xp, a: xp.sum(a.doubles),
    "sum_integers": lambda xp, a: xp.sum(a.ints),
    "max": lambda xp, a: xp.max(a.x),
    "argmin": lambda xp, a: xp.argmin(a.x),
    "any": lambda xp, a: xp.any(a.ints < 0),
    "std": lambda xp, a: xp.std(a.doubles),
    "sum_rows": lambda xp, a: xp.sum(a.matrix, axis=1),
    "mean_columns": lambda xp, a: xp.mean(a.matrix, axis=0),
    "cumsum": lambda xp, a: xp.cumsum(a.ints),
    "sort": lambda xp, a: xp.sort(a.x[: LENGTH // 4]),
    "argsort_rows": lambda xp, a: xp.argsort(a.matrix[:128], axis=1, stable=True),
    "unique": lambda xp, a: xp.unique(a.ints[: LENGTH // 4]),
    "searchsorted": lambda xp, a: xp.searchsorted(a.ascending, a.x),
    "take": lambda xp, a: xp.take(a.x, a.ints),
    "boolean_index": lambda xp, a: a.x[a.mask],
    "histogram": lambda xp, a: xp.histogram(a.x, bins=a.ascending[::16])[0],
    "convolve": lambda xp, a: xp.convolve(a.x, a.row[:15]),
    "matmul": lambda xp, a: a.matrix[:256] @ a.matrix[:, :256],
    "matmul_integers": lambda xp, a: a.small_ints @ a.small_ints,
    "fft": lambda xp, a: xp.fft.fft(a.complex),
    "solve": lambda xp, a: xp.linalg.solve(a.system, a.doubles[:256]),
}


def inputs(xp: Any) -> SimpleNamespace:
    random = np.random.default_rng(1)
    x, y, matrix = random.standard_normal((3, LENGTH), np.float32)
    arrays = {
        "x": x,
        "y": y,
        "doubles": random.standard_normal(LENGTH),
        "complex": (x + 1j * y)[: LENGTH // 4],
        "ints": random.integers(0, LENGTH, LENGTH, np.int32),
        "mask": x > 0,
        "matrix": matrix.reshape(SIDE, SIDE),
        "row": y[:SIDE],
        "ascending": np.sort(y[:SIDE]),
        "small_ints": random.integers(-9, 9, (256, 256), np.int32),
        "system": random.standard_normal((256, 256)) + 32 * np.eye(256),
    }
    return SimpleNamespace(**{name: xp.asarray(array) for name, array in arrays.items()})


def check(name: str, got: Any, on_host: SimpleNamespace) -> None:
    """Integers must be numpy's, and floats near them beside the largest: sums may be taken in another order."""
    expected = np.asarray(OPERATIONS[name](np, on_host))
    assert got.shape == expected.shape, f"{name} has the shape {got.shape}"
    if np.issubdtype(expected.dtype, np.inexact):
        tolerance = 64 * np.finfo(expected.dtype).eps
        np.testing.assert_allclose(got, expected, tolerance, tolerance * np.abs(expected).max(), err_msg=name)
    else:
        np.testing.assert_array_equal(got, expected, err_msg=name)
