"""FFmpeg's OpenCL filters give a peer's pictures, within rounding."""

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


@pytest.mark.parametrize("name", FILTERS)
def test_ffmpeg_filter_matches_the_peer(name, on_both):
    source = f"testsrc2=size={WIDTH}x{HEIGHT},format=yuv420p,noise=alls=20:all_seed=1,hwupload[a]"
    command = ["ffmpeg", "-loglevel", "error", "-init_hw_device", "opencl=cl:0.0", "-filter_hw_device", "cl"]
    command += ["-filter_complex", f"{source};{FILTERS[name]},hwdownload,format=yuv420p"]
    weft, peer = on_both([*command, "-frames:v", str(FRAMES), "-f", "rawvideo", "-"])
    ours, theirs = (np.frombuffer(run.stdout, np.uint8).astype(int) for run in (weft, peer))
    assert b"the kernel" in weft.stderr
    assert len(ours) == len(theirs) == WIDTH * HEIGHT * FRAMES * 3 // 2
    assert abs(ours - theirs).max() <= 1
