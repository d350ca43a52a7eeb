//! Output folders: their safeguards, their staging, and named outputs.

use std::io::Write;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::Duration;

use kway::codec::Codec;
use kway::{Destination, Engine, Input, Job};

use crate::harness::Scratch;

const ONE_PART: [&str; 2] = ["_SUCCESS", "part-r-00000"];

fn with_words() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("in", "a b\n");
    scratch
}

/// Starts a job that waits for its stdin, and returns once it has made its staging folder.
fn start_waiting_job(scratch: &Scratch) -> (Child, String) {
    let before = scratch.list(".");
    let mut command = scratch.command("word_count");
    command.args(["-O", "out", "--overwrite"]);
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    loop {
        let is_staging = |name: &String| !before.contains(name) && !scratch.list(name).is_empty();
        if let Some(staging) = scratch.list(".").into_iter().find(is_staging) {
            return (child, staging);
        }
        assert!(child.try_wait().unwrap().is_none(), "the job ended early");
        sleep(Duration::from_millis(5));
    }
}

#[test]
fn an_existing_folder_is_refused_even_if_empty() {
    let scratch = with_words();
    scratch.run("mkdir empty; word_count in -O new/parents/out");
    assert_eq!(scratch.list("new/parents/out"), ONE_PART);
    for name in ["empty", "in", "new/parents/out/"] {
        scratch.refuses(
            &format!("word_count in -O {name}"),
            &[name, "already exists"],
        );
    }
}

#[test]
fn overwrite_replaces_the_whole_of_an_earlier_output() {
    let scratch = with_words();
    scratch.run(
        "mkdir out; ln -s out link
         word_count in -O out --overwrite --partitions 3
         word_count in -O link --overwrite; test -L link",
    );
    assert_eq!(scratch.list("out"), ONE_PART);
    assert_eq!(scratch.list("."), ["in", "link", "out"]);
}

#[test]
fn overwrite_spares_other_folders_and_inputs() {
    let scratch = with_words();
    scratch.write("mine/notes", "keep\n");
    scratch.run("word_count in -O out; ln -s out/part-r-00000 link");
    scratch.refuses("word_count in -O mine --overwrite", &["mine", "_SUCCESS"]);
    scratch.refuses("word_count in -O . --overwrite", &["_SUCCESS"]);
    scratch.refuses("word_count /dev/null -O in --overwrite", &["'in'"]);
    for input in ["out", "'out/part*'", "link", "mine/../out/part-r-00000"] {
        let command = format!("word_count {input} -O out --overwrite");
        scratch.refuses(&command, &["'out'", "input"]);
    }
    assert_eq!(
        scratch.run("cat in mine/* out/*"),
        "a b\nkeep\na\t1\nb\t1\n"
    );
}

#[test]
fn a_failed_job_leaves_the_old_folder_and_nothing_else() {
    let scratch = with_words();
    scratch.run("word_count in -O out");
    scratch.refuses("score_bands in -O out --overwrite", &["in:1"]);
    scratch.refuses("score_bands in -O other", &["in:1"]);
    assert_eq!(scratch.list("."), ["in", "out"]);
    assert_eq!(scratch.read("out/part-r-00000"), b"a\t1\nb\t1\n");
}

#[test]
fn the_next_job_clears_what_a_killed_one_left() {
    let scratch = with_words();
    let jobs = [start_waiting_job(&scratch), start_waiting_job(&scratch)];
    for (mut job, staging) in jobs {
        job.kill().unwrap();
        job.wait().unwrap();
        assert!(staging.starts_with('.') && scratch.path(staging).exists());
    }
    assert!(!scratch.path("out").exists());
    scratch.run("word_count in -O out");
    assert_eq!(scratch.list("."), ["in", "out"]);
}

#[test]
fn a_live_jobs_staging_is_not_touched() {
    let scratch = with_words();
    let (mut slow, staging) = start_waiting_job(&scratch);
    scratch.run("word_count in -O out");
    assert_eq!(scratch.list("."), [&staging, "in", "out"]);
    slow.stdin.take().unwrap().write_all(b"slow\n").unwrap();
    assert!(slow.wait().unwrap().success());
    assert_eq!(scratch.read("out/part-r-00000"), b"slow\t1\n");
    assert_eq!(scratch.list("."), ["in", "out"]);
}

#[test]
fn thousands_of_names_fit_in_32_descriptors() {
    let scratch = Scratch::new();
    scratch.run("{ seq 5000; seq 5000; } > in; seq 5000 | sed 's/$/\t2/' > want");
    for options in ["--partitions 3", "--map-side"] {
        scratch.run(&format!(
            "(ulimit -n 32; named_outputs {options} in -S 32M --codec lzo -O out --overwrite)
             test $(ls out | grep -c '^[0-9]') = 5000
             lzop -dc out/*.lzo | sort -n | cmp - want"
        ));
    }
}

#[test]
fn a_name_cannot_leave_the_folder() {
    let scratch = Scratch::new();
    for name in ["../up", "a/../../up", "$PWD/absolute"] {
        let command = format!("echo {name} | named_outputs -O out");
        scratch.refuses(&command, &["cannot name a file"]);
    }
    assert!(scratch.list(".").is_empty());
}

#[test]
fn named_outputs_have_subfolders_and_codecs_and_keep_their_order() {
    let scratch = Scratch::new();
    scratch.run("seq -w 300000 > in");
    let destination = Destination::folder(scratch.path("out"))
        .codec(Codec::ZSTD)
        .declare("late/odd", Codec::LZO)
        .lazy_parts();
    let job = Job::map(|line, out| {
        out.named("seen")?.write(line)?;
        out.emit(line.text(), ())
    })
    .each(|line, (), out| match line[5] % 2 {
        0 => out.named_with("late/even", Codec::GZIP)?.write(line),
        _ => out.named("late/odd")?.write(line),
    });
    let engine = Engine::new().threads(4).spill_size(256 << 10);
    let stats = job.run(&Input::new([scratch.path("in")]), &destination, &engine);
    assert!(stats.unwrap().runs > 1);
    assert_eq!(
        scratch.list("out"),
        ["_SUCCESS", "late", "seen-m-00000.zst"]
    );
    scratch.run(
        "zstd -dc out/seen-m-00000.zst | cmp - in
         lzop -dc out/late/odd-r-00000.lzo | cmp - <(grep '[13579]$' in)
         gzip -dc out/late/even-r-00000.gz | cmp - <(grep '[02468]$' in)",
    );
}
