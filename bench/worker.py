"""The half that runs on one driver, in a process of its own. It prints a JSON line for each result."""

import ctypes
import json
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl

from bench import cases, shapes
from bench.case import Case, Image, Local
from bench.driver import RESULT, Record

# Its own annotations leave out the uncached classes that are needed here.
cl: Any = pyopencl
KERNELS = Path(__file__).parent / "kernels"
SAMPLING_SECONDS = 0.3
PR_SET_CHILD_SUBREAPER = 36


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_time(work: Callable[[], object]) -> float:
    times: list[float] = []
    until = time.perf_counter() + SAMPLING_SECONDS
    while len(times) < 5 or time.perf_counter() < until:
        times.append(timed(work))
    return statistics.median(times)


def build(queue: Any, source: str, name: str) -> Any:
    # A symbol of its own keeps each build out of the driver's cache, and the bare classes out of PyOpenCL's.
    program = cl._cl._Program(queue.context, f"{source}\nconstant int salt_{time.time_ns()} = 0;\n")
    program._build(options=b"", devices=queue.context.devices)
    return cl._cl.Kernel(program, name)


def to_argument(context: Any, value: Any) -> Any:
    copy = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
    if isinstance(value, Local):
        return cl.LocalMemory(value.size)
    if isinstance(value, Image):
        rgba = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNORM_INT8)
        return cl.create_image(context, copy, rgba, value.pixels.shape[1::-1], hostbuf=value.pixels)
    return cl.Buffer(context, copy, hostbuf=value) if isinstance(value, np.ndarray) else value


def run_case(queue: Any, name: str, case: Case, source: str, repeat: bool = True, once: bool = False) -> Record:
    got = case.poisoned()
    out = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=got)
    arguments = [out, *(to_argument(queue.context, value) for value in case.arguments)]
    start = time.perf_counter()
    kernel = build(queue, source, name)
    built = time.perf_counter() - start
    for index, argument in enumerate(arguments):
        kernel.set_arg(index, argument)

    def launch() -> None:
        cl.enqueue_nd_range_kernel(queue, kernel, case.grid, case.group)
        queue.finish()

    def is_right() -> bool:
        cl.enqueue_copy(queue, got, out)
        return case.accepts(got)

    first = timed(launch)
    right = is_right()
    if once:
        return {"case": name, "right": right, "run": first}
    run = median_time(launch) if repeat else timed(launch)
    # A driver may have changed to other code by now, so the result is checked again.
    cl.enqueue_copy(queue, out, case.poisoned())
    launch()
    work = {"operations": float(case.operations), "unit": case.unit, "bytes": case.footprint()}
    return {"case": name, "right": right and is_right(), "run": run, "build": built + max(first - run, 0), **work}


def kernels(queue: Any, names: list[str], scale: int) -> Iterator[Record]:
    for name in names:
        case = cases.make(name, scale)
        try:
            yield run_case(queue, name, case, (KERNELS / f"{case.file}.cl").read_text())
        except cl.Error as error:
            print(f"{name}: {error}", file=sys.stderr)


def once(queue: Any, names: list[str]) -> Iterator[Record]:
    """A single launch of each, for an interpreter."""
    for name in names:
        case = cases.make(name, 1)
        yield run_case(queue, name, case, (KERNELS / f"{case.file}.cl").read_text(), once=True)


def idle(queue: Any) -> Iterator[Record]:
    """The share of a core that the process uses once its launches are over."""
    list(kernels(queue, ["saxpy"], 1))
    time.sleep(1)
    before = time.process_time()
    seconds = timed(lambda: time.sleep(1))
    yield {"share": (time.process_time() - before) / seconds}


def peak_memory(process: Path) -> int:
    """The peak resident bytes of a process and its children, among which a driver's compiler may be."""
    status = (process / "status").read_text().split()
    children = [child for file in process.glob("task/*/children") for child in file.read_text().split()]
    own = int(status[status.index("VmHWM:") + 1]) << 10 if "VmHWM:" in status else 0
    return own + sum(peak_memory(Path("/proc", child)) for child in children)


def growth(queue: Any, shape: str, size: int) -> Iterator[Record]:
    """One build, and the memory that it took beyond a first, tiny one."""
    run_case(queue, "grown", *shapes.make(shape, 1), repeat=False)
    case, source = shapes.make(shape, size)
    before = peak_memory(Path("/proc/self"))
    result = run_case(queue, "grown", case, source, repeat=False)
    yield {**result, "memory": peak_memory(Path("/proc/self")) - before}


def libraries(queue: Any, scale: int) -> Iterator[Record]:
    """PyOpenCL's own kernels, through its own API."""
    from pyopencl import algorithm, array, scan

    host = np.random.default_rng(7).integers(0, 256, scale * scale << 20, np.int32)
    values: Any = array.to_device(queue, host)
    scanned: Any = scan.InclusiveScanKernel(queue.context, np.dtype(np.int32), "a + b", "0")
    radix_sort: Any = algorithm.RadixSort(queue.context, "int *keys", "keys[i]", ["keys"])
    copy_if: Any = algorithm.copy_if
    calls: dict[str, tuple[Callable[[], Any], Any]] = {
        "elementwise": (lambda: 3 * values + values, 4 * host),
        "reduction": (lambda: array.sum(values), host.sum()),
        "scan": (lambda: scanned(values, values._new_like_me()), host.cumsum()),
        "copy_if": (lambda: copy_if(values, "ary[i] > 99")[0][:1000], host[host > 99][:1000]),
        "radix_sort": (lambda: radix_sort(values, key_bits=8)[0][0], np.sort(host)),
    }
    for name, (call, want) in calls.items():
        call()
        run = median_time(lambda: (call(), queue.finish()))  # noqa: B023 - it is called before the loop goes on
        yield {"case": name, "right": bool(np.array_equal(call().get(), want)), "run": run}


def describe(queue: Any) -> Iterator[Record]:
    device = queue.device
    is_cpu = bool(device.type & cl.device_type.CPU)
    yield {
        "platform": device.platform.name,
        "device": device.name.strip(),
        "version": device.driver_version,
        "cpu": is_cpu,
    }


def main() -> None:
    job, wanted, cores, arguments = json.loads(sys.argv[1])
    if cores:
        os.sched_setaffinity(0, cores)
    if job == "growth":
        # A driver's compiler may be an orphan, which is then adopted here, and its memory counted.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    devices = [device for platform in cl.get_platforms() for device in platform.get_devices() if wanted in device.name]
    if not devices:
        sys.exit(f"no device has {wanted!r} in its name")
    jobs: list[Callable[..., Iterator[Record]]] = [kernels, once, idle, growth, libraries, describe]
    # Intel's runtime does not keep a context alive for its queue.
    context = cl.Context(devices[:1])
    for record in {job.__name__: job for job in jobs}[job](cl.CommandQueue(context), *arguments):
        print(RESULT + json.dumps(record), flush=True)


if __name__ == "__main__":
    main()
