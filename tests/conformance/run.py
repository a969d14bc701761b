#!/usr/bin/env python3
"""Runs sub-tests of a finished build of the Khronos OpenCL CTS, and compares them with the checked-in results.

    run.py BUILD basic api                   two suites
    run.py BUILD 'math_brute_force:sin*,exp' some sub-tests of one
    run.py BUILD --record --unsettled        all that has not passed yet, and keep the results
    run.py --docs                            write the tables of docs/conformance.md

Each sub-test is a process of its own. The exit status is 1 if one fails that is not recorded as failing.
"""

import argparse
import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

import results
from results import FAILURES, Result
from suites import SUITES, Suite, conversion_tests

TARGET = Path(__file__).resolve().parents[2] / "target"
DEVICE = re.compile(r"Compute Device Name = (.*), Compute Device Vendor .* Compute Device Version = (.*?),")
SKIP_NOTICE = re.compile(rb"skip|not support|unsupported|not available|n't support", re.IGNORECASE)
# The sub-test goes on with the other types.
PARTIAL_NOTICE = re.compile(rb"Not testing doubles|Skipping double HUGE_VAL")


def program_of(suite: Suite, options: argparse.Namespace) -> Path:
    build: Path = options.build
    return build.resolve() / "test_conformance" / suite.program


def list_tests(suite: Suite, options: argparse.Namespace) -> dict[str, list[str]]:
    """Each sub-test's name, and the arguments that select it."""
    if suite.name == "conversions":
        return conversion_tests()
    listing = subprocess.run([program_of(suite, options), "--list"], capture_output=True, text=True, check=True)
    return {name: [name] for name in listing.stdout.split()}


def skipped_itself(output: bytes) -> bool:
    """Whether a sub-test printed nothing but that it does not apply. Many report that as a pass."""
    body = re.search(rb"^(\w+)\.\.\.\n(.*)^\1 passed$", output, re.MULTILINE | re.DOTALL)
    lines = [line for line in body[2].splitlines() if re.search(rb"\w", line)] if body else []
    return bool(lines) and all(SKIP_NOTICE.search(line) and not PARTIAL_NOTICE.search(line) for line in lines)


def device_of(log: Path) -> str:
    """The device that answered a sub-test, with its version, in which a driver names its platform."""
    found = DEVICE.search(log.read_text(errors="replace"))
    return f"{found[1]} ({found[2]})" if found else "a device that the sub-test did not name"


def run_test(suite: Suite, selection: list[str], log: Path, options: argparse.Namespace) -> str:
    program = program_of(suite, options)
    extra = shlex.split(options.extra)
    settings = dict(word.split("=", 1) for word in extra if word.startswith("WEFT_"))
    # c11_atomics reads its options from the end.
    command = [str(program), *suite.arguments, *selection, *(word for word in extra if not word.startswith("WEFT_"))]
    log.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, log.open("wb") as output:
        report = Path(folder, "report.json")
        variables = {"OCL_ICD_VENDORS": options.driver, "CL_CONFORMANCE_RESULTS_FILENAME": str(report)}
        # A loader would put the drivers that this names before the one under test.
        inherited = {name: value for name, value in os.environ.items() if name != "OCL_ICD_FILENAMES"}
        process = subprocess.Popen(
            command,
            cwd=program.parent,
            env=inherited | variables | settings,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
        )
        try:
            status = process.wait(options.limit)
        except subprocess.TimeoutExpired:
            return "timeout"
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        outcomes = set(json.loads(report.read_text())["results"].values()) if report.exists() else set()
    if status < 0:
        return "crash"
    if status > 0 or not outcomes or "fail" in outcomes:
        return "fail"
    return "pass" if "pass" in outcomes and not skipped_itself(log.read_bytes()) else "skip"


def run_suite(request: str, options: argparse.Namespace) -> bool:
    """Says whether every failure is a recorded one."""
    name, _, patterns = request.partition(":")
    suite, path = SUITES[name], results.path_of(options.device, name)
    tests = list_tests(suite, options)
    chosen = [test for test in tests if any(fnmatchcase(test, it) for it in (patterns or "*").split(","))]
    if not chosen:
        sys.exit(f"no sub-test matches {request}")
    expected = dict.fromkeys(tests, Result("unrun")) | results.read(path)
    counts: Counter[str] = Counter()
    is_expected = True
    for test in chosen:
        before = expected[test].outcome
        if options.unsettled and before in ("pass", "skip"):
            continue
        log, start = options.logs / options.device / name / f"{test}.log", time.monotonic()
        outcome = run_test(suite, tests[test], log, options)
        if not counts:
            print(f"{name} runs on {device_of(log)}", flush=True)
        counts[outcome] += 1
        is_expected &= outcome not in FAILURES or before in FAILURES
        change = f", recorded as {before}" if before not in (outcome, "unrun") else ""
        pointer = f": {log}" if outcome in FAILURES else ""
        print(f"{outcome:7} {name}:{test} ({time.monotonic() - start:.1f} s{change}){pointer}", flush=True)
        if options.record:
            unrun = dict.fromkeys(tests, Result("unrun"))
            results.write(path, unrun | results.read(path) | {test: Result(outcome, options.extra)})
    print(f"{name}: {', '.join(f'{count} {outcome}' for outcome, count in sorted(counts.items())) or 'nothing to run'}")
    return is_expected


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", nargs="?", type=Path, help="the folder of the finished build")
    parser.add_argument("suites", nargs="*", metavar="SUITE[:PATTERN,...]", help=f"default: all of {', '.join(SUITES)}")
    parser.add_argument("--driver", default=str(TARGET / "release" / "libweft.so"), help="the driver's library")
    parser.add_argument("--device", default="cpu", help="the folder of results; WEFT_* variables choose the device")
    parser.add_argument("--limit", type=float, default=1800, help="seconds for one sub-test")
    parser.add_argument("--extra", default="", help="arguments and WEFT_NAME=VALUE settings, recorded with each result")
    parser.add_argument("--logs", type=Path, default=TARGET / "conformance", help="where each sub-test's output goes")
    parser.add_argument("--record", action="store_true", help="write each outcome to the checked-in results")
    parser.add_argument("--unsettled", action="store_true", help="leave out what is recorded as pass or skip")
    parser.add_argument("--docs", action="store_true", help="write the tables of docs/conformance.md")
    options = parser.parse_intermixed_args()
    if options.build is None and not options.docs:
        parser.error("give the path of a finished build")
    if os.sep in options.driver:
        options.driver = str(Path(options.driver).absolute())
    requests = (options.suites or list(SUITES)) if options.build else []
    for name in (request.partition(":")[0] for request in requests):
        if name not in SUITES:
            parser.error(f"there is no suite {name!r}")
        if not program_of(SUITES[name], options).exists():
            parser.error(f"{program_of(SUITES[name], options)} has not been built")
    # A sub-test is in a process group of its own, so it must be ended on the way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    verdicts = [run_suite(request, options) for request in requests]
    if options.docs:
        results.write_page()
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
