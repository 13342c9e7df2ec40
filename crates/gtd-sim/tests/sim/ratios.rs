//! Problems whose learners get estimated ratios, and Proposition 6 corrected.

use gtd_bounds::{Design, Measure, Method, Reason};

use gtd_sim::bounds::{BoundOptions, Iterate};
use gtd_sim::verify::{Verdict, Verify};
use gtd_sim::{
    Analysis, BoundFamily, Estimate, Format, Logging, Problem, ProblemSpec, Sampling, Warning,
    builtin,
};
use gtd_testkit::{dot, make_seeded_config};
use proptest::prelude::*;

use crate::build_model;

/// One state with γ = 0, μ = (½, ½), π = (0.9, 0.1) and rewards (1, 0). Learners converge to ρ̂₀/(ρ̂₀ + ρ̂₁).
fn create_bandit_spec(estimated_rho: Vec<f64>) -> ProblemSpec {
    let problem = Problem::load("errata-ratios").unwrap();
    ProblemSpec {
        estimated_rho: Some(vec![estimated_rho]),
        ..problem.get_spec().clone()
    }
}

/// `spec` with `estimate` applied to each true ratio.
fn estimate_ratios(spec: ProblemSpec, estimate: impl Fn(f64) -> f64) -> ProblemSpec {
    let estimate_row = |(target, behaviour): (&Vec<f64>, &Vec<f64>)| {
        let actions = target.iter().zip(behaviour);
        actions
            .map(|(pi, &mu)| if mu > 0.0 { estimate(pi / mu) } else { 0.0 })
            .collect()
    };
    ProblemSpec {
        estimated_rho: Some(
            spec.target
                .iter()
                .zip(&spec.behaviour)
                .map(estimate_row)
                .collect(),
        ),
        ..spec
    }
}

#[test]
fn the_description_has_the_closed_form_limit() {
    for (estimated_rho, epsilon, mean_error, theta) in [
        (vec![1.0, 1.0], 0.8, 0.0, 0.5),
        (vec![1.0, 0.2], 0.8, -0.4, 5.0 / 6.0),
        (vec![0.0, 0.5], 1.8, -0.75, 0.0),
        (vec![1.8, 0.2], 0.0, 0.0, 0.9),
    ] {
        let description = build_model(create_bandit_spec(estimated_rho)).describe();
        let ratios = description.estimated_ratios.unwrap();
        for (actual, expected) in [
            (description.theta_star.unwrap()[0], 0.9),
            (ratios.epsilon, epsilon),
            (ratios.mean_error, mean_error),
            (ratios.theta.unwrap()[0], theta),
            (ratios.rmspbe.unwrap(), 0.9 - theta),
            (ratios.value_error.unwrap(), 0.9 - theta),
        ] {
            assert!(
                (actual - expected).abs() < 1e-14,
                "{actual}, expected {expected}"
            );
        }
    }
}

/// With ρ̂ = 1 a learner evaluates the behaviour policy, even through actions whose true ratio is 0.
#[test]
fn the_description_has_no_limit_where_every_theta_is_one() {
    let model = build_model(create_bandit_spec(vec![0.0, 0.0]));
    assert_eq!(model.describe_estimated_ratios().unwrap().theta, None);
}

#[test]
fn unit_ratios_lead_to_the_behaviour_policys_fixed_point() {
    for name in ["collision", "random-walk-tabular", "chain-50"] {
        let spec = Problem::load(name).unwrap().get_spec().clone();
        let on_policy = build_model(ProblemSpec {
            target: spec.behaviour.clone(),
            ..spec.clone()
        });
        let ratios = build_model(estimate_ratios(spec, |_| 1.0))
            .describe_estimated_ratios()
            .unwrap();
        assert!(on_policy.rmspbe(&ratios.theta.unwrap()) < 1e-13, "{name}");
    }
}

#[test]
fn verification_confirms_the_sound_and_moment_bounds() {
    let collision = Problem::load("collision").unwrap().get_spec().clone();
    let specs = [
        create_bandit_spec(vec![1.0, 1.0]),
        estimate_ratios(collision, |rho| 0.9 * rho + 0.1),
    ];
    let request = Verify {
        steps: vec![20_000],
        runs: 400,
        ..Verify::new(specs.map(build_model).into())
    };
    let on_trajectories = Verify {
        sampling: Sampling::Trajectory,
        iterate: Iterate::Last,
        alpha: Some(0.01),
        ..request.clone()
    };
    let result = request.run(&()).unwrap();
    assert!(
        result
            .skipped
            .iter()
            .all(|skipped| skipped.bound == BoundFamily::Published)
    );
    let checks = [result.checks, on_trajectories.run(&()).unwrap().checks].concat();
    assert_eq!(checks.len(), 2 * 3 * 3);
    for check in checks {
        assert_eq!(check.verdict, Verdict::Confirmed, "{check:?}");
        let rmspbe = check.get_measure(Measure::Rmspbe).unwrap();
        if let Some(predicted) = rmspbe.predicted_rms {
            assert!((rmspbe.rms / predicted - 1.0).abs() < 0.1, "{check:?}");
        }
    }
}

#[test]
fn a_target_below_the_learners_limit_has_a_reason_in_each_family() {
    let model = build_model(create_bandit_spec(vec![1.0, 1.0]));
    let options = BoundOptions {
        target_rmspbe: Some(0.39),
        ..BoundOptions::default()
    };
    let report = options.compute_bounds(Some(&model), &()).unwrap();
    for family in [&report.simulated, &report.moment] {
        assert!(
            matches!(family.reason, Some(Reason::BelowFixedPoint { floor, .. }) if (floor - 0.4).abs() < 1e-14)
        );
    }
    assert!(matches!(
        report.sound.reason,
        Some(Reason::BelowRatioFloor { .. })
    ));
    assert!(matches!(
        report.published.reason,
        Some(Reason::NotPublished(_))
    ));
}

#[test]
fn files_keep_the_estimates_and_invalid_ones_are_refused() {
    let problem = Problem::new(create_bandit_spec(vec![1.0, 0.0])).unwrap();
    for format in [Format::Json, Format::Toml] {
        let spec = ProblemSpec::parse(&problem.export_text(format).unwrap(), format).unwrap();
        assert_eq!(&spec, problem.get_spec());
    }
    for (row, fragment) in [
        (vec![1.0, -0.5], "estimated_rho[0][1] is -0.5"),
        (vec![1.0], "2 values in `estimated_rho[0]`"),
        (vec![], "2 values in `estimated_rho[0]`"),
        (vec![f64::NAN, 1.0], "estimated_rho[0][0] is NaN"),
    ] {
        let message = Problem::new(create_bandit_spec(row))
            .unwrap_err()
            .to_string();
        assert!(message.contains(fragment), "{message}");
    }
    let logging = Logging {
        steps: Some(1),
        ..Logging::default()
    };
    assert_eq!(
        logging.check(&problem).unwrap(),
        [Warning::EstimatedRatiosIgnored]
    );
}

proptest! {
    #![proptest_config(make_seeded_config(300))]

    /// ρ̂ is the ratio of another policy here, so that policy's own model has the errors under ρ̂.
    #[test]
    fn the_shifts_hold_at_any_point(
        (states, features) in (1..6_usize, 1..6_usize),
        seed in any::<u64>(),
        point in prop::collection::vec(-3.0..3.0_f64, 10),
    ) {
        let spec = builtin::random(states, 2, 3, features, seed);
        let target = builtin::random(states, 2, 3, features, !seed).target;
        let other_spec = estimate_ratios(ProblemSpec { target, ..spec.clone() }, |rho| rho);
        let model = build_model(ProblemSpec { estimated_rho: other_spec.estimated_rho.clone(), ..spec });
        let estimate = Estimate { theta: point[..features].to_vec(), y: point[5..][..features].to_vec() };
        let [radius_theta, radius_y] = [&estimate.theta, &estimate.y].map(|vector| dot(vector, vector).sqrt());
        let design = Design { alpha_theta: 1.0, alpha_y: 1.0, radius_theta, radius_y };
        let true_errors = model.errors(Method::Gtd2, &design, &estimate);
        let learner_errors = build_model(other_spec).errors(Method::Gtd2, &design, &estimate);
        let ratio_error = Analysis::new(&model).unwrap().sound(Method::Gtd2, 0.05).ratio_error;
        for (measure, shift) in [
            (Measure::Gap, ratio_error.compute_gap_shift(radius_theta, radius_y)),
            (Measure::Residual, ratio_error.compute_residual_shift(radius_theta)),
            (Measure::Rmspbe, ratio_error.compute_rmspbe_shift(radius_theta)),
        ] {
            prop_assert!((true_errors[measure] - learner_errors[measure]).abs() <= shift.unwrap(), "{measure:?}");
        }
    }
}
