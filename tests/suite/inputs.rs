//! Which files a job reads, and what it takes their records to be.

use std::fs;

use kway::{Destination, Engine, Input, Job, Result};

use crate::harness::Scratch;

/// The lines that a mapper sees, joined by `|`.
fn lines(scratch: &Scratch, input: &Input) -> Result<String> {
    let destination = Destination::file(scratch.path("_lines")).terminator(b'|');
    let copy = Job::map(|line, out| out.write(line)).map_only();
    copy.run(input, &destination, &Engine::new())?;
    Ok(String::from_utf8_lossy(&scratch.read("_lines")).into_owned())
}

fn lines_at(scratch: &Scratch, path: &str) -> String {
    lines(scratch, &Input::new([scratch.path(path)])).unwrap()
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    let units = std::iter::once(0xfeff).chain(text.encode_utf16());
    units.flat_map(to_bytes).collect()
}

#[test]
fn a_folder_is_read_in_name_order_without_hidden_names() {
    let scratch = Scratch::new();
    for name in ["c", "a", "b/2", "b/1", "_SUCCESS", ".a.crc", "_logs/x"] {
        scratch.write(&format!("in/{name}"), name);
    }
    scratch.run("mkdir in/empty; : > in/b/0; ln -s .. in/b/loop");
    assert_eq!(lines_at(&scratch, "in"), "a|b/1|b/2|c|");
    assert_eq!(lines_at(&scratch, "in/_SUCCESS"), "_SUCCESS|");
    assert_eq!(lines_at(&scratch, "in/empty"), "");
}

#[test]
fn a_glob_is_expanded_unless_a_file_has_that_name() {
    let scratch = Scratch::new();
    for name in ["w2/a.log", "w1/a.log", "w1/a.txt", "[w]", "w"] {
        scratch.write(name, name);
    }
    assert_eq!(lines_at(&scratch, "w?/*.log"), "w1/a.log|w2/a.log|");
    assert_eq!(lines_at(&scratch, "[w]"), "[w]|");
}

#[test]
fn a_glob_finds_each_file_once() {
    let scratch = Scratch::new();
    for name in [
        "d/x", "d/a/y", "d/a/b/z", "d/a/.h", "d/.git/z", "l1", "l2", "é1", "{a}/f",
    ] {
        scratch.write(name, name);
    }
    scratch.run("mkfifo d/a/pipe; ln -s .. d/a/up");
    for (glob, wanted) in [
        ("d/**/*", "d/a/b/z|d/a/y|d/x|"),
        ("d/**", "d/a/b/z|d/a/y|d/x|"),
        ("d/**/**/z", "d/a/b/z|"),
        ("{d,d/a/b,d/x}", "d/a/b/z|d/a/y|d/x|"),
        ("d/a/[b]/", "d/a/b/z|"),
        ("d/a/.[a-z]", "d/a/.h|"),
        ("l[^1]", "l2|"),
        ("l[!1]", "l2|"),
        ("l{1,2}", "l1|l2|"),
        ("{l*,?1}", "l1|l2|é1|"),
        ("{a}/*", "{a}/f|"),
    ] {
        scratch.run(if glob.starts_with("d/**") {
            "rm -f d/a/up"
        } else {
            "ln -sfn .. d/a/up"
        });
        assert_eq!(lines_at(&scratch, glob), wanted, "{glob}");
    }
    scratch.refuses("kway cat 'l{1,3}'", &["'l3'", "No such file"]);
    scratch.refuses("kway cat 'l1*/'", &["no file matches"]);
}

#[test]
fn a_pipe_is_read_if_it_is_named_and_not_if_it_lies_in_a_folder() {
    let scratch = Scratch::new();
    scratch.run("mkdir d; echo a > d/a; mkfifo d/pipe");
    assert_eq!(lines_at(&scratch, "d"), "a|");
    assert_eq!(scratch.run("echo b > d/pipe & kway cat d/pipe"), "b\n");
}

#[test]
fn cat_prints_what_it_has_when_a_pipe_pauses() {
    let scratch = Scratch::new();
    scratch.run("mkfifo seen");
    for (line, options) in [
        ("a", ""),
        (r#"{"k":"a"}"#, "--fields k"),
        ("2026-03-01T10:00:00.1Z stdout F a", "--fields message"),
        ("Mar  1 10:00:00 a sshd[1]: hello", "--fields host"),
    ] {
        // The second line is written only once the first has come through.
        let script = format!(
            "{{ echo '{line}'; read < seen; echo '{line}'; }} | kway cat {options} |
             {{ read -t 60 first || true; echo > seen; echo $first; cat; }}"
        );
        assert_eq!(scratch.run(&script), "a\na\n", "{options}");
    }
}

/// Pipes `first` to `cat` with `options`, and `rest` once a line has come through or `seconds` are
/// over. Returns that line, and all that followed.
fn cat_in_two_goes(first: &str, rest: &str, options: &str, seconds: u32) -> (String, String) {
    let said = Scratch::new().run(&format!(
        "mkfifo seen; {{ {first}; read < seen; {rest}; }} | kway cat {options} |
         {{ read -t {seconds} line || true; echo > seen; echo \"$line\"; cat; }}"
    ));
    let (line, rest) = said.split_once('\n').unwrap();
    (line.into(), rest.into())
}

#[test]
fn a_paused_pipe_is_read_as_soon_as_its_format_shows() {
    for (first, line) in [
        ("echo k,n; sleep 0.5; echo a,1", "a"),
        ("echo; sleep 0.5; echo k=a n=1", "a"),
        ("echo k=a n=1 | gzip", "a"),
        (r"printf 'k=a n=\351\n'", "a"),
    ] {
        let said = cat_in_two_goes(first, ":", "--fields k", 60);
        assert_eq!(said, (line.into(), String::new()), "{first}");
    }
}

#[test]
fn a_logs_record_is_printed_before_its_end_only_if_that_cannot_change_the_result() {
    let (error, info) = (
        "2026-03-01 10:00:00 ERROR boom",
        "2026-03-01 10:00:01 INFO ok",
    );
    let (first, rest) = (
        format!("echo {error}"),
        format!("echo '  at x'; sleep 0.3; echo {info}"),
    );
    for options in [
        "--where level=ERROR",
        "--where 'message~boom and not level=INFO'",
    ] {
        let said = cat_in_two_goes(&first, &rest, options, 60);
        assert_eq!(said, (error.into(), "  at x\n".into()), "{options}");
    }
    let said = cat_in_two_goes(&first, &rest, "--fields level", 60);
    assert_eq!(said, ("ERROR".into(), "INFO\n".into()));
    for (options, want) in [
        ("--where 'message~at.x'", format!("{error}\n  at x\n")),
        ("--where 'not message~at.x'", format!("{info}\n")),
        ("--where 'message~boom$'", String::new()),
        (
            "--where level=ERROR --limit 1",
            format!("{error}\n  at x\n"),
        ),
    ] {
        let said = cat_in_two_goes(&first, &rest, options, 1);
        assert_eq!(said, (String::new(), want), "{options}");
    }
}

#[test]
fn a_redirected_file_keeps_its_time() {
    let scratch = Scratch::new();
    scratch.write("in", "Mar  1 10:00:00 host app: hello\n");
    let year = scratch.run("touch -t 201906010000 in; kway cat --fields time:year < in");
    assert_eq!(year, "2019\n");
}

#[cfg(target_os = "linux")]
#[test]
fn files_that_misstate_their_size_are_read() {
    let scratch = Scratch::new();
    for path in ["/proc/version", "/sys/devices/system/cpu/possible"] {
        if let Ok(text) = fs::read_to_string(path) {
            assert_eq!(
                scratch.run(&format!("kway cat {path}; kway cat < {path}")),
                text.repeat(2)
            );
        }
    }
}

#[test]
fn a_container_is_refused_by_its_magic_number_and_text_like_it_is_read() {
    let scratch = Scratch::new();
    scratch.write("parquet", b"PAR1\x15\x04\x15\x10\n");
    scratch.write("sequence", b"SEQ\x06\x19org.apache.hadoop.io.Text\n");
    scratch.write("seven", b"7z\xbc\xaf\x27\x1c\0\x04\n");
    scratch.run("seq 9 | xz -F lzma > lzma; gzip -k parquet");
    for (file, word) in [
        ("parquet", "Parquet"),
        ("parquet.gz", "Parquet"),
        ("< sequence", "SequenceFile"),
        ("seven", "7z"),
        ("lzma", "xz -dc"),
    ] {
        scratch.refuses(&format!("kway count {file}"), &[word]);
    }
    for text in [
        "PAR1 a\n",
        "SEQ\t1\n",
        "ORC\n",
        "PK 3\n",
        "7z\n",
        "]\n",
        "LZIP\n",
        "070701\n",
        "SQLite format 3\n",
    ] {
        scratch.write("text", text);
        assert_eq!(scratch.run("kway cat text"), text);
    }
    assert_eq!(scratch.run(r"printf 'ORC\0a\0' | kway cat -z"), "ORC\0a\0");
}

#[test]
fn records_of_a_fixed_size_hold_any_byte() {
    let scratch = Scratch::new();
    let mut bytes = vec![0; 7 * 100_000];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes[..2].copy_from_slice(b"\xff\xfe");
    scratch.write("in", &bytes);
    scratch.run("gzip -k in; tar -cf in.tar in; head -c 10 in > cut");
    let sort = |name: &str| {
        let job =
            Job::map(|record, out| out.emit(record.text(), ())).each(|key, (), out| out.write(key));
        let input = Input::new([scratch.path(name)]).record_size(7).skip(2);
        let destination = Destination::file(scratch.path("out")).record_size(7);
        job.run(&input, &destination, &Engine::new().threads(3))
            .map(|_| scratch.read("out"))
    };
    let mut records: Vec<_> = bytes.chunks(7).skip(2).collect();
    records.sort_unstable();
    for name in ["in", "in.gz", "in.tar"] {
        assert!(sort(name).unwrap() == records.concat(), "{name}");
    }
    let by_verbs = "kway cat --record-size 7 in.gz | cmp - in; kway count --record-size 7 in
        kway sort --record-size 7 --skip 2 in | cmp - out";
    assert_eq!(scratch.run(by_verbs), "100000\n");
    assert!(
        sort("cut")
            .unwrap_err()
            .to_string()
            .contains("only 3 of 7 bytes")
    );
}

#[test]
fn a_missing_input_fails_before_any_work() {
    let scratch = Scratch::new();
    // Nothing ever writes to this pipe, so reading it first would never end.
    scratch.run("mkfifo silent");
    scratch.refuses("word_count silent gone -O out", &["'gone'", "No such file"]);
    scratch.refuses("word_count silent '*.none' -o out", &["*.none"]);
    assert_eq!(scratch.list("."), ["silent"]);
}

#[test]
fn a_job_does_not_read_its_own_output() {
    let scratch = Scratch::new();
    scratch.write("in/text", "a\n");
    scratch.run("for again in 1 2; do word_count in -O in/out --overwrite; done");
    assert_eq!(scratch.read("in/out/part-r-00000"), b"a\t1\n");
}

#[test]
fn pipes_and_empty_input_are_read() {
    let scratch = Scratch::new();
    let counts = scratch.run("echo a | word_count - <(echo a b | gzip)");
    assert_eq!(counts, "a\t2\nb\t1\n");
    scratch.run("word_count -O out < /dev/null");
    assert_eq!(scratch.list("out"), ["_SUCCESS", "part-r-00000"]);
}

#[test]
fn text_reads_the_same_however_it_was_saved() {
    let scratch = Scratch::new();
    // Long enough for several chunks, with characters that straddle their ends.
    let text = "naïve 日本 🦀\n\nline\n".repeat(40_000) + "last";
    let windows = text.replace('\n', "\r\n");
    scratch.write("in/plain", &text);
    scratch.write("in/bom", format!("\u{feff}{windows}\r\n"));
    scratch.write("in/utf16le", utf16(&windows, u16::to_le_bytes));
    scratch.write("in/utf16be", utf16(&text, u16::to_be_bytes));
    scratch.run("gzip -k1 in/*");
    let expected = text.replace('\n', "|") + "|";
    for name in scratch.list("in") {
        assert!(
            lines_at(&scratch, &format!("in/{name}")) == expected,
            "{name}"
        );
    }
}

#[test]
fn bytes_need_not_be_text() {
    let scratch = Scratch::new();
    scratch.write("in", b"caf\xe9 \0 caf\xe9\n");
    assert_eq!(scratch.bytes("word_count in"), b"\0\t1\ncaf\xe9\t2\n");
}

#[test]
fn skip_and_the_terminator_apply_to_each_file() {
    let scratch = Scratch::new();
    scratch.write("in/1", "head\0a\nb\0c");
    scratch.write("in/2", "head");
    scratch.write("in/3", "head\0d\0");
    scratch.run("gzip in/3");
    let input = Input::new([scratch.path("in")]).terminator(0).skip(1);
    assert_eq!(lines(&scratch, &input).unwrap(), "a\nb|c|d|");
}

#[test]
fn an_overlong_record_is_refused_with_its_place() {
    let scratch = Scratch::new();
    scratch.write("in", format!("short\n{}\n", "x".repeat(3 << 20)));
    scratch.run("gzip -k in; word_count --max-record-size 4M in in.gz > /dev/null");
    for name in ["in", "in.gz"] {
        let command = format!("word_count --max-record-size 1M {name} -o out");
        scratch.refuses(&command, &[name, " 6", "--max-record-size"]);
    }
    assert!(fs::metadata(scratch.path("out")).is_err());
}
