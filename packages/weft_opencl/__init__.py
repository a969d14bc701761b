"""Weft, a portable OpenCL driver. PyOpenCL finds it without this module, which only starts the `weft` command."""

import os
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "weft")
    if sys.platform == "win32":
        import signal
        import subprocess

        # The console sends its Ctrl-C to the command too.
        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call([f"{program}.exe", *sys.argv[1:]]))
    os.execv(program, [program, *sys.argv[1:]])
