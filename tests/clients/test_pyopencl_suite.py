"""PyOpenCL's own test suite, from its source package, passes but for a fault of its own."""

import os
import subprocess
import sys
import tarfile
from importlib.metadata import version
from xml.etree import ElementTree

import pytest

# The test's last lines use an attribute that PyOpenCL does not have. It skips them on PoCL and Intel, by name.
OWN_FAULT = ("test_get_info", "AttributeError: 'Image' object has no attribute 'image'")


def test_pyopencl_passes_its_own_tests(tmp_path):
    release = version("pyopencl")
    download = ["download", "--quiet", "--no-deps", "--no-binary=pyopencl", "--no-build-isolation"]
    subprocess.run([sys.executable, "-m", "pip", *download, f"pyopencl=={release}"], cwd=tmp_path, check=True)
    with tarfile.open(tmp_path / f"pyopencl-{release}.tar.gz") as package:
        package.extractall(tmp_path)
    report = tmp_path / "report.xml"
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-rs", f"--junit-xml={report}"],
        cwd=tmp_path / f"pyopencl-{release}" / "test",
        env=os.environ | {"PYOPENCL_TEST": "weft", "PYOPENCL_CTX": "weft"},
    )
    assert run.returncode in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
    cases = ElementTree.parse(report).findall(".//testcase")
    assert any("on 'Weft'" in case.get("name") for case in cases)
    faults = [(case, fault) for case in cases for fault in case if fault.tag in ("failure", "error")]
    assert {(case.get("name").split("[")[0], fault.get("message")) for case, fault in faults} == {OWN_FAULT}
