//! `kway sort`, mostly beside GNU sort. The key encodings have their own tests in `src/gnu`.

mod checking;
mod fields;
mod gnu;
mod groups;
mod merging;
mod parts;

use fastrand::Rng;

use crate::harness::Scratch;

const ORDERS: [&str; 16] = [
    "",
    "-r",
    "-u",
    "-ru",
    "-n",
    "-fs",
    "-k1",
    "-k1,1 -k2,2nr",
    "-r -k2,2n -k1,1.2",
    "-k2,2nr -k1,1",
    "-sr -k2,2",
    "-u -k2,2n",
    "-t, -k2,2V -k1,1",
    "-t, -u -k1,1r",
    "-bk3 -k2,2g",
    "-z -k2,2h -k1,1",
];

/// Lines with many equal keys, and bytes that need escaping.
fn random_lines(rng: &mut Rng, count: usize) -> Vec<u8> {
    let words: [&[u8]; 9] = [
        b"", b"a", b"A", b"ab", b"a\0", b"\x01", b"\xff", b"b,1.10", b"a,1.9",
    ];
    let mut text = Vec::new();
    for _ in 0..count {
        text.extend(words[rng.usize(..words.len())]);
        text.extend(format!(" {:01$} ", rng.i32(-3..12), rng.usize(..3)).bytes());
        text.extend(words[rng.usize(..words.len())].repeat([0, 1, 1, 1, 2, 90][rng.usize(..6)]));
        text.extend(if rng.u8(..20) == 0 {
            &b"\r\n"[..]
        } else {
            b"\n"
        });
    }
    text
}

#[track_caller]
fn assert_like_gnu(scratch: &Scratch, engine: &str, arguments: &str) {
    let ours = scratch.bytes(&format!("kway sort {engine} {arguments}"));
    assert!(
        ours == scratch.bytes(&format!("sort {arguments}")),
        "{engine} {arguments}"
    );
}

/// Each part's lines on one line.
fn parts(scratch: &Scratch, arguments: &str) -> String {
    scratch.run(&format!(
        "kway sort {arguments} -O out --overwrite; for f in out/part*; do tr '\\n' ';' < $f; echo; done"
    ))
}

/// The status, and the message without the program's name.
fn verdict(scratch: &Scratch, command: &str) -> (Option<i32>, Vec<u8>) {
    let output = scratch.attempt(command);
    assert_eq!(output.stdout, b"");
    let message = output
        .stderr
        .strip_prefix(b"kway ")
        .unwrap_or(&output.stderr);
    (output.status.code(), message.into())
}
