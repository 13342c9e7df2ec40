//! Small logs whose right answer is known, and logs that cannot give one.

use gtd_fit::{Conclusion, Estimator, EstimatorChoice, Options, Policy, Reason, Setting, Warning};
use rand::RngExt;

use crate::{
    assert_covers, assert_error, assert_no_value, assert_value, assume_markov, fit_csv,
    fit_markov_on_policy, fit_on_policy, fit_with, make_on_policy_options, make_rng,
    make_table_options, map_columns,
};

#[test]
fn distinguishes_a_true_end_from_a_time_limit() {
    let make_log = |ends| format!("phi_0,next_phi_0,reward,terminated,truncated\n1,1,1,{ends}\n");
    assert_value(&fit_on_policy(make_log("true,false"), 0.5).target, 1.0);
    let truncated = fit_on_policy(make_log("false,true"), 0.5);
    assert_value(&truncated.fixed_point, 2.0);
    assert_eq!(truncated.target.tail_share, Some(0.5));
}

#[test]
fn gives_one_episode_a_value_but_no_interval() {
    let fit = fit_on_policy("state,next_state,reward,terminated\na,,3,true\n", 0.9);
    assert_value(&fit.target, 3.0);
    assert!(
        matches!(
            fit.target.reason,
            Some(Reason::TooFewUnits { count: 1, .. })
        ) && fit.target.interval.is_none()
    );
}

#[test]
fn merges_integer_labels_with_their_float_spelling_only() {
    let fit = fit_on_policy(
        "state,next_state,reward,terminated\n07,7.0,1,0\n7,8,2,0\n8.00,,4,1\n",
        0.5,
    );
    assert_value(&fit.target, 3.0);
    assert_eq!(fit.features, ["7", "07", "8"]);
    assert_error(
        fit_csv(
            "state,next_state,reward,terminated,rho\na,NA,0,0,1\nNA,x,10,1,1\n",
            0.5,
        ),
        &["line 3", "`NA`", "missing"],
    );
}

#[test]
fn never_assumes_ratios_and_checks_them() {
    assert!(
        fit_csv("reward\n1\n", 0.0)
            .unwrap_err()
            .list_remedies()
            .contains(&vec![Setting::Switch("on_policy")])
    );
    let make_log = |row| format!("reward,behaviour_prob,target_prob\n1,0.5,0.5\n{row}\n");
    assert_error(
        fit_csv(make_log("1,-0.69,0.5"), 0.0),
        &["line 3", "behaviour_prob", "logarithm"],
    );
    assert_error(
        fit_csv(make_log("1,0,0.5"), 0.0),
        &["line 3", "behaviour_prob", "is 0"],
    );
    let densities = fit_csv(make_log("5,2,6"), 0.0).unwrap();
    assert_value(&densities.target, 4.0);
    assert_eq!(
        densities.diagnostics.warnings,
        [Warning::SuspectRatios { mean: 2.0 }]
    );
}

#[test]
fn accepts_log_probabilities_too_small_for_their_exponentials() {
    let log = format!(
        "reward,behavior_log_prob,target_log_prob\n{}",
        format!("1,-900,{}\n7,-900,-inf\n", 2_f64.ln() - 900.0).repeat(2)
    );
    assert_value(&fit_csv(log, 0.0).unwrap().target, 1.0);
}

#[test]
fn refuses_ratios_whose_mean_is_not_one() {
    let make_log = |rows: &str| {
        format!(
            "state,next_state,reward,terminated,rho\n{}",
            rows.repeat(300)
        )
    };
    let fit = fit_csv(make_log("a,a,1,1,0.96\na,a,0,1,0.96\n"), 0.9).unwrap();
    assert_no_value(&fit, "mean importance ratio is 0.9600");
    assert!(fit.get_known_weights().is_none());
    assert_value(&fit.behaviour, 0.5);
    // Probabilities of 0.5 and 0.8 in each other's columns.
    assert_no_value(
        &fit_csv(make_log("a,a,1,1,0.625\na,a,0,1,2.5\n"), 0.9).unwrap(),
        "swapped",
    );
}

/// The logger never takes `jump` in the rare state `edge`, which leaves the mean ratio within its noise.
#[test]
fn refuses_an_action_that_the_behaviour_policy_never_takes() {
    let rows = "safe,left,0.5,0,1\nsafe,right,0.5,1,1\n".repeat(200) + "edge,left,1,0,1\n";
    let log = format!("state,action,behaviour_prob,reward,terminated\n{rows}");
    let policy =
        "state,action,probability\nsafe,left,0.1\nsafe,right,0.9\nedge,left,0.75\nedge,jump,0.25\n";
    assert_no_value(
        &fit_with(&log, &make_table_options(policy, 0.9)),
        "in state `edge` the target policy gives probability 0.250",
    );
    // Where the logger might have taken it, the log only lacks it by chance.
    let fit = fit_with(
        log.replace("edge,left,1,", "edge,left,0.75,"),
        &make_table_options(policy, 0.9),
    );
    assert!(
        fit.target.value.is_some()
            && matches!(
                fit.diagnostics.warnings[0],
                Warning::UntriedActions { count: 1, .. }
            )
    );
}

#[test]
fn accepts_rounded_and_row_dependent_probabilities() {
    let header = "state,action,reward,behaviour_prob,target_prob\n";
    let rounded = "s,a,0,0.25,0.33\ns,b,3,0.25,0.33\ns,c,3,0.25,0.33\ns,d,9,0.25,0\n".repeat(50);
    assert_value(
        &fit_csv(format!("{header}{rounded}"), 0.0).unwrap().target,
        2.0,
    );
    let by_chance = "t,a,2,0.6,0.1\nt,b,2,0.4,0.1\n";
    assert!(
        fit_csv(format!("{header}{rounded}{by_chance}"), 0.0)
            .unwrap()
            .target
            .value
            .is_some()
    );
}

#[test]
fn matches_a_policys_labels_in_any_spelling() {
    let log = "state,action,reward\n1.000000000000000000e+00,true,4\n1,false,0\n";
    assert_value(
        &fit_with(
            log,
            &assume_markov(make_table_options("state,action\n1,True\n", 0.0)),
        )
        .target,
        4.0,
    );
}

#[test]
fn gives_no_interval_for_weight_on_a_handful_of_rows() {
    let fit = fit_csv(
        format!(
            "reward,rho\n{}1,500\n0,500\n",
            "1,0.001\n0,0.001\n".repeat(500)
        ),
        0.0,
    )
    .unwrap();
    assert!((fit.diagnostics.effective_sample_size.unwrap() - 2.0).abs() < 0.01);
    assert!(
        fit.target.interval.is_none()
            && matches!(fit.target.reason, Some(Reason::SmallEffectiveSample { .. }))
    );
}

/// With φ = 1 → 2 in four rows of five and 2 → 2 in the rest, A is 0 at γ = 2/3.
#[test]
fn gives_nearly_singular_equations_no_interval() {
    let log = format!(
        "phi_0,next_phi_0,reward,truncated\n{}",
        ("1,2,1,1\n".repeat(4) + "2,2,0,1\n").repeat(20)
    );
    assert!(matches!(
        fit_on_policy(&log, 0.66).fixed_point.reason,
        Some(Reason::NearlySingular { .. })
    ));
    assert_eq!(
        fit_on_policy(&log, 2.0 / 3.0).fixed_point.reason,
        Some(Reason::Singular)
    );
    assert!(fit_on_policy(&log, 0.1).fixed_point.interval.is_some());
}

#[test]
fn bounds_a_state_that_the_log_never_leaves_by_the_range() {
    // Half the episodes go on to `b`, which gets γ/2 of the visits that `a` gets, for ever. It is worth 0 to 6.
    let labels = "state,next_state,reward,terminated,truncated\na,b,1,0,1\na,,3,1,0\n";
    let features = "phi_a,phi_b,next_phi_a,next_phi_b,reward,terminated,truncated\n1,0,0,1,1,0,1\n1,0,,,3,1,0\n";
    for fit in [
        fit_markov_on_policy(labels, 0.5),
        fit_on_policy(features, 0.5),
    ] {
        let uncovered = fit.diagnostics.uncovered.unwrap();
        assert!(
            fit.target.value.is_none()
                && fit.target.tail_share == Some(0.25)
                && (uncovered.share - 1.0 / 3.0).abs() < 1e-12
        );
        assert!(gtd_testkit::is_close(
            &uncovered.value_range.map(Option::unwrap),
            &[2.0, 3.5],
            1e-12
        ));
        assert_eq!(uncovered.states == ["b"], fit.is_labelled);
    }
    let rare = fit_markov_on_policy(labels.to_owned() + &"a,,3,1,0\n".repeat(5000), 0.5);
    assert!(rare.target.value.is_some() && rare.diagnostics.uncovered.is_some());
}

#[test]
fn never_counts_an_uncovered_context_as_zero() {
    let mut rng = make_rng(3);
    let make_row = |row: u32| {
        let context = if row.is_multiple_of(600) {
            100 + row
        } else {
            row % 10
        };
        format!(
            "{context},{},{}\n",
            100.0 + rng.random_range(-1.7..1.7),
            2 * u8::from(rng.random_bool(0.5))
        )
    };
    let log = format!(
        "state,reward,rho\n{}",
        (0..60_000).map(make_row).collect::<String>()
    );
    let fit = fit_with(log, &assume_markov(Options::new(0.0)));
    assert!(fit.fixed_point.tail_share > Some(5e-4) && fit.conclusion == Conclusion::Unknown);
    assert_covers(&fit.fixed_point, 100.0);
    assert_covers(&fit.target, 100.0);
}

#[test]
fn takes_ratios_from_a_policy_table() {
    let options = make_table_options("state,action,probability\ns,left,0.25\ns,right,0.75\n", 0.0);
    let log = "state,action,behaviour_prob,reward\ns,left,0.4,4\ns,right,0.4,8\ns,wait,0.2,100\n";
    assert_value(&fit_with(log, &options).target, 7.0);
    assert_value(
        &fit_with(log, &make_table_options("State;Action\ns;right\n", 0.0)).target,
        8.0,
    );
    assert_error(
        gtd_fit::fit(log.replace("s,wait", "t,wait").as_bytes(), &options),
        &["line 4", "`t`"],
    );
    assert_error(
        Policy::read("state,action,probability\ns,left,0.25\n".as_bytes()),
        &["`s`", "sum to 0.25"],
    );
    assert_error(
        Policy::read("state,action,p\ns,left,0.5\ns,right,0.5\n".as_bytes()),
        &["`probability`"],
    );
}

#[test]
fn a_bandits_interval_covers_and_its_error_halves_with_four_times_the_rows() {
    let mut rng = make_rng(0);
    let [few, many] = [500, 2000].map(|row_count| {
        let sample_estimate = |_| {
            let rewards: String = (0..row_count)
                .map(|_| if rng.random_bool(0.3) { "1\n" } else { "0\n" })
                .collect();
            fit_on_policy(format!("reward\n{rewards}"), 0.0).target
        };
        let estimates: Vec<_> = (0..1000).map(sample_estimate).collect();
        let intervals = estimates.iter().map(|estimate| estimate.interval.unwrap());
        assert!(
            (930..=970).contains(
                &intervals
                    .filter(|[low, high]| (low..=high).contains(&&0.3))
                    .count()
            )
        );
        estimates
            .iter()
            .map(|estimate| estimate.standard_error.unwrap())
            .sum::<f64>()
    });
    assert!((few / many - 2.0).abs() < 0.02);
}

/// With one click in n rows, the upper end is that of the Poisson score interval: (1 + z²/2 + z√(1 + z²/4))/n.
#[test]
fn gives_one_click_the_score_interval() {
    let fit = fit_on_policy(format!("reward\n1\n{}", "0\n".repeat(9_999)), 0.0);
    let t_margin = 4.303;
    let score_margin = 1.96 * 1.96 / 2.0 + 1.96 * (1.0 + 1.96 * 1.96 / 4.0_f64).sqrt();
    assert!(gtd_testkit::is_close(
        &fit.target.interval.unwrap().map(|end| 1e4 * end),
        &[1.0 - t_margin, 1.0 + score_margin],
        1e-3
    ));
}

#[test]
fn gives_no_verdict_on_rounded_probabilities() {
    let rows = format!(
        "1,0.3,{},0.3\n0,0.7,{},0.7\n0,0.7,0.7,0.7\n",
        f64::from(0.3_f32),
        f64::from(0.7_f32)
    );
    let log = format!(
        "reward,behaviour_prob,target_prob,exact\n{}",
        rows.repeat(5000)
    );
    assert_eq!(fit_csv(&log, 0.0).unwrap().conclusion, Conclusion::Unknown);
    let log = format!(
        "reward,behaviour_prob,rounded,exact\n{}",
        format!("1,0.5,{},0.3\n0,0.5,0.7,0.7\n", f64::from(0.3_f32)).repeat(5000)
    );
    let candidates = ["rounded", "exact"].map(|header| gtd_fit::Candidate::Column(header.into()));
    let fit = fit_with(
        log,
        &Options {
            ratios: gtd_fit::Ratios::Candidates(candidates.into()),
            ..Options::new(0.0)
        },
    );
    assert_eq!(fit.policies[1].conclusion_against_best, Conclusion::Unknown);
}

/// The logger takes the second action once in 1,000 rows, and the target once in 100.
#[test]
fn makes_a_small_shortfall_a_tail() {
    let fit = fit_csv(
        format!("reward,rho\n{}", "1,0.991\n0,0.991\n".repeat(250)),
        0.0,
    )
    .unwrap();
    assert_value(&fit.target, 0.5);
    assert!((fit.target.tail_share.unwrap() - 0.009).abs() < 1e-9);
}

#[test]
fn refuses_a_target_that_departs_from_a_deterministic_logger() {
    let make_log = |rows: &str| {
        format!(
            "reward,behaviour_prob,target_prob\n0,1,0.7\n{}",
            rows.repeat(100)
        )
    };
    assert_no_value(
        &fit_csv(make_log("1,0.5,0.7\n0,0.5,0.3\n"), 0.0).unwrap(),
        "in some rows the target policy gives probability 0.300",
    );
    // Under a uniform logger on [0, 1], 1 is a density.
    assert!(
        fit_csv(make_log("1,1,1.4\n0,1,0.6\n"), 0.0)
            .unwrap()
            .target
            .value
            .is_some()
    );
}

#[test]
fn tells_a_deterministic_continuous_target_what_it_needs() {
    let fit = fit_csv(
        format!(
            "reward,behaviour_prob,target_prob\n{}",
            "1,0.4,0\n".repeat(100)
        ),
        0.0,
    )
    .unwrap();
    assert_no_value(&fit, "deterministic policy over continuous actions");
}

#[test]
fn lists_a_state_column_that_features_supersede() {
    let fit = fit_on_policy("state,phi_0,reward,terminated\na,1,1,1\n", 0.5);
    assert_eq!(fit.diagnostics.ignored_columns, ["state"]);
}

/// The ratios cancel within a label that has one row, which gives the behaviour policy's value of 0.5.
#[test]
fn replaces_the_tabular_estimate_of_labels_with_too_few_rows_each() {
    let mut rng = make_rng(0);
    for label_count in [10, 200, 2000] {
        let make_row = |row: u32| {
            format!(
                "{},{}\n",
                row / 2 % label_count,
                if rng.random() { "1,1.8" } else { "0,0.2" }
            )
        };
        let log = format!(
            "state,reward,rho\n{}",
            (0..2000).map(make_row).collect::<String>()
        );
        let fit = fit_with(log, &assume_markov(Options::new(0.0)));
        assert_covers(&fit.target, 0.9);
        let warning = Warning::NoMarkovEstimate {
            reason: Reason::HighLeverage,
        };
        assert_eq!(
            fit.diagnostics.warnings.contains(&warning),
            label_count > 10
        );
        assert!(label_count == 10 || fit.estimator == Estimator::DoublyRobust);
        assert_eq!(
            fit.fixed_point.reason == Some(Reason::HighLeverage),
            label_count > 10
        );
    }
    let make_episode = |last_row| {
        format!(
            "{}1,0,0,1,0,0,1\n0,1,0,0,{last_row}\n",
            "1,0,1,0,0,0,1\n".repeat(9)
        )
    };
    let log = format!(
        "phi_a,phi_b,next_phi_a,next_phi_b,reward,terminated,rho\n{}",
        make_episode("100,1,30") + &make_episode("0,1,0").repeat(29)
    );
    assert_eq!(
        fit_csv(log, 1.0).unwrap().fixed_point.reason,
        Some(Reason::HighLeverage)
    );
}

#[test]
fn refuses_columns_that_nearly_have_a_meaning() {
    let error = fit_csv("episode_id,reward,rho\n1,1,1\n", 0.5).unwrap_err();
    assert_eq!(
        error.list_remedies(),
        [[Setting::Column {
            name: "episode".into(),
            header: "episode_id".into()
        }]]
    );
    assert_error(
        fit_csv("phi_0,phi_0_next,reward,rho\n1,1,1,1\n", 0.5),
        &["`phi_0_next`", "`next_phi_*`"],
    );
    let fit_mapped = |mappings| {
        gtd_fit::fit(
            "obs_0,obs_next_0,reward,rho\n1,1,1,1\n".as_bytes(),
            &map_columns(Options::new(0.5), mappings),
        )
    };
    assert_value(
        &fit_mapped(&[("next_phi_*", "obs_next_*"), ("phi_*", "obs_*")])
            .unwrap()
            .fixed_point,
        2.0,
    );
    assert_error(
        fit_mapped(&[("terminated", "obs_0"), ("truncated", "obs_0")]),
        &["mapped twice"],
    );
}

#[test]
fn uses_labels_beside_a_lone_phi_column() {
    let fit = fit_on_policy("state,phi,reward,terminated\na,0.3,1,0\nb,0.7,2,1\n", 0.5);
    assert!(fit.is_labelled && fit.diagnostics.ignored_columns == ["phi"]);
}

#[test]
fn refuses_invalid_options() {
    let options = make_on_policy_options(0.5);
    for (options, words) in [
        (
            Options {
                horizon: Some(0),
                ..options.clone()
            },
            "horizon is 0",
        ),
        (
            Options {
                value_range: Some([1.0, 0.0]),
                ..options.clone()
            },
            "lower end first",
        ),
        (
            Options {
                horizon: Some(3),
                estimator: EstimatorChoice::FixedPoint,
                ..options.clone()
            },
            "cannot be combined",
        ),
        (
            Options {
                basis: "linear".parse().ok(),
                ..options
            },
            "no `phi_*` column",
        ),
    ] {
        assert_error(gtd_fit::fit("reward\n1\n".as_bytes(), &options), &[words]);
    }
}

#[test]
fn stops_when_cancelled() {
    struct Cancellation;
    impl gtd_fit::Progress for Cancellation {
        fn is_cancelled(&self) -> bool {
            true
        }
    }
    let options = make_on_policy_options(0.0);
    let mut source = gtd_fit::source::Csv::new("reward\n1\n".as_bytes(), &options).unwrap();
    assert!(matches!(
        gtd_fit::fit_source(&mut source, &options, &Cancellation),
        Err(gtd_fit::Error::Cancelled)
    ));
}
