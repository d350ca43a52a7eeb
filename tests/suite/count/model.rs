//! Seeded records, and what a count of them gives when it is worked out plainly in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use super::decimal;
use crate::harness::Scratch;

/// Numbers are in units of 10^-`SCALE`.
const SCALE: usize = 8;
const ONE: i128 = 10i128.pow(SCALE as u32);

const ENGINES: [&str; 2] = [
    "--threads 1",
    "--threads 4 --spill-size 16K --merge-factor 4",
];

#[derive(Clone)]
struct Record {
    key: String,
    /// Seconds into 1 March 2026.
    time: Option<u32>,
    number: Option<i128>,
    text: String,
    status: u16,
}

/// `key` makes each record's key.
fn records(seed: u64, count: usize, key: impl Fn(&mut fastrand::Rng) -> String) -> Vec<Record> {
    let rng = &mut fastrand::Rng::with_seed(seed);
    let record = |_| {
        let step = rng
            .choice([ONE, ONE, ONE, ONE / 10, ONE / 1000, 1000, 1])
            .unwrap();
        let size = rng.choice([5, 300, 40_000, 9_000_000, 1 << 70]).unwrap();
        let length = rng.choice([0, 1, 1, 1, 1, 1, 1, 20]).unwrap();
        let length = if rng.u8(..) == 0 { 700 } else { length };
        Record {
            key: key(rng),
            time: (rng.u8(..50) > 0).then(|| rng.u32(..40) * 2000 + rng.u32(..300)),
            number: (rng.u8(..10) > 0).then(|| rng.i128(-size / 4..size) * step),
            text: format!("\x01{}", rng.u8(..40)).repeat(length),
            status: rng.choice([200, 200, 404, 500, 503]).unwrap(),
        }
    };
    (0..count).map(record).collect()
}

/// A few keys that are common, short and long, and many that are rare.
fn mixed_key(rng: &mut fastrand::Rng) -> String {
    match rng.u8(..20) {
        0 => String::new(),
        1..8 => format!("k{}", rng.u8(..3)),
        8..12 => format!("/a/long/path/to/{}", rng.u8(..5)),
        _ => format!("u{}", rng.u16(..600)),
    }
}

fn stamp(time: u32) -> String {
    let (hour, minute, second) = (time / 3600, time / 60 % 60, time % 60);
    format!("2026-03-01T{hour:02}:{minute:02}:{second:02}Z")
}

/// Writes the records as the files `in/0` to `in/2`.
fn scratch_with(records: &[Record]) -> Scratch {
    let scratch = Scratch::new();
    for (index, part) in records.chunks(records.len().div_ceil(3)).enumerate() {
        let mut text = String::from("key,time,n,text,status\n");
        for it in part {
            let time = it.time.map(stamp).unwrap_or_default();
            let number = it.number.map(|it| decimal(it, SCALE)).unwrap_or_default();
            writeln!(text, "{},{time},{number},{},{}", it.key, it.text, it.status).unwrap();
        }
        scratch.write(&format!("in/{index}"), text);
    }
    scratch
}

/// The column that `option` gives for `group`, which is in the order of `--first`.
fn total(option: &str, group: &[&Record]) -> String {
    let mut numbers: Vec<_> = group.iter().filter_map(|it| it.number).collect();
    numbers.sort();
    let printed = |it: Option<&i128>| it.map(|it| decimal(*it, SCALE)).unwrap_or_default();
    let rank = |share: usize| (numbers.len() * share).div_ceil(100).checked_sub(1);
    let mut texts = group.iter().map(|it| &*it.text).filter(|it| !it.is_empty());
    let failed = group.iter().filter(|it| it.status >= 500).count();
    match option {
        "--count-if 'status>=500'" => failed.to_string(),
        "--share 'status>=500'" if group.is_empty() => String::new(),
        "--share 'status>=500'" => {
            let (floor, rest) = (
                failed * 1_000_000 / group.len(),
                failed * 1_000_000 % group.len(),
            );
            let rounded = floor + usize::from(2 * rest + floor % 2 > group.len());
            decimal(rounded as i128, 6)
        }
        "--sum n" => printed(numbers.iter().copied().reduce(|a, b| a + b).as_ref()),
        "--min n" => printed(numbers.first()),
        "--p50 n" => printed(rank(50).map(|it| &numbers[it])),
        "--p99 n" => printed(rank(99).map(|it| &numbers[it])),
        "--distinct text" => BTreeSet::from_iter(texts).len().to_string(),
        "--first text" => texts.next().unwrap_or_default().into(),
        "--last text" => texts.next_back().unwrap_or_default().into(),
        "--last n:num" => printed(group.iter().rev().find_map(|it| it.number.as_ref())),
        _ => panic!("the model has no {option}"),
    }
}

fn row(keys: &[&str], options: &[&str], group: &[&Record]) -> String {
    let keys = keys.iter().map(|it| it.to_string());
    let totals = options.iter().map(|option| total(option, group));
    let cells: Vec<_> = keys
        .chain([group.len().to_string()])
        .chain(totals)
        .collect();
    cells.join("\t") + "\n"
}

fn by_key(records: &[Record]) -> BTreeMap<&str, Vec<&Record>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for record in records {
        groups.entry(&*record.key).or_default().push(record);
    }
    groups
}

const ALL: &[&str] = &[
    "--last text",
    "--count-if 'status>=500'",
    "--p99 n",
    "--sum n",
    "--share 'status>=500'",
    "--distinct text",
    "--first text",
    "--min n",
    "--p50 n",
    "--last n:num",
];

/// With each kind of stream as the first, which counts the rows.
const CHOICES: [&[&str]; 4] = [
    ALL,
    &["--first text", "--last text"],
    &["--last n:num", "--distinct text"],
    &["--share 'status>=500'", "--last text"],
];

/// Checks a count with each engine, of which one must spill.
#[track_caller]
fn check(scratch: &Scratch, options: &str, wanted: &str) {
    let mut most_runs = 0;
    for engine in ENGINES {
        let rows = scratch.run(&format!(
            "kway count {options} {engine} --stats-file stats in"
        ));
        let differing = rows.lines().zip(wanted.lines()).find(|(a, b)| a != b);
        assert_eq!(differing, None, "{options} {engine}");
        assert_eq!(rows.len(), wanted.len(), "{options} {engine}");
        most_runs = most_runs.max(scratch.figure("stats", "runs"));
    }
    assert!(most_runs > 1, "{options} did not spill");
}

#[test]
fn conditions_and_picks_are_exact_in_any_company() {
    let records = records(1, 4000, mixed_key);
    let (scratch, mut groups) = (scratch_with(&records), by_key(&records));
    for sort_by in ["", "--sort-by status:num:desc,time:time"] {
        for options in CHOICES {
            let rows = groups.iter().map(|(key, all)| row(&[key], options, all));
            let options = format!("--by key {} {sort_by}", options.join(" "));
            check(&scratch, &options, &rows.collect::<String>());
        }
        for group in groups.values_mut() {
            group.sort_by_key(|it| (std::cmp::Reverse(it.status), it.time));
        }
    }
}

#[test]
fn groups_that_do_not_repeat_or_have_long_keys_give_the_same_rows() {
    let key = |rng: &mut fastrand::Rng| match rng.u8(..100) {
        0 => "x".repeat(1020 + rng.usize(..8)),
        _ => format!("u{}", rng.u32(..90_000)),
    };
    let records = records(2, 14_000, key);
    let (scratch, groups) = (scratch_with(&records), by_key(&records));
    for options in [&[][..], &["--sum n"], &["--p50 n", "--last text"]] {
        let rows = groups.iter().map(|(key, all)| row(&[key], options, all));
        let options = format!("--by key {}", options.join(" "));
        check(&scratch, &options, &rows.collect::<String>());
    }
}

#[test]
fn a_percentile_of_one_large_group_is_exact() {
    let mut rng = fastrand::Rng::with_seed(3);
    // More than a reducer holds at once, all in one window of whole numbers.
    let number = |_| match rng.u8(..10) {
        0..6 => rng.i128(0..30_000) * 1000,
        6 => 15_000_000,
        _ => rng.i128(0..30_000_000),
    };
    let mut numbers: Vec<_> = (0..200_000).map(number).collect();
    let scratch = Scratch::new();
    let lines = numbers.iter().map(|it| decimal(*it, 3) + "\n");
    scratch.write("in", lines.collect::<String>());
    numbers.sort();
    let [p50, p90, p999] = [500, 900, 999].map(|it| decimal(numbers[200 * it - 1], 3));
    let wanted = format!("200000\t{p50}\t{p90}\t{p999}\n");
    check(&scratch, "--p50 1 --p90 1 --p999 1", &wanted);
}

#[test]
fn sessions_are_exact_with_every_aggregate() {
    let records = records(4, 2500, mixed_key);
    let (scratch, mut groups) = (scratch_with(&records), by_key(&records));
    let sessions = |key: &[&str], group: &mut Vec<&Record>, options: &[&str], by_status: bool| {
        group.sort_by_key(|it| it.time);
        let goes_on = |a: &&Record, b: &&Record| match (a.time, b.time) {
            (Some(a), Some(b)) => b - a <= 1800,
            (a, b) => a == b,
        };
        let rows = group.chunk_by(goes_on).map(|session| {
            let start = session[0].time.map(stamp).unwrap_or_default();
            let mut session = session.to_vec();
            if by_status {
                session.sort_by_key(|it| (it.status, std::ptr::from_ref(*it)));
            }
            row(&[key, &[&start]].concat(), options, &session)
        });
        rows.collect::<String>()
    };
    let choices = [(ALL, false), (ALL, true), (&[], false), (CHOICES[3], false)];
    for (options, by_status) in choices {
        let rows = (groups.iter_mut()).map(|(key, all)| sessions(&[key], all, options, by_status));
        let rows = rows.collect::<String>();
        let sort_by = if by_status { "--sort-by status" } else { "" };
        let options = format!("--by key --session 30m {} {sort_by}", options.join(" "));
        check(&scratch, &options, &rows);
    }
    let rows = sessions(&[], &mut records.iter().collect(), ALL, false);
    check(&scratch, &format!("--session 30m {}", ALL.join(" ")), &rows);
}

#[test]
fn kept_runs_serve_first_and_last_when_a_new_input_comes_before_them() {
    let records = records(5, 2000, mixed_key);
    let (scratch, groups) = (scratch_with(&records), by_key(&records));
    for options in CHOICES {
        let rows = groups.iter().map(|(key, all)| row(&[key], options, all));
        let rows = rows.collect::<String>();
        let count = format!("kway count --by key {} --cache kept", options.join(" "));
        scratch.run(&format!("{count} in/2 in/1"));
        assert!(scratch.run(&format!("{count} in/[012] --stats-file stats")) == rows);
        let kept = scratch.read("in/1").len() + scratch.read("in/2").len();
        let reused = scratch.figure("stats", "bytes_reused");
        assert!(reused > kept as u64 - 100, "{count}");
    }
}

#[test]
fn filled_rows_are_filtered_and_ranked_as_any_others() {
    let records = records(6, 1200, |rng| format!("k{}", rng.u8(..8)));
    let scratch = scratch_with(&records);
    let options = &[
        "--sum n",
        "--count-if 'status>=500'",
        "--share 'status>=500'",
        "--last text",
    ];
    // Each key's rows, as their counts and their text.
    let mut all = Vec::new();
    for (key, group) in by_key(&records) {
        let bucket = |it: &Record| it.time.map(|time| time / 300);
        let seen: BTreeSet<_> = group.iter().map(|it| bucket(it)).collect();
        let (first, last) = (seen.iter().flatten().next(), seen.last().unwrap());
        let filled = (*first.unwrap()..=last.unwrap()).map(Some);
        let rows = seen
            .get(&None)
            .copied()
            .into_iter()
            .chain(filled)
            .map(|at| {
                let inside: Vec<_> = group
                    .iter()
                    .copied()
                    .filter(|it| bucket(it) == at)
                    .collect();
                let name = at.map(|at| stamp(at * 300)[..16].to_owned());
                let text = row(&[key, &name.unwrap_or_default()], options, &inside);
                (inside.len(), text)
            });
        all.push(rows.collect::<Vec<_>>());
    }
    type Rows = Vec<(usize, String)>;
    let check = |more: &str, change: &dyn Fn(&mut Rows)| {
        let changed = all.iter().cloned().flat_map(|mut rows| {
            change(&mut rows);
            rows.into_iter().map(|it| it.1)
        });
        let options = format!("{more} --fill {}", options.join(" "));
        check(&scratch, &options, &changed.collect::<String>());
    };
    check("--by key,time:5m", &|_| {});
    check("--by key,time:5m:desc", &|rows| rows.reverse());
    check("--by key,time:5m --having 'count!=2'", &|rows| {
        rows.retain(|it| it.0 != 2)
    });
    check(
        "--by key,time:5m --order-by count:asc --top 9 --per key",
        &|rows| {
            rows.sort_by_key(|it| it.0);
            rows.truncate(9);
        },
    );
    let whole = scratch.run("kway count --by key,time:5m --fill in | sort");
    let parts = "kway count --by key,time:5m --fill --partitions 3 -O out in; sort out/part*";
    assert!(scratch.run(parts) == whole);
}

#[test]
fn the_top_of_each_group_is_the_start_of_its_stable_sort() {
    let records = records(7, 3000, mixed_key);
    let scratch = scratch_with(&records);
    scratch.run("kway count --by status,key --max status --last text in > rows");
    let (count, sort) = (
        "--by status,key --max status --last text",
        "sort -s -t$'\\t'",
    );
    for (ranking, wanted) in [
        (
            "--top 3 --per status",
            "-k1,1 -k3,3nr rows | awk -F'\\t' 'n[$1]++ < 3'",
        ),
        (
            "--top 2 --per key:desc",
            "-k2,2r -k3,3nr rows | awk -F'\\t' 'n[$2]++ < 2'",
        ),
        ("--order-by last_text --per status", "-k1,1 -k5,5r rows"),
        (
            "--order-by key:desc --top 700",
            "-k2,2r rows | awk 'NR <= 700'",
        ),
        (
            "--order-by count:asc --having 'count>1'",
            "-k3,3n rows | awk -F'\\t' '$3 > 1'",
        ),
    ] {
        let wanted = scratch.run(&format!("{sort} {wanted}"));
        check(&scratch, &format!("{count} {ranking}"), &wanted);
    }
}
