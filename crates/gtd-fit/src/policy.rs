//! A target policy as a table.

use std::collections::HashSet;
use std::io::Read;

use gtd_table::{Table, get_sum_tolerance};

use crate::error::Error;
use crate::label::{Label, LabelIndex, Labels};

/// Typed probabilities may have this few decimals, as in three times 0.33.
const MIN_DECIMAL_COUNT: i32 = 2;

/// A target policy over labelled states and actions. An unlisted action has probability 0.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    states: LabelIndex,
    actions: LabelIndex,
    /// For each state, its actions and their probabilities.
    distributions: Vec<Vec<(u32, f64)>>,
}

impl Policy {
    /// Reads a CSV with the columns `state`, `action` and `probability`. A deterministic policy may omit the last.
    pub fn read(source: impl Read) -> Result<Self, Error> {
        let table = Table::with_expected_names(source, &["state", "action", "probability"])?;
        let (header, mut policy) = (table.header().clone(), Self::default());
        let (state, action) = (header.require("state")?, header.require("action")?);
        let probability_column = header.find("probability")?;
        table.for_each(|row| {
            let probability = probability_column.map_or(Ok(1.0), |column| row.number(column))?;
            policy
                .insert(row.text(state)?, row.text(action)?, probability)
                .map_err(|fault| match fault {
                    EntryFault::OutOfRange => row.error(
                        probability_column.unwrap_or(action),
                        format!("{probability} is not between 0 and 1"),
                    ),
                    EntryFault::MissingLabel => {
                        row.error(action, "the state or the action is missing")
                    }
                    EntryFault::Repeated => {
                        row.error(action, "this state and action are listed twice")
                    }
                })
        })?;
        // Only a policy with one action for each state may omit the column.
        if policy
            .distributions
            .iter()
            .any(|distribution| distribution.len() > 1)
        {
            header.require("probability")?;
        }
        policy.normalise()
    }

    /// A policy from triples of a state, an action and its probability.
    pub fn from_entries<'a>(
        entries: impl IntoIterator<Item = (&'a str, &'a str, f64)>,
    ) -> Result<Self, Error> {
        let mut policy = Self::default();
        for (state, action, probability) in entries {
            policy
                .insert(state, action, probability)
                .map_err(|_| Error::InvalidOption {
                    name: "a target policy's entry",
                    value: format!("({state}, {action}, {probability})"),
                    expected: "listed once, with a state, an action and a probability between 0 and 1",
                })?;
        }
        policy.normalise()
    }

    fn insert(&mut self, state: &str, action: &str, probability: f64) -> Result<(), EntryFault> {
        if !(0.0..=1.0).contains(&probability) {
            return Err(EntryFault::OutOfRange);
        }
        let state = insert_label(&mut self.states, state)? as usize;
        let action = insert_label(&mut self.actions, action)?;
        self.distributions
            .resize(self.states.get_count(), Vec::new());
        let distribution = &mut self.distributions[state];
        let index = distribution
            .binary_search_by_key(&action, |entry| entry.0)
            .err()
            .ok_or(EntryFault::Repeated)?;
        distribution.insert(index, (action, probability));
        Ok(())
    }

    fn normalise(mut self) -> Result<Self, Error> {
        if self.distributions.is_empty() {
            return Err(Error::EmptyPolicy);
        }
        for (state, distribution) in (0..).zip(&mut self.distributions) {
            let sum: f64 = distribution.iter().map(|entry| entry.1).sum();
            if (sum - 1.0).abs() > get_sum_tolerance(distribution.len(), MIN_DECIMAL_COUNT) {
                return Err(Error::PolicySum {
                    state: self.states.get_label(state).to_string(),
                    sum,
                });
            }
            distribution.iter_mut().for_each(|entry| entry.1 /= sum);
        }
        Ok(self)
    }

    fn find_distribution(&self, state: Label<'_>) -> Option<&[(u32, f64)]> {
        self.states
            .find_index(state)
            .map(|state| self.distributions[state as usize].as_slice())
    }

    /// `None` if the state is not listed.
    pub(crate) fn find_probability(&self, state: Label<'_>, action: Label<'_>) -> Option<f64> {
        let distribution = self.find_distribution(state)?;
        let find_entry = |action| {
            distribution
                .binary_search_by_key(&action, |entry| entry.0)
                .ok()
        };
        Some(
            self.actions
                .find_index(action)
                .and_then(find_entry)
                .map_or(0.0, |index| distribution[index].1),
        )
    }

    /// A state's actions that are not among `excluded`, and their probabilities.
    pub(crate) fn list_other_actions(
        &self,
        state: Label<'_>,
        excluded: &[Label<'_>],
    ) -> impl Iterator<Item = (Label<'_>, f64)> + use<'_> {
        let excluded: HashSet<_> = excluded
            .iter()
            .filter_map(|&action| self.actions.find_index(action))
            .collect();
        let entries = self
            .find_distribution(state)
            .unwrap_or_default()
            .iter()
            .filter(move |entry| !excluded.contains(&entry.0));
        entries.map(|&(action, probability)| (self.actions.get_label(action), probability))
    }
}

/// The index of the label `text`, which is spelled as a log's label is.
fn insert_label(index: &mut LabelIndex, text: &str) -> Result<u32, EntryFault> {
    let mut labels = Labels::default();
    labels.push_text(text);
    let label = labels.iter().next().flatten();
    Ok(index.get_or_insert(label.ok_or(EntryFault::MissingLabel)?))
}

enum EntryFault {
    MissingLabel,
    OutOfRange,
    Repeated,
}
