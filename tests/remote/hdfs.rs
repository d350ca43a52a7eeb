//! Jobs that read and write the real HDFS that `tests/servers hdfs` starts.

mod faults;
mod proxy;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use kway::{Destination, Engine, Input, Job};

use crate::harness::Scratch;

/// Shell functions. `web METHOD PATH OPERATION` goes through Hadoop's own server, WebHDFS.
const PRELUDE: &str = r#"
    web() { curl -sSfL --noproxy '*' -X "$1" "http://127.0.0.1:19870/webhdfs/v1$P/$2?user.name=$(id -un)&op=$3" "${@:4}"; }
    get() { web GET "$1" OPEN; }
    put() { web PUT "$2" "CREATE&overwrite=true&blocksize=1048576" -T "$1"; }
    figures() { grep -o "\"$1\":[^,}]*" | cut -d: -f2- | tr -d '"' | paste -sd' ' || true; }
    names() { web GET "${1:-}" LISTSTATUS | figures pathSuffix; }
    await() { for _ in $(seq 1500); do "$@" && return; sleep .02; done; echo "no $*" >&2; exit 1; }
    site() {
        { echo '<configuration>'; printf '<property><name>%s</name><value>%s</value></property>' "$@"; echo '</configuration>'; } > hdfs-site.xml
    }
    is_staging() { [[ $(names) == *.kway-* ]]; }
"#;

/// A scratch folder here, and one in HDFS: `$H` is its URL and `$P` its path.
struct Place {
    scratch: Scratch,
    url: String,
    path: String,
}

impl Place {
    fn new() -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let server = std::env::var("HDFS").expect("run these tests with tests/servers");
        assert!(server.starts_with("hdfs://127.0.0.1:"));
        let path = format!("/{}-{}", std::process::id(), MADE.fetch_add(1, Relaxed));
        let place = Self {
            scratch: Scratch::new(),
            url: server + &path,
            path,
        };
        place.run("web PUT '' MKDIRS");
        place
    }

    fn script(&self, script: &str) -> String {
        format!("export H={} P={}\n{PRELUDE}\n{script}", self.url, self.path)
    }

    #[track_caller]
    fn run(&self, script: &str) -> String {
        self.scratch.run(&self.script(script))
    }

    #[track_caller]
    fn refuses(&self, script: &str, words: &[&str]) {
        self.scratch.refuses(&self.script(script), words);
    }
}

#[test]
fn what_kway_writes_hadoop_reads_and_the_other_way_round() {
    Place::new().run(
        r#"seq 900000 > in; put in theirs
           kway cat "$H/theirs" | cmp - in
           kway sort -rn "hdfs://$P/theirs" -o "$H/new/parents/a b%20é.gz"
           get 'new/parents/a%20b%2520%C3%A9.gz' | gzip -d | tac | cmp - in
           kway cat "hdfs:$P/new/../new/parents/" | tac | cmp - in
           : > empty; kway cat empty -o "$H/empty"; kway cat "$H/empty" | cmp - empty"#,
    );
}

#[test]
fn every_verb_gives_what_it_gives_on_local_files() {
    let place = Place::new();
    place.run(r#"cp "$DATA/access.log" a.log; printf 'status,name\n200,ok\n' > t.csv; put a.log a.log; put t.csv t.csv"#);
    for job in [
        "count --by status --top 3 @/a.log",
        "sort --by bytes --limit 5 @/*.log",
        "cat --lookup @/t.csv --on status --fields path,name @/a.log",
        "join --on status @/a.log --with @/t.csv --fields path,name",
        "run --map 'cut -c1-3' --reduce 'uniq -c' @/a.log",
        "split --by status --codec zstd @/a.log -O @/by-status; kway cat @/by-status",
        "cat @/a.log -o @/a.parquet; kway count --by status --sum bytes @/a.parquet",
    ] {
        let at = |folder| place.run(&format!("kway {}", job.replace('@', folder)));
        assert_eq!(at("$H"), at("."), "{job}");
    }
    assert!(place.run("kway describe $H/a.log").contains("access"));
}

#[test]
fn a_folder_of_many_pages_is_written_and_listed_in_order() {
    let place = Place::new();
    place.run(
        "seq -w 250 | sed 's/.*/& d/' > in
         kway split --name '{2}/{1}' in -O $H/out
         kway cat $H/out | cmp - in",
    );
    assert_eq!(place.run("names; names out"), "out\n_SUCCESS d\n");
    assert_eq!(
        place.run(r#"kway cat "$H/o*/?/{007,24[01]}" "$H/**/250""#),
        "007 d\n240 d\n241 d\n250 d\n"
    );
}

#[test]
fn an_output_is_replaced_only_when_asked_and_keeps_its_permissions() {
    let place = Place::new();
    place.run(
        "seq 3 > in; kway sort in --partitions 2 -O $H/out; kway cat in -o $H/file
         web PUT out 'SETPERMISSION&permission=750'; web PUT file 'SETPERMISSION&permission=600'
         web PUT file 'MODIFYACLENTRIES&aclspec=user:guest:r--'; put in other/precious",
    );
    place.refuses("kway sort in -O $H/out", &["exists"]);
    place.refuses("kway sort in -O $H/other --overwrite", &["other"]);
    place.refuses("kway cat $H -o $H/file", &["file"]);
    place.refuses("kway cat in -o $H/out", &["-O names a folder"]);
    place.run("kway sort -r in -O $H/out --overwrite; kway sort -r $H/file -o $H/file");
    assert_eq!(
        place.run("names; names out; get file; web GET '' LISTSTATUS | figures permission"),
        "file other out\n_SUCCESS part-r-00000\n3\n2\n1\n640 755 750\n"
    );
    assert!(
        place
            .run("web GET file GETACLSTATUS")
            .contains("user:guest:r--")
    );
}

#[test]
fn a_job_that_fails_or_is_interrupted_leaves_only_the_old_output() {
    let place = Place::new();
    place.run("seq 3 > in; kway cat in -O $H/folder; kway cat in -o $H/file; { seq 500000; echo x; } > bad; mkdir spill");
    for output in ["-O $H/folder --overwrite", "-o $H/file", "-O $H/new"] {
        let job = format!("kway cat --fields 1:num --spill-dir spill {output}");
        place.refuses(&format!("{job} bad"), &["not a number"]);
        place.run(&format!(
            "rm -f pipe; mkfifo pipe; {job} pipe & exec 3> pipe; seq 500000 >&3
             await is_staging; kill $!; wait $! || [ $? = 143 ]"
        ));
        assert_eq!(
            place.run("names; kway cat $H | paste -sd,; ls -A spill"),
            "file folder\n1,2,3,1,2,3\n"
        );
    }
}

#[test]
fn a_file_that_changes_fails_the_job() {
    let place = Place::new();
    // More than the job can have read ahead.
    place.run(r#"head -n 70000 <(yes "$(printf %0999d 0)") > in; echo other > other"#);
    for change in [
        "put other b",
        "web POST b APPEND -T other",
        "web DELETE b DELETE",
    ] {
        place.refuses(
            &format!(
                "put in b; rm -f pipe; mkfifo pipe
                 kway cat --memory 64M $H/b > pipe & exec 3< pipe
                 read -r _ <&3; {change}; cat <&3 > /dev/null; wait $!"
            ),
            &["/b'", "while the job ran"],
        );
    }
}

#[test]
fn a_file_that_is_still_being_written_is_not_taken_for_a_shorter_one() {
    let place = Place::new();
    place.refuses(
        r#"mkfifo pipe; kway cat pipe -o $H/out & exec 3> pipe; seq 900000 >&3
           is_charged() { [ "$(web GET '' GETCONTENTSUMMARY | figures spaceConsumed)" != 0 ]; }
           await is_charged; kway count "$H/$(names)""#,
        &["still being written"],
    );
}

#[test]
fn refusals_say_what_is_wrong() {
    let place = Place::new();
    place.run("echo 12:30 > in; put in file; put in secret; web PUT secret 'SETPERMISSION&permission=600'");
    for (script, words) in [
        ("kway cat $H/absent", "No such file"),
        (r#"kway cat "$H/absent*""#, "no file matches"),
        ("kway cat in -o $H/file/below", "ot a directory"),
        ("kway cat in -o $H/new/", "s a directory"),
        ("kway cat in -o $H/a:b", "no ':'"),
        ("kway split --name 'a:{1}' in -O $H/out", "no ':'"),
        ("kway cat in -O hdfs:/// --overwrite", "hdfs:///"),
        (
            "HADOOP_USER_NAME=guest kway cat $H/secret",
            "Permission denied: user=guest",
        ),
        (
            "HADOOP_USER_NAME=guest kway cat in -O $H/out",
            "Permission denied: user=guest",
        ),
        ("HADOOP_CONF_DIR=. kway cat hdfs:///a", "fs.defaultFS"),
    ] {
        place.refuses(script, &[words]);
    }
    assert_eq!(place.run("names"), "file secret\n");
}

#[test]
fn a_cache_maps_only_the_files_that_changed() {
    let place = Place::new();
    let night = |change: &str| {
        let job = "kway count --sum 1 $H/logs --cache kept --stats-file stats";
        let result = place.run(&format!("{change}; {job}"));
        (result, place.scratch.figure("stats", "bytes_reused"))
    };
    assert_eq!(
        night("echo 1 > in; put in logs/a; put in logs/b"),
        ("2\t2\n".into(), 0)
    );
    assert_eq!(night("echo 5 > in; put in logs/b"), ("2\t6\n".into(), 2));
}

#[test]
fn a_streaming_job_ships_remote_files_and_commits_side_files() {
    let place = Place::new();
    place.scratch.write(
        "map.sh",
        r#"#!/bin/sh
           echo "$(cat - word lib/__init__.py packed/word | paste -sd' ') $mapreduce_map_input_file"
           echo side > "${mapreduce_task_output_dir#file:}/side""#,
    );
    let output = place.run(
        r#"echo one > word; tar czf a.tgz word; put word in/a; put word word; put word lib/__init__.py
           put a.tgz a.tgz; put map.sh map.sh; rm word map.sh a.tgz
           kway hadoop -fs "$HDFS" -files "$H/map.sh,$H/word,hdfs://$P/lib" -archives "$H/a.tgz#packed" \
               -input "$P/i?" -output "$P/out" -mapper map.sh -numReduceTasks 0
           names out; get out/part-00000"#,
    );
    let input = format!("{}/in/a", place.url);
    assert_eq!(
        output,
        format!("_SUCCESS part-00000 side\none one one one {input}\t\n")
    );
}

#[test]
fn sixty_four_mebibytes_are_enough() {
    // The budget leaves out the code of a debug build.
    let code = if cfg!(debug_assertions) { 28 } else { 0 };
    let place = Place::new();
    place.run(r#"head -n 100000 <(yes "$(printf %0999d 0)") > in; kway cat in -o $H/in"#);
    for job in [
        "cat $H/in -o $H/copy",
        "sort $H/in --partitions 3 -O $H/sorted",
    ] {
        let peak = place.run(&format!(
            "command time -f %M -o peak kway {job} --memory 64M; cat peak"
        ));
        assert!(
            peak.trim().parse::<u32>().unwrap() <= (64 + code) << 10,
            "{job}: {peak}"
        );
    }
    place.run("kway cat $H/copy | cmp - in; kway cat $H/sorted | cmp - in");
}

#[test]
fn the_library_takes_urls() {
    let place = Place::new();
    place.run("seq 3 > in; put in in");
    let input = Input::new([format!("{}/in", place.url)]);
    let output = Destination::file(format!("{}/out", place.url));
    let job = Job::map(|record, out| out.write(record.text())).map_only();
    job.run(&input, &output, &Engine::new()).unwrap();
    assert_eq!(place.run("get out"), "1\n2\n3\n");
}
