//! What `verify`, `compare` and `merge` share: running whole or in shards, and writing the result.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use gtd_cli::render::{csv, html, text};
use gtd_sim::Problem;
use gtd_sim::shard::{Answer, Request};

use super::status::ExitStatus;
use crate::args::experiment::{FileArgs, RunArgs};
use crate::output::{self, Destination};
use crate::progress::UpdateProgress;

/// Where an answer goes. Each file is known to be writable.
pub struct Outputs {
    report: Option<Destination>,
    plot: Option<Destination>,
    csv: Option<Destination>,
    areas: Option<Destination>,
    prints_csv: bool,
    prints_areas: bool,
    json: bool,
    /// Whether a verification of the standard suite prints every check, and not its overview.
    pub prints_every_check: bool,
}

impl Outputs {
    pub fn open(
        files: &FileArgs,
        areas: Option<&PathBuf>,
        inputs: &[PathBuf],
        json: bool,
    ) -> Result<Self> {
        let is_stdout = |path: &&PathBuf| path.as_os_str() == "-";
        let [prints_csv, prints_areas] =
            [files.csv.as_ref(), areas].map(|path| path.filter(is_stdout).is_some());
        ensure!(
            [json, prints_csv, prints_areas]
                .into_iter()
                .filter(|&prints| prints)
                .count()
                <= 1,
            "only one of --json, --csv and --areas can go to standard output; give --csv or --areas a file"
        );
        let open = |path: Option<&PathBuf>, extension: &str| {
            // In `verify --csv mine.json`, a problem is given as the output's name.
            let is_problem = |path: &&PathBuf| {
                let has_other_extension = !path
                    .extension()
                    .is_some_and(|own| own.eq_ignore_ascii_case(extension));
                has_other_extension
                    && path
                        .metadata()
                        .is_ok_and(|found| found.is_file() && found.len() > 0)
                    || !matches!(Problem::builtin(&path.to_string_lossy()), Ok(None))
            };
            if let Some(path) = path.filter(is_problem) {
                bail!(
                    "cannot write {}: it is a problem or another kind of file; name a .{extension} file",
                    path.display()
                );
            }
            output::prepare_destination(path, inputs)
        };
        let (report, plot) = (
            open(files.report.as_ref(), "html")?,
            open(files.plot.as_ref(), "svg")?,
        );
        let csv = open(files.csv.as_ref().filter(|_| !prints_csv), "csv")?;
        let areas = open(areas.filter(|_| !prints_areas), "csv")?;
        let files: Vec<_> = [&report, &plot, &csv, &areas]
            .into_iter()
            .flatten()
            .collect();
        ensure!(
            (1..files.len()).all(|k| !files[..k].contains(&files[k])),
            "two outputs name the same file"
        );
        Ok(Self {
            report,
            plot,
            csv,
            areas,
            prints_csv,
            prints_areas,
            json,
            prints_every_check: false,
        })
    }

    pub fn write_answer(
        &self,
        request: &Request,
        answer: &Answer,
        sources: &[String],
    ) -> Result<ExitStatus> {
        let has_areas = self.prints_areas || self.areas.is_some();
        ensure!(
            !has_areas || matches!(answer, Answer::Compare(_)),
            "--areas needs the shards of `compare`"
        );
        let write_csv = |out: &mut dyn std::io::Write| match answer {
            Answer::Verify(result) => csv::verify::write_verification(result, out),
            Answer::Compare(result) => csv::compare::write_comparison(result, out),
        };
        // The result is printed first, so that a file that cannot be written does not lose it.
        match answer {
            _ if self.prints_csv => output::write_stdout(write_csv)?,
            Answer::Compare(result) if self.prints_areas => {
                output::write_stdout(|out| csv::compare::write_areas(result, out))?
            }
            Answer::Verify(result) => {
                let is_suite =
                    matches!(request, Request::Verify(request) if request.is_standard_suite());
                let is_overview = is_suite && !self.prints_every_check;
                let render = if is_overview {
                    text::verify::render_overview
                } else {
                    text::verify::render_verification
                };
                output::print_result(self.json, result, || render(result))?
            }
            Answer::Compare(result) => output::print_result(self.json, result, || {
                text::compare::render_comparison(result)
            })?,
        }
        self.csv.iter().try_for_each(|file| file.write(write_csv))?;
        if let (Some(file), Answer::Compare(result)) = (&self.areas, answer) {
            file.write(|out| csv::compare::write_areas(result, out))?;
        }
        if self.report.is_some() || self.plot.is_some() {
            let page = match (request, answer) {
                (Request::Verify(request), Answer::Verify(result)) => {
                    html::verify::render_verification(
                        request,
                        result,
                        &request.build_report(result, &UpdateProgress::new())?,
                        sources,
                    )?
                }
                (Request::Compare(request), Answer::Compare(result)) => {
                    html::compare::render_comparison(request, result, &sources[0])?
                }
                _ => unreachable!("an answer is of its request's kind"),
            };
            self.report
                .iter()
                .try_for_each(|file| file.write(|out| out.write_all(page.html.as_bytes())))?;
            if let Some(file) = &self.plot {
                let plot = page
                    .first_plot
                    .context("nothing was run, so there is no plot")?;
                file.write(|out| out.write_all(plot.as_bytes()))?;
            }
        }
        Ok(match answer {
            Answer::Verify(result) => result.confirmed.into(),
            Answer::Compare(_) => ExitStatus::Success,
        })
    }
}

/// Runs the request, or its shard. `sources` are its problems as the user named them.
pub fn run_request(
    args: &RunArgs,
    request: &Request,
    sources: &[String],
    outputs: &Outputs,
) -> Result<ExitStatus> {
    let Some((shard, directory)) = args.shard.zip(args.out.as_ref()) else {
        let answer = request.run(&UpdateProgress::new())?;
        return outputs.write_answer(request, &answer, sources);
    };
    let written = request.write_shard(shard, directory, &UpdateProgress::new())?;
    let state = if written.skipped {
        "was already complete"
    } else {
        "is written"
    };
    output::print_result(outputs.json, &written, || {
        format!("Shard {shard} {state}: {}", written.file.display())
    })?;
    Ok(ExitStatus::Success)
}
