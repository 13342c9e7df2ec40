//! Score tests of whether state labels are Markov states.
//!
//! If they are, a row's reward and next value, less their means in its cell, have the mean 0 whatever came before. The
//! history test correlates those residuals with summaries of the earlier rows. The trace gap is the first-order change
//! in the value when eligibility traces are added, which is the same kind of correlation.

use std::array::from_fn;

use crate::facts::MarkovFacts;
use crate::range::Interval;
use crate::solve::{CellMeans, EmpiricalModel, TabularSolution};
use crate::transitions::{Batch, Consumer, Log, PolicyId, TERMINAL, UNKNOWN};

/// Cells share this many groups of sums. That only overstates the variance.
const MAX_GROUPS: usize = 1 << 12;

/// How quickly the summary of the rows before the last forgets them.
const HISTORY_DECAY: f64 = 0.8;

/// Residuals, and regressors' deviations, below these shares of their sizes are rounding.
const RESIDUAL_ROUNDING: f64 = 1e-9;
const REGRESSOR_ROUNDING: f64 = 1e-5;

/// Sums over a group's rows, for N regressors h and M outcomes. With the row's weight w, x is w times a residual.
#[derive(Clone, Copy)]
struct GroupSums<const N: usize, const M: usize> {
    w: f64,
    wh: [f64; N],
    whh: [f64; N],
    xx: [f64; M],
    xh: [[f64; N]; M],
    xxh: [[f64; N]; M],
    xxhh: [[f64; N]; M],
}

impl<const N: usize, const M: usize> GroupSums<N, M> {
    const ZERO: Self = Self {
        w: 0.0,
        wh: [0.0; N],
        whh: [0.0; N],
        xx: [0.0; M],
        xh: [[0.0; N]; M],
        xxh: [[0.0; N]; M],
        xxhh: [[0.0; N]; M],
    };

    #[inline(always)]
    fn add_row(&mut self, w: f64, h: [f64; N], residuals: [f64; M]) {
        let hh: [f64; N] = h.map(|h| h * h);
        self.w += w;
        self.wh = from_fn(|j| self.wh[j] + w * h[j]);
        self.whh = from_fn(|j| self.whh[j] + w * hh[j]);
        for (k, residual) in residuals.into_iter().enumerate() {
            let x = w * residual;
            self.xx[k] += x * x;
            self.xh[k] = from_fn(|j| self.xh[k][j] + x * h[j]);
            self.xxh[k] = from_fn(|j| self.xxh[k][j] + x * x * h[j]);
            self.xxhh[k] = from_fn(|j| self.xxhh[k][j] + x * x * hh[j]);
        }
    }
}

/// The largest score of any regressor on any outcome, in standard errors.
fn find_max_score<const N: usize, const M: usize>(
    groups: &[GroupSums<N, M>],
    outcome_scale: f64,
) -> f64 {
    let compute_score = |(j, k): (usize, usize)| {
        let mut score = 0.0;
        let mut empirical_variance = 0.0;
        let mut pooled_variance = 0.0;
        let mut rounding_variance = 0.0;
        for sums in groups.iter().filter(|sums| sums.w > 0.0) {
            let mean = sums.wh[j] / sums.w;
            score += sums.xh[k][j];
            empirical_variance +=
                sums.xxhh[k][j] - 2.0 * mean * sums.xxh[k][j] + mean * mean * sums.xx[k];
            pooled_variance += sums.xx[k] * (sums.whh[j] / sums.w - mean * mean);
            rounding_variance += REGRESSOR_ROUNDING.powi(2) * sums.xxhh[k][j]
                + (RESIDUAL_ROUNDING * outcome_scale).powi(2) * sums.w * sums.whh[j];
        }
        // With rare outcomes either variance alone can be far too small.
        let variance = f64::max(empirical_variance, pooled_variance) + rounding_variance;
        if variance > 0.0 {
            score.abs() / variance.sqrt()
        } else {
            0.0
        }
    };
    (0..N)
        .flat_map(|j| (0..M).map(move |k| (j, k)))
        .map(compute_score)
        .fold(0.0, f64::max)
}

/// What the current run's rows so far leave behind.
#[derive(Clone, Copy, Default)]
struct History {
    /// The last row's agreement with the target policy, its two residuals, and its state's value.
    last: [f64; 4],
    /// Decaying sums of the first three over the rows before it.
    earlier: [f64; 3],
    step: f64,
    /// The eligibility trace's product with the visits, times the last row's decay if that depends on its ratio.
    trace: f64,
}

/// The pass that computes both scores for one policy.
pub struct MarkovScores<'a> {
    policy: PolicyId,
    gamma: f64,
    /// The target's probability of each pair, if the cells are pairs.
    pair_probabilities: Option<&'a [f64]>,
    values: Vec<f64>,
    cell_means: Vec<CellMeans>,
    cell_visits: Vec<f64>,
    /// The mean agreement so far, which keeps the step out of its sums.
    agreement_sum: f64,
    row_count: f64,
    outcome_scale: f64,
    history: History,
    history_sums: Vec<GroupSums<8, 2>>,
    trace_sums: Vec<GroupSums<1, 1>>,
}

impl<'a> MarkovScores<'a> {
    pub fn new(
        log: &'a Log<'a>,
        policy: PolicyId,
        model: &EmpiricalModel,
        solution: &TabularSolution,
    ) -> Self {
        let group_count = model.cells.len().min(MAX_GROUPS);
        let outcome_bounds = solution
            .values
            .iter()
            .copied()
            .fold(log.statistics.reward_bounds, Interval::include);
        Self {
            policy,
            gamma: log.options.gamma,
            pair_probabilities: match policy {
                PolicyId::Target(target) if !log.has_ratios() => {
                    Some(&log.actions.target_probabilities[target])
                }
                _ => None,
            },
            values: solution.values.clone(),
            cell_means: model.list_cell_means(&solution.values),
            cell_visits: solution
                .cell_effects
                .iter()
                .map(|effect| effect.visits)
                .collect(),
            agreement_sum: 0.0,
            row_count: 0.0,
            outcome_scale: outcome_bounds.high.max(-outcome_bounds.low),
            history: History::default(),
            history_sums: vec![GroupSums::ZERO; group_count],
            trace_sums: vec![GroupSums::ZERO; group_count],
        }
    }

    pub fn finish_pass(self) -> MarkovFacts {
        MarkovFacts::Scores {
            history: find_max_score(&self.history_sums, self.outcome_scale),
            trace_gap: find_max_score(&self.trace_sums, self.outcome_scale),
        }
    }

    #[inline(always)]
    fn add_rows(&mut self, batch: &Batch) {
        let view = batch.get_view(self.policy);
        // The behaviour policy agrees with every action, so the first target's ratios tell its actions apart.
        let agreement_policy = if self.policy == PolicyId::Behaviour {
            PolicyId::Target(0)
        } else {
            self.policy
        };
        let target_ratios = batch.get_view(agreement_policy).ratios;
        let mut history = self.history;
        for span in &batch.spans {
            if span.starts_run {
                history = History::default();
            }
            for row in span.rows.clone() {
                let link = view.links[row];
                let cell = self
                    .pair_probabilities
                    .map_or(link.state, |_| batch.scalars.pairs[row])
                    as usize;
                let means = self.cell_means[cell];
                let next_value = match link.next {
                    TERMINAL => 0.0,
                    UNKNOWN => means.continuing_next_value,
                    next => {
                        means.continuing_next_value
                            + means.inverse_known_share
                                * (self.values[next as usize] - means.continuing_next_value)
                    }
                };
                let reward_residual = view.rewards[row] - means.reward;
                let value_residual = next_value - means.next_value;
                let weight = if means.is_usable {
                    view.ratios[row]
                } else {
                    0.0
                };
                // The trace decays by the previous row's min(1, ρ), or by this row's target probability.
                let (agreement, entering_decay, leaving_decay) = match self.pair_probabilities {
                    Some(probabilities) => (probabilities[cell], probabilities[cell], 1.0),
                    None => (target_ratios[row].min(1.0), 1.0, view.ratios[row].min(1.0)),
                };
                let History {
                    last,
                    earlier,
                    step,
                    trace,
                } = history;
                let trace = self.gamma * entering_decay * trace;
                let regressors = [
                    last[0], last[1], last[2], last[3], earlier[0], earlier[1], earlier[2], step,
                ];
                let group = cell % MAX_GROUPS;
                self.history_sums[group].add_row(
                    weight,
                    regressors,
                    [reward_residual, value_residual],
                );
                self.trace_sums[group].add_row(
                    weight,
                    [trace],
                    [reward_residual + self.gamma * value_residual],
                );
                self.agreement_sum += agreement;
                self.row_count += 1.0;
                let centred_agreement = agreement - self.agreement_sum / self.row_count;
                history = History {
                    last: [
                        centred_agreement,
                        reward_residual,
                        value_residual,
                        self.values[link.state as usize],
                    ],
                    earlier: from_fn(|j| flush_to_zero(HISTORY_DECAY * earlier[j] + last[j])),
                    step: step + 1.0,
                    trace: flush_to_zero(leaving_decay * (trace + self.cell_visits[cell])),
                };
            }
        }
        self.history = history;
    }
}

/// Arithmetic on subnormal numbers is slow.
#[inline(always)]
fn flush_to_zero(number: f64) -> f64 {
    if number.abs() < 1e-100 { 0.0 } else { number }
}

impl Consumer for MarkovScores<'_> {
    fn consume_batch(&mut self, batch: &Batch) {
        fearless_simd::dispatch!(fearless_simd::Level::new(), _simd => self.add_rows(batch));
    }
}
