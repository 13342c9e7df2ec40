//! `gtd bound`.

use anyhow::Result;
use gtd_cli::render::text::bound::render_bounds;

use super::problem::load_model;
use super::status::ExitStatus;
use crate::args::bound::Args;
use crate::output;
use crate::progress::SearchProgress;

pub fn run_command(args: &Args, json: bool) -> Result<ExitStatus> {
    let (source, options) = (args.problem.as_deref(), args.to_options());
    let model = source
        .map(|source| load_model(source, options.choose_sampling()))
        .transpose()?;
    let report = options.compute_bounds(model.as_ref(), &SearchProgress::new())?;
    if model.is_none() && options.target_rmspbe.is_some() && options.nu.is_none() {
        output::print_diagnostic(
            "note: without a problem, the rmspbe has a bound only if you give --nu",
        );
    }
    output::print_result(json, &report, || render_bounds(&report, source))?;
    Ok(report.recommended.is_some().into())
}
