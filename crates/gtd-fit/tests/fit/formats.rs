//! One log in every format.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use arrow_array::types::{Float64Type, Int8Type};
use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Date32Array, DictionaryArray, Float32Array, Float64Array,
    Int64Array, IntervalYearMonthArray, ListArray, NullArray, RecordBatch, RecordBatchIterator,
    StringArray, StructArray, TimestampSecondArray, UInt64Array,
};
use gtd_fit::source::{Arrow, Slices, Values, open_path};
use gtd_fit::{Error, Fit, Options, fit_source};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use rand::RngExt;

use crate::solvers::{Row, sample_dense_rows, write_rows};
use crate::{
    assert_error, assert_value, fit_csv, make_on_policy_options, make_rng, make_table_options,
    map_columns,
};

fn build_batch(rows: &[Row]) -> RecordBatch {
    let build_lists = |get_list: fn(&Row) -> Option<&Vec<f64>>| -> ArrayRef {
        Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(
            rows.iter()
                .map(|row| get_list(row).map(|list| list.iter().copied().map(Some))),
        ))
    };
    let columns: [(_, ArrayRef); 6] = [
        ("phi", build_lists(|row| Some(&row.phi))),
        (
            "next_phi",
            build_lists(|row| (!row.is_terminated).then_some(&row.next_phi)),
        ),
        (
            "reward",
            Arc::new(rows.iter().map(|row| row.reward).collect::<Float64Array>()),
        ),
        (
            "rho",
            Arc::new(rows.iter().map(|row| row.rho).collect::<Float64Array>()),
        ),
        (
            "terminated",
            Arc::new(
                rows.iter()
                    .map(|row| Some(row.is_terminated))
                    .collect::<BooleanArray>(),
            ),
        ),
        ("note", Arc::new(NullArray::new(rows.len()))),
    ];
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true)))
        .unwrap()
}

fn encode_parquet(batch: &RecordBatch, compression: Compression) -> Vec<u8> {
    let properties = WriterProperties::builder()
        .set_compression(compression)
        .set_max_row_group_row_count(Some(7_000))
        .build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn encode_json_lines(rows: &[Row]) -> String {
    let format_row = |Row {
                          phi,
                          reward,
                          next_phi,
                          is_terminated,
                          rho,
                      }: &Row| {
        let next_phi = if *is_terminated {
            "null".into()
        } else {
            format!("{next_phi:?}")
        };
        format!(
            r#"{{"phi": {phi:?}, "next_phi": {next_phi}, "reward": {reward}, "rho": {rho}, "terminated": {is_terminated}, "info": {{"a": 1}}}}"#
        ) + "\n"
    };
    rows.iter().map(format_row).collect()
}

fn compress(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn fit_path(path: &Path, options: &Options) -> Result<Fit, Error> {
    fit_source(&mut *open_path(path, options)?, options, &())
}

fn fit_file(bytes: impl AsRef<[u8]>, options: &Options) -> Result<Fit, Error> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    fit_path(file.path(), options)
}

#[test]
fn every_format_gives_the_same_bits() {
    let (rows, options) = (sample_dense_rows(20_000), Options::new(0.9));
    let (csv, batch, directory) = (
        write_rows(&rows, <[_]>::to_vec),
        build_batch(&rows),
        tempfile::tempdir().unwrap(),
    );
    for (index, part) in rows.chunks(1_700).enumerate() {
        let columns = if index % 2 == 0 {
            [0, 1, 2, 3, 4, 5]
        } else {
            [4, 3, 5, 1, 2, 0]
        };
        let bytes = encode_parquet(
            &build_batch(part).project(&columns).unwrap(),
            Compression::SNAPPY,
        );
        std::fs::write(
            directory.path().join(format!("part-{index}.parquet")),
            bytes,
        )
        .unwrap();
    }
    std::fs::write(directory.path().join("_SUCCESS"), "").unwrap();
    let list_numbers =
        |get_numbers: fn(&Row) -> Vec<f64>| rows.iter().flat_map(get_numbers).collect::<Vec<_>>();
    let [phi, reward, rho] = [
        |row: &Row| row.phi.clone(),
        |row: &Row| vec![row.reward],
        |row: &Row| vec![row.rho],
    ]
    .map(list_numbers);
    let (next_phi, flags) = (
        list_numbers(|row| row.next_phi.clone()),
        rows.iter().map(|row| row.is_terminated).collect::<Vec<_>>(),
    );
    let slices = [
        (
            "phi",
            Values::Matrix {
                numbers: &phi,
                width: 4,
            },
        ),
        (
            "next_phi",
            Values::Matrix {
                numbers: &next_phi,
                width: 4,
            },
        ),
        ("reward", Values::Numbers(&reward)),
        ("rho", Values::Numbers(&rho)),
        ("terminated", Values::Flags(&flags)),
    ];
    let renamed = encode_json_lines(&rows).replace("phi", "obs");
    let expected = fit_csv(&csv, 0.9).unwrap();
    for (name, result) in [
        ("gzip", fit_file(compress(&csv), &options)),
        ("JSON Lines", fit_file(encode_json_lines(&rows), &options)),
        (
            "mapped lists",
            fit_file(
                compress(&renamed),
                &map_columns(options.clone(), &[("phi", "obs"), ("next_phi", "next_obs")]),
            ),
        ),
        (
            "snappy",
            fit_file(encode_parquet(&batch, Compression::SNAPPY), &options),
        ),
        (
            "zstd",
            fit_file(
                encode_parquet(&batch, Compression::ZSTD(Default::default())),
                &options,
            ),
        ),
        (
            "lz4",
            fit_file(encode_parquet(&batch, Compression::LZ4_RAW), &options),
        ),
        (
            "brotli",
            fit_file(
                encode_parquet(&batch, Compression::BROTLI(Default::default())),
                &options,
            ),
        ),
        (
            "padded gzip",
            fit_file(
                [
                    compress(&csv[..999]),
                    compress(&csv[999..]),
                    vec![0; 70_000],
                ]
                .concat(),
                &options,
            ),
        ),
        ("directory", fit_path(directory.path(), &options)),
        (
            "Arrow",
            fit_source(
                &mut Arrow::new(RecordBatchIterator::new(
                    [Ok(batch.clone())],
                    batch.schema(),
                ))
                .unwrap(),
                &options,
                &(),
            ),
        ),
        (
            "slices",
            fit_source(&mut Slices::new(slices).unwrap(), &options, &()),
        ),
    ] {
        let actual = result.unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(
            (&actual.target, &actual.theta, &actual.features),
            (&expected.target, &expected.theta, &expected.features),
            "{name}"
        );
    }
}

#[test]
fn labels_match_across_column_types() {
    let columns: [(_, ArrayRef); 4] = [
        (
            "state",
            Arc::new(
                ["start", "7"]
                    .into_iter()
                    .collect::<DictionaryArray<Int8Type>>(),
            ),
        ),
        (
            "next_state",
            Arc::new(Float64Array::from(vec![Some(7.0), None])),
        ),
        ("reward", Arc::new(Int64Array::from(vec![1, 4]))),
        ("terminated", Arc::new(Int64Array::from(vec![0, 1]))),
    ];
    let bytes = encode_parquet(
        &RecordBatch::try_from_iter(columns).unwrap(),
        Compression::SNAPPY,
    );
    assert_value(
        &fit_file(bytes, &make_on_policy_options(0.5))
            .unwrap()
            .target,
        3.0,
    );
}

#[test]
fn takes_columns_from_partition_directories() {
    let directory = tempfile::tempdir().unwrap();
    for (episode, rewards) in [("episode=a", "1,0\n2,0\n"), ("episode=b", "4,0\n8,1\n")] {
        std::fs::create_dir(directory.path().join(episode)).unwrap();
        std::fs::write(
            directory.path().join(episode).join("0.csv"),
            format!("reward,terminated\n{rewards}"),
        )
        .unwrap();
    }
    assert_eq!(
        fit_path(directory.path(), &make_on_policy_options(0.5))
            .unwrap()
            .mean_return,
        Some(5.0)
    );
    std::fs::write(
        directory.path().join("episode=b/1.csv"),
        "reward,terminated,truncated\n1,0,1\n",
    )
    .unwrap();
    assert_error(
        fit_path(directory.path(), &make_on_policy_options(0.5)),
        &["1.csv", "`truncated`"],
    );
}

#[test]
fn damaged_files_get_errors_that_name_the_format_or_the_row() {
    let (mut rows, options) = (sample_dense_rows(200), Options::new(0.9));
    let (parquet, gzip) = (
        encode_parquet(&build_batch(&rows), Compression::SNAPPY),
        compress(&write_rows(&rows, <[_]>::to_vec)),
    );
    assert_error(
        fit_file(&parquet[..parquet.len() / 2], &options),
        &["damaged, or is not Parquet"],
    );
    assert_error(
        fit_file(&gzip[..gzip.len() / 2], &options),
        &["damaged, or is not gzip"],
    );
    assert_error(
        fit_file(encode_json_lines(&rows) + "{\"phi\": [1,\n", &options),
        &["JSON Lines", "line 201"],
    );
    let mut rng = make_rng(0);
    let is_refused = |_: &i32| {
        let mut bytes = parquet.clone();
        bytes[parquet.len() - rng.random_range(1..3_000)] = rng.random();
        fit_file(bytes, &options)
            .inspect(|fit| assert!(crate::files::is_consistent(fit)))
            .is_err()
    };
    assert!((20..280).contains(&(0..300).filter(is_refused).count()));

    rows[150].phi.pop();
    assert_error(
        fit_file(
            encode_parquet(&build_batch(&rows), Compression::SNAPPY),
            &options,
        ),
        &["row 151", "`phi_0`", "another length"],
    );
    assert_error(
        fit_file(encode_json_lines(&rows), &options),
        &["line 151", "`phi_0`"],
    );
    assert_error(
        Slices::new([
            ("reward", Values::Numbers(&[1.0])),
            ("rho", Values::Flags(&[])),
        ])
        .map(drop),
        &["expected 1 values in `rho`, got 0"],
    );
}

#[test]
fn a_column_of_another_type_in_a_numeric_role_names_its_type() {
    let build_struct = |names: [&str; 2]| -> ArrayRef {
        let numbers: ArrayRef = Arc::new(Float64Array::from(vec![1.0]));
        let fields = names.map(|name| (name, numbers.clone()));
        Arc::new(StructArray::try_from(fields.to_vec()).unwrap())
    };
    let columns: [(&str, ArrayRef); 7] = [
        (
            "type text: `high`",
            Arc::new(StringArray::from(vec!["high"])),
        ),
        (
            "type date: `1970-01-02`",
            Arc::new(Date32Array::from(vec![1])),
        ),
        (
            "type timestamp",
            Arc::new(TimestampSecondArray::from(vec![1])),
        ),
        (
            "type interval",
            Arc::new(IntervalYearMonthArray::from(vec![1])),
        ),
        ("type interval", build_struct(["left", "right"])),
        ("type struct", build_struct(["x", "y"])),
        ("missing", Arc::new(Date32Array::from(vec![None]))),
    ];
    let options = make_on_policy_options(0.0);
    for (expected, rewards) in columns {
        let batch = RecordBatch::try_from_iter([("reward", rewards)]).unwrap();
        let reader = RecordBatchIterator::new([Ok(batch.clone())], batch.schema());
        let result = fit_source(&mut Arrow::new(reader).unwrap(), &options, &());
        assert_error(result, &["row 1, column `reward`", expected]);
    }
    let mut slices = Slices::new([("reward", Values::Texts(&["1", "high"]))]).unwrap();
    assert_error(
        fit_source(&mut slices, &options, &()),
        &["row 2", "type text: `high`"],
    );
}

/// The options of a log whose value is its mean reward.
fn make_mean_options() -> Options {
    make_on_policy_options(0.0)
}

fn fit_parts(parts: &[(&str, &[u8])], options: &Options) -> Result<Fit, Error> {
    let directory = tempfile::tempdir().unwrap();
    for (name, bytes) in parts {
        let path = directory.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    fit_path(directory.path(), options)
}

#[test]
fn every_part_that_is_not_hidden_is_read_or_refused() {
    let rewards: ArrayRef = Arc::new(Float64Array::from(vec![8.0]));
    let batch = RecordBatch::try_from_iter([("reward", rewards)]).unwrap();
    let parquet = encode_parquet(&batch, Compression::SNAPPY);
    let empty_parquet = encode_parquet(&build_batch(&[]), Compression::SNAPPY);
    let parts: [(&str, &[u8]); 9] = [
        ("a-empty.json", b""),
        ("a-empty.parquet", &empty_parquet),
        ("b.parquet.gzip", &parquet),
        ("log.csv", b"reward\n1\n"),
        ("log.csv.1", b"reward,__index_level_0__\n2,7\n"),
        ("log.csv.2", b",reward\n0,4\n"),
        ("log.json.gz", &compress("")),
        ("_SUCCESS", b"not a log"),
        (".log.csv.crc", b"not a log"),
    ];
    let options = make_mean_options();
    assert_value(&fit_parts(&parts, &options).unwrap().target, 15.0 / 4.0);
    let refused_parts: [(&str, &[u8], &str); 6] = [
        (
            "null.json",
            b"{\"reward\": null}\n",
            "null.json: no column is named `reward`",
        ),
        (
            "log.csv.bz2",
            b"BZh91AY&SY",
            "log.csv.bz2: the file is compressed with bzip2",
        ),
        (
            "README.md",
            b"# The logs\n",
            "README.md: no column is named `reward`",
        ),
        (
            "notes.txt",
            b"the logs\n",
            "notes.txt: the column `the_logs`",
        ),
        ("z.parquet", b"", "z.parquet: the file is empty"),
        ("_delta_log/0.json", b"{}", "Delta Lake"),
    ];
    for (name, bytes, expected) in refused_parts {
        let all_parts = [parts.as_slice(), &[(name, bytes)]].concat();
        assert_error(fit_parts(&all_parts, &options), &[expected]);
    }
}

#[test]
fn partition_names_are_percent_decoded_and_may_mark_a_missing_value() {
    let options = make_table_options("state,action\na/b,go left\n", 0.0);
    let rows = "reward,behaviour_prob\n3,1\n3,1\n".as_bytes();
    let fit = fit_parts(&[("state=a%2Fb/action=go%20left/0.csv", rows)], &options);
    assert_value(&fit.unwrap().target, 3.0);
    let name = "state=__HIVE_DEFAULT_PARTITION__/action=go%20left/0.csv";
    assert_error(
        fit_parts(&[(name, rows)], &options),
        &["`state`", "missing value"],
    );
}

#[test]
fn a_late_json_key_is_refused_if_it_could_change_the_result() {
    let first_lines = "{\"reward\": 1, \"terminated\": false}\n".repeat(6_000);
    let fit_with_last_member = |member: &str| {
        let last_line = format!("{{\"reward\": 1, \"terminated\": true, {member}}}\n");
        fit_file(first_lines.clone() + &last_line, &make_mean_options())
    };
    for value in ["true", "1", "1.0", "\"yes\""] {
        let result = fit_with_last_member(&format!("\"truncated\": {value}"));
        assert_error(result, &["line 6001", "`truncated`"]);
    }
    assert_error(fit_with_last_member("\"episode\": 7"), &["`episode`"]);
    assert_value(&fit_with_last_member("\"note\": 7").unwrap().target, 1.0);
}

#[test]
fn json_lines_may_have_the_non_finite_tokens_of_python() {
    let log = r#"{"reward": 2, "behaviour_prob": 0.5, "target_log_prob": 0, "note": "\"NaN", "loss": [NaN]}
        {"reward": 9, "behaviour_prob": 0.5, "target_log_prob": -Infinity, "note": "\\", "loss": [Infinity]}
    "#;
    let options = Options::new(0.0);
    assert_value(&fit_file(log.repeat(100), &options).unwrap().target, 2.0);
    assert_error(
        fit_file(log.replace('9', "NaN"), &options),
        &["line 2, column `reward`", "not finite"],
    );
}

#[test]
fn a_valid_file_in_an_unsupported_format_is_not_called_damaged() {
    let files: [(&[u8], &str); 4] = [
        (b"[\n  {\"reward\": 1}\n]", "one JSON array"),
        (b"{\n  \"reward\": [1]\n}", "indented JSON"),
        (b"ARROW1\0\0", "Feather"),
        (b"\x28\xb5\x2f\xfd\0", "zstd"),
    ];
    for (bytes, format) in files {
        assert_error(
            fit_file(bytes, &make_mean_options()),
            &[format, "not supported"],
        );
    }
}

#[test]
fn negative_zero_is_the_label_zero() {
    let fit = crate::fit_on_policy("state,reward\n0.0,1\n-0.0,2\n", 0.0);
    assert_eq!(fit.features, ["0"]);
}

#[test]
fn a_label_has_one_spelling_in_a_log_and_in_its_policy() {
    let lists = [[0, 1], [1, 0]].map(|list| Some(list.map(Some)));
    let columns: [(ArrayRef, [&str; 2]); 7] = [
        (
            Arc::new(Float32Array::from(vec![0.1, 0.3])),
            ["0.1", "0.30000001192092896"],
        ),
        (
            Arc::new(Float64Array::from(vec![1e-5, 0.1])),
            ["1e-05", "1.000000000000000056e-01"],
        ),
        (
            Arc::new(UInt64Array::from(vec![1 << 63, u64::MAX])),
            ["9223372036854775808", "18446744073709551615"],
        ),
        (
            Arc::new(BooleanArray::from(vec![true, false])),
            ["TRUE", "0"],
        ),
        (
            Arc::new(BinaryArray::from_vec(vec![b"\x01\x09", b"\x01\x0a"])),
            [r"b'\x01\t'", r"b'\x01\n'"],
        ),
        (
            Arc::new(ListArray::from_iter_primitive::<Int8Type, _, _>(lists)),
            ["(0, 1)", "(1, 0)"],
        ),
        (
            Arc::new(TimestampSecondArray::from(vec![0, 61])),
            ["1970-01-01", "1970-01-01 00:01:01"],
        ),
    ];
    for (actions, [first, second]) in columns {
        let columns: [(_, ArrayRef); 4] = [
            ("state", Arc::new(Int64Array::from(vec![0, 0]))),
            ("action", actions),
            ("reward", Arc::new(Int64Array::from(vec![4, 8]))),
            ("behaviour_prob", Arc::new(Float64Array::from(vec![0.5; 2]))),
        ];
        let batch = RecordBatch::try_from_iter(columns).unwrap();
        let policy = format!("state,action,probability\n0,\"{first}\",0.25\n0,\"{second}\",0.75\n");
        let options = make_table_options(&policy, 0.0);
        let reader = RecordBatchIterator::new((0..100).map(|_| Ok(batch.clone())), batch.schema());
        let mut source = Arrow::with_options(reader, &options).unwrap();
        let fit = fit_source(&mut source, &options, &()).unwrap();
        assert_eq!(
            (fit.diagnostics.rho_mean, fit.diagnostics.rho_max),
            (Some(1.0), Some(1.5))
        );
        crate::assert_covers(&fit.target, 7.0);
        assert!(fit.target.standard_error < Some(1e-3));
    }
}
