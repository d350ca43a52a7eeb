//! Formats, filters and bad records, through the command.

use std::fmt::Write;

use crate::harness::Scratch;

const SAMPLES: [(&str, &str); 7] = [
    ("access.log", "time,ip,path,bytes,agent"),
    ("api.jsonl", "ts:hour,http.route,user"),
    ("jobs.log", "job,took:num,msg"),
    ("orders.csv", "order,note"),
    ("auth.log", "time,program,pid,message"),
    ("paris.log", "time,level,message"),
    ("tokyo.log", "time,level,message"),
];

#[test]
fn a_file_gives_the_same_fields_however_it_was_saved() {
    let scratch = Scratch::new();
    for (sample, fields) in SAMPLES {
        let clean = scratch.run(&format!("cat $DATA/{sample}"));
        let (first, rest) = clean.split_once('\n').unwrap();
        let utf16 = "\u{feff}".encode_utf16().chain(clean.encode_utf16());
        let variants: [Vec<u8>; 5] = [
            clean.replace('\n', "\r\n").into(),
            format!("\u{feff}{clean}").into(),
            utf16.flat_map(u16::to_le_bytes).collect(),
            clean.trim_end().into(),
            format!("\n \n{first}\n\r\n{rest}\n\n").into(),
        ];
        let read = format!("kway cat --fields {fields} --bad-records fail");
        let want = scratch.run(&format!("{read} $DATA/{sample}"));
        assert!(want.lines().count() >= 3);
        for (index, variant) in variants.iter().enumerate() {
            scratch.write("in", variant);
            assert_eq!(
                scratch.run(&format!("{read} in")),
                want,
                "{sample}, variant {index}"
            );
        }
        let latin1 = |command: &str| {
            scratch.bytes(&format!("{command} | sed $'s/ol\\\\|ai\\\\|ho/&\\xe9/'"))
        };
        scratch.write("in", latin1(&format!("cat $DATA/{sample}")));
        let got = scratch.run(&format!("{read} in | tr -d '\\351'"));
        assert_eq!(got, want, "{sample} in Latin-1");
    }
}

#[test]
fn a_csv_may_have_any_separator_letter_case_and_column_order() {
    let scratch = Scratch::new();
    for (index, separator) in [",", ";", "\t", "|"].into_iter().enumerate() {
        let text = [
            "name^Größe\n\"a,;|b\"^1.5\n^\n",
            "GRÖßE^\"NAME\"\n1.5^\"a,;|b\"\n",
        ][index % 2];
        scratch.write(&format!("in/{index}"), text.replace('^', separator));
    }
    scratch.write("in/excel", "sep=;\r\nname;größe\r\n");
    assert_eq!(
        scratch.run("kway count --by Name --sum größe in"),
        "a,;|b\t4\t6\n"
    );
}

#[test]
fn records_of_many_lines_survive_every_chunk_boundary() {
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut log, mut csv, mut want) = (String::new(), "level,message\n".to_owned(), String::new());
    for number in 0..40_000 {
        let message = format!("{number}{}", "\n at \"x\",".repeat(rng.usize(..12)));
        writeln!(log, "2026-03-01 10:00:00 INFO {message}").unwrap();
        writeln!(csv, "INFO,\"{}\"", message.replace('"', "\"\"")).unwrap();
        writeln!(want, "{}", message.replace('\n', "\\n")).unwrap();
    }
    let scratch = Scratch::new();
    scratch.write("log", log);
    scratch.write("csv", csv);
    for command in [
        "kway cat --fields message -S 32M log",
        "kway cat --fields message -S 32M csv",
        "gzip -1 < csv | kway cat --fields message",
        "kway cat --record-start '^2026' --fields 4- -S 32M log",
    ] {
        assert!(scratch.run(command) == want, "{command}");
    }
}

#[test]
fn every_record_is_used_filtered_or_skipped() {
    let scratch = Scratch::new();
    scratch.write("in", "{\"n\":1}\n{\"n\":2,\n\n{\"n\":\"x\"}\n{\"n\":9}\n");
    let run = |rule: &str| {
        let rows = scratch.run(&format!(
            "kway count --sum n --where 'n!=9' --bad-records {rule} --stats-file stats in 2>said"
        ));
        let stats: serde_json::Value = serde_json::from_slice(&scratch.read("stats")).unwrap();
        assert_eq!(stats["records_in"], 5);
        assert_eq!(stats["counters"]["records_broken"], 1);
        let fates = ["used", "filtered", "skipped"]
            .map(|it| stats["counters"][format!("records_{it}")].as_u64().unwrap());
        let said = scratch.run("cat said");
        assert!(
            said.contains("1 record broke") && said.contains("in:2") && said.contains("in:4"),
            "{said}"
        );
        (rows, fates)
    };
    assert_eq!(run("keep"), ("3\t3\n".into(), [3, 2, 0]));
    assert_eq!(run("skip"), ("1\t1\n".into(), [1, 2, 2]));
    scratch.refuses("kway count --sum n in", &["in:4", "'x'", "--bad-records"]);
    scratch.refuses("kway count --sum n --bad-records fail in", &["in:2"]);
    assert_eq!(
        scratch.run("kway count --where 'n>0' --where 'n!=x' in"),
        "3\n"
    );
}

#[test]
fn what_is_left_out_or_missing_is_reported() {
    let scratch = Scratch::new();
    let said = scratch.run(
        "kway count --regex 'Failed .* from (?<ip>\\S+)' --by ip $DATA/auth.log 2>&1 >/dev/null",
    );
    assert!(said.contains("3 records did not match"), "{said}");
    scratch.run("seq 200000 | gzip > whole; head -c 200000 whole > cut.gz");
    scratch.refuses("kway count cut.gz", &["cut.gz"]);
    let rows: u32 = scratch
        .run("kway count --bad-records keep cut.gz 2>said; grep -q cut.gz said")
        .trim()
        .parse()
        .unwrap();
    assert!((50_000..200_000).contains(&rows));
}

#[test]
fn mistakes_are_refused_with_what_would_work() {
    let scratch = Scratch::new();
    let mistakes: [(&str, &[&str]); 11] = [
        (
            "--by staus $DATA/access.log",
            &["access.log", "referrer", "did you mean 'status'"],
        ),
        ("--by time:fortnight $DATA/access.log", &["month, week"]),
        ("--by ts:fortnight $DATA/api.jsonl", &["month, week"]),
        ("--by price $DATA/orders.csv", &["Country, Total"]),
        ("--by name $DATA/story.txt", &["story.txt", "--format"]),
        ("--format log $DATA/story.txt", &["story.txt", "timestamp"]),
        ("--regex '(?<ip>.)' --by host", &["host", "ip"]),
        ("--where status=ok $DATA/access.log", &["'ok'", "number"]),
        ("--where status", &["operator"]),
        (
            "--by 1:day $DATA/story.txt",
            &["story.txt:1", "--time-format"],
        ),
        ("--timezone Paris", &["Europe/Paris"]),
    ];
    for (options, words) in mistakes {
        scratch.refuses(&format!("kway count {options}"), words);
    }
}

#[test]
fn buckets_and_bounds_follow_the_zone_across_a_change_of_clocks() {
    let scratch = Scratch::new();
    scratch.write(
        "in",
        "2026-03-28T23:30:00Z a\n2026-03-29 03:30:00 b\n2026-03-29T22:30:00Z c\n",
    );
    let rows = scratch.run(
        "kway cat --fields time,time:hour --where time:day=2026-03-29 --timezone Europe/Paris in",
    );
    assert_eq!(
        rows,
        "2026-03-29T00:30:00+01:00\t2026-03-29T00\n2026-03-29T03:30:00+02:00\t2026-03-29T03\n"
    );
    assert_eq!(
        scratch.run("kway cat --fields message --where 'time>=2026-03-30' --timezone +02:00 in"),
        "c\n"
    );
}

#[test]
fn a_stray_quote_never_swallows_rows_unasked() {
    let scratch = Scratch::new();
    for (rows, lines) in [
        (r#"1,"x\n2,3\n4,5"#, "3 lines"),
        (r#"1,"Al\n2,Bo\n3,"Cy""#, "3 lines"),
        (r#"1,"x\n2,3",4"#, "2 lines"),
        (r#"1,"x"#, "not valid"),
    ] {
        let count = format!(r"printf 'a,b\n{rows}\n' | kway count --by a");
        scratch.refuses(&count, &["-:2", lines, "quote"]);
        assert_eq!(scratch.run(&format!("{count} --bad-records skip")), "");
    }
    let after = r#"printf 'a,b\n"x"y,1\n"x""y",2\n' | kway count --by a --bad-records"#;
    assert_eq!(scratch.run(&format!("{after} skip")), "x\"y\t1\n");
    scratch.refuses(&format!("{after} fail"), &["-:2"]);
    scratch.refuses(r#"printf 'a,"b\n1,2\n' | kway count --by a"#, &["quote"]);
    let plain = "x\t1\n".repeat(100);
    scratch.write("in", format!("k\tn\n{plain}\"abc\t1\n{plain}5\" disk\t1\n"));
    assert_eq!(scratch.run("kway count --sum n in"), "202\t202\n");
}

#[test]
fn a_column_is_the_one_that_was_meant() {
    let scratch = Scratch::new();
    scratch.write("years", "name,2024,1\nx,10,7\n");
    assert_eq!(scratch.run("kway cat --fields name,2024 years"), "x\t10\n");
    scratch.refuses("kway cat --fields name,1 years", &["column 3", "1-1"]);
    assert_eq!(
        scratch.run(r#"kway cat --fields '"1",1-1' years"#),
        "7\tx\n"
    );
    scratch.write("twice", "city,n,city\nA,1,X\n");
    scratch.refuses("kway count --by city twice", &["1 and 3", "city"]);
    assert_eq!(scratch.run("kway count --by n twice"), "1\t1\n");
    scratch.write("titled", "Sales\n\nname,n\nx,1\n");
    scratch.refuses("kway count --by name titled", &["--skip 2"]);
    scratch.write("bare", "ann 3\nann 4\n");
    let named = "kway count --columns user,n --sum n bare --by";
    assert_eq!(scratch.run(&format!("{named} user")), "ann\t2\t7\n");
    scratch.refuses(&format!("{named} usr"), &["user, n"]);
}

#[test]
fn a_file_has_the_format_of_most_of_its_records() {
    let scratch = Scratch::new();
    let (stamped, json) = ("2026-03-01 10:00:00 INFO up\n", "{\"level\":\"error\"}\n");
    for (text, want) in [
        (stamped.repeat(2) + &json.repeat(5000), "\t2\nerror\t5000\n"),
        (stamped.repeat(80) + &json.repeat(900), "\t80\nerror\t900\n"),
        (format!("{stamped}{json}{json}").repeat(40), "INFO\t40\n"),
        (format!("{stamped}{}", "HOME=/a\n".repeat(50)), "INFO\t1\n"),
        (format!("{json}{}", stamped.repeat(9)), "\t1\nINFO\t9\n"),
    ] {
        scratch.write("in", text);
        assert_eq!(scratch.run("kway count --by level in"), want);
    }
    scratch.write("in", "17/06/09 20:10:40 INFO on [TERM, HUP]\n".repeat(9));
    scratch.refuses("kway count --by time in", &["--time-format"]);
}

#[test]
fn lines_that_end_with_a_cr_alone_are_refused() {
    let scratch = Scratch::new();
    for text in [
        r"a,b\r1,2\r",
        r"a,b\r1,2\n",
        r#"a,b\r1,"x\ny"\r3,4\r"#,
        r#"a\tb\r1\t"x\ny"\r3\t4\r"#,
        r"a=1 b=2\ra=3 b=4\r\n",
    ] {
        scratch.refuses(
            &format!("printf '{text}' | kway count --by a"),
            &["CR alone"],
        );
    }
    scratch.refuses(r"printf 'a 1\rb 2\r' | kway count --by 1", &["CR alone"]);
    let quoted = scratch.run(r#"printf 'a,"b\rc"\n1,2\n' | kway count --by a"#);
    assert_eq!(quoted, "1\t1\n");
}

#[test]
fn a_log_may_start_inside_a_long_record() {
    let scratch = Scratch::new();
    let trace = "\tat com.example.Main.run(Main.java:12)\n".repeat(5000);
    scratch.write("in", trace + "2026-03-01T10:00:00Z WARN slow\n");
    let levels = scratch.run("kway count --format log --by level in");
    assert_eq!(levels, "\t1\nWARN\t1\n");
    scratch.refuses(
        "sed '$d' in | kway count --format log --by level",
        &["timestamp"],
    );
}
