//! `kway hadoop`. Hashes, orders, splits and aggregates are as Hadoop 3.5's own classes give them.

use crate::harness::Scratch;

const LIB: &str = "org.apache.hadoop.mapred.lib";

/// Runs a job on the file `in`, and returns each part file after a `[`, up to a `]`.
#[track_caller]
fn parts(scratch: &Scratch, options: &str) -> String {
    scratch.run(&format!(
        "kway hadoop -input in -output out --overwrite {options}; test -e out/_SUCCESS
         for part in out/part-*; do printf [; kway cat $part; printf ]; done"
    ))
}

fn given(input: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("in", input);
    scratch
}

#[test]
fn lines_are_cut_and_joined_at_every_step() {
    let scratch = given("\u{feff}b\r\na\tx\ty\r\rc");
    for mapper in ["cat", "'cat -'"] {
        let job = |options| parts(&scratch, &format!("-mapper {mapper} {options}"));
        assert_eq!(job(""), "[\t\na\tx\ty\nb\t\nc\t\n]");
        assert_eq!(job("-reducer NONE"), "[b\t\na\tx\ty\n\t\nc\t\n]");
        assert_eq!(
            job(r#"-reducer "tr '\t' _""#),
            "[_\t\na_x_y\t\nb_\t\nc_\t\n]"
        );
    }
    let separators = "-D stream.num.map.output.key.fields=2 -D stream.reduce.input.field.separator=: \
        -D stream.reduce.output.field.separator=: -D mapred.textoutputformat.separator=', '";
    assert_eq!(
        parts(
            &scratch,
            &format!("{separators} -mapper 'grep a' -reducer cat")
        ),
        "[a\tx, y\n]"
    );
    let unchanged = "-D stream.map.output=keyonlytext -mapper 'grep b' -numReduceTasks 0";
    assert_eq!(parts(&scratch, unchanged), "[b\n]");
}

#[test]
fn an_empty_partitions_reducer_runs_but_is_not_heard() {
    let scratch = given("a\t1\n");
    let job = r#"-mapper cat -reducer "sh -c 'echo >> ran; echo said'" -numReduceTasks 3"#;
    assert_eq!(parts(&scratch, job), "[][][said\t\n]");
    assert_eq!(scratch.read("ran").len(), 3);
    parts(&scratch, &format!("{job} -lazyOutput"));
    assert_eq!(scratch.list("out"), ["_SUCCESS", "part-00002"]);
}

#[test]
fn key_fields_partition_and_order_with_or_without_a_combiner() {
    let scratch = given("a\t9\tx\nb\t10\tx\na\t10\tx\nb\t-1\tx\n");
    let job = format!(
        "-D stream.num.map.output.key.fields=2 -D mapred.text.key.partitioner.options=-k1,1 \
         -D mapred.output.key.comparator.class={LIB}.KeyFieldBasedComparator \
         -D mapred.text.key.comparator.options=-k2,2nr -partitioner {LIB}.KeyFieldBasedPartitioner \
         -mapper cat -reducer cat"
    );
    for combiner in ["", "-combiner cat"] {
        let two = parts(&scratch, &format!("{job} {combiner} -numReduceTasks 2"));
        assert_eq!(two, "[b\t10\tx\nb\t-1\tx\n][a\t10\tx\na\t9\tx\n]");
    }
    // Keys that compare equal all become the first.
    assert_eq!(
        parts(&scratch, &job),
        "[a\t10\tx\na\t10\tx\na\t9\tx\nb\t-1\tx\n]"
    );
}

#[test]
fn a_combiners_lines_stay_in_their_partition() {
    let scratch = given("a\nb\nb\n");
    let job = "-mapper cat -combiner 'sed s/./z/' -numReduceTasks 2";
    assert_eq!(parts(&scratch, job), "[z\t\n][z\t\nz\t\n]");
}

#[test]
fn aggregate_folds_by_the_prefixed_key() {
    let scratch = given(
        "LongValueSum:s\t2\nLongValueSum:s\t2\nLongValueSum:s\t-4\nlongvaluemin:m\t10\nlongvaluemin:m\t+9\n\
         DoubleValueSum:d\t5e6\nDoubleValueSum:d\t5e6\nStringValueMax:t:u\tfig\nStringValueMax:t:u\tpear\n\
         UniqValueCount:u\tx\nUniqValueCount:u\tx\nValueHistogram:h\ta\nValueHistogram:h\tb\nValueHistogram:h\ta\t2\n",
    );
    let rows = "[d\t1.0E7\ns\t0\nt:u\tpear\nu\t1\nh\t2\t1\t3\t3\t2.0\t1.0\nm\t9\n]";
    assert_eq!(parts(&scratch, "-mapper cat -reducer aggregate"), rows);
    for (line, word) in [
        ("Sum:a\t1", "LongValueSum"),
        ("LongValueSum:a\t1.5", "'1.5'"),
    ] {
        scratch.write("in", line);
        scratch.refuses(
            "kway hadoop -input in -output bad -mapper cat -reducer aggregate",
            &[word, "'in'"],
        );
    }
}

#[test]
fn input_formats_decide_what_a_mapper_reads() {
    let scratch = given("\nb=1\na=2=3\n");
    let map_only = |options: &str| parts(&scratch, &format!("-reducer NONE {options}"));
    assert_eq!(map_only(""), "[0\t\n1\tb=1\n5\ta=2=3\n]");
    let pairs = "-inputformat KeyValueTextInputFormat -D key.value.separator.in.input.line==";
    assert_eq!(
        map_only(&format!("{pairs} -mapper cat")),
        "[\t\nb\t1\na\t2=3\n]"
    );
    let lines = format!("-inputformat {LIB}.NLineInputFormat -mapper cat");
    assert_eq!(map_only(&lines), "[5\ta=2=3\n][1\tb=1\n][0\t\n]");
    assert_eq!(
        map_only("-D textinputformat.record.delimiter== -mapper cat"),
        "[\t\nb\t\n1\t\na\t\n2\t\n3\t\n\t\n]"
    );
    assert_eq!(
        map_only("-D mapred.linerecordreader.maxlength=6 -mapper cat"),
        "[\t\nb=1\t\n]"
    );
}

#[test]
fn offsets_are_ordered_and_hashed_as_numbers() {
    let scratch = given("a\nbbbbbb\nc\nd\n");
    assert_eq!(
        parts(&scratch, "-numReduceTasks 2"),
        "[0\ta\n2\tbbbbbb\n][9\tc\n11\td\n]"
    );
}

#[test]
fn a_byte_order_mark_counts_in_every_offset_but_the_first() {
    assert_eq!(parts(&given("\u{feff}a\nb"), ""), "[0\ta\n5\tb\n]");
}

#[test]
fn map_tasks_are_numbered_from_the_largest_split() {
    let scratch = Scratch::new();
    scratch.write("in/a", "1\n");
    scratch.write("in/b", "22\n33\n44\n5\n");
    scratch.write("in/c", "");
    scratch.write("in/_hidden", "6\n");
    let job = "-D fs.local.block.size=6 -mapper cat -reducer NONE";
    assert_eq!(parts(&scratch, job), "[22\t\n33\t\n44\t\n][5\t\n][1\t\n][]");
}

#[test]
fn inputs_are_lists_globs_and_uris() {
    let scratch = given("in\n");
    for name in ["d/a1", "d/b1", "d/c1", "d/sub/e"] {
        scratch.write(name, name);
    }
    let inputs = r#"-input 'd/{a,b}?,in' "file://$PWD/d/[!ab]1" -mapper cat"#;
    assert_eq!(
        parts(&scratch, inputs),
        "[d/a1\t\nd/b1\t\nd/c1\t\nin\t\nin\t\n]"
    );
    scratch.refuses(
        "kway hadoop -input d -output new",
        &["not a file", "d/sub", "recursive"],
    );
    assert!(parts(&scratch, "-D mapred.input.dir.recursive=TRUE -input d").contains("d/sub/e"));
    scratch.run("mkdir none; kway hadoop -input none -output a/b; echo x | kway hadoop -input - -output piped");
    assert_eq!(scratch.run("cat a/b/part-00000 piped/part-00000"), "0\tx\n");
}

#[test]
fn shipped_files_appear_beside_ours_and_leave_nothing() {
    let scratch = given("x\n");
    scratch.write("far/map.sh", "#!/bin/sh\r\ncat table lib/word near\n");
    scratch.write("far/t 1", "1\n");
    scratch.write("far/word", "2\n");
    scratch.write("near", "3\n");
    scratch.run("tar -czf far/lib.tgz -C far word; mkdir tmp");
    let job = "TMPDIR=$PWD/tmp kway hadoop -files far/t%201#table -archives far/lib.tgz#lib \
        -file far/map.sh -mapper far/map.sh -input in -output out; cat out/part-00000";
    assert_eq!(scratch.run(job), "1\t\n2\t\n3\t\n");
    assert_eq!(scratch.list("."), ["far", "in", "near", "out", "tmp"]);
    assert!(scratch.list("tmp").is_empty());
    scratch.run("test ! -x far/map.sh");
}

#[test]
fn settings_reach_the_environment_under_both_names() {
    let scratch = given("x\n");
    scratch.write("job.xml", "<configuration><property><name>a.b</name><value>&lt;${c}</value></property></configuration>");
    scratch.write("map", r#"echo "$a_b $mapred_job_name $mapreduce_job_name $mapred_reduce_tasks $V"; echo side > "${mapreduce_task_output_dir#file:}/side""#);
    let job =
        "-conf job.xml -Dc=1 -jobconf mapred.job.name=n -cmdenv 'V=a b' -mapper map --threads 1";
    assert_eq!(parts(&scratch, job), "[<1 n n 1 a\t\n]");
    assert_eq!(scratch.read("out/side"), b"side\n");
}

#[test]
fn sort_settings_and_codecs_are_honoured() {
    let scratch = Scratch::new();
    scratch.run("seq 200000 > in");
    let job = "-D io.sort.mb=1 -D io.sort.factor=2 -D mapred.output.compress=true -mapper cat --stats-file s";
    assert_eq!(parts(&scratch, job).lines().count(), 200_001);
    assert_eq!(scratch.list("out"), ["_SUCCESS", "part-00000.deflate"]);
    assert!(scratch.figure("s", "merge_passes") > 1);
}

#[test]
fn counters_are_printed_and_a_failure_shows_the_last_status() {
    let scratch = given("reporter:counter:g,n,2\nreporter:status:half way\n");
    let job =
        |end| format!(r#"kway hadoop -input in -output out -mapper "sh -c 'cat >&2; {end}'""#);
    scratch.refuses(&job("exit 4"), &["status 4", "last status: half way"]);
    assert_eq!(
        scratch.run(&(job("true") + " 2>&1")),
        "Counters: 1\n\tg.n=2\n"
    );
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    let scratch = given("x\n");
    let refusals = [
        (
            "-mapper com.example.MyMapper",
            "Java class 'com.example.MyMapper'",
        ),
        ("-mapper missing.py", "cannot find the program 'missing.py'"),
        (
            "-inputformat SequenceFileInputFormat",
            "SequenceFileInputFormat",
        ),
        ("-outputformat my.Format", "my.Format"),
        ("-partitioner my.Partitioner", "my.Partitioner"),
        ("-D mapred.output.key.comparator.class=my.Order", "my.Order"),
        (
            "-D mapred.output.compress=true -D mapred.output.compression.codec=my.Codec",
            "my.Codec",
        ),
        ("-io typedbytes", "typedbytes"),
        ("-input gs://bucket/logs", "scheme 'gs'"),
        ("-fs viewfs://cluster", "scheme 'viewfs'"),
        ("-fs cluster", "names no file system"),
        (
            "-inputformat SequenceFileAsTextInputFormat",
            "not a SequenceFile",
        ),
        ("-input 'none*'", "matches 0 files"),
        ("-files absent", "absent"),
        ("-mapdebug x", "-mapdebug"),
        ("-reducer cat", "-mapper cat"),
        ("-numReduceTasks many", "'many'"),
        ("-mapper", "-mapper needs a value"),
        ("-maper cat", "unknown option '-maper'"),
        ("stray", "stray"),
    ];
    for (options, words) in refusals {
        scratch.refuses(
            &format!("kway hadoop -input in -output out {options}"),
            &[words],
        );
    }
    assert_eq!(scratch.list("."), ["in"]);
}

#[test]
fn a_cache_follows_settings_and_shipped_files_but_not_the_output() {
    let scratch = Scratch::new();
    scratch.write("in/a", "long\n");
    scratch.write("lib/word", "one");
    let mapper = r#"tee -a mapped | sed "s/$/ $(cat lib/word) $tone$mapreduce_job_maps/""#;
    scratch.write("map.sh", mapper);
    let night = |output: &str, tone: &str| {
        scratch.run(&format!(
            ": > mapped
             TONE={tone} kway hadoop -D 'tone=${{env.TONE}}' -files lib -input in -output {output} \
                 -mapper 'sh map.sh' --cache kept --cache-key 1
             cut -f 1 {output}/part-*; wc -l < mapped | tr -d ' '"
        ))
    };
    assert_eq!(night("first", "low"), "long one low\n1\n");
    scratch.write("in/b", "new\n");
    assert_eq!(night("second", "low"), "long one low\nnew one low\n1\n");
    assert_eq!(night("third", "high"), "long one high\nnew one high\n2\n");
    scratch.write("lib/word", "two");
    assert_eq!(night("fourth", "high"), "long two high\nnew two high\n2\n");
}
