//! `--by` and `--fields`.

use std::fmt::Write;

use fastrand::Rng;

use super::{parts, verdict};
use crate::harness::Scratch;

#[test]
fn fields_are_written_in_place_of_records() {
    let scratch = Scratch::new();
    scratch.write("t.csv", "k,n,s\nb,10,x\na,9,\"y\tz\"\nb,2,x\n");
    let sorted = |options: &str| scratch.run(&format!("kway sort {options} t.csv"));
    assert_eq!(sorted("--by n:num --fields s,k"), "x\tb\ny\\tz\ta\nx\tb\n");
    assert_eq!(sorted("--by k -r -u --fields k,s"), "b\tx\na\ty\\tz\n");
    assert_eq!(
        sorted("--by k --limit 1 --fields n:num,s --json"),
        "{\"n\":9,\"s\":\"y\\tz\"}\n"
    );
    assert_eq!(sorted("-t, -k2n --fields n"), "2\n9\n10\n");
    scratch.refuses("kway sort -c --fields k t.csv", &["--fields"]);
}

#[test]
fn every_way_of_sorting_gives_the_fields_of_the_records_that_it_would_write() {
    let scratch = Scratch::new();
    scratch.run(
        "for f in 1 2 3; do seq $f 7 9000 | awk '{ print $1 % 50, $1 % 7, $1 % 999 }' > in$f; done",
    );
    for order in [
        "",
        "-ru",
        "-k1,1n",
        "-rs -k2,2",
        "-u -k1,1",
        "--by 1",
        "--by 2:desc -u",
    ] {
        scratch.run(&format!(
            "for f in 1 2 3; do kway sort {order} in$f > sorted$f; done"
        ));
        for rest in [
            "in?",
            "in? --limit 70 --spill-size 4K",
            "in? --partitions 3",
            "-m sorted?",
            "-m sorted? --merge-factor 2",
            "-m sorted? --partitions 3",
        ] {
            scratch.run(&format!(
                "rm -rf rows records; kway sort {order} {rest} -O records
                 kway sort {order} {rest} --fields 3,1,2 -O rows
                 for part in $(cd records; ls part*); do
                   awk -v OFS='\\t' '{{ print $3, $1, $2 }}' records/$part | cmp - rows/$part
                 done"
            ));
        }
    }
}

#[test]
fn a_cached_sort_is_a_fresh_one_after_a_file_comes_before_the_others() {
    let scratch = Scratch::new();
    scratch.run("mkdir in; seq 900 | awk '{ print $1 % 7, $1 % 61 }' > in/b; seq 20 > source");
    for order in [
        "-k2,2n",
        "--by 1 -u",
        "--by 1 --fields 2",
        "-R --random-source source",
    ] {
        scratch.run(&format!(
            "rm -f in/a; kway sort {order} in --cache cache > /dev/null
             kway sort {order} in --cache cache --stats-file stats > /dev/null
             seq 70 | awk '{{ print $1 % 7, 60 - $1 }}' > in/a; seq 3 30 > source
             kway sort {order} in --cache cache | cmp - <(kway sort {order} in); seq 20 > source"
        ));
        assert!(scratch.figure("stats", "bytes_reused") > 0, "{order}");
    }
    let shuffled = || scratch.run("kway sort -R in --cache cache");
    assert_ne!(shuffled(), shuffled());
}

#[test]
fn fields_sort_stably_under_one_header() {
    let scratch = Scratch::new();
    scratch.write("a.csv", "name,score\nbo,10\n\"x\ny\",9\nann,10\n");
    scratch.write("b.csv", "name,score\ncy,\n");
    let sorted = |arguments| scratch.run(&format!("kway sort {arguments} a.csv b.csv"));
    assert_eq!(
        sorted("--by score:num"),
        "name,score\ncy,\n\"x\ny\",9\nbo,10\nann,10\n"
    );
    assert_eq!(
        sorted("--by score:num -r"),
        "name,score\nbo,10\nann,10\n\"x\ny\",9\ncy,\n"
    );
    assert_eq!(sorted("--where 'score>9'"), "name,score\nann,10\nbo,10\n");
    assert_eq!(
        verdict(&scratch, "kway sort -c --by name b.csv"),
        (Some(0), Vec::new())
    );
}

#[test]
fn unique_by_fields_drops_only_identical_records() {
    let scratch = Scratch::new();
    let (rng, mut text) = (&mut Rng::with_seed(5), String::new());
    // One key has too many records to be reordered in memory.
    for _ in 0..40_000 {
        writeln!(
            text,
            "{} {}",
            rng.u32(..400).saturating_sub(300),
            rng.u32(..30_000)
        )
        .unwrap();
    }
    scratch.write("in", text);
    let expected = scratch.run("awk '!seen[$0]++' in | sort -sk1,1n");
    assert!(scratch.run("kway sort --by 1:num -u -S 32M in") == expected);
    let first: String = expected.split_inclusive('\n').take(3).collect();
    assert_eq!(scratch.run("kway sort --by 1:num -u --limit 3 in"), first);
}

#[test]
fn a_record_comes_back_whole_wherever_its_key_lies() {
    let scratch = Scratch::new();
    let mut rng = Rng::with_seed(9);
    let mut column = |lens: &[usize]| {
        let letter = rng.choice(["a", "b", "\u{1}", "\0"]).unwrap();
        letter.repeat(*rng.choice(lens).unwrap())
    };
    let line = |n| {
        let before = column(&[1, 16, 253, 254, 255, 256]);
        format!("{before};{};{n}\r\n", column(&[0, 1, 16, 17, 127, 128]))
    };
    scratch.write("in", (0..2000).map(line).collect::<String>());
    for (by, key) in [("1", "1,1"), ("2", "2,2"), ("2:desc", "2,2r")] {
        let wanted = scratch.bytes(&format!("sort -s -t';' -k{key} in"));
        for order in [format!("--by {by}"), format!("-s -k{key}")] {
            let sorted = scratch.bytes(&format!("kway sort -t';' {order} --spill-size 64K in"));
            assert!(sorted == wanted, "{order}");
        }
    }
}

#[test]
fn rows_take_their_form_from_an_option_or_a_suffix() {
    let scratch = Scratch::new();
    scratch.write("in", "{\"k\":\"b,c\",\"n\":2}\n{\"k\":\"a\",\"n\":1}\n");
    let csv = "n,k\n1,a\n2,\"b,c\"\n";
    assert_eq!(scratch.run("kway sort --by k --fields n,k --csv in"), csv);
    assert_eq!(
        scratch.run("kway sort --by k --fields n,k in -o out.csv; cat out.csv"),
        csv
    );
    assert_eq!(
        scratch.run("kway sort --by k --fields n --header in"),
        "n\n1\n2\n"
    );
    assert_eq!(
        parts(&scratch, "--by k --fields n --csv --partitions 2 in"),
        "n;1;\nn;2;\n"
    );
    scratch.run("kway sort --by k in in -o out.parquet");
    assert_eq!(
        scratch.run("kway cat --fields n out.parquet"),
        "1\n1\n2\n2\n"
    );
    assert_eq!(
        scratch.run("kway sort -u --by n:desc --fields k out.parquet"),
        "b,c\na\n"
    );
    scratch.refuses("kway sort -c --csv in", &["-c writes nothing"]);
}

#[test]
fn a_later_number_keeps_its_order_in_both_directions() {
    let scratch = Scratch::new();
    let rising = [
        "-",
        "-1e30",
        "-7",
        "-0.5",
        "0",
        "0.25",
        "3",
        "3.5",
        "1773224094",
        "1e30",
    ];
    let lines = |order: [usize; 10]| order.map(|at| format!("k {} x\n", rising[at])).concat();
    scratch.write("in", lines([4, 9, 0, 7, 2, 5, 8, 1, 6, 3]));
    let ascending = lines([0, 1, 2, 3, 4, 5, 6, 7, 8, 9]);
    assert_eq!(scratch.run("kway sort --by 1,2:num,3 in"), ascending);
    let descending = lines([9, 8, 7, 6, 5, 4, 3, 2, 1, 0]);
    assert_eq!(
        scratch.run("kway sort --by 2:num:desc,3 --limit 10 --per 1 in"),
        descending
    );
}
