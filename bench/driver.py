"""A driver under test, and how to run a program on it alone."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parent.parent
RESULT = "RESULT "
TIME_LIMIT = 1800

Record = dict[str, Any]


@dataclass(frozen=True)
class Driver:
    name: str
    library: str
    # Text in the name of the device to use.
    device: str = ""
    # Settings of its own.
    variables: tuple[tuple[str, str], ...] = ()

    @staticmethod
    def parse(text: str) -> "Driver":
        name, equals, rest = text.partition("=")
        library, _, device = rest.partition("#")
        if not equals or not library:
            raise ValueError(text)
        return Driver(name, os.path.abspath(library) if "/" in library else library, device)

    @contextmanager
    def environment(self) -> Iterator[dict[str, str]]:
        """Variables under which this is the only driver, and its caches are empty."""
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "only.icd").write_text(self.library + "\n")
            variables = {**os.environ, "OCL_ICD_VENDORS": folder, "XDG_CACHE_HOME": folder, "CUDA_CACHE_PATH": folder}
            variables.pop("OCL_ICD_FILENAMES", None)
            variables.update(self.variables)
            # Its idle threads spin, and would take a core from the driver.
            variables["OPENBLAS_NUM_THREADS"] = "1"
            # A driver from a conda prefix needs that prefix's libstdc++, loaded before the system's.
            for libraries in Path(self.library).parents[:2]:
                if (libraries.parent / "conda-meta").is_dir() and (libraries / "libstdc++.so.6").exists():
                    variables["LD_PRELOAD"] = str(libraries / "libstdc++.so.6")
            yield variables

    def work(self, job: str, arguments: Sequence[object], cores: Sequence[int] = ()) -> list[Record]:
        """Runs a job of worker.py in a new process, and returns what it reported before it ended."""
        is_windows = self.library.endswith("python.exe")
        python = [str(REPOSITORY / "tests/windows/piped.sh"), self.library] if is_windows else [sys.executable]
        command = [*python, "-m", "bench.worker", json.dumps([job, self.device, list(cores), list(arguments)])]
        with self.environment() as variables:
            return results_of(command, variables, f"{self.name}: the job {job}")


def results_of(command: list[str], variables: dict[str, str], name: str, is_talkative: bool = False) -> list[Record]:
    """What a program reported before it ended. The stderr of a talkative one is shown only if it fails."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+", errors="replace") as talk:
        stderr = talk if is_talkative else None
        try:
            subprocess.run(
                command, env=variables, cwd=REPOSITORY, stdout=output, stderr=stderr, timeout=TIME_LIMIT, check=True
            )
        except subprocess.SubprocessError as error:
            talk.seek(0)
            print(f"{talk.read()}{name} ended with {getattr(error, 'returncode', 'a time-out')}", file=sys.stderr)
        output.seek(0)
        return [json.loads(line.removeprefix(RESULT)) for line in output if line.startswith(RESULT)]


def installed() -> list[Driver]:
    """This checkout's Weft, if it is built, and then every registered driver."""
    built = REPOSITORY / "target/release/libweft.so"
    drivers = {"weft": Driver("weft", str(built))} if built.exists() else {}
    for file in sorted(Path(os.environ.get("OPENCL_VENDOR_PATH") or "/etc/OpenCL/vendors").glob("*.icd")):
        drivers.setdefault(file.stem, Driver(file.stem, file.read_text("utf-8-sig").strip()))
    return sorted(drivers.values(), key=lambda driver: driver.name != "weft")


@contextmanager
def compiled(source: str, *flags: str) -> Iterator[Path]:
    """One of the benchmark's C programs, built for this machine."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "program")
        subprocess.run([os.environ.get("CC", "cc"), REPOSITORY / "bench" / source, "-o", program, *flags], check=True)
        yield program
