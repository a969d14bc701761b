#!/usr/bin/env python3
"""Prints the licence of everything that is linked into Weft's binaries, to be shipped with them.

The one argument is Rust's name for the target, if that is another system.
"""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# Linked statically into weft-compiler, each with the Debian package that it comes from.
SYSTEM_LIBRARIES = {"LLVM and Clang": "llvm-19-dev", "zlib": "zlib1g-dev", "Zstandard": "libzstd-dev"}
ON_WINDOWS = {"LLVM and Clang": "llvm-19-dev", "MinGW-w64": "mingw-w64-common"}
RULE = "=" * 100


def cargo(*arguments: str) -> str:
    return subprocess.run(
        ["cargo", *arguments, "--locked"], cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def crate_licences(targets: list[str]) -> dict[str, list[str]]:
    """Each licence text, with the crates that carry it."""
    tree = cargo(
        "tree", "--edges", "normal,no-proc-macro", "--prefix", "none", *(f"--target={name}" for name in targets)
    )
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    holders = defaultdict(list)
    for package in json.loads(cargo("metadata", "--format-version", "1"))["packages"]:
        if package["source"] is None or (package["name"], f"v{package['version']}") not in linked:
            continue
        folder = Path(package["manifest_path"]).parent
        files = [path for path in sorted(folder.iterdir()) if path.is_file()]
        files = [path for path in files if path.name.upper().startswith(("LICEN", "COPY", "NOTICE", "UNLICENSE"))]
        texts = [path.read_text(errors="replace").strip() for path in files]
        for text in texts or [f"Licensed under {package['license']}. The crate has no licence file of its own."]:
            holders[text].append(f"{package['name']} {package['version']}")
    return holders


def main() -> None:
    print((ROOT / "THIRD-PARTY.md").read_text())
    targets = sys.argv[1:]
    for name, package in (ON_WINDOWS if "windows" in "".join(targets) else SYSTEM_LIBRARIES).items():
        print(RULE, name, RULE, Path("/usr/share/doc", package, "copyright").read_text(), sep="\n")
    for text, crates in crate_licences(targets).items():
        print(RULE, ", ".join(crates), RULE, text, "", sep="\n")


if __name__ == "__main__":
    main()
