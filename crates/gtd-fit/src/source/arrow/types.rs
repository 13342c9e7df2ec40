//! Arrow's types, grouped by how a log uses them.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, new_null_array};
use arrow_schema::{DataType, Field, Fields};

/// `array` as `data_type`, with nulls for what cannot be converted.
pub fn cast_or_null(array: &dyn Array, data_type: &DataType) -> ArrayRef {
    arrow_cast::cast(array, data_type).unwrap_or_else(|_| new_null_array(data_type, array.len()))
}

/// The type of the values, whatever their encoding.
pub fn get_value_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, value_type) => value_type,
        DataType::RunEndEncoded(_, values) => values.data_type(),
        _ => data_type,
    }
}

/// The field of a list type's elements.
pub fn get_element_field(data_type: &DataType) -> Option<&Field> {
    match data_type {
        DataType::List(element)
        | DataType::LargeList(element)
        | DataType::ListView(element)
        | DataType::LargeListView(element)
        | DataType::FixedSizeList(element, _) => Some(element),
        _ => None,
    }
}

/// The elements of the list in `row`, or `None` if it is null or not a list.
pub fn get_list(array: &dyn Array, row: usize) -> Option<ArrayRef> {
    match array.data_type() {
        _ if array.is_null(row) => None,
        DataType::List(_) => Some(array.as_list::<i32>().value(row)),
        DataType::LargeList(_) => Some(array.as_list::<i64>().value(row)),
        DataType::ListView(_) => Some(array.as_list_view::<i32>().value(row)),
        DataType::LargeListView(_) => Some(array.as_list_view::<i64>().value(row)),
        DataType::FixedSizeList(..) => Some(array.as_fixed_size_list().value(row)),
        _ => None,
    }
}

/// The length of the first list that is neither null nor empty.
pub fn find_list_length(array: &dyn Array) -> Option<usize> {
    (0..array.len())
        .filter_map(|row| Some(get_list(array, row)?.len()))
        .find(|&length| length > 0)
}

/// A timestamp or a duration is not numeric, since its count of ticks depends on the unit that its writer chose.
pub fn is_numeric(value_type: &DataType) -> bool {
    value_type.is_numeric() || *value_type == DataType::Boolean
}

pub fn is_binary(value_type: &DataType) -> bool {
    value_type.is_binary() || matches!(value_type, DataType::FixedSizeBinary(_))
}

/// pandas stores an interval as a struct of its two ends.
pub fn is_pandas_interval(fields: &Fields) -> bool {
    let names = fields.iter().map(|field| field.name().as_str());
    names.eq(["left", "right"])
}

/// The name of a type that is neither numeric nor text.
pub fn name_type(value_type: &DataType) -> String {
    let name = match value_type {
        DataType::Date32 | DataType::Date64 => "date",
        DataType::Time32(_) | DataType::Time64(_) => "time",
        DataType::Timestamp(..) => "timestamp",
        DataType::Duration(_) => "duration",
        DataType::Interval(_) => "interval",
        DataType::Struct(fields) if is_pandas_interval(fields) => "interval",
        DataType::Struct(_) => "struct",
        DataType::Map(..) => "map",
        _ if is_binary(value_type) => "binary",
        _ if get_element_field(value_type).is_some() => "list",
        _ => return value_type.to_string(),
    };
    name.into()
}
