//! The traits that every source implements.

use gtd_table::{CellFault, Column, Header};

use crate::error::Error;
use crate::label::Labels;

/// Rows that have been read but not decoded. Any thread may decode them.
pub type PendingBlock<'a> = Box<dyn FnOnce() -> Result<Box<dyn Block + 'a>, Error> + Send + 'a>;

/// A log, as a sequence of blocks of rows.
pub trait Source<'a>: Send {
    /// The columns. A list column `x` of length n appears as `x_0` to `x_{n-1}`.
    fn get_header(&self) -> &Header;

    /// Names the only columns that will be read. It is called once, before any block is read.
    fn select_columns(&mut self, _columns: &[Column]) -> Result<(), Error> {
        Ok(())
    }

    /// The next rows, or `None` after the last.
    fn read_block(&mut self) -> Result<Option<PendingBlock<'a>>, Error>;
}

/// Consecutive rows, by column. An invalid cell is no error here, since the row may not need it.
pub trait Block {
    /// The number of rows.
    fn get_row_count(&self) -> usize;

    /// The line on which each row starts, for a text file.
    fn get_lines(&self) -> Option<&[u64]> {
        None
    }

    /// Appends a column as numbers, with NaN for a cell that has none. True and false count as 1 and 0.
    fn read_numbers(&self, column: Column, numbers: &mut Vec<f64>);

    /// Appends a column as labels.
    fn read_labels(&self, column: Column, labels: &mut Labels);

    /// Several columns as a row-major matrix.
    fn read_matrix(&self, columns: &[Column]) -> Vec<f64> {
        interleave_columns(self, columns)
    }

    /// Like [`read_matrix`](Self::read_matrix), for columns that often repeat the following row of `matrix`, which
    /// was read from `matrix_columns`.
    fn read_next_matrix(
        &self,
        columns: &[Column],
        _matrix_columns: &[Column],
        _matrix: &[f64],
    ) -> Vec<f64> {
        self.read_matrix(columns)
    }

    /// Why a cell gave no finite number, or no label.
    fn explain_cell(&self, row: usize, column: Column) -> CellFault {
        explain_number(self.read_matrix(&[column])[row])
    }
}

/// The rows of a block that keeps `column_count` columns of numbers within a core's cache.
pub(super) fn choose_block_length(column_count: usize) -> usize {
    ((1 << 16) / column_count.max(1)).clamp(4, 8192)
}

/// The names under which the header lists a list column's elements.
pub fn name_elements(name: &str, length: usize) -> impl Iterator<Item = String> {
    (0..length).map(move |index| format!("{name}_{index}"))
}

/// A text cell as [`Block::read_numbers`] gives it.
pub(super) fn parse_text_number(text: &str) -> f64 {
    gtd_table::parse_number(text.trim(), gtd_table::DecimalMark::Point).unwrap_or(f64::NAN)
}

/// Why a cell of a text column in a typed source gave no finite number, or no label.
pub(super) fn explain_text(text: &str) -> CellFault {
    match gtd_table::parse_number(text.trim(), gtd_table::DecimalMark::Point) {
        Err(CellFault::NotNumber(value)) => CellFault::WrongType {
            type_name: "text".into(),
            value,
        },
        Err(CellFault::Empty) => CellFault::Rejected("the value is missing or empty".into()),
        Err(fault) => fault,
        Ok(number) => explain_number(number),
    }
}

/// Why a cell of a numeric column gave no finite number, or no label.
pub(super) fn explain_number(number: f64) -> CellFault {
    if number.is_nan() {
        CellFault::Rejected("the value is missing or NaN".into())
    } else {
        CellFault::NotFinite(number.to_string())
    }
}

/// Reads `columns` one by one into a row-major matrix.
pub(super) fn interleave_columns(block: &(impl Block + ?Sized), columns: &[Column]) -> Vec<f64> {
    let (mut matrix, mut numbers) = (vec![0.0; block.get_row_count() * columns.len()], Vec::new());
    for (index, &column) in columns.iter().enumerate() {
        numbers.clear();
        block.read_numbers(column, &mut numbers);
        matrix
            .chunks_exact_mut(columns.len())
            .zip(&numbers)
            .for_each(|(row, &number)| row[index] = number);
    }
    matrix
}

/// Whether `columns` are `length` adjacent columns in order.
pub(super) fn is_run(columns: &[Column], length: usize) -> bool {
    columns.len() == length && columns.is_sorted_by(|a, b| a.0 + 1 == b.0)
}
