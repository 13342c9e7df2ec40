//! Numbering the labels of decoded rows, and looking up policy tables. Blocks pass through here in order.

use gtd_table::excerpt;

use super::actions::ActionTable;
use super::batch::UNKNOWN;
use super::decode::{DecodedRows, RowFault, check_ratios};
use super::rows::{Channel, Rows, Scalars, TERMINATED};
use super::schema::{RatioColumns, Schema, StateKind};
use crate::label::{Label, LabelIndex};
use crate::options::Candidate;

/// Where pairs only serve to check the coverage of actions, no more than this many are kept.
const MAX_OPTIONAL_PAIRS: usize = 1 << 18;

const CONSTANT_STATE: Label<'_> = Label::Text("constant");

pub struct Resolver<'a> {
    schema: &'a Schema,
    candidates: &'a [Candidate],
    pub states: LabelIndex,
    pub actions: ActionTable,
}

impl<'a> Resolver<'a> {
    pub fn new(schema: &'a Schema, candidates: &'a [Candidate]) -> Self {
        let mut states = LabelIndex::default();
        if schema.kind == StateKind::Constant {
            states.get_or_insert(CONSTANT_STATE);
        }
        Self {
            schema,
            candidates,
            states,
            actions: ActionTable::new(candidates.len().max(1)),
        }
    }

    pub fn resolve(&mut self, mut decoded: DecodedRows) -> Result<Rows, RowFault> {
        let rows = &mut decoded.rows;
        match self.schema.kind {
            StateKind::Features => {}
            StateKind::Constant => rows.channels.push(Channel::Labels {
                current: vec![0; rows.ends.len()],
                next: vec![0; rows.ends.len()],
            }),
            StateKind::Labels => {
                // Numbering row by row makes the indices independent of where blocks end.
                let (mut current, mut next) = (
                    Vec::with_capacity(rows.ends.len()),
                    Vec::with_capacity(decoded.next_states.iter().len()),
                );
                let mut next_labels = decoded.next_states.iter();
                for (label, end) in decoded.states.iter().zip(&rows.ends) {
                    current.push(label.map_or(UNKNOWN, |label| self.states.get_or_insert(label)));
                    if let Some(label) = next_labels.next() {
                        next.push(
                            label
                                .filter(|_| end & TERMINATED == 0)
                                .map_or(UNKNOWN, |label| self.states.get_or_insert(label)),
                        );
                    }
                }
                rows.channels.push(Channel::Labels { current, next });
            }
        }
        let mut state_labels = decoded.states.iter();
        for (row, action) in decoded.actions.iter().enumerate() {
            // Without labels all rows share a state, which tells something only where the probabilities never vary.
            if let (Some(state), Some(action)) =
                (state_labels.next().unwrap_or(Some(CONSTANT_STATE)), action)
            {
                self.resolve_pair(state, action, row, &mut rows.scalars)?;
            }
        }
        drop(state_labels);
        if let Some(behaviour) = self.schema.behaviour.filter(|_| self.schema.has_table) {
            rows.scalars
                .ratios
                .iter()
                .try_for_each(|ratios| check_ratios(ratios, behaviour.column))?;
        }
        Ok(decoded.rows)
    }

    #[inline]
    fn resolve_pair(
        &mut self,
        state: Label<'_>,
        action: Label<'_>,
        row: usize,
        scalars: &mut Scalars,
    ) -> Result<(), RowFault> {
        let indices = self
            .states
            .find_index(state)
            .zip(self.actions.labels.find_index(action));
        let pair = match indices.and_then(|(state, action)| self.actions.find_pair(state, action)) {
            Some(pair) => pair,
            None if !self.schema.has_table
                && (self.actions.pairs.len() >= MAX_OPTIONAL_PAIRS
                    || self.actions.is_continuous()) =>
            {
                return Ok(());
            }
            None => self.insert_pair(state, action, row, scalars)?,
        };
        let Some(&behaviour_probability) = scalars.behaviour_probabilities.get(row) else {
            scalars.pairs.push(pair);
            return Ok(());
        };
        for (target, columns) in self.schema.ratios.iter().enumerate() {
            if matches!(columns, RatioColumns::Table) {
                scalars.ratios[target][row] = self.actions.target_probabilities[target]
                    [pair as usize]
                    / behaviour_probability;
            }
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
            _ => Ok(scalars.ratios[target][row] * behaviour_probability),
        };
        let targets: Vec<_> = (0..self.actions.target_probabilities.len())
            .map(find_probability)
            .collect::<Result<_, _>>()?;
        let (state, action) = (
            self.states.get_or_insert(state),
            self.actions.labels.get_or_insert(action),
        );
        Ok(self
            .actions
            .insert_pair(state, action, behaviour_probability, &targets))
    }
}
