"""darktable takes the CPU device under `weft run --as-gpu`, with fresh settings, and gives its own code's picture."""

import os
import re
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

WEFT = Path(__file__).parents[2] / "target/release/weft"

# Edits: each module's name in a history, the version of its parameters, those, and its name in the log.
# Sharpen is not among them, since darktable's kernels and its own code treat a picture's edges differently.
MODULES = [
    ("bilat", 3, struct.pack("<i4f", 1, 0.5, 0.5, 0.5, 0.5), "local contrast"),
    ("velvia", 2, struct.pack("<2f", 60, 1), "velvia"),
]

SIDECAR = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:darktable="http://darktable.sf.net/" darktable:xmp_version="4" darktable:iop_order_version="2"
darktable:history_end="{count}"><darktable:history><rdf:Seq>{steps}</rdf:Seq></darktable:history></rdf:Description>
</rdf:RDF></x:xmpmeta>"""
STEP = """<rdf:li darktable:num="{}" darktable:operation="{}" darktable:enabled="1" darktable:modversion="{}"
darktable:params="{}" darktable:multi_name="" darktable:multi_priority="0"/>"""


def picture():
    y, x = np.mgrid[:301, :403]
    rings = [128 + 70 * np.sin(np.hypot(x - 90 * k, y - 150) / 5) for k in range(3)]
    return np.stack(rings, axis=-1).astype(np.uint8)


def export(home, flags):
    """Gives the exported picture and darktable's log."""
    (home / "in.ppm").write_bytes(b"P6\n403 301\n255\n" + picture().tobytes())
    steps = [
        STEP.format(index, name, version, values.hex()) for index, (name, version, values, _) in enumerate(MODULES)
    ]
    (home / "edits.xmp").write_text(SIDECAR.format(count=len(steps), steps="".join(steps)))
    command = [WEFT, "run", *flags, "--", "darktable-cli", "in.ppm", "edits.xmp", "out.ppm", "--core", "-d", "perf"]
    fresh = {"HOME": str(home), "XDG_CONFIG_HOME": str(home), "LC_ALL": "C", "LANGUAGE": "C", "WEFT_DEVICES": "cpu"}
    run = subprocess.run(command, cwd=home, env=os.environ | fresh, capture_output=True, text=True, check=True)
    pixels = np.frombuffer((home / "out.ppm").read_bytes()[-picture().size * 2 :], ">u2")
    return pixels.reshape(picture().shape) / 257, run.stdout


def places(log):
    return dict(re.findall(r"processed `(.*?)' on (\w+)", log))


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return export(tmp_path_factory.mktemp("plain"), [])


@pytest.fixture(scope="module")
def as_gpu(tmp_path_factory):
    return export(tmp_path_factory.mktemp("as_gpu"), ["--as-gpu"])


def test_darktable_passes_over_the_cpu_device(plain):
    assert set(places(plain[1]).values()) == {"CPU"}


def test_darktable_runs_every_edit_on_weft_as_a_gpu(as_gpu):
    assert {name: places(as_gpu[1]).get(name) for *_, name in MODULES} == {name: "GPU" for *_, name in MODULES}


def test_darktable_gives_the_picture_of_its_own_code(plain, as_gpu):
    assert abs(plain[0] - picture()).mean() > 5
    assert abs(as_gpu[0] - plain[0]).max() <= 1
