//! Numbering the labels of decoded rows, and finding the target policies' probabilities. Blocks pass through here in
//! order.

use gtd_table::excerpt;

use super::action_cells::{ActionCellWriter, DecodedActions};
use super::actions::ActionTable;
use super::batch::UNKNOWN;
use super::decode::{DecodedRows, RowFault, check_ratios};
use super::functions::evaluate_function;
use super::rows::{Channel, Rows, Scalars, TERMINATED};
use super::schema::{RatioColumns, Schema, StateKind};
use crate::error::Error;
use crate::label::{Label, LabelIndex};
use crate::options::Candidate;

/// Where pairs only serve to check the coverage of actions, no more than this many are kept.
const MAX_OPTIONAL_PAIRS: usize = 1 << 18;

/// How far two columns' rounded probabilities of one action may be apart.
const PROBABILITY_TOLERANCE: f64 = 0.01;

const CONSTANT_STATE: Label<'_> = Label::Text("constant");

pub struct Resolver<'a> {
    schema: &'a Schema,
    candidates: &'a [Candidate],
    pub states: LabelIndex,
    pub actions: ActionTable,
    pub cell_writer: ActionCellWriter<'a>,
}

impl<'a> Resolver<'a> {
    pub fn new(schema: &'a Schema, candidates: &'a [Candidate]) -> Self {
        let mut states = LabelIndex::default();
        if schema.kind == StateKind::Constant {
            states.get_or_insert(CONSTANT_STATE);
        }
        let actions = ActionTable::new(candidates.len().max(1));
        Self {
            schema,
            candidates,
            states,
            actions,
            cell_writer: ActionCellWriter::new(schema),
        }
    }

    /// Completes the target policies' actions in a block that has rows.
    pub fn evaluate_functions(&mut self, decoded: &mut DecodedRows) -> Result<(), Error> {
        let columns = &self.schema.action_columns;
        if !columns.has_source() {
            return Ok(());
        }
        for (candidate, actions) in self.candidates.iter().zip(&mut decoded.target_actions) {
            if let Candidate::Function { name, function } = candidate {
                *actions = DecodedActions::Numbers(evaluate_function(
                    name,
                    &**function,
                    &decoded.rows,
                    columns.continuous.len(),
                )?);
            }
        }
        self.cell_writer
            .check_layout(decoded, &mut self.actions.labels)
    }

    /// Numbering row by row makes the indices independent of where blocks end.
    fn number_states(&mut self, decoded: &DecodedRows) -> Channel {
        let mut current = Vec::with_capacity(decoded.rows.ends.len());
        let mut next = Vec::with_capacity(decoded.next_states.iter().len());
        let mut next_labels = decoded.next_states.iter();
        for (label, end) in decoded.states.iter().zip(&decoded.rows.ends) {
            current.push(label.map_or(UNKNOWN, |label| self.states.get_or_insert(label)));
            if let Some(label) = next_labels.next() {
                let label = label.filter(|_| end & TERMINATED == 0);
                next.push(label.map_or(UNKNOWN, |label| self.states.get_or_insert(label)));
            }
        }
        Channel::Labels { current, next }
    }

    pub fn resolve(&mut self, mut decoded: DecodedRows) -> Result<Rows, RowFault> {
        let schema = self.schema;
        if schema.kind == StateKind::Constant {
            let zeros = vec![0; decoded.rows.ends.len()];
            decoded.rows.channels.push(Channel::Labels {
                current: zeros.clone(),
                next: zeros,
            });
        } else if schema.kind == StateKind::Labels || schema.has_label_links {
            let channel = self.number_states(&decoded);
            decoded.rows.channels.push(channel);
        }
        if schema.action_columns.has_source() {
            self.cell_writer
                .write_cells(&mut decoded, &mut self.actions.labels)?;
            self.derive_ratios(&mut decoded.rows.scalars)?;
        }
        if schema.behaviour.is_some()
            || schema.kind == StateKind::Labels && schema.ratios.is_empty()
        {
            let mut state_labels = decoded.states.iter();
            for (row, action) in decoded.actions.iter().enumerate() {
                // Without labels all rows share a state, which tells something only where the probabilities never vary.
                if let (Some(state), Some(action)) =
                    (state_labels.next().unwrap_or(Some(CONSTANT_STATE)), action)
                {
                    self.resolve_pair(state, action, row, &mut decoded.rows.scalars)?;
                }
            }
        }
        for (ratios, columns) in decoded.rows.scalars.ratios.iter().zip(&schema.ratios) {
            if let (RatioColumns::Derived, Some(behaviour)) = (columns, schema.behaviour) {
                check_ratios(ratios, behaviour.column)?;
            }
        }
        Ok(decoded.rows)
    }

    /// Sets the ratios of the targets that are given by their actions, or checks those that the log has too.
    fn derive_ratios(&self, scalars: &mut Scalars) -> Result<(), RowFault> {
        for (target, columns) in self.schema.ratios.iter().enumerate() {
            for row in 0..scalars.rewards.len() {
                let Some(probability) = self.cell_writer.find_probability(scalars, target, row)
                else {
                    break;
                };
                let ratio = scalars.ratios[target][row];
                let is_consistent = match scalars.behaviour_probabilities.get(row) {
                    Some(behaviour) if matches!(columns, RatioColumns::Derived) => {
                        scalars.ratios[target][row] = probability / behaviour;
                        true
                    }
                    Some(behaviour) => {
                        (ratio * behaviour - probability).abs()
                            <= PROBABILITY_TOLERANCE * (1.0 + ratio)
                    }
                    None => probability > 0.0 || ratio == 0.0,
                };
                if !is_consistent {
                    return Err(self.reject_action(row, format!(
                        "the target's `target_action` or `target_probs` give this action the probability {probability}, which \
                         disagrees with its ratio, {ratio}; leave one of the two unread"
                    )));
                }
            }
        }
        Ok(())
    }

    fn reject_action(&self, row: usize, cause: String) -> RowFault {
        RowFault::reject(
            row,
            self.schema
                .action
                .expect("expected an action column beside a target's actions"),
            cause,
        )
    }

    #[inline]
    fn resolve_pair(
        &mut self,
        state: Label<'_>,
        action: Label<'_>,
        row: usize,
        scalars: &mut Scalars,
    ) -> Result<(), RowFault> {
        let is_optional = !self.schema.has_table && !self.schema.ratios.is_empty();
        let indices = self
            .states
            .find_index(state)
            .zip(self.actions.labels.find_index(action));
        let pair = match indices.and_then(|(state, action)| self.actions.find_pair(state, action)) {
            Some(pair) => pair,
            None if is_optional
                && (self.actions.pairs.len() >= MAX_OPTIONAL_PAIRS
                    || self.actions.is_continuous()) =>
            {
                return Ok(());
            }
            None => self.insert_pair(state, action, row, scalars)?,
        };
        let Some(&behaviour_probability) = scalars.behaviour_probabilities.get(row) else {
            scalars.pairs.push(pair);
            return self.check_pair_probabilities(pair, row, scalars);
        };
        if self.schema.has_table {
            for (target, candidate) in self.candidates.iter().enumerate() {
                if matches!(candidate, Candidate::Table { .. }) {
                    let probability = self.actions.target_probabilities[target][pair as usize];
                    scalars.ratios[target][row] = probability / behaviour_probability;
                }
            }
            scalars
                .pairs
                .extend(self.schema.is_bandit().then_some(pair));
        }
        let count = scalars.counts.get(row).copied().unwrap_or(1.0);
        self.actions.observe_pair(
            pair,
            count,
            behaviour_probability,
            scalars.ratios.iter().map(|ratios| ratios[row]),
        );
        Ok(())
    }

    /// Without ratios, a target is evaluated by its probability of each pair, which must be the same in all its rows.
    fn check_pair_probabilities(
        &self,
        pair: u32,
        row: usize,
        scalars: &Scalars,
    ) -> Result<(), RowFault> {
        for (target, probabilities) in self.actions.target_probabilities.iter().enumerate() {
            let probability = self.cell_writer.find_probability(scalars, target, row);
            if probability.is_some_and(|probability| {
                (probability - probabilities[pair as usize]).abs() > PROBABILITY_TOLERANCE
            }) {
                let cause = "a target policy acts otherwise here than in an earlier row with this `state`, so the labels do \
                             not hold all that it acts on; refine them, or add `behaviour_prob`";
                return Err(self.reject_action(row, cause.into()));
            }
        }
        Ok(())
    }

    #[cold]
    fn insert_pair(
        &mut self,
        state: Label<'_>,
        action: Label<'_>,
        row: usize,
        scalars: &Scalars,
    ) -> Result<u32, RowFault> {
        let behaviour_probability = scalars
            .behaviour_probabilities
            .get(row)
            .copied()
            .unwrap_or(f64::NAN);
        let find_probability = |target: usize| match self.candidates.get(target) {
            Some(Candidate::Table { policy, name }) => {
                policy.find_probability(state, action).ok_or_else(|| {
                    let cause = format!(
                        "the target policy `{}` does not list `{}`",
                        excerpt(name),
                        excerpt(&state.to_string())
                    );
                    RowFault::reject(
                        row,
                        self.schema
                            .state
                            .expect("expected a state column beside a policy table"),
                        cause,
                    )
                })
            }
            _ => {
                let from_actions = self.cell_writer.find_probability(scalars, target, row);
                Ok(from_actions
                    .unwrap_or_else(|| scalars.ratios[target][row] * behaviour_probability))
            }
        };
        let targets: Vec<_> = (0..self.actions.target_probabilities.len())
            .map(find_probability)
            .collect::<Result<_, _>>()?;
        let state = self.states.get_or_insert(state);
        let action = self.actions.labels.get_or_insert(action);
        Ok(self
            .actions
            .insert_pair(state, action, behaviour_probability, &targets))
    }
}
