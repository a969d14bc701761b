"""The tutorial's programs print what it says they do."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()


@pytest.mark.parametrize(
    ("shown", "commands"),
    [
        ("python3 blur.py", [[sys.executable, "blur.py"]]),
        ("./blur", [["cc", "-Wall", "-Werror", "blur.c", "-lOpenCL", "-o", "blur"], ["./blur"]]),
    ],
)
def test_a_program_prints_what_the_page_shows(tmp_path, shown, commands):
    for name, text in re.findall(r"`(blur\.\w+)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL):
        (tmp_path / name).write_text(text)
    outputs = [subprocess.check_output(command, cwd=tmp_path, text=True) for command in commands]
    assert f"$ weft run -- {shown}\n{outputs[-1]}```" in PAGE
