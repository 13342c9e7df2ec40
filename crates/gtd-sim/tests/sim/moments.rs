//! The exact moments against reference values, every sample path of a tiny problem, and Monte Carlo.

use gtd_bounds::{Assumption, ErrorMoments, Measure, Reason};
use gtd_core::rule::{Direction, Signals};
use gtd_core::{Algorithm, Dense, Learner, Number, Options, Rule, Schedule};
use gtd_sim::bounds::{Iterate, Moment, MomentGuarantee, MomentSettings};
use gtd_sim::verify::Verify;
use gtd_sim::{
    BoundFamily, Error, FeatureSpec, Model, ProblemSpec, Sampling, Transition, TransitionSpec,
};
use gtd_testkit::dot;
use rayon::prelude::*;
use serde_json::Value;

use crate::build_model;

const MEASURES: [Measure; 3] = [Measure::Residual, Measure::Rmspbe, Measure::ValueError];

fn parse_algorithm(name: &str) -> Algorithm {
    name.parse().unwrap()
}

pub fn get_reason<T>(result: Result<T, Error>) -> Reason {
    match result {
        Err(Error::Bound(reason)) => reason,
        other => panic!("expected a reason, got {:?}", other.err()),
    }
}

#[test]
fn moments_and_bounds_match_the_reference() {
    let reference: Value = serde_json::from_str(include_str!("../data/moments.json")).unwrap();
    let cases = reference["cases"].as_array().unwrap();
    assert_eq!(cases.len(), 138);
    cases.par_iter().for_each(|case| {
        let model = Model::load(case["problem"].as_str().unwrap()).unwrap();
        let [alpha, alpha_y] = ["alpha_theta", "alpha_y"].map(|key| case[key].as_f64().unwrap());
        let settings = MomentSettings {
            sampling: serde_json::from_value(case["sampling"].clone()).unwrap(),
            iterate: if case["averaged"] == true {
                Iterate::Average
            } else {
                Iterate::Last
            },
            alpha: Some(alpha),
            eta: Some(alpha_y / alpha),
            delta: 0.05,
        };
        let mut moment = Moment::new(
            &model,
            parse_algorithm(case["algorithm"].as_str().unwrap()),
            settings,
        )
        .unwrap();
        let guarantee = moment
            .guarantee(case["steps"].as_u64().unwrap(), &())
            .unwrap_or_else(|error| panic!("{case}: {error}"));
        let start = model.compute_errors_without_gap(&model.problem().initial_theta());
        for measure in MEASURES {
            let (moments, bound) = (
                guarantee.get_moments(measure).unwrap(),
                guarantee.get_bound(measure).unwrap(),
            );
            for (key, actual) in [
                ("rms", moments.compute_rms()),
                ("bias", moments.bias),
                ("bound", bound),
            ] {
                let expected = case[measure.get_name()][key].as_f64().unwrap();
                assert!(
                    (actual - expected).abs() <= 1e-6 * expected.max(start[measure]),
                    "{case}: {measure:?} {key} is {actual}"
                );
            }
        }
    });
}

/// A user's rule with a constant term, a decay that depends on ρ, and optionally a midpoint or a clipped TD error.
#[derive(Clone, Copy)]
pub struct CustomRule {
    pub has_midpoint: bool,
    pub is_clipped: bool,
}

impl Rule for CustomRule {
    fn name(&self) -> &'static str {
        "custom"
    }
    fn direction<N: Number>(&self, signals: Signals<N>) -> Direction<N> {
        let (
            Signals {
                td_error,
                phi_y,
                rho,
                ..
            },
            limit,
        ) = (signals, signals.rho.constant(100.0));
        let td_error = if self.is_clipped {
            td_error.if_above(limit, limit, td_error)
        } else {
            td_error
        };
        Direction {
            theta_trace: td_error,
            theta_difference: phi_y * rho.constant(0.3) + td_error * rho.constant(0.2),
            y_phi: td_error - phi_y + rho.constant(0.1),
            y_decay: Some(rho * rho.constant(0.5)),
            ..signals.still()
        }
    }
    fn uses_midpoint(&self) -> bool {
        self.has_midpoint
    }
}

/// Two states, three dependent features, termination, a ratio of 0, and θ₁ partly outside the features' span.
fn build_tiny_model() -> Model {
    let create_transition = |state, action, next, probability, reward, terminated| Transition {
        reward,
        terminated,
        ..Transition::new(state, action, next, probability)
    };
    build_model(ProblemSpec {
        gamma: 0.8,
        features: FeatureSpec::Rows(vec![vec![1.0, 0.2, 0.5], vec![-0.3, 0.9, 0.4]]),
        behaviour: vec![vec![0.6, 0.4], vec![0.7, 0.3]],
        target: vec![vec![0.3, 0.7], vec![1.0, 0.0]],
        start: Some(vec![0.8, 0.2]),
        initial_theta: Some(vec![0.5, -1.0, 2.0]),
        transitions: TransitionSpec::List(vec![
            create_transition(0, 0, 0, 1.0, 0.5, false),
            create_transition(0, 1, 1, 1.0, -1.0, false),
            create_transition(1, 0, 0, 0.5, 2.0, true),
            create_transition(1, 0, 1, 0.5, 0.0, false),
            create_transition(1, 1, 0, 1.0, 3.0, false),
        ]),
        ..ProblemSpec::default()
    })
}

/// Runs the real learner on every sequence of transitions, and compares the weighted errors with the prediction.
fn compare_with_enumeration(model: &Model, rule: impl Rule, guarantee: MomentGuarantee) {
    let (problem, transitions) = (model.problem(), model.problem().transitions());
    let (mut mean_theta, mut squared_errors, mut total) = ([0.0; 3], [0.0; 3], 0.0);
    for path in 0..transitions.len().pow(guarantee.steps as u32) {
        let mut learner = Learner::new(rule, Dense::vec(3).unwrap(), guarantee.create_options())
            .unwrap()
            .starting_at(&problem.initial_theta())
            .unwrap();
        let (mut probability, mut distribution) = (1.0, problem.start());
        for t in (0..guarantee.steps as u32)
            .map(|time| transitions[path / transitions.len().pow(time) % transitions.len()])
        {
            let (state, action, next) = (t.state as usize, t.action as usize, t.next as usize);
            let (mu, pi) = (
                problem.get_spec().behaviour[state][action],
                problem.get_spec().target[state][action],
            );
            let state_probability = if guarantee.sampling == Sampling::Iid {
                model.xi()[state]
            } else {
                distribution[state]
            };
            probability *= state_probability * mu * t.probability;
            distribution = if t.terminated {
                problem.start()
            } else {
                vec![f64::from(next == 0), f64::from(next == 1)]
            };
            let (phi, next_phi, discount) = (
                problem.features_of(state),
                problem.features_of(next),
                if t.terminated { 0.0 } else { 0.8 },
            );
            learner
                .step(
                    gtd_core::Transition::new(phi, t.reward, next_phi, discount)
                        .probabilities(pi, mu),
                )
                .unwrap();
        }
        let theta: Vec<_> = learner
            .mean_theta()
            .map_or_else(|| learner.theta().collect(), Iterator::collect);
        let errors = model.compute_errors_without_gap(&theta);
        for index in 0..3 {
            mean_theta[index] += probability * theta[index];
            squared_errors[index] += probability * errors[MEASURES[index]].powi(2);
        }
        total += probability;
    }
    assert!((total - 1.0).abs() < 1e-12);
    for (measure, squared_error) in MEASURES.into_iter().zip(squared_errors) {
        let (moments, bias) = (
            guarantee.get_moments(measure).unwrap(),
            model.compute_errors_without_gap(&mean_theta)[measure],
        );
        let is_equal = |actual: f64, expected: f64| (actual / expected - 1.0).abs() < 1e-12;
        assert!(
            is_equal(moments.compute_rms(), squared_error.sqrt()) && is_equal(moments.bias, bias),
            "{}: {guarantee:?}",
            rule.name()
        );
    }
}

#[test]
fn moments_equal_an_enumeration_of_all_sample_paths() {
    let model = build_tiny_model();
    for sampling in [Sampling::Iid, Sampling::Trajectory] {
        for (iterate, steps) in [
            (Iterate::Average, 1),
            (Iterate::Average, 5),
            (Iterate::Last, 4),
        ] {
            let settings = MomentSettings {
                sampling,
                iterate,
                alpha: Some(0.15),
                eta: Some(1.5),
                delta: 0.05,
            };
            for rule in Algorithm::ALL
                .into_iter()
                .filter(|rule| !rule.is_emphatic())
                .chain([parse_algorithm("tdrc:kappa=0.3")])
            {
                compare_with_enumeration(
                    &model,
                    rule,
                    Moment::new(&model, rule, settings)
                        .unwrap()
                        .guarantee(steps, &())
                        .unwrap(),
                );
            }
            for rule in [false, true].map(|has_midpoint| CustomRule {
                has_midpoint,
                is_clipped: false,
            }) {
                compare_with_enumeration(
                    &model,
                    rule,
                    Moment::new(&model, rule, settings)
                        .unwrap()
                        .guarantee(steps, &())
                        .unwrap(),
                );
            }
        }
    }
}

/// This checks the engine, the sampler and the rules against the recursion. Four Rooms and the random problem are too
/// large to square, and on the last two θ* is far from where the learner goes.
#[test]
fn observed_mean_squared_error_equals_the_prediction() {
    for (problem, algorithm, sampling, iterate, alpha) in [
        (
            "random-walk-off-policy",
            "gtd",
            Sampling::Iid,
            Iterate::Average,
            0.25,
        ),
        (
            "collision",
            "tdc",
            Sampling::Trajectory,
            Iterate::Last,
            0.02,
        ),
        ("collision", "gtd2-mp", Sampling::Iid, Iterate::Last, 0.05),
        ("boyan", "td", Sampling::Trajectory, Iterate::Average, 0.25),
        ("baird", "tdrc", Sampling::Trajectory, Iterate::Last, 0.002),
        (
            "four-rooms:task=4",
            "gtd2",
            Sampling::Trajectory,
            Iterate::Average,
            0.03,
        ),
        (
            "random:states=60,features=28",
            "gtd2",
            Sampling::Iid,
            Iterate::Average,
            0.125,
        ),
        (
            "tests/data/polynomial-features.json",
            "gtd2",
            Sampling::Iid,
            Iterate::Last,
            0.03,
        ),
        (
            "tests/data/slow-exit.json",
            "td",
            Sampling::Iid,
            Iterate::Last,
            0.03,
        ),
    ] {
        let (model, algorithm, steps) = (
            Model::load(problem).unwrap(),
            parse_algorithm(algorithm),
            3000,
        );
        let (algorithms, families, alpha) =
            (vec![algorithm], vec![BoundFamily::Moment], Some(alpha));
        let defaults = Verify::new(vec![model]);
        let request = Verify {
            algorithms,
            families,
            steps: vec![steps],
            runs: 3072,
            sampling,
            iterate,
            alpha,
            ..defaults
        };
        let check = request.run(&()).unwrap().checks.remove(0);
        for observed in &check.measures {
            // The delta method: an error e with deviation s has a square with deviation about 2es. The 95% quantile
            // stands for e, which allows for the skew.
            let (mean_square, predicted) = (
                observed.rms.powi(2),
                observed.predicted_rms.unwrap().powi(2),
            );
            let deviation = (mean_square - observed.mean.powi(2)).max(0.0).sqrt();
            let standard_error = 2.0 * observed.quantile * deviation / (check.runs as f64).sqrt();
            assert!(
                standard_error < 0.05 * predicted,
                "{problem}: too few runs to tell, {observed:?}"
            );
            assert!(
                (mean_square - predicted).abs() < 3.0 * standard_error + 1e-12 * predicted,
                "{problem}: {observed:?}"
            );
        }
    }
}

#[test]
fn gives_a_reason_and_no_number_outside_its_assumptions() {
    let (walk, baird, defaults) = (
        build_tiny_model(),
        Model::load("baird").unwrap(),
        MomentSettings::default(),
    );
    let gtd2 = Algorithm::Gtd2;
    let explain_options = |options| {
        get_reason(Moment::from_options(
            &walk,
            gtd2,
            options,
            Sampling::Iid,
            0.05,
        ))
    };
    let explain = |model: &Model, name, settings| {
        get_reason(
            Moment::new(model, parse_algorithm(name), settings)
                .and_then(|mut moment| moment.guarantee(10, &())),
        )
    };
    let on_trajectories = MomentSettings {
        sampling: Sampling::Trajectory,
        ..defaults
    };
    for (actual, expected) in [
        (
            explain_options(Options::new(0.1).lambda(0.5)),
            Assumption::NoTraces,
        ),
        (
            explain_options(Options::new(0.1).projected(9.0, f64::INFINITY)),
            Assumption::NoProjection,
        ),
        (
            explain_options(Options::new(Schedule::decaying(0.1, 9.0, 0.5))),
            Assumption::ConstantStepSizes,
        ),
        (explain(&walk, "etd", defaults), Assumption::Stateless),
        (
            explain(&Model::load("kolter").unwrap(), "td", on_trajectories),
            Assumption::TrajectoryWeights,
        ),
        (
            get_reason(Moment::new(
                &walk,
                CustomRule {
                    has_midpoint: false,
                    is_clipped: true,
                },
                defaults,
            )),
            Assumption::Affine,
        ),
    ] {
        assert_eq!(actual, expected.into());
    }
    // Ten steps are far too few to overflow.
    for settings in [defaults, on_trajectories] {
        assert_eq!(
            explain(
                &baird,
                "td",
                MomentSettings {
                    alpha: Some(1e-3),
                    ..settings
                }
            ),
            Reason::Unstable { alpha: 1e-3 }
        );
        assert!(matches!(
            explain(&baird, "td", settings),
            Reason::NoStableStep { .. }
        ));
    }
    for (problem, settings) in [
        ("random:states=400,features=300", defaults),
        ("random:states=300,features=8", on_trajectories),
    ] {
        assert!(matches!(
            explain(&Model::load(problem).unwrap(), "gtd2", settings),
            Reason::TooMuchWork { .. }
        ));
    }
}

/// With one state and ρ = 0 or 2, TD multiplies the error by 1 − αρ. Its mean square is 1 − 2α + 2α², so the
/// mean converges up to α = 2 but the second moment only up to α = 1.
#[test]
fn stability_has_its_closed_form_threshold() {
    let transitions = [0, 1].map(|action| Transition {
        reward: 1.0,
        ..Transition::new(0, action, 0, 1.0)
    });
    let (behaviour, target, transitions) = (
        vec![vec![0.5, 0.5]],
        vec![vec![1.0, 0.0]],
        TransitionSpec::List(transitions.into()),
    );
    let model = build_model(ProblemSpec {
        gamma: 0.0,
        behaviour,
        target,
        transitions,
        ..ProblemSpec::default()
    });
    let compute = |alpha| {
        Moment::from_options(
            &model,
            parse_algorithm("td"),
            Options::new(alpha),
            Sampling::Iid,
            0.05,
        )?
        .guarantee(100, &())
    };
    assert_eq!(
        get_reason(compute(1.001)),
        Reason::Unstable { alpha: 1.001 }
    );
    let rms = compute(0.999)
        .unwrap()
        .get_moments(Measure::ValueError)
        .unwrap()
        .compute_rms();
    assert!((rms / f64::powi(1.0 - 2.0 * 0.999 * 0.001, 50) - 1.0).abs() < 1e-12);
}

/// The bias and the variance of TD's last value error on a trajectory that never terminates, by a plain loop.
///
/// It measures θ from θ₁ = 0, so nothing cancels while θ is small.
fn step_td_moments(model: &Model, alpha: f64, step_count: u64) -> ErrorMoments {
    let problem = model.problem();
    let spec = problem.get_spec();
    let feature_count = problem.features();
    let size = feature_count + 1;
    // E[zzᵀ; state] for z = (θ, 1).
    let mut moments = vec![vec![vec![0.0; size]; size]; problem.states()];
    for (moment, probability) in moments.iter_mut().zip(problem.start()) {
        moment[feature_count][feature_count] = probability;
    }
    for _ in 0..step_count {
        let mut next_moments = vec![vec![vec![0.0; size]; size]; problem.states()];
        for transition in problem.transitions() {
            let [state, action, next] =
                [transition.state, transition.action, transition.next].map(|index| index as usize);
            let mu = spec.behaviour[state][action];
            let gain = alpha * spec.target[state][action] / mu;
            let phi = problem.features_of(state);
            let td_gradient = phi
                .iter()
                .zip(problem.features_of(next))
                .map(|(x, next)| spec.gamma * next - x);
            let td_gradient: Vec<_> = td_gradient.chain([transition.reward]).collect();
            let map: Vec<Vec<_>> = (0..size)
                .map(|i| {
                    (0..size)
                        .map(|j| {
                            f64::from(i == j) + gain * phi.get(i).unwrap_or(&0.0) * td_gradient[j]
                        })
                        .collect()
                })
                .collect();
            for (row, map_row) in next_moments[next].iter_mut().zip(&map) {
                let product: Vec<_> = moments[state]
                    .iter()
                    .map(|column| dot(map_row, column))
                    .collect();
                for (entry, other_row) in row.iter_mut().zip(&map) {
                    *entry += mu * transition.probability * dot(&product, other_row);
                }
            }
        }
        moments = next_moments;
    }
    let sum_states = |i: usize, j: usize| moments.iter().map(|moment| moment[i][j]).sum::<f64>();
    let total = sum_states(feature_count, feature_count);
    let mean: Vec<_> = (0..feature_count)
        .map(|i| sum_states(i, feature_count) / total)
        .collect();
    let c = model.c();
    let indices = (0..feature_count).flat_map(|i| (0..feature_count).map(move |j| (i, j)));
    ErrorMoments {
        bias: model.value_error(&mean),
        variance: indices
            .map(|(i, j)| c[i][j] * (sum_states(i, j) / total - mean[i] * mean[j]))
            .sum(),
    }
}

/// The chain is periodic, θ* is far away, and the variance is down to 1e-20 of the squared bias.
#[test]
fn a_tiny_variance_is_not_lost_to_rounding() {
    let model = Model::load("tests/data/tiny-step.json").unwrap();
    for (alpha, steps) in [
        (1e-11, 1_000),
        (1.1920929e-7, 1_000),
        (1e-7, 30_001),
        (1e-5, 30_001),
    ] {
        let settings = MomentSettings {
            sampling: Sampling::Trajectory,
            iterate: Iterate::Last,
            alpha: Some(alpha),
            ..MomentSettings::default()
        };
        let guarantee = Moment::new(&model, Algorithm::Td, settings)
            .unwrap()
            .guarantee(steps, &())
            .unwrap();
        let expected = step_td_moments(&model, alpha, steps);
        let margin = guarantee.get_bound(Measure::ValueError).unwrap() - expected.bias;
        let expected_margin = expected.compute_bound(0.05).unwrap() - expected.bias;
        assert!(
            (expected_margin..1.01 * expected_margin).contains(&margin),
            "alpha {alpha}: {margin:e}, expected {expected_margin:e}"
        );
    }
}

/// GTD's stable step sizes fall with the fourth power of the features' scale, which is 1e4 here.
#[test]
fn large_features_have_a_stable_step_size() {
    let model = Model::load("tests/data/large-features.json").unwrap();
    let mut moment = Moment::new(&model, Algorithm::Gtd, MomentSettings::default()).unwrap();
    let bound = moment
        .guarantee(1_000_000, &())
        .unwrap()
        .get_bound(Measure::Rmspbe)
        .unwrap();
    assert!(bound <= model.rmspbe(&model.problem().initial_theta()));
}
