"""The walk through `weft check` shows what the command prints, before and after its mends."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/debugging.md").read_text()
SCRIPT = re.search(r"`total.py`:\n\n```python\n(.*?)```", PAGE, re.DOTALL)[1]


def check(script):
    command = [ROOT / "target/release/weft", "check", sys.executable, "-c", script]
    # With one thread, the work-items meet their faults in one order.
    return subprocess.run(command, env=os.environ | {"WEFT_CPU_THREADS": "1"}, capture_output=True, text=True)


def test_the_faults_are_reported_as_shown():
    run = check(SCRIPT)
    assert run.returncode == 1
    assert f"$ weft check -- python3 total.py\n{run.stderr}```" in PAGE
    overrun = run.stderr.split("\n\n")[1]
    assert f"```\n{overrun}\n```" in (ROOT / "README.md").read_text()


def test_the_mended_program_is_clean():
    script = SCRIPT.replace("= in[i];", "= i < count ? in[i] : 0;")
    script = script.replace("step /= 2)", "step /= 2, barrier(CLK_LOCAL_MEM_FENCE))")
    run = check(script)
    assert run.returncode == 0
    assert f"$ weft check -- python3 total.py\n{run.stdout}{run.stderr}```" in PAGE
