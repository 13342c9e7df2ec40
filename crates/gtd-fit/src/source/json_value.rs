//! JSON values as cells.

use std::borrow::Cow;

use memchr::memmem;
use serde_json::value::RawValue;

use crate::label::format_tuple_label;

/// The tokens that Python's `json` module writes for numbers that JSON lacks.
const NON_FINITE_TOKENS: [&[u8]; 3] = [b"NaN", b"Infinity", b"-Infinity"];

/// A string, borrowed unless it has escapes.
#[derive(serde::Deserialize)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// Turns each of [`NON_FINITE_TOKENS`] in these lines into a string, which is valid JSON and parses as that number.
pub fn quote_non_finite_tokens(lines: Vec<u8>) -> Vec<u8> {
    let is_present = |token: &&[u8]| memmem::find(&lines, token).is_some();
    if !NON_FINITE_TOKENS[..2].iter().any(is_present) {
        return lines;
    }
    let mut quoted = Vec::with_capacity(2 * lines.len());
    let mut rest = lines.as_slice();
    let mut is_in_string = false;
    while let Some(&byte) = rest.first() {
        let is_next = |token: &&[u8]| rest.starts_with(token);
        if !is_in_string && let Some(token) = NON_FINITE_TOKENS.into_iter().find(is_next) {
            quoted.extend([b"\"", token, b"\""].concat());
            rest = &rest[token.len()..];
            continue;
        }
        is_in_string ^= byte == b'"';
        let length = if byte == b'\\' { rest.len().min(2) } else { 1 };
        quoted.extend_from_slice(&rest[..length]);
        rest = &rest[length..];
    }
    quoted
}

pub fn parse_list(value: &RawValue) -> Option<Vec<&RawValue>> {
    value
        .get()
        .starts_with('[')
        .then(|| serde_json::from_str(value.get()).ok())?
}

/// A scalar as a CSV cell would hold it.
pub fn to_cell(value: &RawValue) -> Cow<'_, str> {
    match value.get() {
        "null" => "".into(),
        text if text.starts_with('"') => {
            serde_json::from_str::<Text<'_>>(text).map_or(text.into(), |text| text.0)
        }
        text => text.into(),
    }
}

/// Like [`to_cell`], but a list is a tuple.
pub fn to_label_cell(value: &RawValue) -> Cow<'_, str> {
    let format_element = |element: &RawValue| match element.get() {
        "null" => "None".into(),
        "true" => "True".into(),
        "false" => "False".into(),
        text if text.starts_with('"') => format!("'{}'", to_cell(element)),
        _ => to_label_cell(element).into_owned(),
    };
    match parse_list(value).as_deref() {
        None => to_cell(value),
        Some(&[element]) => to_label_cell(element),
        Some(list) => format_tuple_label(list.iter().copied().map(format_element)).into(),
    }
}
