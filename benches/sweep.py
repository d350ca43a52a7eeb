"""Times one kway command under a sweep of spill sizes, spill codecs and merge factors.

    python3 benches/sweep.py --plot sweep.svg -- kway sort -S 256M big.log -o /dev/null

One option changes at a time. The settings take turns, and each one's fastest run counts.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from html import escape
from pathlib import Path

DEFAULT = "default"
SWEEPS = {
    "--spill-size": ["1M", "4M", "16M", "32M", "64M"],
    "--spill-codec": ["none", "zstd:-5", "zstd:1", "zstd:3"],
    "--merge-factor": ["4", "16", "32"],
}


@dataclass
class Point:
    option: str
    value: str
    seconds: float = math.inf
    runs: int = 0
    passes: int = 0
    spilled_mib: float = 0

    def measure(self, command: list[str], stats: Path) -> None:
        setting = [] if self.value == DEFAULT else [self.option, self.value]
        started = time.perf_counter()
        subprocess.run(
            [*command, *setting, "--quiet", "--stats-file", stats],
            stdout=subprocess.DEVNULL,
            check=True,
        )
        self.seconds = min(self.seconds, time.perf_counter() - started)
        figures = json.loads(stats.read_text())
        self.runs, self.passes = figures["runs"], figures["merge_passes"]
        self.spilled_mib = figures["spilled_bytes"] / 2**20


def table(points: list[Point]) -> str:
    lines = ["| Setting | Seconds | Runs | Passes | Spilled MiB |", "|---|--:|--:|--:|--:|"]
    for point in points:
        setting = "defaults" if point.value == DEFAULT else f"`{point.option} {point.value}`"
        figures = f"{point.seconds:.2f} | {point.runs} | {point.passes} | {point.spilled_mib:.0f}"
        lines.append(f"| {setting} | {figures} |")
    return "\n".join(lines)


def plot(default: Point, points: list[Point]) -> str:
    """A panel of bars for each option, all on one scale."""
    longest = max(point.seconds for point in [default, *points])
    shapes, top = [], 10
    for option in SWEEPS:
        top += 22
        shapes.append(f'<text x="12" y="{top - 6}" font-weight="600">{option}</text>')
        for point in [default, *(point for point in points if point.option == option)]:
            width = 380 * point.seconds / longest
            colour = "#0969da" if point is default else "#afb8c1"
            label = f"{point.seconds:.2f} s, {point.spilled_mib:.0f} MiB spilled"
            shapes += [
                f'<text x="100" y="{top + 12}" text-anchor="end">{escape(point.value)}</text>',
                f'<rect x="108" y="{top}" width="{width:.1f}" height="15" fill="{colour}"/>',
                f'<text x="{114 + width:.0f}" y="{top + 12}">{label}</text>',
            ]
            top += 19
        top += 6
    frame = f'width="680" height="{top}"'
    font = 'font-family="system-ui, sans-serif" font-size="13"'
    body = "\n".join([f'<rect {frame} fill="#fff"/>', *shapes])
    return f'<svg xmlns="http://www.w3.org/2000/svg" {frame} {font}>\n{body}\n</svg>\n'


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--runs", type=int, default=3, help="turns for each setting (default: 3)")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw the results as SVG")
    parser.add_argument("command", nargs="+", help="a command that can be run again and again")
    args = parser.parse_args()
    default = Point("", DEFAULT)
    points = [Point(option, value) for option, values in SWEEPS.items() for value in values]
    try:
        with tempfile.TemporaryDirectory() as folder:
            for point in [default, *points] * max(args.runs, 1):
                point.measure(args.command, Path(folder, "stats.json"))
        print(table([default, *points]))
        if args.plot:
            args.plot.write_text(plot(default, points), encoding="utf-8")
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
