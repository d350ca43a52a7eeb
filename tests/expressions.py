#!/usr/bin/env python3
"""Compares `kway cat --let` with DuckDB on seeded random expressions.

usage: expressions.py KWAY [ROUNDS] [SEED]        (needs: pip install duckdb)

Both get the same text. The expressions are well typed, and stay clear of the differences that
docs/computing.md lists. One that DuckDB refuses, as it does where its integers overflow, is passed
over.
"""

import json
import random
import subprocess
import sys
import tempfile
from decimal import Decimal
from pathlib import Path

import duckdb

ROWS = 150
EXPRESSIONS_PER_ROUND = 40
ZONES = ["UTC", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe"]
COLUMNS = {
    "i": "BIGINT",
    "j": "BIGINT",
    "d": "DECIMAL(18,3)",
    "s": "VARCHAR",
    "u": "VARCHAR",
    "t": "VARCHAR",
    "b": "BOOLEAN",
}
PIECES = [
    "a",
    "b",
    "ab",
    "B",
    "/",
    "/",
    " ",
    "é",
    "ß",
    "Σ",
    "日",
    "%20",
    "%",
    "_",
    "7",
    "42",
    ".",
]

# What each type can be made of. In braces are the types of the parts, and the leaves have none.
LEAVES = {
    "int": ["i", "j", "{small}", "{small}", "null::int"],
    "num": ["d", "i", "1.5", "-0.25", "2.345", "100"],
    "text": ["s", "u", "{word}", "null::varchar"],
    "bool": ["b", "true", "false", "null::boolean"],
    "time": ["t::timestamptz"],
}
FORMS = {
    "int": [
        "({int} + {int})",
        "({int} - {int} * {int})",
        "({int} - {int} - {int})",
        "({int} % nullif({int}, 0))",
        "({int} // nullif({int}, 0))",
        "(- {int})",
        "abs({int})",
        "length({text})",
        "({num})::bigint",
        "coalesce({int}, {int}, {int})",
        "nullif({int}, {int})",
        "greatest({int}, {int}, {int})",
        "case when {bool} then {int} when {bool} then {int} end",
        "case {int} when {int} then {int} else {int} end",
        "hour({time})",
        "isodow({time})",
        "year({time}) + month({time}) + day({time}) + minute({time})",
        "epoch_ms({time})",
    ],
    "num": [
        "{int}",
        "({num} + {num})",
        "({num} - {num} * {num})",
        "({num} % nullif({num}, 0))",
        "abs({num})",
        "round({num})",
        "round({num}, {small})",
        "floor({num} + 0.0)",
        "ceil({num} + 0.0)",
        "least({num}, {num})",
        "coalesce({num}, {num})",
        "case when {bool} then {num} else {num} end",
    ],
    "text": [
        "({text} || {text})",
        "({text} || {int} + {int})",
        "concat({text}, {int}, {text})",
        "lower({text})",
        "upper({text})",
        "trim({text})",
        "trim({text}, {text})",
        "ltrim({text}, {word})",
        "rtrim({text})",
        "substr({text}, {small})",
        "substr({text}, {small}, {small})",
        "substr({text}, j, {small})",
        "replace({text}, {word}, {text})",
        "split_part({text}, '/', {small})",
        "split_part({text}, {word}, j)",
        "regexp_extract({text}, {regex})",
        "regexp_extract({text}, {regex}, 1)",
        "regexp_replace({text}, {regex}, '<\\1\\0>')",
        "regexp_replace({text}, {regex}, '-', 'gi')",
        "url_decode({text})",
        "sha256({text})",
        "strftime({time}, {format})",
        "coalesce({text}, {text})",
        "nullif({text}, {text})",
        "greatest({text}, {text})",
        "if({bool}, {text}, {text})",
        "({int})::varchar",
    ],
    "bool": [
        "({num} {order} {num})",
        "({text} {order} {text})",
        "({time} {order} '2026-03-08 07:00:00Z')",
        "({bool} and {bool} or not {bool})",
        "({bool} or {bool} and {bool})",
        "(not {int} = {int})",
        "({int} in ({int}, {int}, {small}))",
        "({text} not in ({word}, {text}))",
        "({num} between {num} and {num})",
        "({text} not between {text} and {text})",
        "({text} like {like})",
        "({text} not ilike {like} escape '/')",
        "({text} is null)",
        "({num} is not null)",
        "({bool} is not true)",
        "({int} is distinct from {int})",
        "starts_with({text}, {text})",
        "ends_with({text}, {word})",
        "contains({text}, {text})",
        "contains({text}, {word})",
        "regexp_matches({text}, {regex})",
    ],
    "time": [
        "({time} + interval 90 minute)",
        "greatest({time}, {time})",
        "coalesce({time}, {time})",
    ],
    # DuckDB has these as floats, so nothing is made of them.
    "float": ["{num} / nullif({num}, 0)", "epoch({time})", "epoch({time} - {time})"],
}
REGEXES = [
    r"(\d+)",
    r"(\w*)",
    r"^(.)",
    r"(a|b)+/?",
    r"\b(\S)",
    r"([^/]*)$",
    r"(x)?b",
    r"(\s|\W)",
]
FORMATS = [
    "%Y-%m-%d %H:%M:%S",
    "%a %-d %b %y %I%p",
    "%j %U %W %G-%V %u %w",
    "%g %f %z %%",
    "%c %x",
]


class Maker:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)

    def text(self, most: int) -> str:
        return "".join(self.random.choices(PIECES, k=self.random.randint(0, most)))

    def row(self) -> str:
        draw = self.random
        stamp = f"2026-{draw.choice(['03-08', '04-04', '11-01', '01-01'])}T{draw.randrange(24):02}"
        values = {
            "i": str(draw.randint(-9, 9) * draw.choice([1, 1, 137, 10**9])),
            "j": str(draw.randint(-4, 6)),
            "d": str(Decimal(draw.randint(-9999, 9999)) / draw.choice([2, 1000])),
            "s": json.dumps(
                self.text(draw.choice([4, 8, 50])) + "a", ensure_ascii=False
            ),
            "u": json.dumps("b" + self.text(2)),
            "t": f'"{stamp}:{draw.randrange(60):02}:07.{draw.randrange(10**6):06}Z"',
            "b": draw.choice(["true", "false"]),
        }
        pairs = (
            f'"{name}":{value}' for name, value in values.items() if draw.random() < 0.9
        )
        return "{" + ",".join(pairs) + "}\n"

    def expression(self, kind: str, depth: int) -> str:
        draw = self.random
        tokens = {
            "small": lambda: f"({draw.randint(-3, 5)})",
            "word": lambda: f"'{self.text(2)}'",
            "like": lambda: (
                f"'{draw.choice(['', '%'])}{self.text(3)}{draw.choice('a%')}'"
            ),
            "regex": lambda: f"'{draw.choice(REGEXES)}'",
            "format": lambda: f"'{draw.choice(FORMATS)}'",
            "order": lambda: draw.choice(["=", "!=", "<>", "<", "<=", ">", ">="]),
        }
        if kind in tokens:
            return tokens[kind]()
        is_leaf = kind in LEAVES and (depth <= 0 or draw.random() < 0.15)
        first, *rest = draw.choice(LEAVES[kind] if is_leaf else FORMS[kind]).split("{")
        parts = (part.split("}") for part in rest)
        return first + "".join(
            self.expression(inner, depth - 1) + after for inner, after in parts
        )


def agrees(ours: object, theirs: object) -> bool:
    if isinstance(theirs, float):
        return isinstance(ours, int | Decimal) and abs(
            float(ours) - theirs
        ) <= 1e-12 * abs(theirs)
    # Empty text is no value once it is a field.
    return ours == (None if theirs == "" else theirs) and (ours is True) == (
        theirs is True
    )


def compare(kway: str, seed: int, path: Path) -> tuple[int, int]:
    """Prints what differs in one round, and returns how many were compared and how many differ."""
    maker, zone = Maker(seed), ZONES[seed % len(ZONES)]
    rows = [maker.row() for _ in range(ROWS)]
    path.write_text("".join(rows), encoding="utf-8")
    database = duckdb.connect(config={"threads": 1})
    database.execute(f"set timezone = '{zone}'")
    database.execute(
        f"create table rows as from read_json(?, columns = {COLUMNS})", [str(path)]
    )
    wanted: dict[str, list[object]] = {}
    for _ in range(EXPRESSIONS_PER_ROUND):
        kind = maker.random.choice(
            ["int", "num", "text", "text", "bool", "bool", "float"]
        )
        expression = maker.expression(kind, maker.random.randint(1, 4))
        try:
            results = database.execute(f"select {expression} from rows").fetchall()
        except duckdb.Error:
            continue
        wanted[expression] = [result[0] for result in results]
    names = [f"x{index}" for index in range(len(wanted))]
    command = [
        kway,
        "cat",
        "--json",
        "--timezone",
        zone,
        "--fields",
        ",".join(names),
        str(path),
    ]
    command += [
        f"--let={name}={expression}"
        for name, expression in zip(names, wanted, strict=True)
    ]
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    results_of_rows = [
        json.loads(line, parse_float=Decimal) for line in output.splitlines()
    ]
    differing = 0
    for name, (expression, values) in zip(names, wanted.items(), strict=True):
        for row, result, theirs in zip(rows, results_of_rows, values, strict=True):
            if not agrees(result.get(name), theirs):
                print(f"seed {seed}, {zone}: {expression}\n  on {row}", end="")
                print(f"  kway has {result.get(name)!r}, DuckDB {theirs!r}")
                differing += 1
                break
    return len(wanted), differing


def main(kway: str, rounds: str = "50", seed: str = "1") -> int:
    with tempfile.TemporaryDirectory() as folder:
        seeds = range(int(seed), int(seed) + int(rounds))
        counts = [compare(kway, each, Path(folder) / "rows.jsonl") for each in seeds]
    compared, differing = (sum(column) for column in zip(*counts, strict=True))
    made = len(seeds) * EXPRESSIONS_PER_ROUND
    print(f"{differing} of {compared} expressions differ; DuckDB took those of {made}")
    return int(differing > 0 or compared < made * 0.7)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if 2 <= len(sys.argv) <= 4 else __doc__)
