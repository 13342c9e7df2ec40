//! A block of rows in Arrow arrays.

use std::cell::OnceCell;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use arrow_schema::FieldRef;
use gtd_table::{CellFault, Column};

use super::labels::{append_labels, format_value};
use super::numbers::{append_numbers, flatten_lists};
use super::types::{get_list, get_value_type, is_numeric, name_type};
use crate::label::Labels;
use crate::source::block::{Block, explain_number, explain_text, interleave_columns, is_run};

/// One element of every list in a field.
#[derive(Clone, Copy)]
pub struct ListElement {
    pub index: usize,
    /// The length that every list must have.
    pub length: usize,
}

/// Where a header column is stored.
pub struct ColumnPath {
    pub field_index: usize,
    pub field: FieldRef,
    pub element: Option<ListElement>,
}

pub struct ArrowBlock {
    paths: Arc<[ColumnPath]>,
    row_count: usize,
    /// Each field's array, unless it was not selected.
    arrays: Vec<Option<ArrayRef>>,
    /// Each list field's [`flatten_lists`].
    matrices: Vec<OnceCell<Vec<f64>>>,
}

impl ArrowBlock {
    pub fn new(paths: Arc<[ColumnPath]>, row_count: usize, arrays: Vec<Option<ArrayRef>>) -> Self {
        Self {
            paths,
            row_count,
            matrices: vec![OnceCell::new(); arrays.len()],
            arrays,
        }
    }

    fn get_array(&self, path: &ColumnPath) -> &dyn Array {
        let array = self.arrays[path.field_index].as_deref();
        array.expect("expected a selected column")
    }
}

/// Why the value in `row` gave no finite number, or no label.
fn explain_value(array: &dyn Array, row: usize) -> CellFault {
    let cell = array.slice(row, 1);
    let value_type = get_value_type(array.data_type());
    if cell.logical_null_count() > 0 {
        return explain_number(f64::NAN);
    }
    if is_numeric(value_type) {
        let mut numbers = Vec::new();
        append_numbers(&cell, &mut numbers);
        return explain_number(numbers[0]);
    }
    let value = format_value(array, row);
    if value_type.is_string() {
        return explain_text(&value);
    }
    let type_name = name_type(value_type);
    CellFault::WrongType { type_name, value }
}

impl Block for ArrowBlock {
    fn get_row_count(&self) -> usize {
        self.row_count
    }

    fn read_numbers(&self, column: Column, numbers: &mut Vec<f64>) {
        let path = &self.paths[column.0];
        let array = self.get_array(path);
        let Some(ListElement { index, length }) = path.element else {
            return append_numbers(array, numbers);
        };
        let matrix = self.matrices[path.field_index].get_or_init(|| flatten_lists(array, length));
        numbers.extend(matrix.chunks_exact(length).map(|row| row[index]));
    }

    fn read_labels(&self, column: Column, labels: &mut Labels) {
        let path = &self.paths[column.0];
        let array = self.get_array(path);
        let Some(ListElement { index, length }) = path.element else {
            return append_labels(array, &path.field, labels);
        };
        for row in 0..self.row_count {
            match get_list(array, row).filter(|list| list.len() == length) {
                Some(list) => append_labels(&list.slice(index, 1), &path.field, labels),
                None => labels.push_text(""),
            }
        }
    }

    fn read_matrix(&self, columns: &[Column]) -> Vec<f64> {
        let path = &self.paths[columns[0].0];
        match path.element {
            Some(ListElement { index: 0, length }) if is_run(columns, length) => {
                flatten_lists(self.get_array(path), length)
            }
            _ => interleave_columns(self, columns),
        }
    }

    fn explain_cell(&self, row: usize, column: Column) -> CellFault {
        let path = &self.paths[column.0];
        let array = self.get_array(path);
        match path.element.zip(get_list(array, row)) {
            Some((element, list)) if list.len() == element.length => {
                explain_value(&list, element.index)
            }
            Some((element, list)) => CellFault::Rejected(format!(
                "the list has another length, {}, than the first list's {}",
                list.len(),
                element.length
            )),
            None => explain_value(array, row),
        }
    }
}
