//! A join of a workload's records against nested loops.
//!
//! The records are dealt to the two sides. Each side's file has their numbers, and its mapper emits
//! them with their real keys and values.

use std::fmt::Write;

use kway::{Destination, Engine, Input, Job, JoinKind};

use super::super::workload::{Step, Workload};

/// The product of two sides' equal keys grows with the square of this.
const MOST_RECORDS: usize = 200;
const KINDS: [JoinKind; 5] = [
    JoinKind::Inner,
    JoinKind::Left,
    JoinKind::Full,
    JoinKind::Semi,
    JoinKind::Anti,
];

type Pair = (Option<usize>, Option<usize>);

/// Panics unless the join gives the model's pairs. Returns how many had both sides.
pub fn verify(workload: &Workload, engine: &Engine) -> usize {
    let records = workload.steps.iter().filter_map(|step| match step {
        Step::Push { key, value } => Some((&key[..], &value[..])),
        _ => None,
    });
    let records: &Vec<_> = &records.take(MOST_RECORDS).collect();
    let kind = KINDS[workload.steps.len() % KINDS.len()];
    let is_left = |&number: &usize| (number + records[number].1.len()).count_ones() % 2 == 0;
    let (left, right): (Vec<_>, Vec<_>) = (0..records.len()).partition(is_left);

    let folder = tempfile::tempdir().unwrap();
    let [left_input, right_input] = [("left", &left), ("right", &right)].map(|(name, numbers)| {
        let lines: String = numbers.iter().map(|number| format!("{number}\n")).collect();
        std::fs::write(folder.path().join(name), lines).unwrap();
        Input::new([folder.path().join(name)])
    });
    let side = || {
        Job::map(move |line, out| {
            let number: usize = str::from_utf8(&line)?.parse()?;
            out.emit(records[number].0, (number, records[number].1))
        })
    };
    let job = (side().join(kind, right_input, side())).each(|key, left, right, out| {
        for (number, value) in left.into_iter().chain(right) {
            assert!(records[number] == (key, value), "record {number} changed");
        }
        out.write((left.map(|it| it.0), right.map(|it| it.0)))
    });
    let result = folder.path().join("result");
    (job.run(&left_input, &Destination::file(&result), engine)).unwrap();

    let pairs = model(kind, &left, &right, |number| records[number].0);
    let mut wanted = String::new();
    for pair in &pairs {
        let [left, right] = [pair.0, pair.1].map(|it| it.map_or(String::new(), |n| n.to_string()));
        writeln!(wanted, "{left}\t{right}").unwrap();
    }
    let (found, settings) = (std::fs::read_to_string(result).unwrap(), workload.settings);
    assert!(
        found == wanted,
        "a {kind:?} join differs, with {settings:?}"
    );
    pairs.iter().filter_map(|it| it.0.and(it.1)).count()
}

fn model<'a>(
    kind: JoinKind,
    left: &[usize],
    right: &[usize],
    key: impl Fn(usize) -> &'a [u8],
) -> Vec<Pair> {
    let mut pairs = Vec::new();
    for &ours in left {
        let matches = right.iter().filter(|&&theirs| key(theirs) == key(ours));
        let matches: Vec<_> = matches.map(|&theirs| (Some(ours), Some(theirs))).collect();
        match (kind, matches.is_empty()) {
            (JoinKind::Inner | JoinKind::Left | JoinKind::Full, false) => pairs.extend(matches),
            (JoinKind::Inner | JoinKind::Semi, true) | (JoinKind::Anti, false) => {}
            _ => pairs.push((Some(ours), None)),
        }
    }
    for &theirs in right.iter().filter(|_| kind == JoinKind::Full) {
        if left.iter().all(|&ours| key(ours) != key(theirs)) {
            pairs.push((None, Some(theirs)));
        }
    }
    pairs.sort_by_key(|pair| pair.0.or(pair.1).map(&key));
    pairs
}
