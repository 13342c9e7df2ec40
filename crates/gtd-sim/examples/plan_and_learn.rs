//! Asks the bounds how many samples guarantee an rmspbe of 0.02, and runs a learner at the design they give.

use gtd_bounds::{Design, Family, Measure, Method};
use gtd_core::{Dense, Gtd2, Learner, Options, Transition};
use gtd_sim::{Analysis, Model, Sampling};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = Model::load("random-walk-off-policy")?;
    let plan = Analysis::new(&model)?
        .sound(Method::Gtd2, 0.05)
        .least_steps(Measure::Rmspbe, 0.02)?;
    let (
        Design {
            alpha_theta,
            alpha_y,
            radius_theta,
            radius_y,
        },
        problem,
    ) = (plan.design, model.problem());
    let options = Options::new(alpha_theta)
        .y_step(alpha_y)
        .projected(radius_theta, radius_y)
        .averaged();
    let mut learner = Learner::new(Gtd2, Dense::vec(problem.features())?, options)?;
    for step in model.steps(Sampling::Iid, 0, 0)?.take(plan.steps as usize) {
        let (next, discount) = step
            .next
            .map_or((step.state, 0.0), |next| (next, problem.gamma()));
        let (phi, next_phi) = (problem.features_of(step.state), problem.features_of(next));
        learner.step(Transition::new(phi, step.reward, next_phi, discount).rho(step.rho))?;
    }
    let theta: Vec<_> = learner.mean_theta().ok_or("it averages")?.collect();
    println!(
        "after {} samples the rmspbe is {:.4}; the bound was 0.02",
        plan.steps,
        model.rmspbe(&theta)
    );
    Ok(())
}
