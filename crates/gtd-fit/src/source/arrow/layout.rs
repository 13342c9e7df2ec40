//! Which field of an Arrow schema holds each column of a log.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field, FieldRef, Schema};
use gtd_table::{Column, Header};

use super::block::{ArrowBlock, ColumnPath, ListElement};
use super::range_index::RangeIndex;
use super::types::get_element_field;
use crate::error::Error;
use crate::limits::MAX_FEATURES;
use crate::source::block::{PendingBlock, name_elements};
use crate::source::roles::ColumnRoles;

/// The columns of a schema: one for each element of a list, and one for any other field or for pandas' range index.
pub struct Layout {
    pub header: Header,
    paths: Arc<[ColumnPath]>,
    stored_field_count: usize,
    /// It is the field after the stored ones.
    range_index: Option<RangeIndex>,
    /// The rows in the blocks so far.
    row_count: u64,
}

/// Whether the field is a list whose elements are columns of their own.
pub fn is_vector(field: &Field, roles: &ColumnRoles) -> bool {
    get_element_field(field.data_type()).is_some() && !roles.is_label(field.name())
}

impl Layout {
    /// `find_list_length` takes the index of a list field. `total_row_count` is `None` for a stream.
    pub fn new(
        schema: &Schema,
        roles: &ColumnRoles,
        total_row_count: Option<u64>,
        mut find_list_length: impl FnMut(usize) -> Option<usize>,
    ) -> Self {
        let is_usable = |index: &RangeIndex| {
            let is_stale = total_row_count.is_some_and(|count| count != index.count_rows());
            schema.index_of(&index.name).is_err()
                && (!is_stale || roles.is_significant(&index.name))
        };
        let pandas_metadata = schema.metadata.get("pandas");
        let range_index = pandas_metadata
            .and_then(|text| RangeIndex::find(text))
            .filter(is_usable);
        let index_field = range_index
            .as_ref()
            .map(|index| FieldRef::new(Field::new(&index.name, DataType::Int64, false)));
        let mut names = Vec::new();
        let mut paths = Vec::new();
        for (field_index, field) in schema.fields().iter().chain(&index_field).enumerate() {
            let make_path = |element| ColumnPath {
                field_index,
                field: field.clone(),
                element,
            };
            if is_vector(field, roles)
                && let Some(length) = find_list_length(field_index)
            {
                let length = length.min(MAX_FEATURES + 1);
                names.extend(name_elements(field.name(), length));
                paths.extend(
                    (0..length).map(|index| make_path(Some(ListElement { index, length }))),
                );
            } else {
                names.push(field.name().clone());
                paths.push(make_path(None));
            }
        }
        Self {
            header: Header::new(names),
            paths: paths.into(),
            stored_field_count: schema.fields().len(),
            range_index,
            row_count: 0,
        }
    }

    /// Records the columns that will be read, and returns the indices of their stored fields in ascending order.
    pub fn select_columns(&mut self, columns: &[Column]) -> Vec<usize> {
        let get_field_index = |column: &Column| self.paths[column.0].field_index;
        let mut field_indices: Vec<_> = columns.iter().map(get_field_index).collect();
        field_indices.sort_unstable();
        field_indices.dedup();
        let is_range_index = |index: &mut usize| *index == self.stored_field_count;
        if field_indices.pop_if(is_range_index).is_none() {
            self.range_index = None;
        }
        field_indices
    }

    /// The next `row_count` rows, from the array of each stored field that was selected.
    pub fn defer_block<'a>(
        &mut self,
        row_count: usize,
        mut arrays: Vec<Option<ArrayRef>>,
    ) -> PendingBlock<'a> {
        let build_array = |index: &RangeIndex| index.build_array(self.row_count, row_count);
        arrays.push(self.range_index.as_ref().map(build_array));
        self.row_count += row_count as u64;
        let paths = self.paths.clone();
        Box::new(move || Ok(Box::new(ArrowBlock::new(paths, row_count, arrays))))
    }

    /// The check after the last block.
    pub fn check_row_count(&self) -> Result<(), Error> {
        let check = |index: &RangeIndex| index.check_row_count(self.row_count);
        self.range_index.as_ref().map_or(Ok(()), check)
    }
}
