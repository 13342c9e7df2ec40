//! Validated rows in the source's order, by column.

use std::ops::Range;

use super::steps::SteppedRow;

/// The bits of a row's end flags.
pub const TERMINATED: u8 = 1;
pub const TRUNCATED: u8 = 2;

/// What each row has besides its states.
#[derive(Clone, Default)]
pub struct Scalars {
    pub rewards: Vec<f64>,
    /// A column for each target policy, or none if the log has no ratios.
    pub ratios: Vec<Vec<f64>>,
    /// The index of each row's state and action. Empty unless the log has no ratios, or is a bandit's with a table.
    pub pairs: Vec<u32>,
    /// Each row's [action cells](super::action_layout::ActionLayout), and the same in its next state, with NaN where
    /// only the following row could tell. Both are empty unless some target policy's actions are read.
    pub actions: Vec<f64>,
    pub next_actions: Vec<f64>,
    /// How many identical rows each stands for. Empty if the log has no such column.
    pub counts: Vec<f64>,
    /// Empty unless an online rule needs them.
    pub behaviour_probabilities: Vec<f64>,
}

impl Scalars {
    fn locate_actions(&self, rows: Range<usize>) -> Range<usize> {
        let width = self
            .actions
            .len()
            .checked_div(self.rewards.len())
            .unwrap_or(0);
        rows.start * width..rows.end * width
    }

    pub fn get_actions(&self, row: usize) -> &[f64] {
        &self.actions[self.locate_actions(row..row + 1)]
    }

    pub fn get_next_actions(&self, row: usize) -> &[f64] {
        &self.next_actions[self.locate_actions(row..row + 1)]
    }

    /// Sets the last row's next actions.
    pub fn link_last_actions(&mut self, following_actions: &[f64]) {
        let start = self.next_actions.len() - following_actions.len();
        self.next_actions[start..].copy_from_slice(following_actions);
    }

    pub fn extend_from(&mut self, other: &Self, rows: Range<usize>) {
        self.rewards.extend_from_slice(&other.rewards[rows.clone()]);
        self.actions
            .extend_from_slice(&other.actions[other.locate_actions(rows.clone())]);
        self.next_actions
            .extend_from_slice(&other.next_actions[other.locate_actions(rows.clone())]);
        self.ratios.resize(other.ratios.len(), Vec::new());
        self.ratios
            .iter_mut()
            .zip(&other.ratios)
            .for_each(|(ratios, other)| ratios.extend_from_slice(&other[rows.clone()]));
        self.pairs
            .extend_from_slice(other.pairs.get(rows.clone()).unwrap_or_default());
        self.counts
            .extend_from_slice(other.counts.get(rows.clone()).unwrap_or_default());
        self.behaviour_probabilities
            .extend_from_slice(other.behaviour_probabilities.get(rows).unwrap_or_default());
    }

    pub fn clear(&mut self) {
        self.rewards.clear();
        self.ratios.iter_mut().for_each(Vec::clear);
        self.pairs.clear();
        self.counts.clear();
        self.actions.clear();
        self.next_actions.clear();
        self.behaviour_probabilities.clear();
    }
}

/// One description of each row's state and next state. `next` is empty if the log has no such columns.
#[derive(Clone)]
pub enum Channel {
    /// Label indices, with [`UNKNOWN`](super::batch::UNKNOWN) for a missing one.
    Labels { current: Vec<u32>, next: Vec<u32> },
    /// Row-major matrices. A missing next vector starts with NaN.
    Vectors {
        width: usize,
        current: Vec<f64>,
        next: Vec<f64>,
    },
}

impl Channel {
    pub fn has_next(&self) -> bool {
        match self {
            Self::Labels { next, .. } => !next.is_empty(),
            Self::Vectors { next, .. } => !next.is_empty(),
        }
    }
}

#[derive(Clone, Default)]
pub struct Rows {
    pub scalars: Scalars,
    pub ends: Vec<u8>,
    /// Each row's [episode key](crate::label::Label::compute_key). Empty if the log has no such column, as `steps` is.
    pub keys: Vec<u64>,
    pub steps: Vec<f64>,
    /// The index of each row's cluster. Empty if the log has no clusters.
    pub units: Vec<u32>,
    /// Each row's line, or its number in the log.
    pub locations: Vec<u64>,
    /// The state that values are a function of, then any `target_phi`, then any labels that only check the order.
    pub channels: Vec<Channel>,
}

impl Rows {
    /// Nothing if the rows have no steps.
    pub fn list_stepped_rows(&self) -> impl Iterator<Item = SteppedRow> {
        self.steps
            .iter()
            .zip(&self.ends)
            .enumerate()
            .map(|(row, (&step, &end))| SteppedRow {
                key: self.keys.get(row).copied().unwrap_or(0),
                step,
                has_end_flag: end != 0,
            })
    }
}
