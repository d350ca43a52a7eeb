"""Times kway on many kinds of job and input at several sizes, to find the slow corners.

    python3 benches/peers/wide.py --mb 1,100,2000 [CASE...]

Where a classic tool does the same job, it runs too at the smaller sizes, and the answers are
compared. Exits 1 if kway fails or they differ.
"""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path

from race import race
from results import seconds_text, size_text
from rows import MEMORY_MIB
from workbench import Workbench, build, default_cache

LIMITS = f"-S {MEMORY_MIB}M -T tmp"

# Inputs that are made from a generated one: its kind, and the filter.
DERIVED = {
    "sorted": ("tera", '"$KWAY" sort'),
    "reversed": ("tera", '"$KWAY" sort -r'),
    "equal": ("tera", """mawk '{ printf "%099d\\n", 0 }'"""),
    "prefixed": ("tera", """mawk 'NR % 5 == 0 { printf "%0489d%s\\n", 0, substr($0, 1, 10) }'"""),
    "short": ("words", "tr ' ' '\\n'"),
    "long": ("access", """mawk '{ printf "%s%s", $0, NR % 100 ? " " : "\\n" }'"""),
    "gzip": ("access", '"$KWAY" cat --codec gzip'),
    "zstd": ("access", '"$KWAY" cat --codec zstd'),
    "lz4": ("access", '"$KWAY" cat --codec lz4'),
}


@dataclass(frozen=True)
class Case:
    input: str
    kway: str
    peer: str | None = None


def sort(kind: str, flags: str = "", limits: str = LIMITS, is_piped: bool = False) -> Case:
    feed, source = ("cat in |", "") if is_piped else ("", "in")
    arguments = f"{limits} --parallel=$THREADS {flags} {source} -o out"
    return Case(kind, f'{feed} "$KWAY" sort {arguments}', f'{feed} "$SORT" {arguments}')


def verb(kind: str, arguments: str, peer: str | None = None, output: str = "-o") -> Case:
    return Case(kind, f'"$KWAY" {arguments} {LIMITS} in {output} out', peer)


def example(kind: str, name: str) -> Case:
    return Case(kind, f'"$EXAMPLES/{name}" {LIMITS} in -o out')


CASES = {
    **{f"sort {kind} lines": sort(kind) for kind in ("sorted", "reversed", "equal", "prefixed")},
    **{f"sort {kind} lines": sort(kind) for kind in ("short", "long")},
    "sort, default options": sort("access", limits="-T tmp"),
    "sort in 32 MiB": sort("access", limits="-S 32M -T tmp"),
    "sort from a pipe": sort("access", is_piped=True),
    "sort one gzip file": verb("gzip", "sort", f'gzip -dc in | "$SORT" {LIMITS} -o out'),
    **{f"sort {flags}": sort("access", flags) for flags in ("-r", "-f", "-u -k1,1", "-k7,7V")},
    **{f"sort -k10,10{flag}": sort("access", f"-k10,10{flag}") for flag in "ngh"},
    "sort -s -M": sort("syslog", "-s -M"),
    "sort --by time": verb("app", "sort --by time"),
    "sort --limit 10": verb(
        "access", "sort --limit 10", f'"$SORT" {LIMITS} in | sed 10q >out || :'
    ),
    "count, json, min and max": verb("json", "count --by page --min amount --max amount"),
    "count, json, p99": verb("json", "count --by action --p99 amount"),
    "count, json, distinct": verb("json", "count --by action --distinct user"),
    "count, csv, mean by hour": verb("csv", "count --by time:hour --mean amount"),
    "count, logfmt": verb("logfmt", "count --by level --sum amount"),
    "count, syslog": verb("syslog", "count --by host,program"),
    "count, log": verb("app", "count --by time:minute,level"),
    "count, access, filter": verb("access", "count --by ip --where 'status>=500' --top 10"),
    "count, regex": verb("access", """count --regex '" (?<code>\\d+) ' --by code"""),
    "count, short lines, top 10": verb("events", "count --by 1 --top 10"),
    "count, short lines, distinct": verb("events", "count --distinct 1"),
    "count one gzip file": verb("gzip", "count --by status"),
    "cat --fields": verb("access", "cat --fields 1,7", """mawk '{ print $1 "\\t" $7 }' in >out"""),
    **{
        f"cat {tool}": verb(tool, "cat", f"{tool} -dc <in >out") for tool in ("gzip", "zstd", "lz4")
    },
    **{
        f"cat --codec {codec}": verb("access", f"cat --codec {codec}")
        for codec in ("lz4", "zstd", "gzip", "lzo", "hadoop-snappy")
    },
    "library: word_count": example("words", "word_count"),
    "library: sessions": example("access", "sessions"),
}


def dataset(bench: Workbench, kind: str, megabytes: int) -> Path:
    if kind not in DERIVED:
        return bench.dataset(kind, megabytes, 1)
    path = bench.cache / f"{megabytes}-1-{kind}"
    if not path.exists():
        base, command = DERIVED[kind]
        paths = {"IN": str(bench.dataset(base, megabytes, 1)), "OUT": str(path)}
        bench.shell(f'{command} <"$IN" >"$OUT.draft"; mv "$OUT.draft" "$OUT"', bench.cache, paths)
    return path


def cell(bench: Workbench, case: Case, megabytes: int, has_peer: bool, turns: int) -> str | None:
    """kway's time and its speed over the peer, or None for a fault."""
    commands = {"kway": case.kway} | ({"peer": case.peer} if case.peer and has_peer else {})
    timings = race(bench, commands, dataset(bench, case.input, megabytes), True, turns)
    ours, theirs = timings["kway"], timings.get("peer")
    if ours is None or (theirs and theirs.answer != ours.answer):
        return None
    speedup = f" ({theirs.seconds / ours.seconds:.1f}x)" if theirs else ""
    return seconds_text(ours.seconds) + speedup


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help="parts of names (default: all)")
    add("--mb", default="1,100,2000", help="sizes, comma-separated (default: %(default)s)")
    add("--peers-up-to", type=int, default=100, metavar="MB", help="(default: %(default)s)")
    add("--runs", type=int, default=2, help="turns for each tool (default: %(default)s)")
    add("--cache", type=Path, metavar="DIR", default=default_cache(), help="for peers and inputs")
    args = parser.parse_args()
    sizes = [int(size) for size in args.mb.split(",")]
    bench = Workbench(args.cache, ["gnu"], None)
    build("--example", "sessions")
    bench.environment["EXAMPLES"] = str(build("--example", "word_count").parent)

    print(f"| Job | {' | '.join(map(size_text, sizes))} |\n|---|{'--:|' * len(sizes)}")
    has_fault = False
    for name, case in CASES.items():
        if any(part in name for part in args.cases or [""]):
            cells = [cell(bench, case, mb, mb <= args.peers_up_to, args.runs) for mb in sizes]
            has_fault |= None in cells
            print(f"| {name} | {' | '.join(text or 'FAULT' for text in cells)} |", flush=True)
    return 1 if has_fault else 0


if __name__ == "__main__":
    sys.exit(main())
