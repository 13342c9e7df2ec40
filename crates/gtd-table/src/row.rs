//! A row, and its cells as text, numbers and flags.

use crate::error::{CellFault, Error};
use crate::grid::Grid;
use crate::header::{Column, Header};

/// One row. Spaces around a cell do not count.
pub struct Row<'a> {
    pub(crate) header: &'a Header,
    pub(crate) grid: &'a Grid,
    pub(crate) index: usize,
}

impl Row<'_> {
    /// The line that the row starts on, counted from 1.
    pub fn line(&self) -> u64 {
        self.grid.lines[self.index]
    }

    /// An error about one cell, for a check of the caller's own.
    pub fn error(&self, column: Column, cause: impl Into<String>) -> Error {
        self.locate_fault(column, CellFault::Rejected(cause.into()))
    }

    fn locate_fault(&self, column: Column, fault: CellFault) -> Error {
        Error::Cell {
            line: self.line(),
            column: self.header.get_original_names()[column.0].clone(),
            fault,
        }
    }

    /// The cell as text, which must be neither empty nor a marker of a missing value.
    pub fn text(&self, column: Column) -> Result<&str, Error> {
        self.grid
            .parse_text(self.index, column)
            .map_err(|fault| self.locate_fault(column, fault))
    }

    /// The cell as a finite number. True and false count as 1 and 0.
    #[inline]
    pub fn number(&self, column: Column) -> Result<f64, Error> {
        match self.grid.get_number(self.index, column) {
            number if number.is_finite() => Ok(number),
            _ => self
                .grid
                .parse_number(self.index, column)
                .map_err(|fault| self.locate_fault(column, fault)),
        }
    }

    /// The cell as a whole number from 0.
    pub fn index(&self, column: Column) -> Result<u32, Error> {
        match self.number(column)? {
            number if f64::from(number as u32) == number => Ok(number as u32),
            number => Err(self.locate_fault(column, CellFault::NotIndex(number))),
        }
    }

    /// The cell as true or false: those words or yes and no in any letter case, or 1 and 0.
    pub fn flag(&self, column: Column) -> Result<bool, Error> {
        match self.grid.get_number(self.index, column) {
            0.0 => Ok(false),
            1.0 => Ok(true),
            _ => Err(self.locate_fault(column, CellFault::NotFlag(self.text(column)?.into()))),
        }
    }
}
