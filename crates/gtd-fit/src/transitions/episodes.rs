//! Where episodes start, end and break.

use super::batch::Segment;
use super::censoring::Censoring;
use super::rows::{TERMINATED, TRUNCATED};
use super::steps::{StepOrder, StepScale};
use crate::error::{Error, Location};
use crate::options::EpisodeEnd;

/// What a log says about its episodes besides their rows.
#[derive(Clone, Copy)]
pub struct EpisodeFormat {
    pub has_keys: bool,
    pub has_clusters: bool,
    /// Whether a column other than the end flags says where episodes start.
    pub has_positions: bool,
    /// `None` if the rows have no steps.
    pub step_scale: Option<StepScale>,
    /// At γ = 0 every row is a start, and an episode only says which rows depend on each other.
    pub is_bandit: bool,
    pub episode_end: Option<EpisodeEnd>,
    pub make_location: fn(u64) -> Location,
}

/// What places a row in the log. A column that the log lacks is 0.
#[derive(Clone, Copy)]
pub struct RowIdentity {
    pub key: u64,
    pub cluster_unit: u32,
    pub step: f64,
    pub location: u64,
}

/// How a row relates to the one before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RowRelation {
    Continues,
    /// The same episode, with rows missing.
    Gap,
    /// Another episode, whose first row is missing unless `is_start`.
    NewEpisode {
        is_start: bool,
    },
}

/// Counts that describe a log's episodes.
#[derive(Default)]
pub struct EpisodeStatistics {
    pub row_count: u64,
    pub episode_count: u64,
    /// The episodes whose first row is in the log.
    pub start_count: u64,
    /// The rows that neither start an episode nor follow from the row before.
    pub break_count: u64,
    pub first_break: Option<Location>,
    /// The breaks that could be the starts of episodes.
    pub unmarked_break_count: u64,
    /// The breaks on truncated rows, as a flag that is set one row late makes them.
    pub truncated_break_count: u64,
    /// The runs that are as long as the run before, as under an unflagged time limit.
    pub repeated_length_count: u64,
    run_start_row: u64,
    last_run_length: u64,
    /// The episodes by the flags of their last rows.
    end_counts: [u64; 4],
    pub censoring: Censoring,
    /// The rows that do not terminate, and whose next state is not in the log.
    pub censored_row_count: u64,
    /// The most rows that follow from a start without a break.
    pub max_length: u64,
    pub single_row_episode_count: u64,
    pub starts_with_end: bool,
    pub has_termination: bool,
    pub truncated_episode_count: u64,
    /// Whether some `step` does not exceed the one before it in its episode.
    pub has_unsorted_steps: bool,
    /// An error that stands unless sorting the rows resolves it.
    pub order_error: Option<Error>,
}

impl EpisodeStatistics {
    /// How `row` relates to the last row of `previous`, whatever its state.
    #[inline]
    pub fn classify_row(
        &mut self,
        format: &EpisodeFormat,
        previous: Option<&Segment>,
        row: RowIdentity,
    ) -> RowRelation {
        let is_start = format.is_bandit
            || format
                .step_scale
                .is_none_or(|scale| scale.is_start(row.step));
        let is_same_group = |previous: &&Segment| {
            previous.key == row.key
                && (!format.has_clusters || previous.unit == u64::from(row.cluster_unit))
        };
        let Some(previous) = previous.filter(is_same_group) else {
            return RowRelation::NewEpisode { is_start };
        };
        let order = format.step_scale.map_or(StepOrder::Consecutive, |scale| {
            scale.compare_steps(previous.last_step, row.step)
        });
        match order {
            StepOrder::Consecutive if previous.end == 0 => return RowRelation::Continues,
            StepOrder::Later if previous.end == 0 && format.is_bandit => {
                return RowRelation::Continues;
            }
            StepOrder::Later if previous.end == 0 => return RowRelation::Gap,
            _ => {}
        }
        if format.has_keys && self.order_error.is_none() {
            let location = (format.make_location)(row.location);
            self.order_error = Some(match order {
                StepOrder::NotLater => Error::RepeatedStep {
                    location,
                    step: row.step,
                },
                _ => Error::RowAfterEnd { location },
            });
        }
        self.has_unsorted_steps |= format.has_keys && order == StepOrder::NotLater;
        RowRelation::NewEpisode { is_start }
    }

    /// Records the start of a run of rows. `end` is its first row's flags.
    pub fn open_run(
        &mut self,
        format: &EpisodeFormat,
        relation: RowRelation,
        location: u64,
        end: u8,
    ) {
        let is_start = relation == RowRelation::NewEpisode { is_start: true };
        let is_new_episode = relation != RowRelation::Gap;
        self.start_count += u64::from(is_start);
        self.episode_count += u64::from(is_new_episode);
        if self.row_count == 0 {
            self.starts_with_end = end != 0;
        } else if !is_start {
            self.break_count += 1;
            self.unmarked_break_count += u64::from(is_new_episode || !format.has_positions);
            self.truncated_break_count += u64::from(end == TRUNCATED);
            self.first_break
                .get_or_insert((format.make_location)(location));
        }
    }

    /// Records the end of a run of rows, whose last segment is `segment`.
    pub fn close_run(&mut self, format: &EpisodeFormat, segment: &Segment, is_next_unknown: bool) {
        if format.is_bandit {
            return;
        }
        let length = segment.position + u64::from(segment.length);
        let is_terminated = is_termination(segment, format.episode_end);
        let is_censored = is_next_unknown && !is_terminated;
        self.censored_row_count += u64::from(is_censored);
        if length < Segment::NO_POSITION {
            self.max_length = self.max_length.max(length);
            self.censoring.add_run(length, is_terminated, is_censored);
        }
        let run_length = self.row_count - self.run_start_row;
        self.repeated_length_count += u64::from(self.last_run_length == run_length);
        self.run_start_row = self.row_count;
        self.last_run_length = run_length;
        if segment.ends_episode == 1 {
            self.end_counts[usize::from(segment.end)] += 1;
            self.has_termination |= is_terminated;
            self.truncated_episode_count += u64::from(!is_terminated);
            self.single_row_episode_count += u64::from(length == 1);
        }
    }

    pub fn count_ends(&self, flags: u8) -> u64 {
        self.end_counts[usize::from(flags)]
    }

    /// Whether the value is a mean over all states, and not over the episodes' first ones.
    pub fn is_one_trajectory(&self) -> bool {
        self.episode_count == 1 && !self.has_termination
    }
}

/// Whether the last row of `segment` is a true end.
pub fn is_termination(segment: &Segment, episode_end: Option<EpisodeEnd>) -> bool {
    let is_unflagged_end = segment.ends_episode == 1 && segment.end == 0;
    segment.end & TERMINATED != 0 || is_unflagged_end && episode_end == Some(EpisodeEnd::Terminated)
}
