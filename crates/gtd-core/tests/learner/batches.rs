//! The batch step against single steps, which the other tests compare with the reference implementation.

use gtd_core::{Algorithm, Column, FeatureMatrix, SimdPath, Sparse, SparseVec, Store, Transition};
use gtd_core::{
    Batch, BatchError, CsrRows, Dense, DenseVec, Error, Float, Gtd2, Learner, Options, Rows, Rule,
};
use gtd_testkit::{is_close, make_seeded_config};
use proptest::prelude::*;
use proptest::sample::select;

use crate::scenario::{Row, Scenario, generate_scenarios, read_vectors};

/// The scalar columns of a sequence of rows.
struct Columns<T> {
    rewards: Vec<T>,
    discounts: Vec<T>,
    target: Vec<T>,
    behaviour: Vec<T>,
    truncated: Vec<bool>,
}

impl<T: Float> Columns<T> {
    fn new(rows: &[Row]) -> Self {
        let collect_column =
            |select: fn(&Row) -> f64| rows.iter().map(|row| T::from_f64(select(row))).collect();
        Self {
            rewards: collect_column(|row| row.reward),
            discounts: collect_column(|row| row.discount),
            target: collect_column(|row| row.target_probability),
            behaviour: collect_column(|row| row.behaviour_probability),
            truncated: rows.iter().map(|row| row.is_truncated).collect(),
        }
    }

    fn make_batch<F: FeatureMatrix>(&self, features: F, next_features: F) -> Batch<'_, F, T> {
        Batch::new(
            features,
            &self.rewards,
            next_features,
            Column::Values(&self.discounts),
        )
        .probabilities(
            Column::Values(&self.target),
            Column::Values(&self.behaviour),
        )
        .truncated(&self.truncated)
    }
}

#[track_caller]
fn assert_same_weights<R: Rule, S: Store>(
    actual: &Learner<R, S>,
    expected: &Learner<R, S>,
    tolerance: f64,
) {
    assert_eq!(actual.steps(), expected.steps());
    for (index, (actual, expected)) in read_vectors(actual)
        .iter()
        .zip(read_vectors(expected))
        .enumerate()
    {
        assert!(
            is_close(actual, &expected, tolerance),
            "vector {index}: {actual:?} {expected:?}"
        );
    }
}

/// The batches start at odd and even step counts, and span several chunks and flushes.
fn check_dense_batches<T: Float>(
    scenario: &Scenario,
    rule: impl Rule,
    path: SimdPath,
    tolerance: f64,
) {
    let (width, rows) = (scenario.feature_count, scenario.sample_rows(1201));
    let mut single = Learner::new(rule, Dense::vec(width).unwrap(), scenario.make_options())
        .unwrap()
        .on_path(path);
    let mut batched = single.clone();
    for (range, factor) in [
        (0..0, 1.0),
        (0..41, 1.0),
        (41..44, 1.0),
        (44..1101, 1.0),
        (1101..1201, 0.5),
    ] {
        let (rows, (theta, y)) = (&rows[range], scenario.make_schedules(factor));
        single.set_step_sizes(theta, y).unwrap();
        batched.set_step_sizes(theta, y).unwrap();
        let phi: Vec<T> = rows
            .iter()
            .flat_map(|row| scenario.densify_entries(&row.phi))
            .collect();
        let next_phi: Vec<T> = rows
            .iter()
            .flat_map(|row| scenario.densify_entries(&row.next_phi))
            .collect();
        let (columns, mut td_errors) = (Columns::new(rows), vec![T::default(); rows.len()]);
        let batch = columns.make_batch(Rows::new(&phi, width), Rows::new(&next_phi, width));
        batched
            .step_batch_with_td_errors(&batch, &mut td_errors)
            .unwrap();
        let encode = |entries: &[_]| scenario.densify_entries::<T>(entries);
        let expected: Vec<_> = rows
            .iter()
            .map(|row| row.apply_to_learner(&mut single, encode))
            .collect();
        assert!(is_close(
            &td_errors.into_iter().map(Into::into).collect::<Vec<_>>(),
            &expected,
            tolerance
        ));
        assert_same_weights(&batched, &single, tolerance);
    }
}

/// Scenarios that mostly have short rows and balls that bind rarely or never, so that they reach the batch kernels.
fn generate_batch_scenarios() -> impl Strategy<Value = Scenario> {
    let feature_counts = prop_oneof![6 => 1..18_usize, 3 => 18..70_usize, 1 => 120..270_usize];
    let radii = || {
        select(vec![
            f64::INFINITY,
            f64::INFINITY,
            1e3,
            1e3,
            1.0,
            0.5,
            0.2,
            0.02,
        ])
    };
    (generate_scenarios(), feature_counts, radii(), radii()).prop_map(
        |(scenario, feature_count, radius_theta, radius_y)| Scenario {
            feature_count,
            radius_theta,
            radius_y,
            ..scenario
        },
    )
}

fn make_csr_arrays(
    rows: &[Row],
    select: fn(&Row) -> &[(usize, f64)],
) -> (Vec<i32>, Vec<i32>, Vec<f64>) {
    let (mut offsets, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
    for row in rows {
        indices.extend(select(row).iter().map(|&(index, _)| index as i32));
        values.extend(select(row).iter().map(|&(_, value)| value));
        offsets.push(indices.len() as i32);
    }
    (offsets, indices, values)
}

proptest! {
    #![proptest_config(make_seeded_config(400))]

    #[test]
    fn dense_batches_match_single_steps_on_every_path(scenario in generate_batch_scenarios()) {
        for path in SimdPath::available() {
            check_dense_batches::<f64>(&scenario, scenario.rule, path, 1e-12);
            check_dense_batches::<f32>(&scenario, Gtd2, path, 1e-4);
        }
    }
}

proptest! {
    #![proptest_config(make_seeded_config(60))]

    /// 20,000 features are enough for the batch to prefetch.
    #[test]
    fn sparse_batches_equal_single_steps(
        scenario in generate_scenarios(),
        feature_count in select(vec![30, 20_000]),
    ) {
        let scenario = Scenario { feature_count, ..scenario };
        let mut rows = scenario.sample_rows(200);
        let store = Sparse::vec(feature_count).unwrap();
        let initial = Learner::new(scenario.rule, store, scenario.make_options()).unwrap();
        let (columns, width) = (Columns::new(&rows), scenario.active_count);
        let assert_equals_single_steps = |batched: &Learner<_, _>, rows: &[Row]| {
            let mut single = initial.clone();
            rows.iter().for_each(|row| _ = row.apply_to_learner(&mut single, <[_]>::to_vec));
            assert_same_weights(batched, &single, 0.0);
        };

        let phi: Vec<_> = rows.iter().flat_map(|row| row.phi.clone()).collect();
        let next_phi: Vec<_> = rows.iter().flat_map(|row| row.next_phi.clone()).collect();
        let mut batched = initial.clone();
        batched.step_batch(&columns.make_batch(Rows::new(&phi, width), Rows::new(&next_phi, width))).unwrap();
        assert_equals_single_steps(&batched, &rows);

        rows.iter_mut().enumerate().for_each(|(index, row)| row.phi.truncate(index % 7));
        let arrays = [make_csr_arrays(&rows, |row| &row.phi), make_csr_arrays(&rows, |row| &row.next_phi)];
        let [phi, next_phi] =
            arrays.each_ref().map(|(offsets, indices, values)| CsrRows::new(offsets, indices, values));
        let mut batched = initial.clone();
        batched.step_batch(&columns.make_batch(phi.unwrap(), next_phi.unwrap())).unwrap();
        assert_equals_single_steps(&batched, &rows);
    }
}

#[test]
fn dense_batch_stops_at_the_first_bad_transition() {
    const COUNT: usize = 600;
    // The columns are φ, φ′, r, γ and ρ.
    let faults = [
        (0, f64::NAN),
        (1, f64::INFINITY),
        (2, f64::NAN),
        (2, 1e300),
        (3, 1.5),
        (4, -1.0),
        (4, f64::INFINITY),
    ];
    for (rule, lambda, width) in [
        ("gtd2", 0.0, 7),
        ("gtd2-mp", 0.0, 3),
        ("tdrc", 0.0, 21),
        ("etd", 0.5, 8),
    ] {
        for (index, (column, value)) in [0, 1, 255, 256, 400, 599]
            .into_iter()
            .flat_map(|index| faults.map(|fault| (index, fault)))
        {
            let widths = [width, width, 1, 1, 1];
            let make_column = |k: usize| {
                (0..COUNT * widths[k])
                    .map(|j| 0.3 + 0.2 * ((j + k) as f64).sin())
                    .collect::<Vec<_>>()
            };
            let mut columns = [0, 1, 2, 3, 4].map(make_column);
            columns[column][index * widths[column]] = value;
            let [phi, next_phi, rewards, discounts, rho] = &columns;

            let (rule, options) = (
                rule.parse::<Algorithm>().unwrap(),
                Options::new(0.01).lambda(lambda),
            );
            let options = if index % 2 == 0 {
                options.projected(1e3, 1e3).averaged()
            } else {
                options
            };
            let mut single = Learner::new(rule, Dense::vec(width).unwrap(), options).unwrap();
            let mut batched = single.clone();
            let expected = (0..COUNT).try_for_each(|index| {
                let (phi, next_phi) = (
                    &phi[index * width..][..width],
                    &next_phi[index * width..][..width],
                );
                let transition = Transition::new(phi, rewards[index], next_phi, discounts[index])
                    .rho(rho[index]);
                single
                    .step(transition)
                    .map(drop)
                    .map_err(|error| BatchError::Transition { index, error })
            });
            let batch = Batch::new(
                Rows::new(phi, width),
                rewards,
                Rows::new(next_phi, width),
                discounts,
            )
            .rho(rho);
            let message = batched.step_batch(&batch).unwrap_err().to_string();
            assert_eq!(message, expected.unwrap_err().to_string());
            assert!(
                message.starts_with(&format!("transition {index}: ")),
                "{message}"
            );
            assert_same_weights(&batched, &single, 1e-12);
        }
    }
}

#[test]
fn sparse_batch_stops_at_an_index_out_of_range() {
    for (bad_index, expected) in [
        (1 << 20, "must be below the feature count 65536"),
        (-1, "is negative"),
    ] {
        let mut learner = Learner::new(
            Gtd2,
            SparseVec::<f64>::vec(1 << 16).unwrap(),
            Options::new(0.25),
        )
        .unwrap();
        let (indices, next_indices) = ([0_i64, 1, 2, 3, 4], [9, 9, 9, bad_index, 9]);
        let batch = Batch::new(
            Rows::new(&indices, 1),
            &[1.0; 5],
            Rows::new(&next_indices, 1),
            0.5,
        );
        let message = learner.step_batch(&batch).unwrap_err().to_string();
        assert!(
            message.starts_with("transition 3: ") && message.contains(expected),
            "{message}"
        );
        assert!(learner.y().take(5).eq([0.25, 0.25, 0.25, 0.0, 0.0]));
    }
}

#[test]
fn rejects_malformed_batches_before_any_step() {
    let mut learner = Learner::new(
        Algorithm::TreeBackup,
        DenseVec::<f64>::vec(2).unwrap(),
        Options::new(0.1),
    )
    .unwrap();
    let (rows, rewards) = (Rows::new(&[0.5; 80], 2), &[1.0; 40]);
    let (batch, narrow_rows) = (
        Batch::new(rows, rewards, rows, 0.9),
        Rows::new(&[0.5; 40], 1),
    );
    for (batch, expected) in [
        (
            Batch::new(rows, &[1.0; 39], rows, 0.9),
            "expected 78 values in features, got 80",
        ),
        (
            Batch::new(rows, rewards, Rows::new(&[], 2), 0.9),
            "expected 80 values in next_features, got 0",
        ),
        (
            Batch::new(rows, rewards, rows, &[0.9]),
            "expected 40 values in discount, got 1",
        ),
        (batch.rho(&[1.0]), "expected 40 values in rho, got 1"),
        (
            batch.probabilities(&[1.0], 1.0),
            "expected 40 values in target_probability, got 1",
        ),
        (
            batch.probabilities(1.0, &[1.0]),
            "expected 40 values in behaviour_probability, got 1",
        ),
        (
            batch.truncated(&[true]),
            "expected 40 values in truncated, got 1",
        ),
        (
            batch.rho(1.0),
            "transition 0: tree-backup needs the target and behaviour probabilities",
        ),
        (
            batch.probabilities(0.5, 0.0),
            "transition 0: behaviour_probability must be finite and above 0, got 0",
        ),
        (
            Batch::new(narrow_rows, rewards, rows, 0.9).probabilities(1.0, 1.0),
            "transition 0: expected 2 values in features",
        ),
    ] {
        let message = learner.step_batch(&batch).unwrap_err().to_string();
        assert!(message.starts_with(expected), "{message}");
    }
    let error = learner
        .step_batch_with_td_errors(&batch, &mut [0.0])
        .unwrap_err();
    assert_eq!(
        error,
        BatchError::Shape(Error::WrongLength {
            name: "td_errors",
            found: 1,
            expected: 40
        })
    );
    assert_eq!(learner.steps(), 0);
}

#[test]
fn rejects_malformed_csr_matrices() {
    let make_rows = |offsets| CsrRows::new(offsets, &[0_i32, 1], &[1.0, 1.0]);
    for (offsets, expected) in [(&[0, 2, 1], 2), (&[0, 3, 3], 1), (&[-1, 0, 2], 0)] {
        assert!(
            matches!(make_rows(offsets), Err(Error::InvalidRowOffset { position, .. }) if position == expected)
        );
    }
    assert!(matches!(
        CsrRows::new(&[0_i32, 2], &[0, 1], &[1.0]),
        Err(Error::WrongLength { name: "values", .. })
    ));
    let mut learner =
        Learner::new(Algorithm::Td, Sparse::vec(2).unwrap(), Options::new(0.1)).unwrap();
    let rows = make_rows(&[0, 1, 2]).unwrap();
    let error = learner
        .step_batch(&Batch::new(rows, &[1.0; 3], rows, 0.9))
        .unwrap_err();
    assert_eq!(error.to_string(), "expected 3 rows in features, got 2");
}
