"""Builds a tarball, a Debian package and a wheel."""

import argparse
import gzip
import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path

from . import binaries, formats
from .binaries import ROOT, Machine, run

COMPLETIONS = {
    "bash": "share/bash-completion/completions/weft",
    "zsh": "share/zsh/vendor-completions/_weft",
    "fish": "share/fish/vendor_completions.d/weft.fish",
}
LINKS = {
    "bin/weft": "../lib/weft/weft",
    "lib/weft/loader/libOpenCL.so.1": "../libweft_loader.so",
    "lib/weft/loader/libOpenCL.so": "../libweft_loader.so",
}


def stage(machine: Machine, built: Path, tree: Path) -> None:
    def place(name: str) -> Path:
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        return tree / name

    binaries.copy_stripped(machine, built, tree / "lib/weft")
    for name, target in LINKS.items():
        place(name).symlink_to(target)
    weft: list[str | Path] = [*machine.runner(), tree / "bin/weft"]
    place("share/man/man1/weft.1.gz").write_bytes(gzip.compress(run(*weft, "manual").encode(), mtime=0))
    for shell, name in COMPLETIONS.items():
        place(name).write_text(run(*weft, "completions", shell))
    place("share/doc/weft/copyright").write_text(run(sys.executable, "scripts/notices.py"))
    shutil.copyfile(ROOT / "include/weft_plugin.h", place("include/weft_plugin.h"))
    examples = [*ROOT.glob("examples/plugins/*.[ch]"), ROOT / "examples/plugins/Makefile"]
    for document in [*ROOT.glob("LICENSE-*"), *ROOT.glob("README.md"), *ROOT.glob("docs/*.*"), *examples]:
        shutil.copyfile(document, place(f"share/doc/weft/{document.relative_to(ROOT)}"))


def main() -> None:
    parser = argparse.ArgumentParser("python3 -m packages", description=__doc__)
    parser.add_argument("--machine", choices=binaries.DEBIAN, default=platform.machine())
    parser.add_argument("--system-glibc", action="store_true", help="link with this system's glibc, not an old one")
    parser.add_argument("--binaries", type=Path, metavar="FOLDER", help="package these, and build nothing")
    parser.add_argument("--out", type=Path, metavar="FOLDER", default=ROOT / "dist")
    options = parser.parse_args()
    if not (options.system_glibc or options.binaries or shutil.which("micromamba")):
        print("Without micromamba to fetch an old glibc, the packages will need this system's.", file=sys.stderr)
        options.system_glibc = True

    os.umask(0o022)
    machine = Machine(options.machine)
    built = options.binaries or binaries.build(machine, not options.system_glibc)
    options.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder, "tree")
        stage(machine, built, tree)
        release = formats.Release(binaries.version(), machine.name, binaries.glibc_floor(tree / "lib/weft"), tree)
        for make in formats.tarball, formats.deb, formats.wheel:
            path = make(release, options.out.resolve())
            print(f"{path}: {path.stat().st_size / 1e6:.0f} MB, needs glibc {release.glibc}")


if __name__ == "__main__":
    main()
