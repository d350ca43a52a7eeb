//! Jobs that keep copies of records, on records near the size limit.

use crate::harness::Scratch;

/// Three sorted files, `a` to `c`, each of three lines of 7.5 MB.
fn long_lines() -> Scratch {
    let scratch = Scratch::new();
    let filler = "x".repeat(7_500_000);
    for name in ["a", "b", "c"] {
        let lines = (1..=3).map(|number| format!("{number}{name}{filler}\n"));
        scratch.write(name, lines.collect::<String>());
    }
    scratch
}

/// Checks that `kway ARGS` stays within 96 MiB, or within the size that its refusal asks for.
#[track_caller]
fn assert_fits(scratch: &Scratch, args: &str) {
    let command =
        |memory| format!("rm -rf out; kway {args} --threads 8 -S {memory}M --stats-file stats");
    let first = scratch.attempt(&command(96));
    let mut memory = 96;
    if !first.status.success() {
        let said = String::from_utf8(first.stderr).unwrap();
        let (_, hint) = said.split_once("--memory to ").expect(&said);
        memory = hint.split('M').next().unwrap().parse().unwrap();
        scratch.run(&command(memory));
    }
    let peak = scratch.figure("stats", "peak_memory_bytes");
    // The budget leaves out the code of a debug build.
    let code = if cfg!(debug_assertions) { 28 } else { 0 };
    assert!(
        peak <= (memory + code) << 20,
        "`{args}` took {peak} of {memory} MiB"
    );
}

#[test]
fn checking_and_merging_stay_within_the_memory() {
    let scratch = long_lines();
    scratch.run(
        "cat a a | tr -d '\\n' > all; for n in 1 2 3; do echo $n$(head -c 12000000 all); done > d",
    );
    assert_fits(&scratch, "sort -c -f d");
    scratch.run("sort a b c > sorted");
    for args in [
        "-m a b c --merge-factor 2",
        "-mf a b c --merge-factor 2",
        "-mfu a b c",
        "-m --by 1 a b c --merge-factor 2",
        "-u --by 1 a b c",
        "-f --partitions 2 a b c",
        "--limit 1 --per 1 a b c",
    ] {
        assert_fits(&scratch, &format!("sort {args} -O out"));
        scratch.run("cat out/part* | cmp - sorted");
    }
}

#[test]
fn the_first_disorder_is_named_among_long_and_short_lines() {
    let scratch = Scratch::new();
    let long = |start: &str| format!("{start}{}\n", "x".repeat(700_000));
    let short = "d\n".repeat(300_000);
    scratch.write("in/1", long("a") + &long("c"));
    scratch.write("in/2", long("b") + &short + "a\n");
    scratch.write("in/3", "b\na\n");
    for (input, place) in [("in", "in/2:1:"), ("in/2", "in/2:300002:")] {
        let said = scratch
            .attempt(&format!("kway sort -c {input} --threads 8"))
            .stderr;
        assert!(
            said.starts_with(format!("kway sort: {place}").as_bytes()),
            "{input}"
        );
    }
}

#[test]
fn long_lines_from_many_children_stay_within_the_memory() {
    let scratch = long_lines();
    scratch.run("for n in $(seq 8); do mkdir -p in; echo $n > in/$n; done");
    for steps in [
        "--map 'head -n 1 a'",
        "--map 'head -n 1 a' --map-only",
        "--map 'head -n 1 a' --combine cat --reduce cat",
        "--reduce 'head -n 1 a' --partitions 8",
    ] {
        assert_fits(&scratch, &format!("run {steps} in -O out"));
        assert_eq!(scratch.run("cat out/part* | wc -c").trim(), "60000024");
    }
}
