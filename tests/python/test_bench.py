"""The benchmark's own machinery, and Weft's results on its kernels."""

import os
import subprocess
import sys
import xml.dom.minidom
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DRIVER = Path(os.environ.get("OPENCL_TEST_BUILD", ROOT / "target/release"), "libweft.so")


def bench(*arguments, check=True):
    command = [sys.executable, "-m", "bench", "--rounds=1", "--parts=kernels", *arguments]
    environment = {**os.environ, "WEFT_DEVICES": "cpu"}
    return subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True, check=check)


def test_weft_is_right_on_every_kernel():
    table = bench(f"weft={DRIVER}").stdout.split("## Builds")[0]
    assert sum(line.endswith("% |") for line in table.splitlines()) == 52


def test_two_drivers_give_speed_ups_and_a_chart(tmp_path):
    output = bench(f"one={DRIVER}", f"other={DRIVER}", "--only=saxpy,life", f"--svg={tmp_path}/chart.svg").stdout
    assert "## Speed-ups" in output
    titles = xml.dom.minidom.parse(f"{tmp_path}/chart.svg").getElementsByTagName("title")
    assert sorted(title.firstChild.data.split(":")[0] for title in titles[1:]) == ["life", "saxpy"]


def test_a_driver_without_a_device_fails():
    assert bench("gone=/nowhere/libgone.so", check=False).returncode == 1
