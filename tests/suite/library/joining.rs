//! The typed join against nested loops.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kway::{Cancel, Destination, Engine, ErrorKind, Input, Job, JoinKind, Mapped};

use super::{MIB, Workload, lines, parse, parts, rows, setups};
use crate::harness::Scratch;

type Pair = (String, Option<u64>, Option<u64>);

/// Writes a right side for `load`, with some of its keys and some others, and returns the rows.
fn right_side(load: &Workload, seed: u64) -> Vec<(String, u64)> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut key = |number| match (number, &load.rows[random.usize(..load.rows.len())].0) {
        (0..2, _) => "hot".into(),
        (_, key) if key == "hot" || key.len() < 4 || key.starts_with('\0') && number > 50 => {
            format!("{key}-{}", random.u8(..))
        }
        (_, key) => key.clone(),
    };
    let rows: Vec<_> = (0..1500).map(|number| (key(number), number)).collect();
    for (file, rows) in rows.chunks(500).enumerate() {
        let text = lines(rows.iter().map(|(key, number)| format!("{key} {number}")));
        load.scratch.write(&format!("right/{file}"), text);
    }
    load.scratch.run("gzip right/1");
    rows
}

fn naive(kind: JoinKind, load: &Workload, right: &[(String, u64)]) -> Vec<Pair> {
    let (groups, mut pairs) = (load.groups(), Vec::new());
    for (&key, lefts) in &groups {
        let rights = right.iter().filter(|it| it.0 == key).map(|it| Some(it.1));
        let rights: Vec<_> = rights.collect();
        let rights = match (kind, rights.is_empty()) {
            (JoinKind::Inner | JoinKind::Left | JoinKind::Full, false) => rights,
            (JoinKind::Inner | JoinKind::Semi, true) | (JoinKind::Anti, false) => vec![],
            _ => vec![None],
        };
        for &left in lefts {
            pairs.extend(rights.iter().map(|&right| (key.into(), Some(left), right)));
        }
    }
    let alone = (right.iter()).filter(|it| kind == JoinKind::Full && !groups.contains_key(&*it.0));
    pairs.extend(alone.map(|(key, number)| (key.clone(), None, Some(*number))));
    pairs.sort_by(|a, b| a.0.cmp(&b.0));
    pairs
}

fn text<'a>(pairs: impl IntoIterator<Item = &'a Pair>) -> String {
    let cell = |it: &Option<u64>| it.map_or(String::new(), |number| number.to_string());
    let line = |(key, left, right): &Pair| format!("{key}\t{}\t{}", cell(left), cell(right));
    lines(pairs.into_iter().map(line))
}

fn joined<'j>(left: Mapped<'j, String, u64>, kind: JoinKind, load: &Workload) -> Job<'j> {
    let right = Input::new([load.scratch.path("right")]);
    (left.join(kind, right, rows())).each(|key, left, right, out| out.write((key, left, right)))
}

#[test]
fn every_kind_agrees_with_nested_loops_under_every_engine() {
    use JoinKind::{Anti, Full, Inner, Left, Semi};
    for (seed, kind) in (70..).zip([Inner, Left, Full, Semi, Anti]) {
        let load = Workload::new(seed);
        let right = right_side(&load, seed);
        let wanted = parts('r', [text(&naive(kind, &load, &right))]);
        let matched = |ours: &[(String, u64)], theirs: &[(String, u64)]| {
            let keys: BTreeSet<_> = theirs.iter().map(|it| &it.0).collect();
            let count = ours.iter().filter(|it| keys.contains(&it.0)).count();
            [count as i64, (ours.len() - count) as i64]
        };
        let counts = [matched(&load.rows, &right), matched(&right, &load.rows)];
        assert!(counts.as_flattened().iter().all(|&count| count > 100));
        for setup in setups() {
            let stats =
                joined(rows(), kind, &load).run(&load.input(), &load.folder(), &setup.engine);
            let stats = stats.unwrap();
            (load.scratch).assert_tree("out", &wanted, &format!("{kind:?} {}", setup.name));
            setup.assert_spilled_as_meant(&stats);
            let counters = ["left", "right"].map(|side| {
                ["matched", "unmatched"].map(|fate| stats.counters[&format!("{side}_{fate}")])
            });
            assert_eq!(counters, counts, "{kind:?} {}", setup.name);
        }
    }
}

#[test]
fn partitions_keep_each_key_whole() {
    let load = Workload::new(80);
    let pairs = naive(JoinKind::Full, &load, &right_side(&load, 80));
    let (low, high): (Vec<_>, Vec<_>) = pairs.iter().partition(|it| it.0.as_str() <= "hot");
    let by_range = parts('r', [text(low), text(high)]);
    for setup in setups().step_by(2) {
        let run = |left, partitions| {
            let job = joined(left, JoinKind::Full, &load).partitions(partitions);
            (job.run(&load.input(), &load.folder(), &setup.engine)).unwrap();
        };
        run(
            rows()
                .partition_ranges([Bound::Included("hot".into())])
                .unwrap(),
            2,
        );
        load.scratch.assert_tree("out", &by_range, &setup.name);
        run(rows().partition_balanced(), 4);
        assert!(
            load.scratch.run("cat out/part*") == text(&pairs),
            "{}",
            setup.name
        );
        run(rows(), 3);
        let merged = load.scratch.run(r"sort -s -m -t$'\t' -k1,1 out/part*");
        assert!(merged == text(&pairs), "{}", setup.name);
    }
}

#[test]
fn a_side_may_have_several_inputs_and_the_pairs_may_feed_a_stage() {
    let scratch = Scratch::new();
    let [a, b, c, d] = [
        ("a", "k 1\n"),
        ("b", "k 2\nl 3\n"),
        ("c", "k 10\n"),
        ("d", "k 20\n"),
    ]
    .map(|(name, text)| Input::new([scratch.write(name, text)]));
    let doubled = Job::map(|line, out| out.emit(parse(line).0, 2 * parse(line).1));
    let job = (rows().with_input(b, rows()))
        .join(JoinKind::Left, c, rows().with_input(d, doubled))
        .each_into(|_, left, right, out| out.emit(right, left))
        .each(|right, left, out| out.write((right, left)));
    let result = Destination::file(scratch.path("out"));
    job.run(&a, &result, &Engine::new()).unwrap();
    assert_eq!(scratch.run("cat out"), "\t3\n10\t1\n10\t2\n40\t1\n40\t2\n");
}

/// So many rows of one key on the left, and on the right.
fn one_key(scratch: &Scratch, counts: [u64; 2]) -> [Input; 2] {
    let write = |name, count| scratch.write(name, lines((0..count).map(|n| format!("k {n}"))));
    [write("left", counts[0]), write("right", counts[1])].map(|path| Input::new([path]))
}

#[test]
fn a_key_with_more_right_values_than_are_held_is_read_again_in_order() {
    let scratch = Scratch::new();
    let [left, right] = one_key(&scratch, [3, 2000]);
    // Some values are longer than a block of a run, and one is longer than all that is held.
    let padding = |number: u64| "\0-".repeat([150_000, 20_000, 100][number.min(2) as usize]);
    for first in [0, 1] {
        let padded = Job::map(|line, out| {
            let (key, number) = parse(line);
            out.emit(key, (padding(number + first), number))
        });
        let job =
            (rows().join(JoinKind::Inner, right.clone(), padded)).each(|_, left, right, out| {
                let (text, number) = right.unwrap();
                assert!(text == padding(number + first));
                out.write((left, number))
            });
        let result = Destination::file(scratch.path("out"));
        let stats = job.run(&left, &result, &Engine::new()).unwrap();
        assert!(stats.runs == 0 && stats.spilled_bytes > 0, "{stats:?}");
        let wanted = lines((0..6000).map(|n| format!("{}\t{}", n / 2000, n % 2000)));
        assert!(scratch.run("cat out") == wanted);
    }
}

#[test]
fn a_huge_product_can_be_cancelled_though_it_writes_nothing() {
    let scratch = Scratch::new();
    for rights in [1000, 60_000] {
        let [left, right] = one_key(&scratch, [60_000, rights]);
        let (cancel, pairs) = (Cancel::new(), AtomicU64::new(0));
        let job = (rows().join(JoinKind::Inner, right, rows())).each(|_, _, _, _| {
            pairs.fetch_add(1, Relaxed);
            cancel.cancel();
            Ok(())
        });
        let engine = Engine::new().memory(32 * MIB).cancel_with(cancel.clone());
        let error = job.run(&left, &Destination::file(scratch.path("out")), &engine);
        assert_eq!(error.unwrap_err().kind(), ErrorKind::Cancelled);
        assert!(pairs.into_inner() <= 1000);
    }
}

#[test]
fn a_setting_that_would_drop_values_is_refused() {
    let load = Workload::new(81);
    let cases = [
        (
            rows().combine(|total, more| *total += more),
            rows(),
            "`combine`",
        ),
        (rows().unique(), rows(), "`unique`"),
        (rows(), rows().limit(3), "`limit`"),
        (rows().share_large_groups(), rows(), "`share_large_groups`"),
        (
            rows().each_into(|key, n, out| out.emit(key, n)),
            rows(),
            "first stage",
        ),
    ];
    for (left, right, word) in cases {
        let job = (left.join(JoinKind::Inner, load.input(), right)).each(|_, _, _, _| Ok(()));
        let error = job.run(&load.input(), &load.folder(), &Engine::new());
        let error = error.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Usage);
        assert!(error.to_string().contains(word), "{error}");
    }
}
