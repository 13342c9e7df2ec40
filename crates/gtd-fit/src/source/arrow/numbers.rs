//! Arrow values as numbers.

use std::sync::Arc;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_schema::{DataType, Field};

use super::types::{cast_or_null, get_element_field, get_value_type, is_numeric};
use crate::source::block::parse_text_number;

/// Appends a number for each value, with NaN for a value that has none.
pub fn append_numbers(array: &dyn Array, numbers: &mut Vec<f64>) {
    let value_type = get_value_type(array.data_type());
    if value_type.is_string() {
        let texts = cast_or_null(array, &DataType::Utf8View);
        let texts = texts.as_string_view().iter().map(Option::unwrap_or_default);
        numbers.extend(texts.map(parse_text_number));
    } else if is_numeric(value_type) {
        match cast_or_null(array, &DataType::Float64).as_primitive::<Float64Type>() {
            array if array.null_count() == 0 => numbers.extend_from_slice(array.values()),
            array => numbers.extend(array.iter().map(|number| number.unwrap_or(f64::NAN))),
        }
    } else {
        numbers.resize(numbers.len() + array.len(), f64::NAN);
    }
}

/// The lists as a row-major matrix, with NaN for a list that is null or whose length is not `length`.
pub fn flatten_lists(array: &dyn Array, length: usize) -> Vec<f64> {
    let Some(element) = get_element_field(array.data_type()) else {
        return vec![f64::NAN; array.len() * length];
    };
    // The shape is cast before the elements, which would otherwise be cast beyond this slice of the array too.
    let element = Arc::new(Field::new_list_field(element.data_type().clone(), true));
    let lists = cast_or_null(array, &DataType::FixedSizeList(element, length as i32));
    let mut numbers = Vec::new();
    append_numbers(lists.as_fixed_size_list().values(), &mut numbers);
    for (row, row_numbers) in numbers.chunks_exact_mut(length).enumerate() {
        if lists.is_null(row) {
            row_numbers.fill(f64::NAN);
        }
    }
    numbers
}
