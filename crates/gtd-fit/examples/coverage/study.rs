//! How often intervals cover a problem's exact values, which a plain backward induction gives.

use gtd_fit::source::{Slices, Values};
use gtd_fit::{Candidate, Estimate, Options, Policy, Ratios};
use gtd_sim::{Model, Problem};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Enough for every problem's discounts or terminations to leave nothing.
const INDUCTION_STEPS: u64 = 5_000;

#[derive(Clone, Copy, Debug)]
pub enum Length {
    Episodes {
        count: u64,
        time_limit: Option<u64>,
    },
    /// The rows of one trajectory.
    Trajectory(u64),
}

/// What a log says of its states.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Columns {
    Features,
    Labels,
    Constant,
    /// Labels and actions, with a policy table and no behaviour probabilities.
    Actions,
}

#[derive(Clone, Copy, Debug)]
pub struct Study<'a> {
    pub problem: &'a str,
    pub length: Length,
    pub horizon: Option<u64>,
}

/// Shares of all the logs. One that gets no interval counts as a miss.
#[derive(Debug)]
pub struct Outcome {
    pub coverage: f64,
    pub difference_coverage: f64,
    pub value_share: f64,
    pub median_width: f64,
}

#[derive(Default)]
struct Log {
    states: Vec<i64>,
    actions: Vec<i64>,
    next_states: Vec<i64>,
    rewards: Vec<f64>,
    ratios: Vec<f64>,
    terminated: Vec<bool>,
    truncated: Vec<bool>,
}

fn draw_item<T: Copy>(weighted_items: &[(T, f64)], rng: &mut ChaCha8Rng) -> T {
    let mut remaining = rng.random::<f64>() * (1.0 - 1e-9);
    let is_drawn = |&&(_, probability): &&(T, f64)| {
        remaining -= probability;
        remaining < 0.0
    };
    weighted_items
        .iter()
        .find(is_drawn)
        .expect("expected probabilities that sum to 1")
        .0
}

fn sample_log(problem: &Problem, length: Length, seed: u64) -> Log {
    let (episode_count, time_limit) = match length {
        Length::Episodes { count, time_limit } => (count, time_limit),
        Length::Trajectory(row_count) => (1, Some(row_count)),
    };
    let (spec, mut rng, mut log) = (
        problem.get_spec(),
        ChaCha8Rng::seed_from_u64(seed),
        Log::default(),
    );
    let mut outcomes = vec![Vec::new(); problem.states()];
    for transition in problem.transitions() {
        let (state, action) = (transition.state as usize, transition.action as usize);
        outcomes[state].push((
            transition,
            spec.behaviour[state].get(action).unwrap_or(&0.0) * transition.probability,
        ));
    }
    let starts: Vec<_> = problem.start().into_iter().enumerate().collect();
    for _ in 0..episode_count {
        let mut state = draw_item(&starts, &mut rng);
        for step_count in 1.. {
            let transition = draw_item(&outcomes[state], &mut rng);
            let (action, is_truncated) =
                (transition.action as usize, Some(step_count) == time_limit);
            log.states.push(state as i64);
            log.actions.push(action as i64);
            log.next_states.push(transition.next.into());
            log.rewards.push(transition.reward);
            log.ratios
                .push(spec.target[state][action] / spec.behaviour[state][action]);
            log.terminated.push(transition.terminated);
            log.truncated.push(is_truncated);
            if transition.terminated || is_truncated {
                break;
            }
            state = transition.next as usize;
        }
    }
    log
}

fn fit_log(
    problem: &Problem,
    log: &Log,
    columns: Columns,
    options: &Options,
) -> Result<gtd_fit::Fit, Failure> {
    let width = problem.features();
    let list_features = |states: &[i64]| -> Vec<f64> {
        let states = states.iter().filter(|_| columns == Columns::Features);
        states
            .flat_map(|&state| problem.features_of(state as usize))
            .copied()
            .collect()
    };
    let (phi, next_phi) = (list_features(&log.states), list_features(&log.next_states));
    let labels = [
        ("state", Values::Integers(&log.states)),
        ("next_state", Values::Integers(&log.next_states)),
    ];
    let mut named_values = vec![
        ("reward", Values::Numbers(&log.rewards)),
        ("terminated", Values::Flags(&log.terminated)),
        ("truncated", Values::Flags(&log.truncated)),
        if columns == Columns::Actions {
            ("action", Values::Integers(&log.actions))
        } else {
            ("rho", Values::Numbers(&log.ratios))
        },
    ];
    match columns {
        Columns::Features => named_values.extend(
            [("phi", &phi), ("next_phi", &next_phi)]
                .map(|(name, numbers)| (name, Values::Matrix { numbers, width })),
        ),
        Columns::Labels | Columns::Actions => named_values.extend(labels),
        Columns::Constant => {}
    }
    Ok(gtd_fit::fit_source(
        &mut Slices::new(named_values)?,
        options,
        &(),
    )?)
}

/// The mean over `weights` of each state's return of `step_count` steps under `policy`.
pub fn compute_true_value(
    problem: &Problem,
    policy: &[Vec<f64>],
    weights: &[f64],
    step_count: u64,
) -> f64 {
    let mut values = vec![0.0; problem.states()];
    for _ in 0..step_count {
        let next_values = std::mem::replace(&mut values, vec![0.0; problem.states()]);
        for transition in problem.transitions() {
            let (state, next_value) = (
                transition.state as usize,
                next_values[transition.next as usize],
            );
            let continuation = if transition.terminated {
                0.0
            } else {
                problem.gamma() * next_value
            };
            let probability = policy[state]
                .get(transition.action as usize)
                .unwrap_or(&0.0)
                * transition.probability;
            values[state] += probability * (transition.reward + continuation);
        }
    }
    values
        .iter()
        .zip(weights)
        .map(|(value, weight)| value * weight)
        .sum()
}

fn tabulate_policy(probabilities: &[Vec<f64>]) -> Result<Policy, Failure> {
    let rows = probabilities.iter().enumerate().flat_map(|(state, row)| {
        row.iter()
            .enumerate()
            .map(move |(action, &p)| (state, action, p))
    });
    let entries: Vec<_> = rows
        .map(|(state, action, probability)| (state.to_string(), action.to_string(), probability))
        .collect();
    Ok(Policy::from_entries(entries.iter().map(
        |(state, action, probability)| (&**state, &**action, *probability),
    ))?)
}

impl Study<'_> {
    /// The outcome of the 95% intervals over `log_count` seeded logs.
    pub fn measure_coverage(&self, columns: Columns, log_count: u64) -> Result<Outcome, Failure> {
        let model = Model::new(Problem::load(self.problem)?)?;
        let (problem, spec) = (model.problem(), model.problem().get_spec());
        let weights = if let Length::Trajectory(_) = self.length {
            model.xi().to_vec()
        } else {
            problem.start()
        };
        let [target, behaviour] = [&spec.target, &spec.behaviour].map(|policy| {
            compute_true_value(
                problem,
                policy,
                &weights,
                self.horizon.unwrap_or(INDUCTION_STEPS),
            )
        });
        let mut options = Options {
            horizon: self.horizon,
            markov: matches!(columns, Columns::Labels | Columns::Actions),
            ..Options::new(problem.gamma())
        };
        if columns == Columns::Actions {
            options.ratios = Ratios::Candidates(vec![Candidate::Table {
                name: "target".into(),
                policy: tabulate_policy(&spec.target)?,
            }]);
        }
        let fit_seed = |seed| {
            fit_log(
                problem,
                &sample_log(problem, self.length, seed),
                columns,
                &options,
            )
            .map(|fit| (fit.target, fit.difference))
        };
        let estimates = (0..log_count)
            .into_par_iter()
            .map(fit_seed)
            .collect::<Result<Vec<_>, _>>()?;

        let covers = |estimate: &Estimate, truth: f64| {
            estimate
                .interval
                .is_some_and(|[low, high]| low <= truth && truth <= high)
        };
        let compute_share = |holds: &dyn Fn(&(Estimate, Estimate)) -> bool| {
            estimates.iter().filter(|pair| holds(pair)).count() as f64 / log_count as f64
        };
        let mut widths: Vec<_> = estimates
            .iter()
            .map(|(estimate, _)| {
                estimate
                    .interval
                    .map_or(f64::INFINITY, |[low, high]| high - low)
            })
            .collect();
        widths.sort_by(f64::total_cmp);
        Ok(Outcome {
            coverage: compute_share(&|(estimate, _)| covers(estimate, target)),
            difference_coverage: compute_share(&|(_, difference)| {
                covers(difference, target - behaviour)
            }),
            value_share: compute_share(&|(estimate, _)| estimate.value.is_some()),
            median_width: widths[widths.len() / 2],
        })
    }
}
