//! `gtd verify`.

use anyhow::Result;
use gtd_sim::shard::Request;

use super::experiment::{Outputs, run_request};
use super::problem::{list_input_files, load_model};
use super::status::ExitStatus;
use crate::args::verify::Args;
use crate::output;

pub fn run_command(args: Args, json: bool) -> Result<ExitStatus> {
    let options = args.to_options();
    let models = args
        .problems
        .iter()
        .map(|source| load_model(source, options.sampling))
        .collect::<Result<_>>()?;
    let request = options.create_request(models)?;
    let problems = || request.models.iter().map(|model| model.problem());
    let sources = if args.problems.is_empty() {
        problems()
            .map(|problem| problem.name().to_owned())
            .collect()
    } else {
        args.problems
    };
    let inputs: Vec<_> = sources
        .iter()
        .zip(problems())
        .flat_map(|(source, problem)| list_input_files(source, problem))
        .collect();
    let mut outputs = Outputs::open(&args.run.files, None, &inputs, json)?;
    outputs.prints_every_check = args.full;
    request
        .list_warnings()
        .iter()
        .for_each(|warning| output::print_diagnostic(&format!("warning: {warning}")));
    run_request(&args.run, &Request::Verify(request), &sources, &outputs)
}
