"""The benchmark's parts. Each measures the drivers and prints a section of Markdown."""

import os
import statistics
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field

from bench import cases, checks, shapes
from bench.applications import shares
from bench.comparison import ABSENT, Comparison, Rounds, take_turns
from bench.driver import TIME_LIMIT, Driver, Record, compiled
from bench.limits import Limits
from bench.markdown import figure, table

# Two even kernels, and two whose work is uneven across the grid.
SCALING_CASES = ["nbody", "gemm_tiled", "mandelbrot", "triangle"]
LATENCIES = [
    "discover",
    "first_result",
    "first_result_warm",
    "round_trip",
    "batched",
    "enqueued_100",
    "command_buffer_100",
]
LIBRARY_CALLS = ["elementwise", "reduction", "scan", "copy_if", "radix_sort"]


@dataclass
class Benchmark:
    drivers: list[Driver]
    names: list[str]
    rounds: int
    scale: int
    on_cpu: bool
    # Of one run of an application.
    seconds: float
    programs: list[str]
    # What the first driver got wrong or could not run.
    failures: list[str] = field(default_factory=list)
    speed_ups: dict[str, float] = field(default_factory=dict)

    def head(self, first: str) -> list[str]:
        return [first, *(driver.name for driver in self.drivers), "speed-up"]

    def compare(self, results: dict[str, Rounds], names: list[str], value: str) -> dict[str, Comparison]:
        rows = {name: Comparison.of(results.get(name, [[] for _ in self.drivers]), value) for name in names}
        self.failures += [name for name, row in rows.items() if row.has_failed and name not in self.failures]
        return rows

    def kernels(self) -> None:
        results = take_turns(self.drivers, self.rounds, lambda d: d.work("kernels", [self.names, self.scale]))
        runs, builds = (self.compare(results, self.names, value) for value in ("run", "build"))
        self.speed_ups = {name: row.speed_up for name, row in runs.items() if row.speed_up}
        work = {name: next(records[0] for records in rounds if records) for name, rounds in results.items()}
        limits = Limits.measure(case["bytes"] for case in work.values()) if self.on_cpu else None

        def distance(name: str) -> list[str]:
            if not limits:
                return []
            if not (own := runs[name].own):
                return ["", ""]
            seconds, bound = limits.floor(work[name])
            return [bound, f"{seconds / own:.0%}"]

        head = self.head("ms a launch") + (["limit", "reached"] if limits else [])
        print("## Kernels\n\n" + table(head, [[name, *row.cells(1e3), *distance(name)] for name, row in runs.items()]))
        if limits:
            print(limits.describe() + "\n")
        rows = [[name, *row.cells(1e3)] for name, row in builds.items()]
        print("## Builds\n\n" + table(self.head("ms to the first result"), rows))
        summary = []
        for label, members in [*cases.SETS.items(), ("all", cases.ALL)]:
            run, build = ({n: r.speed_up for n, r in c.items() if n in members and r.speed_up} for c in (runs, builds))
            if run:
                worst = min(run, key=run.__getitem__)
                means = [f"{statistics.geometric_mean(ratios.values()):.2f}" for ratios in (run, build)]
                summary.append([label, str(len(run)), means[0], f"{run[worst]:.2f} ({worst})", means[1]])
        if summary:
            print("## Speed-ups\n\n" + table(["set", "cases", "run mean", "worst run", "build mean"], summary))

    def checks(self) -> None:
        times = checks.measure(self.drivers[0], self.names, self.rounds)
        self.failures += [name for name in self.names if name not in times]
        print("## Checks\n\n" + checks.costs(times), flush=True)
        print(checks.against_oclgrind(times))

    def applications(self) -> None:
        print("## Applications\n")
        rows = []
        for name in self.programs:
            found = shares.find(name)
            if isinstance(found, str):
                print(f"{name} was skipped: it needs {found}.\n")
            else:
                rows += [row for application in found for row in self.application(application)]
        print(table(shares.HEAD, rows))

    def application(self, application: shares.Application) -> Iterator[list[str]]:
        own_runs, rounds = [], []
        for _ in range(self.rounds):
            rounds.append([application.on_driver(driver, self.seconds) for driver in self.drivers])
            own_runs.append(application.on_own_code(self.seconds))
        for driver, *runs in zip(self.drivers, *rounds, strict=True):
            cells = shares.cells(runs, shares.best(own_runs))
            if isinstance(cells, str):
                self.failures += [application.name] * (driver == self.drivers[0])
                cells = ["", cells, "", "", "", ""]
            yield [application.name, driver.name, *cells]

    def libraries(self) -> None:
        results = take_turns(self.drivers, self.rounds, lambda driver: driver.work("libraries", [self.scale]))
        rows = [[name, *row.cells(1e3)] for name, row in self.compare(results, LIBRARY_CALLS, "run").items()]
        print("## PyOpenCL's kernels\n\n" + table(self.head("ms a call"), rows))

    def latency(self) -> None:
        def cold_and_warm(driver: Driver) -> list[Record]:
            with driver.environment() as variables:
                command = [str(program), driver.device]
                cold, warm = (
                    subprocess.run(command, env=variables, stdout=subprocess.PIPE, text=True, timeout=TIME_LIMIT)
                    for _ in range(2)
                )
            if cold.returncode or warm.returncode:
                return []
            lines = cold.stdout.splitlines() + warm.stdout.replace("first_result", "first_result_warm").splitlines()
            return [
                {"case": name, "right": True, "time": time if time == ABSENT else float(time)}
                for name, time in map(str.split, lines)
            ]

        with compiled("latency.c", "-O2", "-lOpenCL") as program:
            results = take_turns(self.drivers, self.rounds, cold_and_warm)
        rows = [[name, *row.cells(1)] for name, row in self.compare(results, LATENCIES, "time").items()]
        print("## Latency\n\n" + table(self.head("microseconds"), rows))

    def scaling(self) -> None:
        cores = sorted(os.sched_getaffinity(0))
        if len(cores) < 2 or not self.on_cpu:
            print("## Scaling\n\nSkipped: it needs a CPU device and two cores.\n")
            return

        def on(count: int) -> dict[str, Comparison]:
            job = [SCALING_CASES, 2]
            results = take_turns(self.drivers, self.rounds, lambda driver: driver.work("kernels", job, cores[:count]))
            return self.compare(results, SCALING_CASES, "run")

        one, two = on(1), on(2)
        rows = [[name, *map(ratio, one[name].best, two[name].best)] for name in SCALING_CASES]
        shares = [driver.work("idle", []) for driver in self.drivers]
        rows.append(["idle, share of a core", *(f"{s[0]['share']:.2%}" if s else "FAILED" for s in shares)])
        print("## Scaling\n\n" + table(self.head("speed on two cores against one")[:-1], rows))

    def growth(self) -> None:
        rows = []
        for shape, usual in shapes.USUAL.items():

            def build(driver: Driver, shape: str = shape, usual: int = usual) -> list[Record]:
                sizes = [usual, 10 * usual]
                return [{**r, "case": f"{shape} {n}"} for n in sizes for r in driver.work("growth", [shape, n])]

            results = take_turns(self.drivers, self.rounds, build)
            for value, unit, scale in ("build", "ms", 1e3), ("memory", "MB", 1e-6):
                small, large = self.compare(results, [f"{shape} {usual}", f"{shape} {10 * usual}"], value).values()
                pairs = zip(small.cells(scale)[:-1], large.cells(scale), strict=False)
                rows.append([f"{shape}, {usual} to {10 * usual}, {unit}", *(f"{a} to {b}" for a, b in pairs)])
        print("## Growth of a build\n\n" + table(self.head("at ten times the size")[:-1], rows))


def ratio(slow: float | str, fast: float | str) -> str:
    if isinstance(slow, str):
        return slow
    return fast if isinstance(fast, str) else figure(slow / fast)
