//! A log for each reason and warning that no other test reaches.

use gtd_fit::{Algorithm, Online, Options, Reason, Warning};

use crate::{assume_markov, fit_csv, fit_on_policy, fit_with, make_on_policy_options};

/// 40 episodes of two steps, sorted by step and with no `episode` column.
fn write_rows_by_step(header: &str) -> String {
    let first_steps = "0,0,1,0,0,0.5\n0,0,1,1,0,1.5\n".repeat(20);
    let second_steps = "1,1,2,0,1,1\n1,1,2,1,1,1\n".repeat(20);
    format!("step,{header},reward,terminated,rho\n{first_steps}{second_steps}")
}

#[test]
fn refuses_to_join_rows_by_features_that_several_episodes_share() {
    let fit = fit_csv(write_rows_by_step("phi_0,next_phi_0"), 0.9).unwrap();
    assert_eq!(fit.target.reason, Some(Reason::AmbiguousEpisodes));
}

#[test]
fn warns_of_rows_joined_by_their_labels() {
    let log = write_rows_by_step("state,next_state");
    assert_eq!(
        fit_csv(&log, 0.9).unwrap().target.reason,
        Some(Reason::AmbiguousEpisodes)
    );
    let fit = fit_with(log, &assume_markov(Options::new(0.9)));
    crate::assert_value(&fit.target, 0.75 + 0.9 * 0.5);
    assert!(
        fit.diagnostics
            .warnings
            .contains(&Warning::InferredEpisodes)
    );
}

#[test]
fn refuses_backward_induction_over_too_long_a_horizon() {
    let rows: String = (0..1000)
        .map(|state| format!("{state},0,{},1,1\n", (state + 1) % 1000))
        .collect();
    let policy: String = (0..1000).map(|state| format!("{state},0\n")).collect();
    let options = Options {
        horizon: Some(1_000_000),
        markov: true,
        ..crate::make_table_options(&format!("state,action\n{policy}"), 1.0)
    };
    let log = format!("state,action,next_state,reward,truncated\n{rows}");
    assert_eq!(
        fit_with(log, &options).target.reason,
        Some(Reason::HorizonTooLong)
    );
}

#[test]
fn gives_no_difference_without_both_values() {
    let fit = fit_csv(format!("reward,rho\n{}", "1,0.5\n0,0.5\n".repeat(100)), 0.0).unwrap();
    assert_eq!(fit.difference.reason, Some(Reason::MissingOperand));
}

#[test]
fn refuses_a_fixed_point_whose_visits_leave_the_features_span() {
    let log = "phi_a,phi_b,next_phi_a,next_phi_b,reward,truncated\n1,0,0,1,1,1\n";
    let reason = fit_on_policy(log, 0.5).fixed_point.reason;
    assert_eq!(reason, Some(Reason::UnspannedFeatures { share: 0.5 }));
}

#[test]
fn refuses_a_fixed_point_of_features_that_are_all_zero() {
    let fit = fit_on_policy("phi_0,reward,terminated\n0,1,1\n0,2,1\n", 0.5);
    assert_eq!(fit.fixed_point.reason, Some(Reason::NoUsableRows));
    assert_eq!(fit.target.value, Some(1.5));
}

/// A state that follows itself at γ = 1 makes A zero, and b is not.
#[test]
fn reports_a_solver_that_does_not_converge() {
    let list_names = |prefix| {
        (0..2001)
            .map(|index| format!("{prefix}_{index},"))
            .collect::<String>()
    };
    let features = format!("1,1,{}", "0,".repeat(1999));
    let log = format!(
        "{}{}reward,truncated\n{features}{features}1,1\n",
        list_names("phi"),
        list_names("next_phi")
    );
    let reason = fit_on_policy(log, 1.0).fixed_point.reason;
    assert_eq!(reason, Some(Reason::NotConverged { residual: 1.0 }));
}

#[test]
fn gives_a_short_trajectory_no_interval() {
    let rows: String = (0..500).map(|row| format!("{},0\n", row % 3)).collect();
    let fit = fit_on_policy(format!("reward,terminated\n{rows}"), 0.9);
    let expected = Reason::ShortTrajectory {
        row_count: 500,
        minimum: Some(1000),
    };
    assert_eq!(
        (fit.target.interval, fit.target.reason),
        (None, Some(expected))
    );
}

#[test]
fn gives_a_sample_without_variance_no_interval() {
    let fit = fit_on_policy(format!("reward\n{}", "0\n".repeat(100)), 0.0);
    let expected = Reason::ZeroVariance {
        units: "rows",
        count: 100,
    };
    assert_eq!(
        (fit.target.interval, fit.target.reason),
        (None, Some(expected))
    );
}

#[test]
fn says_what_an_online_learner_does_not_estimate() {
    let options = Options {
        online: Some(Online::new(Algorithm::Td, 0.5)),
        ..make_on_policy_options(0.5)
    };
    let fit = fit_with("state,next_state,reward,truncated\na,b,1,1\n", &options);
    assert_eq!(fit.target.reason, Some(Reason::OnlinePrediction));
    assert_eq!(fit.behaviour.reason, Some(Reason::NotEstimatedOnline));
    let expected = Warning::UnlearnedWeights {
        names: vec!["b".into()],
        count: 1,
    };
    assert!(fit.diagnostics.warnings.contains(&expected));
}

#[test]
fn warns_of_unread_columns_in_a_log_without_states() {
    let fit = fit_on_policy("obs_0,reward,terminated\n0.5,1,1\n", 0.5);
    let expected = Warning::NoStateColumn {
        ignored_columns: vec!["obs_0".into()],
    };
    assert_eq!(fit.diagnostics.warnings, [expected]);
}

/// The return is 1, and one constant feature has the fixed point 1/(2 − γ).
#[test]
fn warns_of_features_whose_fixed_point_contradicts_the_return() {
    let log = format!("phi_0,reward,terminated\n{}", "1,1,0\n1,0,1\n".repeat(50));
    let warnings = fit_on_policy(log, 0.5).diagnostics.warnings;
    assert!(
        matches!(warnings[..], [Warning::FixedPointContradictsReturn { .. }]),
        "{warnings:?}"
    );
}

/// With φ = 1 → 2 and a reward of 1 at γ = 0.75, θ is −2.
#[test]
fn warns_of_a_fixed_point_outside_the_range() {
    let fit = fit_on_policy("phi_0,next_phi_0,reward,truncated\n1,2,1,1\n", 0.75);
    let is_expected = |warning: &Warning| {
        matches!(
            warning,
            Warning::FixedPointOutOfRange {
                fixed_point: -2.0,
                high: 4.0,
                ..
            }
        )
    };
    assert!(
        fit.diagnostics.warnings.iter().any(is_expected),
        "{:?}",
        fit.diagnostics.warnings
    );
}

/// Each episode's first row has the flag that belongs on the row before.
#[test]
fn refuses_flags_that_are_set_one_row_late() {
    let format_row = |row: u32| {
        format!(
            "{},{},1,{}\n",
            row % 50,
            row % 50 + 1,
            row > 0 && row.is_multiple_of(50)
        )
    };
    let log = format!(
        "state,next_state,reward,truncated\n{}",
        (0..1000).map(format_row).collect::<String>()
    );
    let fit = fit_on_policy(log, 0.5);
    assert!(
        fit.checks
            .iter()
            .any(|check| check.reason == Some(Reason::LateFlags { count: 19 }))
    );
}
