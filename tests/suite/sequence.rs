//! Hadoop's SequenceFiles as inputs of the verbs and of `kway hadoop`.

use crate::fuzz::checks::sequence::writer::{CODECS, Pair, Writer, text, vint};
use crate::harness::Scratch;

const STREAMING: &str = "kway hadoop -inputformat SequenceFileAsTextInputFormat -input in";

/// Pairs of texts that hardly compress, and the lines that they print as.
fn numbered(count: usize, value_len: usize) -> (Vec<Pair>, String) {
    let (mut rng, mut lines) = (fastrand::Rng::with_seed(1), String::new());
    let pair = |number| {
        let value: String = (0..rng.usize(..=2 * value_len))
            .map(|_| rng.alphanumeric())
            .collect();
        lines += &format!("{number}\t{value}\n");
        [text(format!("{number}")), text(value)]
    };
    ((0..count).map(pair).collect(), lines)
}

fn compressed(codec: usize, has_blocks: bool) -> Writer {
    Writer {
        codec: Some(CODECS[codec]),
        has_blocks,
        ..Writer::TEXTS
    }
}

fn texts(pairs: &[[&str; 2]]) -> Vec<u8> {
    let pairs: Vec<_> = pairs.iter().map(|pair| pair.map(text)).collect();
    Writer::TEXTS.write(&pairs)
}

#[test]
fn every_codec_is_read_by_records_and_by_blocks() {
    let (scratch, (pairs, lines)) = (Scratch::new(), numbered(50, 20));
    for codec in 0..CODECS.len() {
        for has_blocks in [false, true] {
            let writer = Writer {
                synced: 7,
                ..compressed(codec, has_blocks)
            };
            scratch.write(&format!("in/{codec}-{has_blocks}"), writer.write(&pairs));
        }
    }
    assert_eq!(scratch.run("kway cat in"), lines.repeat(2 * CODECS.len()));
    assert_eq!(scratch.run("gzip < in/0-true | kway cat"), lines);
}

#[test]
fn threads_share_a_file_and_read_each_record_once() {
    let (scratch, (pairs, lines)) = (Scratch::new(), numbered(7000, 1000));
    let rarely_synced = Writer {
        synced: 4500,
        ..Writer::TEXTS
    };
    for writer in [
        Writer::TEXTS,
        rarely_synced,
        compressed(3, false),
        compressed(3, true),
    ] {
        let file = writer.write(&pairs);
        assert!(file.len() > 6 << 20);
        scratch.write("in", file);
        assert!(scratch.run("kway cat --threads 3 --memory 64M in") == lines);
        let numbered = "kway cat --fields @lineno,key --where key=6999 in";
        assert_eq!(scratch.run(numbered), "7000\t6999\n");
    }
    let job = format!("{STREAMING} -D fs.local.block.size=2m -numReduceTasks 0 -output out");
    assert!(scratch.run(&format!("{job}; cat out/part-*")) == lines);
    assert_eq!(scratch.list("out").len(), 1 + 4);
}

#[test]
fn a_sync_mark_is_found_wherever_it_lies_at_a_cut() {
    let scratch = Scratch::new();
    let writer = Writer {
        synced: 1,
        ..Writer::TEXTS
    };
    let first = |len| [text("a"), text("x".repeat(len))];
    let overhead = writer.write(&[first(1 << 20)]).len() - (1 << 20);
    let (cut, read) = (2 << 20, 128 << 10);
    let offsets = [
        cut - 20,
        cut - 1,
        cut,
        cut + 1,
        cut + read - 19,
        cut + read - 1,
    ];
    for offset in offsets {
        let pairs = [first(offset - overhead), [text("b"), text("")]];
        scratch.write(&format!("in/{offset}"), writer.write(&pairs));
    }
    assert_eq!(scratch.run("kway count --by key in"), "a\t6\nb\t6\n");
}

#[test]
fn writables_print_as_in_hadoop_and_numbers_are_numbers() {
    let scratch = Scratch::new();
    let files: [([&str; 2], Pair); 5] = [
        (
            ["NullWritable", "BytesWritable"],
            [vec![], vec![0, 0, 0, 2, 0, 0xfe]],
        ),
        (["BooleanWritable", "ByteWritable"], [vec![1], vec![0x80]]),
        (
            ["ShortWritable", "IntWritable"],
            [vec![1, 0], vec![0xff; 4]],
        ),
        (
            ["VIntWritable", "LongWritable"],
            [vint(-300), i64::MAX.to_be_bytes().into()],
        ),
        (
            ["FloatWritable", "DoubleWritable"],
            [0.1_f32.to_be_bytes().into(), 1e7_f64.to_be_bytes().into()],
        ),
    ];
    for (number, (classes, pair)) in files.into_iter().enumerate() {
        let writer = Writer {
            classes,
            ..Writer::TEXTS
        };
        scratch.write(&format!("in/{number}"), writer.write(&[pair]));
    }
    assert_eq!(
        scratch.run("kway cat in"),
        "(null)\t00 fe\ntrue\t-128\n256\t-1\n-300\t9223372036854775807\n0.1\t1.0E7\n"
    );
    assert_eq!(
        scratch.run("kway cat --json --fields key,value in/1; kway count --sum value in/2 in/4"),
        "{\"key\":true,\"value\":-128}\n2\t9999999\n"
    );
}

#[test]
fn tabs_and_line_ends_stay_in_their_key_or_value() {
    let scratch = Scratch::new();
    scratch.write(
        "in",
        texts(&[["b\n\r", "1\t2\r"], ["a\tz", "3\n0"], ["a", "~"]]),
    );
    assert_eq!(
        scratch.run("kway sort --by key --json --fields key,value in"),
        r#"{"key":"a","value":"~"}
{"key":"a\tz","value":"3\n0"}
{"key":"b\n\r","value":"1\t2\r"}
"#
    );
    let stored = "b\n\r\t1\t2\r\na\tz\t3\n0\na\t~\n";
    assert_eq!(scratch.run("kway cat in"), stored);
    assert_eq!(scratch.run("kway run --map-only --map cat in"), stored);
    let job = |options: &str| {
        scratch.run(&format!(
            "{STREAMING} -D mapred.textoutputformat.separator== {options} -output out --overwrite
             cat out/part-*"
        ))
    };
    assert_eq!(job("-numReduceTasks 0"), "b\n\r=1\t2\r\na\tz=3\n0\na=~\n");
    assert_eq!(job(""), "a=~\na\tz=3\n0\nb\n\r=1\t2\r\n");
    let reversed = "-D mapred.text.key.comparator.options=-r \
        -D mapred.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator";
    assert_eq!(job(reversed), "b\n\r=1\t2\r\na\tz=3\n0\na=~\n");
    job("-D stream.map.input.field.separator=: -mapper 'tee fed'");
    assert_eq!(scratch.read("fed"), b"b\n\r:1\t2\r\na\tz:3\n0\na:~\n");
    job("-D stream.map.input.ignoreKey=true -mapper 'tee fed'");
    assert_eq!(scratch.read("fed"), b"1\t2\r\n3\n0\n~\n");
}

#[test]
fn other_classes_are_refused_by_name() {
    let scratch = Scratch::new();
    let maps = Writer {
        classes: ["Text", "MapWritable"],
        ..Writer::TEXTS
    };
    scratch.write("maps", maps.write(&[]));
    scratch.refuses(
        "kway count maps",
        &["values are org.apache.hadoop.io.MapWritable"],
    );
    let unknown = Writer {
        codec: Some(("my.BrotliCodec", CODECS[0].1)),
        ..Writer::TEXTS
    };
    scratch.write("unknown", unknown.write(&[]));
    scratch.refuses("kway count unknown", &["my.BrotliCodec"]);
}

#[test]
fn a_cut_or_damage_is_reported_with_its_offset() {
    let scratch = Scratch::new();
    let (header, whole) = (texts(&[]).len(), texts(&[["a", "1"], ["b", "2"]]));
    let second = format!("in the record at byte {}", header + 12);
    scratch.write("in", &whole[..whole.len() - 1]);
    scratch.refuses("kway count in", &["'in'", "cut short", &second]);
    scratch.write("in", &whole[..header - 1]);
    scratch.refuses("kway count in", &["cut short", "header"]);
    let mut damaged = whole.clone();
    damaged[header + 20] = 5;
    scratch.write("in", damaged);
    scratch.refuses("kway cat in", &["damaged", &second]);

    let mut blocks = compressed(0, true).write(&numbered(1500, 5).0);
    *blocks.last_mut().unwrap() ^= 1;
    scratch.write("in", blocks);
    scratch.refuses("kway cat in", &["in the block at byte", "checksum"]);
}

#[test]
fn a_long_value_is_limited_only_as_a_long_line_is() {
    let (scratch, value) = (Scratch::new(), "long".repeat(3 << 20));
    for has_blocks in [false, true] {
        let pairs = [[text("k"), text(&value)]];
        scratch.write("in", compressed(0, has_blocks).write(&pairs));
        scratch.refuses("kway cat --max-record-size 1M in", &["longer than"]);
        assert!(
            scratch
                .run("kway cat --fields value --memory 256M in")
                .trim_end()
                == value
        );
    }
}
