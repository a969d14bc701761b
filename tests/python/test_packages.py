"""The three packages, made from the release build, each run a kernel from where they are unpacked."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pyopencl
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = os.environ.get("OPENCL_TEST_BUILD", ROOT / "target/release")


def run(*command, **variables):
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("OCL_", "WEFT_"))}
    environment = {**clean, "WEFT_DEVICES": "cpu", **{name: str(value) for name, value in variables.items()}}
    return subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    out = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "packages", "--binaries", BUILD, "--out", out)
    return lambda ending: next(out.glob(f"*{ending}"))


def libraries_that_work(report):
    drivers = json.loads(report)["drivers"]
    return [Path(d["library"]).resolve() for d in drivers if d["platforms"][0]["devices"][0]["works"]]


def test_the_tarball_works_from_any_folder(package, tmp_path):
    folder = tmp_path / "a b"
    folder.mkdir()
    run("tar", "-C", folder, "--strip-components=1", "-xf", package(".tar.gz"))
    weft = folder / "bin/weft"
    report = run(weft, "run", "--own-loader", "--", weft, "doctor", "--json", XDG_CACHE_HOME=tmp_path)
    assert libraries_that_work(report) == [folder / "lib/weft/libweft.so"]
    assert json.loads(report)["loader"]["kind"] == "Weft"
    run("make", "-C", folder / "share/doc/weft/examples/plugins", "fixed_function.so")
    plugin = folder / "share/doc/weft/examples/plugins/fixed_function.so"
    assert "CUSTOM" in run(weft, "info", WEFT_DEVICES="plugin", WEFT_PLUGINS=plugin)


def test_the_deb_registers_its_driver_and_needs_only_the_c_library(package, tmp_path):
    run("dpkg-deb", "--extract", package(".deb"), tmp_path)
    (tmp_path / "usr/lib/libOpenCL.so.1").symlink_to("weft/loader/libOpenCL.so.1")
    report = run(tmp_path / "usr/bin/weft", "doctor", "--json", "--root", tmp_path)
    assert libraries_that_work(report) == [tmp_path / "usr/lib/weft/libweft.so"]
    headers = run("readelf", "--dynamic", *(path for path in (tmp_path / "usr/lib/weft").iterdir() if path.is_file()))
    needed = {line.split("[")[1].split(".")[0] for line in headers.splitlines() if "(NEEDED)" in line}
    assert {name for name in needed if not name.startswith("ld-linux")} <= {"libc", "libm", "libgcc_s"}


def test_pyopencl_sees_weft_once_the_wheel_is_beside_it(package, tmp_path):
    site = tmp_path / "site packages"
    run(sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--target", site, package(".whl"))
    shutil.copytree(Path(pyopencl.__file__).parent, site / "pyopencl", dirs_exist_ok=True)
    script = """
import numpy, pyopencl as cl, pyopencl.array
queue = cl.CommandQueue(context := cl.Context(cl.get_platforms()[0].get_devices()))
print([platform.name for platform in cl.get_platforms()], (2 * cl.array.to_device(queue, numpy.arange(4))).get())
"""
    variables = {"PYTHONPATH": site, "OPENCL_VENDOR_PATH": tmp_path, "XDG_CACHE_HOME": tmp_path}
    assert run(sys.executable, "-c", script, **variables) == "['Weft'] [0 2 4 6]\n"
    report = run(site / "bin/weft", "doctor", "--json", "--", sys.executable, **variables)
    assert libraries_that_work(report) == [site / "weft_opencl/libweft.so"]
