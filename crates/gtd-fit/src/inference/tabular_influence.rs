//! Each unit's effect on a value in the log's own Markov model.

use super::evaluation::{IntervalRules, MAX_UNBOUNDED_TAIL_SHARE};
use super::influence::{Influence, RowSums, Solved, compute_uncovered_share};
use super::totals::PolicyTotals;
use crate::range::ValueRange;
use crate::reason::{MAX_LISTED_NAMES, Reason, TailCause};
use crate::result::Uncovered;
use crate::solve::{Continuation, TabularSolution, compute_dot};
use crate::transitions::{Batch, Consumer, Log, PolicyId, UNKNOWN};

/// An action that this many rows of a state lack has a behaviour probability below 1%, with 95% confidence.
const MIN_ROWS_FOR_AVOIDANCE: f64 = 300.0;
const MAX_AVOIDED_SHARE: f64 = 0.01;

pub struct TabularInfluence<'a> {
    log: &'a Log<'a>,
    policy: PolicyId,
    is_by_pair: bool,
    range: ValueRange,
    solution: TabularSolution,
    value: f64,
    start_share: f64,
    sums: RowSums,
    effects: Vec<f64>,
}

impl<'a> TabularInfluence<'a> {
    pub fn new(
        log: &'a Log<'a>,
        totals: &PolicyTotals,
        is_by_pair: bool,
        range: ValueRange,
        solution: TabularSolution,
    ) -> Self {
        let (value, start_share) = (
            compute_dot(&totals.compute_mean_start(), &solution.values),
            1.0 / totals.start_count as f64,
        );
        let (policy, sums, effects) = (totals.policy, RowSums::default(), log.make_unit_sums());
        Self {
            log,
            policy,
            is_by_pair,
            range,
            solution,
            value,
            start_share,
            sums,
            effects,
        }
    }

    /// In a deterministic model action values are exact, unless an outcome is too rare to be in the log. This is the
    /// most that the value would move if one row of a pair had any other logged reward and next state.
    fn compute_rare_outcome_effect(&self) -> Option<f64> {
        let (values, [min_reward, max_reward]) = (
            self.solution.values.iter().copied(),
            self.range.reward_bounds,
        );
        let spread = values.clone().fold(0.0, f64::max) - values.fold(0.0, f64::min) + max_reward
            - min_reward;
        let visits = self
            .solution
            .cell_effects
            .iter()
            .map(|effect| effect.visits + effect.final_visits);
        (self.is_by_pair && min_reward < max_reward).then(|| visits.fold(0.0, f64::max) * spread)
    }

    /// Refuses a value that rests on actions which the behaviour policy avoids. It may avoid them because they pay
    /// less than any logged reward, so the log's range does not bound them.
    fn check_avoided_actions(&self) -> Result<(), Reason> {
        if !self.is_by_pair || self.range.given_bounds.is_some() {
            return Ok(());
        }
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
        let arrivals = (0..)
            .zip(&self.solution.uncovered_arrivals)
            .filter(|&(state, _)| row_counts[state as usize] >= MIN_ROWS_FOR_AVOIDANCE);
        let share: f64 = arrivals.clone().map(|(_, arrivals)| arrivals).sum();
        match arrivals
            .max_by(|a, b| a.1.total_cmp(b.1))
            .filter(|_| share > MAX_AVOIDED_SHARE)
        {
            Some((state, _)) => Err(Reason::AvoidedActions {
                state: self.log.states.get_label(state).to_string(),
                share,
            }),
            None => Ok(()),
        }
    }
}

impl Consumer for TabularInfluence<'_> {
    fn consume_batch(&mut self, batch: &Batch) {
        let (view, gamma, mut sums) = (batch.get_view(self.policy), self.range.gamma, self.sums);
        let TabularSolution {
            values,
            cell_effects,
            continuation,
            ..
        } = &self.solution;
        for span in &batch.spans {
            sums.effect = self.effects[span.unit];
            for link in &view.links[span.start_rows.clone()] {
                sums.add_start(self.start_share, values[link.state as usize], self.value);
            }
            for row in span.rows.clone() {
                let (link, weight, reward) =
                    (view.links[row], view.weights[row], view.rewards[row]);
                let cell = if self.is_by_pair {
                    batch.scalars.pairs[row]
                } else {
                    link.state
                } as usize;
                let (terms, known_weight) = (
                    &cell_effects[cell],
                    if link.next == UNKNOWN { 0.0 } else { weight },
                );
                let (next_term, final_visits) = match continuation {
                    Continuation::Stationary => (
                        terms.visits * gamma * values.get(link.next as usize).unwrap_or(&0.0),
                        0.0,
                    ),
                    Continuation::PerTransition(matrix) => (
                        matrix.get_entry(cell, link.next),
                        weight * terms.final_visits,
                    ),
                };
                let effect = known_weight * (terms.visits * reward + next_term - terms.offset)
                    + final_visits * (reward - terms.final_reward);
                let visits = known_weight * terms.visits + final_visits;
                let magnitude = (visits * reward).abs() + (known_weight * terms.offset).abs();
                sums.add_row(visits, effect, magnitude, weight * terms.inverse_weight);
            }
            self.effects[span.unit] = sums.effect;
        }
        self.sums = sums;
    }
}

impl Influence for TabularInfluence<'_> {
    fn finish_pass(self: Box<Self>, rules: &IntervalRules) -> Solved {
        let (rare_outcome_effect, avoidance_check) = (
            self.compute_rare_outcome_effect(),
            self.check_avoided_actions(),
        );
        let Self {
            log,
            policy,
            range,
            solution,
            value,
            sums,
            effects,
            ..
        } = *self;
        let (arrivals, tail) = (&solution.uncovered_arrivals, solution.tail);
        let mut uncovered_states: Vec<_> = (0..arrivals.len())
            .filter(|&state| arrivals[state] > 0.0)
            .collect();
        uncovered_states.sort_by(|&a, &b| arrivals[b].total_cmp(&arrivals[a]));
        let states: Vec<_> = uncovered_states
            .into_iter()
            .map(|state| log.states.get_label(state as u32).to_string())
            .collect();
        let cause = TailCause::Uncovered {
            states: states.iter().take(MAX_LISTED_NAMES).cloned().collect(),
            state_count: states.len(),
            is_undiscounted: range.gamma == 1.0 && range.horizon.is_none(),
        };
        let mut evaluation = sums.make_evaluation(value, effects, policy, rules);
        evaluation.rare_outcome_effect = rare_outcome_effect;
        evaluation.set_tail(tail, tail.share, cause, &range);
        if avoidance_check.is_err() {
            (evaluation.value_check, evaluation.interval_check) =
                (avoidance_check.clone(), avoidance_check);
        }
        let uncovered = (tail.share > 0.0).then(|| Uncovered {
            share: compute_uncovered_share(tail.share, solution.covered_visits, range.gamma),
            value_range: [value - tail.below, value + tail.above]
                .map(|end| end.is_finite().then_some(end)),
            states,
        });
        let values = solution.values.iter().zip(&solution.uncovered_reach);
        let theta = values
            .map(|(&value, &reach)| {
                if reach <= MAX_UNBOUNDED_TAIL_SHARE {
                    value
                } else {
                    f64::NAN
                }
            })
            .collect();
        let rank = Some(solution.covered_state_count);
        Solved {
            evaluation,
            theta,
            rank,
            residual: solution.residual,
            uncovered,
        }
    }
}
