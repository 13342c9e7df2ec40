//! `gtd compare` and `gtd merge`.

use crate::TestDirectory;

const SWEEP: &str = "compare collision --alpha 2^-6..2^-4 --steps 500 --runs 4";

#[test]
fn select_ranks_the_settings_and_defaults_by_the_fixed_points() {
    let directory = TestDirectory::new();
    for (flags, expected) in [
        ("", "rmspbe-auc"),
        (" --lambda 0,0.9", "value-error-auc"),
        (" --algorithm td,etd", "value-error-auc"),
        (" --lambda 0,0.9 --select rmspbe-final", "rmspbe-final"),
    ] {
        assert_eq!(
            directory.capture_json(&format!("{SWEEP}{flags}"), 0)["select"],
            expected
        );
    }
    let capture_words = |flags: &str| {
        directory
            .capture_stdout(&format!("{SWEEP} {flags}"), 0)
            .replace('\n', " ")
    };
    assert!(capture_words("--lambda 0,0.9").contains("so settings are ranked by the value error"));
    assert!(
        capture_words("--lambda 0,0.9 --select rmspbe-auc")
            .contains("this ranking favours lambda 0")
    );
    assert!(
        directory
            .capture_stdout("compare kolter --steps 100", 0)
            .replace('\n', " ")
            .contains("independent samples")
    );
}

#[test]
fn the_kappa_flag_sets_only_a_tdrc_without_its_own() {
    let result = TestDirectory::new().capture_json(
        &format!("{SWEEP} --algorithm tdrc,tdrc:kappa=0.7,tdrc:kappa=1 --kappa 0.7"),
        0,
    );
    let [bare, same, other] = [0, 1, 2].map(|index| &result["best"][index]["fresh"]);
    assert_eq!(
        [&bare["algorithm"], &same["algorithm"], &other["algorithm"]],
        ["tdrc", "tdrc:kappa=0.7", "tdrc:kappa=1"]
    );
    assert!(bare["rmspbe"] == same["rmspbe"] && bare["rmspbe"] != other["rmspbe"]);
}

#[test]
fn prints_each_note_once() {
    let text = TestDirectory::new().capture_stdout(
        &format!("{SWEEP} --algorithm gtd,gtd-mp,gtd2,td --lambda 0,0.5"),
        0,
    );
    assert_eq!(text.matches("The best alpha lies").count(), 1, "{text}");
    assert!(text.contains("having no traces: gtd and gtd-mp."), "{text}");
}

#[test]
fn writes_the_areas_the_plot_and_the_report_whole_or_from_shards() {
    let (directory, sweep) = (
        TestDirectory::new(),
        format!("{SWEEP} --algorithm td,abtd:psi_max=4 --lambda 0,0.9"),
    );
    let result = directory.capture_json(
        &format!("{sweep} --areas a.csv --plot p.svg --report r.html"),
        0,
    );
    let areas = directory.read_file("a.csv");
    let rows: Vec<Vec<_>> = areas
        .lines()
        .map(|line| line.split(',').collect())
        .collect();
    let fresh = result["best"]
        .as_array()
        .unwrap()
        .iter()
        .map(|best| &best["fresh"]);
    let expected: Vec<_> = result["results"]
        .as_array()
        .unwrap()
        .iter()
        .chain(fresh)
        .collect();
    assert_eq!((rows.len(), rows[0][12]), (1 + 12 + 2, "value_error_auc"));
    for (row, expected) in rows[1..].iter().zip(expected) {
        assert_eq!(
            [row[1], row[12]],
            [
                expected["algorithm"].as_str().unwrap(),
                &expected["value_error"]["auc"].to_string()
            ]
        );
    }
    let list_best = |runs| {
        rows.iter()
            .filter(|row| row[5..7] == [runs, "true"])
            .map(|row| &row[1..5])
            .collect::<Vec<_>>()
    };
    assert!(list_best("grid").len() == 2 && list_best("grid") == list_best("fresh"));

    let (plot, report) = (directory.read_file("p.svg"), directory.read_file("r.html"));
    assert!(
        plot.starts_with("<svg") && plot.contains("value error") && plot.contains("λ = 0.9"),
        "{plot}"
    );
    assert_eq!(
        (
            report.matches("<svg").count(),
            report.matches("trace decay λ").count()
        ),
        (6, 2)
    );

    for index in 0..2 {
        directory.run(&format!("{sweep} --shard {index}/2 --out parts"), 0);
    }
    assert_eq!(directory.capture_stdout("merge parts --areas", 0), areas);
}

#[test]
fn rejects_conflicting_outputs_and_unknown_parameters() {
    let directory = TestDirectory::new();
    directory.run(
        "verify boyan --steps 100 --bound sound --shard 0/1 --out checks",
        0,
    );
    for (arguments, expected) in [
        ("compare boyan --areas --csv", "standard output"),
        ("compare boyan --areas --json", "standard output"),
        ("compare boyan --areas a.csv --csv a.csv", "the same file"),
        (
            "compare boyan --areas a.csv --shard 0/2 --out parts",
            "give it to `merge`",
        ),
        (
            "merge checks --areas a.csv",
            "--areas needs the shards of `compare`",
        ),
        ("compare boyan --algorithm tdrc:beta=1", "tdrc:kappa="),
        (
            "compare boyan --algorithm lstd:kappa=1",
            "lstd has no parameter",
        ),
        ("compare boyan --algorithm sarsa", "or lstd"),
    ] {
        let message = directory.capture_stderr(arguments, 2);
        assert!(message.contains(expected), "{arguments}: {message}");
    }
}
