//! Slices in memory as a source.

use std::ops::Range;
use std::sync::Arc;

use gtd_table::{CellFault, Column, Header};

use super::block::{
    Block, PendingBlock, Source, choose_block_length, explain_number, explain_text,
    interleave_columns, is_run, name_elements, parse_text_number,
};
use super::error::SourceError;
use crate::error::Error;
use crate::label::Labels;

/// One column of a log in memory.
#[derive(Clone, Copy, Debug)]
pub enum Values<'a> {
    /// A number for each row.
    Numbers(&'a [f64]),
    /// A single-precision number for each row. As a label it has its own shortest spelling, such as `0.1`.
    Floats32(&'a [f32]),
    /// An integer for each row.
    Integers(&'a [i64]),
    /// A flag for each row.
    Flags(&'a [bool]),
    /// A label for each row.
    Texts(&'a [&'a str]),
    /// A label for each row, which spells a value of a type that is never a number, such as a date.
    Objects {
        /// The labels. Empty text is a missing value.
        texts: &'a [&'a str],
        /// What an error calls the type.
        type_name: &'a str,
    },
    /// `width` numbers for each row, row after row. Under the name `phi` they are `phi_0`, `phi_1` and so on.
    Matrix {
        /// The numbers.
        numbers: &'a [f64],
        /// The length of a row.
        width: usize,
    },
}

impl Values<'_> {
    /// The number of values, and how many of them make a row.
    fn get_shape(&self) -> (usize, usize) {
        match *self {
            Self::Numbers(numbers) => (numbers.len(), 1),
            Self::Floats32(numbers) => (numbers.len(), 1),
            Self::Integers(integers) => (integers.len(), 1),
            Self::Flags(flags) => (flags.len(), 1),
            Self::Texts(texts) | Self::Objects { texts, .. } => (texts.len(), 1),
            Self::Matrix { numbers, width } => (numbers.len(), width),
        }
    }
}

/// A log whose columns are slices. See the [crate's example](crate).
pub struct Slices<'a> {
    header: Header,
    /// Each column's values, and its index within a row of them.
    columns: Arc<[(Values<'a>, usize)]>,
    remaining_rows: Range<usize>,
}

impl<'a> Slices<'a> {
    /// A log of these named columns, which must have the same number of rows.
    pub fn new<'n>(
        named_values: impl IntoIterator<Item = (&'n str, Values<'a>)>,
    ) -> Result<Self, Error> {
        let (mut names, mut columns, mut row_count) = (Vec::new(), Vec::new(), None);
        for (name, values) in named_values {
            let (actual, width) = values.get_shape();
            let expected = *row_count.get_or_insert(actual / width.max(1)) * width;
            if actual != expected {
                return Err(Error::Source(SourceError::ColumnLength {
                    name: name.into(),
                    expected,
                    actual,
                }));
            }
            match values {
                Values::Matrix { .. } => names.extend(name_elements(name, width)),
                _ => names.push(name.to_owned()),
            }
            columns.extend((0..width).map(|index| (values, index)));
        }
        Ok(Self {
            header: Header::new(names),
            columns: columns.into(),
            remaining_rows: 0..row_count.unwrap_or(0),
        })
    }
}

impl<'a> Source<'a> for Slices<'a> {
    fn get_header(&self) -> &Header {
        &self.header
    }

    fn read_block(&mut self) -> Result<Option<PendingBlock<'a>>, Error> {
        let Range { start, end } = self.remaining_rows;
        let rows = start..end.min(start + choose_block_length(self.columns.len()));
        self.remaining_rows.start = rows.end;
        let block = SliceBlock {
            columns: self.columns.clone(),
            rows,
        };
        Ok((start < end).then(|| -> PendingBlock<'a> { Box::new(|| Ok(Box::new(block))) }))
    }
}

struct SliceBlock<'a> {
    columns: Arc<[(Values<'a>, usize)]>,
    rows: Range<usize>,
}

impl Block for SliceBlock<'_> {
    fn get_row_count(&self) -> usize {
        self.rows.len()
    }

    fn read_numbers(&self, column: Column, output: &mut Vec<f64>) {
        let (values, index) = self.columns[column.0];
        let rows = self.rows.clone();
        match values {
            Values::Floats32(numbers) => {
                output.extend(numbers[rows].iter().copied().map(f64::from))
            }
            Values::Objects { .. } => output.extend(rows.map(|_| f64::NAN)),
            Values::Numbers(numbers) => output.extend_from_slice(&numbers[rows]),
            Values::Integers(integers) => {
                output.extend(integers[rows].iter().map(|&integer| integer as f64))
            }
            Values::Flags(flags) => output.extend(flags[rows].iter().map(|&flag| f64::from(flag))),
            Values::Texts(texts) => {
                output.extend(texts[rows].iter().map(|text| parse_text_number(text)))
            }
            Values::Matrix { numbers, width } => {
                output.extend(rows.map(|row| numbers[row * width + index]))
            }
        }
    }

    fn read_labels(&self, column: Column, labels: &mut Labels) {
        match (self.columns[column.0].0, self.rows.clone()) {
            (Values::Integers(integers), rows) => integers[rows]
                .iter()
                .for_each(|&integer| labels.push_integer(integer)),
            (Values::Floats32(numbers), rows) => numbers[rows]
                .iter()
                .for_each(|&number| labels.push_float32(number)),
            (Values::Texts(texts) | Values::Objects { texts, .. }, rows) => {
                texts[rows].iter().for_each(|text| labels.push_text(text))
            }
            _ => self
                .read_matrix(&[column])
                .into_iter()
                .for_each(|number| labels.push_number(number)),
        }
    }

    fn read_matrix(&self, columns: &[Column]) -> Vec<f64> {
        match self.columns[columns[0].0] {
            (Values::Matrix { numbers, width }, 0) if is_run(columns, width) => {
                numbers[self.rows.start * width..self.rows.end * width].to_vec()
            }
            _ => interleave_columns(self, columns),
        }
    }

    fn explain_cell(&self, row: usize, column: Column) -> CellFault {
        match self.columns[column.0].0 {
            Values::Texts(texts) => explain_text(texts[self.rows.start + row]),
            Values::Objects { texts, type_name } if !texts[self.rows.start + row].is_empty() => {
                CellFault::WrongType {
                    type_name: type_name.into(),
                    value: texts[self.rows.start + row].into(),
                }
            }
            _ => explain_number(self.read_matrix(&[column])[row]),
        }
    }
}
