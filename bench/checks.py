"""What `weft check` costs: each kernel's time with bounds checks and with all checks, against its unchecked time."""

import shutil
import statistics
from dataclasses import replace
from pathlib import Path

from bench.comparison import Comparison, take_turns
from bench.driver import Driver
from bench.markdown import figure, table

MODES = {"unchecked": "0", "bounds": "bounds", "all": "1"}
OCLGRIND_LIBRARY = "lib/oclgrind/liboclgrind-rt-icd.so"
OCLGRIND_CHECKS = (("OCLGRIND_DATA_RACES", "1"), ("OCLGRIND_UNINITIALIZED", "1"))


def oclgrind() -> Driver | None:
    command = shutil.which("oclgrind")
    if command is None:
        return None
    return Driver("oclgrind", str(Path(command).parent.parent / OCLGRIND_LIBRARY), variables=OCLGRIND_CHECKS)


def measure(weft: Driver, names: list[str], slow_names: list[str], rounds: int) -> tuple[str, list[str]]:
    """A section of Markdown, and the cases that failed. Oclgrind runs each of `slow_names` once."""
    drivers = [
        replace(weft, name=name, variables=(("WEFT_CHECK", checks), ("WEFT_CPU_EFFORT", "tuned")))
        for name, checks in MODES.items()
    ]
    results = take_turns(drivers, rounds, lambda driver: driver.work("kernels", [names, 1]))
    cells = {name: Comparison.of(results.get(name, [[] for _ in drivers]), "run").best for name in names}
    times = {name: [time for time in row if isinstance(time, float)] for name, row in cells.items()}
    failures = [name for name, row in times.items() if len(row) < len(MODES)]
    ratios = {name: [time / row[0] for time in row[1:]] for name, row in times.items() if name not in failures}
    rows = [[name, figure(times[name][0] * 1e3), *map(figure, row)] for name, row in ratios.items()]
    means = [figure(statistics.geometric_mean(column)) for column in zip(*ratios.values(), strict=True)]
    rows += [["geometric mean", "", *means]] if means else []
    text = "## Checks\n\n" + table(["case", "ms unchecked", "times that with bounds", "with all"], rows)

    peer = oclgrind()
    wanted = [name for name in slow_names if name in ratios]
    if peer is None or not wanted:
        return text + "\nOclgrind was skipped: it is not installed, or has no case.\n", failures
    slow = {record["case"]: record["run"] for record in peer.work("once", [wanted]) if record["right"]}
    rows = [[name, figure(time), figure(time / times[name][-1])] for name, time in slow.items()]
    return text + "\n" + table(["case", "s in Oclgrind", "times that with all checks"], rows), failures
