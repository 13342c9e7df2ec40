//! The parts of the moment recursion that do not depend on the step sizes.

use std::collections::BTreeMap;

use faer::linalg::solvers::SolveLstsq;
use faer::{Col, Mat, MatRef};
use gtd_bounds::{Assumption, ErrorMoments, Measure, Reason};

use super::affine::{AffineRule, AffineUpdate, Gram};
use super::block_matrix::EliminationOrder;
use crate::linear::{
    RowBasis, compute_norm, dot, multiply_dense, multiply_vector, subtract_vectors,
};
use crate::model::measures::AffineMeasure;
use crate::problem::{Outcome, Ratios};
use crate::{Model, Sampling};

/// The measures that have exact moments.
pub(crate) const MEASURES: [Measure; 3] = [Measure::Residual, Measure::Rmspbe, Measure::ValueError];

/// The limits on the work, each with the quantity that it limits. "Weights" are the rank, doubled if the rule uses y.
const MAX_WEIGHTS: (&str, usize) = (
    "the number of weights (the rank, doubled if the rule uses y)",
    256,
);
const MAX_TRANSITION_WORK: (&str, usize) = ("transitions × weights", 2_500_000);
const MAX_TRAJECTORY_SIZE: (&str, usize) = ("states × (weights + 1), on trajectories,", 1_500);
const MAX_ELIMINATION_WORK: (&str, usize) = (
    "the multiply-adds of one linear system on trajectories",
    10_000_000_000,
);
const MAX_FACTOR_ENTRIES: (&str, usize) =
    ("the size of one linear system on trajectories", 25_000_000);

/// The largest accepted ratio of ‖G‖ ‖θ₁ − centre‖ to the initial rmspbe. Its square multiplies the rounding error.
const MAX_CANCELLATION: f64 = 1e3;

fn check_work((name, maximum): (&'static str, usize), count: usize) -> Result<(), Reason> {
    if count <= maximum {
        Ok(())
    } else {
        Err(Reason::TooMuchWork {
            name,
            maximum: maximum as u64,
        })
    }
}

/// An outcome, and its update at unit step sizes.
pub(super) struct Sample {
    /// Rows of [`MomentSystem::features`].
    pub state: usize,
    pub next: usize,
    /// Given the mode.
    pub probability: f64,
    pub gram: Gram,
    pub update: AffineUpdate,
}

/// The samples that lead from one mode to the same distribution of modes.
pub(super) struct SampleGroup {
    pub source: usize,
    pub targets: Vec<(usize, f64)>,
    pub samples: Vec<Sample>,
}

/// A measure as √(‖matrix × x − offset‖² + floor²), for x the θ-part of z.
struct ReducedMeasure {
    matrix: Mat<f64>,
    offset: Vec<f64>,
    floor: f64,
    /// matrixᵀ × matrix.
    quadratic_form: Mat<f64>,
}

/// One measure's moments, and the allowances for numerical error in its variance.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Prediction {
    pub moments: ErrorMoments,
    /// The estimated error of a series' fit, and 0 for doubling.
    pub fit_error: f64,
    pub rounding_error: f64,
}

impl Prediction {
    /// Theorem M, with the allowances added to the variance.
    pub fn compute_bound(&self, delta: f64) -> Result<f64, Reason> {
        let variance = self.moments.variance + self.fit_error + self.rounding_error;
        if !(variance + self.moments.bias).is_finite() {
            return Err(Reason::Overflow);
        }
        ErrorMoments {
            variance,
            ..self.moments
        }
        .compute_bound(delta)
    }
}

/// The relative errors that a method of computing the moments may leave.
#[derive(Clone, Copy)]
pub(super) struct RelativeErrors {
    /// In each entry of X on its own. The variance is a difference, so it can lose all of that.
    pub entry: f64,
    /// In a measure's second moment as a whole.
    pub total: f64,
}

/// A problem, a rule and a kind of sampling, in orthonormal coordinates of the features' span.
pub(crate) struct MomentSystem {
    /// The dimension of the span.
    pub(super) rank: usize,
    /// The length of z: θ, then y if the rule uses it, then the constant.
    pub(super) size: usize,
    /// The columns of Y: the rank if the output is averaged, and otherwise 0.
    pub(super) sum_width: usize,
    pub(super) gamma: f64,
    pub(super) uses_midpoint: bool,
    /// The sampled states' features by rows, and last a row of zeros for termination.
    pub(super) features: Vec<f64>,
    pub(super) groups: Vec<SampleGroup>,
    /// The first mode's distribution.
    pub(super) start: Vec<f64>,
    pub(super) initial_weights: Vec<f64>,
    pub(super) order: EliminationOrder,
    measures: Vec<ReducedMeasure>,
    /// On a trajectory, the same system with θ measured from θ₁.
    pub(super) start_centered: Option<Box<Self>>,
}

/// The outcomes that can be sampled, with their probabilities given the mode.
fn list_outcomes(model: &Model, sampling: Sampling) -> Vec<Outcome> {
    let problem = model.problem();
    let get_weight = |state: usize| match sampling {
        Sampling::Iid => model.xi()[state],
        Sampling::Trajectory => f64::from(problem.is_reachable[state]),
    };
    let outcomes = (0..problem.states())
        .filter(|&state| get_weight(state) > 0.0)
        .flat_map(|s| problem.list_outcomes(Ratios::Learner, s));
    outcomes
        .map(|outcome| Outcome {
            probability: outcome.probability * get_weight(outcome.state),
            ..outcome
        })
        .collect()
}

/// The point from which θ is measured. Any point gives the same moments, but they cancel least near where θ ends.
#[derive(Clone, Copy)]
enum Center {
    FixedPoint,
    /// For a learner that barely moves.
    Start,
}

/// The point near which θ settles.
///
/// That is θ*, unless it is far away along directions that barely change the rmspbe, and so are learned very slowly.
/// Then it is the ridge solution, which leaves those directions at θ₁. The rows of `basis` span the sampled features.
fn choose_center(model: &Model, basis: &Mat<f64>) -> Vec<f64> {
    let (mut center, rank) = (model.problem().initial_theta(), basis.nrows());
    let rmspbe = model
        .build_affine_measure(Measure::Rmspbe)
        .expect("it is not the gap");
    let matrix = multiply_dense(
        rmspbe.matrix.to_dense().as_ref().as_ref(),
        basis.transpose(),
    );
    let (residual, ridge) = (
        subtract_vectors(&rmspbe.offset, &rmspbe.matrix.apply(&center)),
        matrix.norm_l2() / MAX_CANCELLATION,
    );
    if ridge * compute_norm(&subtract_vectors(&model.least_squares_theta, &center))
        <= compute_norm(&residual)
    {
        return model.least_squares_theta.clone();
    }
    let row_count = matrix.nrows();
    let stacked = Mat::from_fn(row_count + rank, rank, |i, j| {
        if i < row_count {
            matrix[(i, j)]
        } else {
            ridge * f64::from(i == row_count + j)
        }
    });
    let change = basis.transpose()
        * stacked
            .qr()
            .solve_lstsq(Col::from_fn(row_count + rank, |i| {
                residual.get(i).copied().unwrap_or(0.0)
            }));
    center
        .iter_mut()
        .zip(change.iter())
        .for_each(|(weight, change)| *weight += change);
    center
}

impl MomentSystem {
    pub fn new(
        model: &Model,
        rule: &AffineRule<'_>,
        sampling: Sampling,
        is_averaged: bool,
    ) -> Result<Self, Reason> {
        let create = |center| Self::from_center(model, rule, sampling, is_averaged, center);
        let mut system = create(Center::FixedPoint)?;
        if system.start.len() > 1 {
            system.start_centered = Some(Box::new(create(Center::Start)?));
        }
        Ok(system)
    }

    fn from_center(
        model: &Model,
        rule: &AffineRule<'_>,
        sampling: Sampling,
        is_averaged: bool,
        center: Center,
    ) -> Result<Self, Reason> {
        let (problem, block_count, is_iid) = (
            model.problem(),
            1 + usize::from(rule.uses_y),
            sampling == Sampling::Iid,
        );
        if !is_iid && problem.get_spec().state_weights.is_some() {
            return Err(Assumption::TrajectoryWeights.into());
        }
        check_work(MAX_WEIGHTS, model.rank() * block_count)?;
        let outcomes = list_outcomes(model, sampling);
        check_work(
            MAX_TRANSITION_WORK,
            outcomes.len() * model.rank() * block_count,
        )?;
        let mut states: Vec<_> = outcomes
            .iter()
            .flat_map(|o| [o.state, o.next])
            .filter(|&s| s < problem.states())
            .collect();
        states.sort_unstable();
        states.dedup();
        let find_row = |state: usize| states.partition_point(|&other| other < state);

        // The weights never leave θ₁ plus the span of the sampled features, and no measure sees the rest of θ₁.
        let rows = states
            .iter()
            .map(|&state| problem.features_of(state).to_vec())
            .collect();
        let RowBasis {
            basis,
            coefficients,
            ..
        } = RowBasis::new(rows, &|_| 1.0, 1e-13, 0.0, MAX_WEIGHTS.1 + 1);
        let (rank, mode_count) = (basis.nrows(), if is_iid { 1 } else { states.len() });
        let size = rank * block_count + 1;
        check_work(MAX_WEIGHTS, size - 1)?;
        check_work(MAX_TRAJECTORY_SIZE, mode_count * size)?;
        let mut features: Vec<_> = coefficients
            .row_iter()
            .flat_map(|row| row.iter().copied())
            .collect();
        features.resize(features.len() + rank, 0.0);

        // θ and y are measured in a unit that keeps them comparable with the constant coordinate.
        let center = &match center {
            Center::FixedPoint => choose_center(model.get_learner_model(), &basis),
            Center::Start => problem.initial_theta(),
        };
        let offset = multiply_vector(
            basis.as_ref(),
            &subtract_vectors(&problem.initial_theta(), center),
        );
        let unit = Some(compute_norm(&offset).max(compute_norm(center)))
            .filter(|&unit| unit > 0.0)
            .unwrap_or(1.0);
        let mut initial_weights: Vec<_> = offset.iter().map(|x| x / unit).collect();
        initial_weights.resize(size - 1, 0.0);
        initial_weights.push(1.0);

        let (gamma, values) = (problem.gamma(), model.features.apply(center));
        let mut samples_by_modes = BTreeMap::<_, Vec<_>>::new();
        for Outcome {
            state,
            next,
            rho,
            reward,
            probability,
            ..
        } in outcomes
        {
            let mut update =
                rule.extract_update(rho, reward + gamma * values[next] - values[state], unit)?;
            if !rule.uses_y {
                update = update.apply_step_sizes(1.0, 0.0);
            }
            let [phi_phi, phi_difference, difference_difference] =
                problem.feature_table.compute_gram(state, next, gamma);
            let (state, next, gram) = (
                find_row(state),
                find_row(next),
                Gram {
                    phi_phi,
                    phi_difference,
                    difference_difference,
                },
            );
            let sample = Sample {
                state,
                next,
                probability,
                gram,
                update,
            };
            samples_by_modes
                .entry(if is_iid { (0, 0) } else { (state, next) })
                .or_default()
                .push(sample);
        }
        let all_starts = problem.start();
        let start: Vec<_> = if is_iid {
            vec![1.0]
        } else {
            states.iter().map(|&state| all_starts[state]).collect()
        };
        let restart: Vec<_> = start
            .iter()
            .copied()
            .enumerate()
            .filter(|&(_, p)| p > 0.0)
            .collect();
        let create_group = |((source, next), samples)| SampleGroup {
            source,
            targets: if next < mode_count {
                vec![(next, 1.0)]
            } else {
                restart.clone()
            },
            samples,
        };
        let groups: Vec<_> = samples_by_modes.into_iter().map(create_group).collect();
        let blocks = groups.iter().flat_map(|group| {
            group
                .targets
                .iter()
                .map(|&(target, _)| (target, group.source))
        });
        let order = EliminationOrder::new(mode_count, blocks);
        if mode_count > 1 {
            let block_size = size * (size + 1) / 2;
            check_work(
                MAX_ELIMINATION_WORK,
                order.operation_count.saturating_mul(block_size.pow(3)),
            )?;
            check_work(MAX_FACTOR_ENTRIES, order.block_count * block_size.pow(2))?;
        }

        let reduce_measure = |AffineMeasure {
                                  matrix,
                                  offset,
                                  floor,
                              }| {
            let reduced =
                multiply_dense(matrix.to_dense().as_ref().as_ref(), basis.transpose()) * unit;
            let quadratic_form = multiply_dense(reduced.transpose(), reduced.as_ref());
            ReducedMeasure {
                offset: subtract_vectors(&offset, &matrix.apply(center)),
                matrix: reduced,
                floor,
                quadratic_form,
            }
        };
        let measures = MEASURES
            .into_iter()
            .filter_map(|measure| model.build_affine_measure(measure))
            .map(reduce_measure)
            .collect();
        let (sum_width, uses_midpoint) = (if is_averaged { rank } else { 0 }, rule.uses_midpoint);
        Ok(Self {
            rank,
            size,
            sum_width,
            gamma,
            uses_midpoint,
            features,
            groups,
            start,
            initial_weights,
            order,
            measures,
            start_centered: None,
        })
    }

    /// The mean norm of an update at α = 1. Stable step sizes are of the order of its reciprocal, or below.
    pub fn estimate_update_norm(&self, eta: f64) -> f64 {
        let samples = self.groups.iter().flat_map(|group| &group.samples);
        let total: f64 = samples
            .map(|s| s.probability * s.update.apply_step_sizes(1.0, eta).bound_norm(s.gram))
            .sum();
        total / self.start.len() as f64
    }

    pub(super) fn get_features(&self, row: usize) -> &[f64] {
        &self.features[row * self.rank..][..self.rank]
    }

    /// The entries in the upper triangle of one mode's X.
    pub(super) fn get_packed_size(&self) -> usize {
        self.size * (self.size + 1) / 2
    }

    /// The row and column of each packed entry, in order.
    pub(super) fn list_packed_indices(
        &self,
    ) -> impl Iterator<Item = (usize, usize)> + Clone + use<> {
        (0..self.size).flat_map(|column| (0..=column).map(move |row| (row, column)))
    }

    pub(super) fn unpack_matrix(&self, packed: &[f64]) -> Mat<f64> {
        Mat::from_fn(self.size, self.size, |row, column| {
            packed[get_packed_index(row, column)]
        })
    }

    /// Each measure's Q.
    pub(super) fn list_quadratic_forms(&self) -> impl Iterator<Item = MatRef<'_, f64>> {
        self.measures
            .iter()
            .map(|measure| measure.quadratic_form.as_ref())
    }

    /// The moments of each measure after `step_count` steps.
    ///
    /// `outputs` holds E[xᵀQx] for each measure and then E[x], where x is the last θ − θ* or the sum of them.
    /// `alternative` is a less accurate computation of the same, whose difference estimates the error.
    pub(super) fn predict_errors(
        &self,
        outputs: &[f64],
        alternative: &[f64],
        step_count: u64,
        relative_errors: RelativeErrors,
    ) -> [Prediction; 3] {
        let scale = if self.sum_width > 0 {
            step_count as f64
        } else {
            1.0
        };
        let get_mean = |outputs: &[f64]| -> Vec<_> {
            outputs[MEASURES.len()..]
                .iter()
                .map(|x| x / scale)
                .collect()
        };
        let mean = get_mean(outputs);
        std::array::from_fn(|index| {
            let ReducedMeasure {
                matrix,
                offset,
                floor,
                ..
            } = &self.measures[index];
            let compute_variance = |outputs: &[f64]| {
                let image = multiply_vector(matrix.as_ref(), &get_mean(outputs));
                outputs[index] / scale / scale - dot(&image, &image)
            };
            let variance = compute_variance(outputs);
            let second_moment = (outputs[index] / scale / scale).abs();
            let image = multiply_vector(matrix.as_ref(), &mean);
            let bias = compute_norm(&subtract_vectors(&image, offset)).hypot(*floor);

            // The squared norm of the mean's image if none of its terms cancelled.
            let uncancelled_square: f64 = matrix
                .row_iter()
                .map(|row| {
                    row.iter()
                        .zip(&mean)
                        .map(|(g, x)| (g * x).abs())
                        .sum::<f64>()
                        .powi(2)
                })
                .sum();
            // The initial error is forgotten by cancellation.
            let initial_theta = &self.initial_weights[..self.rank];
            let initial_error =
                2.0 * f64::EPSILON * matrix.squared_norm_l2() * dot(initial_theta, initial_theta);
            Prediction {
                moments: ErrorMoments {
                    bias,
                    variance: if variance < 0.0 { 0.0 } else { variance },
                },
                fit_error: (variance - compute_variance(alternative)).abs(),
                rounding_error: initial_error
                    + relative_errors.entry * uncancelled_square
                    + relative_errors.total * second_moment
                    + (-variance).max(0.0),
            }
        })
    }
}

/// The index of a symmetric matrix's entry in its upper triangle, stored by columns.
pub(super) fn get_packed_index(row: usize, column: usize) -> usize {
    let (row, column) = (row.min(column), row.max(column));
    column * (column + 1) / 2 + row
}
