//! Parquet as an output, read back by the `parquet` crate.

use std::fs::File;

use parquet::basic::{Compression, Encoding};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::printer::print_schema;

use crate::harness::Scratch;

fn open(scratch: &Scratch, name: &str) -> SerializedFileReader<File> {
    SerializedFileReader::new(File::open(scratch.path(name)).unwrap()).unwrap()
}

/// A line for each column, such as `INT64 n`.
fn schema(scratch: &Scratch, name: &str) -> Vec<String> {
    let mut text = Vec::new();
    print_schema(
        &mut text,
        open(scratch, name).metadata().file_metadata().schema(),
    );
    let text = String::from_utf8(text).unwrap();
    let columns = text
        .lines()
        .filter_map(|it| it.trim().strip_prefix("OPTIONAL "));
    columns.map(|it| it.trim_end_matches(';').into()).collect()
}

/// Each row's values between spaces. A time is in its own unit since 1970.
fn rows(scratch: &Scratch, name: &str) -> Vec<String> {
    let spell = |(_, field): (&String, &Field)| match field {
        Field::Str(text) => text.clone(),
        Field::TimestampMicros(time) => time.to_string(),
        Field::Date(days) => days.to_string(),
        other => other.to_string(),
    };
    let rows = open(scratch, name).into_iter().map(Result::unwrap);
    rows.map(|row| {
        row.get_column_iter()
            .map(spell)
            .collect::<Vec<_>>()
            .join(" ")
    })
    .collect()
}

#[test]
fn a_csv_name_turns_parquet_into_csv() {
    let scratch = Scratch::new();
    scratch.write("in.csv", "id,name\n1,ann\n");
    scratch.run("kway cat in.csv -o t.parquet; kway cat t.parquet -o a.csv");
    scratch.run("kway join --on id --how semi t.parquet --with in.csv -o b.csv");
    assert_eq!(scratch.run("cat a.csv b.csv"), "id,name\n1,ann\n".repeat(2));
}

#[test]
fn columns_have_the_narrowest_type_that_holds_their_values() {
    let scratch = Scratch::new();
    let records = [
        r#"{"i":-9223372036854775808,"d":1.25,"w":18446744073709551615,"b":true,"s":"007","o":{"a":1},"x":null}"#,
        r#"{"i":7,"d":-3,"w":-0.5,"b":false,"s":"é"}"#,
    ];
    scratch.write("in", records.join("\n"));
    assert_eq!(scratch.run("kway cat in -o out.parquet 2>&1"), "");
    let want = [
        "INT64 i",
        "INT64 d (DECIMAL(18,2))",
        "FIXED_LEN_BYTE_ARRAY (16) w (DECIMAL(38,1))",
        "BOOLEAN b",
        "BYTE_ARRAY s (STRING)",
        "BYTE_ARRAY o (STRING)",
        "BYTE_ARRAY x (STRING)",
    ];
    assert_eq!(schema(&scratch, "out.parquet"), want);
    let want = [
        r#"-9223372036854775808 1.25 18446744073709551615.0 true 007 {"a":1} null"#,
        "7 -3.00 -0.5 false é null null",
    ];
    assert_eq!(rows(&scratch, "out.parquet"), want);
}

#[test]
fn times_are_in_utc_and_buckets_are_dates_or_times() {
    let scratch = Scratch::new();
    scratch.write(
        "in",
        "t=1970-01-02T03:04:05.5 fine=1970-01-01T00:00:00.000000001Z\n",
    );
    scratch
        .run("kway cat --timezone +01:00 --fields t:time,t:day,t:hour,fine:time in -o out.parquet");
    let want = [
        "INT64 t:time (TIMESTAMP(MICROS,true))",
        "INT32 t:day (DATE)",
        "INT64 t:hour (TIMESTAMP(MICROS,true))",
        "INT64 fine (TIMESTAMP(NANOS,true))",
    ];
    assert_eq!(schema(&scratch, "out.parquet"), want);
    assert_eq!(
        rows(&scratch, "out.parquet"),
        ["93845500000 1 93600000000 1"]
    );
}

#[test]
fn a_column_with_no_values_has_the_type_that_its_field_would_have() {
    let scratch = Scratch::new();
    scratch
        .run("kway count --by status,time:day,ip --where status=1 $DATA/access.log -o out.parquet");
    let want = [
        "INT64 status",
        "INT32 time (DATE)",
        "BYTE_ARRAY ip (STRING)",
        "INT64 count",
    ];
    assert_eq!(schema(&scratch, "out.parquet"), want);
}

#[test]
fn what_no_type_holds_is_kept_as_text_or_bytes_with_a_warning() {
    let scratch = Scratch::new();
    scratch.write(
        "in",
        b"{\"n\":1e-30,\"m\":1.50,\"b\":\"a\"}\n{\"n\":1e20,\"m\":\"x\",\"b\":\"\xff\"}\n",
    );
    let said = scratch.run("kway cat in -o out.parquet 2>&1");
    for words in ["'n' is text", "38 digits", "'m' is text", "'b' is binary"] {
        assert!(said.contains(words), "{said}");
    }
    let want = [
        "0.000000000000000000000000000001 1.5 [97]",
        "100000000000000000000 x [255]",
    ];
    assert_eq!(rows(&scratch, "out.parquet"), want);
}

#[test]
fn late_values_widen_the_row_groups_before_them() {
    const ROWS: usize = 320_000;
    let scratch = Scratch::new();
    let record = |n: usize| format!("{{\"n\":{n},\"m\":{},\"b\":true,\"x\":null}}\n", n % 3);
    let last = r#"{"n":0.125,"m":"many","b":2,"x":5,"z":1,"late":true}"#;
    scratch.write("in", (0..ROWS).map(record).collect::<String>() + last);
    // One thread encodes the first row group before it meets the last record.
    scratch.run("kway cat -S 80M --threads 1 --parquet < in > out");
    assert!(open(&scratch, "out").num_row_groups() > 1);
    let want = [
        "INT64 n (DECIMAL(18,3))",
        "BYTE_ARRAY m (STRING)",
        "BYTE_ARRAY b (STRING)",
        "INT64 x",
        "BOOLEAN late",
        "INT64 z",
    ];
    assert_eq!(schema(&scratch, "out"), want);
    let early = (0..ROWS).map(|n| format!("{n}.000 {} true null null null", n % 3));
    let want: Vec<_> = early.chain(["0.125 many 2 5 true 1".into()]).collect();
    assert!(rows(&scratch, "out") == want);
}

#[test]
fn every_encoding_reads_back_in_order_with_true_statistics() {
    let scratch = Scratch::new();
    let mut state = 1u64;
    let mut random = || {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        state as i64
    };
    let table: Vec<[Option<i64>; 5]> = (0..60_000)
        .map(|row| {
            let (any, small) = (random(), random() >> 40);
            let sparse = (small % 5 == 0).then_some(small);
            [
                Some(any),
                Some(small),
                Some(row / 9),
                Some(small % 3),
                sparse,
            ]
        })
        .collect();
    let text = |row: &[Option<i64>; 5]| format!("{}{}", "é".repeat(40), row[0].unwrap());
    let spelled = |row: &[Option<i64>; 5], none: &str, between: &str| {
        let cells = row.map(|it| it.map_or(none.into(), |it| it.to_string()));
        format!("{}{between}{}", cells.join(between), text(row))
    };
    let lines: String = table.iter().map(|it| spelled(it, "", ",") + "\n").collect();
    scratch.write("in", format!("a,b,c,d,e,f\n{lines}"));
    scratch.run(
        "kway cat -S 96M --threads 3 --fields a:num,b:num,c:num,d:num,e:num,f in -o out.parquet",
    );
    let want: Vec<_> = table.iter().map(|it| spelled(it, "null", " ")).collect();
    assert!(rows(&scratch, "out.parquet") == want);

    let file = open(&scratch, "out.parquet");
    let (groups, mut rest) = (file.metadata().row_groups(), &table[..]);
    assert!(groups.len() > 1);
    let has = |column: usize, wanted| groups[0].column(column).encodings().any(|it| it == wanted);
    assert!(!has(0, Encoding::DELTA_BINARY_PACKED) && has(1, Encoding::DELTA_BINARY_PACKED));
    assert!(has(2, Encoding::RLE_DICTIONARY) && !has(5, Encoding::RLE_DICTIONARY));
    for group in groups {
        let own = rest.split_off(..group.num_rows() as usize).unwrap();
        for (column, chunk) in group.columns().iter().enumerate() {
            assert!(matches!(chunk.compression(), Compression::ZSTD(_)));
            let statistics = chunk.statistics().unwrap();
            let (least, greatest) = (statistics.min_bytes_opt(), statistics.max_bytes_opt());
            let bounds = [least, greatest].map(Option::unwrap);
            if column == 5 {
                let [least, greatest] = bounds.map(|it| str::from_utf8(it).unwrap());
                assert!(
                    own.iter()
                        .all(|it| (least..=greatest).contains(&&*text(it)))
                );
                assert!(!statistics.min_is_exact() && !statistics.max_is_exact());
                continue;
            }
            let values = || own.iter().filter_map(|it| it[column]);
            let want = [values().min(), values().max()].map(|it| it.unwrap().to_le_bytes());
            assert_eq!(bounds, want);
            let nulls = own.len() - values().count();
            assert_eq!(statistics.null_count_opt(), Some(nulls as u64));
        }
    }
}

#[test]
fn every_verb_writes_it_and_parts_share_one_schema() {
    let scratch = Scratch::new();
    scratch.write("in", "k,n\na,1\nb,2\nb,3\n");
    scratch.run("kway count --by k --mean n --parquet --ranges '<a,<b' -O parts in");
    for (part, want) in [&[][..], &["a 1 1.000000"], &["b 2 2.500000"]]
        .into_iter()
        .enumerate()
    {
        let name = format!("parts/part-r-0000{part}.parquet");
        assert_eq!(schema(&scratch, &name)[2], "INT64 mean_n (DECIMAL(18,6))");
        assert_eq!(rows(&scratch, &name), want);
    }
    for (command, want) in [
        ("sort --by n:desc in", &["b 3", "b 2", "a 1"][..]),
        (
            "sort -m --by n --fields n in in",
            &["1", "1", "2", "2", "3", "3"],
        ),
        ("count --by k --top 1 in", &["b 2"]),
        ("count /dev/null", &["0"]),
        ("count --words in", &["a,1 1", "b,2 1", "b,3 1", "k,n 1"]),
        ("join --on n in --with in", &["a 1 a", "b 2 b", "b 3 b"]),
        ("cat --where k=c in", &[]),
        ("cat /dev/null", &[]),
        ("cat --codec none --limit 1 in", &["a 1"]),
    ] {
        scratch.run(&format!("kway {command} -o out.parquet"));
        assert_eq!(rows(&scratch, "out.parquet"), want, "{command}");
    }
}

#[test]
fn split_writes_thousands_of_files_with_one_row_group_each() {
    let scratch = Scratch::new();
    let records = (0..6000).map(|n| format!("{{\"k\":{},\"n\":{n}}}\n", n % 2000));
    scratch.write("in", records.collect::<String>() + r#"{"k":0,"n":0.5}"#);
    scratch.run("kway split --by k --parquet -S 128M -O out in");
    assert_eq!(scratch.list("out").len(), 2001);
    for k in [1, 999, 1999] {
        let name = format!("out/{k}.parquet");
        assert_eq!(open(&scratch, &name).num_row_groups(), 1);
        let want = [0, 2000, 4000].map(|more| format!("{k} {}.0", k + more));
        assert_eq!(rows(&scratch, &name), want);
    }
}

#[test]
fn a_long_row_is_written_or_refused_with_the_memory_that_it_needs() {
    let scratch = Scratch::new();
    let long = "x".repeat(3 << 20);
    scratch.write("in", format!("a\n{long}\n{long}\n{long}\nz\n"));
    scratch.refuses(
        "kway cat -S 128M in -o out.parquet",
        &["row of 3 MiB", "209M"],
    );
    assert!(!scratch.path("out.parquet").exists());
    scratch.run("kway cat -S 209M --threads 8 in -o out.parquet");
    assert!(rows(&scratch, "out.parquet") == ["a", &long, &long, &long, "z"]);
}

#[test]
fn a_codec_around_the_file_is_refused() {
    let scratch = Scratch::new();
    scratch.refuses("kway cat /dev/null -o out.parquet.gz", &["'.gz'"]);
    scratch.refuses("kway cat /dev/null --parquet --codec xz", &["zstd:LEVEL"]);
    scratch.refuses("kway split --name '{1}.zst' --parquet -O out", &["'.zst'"]);
}
