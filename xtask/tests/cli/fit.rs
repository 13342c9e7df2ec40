//! `gtd fit`: its flags, its advice and its outputs.

use std::fs::File;

use assert_cmd::assert::OutputAssertExt;
use serde_json::Value;

use crate::TestDirectory;

fn assert_covers(estimate: &Value, expected: f64) {
    let [low, high] = [0, 1].map(|end| estimate["interval"][end].as_f64().unwrap());
    assert!(
        low < expected && expected < high && high - low < 0.1,
        "{estimate}"
    );
}

#[test]
fn a_sampled_log_gives_the_problems_value_back() {
    let directory = TestDirectory::new();
    directory.run("sample collision --episodes 5000 --out log.csv", 0);
    let (fit, model) = (
        directory.capture_json("fit log.csv --gamma 0.9", 0),
        directory.capture_json("describe collision", 0),
    );
    let keys = "theta rows episodes rho_max rho_mean effective_sample_size residual tail_share mean_return truncated_episodes";
    assert!(keys.split(' ').all(|key| !fit[key].is_null()), "{fit}");
    assert_covers(&fit, model["start_value"].as_f64().unwrap());
    assert_eq!(
        (&fit["estimator"], &fit["conclusion"]),
        (&"doubly-robust".into(), &"better".into())
    );
    assert_eq!(
        directory.capture_json("fit log.csv --gamma 0.9 --estimator fixed-point", 0)["value"],
        fit["fixed_point"]["value"]
    );
    // Only the start nearest to the goal reaches it within five steps.
    assert_covers(
        &directory.capture_json("fit log.csv --gamma 0.9 --horizon 5 --basis linear", 0),
        0.9_f64.powi(4) / 4.0,
    );
    assert!(
        directory
            .capture_stdout("fit log.csv --gamma 0.9", 0)
            .contains("The target policy is better")
    );
    assert!(
        directory
            .capture_stdout(
                "fit log.csv --gamma 0.9 --online tdrc:kappa=0.7 --alpha 0.01",
                0
            )
            .contains("learner's prediction")
    );
}

#[test]
fn advice_names_flags_that_work() {
    let directory = TestDirectory::new();
    directory.write_file(
        "log.csv",
        &format!(
            "state,next_state,reward,dones,timeouts\n{}",
            "a,a,1,0,0\na,a,1,1,1\n".repeat(20)
        ),
    );
    assert!(
        directory
            .capture_stderr("fit log.csv --gamma 0.5", 2)
            .contains("Use --target-policy FILE or --on-policy")
    );
    let message = directory.capture_stderr("fit log.csv --gamma 0.5 --on-policy", 2);
    let advice = message.split_once("Use ").unwrap().1.trim();
    assert_eq!(
        directory.capture_json(
            &format!("fit log.csv --gamma 0.5 --on-policy --markov {advice}"),
            0
        )["value"],
        2.0
    );
    let text = directory
        .capture_stdout(&format!("fit log.csv --gamma 1 --on-policy {advice}"), 1)
        .replace('\n', " ");
    assert!(
        text.contains("--horizon H or --value-range LOW,HIGH"),
        "{text}"
    );
}

#[test]
fn ranks_candidates_from_both_flags_and_keeps_their_names_as_text() {
    let directory = TestDirectory::new();
    let rows = "<b>,x,1,0.5,0.9\n<b>,y,0,0.5,0.1\n<b>,x,0,0.5,0.9\n<b>,y,0,0.5,0.1\n".repeat(1000);
    directory.write_file(
        "log.csv",
        &format!("state,action,reward,behaviour_prob,<script>\n{rows}"),
    );
    directory.write_file("y.csv", "state,action,probability\n<b>,x,0.2\n<b>,y,0.8\n");
    for (flags, first_value) in [
        ("--target-policy y.csv --target-column <script>", 0.1),
        ("--target-column <script> --target-policy y.csv", 0.45),
    ] {
        let fit = directory.capture_json(
            &format!("fit log.csv --gamma 0 {flags} --report fit.html"),
            0,
        );
        assert_covers(&fit, first_value);
        assert_eq!(
            [&fit["policies"][0]["name"], &fit["policies"][1]["name"]],
            ["<script>", "y.csv"]
        );
        assert!(fit["policies"][1]["difference_from_best"]["interval"][1].as_f64() < Some(0.0));
    }
    let page = directory.read_file("fit.html");
    assert!(
        page.contains("<code>&lt;script&gt;</code> is the best candidate")
            && !page.contains("<script>")
            && page.contains("<svg")
    );
}

#[test]
fn exits_1_without_a_value_and_writes_only_weights_that_exist() {
    let directory = TestDirectory::new();
    directory.write_file("values.csv", "earlier");
    directory.write_file(
        "log.csv",
        "state,next_state,reward,terminated\n=1+1,007,1,false\n",
    );
    assert_eq!(
        directory.capture_json("fit log.csv --gamma 0.5 --on-policy --out values.csv", 1)["value"],
        Value::Null
    );
    assert_eq!(directory.read_file("values.csv"), "earlier");
    directory.write_file(
        "log.csv",
        "state,reward,terminated\n=1+1,1,false\n007,2,true\n",
    );
    directory.run("fit log.csv --gamma 0.5 --on-policy --out values.csv", 0);
    assert_eq!(
        directory.read_file("values.csv"),
        "state,value\n'007,2.0\n'=1+1,2.0\n"
    );
}

#[cfg(unix)]
#[test]
fn never_replaces_a_redirected_stream() {
    let (directory, log) = (TestDirectory::new(), "state,reward,terminated\na,2,true\n");
    directory.write_file("log.csv", log);
    directory.write_file("run.log", "earlier\n");
    let open_file = |name| {
        File::options()
            .read(true)
            .append(true)
            .open(directory.0.path().join(name))
            .unwrap()
    };
    directory
        .build_command("fit log.csv --gamma 0.5 --on-policy --out /dev/stdout")
        .stdout(open_file("run.log"))
        .assert()
        .code(0);
    let text = directory.read_file("run.log");
    assert!(
        text.starts_with("earlier\n")
            && text.contains("target policy")
            && text.ends_with("state,value\na,2.0\n"),
        "{text}"
    );
    directory
        .build_command("fit - --gamma 0.5 --on-policy --out log.csv")
        .stdin(open_file("log.csv"))
        .assert()
        .code(2);
    assert_eq!(directory.read_file("log.csv"), log);
}

#[test]
fn names_each_policys_reason_and_lists_the_checks() {
    let directory = TestDirectory::new();
    directory.write_file(
        "log.csv",
        &format!(
            "reward,behaviour_prob,a,b,c\n{}",
            "1,0.5,0.8,0.1,0.1\n0,0.5,0.2,0.1,0.1\n".repeat(200)
        ),
    );
    let command = "fit log.csv --gamma 0 --target-column a --target-column b --target-column c";
    let text = directory.capture_stdout(command, 0).replace('\n', " ");
    assert!(
        text.contains("No value for `b` and `c`")
            && text.contains("a, which the lines below describe"),
        "{text}"
    );
    assert!(
        text.contains(" 0.800 ") && !text.contains("trajectory") && !text.contains("episodes"),
        "{text}"
    );
    let fit = directory.capture_json(command, 0);
    assert_eq!(
        [&fit["reason_code"], &fit["policies"][1]["reason_code"]],
        [&Value::Null, &"missing_actions".into()]
    );
    let failure = fit["checks"]
        .as_array()
        .unwrap()
        .iter()
        .find(|check| check["passed"] == false)
        .unwrap();
    assert_eq!(
        [&failure["code"], &failure["policy"]],
        ["missing_actions", "b"]
    );
    assert!(
        failure["statistic"].as_f64() > failure["threshold"].as_f64()
            && fit["assumes"][0] == "the rows are independent"
    );
}
