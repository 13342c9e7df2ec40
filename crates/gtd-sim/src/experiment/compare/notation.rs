//! The text form of numbers and of a grid's values.

use serde::{Deserialize, Deserializer, de};

use super::error::NotationError;
use crate::{Error, limits};

/// The base, if any, and the exponent or the plain number.
fn parse_power(text: &str) -> Result<(Option<f64>, f64), NotationError> {
    let parse_finite = |text: &str| {
        let number = text
            .trim()
            .parse::<f64>()
            .ok()
            .filter(|number| number.is_finite());
        number.ok_or_else(|| NotationError::InvalidNumber {
            text: text.to_owned(),
        })
    };
    match text.split_once('^') {
        Some((base, exponent)) => Ok((Some(parse_finite(base)?), parse_finite(exponent)?)),
        None => Ok((None, parse_finite(text)?)),
    }
}

/// Parses `0.25` or `2^-2`.
pub fn parse_number(text: &str) -> Result<f64, NotationError> {
    parse_power(text).map(|(base, exponent)| base.map_or(exponent, |base| base.powf(exponent)))
}

/// Parses a list of numbers and ranges: `0.1,0.5`, `2^-10..2^0`, `2^-4..2^0:0.5` or `0..1:0.25`.
pub fn parse_grid(text: &str) -> Result<Vec<f64>, Error> {
    let mut values = Vec::new();
    for item in text.split(',') {
        let Some((first, rest)) = item.split_once("..") else {
            values.push(parse_number(item)?);
            continue;
        };
        let (last, stride) = rest
            .split_once(':')
            .map_or((rest, None), |(last, stride)| (last, Some(stride)));
        let ((base, first), (last_base, last)) = (parse_power(first)?, parse_power(last)?);
        let stride = match stride {
            Some(stride) if base == last_base => parse_number(stride)?,
            None if base == last_base && base.is_some() => 1.0,
            _ => Err(NotationError::InvalidRange)?,
        };
        if stride <= 0.0 || stride.is_nan() {
            Err(NotationError::InvalidStride { stride })?;
        }
        let count = ((last - first).abs() / stride + 1e-9).floor() + 1.0;
        limits::GRID_POINTS.check(&[(count + values.len() as f64) as u64])?;
        values.extend((0..count as u32).map(|k| {
            // Twelve digits, so that three steps of 0.1 make 0.3, and three back make 0.
            let unrounded = first + f64::from(k) * stride.copysign(last - first);
            let unrounded = if unrounded.abs() < 1e-12 * first.abs() {
                0.0
            } else {
                unrounded
            };
            let rounded = format!("{unrounded:.11e}").parse().unwrap_or(unrounded);
            base.map_or(rounded, |base| base.powf(rounded))
        }));
    }
    Ok(values)
}

/// Accepts a number, a list of numbers, or the text of [`parse_grid`].
pub(super) fn deserialize_grid<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<f64>, D::Error> {
    #[derive(Deserialize)]
    #[serde(
        untagged,
        expecting = "expected a number, a list of numbers, or a grid such as 2^-10..2^0"
    )]
    enum Values {
        Number(f64),
        List(Vec<f64>),
        Text(String),
    }
    match Values::deserialize(deserializer)? {
        Values::Number(value) => Ok(vec![value]),
        Values::List(values) => Ok(values),
        Values::Text(text) => parse_grid(&text).map_err(de::Error::custom),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_lists_and_ranges() {
        assert_eq!(
            parse_grid("2^-2..2^0,3").ok(),
            Some(vec![0.25, 0.5, 1.0, 3.0])
        );
        assert_eq!(parse_grid("4^1..4^0:0.5").ok(), Some(vec![4.0, 2.0, 1.0]));
        assert_eq!(
            parse_grid("0..0.3:0.1").ok(),
            Some(vec![0.0, 0.1, 0.2, 0.3])
        );
        assert_eq!(
            parse_grid("0.3..0:0.1").ok(),
            Some(vec![0.3, 0.2, 0.1, 0.0])
        );
        assert!(
            ["0..1", "2^0..3^1", "0..1:0", "0..1:1e-12", "1,,2", "nan"]
                .iter()
                .all(|text| parse_grid(text).is_err())
        );
    }
}
