//! Each unit's effect on a value in the log's own Markov model.

use super::evaluation::EffectSums;
use super::influence::{Influence, PolicySolution, RowInfluence, RowSums, compute_uncovered_share};
use super::totals::PolicyTotals;
use crate::facts::{AvoidedActions, SolverFacts};
use crate::range::{Margins, ValueRange};
use crate::reason::{MAX_LISTED_NAMES, TailCause};
use crate::result::Uncovered;
use crate::solve::{Continuation, TabularSolution, compute_dot};
use crate::thresholds::{MAX_UNBOUNDED_TAIL_SHARE, MIN_ROWS_FOR_AVOIDANCE};
use crate::transitions::{Batch, Consumer, Log, PolicyId, TERMINAL, UNKNOWN};

pub struct TabularInfluence<'a> {
    log: &'a Log<'a>,
    policy: PolicyId,
    is_by_pair: bool,
    range: ValueRange,
    solution: TabularSolution,
    value: f64,
    start_share: f64,
    sums: RowSums,
    units: EffectSums,
}

impl<'a> TabularInfluence<'a> {
    pub fn new(
        log: &'a Log<'a>,
        totals: &PolicyTotals,
        is_by_pair: bool,
        range: ValueRange,
        solution: TabularSolution,
    ) -> Self {
        Self {
            log,
            policy: totals.policy,
            is_by_pair,
            range,
            value: compute_dot(&totals.compute_mean_start(), &solution.values),
            solution,
            start_share: totals.start_count.recip(),
            sums: RowSums::default(),
            units: EffectSums::new(log),
        }
    }

    /// In a deterministic model action values are exact, unless an outcome is too rare to be in the log. This is the
    /// most that the value would move if one row of a pair had any other logged reward and next state.
    fn compute_rare_outcome_effect(&self) -> Option<f64> {
        let values = self.solution.values.iter().copied();
        let reward_spread = self.range.reward_bounds.compute_width();
        let value_spread = values.clone().fold(0.0, f64::max) - values.fold(0.0, f64::min);
        let max_visits = self
            .solution
            .cell_effects
            .iter()
            .map(|effect| effect.visits)
            .fold(0.0, f64::max);
        (self.is_by_pair && reward_spread > 0.0)
            .then_some(max_visits * (value_spread + reward_spread))
    }

    /// The part of the value that rests on actions which the behaviour policy avoids, if there is one.
    fn find_avoided_actions(&self) -> Option<AvoidedActions> {
        let mut row_counts = vec![0.0; self.solution.values.len()];
        for (pair, effect) in self
            .log
            .actions
            .pairs
            .iter()
            .zip(&self.solution.cell_effects)
        {
            row_counts[pair.state as usize] += if effect.inverse_weight > 0.0 {
                effect.inverse_weight.recip()
            } else {
                0.0
            };
        }
        let arrivals = (0..).zip(&self.solution.uncovered_arrivals);
        let arrivals =
            arrivals.filter(|&(state, _)| row_counts[state as usize] >= MIN_ROWS_FOR_AVOIDANCE);
        let (state, _) = arrivals.clone().max_by(|a, b| a.1.total_cmp(b.1))?;
        Some(AvoidedActions {
            share: arrivals.map(|(_, arrivals)| arrivals).sum(),
            state: self.log.states.get_label(state).to_string(),
        })
    }

    /// The labels of the uncovered states that the policy reaches, the most visited first.
    fn list_uncovered_states(&self) -> Vec<String> {
        let arrivals = &self.solution.uncovered_arrivals;
        let mut states: Vec<_> = (0..arrivals.len())
            .filter(|&state| arrivals[state] > 0.0)
            .collect();
        states.sort_by(|&a, &b| arrivals[b].total_cmp(&arrivals[a]));
        states
            .into_iter()
            .map(|state| self.log.states.get_label(state as u32).to_string())
            .collect()
    }
}

impl Consumer for TabularInfluence<'_> {
    fn consume_batch(&mut self, batch: &Batch) {
        let view = batch.get_view(self.policy);
        let TabularSolution {
            values,
            cell_effects,
            continuation,
            ..
        } = &self.solution;
        let mut sums = self.sums;
        for span in &batch.spans {
            sums.open_span(span, &self.units);
            for link in &view.links[span.start_rows.clone()] {
                sums.add_start(self.start_share, values[link.state as usize], self.value);
            }
            for row in span.rows.clone() {
                let link = view.links[row];
                let cell = if self.is_by_pair {
                    batch.scalars.pairs[row]
                } else {
                    link.state
                } as usize;
                let terms = &cell_effects[cell];
                if terms.visits == 0.0 {
                    continue;
                }
                let next_value = match (link.next, continuation) {
                    (TERMINAL, _) => 0.0,
                    (UNKNOWN, _) => terms.mean_continuation,
                    (next, Continuation::Stationary) => {
                        terms.correct_for_censoring(self.range.gamma * values[next as usize])
                    }
                    (next, Continuation::PerTransition(matrix)) => {
                        terms.correct_for_censoring(matrix.get_entry(cell, next))
                    }
                };
                sums.add_row(RowInfluence {
                    visits: view.weights[row] * terms.visits,
                    residual: view.rewards[row] + next_value - terms.value,
                    magnitude: view.rewards[row].abs() + terms.value.abs(),
                    leverage: view.weights[row] * terms.inverse_weight,
                });
            }
            sums.close_span(span, &mut self.units);
        }
        self.sums = sums;
    }
}

impl Influence for TabularInfluence<'_> {
    fn finish_pass(self: Box<Self>) -> PolicySolution {
        let rare_outcome_effect = self.compute_rare_outcome_effect();
        let avoided_actions = if self.is_by_pair {
            self.find_avoided_actions()
        } else {
            None
        };
        let states = self.list_uncovered_states();
        let Self {
            log,
            range,
            solution,
            value,
            sums,
            units,
            ..
        } = *self;
        let tail = solution.tail;
        let cause = TailCause::Uncovered {
            states: states.iter().take(MAX_LISTED_NAMES).cloned().collect(),
            state_count: states.len(),
            is_undiscounted: range.gamma == 1.0 && range.horizon.is_none(),
        };
        let (mut evaluation, leverage) = sums.finish(log, value, units);
        evaluation.tail = Some((tail, cause));
        if let Some(effect) = rare_outcome_effect.filter(|_| evaluation.get_standard_error() == 0.0)
        {
            evaluation.add_unseen_outcome(Margins::symmetric(effect));
        }
        let possible_values = tail.margins.surround(value);
        let uncovered = (tail.share > 0.0).then(|| Uncovered {
            share: compute_uncovered_share(tail.share, solution.covered_visits, range.gamma),
            value_range: [possible_values.low, possible_values.high]
                .map(|end| end.is_finite().then_some(end)),
            states,
        });
        let hide_undetermined = |(&value, &reach)| {
            if reach <= MAX_UNBOUNDED_TAIL_SHARE {
                value
            } else {
                f64::NAN
            }
        };
        PolicySolution {
            evaluation,
            leverage,
            solver_facts: SolverFacts::Tabular { avoided_actions },
            theta: solution
                .values
                .iter()
                .zip(&solution.uncovered_reach)
                .map(hide_undetermined)
                .collect(),
            rank: Some(solution.covered_state_count),
            residual: solution.residual,
            uncovered,
        }
    }
}
