//! What the surveys of unread columns share.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use gtd_table::Column;

use crate::error::Error;
use crate::setting::{Remedy, Setting};
use crate::transitions::rows::Rows;

/// An unread column whose cells are decoded for a survey.
pub struct UnreadColumn {
    pub column: Column,
    /// Whether its cells are labels, which are decoded to hashes. Otherwise they are numbers.
    pub is_label: bool,
    /// Cleared once the survey needs no more cells.
    pub is_needed: AtomicBool,
}

/// A block's rows, as the columns that are read describe them.
pub struct SurveyedRows<'a> {
    pub rows: &'a Rows,
    /// Whether each row is known to be in another episode than the row before.
    pub is_boundary: &'a [bool],
}

/// What the columns that are read say of the whole log.
pub struct LogSummary {
    pub row_count: u64,
    /// The episodes, or the rows if those are the independent units.
    pub unit_count: u64,
    /// Whether the columns show where episodes end, or the user has said that none does.
    pub has_known_episodes: bool,
}

/// Collects what one unread column holds.
pub trait Survey: Send {
    /// Returns whether further cells could matter. A missing cell is NaN.
    fn add_cells(&mut self, cells: &[f64], rows: &SurveyedRows<'_>) -> bool;

    /// Refuses the log if the column seems to have a meaning.
    fn check_column(&self, summary: &LogSummary) -> Result<(), Error>;
}

pub fn map_column(name: &str, header: &str) -> Remedy {
    vec![Setting::map_column(name, header)]
}

pub fn leave_unread(header: &str) -> Remedy {
    map_column(header, "")
}

#[derive(Clone, Copy)]
struct PreviousRow {
    key: Option<u64>,
    step: Option<f64>,
    has_end_flag: bool,
}

/// A survey for each of a schema's unread columns, in the same order.
pub struct UnreadSurveys<'a> {
    columns: &'a [UnreadColumn],
    surveys: Vec<Box<dyn Survey>>,
    previous: Option<PreviousRow>,
}

impl<'a> UnreadSurveys<'a> {
    pub fn new(columns: &'a [UnreadColumn], surveys: Vec<Box<dyn Survey>>) -> Self {
        Self {
            columns,
            surveys,
            previous: None,
        }
    }

    /// `cells` has a vector for each column.
    pub fn add_rows(&mut self, rows: &Rows, cells: &[Vec<f64>]) {
        if !self
            .columns
            .iter()
            .any(|column| column.is_needed.load(Relaxed))
        {
            return;
        }
        let find_boundary = |(row, &end): (usize, &u8)| {
            let key = rows.keys.get(row).copied();
            let step = rows.steps.get(row).copied();
            let previous = self.previous.replace(PreviousRow {
                key,
                step,
                has_end_flag: end != 0,
            });
            previous.is_none_or(|previous| {
                previous.has_end_flag
                    || previous.key != key
                    || step.is_some() && step <= previous.step
            })
        };
        let is_boundary: Vec<_> = rows.ends.iter().enumerate().map(find_boundary).collect();
        let rows = SurveyedRows {
            rows,
            is_boundary: &is_boundary,
        };
        for ((column, survey), cells) in self.columns.iter().zip(&mut self.surveys).zip(cells) {
            if column.is_needed.load(Relaxed) {
                column
                    .is_needed
                    .store(survey.add_cells(cells, &rows), Relaxed);
            }
        }
    }

    pub fn check_columns(&self, summary: &LogSummary) -> Result<(), Error> {
        self.surveys
            .iter()
            .try_for_each(|survey| survey.check_column(summary))
    }
}
