//! Plans of the `moment` family, and the answers to questions about bounds.

use std::sync::atomic::AtomicBool;

use gtd_bounds::{Measure, Reason};
use gtd_core::Algorithm;
use gtd_sim::bounds::{BoundOptions, Iterate, Moment, MomentSettings};
use gtd_sim::verify::{Verdict, Verify, VerifyOptions};
use gtd_sim::{BoundFamily, Error, Model, Problem, Sampling};
use serde_json::json;

use crate::moments::get_reason;

#[test]
fn the_chosen_step_size_is_the_best_power_of_two() {
    // GTD's weights oscillate. On boyan's trajectories it is unstable at 1/4, and stable but useless at 1/2.
    for (problem, algorithm, sampling, iterate, steps, min_exponent) in [
        (
            "random-walk-off-policy",
            Algorithm::Gtd2,
            Sampling::Iid,
            Iterate::Average,
            1_000_000,
            -13,
        ),
        (
            "random-walk-off-policy",
            Algorithm::Gtd2,
            Sampling::Trajectory,
            Iterate::Last,
            30_000,
            -13,
        ),
        (
            "chain-50",
            Algorithm::Gtd2,
            Sampling::Iid,
            Iterate::Average,
            20_000,
            -8,
        ),
        (
            "baird",
            Algorithm::Gtd,
            Sampling::Iid,
            Iterate::Last,
            100_000,
            -15,
        ),
        (
            "boyan",
            Algorithm::Gtd,
            Sampling::Trajectory,
            Iterate::Average,
            100_000,
            -6,
        ),
    ] {
        let model = Model::load(problem).unwrap();
        let compute_bound = |alpha| {
            let settings = MomentSettings {
                sampling,
                iterate,
                alpha,
                ..MomentSettings::default()
            };
            let guarantee = Moment::new(&model, algorithm, settings)
                .unwrap()
                .guarantee(steps, &());
            guarantee.map_or(f64::INFINITY, |guarantee| {
                guarantee.get_bound(Measure::Rmspbe).unwrap()
            })
        };
        let best = (min_exponent..3)
            .map(|exponent| compute_bound(Some(2_f64.powi(exponent))))
            .fold(f64::INFINITY, f64::min);
        assert!(best.is_finite() && compute_bound(None) == best, "{problem}");
    }
}

/// The target is a tenth of the initial rmspbe. A run is tuned if it has the best of the nearby powers of two.
#[test]
fn plans_are_minimal_confirmed_and_within_10_times_a_tuned_run() {
    for problem in Problem::list_standard_suite() {
        let model = Model::load(problem).unwrap();
        let target = model.rmspbe(&model.problem().initial_theta()) / 10.0;
        let mut moment = Moment::new(&model, Algorithm::Gtd2, MomentSettings::default()).unwrap();
        let plan = moment.least_steps(Measure::Rmspbe, target, &()).unwrap();
        let shorter = moment.guarantee(plan.steps - 1, &()).unwrap();
        assert!(
            plan.get_bound(Measure::Rmspbe).unwrap() <= target
                && shorter.get_bound(Measure::Rmspbe).unwrap() > target
        );

        let run_check = |steps: u64, alpha: f64| {
            let (algorithms, families) = (vec![Algorithm::Gtd2], vec![BoundFamily::Moment]);
            let request = Verify {
                algorithms,
                families,
                steps: vec![steps],
                alpha: Some(alpha),
                ..Verify::new(vec![model.clone()])
            };
            request
                .run(&())
                .ok()
                .map(|mut result| result.checks.remove(0))
        };
        assert_eq!(
            run_check(plan.steps, plan.alpha_theta).unwrap().verdict,
            Verdict::Confirmed,
            "{problem}"
        );
        for check in (-2..=3).filter_map(|exponent| {
            run_check(plan.steps / 10, plan.alpha_theta * 2_f64.powi(exponent))
        }) {
            assert!(
                check.get_measure(Measure::Rmspbe).unwrap().quantile > target,
                "{problem}: {check:?}"
            );
        }
    }
}

#[test]
fn explains_targets_that_no_plan_reaches() {
    let plan = |problem, algorithm, measure, target| {
        let settings = MomentSettings::default();
        get_reason(
            Moment::new(&Model::load(problem).unwrap(), algorithm, settings)
                .unwrap()
                .least_steps(measure, target, &()),
        )
    };
    assert!(
        plan("baird", Algorithm::Td, Measure::Rmspbe, 0.1)
            .to_string()
            .starts_with("no step reaches the target")
    );
    assert!(matches!(
        plan("collision", Algorithm::Gtd2, Measure::ValueError, 0.01),
        Reason::BelowFloor { .. }
    ));
    assert!(matches!(
        plan("random-walk", Algorithm::Gtd2, Measure::Rmspbe, 1e-9),
        Reason::NotReached { .. }
    ));
}

#[test]
fn recommends_sound_exactly_below_the_crossover() {
    let model = Model::load("random-walk").unwrap();
    let answer = |delta| {
        BoundOptions {
            delta,
            budget: Some(0.0),
            ..BoundOptions::default()
        }
        .compute_bounds(Some(&model), &())
        .unwrap()
    };
    let crossover = answer(0.05).crossover_delta.unwrap();
    let recommended =
        [0.05, crossover * 10.0, crossover].map(|delta| answer(delta).recommended.unwrap());
    assert_eq!(
        recommended,
        [BoundFamily::Moment, BoundFamily::Moment, BoundFamily::Sound]
    );
}

#[test]
fn options_deserialize_from_their_names_and_are_checked() {
    let model = Model::load("boyan").unwrap();
    let answer = |options, model| {
        serde_json::from_value::<BoundOptions>(options)
            .unwrap()
            .compute_bounds(model, &())
    };
    let report = answer(
        json!({"algorithm": "tdrc:kappa=0.5", "steps": 1e4, "iterate": "last"}),
        Some(&model),
    )
    .unwrap();
    assert_eq!(
        (report.algorithm.as_str(), report.moment.steps),
        ("tdrc:kappa=0.5", Some(1e4))
    );
    for (options, model, fragment) in [
        (
            json!({"steps": 10, "target_rmspbe": 0.1}),
            Some(&model),
            "steps and target_rmspbe cannot both",
        ),
        (
            json!({"gamma": 0.5}),
            Some(&model),
            "a problem and gamma cannot both",
        ),
        (json!({"features": 2}), None, "feature_max must be given"),
        (json!({"steps": 1.5}), Some(&model), "whole number"),
        (json!({"alpha": 0}), Some(&model), "alpha is 0"),
    ] {
        let message = answer(options, model).unwrap_err().to_string();
        assert!(message.contains(fragment), "{message}");
    }
    let options: VerifyOptions =
        serde_json::from_value(json!({"bound": ["moment"], "steps": 1e3})).unwrap();
    let request = options.create_request(Vec::new()).unwrap();
    assert!(request.is_standard_suite() && request.steps == [1000] && request.runs == 128);
    assert!(serde_json::from_value::<VerifyOptions>(json!({"step": 1})).is_err());
}

#[test]
fn planning_can_be_cancelled() {
    let result = BoundOptions::default()
        .compute_bounds(Some(&Model::load("boyan").unwrap()), &AtomicBool::new(true));
    assert!(matches!(result, Err(Error::Cancelled)));
}
