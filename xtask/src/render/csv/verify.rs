//! The CSV of `verify`.

use std::io::Write;

use gtd_sim::verify::Verification;

use super::rows::{escape_spreadsheet_text, write_rows};

/// Writes one row for each check and measure.
pub fn write_verification(result: &Verification, out: &mut dyn Write) -> std::io::Result<()> {
    let design = "delta,alpha_theta,alpha_y,radius_theta,radius_y";
    let statistics = "bound,informative,start,mean,quantile,max,rms,predicted_rms";
    writeln!(
        out,
        "problem,algorithm,family,steps,runs,{design},violations,verdict,measure,{statistics},sampling,iterate"
    )?;
    let rows = result.checks.iter().flat_map(|check| {
        check.measures.iter().map(move |m| {
            let key = (
                escape_spreadsheet_text(&check.problem),
                &check.algorithm,
                check.bound,
                check.steps,
                check.runs,
            );
            let design = (
                check.delta,
                check.alpha_theta,
                check.alpha_y,
                check.radius_theta,
                check.radius_y,
            );
            let statistics = (
                m.bound,
                m.informative,
                m.start,
                m.mean,
                m.quantile,
                m.max,
                m.rms,
                m.predicted_rms,
            );
            (
                key,
                design,
                check.violations,
                check.verdict,
                m.measure.get_name(),
                statistics,
                check.sampling,
                check.iterate,
            )
        })
    });
    write_rows(out, rows)
}
