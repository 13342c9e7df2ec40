//! Where episodes start, end and break, and whether the rows are trajectories at all.

use super::batch::Segment;
use super::rows::{TERMINATED, TRUNCATED};
use crate::error::{Error, Location};
use crate::options::EpisodeEnd;
use crate::reason::Reason;

/// Breaks on more than this share of the rows are not isolated.
const MAX_BREAK_SHARE: f64 = 0.05;

/// This many episodes that are cut at the longest length show an unflagged time limit.
const MIN_TIME_LIMIT_EVIDENCE: u64 = 10;

/// What a log says about its episodes besides their rows.
#[derive(Clone, Copy)]
pub struct EpisodeFormat {
    pub has_keys: bool,
    pub has_steps: bool,
    /// At γ = 0 the order of rows does not matter, and a key only says which rows depend on each other.
    pub is_bandit: bool,
    pub episode_end: Option<EpisodeEnd>,
    pub make_location: fn(u64) -> Location,
}

/// How a row relates to the one before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Join {
    Continues,
    /// The same episode, with rows missing.
    Gap,
    /// Another episode, whose first row is missing unless `is_start`.
    NewEpisode {
        is_start: bool,
        is_new_unit: bool,
    },
}

/// Counts that describe a log's episodes.
#[derive(Default)]
pub struct EpisodeStatistics {
    pub row_count: u64,
    pub start_count: u64,
    pub unit_count: u64,
    /// The rows that neither start an episode nor follow from the row before.
    pub break_count: u64,
    pub first_break: Option<Location>,
    /// The breaks that could be the starts of episodes.
    ambiguous_break_count: u64,
    /// The breaks on truncated rows, as a flag that is set one row late makes them.
    truncated_break_count: u64,
    /// The runs that are as long as the run before, as under an unflagged time limit.
    repeated_length_count: u64,
    run_start_row: u64,
    last_run_length: u64,
    /// The episodes by the flags of their last rows.
    end_counts: [u64; 4],
    /// The episodes whose last row is dropped.
    dropped_end_count: u64,
    /// The most rows that follow from a start without a break.
    pub max_length: u64,
    dropped_at_max_length: u64,
    single_row_episode_count: u64,
    starts_with_end: bool,
    pub has_termination: bool,
    pub truncated_episode_count: u64,
    /// Whether some `step` does not exceed the one before it in its episode.
    pub has_unsorted_steps: bool,
    /// An error that stands unless sorting the rows resolves it.
    pub order_error: Option<Error>,
}

impl EpisodeStatistics {
    /// How the row with this key, step and location relates to the last row of `previous`, whatever its state.
    #[inline]
    pub fn classify_row(
        &mut self,
        format: &EpisodeFormat,
        previous: Option<&Segment>,
        key: u64,
        step: u64,
        location: u64,
    ) -> Join {
        let Some(previous) = previous.filter(|previous| previous.key == key) else {
            return Join::NewEpisode {
                is_start: step == 0 || format.is_bandit,
                is_new_unit: true,
            };
        };
        let expected_step = if format.has_steps {
            previous.step + u64::from(previous.length)
        } else {
            0
        };
        if previous.end == 0 && step == expected_step {
            return Join::Continues;
        }
        if previous.end == 0 && step > expected_step {
            return Join::Gap;
        }
        if format.is_bandit {
            // A bandit's `step` may count the whole log's rows.
            self.has_unsorted_steps |= format.has_keys && 0 < step && step < expected_step;
            return Join::NewEpisode {
                is_start: step == 0 || step >= expected_step,
                is_new_unit: !format.has_keys,
            };
        }
        if format.has_keys {
            let location = (format.make_location)(location);
            self.has_unsorted_steps |= step < expected_step;
            let error = if step < expected_step {
                Error::RepeatedStep { location, step }
            } else {
                Error::RowAfterEnd { location }
            };
            self.order_error.get_or_insert(error);
        }
        Join::NewEpisode {
            is_start: step == 0,
            is_new_unit: !format.has_keys,
        }
    }

    /// Records the start of a run of rows. `end` is its first row's flags.
    pub fn open_run(&mut self, format: &EpisodeFormat, join: Join, location: u64, end: u8) {
        let (is_start, is_new_unit) = match join {
            Join::NewEpisode {
                is_start,
                is_new_unit,
            } => (is_start, is_new_unit),
            _ => (false, false),
        };
        self.start_count += u64::from(is_start);
        self.unit_count += u64::from(is_new_unit);
        if self.row_count == 0 {
            self.starts_with_end = end != 0;
        } else if !is_start && !(format.is_bandit && join == Join::Gap) {
            self.break_count += 1;
            self.ambiguous_break_count +=
                u64::from(is_new_unit || !format.has_keys && !format.has_steps);
            self.truncated_break_count += u64::from(end == TRUNCATED);
            self.first_break
                .get_or_insert((format.make_location)(location));
        }
    }

    /// Records the end of a run of rows, whose last segment is `segment`.
    pub fn close_run(&mut self, format: &EpisodeFormat, segment: &Segment, is_next_unknown: bool) {
        let (length, ends_episode) = (
            segment.position + u64::from(segment.length),
            segment.ends_episode == 1,
        );
        let is_terminated = is_termination(segment, format.episode_end);
        if length < Segment::NO_POSITION && length > self.max_length {
            (self.max_length, self.dropped_at_max_length) = (length, 0);
        }
        let run_length =
            self.row_count - std::mem::replace(&mut self.run_start_row, self.row_count);
        self.repeated_length_count +=
            u64::from(std::mem::replace(&mut self.last_run_length, run_length) == run_length);
        if ends_episode {
            let is_dropped = is_next_unknown && !is_terminated;
            self.end_counts[usize::from(segment.end)] += 1;
            self.has_termination |= is_terminated;
            self.truncated_episode_count += u64::from(!is_terminated);
            self.dropped_end_count += u64::from(is_dropped);
            self.dropped_at_max_length += u64::from(is_dropped && length == self.max_length);
            self.single_row_episode_count += u64::from(length == 1);
        }
    }

    pub fn count_ends(&self, flags: u8) -> u64 {
        self.end_counts[usize::from(flags)]
    }

    /// Whether the value is a mean over all states, and not over the episodes' first ones.
    pub fn is_one_trajectory(&self) -> bool {
        self.unit_count == 1 && self.start_count <= 1 && !self.has_termination
    }

    /// Whether the last row of `segment`, which terminates, must be dropped because it is at a time limit.
    ///
    /// The rows at a time limit that do not terminate are dropped for lack of a next state. Keeping those that do
    /// would overstate the probability of terminating.
    pub fn drops_termination(&self, segment: &Segment) -> bool {
        let is_at_max_length = segment.position + u64::from(segment.length) == self.max_length;
        if segment.end == TERMINATED | TRUNCATED {
            // Where every terminated row is truncated too, the second flag only says that the episode is over.
            self.dropped_end_count > 0 && self.count_ends(TERMINATED) > 0
                || is_at_max_length && self.dropped_at_max_length > 0
        } else {
            is_at_max_length && self.dropped_at_max_length >= MIN_TIME_LIMIT_EVIDENCE
        }
    }

    /// Whether breaks are too common to be gaps in trajectories.
    pub fn has_common_breaks(&self) -> bool {
        let (row_count, follower_count) = (self.row_count, self.row_count - self.start_count);
        // With no flag or key anywhere, each break is more likely the start of an episode.
        let allowance = if self.is_one_trajectory() {
            (row_count / 200).min(3)
        } else {
            u64::from(row_count >= 6)
        };
        self.break_count > 1 && self.break_count as f64 > MAX_BREAK_SHARE * follower_count as f64
            || self.ambiguous_break_count
                > allowance.max(self.start_count / 2).max(row_count / 2_000)
            || self.is_one_trajectory()
                && self.ambiguous_break_count > 1
                && self.repeated_length_count > self.break_count / 2
            || self.truncated_break_count > (self.break_count / 2).max(4)
    }

    /// Why the start states are unknown, if they are.
    pub fn check_order(&self, format: &EpisodeFormat, can_check_order: bool) -> Result<(), Reason> {
        if let Some(location) = self.first_break.filter(|_| self.has_common_breaks()) {
            return Err(Reason::Unordered {
                break_count: self.break_count,
                row_count: self.row_count,
                location,
            });
        }
        let is_unchecked =
            !(can_check_order || format.has_keys || format.has_steps || format.is_bandit);
        let is_reversed = self.starts_with_end
            && self.single_row_episode_count <= (self.start_count / 20).max(2)
            && self.count_ends(0) == 1;
        if is_unchecked && is_reversed && self.start_count > 4 {
            Err(Reason::ReversedOrder)
        } else {
            Ok(())
        }
    }
}

/// Whether the last row of `segment` is a true end.
pub fn is_termination(segment: &Segment, episode_end: Option<EpisodeEnd>) -> bool {
    let is_unflagged_end = segment.ends_episode == 1 && segment.end == 0;
    segment.end & TERMINATED != 0 || is_unflagged_end && episode_end == Some(EpisodeEnd::Terminated)
}
