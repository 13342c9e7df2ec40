//! Formats numbers, names and paragraphs.

/// The placeholder for a figure that does not apply.
pub const MISSING: &str = "-";

/// `number` to this many significant digits.
pub fn format_digits(number: f64, significant: usize) -> String {
    match number.abs() {
        0.0 => "0".into(),
        size if (1e-3..1e6).contains(&size) => {
            // Rounding may carry into the next power of ten.
            let rounded: f64 = format!("{size:.*e}", significant - 1)
                .parse()
                .unwrap_or(size);
            format!(
                "{number:.*}",
                (significant as i32 - 1 - rounded.log10().floor() as i32).max(0) as usize
            )
        }
        _ => format!("{number:.*e}", significant - 1),
    }
}

/// Three significant digits, or [`MISSING`].
pub fn format_3_digits(number: impl Into<Option<f64>>) -> String {
    number
        .into()
        .map_or(MISSING.into(), |number| format_digits(number, 3))
}

/// Six significant digits, or [`MISSING`].
pub fn format_6_digits(number: impl Into<Option<f64>>) -> String {
    number
        .into()
        .map_or(MISSING.into(), |number| format_digits(number, 6))
}

/// An upper bound to six significant digits, rounded up so that it stays one, or [`MISSING`].
pub fn format_upper_bound(bound: Option<f64>) -> String {
    let round_up = |bound: f64| {
        let nearest: f64 = format_digits(bound, 6).parse().unwrap_or(bound);
        let last_digit_unit = 10_f64.powf(bound.log10().floor() - 5.0);
        if nearest < bound {
            nearest + last_digit_unit
        } else {
            nearest
        }
    };
    format_6_digits(bound.map(round_up))
}

/// `number`, rounded where the second significant digit of `margin` is. An exact figure gets six digits.
pub fn format_to_margin(number: f64, margin: f64) -> String {
    const MAX_DIGITS: i32 = 12;
    let find_exponent = |size: f64| size.log10().floor() as i32;
    if margin <= (number.abs() * 10_f64.powi(-MAX_DIGITS + 1)).max(1e-300) {
        return format_digits(number, 6);
    }
    let last_exponent = find_exponent(margin) - 1;
    let unit = 10_f64.powi(last_exponent);
    // Adding 0 turns a negative zero into a positive one.
    let rounded = (number / unit).round() * unit + 0.0;
    match last_exponent {
        -7..=5 => format!("{rounded:.*}", (-last_exponent).max(0) as usize),
        _ if rounded == 0.0 => "0".into(),
        _ => format!(
            "{rounded:.*e}",
            (find_exponent(rounded.abs()) - last_exponent).max(0) as usize
        ),
    }
}

/// The shortest notation that the command line parses back to `number`.
pub fn format_exact(number: f64) -> String {
    let (plain, power) = (number.to_string(), number.log2());
    match plain.len() {
        ..=6 => plain,
        _ if power.fract() == 0.0 => format!("2^{power}"),
        _ => std::cmp::min_by_key(plain, format!("{number:e}"), String::len),
    }
}

/// A count with thousands separators, or in scientific notation where an `f64` no longer holds every digit.
pub fn format_count(count: f64) -> String {
    if count >= 9e15 {
        return format!("{count:.6e}");
    }
    let mut digits = (count as u64).to_string();
    (1..digits.len())
        .rev()
        .skip(2)
        .step_by(3)
        .for_each(|index| digits.insert(index, ','));
    digits
}

/// A fraction as a percentage.
pub fn format_percent(fraction: f64) -> String {
    format!("{}%", (fraction * 1e8).round() / 1e6)
}

/// Lines of at most 100 columns, each ending in a newline.
pub fn wrap_paragraph(text: &str) -> String {
    textwrap::fill(text, 100) + "\n"
}

/// `text` with its control characters replaced, so that it cannot carry terminal escape sequences.
pub fn replace_control_characters(text: &str) -> String {
    text.chars()
        .map(|c| {
            if c.is_control() && c != '\n' {
                '\u{fffd}'
            } else {
                c
            }
        })
        .collect()
}

/// The name that a library's enum has in JSON.
pub fn format_name(value: &impl serde::Serialize) -> String {
    serde_json::json!(value)
        .as_str()
        .unwrap_or_default()
        .to_owned()
}

/// Items separated by commas, as a flag takes them.
pub fn format_list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_an_upper_bound_up() {
        let bounds =
            [0.430_467_21, 0.5, 0.0, 9.999_991e-7].map(|bound| format_upper_bound(Some(bound)));
        assert_eq!(bounds, ["0.430468", "0.500000", "0", "1.00000e-6"]);
    }

    #[test]
    fn prints_the_digits_that_a_margin_supports() {
        let cases = [
            (0.123_456, 0.021),
            (38.912, 1.9),
            (-0.0004, 0.25),
            (123_456.0, 2e3),
            (1.234e-9, 3e-11),
            (2.0, 0.0),
        ];
        let formatted = cases.map(|(number, margin)| format_to_margin(number, margin));
        assert_eq!(
            formatted,
            ["0.123", "38.9", "0.00", "123500", "1.234e-9", "2.00000"]
        );
    }

    #[test]
    fn separates_thousands() {
        let formatted = [0.0, 999.0, 1e3, 123_456.0, 1_234_567.0, 1e16].map(format_count);
        assert_eq!(
            formatted,
            ["0", "999", "1,000", "123,456", "1,234,567", "1.000000e16"]
        );
    }
}
