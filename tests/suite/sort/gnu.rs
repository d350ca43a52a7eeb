//! GNU sort's orders and command lines.

use fastrand::Rng;

use super::{ORDERS, assert_like_gnu, random_lines};
use crate::harness::Scratch;

#[test]
fn every_way_of_storing_lines_gives_gnus_bytes() {
    let scratch = Scratch::new();
    let rng = &mut Rng::with_seed(1);
    scratch.write("a", random_lines(rng, 2000));
    scratch.write("b", [random_lines(rng, 500), b"no newline".into()].concat());
    for order in ORDERS {
        assert_like_gnu(&scratch, "", &format!("{order} a b"));
        let spilling = "--spill-size 4K --merge-factor 3 --stats-file stats";
        assert_like_gnu(&scratch, spilling, &format!("{order} a b"));
        assert!(scratch.figure("stats", "merge_passes") > 1, "{order}");
    }
}

#[test]
fn binary_records_are_sorted_merged_and_checked() {
    let scratch = Scratch::new();
    let rng = &mut Rng::with_seed(8);
    let record = |_| std::array::from_fn(|_| rng.choice(*b"\0\x01\n\r a\xff").unwrap());
    let mut records: Vec<[u8; 10]> = (0..40_000).map(record).collect();
    scratch.write("in", records.concat());
    let sorted = |options: &str| scratch.bytes(&format!("kway sort --record-size 10 {options}"));
    records.sort_by(|a, b| b[2..5].cmp(&a[2..5]));
    assert!(sorted("-s -k1.3,1.5r in") == records.concat());
    records.sort();
    assert!(sorted("in --spill-size 64K") == records.concat());
    assert!(sorted("-k1.1,1.4 in") == records.concat());
    assert!(sorted("-r in") == records.iter().rev().flatten().copied().collect::<Vec<_>>());
    scratch.write("sorted", records.concat());
    scratch.run("kway sort --record-size 10 -c sorted");
    assert_eq!(
        scratch
            .attempt("kway sort --record-size 10 -C in")
            .status
            .code(),
        Some(1)
    );
    records.dedup();
    for options in ["", "--merge-factor 2"] {
        assert!(sorted(&format!("-mu {options} sorted sorted sorted")) == records.concat());
    }
}

#[test]
fn gnus_command_line_habits_work() {
    let scratch = Scratch::new();
    scratch.write("in", "b=2,x-3\na=10,y-1\nc=2,x-2\nc=2,x-2\n");
    scratch.write("list", "in\0in");
    for arguments in [
        "-rn -t= -k 2 in",
        "in -nt= -k2 -r -r",
        "-t = -k2 in",
        "-t- -k2 in",
        "-t - -t - -k2 in",
        "--field-separator== --key=2 --sort=numeric --stable --reverse in",
        "--field-sep , --key 2 --uniq --version-sort in",
        "-S 1M --buffer-size=50% -T . --temporary-directory=. --parallel=2 --batch-size=2 in",
        "--compress-program=gzip -- in",
        "--files0-from=list",
        "--files0-from - < list",
        "-h - < in",
        "--sort=n --p=1 --fie== --k=2 --st --re in",
        "--so=v --u --ba=2 --bu=1M --t=. --co=gzip --z in",
        "--me --n in in",
        "--check=q <(sort in)",
        "--ch=s <(sort in)",
        "--o=out in; cat out",
        "<(seq 3) -k +1",
    ] {
        assert_like_gnu(&scratch, "", arguments);
    }
    assert!(scratch.run("kway sort --help").contains("Examples:"));
    assert!(scratch.run("kway sort --version").starts_with("kway"));
    assert_eq!(scratch.run("echo a > +1; kway sort +1"), "a\n");
}

#[test]
fn a_random_order_keeps_equal_keys_together() {
    let scratch = Scratch::new();
    scratch.run("seq 3000 | awk '{ print $1 % 300, $1 }' > in; seq 20 > source; seq 2 20 > other");
    let shuffled = |options: &str| scratch.run(&format!("kway sort {options} in"));
    assert_ne!(shuffled("-R"), shuffled("--sort=random"));
    let repeatable = shuffled("-R --random-source source");
    assert_eq!(
        repeatable,
        shuffled("-R --random-source source --threads 1 --spill-size 4K")
    );
    assert_ne!(repeatable, shuffled("-R --random-source other"));
    scratch.run("kway sort -R in | sort | cmp - <(sort in)");
    let groups = "kway sort -k1,1R in | cut -d' ' -f1 | uniq | wc -l";
    assert_eq!(scratch.run(groups).trim(), "300");
    assert_eq!(shuffled("-u -k1,1R").lines().count(), 300);
    assert_eq!(scratch.run("printf 'a\\nA\\n' | kway sort -Rfu"), "a\n");
}

#[test]
fn mistakes_are_refused_by_name() {
    let scratch = Scratch::new();
    scratch.write("in", "a\n");
    scratch.write("list", "in\0\0");
    for (arguments, words) in [
        ("-k2,2x in", "-k 2,2x\n        ^"),
        ("-k name in", "--by name"),
        ("-nM in", "'-Mn' are incompatible"),
        ("-t ab in", "'ab' is not one byte"),
        ("-t '' in", "separator"),
        ("-Rn in", "'-nR' are incompatible"),
        ("-R --ranges '<1' in", "no ranges"),
        ("-R --random-source in in", "16 bytes"),
        ("--sort=x in", "numeric, general-numeric"),
        ("+1 -2 in", "write -k2,2"),
        ("-t: +2n in", "write -k3n"),
        ("+0.2 -1.3nr +10 -12 in", "write -k1.3,2.3nr -k11,12"),
        ("-5 in", "--limit"),
        ("--by 1 -n in", "--by and -n"),
        ("-c in in", "extra operand"),
        ("-c in -o out", "incompatible with -o"),
        ("-c missing", "missing"),
        ("--files0-from list", "list:2"),
        ("--files0-from /dev/null", "no input"),
        ("--ranges 60 in", "invalid bound '60'"),
        ("--ranges '<10,<9' in", "must rise"),
        ("--ranges '<1' --partitions 3 in", "2 partitions, not 3"),
    ] {
        scratch.refuses(&format!("kway sort {arguments}"), &[words]);
    }
}

#[test]
fn runs_that_are_freed_behind_the_merge_lose_nothing() {
    let scratch = Scratch::new();
    // Each run is long enough to be freed in steps.
    scratch.run("seq -f %08g 0 19999 | sed \"s/$/$(printf %01000d 0)/\" >sorted");
    scratch.run("for n in 1 2 0; do awk -v n=$n 'NR % 3 == n' sorted; done >in");
    for threads in [1, 3] {
        let engine = format!("--threads {threads} --spill-size 7M --spill-codec none");
        scratch.run(&format!(
            "kway sort {engine} --stats-file stats in -o out; cmp out sorted"
        ));
        assert!(scratch.figure("stats", "spilled_bytes") > 12 << 20);
    }
}
