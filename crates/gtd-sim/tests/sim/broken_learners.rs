//! The check can fail: learners with deliberate faults go through the judging code of `verify`.

use gtd_core::{Algorithm, Dense, Gtd2, Learner, Transition};
use gtd_sim::verify::{Claim, Verdict};
use gtd_sim::{Analysis, BoundFamily, Estimate, Model, Sampling};
use rayon::prelude::*;

const STEPS: u64 = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    None,
    NeverUpdates,
    DropsRho,
    FlipsGamma,
    IgnoresTermination,
    DoesNotAverage,
    RewardsFivePercentLarge,
    GammaTwoPercentSmall,
}

fn run_learner(model: &Model, claim: &Claim<'_>, fault: Fault, run: u64) -> Estimate {
    let problem = model.problem();
    let mut learner = Learner::new(
        Gtd2,
        Dense::vec(problem.features()).unwrap(),
        claim.options(),
    )
    .unwrap();
    let sign = if fault == Fault::FlipsGamma {
        -1.0
    } else {
        1.0
    };
    let next_features: Vec<Vec<_>> = (0..problem.states())
        .map(|s| problem.features_of(s).iter().map(|x| sign * x).collect())
        .collect();
    let reward_scale = if fault == Fault::RewardsFivePercentLarge {
        1.05
    } else {
        1.0
    };
    let gamma = problem.gamma()
        * if fault == Fault::GammaTwoPercentSmall {
            0.98
        } else {
            1.0
        };
    let steps = if fault == Fault::NeverUpdates {
        0
    } else {
        STEPS
    };
    for step in model
        .steps(Sampling::Iid, 0, run)
        .unwrap()
        .take(steps as usize)
    {
        // The problem's terminated transitions name their own state as the next.
        let next = step
            .next
            .or((fault == Fault::IgnoresTermination).then_some(step.state));
        let (phi, rho) = (
            problem.features_of(step.state),
            if fault == Fault::DropsRho {
                1.0
            } else {
                step.rho
            },
        );
        let transition = match next {
            Some(next) => {
                Transition::new(phi, reward_scale * step.reward, &next_features[next], gamma)
            }
            None => Transition::terminal(phi, reward_scale * step.reward),
        };
        learner.step(transition.rho(rho)).unwrap();
    }
    match fault {
        Fault::DoesNotAverage => Estimate {
            theta: learner.theta().collect(),
            y: learner.y().collect(),
        },
        _ => Estimate {
            theta: learner.mean_theta().unwrap().collect(),
            y: learner.mean_y().unwrap().collect(),
        },
    }
}

/// Confirming takes 90 runs, and fewer can refute.
fn judge_learner(problem: &str, family: BoundFamily, fault: Fault, run_count: u64) -> Verdict {
    let model = Model::load(problem).unwrap();
    let claim = Claim::new(
        &Analysis::new(&model).unwrap(),
        Algorithm::Gtd2,
        family,
        STEPS,
        0.05,
    )
    .unwrap()
    .unwrap();
    let errors: Vec<_> = (0..run_count)
        .into_par_iter()
        .map(|run| claim.errors(&run_learner(&model, &claim, fault, run)))
        .collect();
    claim.judge(&errors).verdict
}

#[test]
fn sound_refutes_each_broken_learner() {
    use Fault::*;
    for fault in [
        NeverUpdates,
        DropsRho,
        FlipsGamma,
        IgnoresTermination,
        DoesNotAverage,
    ] {
        assert_eq!(
            judge_learner("random-walk-tabular", BoundFamily::Sound, fault, 24),
            Verdict::Refuted,
            "{fault:?}"
        );
    }
}

#[test]
fn only_moment_refutes_subtly_broken_learners() {
    for fault in [Fault::RewardsFivePercentLarge, Fault::GammaTwoPercentSmall] {
        assert_eq!(
            judge_learner("random-walk-off-policy", BoundFamily::Moment, fault, 8),
            Verdict::Refuted,
            "{fault:?}"
        );
        assert_eq!(
            judge_learner("random-walk-off-policy", BoundFamily::Sound, fault, 90),
            Verdict::Confirmed,
            "{fault:?}"
        );
    }
}

#[test]
fn the_same_learner_without_a_fault_is_confirmed() {
    assert_eq!(
        judge_learner("random-walk-tabular", BoundFamily::Sound, Fault::None, 90),
        Verdict::Confirmed
    );
    assert_eq!(
        judge_learner(
            "random-walk-off-policy",
            BoundFamily::Moment,
            Fault::None,
            90
        ),
        Verdict::Confirmed
    );
}
