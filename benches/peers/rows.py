"""The benchmark's rows: one job each, spelled for kway and for every peer.

A command runs under bash in a scratch folder. It reads `in`, spills to `tmp`, and writes the
file or folder `out`. `workbench.py` sets the variables that name the tools.
"""

from dataclasses import dataclass
from shlex import quote

MEMORY_MIB = 256


@dataclass(frozen=True)
class Row:
    title: str
    input: str  # a kind of datasets/generate.rs; KIND.gz is that text as eight gzip files
    kway: str
    peers: dict[str, str]
    target: float = 2  # the fastest peer's time over kway's
    megabytes: int | None = None  # a fixed size, in place of --mb
    is_ordered: bool = True  # False: `out` is a folder, compared as a bag of lines


def kway(verb: str, options: str = "", output: str = "-o") -> str:
    limits = f"--memory {MEMORY_MIB}M --threads $THREADS --spill-dir tmp"
    return f'"$KWAY" {verb} {limits} {options} in {output} out'


def duckdb(query: str, options: str = "", memory: str = "1GiB") -> str:
    """DuckDB gets more memory than kway: 256 MiB fails on several rows, and 1 GiB on two."""
    csv = f"format csv, header false, quote '', escape '', delim '\t'{options}"
    sql = f"set memory_limit='{memory}'; set temp_directory='tmp'; copy ({query}) to 'out' ({csv})"
    return f'"$VENV/duckdb" -cmd "set threads=$THREADS" -c {quote(sql)}'


def clickhouse(query: str) -> str:
    """ClickHouse has no memory limit, only the spill thresholds at which it ran fastest."""
    sql = (
        f"insert into function file('out', 'TSVRaw') {query}"
        " settings max_threads=%s, storage_file_read_method='pread',"
        " max_bytes_before_external_sort='128Mi', max_bytes_ratio_before_external_sort=0,"
        " max_bytes_before_external_group_by='256Mi', max_bytes_ratio_before_external_group_by=0"
    )
    program = "import chdb, sys; chdb.query(sys.argv[1] % sys.argv[2])"
    return f'"$VENV/python" -c {quote(program)} {quote(sql)} $THREADS'


def polars(frame: str) -> str:
    """Polars runs its streaming engine with no memory limit."""
    program = (
        "import polars as pl; "
        "text = lambda sep, **more:"
        " pl.scan_csv('in', has_header=False, separator=sep, quote_char=None, **more); "
        "lines = lambda: text('\\x01').select(line=pl.first()); "
        f"{frame}.sink_csv('out', separator='\\t', include_header=False, quote_style='never')"
    )
    return f'POLARS_MAX_THREADS=$THREADS "$VENV/python" -c {quote(program)}'


def duck_text(columns: str, delimiter: str, path: str = "in") -> str:
    plain = "quote='', escape='', header=false, auto_detect=false"
    return f"read_csv('{path}', columns={{{columns}}}, delim={delimiter}, {plain})"


GNU = f'"$SORT" -S {MEMORY_MIB}M --parallel=$THREADS -T tmp'
DUCK_LINES = duck_text("line: 'varchar'", "chr(1)")
DUCK_GZ_LINES = duck_text("line: 'varchar'", "chr(1)", "in/*.gz")
DUCK_EVENTS = duck_text("u: 'varchar', t: 'bigint', amount: 'bigint', action: 'varchar'", "chr(9)")
CH_LINES = "file('in', 'LineAsString')"
CH_EVENTS = "file('in', 'TSV', 'u String, t Int64, amount Int64, action String')"
PATH_AND_ONE = """mawk '{ print $7 "\t1" }'"""
SUM_BY_KEY = (
    "mawk -F'\t' '$1 != k { if (NR > 1) print k FS n; k = $1; n = 0 }"
    " { n += $2 } END { if (NR) print k FS n }'"
)


def line_sort(title: str, kind: str) -> Row:
    peers = {
        "gnu": f"{GNU} in -o out",
        "duckdb": duckdb(f"from {DUCK_LINES} order by line"),
        "clickhouse": clickhouse(f"select line from {CH_LINES} order by line"),
    }
    return Row(title, kind, kway("sort"), peers)


ROWS = {
    "sort-access": line_sort("Sort an access log", "access"),
    "sort-tera": line_sort("Sort random 100-byte lines", "tera"),
    "sort-app": line_sort("Sort 16 hosts' logs by time", "app"),
    "sort-keys": Row(
        "Sort by a number, then a name",
        "events",
        kway("sort", "-t '\t' -k3,3nr -k1,1"),
        {
            "gnu": f"{GNU} -t '\t' -k3,3nr -k1,1 in -o out",
            "duckdb": duckdb(f"from {DUCK_EVENTS} order by amount desc, u, t, action"),
            "clickhouse": clickhouse(
                f"select * from {CH_EVENTS} order by amount desc, u, t, action"
            ),
        },
        target=3,
    ),
    "sort-small": Row(
        "Sort a small file",
        "access",
        '"$KWAY" sort in -o out',
        {"gnu": '"$SORT" in -o out'},
        target=1,
        megabytes=2,
    ),
    "count-words": Row(
        "Count words",
        "words",
        kway("count", "--words"),
        {
            "duckdb": duckdb(
                "select w, count(*) from"
                f" (select unnest(string_split(line, ' ')) w from {DUCK_LINES})"
                " group by w order by w"
            ),
            "clickhouse": clickhouse(
                f"select arrayJoin(splitByChar(' ', line)) w, count() from {CH_LINES}"
                " group by w order by w"
            ),
            "polars": polars(
                "lines().select(pl.col('line').str.split(' ').explode())"
                ".group_by('line').len().sort('line')"
            ),
        },
        target=3,
    ),
    "count-users": Row(
        "Sum by user, past memory",
        "events",
        kway("count", "-t '\t' --by 1 --sum 3"),
        {
            "duckdb": duckdb(
                f"select u, count(*), sum(amount) from {DUCK_EVENTS} group by u order by u",
                memory="4GiB",
            ),
            "clickhouse": clickhouse(
                f"select u, count(), sum(amount) from {CH_EVENTS} group by u order by u"
            ),
            "polars": polars(
                "text('\\t').select(u=pl.nth(0), a=pl.nth(2))"
                ".group_by('u').agg(pl.len(), pl.sum('a')).sort('u')"
            ),
        },
    ),
    "count-paths": Row(
        "Count requests by path",
        "access",
        kway("count", "--format access --by path"),
        {
            "duckdb": duckdb(
                f"select split_part(line, ' ', 7) p, count(*) from {DUCK_LINES}"
                " group by p order by p"
            ),
            "clickhouse": clickhouse(
                f"select splitByChar(' ', line, 8)[7] p, count() from {CH_LINES}"
                " group by p order by p"
            ),
            "polars": polars(
                "text(' ', truncate_ragged_lines=True, infer_schema=False)"
                ".select(p=pl.nth(6)).group_by('p').len().sort('p')"
            ),
        },
    ),
    "count-json": Row(
        "Sum a field of JSON Lines",
        "json",
        kway("count", "--format json --by page --sum amount"),
        {
            "duckdb": duckdb(
                "select page, count(*), sum(amount)"
                " from read_ndjson('in', columns={page: 'varchar', amount: 'bigint'})"
                " group by page order by page"
            ),
            "clickhouse": clickhouse(
                "select page, count(), sum(amount)"
                " from file('in', 'JSONEachRow', 'page String, amount Int64')"
                " group by page order by page"
            ),
            "polars": polars(
                "pl.scan_ndjson('in').group_by('page').agg(pl.len(), pl.sum('amount')).sort('page')"
            ),
        },
    ),
    "count-gzip": Row(
        "Sum by status in gzipped logs",
        "access.gz",
        kway("count", "--format access --by status --sum bytes"),
        {
            "duckdb": duckdb(
                "select split_part(line, ' ', 9) s, count(*),"
                f" sum(split_part(line, ' ', 10)::bigint) from {DUCK_GZ_LINES}"
                " group by s order by s"
            ),
            "clickhouse": clickhouse(
                "with splitByChar(' ', line, 11) as f select f[9] s, count(), sum(toInt64(f[10]))"
                " from file('in/*.gz', 'LineAsString') group by s order by s"
            ),
        },
    ),
    "split-zstd": Row(
        "Split into zstd files by status",
        "access",
        kway("split", "--format access --by status --codec zstd", output="-O"),
        {
            "duckdb": duckdb(
                f"select line, split_part(line, ' ', 9) s from {DUCK_LINES}",
                ", partition_by s, compression zstd",
                memory="4GiB",
            ),
            "mawk": """mkdir out && mawk '{ print | ("zstd -q -o out/" $9 ".zst") }' in""",
        },
        is_ordered=False,
    ),
    "run-scripts": Row(
        "Map and reduce with awk",
        "access",
        kway("run", f"--map {quote(PATH_AND_ONE)} --reduce {quote(SUM_BY_KEY)}"),
        {"gnu": f"{PATH_AND_ONE} in | {GNU} | {SUM_BY_KEY} > out"},
    ),
}
