//! Each command's answer, keys and exit status.

use serde_json::{Value, json};

use crate::TestDirectory;

#[track_caller]
pub fn assert_keys(object: &Value, keys: &str) {
    keys.split(' ')
        .for_each(|key| assert!(!object[key].is_null(), "no {key} in {object}"));
}

#[test]
fn errata_and_describe_have_their_keys() {
    let directory = TestDirectory::new();
    assert_keys(
        &directory.capture_json("errata", 0)["errata"][3],
        "claim printed actual sound refuted",
    );
    let model = directory.capture_json("describe boyan --export boyan.toml", 0);
    assert_keys(
        &model,
        "xi a b c theta_star value rank nu tau_c rho_max approximation_error fixed_point_error",
    );
    assert!((model["start_value"].as_f64().unwrap() + 24.0).abs() < 1e-12);
    assert_eq!(directory.capture_json("describe boyan.toml", 0), model);
}

#[test]
fn a_sweep_is_the_same_whole_in_shards_and_as_csv() {
    let (directory, sweep) = (
        TestDirectory::new(),
        "compare baird --algorithm td,gtd2 --alpha 2^-8..2^-7,1e6 --steps 1e3 --runs 9",
    );
    let whole = directory.capture_stdout(&format!("{sweep} --json --csv curves.csv"), 0);
    let skipped = |part: &str| {
        directory.capture_json(&format!("{sweep} --shard {part}/2 --out parts"), 0)["skipped"]
            .clone()
    };
    assert_eq!([skipped("1"), skipped("1")], [false, true]);
    assert!(
        directory
            .capture_stderr("merge parts", 2)
            .contains("shard-0-of-2.json")
    );
    assert_eq!(skipped("0"), false);
    assert_eq!(directory.capture_stdout("merge parts --json", 0), whole);

    let result: Value = serde_json::from_str(&whole).unwrap();
    assert_keys(&result["results"][0], "algorithm alpha eta lambda diverged");
    assert_keys(
        &result["results"][0]["value_error"],
        "mean stderr auc auc_stderr final",
    );
    assert_eq!(
        (
            &result["results"][2]["diverged"],
            &result["results"][2]["rmspbe"]["final"]
        ),
        (&json!(9), &Value::Null)
    );
    let csv = directory.read_file("curves.csv");
    let mean: f64 = csv
        .lines()
        .nth(11)
        .unwrap()
        .split(',')
        .nth(8)
        .unwrap()
        .parse()
        .unwrap();
    assert_eq!(
        (csv.lines().count(), &json!(mean)),
        (1 + 6 * 2 * 11, &result["results"][0]["rmspbe"]["final"])
    );
}

#[test]
fn bad_input_exits_2_and_names_the_cause() {
    let directory = TestDirectory::new();
    directory.write_file("p.json", "{\"gamma\": ");
    for (arguments, words) in [
        ("verify bayrd", "no such built-in problem"),
        ("verify p.json", "p.json: gamma: EOF"),
        ("verify --delta 1", "delta is 1"),
        ("verify --runs 1e9", "too many runs"),
        ("verify --steps -5", "whole number"),
        (
            "verify --algorithm td --bound sound",
            "only gtd, gtd2 and gtd2-mp",
        ),
        (
            "verify baird --algorithm gtd2-mp --bound published",
            "nothing to check",
        ),
        ("verify kolter --sampling trajectory", "state_weights"),
        ("bound baird --alpha -1", "alpha is -1"),
        ("bound baird --target-residual 0", "the target is 0"),
        ("compare baird --alpha 0..1:1e-9", "too many grid points"),
        ("compare baird --shard 2/2 --out parts", "counts from 0"),
        ("sample baird --episodes 1", "never terminate"),
        ("fit gone.csv --gamma 0.9", "gone.csv"),
        ("fit p.json --gamma 2", "gamma is 2"),
    ] {
        let message = directory.capture_stderr(arguments, 2);
        assert!(message.contains(words), "{arguments}: {message}");
    }
}
