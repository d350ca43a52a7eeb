//! `kway join`: against a naive join and GNU's on seeded inputs, then format by format.

use std::fmt::Write;

use crate::harness::Scratch;

const KINDS: [&str; 5] = ["inner", "left", "full", "semi", "anti"];
/// None may change a result.
const ENGINES: [&str; 3] = [
    "--threads 1",
    "--threads 3 --spill-size 8K --merge-factor 2",
    "--threads 5 --spill-size 24K --spill-codec zstd",
];

type Row = Vec<String>;

/// Rows of a value, a key in two parts, and another value. The `odd` texts turn up anywhere.
fn random_rows(seed: u64, count: usize, odd: &[&str]) -> Vec<Row> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut cell = |spread: u16| match random.u8(..30) {
        0 => odd[random.usize(..odd.len())].to_owned(),
        1 => format!("{}{}", "long".repeat(70), random.u8(..3)),
        _ => format!("k{}", random.u16(..spread)),
    };
    let row = |number| vec![format!("{seed}-{number}"), cell(400), cell(2), cell(9000)];
    (0..count).map(row).collect()
}

/// The rows of a join on the columns at `keys`, each as its two sides.
fn naive<'a>(
    kind: &str,
    left: &'a [Row],
    right: &'a [Row],
    keys: &[usize],
) -> Vec<(Option<&'a Row>, Option<&'a Row>)> {
    let key = |row: &'a Row| -> Option<Vec<&'a String>> {
        let parts = keys
            .iter()
            .map(|&at| Some(&row[at]).filter(|it| !it.is_empty()));
        parts.collect()
    };
    let (left_keys, right_keys): (Vec<_>, Vec<_>) = (
        left.iter().map(key).collect(),
        right.iter().map(key).collect(),
    );
    let mut rows = Vec::new();
    for (ours, key) in left.iter().zip(&left_keys) {
        let matches = right
            .iter()
            .zip(&right_keys)
            .filter(|it| key.is_some() && it.1 == key);
        let matches: Vec<_> = matches.map(|it| (Some(ours), Some(it.0))).collect();
        match (kind, matches.is_empty()) {
            ("inner" | "left" | "full", false) => rows.extend(matches),
            ("inner" | "semi", true) | ("anti", false) => {}
            _ => rows.push((Some(ours), None)),
        }
    }
    for (theirs, key) in right.iter().zip(&right_keys) {
        if kind == "full" && (key.is_none() || !left_keys.contains(key)) {
            rows.push((None, Some(theirs)));
        }
    }
    rows.sort_by_cached_key(|row| row.0.or(row.1).and_then(key));
    rows
}

/// The left's cells and the right's other ones. A right key fills the left's column.
fn cells(row: (Option<&Row>, Option<&Row>), keys: &[usize]) -> Row {
    let cell = |row: Option<&Row>, at: usize| row.map_or(String::new(), |it| it[at].clone());
    let left = (0..4).map(|at| cell(row.0.or(row.1.filter(|_| keys.contains(&at))), at));
    let right = (0..4).filter(|at| !keys.contains(at));
    left.chain(right.map(|at| cell(row.1, at))).collect()
}

fn csv(header: &str, rows: impl IntoIterator<Item = Row>) -> String {
    let quoted = |cell: &String| match cell.contains([',', '"', '\n']) {
        true => format!("\"{}\"", cell.replace('"', "\"\"")),
        false => cell.clone(),
    };
    let line = |row: Row| row.iter().map(quoted).collect::<Vec<_>>().join(",") + "\n";
    format!(
        "{header}\n{}",
        rows.into_iter().map(line).collect::<String>()
    )
}

fn json(names: &str, rows: impl IntoIterator<Item = Row>) -> String {
    let pair = |(name, cell): (&str, String)| {
        let value = Some(cell).filter(|it| !it.is_empty());
        format!("\"{name}\":{}", serde_json::json!(value))
    };
    let pairs = |row: Row| names.split(',').zip(row).map(pair).collect::<Vec<_>>();
    rows.into_iter()
        .map(|row| format!("{{{}}}\n", pairs(row).join(",")))
        .collect()
}

fn tabs(rows: impl IntoIterator<Item = Row>) -> String {
    rows.into_iter().map(|row| row.join("\t") + "\n").collect()
}

#[test]
fn tables_agree_with_a_naive_join_in_every_form() {
    let odd = [
        "",
        "",
        "a,b",
        "say \"hi\"",
        "two\nlines",
        "é",
        "\u{1}",
        "\0k",
        "=1",
    ];
    let (left, right) = (random_rows(1, 500, &odd), random_rows(2, 300, &odd));
    let scratch = Scratch::new();
    scratch.write("left.csv", csv("a,k,l,v", left.clone()));
    scratch.write("right.csv", csv("b,k,l,v", right.clone()));
    scratch.write("right.json", json("b,k,l,v", right.clone()));
    let cases = [
        ("k", &[1][..], "a,k,l,v,b,right.l,right.v"),
        ("k,l", &[1, 2], "a,k,l,v,b,right.v"),
    ];
    for (number, kind) in KINDS.into_iter().enumerate() {
        for (on, keys, names) in cases {
            let engine = ENGINES[(number + keys.len()) % ENGINES.len()];
            let join = format!("kway join --on {on} --how {kind} {engine} left.csv --with");
            let rows = naive(kind, &left, &right, keys);
            let (names, rows): (_, Vec<_>) = match kind {
                "semi" | "anti" => (
                    "a,k,l,v",
                    rows.iter().filter_map(|it| it.0.cloned()).collect(),
                ),
                _ => (
                    names,
                    rows.into_iter().map(|row| cells(row, keys)).collect(),
                ),
            };
            assert!(rows.len() > 50, "{join}");
            let as_csv = scratch.run(&format!("{join} right.csv"));
            assert!(as_csv == csv(names, rows.clone()), "{join}");
            let as_json = scratch.run(&format!("{join} <(gzip < right.json) --json"));
            assert!(as_json == json(names, rows), "{join}");
        }
    }
}

#[test]
fn plain_lines_agree_with_a_naive_join_on_any_columns() {
    let odd = ["", "", "a b", "é", "\u{1}", "\0k"];
    let (left, right) = (random_rows(3, 500, &odd), random_rows(4, 300, &odd));
    let scratch = Scratch::new();
    scratch.write("left", tabs(left.clone()));
    scratch.write("right", tabs(right.clone()));
    for (number, kind) in KINDS.into_iter().enumerate() {
        for (on, keys) in [("2", &[1][..]), ("3,2=-3", &[2, 1]), ("4", &[3])] {
            let line = |row: (Option<&Row>, Option<&Row>)| {
                let mut cells = cells(row, keys);
                match row {
                    (_, None) => cells.truncate(4),
                    (None, _) => drop(cells.drain(keys[0] + 1..4)),
                    _ => {}
                }
                cells
            };
            let engine = ENGINES[(number + keys[0]) % ENGINES.len()];
            let join =
                format!(r"kway join -t '\t' --on {on} --how {kind} {engine} left --with right");
            let wanted = tabs(naive(kind, &left, &right, keys).into_iter().map(line));
            assert!(scratch.run(&join) == wanted, "{join}");
        }
    }
}

#[test]
fn plain_lines_give_the_rows_of_gnu_join() {
    let scratch = Scratch::new();
    let mut random = fastrand::Rng::with_seed(5);
    for (separator, option) in [("\t", r"-t$'\t'"), (" ", "")] {
        for name in ["left", "right"] {
            let mut text = String::new();
            for number in 0..1500 {
                write!(text, "{}", random.u16(..900)).unwrap();
                (0..random.u8(..3))
                    .for_each(|_| write!(text, "{separator}{name}{number}").unwrap());
                text.push('\n');
            }
            scratch.write(name, text);
            scratch.run(&format!("sort -s {option} -k1,1 {name} > {name}.sorted"));
        }
        let kinds = [
            ("inner", ""),
            ("left", "-a1"),
            ("full", "-a1 -a2"),
            ("anti", "-v1"),
        ];
        for ((kind, flags), engine) in kinds.into_iter().zip(ENGINES.into_iter().cycle()) {
            let ours =
                format!("cat left | kway join {option} --on 1 --how {kind} {engine} --with right");
            let gnus = scratch.run(&format!("join {option} {flags} left.sorted right.sorted"));
            assert!(gnus.len() > 1000 && scratch.run(&ours) == gnus, "{ours}");
        }
    }
}

#[test]
fn a_key_that_is_large_on_both_sides_streams_its_product() {
    let scratch = Scratch::new();
    scratch.run("seq -f 'hot l%g' 4 > few; seq -f 'hot %060g' 9000 > many");
    let ours = "kway join --on 1 --stats-file stats few --with many";
    assert!(scratch.run(ours) == scratch.run("join few many"));
    assert!(scratch.figure("stats", "spilled_bytes") > 0);
    // These are 10^10 rows.
    let start = "seq -f 'k %g' 100000 > a; kway join --on 1 a --with a | head -n 2";
    assert_eq!(scratch.run(start), "k 1 1\nk 1 2\n");
}

#[test]
fn a_csv_gives_the_same_however_it_was_saved() {
    let scratch = Scratch::new();
    scratch.write("left", "id,item\n2,\"pen, red\"\n1,ink\n");
    let saved = [
        "Id,name\n1,Ann\n2,Bo\n",
        "\u{feff}id,name\r\n1,Ann\r\n\r\n2,Bo\r\n,\r\n",
        "name;id\nAnn;1\nBo;2",
        "\"id\",\"name\"\n\"1\",\"Ann\"\n\"2\",\"Bo\"\n",
        "id\tname\n1\tAnn\n2\tBo\n",
    ];
    for text in saved {
        scratch.write("right", text);
        let joined = scratch.run("kway join --on id left --with right 2>&1");
        assert_eq!(
            joined, "id,item,name\n1,ink,Ann\n2,\"pen, red\",Bo\n",
            "{text}"
        );
    }
    scratch.write("crlf", "id;v\r\n2;b\r\n1;a\r\n3;c\r\n");
    let semi = "kway join --on id --how semi crlf --with <(printf 'id\n1\n2\n')";
    assert_eq!(scratch.run(semi), "id;v\r\n1;a\r\n2;b\r\n");
    let numbered = "kway join --on 1 --format csv left --with right --with-format csv | head -n 2";
    assert_eq!(scratch.run(numbered), "id,item,name\n1,ink,Ann\n");
    let empty = "kway join --on id --how left left --with <(echo id,name) -O out --partitions 2";
    let parts = scratch.run(&format!("{empty}; cat out/part*"));
    assert_eq!(
        parts,
        "id,item,name\n1,ink,\nid,item,name\n2,\"pen, red\",\n"
    );
}

#[test]
fn what_one_side_says_of_a_key_holds_for_both() {
    let scratch = Scratch::new();
    scratch.write(
        "a.json",
        "{\"k\":7.0,\"a\":1}\n{\"k\":\"10\",\"a\":2}\n{\"a\":3}\n",
    );
    scratch.write("b.csv", "k,b\n007,x\n10,y\n7,z\n");
    let join = |on: &str| {
        scratch.run(&format!(
            "kway join --on {on} a.json --with b.csv --fields a,b"
        ))
    };
    assert_eq!(join("k"), "2\ty\n1\tz\n");
    for on in ["k:num", "k=k:num", "k:num=k"] {
        assert_eq!(join(on), "1\tx\n1\tz\n2\ty\n", "{on}");
    }
    assert_eq!(join("k:num=k:desc"), "2\ty\n1\tx\n1\tz\n");
    scratch.refuses(
        "kway join --on k:num=k:time a.json --with b.csv",
        &["different types"],
    );

    let line = r#"1.2.3.4 - - [01/Mar/2026:10:00:00 +0100] "GET /A HTTP/1.1" 200 5"#;
    scratch.write("access", format!("{line}\n"));
    scratch.write(
        "c.csv",
        "at,code,page,note\n2026-03-01 09:00:00,200.0,/a,hit\n",
    );
    for on in [
        "time=at",
        "status=code",
        "time:day=at",
        "path=page:lower",
        "@time=at,status=code",
    ] {
        let join = format!("kway join --on {on} access --with c.csv --fields ip,note");
        assert_eq!(scratch.run(&join), "1.2.3.4\thit\n", "{on}");
    }
}

#[test]
#[cfg(feature = "parquet")]
fn parquet_may_be_either_side_and_the_result() {
    let scratch = Scratch::new();
    scratch.write("users.csv", "id,name\n02,Bo\n3,Cy\n");
    scratch
        .run("printf 'id,cents\n10,5\n2,700\n' | kway cat --fields id:num,cents:num -o a.parquet");
    scratch.run("kway join --on id --how full a.parquet --with users.csv -o b.parquet");
    let rows = [
        r#"{"id":2,"cents":700,"name":"Bo"}"#,
        r#"{"id":3,"cents":null,"name":"Cy"}"#,
        r#"{"id":10,"cents":5,"name":null}"#,
    ];
    assert_eq!(
        scratch.run("kway cat --json b.parquet"),
        rows.join("\n") + "\n"
    );
    let piped = "cat a.parquet | kway join --on id users.csv --with -";
    assert_eq!(scratch.run(piped), "02\tBo\t700\n");
}

#[test]
fn no_column_is_lost() {
    let scratch = Scratch::new();
    scratch.write("a.csv", "t,v,right.v\n2026-03-01 10:00,1,2\n");
    scratch.write("b.csv", "t,V\n2026-03-01 11:00,3\n");
    assert_eq!(
        scratch.run("kway join --on t:day a.csv --with b.csv"),
        "t,v,right.v,right.t,right.right.V\n2026-03-01 10:00,1,2,2026-03-01 11:00,3\n"
    );
    // No column of the left is its key, so the right's has to stay.
    scratch.write("a.json", "{\"user\":{\"id\":1}}\n");
    scratch.write("c.csv", "id,name\n2,Bo\n");
    assert_eq!(
        scratch.run("kway join --on user.id=id --how full a.json --with c.csv --json"),
        "{\"user\":{\"id\":1},\"id\":null,\"name\":null}\n{\"user\":null,\"id\":\"2\",\"name\":\"Bo\"}\n"
    );
    // A first line is a record, though it could pass for a header.
    scratch.write("plain", "x\t2\ny\t2\n");
    let mixed = r"kway join -t '\t' --on 2=id plain --with <(tr , '\t' < c.csv) --header";
    assert_eq!(scratch.run(mixed), "1\t2\tname\nx\t2\tBo\ny\t2\tBo\n");

    scratch.run(r#"{ seq -f '{"id":-%g}' 20000; echo '{"id":2,"late":true}'; } > late.json"#);
    let late = "kway join --on id c.csv --with late.json";
    let with_late = "{\"id\":\"2\",\"name\":\"Bo\",\"right.late\":true}\n";
    assert_eq!(scratch.run(&format!("{late} --json")), with_late);
    scratch.refuses(late, &["late", "--fields"]);
}

#[test]
fn fields_are_picked_from_either_side_in_any_order() {
    let scratch = Scratch::new();
    scratch.write("a.log", "id=1 v=a x=p\nid=2 v=b x=q\n");
    scratch.write(
        "b.json",
        "{\"n\":1,\"v\":\"=c\",\"y\":{\"z\":5}}\n{\"n\":3,\"v\":\"=d\"}\n",
    );
    let join = "kway join --on id=n a.log --with b.json";
    let picked = format!("{join} --how full --fields y.z,id,right.v,left.v,n,x");
    let rows = "5\t1\t=c\ta\t1\tp\n\t2\t\tb\t\tq\n\t3\t=d\t\t3\t\n";
    assert_eq!(scratch.run(&picked), rows);
    let as_csv = scratch.run(&format!("{picked} -o out.csv 2> said; cat out.csv"));
    let guarded = rows.replace('\t', ",").replace('=', "'=");
    assert_eq!(as_csv, format!("y.z,id,right.v,left.v,n,x\n{guarded}"));
    assert!(scratch.run("cat said").contains("2 cells"));
    assert_eq!(scratch.run(&format!("{join} --fields right.v")), "=c\n");
    assert_eq!(scratch.run(&format!("{join} --how anti --fields x")), "q\n");
    scratch.refuses(&format!("{join} --how semi --fields n"), &["right's field"]);
}

#[test]
fn each_side_has_its_own_options() {
    let scratch = Scratch::new();
    scratch.write("a.log", "id=1 ms=5\nid=2 ms=50\nid=3 ms=500\n");
    scratch.write("b", "user 2 is ok\nuser 3 is banned\nnoise\n");
    let right = r"--with b --with-regex 'user (?<id>\d+) is (?<state>\w+)'";
    let join = |options: &str| scratch.run(&format!("kway join --on id a.log {right} {options}"));
    let shifted = "--let next=id+1 --fields next,state";
    assert_eq!(join(shifted), "3\tok\n4\tbanned\n");
    assert_eq!(join(""), "2\t50\tok\n3\t500\tbanned\n");
    assert_eq!(join("--where 'ms<100' --how left"), "1\t5\t\n2\t50\tok\n");
    assert_eq!(
        join("--with-where state=ok --how anti"),
        "id=1 ms=5\nid=3 ms=500\n"
    );
}

#[test]
fn records_are_counted_and_a_join_without_matches_says_why() {
    let scratch = Scratch::new();
    scratch.write("a", "k,v\n1,a\n1,b\n2,c\n,d\n");
    scratch.write("b", "k,w\n1,x\n3,y\n3,y\n,z\n");
    for kind in KINDS {
        let join = format!("kway join --on k --how {kind} a --with b --stats -o out 2>&1");
        let counts = scratch.run(&format!("{join} | awk '/matched/ {{ print $1, $2 }}'"));
        let wanted = "left_matched 2\nleft_unmatched 2\nright_matched 1\nright_unmatched 3\n";
        assert_eq!(counts, wanted, "{kind}");
    }
    let cases = [
        (
            r"k,w\n,a\n2 ,b\n1\302\240\033,c\n",
            r"a right key is '1\u{a0}\u{1b}'",
        ),
        (r"k,w\n,a\n", "no right record has a key"),
        ("", "the right has no records"),
    ];
    for (right, words) in cases {
        let join = format!("kway join --on k --how full a --with <(printf '{right}') 2>&1 > out");
        let wanted = format!("warning: nothing matched: a left key is '1', and {words}\n");
        assert_eq!(scratch.run(&join), wanted);
    }
}

#[test]
fn a_cache_keeps_both_sides() {
    let scratch = Scratch::new();
    scratch.run("mkdir a b; seq -f '%g left' 300 > a/1; seq -f '%g old' 200 400 > b/2");
    let join = "kway join --on 1 --how full a --with";
    let check = |right: &str| {
        let cached = scratch.run(&format!("{join} {right} --cache cache --stats-file stats"));
        assert!(cached == scratch.run(&format!("{join} {right}")));
        ["bytes_in", "bytes_reused"].map(|name| scratch.figure("stats", name))
    };
    let [first, reused] = check("b");
    assert_eq!(reused, 0);
    scratch.run("seq -f '%g new' 250 260 > b/1; mv b c; cp a/1 a/2");
    assert_eq!(check("c")[1], first + scratch.read("a/2").len() as u64);
    // A file that changes sides is mapped again.
    scratch.run("mv a/2 c/3; mv c/2 a/0");
    check("c");
}

#[test]
fn what_could_be_misread_is_refused() {
    let scratch = Scratch::new();
    scratch.write("a", "id,v\n1,a\n");
    let cases = [
        ("--on id --with a --how left a", "comes after --with"),
        ("--on id a --with a -o out a", "comes after --with"),
        ("--on id --with - < a", "standard input"),
        ("--on id=id=id a --with a", "more than two"),
        ("--on id=idd a --with a", "did you mean 'id'"),
        (
            "--on id a --with <(echo Report,; cat a)",
            "line 2 looks like the header",
        ),
        ("--on id a --with <(echo no format)", "--with-format"),
        ("--on id a --with missing", "missing"),
        ("--on v:num a --with a", "a:2"),
    ];
    for (options, words) in cases {
        scratch.refuses(&format!("kway join {options}"), &[words]);
    }
}

#[test]
fn the_manuals_examples_give_the_output_shown() {
    let scratch = Scratch::new();
    let sessions: Vec<_> = include_str!("../../docs/join.md")
        .split("```console\n")
        .collect();
    assert!(sessions.len() > 3);
    for block in &sessions[1..] {
        let session = format!("\n{}", block.split_once("```").unwrap().0);
        for step in session.trim_end().split("\n$ ").skip(1) {
            let (command, want) = step.split_once('\n').unwrap_or((step, ""));
            let printed = scratch.run(&format!("{{ {command}; }} 2>&1"));
            assert_eq!(printed.trim_end(), want, "{command}");
        }
    }
}
