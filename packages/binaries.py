"""Builds the four binaries for a release: for this machine, aarch64 or riscv64, and for an old glibc."""

import os
import platform
import re
import shlex
import shutil
import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / "target/dist"
FILES = ["weft", "libweft.so", "weft-compiler", "libweft_loader.so"]
CRATES = ["weft", "weft-icd", "weft-compiler", "weft-loader"]
OLD_GLIBC = "2.17"
# Debian's and conda-forge's names for each machine.
DEBIAN = {"x86_64": "amd64", "aarch64": "arm64", "riscv64": "riscv64"}
CONDA = {"x86_64": "64", "aarch64": "aarch64"}
# Debian has RISC-V from this release on. `make riscv-tools` unpacks its C and C++ libraries here.
RISCV_SUITE = "trixie"
RISCV_ROOT = ROOT / "target/riscv-root"


def run(*command: str | Path, env: dict[str, str] | None = None) -> str:
    return subprocess.run(command, cwd=ROOT, env=env, stdout=subprocess.PIPE, text=True, check=True).stdout


def version() -> str:
    return str(tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"])


@dataclass
class Machine:
    name: str

    @property
    def is_foreign(self) -> bool:
        return self.name != platform.machine()

    @property
    def is_foreign_riscv(self) -> bool:
        return self.is_foreign and self.name == "riscv64"

    @property
    def rust_target(self) -> str:
        return f"{'riscv64gc' if self.name == 'riscv64' else self.name}-unknown-linux-gnu"

    def tool(self, name: str) -> str:
        return f"{self.name}-linux-gnu-{name}" if self.is_foreign else name

    def runner(self) -> list[str]:
        """What goes before one of this machine's programs."""
        libraries = str(RISCV_ROOT) if self.is_foreign_riscv else f"/usr/{self.name}-linux-gnu"
        return [f"qemu-{self.name}", "-L", libraries] if self.is_foreign else []


def foreign_llvm(machine: Machine) -> tuple[Path, list[str]]:
    """An llvm-config for Debian's LLVM of another machine, and the linker's flags for it."""
    folder = WORK / f"llvm-{machine.name}"
    script = folder / "llvm-config"
    if not script.exists():
        packages = ["llvm-19-dev", "libclang-19-dev", "libclang-common-19-dev", "libzstd-dev", "zlib1g-dev"]
        of_suite = ["scripts/unpack-suite.sh", "--alone", RISCV_SUITE]
        unpack = of_suite if machine.is_foreign_riscv else ["scripts/unpack-packages.sh"]
        run(*unpack, DEBIAN[machine.name], folder, *packages)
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


def riscv_libraries() -> list[str]:
    """The linker's flags for the libraries that Debian's LLVM was built with. GNU's linker takes minutes over it."""
    lld = Path(run("rustc", "--print", "target-libdir").strip()).with_name("bin") / "gcc-ld"
    folders = [*RISCV_ROOT.glob("usr/lib/gcc/*/*"), RISCV_ROOT / "usr/lib/riscv64-linux-gnu"]
    searches = [f"{flag}{folder}" for folder in folders for flag in ("-B", "-L")]
    return [f"--sysroot={RISCV_ROOT}", *searches, f"-B{lld}", "-fuse-ld=lld"]


def build(machine: Machine, for_old_glibc: bool) -> Path:
    """Returns the folder of the binaries."""
    target = machine.rust_target
    variables = {**os.environ, f"CARGO_TARGET_{target.upper().replace('-', '_')}_LINKER": machine.tool("gcc")}
    linker_flags = old_glibc(machine) if for_old_glibc and machine.name in CONDA else []
    if machine.is_foreign_riscv:
        linker_flags += riscv_libraries()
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
