"""FFmpeg's OpenCL filters give a peer's pictures, within rounding."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

WIDTH, HEIGHT, FRAMES = 162, 98, 2
SHARPEN = "0 -1 0 -1 5 -1 0 -1 0"
FILTERS = {
    "unsharp": "[a]unsharp_opencl=lx=5:ly=5:la=1.5",
    "avgblur": "[a]avgblur_opencl=sizeX=3:sizeY=2",
    "convolution": f"[a]convolution_opencl={SHARPEN}:{SHARPEN}:{SHARPEN}",
    "nlmeans": "[a]nlmeans_opencl=s=8:p=3:r=5",
    "transpose": "[a]transpose_opencl=dir=clock",
    "overlay": "smptebars=size=64x48,format=yuv420p,hwupload[b];[a][b]overlay_opencl=x=20:y=10",
    # Anywhere but in the corner, FFmpeg 5.1 reads outside the alpha plane, which gives each driver's own result.
    "overlay_alpha": "smptebars=size=64x48,format=yuva420p,lut=a=150,hwupload[b];[a][b]overlay_opencl",
}


def ffmpeg(graph):
    source = f"testsrc2=size={WIDTH}x{HEIGHT},format=yuv420p,noise=alls=20:all_seed=1,hwupload[a]"
    command = ["ffmpeg", "-nostdin", "-loglevel", "error", "-init_hw_device", "opencl=cl:0.0"]
    command += ["-filter_hw_device", "cl", "-filter_complex", f"{source};{graph},hwdownload,format=yuv420p"]
    return [*command, "-frames:v", str(FRAMES), "-f", "rawvideo", "-"]


@pytest.mark.parametrize("name", FILTERS)
def test_ffmpeg_filter_matches_the_peer(name, on_both):
    weft, peer = on_both(ffmpeg(FILTERS[name]))
    ours, theirs = (np.frombuffer(run.stdout, np.uint8).astype(int) for run in (weft, peer))
    assert b"the kernel" in weft.stderr
    assert len(ours) == len(theirs) == WIDTH * HEIGHT * FRAMES * 3 // 2
    assert abs(ours - theirs).max() <= 1


@pytest.mark.parametrize(("place", "has_overrun"), [("", False), ("=x=20:y=10", True)])
def test_weft_check_finds_the_overrun_in_ffmpeg_s_overlay(place, has_overrun):
    weft = Path(__file__).parents[2] / "target/release/weft"
    run = subprocess.run([weft, "check", *ffmpeg(FILTERS["overlay_alpha"] + place)], capture_output=True)
    assert run.returncode == has_overrun
    assert (b"kernel `overlay_external_alpha` reads outside the image `alpha`" in run.stderr) == has_overrun
