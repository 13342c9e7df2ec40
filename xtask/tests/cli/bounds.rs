//! `verify` and `bound`.

use serde_json::Value;

use crate::TestDirectory;
use crate::commands::assert_keys;

#[test]
fn default_verify_confirms_every_check_and_moment_is_within_3_5_times_the_observed_error() {
    let directory = TestDirectory::new();
    let result = directory.capture_json("verify", 0);
    let checks = result["checks"].as_array().unwrap();
    assert_eq!(
        (checks.len(), result["skipped"].as_array().unwrap().len()),
        (72, 9)
    );
    for check in checks {
        assert_keys(
            check,
            "problem algorithm steps runs delta alpha_theta alpha_y violations",
        );
        assert!(
            check["verdict"] == "confirmed"
                && check["informative"] == (check["bound"] != "published"),
            "{check}"
        );
        if check["bound"] == "moment" {
            let rmspbe = &check["measures"]["rmspbe"];
            assert_keys(rmspbe, "bound start mean quantile max rms predicted_rms");
            assert!(check["radius_theta"].is_null() && check["measures"].get("gap").is_none());
            assert!(
                rmspbe["bound"].as_f64().unwrap() <= 3.5 * rmspbe["quantile"].as_f64().unwrap(),
                "{check}"
            );
        } else {
            assert_keys(check, "radius_theta radius_y");
            assert_keys(&check["measures"]["gap"], "bound start mean quantile max");
        }
    }
}

#[test]
fn the_overview_fits_one_screen_and_the_summary_counts_the_vacuous_rows() {
    let directory = TestDirectory::new();
    let overview = directory.capture_stdout("verify --steps 1e3", 0);
    assert!(
        overview.lines().count() <= 24 && overview.lines().all(|line| line.chars().count() <= 100),
        "{overview}"
    );
    assert!(
        overview
            .lines()
            .any(|line| line.starts_with("chain-50") && line.ends_with("8 confirmed"))
    );

    let table = directory.capture_stdout("verify --steps 1e3 --bound sound --full", 0);
    let row_count = table
        .lines()
        .filter(|line| line.starts_with(' ') && line.contains("vacuous"))
        .count();
    let summary = table
        .lines()
        .find(|line| line.starts_with("sound:"))
        .unwrap();
    assert!(
        row_count > 0
            && summary.ends_with(&format!(" {row_count} vacuous."))
            && overview.contains(summary),
        "{table}"
    );
}

#[test]
fn verify_refutes_the_published_step_and_confirms_the_sound_one() {
    let table = TestDirectory::new()
        .capture_stdout("verify ROOT/problems/errata-step.json --algorithm gtd2", 1);
    let verdict = |family| {
        table
            .lines()
            .find(|line| line.contains(family) && line.contains("gap"))
            .unwrap()
    };
    assert!(
        verdict("published").ends_with("refuted 128/128")
            && verdict("sound").ends_with("confirmed"),
        "{table}"
    );
}

#[test]
fn verify_fits_100_columns_and_says_when_the_runs_are_too_few() {
    let (directory, arguments) = (
        TestDirectory::new(),
        "verify ROOT/problems/frozen-lake-8x8.json kolter --steps 100 --runs 8",
    );
    assert!(
        directory
            .capture_stdout(arguments, 1)
            .lines()
            .all(|line| line.chars().count() <= 100)
    );
    assert!(
        directory
            .capture_stderr(arguments, 1)
            .contains("too few to confirm anything")
    );
}

#[test]
fn bound_plans_with_and_without_a_problem() {
    let directory = TestDirectory::new();
    let plan = directory.capture_json("bound baird --target-rmspbe 0.1", 0);
    assert_keys(
        &plan["sound"],
        "steps alpha_theta alpha_y radius_theta radius_y gap residual rmspbe value_error",
    );
    assert_keys(
        &plan["moment"],
        "steps alpha_theta alpha_y residual rmspbe value_error",
    );
    assert_keys(
        &plan["moment"]["predicted_rms"],
        "residual rmspbe value_error",
    );
    let fewer = directory.capture_json(
        &format!(
            "bound baird --steps {}",
            plan["sound"]["steps"].as_u64().unwrap() - 1
        ),
        0,
    );
    assert!(
        plan["sound"]["rmspbe"].as_f64() <= Some(0.1)
            && fewer["sound"]["rmspbe"].as_f64() > Some(0.1)
    );

    let limits =
        "--features 100 --feature-max 1 --reward-max 1 --rho-max 10 --gamma 0.99 --radius 100";
    let plan = directory.capture_json(&format!("bound {limits} --target-residual 1e-6"), 0);
    assert!(plan["sound"]["steps"].as_f64() > Some(2e19) && plan["sound"]["rmspbe"].is_null());
    assert!(
        directory
            .capture_stdout("bound baird --algorithm td --target-rmspbe 0.1", 1)
            .contains("no step reaches")
    );
    assert!(
        directory
            .capture_stdout("bound kolter --target-value-error 1", 1)
            .contains("no sample count reaches 1")
    );
}

#[test]
fn the_printed_command_confirms_the_plan() {
    let directory = TestDirectory::new();
    let question = "bound boyan --algorithm tdrc:kappa=0.5 --eta 2 --sampling trajectory --iterate last --delta 0.02 --target-rmspbe 0.2";
    let (text, plan) = (
        directory.capture_stdout(question, 0),
        directory.capture_json(question, 0)["moment"].take(),
    );
    let command = text
        .lines()
        .find_map(|line| line.strip_prefix("  gtd "))
        .unwrap();
    let check = directory.capture_json(command, 0)["checks"][0].take();
    assert!(
        ["steps", "alpha_theta", "alpha_y"]
            .iter()
            .all(|key| check[key] == plan[key]),
        "{check}"
    );
    assert!(
        check["measures"]["rmspbe"]["bound"] == plan["rmspbe"]
            && plan["rmspbe"].as_f64() <= Some(0.2)
    );
}

/// For GTD, S2 is the residual's bound over √ν.
#[test]
fn nu_gives_the_rmspbe_a_bound_without_a_problem() {
    let directory = TestDirectory::new();
    let command = "bound --algorithm gtd --features 4 --feature-max 1 --reward-max 1 --rho-max 2 --gamma 0.9 --radius 10";
    let sound = directory.capture_json(&format!("{command} --nu 0.25"), 0)["sound"].take();
    assert_eq!(
        sound["rmspbe"],
        Value::from(2.0 * sound["residual"].as_f64().unwrap())
    );
    assert!(
        directory
            .capture_stderr(&format!("{command} --target-rmspbe 1"), 1)
            .contains("--nu")
    );
    assert!(
        directory
            .capture_stderr(&format!("{command} --nu 4.5"), 2)
            .contains("nu is 4.5")
    );
}

#[test]
fn the_plot_is_the_reports_first_and_has_all_three_bounds() {
    let directory = TestDirectory::new();
    directory.run(
        "verify random-walk --steps 1e4 --plot plot.svg --report page.html",
        0,
    );
    let (plot, page) = (
        directory.read_file("plot.svg"),
        directory.read_file("page.html"),
    );
    assert!(
        plot.starts_with("<svg")
            && page.find(&plot) == page.find("<svg")
            && page.find("<table") < page.find("<svg")
    );
    assert!(
        [
            "moment bound",
            "sound bound",
            "published bound",
            "exact rms"
        ]
        .iter()
        .all(|label| plot.contains(label))
    );
}
