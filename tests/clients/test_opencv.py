"""OpenCV's UMat operations run as OpenCL kernels, and give a peer's pictures within rounding."""

import pickle
import sys

import cv2
import numpy as np
import pytest

# Each with part of the name of a kernel that it must use, since OpenCV falls back to its own code in silence.
OPERATIONS = {
    "blur": ("boxFilter", lambda image: cv2.blur(image, (5, 5))),
    "gaussian_blur": ("row_filter", lambda image: cv2.GaussianBlur(image, (7, 7), 1.5)),
    "resize_linear": ("resizeLN", lambda image: cv2.resize(image, (777, 500), interpolation=cv2.INTER_LINEAR)),
    "resize_area": ("resizeAREA", lambda image: cv2.resize(image, (150, 100), interpolation=cv2.INTER_AREA)),
    "canny": ("stage2_hysteresis", lambda image: cv2.Canny(cv2.extractChannel(image, 1), 40, 120)),
    "to_gray": ("RGB2Gray", lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)),
    "to_hsv": ("RGB2HSV", lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2HSV)),
    "to_lab": ("BGR2Lab", lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2Lab)),
}


def picture():
    y, x = np.mgrid[:301, :403]
    rings = np.stack([128 + 100 * np.sin(np.hypot(x - 90 * k, y - 150) / 5) for k in range(3)], axis=-1)
    return (rings + np.random.default_rng(1).integers(-20, 20, rings.shape)).astype(np.uint8)


@pytest.fixture(scope="module")
def runs(on_both):
    variables = {"OPENCV_OPENCL_DEVICE": ":CPU:", "OPENCV_OPENCL_RAISE_ERROR": "1", "OPENCV_OPENCL_CACHE_ENABLE": "0"}
    return on_both([sys.executable, __file__], **variables)


@pytest.mark.parametrize("name", OPERATIONS)
def test_opencv_operation_matches_the_peer(name, runs):
    ours, theirs = (pickle.loads(run.stdout)[name].astype(int) for run in runs)
    assert OPERATIONS[name][0] in runs[0].stderr.decode()
    assert ours.std() > 1
    assert abs(ours - theirs).max() <= 1


if __name__ == "__main__":
    assert cv2.ocl.useOpenCL()
    results = {name: operation(cv2.UMat(picture())).get() for name, (_, operation) in OPERATIONS.items()}
    pickle.dump(results, sys.stdout.buffer)
