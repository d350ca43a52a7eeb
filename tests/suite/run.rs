//! `kway run`.

use crate::harness::Scratch;

const SUM: &str = r#"$1 "" != k { if (NR > 1) print k "\t" n; k = $1 ""; n = 0 } { n += $2 } END { if (NR) print k "\t" n }"#;

#[test]
fn a_reducer_gets_every_line_unchanged_by_key_and_then_by_the_rest() {
    let scratch = Scratch::new();
    let mut rng = fastrand::Rng::with_seed(7);
    let mut line = || -> Vec<u8> {
        let bytes = (0..rng.usize(..9)).map(|_| b"\0\x01\tab\xff"[rng.usize(..6)]);
        bytes.collect()
    };
    let mut lines: Vec<_> = (0..30_000).map(|_| line()).collect();
    let text = |lines: &[Vec<u8>]| [lines.join(&b'\n'), vec![b'\n']].concat();
    scratch.write("in", text(&lines));
    for fields in [1, 2] {
        lines.sort_by_cached_key(|line| {
            let tab = memchr::memchr_iter(b'\t', line).nth(fields - 1);
            let (key, rest) = line.split_at(tab.unwrap_or(line.len()));
            (key.to_vec(), rest.to_vec())
        });
        for steps in ["", "--map cat --reduce cat", "--combine cat --threads 1"] {
            let options = format!("--key-fields {fields} {steps} --spill-size 16K --stats-file s");
            assert!(
                scratch.bytes(&format!("kway run {options} in")) == text(&lines),
                "{options}"
            );
            assert!(scratch.figure("s", "runs") > 1, "too small to spill");
        }
    }
}

#[test]
fn a_combiner_sees_sorted_batches_that_no_engine_option_changes() {
    let scratch = Scratch::new();
    scratch.write("sum.awk", SUM);
    scratch.run(r"(seq 150000; seq 150000) | sed 's/$/\t1/' > in");
    let job = r#"kway run --combine 'echo >> runs; tee batch | awk -f sum.awk; cut -f1 batch | sort -c' in"#;
    let partial = scratch.run(job);
    assert!(
        scratch.read("runs").len() > 1,
        "too small for a second batch"
    );
    assert!(partial == scratch.run(&format!("{job} -S 32M --threads 1")));
    let totals = scratch.run(&format!(
        "{job} --reduce 'awk -f sum.awk' --partitions 3 | sort"
    ));
    assert!(totals == scratch.run(r"seq 150000 | sed 's/$/\t2/' | sort"));
}

#[test]
fn keys_go_where_hadoops_hash_puts_them_and_empty_partitions_are_reduced() {
    let scratch = Scratch::new();
    scratch.write("in", "pear\t2\napple\t1\npear\t1\néclair\t1\n");
    let reduce = r#"--reduce 'echo "$mapreduce_task_partition:" $(cat)' --partitions 4 in"#;
    for keys in ["", "--key-fields 2 --partition-fields 1"] {
        let parts = scratch.run(&format!("kway run {keys} {reduce}"));
        assert_eq!(parts, "0:\n1: apple 1\n2: éclair 1\n3: pear 1 pear 2\n");
    }
    scratch.refuses("kway run --partition-fields 2 in", &["--key-fields 2"]);
}

#[test]
fn a_file_name_reaches_a_mapper_as_data() {
    let scratch = Scratch::new();
    scratch.write("in/$(touch x); 'a'", "\u{feff}one\r\ntwo\rthree");
    scratch.write("in/empty", "");
    let map = r#"echo "${map_input_file##*/} $mapreduce_map_input_length"; cat"#;
    let seen = scratch.run(&format!("kway run --map-only --map '{map}' in"));
    assert_eq!(seen, "$(touch x); 'a' 17\none\ntwo\rthree\nempty 0\n");
    assert_eq!(scratch.list("."), ["in"]);
}

#[test]
fn records_can_end_with_nul() {
    let sorted = Scratch::new()
        .run(r"printf 'b\r\n\0a\0a' | kway run -z --map cat --combine cat --reduce cat");
    assert_eq!(sorted, "a\0a\0b\r\n\0");
}

#[test]
fn named_lines_go_to_their_files_and_stay_in_the_folder() {
    let scratch = Scratch::new();
    scratch.write("in", "b\t2\tx\na/c\t1\nb\t1\n");
    scratch.run("kway run --named in -O r; kway run --named --map-only in -O m");
    assert_eq!(scratch.list("r"), ["_SUCCESS", "a", "b-r-00000"]);
    assert_eq!(
        scratch.run("cat r/a/c-r-00000 r/b-r-00000 m/b-m-00000"),
        "1\n1\n2\tx\n2\tx\n1\n"
    );
    scratch.refuses(r"printf '../up\tx\n' | kway run --named -O bad", &["../up"]);
    scratch.refuses(
        r"printf '\tx\n' | kway run --named -O bad",
        &["names no file"],
    );
    assert_eq!(scratch.list("."), ["in", "m", "r"]);
}

#[test]
fn no_order_of_reading_and_writing_hangs() {
    let scratch = Scratch::new();
    scratch.run("seq 400000 > in");
    let noisy = "kway run --map 'seq 300000 >&2; seq 300000; cat' --reduce 'wc -l' in 2> err";
    assert_eq!(scratch.run(noisy).trim(), "700000");
    scratch.run("seq 300000 | cmp - err");
    assert_eq!(
        scratch
            .run("kway run --map 'head -n 2' --reduce true in; kway run --reduce 'head -n 1' in"),
        "1\n"
    );
    assert_eq!(
        scratch.run("kway run --map 'exec >&- 2>&-; cat > copy' in; cmp in copy"),
        ""
    );
}

#[test]
fn a_mapper_that_has_read_enough_ends_an_endless_input() {
    let first = Scratch::new().run("timeout 60 kway run --map 'head -n 1' <(yes)");
    assert_eq!(first, "y\n");
}

#[test]
fn a_large_file_reaches_its_mapper_whole_whatever_its_line_ends() {
    let scratch = Scratch::new();
    scratch.run(r"(seq 900000; seq 1000 | sed 's/$/\r/'; seq 900000; printf end) > in");
    scratch.run(r"kway run --map-only --map cat in | cmp - <(tr -d '\r' < in; echo)");
}

#[test]
fn a_failure_says_what_failed_where_and_how() {
    let scratch = Scratch::new();
    scratch.write("in", "a\n");
    let failing = r#"kway run --map 'printf "ka%s" boom >&2; exit 3' in -O out"#;
    scratch.refuses(
        failing,
        &["the mapper `printf", "status 3", "'in'", "| kaboom"],
    );
    scratch.refuses(
        "kway run --reduce 'kill -9 $$' in -o out",
        &["reducer", "SIGKILL", "partition 0"],
    );
    scratch.refuses("kway run --combine false in", &["combiner", "status 1"]);
    scratch.refuses("kway run --map 'grep z' in", &["hint: grep exits 1"]);
    scratch.refuses(
        "kway run --map 'cat /dev/zero' --max-record-size 1M in",
        &["--max-record-size"],
    );
    assert_eq!(scratch.list("."), ["in"]);
}

/// The sleeper holds a FIFO open, so the FIFO's reader ends only when the sleeper has.
#[test]
fn a_failure_or_a_signal_ends_every_descendant() {
    let endings = [("exit 3", 2), ("kill $PPID; wait", 143)];
    for (ending, status) in endings {
        let scratch = Scratch::new();
        let script = format!(
            "mkfifo held; echo a > in; timeout 60 cat held & reader=$!
             kway run --map 'exec 3> held; sleep 600 & {ending}' in -O out || echo $?
             wait $reader"
        );
        assert_eq!(scratch.run(&script), format!("{status}\n"));
        assert_eq!(scratch.list("."), ["held", "in"]);
    }
}

#[test]
fn one_failure_stops_a_mapper_that_would_never_end() {
    let scratch = Scratch::new();
    scratch.write("a", "600\n");
    scratch.write("b", "never\n");
    scratch.refuses(
        "timeout 60 kway run --threads 2 --map 'sleep $(cat)' a b",
        &["'b'"],
    );
}

#[test]
fn counter_lines_add_up_and_other_lines_are_passed_on() {
    let scratch = Scratch::new();
    scratch.write(
        "in",
        "reporter:counter:g,n,5\nreporter:counter:g,n,-2\nreporter:counter:g,1\nhello",
    );
    let said = scratch.run("kway run --map 'cat >&2' --stats-file s in in 2>&1 | sort -u");
    assert_eq!(said, "hello\nreporter:counter:g,1\n");
    let stats: serde_json::Value = serde_json::from_slice(&scratch.read("s")).unwrap();
    assert_eq!(stats["counters"]["g.n"], 6);
}

#[test]
fn filters_choose_the_records_that_mappers_read() {
    let scratch = Scratch::new();
    scratch.write("log", "1 ok\r\n2 bad\r\n  trace\r\n3 ok");
    let command = r"kway run --map-only --map cat --record-start '^\d' --where 2=bad log";
    assert_eq!(scratch.run(command), "2 bad\n  trace\n");
    scratch.write("table", "name,size\nb,20\na,3\nc,10\n");
    assert_eq!(
        scratch.run("kway run --where 'size>5' table"),
        "b,20\nc,10\n"
    );
    scratch.write("events", "{\"a\":1}\n{\"a\":2}\n{\"a\n{\"a\":3}\n");
    let stats = scratch.run("kway run --format json --where 'a>1' --stats-file s events; cat s");
    assert!(stats.contains(r#""records_broken": 1"#), "{stats}");
}

#[test]
fn ranges_place_lines_by_their_first_field() {
    let scratch = Scratch::new();
    scratch.write("in", "100\ta\n9\tb\n60\tc\n\td\n80\n");
    scratch.run("kway run --ranges '<60,<=80' --key-fields 2 --reduce 'cut -f1' in -O out");
    assert_eq!(scratch.run("paste -sd, out/part*"), ",9\n60,80\n100\n");
    scratch.refuses("echo x | kway run --ranges '<60'", &["'x' is not a number"]);
}

#[test]
fn a_cache_spares_the_mappers_of_unchanged_files() {
    let scratch = Scratch::new();
    scratch.run("echo x > a; echo y > b; echo z > c");
    let mapper = "echo reporter:counter:tasks,run,1 >&2; tee -a mapped";
    let night = |key: &str, inputs: &str| {
        scratch.run(&format!(
            ": > mapped
             kway run --map '{mapper}' --cache kept --cache-key {key} --stats-file s {inputs}
             echo; sort mapped; grep -o 'run\": [0-9]' s"
        ))
    };
    assert_eq!(night("1", "a b"), "x\ny\n\nx\ny\nrun\": 2\n");
    assert_eq!(night("1", "a b c"), "x\ny\nz\n\nz\nrun\": 3\n");
    assert_eq!(night("2", "a b"), "x\ny\n\nx\ny\nrun\": 2\n");
    scratch.refuses("kway run --map cat --cache kept a", &["--cache-key"]);
    scratch.refuses(
        "kway run --map 'cat > ${mapreduce_task_output_dir#file:}/side' \
             --cache kept --cache-key 1 a -O out",
        &["cannot-write-files-under-cache"],
    );
}

#[test]
fn binary_records_are_refused() {
    Scratch::new().refuses("echo abc | kway run --record-size 2", &["read lines"]);
}

#[test]
fn a_file_that_is_cut_while_a_mapper_reads_it_is_whole_or_fails() {
    let scratch = Scratch::new();
    let whole = scratch.run("seq 5000 | tee in");
    let cut = "python3 -c \"import os; os.read(0, 2); os.truncate('in', 10001)\"; echo 1; cat";
    scratch.write("mapper", cut);
    let ended = scratch.attempt("kway run --map-only --map 'sh mapper' in");
    let said = String::from_utf8_lossy(&ended.stderr);
    match ended.status.success() {
        true => assert!(ended.stdout == whole.as_bytes()),
        false => assert!(said.contains("shrank"), "{said}"),
    }
}

#[test]
fn computed_and_looked_up_fields_choose_the_records() {
    let scratch = Scratch::new();
    scratch.write("in", "a 1\nb 2\na 3\nc 4\n");
    let job = |teams: &str| {
        scratch.write("teams.csv", format!("user,team\n{teams}"));
        scratch.run(
            "kway run --lookup teams.csv --on 1=user --let 'twice=$2 * 2' --map 'tr a-z A-Z' \
                 --where 'team=red and twice>2' --cache kept --cache-key 1 in",
        )
    };
    assert_eq!(job("a,red\nb,blue\n"), "A 3\n");
    assert_eq!(job("a,blue\nb,red\n"), "B 2\n");
}
