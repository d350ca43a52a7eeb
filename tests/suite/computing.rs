//! `--let`, and the modifiers. `tests/expressions.py` compares many more expressions with DuckDB's.

use kway::fields::{BadRecords, Field, Let, Options, Selection, Value};

use crate::harness::Scratch;

const RECORD: &str = r#"{"n":7,"d":-2.345,"s":"/api/é/b","t":"2026-03-08T06:59:59.9996Z","ok":true,"level":"warn","a":{"b":[5]},"x-y":"z","end":3,"dash":"-"}"#;

/// What `expression` gives for `record`, or the error.
fn computed(expression: &str, record: &[u8], policy: Option<BadRecords>) -> Result<String, String> {
    let read = || {
        let options = Options {
            format: "json".parse().ok(),
            lets: vec![format!("x={expression}").parse::<Let>()?],
            zone: "America/New_York".parse()?,
            bad_records: policy,
            ..Options::default()
        };
        let mut printed = String::new();
        let note = |row: &[Value<'_>]| printed = row[0].to_string();
        (Selection::new(Field::list("x")?, options)?.reader()).read_bytes(record, note)?;
        Ok(printed)
    };
    read().map_err(|error: kway::Error| format!("{error:?}"))
}

/// Each line of `cases` is an expression, ` => ` and its value.
#[track_caller]
fn check(cases: &str) {
    for case in cases.lines().map(str::trim).filter(|it| !it.is_empty()) {
        let (expression, want) = case.split_once(" =>").unwrap();
        let got = computed(expression, RECORD.as_bytes(), None);
        assert_eq!(got.as_deref(), Ok(want.trim()), "{expression}");
    }
}

#[test]
fn operators_bind_and_compute_as_in_duckdb() {
    check(
        "1 + n * 2 - -d => 12.655
        'a' || n + 1 => a8
        n / 3 => 2.33333333333333333
        -n // 2 || ' ' || 7.5 // 2 || ' ' || -n % 2 => -3 3.75 -1
        n / 0 =>
        n * 9223372036854775807 + 0.5 => 64563604257983430649.5
        round(d, 2) || floor(d) || ceil(d) || abs(d) || d::int => -2.35-3-22.345-2
        not n = 7 or ok and n between 1 and 7 => true
        s like '/a_i%' = true => true
        s not ilike '%É/%' escape '/' => true
        n in (1, null) =>
        n not in (1, 2) and missing is null and ok is not false => true
        n is distinct from missing => true
        case n when 1 then 'a' when 7 then 'b' else 'c' end => b
        '10' < '9' and n < '10' and n != 'abc' => true
        @level > 'info' and @level < 'ERROR' => true
        a.b.0 + end || \"x-y\" => 8z",
    );
}

#[test]
fn functions_mean_what_they_do_in_duckdb() {
    check(
        r"length(s) || upper(s) || lower('İΑΣ') => 8/API/É/Biασ
        substr(s, 6, 1) || substr(s, -1) || substr(s, 0, 3) || substr(s, 4, -2) => éb/aap
        split_part(s, '/', 3) || split_part(s, '/', -1) || split_part(s, '', 2) => éba
        coalesce(split_part(s, '/', 9), 'null') || split_part(s, 'pi', 1) => /a
        trim(s, 'b/') || ltrim('  x') || replace(s, '/', '') || replace('q', '', 'r') => api/éxapiébq
        starts_with(s, '/a') and ends_with(s, 'b') and contains(s, '') => true
        regexp_extract(s, '(\w+)/(\w*)', 2) || '|' || regexp_extract(s, 'P.', 'i') => |pi
        regexp_replace('abc', 'b*', '-', 'g') || regexp_replace(s, '(\w)', '[\1]') => -a-c-/[a]pi/é/b
        url_decode('a+b%20c%zz') => a+b c%zz
        substr(sha256('abc'), 1, 16) => ba7816bf8f01cfea
        greatest(missing, n, '12', 3) || least('b', 'ab') || nullif(n, 8) => 12ab7
        concat(n, missing, ok) => 7true
        coalesce(dash, 0) + 1 => 1
        try(s + 1) is null and try_cast(s as int) is null => true",
    );
}

#[test]
fn dates_count_in_days_unless_a_duration_is_added() {
    let scratch = Scratch::new();
    scratch.write("in", "due,paid,n\n2026-03-01,2026-03-11,2\n");
    let lets = "--let 'a=paid::date - due::date' --let 'b=due::date + 31' --let 'c=n + due::date' \
        --let 'd=due::date - n' --let 'e=due::date + interval 1 hour'";
    assert_eq!(
        scratch.run(&format!("kway cat {lets} --fields a,b,c,d,e in")),
        "10\t2026-04-01\t2026-03-03\t2026-02-27\t2026-03-01T01:00:00Z\n"
    );
}

#[test]
fn a_level_keeps_its_scale_under_another_name() {
    let scratch = Scratch::new();
    scratch.write("in", "level=error u=1\nlevel=info u=2\nlevel=warn u=3\n");
    let computed = "kway cat --let \"l=coalesce(@level, 'INFO')\" --where 'l>=WARN' --fields u in";
    assert_eq!(scratch.run(computed), "1\n3\n");
    let greatest = "kway count --by u --max @level --as m --having 'm>=warn' in";
    assert_eq!(scratch.run(greatest), "1\t1\tERROR\n3\t1\tWARN\n");
}

#[test]
fn times_subtract_to_seconds_and_have_the_zones_calendar() {
    check(
        "t::time - timestamp '2026-03-08 01:00' => 3599.9996
        t::time - '2026-03-08T06:00:00Z' => 3599.9996
        t::time - t => 0
        t::time + interval 1 minute => 2026-03-08T07:00:59.9996Z
        hour(t) || hour(t::time + 1) || isodow(t) => 137
        epoch(t) || ' ' || epoch_ms(t) => 1772953199.9996 1772953200000
        epoch(t::time - t::hour) || ' ' || epoch_ms('1.5s'::duration) => 3599.9996 1500
        epoch_ms(1500) => 1970-01-01T00:00:01.5Z
        strftime(t, '%a %-d %b %y %I:%M%p %g %z %Z %%') => Sun 8 Mar 26 01:59AM 999 -05 EST %
        strftime('1901-02-03'::time, '%y %%y') => 01 %y
        t::month = '2026-03' and t::time > '2026-03-08' and t::date = date '2026-03-08' => true
        t::5m || ' ' || t::week || ' ' || n::5 => 2026-03-08T01:55 2026-03-02 5",
    );
}

#[test]
fn a_stray_byte_is_one_character() {
    let record = b"{\"s\":\"a\xff\xc3\xa9b\xfe\"}";
    let expression = "length(s) || substr(s, 3, 2) || regexp_replace(s, '[^ab]', '-', 'g')";
    assert_eq!(computed(expression, record, None).unwrap(), "5éba--b-");
}

#[test]
fn a_bad_value_counts_only_where_it_is_used() {
    check(
        "case when n = 7 then 1 else s + 1 end => 1
        coalesce(n, s + 1) => 7
        s > 1 or ok => true
        not ok and s > 1 => false",
    );
    for expression in [
        "s > 1 and ok",
        "lower(s) + 1 is null",
        "if(s, 1, 2)",
        "substr(s, d)",
    ] {
        let said = computed(expression, RECORD.as_bytes(), None).unwrap_err();
        assert!(said.contains(", which is "), "{expression}: {said}");
    }
    let kept = computed(
        "coalesce(lower(s) + 1, 0)",
        RECORD.as_bytes(),
        Some(BadRecords::Keep),
    );
    assert_eq!(kept.unwrap(), "0");
}

#[test]
fn a_mistake_is_shown_in_its_place() {
    // The caret belongs under what follows the `¦`.
    let cases = [
        ("1 + ¦lowr(s)", "did you mean 'lower'"),
        ("'é' || ¦substr(s)", "2 to 3 arguments"),
        ("n +¦", "it ends"),
        ("(n + 1¦", "expected )"),
        ("n ¦n", "cannot stand"),
        ("n¦:num", "took::duration"),
        ("n > 1 ¦&& ok", "and, or"),
        ("n::¦nmu", "unknown type"),
        ("s || ¦'abc", "not closed"),
        ("regexp_matches(s, ¦'(')", "unclosed group"),
        ("regexp_matches(s, ¦s)", "single quotes"),
        (r"regexp_replace(s, 'a', ¦'\1')", "no group 1"),
        ("strftime(t, ¦'%Q')", "'%Q'"),
        ("n + ¦1e999999999", "1000 digits"),
        ("n + (¦'a' * 2)", "'a' is not a number"),
        ("¦$0", "count from 1"),
    ];
    for (marked, want) in cases {
        let said = computed(&marked.replace('¦', ""), RECORD.as_bytes(), None).unwrap_err();
        let indent = marked.chars().position(|it| it == '¦').unwrap() + "  x=".len();
        assert!(said.contains(want), "{said}");
        assert_eq!(
            said.lines().nth(2).unwrap().find('^'),
            Some(indent),
            "{said}"
        );
    }
    let scratch = Scratch::new();
    let script = "kway cat --let 'kb=bytes / 1000' --let 'x=1 + statsu' $DATA/access.log";
    scratch.refuses(
        script,
        &["did you mean 'status'", "  x=1 + statsu\n        ^"],
    );
    let script = "kway count --let 'section=path' --by sectoin $DATA/access.log";
    scratch.refuses(script, &["did you mean 'section'"]);
    scratch.refuses("kway cat --let 'a>=1' $DATA/access.log", &["NAME=EXPR"]);
}

#[test]
fn a_name_that_no_record_has_gets_its_likely_fix() {
    let scratch = Scratch::new();
    scratch.write("in", "{\"user_id\":\"ann\"}\n");
    let cat = |rest: &str| format!("kway cat in --fields x {rest}");
    scratch.refuses(&cat("--let x=userid"), &["'user_id'?", "  x=userid\n    ^"]);
    assert_eq!(
        scratch.run(&cat("--let 'x=coalesce(userId, user_id)'")),
        "ann\n"
    );
    scratch.write("in", "user,n\nann,1\n");
    scratch.refuses(&cat("--let x=y+1 --let y=2"), &["before it"]);
    scratch.refuses(&cat("--let 'x=user=\"bo\"'"), &["single quotes"]);
}

#[test]
fn what_would_explode_meets_a_limit() {
    let nested = |depth, start: &str, end: &str| start.repeat(depth) + "s" + &end.repeat(depth);
    let cases = [
        (nested(4000, "(", ")"), "50 deep"),
        (nested(300, "case when ", " then 1 end"), "50 deep"),
        (nested(2000, "not ", ""), "50 deep"),
        (nested(4000, "", "+1"), "200 operations"),
        (nested(6000, "", "+1"), "10000 bytes"),
        (nested(30, "replace(", ", '/', '////////')"), "more text"),
        (
            nested(30, "regexp_replace(", r", '.+', '\0\0\0\0')"),
            "more text",
        ),
        ("n * 1e600 * 1e600".into(), "1000 digits"),
        ("n + 1e9999".into(), "1000 digits"),
        ("t::time + n * 1e40".into(), "outside the years"),
    ];
    for (expression, want) in cases {
        let said = computed(&expression, RECORD.as_bytes(), None).unwrap_err();
        assert!(said.contains(want) && said.len() < 600, "{said}");
    }
    // Each of these uses its operand twice.
    let shared = nested(24, "(", " between 'a' and 'z')::varchar");
    assert_eq!(computed(&shared, RECORD.as_bytes(), None).unwrap(), "true");
    let deepest = nested(199, "", "||''");
    assert_eq!(
        computed(&deepest, RECORD.as_bytes(), None).unwrap(),
        "/api/é/b"
    );
    let doubling = "echo a=xyz | kway cat --fields a $(printf -- '--let a=a||a %.0s' $(seq 60))";
    Scratch::new().refuses(doubling, &[":1", "more text"]);
}

#[test]
fn a_computed_field_is_a_field_in_every_verb() {
    let scratch = Scratch::new();
    scratch.write(
        "in",
        "u,ms,off\nAnn@A.example,1.5,\nbo@b.example,0.25,0\ncy@a.example,2,1\n",
    );
    let lets =
        "--let \"site=lower(split_part(u, '@', 2))\" --let 'ms=ms * 1000' --let 'slow=ms > 1000'";
    let run = |rest: &str| scratch.run(&format!("kway {rest} {lets} in"));
    assert_eq!(
        run("count --by site --sum ms --sum slow"),
        "a.example\t2\t3500\t2\nb.example\t1\t250\t0\n"
    );
    assert_eq!(
        run("sort --by ms:desc --where slow=true --fields ms:1000"),
        "2000\n1000\n"
    );
    assert_eq!(
        run("cat --json --fields slow,ms --where 'ms<300'"),
        "{\"slow\":false,\"ms\":250}\n"
    );
    assert_eq!(
        run("count --let 'o=coalesce(off, 0)' --by o"),
        "0\t2\n1\t1\n"
    );
    run("split --by site -O out");
    assert_eq!(scratch.list("out"), ["_SUCCESS", "a.example", "b.example"]);
}

#[test]
fn a_bad_value_follows_bad_records_with_its_line() {
    let scratch = Scratch::new();
    scratch.write("in", "k=a v=1\nk=b v=x\nk=c v=2s\n");
    let command = "kway cat --let 'y=v + 1' --let 'z=coalesce(y, 0)' --fields k,z in";
    scratch.refuses(command, &["in:2", "field v is 'x', which is not a number"]);
    scratch.refuses(&format!("{command} --where k!=b"), &["in:3", "::duration"]);
    let told = scratch.run(&format!("{command} --bad-records keep 2>&1"));
    assert!(
        told.starts_with("a\t2\nb\t0\nc\t0\nwarning: 2 records had a bad value"),
        "{told}"
    );
    assert_eq!(
        scratch.run(&format!("{command} --bad-records skip")),
        "a\t2\n"
    );
}

#[test]
fn a_lookups_key_may_be_computed_and_its_columns_computed_with() {
    let scratch = Scratch::new();
    scratch.write("in", "user=Ann n=2\nuser=bo n=3\n");
    scratch.write("table.csv", "key,rate\nann,1.5\ncy,2\n");
    let cat = |key: &str| {
        let lets = format!("--let 'cost=n * coalesce(rate, 1)' --let 'k={key}'");
        format!("kway cat --lookup table.csv --on k=key {lets} --fields cost in")
    };
    assert_eq!(scratch.run(&cat("lower(user)")), "3\n3\n");
    scratch.refuses(&cat("cost"), &["the table's own columns"]);
}

#[test]
fn a_changed_expression_is_not_answered_from_the_cache() {
    let scratch = Scratch::new();
    scratch.write("in", "n=1\nn=2\n");
    let sum = |factor| {
        scratch.run(&format!(
            "kway count --let 'x=n * {factor}' --sum x --cache kept in"
        ))
    };
    assert_eq!([sum(2), sum(3)], ["2\t6\n", "2\t9\n"]);
}

#[test]
fn modifiers_give_buckets_bins_and_patterns() {
    let scratch = Scratch::new();
    scratch.write(
        "in",
        "t=2026-03-01T23:59:59Z took=128ms size=2KiB n=-1 path=/v2/users/42\n",
    );
    let cases = [
        (
            "t:second,t:10s,t:week",
            "2026-03-01T23:59:59 2026-03-01T23:59:50 2026-02-23",
        ),
        (
            "t:6h,t:90m,t:7m,t:2w",
            "2026-03-01T18 2026-03-01T22:30 2026-03-01T23:53 2026-02-23",
        ),
        (
            "t:5m,t:6h --timezone Asia/Kathmandu",
            "2026-03-02T05:40 2026-03-02T00",
        ),
        (
            "n:100,n:0.3,took:duration:50ms,size:size:1kB",
            "-100 -1.2 0.1 2000",
        ),
        ("path:pattern", "/v2/users/*"),
    ];
    for (fields, want) in cases {
        let printed = scratch.run(&format!("kway cat in --fields {fields}"));
        assert_eq!(printed.trim_end().replace('\t', " "), want);
    }
    for field in [
        "n:0", "n:-5", "t:0m", "t:500ms", "t:5M", "n:5:10", "t:day:5",
    ] {
        scratch.refuses(&format!("kway cat in --fields {field}"), &["invalid field"]);
    }
}

#[test]
fn buckets_follow_the_wall_clock_when_it_changes() {
    let scratch = Scratch::new();
    let count = |zone: &str, length: &str, stamps: &str| {
        let lines = format!("printf 't=2026-%sZ\\n' {stamps}");
        let printed = scratch.run(&format!(
            "{lines} | kway count --by t:{length} --timezone {zone} --fill"
        ));
        printed
            .replace("2026-", "")
            .replace('\t', "=")
            .replace('\n', " ")
    };
    assert_eq!(
        count("Europe/Paris", "30m", "03-29T00:10:00 03-29T01:40:00"),
        "03-29T01:00=1 03-29T01:30=0 03-29T03:00=0 03-29T03:30=1 "
    );
    assert_eq!(
        count(
            "Europe/Paris",
            "hour",
            "10-25T00:30:00 10-25T01:30:00 10-25T03:30:00"
        ),
        "10-25T02=2 10-25T03=0 10-25T04=1 "
    );
    // Only the first half of its hour 02 is skipped.
    assert_eq!(
        count(
            "Australia/Lord_Howe",
            "hour",
            "10-03T15:00:00 10-03T16:10:00"
        ),
        "10-04T01=1 10-04T02=0 10-04T03=1 "
    );
}
