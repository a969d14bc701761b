"""Prints the instructions and registers of each kernel on each GPU, as a Markdown table."""

import argparse
from pathlib import Path

from mesa import BENCHMARK, COMPILING, Gpu, Shader


def cell(gpu: Gpu, shader: Shader) -> str:
    if shader.error:
        return "fails"
    registers = gpu.registers(shader)
    return f"{gpu.instructions(shader)}" + ("" if registers is None else f" / {registers}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", type=Path, default=BENCHMARK, help="the benchmark's, if none is named")
    parser.add_argument("--gpu", action="append", choices=[gpu.name for gpu in COMPILING], help="all, if none is named")
    parser.add_argument("--options", default="", help="for the build")
    parser.add_argument("--group", type=int, default=256, help="the work-items in a group")
    parser.add_argument("--tuned", action="store_true", help="count tuned code, but with no argument as a constant")
    parser.add_argument("--code", action="store_true", help="also print the machine code")
    arguments = parser.parse_args()
    gpus = [gpu for gpu in COMPILING if not arguments.gpu or gpu.name in arguments.gpu]
    rows: dict[str, dict[str, str]] = {}
    for gpu in gpus:
        outcome = gpu.launch(arguments.sources, arguments.options, arguments.group, prints=True, tuned=arguments.tuned)
        for program in outcome.refusals:
            rows.setdefault(program.name, {})[gpu.name] = "does not build"
        for shader in outcome.shaders:
            rows.setdefault(shader.name, {})[gpu.name] = cell(gpu, shader)
            if arguments.code:
                print(f"==== {shader.name} on {gpu.name}\n{shader.printed}{shader.error}")
    print("| Instructions / registers |", " | ".join(gpu.name for gpu in gpus), "|")
    print("|---|" + "--:|" * len(gpus))
    for name, cells in rows.items():
        print(f"| {name} |", " | ".join(cells.get(gpu.name, "") for gpu in gpus), "|")


if __name__ == "__main__":
    main()
