//! What the fitted features are a function of, and which rows the estimate uses.

use std::ops::Range;

use crate::hash::mix_bits;
use crate::result::Units;
use crate::transitions::{ActionLayout, BLOCK_COUNT, Batch, Log, PolicyId, TERMINAL, UNKNOWN};

/// The log is summed in this many folds. Each pair of them is a half of the log.
pub const FOLD_COUNT: usize = 4;

#[derive(Clone, Copy)]
pub enum Form<'a> {
    /// The features are of the state, and rows are weighted by their importance ratios.
    Ratios,
    /// Each action has its own block of the state's features.
    DiscreteActions {
        layout: &'a ActionLayout,
        action_count: usize,
    },
    /// The features are of the state and the action together.
    ContinuousActions { layout: &'a ActionLayout },
}

/// A row that the estimate uses.
#[derive(Clone, Copy)]
pub struct Row {
    /// In its batch.
    pub index: usize,
    pub unit: usize,
    pub fold: usize,
    /// The rows since its episode's start.
    pub step: u64,
    pub is_start: bool,
    /// Whether no trace carries over from the row before.
    pub starts_run: bool,
    /// Whether nothing is earned after it.
    pub is_terminal: bool,
    /// Whether the batch's next row follows from it.
    pub has_following_row: bool,
}

impl<'a> Form<'a> {
    /// Ratios come before discrete actions, since they correct for the behaviour policy even where the features are poor.
    pub fn choose(log: &'a Log<'_>) -> Self {
        let action_count = log.actions.labels.get_count();
        match log
            .action_layout
            .as_ref()
            .filter(|layout| layout.describes_every_target())
        {
            Some(layout) if layout.is_continuous => Self::ContinuousActions { layout },
            Some(layout) if !log.has_ratios() => Self::DiscreteActions {
                layout,
                action_count,
            },
            _ => Self::Ratios,
        }
    }

    pub fn count_blocks(self) -> usize {
        if let Self::DiscreteActions { action_count, .. } = self {
            action_count
        } else {
            1
        }
    }

    pub fn get_layout(self) -> Option<&'a ActionLayout> {
        match self {
            Self::Ratios => None,
            Self::DiscreteActions { layout, .. } | Self::ContinuousActions { layout } => {
                Some(layout)
            }
        }
    }

    /// The cells of a row's actions that are coordinates of the features' argument.
    pub fn locate_coordinates(self, policy: PolicyId) -> Range<usize> {
        if let Self::ContinuousActions { layout } = self {
            layout.locate_policy(policy)
        } else {
            0..0
        }
    }
}

/// Each group of four units has one in each fold. The blocks of one trajectory stay beside their neighbours.
fn assign_fold(log: &Log<'_>, unit: usize) -> usize {
    match log.units {
        Units::Blocks => unit * FOLD_COUNT / BLOCK_COUNT as usize,
        _ => (unit ^ mix_bits((unit / FOLD_COUNT) as u64) as usize) % FOLD_COUNT,
    }
}

/// The rows of `batch` within the horizon. One trajectory is cut into consecutive episodes of that length.
pub fn list_rows(log: &Log<'_>, batch: &Batch) -> Vec<Row> {
    let horizon = log.get_horizon();
    let period = horizon.filter(|_| log.units == Units::Blocks);
    let links = batch.get_view(PolicyId::Behaviour).links;
    let mut rows = Vec::with_capacity(links.len());
    for (span_index, span) in batch.spans.iter().enumerate() {
        let is_continued = batch
            .spans
            .get(span_index + 1)
            .is_some_and(|next| !next.starts_run);
        for (position, index) in (span.position..).zip(span.rows.clone()) {
            let step = period.map_or(position, |period| (batch.first_row + index as u64) % period);
            if horizon.is_some_and(|horizon| step >= horizon) {
                break;
            }
            rows.push(Row {
                index,
                unit: span.unit,
                fold: assign_fold(log, span.unit),
                step,
                is_start: if period.is_some() {
                    step == 0
                } else {
                    span.start_rows.contains(&index)
                },
                starts_run: step == 0 || span.starts_run && index == span.rows.start,
                is_terminal: links[index].next == TERMINAL || horizon == Some(step + 1),
                has_following_row: index + 1 < span.rows.end || is_continued,
            });
        }
    }
    rows
}

/// A state of a batch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct State {
    pub vector: u32,
    /// 0 in a log without labels.
    pub label: u32,
    pub step: u64,
}

impl Row {
    pub fn get_state(&self, log: &Log<'_>, batch: &Batch) -> State {
        State {
            vector: batch.get_view(PolicyId::Behaviour).links[self.index].state,
            label: log
                .get_label_links(batch)
                .map_or(0, |links| links[self.index].state),
            step: self.step,
        }
    }

    /// `None` if the row is terminal, or the log does not show it.
    pub fn get_next_state(&self, log: &Log<'_>, batch: &Batch) -> Option<State> {
        let state = State {
            vector: batch.get_view(PolicyId::Behaviour).links[self.index].next,
            label: log
                .get_label_links(batch)
                .map_or(0, |links| links[self.index].next),
            step: self.step + 1,
        };
        (!self.is_terminal && state.vector < UNKNOWN && state.label < UNKNOWN).then_some(state)
    }
}

/// Appends the numbers that describe a state and any continuous action: the columns, the step, and the action.
pub fn push_inputs(
    log: &Log<'_>,
    batch: &Batch,
    state: State,
    action: &[f64],
    inputs: &mut Vec<f64>,
) {
    inputs.extend_from_slice(batch.vectors.get_dense(state.vector));
    inputs.extend(log.get_horizon().map(|_| state.step as f64));
    inputs.extend_from_slice(action);
}
