//! Every store, number type and SIMD path against the reference implementation.

use gtd_core::{
    Algorithm, Dense, Float, Gtd, Gtd2, Gtd2Mp, Learner, Reads, Rule, SimdPath, Sparse, Store,
};
use gtd_core::{DenseArray, Etd, GtdMp, SparseArray, Td, Tdc};
use gtd_testkit::{ReferenceLearner, dot, is_close, make_seeded_config};
use proptest::prelude::*;

use crate::scenario::{Scenario, generate_scenarios, read_vectors};

/// The run spans several flushes and rescales. It changes the step sizes and compares the weights at odd and at even
/// step counts, because the dense store sums iterates in pairs.
fn assert_matches_reference<E, T: Float, S: Reads<E> + Store<Float = T>>(
    scenario: &Scenario,
    (rule, store, path): (impl Rule, S, SimdPath),
    encode: impl Fn(&[(usize, f64)]) -> Vec<E>,
    tolerance: f64,
) {
    let initial_theta = [(0, 0.5 * scenario.radius_theta.min(1.0))];
    let reference = ReferenceLearner::new(
        &scenario.rule.to_string(),
        scenario.lambda,
        &scenario.densify_entries(&initial_theta),
    );
    let mut reference = reference.projected(scenario.radius_theta, scenario.radius_y);
    let learner = Learner::new(rule, store, scenario.make_options())
        .unwrap()
        .on_path(path);
    let (mut learner, mut factor) = (
        learner
            .starting_at(&scenario.densify_entries(&initial_theta))
            .unwrap(),
        1.0,
    );
    for (step, row) in scenario.sample_rows(1202).iter().enumerate() {
        if let Some(&(_, new_factor)) = [(701, 0.5), (801, 0.0), (810, 1.25)]
            .iter()
            .find(|change| change.0 == step)
        {
            let (theta, y) = scenario.make_schedules(new_factor);
            learner.set_step_sizes(theta, y).unwrap();
            factor = new_factor;
        }
        let expected = scenario.apply_to_reference(&mut reference, row, step, factor);
        let td_error = row.apply_to_learner(&mut learner, &encode);
        assert!(
            (td_error - expected).abs() <= tolerance * (10.0 + expected.abs()),
            "TD error {step} on {path}"
        );
        if [2, 3, 600, 1200, 1201].contains(&step) {
            let (mean_theta, mean_y) = (reference.compute_mean_theta(), reference.compute_mean_y());
            let (actual, expected) = (
                read_vectors(&learner),
                [&reference.theta, &reference.y, &mean_theta, &mean_y],
            );
            for (index, expected) in expected.into_iter().enumerate() {
                let actual = &actual[index];
                assert!(
                    is_close(actual, expected, tolerance),
                    "vector {index}, step {step}, {path}: {actual:?} {expected:?}"
                );
            }
            let error = learner.predict(&encode(&row.phi)).unwrap().into()
                - dot(&scenario.densify_entries(&row.phi), &mean_theta);
            assert!(error.abs() <= 10.0 * tolerance * dot(&mean_theta, &mean_theta).sqrt());
        }
    }
}

fn check_dense<T: Float>(scenario: &Scenario, rule: impl Rule, path: SimdPath, tolerance: f64) {
    let encode = |entries: &[_]| scenario.densify_entries::<T>(entries);
    assert_matches_reference(
        scenario,
        (rule, Dense::vec(scenario.feature_count).unwrap(), path),
        encode,
        tolerance,
    );
}

fn check_sparse<T: Float>(scenario: &Scenario, rule: impl Rule, tolerance: f64) {
    let encode = |entries: &[(usize, f64)]| {
        entries
            .iter()
            .map(|&(j, x)| (j as u32, T::from_f64(x)))
            .collect()
    };
    let store = Sparse::vec(scenario.feature_count).unwrap();
    assert_matches_reference(scenario, (rule, store, SimdPath::best()), encode, tolerance);
}

/// The sparse trace drops entries below 1e-8 of its largest.
fn get_sparse_tolerance(scenario: &Scenario) -> f64 {
    if scenario.lambda > 0.0 { 1e-7 } else { 1e-10 }
}

proptest! {
    #![proptest_config(make_seeded_config(200))]

    #[test]
    fn dense_learners_match_the_reference_on_every_path(scenario in generate_scenarios()) {
        for path in SimdPath::available() {
            check_dense::<f64>(&scenario, scenario.rule, path, 1e-10);
            check_dense::<f32>(&scenario, scenario.rule, path, 1e-3);
        }
    }

    #[test]
    fn sparse_learners_match_the_reference(scenario in generate_scenarios()) {
        check_sparse::<f64>(&scenario, scenario.rule, get_sparse_tolerance(&scenario));
        check_sparse::<f32>(&scenario, scenario.rule, 1e-3);
    }

    /// A rule's own type lets the stores skip terms that `Algorithm` does not.
    #[test]
    fn rule_types_match_the_reference(scenario in generate_scenarios()) {
        fn check_stores(scenario: &Scenario, rule: impl Rule) {
            check_dense::<f64>(scenario, rule, SimdPath::best(), 1e-10);
            check_sparse::<f64>(scenario, rule, get_sparse_tolerance(scenario));
        }
        match scenario.rule {
            Algorithm::Gtd => check_stores(&scenario, Gtd),
            Algorithm::GtdMp => check_stores(&scenario, GtdMp),
            Algorithm::Gtd2 => check_stores(&scenario, Gtd2),
            Algorithm::Gtd2Mp => check_stores(&scenario, Gtd2Mp),
            Algorithm::Td => check_stores(&scenario, Td),
            Algorithm::Tdc => check_stores(&scenario, Tdc),
            Algorithm::Tdrc(rule) => check_stores(&scenario, rule),
            Algorithm::Etd => check_stores(&scenario, Etd),
            // The others have the constants of `Td`. The dense batch tests run each rule as its own type.
            rule => check_stores(&scenario, rule),
        }
    }

    #[test]
    fn arrays_and_slices_match_the_reference(scenario in generate_scenarios()) {
        let scenario = Scenario { rule: Algorithm::Gtd2, feature_count: 19, ..scenario };
        let (path, tolerance, mut buffer) = (SimdPath::best(), get_sparse_tolerance(&scenario), [f64::NAN; 11 * 19]);
        let densify = |entries: &[_]| scenario.densify_entries(entries);
        assert_matches_reference(&scenario, (Gtd2, DenseArray::<f64, 19>::array(), path), densify, 1e-10);
        let store = Dense::slice(19, &mut buffer[..7 * 19]).unwrap();
        assert_matches_reference(&scenario, (Gtd2, store, path), densify, 1e-10);
        assert_matches_reference(&scenario, (Gtd2, SparseArray::<f64, 19>::array(), path), <[_]>::to_vec, tolerance);
        let store = Sparse::slice(19, &mut buffer).unwrap();
        assert_matches_reference(&scenario, (Gtd2, store, path), <[_]>::to_vec, tolerance);
    }
}

#[test]
fn learner_has_the_documented_size() {
    assert!(size_of::<Learner<Algorithm, DenseArray<f32, 16>>>() <= 7 * 16 * 4 + 512);
    assert!(size_of::<Learner<Algorithm, DenseArray<f64, 101>>>() <= 7 * 101 * 8 + 512);
    assert!(size_of::<Learner<Algorithm, SparseArray<f64, 101>>>() <= 11 * 101 * 8 + 512);
}
