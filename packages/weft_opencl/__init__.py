"""Weft, a portable OpenCL driver. PyOpenCL finds it without this module, which only starts the `weft` command."""

import os
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "weft")
    os.execv(program, [program, *sys.argv[1:]])
