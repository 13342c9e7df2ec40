//! Rows and cells of CSV output.

use std::io::{self, Write};

/// Writes rows as CSV, keeping the kind of any I/O error.
pub fn write_rows<R: serde::Serialize>(
    out: &mut dyn Write,
    rows: impl IntoIterator<Item = R>,
) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    for row in rows {
        writer
            .serialize(row)
            .map_err(|error| match error.into_kind() {
                csv::ErrorKind::Io(error) => error,
                other => io::Error::other(format!("{other:?}")),
            })?;
    }
    writer.flush()
}

/// A label for a CSV cell. If a spreadsheet would run it, or change it to another spelling, a `'` goes before it.
pub fn escape_spreadsheet_text(label: &str) -> String {
    const MONTHS: [&str; 12] = [
        "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
    ];
    let lower = label.trim_start().to_lowercase();
    let is_plain_integer = label
        .parse::<u32>()
        .is_ok_and(|number| number.to_string() == label);
    let is_date = MONTHS.iter().any(|month| lower.starts_with(month))
        && lower.ends_with(|c: char| c.is_ascii_digit());
    let is_word =
        label.starts_with(char::is_alphabetic) && !is_date && lower != "true" && lower != "false";
    if is_word || is_plain_integer {
        label.to_owned()
    } else {
        format!("'{label}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_labels_that_a_spreadsheet_would_convert() {
        for label in [
            "=1+1",
            "+1",
            "-1",
            "@x",
            "\t=x",
            "007",
            "1e5",
            "1-2",
            "TRUE",
            "MARCH1",
            "'x",
            "12345678901234567",
        ] {
            assert_eq!(escape_spreadsheet_text(label), format!("'{label}"));
        }
        for label in ["7", "ward 3", "état", "market"] {
            assert_eq!(escape_spreadsheet_text(label), label);
        }
    }
}
