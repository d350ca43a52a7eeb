"""What a benchmark found, as JSON and as a Markdown table."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from rows import MEMORY_MIB
from workbench import PEERS, BenchError


@dataclass
class Timing:
    seconds: float
    peak_mib: float  # of the largest process, where a command starts several
    answer: str  # a checksum of the output

    def __str__(self) -> str:
        return f"{seconds_text(self.seconds)}, {self.peak_mib:.0f} MiB"


class Duel(NamedTuple):
    """kway and the fastest peer, with equal answers."""

    ours: Timing
    peer: str
    theirs: Timing

    @property
    def speedup(self) -> float:
        return self.theirs.seconds / self.ours.seconds


@dataclass
class RowResult:
    name: str
    title: str
    megabytes: int
    target: float
    timings: dict[str, Timing | None]  # None: the tool failed

    def answers_differ(self) -> bool:
        return len({timing.answer for timing in self.timings.values() if timing}) > 1

    def duel(self) -> Duel | None:
        finished = {tool: timing for tool, timing in self.timings.items() if timing}
        ours = finished.pop("kway", None)
        if ours is None or not finished or self.answers_differ():
            return None
        peer = min(finished, key=lambda tool: finished[tool].seconds)
        return Duel(ours, peer, finished[peer])

    def fault(self) -> str | None:
        if self.answers_differ():
            return "ANSWERS DIFFER"
        duel = self.duel()
        if duel is None:
            return "NOT MEASURED"
        return "OVER MEMORY" if duel.ours.peak_mib > MEMORY_MIB else None

    def verdict(self) -> str:
        duel = self.duel()
        speedup = f"{duel.speedup:.2f}x (target {self.target:g}x)" if duel else None
        return ", ".join(filter(None, (speedup, self.fault())))

    def cell(self, tool: str) -> str:
        return str(self.timings[tool] or "failed") if tool in self.timings else ""

    def progress(self) -> str:
        cells = "; ".join(f"{tool} {self.cell(tool)}" for tool in self.timings)
        return f"{self.name:12} {cells}: {self.verdict()}"


@dataclass
class Report:
    date: str
    machine: str
    megabytes: int
    versions: dict[str, str]
    rows: list[RowResult]

    def mean_speedup(self) -> float | None:
        speedups = [duel.speedup for row in self.rows if (duel := row.duel())]
        return geometric_mean(speedups) if speedups else None

    def label(self, row: RowResult, name: str) -> str:
        """`name`, with the row's size if that is not the usual one."""
        return name if row.megabytes == self.megabytes else f"{name} ({size_text(row.megabytes)})"


def seconds_text(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms" if seconds < 0.1 else f"{seconds:.2f} s"


def size_text(megabytes: int) -> str:
    return f"{megabytes} MB" if megabytes < 1000 else f"{megabytes / 1000:g} GB"


def tool_title(tool: str) -> str:
    return PEERS[tool].title if tool in PEERS else tool


def table(report: Report) -> str:
    tools = report.versions
    header = ["Job", *(f"{tool_title(t)} {tools[t]}" for t in tools), "Over the fastest peer"]
    lines = [header, ["---"] * len(header)]
    lines += [[report.label(r, r.name), *map(r.cell, tools), r.verdict()] for r in report.rows]
    text = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    text += f"\n\nTime and peak memory on {size_text(report.megabytes)}; {report.machine}."
    mean = report.mean_speedup()
    return f"{text} Geometric mean: {mean:.2f}x." if mean else text


def save(report: Report, path: Path) -> None:
    path.write_text(json.dumps(asdict(report), indent=2) + "\n", encoding="utf-8")


def load(path: Path) -> Report:
    try:
        saved = json.loads(path.read_bytes())
        for row in saved["rows"]:
            row["timings"] = {tool: t and Timing(**t) for tool, t in row["timings"].items()}
        return Report(**saved | {"rows": [RowResult(**row) for row in saved["rows"]]})
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise BenchError(f"'{path}' was not written by --json: {error}") from error
