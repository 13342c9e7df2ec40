//! `gtd merge`.

use gtd_sim::Problem;
use gtd_sim::shard::{self, Merged, Request};

use super::experiment::Outputs;
use super::status::ExitStatus;
use crate::args::merge::Args;
use crate::output::print_diagnostic;
use crate::progress::UpdateProgress;

pub fn run_command(args: &Args, json: bool) -> anyhow::Result<ExitStatus> {
    let outputs = Outputs::open(&args.files, args.areas.areas.as_ref(), &[], json)?;
    let Merged {
        answer,
        request,
        unavailable_simd_path,
    } = shard::merge(&args.directory, &UpdateProgress::new())?;
    if let (Request::Compare(compare), Some(path)) = (&request, unavailable_simd_path) {
        print_diagnostic(&format!(
            "note: this CPU lacks {path}, so the best settings were measured again on {}; their last digits may differ",
            compare.simd
        ));
    }
    let models = match &request {
        Request::Verify(verify) => verify.models.as_slice(),
        Request::Compare(compare) => std::slice::from_ref(&compare.model),
    };
    // A shard holds its problem, but not the path of the file that it came from.
    let get_source = |problem: &Problem| match Problem::builtin(problem.name()) {
        Ok(Some(builtin)) if builtin.get_spec() == problem.get_spec() => problem.name().to_owned(),
        _ => "YOUR-PROBLEM-FILE".to_owned(),
    };
    let names: Vec<_> = models
        .iter()
        .map(|model| get_source(model.problem()))
        .collect();
    outputs.write_answer(&request, &answer, &names)
}
