//! The search for a step size, and for the sample count at which it reaches a target.
//!
//! It only estimates, so a poor result can loosen a bound but never invalidate it.

use std::ops::RangeInclusive;

use gtd_bounds::Measure;

use super::ensemble::Simulation;
use super::step_size::StepSize;
use crate::execution::progress::Cancelled;

/// A tolerance limit lies near the quantile that this multiple of δ exceeds.
const TAIL_FRACTION: f64 = 0.75;
/// The horizons of the first stages grow by this factor, from at least `MIN_HORIZON`.
const HORIZON_RATIO: u64 = 8;
const MIN_HORIZON: u64 = 256;
/// The next horizon's window starts from the largest step size whose error is within this factor of the least.
const ERROR_TOLERANCE: f64 = 1.1;
/// It ends below the smallest step size that has learned half as much as the best, and whose error is within this factor.
const SLOW_ERROR_TOLERANCE: f64 = 2.0;
/// The ratio of the window's ends is this many times that of those two step sizes.
const WINDOW_MARGIN: f64 = 8.0;
/// The fractions of the search's remaining updates for a stage at the last horizon, and for one before it.
const LAST_HORIZON_FRACTION: f64 = 0.8;
const EARLY_HORIZON_FRACTION: f64 = 0.15;
/// A refinement's runs are chosen for the first multiple of the estimated sample count, and it may run to the second.
const EXPECTED_OVERRUN: f64 = 1.3;
const MAX_OVERRUN: f64 = 3.0;
/// A refinement is repeated at most this often while its best step size is at an end of its window.
const MAX_REPEAT_COUNT: usize = 3;

/// One comparison of step sizes.
#[derive(Clone, Copy)]
struct Stage {
    /// The arguments of [`StepSize::list_neighbours`].
    stride: i32,
    count: i32,
    larger_count: i32,
    /// The preferred runs of each step size, times δ.
    tail_runs: f64,
    /// The ratio of the sample counts at which it compares the errors with a target.
    checkpoint_ratio: f64,
}

/// From 64 times the reciprocal of ‖φ‖², down through 18 powers of ten.
const WIDE_STAGE: Stage = Stage {
    stride: 6,
    count: 32,
    larger_count: 3,
    tail_runs: 0.4,
    checkpoint_ratio: 2.0,
};
/// The best step size falls as the horizon grows, so most of this window is below the last one.
const HORIZON_STAGE: Stage = Stage {
    stride: 3,
    count: 8,
    larger_count: 1,
    tail_runs: 1.6,
    checkpoint_ratio: 1.4,
};
/// Each with the fraction of the search's remaining updates that it may take.
const REFINEMENTS: [(Stage, f64); 2] = [
    (
        Stage {
            stride: 2,
            count: 8,
            larger_count: 3,
            tail_runs: 6.4,
            checkpoint_ratio: 1.2,
        },
        0.4,
    ),
    (
        Stage {
            stride: 1,
            count: 4,
            larger_count: 1,
            tail_runs: 25.6,
            checkpoint_ratio: 1.1,
        },
        0.9,
    ),
];

/// What a search minimises.
#[derive(Clone, Copy)]
pub(super) struct Objective {
    pub measure: Measure,
    /// With a target it minimises the samples that reach it, and otherwise the error after `max_steps`.
    pub target: Option<f64>,
    pub max_steps: u64,
    /// The measure at θ₁.
    pub initial_error: f64,
}

/// The best step size of a search or of one stage.
#[derive(Clone, Copy, Debug)]
pub(super) struct SearchResult {
    /// θ's step size.
    pub alpha: f64,
    /// The samples at which the target was reached, or else the most that were run.
    pub steps: f64,
    /// The estimate of the tolerance limit there.
    pub error: f64,
    pub is_target_reached: bool,
    /// The largest step size that is nearly as good. Before any has learned, it is the largest that does no harm.
    largest_alpha: f64,
    /// The smallest step size that may be the best at a longer horizon.
    smallest_alpha: f64,
    is_on_edge: bool,
    run_count: usize,
}

struct Search<'a, 'b> {
    simulation: &'b mut Simulation<'a>,
    objective: Objective,
    /// The budget's remaining updates at which the search's share is spent.
    reserved_updates: f64,
}

/// Compares windows of step sizes at growing horizons, and then narrower windows with more runs.
pub(super) fn search_step_size(
    simulation: &mut Simulation<'_>,
    objective: Objective,
) -> Result<SearchResult, Cancelled> {
    let reserved_updates =
        simulation.budget.get_remaining_updates() - simulation.budget.get_search_updates();
    let mut search = Search {
        simulation,
        objective,
        reserved_updates,
    };
    let mut best = search.extend_horizon()?;
    if objective.target.is_some() && !best.is_target_reached {
        return Ok(best);
    }
    for (stage, fraction) in REFINEMENTS {
        best = search.refine_result(best, stage, fraction)?;
    }
    Ok(best)
}

impl Search<'_, '_> {
    fn get_remaining_updates(&self) -> f64 {
        self.simulation.budget.get_remaining_updates() - self.reserved_updates
    }

    /// Follows the best step size up to `max_steps`, or until the target is reached.
    fn extend_horizon(&mut self) -> Result<SearchResult, Cancelled> {
        let max_steps = self.objective.max_steps;
        let shorten = |&horizon: &u64| {
            Some(horizon / HORIZON_RATIO).filter(|&shorter| shorter >= MIN_HORIZON)
        };
        let mut horizons: Vec<_> = std::iter::successors(Some(max_steps), shorten).collect();
        let first_horizon = horizons[horizons.len() - 1];
        if horizons.len() > 1 {
            horizons.pop();
        }
        let expectation = self.simulation.learner.model.get_expectation();
        let scale = expectation.compute_scalar(&|sample| sample.phi_phi).recip();
        let alphas = self.list_alphas(WIDE_STAGE, scale);
        let run_count = self.count_runs(
            WIDE_STAGE,
            &alphas,
            EARLY_HORIZON_FRACTION,
            first_horizon as f64,
        );
        let mut best = self.run_stage(WIDE_STAGE, &alphas, run_count, 1.0, first_horizon)?;
        for horizon in horizons.into_iter().rev() {
            let fraction = if horizon == max_steps {
                LAST_HORIZON_FRACTION
            } else {
                EARLY_HORIZON_FRACTION
            };
            // Projection can make the error flat over many large step sizes, with a lower minimum far below them.
            let window_ratio = WINDOW_MARGIN * best.largest_alpha / best.smallest_alpha;
            let stride = StepSize::compute_stride(window_ratio, HORIZON_STAGE.count)
                .max(HORIZON_STAGE.stride);
            let alphas = self.list_alphas(
                Stage {
                    stride,
                    ..HORIZON_STAGE
                },
                best.largest_alpha,
            );
            let run_count = self.count_runs(HORIZON_STAGE, &alphas, fraction, horizon as f64);
            best = self.run_stage(HORIZON_STAGE, &alphas, run_count, best.steps / 4.0, horizon)?;
            if best.is_target_reached {
                break;
            }
        }
        Ok(best)
    }

    /// Runs `stage` around `best`, unless `fraction` of the remaining updates buys no more runs than `best` had.
    fn refine_result(
        &mut self,
        mut best: SearchResult,
        stage: Stage,
        fraction: f64,
    ) -> Result<SearchResult, Cancelled> {
        let min_run_count = best.run_count + 1;
        for _ in 0..MAX_REPEAT_COUNT {
            let alphas = self.list_alphas(stage, best.alpha);
            let max_steps = self.objective.max_steps as f64;
            let run_count = self.count_runs(
                stage,
                &alphas,
                fraction,
                max_steps.min(EXPECTED_OVERRUN * best.steps),
            );
            if run_count < min_run_count {
                break;
            }
            let affordable_steps = self.get_remaining_updates() / (run_count * alphas.len()) as f64;
            let horizon = max_steps
                .min(affordable_steps)
                .min(MAX_OVERRUN * best.steps);
            best = self.run_stage(stage, &alphas, run_count, best.steps / 2.0, horizon as u64)?;
            if !best.is_on_edge {
                break;
            }
        }
        Ok(best)
    }

    /// The step sizes of `stage` around `center`, or the one that the settings fix.
    fn list_alphas(&self, stage: Stage, center: f64) -> Vec<f64> {
        if let Some(alpha) = self.simulation.learner.settings.alpha {
            return vec![alpha];
        }
        let neighbours = StepSize::find_nearest(center).list_neighbours(
            stage.stride,
            stage.count,
            stage.larger_count,
        );
        neighbours
            .into_iter()
            .map(StepSize::compute_value)
            .collect()
    }

    /// The runs of `stage`, if they are to take `steps` samples and at most `fraction` of the remaining updates.
    fn count_runs(&self, stage: Stage, alphas: &[f64], fraction: f64, steps: f64) -> usize {
        let budget = &self.simulation.budget;
        let affordable_runs =
            fraction * self.get_remaining_updates() / (alphas.len() as f64 * steps);
        let run_count = affordable_runs.min(budget.scale_runs(stage.tail_runs)) as usize;
        run_count
            .min(budget.count_runs_in_memory(alphas.len()))
            .max(1)
    }

    /// Runs `alphas` up to `horizon`. With a target, it checks from `first_checkpoint` on whether one has reached it.
    fn run_stage(
        &mut self,
        stage: Stage,
        alphas: &[f64],
        run_count: usize,
        first_checkpoint: f64,
        horizon: u64,
    ) -> Result<SearchResult, Cancelled> {
        let Objective {
            measure, target, ..
        } = self.objective;
        let tail_probability = TAIL_FRACTION * self.simulation.learner.settings.delta;
        let mut ensemble = self.simulation.start_ensemble(alphas, run_count);
        let mut checkpoint = if target.is_some() {
            (first_checkpoint.ceil() as u64).min(horizon)
        } else {
            horizon
        };
        let mut previous: Option<(u64, Vec<f64>)> = None;
        loop {
            self.simulation
                .advance_ensemble(&mut ensemble, checkpoint)?;
            let errors: Vec<_> = ensemble
                .compute_errors(measure)
                .into_iter()
                .map(|errors| estimate_quantile(errors, tail_probability))
                .collect();
            // If every step size diverges, the smallest is the best.
            let best = (0..alphas.len())
                .rev()
                .min_by(|&a, &b| errors[a].total_cmp(&errors[b]))
                .expect("a window is not empty");
            let error = errors[best];
            let reached_target = target.filter(|&target| error <= target);
            if reached_target.is_none() && checkpoint < horizon {
                previous = Some((checkpoint, errors));
                checkpoint =
                    ((checkpoint as f64 * stage.checkpoint_ratio).ceil() as u64).min(horizon);
                continue;
            }
            let mut steps = checkpoint as f64;
            if let (Some(target), Some((previous_checkpoint, previous_errors))) =
                (reached_target, previous)
            {
                // The error is taken to be a power of the sample count between two checkpoints.
                let excess = (target / error).ln() / (previous_errors[best] / error).ln();
                if excess.is_finite() {
                    steps *= (previous_checkpoint as f64 / steps).powf(excess);
                }
            }
            let (largest, smallest) =
                find_competitive_range(&errors, best, self.objective.initial_error).into_inner();
            return Ok(SearchResult {
                alpha: alphas[best],
                steps,
                error,
                is_target_reached: reached_target.is_some(),
                largest_alpha: alphas[largest],
                smallest_alpha: alphas[smallest],
                is_on_edge: alphas.len() > 1 && (best == 0 || best == alphas.len() - 1),
                run_count,
            });
        }
    }
}

/// The indices from the largest to the smallest step size that may be the best at a longer horizon.
///
/// `errors` is in order of decreasing step size, and `best` is the index of its least.
fn find_competitive_range(
    errors: &[f64],
    best: usize,
    initial_error: f64,
) -> RangeInclusive<usize> {
    let least_error = errors[best];
    let is_nearly_best = |&error: &f64| error.is_finite() && error <= ERROR_TOLERANCE * least_error;
    let first = errors.iter().position(is_nearly_best).unwrap_or(best);
    let max_slow_error =
        (SLOW_ERROR_TOLERANCE * least_error).min(least_error.midpoint(initial_error));
    let last = errors
        .iter()
        .rposition(|&error| error < max_slow_error)
        .unwrap_or(first);
    first..=last
}

/// The mean of the order statistics around the error that `tail_probability` of the runs exceed.
fn estimate_quantile(mut errors: Vec<f64>, tail_probability: f64) -> f64 {
    errors.sort_by(|a, b| b.total_cmp(a));
    let rank = tail_probability * errors.len() as f64;
    let half_width = rank.min(errors.len() as f64 - rank) / 2.0;
    let neighbours = &errors[(rank - half_width) as usize..=(rank + half_width) as usize];
    neighbours.iter().sum::<f64>() / neighbours.len() as f64
}
