//! CSV text as a source.

use std::io::Read;

use gtd_table::{CellFault, Column, Grid, Header, Table};

use super::block::{Block, PendingBlock, Source, is_run};
use crate::error::Error;
use crate::label::Labels;
use crate::options::Options;

/// A CSV stream.
pub struct Csv<R>(Table<R>);

impl<R: Read> Csv<R> {
    /// Reads the header. The column names of `options` tell it from any title lines above it.
    pub fn new(reader: R, options: &Options) -> Result<Self, Error> {
        let mapped_headers = options
            .columns
            .iter()
            .map(|(_, header)| header.as_str())
            .filter(|name| !name.is_empty());
        let expected_names: Vec<_> = mapped_headers
            .chain(["reward", "state", "terminated", "rho"])
            .collect();
        Ok(Self(Table::with_expected_names(reader, &expected_names)?))
    }
}

impl<'a, R: Read + Send> Source<'a> for Csv<R> {
    fn get_header(&self) -> &Header {
        self.0.header()
    }

    fn read_block(&mut self) -> Result<Option<PendingBlock<'a>>, Error> {
        Ok(self
            .0
            .read_chunk()?
            .map(|chunk| -> PendingBlock<'a> { Box::new(|| Ok(Box::new(chunk.parse()?))) }))
    }
}

/// The first and the last of `columns`, if they are adjacent and in order.
fn find_span(columns: &[Column]) -> Option<[Column; 2]> {
    is_run(columns, columns.len()).then(|| [columns[0], columns[columns.len() - 1]])
}

impl Block for Grid {
    fn get_row_count(&self) -> usize {
        self.get_lines().len()
    }

    fn get_lines(&self) -> Option<&[u64]> {
        Some(self.get_lines())
    }

    fn read_numbers(&self, column: Column, numbers: &mut Vec<f64>) {
        self.read_numbers(column, numbers);
    }

    fn read_labels(&self, column: Column, labels: &mut Labels) {
        for (row, integer) in self.parse_short_integers(column).enumerate() {
            match integer {
                Some(integer) => labels.push_integer(integer.into()),
                None => labels.push_text(self.parse_text(row, column).unwrap_or_default()),
            }
        }
    }

    fn read_matrix(&self, columns: &[Column]) -> Vec<f64> {
        let mut matrix = Vec::with_capacity(self.get_lines().len() * columns.len());
        (0..self.get_lines().len()).for_each(|row| self.read_row(row, columns, &mut matrix));
        matrix
    }

    /// A trajectory writes each state twice, and equal text need be parsed only once.
    fn read_next_matrix(
        &self,
        columns: &[Column],
        matrix_columns: &[Column],
        matrix: &[f64],
    ) -> Vec<f64> {
        let (spans, mut next_matrix) = (
            find_span(columns).zip(find_span(matrix_columns)),
            Vec::with_capacity(matrix.len()),
        );
        for row in 0..self.get_lines().len() {
            match (matrix.chunks_exact(columns.len()).nth(row + 1), spans) {
                (Some(numbers), Some(([first, last], [matrix_first, matrix_last])))
                    if self.get_span(row, first, last)
                        == self.get_span(row + 1, matrix_first, matrix_last) =>
                {
                    next_matrix.extend_from_slice(numbers);
                }
                _ => self.read_row(row, columns, &mut next_matrix),
            }
        }
        next_matrix
    }

    fn explain_cell(&self, row: usize, column: Column) -> CellFault {
        self.parse_number(row, column)
            .err()
            .unwrap_or(CellFault::Empty)
    }
}
