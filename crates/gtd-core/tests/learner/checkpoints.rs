//! Resuming is exact, and a checkpoint that does not match is rejected.

use gtd_core::{Algorithm, DenseVec, Error, Td, Tdc, Transition};
use gtd_core::{
    Checkpoint, CheckpointError, Dense, Float, Gtd2, Learner, Options, Reads, Sparse, Store,
};
use gtd_testkit::make_seeded_config;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::scenario::{Scenario, generate_scenarios};

fn assert_resumes_exactly<E, T: Float, S: Reads<E> + Store<Float = T> + Clone>(
    scenario: &Scenario,
    store: S,
    checkpoint_step: usize,
    encode: impl Fn(&[(usize, f64)]) -> Vec<E>,
) {
    let (mut uninterrupted, rows) = (
        Learner::new(scenario.rule, store, scenario.make_options()).unwrap(),
        scenario.sample_rows(1100),
    );
    let mut resumed = uninterrupted.clone();
    rows[..checkpoint_step]
        .iter()
        .for_each(|row| _ = row.apply_to_learner(&mut uninterrupted, &encode));
    let (theta, y) = scenario.make_schedules(if checkpoint_step.is_multiple_of(3) {
        0.5
    } else {
        1.0
    });
    uninterrupted.set_step_sizes(theta, y).unwrap();
    resumed
        .restore(
            &serde_json::from_str(&serde_json::to_string(&uninterrupted.checkpoint()).unwrap())
                .unwrap(),
        )
        .unwrap();
    for row in &rows[checkpoint_step..] {
        assert_eq!(
            row.apply_to_learner(&mut resumed, &encode).to_bits(),
            row.apply_to_learner(&mut uninterrupted, &encode).to_bits()
        );
    }
    assert_eq!(resumed.checkpoint(), uninterrupted.checkpoint());
}

proptest! {
    #![proptest_config(make_seeded_config(60))]

    #[test]
    fn resumed_run_is_bit_identical(scenario in generate_scenarios(), checkpoint_step in 0..1000_usize) {
        let count = scenario.feature_count;
        let densify = |entries: &[_]| scenario.densify_entries::<f64>(entries);
        assert_resumes_exactly(&scenario, Dense::vec(count).unwrap(), checkpoint_step, densify);
        assert_resumes_exactly(&scenario, Sparse::vec(count).unwrap(), checkpoint_step, <[_]>::to_vec);
        assert_resumes_exactly(&scenario, Sparse::vec(count).unwrap(), checkpoint_step, |entries| {
            entries.iter().map(|&(index, value)| (index as u32, value as f32)).collect()
        });
    }
}

fn make_options() -> Options {
    Options::new(0.5).lambda(0.5).averaged()
}

/// Two steps of GTD2 that have a closed form. Every number is a short binary fraction.
fn assert_restores_two_steps<E, S: Reads<E> + Store<Float = f64>>(
    saved: &Value,
    store: S,
    first: &[E],
) {
    let mut learner = Learner::new(Gtd2, store, make_options()).unwrap();
    learner
        .restore(&serde_json::from_value(saved.clone()).unwrap())
        .unwrap();
    assert!(learner.theta().eq([0.25, -0.078125]) && learner.y().eq([0.875, 0.0]));
    assert!(learner.mean_y().unwrap().eq([0.25, 0.0]) && learner.steps() == 2);
    // The trace is (1.25, 0), so the next one is (1.3125, 0).
    assert_eq!(learner.step(Transition::terminal(first, 1.25)), Ok(1.0));
    assert!(learner.y().eq([1.09375, 0.0]));
}

fn load_format_1_checkpoints() -> Value {
    serde_json::from_str(include_str!("../data/checkpoints-format-1.json")).unwrap()
}

#[test]
fn restores_format_1_checkpoints() {
    assert_restores_two_steps(
        &load_format_1_checkpoints()["dense"],
        Dense::vec(2).unwrap(),
        &[1.0, 0.0],
    );
    assert_restores_two_steps(
        &load_format_1_checkpoints()["sparse"],
        Sparse::vec(2).unwrap(),
        &[0_u32],
    );
}

#[test]
fn rejects_damaged_or_mismatched_checkpoints() {
    let make_store = DenseVec::<f64>::vec;
    let mut learner = Learner::new(Gtd2, make_store(2).unwrap(), make_options()).unwrap();
    let (before, saved) = (
        learner.checkpoint(),
        load_format_1_checkpoints()["dense"].clone(),
    );
    let mut restore_mutated = |change: &dyn Fn(&mut Value)| {
        let mut changed = saved.clone();
        change(&mut changed);
        learner
            .restore(&serde_json::from_value(changed).unwrap())
            .unwrap_err()
    };
    assert_eq!(
        restore_mutated(&|saved| saved["version"] = json!(3)),
        CheckpointError::Version(3)
    );
    assert_eq!(
        restore_mutated(&|saved| drop(saved["state"].as_array_mut().unwrap().pop())),
        CheckpointError::Damaged
    );
    for (position, word) in saved["state"].as_array().unwrap().iter().enumerate() {
        let flipped = json!(word.as_u64().unwrap() ^ (1 << (position * 3)));
        assert_eq!(
            restore_mutated(&|saved| saved["state"][position] = flipped.clone()),
            CheckpointError::Damaged
        );
    }
    assert!(matches!(
        restore_mutated(&|saved| *saved = load_format_1_checkpoints()["sparse"].clone()),
        CheckpointError::OtherLearner { .. }
    ));
    assert_eq!(learner.checkpoint(), before);

    let saved: Checkpoint = serde_json::from_value(saved).unwrap();
    let is_other_learner = |result| matches!(result, Err(CheckpointError::OtherLearner { .. }));
    assert!(is_other_learner(
        Learner::new(Tdc, make_store(2).unwrap(), make_options())
            .unwrap()
            .restore(&saved)
    ));
    assert!(is_other_learner(
        Learner::new(Gtd2, make_store(3).unwrap(), make_options())
            .unwrap()
            .restore(&saved)
    ));
    let mut other_options =
        Learner::new(Gtd2, make_store(2).unwrap(), make_options().lambda(0.4)).unwrap();
    assert_eq!(
        other_options.restore(&saved),
        Err(CheckpointError::OtherOptions)
    );
}

#[test]
fn rule_parameters_distinguish_checkpoints() {
    let make_learner = |rule: &str| {
        Learner::new(
            rule.parse::<Algorithm>().unwrap(),
            DenseVec::<f64>::vec(2).unwrap(),
            make_options(),
        )
        .unwrap()
    };
    for (saved, other) in [
        ("tdrc", "tdrc:kappa=0.5"),
        ("etd", "etd:beta=0"),
        ("etd:beta=0.5", "etd:beta=0"),
    ] {
        let checkpoint = make_learner(saved).checkpoint();
        assert!(
            make_learner(saved).restore(&checkpoint).is_ok()
                && make_learner(other).restore(&checkpoint).is_err()
        );
    }
}

#[test]
fn checkpoint_preserves_divergence_and_its_error_converts() -> Result<(), Error> {
    let mut learner = Learner::new(Td, Dense::vec(1)?, Options::new(50.0))?;
    let initial = learner.checkpoint();
    while learner.step(Transition::terminal(&[1.0_f64], 1.0)).is_ok() {}
    let diverged = learner.checkpoint();
    learner.restore(&initial)?;
    assert_eq!(learner.predict(&[1.0]), Ok(0.0));
    learner.restore(&diverged)?;
    assert!(matches!(
        learner.predict(&[1.0]),
        Err(Error::Diverged { .. })
    ));

    let error = Learner::new(Td, DenseVec::<f64>::vec(1)?, Options::new(1.0))?
        .restore(&initial)
        .unwrap_err();
    assert_eq!(Error::from(error.clone()).to_string(), error.to_string());
    Ok(())
}
