//! One log in every format.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use arrow_array::types::{Float64Type, Int8Type};
use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, DictionaryArray, Float64Array, Int64Array,
    IntervalYearMonthArray, ListArray, NullArray, RecordBatch, RecordBatchIterator, StringArray,
    StructArray, TimestampSecondArray,
};
use gtd_fit::source::{Arrow, Slices, Values, open_path};
use gtd_fit::{Error, Fit, Options, fit_source};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use rand::RngExt;

use crate::solvers::{Row, sample_dense_rows, write_rows};
use crate::{assert_error, assert_value, fit_csv, make_on_policy_options, make_rng, map_columns};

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
