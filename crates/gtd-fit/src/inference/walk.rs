//! The steps that follow each start: an episode's, a window's within one trajectory, or a bandit's one row.

use crate::hash::mix_bits;
use crate::transitions::{Batch, Log, PolicyId, Span, TERMINAL, UNKNOWN, View};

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

/// The steps from one start.
#[derive(Clone, Copy)]
pub struct Episode<'a> {
    /// They exceed the windows' length if the episode does.
    pub steps: &'a [Step],
    /// The baseline's value after the last step, unless that terminates.
    pub next_value: Option<f64>,
    pub unit: usize,
    /// How many identical episodes it stands for.
    pub count: f64,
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
        let stride = (row_count as f64 * max_length as f64 / budget)
            .ceil()
            .max(1.0);
        Self {
            max_length,
            stride: Some(stride as u64),
        }
    }

    /// How many windows of `length` steps share a row.
    pub fn count_overlaps(&self, length: f64) -> f64 {
        self.stride
            .map_or(1.0, |stride| (length / stride as f64).max(1.0))
    }
}

pub trait EpisodeVisitor {
    fn visit_episode(&mut self, episode: Episode<'_>);
}

/// Keeps the steps that a visitor still needs.
pub struct WindowBuffer<'a> {
    log: &'a Log<'a>,
    policy: PolicyId,
    windows: Windows,
    /// The current run's steps that are still needed, from the row `first_row`.
    steps: Vec<Step>,
    first_row: u64,
    next_value: Option<f64>,
    /// The current episode's unit, if its start is in the log.
    unit: Option<usize>,
    /// The next group of rows to start a window.
    group: u64,
}

fn make_step(view: &View<'_>, values: &[f64], row: usize) -> Step {
    Step {
        reward: view.rewards[row],
        ratio: view.ratios[row],
        value: values
            .get(view.links[row].state as usize)
            .copied()
            .unwrap_or(0.0),
    }
}

/// Visits each row as an episode of the one step that `make_step` gives for its index and its fold.
#[inline(always)]
pub fn walk_bandit_rows(
    batch: &Batch,
    make_step: impl Fn(usize, usize) -> Step,
    visitor: &mut impl EpisodeVisitor,
) {
    for span in &batch.spans {
        for row in span.rows.clone() {
            let steps = &[make_step(row, span.fold)];
            visitor.visit_episode(Episode {
                steps,
                next_value: None,
                unit: span.unit,
                count: span.count,
            });
        }
    }
}

impl<'a> WindowBuffer<'a> {
    pub fn new(log: &'a Log<'a>, policy: PolicyId, windows: Windows) -> Self {
        Self {
            log,
            policy,
            windows,
            steps: Vec::new(),
            first_row: 0,
            next_value: None,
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
        if self.log.is_bandit() {
            return walk_bandit_rows(
                batch,
                |row, fold| make_step(&view, values[fold], row),
                visitor,
            );
        }
        for Span {
            rows,
            start_rows,
            unit,
            fold,
            starts_run,
            ..
        } in &batch.spans
        {
            if *starts_run {
                self.finish_run(visitor);
                self.first_row = batch.first_row + rows.start as u64;
                self.unit = (!start_rows.is_empty()).then_some(*unit);
            }
            let kept_count = match (self.windows.stride, self.unit) {
                (Some(_), _) => rows.len(),
                (None, Some(_)) => rows
                    .len()
                    .min(self.windows.max_length + 1 - self.steps.len()),
                (None, None) => continue,
            };
            let values = values[*fold];
            self.steps.extend(
                (rows.start..rows.start + kept_count).map(|row| make_step(&view, values, row)),
            );
            let last_link = view.links[rows.end - 1];
            let get_value = |state: u32| values.get(state as usize).copied().unwrap_or(0.0);
            self.next_value = match last_link.next {
                TERMINAL => None,
                // Any value will do, since all that follows is tail.
                UNKNOWN => Some(get_value(last_link.state)),
                next => Some(get_value(next)),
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
            visitor.visit_episode(Episode {
                steps: &self.steps[(start - self.first_row) as usize..],
                next_value: self.next_value,
                unit: self.log.find_block(start),
                count: 1.0,
            });
            self.group += 1;
        }
        let next_row = find_start(self.group).min(end_row);
        self.steps.drain(..(next_row - self.first_row) as usize);
        self.first_row = next_row;
    }

    pub fn finish_run(&mut self, visitor: &mut impl EpisodeVisitor) {
        match (self.windows.stride, self.unit.take()) {
            (Some(_), _) => self.visit_windows(1, visitor),
            (None, Some(unit)) => {
                visitor.visit_episode(Episode {
                    steps: &self.steps,
                    next_value: self.next_value,
                    unit,
                    count: 1.0,
                });
            }
            (None, None) => {}
        }
        self.steps.clear();
    }
}
