//! A block's cells, without its rows of padding. Nothing is required of those.

use gtd_table::{CellFault, Column};

use crate::label::{Label, Labels};
use crate::source::Block;

pub struct Cells<'a> {
    pub block: &'a dyn Block,
    /// The block's rows that are kept, unless all are.
    pub kept_rows: Option<Vec<usize>>,
}

impl Cells<'_> {
    pub fn get_row_count(&self) -> usize {
        self.kept_rows
            .as_ref()
            .map_or(self.block.get_row_count(), Vec::len)
    }

    /// The block's index of a kept row.
    pub fn get_source_row(&self, row: usize) -> usize {
        self.kept_rows.as_ref().map_or(row, |kept| kept[row])
    }

    /// Drops the kept rows for which `is_kept` is false.
    pub fn retain_rows(&mut self, is_kept: impl Fn(usize) -> bool) {
        let rows = (0..self.get_row_count()).filter(|&row| is_kept(row));
        self.kept_rows = Some(rows.map(|row| self.get_source_row(row)).collect());
    }

    fn gather_rows(&self, matrix: Vec<f64>, width: usize) -> Vec<f64> {
        match &self.kept_rows {
            Some(kept) => kept
                .iter()
                .flat_map(|row| &matrix[row * width..][..width])
                .copied()
                .collect(),
            None => matrix,
        }
    }

    pub fn read_numbers(&self, column: Column) -> Vec<f64> {
        let mut numbers = Vec::with_capacity(self.block.get_row_count());
        self.block.read_numbers(column, &mut numbers);
        self.gather_rows(numbers, 1)
    }

    pub fn read_matrix(&self, columns: &[Column]) -> Vec<f64> {
        self.gather_rows(self.block.read_matrix(columns), columns.len())
    }

    /// For columns that often repeat the following row of `matrix`, which was read from `matrix_columns`.
    pub fn read_next_matrix(
        &self,
        columns: &[Column],
        matrix_columns: &[Column],
        matrix: &[f64],
    ) -> Vec<f64> {
        match self.kept_rows {
            Some(_) => self.read_matrix(columns),
            None => self.block.read_next_matrix(columns, matrix_columns, matrix),
        }
    }

    pub fn read_labels(&self, column: Column) -> Labels {
        let mut labels = Labels::with_capacity(self.block.get_row_count());
        self.block.read_labels(column, &mut labels);
        let Some(kept) = &self.kept_rows else {
            return labels;
        };
        let all_labels: Vec<_> = labels.iter().collect();
        let mut kept_labels = Labels::with_capacity(kept.len());
        for &row in kept {
            match all_labels[row] {
                Some(Label::Integer(integer)) => kept_labels.push_integer(integer),
                Some(Label::Text(text)) => kept_labels.push_text(text),
                None => kept_labels.push_text(""),
            }
        }
        kept_labels
    }

    pub fn explain_cell(&self, row: usize, column: Column) -> CellFault {
        self.block.explain_cell(self.get_source_row(row), column)
    }
}
