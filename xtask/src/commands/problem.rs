//! Loads the problem that an argument names.

use std::path::PathBuf;

use gtd_sim::{Model, Problem, Sampling};

/// A problem's model, with any warnings about it printed.
pub fn load_model(source: &str, sampling: Sampling) -> anyhow::Result<Model> {
    let model = Model::load(source)?;
    print_model_warnings(source, &model, sampling);
    Ok(model)
}

pub fn print_model_warnings(source: &str, model: &Model, sampling: Sampling) {
    for warning in model.list_warnings(sampling) {
        crate::output::print_diagnostic(&format!("warning: {source}: {warning}"));
    }
}

/// The files that a problem was read from, which no output may replace.
pub fn list_input_files(source: &str, problem: &Problem) -> Vec<PathBuf> {
    problem
        .get_table_path()
        .map(PathBuf::from)
        .into_iter()
        .chain([source.into()])
        .collect()
}
