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

#[test]
fn the_simulated_plan_leads_and_its_printed_command_runs_that_learner() {
    let directory = TestDirectory::new();
    let question = "bound collision --algorithm tdrc --lambda 0.9 --decay 1000,0.5 --radius-y 2 --target-value-error 0.15";
    let report = directory.capture_json(question, 0);
    let plan = &report["simulated"];
    assert_keys(
        plan,
        "steps alpha_theta alpha_y residual rmspbe value_error informative runs confidence",
    );
    assert!(
        report["recommended"] == "simulated"
            && report["sampling"] == "trajectory"
            && plan.get("predicted_rms").is_none()
    );
    assert!(
        plan["radius_theta"].is_null() && plan["radius_y"] == 2.0 && plan["confidence"] == 0.999
    );

    let text = directory.capture_stdout(question, 0);
    assert!(
        text.contains("certified by") && text.contains("No moment answer"),
        "{text}"
    );
    let command = text
        .lines()
        .find_map(|line| line.strip_prefix("  gtd "))
        .unwrap();
    let sweep = directory.capture_json(command, 0);
    let result = &sweep["results"][0];
    assert!(
        sweep["decay"] == report["decay"]
            && result["alpha"] == plan["alpha_theta"]
            && result["lambda"] == 0.9
    );
    assert!(
        (0.07..0.15).contains(&result["value_error"]["final"].as_f64().unwrap()),
        "{result}"
    );
}

#[test]
fn invalid_learners_are_refused_with_their_cause() {
    let directory = TestDirectory::new();
    for (arguments, fragment) in [
        (
            "bound boyan --lambda 0.5 --sampling iid",
            "need trajectories",
        ),
        ("bound boyan --lambda 0.5 --algorithm gtd", "no traces"),
        ("bound boyan --decay 100", "delay and power"),
        ("compare boyan --decay 100,2", "power must be"),
        ("bound baird --radius 1", "the norm of the initial theta"),
        ("verify boyan --bound simulated", "already certified"),
    ] {
        let message = directory.capture_stderr(arguments, 2);
        assert!(message.contains(fragment), "{message}");
    }
}

/// The shift is ε (R_max + (1 + γ) L √d R) √(L²d).
#[test]
fn rho_error_adds_its_term_without_a_problem() {
    let directory = TestDirectory::new();
    let command =
        "bound --features 4 --feature-max 1 --reward-max 1 --rho-max 2 --gamma 0.5 --radius 10";
    let [exact, estimated] = [0.0, 0.25].map(|epsilon| {
        let report = directory.capture_json(&format!("{command} --rho-error {epsilon}"), 0);
        report["sound"]["residual"].as_f64().unwrap()
    });
    assert!((estimated - exact - 15.5).abs() < 1e-12);
}
