//! Each way of solving a log's equations, against what is known of the solution.

use std::fmt::Write;

use gtd_fit::{Basis, Error, EstimatorChoice, Options, Reason};
use gtd_testkit::{dot, is_close};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use crate::{
    assert_covers, assert_value, fit_csv, fit_on_policy, fit_with, list_weights,
    make_on_policy_options, make_rng, sample_csv,
};

pub struct Row {
    pub phi: Vec<f64>,
    pub reward: f64,
    pub next_phi: Vec<f64>,
    pub is_terminated: bool,
    pub rho: f64,
}

/// Episodes whose states are independent draws.
fn sample_rows(
    count: usize,
    mut sample_state: impl FnMut(&mut ChaCha8Rng) -> Vec<f64>,
) -> Vec<Row> {
    let mut rng = make_rng(1);
    let mut state = sample_state(&mut rng);
    let sample_row = |_| {
        let phi = std::mem::replace(&mut state, sample_state(&mut rng));
        Row {
            phi,
            reward: rng.random(),
            next_phi: state.clone(),
            is_terminated: rng.random_bool(0.2),
            rho: rng.random_range(0.0..2.0),
        }
    };
    (0..count).map(sample_row).collect()
}

pub fn sample_dense_rows(count: usize) -> Vec<Row> {
    sample_rows(count, |rng| {
        vec![1.0, rng.random(), rng.random(), rng.random()]
    })
}

pub fn write_rows(rows: &[Row], map_features: impl Fn(&[f64]) -> Vec<f64>) -> String {
    let list_names = |prefix| {
        (0..map_features(&rows[0].phi).len())
            .map(|j| format!(",{prefix}_{j}"))
            .collect::<String>()
    };
    let mut log = format!(
        "reward,terminated,rho{}{}\n",
        list_names("phi"),
        list_names("next_phi")
    );
    for Row {
        phi,
        reward,
        next_phi,
        is_terminated,
        rho,
    } in rows
    {
        write!(log, "{reward},{is_terminated},{rho}").unwrap();
        for feature in map_features(phi).into_iter().chain(map_features(next_phi)) {
            if feature == 0.0 {
                log.push_str(",0")
            } else {
                write!(log, ",{feature}").unwrap()
            }
        }
        log.push('\n');
    }
    log
}

/// Features of which `active_count` random ones are 1.
fn sample_binary_rows(row_count: usize, width: usize, active_count: usize) -> Vec<Row> {
    sample_rows(row_count, |rng| {
        let mut phi = vec![0.0; width];
        (0..active_count).for_each(|_| phi[rng.random_range(0..width)] = 1.0);
        phi
    })
}

/// The mean TD update at the fitted weights is zero. The long log goes through the temporary file.
#[test]
fn weights_solve_the_logs_own_equations() {
    for (rows, gamma) in [
        (sample_dense_rows(700_000), 0.9),
        (sample_binary_rows(3_000, 300, 100), 0.9),
        (sample_binary_rows(8_000, 400, 1), 0.9),
        (sample_binary_rows(12_000, 2_100, 3), 0.5),
        (sample_binary_rows(8_000, 2_001, 110), 0.1),
    ] {
        let theta = list_weights(&fit_csv(write_rows(&rows, <[_]>::to_vec), gamma).unwrap());
        let (mut b, mut a_theta) = (vec![0.0; theta.len()], vec![0.0; theta.len()]);
        for Row {
            phi,
            reward,
            next_phi,
            is_terminated,
            rho,
        } in &rows
        {
            let difference = dot(phi, &theta)
                - if *is_terminated {
                    0.0
                } else {
                    gamma * dot(next_phi, &theta)
                };
            for (j, x) in phi.iter().enumerate() {
                (b[j], a_theta[j]) = (b[j] + rho * reward * x, a_theta[j] + rho * difference * x);
            }
        }
        assert!(
            theta.len() == rows[0].phi.len() && is_close(&a_theta, &b, 1e-10),
            "{} features",
            theta.len()
        );
    }
}

fn list_intervals(fit: &gtd_fit::Fit) -> Vec<f64> {
    [&fit.target, &fit.difference, &fit.fixed_point]
        .map(|estimate| estimate.interval.unwrap())
        .concat()
}

#[test]
fn scaled_shifted_repeated_and_empty_columns_change_nothing() {
    let rows = sample_dense_rows(2000);
    let summarise = |map_features: fn(&[f64]) -> Vec<f64>| {
        let fit = fit_csv(write_rows(&rows, map_features), 0.9).unwrap();
        assert_eq!(fit.diagnostics.rank, Some(4));
        list_intervals(&fit)
    };
    let expected = summarise(<[_]>::to_vec);
    assert!(is_close(
        &summarise(|x| vec![x[0], 1e9 * x[1], 1e-9 * x[2], 1e6 + x[3]]),
        &expected,
        1e-9
    ));
    assert!(is_close(
        &summarise(|x| [x, &[x[1], 0.0, x[2] - x[3]]].concat()),
        &expected,
        1e-9
    ));
}

#[test]
fn keeps_or_names_a_feature_that_is_lost_in_its_offset() {
    let rows = sample_dense_rows(2000);
    let make_log = |offset: f64, degree| {
        write_rows(&rows, |x| {
            (0..=degree)
                .map(|power| (offset + 200.0 * x[1]).powi(power))
                .collect()
        })
    };
    let [centred, raw] =
        [-100.0, 101_300.0].map(|offset| fit_csv(make_log(offset, 2), 0.9).unwrap());
    assert!(
        raw.diagnostics.rank == Some(3)
            && is_close(&list_intervals(&raw), &list_intervals(&centred), 1e-6)
    );
    let predict = |fit, p: f64| dot(&list_weights(fit), &[1.0, p, p * p]);
    assert!((predict(&raw, 101_450.0) - predict(&centred, 50.0)).abs() < 1e-5);
    let quartic = fit_csv(make_log(101_300.0, 4), 0.9).unwrap();
    assert!(
        matches!(quartic.fixed_point.reason, Some(Reason::FlatFeature { .. }))
            && quartic.target.value.is_some()
    );
}

#[test]
fn labels_give_the_fixed_point_of_one_hot_features() {
    let numeric = sample_csv("random-walk-inverted", 400);
    let options = Options {
        estimator: EstimatorChoice::FixedPoint,
        ..Options::new(1.0)
    };
    let [features, labels] =
        [numeric.clone(), numeric.replace("phi_", "x")].map(|log| fit_with(log, &options));
    assert!(labels.is_labelled && !features.is_labelled);
    assert!(is_close(
        &list_intervals(&labels),
        &list_intervals(&features),
        1e-9
    ));
}

/// The target policy earns 0.9 in each of 1,900 contexts, which have about three rows each.
#[test]
fn padding_one_hot_features_past_the_dense_limit_changes_nothing() {
    let mut rows = sample_binary_rows(6_000, 1_900, 1);
    for row in &mut rows {
        (row.reward, row.rho, row.is_terminated) = if row.reward < 0.5 {
            (1.0, 1.8, true)
        } else {
            (0.0, 0.2, true)
        };
    }
    let [narrow, wide] = [100, 101].map(|padding| {
        fit_csv(
            write_rows(&rows, |x| [x, &vec![0.0; padding]].concat()),
            0.0,
        )
        .unwrap()
    });
    assert_covers(&wide.target, 0.9);
    assert!(is_close(
        &wide.target.interval.unwrap(),
        &narrow.target.interval.unwrap(),
        1e-9
    ));
    assert_eq!(
        [wide.fixed_point.reason, narrow.fixed_point.reason],
        [const { Some(Reason::HighLeverage) }; 2]
    );
}

/// The values of `state_count` labels with these transitions, whose rewards are V(s) − γV(s′) for V = sin.
fn check_label_values(
    state_count: i32,
    transitions: impl Iterator<Item = (i32, i32)>,
    gamma: f64,
    tolerance: f64,
) {
    let get_value = |state: i32| {
        if (0..state_count).contains(&state) {
            f64::from(state).sin()
        } else {
            0.0
        }
    };
    let mut log = String::from("state,next_state,reward,terminated,truncated\n");
    for (state, next) in transitions {
        let (reward, is_terminated) = (
            get_value(state) - gamma * get_value(next),
            !(0..state_count).contains(&next),
        );
        writeln!(
            log,
            "{state},{next},{reward},{is_terminated},{}",
            !is_terminated
        )
        .unwrap();
    }
    assert!(is_close(
        &list_weights(&fit_on_policy(&log, gamma)),
        &(0..state_count).map(get_value).collect::<Vec<_>>(),
        tolerance
    ));
}

/// Plain iteration would need 10⁹ sweeps.
#[test]
fn solves_corridor_with_50_000_states() {
    check_label_values(
        50_000,
        (0..50_000).flat_map(|state| [(state, state - 1), (state, state + 1)]),
        1.0,
        1e-7,
    );
}

#[test]
fn solves_random_graph_with_50_000_states() {
    let mut rng = make_rng(2);
    check_label_values(
        50_000,
        (0..150_000).map(|row| (row % 50_000, rng.random_range(0..50_000))),
        0.999,
        1e-9,
    );
}

#[test]
fn solves_slowly_mixing_chains_whose_labels_appear_in_any_order() {
    let list_steps =
        |count: i32| (0..2 * count).map(move |row| (row * 7919 % count, 1 + row / count));
    check_label_values(
        2_000,
        list_steps(2_000).map(|(state, step)| (state, state + step)),
        1.0,
        1e-9,
    );
    check_label_values(
        10_000,
        list_steps(10_000).map(|(state, step)| (state, (state + step) % 10_000)),
        0.999,
        1e-9,
    );
}

#[test]
fn results_do_not_depend_on_the_threads() {
    let log = write_rows(&sample_dense_rows(100_000), <[_]>::to_vec);
    let [one, four] = [1, 4].map(|thread_count| {
        gtd_testkit::run_on_threads(thread_count, || fit_csv(&log, 0.9).unwrap())
    });
    assert_eq!((one.target, one.theta), (four.target, four.theta));
}

/// The reward is 2 + 3u²v + cos(π(u + 2v)) or a part of that, for u and v that are scaled to each basis's range.
#[test]
fn a_basis_represents_its_own_terms_exactly() {
    let grid = (0..400).map(|index| (f64::from(index % 20) / 19.0, f64::from(index / 20) / 19.0));
    type Term = fn(f64, f64) -> f64;
    let cases: [(Basis, usize, &str, Term); 3] = [
        (Basis::Linear, 3, "phi_v", |_, v| 2.0 * v - 1.0),
        (Basis::Polynomial(3), 10, "phi_u^2 * phi_v", |u, v| {
            (2.0 * u - 1.0).powi(2) * (2.0 * v - 1.0)
        }),
        (Basis::Fourier(2), 9, "cos(pi (phi_u + 2 phi_v))", |u, v| {
            (std::f64::consts::PI * (u + 2.0 * v)).cos()
        }),
    ];
    for (basis, feature_count, name, term) in cases {
        let rows: String = grid
            .clone()
            .map(|(u, v)| {
                format!(
                    "{},7,{},{}\n",
                    50.0 + 10.0 * u,
                    v / 8.0,
                    2.0 + 3.0 * term(u, v)
                )
            })
            .collect();
        let fit = fit_with(
            format!("phi_u,phi_bias,phi_v,reward\n{rows}"),
            &Options {
                basis: Some(basis),
                ..make_on_policy_options(0.0)
            },
        );
        let expected: Vec<_> = fit
            .features
            .iter()
            .map(|feature| {
                2.0 * f64::from(feature == "constant") + 3.0 * f64::from(feature == name)
            })
            .collect();
        assert!(
            fit.features.len() == feature_count && is_close(&list_weights(&fit), &expected, 1e-9),
            "{:?}",
            fit.features
        );
        assert_value(&fit.target, fit.mean_return.unwrap());
    }
    let log = write_rows(&sample_binary_rows(500, 40, 5), <[_]>::to_vec);
    let result = gtd_fit::fit(
        log.as_bytes(),
        &Options {
            basis: Some(Basis::Fourier(u32::MAX)),
            ..Options::new(0.9)
        },
    );
    assert!(matches!(
        result,
        Err(Error::BasisTooLarge {
            column_count: 40,
            ..
        })
    ));
}
