use std::any::Any;
use std::collections::HashSet;

use fearless_simd::Simd;
use gtd_core::update::{Block, SimdJob, SimdVector};
use gtd_core::{Algorithm, Rule, Schedule, SimdPath};
use gtd_testkit::{ReferenceLearner, ReferenceTransition, dot, is_close};
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::eight_lanes::EightLanes;
use crate::dispatch::{BatchBuilder, BatchSpec, create_builtin_executor};
use crate::layout::{ExecutorKind, LayoutKind, choose_lane_mode};

use crate::tables::Tables;
use crate::vector::Vector;
use crate::{BatchOptions, LearnerSetting, Outcome, OutcomeBlock, OutcomeSource, ProblemTables};

const GAMMA: f64 = 0.9;
const DECAY_DELAY: f64 = 40.0;
const DECAY_POWER: f64 = 0.7;

/// A feature count, and the non-zeros in each state; 0 non-zeros stands for one-hot features.
const SHAPES: [(usize, usize); 14] = [
    (1, 1),
    (2, 2),
    (3, 3),
    (4, 4),
    (7, 7),
    (8, 8),
    (15, 15),
    (21, 21),
    (67, 67),
    (170, 170),
    (9, 2),
    (150, 3),
    (5, 0),
    (70, 0),
];

struct Case {
    features: Vec<f64>,
    initial_theta: Vec<f64>,
    outcomes: Vec<Outcome>,
    /// The outcomes of each run.
    runs: Vec<Vec<u32>>,
    algorithm: Algorithm,
    options: BatchOptions,
    settings: Vec<LearnerSetting>,
    /// The update counts at which the weights are compared.
    checkpoints: Vec<u64>,
}

impl Case {
    fn generate(
        rng: &mut ChaCha8Rng,
        (feature_count, non_zero_count): (usize, usize),
        algorithm: Algorithm,
    ) -> Self {
        let state_count = if non_zero_count == 0 {
            feature_count
        } else {
            12
        };
        let mut features = vec![0.0; (state_count + 1) * feature_count];
        for (state, row) in features
            .chunks_mut(feature_count)
            .take(state_count)
            .enumerate()
        {
            if non_zero_count == 0 {
                row[state] = 1.0;
            }
            // State 0 has one non-zero less, so that sparse rows are padded.
            for k in usize::from(state == 0)..non_zero_count {
                row[(2 * state + k) % feature_count] =
                    rng.random_range(-1.0..1.0) / (non_zero_count as f64).sqrt();
            }
        }
        let get_row = |state: usize| &features[state * feature_count..][..feature_count];
        let generate_outcome = |id| {
            let state = rng.random_range(0..state_count);
            let next_state = if id == 0 {
                state_count
            } else {
                rng.random_range(0..state_count)
            };
            let phi = get_row(state);
            let difference: Vec<_> = phi
                .iter()
                .zip(get_row(next_state))
                .map(|(x, next)| x - GAMMA * next)
                .collect();
            Outcome {
                state,
                next_state,
                rho: if id == 1 {
                    0.0
                } else {
                    rng.random_range(0.5..1.5)
                },
                reward: rng.random(),
                behaviour_probability: rng.random_range(0.1..0.6),
                phi_phi: dot(phi, phi),
                phi_difference: dot(phi, &difference),
                difference_difference: dot(&difference, &difference),
            }
        };
        let outcomes = (0..60).map(generate_outcome).collect();
        let (setting_count, run_count) = *[(1, 1), (1, 6), (1, 19), (3, 2), (11, 2)]
            .choose(rng)
            .unwrap();
        let lambda = if algorithm.allows_traces() && rng.random() {
            0.7
        } else {
            0.0
        };
        let build_setting = |k| {
            LearnerSetting::new(
                [0.04 / f64::from(k), 0.2 / f64::from(k)],
                lambda / f64::from(k),
            )
        };
        let radii = *[
            [f64::INFINITY; 2],
            [0.25, 0.02],
            [f64::INFINITY, 1e-5],
            [0.3, 9.0],
        ]
        .choose(rng)
        .unwrap();
        let mut case = Self {
            initial_theta: (0..feature_count)
                .map(|j| 0.2 * (j as f64).cos() / (feature_count as f64).sqrt())
                .collect(),
            features,
            outcomes,
            runs: vec![Vec::new(); run_count],
            algorithm,
            options: BatchOptions {
                radii,
                is_averaged: rng.random(),
                decay: rng
                    .random::<bool>()
                    .then(|| Schedule::decaying(1.0, DECAY_DELAY, DECAY_POWER)),
            },
            settings: (1..=setting_count).map(build_setting).collect(),
            checkpoints: Vec::new(),
        };
        case.draw_runs(rng, vec![0, 1, 171, 256, 600]);
        case
    }

    fn draw_runs(&mut self, rng: &mut ChaCha8Rng, checkpoints: Vec<u64>) {
        for run in &mut self.runs {
            *run = (0..checkpoints[checkpoints.len() - 1] + 512)
                .map(|_| rng.random_range(0..60))
                .collect();
        }
        self.checkpoints = checkpoints;
    }

    /// θ and y concatenated, by learner and checkpoint.
    fn compute_expected(&self) -> Vec<Vec<Vec<f64>>> {
        let (feature_count, [radius_theta, radius_y]) =
            (self.initial_theta.len(), self.options.radii);
        let get_row = |state: usize| &self.features[state * feature_count..][..feature_count];
        let run_learner = |(ids, setting): (&Vec<u32>, &LearnerSetting)| {
            let mut learner = ReferenceLearner::new(
                &self.algorithm.to_string(),
                setting.lambda,
                &self.initial_theta,
            )
            .projected(radius_theta, radius_y);
            let mut outputs = Vec::new();
            for (step, &id) in (0..).zip(ids) {
                if self.checkpoints.contains(&step) {
                    outputs.push(match self.options.is_averaged && step > 0 {
                        true => [learner.compute_mean_theta(), learner.compute_mean_y()].concat(),
                        false => [&learner.theta[..], &learner.y].concat(),
                    });
                }
                let Outcome {
                    state,
                    next_state,
                    rho,
                    reward,
                    behaviour_probability,
                    ..
                } = self.outcomes[id as usize];
                let (phi, next_phi, discount) = (
                    get_row(state),
                    get_row(next_state),
                    if id == 0 { 0.0 } else { GAMMA },
                );
                let transition = ReferenceTransition {
                    phi,
                    reward,
                    next_phi,
                    discount,
                    rho,
                    behaviour_probability,
                };
                let factor = match self.options.decay {
                    Some(_) => (1.0 + step as f64 / DECAY_DELAY).powf(-DECAY_POWER),
                    None => 1.0,
                };
                learner.step(
                    transition,
                    factor * setting.step_sizes.theta,
                    factor * setting.step_sizes.y,
                );
            }
            outputs
        };
        self.runs
            .iter()
            .flat_map(|ids| self.settings.iter().map(move |setting| (ids, setting)))
            .map(run_learner)
            .collect()
    }

    /// Checks the case with 8 emulated lanes and on every SIMD path. Returns each lane count with its layout.
    fn check_all_paths(&self) -> Vec<(usize, LayoutKind)> {
        let expected = self.compute_expected();
        let mut layouts: Vec<_> = SimdPath::available()
            .map(|path| path.run(CheckPath(self, &expected)))
            .collect();
        layouts.push(self.check_path(EightLanes([0.0; 8]), &expected));
        layouts
    }

    fn check_path<V: Vector>(&self, zero: V, expected: &[Vec<Vec<f64>>]) -> (usize, LayoutKind) {
        let Self {
            features,
            initial_theta,
            outcomes,
            algorithm,
            options,
            settings,
            ..
        } = self;
        let problem = ProblemTables {
            features,
            gamma: GAMMA,
            initial_theta: initial_theta.clone(),
            outcomes: outcomes.clone(),
        };
        let tables = Tables::new(problem, zero);
        let layout = LayoutKind::choose(&tables, choose_lane_mode(&tables, settings));
        let create_executor: &dyn Fn(ExecutorKind) -> Box<dyn Any> =
            &|kind| create_builtin_executor(*algorithm, zero, kind);
        let source = Box::new(FixedRuns(self.runs.iter().map(Vec::as_slice).collect()));
        let mut batch = tables.build_batch(
            &BatchSpec {
                create_executor,
                options: *options,
                settings,
            },
            source,
        );
        for (index, &update_count) in self.checkpoints.iter().enumerate() {
            batch.advance_to(update_count, |_| Ok::<_, ()>(())).unwrap();
            let (theta, y) = (
                batch.read_weights(Block::Theta),
                batch.read_weights(Block::Y),
            );
            assert_eq!(theta.len(), expected.len());
            for (learner, expected) in expected.iter().enumerate() {
                let (expected_theta, expected_y) = expected[index].split_at(initial_theta.len());
                // With one feature and radius 1e-5, the iterates of y can cancel exactly, leaving only rounding error.
                let is_zero = |y: &[f64]| dot(y, y).sqrt() < 1e-19;
                let is_y_close = is_close(&y[learner], expected_y, 1e-9)
                    || (is_zero(&y[learner]) && is_zero(expected_y));
                assert!(
                    is_close(&theta[learner], expected_theta, 1e-9) && is_y_close,
                    "{algorithm}, {layout:?}, {} lanes, {options:?}, learner {learner} after {update_count} updates: \
                     {:?} and {:?}, expected {:?}",
                    V::LANES,
                    theta[learner],
                    y[learner],
                    expected[index]
                );
            }
        }
        (V::LANES, layout)
    }
}

struct CheckPath<'a>(&'a Case, &'a [Vec<Vec<f64>>]);

impl SimdJob for CheckPath<'_> {
    type Output = (usize, LayoutKind);

    fn run<S: Simd>(self, simd: S) -> Self::Output {
        self.0.check_path(SimdVector::splat(simd, 0.0), self.1)
    }
}

struct FixedRuns<'a>(Vec<&'a [u32]>);

impl OutcomeSource for FixedRuns<'_> {
    fn get_run_count(&self) -> usize {
        self.0.len()
    }

    fn fill_block(&mut self, blocks: &mut [OutcomeBlock]) {
        for (ids, block) in self.0.iter_mut().zip(blocks) {
            block
                .as_mut_array()
                .copy_from_slice(ids.split_off(..crate::BLOCK_LENGTH).unwrap());
        }
    }
}

#[test]
fn every_layout_matches_the_reference_loop_with_every_lane_count() {
    let (mut rng, mut reached, mut lane_counts) =
        (ChaCha8Rng::seed_from_u64(0), HashSet::new(), HashSet::new());
    // The rules with their own per-run loops get more cases.
    let algorithms = [
        &Algorithm::ALL[..],
        &Algorithm::ALL[..3],
        &Algorithm::ALL[..3],
    ]
    .concat();
    let mut cases = Vec::new();
    for shape in SHAPES {
        cases.extend(
            algorithms
                .iter()
                .map(|&algorithm| Case::generate(&mut rng, shape, algorithm)),
        );
        // Every combination of the choices that select a loop.
        for combination in 0..16 {
            let [is_averaged, has_decay, has_traces, has_two_settings] =
                [1, 2, 4, 8].map(|bit| combination & bit != 0);
            let mut case = Case::generate(&mut rng, shape, Algorithm::Tdc);
            case.options.is_averaged = is_averaged;
            case.options.decay =
                has_decay.then(|| Schedule::decaying(1.0, DECAY_DELAY, DECAY_POWER));
            let setting = LearnerSetting::new([0.02, 0.1], if has_traces { 0.6 } else { 0.0 });
            case.settings = vec![setting; 1 + usize::from(has_two_settings)];
            case.runs.truncate(2);
            cases.push(case);
        }
    }
    for case in cases {
        for (lane_count, layout) in case.check_all_paths() {
            lane_counts.insert(lane_count);
            reached.insert((
                lane_count,
                layout,
                case.settings[0].lambda > 0.0,
                case.options.is_averaged,
                case.options.decay.is_some(),
            ));
        }
    }
    // Five per-run layouts and two per-setting ones, the latter with and without traces; each averaged and not,
    // and with and without decay.
    assert_eq!(
        reached.len(),
        lane_counts.len() * (5 + 2 * 2) * 2 * 2,
        "{reached:?}"
    );
}

/// The sums are flushed every 2^14 steps here.
#[test]
fn means_match_the_reference_loop_across_flushes() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for (shape, setting_count) in [
        ((3, 3), 1),
        ((67, 67), 1),
        ((150, 3), 1),
        ((70, 0), 1),
        ((3, 3), 2),
        ((9, 2), 2),
    ] {
        let mut case = Case::generate(&mut rng, shape, Algorithm::Gtd);
        case.options = BatchOptions {
            radii: [0.3, 0.05],
            is_averaged: true,
            decay: None,
        };
        (case.settings, case.runs) = (
            vec![LearnerSetting::new([0.01, 0.01], 0.0); setting_count],
            vec![Vec::new()],
        );
        case.draw_runs(&mut rng, vec![40_001]);
        case.check_all_paths();
        case.options.decay = Some(Schedule::decaying(1.0, DECAY_DELAY, DECAY_POWER));
        case.check_all_paths();
    }
}

/// TDRC with βκ = 1 multiplies y by 0, which a lazy scale cannot represent.
#[test]
fn a_scale_of_zero_matches_the_reference_loop() {
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    for (shape, setting_count) in [((67, 67), 1), ((70, 0), 1), ((9, 2), 2)] {
        for is_averaged in [false, true] {
            let mut case = Case::generate(&mut rng, shape, "tdrc:kappa=4".parse().unwrap());
            case.options.is_averaged = is_averaged;
            case.options.decay = None;
            case.settings = vec![LearnerSetting::new([0.01, 0.25], 0.0); setting_count];
            case.check_all_paths();
        }
    }
}
