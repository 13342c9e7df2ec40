//! Invalid and degenerate problems, and their models.

use gtd_bounds::{Assumption, Family, Method};
use gtd_sim::verify::{Verdict, Verify};
use gtd_sim::{
    Analysis, BoundFamily, FeatureSpec, Model, Problem, ProblemSpec, Sampling, Transition,
    TransitionSpec, builtin,
};
use gtd_testkit::is_close;

use crate::build_model;

/// A Markov chain with one action, tabular features and a reward of 1.
fn build_chain(rows: &[&[f64]]) -> ProblemSpec {
    let moves = rows.iter().enumerate().flat_map(|(state, row)| {
        row.iter().enumerate().map(move |(next, &p)| Transition {
            reward: 1.0,
            ..Transition::new(state, 0, next, p)
        })
    });
    let (policy, transitions) = (
        vec![vec![1.0]; rows.len()],
        TransitionSpec::List(moves.collect()),
    );
    ProblemSpec {
        gamma: 0.5,
        behaviour: policy.clone(),
        target: policy,
        transitions,
        ..ProblemSpec::default()
    }
}

fn get_transitions(spec: &mut ProblemSpec) -> &mut Vec<Transition> {
    let TransitionSpec::List(list) = &mut spec.transitions else {
        panic!("expected a list")
    };
    list
}

fn get_features(spec: &mut ProblemSpec) -> &mut Vec<Vec<f64>> {
    let FeatureSpec::Rows(rows) = &mut spec.features else {
        panic!("expected a list")
    };
    rows
}

fn build_walk() -> ProblemSpec {
    builtin::random_walk(5, 0.9, 0.6, builtin::dependent_features(5))
}

fn modify_spec(mut spec: ProblemSpec, change: impl FnOnce(&mut ProblemSpec)) -> ProblemSpec {
    change(&mut spec);
    spec
}

#[test]
fn rounded_probabilities_are_normalised() {
    for spec in [
        build_chain(&[[0.1; 10].as_slice(); 10]),
        build_chain(&[[0.333333; 3].as_slice(); 3]),
        build_chain(&[[0.1429; 7].as_slice(); 7]),
    ] {
        assert!((build_model(spec).start_value() - 2.0).abs() < 1e-14);
    }
}

#[test]
fn rejects_invalid_problems_and_names_the_field() {
    let nonterminating = ProblemSpec {
        gamma: 1.0,
        ..build_chain(&[&[1.0]])
    };
    for (spec, fragments) in [
        (
            build_chain(&[&[0.0, 1.0, 0.0], &[0.45, 0.9, 0.45], &[0.0, 1.0, 0.0]]),
            ["state 1", "sum to 1.8"],
        ),
        (
            modify_spec(build_walk(), |spec| spec.behaviour[2] = vec![1.0, 0.0]),
            ["state 2", "action 1, which the behaviour"],
        ),
        (nonterminating, ["gamma is 1", "never terminate"]),
        (
            modify_spec(build_walk(), |spec| get_features(spec)[3][1] = f64::NAN),
            ["features[3][1]", "NaN"],
        ),
        (
            modify_spec(build_walk(), |spec| {
                get_transitions(spec)[4].reward = f64::INFINITY
            }),
            ["transitions[4].reward", "inf"],
        ),
        (
            modify_spec(build_walk(), |spec| get_features(spec)[3].push(1.0)),
            ["features[3]", "expected 3 values"],
        ),
        (
            modify_spec(build_walk(), |spec| get_transitions(spec)[4].next = 5),
            ["transitions[4]", "next is 5, but must be below 5"],
        ),
        (
            modify_spec(build_walk(), |spec| spec.target[1] = vec![1.5, -0.5]),
            ["state 1", "negative"],
        ),
        (
            modify_spec(build_walk(), |spec| _ = get_transitions(spec).remove(0)),
            ["state 0", "action 0 can be taken"],
        ),
        (
            modify_spec(build_walk(), |spec| {
                *get_features(spec) = vec![vec![0.0]; 5]
            }),
            ["every feature", "zero"],
        ),
        (
            modify_spec(build_walk(), |spec| spec.target[1].clear()),
            ["state 1", "sum to 0"],
        ),
        (
            modify_spec(build_walk(), |spec| spec.gamma = 1.1),
            ["gamma is 1.1", "between 0 and 1"],
        ),
    ] {
        let message = Problem::new(spec)
            .and_then(Model::new)
            .unwrap_err()
            .to_string();
        assert!(
            fragments
                .iter()
                .all(|fragments| message.contains(fragments)),
            "{message}"
        );
    }
}

#[test]
fn periodic_and_reducible_chains_have_their_long_run_weights() {
    let periodic = build_model(build_chain(&[
        &[0.0, 1.0, 0.0],
        &[0.5, 0.0, 0.5],
        &[0.0, 1.0, 0.0],
    ]));
    assert!(is_close(periodic.xi(), &[0.25, 0.5, 0.25], 1e-14));
    let forked = build_chain(&[
        &[0.2, 0.2, 0.6, 0.0],
        &[0.0, 1.0, 0.0, 0.0],
        &[0.0, 0.0, 0.0, 1.0],
        &[0.0, 0.0, 1.0, 0.0],
    ]);
    let from = |start: [f64; 4]| {
        build_model(ProblemSpec {
            start: Some(start.into()),
            ..forked.clone()
        })
    };
    assert!(is_close(
        from([1.0, 0.0, 0.0, 0.0]).xi(),
        &[0.0, 0.25, 0.375, 0.375],
        1e-14
    ));
    assert!(is_close(
        from([0.0, 0.9, 0.1, 0.0]).xi(),
        &[0.0, 0.9, 0.05, 0.05],
        1e-14
    ));
    let warnings = [Sampling::Iid, Sampling::Trajectory]
        .map(|sampling| from([1.0, 0.0, 0.0, 0.0]).list_warnings(sampling).len());
    assert_eq!(
        (warnings, periodic.list_warnings(Sampling::Trajectory).len()),
        ([1, 2], 0)
    );
}

/// A gambler's ruin: from the middle, the expected visits form a triangle and the value is linear.
#[test]
fn a_long_corridor_has_its_closed_form() {
    let spec = builtin::random_walk(999, 1.0, 0.5, FeatureSpec::Rows(vec![vec![1.0]; 999]));
    let (model, positions) = (build_model(spec), || (1..=999).map(f64::from));
    let weights: Vec<_> = positions().map(|x| x.min(1000.0 - x) / 250_000.0).collect();
    let values: Vec<_> = positions().map(|x| x / 500.0 - 1.0).collect();
    assert!(is_close(model.xi(), &weights, 1e-10));
    assert!(is_close(
        &model.value().into_iter().flatten().collect::<Vec<_>>(),
        &values,
        1e-10
    ));
}

#[test]
fn ignores_rewards_after_termination_and_unreachable_rows() {
    let mut spec = ProblemSpec {
        start: Some(vec![1.0, 0.0]),
        ..build_chain(&[&[0.0, 1.0], &[0.0, 7.0]])
    };
    get_transitions(&mut spec)[1].terminated = true;
    spec.behaviour[1].clear();
    let model = build_model(spec);
    assert_eq!(
        (model.value(), model.xi()),
        (vec![Some(1.0), None], [1.0, 0.0].as_slice())
    );
}

fn list_sound_verdicts(model: Model) -> Vec<(Verdict, bool)> {
    let verify = Verify {
        families: vec![BoundFamily::Sound],
        steps: vec![300_000],
        runs: 96,
        ..Verify::new(vec![model])
    };
    verify
        .run(&())
        .unwrap()
        .checks
        .iter()
        .map(|check| (check.verdict, check.informative))
        .collect()
}

#[test]
fn redundant_features_and_changes_of_scale_change_nothing() {
    let original = build_model(build_walk());
    let redundant = |spec: &mut _| {
        get_features(spec)
            .iter_mut()
            .for_each(|row| row.extend([row[0], 0.0, row[1] - row[2]]))
    };
    let large = |spec: &mut _| {
        get_features(spec)
            .iter_mut()
            .flatten()
            .for_each(|x| *x *= 1e6)
    };
    let uneven = |spec: &mut _| get_features(spec).iter_mut().for_each(|row| row[1] *= 1e7);
    let model = build_model(modify_spec(modify_spec(build_walk(), uneven), |spec| {
        get_features(spec)
            .iter_mut()
            .for_each(|row| row.push(row[0]))
    }));
    assert!(
        model.rank() == 3
            && (model.fixed_point_error().unwrap() / original.fixed_point_error().unwrap() - 1.0)
                .abs()
                < 1e-9
    );
    let small = |spec: &mut _| {
        get_transitions(spec)
            .iter_mut()
            .for_each(|transition| transition.reward *= 1e-6)
    };
    for (spec, scale) in [
        (modify_spec(build_walk(), redundant), 1.0),
        (modify_spec(build_walk(), large), 1.0),
        (modify_spec(build_walk(), small), 1e-6),
    ] {
        let model = build_model(spec);
        assert_eq!(model.rank(), 3);
        assert!(
            (model.fixed_point_error().unwrap() / original.fixed_point_error().unwrap() / scale
                - 1.0)
                .abs()
                < 1e-9
        );
        assert_eq!(list_sound_verdicts(model), [(Verdict::Confirmed, true); 3]);
    }
}

/// With φ = (1, 2) and a weight w on the first, A = w(1 − 2γ) + 4(1 − w)(1 − γ) vanishes here, while b does not.
#[test]
fn without_a_fixed_point_only_the_gap_has_a_bound() {
    for (gamma, weight) in [(2.0 / 3.0, 0.8), (0.5, 1.0)] {
        let (features, state_weights) = (
            FeatureSpec::Rows(vec![vec![1.0], vec![2.0]]),
            Some(vec![weight, 1.0 - weight]),
        );
        let model = build_model(ProblemSpec {
            gamma,
            features,
            state_weights,
            ..build_chain(&[&[0.0, 1.0], &[0.0, 1.0]])
        });
        let guarantee = Analysis::new(&model)
            .unwrap()
            .sound(Method::Gtd2, 0.05)
            .guarantee(1e6)
            .unwrap();
        assert_eq!(model.theta_star(), None);
        assert_eq!(
            [guarantee.residual, guarantee.rmspbe, guarantee.value_error],
            [Err(Assumption::FixedPoint.into()); 3]
        );
        assert!(
            list_sound_verdicts(model)
                .iter()
                .all(|&(verdict, _)| verdict == Verdict::Confirmed)
        );
    }
}

#[test]
fn rejects_sizes_past_the_limits_before_allocating() {
    for name in [
        "random:states=1000000000000",
        "random:features=9999999999",
        "random:states=20000,actions=1000",
    ] {
        assert!(
            matches!(Problem::load(name), Err(gtd_sim::Error::TooLarge { .. })),
            "{name}"
        );
    }
}

/// The Bellman error is computed here from the transitions, at the fixed point of the model of the earlier features.
#[test]
fn each_bebf_feature_is_the_bellman_error_of_the_earlier_ones() {
    let problem = Problem::load("chain-50-bebf").unwrap();
    let spec = problem.get_spec();
    let rows: Vec<_> = (0..50).map(|state| problem.features_of(state)).collect();
    assert_eq!(problem.features(), 10);
    let mut values = vec![0.0; 50];
    for index in 0..10 {
        let mut errors: Vec<f64> = values.iter().map(|value| -value).collect();
        for transition in problem.transitions() {
            let state = transition.state as usize;
            let probability =
                spec.target[state][transition.action as usize] * transition.probability;
            errors[state] +=
                probability * (transition.reward + 0.9 * values[transition.next as usize]);
        }
        let norm = gtd_testkit::dot(&errors, &errors).sqrt();
        let scaled_feature: Vec<_> = rows.iter().map(|row| norm * row[index]).collect();
        assert!(
            gtd_testkit::is_close(&scaled_feature, &errors, 1e-10),
            "feature {index}"
        );
        let features = FeatureSpec::Rows(rows.iter().map(|row| row[..=index].to_vec()).collect());
        values = build_model(ProblemSpec {
            features,
            ..spec.clone()
        })
        .describe()
        .fixed_point_value
        .unwrap();
    }
}
