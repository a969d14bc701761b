"""One figure for each case and driver, and the first driver's standing against the best of the others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bench.driver import Driver, Record
from bench.markdown import figure

# Each driver's records of one case, a record a round.
Rounds = list[list[Record]]
# In place of a figure, from a driver that lacks the extension which the case is about.
ABSENT = "absent"


def take_turns(drivers: Sequence[Driver], rounds: int, work: Callable[[Driver], list[Record]]) -> dict[str, Rounds]:
    """The drivers alternate, so that a drift in the machine's speed meets them all."""
    results: dict[str, Rounds] = {}
    for _ in range(rounds):
        for index, driver in enumerate(drivers):
            for record in work(driver):
                results.setdefault(record["case"], [[] for _ in drivers])[index].append(record)
    return results


@dataclass
class Comparison:
    # Each driver's best figure, or why it has none.
    best: list[float | str]

    @staticmethod
    def of(rounds: Rounds, name: str) -> "Comparison":
        def best(records: list[Record]) -> float | str:
            if not records:
                return "FAILED"
            if any(r.get(name) == ABSENT for r in records):
                return ABSENT
            return float(min(r[name] for r in records)) if all(r["right"] for r in records) else "WRONG"

        return Comparison([best(records) for records in rounds])

    @property
    def own(self) -> float | None:
        return None if isinstance(self.best[0], str) else self.best[0]

    @property
    def has_failed(self) -> bool:
        return self.own is None and self.best[0] != ABSENT

    @property
    def speed_up(self) -> float | None:
        peers = [value for value in self.best[1:] if not isinstance(value, str)]
        return min(peers) / self.own if peers and self.own else None

    def cells(self, scale: float) -> list[str]:
        shown = [value if isinstance(value, str) else figure(value * scale) for value in self.best]
        return [*shown, f"{self.speed_up:.2f}" if self.speed_up else ""]
