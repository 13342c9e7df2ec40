//! Models that are easy to compute wrongly: rare states, nearly dependent features, long episodes and large sizes.

use gtd_bounds::Method;
use gtd_sim::{
    Analysis, Error, FeatureSpec, Model, ModelError, Problem, ProblemSpec, Transition,
    TransitionSpec, builtin,
};
use gtd_testkit::{dot, is_close};

use crate::build_model;

fn load_case(name: &str) -> ProblemSpec {
    Problem::from_file(format!(
        "{}/tests/data/{name}.json",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
    .get_spec()
    .clone()
}

fn replace_features(
    spec: ProblemSpec,
    feature_count: usize,
    compute_feature: impl Fn(usize, usize) -> f64,
) -> ProblemSpec {
    let build_row = |state| {
        (0..feature_count)
            .map(|j| compute_feature(state, j))
            .collect()
    };
    ProblemSpec {
        features: FeatureSpec::Rows((0..spec.behaviour.len()).map(build_row).collect()),
        ..spec
    }
}

fn compute_fixed_point_values(model: &Model) -> Vec<f64> {
    let problem = model.problem();
    (0..problem.states())
        .map(|state| dot(problem.features_of(state), model.theta_star().unwrap()))
        .collect()
}

fn list_values(model: &Model) -> Vec<f64> {
    model.value().into_iter().flatten().collect()
}

fn get_model_error(spec: ProblemSpec) -> ModelError {
    match Model::new(Problem::new(spec).unwrap()) {
        Err(Error::Model(error)) => error,
        other => panic!(
            "expected a model error, got {:?}",
            other.map(|model| model.summarize())
        ),
    }
}

/// The largest violation of V = r + γPV, from the problem's own transitions.
fn compute_bellman_residual(model: &Model) -> f64 {
    let (problem, value) = (model.problem(), list_values(model));
    let mut residuals = value.clone();
    for t in problem.transitions() {
        let next_value = if t.terminated {
            0.0
        } else {
            problem.gamma() * value[t.next as usize]
        };
        let probability =
            problem.get_spec().target[t.state as usize][t.action as usize] * t.probability;
        residuals[t.state as usize] -= probability * (t.reward + next_value);
    }
    residuals
        .into_iter()
        .fold(0.0, |max, residual| residual.abs().max(max))
}

#[test]
fn solves_river_swim_in_any_basis_despite_rare_states() {
    let tabular = load_case("river-swim-25");
    let cumulative = replace_features(tabular.clone(), 25, |state, j| f64::from(j >= state));
    let redundant = replace_features(tabular.clone(), 26, |state, j| {
        f64::from(j == state || j == 25)
    });
    for spec in [tabular, cumulative, redundant] {
        let model = build_model(spec);
        let values = compute_fixed_point_values(&model);
        assert!(
            model.xi()[24] < 1e-11 && model.rank() == 25 && (values[0] - 4.431).abs() < 5e-4,
            "{values:?}"
        );
        assert!(
            is_close(&values, &list_values(&model), 1e-9)
                && model.rmspbe(model.theta_star().unwrap()) < 1e-9
        );
    }
}

/// Two bases of one span have the same fixed point. Indicators of pairs of states have a diagonal C.
#[test]
fn dense_features_on_rare_states_give_the_fixed_point_of_their_span() {
    let indicators = build_model(replace_features(
        load_case("river-swim-25"),
        13,
        |state, j| f64::from(j == state / 2),
    ));
    let dense = build_model(replace_features(
        load_case("river-swim-25"),
        13,
        |state, j| 1.0 + f64::from(j >= state / 2),
    ));
    assert!(is_close(
        &compute_fixed_point_values(&dense),
        &compute_fixed_point_values(&indicators),
        1e-8
    ));
    assert!((dense.rmspbe(&[0.0; 13]) / indicators.rmspbe(&[0.0; 13]) - 1.0).abs() < 1e-9);
}

#[test]
fn monomials_give_the_model_of_chebyshev_polynomials_or_are_rejected() {
    let spec = load_case("polynomial-features");
    let chebyshev = |state: usize, j: usize| (j as f64 * (state as f64 / 25.0 - 1.0).acos()).cos();
    let expected = build_model(replace_features(spec.clone(), 11, chebyshev));
    let unscaled = replace_features(spec.clone(), 11, |state, j| (state as f64).powi(j as i32));
    for model in [spec.clone(), unscaled].map(build_model) {
        assert!(model.rank() == 11 && (model.approximation_error() - 0.141).abs() < 5e-4);
        assert!(is_close(
            &compute_fixed_point_values(&model),
            &compute_fixed_point_values(&expected),
            1e-6
        ));
    }
    let degree_20 = replace_features(spec, 21, |state, j| (state as f64 / 50.0).powi(j as i32));
    assert!(matches!(
        get_model_error(degree_20),
        ModelError::IllConditionedFeatures { .. }
    ));
}

#[test]
fn computes_the_value_of_episodes_of_1e19_steps() {
    let model = build_model(load_case("slow-exit"));
    assert!(
        (model.start_value() / 1.52e19 - 1.0).abs() < 5e-3,
        "{}",
        model.start_value()
    );
    assert!(is_close(
        model.theta_star().unwrap(),
        &list_values(&model),
        1e-12
    ));
}

#[test]
fn rejects_a_value_or_a_fixed_point_that_rounding_error_would_decide() {
    // Rewards of +1 and −1 alternate for 1e13 steps.
    let moves = [(0, 1.0), (1, -1.0)].map(|(state, reward)| Transition {
        reward,
        ..Transition::new(state, 0, 1 - state, 1.0)
    });
    let (policy, transitions) = (vec![vec![1.0]; 2], TransitionSpec::List(moves.into()));
    let cycle = ProblemSpec {
        behaviour: policy.clone(),
        target: policy,
        transitions,
        ..ProblemSpec::default()
    };
    let error = get_model_error(ProblemSpec {
        gamma: 1.0 - 1e-13,
        ..cycle
    });
    assert!(
        matches!(error, ModelError::IllConditionedValue { .. }),
        "{error}"
    );

    let spec = ProblemSpec {
        gamma: 1.0 - 1e-11,
        ..builtin::random(6, 2, 3, 2, 0)
    };
    let error = get_model_error(spec);
    assert!(
        matches!(error, ModelError::IllConditionedFixedPoint { .. }),
        "{error}"
    );
}

#[test]
fn solves_random_problem_with_20_000_states() {
    let model = build_model(ProblemSpec {
        gamma: 0.99,
        ..builtin::random(20_000, 4, 3, 4, 0)
    });
    assert!(compute_bellman_residual(&model) < 1e-10);
    let mut inflows = vec![0.0; 20_000];
    model.problem().transitions().iter().for_each(|t| {
        inflows[t.next as usize] += model.xi()[t.state as usize] * t.probability / 4.0
    });
    assert!(is_close(&inflows, model.xi(), 1e-11));
}

/// Tabular features take the sparse solvers. Negating them changes no constant, and takes the dense ones.
#[test]
fn sparse_and_dense_solvers_give_the_same_constants() {
    let corridor = builtin::random_walk(300, 0.95, 0.6, FeatureSpec::Tabular);
    for spec in [corridor, builtin::random(900, 3, 4, 0, 1)] {
        let negated = replace_features(spec.clone(), spec.behaviour.len(), |state, j| {
            -f64::from(state == j)
        });
        let [sparse, dense] = [spec, negated].map(|spec| {
            let model = build_model(spec);
            assert!(compute_bellman_residual(&model) < 1e-11);
            let analysis = Analysis::new(&model).unwrap();
            let conditioning = analysis
                .sound(Method::Gtd2, 0.05)
                .geometry
                .conditioning
                .unwrap();
            let sigma_ama = analysis
                .published(Method::Gtd2, 0.05)
                .value_constants
                .unwrap()
                .sigma_ama;
            [conditioning.sigma_waw, conditioning.sigma_aw, sigma_ama]
        });
        assert!(
            sparse
                .iter()
                .zip(dense)
                .all(|(sparse, dense)| (sparse / dense - 1.0).abs() < 1e-8),
            "{sparse:?} {dense:?}"
        );
    }
}
