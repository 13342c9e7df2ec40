//! The doubly robust estimate against a plain loop, and the choice between estimators.

use gtd_fit::{Conclusion, Estimator, EstimatorChoice, Options, Reason, TailCause, Warning};
use gtd_testkit::is_close;
use rand::RngExt;

use crate::{
    assert_covers, assert_error, assert_no_value, assert_value, assume_markov, fit_csv,
    fit_markov_on_policy, fit_on_policy, fit_with, make_on_policy_options, make_rng,
    make_table_options, sample_csv,
};

fn make_markov_table_options(policy: &str, gamma: f64) -> Options {
    assume_markov(make_table_options(policy, gamma))
}

/// Each step's reward and ratio, and whether the last terminates.
type Episode = (Vec<(f64, f64)>, bool);

/// The value, its standard error and its tail for one constant feature, on padded arrays.
fn compute_reference(episodes: &[Episode], gamma: f64) -> [f64; 3] {
    let count = episodes.len() as f64;
    let (mut rewards, mut exits) = (0.0, 0.0);
    for (steps, is_terminated) in episodes {
        rewards += steps
            .iter()
            .map(|(reward, ratio)| ratio * reward)
            .sum::<f64>();
        exits += steps
            .iter()
            .map(|(_, ratio)| (1.0 - gamma) * ratio)
            .sum::<f64>();
        exits += f64::from(*is_terminated) * gamma * steps[steps.len() - 1].1;
    }
    let baseline = rewards / exits;
    let (mut value, mut effects) = (baseline, vec![0.0; episodes.len()]);
    let (mut weights, mut tails) = (vec![1.0; episodes.len()], vec![1.0 / count; episodes.len()]);
    for step in 0.. {
        let mut errors = vec![0.0; episodes.len()];
        for (index, (steps, is_terminated)) in episodes
            .iter()
            .enumerate()
            .filter(|(_, (steps, _))| step < steps.len())
        {
            let discount = if *is_terminated && step + 1 == steps.len() {
                0.0
            } else {
                gamma
            };
            weights[index] *= steps[step].1;
            errors[index] = steps[step].0 + (discount - 1.0) * baseline;
        }
        let sum: f64 = weights.iter().sum();
        if sum * sum / gtd_testkit::dot(&weights, &weights) < 30.0 || step == 20 {
            break;
        }
        let (mean_error, discount) = (
            gtd_testkit::dot(&weights, &errors) / sum,
            gamma.powi(step as i32),
        );
        value += discount * mean_error;
        for (index, (steps, is_terminated)) in episodes.iter().enumerate() {
            effects[index] +=
                discount * weights[index] * count / sum * (errors[index] - mean_error);
            if step < steps.len() {
                tails[index] = f64::from(!(*is_terminated && step + 1 == steps.len()))
                    * gamma
                    * discount
                    * weights[index]
                    / sum;
            }
        }
    }
    [
        value,
        (gtd_testkit::dot(&effects, &effects) / (count * (count - 1.0))).sqrt(),
        tails.iter().sum(),
    ]
}

#[test]
fn matches_a_plain_loop_with_and_without_a_cut() {
    let mut rng = make_rng(5);
    for spread in [0.1, 0.7] {
        let sample_episode = |_| {
            let steps = (0..rng.random_range(1..=20))
                .map(|_| (rng.random(), 1.0 + rng.random_range(-spread..spread) * 1.4))
                .collect();
            (steps, rng.random_bool(0.7))
        };
        let episodes: Vec<Episode> = (0..200).map(sample_episode).collect();
        let mut log = String::from("episode,reward,rho,terminated\n");
        for (episode, (steps, is_terminated)) in episodes.iter().enumerate() {
            for (step, (reward, ratio)) in steps.iter().enumerate() {
                log += &format!(
                    "{episode},{reward},{ratio},{}\n",
                    *is_terminated && step + 1 == steps.len()
                );
            }
        }
        let fit = fit_csv(log, 0.8).unwrap();
        let actual = [
            fit.target.value,
            fit.target.standard_error,
            fit.target.tail_share,
        ]
        .map(Option::unwrap);
        assert!(
            actual
                .iter()
                .zip(compute_reference(&episodes, 0.8))
                .all(|(&actual, expected)| is_close(&[actual], &[expected], 1e-10)),
            "{actual:?}"
        );
        assert_eq!(fit.diagnostics.cut_step.is_some(), spread > 0.5);
        assert!(is_close(
            &[fit.behaviour.value.unwrap()],
            &[fit.mean_return.unwrap()],
            0.1
        ));
    }
}

#[test]
fn is_unbiased_on_a_log_that_alternates() {
    let fit = fit_csv(
        format!(
            "phi_0,reward,terminated,rho\n{}",
            "1,1,1,1.6\n1,0,1,0.4\n".repeat(500)
        ),
        0.9,
    )
    .unwrap();
    assert!(
        (fit.target.value.unwrap() - 0.8).abs() < 0.01,
        "{:?}",
        fit.target
    );
}

#[test]
fn gives_the_value_and_shows_the_fixed_point_beside_it() {
    // A start is one of four states, from which the target policy walks 5 to 8 steps to a reward of 1.
    let (log, truth) = (
        sample_csv("collision", 3000),
        (4..8).map(|steps| 0.9_f64.powi(steps)).sum::<f64>() / 4.0,
    );
    let fit = fit_csv(&log, 0.9).unwrap();
    assert_covers(&fit.target, truth);
    assert_eq!(
        (fit.estimator, fit.conclusion),
        (Estimator::DoublyRobust, Conclusion::Better)
    );
    assert_value(&fit.behaviour, fit.mean_return.unwrap());
    assert!(fit.fixed_point.interval.unwrap()[1] < truth - 0.1);
    let requested = fit_with(
        &log,
        &Options {
            estimator: EstimatorChoice::FixedPoint,
            ..Options::new(0.9)
        },
    );
    assert_eq!(
        (requested.estimator, requested.target),
        (Estimator::FixedPoint, fit.fixed_point)
    );
}

#[test]
fn refuses_a_value_that_is_mostly_tail_and_bounds_it() {
    let rows: String = (0..400)
        .map(|row| format!("{},{}\n", u8::from(row % 7 < 3), row % 2))
        .collect();
    let (log, options) = (
        format!("reward,truncated\n{rows}"),
        make_on_policy_options(0.9),
    );
    let fit = fit_with(&log, &options);
    assert!(
        matches!(
            fit.target.reason,
            Some(Reason::LargeTail {
                cause: TailCause::Truncation,
                ..
            })
        ) && fit.target.value.is_none()
    );
    let ([low, high], mean_return) = (fit.target.interval.unwrap(), fit.mean_return.unwrap());
    assert!(
        (low - mean_return).abs() < 0.2 && (high - mean_return - 8.1).abs() < 0.2,
        "{low} to {high}"
    );
    assert!(
        fit_with(
            &log,
            &Options {
                value_range: Some([4.0, 5.0]),
                ..options.clone()
            }
        )
        .target
        .interval
        .unwrap()[0]
            > 3.8
    );
    assert_value(
        &fit_with(
            &log,
            &Options {
                horizon: Some(2),
                ..options
            },
        )
        .target,
        mean_return,
    );
    let contradicted = Options {
        value_range: Some([0.0, 0.1]),
        ..make_on_policy_options(0.9)
    };
    assert_no_value(
        &fit_with(&log, &contradicted),
        "outside the range of possible values",
    );
    let undiscounted = fit_on_policy(&log, 1.0).target;
    assert!(
        matches!(undiscounted.reason, Some(Reason::UnboundedTail { .. }))
            && undiscounted.interval.is_none()
    );
}

/// Every step costs 1 and the logger never finishes, but a target policy far from it might.
#[test]
fn does_not_trust_a_constant_reward_where_the_weights_degenerate() {
    let mut rng = make_rng(0);
    let rows: String = (0..10_000)
        .map(|row| {
            format!(
                "-1,{},{}\n",
                2 * u8::from(rng.random_bool(0.5)),
                row % 50 == 49
            )
        })
        .collect();
    let log = format!("reward,rho,truncated\n{rows}");
    let fit = fit_csv(&log, 0.99).unwrap();
    assert_no_value(&fit, "the importance weights degenerate");
    assert_covers(&fit.target, -50.0);
    assert_covers(&fit.behaviour, -50.0);
    let with_feature = log
        .replace("-1,", "1,-1,")
        .replace("reward", "phi_0,reward");
    let with_feature = fit_csv(with_feature, 0.99).unwrap();
    assert_no_value(&with_feature, "the importance weights degenerate");
    assert_eq!(with_feature.target.tail_share, fit.target.tail_share);
    assert_no_value(
        &fit_csv(log.replace("-1,", "0,"), 0.99).unwrap(),
        "every reward in the log is 0",
    );
    // Where episodes terminate, the target policy might reach a goal that pays.
    assert_no_value(
        &fit_csv(
            log.replace("-1,", "0,").replace("truncated", "terminated"),
            0.99,
        )
        .unwrap(),
        "every reward in the log is 0",
    );
    assert_no_value(
        &fit_on_policy("state,next_state,reward,truncated\na,b,0,1\na,b,0,1\n", 0.9),
        "nothing bounds",
    );
}

/// The first action decides the reward two steps later, and the label in between hides it.
#[test]
fn detects_labels_that_are_not_markov_states() {
    let mut rng = make_rng(0);
    let make_episode = |_| {
        let (action, probability) = if rng.random() { (1, 0.9) } else { (0, 0.1) };
        format!("a,{action},0,0,0.5,{probability}\nb,0,0,0,1,1\nc,0,{action},1,1,1\n")
    };
    let log = format!(
        "state,action,reward,terminated,behaviour_prob,target_prob\n{}",
        (0..2000).map(make_episode).collect::<String>()
    );
    assert_eq!(
        fit_csv(&log, 1.0).unwrap().estimator,
        Estimator::DoublyRobust
    );
    let fit = fit_with(log, &assume_markov(Options::new(1.0)));
    assert_covers(&fit.target, 0.9);
    assert_covers(&fit.fixed_point, 0.5);
    assert_eq!(
        (fit.estimator, fit.diagnostics.warnings),
        (
            Estimator::DoublyRobust,
            vec![Warning::NoMarkovEstimate {
                reason: Reason::History
            }]
        )
    );
}

/// One label pays 1 for the first 20 steps of each episode and then nothing, which the time limit's tail would hide.
#[test]
fn detects_coarse_labels_beside_a_large_tail() {
    let mut rng = make_rng(0);
    let rows: String = (0..8_000)
        .map(|row| {
            format!(
                "a,a,{},{}\n",
                u8::from(row % 40 < 20 && rng.random_bool(0.9)),
                row % 40 == 39
            )
        })
        .collect();
    let fit = fit_markov_on_policy(format!("state,next_state,reward,truncated\n{rows}"), 0.97);
    assert_no_value(&fit, "do not hold the whole state");
}

#[test]
fn solves_for_action_values_without_behaviour_probabilities() {
    let log = format!(
        "state,action,reward,terminated\n{}",
        "a,x,0,0\nb,x,4,1\na,x,2,0\nb,y,8,1\na,y,1,1\n".repeat(30)
    );
    let policy = "state,action,probability\na,x,0.5\na,y,0.5\nb,x,0.75\nb,y,0.25\n";
    let fit = fit_with(&log, &make_markov_table_options(policy, 0.5));
    assert_value(&fit.target, 0.5 * (1.0 + 0.5 * 5.0) + 0.5);
    assert_value(&fit.behaviour, 3.0);
    assert_eq!(
        (fit.estimator, fit.diagnostics.rho_mean),
        (Estimator::Tabular, None)
    );

    let uncovered = fit_with(
        &log,
        &make_markov_table_options(&policy.replace("b,y", "b,z"), 0.5),
    );
    assert_eq!(
        (
            uncovered.target.tail_share,
            uncovered.diagnostics.uncovered.unwrap().states
        ),
        (Some(0.0625), vec!["b".to_owned()])
    );
    for z_value in [0.0, 16.0] {
        assert_covers(
            &uncovered.target,
            0.5 * (1.0 + 0.5 * (3.0 + 0.25 * z_value)) + 0.5,
        );
    }
    assert_no_value(
        &fit_with(
            &log,
            &make_markov_table_options(&policy.replace("a,y", "a,z"), 0.5),
        ),
        "or their next states: `a`",
    );
    let options = Options {
        estimator: EstimatorChoice::DoublyRobust,
        ..make_markov_table_options(policy, 0.5)
    };
    assert_error(
        gtd_fit::fit(log.as_bytes(), &options),
        &["needs the behaviour policy's probabilities"],
    );
}

/// The logger never steps off the cliff, so no logged reward shows that doing so costs 100.
#[test]
fn refuses_action_values_that_rest_on_avoided_actions() {
    let log = format!(
        "state,action,reward,terminated\n{}",
        "edge,walk,-1,1\nedge,run,-2,1\n".repeat(200)
    );
    let options = make_markov_table_options(
        "state,action,probability\nedge,walk,0.95\nedge,fall,0.05\n",
        0.9,
    );
    assert_no_value(
        &fit_with(&log, &options),
        "5.0% of the value rests on actions that the behaviour policy avoids",
    );
    assert_covers(
        &fit_with(
            &log,
            &Options {
                value_range: Some([-100.0, 0.0]),
                ..options
            },
        )
        .target,
        -5.95,
    );
}

/// Action 0 pays 1 and action 1 pays 3 in each of two steps. The target takes action 1 with probability ¾.
#[test]
fn gives_action_features_only_a_fixed_point() {
    let mut log = String::from(
        "phi_a,phi_b,phi_first,target_phi_a,target_phi_b,target_phi_first,reward,terminated\n",
    );
    for row in 0..400 {
        let (action, is_first) = (u8::from(row % 5 < 2), 1 - row % 2);
        log += &format!(
            "{},{action},{is_first},0.25,0.75,{is_first},{},{}\n",
            1 - action,
            1 + 2 * action,
            row % 2
        );
    }
    let fit = fit_csv(&log, 0.5).unwrap();
    assert_no_value(&fit, "only their fixed point");
    assert_value(&fit.fixed_point, 1.5 * 2.5);
    assert_value(&fit.behaviour, 1.5 * 1.8);
    assert_value(
        &fit_with(
            log,
            &Options {
                estimator: EstimatorChoice::FixedPoint,
                ..Options::new(0.5)
            },
        )
        .target,
        3.75,
    );
}

/// The chain alternates between a reward of 0 and of 1, so the mean value is ½/(1 − γ). Its windows are thinned.
#[test]
fn averages_one_long_periodic_trajectory_over_all_its_states() {
    let rows: String = (0..200_000).map(|row| format!("{}\n", row % 2)).collect();
    let make_options = |gamma| Options {
        continuing: true,
        ..make_on_policy_options(gamma)
    };
    let fit = fit_with(
        format!("reward\n{rows}"),
        &Options {
            horizon: Some(401),
            ..make_options(1.0)
        },
    );
    assert!(
        (fit.target.value.unwrap() - 200.5).abs() < 0.3,
        "{:?}",
        fit.target
    );
    let fit = fit_with(format!("reward\n{rows}"), &make_options(0.98));
    assert_covers(&fit.target, 25.0);
    assert!(
        (fit.target.value.unwrap() - 25.0).abs() < 0.01
            && (fit.mean_return.unwrap() - 25.0).abs() < 0.01
    );
}

/// The manual's tables of checks must keep up with the reasons.
#[test]
fn the_manual_explains_every_code() {
    let source = include_str!("../../src/reason.rs");
    let manual = include_str!("../../../../docs/checks.md");
    let codes: Vec<_> = source
        .lines()
        .filter_map(|line| line.split_once(" => \"")?.1.strip_suffix("\","))
        .collect();
    let missing: Vec<_> = codes
        .iter()
        .filter(|code| !manual.contains(&format!("`{code}`")))
        .collect();
    assert!(codes.len() > 40 && missing.is_empty(), "{missing:?}");
}
