//! What reducers are given, in one partition.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kway::{Destination, Engine, Input, Job, Piece};

use super::{KIB, MIB, Workload, lines, pairs, parse, parts, rows};
use crate::harness::Scratch;

#[test]
fn values_come_in_input_order() {
    let load = Workload::new(1);
    let job = || rows().reduce(|key, mut all, out| all.try_for_each(|n| out.write((key, n))));
    let wanted = parts('r', [pairs(&load.sorted())]);
    load.check(job, &wanted);
    load.check(|| rows().each(|key, n, out| out.write((key, n))), &wanted);
}

#[test]
fn a_reducer_may_leave_values_unread() {
    let load = Workload::new(2);
    let firsts = load.groups().into_iter();
    let firsts = lines(firsts.map(|(key, all)| format!("{key}\t{}", all[0])));
    let job = || rows().reduce(|key, mut all, out| out.write((key, all.next())));
    let wanted = parts('r', [firsts]);
    load.check(job, &wanted);
    let unique = || rows().unique().each(|key, n, out| out.write((key, n)));
    load.check(unique, &wanted);
}

#[test]
fn sums_are_the_same_combined_or_in_any_order() {
    let load = Workload::new(3);
    let sum = |(key, all): (_, Vec<u64>)| format!("{key}\t{}", all.iter().sum::<u64>());
    let wanted = parts('r', [lines(load.groups().into_iter().map(sum))]);
    let combined = || {
        let job = rows().combine(|total, more| *total += more);
        job.each(|key, total, out| out.write((key, total)))
    };
    load.check(combined, &wanted);
    let unordered = || {
        let job = rows().any_order();
        job.reduce(|key, all, out| out.write((key, all.sum::<u64>())))
    };
    load.check(unordered, &wanted);
}

#[test]
fn a_group_gets_its_second_parts_in_order() {
    let load = Workload::new(4);
    let mut wanted = Vec::new();
    for (key, mut all) in load.groups() {
        all.sort_by_key(|n| Reverse(n % 7));
        wanted.push(key.to_owned());
        wanted.extend(all.iter().map(|n| format!("{}\t{n}", n % 7)));
    }
    let job = || {
        Job::map(|line, out| {
            let (key, n) = parse(line);
            out.emit((key, Reverse(n % 7)), n)
        })
        .reduce_grouped(|key, mut rows, out| {
            out.write(key)?;
            rows.try_for_each(|row| out.write(row))
        })
    };
    load.check(job, &parts('r', [lines(wanted)]));
}

#[test]
fn keys_of_several_parts_sort_by_value() {
    let load = Workload::new(5);
    let key = |n: u64| (n.is_multiple_of(3).then_some(50 - (n % 101) as i64), n % 13);
    let mut wanted: Vec<_> = load.rows.iter().map(|(s, n)| (key(*n), s)).collect();
    wanted.sort_by_key(|&((first, second), _)| (first, Reverse(second)));
    let wanted = lines(wanted.into_iter().map(|(_, text)| text));
    let job = || {
        Job::map(|line, out| {
            let (text, n) = parse(line);
            let (first, second) = key(n);
            out.emit((first, Reverse(second as f64 - 6.5)), text)
        })
        .each(|_, text, out| out.write(text))
    };
    load.check(job, &parts('r', [wanted]));
}

#[test]
fn a_limit_keeps_the_lowest_and_spills_only_if_they_do_not_fit() {
    let load = Workload::new(6);
    let mut sorted = load.sorted();
    for limit in [0, 10, 5000] {
        let job = || rows().limit(limit).each(|key, n, out| out.write((key, n)));
        let wanted = parts('r', [pairs(&sorted[..limit as usize])]);
        for (setup, stats) in load.check_files(job, &wanted) {
            assert_eq!(stats.runs > 0, limit > 10 && setup.passes > 0);
        }
    }
    sorted.dedup_by(|later, first| later.0 == first.0);
    for limit in [10, 2000] {
        let job = || {
            let job = rows().unique().limit(limit);
            job.each(|key, n, out| out.write((key, n)))
        };
        load.check_files(job, &parts('r', [pairs(&sorted[..limit as usize])]));
    }
}

#[test]
fn a_limit_counts_combined_records() {
    let load = Workload::new(7);
    let largest = |(key, all): (_, Vec<u64>)| format!("{key}\t{}", all[all.len() - 1]);
    let wanted = lines(load.groups().into_iter().take(50).map(largest));
    let job = || {
        let job = rows().combine(|most, n| *most = n.max(*most)).limit(50);
        job.each(|key, n, out| out.write((key, n)))
    };
    load.check(job, &parts('r', [wanted]));
}

#[test]
fn counters_add_up_across_threads_and_stages() {
    let load = Workload::new(8);
    let job = || {
        Job::map(|line, out| {
            out.count("mapped", 1)?;
            out.emit(parse(line).0, ())
        })
        .reduce(|_, _, out| out.count("keys", -1))
        .then(|out| out.count("mapped", 1))
    };
    for (_, stats) in load.check_files(job, &parts('r', [String::new()])) {
        assert_eq!(stats.counters["mapped"], load.rows.len() as i64 + 1);
        assert_eq!(stats.counters["keys"], -(load.groups().len() as i64));
    }
}

#[test]
fn the_pieces_of_a_shared_group_make_up_the_group() {
    let scratch = Scratch::new();
    let input = Input::new([scratch.write("in", lines(0..200_000))]);
    let group_of = |number: u64| {
        if number.is_multiple_of(100) {
            number
        } else {
            70_001
        }
    };
    let mut wanted = BTreeMap::<_, u64>::new();
    for number in 0..200_000 {
        *wanted.entry(group_of(number)).or_default() += number;
    }
    let wanted = lines(wanted.iter().map(|(group, sum)| format!("{group}\t{sum}")));
    for spill_size in [256 * KIB, 64 * MIB] {
        let (earlier_sum, earlier_pieces) = (AtomicU64::new(0), AtomicU64::new(0));
        Job::map(|line, out| {
            let number = str::from_utf8(&line).unwrap().parse::<u64>().unwrap();
            out.emit((group_of(number), number), ())
        })
        .share_large_groups()
        .reduce_grouped(|group, rows, out| {
            let piece = rows.piece();
            let sum: u64 = rows.map(|(number, ())| number).sum();
            match piece {
                Piece::Whole => out.write((group, sum)),
                Piece::Earlier => {
                    earlier_sum.fetch_add(sum, Relaxed);
                    earlier_pieces.fetch_add(1, Relaxed);
                    Ok(())
                }
                Piece::Last => {
                    out.turn().wait()?;
                    out.write((group, sum + earlier_sum.load(Relaxed)))
                }
            }
        })
        .run(
            &input,
            &Destination::file(scratch.path("out")),
            &Engine::new().threads(3).spill_size(spill_size),
        )
        .unwrap();
        assert!(scratch.read("out") == wanted.as_bytes());
        assert!(earlier_pieces.into_inner() > 3, "the group was not shared");
    }
}
