"""Runs each application with an empty cache, with a warm one, and on its own CPU code, and compares the rates."""

import ctypes.util
import importlib.util
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from bench.applications.progress import Progress
from bench.driver import Driver, results_of
from bench.markdown import figure

NAMES = ["openmm", "llama", "sgemm"]
HEAD = ["application", "driver", "unit", "warm", "its own code", "share", "first run", "of warm"]


@dataclass(frozen=True)
class Application:
    name: str
    module: str
    arguments: tuple[str, ...] = ()

    def run(self, side: str, seconds: float, variables: dict[str, str]) -> Progress | None:
        command = [sys.executable, "-m", f"bench.applications.{self.module}", side, str(seconds), *self.arguments]
        records = results_of(command, variables, f"{self.name} ({side})", is_talkative=True)
        return Progress(**records[0]) if records else None

    def on_driver(self, driver: Driver, seconds: float) -> list[Progress | None]:
        """The first run, and the one after it."""
        with driver.environment() as variables:
            return [self.run("opencl", seconds, variables) for _ in range(2)]

    def on_own_code(self, seconds: float) -> Progress | None:
        with Driver("none", "").environment() as variables:
            del variables["OPENBLAS_NUM_THREADS"]
            return self.run("own", seconds, variables)


def find(name: str) -> list[Application] | str:
    """What goes by that name, or what it lacks."""
    if name == "openmm":
        return [Application(name, "dynamics")] if importlib.util.find_spec("openmm") else "the package openmm"
    if name == "sgemm":
        return [Application(name, "sgemm")] if ctypes.util.find_library("clblast") else "libclblast"
    if not (os.environ.get("LLAMA_BIN") and os.environ.get("LLAMA_MODELS")):
        return "LLAMA_BIN and LLAMA_MODELS"
    models = sorted(Path(os.environ["LLAMA_MODELS"]).absolute().glob("*.gguf"))
    return [Application(f"llama {model.stem}", "llama", (str(model),)) for model in models] or "a GGUF file"


def best(runs: list[Progress | None]) -> Progress | None:
    """The quickest of the rounds, if none failed."""
    ended = [run for run in runs if run]
    return max(ended, key=lambda run: len(run.ends) / run.ends[-1]) if len(ended) == len(runs) else None


def cells(rounds: list[list[Progress | None]], own: Progress | None) -> list[str] | str:
    """A driver's figures, or why it has none."""
    first, warm = (best(list(runs)) for runs in zip(*rounds, strict=True))
    if not (first and warm and own):
        return "FAILED"
    if not all(run and run.agrees_with(own) for runs in rounds for run in runs):
        return "WRONG"
    rate, own_rate = warm.rates_beside(own)
    first_rate, warm_rate = first.rates_beside(warm)
    shares = [f"{rate / own_rate:.2f}", figure(first_rate), f"{first_rate / warm_rate:.2f}"]
    return [warm.unit, figure(rate), figure(own_rate), *shares]
