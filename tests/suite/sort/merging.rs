//! `-m`.

use fastrand::Rng;

use super::{ORDERS, assert_like_gnu, random_lines};
use crate::harness::Scratch;

#[test]
fn merging_gives_gnus_bytes_whether_or_not_the_inputs_are_in_order() {
    let scratch = Scratch::new();
    let rng = &mut Rng::with_seed(2);
    for name in ["a", "b", "c"] {
        scratch.write(name, random_lines(rng, 600));
    }
    scratch.write("empty", "");
    for order in ORDERS {
        let in_order = order.replace("-u", "-s").replace("-ru", "-r");
        scratch.run(&format!(
            "for f in a b c; do sort {in_order} $f > $f.sorted; done"
        ));
        scratch.run("cat b.sorted b.sorted > twice");
        for files in [
            "a.sorted empty b.sorted c.sorted",
            "a b c",
            "twice a.sorted twice c",
        ] {
            assert_like_gnu(&scratch, "", &format!("-m {order} {files}"));
            assert_like_gnu(
                &scratch,
                "--batch-size 2 --spill-size 16K",
                &format!("-m {order} {files}"),
            );
        }
    }
}

#[test]
fn short_lines_out_of_order_do_not_each_store_the_long_line_before_them() {
    let scratch = Scratch::new();
    let long = |start: &str| format!("{start} 5 {}\n", "z".repeat(20_000)).into_bytes();
    let rng = &mut Rng::with_seed(7);
    let a = [
        long("c"),
        random_lines(rng, 4000),
        long("d"),
        b"1\n1\n2\n".repeat(3000),
    ];
    scratch.write("a", a.concat());
    scratch.write(
        "b",
        [random_lines(rng, 50), long("c"), b"1\n".into()].concat(),
    );
    let spilling = "--batch-size 2 --spill-size 4K --spill-codec none --stats-file stats";
    for order in ["", "-u", "-f", "-s -k1", "-u -k1", "-k1,1 -k2,2nr"] {
        assert_like_gnu(&scratch, spilling, &format!("-m {order} a b a"));
        let (read, spilled) = (
            scratch.figure("stats", "bytes_in"),
            scratch.figure("stats", "peak_spill_bytes"),
        );
        assert!(
            0 < spilled && spilled < 40 * read,
            "{order}: {spilled} for {read}"
        );
        scratch.run(&format!(
            "sort -m {order} a b a > merged
             kway sort -m {order} a b a {spilling} --limit 3333 | cmp - <(head -n 3333 merged)
             kway sort -m {order} a b a --partitions 3 -O out --overwrite; cat out/part* | cmp - merged"
        ));
    }
}

#[test]
fn an_archive_is_checked_but_not_merged() {
    let scratch = Scratch::new();
    scratch
        .run("seq 1 4 > a; seq 5 9 > b; tar cf ab.tar a b; tar cf ba.tar b a; kway sort -c ab.tar");
    assert_eq!(
        scratch.attempt("kway sort -C ba.tar").status.code(),
        Some(1)
    );
    scratch.refuses("kway sort -m ba.tar", &["ba.tar", "without -m"]);
}

#[test]
fn a_few_inputs_are_merged_without_spilling() {
    let scratch = Scratch::new();
    scratch
        .run("seq 1 3 300000 > a; seq 2 3 300000 | gzip > b; seq 3 3 300000 > c; seq 300000 > all");
    for threads in [1, 3] {
        let options = format!("--threads {threads} --spill-size 4K --stats-file stats");
        scratch.run(&format!(
            "cat c | kway sort -mn {options} a b - | cmp - all"
        ));
        assert_eq!(scratch.figure("stats", "spilled_bytes"), 0);
        assert_eq!(scratch.figure("stats", "records_in"), 300_000);
    }
    assert_eq!(scratch.run("kway sort -mn --limit 2 <(yes 2) a"), "1\n2\n");
    scratch.refuses("head -c 40000 b > cut; kway sort -mn a cut -o a", &["cut"]);
    assert_eq!(scratch.run("kway sort -mn a b c -o a; cmp a all"), "");
}

#[test]
fn merging_needs_few_descriptors() {
    let scratch = Scratch::new();
    for number in 1..=300 {
        scratch.write(
            &format!("in/{number}"),
            format!("{number}\n{}\n", number + 300),
        );
    }
    assert_eq!(
        scratch.run("ulimit -n 32; kway sort -mn in/*"),
        scratch.run("seq 600")
    );
}

#[test]
fn merging_by_fields_fails_on_disorder() {
    let scratch = Scratch::new();
    scratch.write("a", "x 1\nx 3\n");
    scratch.write("b", "w 1\nw 10\nw 4\n");
    assert_eq!(
        scratch.run("kway sort -m --by 2 a b"),
        "x 1\nw 1\nw 10\nx 3\nw 4\n"
    );
    scratch.refuses(
        "kway sort -m --by 2:num a b -o out",
        &["b:3", "disorder: w 4"],
    );
    scratch.refuses(
        "kway sort -m --by 2:num --batch-size 2 a a b -o out",
        &["b:3"],
    );
    assert!(!scratch.path("out").exists());
}

#[test]
fn a_merge_never_cuts_between_equal_keys() {
    let scratch = Scratch::new();
    scratch.write("a", "1 a\n1 c\n2 a\n");
    scratch.write("b", "1 b\n1 d\n0 late\n");
    scratch.run("kway sort -m -k1,1 --partitions 2 a b -O out");
    assert_eq!(
        scratch.run("paste -sd, out/part*"),
        "1 a,1 b,1 c,1 d,0 late\n2 a\n"
    );
}
