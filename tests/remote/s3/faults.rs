//! Whatever the network does, a job ends in the right answer or a clear error, and cleans up.

use std::collections::HashSet;
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::Place;
use super::proxy::{Fault, Proxy};
use super::server::Request;

const OLD: [&str; 3] = ["out/_SUCCESS", "out/part-r-00000", "out/part-r-00001"];
const REPLACE: &str = "kway sort in -O $S3/out --overwrite";

/// With 11 MB in `in`, here and there.
fn with_input() -> Place {
    let place = Place::new();
    place.run("seq 1000000 2400000 > in; s3 in -T in");
    place
}

fn with_old_output() -> Place {
    let place = Place::new();
    place.run("seq 4 | kway sort --partitions 2 -O $S3/out; seq 1000000 2400000 > in");
    place
}

/// Whether it asks for more of an object than its head.
fn is_deep_read(request: &Request) -> bool {
    let range = request.header("range");
    !range.is_empty() && !range.starts_with("bytes=0-")
}

/// Gives each request the `fault` when it first comes, if it `is_chosen`.
fn at_first(fault: Fault, is_chosen: fn(&Request) -> bool) -> impl Fn(&Request) -> Option<Fault> {
    let seen = Mutex::new(HashSet::new());
    move |request| {
        let end = request
            .header("range")
            .rsplit('-')
            .next()
            .unwrap_or_default();
        let is_new = seen
            .lock()
            .unwrap()
            .insert(format!("{} {end}", request.line));
        (is_new && is_chosen(request)).then_some(fault)
    }
}

#[test]
fn every_request_may_fail_once() {
    for fault in [
        Fault::Refuse(500, "InternalError"),
        Fault::Refuse(503, "SlowDown"),
        Fault::LoseAnswer,
    ] {
        let mut place = with_input();
        // SeaweedFS does not say when an upload began, so a stray one cannot be told from another job's.
        let is_chosen: fn(&Request) -> bool = match place.run("s3 in -I").contains("SeaweedFS") {
            true => |request| !request.line.ends_with("?uploads="),
            false => |_| true,
        };
        let proxy = Proxy::before(&mut place, at_first(fault, is_chosen));
        place.run("kway cat $S3/in -o $S3/copy; kway sort $S3/copy -O $S3/out; s3 out/part-r-00000 | cmp - in");
        assert!(proxy.faults() > 12);
        place.assert_only(&["copy", "in", "out/_SUCCESS", "out/part-r-00000"]);
    }
}

#[test]
fn a_broken_body_is_resumed() {
    for fault in [Fault::Cut, Fault::Shorten, Fault::NoBody, Fault::Stall] {
        let mut place = with_input();
        let proxy = Proxy::before(
            &mut place,
            at_first(fault, |it| it.header("range").starts_with("bytes=1048576-")),
        );
        place.run("kway cat $S3/in | cmp - in");
        assert_eq!(proxy.faults(), 1);
    }
}

#[test]
fn a_cut_listing_and_a_cut_compressed_file_lose_nothing() {
    let mut place = with_input();
    place.run("gzip -1 -k in; s3 d/in.gz -T in.gz");
    let proxy = Proxy::before(
        &mut place,
        at_first(Fault::Cut, |it| it.line.starts_with("GET")),
    );
    place.run("kway cat $S3/d | cmp - in");
    assert!(proxy.faults() > 3);
}

#[test]
fn a_lasting_fault_is_an_error_and_never_damage_to_skip() {
    for (fault, word) in [
        (Fault::Refuse(503, "SlowDown"), "503 SlowDown"),
        (Fault::NoBody, "keeps breaking off"),
        (Fault::LoseAnswer, "no answer from 127.0.0.1"),
    ] {
        let mut place = with_input();
        place.run("gzip -1 -k in; s3 in.gz -T in.gz");
        Proxy::before(&mut place, move |request| {
            is_deep_read(request).then_some(fault)
        });
        for input in ["in", "in.gz"] {
            let job =
                format!("AWS_MAX_ATTEMPTS=3 kway cat --bad-records skip $S3/{input} -o $S3/never");
            place.refuses(&job, &["/in", word]);
        }
        place.assert_only(&["in", "in.gz"]);
    }
}

#[test]
fn an_object_that_changes_while_it_is_read_fails_the_job() {
    for (change, word) in [
        ("tr 1 2 < in > new; s3 in -T new", "replaced"),
        ("echo > new; s3 in -T new", "replaced"),
        ("s3 in -X DELETE", "deleted"),
    ] {
        let mut place = with_input();
        let script = place.script(change);
        let mut command = place.scratch.command("bash");
        command.args(["-ec", &script]);
        let pending = Mutex::new(Some(command));
        Proxy::before(&mut place, move |request| {
            let mut pending = pending.lock().unwrap();
            if let Some(mut command) = pending.take_if(|_| is_deep_read(request)) {
                assert!(command.status().unwrap().success());
            }
            None
        });
        place.refuses("kway count $S3/in", &[word, "while the job ran"]);
    }
}

#[test]
fn a_failed_upload_leaves_the_old_output() {
    let mut place = with_old_output();
    Proxy::before(&mut place, |request| {
        (request.line.contains("partNumber=2")).then_some(Fault::Refuse(403, "AccessDenied"))
    });
    place.refuses(REPLACE, &["part-r-00000", "denied"]);
    place.refuses("kway cat in -o $S3/out/part-r-00000", &["denied"]);
    place.assert_only(&OLD);
    assert_eq!(place.run("kway cat $S3/out"), "1\n2\n3\n4\n");
}

#[test]
fn a_signal_during_an_upload_leaves_the_old_output() {
    let jobs = [REPLACE, "kway cat in -o $S3/new"];
    for (job, moment) in jobs
        .into_iter()
        .flat_map(|job| [(job, "?uploads"), (job, "partNumber=2")])
    {
        let mut place = with_old_output();
        let (tell, told) = mpsc::channel();
        Proxy::before(&mut place, move |request| {
            if request.line.contains(moment) && tell.send(()).is_ok() {
                std::thread::sleep(Duration::from_millis(500));
            }
            None
        });
        let script = place.script(&format!("exec {job}"));
        let mut child = place
            .scratch
            .command("bash")
            .args(["-c", &script])
            .spawn()
            .unwrap();
        told.recv_timeout(Duration::from_secs(60)).unwrap();
        kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
        place.assert_only(&OLD);
    }
}

#[test]
fn a_commit_that_stops_at_any_step_leaves_nothing_that_looks_finished() {
    let steps = [
        "PUT _COMMITTING",
        "DELETE _SUCCESS",
        "POST part-r-00000",
        "DELETE part-r-00001",
        "PUT _SUCCESS",
        "DELETE _COMMITTING",
    ];
    for allowed in 0..steps.len() {
        let mut place = with_old_output();
        let taken = AtomicUsize::new(0);
        let proxy = Proxy::before(&mut place, move |request| {
            let is_over = step(&request.line).is_some() && taken.fetch_add(1, Relaxed) >= allowed;
            is_over.then_some(Fault::Refuse(403, "AccessDenied"))
        });
        place.refuses(&format!("seq 5 > in; {REPLACE}"), &["denied"]);
        let taken: Vec<_> = proxy
            .server
            .lines()
            .iter()
            .filter_map(|line| step(line))
            .collect();
        assert_eq!(taken, steps[..=allowed]);

        place.endpoint = super::endpoint();
        if allowed == 0 {
            place.assert_only(&OLD);
            continue;
        }
        for input in ["$S3/out", "$S3", "$S3/out/'part-*'", "$S3/out/part-r-00000"] {
            place.refuses(
                &format!("kway cat {input}"),
                &["_COMMITTING", "--overwrite"],
            );
        }
        assert_eq!(
            place.run(&format!("{REPLACE}; kway cat $S3/out")),
            "1\n2\n3\n4\n5\n"
        );
        place.assert_only(&OLD[..2]);
    }
}

/// The method and the file's name, of a request that changes what a reader sees.
fn step(line: &str) -> Option<String> {
    let (method, target) = line.split_once(' ')?;
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let is_visible = match method {
        "POST" => query.starts_with("uploadId"),
        "PUT" | "DELETE" => query.is_empty(),
        _ => false,
    };
    Some(format!("{method} {}", path.rsplit('/').next()?)).filter(|_| is_visible)
}
