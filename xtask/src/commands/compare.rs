//! `gtd compare`.

use anyhow::{Result, ensure};
use gtd_sim::Model;
use gtd_sim::shard::Request;

use super::experiment::{Outputs, run_request};
use super::problem::{list_input_files, print_model_warnings};
use super::status::ExitStatus;
use crate::args::compare::Args;

pub fn run_command(args: Args, json: bool) -> Result<ExitStatus> {
    ensure!(
        args.run.shard.is_none() || args.areas.areas.is_none(),
        "--areas cannot be used with --shard; give it to `merge`"
    );
    let request = args
        .to_options()
        .create_request(Model::load(&args.problem)?)?;
    print_model_warnings(&args.problem, &request.model, request.sampling);
    let inputs = list_input_files(&args.problem, request.model.problem());
    let outputs = Outputs::open(&args.run.files, args.areas.areas.as_ref(), &inputs, json)?;
    run_request(
        &args.run,
        &Request::Compare(Box::new(request)),
        &[args.problem],
        &outputs,
    )
}
