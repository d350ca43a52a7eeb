#!/usr/bin/env bash
# Sends more data than the machine has memory through `sort` and `count` in 256 MiB, from a pipe
# and into one, and checks order and content. Only the runs touch the disk, in $TMPDIR or /var/tmp.
#
#   tests/past_ram.sh [GIGABYTES...]     default: 3 30
#
# It fails on a wrong answer, on passing the memory limit, on spilling more than the input's size,
# and if a gigabyte takes over 1.5 times as long as at the first size. $BIN names a finished build.
set -euo pipefail
cd "$(dirname "$0")/.."
if [ -z "${BIN:-}" ]; then
  cargo build --quiet --release --bin kway --example generate --example digest
  BIN=${CARGO_TARGET_DIR:-target}/release
fi
PATH=$BIN:$BIN/examples:$PATH
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
(($#)) || set -- 3 30

# check GIGABYTES INPUT_DIGEST OUTPUT_DIGEST VERB...
check() {
  local gigabytes=$1 before=$2 after=$3
  shift 3
  generate tera $((gigabytes * 1000)) | digest "$before" 2>"$work/before" |
    kway "$@" --quiet --memory 256M --stats-file "$work/stats" |
    digest "$after" 2>"$work/after" || true
  if ! cmp -s "$work/before" "$work/after"; then
    echo "$1 of $gigabytes GB: in went $(<"$work/before"), out came $(<"$work/after")" >&2
    exit 1
  fi
  python3 - "$1" "$gigabytes" "$work" <<'PYTHON'
import json, pathlib, sys

verb, gigabytes, work = sys.argv[1], int(sys.argv[2]), pathlib.Path(sys.argv[3])
stats = json.loads((work / "stats").read_text())
pace = sum(stats["seconds"].values()) / gigabytes
first = work / f"pace of {verb}"
if not first.exists():
    first.write_text(str(pace))
slowdown = pace / float(first.read_text())
memory = stats["peak_memory_bytes"] / 2**20
spill = stats["peak_spill_bytes"] / stats["bytes_in"]
print(
    f"| {verb} | {gigabytes} GB | {stats['records_out']:,} | {pace:.2f} | {slowdown:.2f} |",
    f"{memory:.0f} MiB | {spill:.0%} | {stats['runs']} | {stats['merge_passes']} |",
)
sys.exit(slowdown > 1.5 or memory > 256 or spill > 1)
PYTHON
}

echo '| Verb | Input | Rows out | Seconds per GB | Against the first size | Peak memory | Peak spill, of the input | Runs | Merge passes |'
echo '|---|--:|--:|--:|--:|--:|--:|--:|--:|'
status=0
for gigabytes; do check "$gigabytes" lines sorted sort || status=1; done
for gigabytes; do check "$gigabytes" first-words counted count --by 1 || status=1; done
exit $status
