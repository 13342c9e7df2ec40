//! `gtd fit`.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use gtd_cli::render::csv::fit::write_weights;
use gtd_cli::render::html::fit::render_report;
use gtd_cli::render::text::fit::{format_remedies, render_fit};
use gtd_fit::{Candidate, Error, Fit, Online, Options, Policy, Ratios, Setting, source};

use super::status::ExitStatus;
use crate::args::fit::{Args, CandidateArg};
use crate::output;
use crate::progress::RowProgress;

/// Settings as they are typed on the command line.
fn format_flags(settings: &[Setting]) -> String {
    let format_flag = |setting: &Setting| {
        let (name, value) = match setting {
            Setting::Column { name, header } => {
                let mapping = format!("{name}={header}");
                let is_plain = mapping
                    .chars()
                    .all(|c| c.is_alphanumeric() || "_=".contains(c));
                (
                    "column",
                    if is_plain {
                        mapping
                    } else {
                        shlex::try_quote(&mapping).unwrap_or_default().into_owned()
                    },
                )
            }
            Setting::Switch(name) => (*name, String::new()),
            Setting::Choice(name, value) | Setting::Placeholder(name, value) => {
                (*name, (*value).to_owned())
            }
        };
        format!("--{} {value}", name.replace('_', "-"))
            .trim_end()
            .to_owned()
    };
    settings
        .iter()
        .map(format_flag)
        .collect::<Vec<_>>()
        .join(" ")
}

fn add_remedies(error: Error) -> anyhow::Error {
    match format_remedies(&error.list_remedies(), format_flags) {
        Some(remedies) => anyhow!("{error}. {remedies}"),
        None if matches!(
            error.get_root_cause(),
            Error::Source(source::SourceError::FormatDisabled { .. })
        ) =>
        {
            anyhow!(
                "{error}. `cargo xtask` leaves it out: use `cargo run --release --package gtd-cli -- fit`, or the installed `gtd`"
            )
        }
        None => error.into(),
    }
}

fn load_candidate(candidate: &CandidateArg) -> Result<Candidate> {
    match candidate {
        CandidateArg::Column(header) => Ok(Candidate::Column(header.clone())),
        CandidateArg::ActionColumn(header) => Ok(Candidate::ActionColumn(header.clone())),
        CandidateArg::File(path) => {
            let name = path.display().to_string();
            let policy = File::open(path)
                .map_err(Error::Io)
                .and_then(Policy::read)
                .with_context(|| name.clone())?;
            Ok(Candidate::Table { name, policy })
        }
    }
}

fn build_options(args: &Args) -> Result<Options> {
    let ratios = match args.candidates.0.as_slice() {
        [] if args.on_policy => Ratios::OnPolicy,
        [] => Ratios::Columns,
        candidates => Ratios::Candidates(
            candidates
                .iter()
                .map(load_candidate)
                .collect::<Result<_>>()?,
        ),
    };
    let make_online = |(algorithm, alpha)| Online {
        algorithm,
        alpha,
        eta: args.eta,
        lambda: args.lambda,
        initial_theta: args.initial_theta.clone(),
    };
    let options = Options {
        gamma: args.gamma,
        confidence: args.confidence,
        ratios,
        columns: args.column.clone(),
        markov: args.markov,
        continuing: args.continuing,
        estimator: args.estimator,
        horizon: args.horizon,
        value_range: args.value_range,
        basis: args.basis,
        episode_end: args.episode_end,
        online: args.online.zip(args.alpha).map(make_online),
    };
    options.check()?;
    Ok(options)
}

fn fit_log(path: &Path, options: &Options) -> Result<Fit, Error> {
    let mut source = if path == "-" {
        source::open_stream(std::io::stdin(), options)?
    } else {
        source::open_path(path, options)?
    };
    gtd_fit::fit_source(&mut *source, options, &RowProgress::new())
}

pub fn run_command(args: Args, json: bool) -> Result<ExitStatus> {
    let files = args.candidates.0.iter().filter_map(|candidate| {
        if let CandidateArg::File(path) = candidate {
            Some(path)
        } else {
            None
        }
    });
    let inputs: Vec<_> = files.chain([&args.log]).collect();
    let weights_file = output::prepare_destination(args.out.as_ref(), &inputs)?;
    let report_file = output::prepare_destination(args.report.as_ref(), &inputs)?;
    ensure!(
        weights_file.is_none() || weights_file != report_file,
        "--out and --report name the same file"
    );
    let log_name = args.log.display().to_string();
    let fit = fit_log(&args.log, &build_options(&args)?)
        .map_err(add_remedies)
        .with_context(|| log_name.clone())?;

    fit.diagnostics
        .warnings
        .iter()
        .for_each(|warning| output::print_diagnostic(&format!("warning: {warning}")));
    output::print_result(json, &fit, || render_fit(&fit, format_flags))?;
    match (weights_file, fit.get_known_weights()) {
        (Some(file), Some(theta)) => file.write(|out| write_weights(&fit, theta, out))?,
        (Some(_), None) => {
            output::print_diagnostic("warning: there are no weights, so --out was not written")
        }
        (None, _) => {}
    }
    if let Some(file) = report_file {
        let page = render_report(&fit, &log_name, format_flags)?;
        file.write(|out| out.write_all(page.html.as_bytes()))?;
    }
    Ok(fit.target.value.is_some().into())
}
