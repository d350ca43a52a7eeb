"""Times kway beside its peers on the same work, and checks that all give the same answer.

Installs the peers, builds kway and generates the inputs first. Exits 1 if answers differ,
kway fails or passes its memory limit, or a row has no peer to compare with.
"""

import argparse
import subprocess
import sys
from datetime import date
from pathlib import Path

import chart
import results
from race import race
from rows import ROWS
from workbench import PEERS, BenchError, Workbench, default_cache, machine


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 benches/peers", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="names or their prefixes (default: all)")
    add("--mb", type=positive, default=2000, help="size of each input (default: 2000)")
    add("--runs", type=positive, default=3, help="turns for each tool (default: 3)")
    add("--seed", type=positive, default=1, help="of the inputs (default: 1)")
    add("--peers", default=",".join(PEERS), help="comma-separated (default: %(default)s)")
    add("--kway", type=Path, metavar="FILE", help="time this binary instead of building one")
    add("--cache", type=Path, metavar="DIR", default=default_cache(), help="for peers and inputs")
    add("--json", type=Path, metavar="FILE", help="write the results")
    add("--chart", type=Path, metavar="FILE", help="draw the results as SVG")
    add("--load", type=Path, metavar="FILE", help="show results from --json; run nothing")
    args = parser.parse_args()
    args.peers = args.peers.split(",")
    for peer in args.peers:
        if peer not in PEERS:
            parser.error(f"unknown peer {peer!r}: the peers are {', '.join(PEERS)}")
    for prefix in args.rows:
        if not any(name.startswith(prefix) for name in ROWS):
            parser.error(f"no row starts with {prefix!r}: the rows are {', '.join(ROWS)}")
    # Found out now, not after half an hour of measuring.
    for path in (args.json, args.chart):
        if path and not path.parent.is_dir():
            parser.error(f"cannot write '{path}': its folder does not exist")
    return args


def measure(args: argparse.Namespace) -> results.Report:
    rows = {
        name: row
        for name, row in ROWS.items()
        if name.startswith(tuple(args.rows or [""])) and row.peers.keys() & args.peers
    }
    if not rows:
        raise BenchError("none of those peers runs any of those rows")
    peers = [peer for peer in args.peers if any(peer in row.peers for row in rows.values())]
    bench = Workbench(args.cache, peers, args.kway)
    report = results.Report(
        date=date.today().isoformat(),
        machine=machine(),
        megabytes=args.mb,
        versions=bench.versions(),
        rows=[],
    )
    for name, row in rows.items():
        commands = {"kway": row.kway} | {p: row.peers[p] for p in peers if p in row.peers}
        megabytes = row.megabytes or args.mb
        source = bench.dataset(row.input, megabytes, args.seed)
        # A small input takes milliseconds, which need more turns to settle.
        turns = args.runs * (10 if row.megabytes else 1)
        timings = race(bench, commands, source, row.is_ordered, turns)
        report.rows.append(results.RowResult(name, row.title, megabytes, row.target, timings))
        print(report.rows[-1].progress(), file=sys.stderr)
    return report


def main() -> int:
    args = parse_arguments()
    try:
        report = results.load(args.load) if args.load else measure(args)
        print(results.table(report))
        if args.json:
            results.save(report, args.json)
        if args.chart:
            args.chart.write_text(chart.draw(report), encoding="utf-8")
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 1 if any(row.fault() for row in report.rows) else 0


if __name__ == "__main__":
    sys.exit(main())
