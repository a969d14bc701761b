"""llama.cpp's OpenCL back end against its CPU back end, in LLAMA_BIN's build. The result is its first text."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

from bench.applications.progress import Progress

# Its continuation is long, and begins too certainly to depend on rounding.
PROMPT = b"1, 2, 3, 4,"
CERTAIN_TOKENS = 16
MOST_TOKENS = 4096
LONGEST_TOKEN = 4096


def run(uses_opencl: bool, seconds: float, model: str) -> Progress:
    program = Path(os.environ["LLAMA_BIN"], "llama-simple")
    layers = 999 if uses_opencl else 0
    command = ["stdbuf", "-o0", str(program), "-m", model, "-n", str(MOST_TOKENS), "-ngl", str(layers), PROMPT.decode()]
    # It starts four threads, however few the cores.
    variables = {"OMP_THREAD_LIMIT": str(len(os.sched_getaffinity(0))), "WEFT_ALIAS": "Intel"}
    # Each write, and so each token, arrives by itself.
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, subprocess.Popen(command, env=os.environ | variables, stdout=theirs.fileno()) as process:
        theirs.close()
        echo = b""
        while len(echo) < len(PROMPT) and (piece := ours.recv(LONGEST_TOKEN)):
            echo += piece
        start = time.perf_counter()
        tokens: list[bytes] = []
        ends: list[float] = []
        while (len(ends) < CERTAIN_TOKENS or ends[-1] < seconds) and (token := ours.recv(LONGEST_TOKEN)):
            tokens.append(token)
            ends.append(time.perf_counter() - start)
        process.terminate()
    if len(tokens) < CERTAIN_TOKENS:
        sys.exit(f"{program} ended after {len(tokens)} tokens")
    return Progress(ends, 1, "tokens/s", list(b"".join(tokens[:CERTAIN_TOKENS])))


if __name__ == "__main__":
    run(sys.argv[1] == "opencl", float(sys.argv[2]), sys.argv[3]).report()
