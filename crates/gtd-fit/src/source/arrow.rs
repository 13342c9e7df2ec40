//! Arrow record batches as a source.

use std::cell::OnceCell;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchReader, new_null_array};
use arrow_cast::display::array_value_to_string;
use arrow_schema::{ArrowError, DataType, Field, Fields, Schema};
use gtd_table::{CellFault, Column, Header};

use super::block::{
    Block, PendingBlock, Source, choose_block_length, explain_number, explain_text,
    interleave_columns, is_run, name_elements, parse_text_number,
};
use super::error::SourceError;
use crate::error::Error;
use crate::label::Labels;
use crate::limits::MAX_FEATURES;

/// Where a header column is stored.
#[derive(Clone, Copy)]
pub(super) struct ColumnPath {
    pub field: usize,
    /// For a list field, the element's index and the lists' length.
    element: Option<(usize, usize)>,
}

pub(super) fn is_list(data_type: &DataType) -> bool {
    matches!(
        data_type,
        DataType::List(_) | DataType::LargeList(_) | DataType::FixedSizeList(..)
    )
}

/// The length of the first list that is neither null nor empty.
pub(super) fn find_list_length(array: &dyn Array) -> Option<usize> {
    let get_length = |row| match array.data_type() {
        DataType::List(_) => array.as_list::<i32>().value_length(row) as usize,
        DataType::LargeList(_) => array.as_list::<i64>().value_length(row) as usize,
        _ => array.as_fixed_size_list().value_length() as usize,
    };
    (0..array.len())
        .filter(|&row| array.is_valid(row))
        .map(get_length)
        .find(|&length| length > 0)
}

/// The header of `schema`, given the length of each list field.
pub(super) fn flatten_schema(
    schema: &Schema,
    mut get_list_length: impl FnMut(usize) -> Result<Option<usize>, Error>,
) -> Result<(Header, Arc<[ColumnPath]>), Error> {
    let (mut names, mut paths) = (Vec::new(), Vec::new());
    for (field, description) in schema.fields().iter().enumerate() {
        let length = if is_list(description.data_type()) {
            get_list_length(field)?
        } else {
            None
        };
        if let Some(length) = length.map(|length| length.min(MAX_FEATURES + 1)) {
            names.extend(name_elements(description.name(), length));
            paths.extend((0..length).map(|index| ColumnPath {
                field,
                element: Some((index, length)),
            }));
        } else {
            names.push(description.name().clone());
            paths.push(ColumnPath {
                field,
                element: None,
            });
        }
    }
    Ok((Header::new(names), paths.into()))
}

/// `array` as `data_type`, with nulls for what cannot be converted.
fn cast_or_null(array: &dyn Array, data_type: &DataType) -> ArrayRef {
    arrow_cast::cast(array, data_type).unwrap_or_else(|_| new_null_array(data_type, array.len()))
}

fn get_value_type(data_type: &DataType) -> &DataType {
    if let DataType::Dictionary(_, value_type) = data_type {
        value_type
    } else {
        data_type
    }
}

/// A timestamp or a duration is not numeric, since its count of ticks depends on the unit that its writer chose.
fn is_numeric(data_type: &DataType) -> bool {
    let value_type = get_value_type(data_type);
    value_type.is_numeric() || *value_type == DataType::Boolean
}

/// The name of a type that is neither numeric nor text.
fn name_type(data_type: &DataType) -> String {
    let name = match data_type {
        DataType::Date32 | DataType::Date64 => "date",
        DataType::Time32(_) | DataType::Time64(_) => "time",
        DataType::Timestamp(..) => "timestamp",
        DataType::Duration(_) => "duration",
        DataType::Interval(_) => "interval",
        DataType::Struct(fields) if is_pandas_interval(fields) => "interval",
        DataType::Struct(_) => "struct",
        DataType::Map(..) => "map",
        DataType::FixedSizeBinary(_) => "binary",
        _ if data_type.is_binary() => "binary",
        _ if is_list(data_type) => "list",
        _ => return data_type.to_string(),
    };
    name.into()
}

/// pandas stores an interval as a struct of its two ends.
fn is_pandas_interval(fields: &Fields) -> bool {
    let names = fields.iter().map(|field| field.name().as_str());
    names.eq(["left", "right"])
}

/// The elements of the list in `row`, or `None` if `array` does not hold lists.
fn get_list(array: &dyn Array, row: usize) -> Option<ArrayRef> {
    match array.data_type() {
        DataType::List(_) => Some(array.as_list::<i32>().value(row)),
        DataType::LargeList(_) => Some(array.as_list::<i64>().value(row)),
        DataType::FixedSizeList(..) => Some(array.as_fixed_size_list().value(row)),
        _ => None,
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
    let value = array_value_to_string(&cell, 0).unwrap_or_default();
    if value_type.is_string() {
        return explain_text(&value);
    }
    let type_name = name_type(value_type);
    CellFault::WrongType { type_name, value }
}

fn append_numbers(array: &dyn Array, numbers: &mut Vec<f64>) {
    if get_value_type(array.data_type()).is_string() {
        let texts = cast_or_null(array, &DataType::Utf8View);
        return numbers.extend(
            texts
                .as_string_view()
                .iter()
                .map(|text| parse_text_number(text.unwrap_or_default())),
        );
    }
    if !is_numeric(array.data_type()) {
        return numbers.resize(numbers.len() + array.len(), f64::NAN);
    }
    let array = cast_or_null(array, &DataType::Float64);
    match array.as_primitive::<Float64Type>() {
        array if array.null_count() == 0 => numbers.extend_from_slice(array.values()),
        array => numbers.extend(array.iter().map(|number| number.unwrap_or(f64::NAN))),
    }
}

/// The lists as a row-major matrix, with NaN for a list that is null or has another length.
fn flatten_lists(array: &dyn Array, length: usize) -> Vec<f64> {
    let element = match array.data_type() {
        DataType::List(element)
        | DataType::LargeList(element)
        | DataType::FixedSizeList(element, _) => element,
        _ => return vec![f64::NAN; array.len() * length],
    };
    // The shape is cast before the elements, which would otherwise be cast beyond this slice of the array too.
    let element = Arc::new(Field::new_list_field(element.data_type().clone(), true));
    let (lists, mut numbers) = (
        cast_or_null(array, &DataType::FixedSizeList(element, length as i32)),
        Vec::new(),
    );
    append_numbers(lists.as_fixed_size_list().values(), &mut numbers);
    let null_rows = numbers
        .chunks_exact_mut(length)
        .enumerate()
        .filter(|&(row, _)| lists.is_null(row));
    null_rows.for_each(|(_, row)| row.fill(f64::NAN));
    numbers
}

pub(super) struct ArrowBlock {
    paths: Arc<[ColumnPath]>,
    row_count: usize,
    /// Each field's array, unless it was not selected, and its [`flatten_lists`].
    fields: Vec<(Option<ArrayRef>, OnceCell<Vec<f64>>)>,
}

impl ArrowBlock {
    pub fn defer<'a>(
        paths: Arc<[ColumnPath]>,
        row_count: usize,
        arrays: Vec<Option<ArrayRef>>,
    ) -> PendingBlock<'a> {
        let fields = arrays
            .into_iter()
            .map(|array| (array, OnceCell::new()))
            .collect();
        Box::new(move || {
            Ok(Box::new(Self {
                paths,
                row_count,
                fields,
            }))
        })
    }

    fn get_array(&self, field: usize) -> &dyn Array {
        self.fields[field]
            .0
            .as_deref()
            .expect("expected a selected column")
    }
}

impl Block for ArrowBlock {
    fn get_row_count(&self) -> usize {
        self.row_count
    }

    fn read_numbers(&self, column: Column, numbers: &mut Vec<f64>) {
        let ColumnPath { field, element } = self.paths[column.0];
        let Some((index, length)) = element else {
            return append_numbers(self.get_array(field), numbers);
        };
        let matrix = self.fields[field]
            .1
            .get_or_init(|| flatten_lists(self.get_array(field), length));
        numbers.extend(matrix.chunks_exact(length).map(|row| row[index]));
    }

    fn read_labels(&self, column: Column, labels: &mut Labels) {
        let array = self.get_array(self.paths[column.0].field);
        match get_value_type(array.data_type()) {
            // Shorter floats go through text, which has their own shortest spelling.
            data_type if *data_type == DataType::Float64 || is_list(data_type) => {
                self.read_matrix(&[column])
                    .into_iter()
                    .for_each(|number| labels.push_number(number));
            }
            data_type
                if data_type.is_binary() || matches!(data_type, DataType::FixedSizeBinary(_)) =>
            {
                for bytes in cast_or_null(array, &DataType::LargeBinary)
                    .as_binary::<i64>()
                    .iter()
                    .map(Option::unwrap_or_default)
                {
                    labels.push_text(
                        &str::from_utf8(bytes)
                            .map_or_else(|_| bytes.escape_ascii().to_string(), String::from),
                    );
                }
            }
            data_type
                if data_type.is_integer() && *data_type != DataType::UInt64
                    || matches!(data_type, DataType::Timestamp(..)) =>
            {
                for integer in cast_or_null(array, &DataType::Int64).as_primitive::<Int64Type>() {
                    if let Some(integer) = integer {
                        labels.push_integer(integer)
                    } else {
                        labels.push_text("")
                    }
                }
            }
            _ => {
                let texts = cast_or_null(array, &DataType::Utf8View);
                texts
                    .as_string_view()
                    .iter()
                    .for_each(|text| labels.push_text(text.unwrap_or_default()));
            }
        }
    }

    fn read_matrix(&self, columns: &[Column]) -> Vec<f64> {
        match self.paths[columns[0].0] {
            ColumnPath {
                field,
                element: Some((0, length)),
            } if is_run(columns, length) => flatten_lists(self.get_array(field), length),
            _ => interleave_columns(self, columns),
        }
    }

    fn explain_cell(&self, row: usize, column: Column) -> CellFault {
        let ColumnPath { field, element } = self.paths[column.0];
        let array = self.get_array(field);
        let list = get_list(array, row).filter(|_| array.is_valid(row));
        match element.zip(list) {
            Some(((index, length), list)) if list.len() == length => explain_value(&list, index),
            Some(((_, length), list)) => CellFault::Rejected(format!(
                "the list has another length, {}, than the first list's {length}",
                list.len()
            )),
            None => explain_value(array, row),
        }
    }
}

/// A stream of Arrow record batches. A list column is a vector, as in `phi`.
pub struct Arrow<R> {
    reader: R,
    header: Header,
    paths: Arc<[ColumnPath]>,
    /// The unread rows of the current batch.
    remainder: RecordBatch,
}

fn convert_error(error: ArrowError) -> Error {
    Error::Source(SourceError::Damaged {
        format: "Arrow",
        detail: error.to_string(),
    })
}

impl<R: RecordBatchReader> Arrow<R> {
    /// Reads the first batch that has rows, which gives the length of each list column.
    pub fn new(mut reader: R) -> Result<Self, Error> {
        let first_batch =
            reader.find(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0));
        let remainder = first_batch.ok_or(Error::NoRows)?.map_err(convert_error)?;
        let (header, paths) = flatten_schema(&remainder.schema(), |field| {
            Ok(find_list_length(remainder.column(field)))
        })?;
        Ok(Self {
            reader,
            header,
            paths,
            remainder,
        })
    }
}

impl<'a, R: RecordBatchReader + Send> Source<'a> for Arrow<R> {
    fn get_header(&self) -> &Header {
        &self.header
    }

    fn read_block(&mut self) -> Result<Option<PendingBlock<'a>>, Error> {
        while self.remainder.num_rows() == 0 {
            let Some(batch) = self.reader.next() else {
                return Ok(None);
            };
            self.remainder = batch.map_err(convert_error)?;
        }
        let row_count = self
            .remainder
            .num_rows()
            .min(choose_block_length(self.paths.len()));
        let arrays = self
            .remainder
            .columns()
            .iter()
            .map(|array| Some(array.slice(0, row_count)))
            .collect();
        self.remainder = self
            .remainder
            .slice(row_count, self.remainder.num_rows() - row_count);
        Ok(Some(ArrowBlock::defer(
            self.paths.clone(),
            row_count,
            arrays,
        )))
    }
}
