//! `--limit N --per`, against a plain sort that is then cut.

use std::cmp::{Ordering, Reverse};
use std::collections::{HashMap, HashSet};

use fastrand::Rng;

use super::parts;
use crate::harness::Scratch;

const ENGINES: [&str; 3] = [
    "--threads 1",
    "--threads 3 --spill-size 8K --merge-factor 3",
    "--threads 2 -S 32M --spill-size 100K --spill-codec none",
];

#[derive(Clone, PartialEq, Eq, Hash)]
struct Row {
    user: String,
    shelf: i32,
    score: i32,
    note: u8,
}

impl Row {
    fn line(&self) -> String {
        let Self {
            user,
            shelf,
            score,
            note,
        } = self;
        format!("{user};{shelf};{score};n{note}\n")
    }
}

/// Rows of so many `users`, whose names start each other, are empty or need escaping.
fn random_rows(rng: &mut Rng, count: usize, users: usize) -> Vec<Row> {
    let stems = ["", "u", "\u{1}", "a-name-longer-than-two-columns-"];
    let row = |_| {
        let user = rng.usize(..users);
        Row {
            user: format!("{}{}", stems[user % 4], "7".repeat(user / 4 % 3))
                + &(user / 12)
                    .checked_sub(1)
                    .map_or(String::new(), |n| n.to_string()),
            shelf: rng.i32(-1..2) * 999,
            score: rng.i32(-20..20),
            note: rng.u8(..3),
        }
    };
    (0..count).map(row).collect()
}

fn text(rows: &[Row]) -> String {
    rows.iter().map(Row::line).collect()
}

/// The first `limit` of each group, once stably sorted by `group` and then by `order`.
fn firsts<G: Ord + std::hash::Hash>(
    rows: &[Row],
    limit: usize,
    group: impl Fn(&Row) -> G,
    order: impl Fn(&Row, &Row) -> Ordering,
) -> Vec<Row> {
    let (mut rows, mut seen) = (rows.to_vec(), HashMap::new());
    rows.sort_by(|a, b| group(a).cmp(&group(b)).then_with(|| order(a, b)));
    rows.retain(|row| *seen.entry(group(row)).and_modify(|n| *n += 1).or_insert(1) <= limit);
    rows
}

fn by_user(row: &Row) -> String {
    row.user.clone()
}

fn by_score(a: &Row, b: &Row) -> Ordering {
    a.score.cmp(&b.score)
}

/// The first row of each `key`.
fn distinct<K: Eq + std::hash::Hash>(rows: &[Row], key: impl Fn(&Row) -> K) -> Vec<Row> {
    let mut seen = HashSet::new();
    let firsts = rows.iter().filter(|row| seen.insert(key(row)));
    firsts.cloned().collect()
}

#[test]
fn each_group_keeps_its_first_records_under_every_engine() {
    let scratch = Scratch::new();
    for (users, limit) in [(5, 0), (5, 1), (5, 700), (90, 3), (20_000, 2)] {
        let rows = random_rows(&mut Rng::with_seed(users as u64), 12_000, users);
        scratch.write("a", text(&rows[..5000]));
        scratch.write("b", text(&rows[5000..]));
        let wanted = text(&firsts(&rows, limit, by_user, |a, b| by_score(b, a)));
        for engine in ENGINES {
            let sorted = scratch.run(&format!(
                "kway sort -t';' --by 3:num:desc --limit {limit} --per 1 {engine} a b --stats-file stats"
            ));
            assert!(sorted == wanted, "{users} users, {limit} each, {engine}");
            let is_merged_twice = scratch.figure("stats", "merge_passes") > 1;
            assert!(is_merged_twice || users < 20_000 || !engine.contains("factor"));
        }
    }
}

#[test]
fn every_kind_of_order_works_within_groups() {
    let scratch = Scratch::new();
    let rows = random_rows(&mut Rng::with_seed(1), 4000, 60);
    scratch.write("in", text(&rows));
    let by_line = |a: &Row, b: &Row| a.line().cmp(&b.line());
    let (identical, one_per_score) = (
        distinct(&rows, Row::clone),
        distinct(&rows, |row| (by_user(row), row.score)),
    );
    let by_both = |row: &Row| (Reverse(row.shelf), Reverse(by_user(row)));
    let cases = [
        ("--per 1", firsts(&rows, 4, by_user, by_line)),
        (
            "--per 1 -r",
            firsts(&rows, 4, by_user, |a, b| by_line(b, a)),
        ),
        ("--per 1 -u", firsts(&identical, 4, by_user, by_line)),
        (
            "--per 1 -r --by 3:num",
            firsts(&rows, 4, by_user, |a, b| by_score(b, a)),
        ),
        (
            "--per 1 -u --by 3:num",
            firsts(&identical, 4, by_user, by_score),
        ),
        (
            "--per 1 -k3,3n",
            firsts(&rows, 4, by_user, |a, b| by_score(a, b).then(by_line(a, b))),
        ),
        ("--per 1 -s -k3,3n", firsts(&rows, 4, by_user, by_score)),
        (
            "--per 1 -u -k3,3n",
            firsts(&one_per_score, 4, by_user, by_score),
        ),
        (
            "--per 2:num:desc,1:desc --by 3:num",
            firsts(&rows, 4, by_both, by_score),
        ),
        (
            "--per 2:num --by 1",
            firsts(&rows, 4, |row| row.shelf, |a, b| a.user.cmp(&b.user)),
        ),
    ];
    for (order, wanted) in cases {
        for engine in &ENGINES[..2] {
            let sort = format!("kway sort -t';' --limit 4 {order} {engine} in");
            assert!(scratch.run(&sort) == text(&wanted), "{sort}");
            let in_parts = format!("{sort} --partitions 3 -O out --overwrite; cat out/part*");
            assert!(scratch.run(&in_parts) == text(&wanted), "{in_parts}");
        }
        let as_row = |row: &Row| format!("{}\t{}\tn{}\n", row.shelf, row.score, row.note);
        let sort = format!("kway sort -t';' --limit 4 {order} --fields 2,3,4 in");
        assert!(
            scratch.run(&sort) == wanted.iter().map(as_row).collect::<String>(),
            "{sort}"
        );
    }
}

#[test]
fn parts_are_of_equal_count_and_keep_each_group_whole() {
    let scratch = Scratch::new();
    scratch.write("in", "a 4\na 3\na 2\na 1\nb 9\nb 8\nb 7\nc 5\nd 6\n");
    for order in ["--by 2", "-k2,2", "-u --by 2"] {
        assert_eq!(
            parts(
                &scratch,
                &format!("{order} --limit 3 --per 1 --partitions 2 in")
            ),
            "a 1;a 2;a 3;b 7;b 8;b 9;\nc 5;d 6;\n"
        );
    }
}

#[test]
fn a_result_that_fits_in_memory_does_not_spill() {
    let scratch = Scratch::new();
    let rows = random_rows(&mut Rng::with_seed(2), 60_000, 200);
    scratch.write("in", text(&rows));
    let sorted = scratch.run(
        "kway sort -t';' --by 3:num --limit 2 --per 1 --spill-size 200K --stats-file stats in",
    );
    assert!(sorted == text(&firsts(&rows, 2, by_user, by_score)));
    assert_eq!(scratch.figure("stats", "spilled_bytes"), 0);
}

#[test]
fn kept_runs_serve_again_after_a_file_comes_before_them() {
    let scratch = Scratch::new();
    let rows = random_rows(&mut Rng::with_seed(3), 6000, 300);
    let sort = "kway sort -t';' --by 3:num --limit 2 --per 1 --cache kept --stats-file stats logs";
    for (name, start) in [("logs/b", 3000), ("logs/a", 0)] {
        scratch.write(name, text(&rows[start..][..3000]));
        assert!(scratch.run(sort) == text(&firsts(&rows[start..], 2, by_user, by_score)));
    }
    assert!(scratch.figure("stats", "bytes_reused") > 0);
}

#[test]
fn groups_of_mixed_types_are_told_apart() {
    let scratch = Scratch::new();
    let values = [
        "null", "-1e30", "0.05", "2.5", "10", "true", "\"a\"", "\"ab\"",
    ];
    let line = |value: &str, n| format!("{{\"g\":{value},\"n\":{n}}}\n");
    let lines = [2, 1, 3].map(|n| values.map(|value| line(value, n)).concat());
    scratch.write("in", lines.concat());
    let sorted = scratch.run("kway sort --by n --limit 1 --per g in | sort");
    let mut wanted = values.map(|value| line(value, 1));
    wanted.sort();
    assert_eq!(sorted, wanted.concat());
}

#[test]
fn what_has_no_meaning_with_groups_is_refused() {
    let scratch = Scratch::new();
    scratch.write("in", "a 1\n");
    scratch.refuses("kway sort --per 1 in", &["--per needs --limit"]);
    scratch.refuses("kway sort -c --per 1 in", &["-c", "--per"]);
    scratch.refuses("kway sort -m --limit 1 --per 1 in", &["leave out -m"]);
    scratch.refuses(
        "kway sort --by 2 --ranges '<5' --limit 1 --per 1 -O out in",
        &["--ranges", "--partitions"],
    );
}
