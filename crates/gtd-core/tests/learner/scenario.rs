//! Random options and sequences of transitions.

use gtd_core::{Algorithm, Float, Learner, Options, Reads, Rule, Schedule, Store, Transition};
use gtd_testkit::{ReferenceLearner, ReferenceTransition};
use proptest::prelude::*;
use proptest::sample::select;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

#[derive(Clone, Debug)]
pub struct Scenario {
    pub rule: Algorithm,
    pub feature_count: usize,
    /// The number of non-zeros drawn for each state. An index may repeat.
    pub active_count: usize,
    pub lambda: f64,
    pub radius_theta: f64,
    pub radius_y: f64,
    /// The power of the step sizes' decay.
    pub power: f64,
    pub seed: u64,
}

pub struct Row {
    pub phi: Vec<(usize, f64)>,
    pub next_phi: Vec<(usize, f64)>,
    pub reward: f64,
    pub discount: f64,
    pub target_probability: f64,
    pub behaviour_probability: f64,
    pub is_truncated: bool,
}

/// Every rule with its default parameter, and each parameter at another value.
pub fn list_rules() -> Vec<Algorithm> {
    let variants =
        ["tdrc:kappa=0.3", "etd:beta=0.8", "abtd:psi_max=4"].map(|text| text.parse().unwrap());
    Algorithm::ALL.into_iter().chain(variants).collect()
}

/// The radii range from no projection to projection at nearly every step.
pub fn generate_scenarios() -> impl Strategy<Value = Scenario> {
    let feature_counts = prop_oneof![9 => 1..150_usize, 1 => 500..600_usize];
    let radii = || select(vec![f64::INFINITY, 0.3, 0.02, 1e-6]);
    let (lambdas, powers) = (
        select(vec![0.0, 0.0, 0.5, 0.9]),
        select(vec![0.0, 0.0, 0.5, 0.7, 1.0]),
    );
    (
        select(list_rules()),
        feature_counts,
        1..40_usize,
        lambdas,
        radii(),
        radii(),
        powers,
        any::<u64>(),
    )
        .prop_map(
            |(rule, feature_count, active_count, lambda, radius_theta, radius_y, power, seed)| {
                let lambda = if rule.allows_traces() { lambda } else { 0.0 };
                Scenario {
                    rule,
                    feature_count,
                    active_count,
                    lambda,
                    radius_theta,
                    radius_y,
                    power,
                    seed,
                }
            },
        )
}

impl Scenario {
    const ALPHA: f64 = 0.02;
    const BETA: f64 = 0.05;
    const DELAY: f64 = 100.0;

    /// The schedules of θ and y, times `factor`.
    pub fn make_schedules(&self, factor: f64) -> (Schedule, Schedule) {
        let make_schedule =
            |initial: f64| Schedule::decaying(factor * initial, Self::DELAY, self.power);
        (make_schedule(Self::ALPHA), make_schedule(Self::BETA))
    }

    pub fn make_options(&self) -> Options {
        let (theta, y) = self.make_schedules(1.0);
        Options::new(theta)
            .y_step(y)
            .lambda(self.lambda)
            .projected(self.radius_theta, self.radius_y)
            .averaged()
    }

    /// Steps `reference` on `row` with the step sizes at `step_index` times `factor`, and returns the TD error.
    pub fn apply_to_reference(
        &self,
        reference: &mut ReferenceLearner,
        row: &Row,
        step_index: usize,
        factor: f64,
    ) -> f64 {
        let (phi, next_phi) = (
            &self.densify_entries(&row.phi),
            &self.densify_entries(&row.next_phi),
        );
        let &Row {
            reward,
            discount,
            target_probability,
            behaviour_probability,
            ..
        } = row;
        let rho = target_probability / behaviour_probability;
        let transition = ReferenceTransition {
            phi,
            reward,
            next_phi,
            discount,
            rho,
            behaviour_probability,
        };
        let factor = factor / (1.0 + step_index as f64 / Self::DELAY).powf(self.power);
        let td_error = reference.step(transition, factor * Self::ALPHA, factor * Self::BETA);
        if row.is_truncated {
            reference.end_episode();
        }
        td_error
    }

    pub fn densify_entries<T: Float>(&self, entries: &[(usize, f64)]) -> Vec<T> {
        let mut vector = vec![0.0; self.feature_count];
        entries
            .iter()
            .for_each(|&(index, value)| vector[index] += value);
        vector.into_iter().map(T::from_f64).collect()
    }

    pub fn sample_rows(&self, count: usize) -> Vec<Row> {
        let (mut rng, limit) = (
            ChaCha8Rng::seed_from_u64(self.seed),
            1.0 / (self.active_count as f64).sqrt(),
        );
        let sample_entry = |rng: &mut ChaCha8Rng| {
            (
                rng.random_range(0..self.feature_count),
                rng.random_range(-limit..limit),
            )
        };
        let sample_row = |_| {
            let behaviour_probability = rng.random_range(0.2..0.5);
            let rho = if rng.random_bool(0.1) {
                0.0
            } else {
                rng.random_range(0.2..2.0)
            };
            Row {
                phi: (0..self.active_count)
                    .map(|_| sample_entry(&mut rng))
                    .collect(),
                next_phi: (0..self.active_count)
                    .map(|_| sample_entry(&mut rng))
                    .collect(),
                reward: rng.random_range(-1.0..2.0),
                discount: if rng.random_bool(0.05) {
                    0.0
                } else {
                    rng.random_range(0.5..1.0)
                },
                target_probability: rho * behaviour_probability,
                behaviour_probability,
                is_truncated: rng.random_bool(0.03),
            }
        };
        (0..count).map(sample_row).collect()
    }
}

impl Row {
    /// Steps `learner` on this row, and returns the TD error.
    pub fn apply_to_learner<E, T: Float, S: Reads<E> + Store<Float = T>>(
        &self,
        learner: &mut Learner<impl Rule, S>,
        encode: impl Fn(&[(usize, f64)]) -> Vec<E>,
    ) -> f64 {
        let (phi, next_phi) = (encode(&self.phi), encode(&self.next_phi));
        let transition = Transition::new(
            &phi,
            T::from_f64(self.reward),
            &next_phi,
            T::from_f64(self.discount),
        )
        .probabilities(
            T::from_f64(self.target_probability),
            T::from_f64(self.behaviour_probability),
        );
        let td_error = learner.step(transition).unwrap();
        if self.is_truncated {
            learner.end_episode();
        }
        td_error.into()
    }
}

/// θ and y, then their means if the learner averages.
pub fn read_vectors<T: Float, S: Store<Float = T>>(
    learner: &Learner<impl Rule, S>,
) -> Vec<Vec<f64>> {
    let mut vectors = vec![
        learner.theta().map(Into::into).collect(),
        learner.y().map(Into::into).collect(),
    ];
    vectors.extend(
        learner
            .mean_theta()
            .map(|mean| mean.map(Into::into).collect()),
    );
    vectors.extend(learner.mean_y().map(|mean| mean.map(Into::into).collect()));
    vectors
}
