"""Times kway on many kinds of job and input at several sizes, to find the slow corners.

    python3 benches/peers/wide.py --mb 1,100,2000 [CASE...]

Peers that can do the same job run too, and the answers are compared. A cell is kway's time and its
speed over the fastest of them. Exits 1 if kway fails or the answers differ.
"""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path

from race import race
from results import seconds_text, size_text
from rows import CH_EVENTS, CH_LINES, DUCK_EVENTS, DUCK_LINES, MEMORY_MIB, clickhouse, duckdb
from workbench import Workbench, build, default_cache

LIMITS = f"-S {MEMORY_MIB}M -T tmp"
# A slower peer gets one turn, or the whole table would take hours.
SLOWEST_RETRIED = 10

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

# Each at kway's default level.
COMPRESSORS = {
    "lz4": "lz4 -1",
    "zstd": "zstd -1 -T$THREADS",
    "gzip": "gzip -3",
    "lzo": "lzop -3",
    "hadoop-snappy": None,
}


@dataclass(frozen=True)
class Case:
    input: str
    kway: str
    peers: tuple[str, ...] = ()
    is_compared: bool = True  # False: two compressors need not write the same bytes


def sort(kind: str, flags: str = "", limits: str = LIMITS, is_piped: bool = False) -> Case:
    feed, source = ("cat in |", "") if is_piped else ("", "in")
    arguments = f"{limits} --parallel=$THREADS {flags} {source} -o out"
    return Case(kind, f'{feed} "$KWAY" sort {arguments}', (f'{feed} "$SORT" {arguments}',))


def verb(kind: str, arguments: str, *peers: str) -> Case:
    return Case(kind, f'"$KWAY" {arguments} {LIMITS} in -o out', peers)


def count(kind: str, arguments: str, duckdb_query: str, clickhouse_query: str) -> Case:
    peers = duckdb(duckdb_query, memory="4GiB"), clickhouse(clickhouse_query)
    return verb(kind, f"count {arguments}", *peers)


def count_json(key: str, arguments: str, duckdb_columns: str, clickhouse_columns: str) -> Case:
    duck = "read_ndjson('in', columns={page: 'text', action: 'text', user: 'text', amount: 'int'})"
    house = "file('in', 'JSONEachRow', 'page String, action String, user String, amount Int64')"
    return count(
        "json",
        f"--by {key} {arguments}",
        f"select {key}, count(*), {duckdb_columns} from {duck} group by 1 order by 1",
        f"select {key}, count(), {clickhouse_columns} from {house} group by 1 order by 1",
    )


def count_lines(kind: str, arguments: str, duckdb_key: str, clickhouse_key: str) -> Case:
    return count(
        kind,
        arguments,
        f"select {duckdb_key}, count(*) from {DUCK_LINES} group by all order by all",
        f"select {clickhouse_key}, count() from {CH_LINES} group by all order by all",
    )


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
    "count, json, min and max": count_json(
        "page", "--min amount --max amount", *["min(amount), max(amount)"] * 2
    ),
    "count, json, p99": count_json(
        "action", "--p99 amount", "quantile_disc(amount, 0.99)", "quantileExact(0.99)(amount)"
    ),
    "count, json, distinct": count_json(
        "action", "--distinct user", 'count(distinct "user")', "uniqExact(user)"
    ),
    "count, csv, sum by hour": count(
        "csv",
        "--by time:hour --sum amount",
        "select left(time, 13), count(*), sum(amount) from read_csv('in', types={time: 'text'})"
        " group by 1 order by 1",
        "select left(time, 13), count(), sum(amount)"
        " from file('in', 'CSVWithNames', 'time String, amount Int64') group by 1 order by 1",
    ),
    "count, logfmt": count_lines(
        "logfmt",
        "--by level",
        "split_part(line, ' ', 2)[7:]",
        "substr(splitByChar(' ', line, 2)[2], 7)",
    ),
    "count, syslog": count_lines(
        "syslog",
        "--by host",
        "split_part(line[17:], ' ', 1)",
        "splitByChar(' ', substr(line, 17), 1)[1]",
    ),
    "count, log": count_lines(
        "app",
        "--by time:minute,level",
        "left(line, 16), split_part(line, ' ', 3)",
        "left(line, 16), splitByChar(' ', line, 3)[3]",
    ),
    "count, access, filter": count(
        "access",
        "--by ip --where 'status>=500' --top 10",
        f"select split_part(line, ' ', 1), count(*) from {DUCK_LINES}"
        " where split_part(line, ' ', 9)::int >= 500 group by 1 order by 2 desc, 1 limit 10",
        f"with splitByChar(' ', line, 9) as f select f[1], count() from {CH_LINES}"
        " where toInt32(f[9]) >= 500 group by 1 order by 2 desc, 1 limit 10",
    ),
    "count, regex": count_lines(
        "access",
        """--regex '" (?<code>[0-9]+) ' --by code""",
        """regexp_extract(line, '" ([0-9]+) ', 1)""",
        """extract(line, '" ([0-9]+) ')""",
    ),
    "count, short lines, top 10": count(
        "events",
        "--by 1 --top 10",
        f"select u, count(*) from {DUCK_EVENTS} group by 1 order by 2 desc, 1 limit 10",
        f"select u, count() from {CH_EVENTS} group by 1 order by 2 desc, 1 limit 10",
    ),
    "count, short lines, distinct": count(
        "events",
        "--distinct 1",
        f"select count(*), count(distinct u) from {DUCK_EVENTS}",
        f"select count(), uniqExact(u) from {CH_EVENTS}",
    ),
    "count one gzip file": verb(
        "gzip",
        "count --by status",
        clickhouse(
            "select splitByChar(' ', line, 9)[9], count()"
            " from file('in', 'LineAsString', 'line String', 'gzip') group by 1 order by 1"
        ),
    ),
    "cat --fields": verb("access", "cat --fields 1,7", """mawk '{ print $1 "\\t" $7 }' in >out"""),
    **{
        f"cat {tool}": verb(tool, "cat", f"{tool} -dc <in >out") for tool in ("gzip", "zstd", "lz4")
    },
    **{
        f"cat --codec {codec}": Case(
            "access",
            f'"$KWAY" cat --codec {codec} {LIMITS} in -o out',
            (f"{tool} <in >out",) if tool else (),
            is_compared=False,
        )
        for codec, tool in COMPRESSORS.items()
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


def cell(bench: Workbench, case: Case, megabytes: int, has_peers: bool, turns: int) -> str | None:
    """kway's time and its speed over the fastest peer, or None for a fault."""
    commands = {"kway": case.kway} | {peer: peer for peer in case.peers if has_peers}
    source = dataset(bench, case.input, megabytes)
    timings = race(bench, commands, source, True, turns, SLOWEST_RETRIED)
    ours = timings.pop("kway")
    theirs = [timing for timing in timings.values() if timing]
    if ours is None or (case.is_compared and any(it.answer != ours.answer for it in theirs)):
        return None
    speedup = f" ({min(it.seconds for it in theirs) / ours.seconds:.1f}x)" if theirs else ""
    return seconds_text(ours.seconds) + speedup


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help="parts of names (default: all)")
    add("--mb", default="1,100,2000", help="sizes, comma-separated (default: %(default)s)")
    add("--alone", action="store_true", help="time kway only")
    add("--runs", type=int, default=3, help="turns for each tool (default: %(default)s)")
    add("--cache", type=Path, metavar="DIR", default=default_cache(), help="for peers and inputs")
    args = parser.parse_args()
    sizes = [int(size) for size in args.mb.split(",")]
    bench = Workbench(args.cache, [] if args.alone else ["gnu", "duckdb", "clickhouse"], None)
    build("--example", "sessions")
    bench.environment["EXAMPLES"] = str(build("--example", "word_count").parent)

    print(f"| Job | {' | '.join(map(size_text, sizes))} |\n|---|{'--:|' * len(sizes)}")
    has_fault = False
    for name, case in CASES.items():
        if any(part in name for part in args.cases or [""]):
            cells = [cell(bench, case, mb, not args.alone, args.runs) for mb in sizes]
            has_fault |= None in cells
            print(f"| {name} | {' | '.join(text or 'FAULT' for text in cells)} |", flush=True)
    return 1 if has_fault else 0


if __name__ == "__main__":
    sys.exit(main())
