//! What is done to a count's rows once they are made: names, filters, ranks and gaps.

use crate::harness::Scratch;

fn visits() -> Scratch {
    let scratch = Scratch::new();
    let text = "u,time,page,ms\n\
                ann,2026-03-02T10:30:00Z,/b,7\n\
                ann,2026-03-02T10:00:00Z,/a,5\n\
                bo,2026-03-02T10:05:00Z,error,\n\
                ann,2026-03-02T11:00:00.5Z,/c,9\n\
                cy,2026-03-02T10:05:00Z,fatal,1\n";
    scratch.write("in", text);
    scratch
}

#[test]
fn columns_have_names_that_the_other_options_can_use() {
    let scratch = visits();
    let count = "kway count --by u --count-if 'ms>5' --count-if 'ms>7' --share 'ms>5' --max ms \
                 --as slowest --first page --header in";
    assert_eq!(
        scratch.run(&format!("{count} --having 'slowest>=1' --having 'u!=ann'")),
        "u\tcount\tcount_if\tcount_if_2\tshare\tslowest\tfirst_page\ncy\t1\t0\t0\t0\t1\tfatal\n"
    );
    for (order, users) in [
        ("slowest", "ann cy bo"),
        ("slowest:asc", "cy ann bo"),
        ("max_ms:ASC", "cy ann bo"),
        ("share:asc", "bo cy ann"),
        ("u:desc", "cy bo ann"),
        // Text that spells a level is still text.
        ("first_page", "cy bo ann"),
    ] {
        let ranked = format!("{count} --order-by {order} | tail -n +2 | cut -f1 | paste -sd' '");
        assert_eq!(scratch.run(&ranked).trim(), users, "{order}");
    }
}

#[test]
fn options_with_no_meaning_together_are_refused() {
    let scratch = visits();
    for (options, words) in [
        ("--as n --sum ms", &["--as", "follows"][..]),
        ("--sum ms --as a --as b", &["--as"]),
        ("--by u --sum ms --as u", &["two columns", "'u'"]),
        ("--sum ms --as count", &["two columns"]),
        ("--by u --sort-by ms", &["--first", "--order-by"]),
        ("--by u,page --per u", &["--top"]),
        ("--by u --top 1 --per page", &["'page'", "keys are u"]),
        ("--by time:hour --top 1 --per time:day", &["time:day"]),
        ("--by time:hour,u --fill", &["last key"]),
        ("--by time:hour --session 1m --fill", &["--session"]),
        ("--session 30", &["duration"]),
        ("--words --session 1m", &["--words"]),
        ("--by u --having 'cuont>1'", &["cuont", "count"]),
    ] {
        scratch.refuses(&format!("kway count {options} in"), words);
    }
}

#[test]
fn having_filters_totals_and_words_too() {
    let scratch = visits();
    for (script, rows) in [
        ("kway count --having 'count>6' in", ""),
        ("kway count --having 'count=6' in", "6\n"),
        ("kway count --having 'count>0'", ""),
        (
            "kway count --count-if 1=a --share 1=a --having 'count=0'",
            "0\t0\t\n",
        ),
        (
            "echo a b a c c | kway count --words --having 'count>1 and word!=c'",
            "a\t2\n",
        ),
        (
            "kway count --by u --max @time --as seen --having 'seen>2026-03-02T11:00' in | cut -f1",
            "ann\n",
        ),
    ] {
        assert_eq!(scratch.run(script), rows, "{script}");
    }
}

#[test]
fn a_session_ends_at_a_pause_that_is_longer_than_its_gap() {
    let scratch = visits();
    assert_eq!(
        scratch.run("kway count --by u --session 30m --first page --where u=ann --json in"),
        "{\"u\":\"ann\",\"session\":\"2026-03-02T10:00:00Z\",\"count\":2,\"first_page\":\"/a\"}\n\
         {\"u\":\"ann\",\"session\":\"2026-03-02T11:00:00.5Z\",\"count\":1,\"first_page\":\"/c\"}\n"
    );
    assert_eq!(
        scratch
            .run("kway count --by u --session 30m --order-by session --top 1 --per u in | cut -f2"),
        "2026-03-02T11:00:00.5Z\n2026-03-02T10:05:00Z\n2026-03-02T10:05:00Z\n"
    );
}

#[test]
fn a_picked_value_keeps_its_type() {
    let scratch = Scratch::new();
    scratch.write("in", "{\"v\":[1]}\n{\"v\":\"x\"}\n{\"v\":2.50}\n{}\n");
    for more in ["", "--by k --bad-records keep --top 1", "--cache kept"] {
        let row = scratch.run(&format!("kway count --first v --last v --json {more} in"));
        assert!(
            row.ends_with("\"count\":4,\"first_v\":[1],\"last_v\":2.5}\n"),
            "{row}"
        );
    }
}

#[test]
fn filling_follows_the_calendar_and_the_clock() {
    let scratch = Scratch::new();
    let buckets = |stamps: &str, options: &str| {
        let count = format!("printf '%s\\n' {stamps} | kway count --fill {options}");
        scratch.run(&format!("{count} | cut -f1 | paste -sd' '"))
    };
    assert_eq!(
        buckets("2025-11-30 2026-02-01", "--by 1:month"),
        "2025-11 2025-12 2026-01 2026-02\n"
    );
    assert_eq!(
        buckets(
            "2026-03-29T00:10Z 2026-03-29T02:10Z",
            "--by 1:hour --timezone Europe/Berlin"
        ),
        "2026-03-29T01 2026-03-29T03 2026-03-29T04\n"
    );
}

#[test]
fn a_stray_stamp_does_not_fill_the_disk() {
    let scratch = Scratch::new();
    scratch.write("in", "1970-01-01T00:00:00Z\n2026-03-02T10:00:00Z\n");
    scratch.refuses(
        "kway count --by 1:second --fill in -o out",
        &["10000000 rows", "1970-01-01T00:00:00", "--where"],
    );
    assert_eq!(scratch.list("."), ["in"]);
}

#[test]
fn long_keys_and_values_pass_every_stage() {
    let scratch = Scratch::new();
    let long = |number: usize| number.to_string().repeat(100_000);
    let line = |n: usize| format!("{} 2026-03-02T10:0{n}:00Z {}\n", long(n % 3), long(n));
    scratch.write("in", (0..6).map(line).collect::<String>());
    let count = "kway count --columns k,time,v --threads 3 --last v in";
    let rows = |time: &dyn Fn(usize) -> String, count: usize| -> String {
        let row = |n| format!("{}\t{}\t{count}\t{}\n", long(n), time(n), long(n + 3));
        (0..3).map(row).collect()
    };
    let sessions = scratch.run(&format!("{count} --by k --session 5m --sort-by v"));
    assert!(sessions == rows(&|n| format!("2026-03-02T10:0{n}:00Z"), 2));
    let ranking = "--by k,time:minute --fill --order-by last_v --top 1 --per k";
    let ranked = scratch.run(&format!("{count} {ranking}"));
    assert!(ranked == rows(&|n| format!("2026-03-02T10:0{}", n + 3), 1));
}
