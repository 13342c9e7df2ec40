//! The CSV of `fit`.

use std::io::Write;

use gtd_fit::Fit;

use super::rows::{escape_spreadsheet_text, write_rows};

/// Writes each feature's weight, or each state label's value.
pub fn write_weights(fit: &Fit, theta: &[Option<f64>], out: &mut dyn Write) -> std::io::Result<()> {
    // Without the mark, a spreadsheet takes UTF-8 for a legacy encoding.
    let mark = if fit.features.iter().all(|name| name.is_ascii()) {
        ""
    } else {
        "\u{feff}"
    };
    writeln!(
        out,
        "{mark}{}",
        if fit.is_labelled {
            "state,value"
        } else {
            "feature,weight"
        }
    )?;
    write_rows(
        out,
        fit.features
            .iter()
            .map(|name| escape_spreadsheet_text(name))
            .zip(theta),
    )
}
