//! Plain sums over the first pass: start states, weights and returns.

use crate::result::Units;
use crate::transitions::{Batch, Consumer, Log, PolicyId, StateKind, TERMINAL};

/// Sums over the rows, weighted by their ratios.
#[derive(Clone, Copy, Default)]
pub struct WeightedTotals {
    pub weight: f64,
    pub reward: f64,
    pub terminal_weight: f64,
}

pub struct PolicyTotals {
    pub policy: PolicyId,
    has_features: bool,
    /// The sum of the start states' features, or each label's count among them.
    start_sum: Vec<f64>,
    pub start_count: f64,
    pub weighted: WeightedTotals,
}

impl PolicyTotals {
    pub fn new(log: &Log<'_>, policy: PolicyId) -> Self {
        let (has_features, start_sum) = (
            log.kind == StateKind::Features,
            vec![0.0; log.get_dimension()],
        );
        Self {
            policy,
            has_features,
            start_sum,
            start_count: 0.0,
            weighted: WeightedTotals::default(),
        }
    }

    /// The mean features of the start states, or the distribution of their labels.
    pub fn compute_mean_start(&self) -> Vec<f64> {
        self.start_sum
            .iter()
            .map(|sum| sum / self.start_count.max(1.0))
            .collect()
    }
}

impl Consumer for PolicyTotals {
    fn consume_batch(&mut self, batch: &Batch) {
        let view = batch.get_view(self.policy);
        for span in &batch.spans {
            for link in &view.links[span.start_rows.clone()] {
                match self.has_features {
                    true => batch
                        .vectors
                        .add_multiple(link.state, span.count, &mut self.start_sum),
                    false => self.start_sum[link.state as usize] += span.count,
                }
            }
            self.start_count += span.count * span.start_rows.len() as f64;
            let mut totals = self.weighted;
            for row in span.rows.clone() {
                let weight = span.count * view.ratios[row];
                totals.weight += weight;
                totals.reward += weight * view.rewards[row];
                totals.terminal_weight += weight * f64::from(view.links[row].next == TERMINAL);
            }
            self.weighted = totals;
        }
    }
}

/// The discounted rewards that follow each start, as far as the log and the horizon go.
pub struct ReturnTotals {
    gamma: f64,
    horizon: u64,
    is_every_row_a_start: bool,
    /// The rows since the run began.
    step: u64,
    /// The sum of the current row's discounts from each start before it.
    discount: f64,
    sum: f64,
    start_count: f64,
}

impl ReturnTotals {
    pub fn new(log: &Log<'_>) -> Self {
        let (gamma, horizon) = (log.options.gamma, log.options.horizon.unwrap_or(u64::MAX));
        Self {
            gamma,
            horizon,
            is_every_row_a_start: log.units == Units::Blocks || log.is_bandit(),
            step: 0,
            discount: 0.0,
            sum: 0.0,
            start_count: 0.0,
        }
    }

    pub fn compute_mean(&self) -> f64 {
        self.sum / self.start_count.max(1.0)
    }
}

impl Consumer for ReturnTotals {
    fn consume_batch(&mut self, batch: &Batch) {
        for span in &batch.spans {
            if span.starts_run {
                (self.step, self.discount) = (
                    0,
                    f64::from(self.is_every_row_a_start || !span.start_rows.is_empty()),
                );
            }
            self.start_count += span.count * span.start_rows.len() as f64;
            let (mut discount, mut sum) = (self.discount, self.sum);
            for (step, reward) in (self.step + 1..).zip(&batch.scalars.rewards[span.rows.clone()]) {
                sum += span.count * discount * reward;
                discount = match (self.is_every_row_a_start, step < self.horizon) {
                    (true, true) => 1.0 + self.gamma * discount,
                    (true, false) => discount,
                    // Arithmetic on subnormal numbers is slow.
                    (false, true) if discount > 1e-100 => self.gamma * discount,
                    (false, _) => 0.0,
                };
            }
            (self.step, self.discount, self.sum) =
                (self.step + span.rows.len() as u64, discount, sum);
        }
    }
}
