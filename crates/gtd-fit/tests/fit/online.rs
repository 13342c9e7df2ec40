//! One pass of a learner, against a plain loop.

use gtd_core::Rule;
use gtd_fit::{Algorithm, Estimator, Online, Options, Reason};
use gtd_testkit::{ReferenceLearner, ReferenceTransition, is_close};

use crate::solvers::{sample_dense_rows, write_rows};
use crate::{assert_error, fit_csv, fit_with, list_weights, sample_csv};

fn make_options(gamma: f64, online: Online) -> Options {
    Options {
        online: Some(online),
        ..Options::new(gamma)
    }
}

#[test]
fn every_rule_follows_the_plain_loop() {
    let (rows, initial_theta) = (sample_dense_rows(3000), [0.1, -0.2, 0.3, 0.0]);
    let log = write_rows(&rows, <[_]>::to_vec);
    let with_probabilities = log
        .replace('\n', ",0.4\n")
        .replacen(",0.4\n", ",behaviour_prob\n", 1);
    for algorithm in Algorithm::ALL {
        let lambda = if algorithm.allows_traces() { 0.6 } else { 0.0 };
        let mut reference = ReferenceLearner::new(&algorithm.to_string(), lambda, &initial_theta);
        for row in &rows {
            let (phi, next_phi, discount) = (
                &*row.phi,
                &*row.next_phi,
                if row.is_terminated { 0.0 } else { 0.8 },
            );
            let transition = ReferenceTransition {
                phi,
                reward: row.reward,
                next_phi,
                discount,
                rho: row.rho,
                behaviour_probability: 0.4,
            };
            reference.step(transition, 0.002, 0.004);
        }
        let online = Online {
            eta: 2.0,
            lambda,
            initial_theta: Some(initial_theta.into()),
            ..Online::new(algorithm, 0.002)
        };
        let fit = fit_with(&with_probabilities, &make_options(0.8, online.clone()));
        assert!(
            is_close(&list_weights(&fit), &reference.theta, 1e-12),
            "{algorithm}"
        );
        assert_eq!(
            (fit.estimator, fit.fixed_point),
            (Estimator::Online, fit_csv(&log, 0.8).unwrap().fixed_point)
        );
        if algorithm.needs_probabilities() {
            assert_error(
                gtd_fit::fit(log.as_bytes(), &make_options(0.8, online)),
                &["`behaviour_prob`"],
            );
        }
    }
}

#[test]
fn reports_divergence() {
    let diverged = fit_with(
        sample_csv("collision", 300),
        &make_options(0.9, Online::new(Algorithm::Td, 100.0)),
    );
    assert!(
        diverged.theta.is_none()
            && diverged
                .target
                .reason
                .unwrap()
                .to_string()
                .contains("diverged")
    );
    let (logging, mut log) = (
        gtd_sim::Logging {
            steps: Some(3000),
            ..Default::default()
        },
        Vec::new(),
    );
    logging
        .write(&gtd_sim::Problem::load("baird").unwrap(), &mut log)
        .unwrap();
    let growing = fit_with(
        log,
        &make_options(
            0.99,
            Online {
                initial_theta: Some(vec![1.0; 8]),
                ..Online::new(Algorithm::Td, 0.1)
            },
        ),
    );
    assert!(
        growing.target.value.is_none()
            && matches!(growing.target.reason, Some(Reason::Diverging { .. }))
    );
}

/// With α = 1 and γ = 1, TD sets a state's value to the reward plus the next state's.
#[test]
fn follows_interleaved_rows_as_logged_unless_there_are_traces() {
    let log =
        "episode,state,next_state,reward,terminated,rho\nx,a,b,0,0,1\ny,b,,4,1,1\nx,b,,2,1,1\n";
    let learn = |lambda| {
        list_weights(&fit_with(
            log,
            &make_options(
                1.0,
                Online {
                    lambda,
                    ..Online::new(Algorithm::Td, 1.0)
                },
            ),
        ))
    };
    assert_eq!((learn(0.0), learn(0.5)), (vec![0.0, 2.0], vec![1.0, 4.0]));
}
