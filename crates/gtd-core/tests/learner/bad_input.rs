//! Errors are typed, and leave the weights unchanged.

use gtd_core::{
    Algorithm, Dense, Error, Float, Gtd, Learner, Options, Reads, Rule, SimdPath, Sparse, Store,
};
use gtd_core::{DenseVec, Schedule, SparseVec, Td, Tdrc, Transition};

use crate::scenario::read_vectors;

/// After each error, a valid step must give exactly what it gives without the error.
fn assert_rejects_transitions<E: Copy, S: Reads<E> + Store<Float = f64> + Clone>(
    store: S,
    valid: &[E],
    invalid: &[(&[E], &str)],
) {
    let make_transition =
        |reward, discount| Transition::new(valid, reward, valid, discount).probabilities(0.6, 0.5);
    let valid_transition = make_transition(1.0, 0.9);
    let mut cases = vec![
        (
            make_transition(f64::NAN, 0.9),
            "reward must be finite, got NaN",
        ),
        (
            make_transition(f64::INFINITY, 0.9).probabilities(0.0, 0.5),
            "reward must be finite, got inf",
        ),
        (
            make_transition(1.0, 1.5),
            "discount must be between 0 and 1, got 1.5",
        ),
        (
            make_transition(1.0, f64::NAN),
            "discount must be between 0 and 1, got NaN",
        ),
        (
            valid_transition.probabilities(0.5, 0.0),
            "behaviour_probability must be finite and above 0, got 0",
        ),
        (
            valid_transition.probabilities(-0.5, -0.5),
            "behaviour_probability must be finite and above 0, got -0.5",
        ),
        (
            valid_transition.probabilities(0.5, f64::INFINITY),
            "behaviour_probability must be finite and above 0",
        ),
        (
            valid_transition.probabilities(-0.5, 0.5),
            "target_probability must be finite and at least 0, got -0.5",
        ),
        (
            valid_transition.probabilities(f64::INFINITY, 0.5),
            "target_probability must be finite and at least 0",
        ),
    ];
    for &(features, message) in invalid {
        cases.push((
            Transition::new(features, 1.0, valid, 0.9).probabilities(1.0, 1.0),
            message,
        ));
        cases.push((
            Transition::new(valid, 1.0, features, 0.9).probabilities(1.0, 1.0),
            message,
        ));
        cases.push((
            Transition::new(features, 1.0, valid, 0.0).probabilities(0.0, 1.0),
            message,
        ));
    }
    let ratio_cases = [
        (
            valid_transition.rho(-1.0),
            "rho must be finite and at least 0, got -1",
        ),
        (
            valid_transition.rho(f64::INFINITY),
            "rho must be finite and at least 0, got inf",
        ),
    ];
    let probability_cases = [
        (
            valid_transition.rho(1.0),
            "needs the target and behaviour probabilities",
        ),
        (
            valid_transition.probabilities(1.5, 0.5),
            "target_probability must be between 0 and 1, got 1.5",
        ),
    ];
    for (rule, path) in Algorithm::ALL
        .into_iter()
        .flat_map(|rule| SimdPath::available().map(move |path| (rule, path)))
    {
        let rule_cases = if rule.needs_probabilities() {
            &probability_cases
        } else {
            &ratio_cases
        };
        for lambda in [0.0, 0.9 * f64::from(rule.allows_traces())] {
            let options = Options::new(0.01)
                .lambda(lambda)
                .projected(5.0, 5.0)
                .averaged();
            let mut learner = Learner::new(rule, store.clone(), options)
                .unwrap()
                .on_path(path);
            let mut control = learner.clone();
            for (transition, message) in cases.iter().chain(rule_cases) {
                let error = learner.step(*transition).unwrap_err().to_string();
                assert!(
                    error.contains(message),
                    "{rule}: expected `{message}`, got `{error}`"
                );
                assert_eq!(learner.predict(valid), control.predict(valid));
                assert_eq!(
                    learner.step(valid_transition).unwrap(),
                    control.step(valid_transition).unwrap()
                );
                assert_eq!(read_vectors(&learner), read_vectors(&control));
            }
            for (features, message) in invalid {
                assert!(
                    learner
                        .predict(features)
                        .unwrap_err()
                        .to_string()
                        .contains(message)
                );
            }
        }
    }
}

#[test]
fn dense_learners_reject_invalid_transitions() {
    let (valid, mut with_nan, mut with_infinity) = ([0.5; 11], [0.5; 11], [0.5; 11]);
    (with_nan[2], with_infinity[10]) = (f64::NAN, f64::NEG_INFINITY);
    let invalid: [(&[f64], _); 4] = [
        (&with_nan, "entry 2 of"),
        (&with_infinity, "entry 10 of"),
        (&[0.5; 12], "features, got 12"),
        (&[], "features, got 0"),
    ];
    assert_rejects_transitions(Dense::vec(11).unwrap(), &valid, &invalid);
}

#[test]
fn sparse_learners_reject_invalid_transitions() {
    let invalid: [(&[(u32, f64)], _); 2] = [
        (&[(0, 1.0), (11, 1.0)], "below the feature count 11, got 11"),
        (&[(3, f64::NAN)], "entry 3 of"),
    ];
    assert_rejects_transitions(Sparse::vec(11).unwrap(), &[(1, 0.5), (4, 1.0)], &invalid);
}

#[test]
fn divergence_is_an_error_in_steps_and_in_later_predictions() {
    fn assert_diverges<E: Copy, T: Float, S: Reads<E> + Store<Float = T>>(
        rule: Algorithm,
        store: S,
        phi: &[E],
    ) {
        let (mut learner, one) = (
            Learner::new(rule, store, Options::new(50.0).averaged()).unwrap(),
            T::from_f64(1.0),
        );
        let error = (0..10_000).find_map(|_| {
            learner
                .step(Transition::terminal(phi, one).probabilities(one, one))
                .err()
        });
        assert_eq!(
            error,
            Some(Error::Diverged {
                steps: learner.steps()
            }),
            "{rule}"
        );
        assert!(
            read_vectors(&learner)
                .concat()
                .iter()
                .all(|weight| weight.is_finite()),
            "{rule}"
        );
        assert_eq!(learner.predict(phi).err(), error, "{rule}");
        // A step that changes nothing succeeds, and the weights are still meaningless.
        learner.set_step_sizes(0.0, 0.0).unwrap();
        learner
            .step(Transition::terminal(phi, one).probabilities(one, one))
            .unwrap();
        assert!(
            matches!(learner.predict(phi), Err(Error::Diverged { .. })),
            "{rule}"
        );
    }
    for rule in Algorithm::ALL {
        assert_diverges(rule, Dense::vec(2).unwrap(), &[1.0_f64, 2.0]);
        assert_diverges(rule, Dense::vec(2).unwrap(), &[1.0_f32, 2.0]);
        assert_diverges::<_, f64, _>(rule, Sparse::vec(2).unwrap(), &[0_u32, 1]);
        assert_diverges::<_, f32, _>(rule, Sparse::vec(2).unwrap(), &[0_u32, 1]);
    }
}

#[test]
fn predictions_resume_after_one_extreme_reward() {
    let mut learner = Learner::new(Td, Dense::vec(1).unwrap(), Options::new(0.5)).unwrap();
    assert_eq!(
        learner.step(Transition::terminal(&[1.0], 1e300)),
        Err(Error::Diverged { steps: 0 })
    );
    assert_eq!(learner.predict(&[1.0]), Err(Error::Diverged { steps: 0 }));
    learner.step(Transition::terminal(&[1.0], 1.0)).unwrap();
    assert_eq!(learner.predict(&[1.0]), Ok(0.5));
}

#[test]
fn rejects_invalid_settings_by_name() {
    let make_store = || DenseVec::<f64>::vec(2).unwrap();
    for (options, expected) in [
        (
            Options::new(f64::NAN),
            "the step size of theta must be finite and at least 0, got NaN",
        ),
        (
            Options::new(0.1).y_step(-1.0),
            "the step size of y must be finite and at least 0, got -1",
        ),
        (
            Options::new(Schedule::decaying(0.1, 0.0, 1.0)),
            "a schedule's delay must be finite and above 0, got 0",
        ),
        (
            Options::new(0.1).lambda(1.5),
            "lambda must be between 0 and 1, got 1.5",
        ),
        (
            Options::new(0.1).projected(1.0, 0.0),
            "the radius of y must be above 0, got 0",
        ),
        (
            Options::new(0.1).lambda(0.5),
            "gtd has no traces, so lambda must be 0",
        ),
    ] {
        assert_eq!(
            Learner::new(Gtd, make_store(), options)
                .unwrap_err()
                .to_string(),
            expected
        );
    }
    let error = Learner::new(Tdrc { kappa: -5.0 }, make_store(), Options::new(0.1)).unwrap_err();
    assert_eq!(
        error.to_string(),
        "kappa must be finite and at least 0, got -5"
    );
    let mut learner =
        Learner::new(Td, make_store(), Options::new(0.1).projected(1.0, 1.0)).unwrap();
    assert!(matches!(
        learner.set_step_sizes(0.1, f64::NAN),
        Err(Error::OutOfRange {
            name: "the step size of y",
            ..
        })
    ));
    assert!(matches!(
        learner.starting_at(&[1.0, 1.0]),
        Err(Error::OutOfRange { .. })
    ));
    assert!(matches!(
        Dense::slice(2, &mut [0.0; 13]),
        Err(Error::WrongLength { expected: 14, .. })
    ));
    assert!(DenseVec::<f64>::vec(0).is_err());
    assert!(SparseVec::<f64>::vec(usize::MAX).is_err());
}
