//! The fitted estimate, against closed forms and rollouts.

use std::sync::Arc;

use gtd_fit::{Candidate, Conclusion, Estimator, Fit, Options, Ratios, Units};
use rand::RngExt;

use crate::environments::{CartPole, Rng, Trial, draw_flag, draw_normal};
use crate::table::Table;
use crate::{assert_covers, assert_error, assert_no_value, assume_markov, make_rng};

const GAMMA: f64 = 0.8;

/// A point on a line moves to half its position, plus a push and noise, and is paid its new position. This is the value
/// of a mean push of 1, from a mean position of 0.
const VALUE_PER_PUSH: f64 = 1.0 / ((1.0 - GAMMA) * (1.0 - 0.5 * GAMMA));

#[derive(Clone, Copy)]
struct Line {
    episode_count: u32,
    length: u32,
    seed: u64,
}

const LINE: Line = Line {
    episode_count: 200,
    length: 20,
    seed: 0,
};

impl Line {
    /// A log with a column for each `HEADER=MEANING` or `MEANING`. The push is −1 or 1 at random, or is normal if the
    /// log has `action_0`. A `state` label of 1, which lasts for the episode, doubles the push.
    fn sample(self, columns: &str) -> Table {
        let columns: Vec<_> = columns
            .split(',')
            .map(|column| column.split_once('=').unwrap_or((column, column)))
            .collect();
        let has_meaning = |meaning| columns.iter().any(|&(_, own)| own == meaning);
        let headers: Vec<_> = columns.iter().map(|&(header, _)| header).collect();
        let mut table = Table::new(&format!("phi_0,reward,truncated,{}", headers.join(",")));
        let mut rng = make_rng(self.seed);
        for episode in 0..self.episode_count {
            let label = if has_meaning("state") {
                f64::from(episode % 2)
            } else {
                0.0
            };
            let mut position = draw_normal(&mut rng);
            for step in 1..=self.length {
                let action = draw_flag(&mut rng, 0.5);
                let push = if has_meaning("action_0") {
                    draw_normal(&mut rng)
                } else {
                    2.0 * action - 1.0
                };
                let next_position =
                    0.5 * position + (1.0 + label) * push + 0.5 * draw_normal(&mut rng);
                let mut row = vec![position, next_position, f64::from(step == self.length)];
                row.extend(columns.iter().map(|&(_, meaning)| match meaning {
                    "next_phi_0" => next_position,
                    "position" => position,
                    "action" => action,
                    "action_0" => push,
                    "rho" => 2.0 * action,
                    "state" => label,
                    "cluster" => f64::from(episode / 4),
                    "coin" => draw_flag(&mut rng, 0.5),
                    "noise" => draw_normal(&mut rng),
                    constant => constant.parse().unwrap(),
                }));
                table.push_row(&row);
                position = next_position;
            }
        }
        table
    }

    fn fit(self, columns: &str) -> Fit {
        self.sample(columns).fit(&make_options()).unwrap()
    }
}

fn make_options() -> Options {
    assume_markov(Options::new(GAMMA))
}

fn with_candidates(candidates: impl IntoIterator<Item = Candidate>) -> Options {
    Options {
        ratios: Ratios::Candidates(candidates.into_iter().collect()),
        ..make_options()
    }
}

fn make_function(
    name: &str,
    evaluate_row: impl Fn(&[f64]) -> Vec<f64> + Send + Sync + 'static,
) -> Candidate {
    let function = move |observations: &[f64], width: usize| {
        Ok(observations.chunks(width).flat_map(&evaluate_row).collect())
    };
    Candidate::Function {
        name: name.into(),
        function: Arc::new(function),
    }
}

#[track_caller]
fn assert_fitted(fit: &Fit, expected: f64, max_width: f64) {
    assert_covers(&fit.target, expected);
    let is_about_fixed_point =
        |warning: &gtd_fit::Warning| warning.to_string().contains("fixed point");
    assert!(!fit.diagnostics.warnings.iter().any(is_about_fixed_point));
    let [low, high] = fit.target.interval.unwrap();
    assert!(
        fit.estimator == Estimator::Fitted && high - low < max_width,
        "{:?}",
        fit.target
    );
}

#[test]
fn covers_the_value_in_every_form() {
    for (columns, push, max_width) in [
        ("rho", 1.0, 2.0),
        ("next_phi_0,action,target_action=1", 1.0, 2.0),
        ("action,target_probs_0=0.75,target_probs_1=0.25", -0.5, 1.0),
        ("action_0,target_action_0=0.5", 0.5, 3.0),
    ] {
        let fits: Vec<_> = (0..20)
            .map(|seed| Line { seed, ..LINE }.fit(columns))
            .collect();
        let is_covered = |fit: &&Fit| {
            let is_narrow_cover = |[low, high]: [f64; 2]| {
                (low..high).contains(&(push * VALUE_PER_PUSH)) && high - low < max_width
            };
            fit.estimator == Estimator::Fitted && fit.target.interval.is_some_and(is_narrow_cover)
        };
        assert!(
            fits.iter().filter(is_covered).count() >= 18,
            "{columns}: {:?}",
            fits[0].target
        );
    }
}

#[test]
fn needs_the_markov_assumption() {
    for columns in [
        "rho",
        "action,target_action=1",
        "action_0,target_action_0=0.5",
    ] {
        let fit = LINE.sample(columns).fit(&Options::new(GAMMA)).unwrap();
        assert_no_value(&fit, "the state columns hold the whole state");
    }
}

#[test]
fn gives_the_undiscounted_return_over_a_horizon() {
    let options = Options {
        horizon: Some(6),
        ..assume_markov(Options::new(1.0))
    };
    let expected: f64 = (1..=6).map(|step| 2.0 * (1.0 - 0.5_f64.powi(step))).sum();
    for line in [
        Line {
            episode_count: 800,
            length: 8,
            ..LINE
        },
        Line {
            episode_count: 1,
            length: 6000,
            ..LINE
        },
    ] {
        assert_fitted(
            &line.sample("action,target_action=1").fit(&options).unwrap(),
            expected,
            2.0,
        );
    }
}

#[test]
fn takes_blocks_or_clusters_as_the_units() {
    let trajectory = Line {
        episode_count: 1,
        length: 10_000,
        ..LINE
    }
    .fit("action,target_action=1");
    let clusters = LINE.fit("action,target_action=1,cluster");
    assert_fitted(&trajectory, VALUE_PER_PUSH, 1.0);
    assert_fitted(&clusters, VALUE_PER_PUSH, 2.0);
    assert_eq!(
        [trajectory.units, clusters.units],
        [Units::Blocks, Units::Clusters]
    );
}

#[test]
fn uses_a_label_beside_the_numeric_columns() {
    assert_fitted(
        &LINE.fit("action,target_action=1,state"),
        1.5 * VALUE_PER_PUSH,
        3.0,
    );
}

#[test]
fn ignores_constant_and_repeated_columns_and_accepts_binary_ones() {
    let expected = LINE.fit("rho").target.interval.unwrap();
    let copies: String = (3..200)
        .map(|index| format!(",phi_{index}=position"))
        .collect();
    let actual = LINE
        .fit(&format!("rho,phi_1=7,phi_2=0{copies}"))
        .target
        .interval
        .unwrap();
    assert!(
        gtd_testkit::is_close(&actual, &expected, 1e-6),
        "{actual:?}, not {expected:?}"
    );
    assert_fitted(&LINE.fit("rho,phi_1=coin"), VALUE_PER_PUSH, 2.0);
}

#[test]
fn gives_a_reason_outside_its_limits() {
    let get_code = |fit: Fit| fit.target.reason.map(|reason| reason.get_code());
    let noise: String = (1..200)
        .map(|index| format!(",phi_{index}=noise"))
        .collect();
    assert_eq!(
        get_code(LINE.fit(&format!("rho{noise}"))),
        Some("too_many_columns")
    );
    assert_eq!(
        get_code(Line { length: 2, ..LINE }.fit("action,target_action=1")),
        Some("too_few_rows")
    );
    let few_episodes = Line {
        episode_count: 5,
        length: 500,
        ..LINE
    };
    assert_eq!(
        get_code(few_episodes.fit("action,target_action=1")),
        Some("unchecked_approximation")
    );
    let probabilities: String = (0..100)
        .map(|action| format!(",target_probs_{action}=0.01"))
        .collect();
    assert_eq!(
        get_code(LINE.fit(&format!("action{probabilities}"))),
        Some("too_many_categories")
    );
}

#[test]
fn refuses_a_target_that_leaves_the_log() {
    assert_no_value(
        &LINE.fit("action,target_action=2"),
        "goes where the log did not",
    );
    assert_no_value(
        &LINE.fit("action_0,target_action_0=8"),
        "goes where the log did not",
    );
}

#[test]
fn refuses_a_target_that_changes_an_action_which_the_log_never_varies() {
    for columns in [
        "action_1=0,target_action_1=3",
        "action_1=position,target_action_1=0",
    ] {
        let fit = LINE.fit(&format!("action_0,target_action_0=0.5,{columns}"));
        assert_eq!(
            fit.target.reason.map(|reason| reason.get_code()),
            Some("unvaried_actions")
        );
    }
    let fit = LINE.fit("action_0,target_action_0=0.5,action_1=position,target_action_1=position");
    assert_fitted(&fit, 0.5 * VALUE_PER_PUSH, 2.0);
}

/// 200 episodes of 20 independent states, uniform in a cube. `draw_cells` gets the first coordinate.
fn sample_cube(headers: &str, draw_cells: impl Fn(&mut Rng, f64) -> [f64; 4]) -> Table {
    let mut table = Table::new(&format!("phi_0,phi_1,phi_2,phi_3,truncated,{headers}"));
    let mut rng = make_rng(0);
    for index in 0..4000 {
        let mut row: Vec<f64> = (0..4).map(|_| rng.random_range(-1.0..1.0)).collect();
        let cells = draw_cells(&mut rng, row[0]);
        row.push(f64::from(index % 20 == 19));
        row.extend(cells);
        table.push_row(&row);
    }
    table
}

#[test]
fn allows_for_a_peak_of_the_reward_at_the_targets_action() {
    let table = sample_cube(
        "reward,action_0,target_action_0,terminated",
        |rng, position| {
            let action = draw_normal(rng);
            let reward = 0.2 * draw_normal(rng) - (action - position).abs();
            [reward, action, position, 0.0]
        },
    );
    assert_fitted(&table.fit(&make_options()).unwrap(), 0.0, 4.0);
}

#[test]
fn uses_the_ratios_where_the_behaviour_policy_follows_what_the_features_miss() {
    let table = sample_cube(
        "reward,action,behaviour_prob,target_action",
        |rng, position| {
            let is_in_stripe = f64::from((12.0 * position).sin() > 0.0);
            let probability = 0.2 + 0.6 * is_in_stripe;
            let action = draw_flag(rng, probability);
            let logged_probability = if action == 1.0 {
                probability
            } else {
                1.0 - probability
            };
            [is_in_stripe, action, logged_probability, 1.0]
        },
    );
    assert_covers(
        &table.fit(&make_options()).unwrap().target,
        0.5 / (1.0 - GAMMA),
    );
}

#[test]
fn gives_the_same_bits_on_any_number_of_threads() {
    let table = Line {
        episode_count: 600,
        ..LINE
    }
    .sample("action,target_action=1");
    let [one, three] = [1, 3]
        .map(|count| gtd_testkit::run_on_threads(count, || table.fit(&make_options()).unwrap()));
    assert_eq!(
        (one.target, one.fitted, one.checks),
        (three.target, three.fitted, three.checks)
    );
}

#[test]
fn tells_similar_candidates_apart_by_their_paired_difference() {
    let candidates = [0.8, 0.81]
        .map(|right| make_function(&right.to_string(), move |_| vec![1.0 - right, right]));
    let fit = LINE
        .sample("next_phi_0,action")
        .fit(&with_candidates(candidates))
        .unwrap();
    let [best, other] = &fit.policies[..] else {
        panic!("expected two candidates")
    };
    assert!(best.name == "0.81" && other.conclusion_against_best == Conclusion::Worse);
    assert_covers(&other.difference_from_best, -0.02 * VALUE_PER_PUSH);
    assert!(other.estimate.interval.unwrap()[1] > best.estimate.value.unwrap());
}

#[test]
fn gives_a_function_and_a_column_the_same_result() {
    let table = LINE.sample("action,always=1");
    let candidates = [
        make_function("function", |_| vec![1.0]),
        Candidate::ActionColumn("always".into()),
    ];
    let fit = table.fit(&with_candidates(candidates)).unwrap();
    assert_eq!(fit.policies[0].estimate, fit.policies[1].estimate);
    assert_fitted(&fit, VALUE_PER_PUSH, 2.0);
}

#[test]
fn gives_a_function_its_columns_in_the_order_of_their_numbers() {
    let table = LINE.sample("action,phi_10=0,phi_2=1");
    let candidates = [make_function("function", |observation| {
        vec![observation[1]]
    })];
    assert_fitted(
        &table.fit(&with_candidates(candidates)).unwrap(),
        VALUE_PER_PUSH,
        2.0,
    );
}

#[test]
fn names_the_fault_of_a_targets_actions() {
    let fit_columns = |columns| LINE.sample(columns).fit(&make_options());
    assert_error(
        fit_columns("action,target_probs_0=0.5,target_probs_1=0.3"),
        &["row 1", "sum to 0.8"],
    );
    assert_error(
        fit_columns("action=2,target_probs_0=0.5,target_probs_1=0.5"),
        &["row 1", "numbered from 0"],
    );
    assert_error(
        fit_columns("action_0,action_1=0,target_action_0=1"),
        &["`action_1`", "`target_action_1`"],
    );
    assert_error(
        fit_columns("action,rho,target_action=0"),
        &["disagrees with its ratio"],
    );
    let mislabelled = LINE.sample("action=action_0,target_action=0.5");
    let mut options = make_options();
    for setting in mislabelled
        .fit(&options)
        .unwrap_err()
        .list_remedies()
        .remove(0)
    {
        let gtd_fit::Setting::Column { name, header } = setting else {
            panic!("expected a column mapping")
        };
        options.columns.push((name, header));
    }
    assert_fitted(
        &mislabelled.fit(&options).unwrap(),
        0.5 * VALUE_PER_PUSH,
        2.0,
    );
}

/// The log omits the fatigue that each prompt adds.
#[test]
fn refuses_columns_that_hide_part_of_the_state() {
    let mut rng = make_rng(0);
    let mut table = Table::new("phi_activity,phi_mood,action,target_action,reward,truncated");
    for _ in 0..60 {
        let mut trial = Trial::reset(&mut rng);
        for step in 1..=150 {
            let [activity, _, mood] = trial.0;
            let action = draw_flag(&mut rng, 0.5);
            table.push_row(&[
                activity,
                mood,
                action,
                1.0,
                trial.step(&mut rng, action),
                f64::from(step == 150),
            ]);
        }
    }
    assert_no_value(
        &table.fit(&assume_markov(Options::new(0.95))).unwrap(),
        "do not hold the whole state",
    );
}

/// Runs an episode, and gives `visit` each state, its action and whether that terminates.
fn run_cart_pole(
    rng: &mut Rng,
    choose: impl Fn(&mut Rng, &[f64]) -> bool,
    mut visit: impl FnMut(&[f64], bool, bool),
) {
    let mut pole = CartPole::reset(rng);
    loop {
        let state = pole.0;
        let action = choose(rng, &state);
        let is_terminated = pole.step(action);
        visit(&state, action, is_terminated);
        if is_terminated {
            return;
        }
    }
}

#[test]
fn agrees_with_rollouts_on_cart_pole() {
    let mut rng = make_rng(0);
    let mut table = Table::new("phi_0,phi_1,phi_2,phi_3,action,reward,terminated");
    let explore =
        |rng: &mut Rng, state: &[f64]| (state[2] + 0.5 * state[3] > 0.0) != rng.random_bool(0.35);
    let mut truth = 0.0;
    for _ in 0..300 {
        run_cart_pole(&mut rng, explore, |state, action, is_terminated| {
            table.push_row(&[state, &[f64::from(action), 1.0, f64::from(is_terminated)]].concat());
        });
        let mut discount = 1.0 / 300.0;
        run_cart_pole(
            &mut rng,
            |_, state| state[2] > 0.0,
            |_, _, _| {
                truth += discount;
                discount *= 0.98;
            },
        );
    }
    let options = Options {
        gamma: 0.98,
        ..with_candidates([make_function("angle", |state| {
            vec![f64::from(state[2] > 0.0)]
        })])
    };
    let target = table.fit(&options).unwrap().target;
    assert_covers(&target, truth);
    assert!(
        (target.value.unwrap() - truth).abs() < 0.15 * truth,
        "{target:?}, not {truth}"
    );
}
