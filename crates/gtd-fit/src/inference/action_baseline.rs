//! A bandit's baseline, for a target policy whose probability of every action is known.
//!
//! With the other fold's model q̂, the value is the mean of Σ π(a|s)q̂(s, a), plus the weighted mean of r − q̂(s, a)
//! (Dudík, Langford and Li, 2011).

use std::ops::Range;

use super::reward_model::{Choice, FoldModel, RewardModel, find_choice};
use super::walk::Step;
use crate::options::Candidate;
use crate::thresholds::MIN_UNITS;
use crate::transitions::{Batch, Log, PolicyId, list_distribution};

enum Distribution {
    /// In each row's action cells.
    Cells(Range<usize>),
    /// Each state's actions and their probabilities. An action that the log lacks has an index past the others.
    Table(Vec<Vec<(usize, f64)>>),
}

pub struct ActionBaseline<'a> {
    log: &'a Log<'a>,
    policy: PolicyId,
    model: &'a RewardModel<'a>,
    distribution: Distribution,
    /// For each fold's model, the value of each state. Empty unless the value depends on nothing else.
    state_values: [Vec<f64>; 2],
}

fn find_distribution(log: &Log<'_>, policy: PolicyId) -> Option<Distribution> {
    let PolicyId::Target(target) = policy else {
        return None;
    };
    let Some(Candidate::Table { policy: table, .. }) = log.options.get_candidates().get(target)
    else {
        return Some(Distribution::Cells(
            log.action_layout.as_ref()?.targets[target]
                .as_ref()?
                .cells
                .clone(),
        ));
    };
    let list_actions = |state: u32| {
        let actions = table.list_other_actions(log.states.get_label(state), &[]);
        let find_index =
            |action| log.actions.labels.find_index(action).unwrap_or(u32::MAX) as usize;
        actions
            .map(|(action, probability)| (find_index(action), probability))
            .collect()
    };
    Some(Distribution::Table(
        (0..log.states.get_count() as u32)
            .map(list_actions)
            .collect(),
    ))
}

fn average_rewards(
    model: &FoldModel,
    state: u32,
    actions: impl Iterator<Item = (usize, f64)>,
    features: &[f64],
) -> f64 {
    actions
        .map(|(action, probability)| {
            probability * model.predict_reward(Choice { state, action }, features)
        })
        .sum()
}

/// Whether some target policy gets this baseline. Rows with counts have no independent folds, and a log that is too
/// small for an interval has nothing to gain.
pub fn needs_reward_model(log: &Log<'_>) -> bool {
    let has_table = log
        .options
        .get_candidates()
        .iter()
        .any(|candidate| matches!(candidate, Candidate::Table { .. }));
    let is_applicable = log.is_bandit()
        && log.has_ratios()
        && log.options.online.is_none()
        && !log.has_action_features;
    is_applicable
        && (has_table || log.action_layout.is_some())
        && !log.has_counts()
        && log.unit_count >= MIN_UNITS
}

impl<'a> ActionBaseline<'a> {
    /// `None` if the policy's probabilities are known only for the logged actions.
    pub fn new(log: &'a Log<'a>, policy: PolicyId, model: &'a RewardModel<'a>) -> Option<Self> {
        let distribution = find_distribution(log, policy)?;
        let state_values = model.folds.each_ref().map(|fold| match &distribution {
            Distribution::Table(states) if !fold.uses_features() => (0..)
                .zip(states)
                .map(|(state, actions)| average_rewards(fold, state, actions.iter().copied(), &[]))
                .collect(),
            _ => Vec::new(),
        });
        Some(Self {
            log,
            policy,
            model,
            distribution,
            state_values,
        })
    }

    /// The step of a row of `fold`. Its reward is shifted, so that its TD error is r − q̂(s, a).
    pub fn make_step(&self, batch: &Batch, row: usize, fold: usize) -> Step {
        let view = batch.get_view(self.policy);
        let model = &self.model.folds[1 - fold];
        let choice = find_choice(self.log, batch, row);
        let features = if model.uses_features() {
            batch.vectors.get_dense(view.links[row].state)
        } else {
            &[]
        };
        let value = match (
            self.state_values[1 - fold].get(choice.state as usize),
            &self.distribution,
        ) {
            (Some(&value), _) => value,
            (None, Distribution::Table(states)) => average_rewards(
                model,
                choice.state,
                states[choice.state as usize].iter().copied(),
                features,
            ),
            (None, Distribution::Cells(cells)) => {
                let actions = list_distribution(&batch.scalars.get_actions(row)[cells.clone()]);
                average_rewards(model, choice.state, actions, features)
            }
        };
        Step {
            reward: view.rewards[row] - model.predict_reward(choice, features) + value,
            ratio: view.ratios[row],
            value,
        }
    }
}
