//! How many runs a tolerance limit gets, within the limits on updates and memory.

use gtd_bounds::Reason;

use super::settings::SimulatedSettings;
use crate::Problem;

/// The default budget is this many updates, or this many updates × the features that one visits if that is fewer.
const DEFAULT_UPDATES: f64 = 5e8;
const DEFAULT_FEATURE_UPDATES: f64 = 5e10;
/// A search takes at most the budget divided by this.
const SEARCH_DIVISOR: f64 = 5.0;

/// The fewest, the usual and the most runs of a certification, each times δ. At δ = 0.05 their limits are near the
/// 98%, 96.4% and 95.7% quantiles.
const MIN_TAIL_RUNS: f64 = 20.0;
const USUAL_TAIL_RUNS: f64 = 100.0;
const MAX_TAIL_RUNS: f64 = 500.0;
/// A larger δ gets as many runs as this one.
const MAX_SCALING_DELTA: f64 = 0.05;
/// A certification takes more than the usual runs only within this fraction of the budget.
const OPTIONAL_FRACTION: f64 = 0.2;
/// With traces a run takes up to about this many times the time and the memory.
const TRACE_COST: f64 = 4.0;

/// The limit on the memory of the runs in progress, and generous estimates of its parts.
const MAX_BYTES: f64 = 6e8;
const BYTES_PER_RUN: f64 = 4_096.0;
const BYTES_PER_STATE: f64 = 16.0;
const BYTES_PER_WEIGHT: f64 = 64.0;

/// The work that is left for one answer.
#[derive(Clone, Copy, Debug)]
pub(super) struct Budget {
    total_updates: f64,
    remaining_updates: f64,
    delta: f64,
    /// The cost of a run of one step size, relative to one without traces.
    run_cost: f64,
    state_count: f64,
    feature_count: f64,
}

impl Budget {
    pub fn new(problem: &Problem, settings: &SimulatedSettings) -> Self {
        let count_non_zeros = |state| problem.feature_table.list_non_zeros(state).count();
        let max_non_zeros = (0..problem.states())
            .map(count_non_zeros)
            .max()
            .unwrap_or(0);
        let feature_count = problem.features() as f64;
        let has_traces = settings.lambda > 0.0;
        let update_cost = if has_traces {
            TRACE_COST * feature_count
        } else {
            max_non_zeros as f64
        };
        let default_updates = DEFAULT_UPDATES.min(DEFAULT_FEATURE_UPDATES / update_cost);
        let total_updates = settings.budget.unwrap_or(default_updates);
        Self {
            total_updates,
            remaining_updates: total_updates,
            delta: settings.delta.min(MAX_SCALING_DELTA),
            run_cost: if has_traces { TRACE_COST } else { 1.0 },
            state_count: problem.states() as f64,
            feature_count,
        }
    }

    pub fn get_remaining_updates(&self) -> f64 {
        self.remaining_updates
    }

    pub fn spend_updates(&mut self, updates: f64) {
        self.remaining_updates -= updates;
    }

    /// The updates that a search may take now.
    pub fn get_search_updates(&self) -> f64 {
        self.remaining_updates / SEARCH_DIVISOR
    }

    /// The runs of which `tail_runs` are expected above the 1 − δ quantile.
    pub fn scale_runs(&self, tail_runs: f64) -> f64 {
        (tail_runs / self.delta).ceil()
    }

    /// The largest sample count that can be certified after a search.
    pub fn compute_max_steps(&self) -> u64 {
        ((self.remaining_updates - self.get_search_updates()) / self.scale_runs(MIN_TAIL_RUNS))
            as u64
    }

    /// The runs of `step_size_count` step sizes each that fit in memory together.
    pub fn count_runs_in_memory(&self, step_size_count: usize) -> usize {
        let weight_count = self.feature_count * self.run_cost.max(step_size_count as f64);
        let run_bytes =
            BYTES_PER_RUN + BYTES_PER_STATE * self.state_count + BYTES_PER_WEIGHT * weight_count;
        (MAX_BYTES / run_bytes) as usize
    }

    /// Refuses a sample count that is above [`compute_max_steps`](Self::compute_max_steps), or a δ that is too small.
    pub fn check_steps(&self, steps: u64) -> Result<(), Reason> {
        let run_count = self.scale_runs(MIN_TAIL_RUNS);
        let max_run_count = self.count_runs_in_memory(1);
        if run_count > max_run_count as f64 {
            return Err(Reason::OverMemoryLimit {
                run_count,
                max_run_count,
            });
        }
        if steps > self.compute_max_steps() {
            return Err(Reason::OverBudget {
                updates: steps as f64 * run_count * SEARCH_DIVISOR / (SEARCH_DIVISOR - 1.0),
                budget: self.total_updates,
            });
        }
        Ok(())
    }

    /// The runs of a certification that is expected to take `expected_steps`, and should be able to take `max_steps`.
    pub fn count_certifying_runs(&self, expected_steps: f64, max_steps: f64) -> usize {
        let optional_runs =
            OPTIONAL_FRACTION * self.total_updates / (self.run_cost * expected_steps);
        let preferred_runs = optional_runs.clamp(
            self.scale_runs(USUAL_TAIL_RUNS),
            self.scale_runs(MAX_TAIL_RUNS),
        );
        let affordable_runs =
            (self.remaining_updates / max_steps).max(self.scale_runs(MIN_TAIL_RUNS));
        (preferred_runs.min(affordable_runs) as usize).min(self.count_runs_in_memory(1))
    }
}
