//! The CSV files of `compare`.

use std::io::{self, Write};

use gtd_sim::compare::{Comparison, Curve, Setting, SettingResult};

use super::rows::{escape_spreadsheet_text, write_rows};

/// Writes one row for each setting, measure and measurement point.
pub fn write_comparison(result: &Comparison, out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        "problem,algorithm,alpha,eta,lambda,diverged,measure,step,mean,stderr"
    )?;
    let problem = &escape_spreadsheet_text(&result.problem);
    let curves = result
        .results
        .iter()
        .flat_map(|r| [(r, "rmspbe", &r.rmspbe), (r, "value_error", &r.value_error)]);
    let rows = curves.flat_map(
        |(
            SettingResult {
                setting, diverged, ..
            },
            measure,
            curve,
        )| {
            let Setting {
                algorithm,
                alpha,
                eta,
                lambda,
            } = *setting;
            let points = result
                .points
                .iter()
                .zip(curve.mean.iter().zip(&curve.stderr));
            points.map(move |point| {
                (
                    problem, algorithm, alpha, eta, lambda, diverged, measure, point,
                )
            })
        },
    );
    write_rows(out, rows)
}

/// Writes one row for each setting of the grid, then one for each best setting on its fresh runs.
pub fn write_areas(result: &Comparison, out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        "problem,algorithm,alpha,eta,lambda,runs,best,diverged,rmspbe_auc,rmspbe_auc_stderr,rmspbe_final,\
         rmspbe_final_stderr,value_error_auc,value_error_auc_stderr,value_error_final,value_error_final_stderr"
    )?;
    let problem = &escape_spreadsheet_text(&result.problem);
    let fresh = result.best.iter().filter_map(|best| best.fresh.as_ref());
    let list_figures =
        |curve: &Curve| (curve.auc, curve.auc_stderr, curve.last, curve.final_stderr);
    let labelled = result
        .results
        .iter()
        .map(|row| ("grid", row))
        .chain(fresh.clone().map(|row| ("fresh", row)));
    let rows = labelled.map(
        |(
            runs,
            SettingResult {
                setting,
                diverged,
                rmspbe,
                value_error,
            },
        )| {
            let (
                Setting {
                    algorithm,
                    alpha,
                    eta,
                    lambda,
                },
                is_best,
            ) = (*setting, fresh.clone().any(|best| best.setting == *setting));
            (
                problem,
                algorithm,
                alpha,
                eta,
                lambda,
                runs,
                is_best,
                diverged,
                list_figures(rmspbe),
                list_figures(value_error),
            )
        },
    );
    write_rows(out, rows)
}
