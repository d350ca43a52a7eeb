//! A signal ends the command with that signal's status, and leaves nothing that looks finished.

use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::Scratch;

const CLEANING: [Signal; 3] = [Signal::INT, Signal::TERM, Signal::HUP];
const SORT: &str = "kway sort -S 64M --spill-size 64K -T spill";

fn with_old_outputs() -> Scratch {
    let scratch = Scratch::new();
    scratch.run("mkdir spill out; echo old | tee file out/old > out/_SUCCESS");
    scratch
}

/// Starts `command` with SIGHUP set to `on_hangup` and the other signals to their defaults,
/// whatever the tests inherited. Returns once it has read 3 MB, from a pipe that stays open.
fn start(scratch: &Scratch, on_hangup: &str, command: &str) -> Child {
    let launcher = format!(
        "import os, sys; from signal import *\n\
         signal(SIGINT, SIG_DFL); signal(SIGTERM, SIG_DFL); signal(SIGHUP, {on_hangup})\n\
         os.execvp(sys.argv[1], sys.argv[1:])"
    );
    let mut python = scratch.command("python3");
    python.args(["-c", &launcher]).args(command.split(' '));
    python.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = python.stderr(Stdio::piped()).spawn().unwrap();
    let text = format!("word {}\n", "-".repeat(994)).repeat(3000);
    let stdin = child.stdin.as_mut().unwrap();
    stdin.write_all(text.as_bytes()).unwrap();
    child
}

fn send(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

/// Sends `signal`, and checks that it ends the child without a word.
#[track_caller]
fn end_with(mut child: Child, signal: Signal) {
    // Waiting would close the pipe.
    let _stdin = child.stdin.take();
    send(&child, signal);
    assert_eq!(child.wait().unwrap().signal(), Some(signal.as_raw()));
    let said = std::io::read_to_string(child.stderr.unwrap());
    assert_eq!(said.unwrap(), "");
}

#[test]
fn a_job_that_waits_for_input_cleans_up() {
    let scratch = with_old_outputs();
    let before = scratch.tree(".");
    let commands = [
        format!("{SORT} -o file"),
        format!("{SORT} -O out --overwrite"),
        "kway split --by 1 -O new".into(),
    ];
    for (signal, command) in CLEANING.into_iter().zip(commands) {
        let child = start(&scratch, "SIG_DFL", &command);
        assert!(scratch.list(".")[0].starts_with('.'), "nothing is staged");
        end_with(child, signal);
        scratch.assert_tree(".", &before, &command);
        assert_eq!(scratch.list("."), ["file", "out", "spill"]);
    }
}

#[test]
fn a_job_whose_reader_has_stalled_ends_too() {
    let scratch = with_old_outputs();
    for signal in CLEANING {
        let mut child = start(&scratch, "SIG_DFL", SORT);
        drop(child.stdin.take());
        let stdout = child.stdout.as_mut().unwrap();
        stdout.read_exact(&mut [0]).unwrap();
        end_with(child, signal);
        assert!(scratch.list("spill").is_empty());
    }
}

#[test]
fn the_end_of_input_that_follows_a_signal_commits_nothing() {
    let scratch = with_old_outputs();
    for signal in CLEANING {
        let mut child = start(&scratch, "SIG_DFL", "kway cat -o file");
        send(&child, signal);
        assert_eq!(child.wait().unwrap().signal(), Some(signal.as_raw()));
        assert_eq!(scratch.read("file"), b"old\n");
    }
}

#[test]
fn an_ignored_hangup_stays_ignored() {
    let scratch = with_old_outputs();
    let mut child = start(&scratch, "SIG_IGN", &format!("{SORT} -o file"));
    send(&child, Signal::HUP);
    assert!(child.wait().unwrap().success());
    assert_eq!(scratch.read("file").len(), 3_000_000);
}

#[test]
fn a_kill_leaves_no_spill_and_only_hidden_staging() {
    let scratch = with_old_outputs();
    for output in ["-o file", "-O new"] {
        let command = format!("{SORT} {output}");
        let before = (scratch.read("file"), scratch.list("."));
        end_with(start(&scratch, "SIG_DFL", &command), Signal::KILL);
        assert!(scratch.list("spill").is_empty());
        let mut names = scratch.list(".");
        let staging = names.remove(0);
        assert!(staging.starts_with('.'));
        assert!(!scratch.tree(&staging).contains_key("new/_SUCCESS"));
        assert!((scratch.read("file"), names) == before);
        scratch.run(&command);
        assert!(!scratch.list(".").contains(&staging));
    }
}
