"""Builds the four binaries for a release: for this machine or for aarch64, and for an old glibc."""

import os
import platform
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / "target/dist"
FILES = ["weft", "libweft.so", "weft-compiler", "libweft_loader.so"]
CRATES = ["weft", "weft-icd", "weft-compiler", "weft-loader"]
OLD_GLIBC = "2.17"
# Debian's and conda-forge's names for each machine.
DEBIAN = {"x86_64": "amd64", "aarch64": "arm64"}
CONDA = {"x86_64": "64", "aarch64": "aarch64"}


def run(*command: str | Path, env: dict[str, str] | None = None) -> str:
    return subprocess.run(command, cwd=ROOT, env=env, stdout=subprocess.PIPE, text=True, check=True).stdout


@dataclass
class Machine:
    name: str

    @property
    def is_foreign(self) -> bool:
        return self.name != platform.machine()

    def tool(self, name: str) -> str:
        return f"{self.name}-linux-gnu-{name}" if self.is_foreign else name

    def runner(self) -> list[str]:
        """What goes before one of this machine's programs."""
        return [f"qemu-{self.name}", "-L", f"/usr/{self.name}-linux-gnu"] if self.is_foreign else []


def foreign_llvm(machine: Machine) -> tuple[Path, list[str]]:
    """An llvm-config for Debian's LLVM of another machine, and the linker's flags for it."""
    folder = WORK / f"llvm-{machine.name}"
    script = folder / "llvm-config"
    if not script.exists():
        packages = ["llvm-19-dev", "libclang-19-dev", "libclang-common-19-dev", "libzstd-dev", "zlib1g-dev"]
        run(ROOT / "scripts/unpack-packages.sh", DEBIAN[machine.name], folder, *packages)
        # The answers are those of this machine's, but for the two folders.
        llvm = shlex.quote(str(folder / "usr/lib/llvm-19"))
        cases = f'--libdir) echo {llvm}/lib ;; --includedir) echo {llvm}/include ;; *) exec llvm-config-19 "$@" ;;'
        script.write_text(f'#!/bin/sh\ncase "$1" in {cases} esac\n')
        script.chmod(0o755)
    return script, [f"-L{folder}/usr/lib/{machine.name}-linux-gnu"]


def old_glibc(machine: Machine) -> list[str]:
    """The linker's flags for conda-forge's old glibc, with old_glibc.c for what that lacks."""
    folder = WORK / f"glibc-{machine.name}"
    sysroot = folder / f"{machine.name}-conda-linux-gnu/sysroot"
    if not sysroot.exists():
        package = f"sysroot_linux-{CONDA[machine.name]}={OLD_GLIBC}"
        run("micromamba", "create", "--quiet", "--yes", "--prefix", folder, "--channel", "conda-forge", package)
    stand_ins = folder / "old_glibc.o"
    run(machine.tool("gcc"), "-O2", "-fPIC", "-ffunction-sections", "-c", "packages/old_glibc.c", "-o", stand_ins)
    # The system's libgcc_s wants the system's glibc, but both are replaced where the binaries run.
    libraries = [f"-B{sysroot}/usr/lib64", f"-L{sysroot}/usr/lib64", f"-L{sysroot}/lib64"]
    return [f"--sysroot={sysroot}", *libraries, "-Wl,--allow-shlib-undefined", str(stand_ins)]


def build(machine: Machine, for_old_glibc: bool) -> Path:
    """Returns the folder of the binaries."""
    target = f"{machine.name}-unknown-linux-gnu"
    variables = {**os.environ, f"CARGO_TARGET_{target.upper().replace('-', '_')}_LINKER": machine.tool("gcc")}
    linker_flags = old_glibc(machine) if for_old_glibc else []
    if machine.is_foreign:
        config, flags = foreign_llvm(machine)
        variables["LLVM_CONFIG"] = str(config)
        linker_flags += flags
    # Panic messages name source files, and would carry the builder's folders with them.
    homes = {Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo"): "cargo", ROOT: "weft"}
    flags = [f"--remap-path-prefix={home}={name}" for home, name in homes.items()]
    variables["CARGO_ENCODED_RUSTFLAGS"] = "\x1f".join(flags + [f"-Clink-arg={flag}" for flag in linker_flags])
    crates = [f"--package={crate}" for crate in CRATES]
    run("cargo", "build", "--release", "--locked", "--target", target, "--target-dir", WORK, *crates, env=variables)
    return WORK / target / "release"


def copy_stripped(machine: Machine, source: Path, folder: Path) -> None:
    folder.mkdir(parents=True)
    for name in FILES:
        shutil.copy(source / name, folder)
        run(machine.tool("strip"), "--strip-unneeded", folder / name)


def glibc_floor(folder: Path) -> str:
    """The newest version of glibc that any of the binaries asks for."""
    listing = run("readelf", "--version-info", "--wide", *(folder / name for name in FILES))
    return f"2.{max(int(minor) for minor in re.findall(r'Name: GLIBC_2[.]([0-9]+)', listing))}"
