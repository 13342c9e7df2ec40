//! Arrow values as labels, each spelled as pandas writes it in a CSV.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, StructArray};
use arrow_cast::display::{ArrayFormatter, FormatOptions, array_value_to_string};
use arrow_schema::{DataType, Field, TimeUnit};

use super::types::{cast_or_null, get_list, get_value_type, is_binary, is_pandas_interval};
use crate::label::{Labels, format_binary_label, format_tuple_label};

/// Appends a label for each value. `field` holds the metadata of an extension type.
pub fn append_labels(array: &dyn Array, field: &Field, labels: &mut Labels) {
    let value_type = get_value_type(array.data_type());
    match value_type {
        DataType::Float64 => {
            for number in cast_or_null(array, value_type).as_primitive::<Float64Type>() {
                labels.push_number(number.unwrap_or(f64::NAN));
            }
        }
        DataType::Float32 | DataType::Float16 => {
            for number in cast_or_null(array, &DataType::Float32).as_primitive::<Float32Type>() {
                labels.push_float32(number.unwrap_or(f32::NAN));
            }
        }
        DataType::Timestamp(unit, _) => append_timestamps(array, *unit, labels),
        _ if *value_type == DataType::Boolean
            || value_type.is_integer() && *value_type != DataType::UInt64 =>
        {
            for integer in cast_or_null(array, &DataType::Int64).as_primitive::<Int64Type>() {
                match integer {
                    Some(integer) => labels.push_integer(integer),
                    None => labels.push_text(""),
                }
            }
        }
        _ if is_binary(value_type) => {
            for bytes in cast_or_null(array, &DataType::LargeBinary).as_binary::<i64>() {
                labels.push_text(&format_binary_label(bytes.unwrap_or_default()));
            }
        }
        _ if value_type.is_nested() => {
            let array = cast_or_null(array, value_type);
            (0..array.len()).for_each(|row| append_nested(&array, row, field, labels));
        }
        _ => {
            for text in cast_or_null(array, &DataType::Utf8View).as_string_view() {
                labels.push_text(text.unwrap_or_default());
            }
        }
    }
}

/// Each timestamp is spelled in UTC, so that neither its unit nor its time zone matters.
fn append_timestamps(array: &dyn Array, unit: TimeUnit, labels: &mut Labels) {
    let ticks = cast_or_null(array, &DataType::Int64);
    let timestamps = cast_or_null(&ticks, &DataType::Timestamp(unit, None));
    let options = FormatOptions::new().with_timestamp_format(Some("%Y-%m-%d %H:%M:%S%.f"));
    let formatter = ArrayFormatter::try_new(&timestamps, &options)
        .expect("expected a formatter for timestamps without a time zone");
    let mut previous_tick = None;
    let mut text = String::new();
    for (row, tick) in ticks.as_primitive::<Int64Type>().iter().enumerate() {
        // The rows of an episode repeat one timestamp, and formatting it is slow.
        if tick != previous_tick {
            text = formatter.value(row).to_string();
            previous_tick = tick;
        }
        labels.push_text(text.strip_suffix(" 00:00:00").unwrap_or(&text));
    }
}

fn append_nested(array: &dyn Array, row: usize, field: &Field, labels: &mut Labels) {
    if array.is_null(row) {
        labels.push_text("");
    } else if let Some(list) = get_list(array, row).filter(|list| list.len() == 1) {
        append_labels(&list, field, labels);
    } else if let Some(ends) = array.as_struct_opt()
        && is_pandas_interval(ends.fields())
    {
        labels.push_text(&format_interval(ends, row, field));
    } else {
        labels.push_text(&format_element(array, row));
    }
}

fn format_interval(ends: &StructArray, row: usize, field: &Field) -> String {
    let metadata = field.extension_type_metadata().unwrap_or_default();
    let metadata: serde_json::Value = serde_json::from_str(metadata).unwrap_or_default();
    let (opening, closing) = match metadata["closed"].as_str() {
        Some("left") => ('[', ')'),
        Some("both") => ('[', ']'),
        Some("neither") => ('(', ')'),
        _ => ('(', ']'),
    };
    let left = format_element(ends.column(0), row);
    let right = format_element(ends.column(1), row);
    format!("{opening}{left}, {right}{closing}")
}

/// A value as Python prints it inside a tuple. A list or a struct is a tuple itself.
fn format_element(array: &dyn Array, row: usize) -> String {
    if array.is_null(row) {
        return "None".into();
    }
    if let Some(list) = get_list(array, row) {
        return format_tuple_label((0..list.len()).map(|index| format_element(&list, index)));
    }
    if let Some(members) = array.as_struct_opt() {
        let columns = members.columns().iter();
        return format_tuple_label(columns.map(|column| format_element(column, row)));
    }
    let text = format_value(array, row);
    match get_value_type(array.data_type()) {
        DataType::Boolean if text == "true" => "True".into(),
        DataType::Boolean => "False".into(),
        value_type if value_type.is_string() => format!("'{text}'"),
        _ => text,
    }
}

/// A value in Arrow's own notation. A timestamp is in UTC, since no time zone database is linked.
pub fn format_value(array: &dyn Array, row: usize) -> String {
    let mut cell = array.slice(row, 1);
    if let DataType::Timestamp(unit, Some(_)) = *get_value_type(array.data_type()) {
        let ticks = cast_or_null(&cell, &DataType::Int64);
        cell = cast_or_null(&ticks, &DataType::Timestamp(unit, None));
    }
    array_value_to_string(&cell, 0).unwrap_or_default()
}
