//! Arrow record batches as a source.

use std::collections::VecDeque;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::ArrowError;
use gtd_table::{Column, Header};

use super::layout::{Layout, is_vector};
use super::types::find_list_length;
use crate::error::Error;
use crate::options::Options;
use crate::source::block::{PendingBlock, Source, choose_block_length};
use crate::source::error::SourceError;
use crate::source::roles::ColumnRoles;

/// No more batches are buffered after this many rows, though a list column has shown only nulls.
const MAX_BUFFERED_ROWS: usize = 1 << 16;

/// A stream of Arrow record batches. A list column is a vector, as in `phi`, or one label, as in `state`.
pub struct Arrow<R> {
    reader: R,
    layout: Layout,
    /// Rows that have been taken from `reader`, and are in no block yet. No batch is empty.
    buffered_batches: VecDeque<RecordBatch>,
}

fn convert_error(error: ArrowError) -> Error {
    Error::Source(SourceError::ArrowStream {
        detail: error.to_string(),
    })
}

/// The next batch that has rows.
fn read_batch(reader: &mut impl RecordBatchReader) -> Result<Option<RecordBatch>, Error> {
    let batch = reader.find(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0));
    batch.transpose().map_err(convert_error)
}

impl<R: RecordBatchReader> Arrow<R> {
    /// [`with_options`](Self::with_options), for a log whose list columns are not mapped.
    pub fn new(reader: R) -> Result<Self, Error> {
        Self::with_options(reader, &Options::new(0.0))
    }

    /// Reads the first batches, which give the length of each list column. `options` say which lists are labels.
    pub fn with_options(mut reader: R, options: &Options) -> Result<Self, Error> {
        let roles = ColumnRoles::new(options);
        let schema = reader.schema();
        let mut list_lengths = vec![None; schema.fields().len()];
        let mut buffered_batches = VecDeque::new();
        let mut row_count = 0;
        while let Some(batch) = read_batch(&mut reader)? {
            let mut is_complete = true;
            for (index, length) in list_lengths.iter_mut().enumerate() {
                if length.is_none() && is_vector(schema.field(index), &roles) {
                    *length = find_list_length(batch.column(index));
                    is_complete &= length.is_some();
                }
            }
            row_count += batch.num_rows();
            buffered_batches.push_back(batch);
            if is_complete || row_count >= MAX_BUFFERED_ROWS {
                break;
            }
        }
        if row_count == 0 {
            return Err(Error::NoRows);
        }
        Ok(Self {
            reader,
            layout: Layout::new(&schema, &roles, None, |index| list_lengths[index]),
            buffered_batches,
        })
    }
}

impl<'a, R: RecordBatchReader + Send> Source<'a> for Arrow<R> {
    fn get_header(&self) -> &Header {
        &self.layout.header
    }

    fn select_columns(&mut self, columns: &[Column]) -> Result<(), Error> {
        self.layout.select_columns(columns);
        Ok(())
    }

    fn read_block(&mut self) -> Result<Option<PendingBlock<'a>>, Error> {
        let batch = match self.buffered_batches.pop_front() {
            None => read_batch(&mut self.reader)?,
            batch => batch,
        };
        let Some(batch) = batch else {
            return self.layout.check_row_count().map(|()| None);
        };
        let column_count = self.layout.header.get_original_names().len();
        let row_count = batch.num_rows().min(choose_block_length(column_count));
        if row_count < batch.num_rows() {
            let remainder = batch.slice(row_count, batch.num_rows() - row_count);
            self.buffered_batches.push_front(remainder);
        }
        let arrays = batch.columns().iter();
        let arrays = arrays.map(|array| Some(array.slice(0, row_count)));
        Ok(Some(self.layout.defer_block(row_count, arrays.collect())))
    }
}
