"""The cases, by set and by name."""

import inspect
from collections.abc import Callable
from types import ModuleType

from bench.case import Case, reseed
from bench.cases import classic, styles


def _makers(module: ModuleType) -> dict[str, Callable[[int], Case]]:
    functions = ((name, f) for name, f in vars(module).items() if inspect.isfunction(f))
    return {name: f for name, f in functions if f.__module__ == module.__name__ and not name.startswith("_")}


SETS = {"classic": _makers(classic), "styles": _makers(styles)}
ALL = {name: maker for makers in SETS.values() for name, maker in makers.items()}


def make(name: str, scale: int) -> Case:
    reseed()
    return ALL[name](scale)
