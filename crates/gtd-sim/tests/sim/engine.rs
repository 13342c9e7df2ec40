//! `verify` and `compare` on every SIMD path, against the reference loop on the same samples.

use gtd_bounds::Measure;
use gtd_core::rule::{Direction, Signals, TraceSignals};
use gtd_core::{Algorithm, Number, Options, Rule, Schedule, SimdPath};
use gtd_sim::compare::{Compare, Contender, SettingResult};
use gtd_sim::verify::{Claim, Verify};
use gtd_sim::{
    Analysis, BoundFamily, Decay, Estimate, FeatureSpec, Model, Sampling, TransitionSpec, builtin,
};
use gtd_testkit::{ReferenceLearner, is_close, make_seeded_config};
use proptest::prelude::*;
use proptest::sample::select;

use crate::{build_model, convert_step, run_core_learner};

/// States, features and the stride between non-zeros. `gtd-engine` tests that each layout is reached.
fn generate_shapes() -> impl Strategy<Value = (usize, usize, usize)> {
    prop_oneof![
        (2..5_usize, 1..13_usize, Just(1)),
        (5..30_usize, 1..13_usize, Just(1)),
        (5..30_usize, 13..45_usize, Just(1)),
        (5..12_usize, select(vec![70, 81, 170, 330]), Just(1)),
        (5..40_usize, 40..100_usize, select(vec![4, 20])),
        (2..60_usize, Just(0), Just(1)),
    ]
}

/// Random problems that terminate occasionally, and start away from θ = 0.
fn generate_models() -> impl Strategy<Value = Model> {
    (generate_shapes(), any::<u64>()).prop_map(|((states, features, stride), seed)| {
        let mut spec = builtin::random(states, 2, 2, features, seed);
        if let FeatureSpec::Rows(rows) = &mut spec.features {
            for (state, row) in rows.iter_mut().enumerate() {
                row.iter_mut()
                    .enumerate()
                    .filter(|(j, _)| (j + state) % stride != 0)
                    .for_each(|(_, x)| *x = 0.0);
            }
        }
        if let TransitionSpec::List(list) = &mut spec.transitions {
            list.iter_mut()
                .step_by(7)
                .for_each(|transition| transition.terminated = true);
        }
        let width = if features == 0 { states } else { features };
        spec.initial_theta = Some(
            (0..width)
                .map(|j| 0.2 * (j as f64).cos() / (width as f64).sqrt())
                .collect(),
        );
        build_model(spec)
    })
}

/// The mean rmspbe and value error of one setting, at each point.
fn compute_reference_curves(
    sweep: &Compare,
    name: &str,
    steps: [f64; 2],
    lambda: f64,
    points: &[u64],
) -> [Vec<f64>; 2] {
    let (model, problem) = (&sweep.model, sweep.model.problem());
    let radii = [sweep.radius_theta, sweep.radius_y].map(|radius| radius.unwrap_or(f64::INFINITY));
    let mut curves = [vec![0.0; points.len()], vec![0.0; points.len()]];
    for run in 0..sweep.runs {
        let mut reference = ReferenceLearner::new(name, lambda, &problem.initial_theta())
            .projected(radii[0], radii[1]);
        for (time, step) in
            (0..=sweep.steps).zip(model.steps(sweep.sampling, sweep.seed, run).unwrap())
        {
            if let Ok(point) = points.binary_search(&time) {
                let theta = if sweep.averaged && time > 0 {
                    reference.compute_mean_theta()
                } else {
                    reference.theta.clone()
                };
                curves[0][point] += model.rmspbe(&theta) / sweep.runs as f64;
                curves[1][point] += model.value_error(&theta) / sweep.runs as f64;
            }
            reference.step(convert_step(problem, step), steps[0], steps[1]);
        }
    }
    curves
}

proptest! {
    #![proptest_config(make_seeded_config(120))]

    #[test]
    fn verify_matches_the_reference_loop_on_every_path(
        model in generate_models(),
        algorithm in select(Algorithm::ALL[..3].to_vec()),
        steps in 1..700_u64,
        runs in select(vec![1, 5, 19, 33]),
    ) {
        let (analysis, problem) = (Analysis::new(&model).unwrap(), model.problem());
        let claim = Claim::new(&analysis, algorithm, BoundFamily::Sound, steps, 0.05).unwrap().unwrap();
        let design = claim.get_design();
        let errors = (0..runs).map(|run| {
            let radii = [design.radius_theta, design.radius_y];
            let mut reference = ReferenceLearner::new(&algorithm.to_string(), 0.0, &problem.initial_theta()).projected(radii[0], radii[1]);
            for step in model.steps(Sampling::Iid, 7, run).unwrap().take(steps as usize) {
                reference.step(convert_step(problem, step), design.alpha_theta, design.alpha_y);
            }
            claim.errors(&Estimate { theta: reference.compute_mean_theta(), y: reference.compute_mean_y() })
        });
        let expected = claim.judge(&errors.collect::<Vec<_>>());
        for simd in SimdPath::available() {
            let (algorithms, families, steps) = (vec![algorithm], vec![BoundFamily::Sound], vec![steps]);
            let verify = Verify { algorithms, families, steps, runs, seed: 7, simd, ..Verify::new(vec![model.clone()]) };
            let found = verify.run(&()).unwrap().checks.remove(0);
            for measure in Measure::ALL {
                let [found, expected] =
                    [&found, &expected].map(|check| &check.measures[measure as usize]).map(|m| [m.min, m.mean, m.max]);
                prop_assert!(is_close(&found, &expected, 1e-8), "{measure:?} on {simd}: {found:?}, not {expected:?}");
            }
        }
    }
}

proptest! {
    #![proptest_config(make_seeded_config(250))]

    #[test]
    fn sweeps_match_the_reference_loop_on_every_path(
        model in generate_models(),
        algorithm in select(Algorithm::ALL.to_vec()),
        (step_sizes, runs) in select(vec![(1, 17), (1, 2), (3, 3), (9, 2), (16, 1)]),
        lambda in select(vec![0.0, 0.0, 0.7]),
        radii in select(vec![[None, None], [Some(0.25), Some(0.02)], [None, Some(1e-5)]]),
        averaged in any::<bool>(),
    ) {
        let lambda = if algorithm.allows_traces() { lambda } else { 0.0 };
        let alphas = (1..=step_sizes).map(|k| 0.03 / f64::from(k)).collect();
        let (etas, lambdas, [radius_theta, radius_y]) = (vec![2.0], vec![lambda], radii);
        let sweep = Compare::new(model, vec![algorithm.into()]);
        let sweep = Compare { alphas, etas, lambdas, runs, radius_theta, radius_y, averaged, ..sweep };
        let (sweep, points) = (Compare { steps: 600, every: 171, ..sweep }, [0, 171, 342, 513, 600]);
        let reference = |&alpha: &f64| compute_reference_curves(&sweep, &algorithm.to_string(), [alpha, 2.0 * alpha], lambda, &points);
        let expected: Vec<_> = sweep.alphas.iter().map(reference).collect();
        for simd in SimdPath::available() {
            let found = Compare { simd, ..sweep.clone() }.run(&()).unwrap();
            prop_assert_eq!((found.points.as_slice(), found.results.len()), (points.as_slice(), expected.len()));
            for (result, expected) in found.results.iter().zip(&expected) {
                for (curve, expected) in [&result.rmspbe, &result.value_error].into_iter().zip(expected) {
                    let mean: Vec<_> = curve.mean.iter().copied().flatten().collect();
                    prop_assert!(is_close(&mean, expected, 1e-8), "on {simd}: {mean:?}, not {expected:?}");
                }
            }
        }
    }
}

proptest! {
    #![proptest_config(make_seeded_config(100))]

    #[test]
    fn decaying_sweeps_match_the_core_learner(
        model in generate_models(),
        algorithm in select(Algorithm::ALL.to_vec()),
        alphas in select(vec![vec![0.05], vec![0.05, 0.03, 0.01]]),
        lambda in select(vec![0.0, 0.7]),
        (delay, power) in select(vec![(1.0, 1.0), (30.0, 0.5), (500.0, 0.8), (9.0, 0.0)]),
        radius in select(vec![0.25, f64::INFINITY]),
        averaged in any::<bool>(),
    ) {
        let lambda = if algorithm.allows_traces() { lambda } else { 0.0 };
        let radius_theta = Some(radius).filter(|radius| radius.is_finite());
        let sweep = Compare::new(model, vec![algorithm.into()]);
        let sweep = Compare { alphas, etas: vec![2.0], lambdas: vec![lambda], decay: Some(Decay { delay, power }), ..sweep };
        let sweep = Compare { steps: 777, every: 256, runs: 1, radius_theta, averaged, ..sweep };
        let (model, result) = (&sweep.model, sweep.run(&()).unwrap());
        for (&alpha, actual) in sweep.alphas.iter().zip(&result.results) {
            let options = Options::new(Schedule::decaying(alpha, delay, power)).y_step(Schedule::decaying(2.0 * alpha, delay, power));
            let options = options.lambda(lambda).projected(radius, f64::INFINITY);
            let options = if averaged { options.averaged() } else { options };
            for (&point, actual) in result.points.iter().zip(&actual.value_error.mean).skip(1) {
                let steps = model.steps(sweep.sampling, sweep.seed, 0).unwrap().take(point as usize);
                let expected = model.value_error(&run_core_learner(model.problem(), algorithm, options, steps));
                prop_assert!(is_close(&[actual.unwrap()], &[expected], 1e-9), "at {point}: {actual:?}, expected {expected}");
            }
        }
    }
}

/// Long runs flush their sums many times.
#[test]
fn a_mean_over_millions_of_steps_matches_the_reference_loop() {
    for name in [
        "random-walk-dependent",
        "random:features=20",
        "random:states=20,features=0",
    ] {
        let sweep = Compare::new(Model::load(name).unwrap(), vec![Algorithm::Gtd2.into()]);
        let sweep = Compare {
            alphas: vec![0.01],
            steps: 1_100_001,
            every: 1 << 21,
            runs: 1,
            averaged: true,
            ..sweep
        };
        let sweep = Compare {
            radius_y: Some(0.01),
            sampling: Sampling::Iid,
            ..sweep
        };
        let [expected, _] =
            compute_reference_curves(&sweep, "gtd2", [0.01; 2], 0.0, &[0, sweep.steps]);
        let found = sweep.run(&()).unwrap().results[0].rmspbe.last.unwrap();
        assert!((found / expected[1] - 1.0).abs() < 1e-8, "{name}");
    }
}

/// TDRC with κ = 0.5 or, if `is_clipped`, V-trace, written from their equations. It keeps the default `USES_Y`, and
/// moves both blocks along the trace.
#[derive(Clone, Copy)]
struct CustomRule {
    is_clipped: bool,
}

impl Rule for CustomRule {
    fn name(&self) -> &'static str {
        if self.is_clipped {
            "clipped"
        } else {
            "unclipped"
        }
    }

    #[inline(always)]
    fn direction<N: Number>(&self, signals: Signals<N>) -> Direction<N> {
        let constant = |value| signals.rho.constant(value);
        let correction = (constant(1.0) - signals.lambda)
            * signals.trace_y
            * constant(f64::from(!self.is_clipped));
        Direction {
            theta_phi: -correction,
            theta_difference: correction,
            theta_trace: signals.td_error,
            y_phi: -signals.phi_y,
            y_trace: signals.td_error,
            y_decay: Some(constant(0.5)),
        }
    }

    #[inline(always)]
    fn compute_trace_decay<N: Number>(&self, signals: TraceSignals<N>) -> N {
        if self.is_clipped {
            signals.lambda / signals.rho.max(signals.rho.constant(1.0))
        } else {
            signals.lambda
        }
    }
}

#[test]
fn a_custom_rule_with_y_and_traces_matches_the_reference_loop() {
    for problem in [
        "collision",
        "random:states=12,features=70",
        "random:states=30,features=0",
    ] {
        for (is_clipped, reference) in [(false, "tdrc:kappa=0.5"), (true, "vtrace")] {
            // One step size runs in the per-run layouts, and three in the per-setting ones.
            for alphas in [vec![0.02], vec![0.01, 0.02, 0.03]] {
                let sweep = Compare::new(
                    Model::load(problem).unwrap(),
                    vec![Contender::custom(CustomRule { is_clipped })],
                );
                let sweep = Compare {
                    alphas,
                    lambdas: vec![0.0, 0.6],
                    steps: 400,
                    every: 200,
                    runs: 5,
                    ..sweep
                };
                for SettingResult {
                    setting,
                    value_error,
                    ..
                } in sweep.run(&()).unwrap().results
                {
                    let step_sizes = [setting.alpha.unwrap(); 2];
                    let [_, expected] = compute_reference_curves(
                        &sweep,
                        reference,
                        step_sizes,
                        setting.lambda,
                        &[0, 200, 400],
                    );
                    let found: Vec<_> = value_error.mean.into_iter().flatten().collect();
                    assert!(
                        is_close(&found, &expected, 1e-10),
                        "{problem}, {setting:?}: {found:?}, expected {expected:?}"
                    );
                }
            }
        }
    }
}
