//! Unread columns that would weight the rows: a discount for each row, or a count.

use super::survey::{LogSummary, Survey, SurveyedRows, leave_unread, map_column};
use crate::error::{Error, ProbableMeaning};
use crate::range::Interval;

pub struct DiscountSurvey {
    header: String,
    /// Of the cells that are not 0.
    bounds: Interval,
    is_discount: bool,
}

impl DiscountSurvey {
    pub fn new(header: &str) -> Self {
        Self {
            header: header.into(),
            bounds: Interval::EMPTY,
            is_discount: true,
        }
    }
}

impl Survey for DiscountSurvey {
    fn add_cells(&mut self, cells: &[f64], _: &SurveyedRows<'_>) -> bool {
        for &cell in cells.iter().filter(|cell| !cell.is_nan()) {
            self.is_discount &= (0.0..=1.0).contains(&cell);
            if cell != 0.0 {
                self.bounds = self.bounds.include(cell);
            }
        }
        self.is_discount
    }

    fn check_column(&self, _: &LogSummary) -> Result<(), Error> {
        let Interval { low, high } = self.bounds;
        if !(self.is_discount && low < high) {
            return Ok(());
        }
        Err(Error::UnreadColumn {
            header: self.header.clone(),
            meaning: ProbableMeaning::VariableDiscount { low, high },
            remedies: vec![leave_unread(&self.header)],
        })
    }
}

pub struct CountSurvey {
    header: String,
    has_other_than_one: bool,
    is_count: bool,
}

impl CountSurvey {
    pub fn new(header: &str) -> Self {
        Self {
            header: header.into(),
            has_other_than_one: false,
            is_count: true,
        }
    }
}

impl Survey for CountSurvey {
    fn add_cells(&mut self, cells: &[f64], _: &SurveyedRows<'_>) -> bool {
        self.is_count &= cells.iter().all(|&cell| cell >= 0.0 && cell.fract() == 0.0);
        self.has_other_than_one |= cells.iter().any(|&cell| cell != 1.0);
        self.is_count
    }

    fn check_column(&self, _: &LogSummary) -> Result<(), Error> {
        if !(self.is_count && self.has_other_than_one) {
            return Ok(());
        }
        Err(Error::UnreadColumn {
            header: self.header.clone(),
            meaning: ProbableMeaning::Count,
            remedies: vec![
                map_column("count", &self.header),
                leave_unread(&self.header),
            ],
        })
    }
}
