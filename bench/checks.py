"""What `weft check` costs: each kernel's time with bounds checks and with all checks, against its unchecked time."""

import shutil
import statistics
from dataclasses import replace
from pathlib import Path

from bench.comparison import Comparison, take_turns
from bench.driver import Driver
from bench.markdown import figure, table

# For each case, its seconds in each of the modes.
Times = dict[str, list[float]]

MODES = {"unchecked": "0", "bounds": "bounds", "all": "1"}
# Oclgrind would take an hour over all the cases. These are short: one streams, and one has barriers and is among those
# that Weft's checks slow most.
OCLGRIND_CASES = ["triad4", "softmax"]
OCLGRIND_LIBRARY = "lib/oclgrind/liboclgrind-rt-icd.so"
OCLGRIND_CHECKS = (("OCLGRIND_DATA_RACES", "1"), ("OCLGRIND_UNINITIALIZED", "1"))


def measure(weft: Driver, names: list[str], rounds: int) -> Times:
    """A case that fails or is wrong in any mode is left out."""
    drivers = [
        replace(weft, name=name, variables=(("WEFT_CHECK", checks), ("WEFT_CPU_EFFORT", "tuned")))
        for name, checks in MODES.items()
    ]
    results = take_turns(drivers, rounds, lambda driver: driver.work("kernels", [names, 1]))
    cells = {name: Comparison.of(records, "run").best for name, records in results.items()}
    times = {name: [time for time in row if isinstance(time, float)] for name, row in cells.items()}
    return {name: row for name, row in times.items() if len(row) == len(MODES)}


def costs(times: Times) -> str:
    ratios = {name: [time / unchecked for time in checked] for name, (unchecked, *checked) in times.items()}
    rows = [[name, figure(times[name][0] * 1e3), *map(figure, row)] for name, row in ratios.items()]
    if ratios:
        means = (statistics.geometric_mean(column) for column in zip(*ratios.values(), strict=True))
        rows.append(["geometric mean", "", *map(figure, means)])
    return table(["case", "ms unchecked", "times that with bounds", "with all"], rows)


def against_oclgrind(times: Times) -> str:
    command = shutil.which("oclgrind")
    names = [name for name in OCLGRIND_CASES if name in times]
    if command is None or not names:
        return "Oclgrind was skipped: it is not installed, or none of its cases was asked for.\n"
    peer = Driver("oclgrind", str(Path(command).parent.parent / OCLGRIND_LIBRARY), variables=OCLGRIND_CHECKS)
    slow = {record["case"]: record["run"] for record in peer.work("once", [names]) if record["right"]}
    rows = [[name, figure(time), figure(time / times[name][-1])] for name, time in slow.items()]
    return table(["case", "s in Oclgrind", "times Weft's with all checks"], rows)
