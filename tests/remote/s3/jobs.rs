//! What works on local files works in a bucket.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kway::{Destination, Engine, Input, Job};

use super::Place;
use super::proxy::Proxy;

/// The budget does not count it.
const UNOPTIMIZED_CODE: u64 = if cfg!(debug_assertions) { 28 << 20 } else { 0 };

#[test]
fn each_verb_gives_what_it_gives_locally() {
    let place = Place::new();
    place.run(
        "mkdir in; { echo n,rest; seq -f '%.0f,x' 300000; } > in/a.csv; gzip -1 < in/a.csv > in/b.csv.gz
        tar czf in/c.tgz -C in a.csv; (cd in; python3 -m zipfile -c d.zip a.csv); : > in/empty
        for file in in/*; do s3 $file -T $file; done",
    );
    for job in [
        "cat",
        "sort",
        "count --by rest --sum n",
        "run --map 'wc -l'",
    ] {
        place.run(&format!(
            "kway {job} in > want; kway {job} $S3/in -o $S3/got; s3 got | cmp - want"
        ));
    }
    place.run("printf 'n,name\\n7,seven\\n' > names.csv; s3 names.csv -T names.csv");
    for job in [
        "cat in/a.csv --fields n,name --on n --lookup",
        "join --on n in/a.csv --with",
    ] {
        place.run(&format!("kway {job} $S3/names.csv | grep -c seven"));
    }
    place.run("kway cat in/a.csv in/b* > want; kway cat $S3/'i?/{a,b}.*' | cmp - want");
    place.run("kway cat in/empty -o $S3/got; s3 got | cmp - in/empty");
    place.refuses("kway cat $S3/in/'z*'", &["no file matches"]);
    place.refuses("kway cat $S3/i", &["no such object"]);
    place.refuses("kway cat s3://no-such-bucket/k", &["no such"]);
}

#[test]
fn large_files_go_both_ways_in_64_mib() {
    let place = Place::new();
    place.run("seq -f '%099.0f' 1000000 > in");
    for job in [
        "cat in -o $S3/copy",
        "sort $S3/copy --partitions 2 -O $S3/out",
        "cat $S3/out -o back",
    ] {
        place.run(&format!("kway {job} -S 64M --stats-file stats"));
        assert!(
            place.scratch.figure("stats", "peak_memory_bytes") <= (64 << 20) + UNOPTIMIZED_CODE,
            "{job}"
        );
    }
    place.run("cmp in back");
}

#[test]
fn parquet_gives_only_the_columns_that_are_named() {
    let mut place = Place::new();
    place.run("awk 'BEGIN { print \"n,noise\"; for (; i < 200000; i++) print i % 2 \",x\" rand() rand() rand() }' > in.csv");
    place.run("kway cat in.csv --fields n,noise -o $S3/t.parquet");
    let fetched = Arc::new(AtomicU64::new(0));
    let asked = Arc::clone(&fetched);
    Proxy::before(&mut place, move |request| {
        let (first, last) = request
            .header("range")
            .strip_prefix("bytes=")?
            .split_once('-')?;
        asked.fetch_add(
            last.parse::<u64>().ok()? - first.parse::<u64>().ok()?,
            Relaxed,
        );
        None
    });
    assert_eq!(
        place.run("kway count --by n $S3/t.parquet"),
        "0\t100000\n1\t100000\n"
    );
    let len: u64 = place.run("s3 t.parquet | wc -c").trim().parse().unwrap();
    // Opening any file fetches its first mebibyte.
    assert!(
        fetched.load(Relaxed) < (1 << 20) + len / 4,
        "{fetched:?} of {len}"
    );
}

#[test]
fn a_listing_of_many_pages_is_read_whole_and_in_order() {
    let mut place = Place::new();
    place.run("seq 1000 2199 > in; kway split --by 1 in -O $S3/out");
    let proxy = Proxy::before(&mut place, |_| None);
    place.run("kway cat $S3/out | cmp - in");
    let lines = proxy.server.lines();
    assert!(lines.iter().any(|line| line.contains("continuation-token")));
    assert!(
        !lines
            .iter()
            .any(|line| line.starts_with("HEAD") && line.contains("/out/"))
    );
    place.run("kway sort in -O $S3/out --overwrite");
    place.assert_only(&["out/_SUCCESS", "out/part-r-00000"]);
}

#[test]
fn many_folders_are_each_listed_once() {
    let mut place = Place::new();
    place.run("for n in {10..49}; do s3 d/$n/x.log -X PUT -H content-type:text/plain -d $n; done");
    let proxy = Proxy::before(&mut place, |_| None);
    place.run("kway cat $S3/d | cmp - <(seq 10 49)");
    assert!(
        proxy
            .server
            .lines()
            .iter()
            .filter(|it| it.contains("list-type"))
            .count()
            < 50
    );
    place.run("kway cat $S3/d/'[13]*/x*' $S3/'**/4?/x.log' | cmp - <(seq 10 19; seq 30 49)");
}

#[test]
fn awkward_keys_are_read() {
    let place = Place::new();
    let keys = [
        "%2541",
        "%2A",
        "a%20b",
        "a%2Bb",
        "q%3F%23%26%3C",
        "sub/%C3%A9",
    ];
    for (number, key) in keys.iter().enumerate() {
        place.run(&format!(
            "s3 d/{key} -X PUT -H content-type:text/plain -d {number}"
        ));
    }
    place.run("s3 d/ -X PUT -d ''; s3 d/marked/ -X PUT -d ''");
    assert_eq!(place.run("kway cat $S3/d"), "0\n1\n2\n3\n4\n5\n");
    assert_eq!(
        place.run("kway cat $S3/d/%41 $S3/d/'a*' $S3/d/'q?#&<' $S3/'**/é'"),
        "0\n2\n3\n4\n5\n"
    );
    place.refuses("kway cat $S3/d/../d", &["'..'"]);
}

#[test]
fn overwriting_keeps_its_guards_and_stays_in_its_folder() {
    let place = Place::new();
    place.run("seq 3 > in; for key in out2/a out.log data/a; do s3 $key -T in; done");
    place.run("kway sort in --partitions 2 -O $S3/out; s3 out/deep/stale -T in");
    place.refuses("kway sort in -O $S3/out", &["already exists"]);
    place.refuses("kway sort in -O $S3/data --overwrite", &["no _SUCCESS"]);
    place.refuses(
        "kway sort in -O $S3/out.log --overwrite",
        &["an object has that name"],
    );
    place.refuses(
        "kway sort $S3/out/part-r-00000 -O $S3/out/ --overwrite",
        &["holds the input"],
    );
    place.refuses("kway sort in -o $S3/out", &["-O"]);
    place.refuses("kway sort $S3/data -o $S3/data/a", &["would replace"]);
    // The folder that is read holds the output, which is passed over.
    assert_eq!(
        place.run("kway sort $S3 -O $S3/out --overwrite; kway count $S3/out"),
        "9\n"
    );
    assert_eq!(
        place.run("kway sort -r $S3/out.log -o $S3/out.log; s3 out.log"),
        "3\n2\n1\n"
    );
    place.assert_only(&[
        "data/a",
        "out.log",
        "out/_SUCCESS",
        "out/part-r-00000",
        "out2/a",
    ]);
}

#[test]
fn the_cache_maps_only_objects_that_have_changed() {
    let place = Place::new();
    let count = "kway count --by 1 $S3/d --cache kept --stats-file $S3/stats; s3 stats > stats";
    place.run("echo a > in; s3 d/1 -T in; s3 d/2 -T in");
    assert_eq!(place.run(count), "a\t2\n");
    assert_eq!(
        place.run(&format!("echo b > in; s3 d/2 -T in; {count}")),
        "a\t1\nb\t1\n"
    );
    assert_eq!(place.scratch.figure("stats", "bytes_reused"), 2);
    place.run("! grep -r testsecret kept stats");
}

#[test]
fn the_library_takes_urls() {
    let place = Place::new();
    place.run("seq 3 > in; s3 in -T in");
    let url = |key| format!("s3://test/{}/{key}", place.name);
    let job = Job::map(|line, out| out.write(line)).map_only();
    job.run(
        &Input::new([url("in")]),
        &Destination::file(url("copy")),
        &Engine::new(),
    )
    .unwrap();
    assert_eq!(place.run("s3 copy"), "1\n2\n3\n");
}
