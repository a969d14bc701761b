"""The least time in which this machine's CPU could do a case's work."""

import subprocess
from collections.abc import Iterable
from dataclasses import dataclass

from bench.driver import Record, compiled


def _working_set(size: int) -> int:
    """Bandwidth is measured at powers of two. The one below is never slower, so the limit stays a limit."""
    return 1 << (max(size, 1 << 16).bit_length() - 1)


@dataclass
class Limits:
    # Operations a second by unit, and bytes a second by working set.
    rates: dict[str, float]

    @staticmethod
    def measure(footprints: Iterable[int]) -> "Limits":
        sizes = sorted({_working_set(size) for size in footprints})
        with compiled("limits.c", "-O2", "-march=native", "-ffp-contract=fast", "-pthread") as program:
            lines = subprocess.check_output([program, *map(str, sizes)], text=True).splitlines()
        return Limits({name: float(rate) for name, rate in map(str.split, lines)})

    def floor(self, case: Record) -> tuple[float, str]:
        """The seconds, and whether memory or which arithmetic sets them."""
        memory = case["bytes"] / self.rates[str(_working_set(case["bytes"]))]
        return max((case["operations"] / self.rates[case["unit"]], case["unit"]), (memory, "memory"))

    def describe(self) -> str:
        arithmetic = ", ".join(f"{unit} {rate / 1e9:.0f}" for unit, rate in self.rates.items() if not unit.isdigit())
        sizes = ((int(size), rate) for size, rate in self.rates.items() if size.isdigit())
        memory = ", ".join(f"{size / (1 << 20):g} MiB {rate / 1e9:.0f}" for size, rate in sizes)
        return f"Measured limits. Operations a nanosecond: {arithmetic}. GB/s by working set: {memory}."
