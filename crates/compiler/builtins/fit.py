#!/usr/bin/env python3
"""Fits the polynomials of the math built-ins and prints them as an OpenCL C header. Needs mpmath.

Usage: fit.py > library/math/fitted.h
"""

import struct
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from mpmath import mp

mp.prec = 200
GRID = 1200
ROUNDS = 12

Real = Any
Function = Callable[[Real], Real]


@dataclass(frozen=True)
class Fit:
    """A polynomial for `target`, or a quotient of two, with the least maximum of `weight` times its error."""

    name: str
    meaning: str
    target: Function
    low: Real
    high: Real
    terms: int
    weight: Function | None = None
    """By default the error is relative to the target."""
    denominator_terms: int = 1
    crowding: int = 1
    """Above 1, the first reference points crowd towards `low`."""


def horner(coefficients: list[Real], x: Real) -> Real:
    return mp.polyval(coefficients[::-1], x)


def alternating_peaks(errors: list[Real], count: int) -> list[int]:
    runs = groupby(range(len(errors)), key=lambda i: errors[i] > 0)
    peaks = [max(run, key=lambda i: abs(errors[i])) for _, run in runs]
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def remez(fit: Fit) -> tuple[list[Real], list[Real], Real]:
    """Returns the numerator, the denominator and the greatest weighted error, by the exchange algorithm on a grid."""
    spread = [mp.sin(mp.pi * (i + 0.5) / (2 * GRID)) ** (2 * fit.crowding) for i in range(GRID)]
    xs = [fit.low + (fit.high - fit.low) * s for s in spread]
    ys = [fit.target(x) for x in xs]
    weights = [abs(fit.weight(x) if fit.weight else 1 / y) for x, y in zip(xs, ys, strict=True)]
    count = fit.terms + fit.denominator_terms
    reference = [GRID * (3 * i + 1) // (3 * count) for i in range(count)]
    denominator = [mp.one]
    rounds = []
    for _ in range(ROUNDS):
        rows = [
            [xs[i] ** k for k in range(fit.terms)]
            + [-ys[i] * xs[i] ** k for k in range(1, fit.denominator_terms)]
            + [(-1) ** row * horner(denominator, xs[i]) / weights[i]]
            for row, i in enumerate(reference)
        ]
        solution = list(mp.lu_solve(rows, [ys[i] for i in reference]))
        numerator, denominator = solution[: fit.terms], [mp.one, *solution[fit.terms : -1]]
        values = (horner(numerator, x) / horner(denominator, x) for x in xs)
        errors = [(value - y) * weight for value, y, weight in zip(values, ys, weights, strict=True)]
        rounds.append((numerator, denominator, max(map(abs, errors))))
        peaks = alternating_peaks(errors, count)
        if len(peaks) < count or peaks == reference:
            break
        reference = peaks
    return min(rounds, key=lambda result: result[2])


def of_square(function: Function) -> Function:
    return lambda z: function(mp.sqrt(z))


def odd_tail(name: str, function: Function, high: Real, terms: int) -> Fit:
    target = of_square(lambda x: (function(x) - x) / x**3)
    weight = of_square(lambda x: x**3 / function(x))
    return Fit(f"{name}_tail", f"({name}(x) - x) / x^3 of x^2", target, 0, high**2, terms, weight)


def even_tail(name: str, function: Function, high: Real, terms: int) -> Fit:
    target = of_square(lambda x: (function(x) - 1) / x**2)
    weight = of_square(lambda x: x**2 / function(x))
    return Fit(f"{name}_tail", f"({name}(x) - 1) / x^2 of x^2", target, 0, high**2, terms, weight)


def exponential_tail(name: str, rate: Real, terms: int) -> Fit:
    """Its error counts in units of the last place, which is half as large below 1."""
    edge = 0.5005 * mp.ln2 / rate
    meaning = f"({name}(x) - 1) / x"
    return Fit(
        f"{name}_tail", meaning, lambda x: mp.expm1(rate * x) / x, -edge, edge, terms, lambda x: x * (1 + (x < 0))
    )


def fits(single: bool) -> list[Fit]:
    def either(for_float: Any, for_double: Any) -> Any:
        return for_float if single else for_double

    exp_edge = 0.5005 * mp.ln2
    atanh_edge = 3 - 2 * mp.sqrt(2)
    quadrant_edge = either(0.83, 0.786)
    both = [
        exponential_tail("exp", 1, either(5, 11)),
        exponential_tail("exp2", mp.ln2, either(5, 11)),
        Fit(
            "expm1_tail",
            "(expm1(x) - x) / x^2",
            lambda x: (mp.expm1(x) - x) / x**2,
            -exp_edge,
            exp_edge,
            either(5, 11),
            abs,
        ),
        odd_tail("sinh", mp.sinh, exp_edge, either(2, 5)),
        even_tail("cosh", mp.cosh, exp_edge, either(3, 6)),
        odd_tail("sin", mp.sin, quadrant_edge, either(3, 6)),
        even_tail("cos", mp.cos, quadrant_edge, either(3, 7)),
        odd_tail("asin", mp.asin, 0.5, either(5, 12)),
        odd_tail("atan", mp.atan, 1, either(8, 20)),
        odd_tail("atanh", mp.atanh, atanh_edge, either(4, 7)),
        Fit("cbrt_guess", "cbrt(x)", mp.cbrt, 1, 2, 5),
        Fit(
            "erfcx",
            "exp(x^2) erfc(x)",
            lambda x: mp.exp(x * x) * mp.erfc(x),
            0,
            either(10.5, 28),
            either(5, 11),
            denominator_terms=either(6, 12),
            crowding=2,
        ),
        Fit("gamma_tail", "(1 / gamma(1 + x) - 1) / x", lambda x: (mp.rgamma(1 + x) - 1) / x, -0.5, 0.5, either(8, 15)),
        Fit(
            "stirling_tail",
            "x (lgamma(x) - (x - 1/2) log(x) + x - log(2 pi) / 2) of 1 / x^2",
            of_square(lambda u: (mp.loggamma(1 / u) + (1 / u - 0.5) * mp.log(u) + 1 / u - mp.log(2 * mp.pi) / 2) / u),
            0,
            1 / 196,
            either(2, 5),
            mp.sqrt,
        ),
    ]
    erf_ratio = of_square(lambda x: mp.erf(x) / x)
    if single:
        half_turn_edge = 1.6
        return [
            *both,
            Fit("log1p_tail", "(log1p(x) - x) / x^2", lambda x: (mp.log1p(x) - x) / x**2, -0.293, 0.4143, 8, abs),
            Fit("erf_ratio", "erf(x) / x of x^2", erf_ratio, 0, 15, 6, denominator_terms=6),
            Fit("native_log2_ratio", "log2(1 + x) / x", lambda x: mp.log1p(x) / (x * mp.ln2), -0.293, 0.4143, 7),
            replace(odd_tail("sin", mp.sin, half_turn_edge, 4), name="native_sin_tail"),
            # Its error is absolute, as it has a zero in the range.
            replace(even_tail("cos", mp.cos, half_turn_edge, 4), name="native_cos_tail", weight=abs),
        ]
    meaning = "(atanh(x) - x - x^3 / 3) / x^5 of x^2"
    target = of_square(lambda x: (mp.atanh(x) - x - x**3 / 3) / x**5)
    return [
        *both,
        Fit("atanh_far_tail", meaning, target, 0, atanh_edge**2, 7, lambda z: z * z),
        Fit("erf_ratio", "erf(x) / x of x^2", erf_ratio, 0, 1, 12),
    ]


def literal(value: Real, single: bool) -> str:
    if single:
        return f"{struct.unpack('f', struct.pack('f', value))[0]:#.9g}f"
    return repr(float(value))


def definition(name: str, coefficients: list[Real], single: bool) -> str:
    arguments = ", ".join(["float" if single else "double", name, *(literal(c, single) for c in coefficients)])
    return textwrap.fill(f"POLYNOMIAL({arguments})", 120, subsequent_indent=" " * 11, break_on_hyphens=False)


def main() -> None:
    print("// Minimax polynomials, from the constant term upwards. Written by fit.py: do not edit.")
    for single in (True, False):
        for fit in fits(single):
            numerator, denominator, error = remez(fit)
            interval = f"[{float(fit.low):.4g}, {float(fit.high):.4g}]"
            print(f"\n// {fit.meaning} on {interval}, weighted error {float(error):.1e}")
            if fit.denominator_terms == 1:
                print(definition(fit.name, numerator, single))
            else:
                print(definition(f"{fit.name}_numerator", numerator, single))
                print(definition(f"{fit.name}_denominator", denominator, single))


if __name__ == "__main__":
    main()
