//! A named `RangeIndex`, which pandas stores in a schema's metadata in place of a column.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};
use serde::Deserialize;

use crate::error::Error;
use crate::source::error::SourceError;

/// An entry of `index_columns` in pandas' metadata. Any other kind of index is a column, and its entry is a string.
#[derive(Deserialize)]
pub struct RangeIndex {
    pub name: String,
    start: i64,
    stop: i64,
    step: i64,
}

impl RangeIndex {
    /// The index that the JSON document `pandas_metadata` describes, if it is a range and has a name.
    pub fn find(pandas_metadata: &str) -> Option<Self> {
        let metadata: serde_json::Value = serde_json::from_str(pandas_metadata).ok()?;
        let index = Self::deserialize(&metadata["index_columns"][0]).ok()?;
        (index.step != 0).then_some(index)
    }

    pub fn count_rows(&self) -> u64 {
        let distance =
            (i128::from(self.stop) - i128::from(self.start)) * i128::from(self.step.signum());
        (distance.max(0) as u64).div_ceil(self.step.unsigned_abs())
    }

    /// The values of `row_count` rows, from the row with the index `first_row` on.
    pub fn build_array(&self, first_row: u64, row_count: usize) -> ArrayRef {
        let compute_value = |row: u64| self.start.wrapping_add(self.step.wrapping_mul(row as i64));
        let values = (first_row..).take(row_count).map(compute_value);
        Arc::new(Int64Array::from_iter_values(values))
    }

    /// Filtering or splitting a table copies its metadata unchanged, and the range then describes other rows.
    pub fn check_row_count(&self, row_count: u64) -> Result<(), Error> {
        if row_count == self.count_rows() {
            return Ok(());
        }
        Err(Error::Source(SourceError::StaleRangeIndex {
            name: self.name.clone(),
            index_length: self.count_rows(),
            row_count,
        }))
    }
}
