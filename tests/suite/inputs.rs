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
