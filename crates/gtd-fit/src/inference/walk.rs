//! The steps that follow each start: an episode's, or a window's within one trajectory.

use crate::hash::mix_bits;
use crate::transitions::{Batch, Log, PolicyId, Span, TERMINAL, UNKNOWN};

/// Windows are thinned to keep a pass within this many steps, or this many for each row if that is more.
const MAX_WINDOW_STEPS: u64 = 1 << 25;
const MAX_WINDOW_STEPS_PER_ROW: u64 = 6;

#[derive(Clone, Copy)]
pub struct Step {
    pub reward: f64,
    pub ratio: f64,
    /// The baseline's value of its state.
    pub value: f64,
}

/// What follows the last of some steps.
#[derive(Clone, Copy)]
pub enum Successor {
    Termination,
    /// A state of this value.
    State(f64),
    Unknown,
}

/// Which steps are followed from a start.
#[derive(Clone, Copy)]
pub struct Windows {
    /// No more steps than this matter.
    pub max_length: usize,
    /// In one trajectory, one row of each group of this many starts a window. `None` for episodes.
    pub stride: Option<u64>,
}

impl Windows {
    /// Windows of `max_length` in one trajectory, as many as `budget_share` of a pass's budget allows.
    pub fn within_budget(max_length: usize, row_count: u64, budget_share: f64) -> Self {
        let budget =
            budget_share * MAX_WINDOW_STEPS.max(MAX_WINDOW_STEPS_PER_ROW * row_count) as f64;
        Self {
            max_length,
            stride: Some(
                (row_count as f64 * max_length as f64 / budget)
                    .ceil()
                    .max(1.0) as u64,
            ),
        }
    }
}

/// Receives the steps from each start, what follows them, and the start's unit. The steps exceed the windows' length
/// if the episode does.
pub trait EpisodeVisitor {
    fn visit_episode(&mut self, steps: &[Step], successor: Successor, unit: usize);
}

pub struct Walker<'a> {
    log: &'a Log<'a>,
    policy: PolicyId,
    windows: Windows,
    /// The current run's steps that are still needed, from the row `first_row`.
    steps: Vec<Step>,
    first_row: u64,
    successor: Successor,
    /// The current episode's unit, if its start is in the log.
    unit: Option<usize>,
    /// The next group of rows to start a window.
    group: u64,
}

impl<'a> Walker<'a> {
    pub fn new(log: &'a Log<'a>, policy: PolicyId, windows: Windows) -> Self {
        Self {
            log,
            policy,
            windows,
            steps: Vec::new(),
            first_row: 0,
            successor: Successor::Unknown,
            unit: None,
            group: 0,
        }
    }

    /// `values` has, for each fold, the baseline's values of the states that the links of `batch` refer to.
    pub fn walk_batch(
        &mut self,
        batch: &Batch,
        values: [&[f64]; 2],
        visitor: &mut impl EpisodeVisitor,
    ) {
        let view = batch.get_view(self.policy);
        for Span {
            rows,
            start_rows,
            unit,
            fold,
            starts_run,
        } in &batch.spans
        {
            if *starts_run {
                self.finish_run(visitor);
                (self.first_row, self.unit) = (
                    batch.first_row + rows.start as u64,
                    (!start_rows.is_empty()).then_some(*unit),
                );
            }
            let capacity = match (self.windows.stride, self.unit) {
                (Some(_), _) => rows.len(),
                (None, Some(_)) => rows
                    .len()
                    .min(self.windows.max_length + 1 - self.steps.len()),
                (None, None) => continue,
            };
            let (get_value, kept) = (
                |state: u32| values[*fold].get(state as usize).copied().unwrap_or(0.0),
                rows.start..rows.start + capacity,
            );
            let cells = view.rewards[kept.clone()]
                .iter()
                .zip(&view.ratios[kept.clone()])
                .zip(&view.links[kept]);
            self.steps
                .extend(cells.map(|((&reward, &ratio), link)| Step {
                    reward,
                    ratio,
                    value: get_value(link.state),
                }));
            self.successor = match view.links[rows.end - 1].next {
                TERMINAL => Successor::Termination,
                UNKNOWN => Successor::Unknown,
                next => Successor::State(get_value(next)),
            };
        }
        self.visit_windows(self.windows.max_length + 1, visitor);
    }

    /// Visits each window of which at least `min_length` steps are here, and discards the steps before the next.
    fn visit_windows(&mut self, min_length: usize, visitor: &mut impl EpisodeVisitor) {
        let Some(stride) = self.windows.stride else {
            return;
        };
        let end_row = self.first_row + self.steps.len() as u64;
        // A regular stride could stay in phase with a periodic chain.
        let find_start = |group: u64| {
            group * stride
                + if stride > 1 {
                    mix_bits(group) % stride
                } else {
                    0
                }
        };
        while let start = find_start(self.group)
            && start + min_length as u64 <= end_row
        {
            // The last row of a run is no start if it is dropped.
            if start + 1 < end_row || !matches!(self.successor, Successor::Unknown) {
                visitor.visit_episode(
                    &self.steps[(start - self.first_row) as usize..],
                    self.successor,
                    self.log.find_unit(start),
                );
            }
            self.group += 1;
        }
        let next_row = find_start(self.group).min(end_row);
        self.steps
            .drain(..(next_row - std::mem::replace(&mut self.first_row, next_row)) as usize);
    }

    pub fn finish_run(&mut self, visitor: &mut impl EpisodeVisitor) {
        match (self.windows.stride, self.unit.take()) {
            (Some(_), _) => self.visit_windows(1, visitor),
            (None, Some(unit)) => visitor.visit_episode(&self.steps, self.successor, unit),
            (None, None) => {}
        }
        self.steps.clear();
    }
}
