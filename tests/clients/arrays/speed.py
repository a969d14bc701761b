"""Times dpnp's operations on Weft and on Intel's CPU runtime, which dpnp's packages bring, and checks each result.

The drivers have a process each, and take short turns, so that a change in the machine's speed falls on both.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from operations import OPERATIONS, check, inputs

WARM_UP_SECONDS = 1.0
TURN_SECONDS = 0.02
# Both runtimes' threads spin for a while after their work.
PAUSE_SECONDS = 0.005


def serve() -> None:
    """Reads an operation's name and some seconds, runs it for so long, and prints its median time."""
    import dpnp

    on_host = inputs(np)
    on_device = inputs(dpnp)
    checked = set()
    for line in sys.stdin:
        name, seconds = line.split()
        if name not in checked:
            check(name, dpnp.asnumpy(OPERATIONS[name](dpnp, on_device)), on_host)
            checked.add(name)
        times: list[float] = []
        while sum(times) < float(seconds):
            start = time.perf_counter()
            OPERATIONS[name](dpnp, on_device).sycl_queue.wait()
            times.append(time.perf_counter() - start)
        print(statistics.median(times), flush=True)


class Worker:
    def __init__(self, driver: Path, folder: Path) -> None:
        folder.mkdir()
        (folder / "driver.icd").write_text(f"{driver.resolve()}\n")
        variables = {
            "OCL_ICD_VENDORS": str(folder),
            "SYCL_DEVICE_ALLOWLIST": "",
            "ONEAPI_DEVICE_SELECTOR": "*:cpu",
        }
        environment = {name: value for name, value in os.environ.items() if name != "OCL_ICD_FILENAMES"} | variables
        command = [sys.executable, __file__, "--serve"]
        self.process = subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def time(self, name: str, seconds: float) -> float:
        assert self.process.stdin and self.process.stdout
        time.sleep(PAUSE_SECONDS)
        print(name, seconds, file=self.process.stdin, flush=True)
        return float(self.process.stdout.readline() or sys.exit(f"{name} failed"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weft", type=Path, default="target/release/libweft.so")
    parser.add_argument("--peer", type=Path, default=Path(sys.prefix, "lib/libintelocl.so"))
    parser.add_argument("--only", type=lambda names: names.split(","), default=list(OPERATIONS))
    parser.add_argument("--turns", type=int, default=9)
    parser.add_argument("--warm-up", type=float, default=WARM_UP_SECONDS, help="seconds for each operation and driver")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        return serve()
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        workers = [Worker(arguments.weft, Path(folder, "weft")), Worker(arguments.peer, Path(folder, "peer"))]
        print("| Operation | Weft, ms | Peer, ms | Speed-up |\n|---|--:|--:|--:|")
        for name in arguments.only:
            for worker in workers:
                worker.time(name, arguments.warm_up)
            turns = [[worker.time(name, TURN_SECONDS) for worker in workers] for _ in range(arguments.turns)]
            ours, theirs = np.median(turns, axis=0)
            ratios.append(theirs / ours)
            print(f"| {name} | {ours * 1e3:.3f} | {theirs * 1e3:.3f} | {ratios[-1]:.2f} |", flush=True)
        for worker in workers:
            worker.process.communicate()
    print(f"| Geometric mean | | | {statistics.geometric_mean(ratios):.2f} |")


if __name__ == "__main__":
    main()
