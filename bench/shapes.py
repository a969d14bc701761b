"""Kernels of any size, to show how build time and memory grow."""

import numpy as np

from bench.case import Array, Case, ints, reseed, u32

# The usual size of each shape: statements, branches or barriers.
USUAL = {"straight": 400, "branches": 60, "barriers": 20}
ITEMS, GROUP, DEPTH = 256, 64, 4


def _mix(step: int, a: Array, b: Array) -> tuple[str, Array, Array]:
    shift, factor = step % 29 + 1, 2 * step + 3
    a = a * u32(factor) + (b >> u32(shift))
    return f"a = a * {factor}u + (b >> {shift}); b ^= a;", a, b ^ a


def _straight(size: int, a: Array, b: Array) -> tuple[list[str], Array]:
    lines = []
    for step in range(size):
        line, a, b = _mix(step, a, b)
        lines.append(line)
    return lines, a


def _branches(size: int, a: Array, b: Array) -> tuple[list[str], Array]:
    """Nests of divergent branches, with a store in each so that they stay branches."""
    lines = []
    for first in range(0, size, DEPTH):
        steps = range(first, min(first + DEPTH, size))
        inside = np.ones(ITEMS, bool)
        for step in steps:
            taken = (b >> u32(step % 29) & 3) != 0
            line, mixed_a, mixed_b = _mix(step, a, b)
            lines.append(f"if (b >> {step % 29} & 3) {{ {line} out[i] = a;")
            a = np.where(inside, np.where(taken, mixed_a, a + u32(step)), a)
            inside &= taken
            b = np.where(inside, mixed_b, b)
        lines += [f"}} else a += {step};" for step in reversed(steps)]
    return lines, a


def _barriers(size: int, a: Array, b: Array) -> tuple[list[str], Array]:
    lines = [f"local uint shared[2][{GROUP}];"]
    for step in range(size):
        side = f"shared[{step % 2}]"
        b = b + np.roll(a.reshape(-1, GROUP), -step - 1, 1).ravel()
        line, a, b = _mix(step, a, b)
        lines.append(f"{side}[l] = a; barrier(CLK_LOCAL_MEM_FENCE); b += {side}[(l + {step + 1}) % {GROUP}]; {line}")
    return lines, a


def make(shape: str, size: int) -> tuple[Case, str]:
    """The case and its source. The kernel is called `grown`."""
    reseed()
    start = ints(u32, 1 << 32, ITEMS)
    lines, want = {"straight": _straight, "branches": _branches, "barriers": _barriers}[shape](size, start, ~start)
    head = "kernel void grown(global uint *out, global const uint *in) {"
    body = ["uint i = get_global_id(0), l = get_local_id(0), a = in[i], b = ~a;", *lines, "out[i] = a;"]
    return Case(shape, (ITEMS,), (GROUP,), [start], ITEMS, want, 0, "int"), "\n".join([head, *body, "}"])
