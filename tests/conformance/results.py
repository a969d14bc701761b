"""The checked-in results: a folder for each device, a file for each suite, and a line for each sub-test."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from suites import SUITES

FOLDER = Path(__file__).resolve().parent / "results"
PAGE = FOLDER.parents[2] / "docs" / "conformance.md"
MARK = "<!-- The rest is written by tests/conformance/run.py --docs. -->\n"
FAILURES = ("fail", "crash", "timeout")


@dataclass(frozen=True)
class Result:
    # pass, skip, unrun, or one of FAILURES.
    outcome: str
    # Arguments beyond the suite's own.
    extra: str = ""


def path_of(device: str, suite: str) -> Path:
    return FOLDER / device / f"{suite}.txt"


def read(path: Path) -> dict[str, Result]:
    lines = path.read_text().splitlines() if path.exists() else []
    return {name: Result(*rest) for name, *rest in (line.split(maxsplit=2) for line in lines)}


def write(path: Path, results: dict[str, Result]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = (f"{name} {result.outcome} {result.extra}".rstrip() for name, result in sorted(results.items()))
    path.write_text("".join(f"{line}\n" for line in lines))


def _notes(suite: str, results: dict[str, Result]) -> str:
    own = " ".join(SUITES[suite].arguments)
    extras = Counter(result.extra for result in results.values() if result.extra)
    failed = [f"`{name}`" for name, result in results.items() if result.outcome in FAILURES]
    notes = [f"`{own}`"] if own else []
    notes += [f"{count} with `{extra}`" for extra, count in sorted(extras.items())]
    if failed:
        notes.append(f"failing: {', '.join(failed[:8])}{' and others' if len(failed) > 8 else ''}")
    return "; ".join(notes)


def _section(device: str) -> str:
    recorded = {suite: read(path_of(device, suite)) for suite in SUITES if path_of(device, suite).exists()}
    lines = [f"\n## {device}\n", "| Suite | Pass | Fail | Skip | Not run | Notes |", "|---|--:|--:|--:|--:|---|"]
    total: Counter[str] = Counter()

    def row(name: str, counts: Counter[str], notes: str) -> str:
        return f"| {name} | {counts['pass']} | {counts['fail']} | {counts['skip']} | {counts['unrun']} | {notes} |"

    for suite, results in recorded.items():
        counts = Counter("fail" if result.outcome in FAILURES else result.outcome for result in results.values())
        lines.append(row(suite, counts, _notes(suite, results)))
        total += counts
    lines.append(row("**All**", total, ""))
    missing = [suite for suite in SUITES if suite not in recorded]
    if missing:
        lines.append(f"\nSuites not run: {', '.join(missing) if len(missing) <= len(recorded) else 'all others'}.")
    return "\n".join(lines) + "\n"


def write_page() -> None:
    devices = sorted(folder.name for folder in FOLDER.iterdir() if folder.is_dir())
    introduction, _ = PAGE.read_text().split(MARK)
    PAGE.write_text(introduction + MARK + "".join(map(_section, devices)))
