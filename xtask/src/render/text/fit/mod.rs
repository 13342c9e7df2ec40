//! The text of `fit`.

mod notes;
mod tables;

use gtd_fit::Fit;

pub use notes::{SettingFormat, format_remedies};
pub(crate) use notes::{describe_uncovered, list_notes};
pub(crate) use tables::{
    EstimateRow, list_estimates, list_fitted, tabulate_bases, tabulate_checks,
    tabulate_diagnostics, tabulate_estimates, tabulate_interval_parts,
};

use crate::render::format::wrap_paragraph;

/// The estimates, their notes and the diagnostics.
pub fn render_fit(fit: &Fit, format_settings: SettingFormat) -> String {
    let mut notes = list_notes(fit, format_settings);
    notes
        .extend(describe_uncovered(fit).filter(|_| {
            fit.estimator == gtd_fit::Estimator::Tabular && fit.target.value.is_some()
        }));
    let notes: String = notes.iter().map(|note| wrap_paragraph(note)).collect();
    format!(
        "{}\n{notes}\n{}",
        tabulate_estimates(fit),
        tabulate_diagnostics(fit)
    )
}
