"""SYCL programs, as `icpx -fsycl` built them, find Weft and check their own results."""

import os
import subprocess
from pathlib import Path

import pytest

NAMES = sorted(source.stem for source in Path(__file__).with_name("programs").glob("*.cpp"))
PRINTED = {"printing": "stream 3 0.5 1, -2\nprintf 42 text\n"}
SKIPPED = 77


@pytest.mark.parametrize("name", NAMES)
def test_sycl_program_is_right(name):
    run = subprocess.run([Path(os.environ["SYCL_PROGRAMS"], name)], capture_output=True, text=True, timeout=120)
    if run.returncode == SKIPPED:
        pytest.skip("the device lacks an aspect that the program needs")
    assert run.returncode == 0, run.stderr
    assert run.stdout == "Weft\n" + PRINTED.get(name, "")
