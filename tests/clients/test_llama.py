"""llama.cpp's OpenCL back end agrees with its CPU back end. No package has it, so these take a finished build.

LLAMA_BIN is the folder with `test-backend-ops` and `llama-simple`, and LLAMA_MODELS one with GGUF files.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

BIN, MODELS = os.environ.get("LLAMA_BIN"), os.environ.get("LLAMA_MODELS")
# Its continuation is certain enough not to depend on rounding.
PROMPT = "1, 2, 3, 4,"
# docs/applications.md shows that these lie in llama.cpp's kernels.
OWN_FAULTS = re.compile(r"MUL_MAT_ID\w*\(type_a=mxfp4|\(type=mxfp4,.*use_id=1|DELTA_NET\(.*(padded_q|permuted_k)=1")

pytestmark = pytest.mark.skipif(not BIN, reason="LLAMA_BIN names no build of llama.cpp")


def run(program, *arguments):
    variables = {"WEFT_ALIAS": "Intel", "GGML_OPENCL_KERNEL_CACHE_DIR": "0"}
    command = [Path(BIN, program), *arguments]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, errors="replace")


def test_llama_passes_its_operation_tests():
    tests = run("test-backend-ops", "-b", "GPUOpenCL")
    summary = re.search(r"\b([1-9]\d*)/(\d+) tests passed", tests.stdout)
    assert summary, tests.stderr
    failures = [line for line in tests.stdout.splitlines() if re.search(r"\): .*FAIL", line)]
    assert len(failures) == int(summary[2]) - int(summary[1])
    assert [line for line in failures if not OWN_FAULTS.search(line)] == []


@pytest.mark.parametrize("model", sorted(Path(MODELS).glob("*.gguf")) if MODELS else [], ids=lambda path: path.stem)
def test_llama_generates_the_text_of_its_cpu_back_end(model):
    weft, cpu = (run("llama-simple", "-m", model, "-n", "16", "-ngl", layers, PROMPT) for layers in ["999", "0"])
    assert (weft.returncode, cpu.returncode) == (0, 0), weft.stderr + cpu.stderr
    assert "Weft" in weft.stderr and re.search(r"offloaded (\d+)/\1 layers", weft.stderr), weft.stderr
    assert weft.stdout == cpu.stdout
    assert len(weft.stdout.strip()) > len(PROMPT)
