"""PyOpenCL's own test suite, from its source package, passes."""

import os
import subprocess
import sys
import tarfile
from importlib.metadata import version


def test_pyopencl_passes_its_own_tests(tmp_path):
    release = version("pyopencl")
    download = ["download", "--quiet", "--no-deps", "--no-binary=pyopencl", "--no-build-isolation"]
    subprocess.run([sys.executable, "-m", "pip", *download, f"pyopencl=={release}"], cwd=tmp_path, check=True)
    with tarfile.open(tmp_path / f"pyopencl-{release}.tar.gz") as package:
        package.extractall(tmp_path)
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-rs"],
        cwd=tmp_path / f"pyopencl-{release}" / "test",
        env=os.environ | {"PYOPENCL_TEST": "weft", "PYOPENCL_CTX": "weft"},
        check=True,
    )
