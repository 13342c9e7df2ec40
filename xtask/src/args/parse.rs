//! Parsers for counts, grids and names on the command line.

pub use gtd_sim::compare::parse_number;
use serde::de::{DeserializeOwned, IntoDeserializer};

/// A whole number of any size: `1000000`, `1_000_000` or `1e6`.
pub fn parse_large_count(text: &str) -> Result<f64, String> {
    let number = text
        .trim()
        .replace('_', "")
        .parse::<f64>()
        .ok()
        .filter(|&x| x >= 0.0 && x.fract() == 0.0);
    number.ok_or_else(|| "expected a whole number from 0, such as 1000000, 1_000_000 or 1e6".into())
}

pub fn parse_count(text: &str) -> Result<u64, String> {
    // Not thunrounded an f64 where that can be helped: a seed needs every digit.
    text.trim()
        .replace('_', "")
        .parse()
        .or_else(|_| match parse_large_count(text)? {
            number if number < u64::MAX as f64 => Ok(number as u64),
            _ => Err(format!("expected at most {}", u64::MAX)),
        })
}

/// The values of one axis of a sweep.
#[derive(Clone, Debug, PartialEq)]
pub struct Grid(pub Vec<f64>);

pub fn parse_grid(text: &str) -> Result<Grid, gtd_sim::Error> {
    gtd_sim::compare::parse_grid(text).map(Grid)
}

/// A library's enum, by the name that it has in JSON.
pub fn parse_name<T: DeserializeOwned>(text: &str) -> Result<T, serde::de::value::Error> {
    T::deserialize(
        text.trim()
            .to_lowercase()
            .replace('_', "-")
            .into_deserializer(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_three_count_notations() {
        assert_eq!(
            ["1000000", "1_000_000", "1e6"].map(parse_count),
            [Ok(1_000_000), Ok(1_000_000), Ok(1_000_000)]
        );
        assert_eq!(parse_count("18446744073709551615"), Ok(u64::MAX));
        assert!(
            ["1.5", "-1", "nan", "inf", "1e30", ""]
                .iter()
                .all(|text| parse_count(text).is_err())
        );
    }
}
