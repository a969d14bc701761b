"""Runs a command on Weft and on a peer, for the tests that compare their outputs."""

import os
import subprocess

import pytest

# Any driver's library, as OCL_ICD_VENDORS takes it.
PEER = os.environ.get("OPENCL_TEST_PEER", "libpocl.so.2")


@pytest.fixture(scope="session")
def on_both():
    """Gives the finished process on Weft, whose stderr names the kernels that ran, and the one on the peer."""

    def run(command, **variables):
        runs = []
        for driver in [{"WEFT_LOG": "debug"}, {"OCL_ICD_VENDORS": PEER, "OCL_ICD_FILENAMES": ""}]:
            environment = os.environ | variables | driver
            runs.append(subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True))
            assert runs[-1].returncode == 0, runs[-1].stderr.decode(errors="replace")
        return runs

    return run
