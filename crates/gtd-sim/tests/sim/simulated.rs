//! The `simulated` family against `gtd-core` learners on other seeds.

use std::sync::atomic::{AtomicU64, Ordering};

use gtd_bounds::{Assumption, Measure, Reason};
use gtd_core::{Algorithm, Gtd2, Options, Rule};
use gtd_sim::bounds::{BoundOptions, Iterate, Simulated, SimulatedGuarantee, SimulatedSettings};
use gtd_sim::verify::Verify;
use gtd_sim::{BoundFamily, Decay, Model, Problem, Progress, Sampling};
use gtd_testkit::run_on_threads;
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::moments::{CustomRule, get_reason};
use crate::{format_json, run_core_learner};

const FRESH_SEED: u64 = 99;

/// A small budget keeps the tests quick, and still gives these plans their usual 2,000 runs.
fn create_settings() -> SimulatedSettings {
    SimulatedSettings {
        budget: Some(3e7),
        ..SimulatedSettings::default()
    }
}

/// Answers a question through the options that front ends give.
fn compute_report(problem: &str, options: Value) -> gtd_sim::bounds::BoundReport {
    let options: BoundOptions = serde_json::from_value(options).unwrap();
    options
        .compute_bounds(Some(&Model::load(problem).unwrap()), &())
        .unwrap()
}

/// Runs `gtd-core` learners at `plan`. Its bounds must hold, and that on `measure` must be within 1.2 times the quantile.
fn check_plan(model: &Model, rule: impl Rule + Sync, plan: SimulatedGuarantee, measure: Measure) {
    const RUN_COUNT: usize = 3_000;
    let create_steps = || model.steps(plan.sampling, FRESH_SEED, 0).unwrap();
    let runs: Vec<_> = (0..RUN_COUNT as u64)
        .into_par_iter()
        .map_init(create_steps, |steps, run| {
            steps.restart(FRESH_SEED, run);
            let theta = run_core_learner(
                model.problem(),
                rule,
                plan.create_options(),
                steps.take(plan.steps as usize),
            );
            model.compute_errors_without_gap(&theta)
        })
        .collect();
    for measure in [Measure::Residual, Measure::Rmspbe, Measure::ValueError] {
        let bound = plan.get_bound(measure).unwrap();
        let violation_count = runs.iter().filter(|errors| errors[measure] > bound).count();
        assert!(
            violation_count <= RUN_COUNT / 20,
            "{violation_count} violations of {measure:?}: {plan:?}"
        );
    }
    let mut errors: Vec<_> = runs.iter().map(|errors| errors[measure]).collect();
    errors.sort_by(f64::total_cmp);
    assert!(
        plan.get_bound(measure).unwrap() <= 1.2 * errors[RUN_COUNT * 19 / 20],
        "{plan:?}"
    );
}

#[test]
fn core_learners_on_other_seeds_stay_within_their_plans() {
    let defaults = create_settings();
    let decay = Some(Decay {
        delay: 200.0,
        power: 0.7,
    });
    let decaying = SimulatedSettings {
        lambda: 0.9,
        decay,
        ..defaults
    };
    let last = SimulatedSettings {
        iterate: Iterate::Last,
        ..defaults
    };
    let projected = SimulatedSettings {
        radius_theta: Some(0.8),
        radius_y: Some(0.05),
        eta: Some(2.0),
        ..defaults
    };
    for (problem, algorithm, settings, measure, target) in [
        (
            "random-walk-off-policy",
            "gtd2",
            defaults,
            Measure::Rmspbe,
            0.04,
        ),
        ("collision", "tdrc", decaying, Measure::ValueError, 0.12),
        ("collision", "etd", last, Measure::ValueError, 0.15),
        (
            "random-walk-dependent",
            "tree-backup",
            SimulatedSettings {
                lambda: 0.5,
                ..last
            },
            Measure::Residual,
            0.06,
        ),
        ("random-walk", "gtd2-mp", projected, Measure::Rmspbe, 0.1),
        (
            "random:states=140,features=0",
            "td",
            last,
            Measure::ValueError,
            3.0,
        ),
    ] {
        let model = Model::load(problem).unwrap();
        let rule: Algorithm = algorithm.parse().unwrap();
        let plan =
            Simulated::new(&model, rule, settings)
                .unwrap()
                .least_steps(measure, target, &());
        let plan = plan.unwrap_or_else(|error| panic!("{algorithm} on {problem}: {error}"));
        assert!(plan.get_bound(measure).unwrap() <= target);
        check_plan(&model, rule, plan, measure);
    }
}

/// It clips the TD error, so it has no exact moments. θ₁ is far enough from θ* for that to matter.
#[test]
fn a_custom_rule_that_is_not_affine_gets_a_bound() {
    let mut spec = Problem::load("random-walk").unwrap().get_spec().clone();
    spec.initial_theta = Some(vec![-300.0; 5]);
    let model = crate::build_model(spec);
    let rule = CustomRule {
        has_midpoint: false,
        is_clipped: true,
    };
    let plan = Simulated::new(&model, rule, create_settings())
        .unwrap()
        .guarantee(500, &())
        .unwrap();
    check_plan(&model, rule, plan, Measure::Rmspbe);
}

/// The target is a tenth of the initial rmspbe. No nearby step size may reach it with 1/1.4 of the plan's samples.
#[test]
fn standard_plans_are_within_1_4_times_a_tuned_run() {
    for problem in Problem::list_standard_suite() {
        let model = Model::load(problem).unwrap();
        let target = model.rmspbe(&model.problem().initial_theta()) / 10.0;
        let options = BoundOptions {
            target_rmspbe: Some(target),
            ..BoundOptions::default()
        };
        let report = options.compute_bounds(Some(&model), &()).unwrap();
        assert_eq!(report.recommended, Some(BoundFamily::Simulated));
        let planned_steps = report.simulated.steps.unwrap();
        let planned_alpha = report.simulated.alpha_theta.unwrap();
        let observe_quantile = |steps: f64, alpha: f64| {
            let request = Verify {
                algorithms: vec![Algorithm::Gtd2],
                families: vec![BoundFamily::Moment],
                steps: vec![steps as u64],
                runs: 512,
                alpha: Some(alpha),
                ..Verify::new(vec![model.clone()])
            };
            // An unstable step size has nothing to check.
            request.run(&()).map_or(f64::INFINITY, |result| {
                result.checks[0]
                    .get_measure(Measure::Rmspbe)
                    .unwrap()
                    .quantile
            })
        };
        let quantile = observe_quantile(planned_steps, planned_alpha);
        assert!(
            quantile.is_finite() && target <= 1.2 * quantile,
            "{problem}"
        );
        for factor in [0.25, 0.5, 0.7, 1.0, 1.4, 2.0, 4.0] {
            assert!(
                observe_quantile(planned_steps / 1.4, factor * planned_alpha) > target,
                "{problem}"
            );
        }
    }
}

/// Each limit is compared with the mean of a long run at a small step size.
#[test]
fn a_target_below_the_learners_own_fixed_point_is_out_of_reach() {
    let model = Model::load("collision").unwrap();
    for (algorithm, lambda) in [
        ("tdrc", 0.0),
        ("tdc", 0.4),
        ("vtrace", 0.9),
        ("abtd", 0.3),
        ("etd", 0.0),
        ("etd:beta=0.3", 0.3),
    ] {
        let rule: Algorithm = algorithm.parse().unwrap();
        let simulated = Simulated::new(
            &model,
            rule,
            SimulatedSettings {
                lambda,
                ..create_settings()
            },
        )
        .unwrap();
        let counter = UpdateCounter::default();
        let Reason::BelowFixedPoint { floor, .. } =
            get_reason(simulated.least_steps(Measure::ValueError, 0.05, &counter))
        else {
            panic!("{algorithm} has no floor");
        };
        assert_eq!(counter.0.into_inner(), 0);
        let steps = model
            .steps(Sampling::Trajectory, FRESH_SEED, 0)
            .unwrap()
            .take(4_000_000);
        let theta = run_core_learner(
            model.problem(),
            rule,
            Options::new(0.001).lambda(lambda).averaged(),
            steps,
        );
        let actual = model.value_error(&theta);
        assert!(
            (actual / floor - 1.0).abs() < 0.02,
            "{algorithm}: {actual}, expected {floor}"
        );
    }
}

/// The one feature is 1 and θ* is 1000, so the least rmspbe within radius 600 is 400.
#[test]
fn a_target_outside_the_ball_is_out_of_reach() {
    let compute_answer = |target| {
        compute_report(
            "errata-step",
            json!({"radius": 600, "target_rmspbe": target}),
        )
        .simulated
    };
    assert!(
        matches!(compute_answer(399.0).reason, Some(Reason::BelowRadiusFloor { floor, .. }) if (floor - 400.0).abs() < 1e-6)
    );
    assert_eq!(compute_answer(401.0).reason, None);
}

#[derive(Default)]
struct UpdateCounter(AtomicU64);

impl Progress for UpdateCounter {
    fn advance(&self, updates: u64) {
        self.0.fetch_add(updates, Ordering::Relaxed);
    }
}

#[test]
fn the_work_stays_within_the_budget() {
    let model = Model::load("random-walk").unwrap();
    for budget in [1e3, 1e5, 3e6] {
        let settings = SimulatedSettings {
            budget: Some(budget),
            ..SimulatedSettings::default()
        };
        let simulated = Simulated::new(&model, Gtd2, settings).unwrap();
        let max_steps = (budget / 500.0) as u64;
        let counters: [UpdateCounter; 3] = Default::default();
        let answers = [
            simulated.guarantee(max_steps, &counters[0]),
            simulated.least_steps(Measure::Rmspbe, 0.025, &counters[1]),
            simulated.least_steps(Measure::Rmspbe, 1e-4, &counters[2]),
        ];
        assert!(
            counters
                .into_iter()
                .all(|counter| (1..=budget as u64).contains(&counter.0.into_inner())),
            "{budget}"
        );
        assert!(budget < 1e5 || answers[0].is_ok());
        assert!(matches!(
            get_reason(simulated.guarantee(max_steps + 1, &())),
            Reason::OverBudget { .. }
        ));
    }
}

#[test]
fn gives_a_reason_and_leaves_the_answer_to_a_proven_family() {
    let compute_answer = |problem, options| {
        let report = compute_report(problem, options);
        (report.simulated.reason.unwrap(), report.recommended)
    };
    assert!(matches!(
        compute_answer("boyan", json!({"steps": 1e9})),
        (Reason::OverBudget { .. }, Some(BoundFamily::Moment))
    ));
    assert!(matches!(
        compute_answer("boyan", json!({"delta": 1e-12})),
        (Reason::OverMemoryLimit { .. }, Some(BoundFamily::Sound))
    ));
    assert!(matches!(
        compute_answer("baird", json!({"algorithm": "td", "steps": 1e3})),
        (Reason::NoImprovement { .. }, None)
    ));
    assert!(matches!(
        compute_answer(
            "baird",
            json!({"algorithm": "td", "steps": 1e3, "alpha": 100})
        ),
        (Reason::Diverged, None)
    ));
    assert!(matches!(
        compute_answer("kolter", json!({"lambda": 0.5})),
        (Reason::Fails(Assumption::TrajectoryWeights), None)
    ));
}

#[test]
fn the_seed_and_not_the_threads_fixes_the_answer() {
    let compute_json = |thread_count, seed: u64| {
        let options = json!({"algorithm": "tdc", "lambda": 0.5, "decay": [100, 0.5], "target_value_error": 2, "seed": seed});
        run_on_threads(thread_count, || {
            format_json(&compute_report("boyan", options))
        })
    };
    assert_eq!(compute_json(1, 0), compute_json(3, 0));
    assert_ne!(compute_json(1, 0), compute_json(1, 1));
}
