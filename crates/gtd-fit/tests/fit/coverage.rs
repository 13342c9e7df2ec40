//! Intervals against exact values. The example `coverage` runs the full study.

use crate::study::{Columns, Length, Study};

const LOG_COUNT: u64 = 400;

/// Each case has the columns, the most coverage, and the largest median width.
fn check_study(study: Study<'_>, cases: &[(Columns, f64, f64)]) {
    for &(columns, max_coverage, max_width) in cases {
        let outcome = study.measure_coverage(columns, LOG_COUNT).unwrap();
        let is_covered = (0.92..=max_coverage).contains(&outcome.coverage)
            && outcome.difference_coverage >= 0.92;
        assert!(
            is_covered && outcome.median_width <= max_width && outcome.value_share >= 0.95,
            "{study:?}, {columns:?}: {outcome:?}"
        );
    }
}

fn make_study(problem: &str, time_limit: Option<u64>, horizon: Option<u64>) -> Study<'_> {
    Study {
        problem,
        length: Length::Episodes {
            count: 500,
            time_limit,
        },
        horizon,
    }
}

#[test]
fn intervals_cover_the_start_value_where_the_fixed_point_is_wrong() {
    let cases = [
        (Columns::Features, 0.985, 0.1),
        (Columns::Labels, 0.985, 0.02),
        (Columns::Constant, 0.985, 0.1),
        (Columns::Actions, 0.985, 0.02),
    ];
    let length = Length::Episodes {
        count: 1_000,
        time_limit: None,
    };
    check_study(
        Study {
            problem: "collision",
            length,
            horizon: None,
        },
        &cases,
    );
}

#[test]
fn intervals_cover_the_start_value_without_discounting() {
    check_study(
        make_study("random-walk-dependent", None, None),
        &[
            (Columns::Features, 0.985, 0.2),
            (Columns::Labels, 0.985, 0.2),
        ],
    );
}

#[test]
fn intervals_cover_the_start_value_of_truncated_episodes() {
    check_study(
        make_study("random-walk-off-policy", Some(12), None),
        &[(Columns::Features, 1.0, 1.2), (Columns::Labels, 0.985, 0.2)],
    );
}

#[test]
fn intervals_cover_the_return_over_a_horizon() {
    check_study(
        make_study("random-walk-tabular", Some(8), Some(8)),
        &[
            (Columns::Constant, 0.985, 0.25),
            (Columns::Labels, 0.985, 0.2),
        ],
    );
}

#[test]
fn intervals_cover_the_mean_value_of_one_trajectory() {
    let study = Study {
        problem: "chain-50",
        length: Length::Trajectory(20_000),
        horizon: Some(4),
    };
    check_study(
        study,
        &[
            (Columns::Features, 0.985, 0.25),
            (Columns::Labels, 0.985, 0.25),
        ],
    );
}
