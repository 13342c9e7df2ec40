//! Shards merge to the unsharded result, or are rejected with the file's name.

use std::cell::Cell;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use gtd_sim::compare::Compare;
use gtd_sim::shard::{Request, Shard, merge};
use gtd_sim::verify::Verify;
use gtd_sim::{BoundFamily, Model};
use gtd_testkit::{make_seeded_config, mutate_text};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use serde_json::Value;
use tempfile::TempDir;

use crate::format_json;

fn create_sweep(seed: u64) -> Request {
    let contenders = ["gtd2", "tdrc:kappa=0.5", "tdrc", "abtd", "lstd"]
        .map(|name| name.parse().unwrap())
        .into();
    let sweep = Compare::new(Model::load("baird").unwrap(), contenders);
    let (alphas, lambdas) = (vec![1e6, 0.01, 0.002], vec![0.0, 0.3]);
    Request::Compare(Box::new(Compare {
        alphas,
        lambdas,
        steps: 300,
        runs: 13,
        seed,
        ..sweep
    }))
}

fn create_verification() -> Request {
    let models = ["boyan", "kolter"]
        .map(|name| Model::load(name).unwrap())
        .into();
    Request::Verify(Verify {
        families: vec![BoundFamily::Sound],
        steps: vec![2000],
        runs: 100,
        ..Verify::new(models)
    })
}

fn write_all_shards(request: &Request, count: u64) -> TempDir {
    let directory = TempDir::new().unwrap();
    for index in 0..count {
        assert!(
            !request
                .write_shard(Shard::new(index, count).unwrap(), directory.path(), &())
                .unwrap()
                .skipped
        );
    }
    directory
}

fn merge_to_json(directory: &Path) -> String {
    format_json(&merge(directory, &()).unwrap())
}

fn get_data_directory(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/data")
        .join(name)
}

/// Replaces `from` in every shard, and recomputes the checksums as the format defines them.
fn rewrite_shards(directory: &Path, from: &str, to: &str) {
    #[derive(serde::Deserialize)]
    struct Fields<'a> {
        shard: String,
        #[serde(borrow)]
        request: &'a serde_json::value::RawValue,
        partition: Partition<'a>,
        parts: Vec<(std::ops::Range<u64>, &'a serde_json::value::RawValue)>,
        checksum: u32,
    }
    #[derive(serde::Deserialize)]
    struct Partition<'a> {
        unit_count: u64,
        #[serde(borrow)]
        units: &'a serde_json::value::RawValue,
    }
    for path in fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let text = fs::read_to_string(&path).unwrap().replace(from, to);
        let Fields {
            shard,
            request,
            partition,
            parts,
            checksum,
        } = serde_json::from_str(&text).unwrap();
        let parts: String = parts
            .iter()
            .map(|(node, part)| format!("{node:?}{part}"))
            .collect();
        let expected = crc32fast::hash(
            format!(
                "{shard}{request}{}{}{parts}",
                partition.unit_count, partition.units
            )
            .as_bytes(),
        );
        fs::write(
            path,
            text.replace(
                &format!("\"checksum\":{checksum}"),
                &format!("\"checksum\":{expected}"),
            ),
        )
        .unwrap();
    }
}

#[test]
fn any_split_merges_to_the_same_bytes() {
    for request in [create_sweep(0), create_verification()] {
        let expected = format_json(&request.run(&()).unwrap());
        for count in [1, 3, 7, 100] {
            assert_eq!(
                merge_to_json(write_all_shards(&request, count).path()),
                expected,
                "{count} shards"
            );
        }
    }
}

#[test]
fn rejects_an_invalid_shard_with_its_file_name() {
    let (request, shard) = (create_sweep(0), Shard::new(0, 3).unwrap());
    let replace_text = |file: &Path, from: &str, to: &str| {
        fs::write(
            file,
            fs::read_to_string(file).unwrap().replacen(from, to, 1),
        )
        .unwrap();
    };
    let other_seed = write_all_shards(&create_sweep(1), 3);
    let other_partition = write_all_shards(&request, 3);
    rewrite_shards(
        other_partition.path(),
        "\"runs_per_unit\":4",
        "\"runs_per_unit\":5",
    );
    let copy_from = |directory: &TempDir, file: &Path| {
        _ = fs::copy(directory.path().join(shard.get_file_name()), file).unwrap()
    };
    // The fault, part of the message, and what writing the shard again does: `Some(skipped)`, or `None` for an error.
    type Fault<'a> = (&'a dyn Fn(&Path), &'a str, Option<bool>);
    let faults: [Fault<'_>; 10] = [
        (
            &|file| fs::remove_file(file).unwrap(),
            "missing",
            Some(false),
        ),
        (
            &|file| _ = fs::copy(file, file.with_file_name("copy.json")).unwrap(),
            "duplicated",
            Some(true),
        ),
        (
            &|file| {
                File::options()
                    .write(true)
                    .open(file)
                    .unwrap()
                    .set_len(3000)
                    .unwrap()
            },
            "truncated",
            Some(false),
        ),
        (
            &|file| replace_text(file, "\"diverged\":0", "\"diverged\":1"),
            "checksum",
            Some(false),
        ),
        (
            &|file| replace_text(file, "\"unit_count\":", "\"unit_count\":1"),
            "checksum",
            Some(false),
        ),
        (&|file| copy_from(&other_seed, file), "other settings", None),
        (
            &|file| copy_from(&other_partition, file),
            "another partition",
            None,
        ),
        (
            &|file| replace_text(file, "\"version\":\"", "\"version\":\"9"),
            "from version 9",
            None,
        ),
        (
            &|file| replace_text(file, "\"simd\":\"", "\"simd\":\"x"),
            "SIMD path x",
            None,
        ),
        (
            &|file| replace_text(file, "\"format\":3", "\"format\":4"),
            "format version 4",
            None,
        ),
    ];
    for (apply_fault, expected, skipped) in faults {
        let directory = write_all_shards(&request, 3);
        apply_fault(&directory.path().join(shard.get_file_name()));
        let message = merge(directory.path(), &()).err().unwrap().to_string();
        assert!(
            message.contains(expected) && message.contains("shard-0-of-3.json"),
            "{message}"
        );
        assert_eq!(
            request
                .write_shard(shard, directory.path(), &())
                .ok()
                .map(|written| written.skipped),
            skipped,
            "{expected}"
        );
        assert_eq!(
            merge(directory.path(), &()).is_ok(),
            skipped == Some(false),
            "{expected}"
        );
    }
}

#[test]
fn rejects_results_that_do_not_cover_the_request() {
    for (request, from, to) in [
        (create_sweep(0), "\"runs\":13", "\"runs\":14"),
        (create_verification(), "\"runs\":100", "\"runs\":99"),
    ] {
        let directory = write_all_shards(&request, 2);
        rewrite_shards(directory.path(), from, to);
        assert!(
            merge(directory.path(), &())
                .err()
                .unwrap()
                .to_string()
                .contains("do not cover")
        );
    }
}

#[test]
fn merges_shards_from_a_simd_path_that_this_cpu_lacks() {
    for request in [create_sweep(0), create_verification()] {
        let (directory, path) = (write_all_shards(&request, 2), gtd_core::SimdPath::best());
        assert_eq!(
            merge(directory.path(), &()).unwrap().unavailable_simd_path,
            None
        );
        rewrite_shards(
            directory.path(),
            &format!("\"simd\":\"{path}\""),
            "\"simd\":\"sve\"",
        );
        let merged = merge(directory.path(), &()).unwrap();
        assert_eq!(merged.unavailable_simd_path.as_deref(), Some("sve"));
        assert_eq!(
            format_json(&merged),
            format_json(&request.run(&()).unwrap())
        );
    }
}

/// `merged.json` is the result that release 0.1.0 made of its shards. One reason has been reworded since.
#[test]
fn merges_shards_of_format_1() {
    for (kind, keys) in [
        ("verify", &["checks"][..]),
        ("compare", &["results", "best"]),
    ] {
        let directory = get_data_directory("shards-format-1").join(kind);
        let [found, expected] = [
            merge_to_json(&directory),
            fs::read_to_string(directory.join("merged.json"))
                .unwrap()
                .replace("paper's appendix", "paper"),
        ]
        .map(|text| serde_json::from_str::<Value>(&text).unwrap());
        for key in keys {
            assert!(
                crate::reference::assert_values_close(
                    &found[key],
                    &expected[key],
                    kind,
                    1e-12,
                    1e-12
                ) > 30
            );
        }
    }
}

/// Stored shards, which every later release must merge. Those of format 3 have a decay and estimated ratios.
#[test]
fn merges_shards_of_formats_2_and_3() {
    for name in ["shards-format-2", "shards-format-3"] {
        let directory = get_data_directory(name);
        let [found, expected] = [
            merge_to_json(&directory),
            fs::read_to_string(directory.join("merged.json")).unwrap(),
        ]
        .map(|text| serde_json::from_str::<Value>(&text).unwrap());
        assert!(crate::reference::assert_values_close(&found, &expected, name, 1e-12, 1e-12) > 50);
    }
}

#[test]
fn a_mutated_shard_is_rejected_or_merges_to_the_same_result() {
    let sweep = Compare::new(Model::load("kolter").unwrap(), vec!["td".parse().unwrap()]);
    let request = Request::Compare(Box::new(Compare {
        alphas: vec![0.1],
        steps: 10,
        runs: 1,
        ..sweep
    }));
    let directory = write_all_shards(&request, 1);
    let (file, expected) = (
        directory.path().join("shard-0-of-1.json"),
        merge_to_json(directory.path()),
    );
    let accepted_count = Cell::new(0);
    let result = TestRunner::new(make_seeded_config(2000)).run(
        &mutate_text(fs::read_to_string(&file).unwrap()),
        |bytes| {
            fs::write(&file, bytes).unwrap();
            if let Ok(merged) = merge(directory.path(), &()) {
                prop_assert_eq!(&format_json(&merged), &expected);
                accepted_count.set(accepted_count.get() + 1);
            }
            Ok(())
        },
    );
    result.unwrap();
    assert!(
        (1..1000).contains(&accepted_count.get()),
        "{} of 2000 were accepted",
        accepted_count.get()
    );
}
