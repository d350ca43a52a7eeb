//! `--lookup`.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use crate::harness::Scratch;

fn shop() -> Scratch {
    let scratch = Scratch::new();
    scratch.write(
        "plans.csv",
        "\u{feff}User;Plan;Seats\r\nann;team;5\r\nbo;;1\r\nann;team;5\r\n;none;0\r\n",
    );
    scratch.write("in", "user=bo n=1\nuser=cy n=2\nuser=ann n=3\nn=4\n");
    scratch
}

#[test]
fn every_verb_has_the_columns_as_fields() {
    let scratch = shop();
    let run = |verb: &str| scratch.run(&format!("kway {verb} --lookup plans.csv --on user in"));
    assert_eq!(
        run("cat --fields n,plan,lookup.user"),
        "1\t\tbo\n2\t\t\n3\tteam\tann\n4\t\t\n"
    );
    assert_eq!(run("count --by plan --sum seats"), "\t3\t1\nteam\t1\t5\n");
    assert_eq!(run("sort --by seats:num:desc --limit 1"), "user=ann n=3\n");
    assert_eq!(
        run("cat --let 'all=seats * n' --where 'all>1' --fields all"),
        "15\n"
    );
    assert_eq!(
        run("run --where lookup.user= --map cat"),
        "n=4\nuser=cy n=2\n"
    );
    assert_eq!(
        run("cat --csv --where n=3"),
        "user,n,Plan,Seats\nann,3,team,5\n"
    );
    run("split --by plan -O out");
    assert_eq!(scratch.read("out/team"), b"user=ann n=3\n");
}

#[test]
fn all_the_fields_leave_out_nothing_of_either_side() {
    let scratch = Scratch::new();
    scratch.write("t.csv", "user,id,2024,plan\n0,99,10,team\n");
    scratch.run(r#"{ seq -f '{"id":%g}' 40000; echo '{"id":0,"plan":"own"}'; } > in"#);
    assert_eq!(
        scratch
            .run("kway cat --lookup t.csv --on id=user --json in | tail -n 1")
            .trim_end(),
        r#"{"id":0,"user":"0","lookup.id":"99","lookup.2024":"10","plan":"team","plan_":"own"}"#
    );
}

#[test]
fn keys_meet_across_types_and_spellings() {
    let scratch = Scratch::new();
    scratch.write(
        "t.csv",
        "id,at,name\n007,2026-03-02 11:00:00+01:00,Bond\n8,2026-03-03 10:00:00,Other\n",
    );
    scratch.write(
        "in",
        "{\"id\":7,\"t\":\"2026-03-02T10:00:00Z\",\"who\":\"BOND\"}\n{\"id\":8}\n",
    );
    let names = |on: &str| {
        scratch.run(&format!(
            "kway cat --lookup t.csv --on {on} --fields name in"
        ))
    };
    assert_eq!(names("id"), "\nOther\n");
    assert_eq!(names("id=id:num"), "Bond\nOther\n");
    assert_eq!(names("t:time=at"), "Bond\n\n");
    assert_eq!(names("who:lower=name,t:day=at"), "Bond\n\n");
    assert_eq!(names("next=id --let 'next=id + 1'"), "Other\n\n");
}

#[test]
fn tables_of_any_form_are_read_whole() {
    let scratch = Scratch::new();
    scratch.write("in", "2\n1\n");
    for table in [r"1\tone\n2\ttwo\n", r"1,one\n2,two\n", r"1  one\n2 two\n"] {
        let job = "kway cat --lookup - --on 1 --fields lookup.2 in";
        assert_eq!(
            scratch.run(&format!("printf '{table}' | gzip | {job}")),
            "two\none\n"
        );
    }
    scratch.run(r#"{ seq -f '{"id":%g}' 2 40000; echo '{"id":1,"late":[1.5]}'; } > t.jsonl"#);
    let job = "kway cat --on 1=id --fields late --json in --lookup";
    assert_eq!(
        scratch.run(&format!("{job} t.jsonl")),
        "{\"late\":null}\n{\"late\":[1.5]}\n"
    );
    scratch.refuses(&format!("{job} <(cat t.jsonl)"), &["pipe", "'late'"]);
}

#[test]
fn what_would_be_a_wrong_answer_is_refused() {
    let scratch = shop();
    scratch.write("twice.csv", "user,plan\nann,a\nbo,b\nann,c\n");
    scratch.write("both.csv", "user,n\nann,9\n");
    let refuses =
        |options: &str, words| scratch.refuses(&format!("kway count {options} in"), words);
    refuses(
        "--lookup twice.csv --on user --by plan",
        &["twice.csv:4", "'ann'"],
    );
    refuses("--lookup both.csv --on user --by n", &["lookup.n"]);
    refuses(
        "--lookup plans.csv --on user=usr --by plan",
        &["plans.csv", "usr"],
    );
    refuses(
        "--lookup plans.csv --on user --by lookup.pln",
        &["pln", "Plan"],
    );
    scratch.write("titled.csv", "Plans\n\nuser,plan\nann,a\nbo,b\n");
    refuses(
        "--lookup titled.csv --on user --by plan",
        &["title", "in a pipe"],
    );
    scratch.refuses("kway cat --lookup - --on 1 < in", &["standard input"]);
    scratch.run("{ echo id,pad; seq -f '%.0f,abcdefghijklmnopqrstuvwxyzabcdefghijklmnopqrstuvwxyz' 130000; } > big.csv");
    refuses(
        "-S 32M --lookup big.csv --on n=id --by pad",
        &["big.csv", "kway join"],
    );
    refuses(
        "--lookup plans.csv --on user --stats-file plans.csv",
        &["--stats-file"],
    );
    scratch.run("mkdir out; cp plans.csv out; touch out/_SUCCESS");
    refuses(
        "--lookup out/plans.csv --on user --by plan -O out --overwrite",
        &["plans.csv"],
    );
}

#[test]
fn a_lookup_that_finds_nothing_says_so() {
    let scratch = shop();
    scratch.write("spaced.csv", "user,plan\n\"bo \",team\n");
    let said = scratch.run("kway count --lookup spaced.csv --on user --by plan in 2>&1 >/dev/null");
    assert!(said.contains("'bo'") && said.contains("'bo '"), "{said}");
}

#[test]
fn a_changed_table_is_not_hidden_by_the_cache() {
    let scratch = shop();
    let job =
        "kway count --lookup plans.csv --on user --by plan --cache kept --stats-file stats in";
    scratch.run(job);
    assert_eq!(scratch.run(job), "\t3\nteam\t1\n");
    assert!(scratch.figure("stats", "bytes_reused") > 0);
    scratch.write("plans.csv", "User;Plan;Seats\nann;free;5\nbo;;1\n");
    assert_eq!(scratch.run(job), "\t3\nfree\t1\n");
}

#[test]
fn random_keys_of_any_length_give_what_a_map_does() {
    let (scratch, mut rng) = (Scratch::new(), fastrand::Rng::with_seed(8));
    let key = |n: usize| format!("{}{n}", "k".repeat(n % 40));
    let rows = (0..3000).map(|n| {
        (
            key(2 * n),
            ("g".repeat(rng.usize(..50)), rng.i64(-99..1 << 40)),
        )
    });
    let rows: HashMap<_, _> = rows.collect();
    let (mut table, mut input) = ("id,group,cents\n".to_owned(), String::new());
    for (key, (group, cents)) in &rows {
        writeln!(table, "{key},{group},{cents}").unwrap();
    }
    let mut sums = BTreeMap::<_, (u64, i64)>::new();
    for _ in 0..30_000 {
        let key = key(rng.usize(..6000));
        writeln!(input, "x {key}").unwrap();
        let (group, cents) = rows.get(&key).cloned().unwrap_or_default();
        let sum = sums.entry(group).or_default();
        *sum = (sum.0 + 1, sum.1 + cents);
    }
    scratch.write("t.csv", table);
    scratch.write("in", input);
    let wanted = sums
        .iter()
        .map(|(group, (count, sum))| format!("{group}\t{count}\t{sum}\n"));
    let found = scratch.run("kway count --lookup t.csv --on 2=id --by group --sum cents in");
    assert_eq!(found, wanted.collect::<String>());
}
