//! What the second pass sums for a fixed point: each unit's effect on it, and signs that those effects mislead.

use super::evaluation::{EffectSums, Evaluation, PowerSums};
use crate::facts::{LeverageFacts, SolverFacts};
use crate::result::Uncovered;
use crate::transitions::{Consumer, Log, Span};

/// A solved policy.
pub struct PolicySolution {
    pub evaluation: Evaluation,
    pub leverage: LeverageFacts,
    pub solver_facts: SolverFacts,
    /// The weights, or each label's value. NaN where the log does not determine one.
    pub theta: Vec<f64>,
    pub rank: Option<usize>,
    /// With sums over the rows.
    pub residual: Option<f64>,
    pub uncovered: Option<Uncovered>,
}

/// A pass that finds the effects on a solution.
pub trait Influence: Consumer {
    fn finish_pass(self: Box<Self>) -> PolicySolution;
}

/// How one row moves a solution.
pub struct RowInfluence {
    /// Its share of the discounted visits.
    pub visits: f64,
    pub residual: f64,
    /// The size of the terms of `residual`.
    pub magnitude: f64,
    /// The share of its own state's estimate that it decides.
    pub leverage: f64,
}

/// Sums over rows, which a span keeps in registers.
#[derive(Clone, Copy, Default)]
pub struct RowSums {
    /// The current unit's so far.
    effect: f64,
    weight: f64,
    /// How many identical rows each of the current span's stands for, and its reciprocal.
    count: f64,
    inverse_count: f64,
    magnitude: f64,
    visits: PowerSums,
    residuals: PowerSums,
    /// The part of the squared visits that the rows' own leverage hides from the effects.
    hidden_squared_visits: f64,
    /// How far the value would move if each row were left out of the estimate that gives its TD error.
    bias: f64,
}

impl RowSums {
    #[inline(always)]
    pub fn open_span(&mut self, span: &Span, units: &EffectSums) {
        self.effect = units.unit_effects[span.unit];
        self.weight = units.unit_weights[span.unit];
        self.count = span.count;
        self.inverse_count = span.count.recip();
    }

    #[inline(always)]
    pub fn close_span(&self, span: &Span, units: &mut EffectSums) {
        units.unit_effects[span.unit] = self.effect;
        units.unit_weights[span.unit] = self.weight;
    }

    /// A start state that has `share` of the mean, whose value is `mean_value`.
    #[inline(always)]
    pub fn add_start(&mut self, share: f64, value: f64, mean_value: f64) {
        self.effect += self.count * share * (value - mean_value);
        self.magnitude += self.count * share * value.abs();
    }

    /// `row`'s visits and leverage are those of all the identical rows that it stands for.
    #[inline(always)]
    pub fn add_row(&mut self, row: RowInfluence) {
        let effect = row.visits * row.residual;
        let visits = row.visits * self.inverse_count;
        let leverage = row.leverage * self.inverse_count;
        self.effect += effect;
        self.weight += row.visits;
        self.magnitude += row.visits.abs() * row.magnitude;
        self.visits.add(visits, self.count);
        self.residuals
            .add(row.residual, if visits == 0.0 { 0.0 } else { self.count });
        self.hidden_squared_visits += row.visits * visits * leverage;
        self.bias += effect * leverage / if leverage < 0.9 { 1.0 - leverage } else { 0.1 };
    }

    pub fn finish(
        self,
        log: &Log<'_>,
        value: f64,
        units: EffectSums,
    ) -> (Evaluation, LeverageFacts) {
        let sums = EffectSums {
            row_weights: self.visits,
            residuals: self.residuals,
            magnitude: self.magnitude,
            ..units
        };
        let evaluation = Evaluation::new(log, value, sums);
        let standard_error = evaluation.get_standard_error().max(1e-9 * self.magnitude);
        let leverage = LeverageFacts {
            hidden_variance_share: self.hidden_squared_visits
                / self.visits.squares.max(f64::MIN_POSITIVE),
            bias_in_standard_errors: self.bias.abs() / standard_error.max(f64::MIN_POSITIVE),
        };
        (evaluation, leverage)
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
