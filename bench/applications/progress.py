"""What one run of an application has done, and when."""

import json
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass

import numpy as np

from bench.driver import RESULT


@dataclass
class Progress:
    # The seconds from the start of the first step to the end of each.
    ends: list[float]
    # A rate is this many units for each step a second.
    step: float
    unit: str
    # Numbers that every run must agree on, to within this share of the largest.
    result: list[float]
    tolerance: float = 0

    def report(self) -> None:
        print(RESULT + json.dumps(asdict(self)))

    def agrees_with(self, other: "Progress") -> bool:
        if len(self.result) != len(other.result):
            return False
        error = np.abs(np.subtract(self.result, other.result)).max()
        return bool(error <= self.tolerance * np.abs(other.result).max())

    def rates_beside(self, other: "Progress") -> tuple[float, float]:
        """Both rates, over the steps that both have made: later steps may be dearer."""
        steps = min(len(self.ends), len(other.ends))
        return steps * self.step / self.ends[steps - 1], steps * other.step / other.ends[steps - 1]


def repeat(step: Callable[[], object], seconds: float) -> list[float]:
    """Makes steps for that long, and gives the end of each."""
    start = time.perf_counter()
    ends: list[float] = []
    while not ends or ends[-1] < seconds:
        step()
        ends.append(time.perf_counter() - start)
    return ends
