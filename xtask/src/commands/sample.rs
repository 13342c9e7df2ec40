//! `gtd sample`.

use anyhow::ensure;
use gtd_sim::{Logging, Problem};

use super::problem::list_input_files;
use super::status::ExitStatus;
use crate::args::sample::Args;
use crate::output;

pub fn run_command(args: &Args, json: bool) -> anyhow::Result<ExitStatus> {
    ensure!(!json, "a log is CSV, so --json does not apply");
    let problem = Problem::load(&args.problem)?;
    let file = output::prepare_destination(
        args.out.as_ref(),
        &list_input_files(&args.problem, &problem),
    )?;
    let logging = Logging {
        episodes: args.episodes,
        steps: args.steps,
        time_limit: args.time_limit,
        seed: args.seed,
    };
    logging
        .check(&problem)?
        .iter()
        .for_each(|warning| output::print_diagnostic(&format!("warning: {warning}")));
    match file {
        Some(file) => file.write(|out| logging.write(&problem, out))?,
        None => output::write_stdout(|out| logging.write(&problem, out))?,
    }
    Ok(ExitStatus::Success)
}
