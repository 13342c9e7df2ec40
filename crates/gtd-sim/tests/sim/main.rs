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
mod ratios;
mod reference;
mod sampling;
mod shards;
mod simulated;
mod sweeps;
mod theorems;
mod verification;

use gtd_core::{Dense, Learner, Options, Rule};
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

/// The output of a `gtd-core` learner that starts from θ₁: its mean if it keeps one, and otherwise its last iterate.
fn run_core_learner(
    problem: &Problem,
    rule: impl Rule,
    options: Options,
    steps: impl Iterator<Item = Step>,
) -> Vec<f64> {
    let learner = Learner::new(rule, Dense::vec(problem.features()).unwrap(), options).unwrap();
    let mut learner = learner.starting_at(&problem.initial_theta()).unwrap();
    for step in steps {
        let sample = convert_step(problem, step);
        let mu = sample.behaviour_probability;
        let transition =
            gtd_core::Transition::new(sample.phi, sample.reward, sample.next_phi, sample.discount);
        let transition = match rule.needs_probabilities() {
            true => transition.probabilities(sample.rho * mu, mu),
            false => transition.rho(sample.rho),
        };
        learner.step(transition).unwrap();
    }
    learner
        .mean_theta()
        .map_or_else(|| learner.theta().collect(), Iterator::collect)
}

fn format_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap()
}
