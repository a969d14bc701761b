"""Runs the same kernels on several OpenCL drivers, checks the results and prints the times as Markdown.

    python3 -m bench
    python3 -m bench weft=target/release/libweft.so $(bench/peers.sh) --svg chart.svg
    python3 -m bench --parts kernels --only styles,nbody --rounds 1

A driver is NAME=LIBRARY, or NAME=LIBRARY#TEXT for the device with TEXT in its name. The first is compared with the best
of the others. With none, they are this checkout's Weft and every registered driver. In place of a library, a
python.exe stands for the first device that its PyOpenCL sees under Wine.
"""

import argparse
import os
import statistics
import sys
from pathlib import Path

from bench import cases, chart, driver
from bench.applications import shares
from bench.driver import Driver
from bench.markdown import table
from bench.parts import Benchmark

PARTS = ["kernels", "libraries", "latency", "scaling", "growth"]
# Those that run only when they are named.
OPTIONAL_PARTS = ["applications", "checks"]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python3 -m bench", description=__doc__)
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("drivers", nargs="*", metavar="NAME=LIBRARY", type=Driver.parse)
    parser.add_argument("--parts", default=",".join(PARTS), help="with commas between (default: %(default)s)")
    parser.add_argument("--only", default=",".join(cases.SETS), help="cases or sets (default: %(default)s)")
    parser.add_argument("--rounds", type=int, default=3, help="the drivers take turns; each one's best round counts")
    parser.add_argument("--scale", type=int, choices=[1, 2, 4], default=1, help="4 for a GPU")
    parser.add_argument("--programs", default=",".join(shares.NAMES), help="applications (default: %(default)s)")
    parser.add_argument("--seconds", type=float, default=10, help="of one run of an application (default: %(default)s)")
    parser.add_argument("--svg", type=Path, metavar="FILE", help="draw the kernels' speed-ups")
    options = parser.parse_intermixed_args()
    options.parts = options.parts.split(",")
    options.only = list(dict.fromkeys(n for word in options.only.split(",") for n in cases.SETS.get(word, [word])))
    options.programs = options.programs.split(",")
    options.drivers = options.drivers or driver.installed()
    for word in [*(set(options.parts) - {*PARTS, *OPTIONAL_PARTS}), *(set(options.only) - set(cases.ALL))]:
        parser.error(f"there is no part or case called {word!r}")
    for word in set(options.programs) - set(shares.NAMES):
        parser.error(f"there is no application called {word!r}")
    if not options.drivers:
        parser.error("no driver is registered, so name one")
    if options.svg and (len(options.drivers) < 2 or "kernels" not in options.parts):
        parser.error("--svg needs the kernels part and two drivers")
    return options


def main() -> int:
    options = parse()
    found = {d: records[0] for d in options.drivers if (records := d.work("describe", []))}
    first, *peers = options.drivers
    if first not in found:
        print(f"{first.name} has no device; `weft doctor` can say why", file=sys.stderr)
        return 1
    machine = f"{found[first]['device']}, {len(os.sched_getaffinity(0))} cores"
    rows = [[d.name, record["platform"], record["device"], record["version"]] for d, record in found.items()]
    print(f"# {machine}\n\n" + table(["driver", "platform", "device", "version"], rows))
    on_cpu = found[first]["cpu"]
    benchmark = Benchmark(
        list(found), options.only, options.rounds, options.scale, on_cpu, options.seconds, options.programs
    )
    for part in options.parts:
        getattr(benchmark, part)()
        sys.stdout.flush()
    if benchmark.failures:
        print(f"{first.name} failed or was wrong in: {', '.join(benchmark.failures)}", file=sys.stderr)
        return 1
    if options.svg and benchmark.speed_ups:
        names = [peer.name for peer in peers if peer in found]
        against = names[0] if len(names) == 1 else f"the fastest of {' and '.join(names)}"
        mean = statistics.geometric_mean(benchmark.speed_ups.values())
        subtitle = f"Geometric mean {mean:.2f} over {len(benchmark.speed_ups)} kernels. {machine}."
        options.svg.write_text(chart.draw(benchmark.speed_ups, f"Speed of {first.name} against {against}", subtitle))
    return 0


if __name__ == "__main__":
    sys.exit(main())
