"""Kernels of any size, to show how build time and memory grow."""

from dataclasses import dataclass, field

import numpy as np

from bench.case import Array, Case, ints, reseed, u32

ITEMS, GROUP, DEPTH = 256, 64, 4


@dataclass
class Code:
    """Statements on the variables `a` and `b`, the output once `a` is stored too, and the functions that they call."""

    statements: list[str]
    want: Array
    functions: list[str] = field(default_factory=list)


def _mix(step: int, a: Array, b: Array) -> tuple[str, Array, Array]:
    shift, factor = step % 29 + 1, 2 * step + 3
    a = a * u32(factor) + (b >> u32(shift))
    return f"a = a * {factor}u + (b >> {shift}); b ^= a;", a, b ^ a


def _straight(size: int, a: Array, b: Array) -> Code:
    lines = []
    for step in range(size):
        line, a, b = _mix(step, a, b)
        lines.append(line)
    return Code(lines, a)


def _branches(size: int, a: Array, b: Array) -> Code:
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
    return Code(lines, a)


def _barriers(size: int, a: Array, b: Array) -> Code:
    lines = [f"local uint shared[2][{GROUP}];"]
    for step in range(size):
        side = f"shared[{step % 2}]"
        b = b + np.roll(a.reshape(-1, GROUP), -step - 1, 1).ravel()
        line, a, b = _mix(step, a, b)
        lines.append(f"{side}[l] = a; barrier(CLK_LOCAL_MEM_FENCE); b += {side}[(l + {step + 1}) % {GROUP}]; {line}")
    return Code(lines, a)


def _switch(size: int, a: Array, b: Array) -> Code:
    """One divergent switch, as an interpreter has."""
    lines = [f"switch (b % {size}) {{"]
    want = a
    for step in range(size):
        line, mixed_a, mixed_b = _mix(step, a, b)
        lines.append(f"case {step}: {line} break;")
        want = np.where(b % u32(size) == step, mixed_a + (mixed_b >> u32(1)), want)
    return Code([*lines, "}", "a += b >> 1;"], want)


def _calls(size: int, a: Array, b: Array) -> Code:
    """Each function calls the next."""
    functions = []
    for step in range(size):
        line, a, b = _mix(step, a, b)
        result = f"step_{step + 1}(a, b)" if step + 1 < size else "a"
        functions.append(f"uint step_{step}(uint a, uint b) {{ {line} return {result}; }}")
    return Code(["a = step_0(a, b);"], a, functions[::-1])


def _stores(size: int, a: Array, b: Array) -> Code:
    """Each statement writes a row of the output."""
    lines, rows = [], []
    for step in range(size):
        line, a, b = _mix(step, a, b)
        lines.append(f"{line} out[i + {(step + 1) * ITEMS}] = a;")
        rows.append(a)
    return Code(lines, np.concatenate([a, *rows]))


def _loops(size: int, a: Array, b: Array) -> Code:
    """One loop after another, each of a few rounds that differ between work-items."""
    lines = []
    for step in range(size):
        rounds = a >> u32(29)
        lines.append(f"for (uint left = a >> 29; left > 0; left--) {{ {_mix(step, a, b)[0]} }} a += b;")
        for done in range(int(rounds.max())):
            _, mixed_a, mixed_b = _mix(step, a, b)
            a = np.where(done < rounds, mixed_a, a)
            b = np.where(done < rounds, mixed_b, b)
        a = a + b
    return Code(lines, a)


def _printfs(size: int, a: Array, b: Array) -> Code:
    """A check with a message after each statement. None fails."""
    lines = []
    for step in range(size):
        line, a, b = _mix(step, a, b)
        lines.append(f'{line} if (a == 0) printf("step {step} of %u left only %u\\n", i, b);')
    return Code(lines, a)


# Each shape, and its usual size in statements, branches, barriers and so on.
SHAPES = {
    "straight": (_straight, 400),
    "branches": (_branches, 60),
    "barriers": (_barriers, 20),
    "switch": (_switch, 200),
    "calls": (_calls, 200),
    "stores": (_stores, 200),
    "loops": (_loops, 40),
    "printfs": (_printfs, 40),
}
USUAL = {shape: usual for shape, (_, usual) in SHAPES.items()}


def make(shape: str, size: int) -> tuple[Case, str]:
    """The case and its source. The kernel is called `grown`."""
    reseed()
    start = ints(u32, 1 << 32, ITEMS)
    write, _ = SHAPES[shape]
    code = write(size, start, ~start)
    head = "kernel void grown(global uint *out, global const uint *in) {"
    body = ["uint i = get_global_id(0), l = get_local_id(0), a = in[i], b = ~a;", *code.statements, "out[i] = a;"]
    case = Case(shape, (ITEMS,), (GROUP,), [start], code.want.size, code.want, 0, "int")
    return case, "\n".join([*code.functions, head, *body, "}"])
