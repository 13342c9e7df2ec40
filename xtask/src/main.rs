//! The `gtd` command. `args` parses the flags, `commands` calls the libraries, and `gtd_cli::render` formats the results.

mod args;
mod commands;
mod output;
mod progress;
mod signals;

use std::process::ExitCode;

use args::{Cli, Command};
use clap::Parser;
use commands::{ExitStatus, bound, compare, describe, errata, fit, merge, sample, verify};

fn run_command(cli: Cli) -> anyhow::Result<ExitStatus> {
    signals::install_handler()?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(cli.threads.unwrap_or(0).into());
    pool.build_global().map_err(|error| {
        anyhow::anyhow!("cannot start the threads; try fewer --threads: {error}")
    })?;
    match cli.command {
        Command::Verify(args) => verify::run_command(args, cli.json),
        Command::Bound(args) => bound::run_command(&args, cli.json),
        Command::Errata => errata::run_command(cli.json),
        Command::Describe(args) => describe::run_command(&args, cli.json),
        Command::Compare(args) => compare::run_command(args, cli.json),
        Command::Merge(args) => merge::run_command(&args, cli.json),
        Command::Fit(args) => fit::run_command(args, cli.json),
        Command::Sample(args) => sample::run_command(&args, cli.json),
    }
}

fn main() -> ExitCode {
    match run_command(Cli::parse()) {
        Ok(ExitStatus::Success) => ExitCode::SUCCESS,
        Ok(ExitStatus::Failure) => ExitCode::from(1),
        Err(error) => {
            output::print_diagnostic(&format!("error: {error:#}"));
            ExitCode::from(2)
        }
    }
}
