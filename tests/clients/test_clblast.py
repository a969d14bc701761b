"""CLBlast's own tests, which compare each routine with a CPU BLAS, pass in every precision."""

import re
import subprocess

import pytest


@pytest.mark.parametrize("routine", ["axpy", "dot", "nrm2", "gemv", "gemm", "syrk", "trsm"])
def test_clblast_routine_passes(routine):
    run = subprocess.run([f"clblast_test_x{routine}", "-q"], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert re.search(r"[1-9]\d* test\(s\) passed", run.stdout), run.stdout
    # A kernel that does not build counts as skipped, and is drawn as a backslash. The legend's has an arrow.
    assert not re.search(r"\\\x1b\[0m(?! ->)", run.stdout), run.stdout
