"""Counts the RISC-V instructions that the benchmark's kernels execute, with vectors and without.

    python3 -m bench.instructions target/release/libweft.so FOLDER/riscv_accelerator.so
    python3 -m bench.instructions target/release/libweft.so FOLDER/riscv_accelerator.so --check

The kernels run on the example accelerator of examples/plugins, whose qemu traces them. Each launch is cut down to a
corner of its range, where the two results must have the same bits. --check runs whole launches against numpy instead.
"""

import argparse
import hashlib
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from bench import cases, worker
from bench.case import Case, Image
from bench.driver import REPOSITORY, Driver, Record
from bench.markdown import table
from bench.worker import cl

# A corner has about this many of its case's operations, and between these numbers of work-items.
OPERATIONS = 1 << 20
FEWEST_ITEMS, MOST_ITEMS = 256, 16384


def corner(case: Case) -> tuple[int, ...]:
    """A small range of whole groups, about as long in each dimension."""
    items = OPERATIONS * math.prod(case.grid) / max(case.operations, 1)
    wanted = min(max(items, FEWEST_ITEMS), MOST_ITEMS)
    grid = list(case.group or [1] * len(case.grid))
    while math.prod(grid) < wanted:
        axis = min((axis for axis, size in enumerate(grid) if 2 * size <= case.grid[axis]), key=grid.__getitem__)
        grid[axis] *= 2
    return tuple(grid)


def launch(name: str, is_whole: bool) -> Record:
    """Runs in a process that has only the accelerator."""
    case = cases.make(name, 1)
    if any(isinstance(argument, Image) for argument in case.arguments):
        return {}
    context = cl.Context(cl.get_platforms()[0].get_devices())
    queue = cl.CommandQueue(context)
    got = case.poisoned()
    out = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=got)
    arguments = [out, *(worker.to_argument(context, value) for value in case.arguments)]
    kernel = worker.build(queue, (worker.KERNELS / f"{case.file}.cl").read_text(), name)
    for index, argument in enumerate(arguments):
        kernel.set_arg(index, argument)
    cl.enqueue_nd_range_kernel(queue, kernel, case.grid if is_whole else corner(case), case.group)
    cl.enqueue_copy(queue, got, out)
    return {"right": is_whole and case.accepts(got), "digest": hashlib.sha256(got.tobytes()).hexdigest()}


def count(trace: Iterable[bytes]) -> int:
    """qemu lists a block's instructions when it translates it, and then names the block each time that it runs.

    The firmware's own blocks are those with a symbol at the end of that line.
    """
    lengths: Counter[bytes] = Counter()
    listed = total = 0
    for line in trace:
        if line.startswith(b"Trace"):
            block = line.split(None, 3)[2]
            if listed:
                lengths[block], listed = listed, 0
            total += lengths[block] if line.endswith(b"] \n") else 0
        elif line.startswith(b"0x"):
            listed += 1
    return total


def run(driver: Driver, name: str, vector_bits: int, is_whole: bool) -> Record:
    command = [sys.executable, "-m", "bench.instructions", "--launch", name, *["--check"] * is_whole, "-", "-"]
    with driver.environment() as variables, tempfile.TemporaryFile() as output:
        variables["ACCELERATOR_VECTOR_BITS"] = str(vector_bits)
        reading, writing = os.pipe()
        if not is_whole:
            variables.update(QEMU_LOG="in_asm,exec,nochain", QEMU_LOG_FILENAME=f"/dev/fd/{writing}")
        with subprocess.Popen(command, env=variables, cwd=REPOSITORY, stdout=output, pass_fds=[writing]) as child:
            os.close(writing)
            with open(reading, "rb") as lines:
                instructions = count(lines)
        if child.returncode:
            sys.exit(f"{name} failed at {vector_bits} bits")
        output.seek(0)
        record: Record = json.load(output)
    return record and {**record, "instructions": instructions}


def check(driver: Driver, names: list[str], vector_bits: int) -> int:
    verdicts = []
    for name in names:
        if record := run(driver, name, vector_bits, is_whole=True):
            verdicts.append(record["right"])
            print(f"{name}: {'right' if record['right'] else 'WRONG'}", flush=True)
    print(f"{sum(verdicts)} of {len(verdicts)} are right")
    return int(not all(verdicts))


def compare(driver: Driver, names: list[str], vector_bits: int) -> int:
    rows, ratios = [], []
    for name in names:
        if not (scalar := run(driver, name, 0, is_whole=False)):
            continue
        vector = run(driver, name, vector_bits, is_whole=False)
        if scalar["digest"] != vector["digest"]:
            sys.exit(f"{name} gives other bits with vectors")
        ratios.append(vector["instructions"] / scalar["instructions"])
        rows.append([name, f"{scalar['instructions']:,}", f"{vector['instructions']:,}", f"{ratios[-1]:.3f}"])
    print(table(["kernel", "scalar", f"{vector_bits} bits", "ratio"], rows))
    print(f"The geometric mean over {len(ratios)} kernels is {statistics.geometric_mean(ratios):.3f}.")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser("python3 -m bench.instructions", description=__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("library", type=Path, help="Weft's")
    parser.add_argument("plugin", type=Path, help="the example accelerator")
    parser.add_argument("--bits", type=int, default=256, help="the length of the vectors (default: %(default)s)")
    parser.add_argument("--only", default=",".join(cases.ALL), help="cases, with commas between")
    parser.add_argument("--check", action="store_true", help="check whole launches, and count nothing")
    parser.add_argument("--launch", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.launch:
        print(json.dumps(launch(options.launch, options.check)))
        return 0
    variables = (("WEFT_DEVICES", "plugin"), ("WEFT_PLUGINS", str(options.plugin.resolve())))
    driver = Driver("weft", str(options.library.resolve()), variables=variables)
    return (check if options.check else compare)(driver, options.only.split(","), options.bits)


if __name__ == "__main__":
    sys.exit(main())
