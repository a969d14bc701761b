"""What a benchmark case is, and how its inputs are made."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Unit = Literal["float", "double", "int"]

rng = np.random.default_rng(7)
i32, u32, u64, f32 = np.int32, np.uint32, np.uint64, np.float32

# What a call of exp, log, sin or the like counts as, and what a division or a square root does.
FUNCTION, DIVISION = 20, 4


@dataclass
class Local:
    """A `local` pointer argument."""

    size: int


@dataclass
class Image:
    """A read-only RGBA UNORM_INT8 image argument."""

    pixels: Array


@dataclass
class Case:
    """One launch. The kernel's first argument is its output; `arguments` are the rest."""

    file: str
    grid: tuple[int, ...]
    group: tuple[int, ...] | None
    arguments: list[Any]
    length: int
    # The leading elements of the right output; the rest must merely have been written.
    want: Array = field(repr=False)
    # The arithmetic that the algorithm needs, without indexing. A multiply-add is two, as is one 64-bit integer step.
    operations: float
    unit: Unit = "float"
    tolerance: float = 1e-4
    # The share of elements that may differ, where rounding flips a comparison.
    outliers: float = 0.0

    def footprint(self) -> int:
        """The bytes that must cross the memory system once."""
        arrays = (a.pixels if isinstance(a, Image) else a for a in self.arguments)
        return self.length * self.want.itemsize + sum(a.nbytes for a in arrays if isinstance(a, np.ndarray))

    def poisoned(self) -> Array:
        """An output of all ones, which no case gives in an element wider than a byte."""
        return np.full(self.length * self.want.itemsize, 0xFF, np.uint8).view(self.want.dtype)

    def accepts(self, got: Array) -> bool:
        if got.itemsize > 1 and (got.view(f"i{got.itemsize}") == -1).any():
            return False
        want = self.want.ravel()
        head = got[: want.size]
        if got.dtype.kind == "f":
            close = abs(head - want) <= self.tolerance * (abs(want) + abs(want).mean())
        else:
            close = head == want
        return bool((~close).mean() <= self.outliers)


def reseed() -> None:
    """Gives a case the same inputs whichever cases came before it."""
    rng.bit_generator.state = np.random.default_rng(7).bit_generator.state


def floats(*shape: int, low: float = 0, high: float = 1) -> Array:
    return rng.random(shape, f32) * f32(high - low) + f32(low)


def ints(dtype: DTypeLike, high: int, *shape: int) -> Array:
    return np.asarray(rng.integers(0, high, shape, np.dtype(dtype).type))
