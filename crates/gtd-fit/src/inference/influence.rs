//! What the second pass sums for a fixed point: each unit's effect on it, and signs that those effects mislead.

use super::evaluation::{Evaluation, IntervalRules};
use crate::reason::Reason;
use crate::result::Uncovered;
use crate::solve::compute_norm;
use crate::transitions::{Consumer, PolicyId};

/// An interval that misses this share of the variance, or is off by this many standard errors, covers about 92%.
const MAX_HIDDEN_SHARE: f64 = 0.2;
const MAX_BIAS: f64 = 0.5;

/// A solved policy.
pub struct Solved {
    pub evaluation: Evaluation,
    /// The weights, or each label's value. NaN where the log does not determine one.
    pub theta: Vec<f64>,
    pub rank: Option<usize>,
    /// With sums over the rows.
    pub residual: Option<f64>,
    pub uncovered: Option<Uncovered>,
}

/// A pass that finds the effects on a solution.
pub trait Influence: Consumer {
    fn finish_pass(self: Box<Self>, rules: &IntervalRules) -> Solved;
}

/// Sums over rows, which a span keeps in registers.
#[derive(Clone, Copy, Default)]
pub struct RowSums {
    /// The current unit's effect so far.
    pub effect: f64,
    magnitude: f64,
    /// The sum of the rows' squared visits, and the part of it that their own leverage hides from the effects.
    squared_visits: f64,
    hidden_squared_visits: f64,
    /// How far the value would move if each row were left out of the estimate that gives its TD error.
    bias: f64,
}

impl RowSums {
    /// A start state that has `share` of the mean, whose value is `mean_value`.
    #[inline]
    pub fn add_start(&mut self, share: f64, value: f64, mean_value: f64) {
        self.effect += share * (value - mean_value);
        self.magnitude += share * value.abs();
    }

    /// A row that has `visits` of the discounted visits. `magnitude` is the size of the terms of its `effect`.
    #[inline]
    pub fn add_row(&mut self, visits: f64, effect: f64, magnitude: f64, leverage: f64) {
        self.effect += effect;
        self.magnitude += magnitude;
        self.squared_visits += visits * visits;
        self.hidden_squared_visits += visits * visits * leverage;
        self.bias += effect * leverage / if leverage < 0.9 { 1.0 - leverage } else { 0.1 };
    }

    pub fn make_evaluation(
        &self,
        value: f64,
        effects: Vec<f64>,
        policy: PolicyId,
        rules: &IntervalRules,
    ) -> Evaluation {
        let is_variance_hidden =
            self.hidden_squared_visits > MAX_HIDDEN_SHARE * self.squared_visits;
        let is_biased =
            self.bias.abs() > MAX_BIAS * compute_norm(&effects).max(1e-9 * self.magnitude);
        let mut evaluation = Evaluation::new(value, effects, self.magnitude, policy, rules);
        if is_variance_hidden || is_biased {
            evaluation.interval_check = evaluation.interval_check.and(Err(Reason::HighLeverage));
        }
        evaluation
    }
}

/// The share of the discounted visits that goes to uncovered states, from which none is known to come back. With
/// γ = 1 it is the probability of getting there.
pub fn compute_uncovered_share(arrivals: f64, covered_visits: f64, gamma: f64) -> f64 {
    match arrivals {
        0.0 => 0.0,
        _ if gamma == 1.0 => arrivals.min(1.0),
        _ => arrivals / (arrivals + (1.0 - gamma) * covered_visits.abs()),
    }
}
