#!/usr/bin/env bash
# Runs the verbs on the inputs that are worst for memory, and prints each one's peak resident MiB.
# A job must finish within --memory, or be refused with a size and then finish within that.
#
#   tests/limits.sh [PATTERN]     only the shapes whose names match
#   tests/limits.sh --quick       the shapes that take seconds, in 32 MiB
#
# $BUDGETS lists the limits in MiB (default "32 256"), and $BIN names a finished build.
# It needs GNU time, zstd, xz and gzip, and about 2 GB in $TMPDIR.
set -euo pipefail
cd "$(dirname "$0")/.."
if [ -z "${BIN:-}" ]; then
  cargo build --quiet --release --bin kway --example generate
  BIN=${CARGO_TARGET_DIR:-target}/release
fi
BIN=$(cd "$BIN" && pwd)
export PATH=$BIN:$BIN/examples:$PATH LC_ALL=C
pattern=${1:-.}
if [ "$pattern" = --quick ]; then
  pattern='empty_lines|long_records|equal_keys|distinct_keys|wide_records|^codecs|huge_memory|joins|lookups|groups|parquet'
  BUDGETS=${BUDGETS:-32}
fi
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

# Runs `kway ARGS` in $1 MiB, with the file $piped on a pipe. Sets `peak` to the KiB that it took.
attempt() {
  local memory=$1 status=0
  shift
  rm -rf out stats
  command time -f %M -o peak kway "$@" --memory "${memory}M" --stats-file stats \
    < <(cat "${piped:-/dev/null}") >/dev/null 2>said || status=$?
  peak=$(tail -n 1 peak)
  return $status
}

# Prints one cell of the table: the peak, after the size that a refusal asked for if there was one.
cell() {
  local memory=$budget note='' peak
  if ! attempt "$memory" "$@" && ((peak <= memory * 1024)); then
    memory=$(sed -n 's/.*--memory to \([0-9]*\)M.*/\1/p' said)
    note="needs ${memory:-?}: "
    [ -z "$memory" ] || attempt "$memory" "$@" || true
  fi
  if ! grep -qs "\"records_in\": $records," stats || ((peak > memory * 1024)); then
    note="FAILED $note"
    { echo "$title, $budget MiB: kway $*: peak $peak KiB" && cat said; } >>failures
  fi
  printf ' %s%d |' "$note" $(((peak + 1023) / 1024))
}

# row TITLE RECORDS OPTION...: every verb, on an input of so many records. Files are named by the
# field $name_by, and sorted and counted by the first. $copying adds options that copy records.
row() {
  local title=$1 records=$2
  shift 2
  printf '| %s | %s |' "$title" "$budget"
  cell sort ${copying:+-u -k1,1} "$@"
  cell sort --by 1 ${copying:+-u} "$@"
  cell count --by 1 ${copying:+--top 3 --distinct 1} "$@"
  if [[ $* == *--partitions* ]]; then
    printf ' | | |'
  else
    cell split --by "${name_by:-99}" -O out "$@"
    cell split --by "${name_by:-99}" --sort-by 1 -O out "$@"
    cell cat ${copying:+--fields 1} "$@"
  fi
  echo
}

# Lines of 100 bytes with distinct keys, so many times the budget.
distinct() {
  generate tera $((budget * $1)) >in
  records=$(wc -l <in)
}

empty_lines() {
  head -c $((budget << 17)) /dev/zero | tr '\0' '\n' >in
  row 'empty lines' $((budget << 17)) in
}

long_records() {
  local line
  head -c $(((budget << 17) - 64)) <(base64 -w0 /dev/urandom) >long
  for line in $(seq 20); do
    printf %s $((line * 7 % 20)) && cat long && echo && seq 1000
  done >in
  row 'records near the limit in every run' 20020 in
  piped=in row 'the same from a pipe, on 64 threads' 20020 --threads 64
  copying=1 row 'the same with -u, --top, --distinct or --fields' 20020 in --threads 64
  row 'the same in 3 partitions' 20020 in --threads 64 --partitions 3 -O out
}

wide_records() {
  local file
  mkdir -p wide
  { seq -s, -f c%g 30000 && seq -s, 30000 && seq -s, 30000; } >wide/1.csv
  for file in $(seq 2 32); do cp wide/1.csv "wide/$file.csv"; done
  row '30,000 columns, on 64 threads' 64 wide --where c9=9 --threads 64
}

equal_keys() {
  head -n $((budget << 16)) <(yes 'the same line again') >in
  row 'all keys equal' $((budget << 16)) in
}

distinct_keys() {
  distinct 2
  row 'all keys distinct' "$records" in
  row '64 threads' "$records" in --threads 64
  row '64 threads, zstd runs of 256 KiB' "$records" in --threads 64 --spill-size 256K --spill-codec zstd
}

partitions() {
  distinct 2
  row '10,000 partitions' "$records" in --partitions 10000 -O out
}

many_inputs() {
  [ -d many ] || (mkdir many && seq 100000 | split -l 1 -a 4 - many/)
  row '100,000 inputs' 100000 many
}

many_names() {
  seq $((budget << 15)) | awk '{ print $1, $1 % 100000 }' >in
  name_by=2 row '100,000 names' $((budget << 15)) in
}

bomb() {
  head -n 100000 <(yes "$(printf %0999d 0)") >in
  zstd -qf in
  for _ in $(seq 20); do cat in.zst; done >bomb.zst
  row "$(($(wc -c <bomb.zst) / 1000)) KB that inflate to 2 GB" 2000000 bomb.zst
}

windows() {
  generate tera 150 >in
  records=$(wc -l <in)
  [ -f long.zst ] || zstd -q -1 --long=27 <in >long.zst
  row 'a zstd window of 128 MiB' "$records" long.zst
  piped=long.zst row 'the same from a pipe' "$records"
  head -n 1000000 <(yes "$(printf %099d 0)") | xz -T1 --lzma2=preset=0,dict=64MiB >large.xz
  row 'three xz windows of 64 MiB, on 64 threads' 3000000 large.xz large.xz large.xz --threads 64
}

codecs() {
  local codec
  distinct 1
  for codec in zstd lz4 gzip lzo deflate hadoop-lz4 hadoop-snappy; do
    row "$codec output, on 64 threads" "$records" in --codec $codec --threads 64
  done
}

slow_codecs() {
  local codec
  head -n 100000 <(generate tera 10) >in
  for codec in bzip2 xz xz:9 zstd:19; do
    row "$codec output, on 64 threads" 100000 in --codec $codec --threads 64
  done
}

huge_memory() {
  seq 100000 >in
  budget=$((budget << 20)) row 'a limit far past the machine' 100000 in --threads 64
}

# job TITLE RECORDS ARGS...: a row of the second table, for one command.
job() {
  local title=$1 records=$2
  shift 2
  printf '| %s | %s |' "$title" "$budget"
  cell "$@"
  echo
}

# refused TITLE WORDS ARGS...: the same for a job that must end with these words, within the limit.
refused() {
  local title=$1 words=$2 note=refused peak
  shift 2
  if attempt "$budget" "$@" || ! grep -q "$words" said || ((peak > budget * 1024)); then
    note=FAILED
    { echo "$title, $budget MiB: kway $*: peak $peak KiB" && cat said; } >>failures
  fi
  echo "| $title | $budget | $note: $(((peak + 1023) / 1024)) |"
}

# A CSV of about twice the budget.
visits() {
  records=$((budget << 14))
  seq "$records" | awk 'BEGIN { print "id,same,time,note" }
    { printf "%d,x,%d,%0100d\n", $1 * 7919 % 2147483647, 1700000000 + $1 * 61 % 9999991, $1 }' >in.csv
}

joins() {
  visits
  head -n 4 in.csv >few.csv
  job 'join, all keys distinct' $((2 * records)) join --on id in.csv --with in.csv
  job 'the same on 64 threads' $((2 * records)) join --on id in.csv --with in.csv --how full --threads 64
  job 'join, one key for all of the right' $((records + 3)) join --on same few.csv --with in.csv
  job 'join, one key for all of the left' $((records + 3)) join --on same in.csv --with few.csv
}

lookups() {
  visits
  head -n $((records / 16)) in.csv >table.csv
  job '--lookup of an eighth of the limit' "$records" count --lookup table.csv --on id --by lookup.note in.csv
  refused '--lookup of twice the limit' 'kway join' cat --lookup in.csv --on id --fields lookup.note in.csv
}

groups() {
  visits
  job 'sort --per, all groups distinct' "$records" sort --by time --limit 2 --per id in.csv --threads 64
  job 'sort --per, one large group' "$records" sort --by time --limit "$records" --per same in.csv
  job 'count --per, all groups distinct' "$records" count --by id,note --top 2 --per id in.csv --threads 64
  job 'count --session, one large group' "$records" count --by same --session 1s in.csv --threads 64
  job 'count --session, all groups distinct' "$records" count --by id --session 1s --distinct note in.csv
}

parquet() {
  visits
  job 'Parquet out, on 64 threads' "$records" cat in.csv --parquet -o out --threads 64
  job 'Parquet out of a sort' "$records" sort --by note in.csv --parquet -o out
  job 'Parquet out to 2,000 names' "$records" split --let 'part=id % 2000' --name '{part}.parquet' in.csv -O out
  kway cat in.csv -o in.parquet
  job 'Parquet in, on 64 threads' "$records" count --by note in.parquet --threads 64
  job 'Parquet in, as whole rows' "$records" sort --by time in.parquet
}

run_shapes() {
  for shape; do
    [[ $shape =~ $pattern ]] || continue
    for budget in ${BUDGETS:-32 256}; do $shape; done
  done
}

echo '| Shape | Limit | sort | sort --by | count | split | split --sort-by | cat |'
echo '|---|--:|--:|--:|--:|--:|--:|--:|'
run_shapes empty_lines long_records wide_records equal_keys distinct_keys partitions many_inputs \
  many_names bomb windows codecs slow_codecs huge_memory
echo
echo '| Job | Limit | Peak |'
echo '|---|--:|--:|'
run_shapes joins lookups groups parquet
if [ -e failures ]; then
  cat failures >&2
  exit 1
fi
