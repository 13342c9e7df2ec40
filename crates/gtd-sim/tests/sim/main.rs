//! Models, bounds and simulations against reference values, a reference loop and closed forms.

mod broken_learners;
mod conditioning;
mod curves;
mod engine;
mod files;
mod moments;
mod planning;
mod problems;
mod progress;
mod reference;
mod sampling;
mod shards;
mod sweeps;
mod theorems;
mod verification;

use gtd_sim::{Model, Problem, ProblemSpec, Step};

/// A file in the repository's `problems` directory.
fn get_problem_path(name: &str) -> String {
    format!("{}/../../problems/{name}.json", env!("CARGO_MANIFEST_DIR"))
}

fn build_model(spec: ProblemSpec) -> Model {
    Model::new(Problem::new(spec).unwrap()).unwrap()
}

/// A sample as the reference loop takes it.
fn convert_step(problem: &Problem, step: Step) -> gtd_testkit::ReferenceTransition<'_> {
    let (next, gamma) = step
        .next
        .map_or((step.state, 0.0), |next| (next, problem.gamma()));
    let (phi, next_phi, reward, rho) = (
        problem.features_of(step.state),
        problem.features_of(next),
        step.reward,
        step.rho,
    );
    let behaviour_probability = problem.get_spec().behaviour[step.state][step.action];
    gtd_testkit::ReferenceTransition {
        phi,
        reward,
        next_phi,
        discount: gamma,
        rho,
        behaviour_probability,
    }
}

fn format_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap()
}
