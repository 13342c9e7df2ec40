//! Unread columns that show an episode's rows to be out of order, or to be of several episodes.

use rustc_hash::FxHashMap;

use super::survey::{LogSummary, Survey, SurveyedRows, leave_unread, map_column};
use crate::error::{Error, ProbableMeaning};
use crate::range::Interval;

/// The episodes that are followed. They are typical of the rest.
const MAX_EPISODES: usize = 1 << 10;

/// The rows after which the survey stops if all are in order.
const MAX_ORDERED_ROWS: u64 = 1 << 17;

/// With fewer rows in episodes of three or more, a column could number them by chance.
const MIN_NUMBERED_ROWS: f64 = 50.0;

/// One episode's cells.
struct Cells {
    count: f64,
    sum: f64,
    bounds: Interval,
    last: f64,
}

impl Cells {
    /// The stride, if the cells have the count and the sum of an arithmetic progression.
    fn find_stride(&self) -> Option<f64> {
        let expected_sum = self.count * self.bounds.low.midpoint(self.bounds.high);
        let stride = self.bounds.compute_width() / (self.count - 1.0);
        (stride > 0.0 && (self.sum - expected_sum).abs() <= 0.01 * stride).then_some(stride)
    }
}

pub struct PositionSurvey {
    header: String,
    /// Whether the header's words suggest a position or a time.
    is_named: bool,
    episodes: FxHashMap<u64, Cells>,
    row_count: u64,
    /// The episodes so far, which stands in for the key in a log without one.
    episode_count: u64,
    has_descent: bool,
    /// Of the cells that are below the one before.
    descent_bounds: Interval,
    is_position: bool,
}

impl PositionSurvey {
    pub fn new(header: &str, is_named: bool) -> Self {
        Self {
            header: header.into(),
            is_named,
            episodes: FxHashMap::default(),
            row_count: 0,
            episode_count: 0,
            has_descent: false,
            descent_bounds: Interval::EMPTY,
            is_position: true,
        }
    }

    /// The rows of the episodes of three or more, if the column numbers all of those in one stride.
    fn count_numbered_rows(&self) -> Option<f64> {
        let mut strides = Interval::EMPTY;
        let mut row_count = 0.0;
        for cells in self.episodes.values().filter(|cells| cells.count > 2.0) {
            strides = strides.include(cells.find_stride()?);
            row_count += cells.count;
        }
        (strides.high <= 1.01 * strides.low).then_some(row_count)
    }
}

impl Survey for PositionSurvey {
    fn add_cells(&mut self, cells: &[f64], rows: &SurveyedRows<'_>) -> bool {
        for (row, (&cell, &is_boundary)) in cells.iter().zip(rows.is_boundary).enumerate() {
            self.episode_count += u64::from(is_boundary);
            let key = rows
                .rows
                .keys
                .get(row)
                .copied()
                .unwrap_or(self.episode_count);
            let is_full = self.episodes.len() == MAX_EPISODES;
            self.row_count += 1;
            self.is_position = cell.is_finite() && (self.is_named || cell.fract() == 0.0);
            if let Some(episode) = self.episodes.get_mut(&key) {
                self.is_position &= self.is_named || cell != episode.last;
                if cell < episode.last {
                    self.has_descent = true;
                    self.descent_bounds = self.descent_bounds.include(cell);
                }
                episode.count += 1.0;
                episode.sum += cell;
                episode.bounds = episode.bounds.include(cell);
                episode.last = cell;
            } else if !is_full {
                let bounds = Interval::EMPTY.include(cell);
                self.episodes.insert(
                    key,
                    Cells {
                        count: 1.0,
                        sum: cell,
                        bounds,
                        last: cell,
                    },
                );
            }
            if !self.is_position || !self.has_descent && self.row_count == MAX_ORDERED_ROWS {
                return false;
            }
        }
        true
    }

    fn check_column(&self, _: &LogSummary) -> Result<(), Error> {
        let numbered_row_count = self.count_numbered_rows();
        let is_position =
            self.is_position && (self.is_named || numbered_row_count >= Some(MIN_NUMBERED_ROWS));
        if !(is_position && self.has_descent) {
            return Ok(());
        }
        let mut remedies = Vec::new();
        // A counter that always falls back to one number marks episodes that nothing else does.
        let is_step = numbered_row_count.is_some() || self.descent_bounds.compute_width() == 0.0;
        remedies.extend(is_step.then(|| map_column("step", &self.header)));
        remedies
            .extend((!self.is_named || remedies.is_empty()).then(|| leave_unread(&self.header)));
        Err(Error::UnreadColumn {
            header: self.header.clone(),
            meaning: ProbableMeaning::Position,
            remedies,
        })
    }
}
