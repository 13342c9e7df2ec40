//! Where each policy's action is among a row's action cells.

use std::ops::Range;

use super::batch::PolicyId;

#[derive(Clone)]
pub struct TargetCells {
    pub cells: Range<usize>,
    /// Whether its action is known in a next state that no row starts from.
    pub has_next_actions: bool,
}

/// A row has the logged action's cells, and then each target policy's. A continuous action has a cell for each of its
/// dimensions. A discrete one has its index in one cell, or else the probability of each action.
#[derive(Clone)]
pub struct ActionLayout {
    pub is_continuous: bool,
    pub logged_width: usize,
    pub width: usize,
    /// `None` for a target of which only ratios or a table are given.
    pub targets: Vec<Option<TargetCells>>,
}

impl ActionLayout {
    pub fn describes_every_target(&self) -> bool {
        self.targets.iter().all(Option::is_some)
    }

    fn find_target(&self, policy: PolicyId) -> Option<&TargetCells> {
        if let PolicyId::Target(target) = policy {
            self.targets[target].as_ref()
        } else {
            None
        }
    }

    /// The behaviour policy's cells are the logged action's.
    pub fn locate_policy(&self, policy: PolicyId) -> Range<usize> {
        self.find_target(policy)
            .map_or(0..self.logged_width, |target| target.cells.clone())
    }

    pub fn has_next_actions(&self, policy: PolicyId) -> bool {
        self.find_target(policy)
            .is_some_and(|target| target.has_next_actions)
    }
}

/// Each discrete action that a policy's cells give a probability, with that probability.
pub fn list_distribution(cells: &[f64]) -> impl Iterator<Item = (usize, f64)> {
    let is_index = cells.len() == 1;
    let entries = cells.iter().enumerate().map(move |(action, &cell)| {
        if is_index {
            (cell as usize, 1.0)
        } else {
            (action, cell)
        }
    });
    entries.filter(|&(_, probability)| probability > 0.0)
}

/// The same, as a probability for every action.
pub fn write_distribution(cells: &[f64], probabilities: &mut [f64]) {
    probabilities.fill(0.0);
    list_distribution(cells).for_each(|(action, probability)| probabilities[action] = probability);
}
