//! `-c` and `-C`.

use fastrand::Rng;

use super::{ORDERS, random_lines, verdict};
use crate::harness::Scratch;

#[test]
fn a_check_takes_files_whose_headers_differ() {
    let scratch = Scratch::new();
    scratch.write("in/a.csv", "k,n\na,1\n");
    scratch.write("in/b.csv", "n,k\n0,b\n");
    scratch.run("kway sort -c --by k in");
    assert_eq!(
        scratch.attempt("kway sort -C --by n in").status.code(),
        Some(1)
    );
}

#[test]
fn checking_agrees_with_gnu() {
    let scratch = Scratch::new();
    scratch.write("random", random_lines(&mut Rng::with_seed(3), 300));
    for order in ORDERS.iter().filter(|order| !order.contains("-z")) {
        scratch.run(&format!(
            "sort {order} random > sorted; sed 5p sorted > repeated"
        ));
        for rest in [
            "-c random",
            "--check sorted",
            "-c < repeated",
            "-C random",
            "--check=silent random",
        ] {
            let command = format!("sort {order} {rest}");
            assert_eq!(
                verdict(&scratch, &format!("kway {command}")),
                verdict(&scratch, &command),
                "{command}"
            );
        }
    }
}

#[test]
fn checking_finds_the_first_disorder_on_either_side_of_a_chunks_edge() {
    let scratch = Scratch::new();
    // Lines of 64 bytes, so that chunks end at multiples of 4096 lines.
    let lines: Vec<_> = (10..20_000)
        .map(|number| format!("{number:063}\n"))
        .collect();
    for line in [4096, 4097, 4098, 8193, 16_385] {
        let mut lines = lines.clone();
        for (at, low) in [(line, 2), (line + 1, 1), (19_000, 0)] {
            lines[at - 1] = format!("{low:063}\n");
        }
        scratch.write("in", lines.concat());
        let expected = format!("sort: in:{line}: disorder: {:063}\n", 2);
        assert_eq!(
            verdict(&scratch, "kway sort -c --threads 4 in"),
            (Some(1), expected.into())
        );
    }
}

#[test]
fn a_folder_is_checked_as_one_input() {
    let scratch = Scratch::new();
    scratch.run("seq 100 | kway sort -n --partitions 3 -O parts; kway sort -cn parts");
    scratch.write("parts/part-r-00003", "7\n");
    let expected = "sort: parts/part-r-00003:1: disorder: 7\n";
    assert_eq!(
        verdict(&scratch, "kway sort -cn parts"),
        (Some(1), expected.into())
    );
}
