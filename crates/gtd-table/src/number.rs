//! Numbers as people and tools write them.

use crate::error::CellFault;

/// How a column writes fractions. It decides what `1,234` and `1.234` mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DecimalMark {
    /// `1.234` is a fraction, and `1,234` is ambiguous.
    #[default]
    Point,
    /// `1,234` is a fraction, and `1.234` is ambiguous.
    Comma,
    /// Both are fractions: a column between semicolons that has shown neither mark.
    Either,
}

/// Whether `text` is how R, pandas, SQL, Hive or a spreadsheet writes a missing value.
pub fn is_missing_marker(text: &str) -> bool {
    matches!(
        text,
        "NA" | "N/A"
            | "#N/A"
            | "<NA>"
            | "NaN"
            | "nan"
            | "NaT"
            | "NULL"
            | "null"
            | "__HIVE_DEFAULT_PARTITION__"
    )
}

/// How far from 1 the sum of `term_count` probabilities may be, if each is rounded to `decimal_count` decimals.
pub fn get_sum_tolerance(term_count: usize, decimal_count: i32) -> f64 {
    let unit = 10_f64.powi(-decimal_count);
    (0.5 * unit * (term_count + 1) as f64).min(f64::max(5e-3, 1.1 * unit))
}

/// Whether `separator` could group the thousands of `text`, as in `12,345`.
fn has_thousands_form(text: &str, separator: char) -> bool {
    let Some((whole, fraction)) = text.trim_start_matches(['-', '+']).split_once(separator) else {
        return false;
    };
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    matches!((whole.len(), fraction.len()), (1..=3, 3))
        && !whole.starts_with('0')
        && is_digits(whole)
        && is_digits(fraction)
}

/// The mark that `text` proves its column to use, if any.
pub(crate) fn detect_decimal_mark(text: &str) -> Option<DecimalMark> {
    let (separator, mark) = if text.contains(',') {
        (',', DecimalMark::Comma)
    } else {
        ('.', DecimalMark::Point)
    };
    let is_fraction = text.contains(separator) && text.replace(',', ".").parse::<f64>().is_ok();
    (is_fraction && !has_thousands_form(text, separator)).then_some(mark)
}

/// The finite number in `text`. True and yes count as 1, and false and no as 0.
pub fn parse_number(text: &str, mark: DecimalMark) -> Result<f64, CellFault> {
    let is_word = |word| text.eq_ignore_ascii_case(word);
    let is_ambiguous = match mark {
        DecimalMark::Point => has_thousands_form(text, ','),
        DecimalMark::Comma => has_thousands_form(text, '.'),
        DecimalMark::Either => false,
    };
    match text
        .parse::<f64>()
        .or_else(|_| text.replace(',', ".").replace('\u{2212}', "-").parse())
    {
        _ if is_ambiguous => Err(CellFault::AmbiguousSeparator(text.into())),
        Ok(number) if number.is_finite() => Ok(number),
        Ok(_) => Err(CellFault::NotFinite(text.into())),
        Err(_) if is_word("true") || is_word("yes") => Ok(1.0),
        Err(_) if is_word("false") || is_word("no") => Ok(0.0),
        Err(_) if text.is_empty() => Err(CellFault::Empty),
        Err(_) if is_missing_marker(text) => Err(CellFault::MissingMarker(text.into())),
        Err(_) if text.replace([',', '.'], "").parse::<f64>().is_ok() => {
            Err(CellFault::AmbiguousSeparator(text.into()))
        }
        Err(_) => Err(CellFault::NotNumber(text.into())),
    }
}

/// The fast path of [`parse_number`], for a finite number with a decimal point and no padding.
#[inline(always)]
pub(crate) fn parse_plain_number(cell: &[u8]) -> Option<f64> {
    // The parser branches on the sign, and a CPU cannot predict the signs of features.
    let is_negative = cell.first() == Some(&b'-');
    let digits = &cell[usize::from(is_negative)..];
    let magnitude = fast_float2::parse::<f64, _>(digits)
        .ok()
        .filter(|x| x.is_finite() && digits[0] > b'-')?;
    Some(f64::from_bits(
        magnitude.to_bits() | u64::from(is_negative) << 63,
    ))
}
