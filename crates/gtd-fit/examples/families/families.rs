//! Families of logs whose values are known, most of them chosen to break an assumption.

use gtd_fit::{Conclusion, Options, Ratios};
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::environments::{CartPole, Rng, Trial, draw_flag, draw_index, draw_normal};
use super::table::Table;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Every log must get a value.
    Ordinary,
    /// Most logs must.
    Identified,
    /// A log may be refused.
    Hard,
}

pub struct Sample {
    pub table: Table,
    pub options: Options,
    pub target_value: f64,
    pub behaviour_value: f64,
}

pub struct Family {
    pub name: &'static str,
    pub kind: Kind,
    generate: fn(&mut Rng) -> Sample,
}

/// Shares of all the logs.
#[derive(Debug)]
pub struct Outcome {
    pub value_share: f64,
    pub miss_share: f64,
    pub wrong_verdict_share: f64,
}

impl Sample {
    fn new(table: Table, gamma: f64, target_value: f64, behaviour_value: f64) -> Self {
        Self {
            table,
            options: Options::new(gamma),
            target_value,
            behaviour_value,
        }
    }

    fn on_policy(table: Table, gamma: f64, value: f64) -> Self {
        let options = Options {
            ratios: Ratios::OnPolicy,
            ..Options::new(gamma)
        };
        Self {
            table,
            options,
            target_value: value,
            behaviour_value: value,
        }
    }

    fn assume_markov(mut self) -> Self {
        self.options.markov = true;
        self
    }

    fn map_column(mut self, name: &str, header: &str) -> Self {
        self.options.columns.push((name.into(), header.into()));
        self
    }
}

#[derive(Clone, Copy)]
enum Reward {
    Click,
    Normal,
}

fn generate_bandit(
    rng: &mut Rng,
    row_count: u32,
    behaviour: &[f64],
    target: &[f64],
    means: &[f64],
    kind: Reward,
) -> Sample {
    let mut table = Table::new("action,reward,behaviour_prob,target_prob");
    for _ in 0..row_count {
        let action = draw_index(rng, behaviour);
        let reward = match kind {
            Reward::Click => draw_flag(rng, means[action]),
            Reward::Normal => means[action] + draw_normal(rng),
        };
        table.push_row(&[action as f64, reward, behaviour[action], target[action]]);
    }
    Sample::new(
        table,
        0.0,
        gtd_testkit::dot(target, means),
        gtd_testkit::dot(behaviour, means),
    )
}

/// Both actions have one click rate. The target agrees with a nearly greedy logger in one of two segments.
fn generate_rare_clicks(rng: &mut Rng, row_count: u32, rate: f64) -> Sample {
    let mut table = Table::new("reward,behaviour_prob,target_prob");
    for _ in 0..row_count {
        let behaviour_probability = if rng.random_bool(0.02) { 0.02 } else { 0.98 };
        table.push_row(&[
            draw_flag(rng, rate),
            behaviour_probability,
            draw_flag(rng, 0.5),
        ]);
    }
    Sample::new(table, 0.0, rate, rate)
}

fn generate_rare_reward(rng: &mut Rng) -> Sample {
    let mut table = Table::new("reward,rho");
    for _ in 0..1000 {
        table.push_row(&[
            draw_normal(rng) + 100.0 * draw_flag(rng, 0.004),
            0.2 + 1.6 * draw_flag(rng, 0.5),
        ]);
    }
    Sample::new(table, 0.0, 0.4, 0.4)
}

/// A few episodes pay 5 at each of their ten steps.
fn generate_rare_episode(rng: &mut Rng) -> Sample {
    let mut table = Table::new("reward,terminated,rho");
    for _ in 0..300 {
        let mean = 5.0 * draw_flag(rng, 0.015);
        for step in 0..10 {
            table.push_row(&[
                mean + 0.1 * draw_normal(rng),
                f64::from(step == 9),
                0.9 + 0.2 * draw_flag(rng, 0.5),
            ]);
        }
    }
    Sample::new(table, 1.0, 0.75, 0.75)
}

/// A standard normal logger, and a normal target. The reward is the action's square.
fn generate_gaussian(rng: &mut Rng, shift: f64, scale: f64) -> Sample {
    let mut table = Table::new("reward,behaviour_log_prob,target_log_prob");
    for _ in 0..5000 {
        let action = draw_normal(rng);
        table.push_row(&[
            action * action,
            -action * action / 2.0,
            -((action - shift) / scale).powi(2) / 2.0 - scale.ln(),
        ]);
    }
    Sample::new(table, 0.0, shift * shift + scale * scale, 1.0)
}

/// A deterministic logger writes a fifth of the rows, and a uniform one the rest.
fn generate_two_loggers(rng: &mut Rng) -> Sample {
    let mut table = Table::new("reward,behaviour_prob,target_prob");
    for _ in 0..300 {
        let is_deterministic = rng.random_bool(0.2);
        let action = if is_deterministic {
            0.0
        } else {
            draw_flag(rng, 0.5)
        };
        table.push_row(&[
            draw_flag(rng, 0.2 + 0.6 * action),
            if is_deterministic { 1.0 } else { 0.5 },
            0.7 - 0.4 * action,
        ]);
    }
    Sample::new(table, 0.0, 0.38, 0.44)
}

fn generate_repeated_users(rng: &mut Rng) -> Sample {
    let mut table = Table::new("user_id,reward,rho");
    for user in 0..100 {
        let mean = draw_normal(rng);
        for _ in 0..20 {
            table.push_row(&[
                f64::from(user),
                mean + draw_normal(rng),
                0.5 + draw_flag(rng, 0.5),
            ]);
        }
    }
    Sample::new(table, 0.0, 0.0, 0.0)
}

fn generate_constant_reward(rng: &mut Rng) -> Sample {
    let mut table = Table::new("reward,rho,truncated,state");
    for row in 0..1000 {
        table.push_row(&[
            -1.0,
            0.8 + 0.4 * draw_flag(rng, 0.5),
            f64::from(row % 20 == 19),
            f64::from(rng.random_range(0..4)),
        ]);
    }
    Sample::new(table, 0.99, -100.0, -100.0)
}

/// Every step pays 1 and terminates at one rate. There is no next-state column.
fn generate_lifetimes(
    rng: &mut Rng,
    episode_count: u32,
    time_limits: [u32; 2],
    rate: f64,
    gamma: f64,
) -> Sample {
    let mut table = Table::new("state,reward,terminated,truncated");
    for _ in 0..episode_count {
        let time_limit = rng.random_range(time_limits[0]..=time_limits[1]);
        for step in 1..=time_limit {
            let is_terminated = rng.random_bool(rate);
            table.push_row(&[
                0.0,
                1.0,
                f64::from(is_terminated),
                f64::from(!is_terminated && step == time_limit),
            ]);
            if is_terminated {
                break;
            }
        }
    }
    Sample::on_policy(table, gamma, 1.0 / (1.0 - gamma * (1.0 - rate)))
}

/// The label is the step, and the last reward depends on the first action.
fn generate_delayed_effect(rng: &mut Rng) -> Sample {
    let mut table = Table::new("state,action,reward,terminated,behaviour_prob,target_prob");
    for _ in 0..1000 {
        let actions = [(); 3].map(|()| draw_flag(rng, 0.5));
        for (step, action) in (0..).zip(actions) {
            let reward = if step == 2 {
                draw_flag(rng, 0.4 + 0.2 * actions[0])
            } else {
                0.0
            };
            table.push_row(&[
                f64::from(step),
                action,
                reward,
                f64::from(step == 2),
                0.5,
                0.2 + 0.6 * action,
            ]);
        }
    }
    Sample::new(table, 1.0, 0.56, 0.5)
}

/// Episodes terminate after ten steps. The label, which is the last action, omits the time.
fn generate_fixed_length(rng: &mut Rng) -> Sample {
    let mut table = Table::new("state,action,reward,terminated,behaviour_prob,target_prob");
    for _ in 0..100 {
        let mut state = 0.0;
        for step in 0..10 {
            let action = draw_flag(rng, 0.5);
            table.push_row(&[
                state,
                action,
                state + draw_normal(rng),
                f64::from(step == 9),
                0.5,
                0.3 + 0.4 * action,
            ]);
            state = action;
        }
    }
    let discount_sum: f64 = (1..10).map(|step| 0.9_f64.powi(step)).sum();
    Sample::new(table, 0.9, 0.7 * discount_sum, 0.5 * discount_sum)
}

/// CartPole under a logger whose gain rises from one episode to the next. The target is uniform.
fn generate_training_run(rng: &mut Rng, gains: impl Iterator<Item = f64>) -> Sample {
    let mut table = Table::new("reward,terminated,truncated,behaviour_prob,target_prob");
    for gain in gains {
        let mut pole = CartPole::reset(rng);
        for step in 1..=500 {
            let score = gain * gtd_testkit::dot(&pole.0, &[0.3, 0.8, 10.0, 3.0]);
            let right_probability = (1.0 / (1.0 + (-score).exp())).clamp(0.05, 0.95);
            let pushes_right = rng.random_bool(right_probability);
            let is_terminated = pole.step(pushes_right);
            let probability = if pushes_right {
                right_probability
            } else {
                1.0 - right_probability
            };
            table.push_row(&[
                1.0,
                f64::from(is_terminated),
                f64::from(!is_terminated && step == 500),
                probability,
                0.5,
            ]);
            if is_terminated {
                break;
            }
        }
    }
    Sample::new(table, 0.99, 19.5, f64::INFINITY)
}

/// Continuous covariates in 12 bins, under the target that always prompts. Rollouts give the values.
fn generate_binned_trial(rng: &mut Rng) -> Sample {
    let mut table = Table::new("state,action,reward,truncated,behaviour_prob,target_prob");
    let find_bin =
        |number: f64, edges: &[f64]| edges.partition_point(|&edge| edge <= number) as f64;
    for _ in 0..100 {
        let mut trial = Trial::reset(rng);
        for step in 1..=200 {
            let state =
                4.0 * find_bin(trial.0[0], &[-0.3, 0.7]) + find_bin(trial.0[1], &[0.6, 1.0, 1.4]);
            let action = draw_flag(rng, 0.5);
            table.push_row(&[
                state,
                action,
                trial.step(rng, action),
                f64::from(step == 200),
                0.5,
                action,
            ]);
        }
    }
    Sample::new(table, 0.95, -4.06, 2.6)
}

fn list_training_gains() -> impl Iterator<Item = f64> {
    [0.0; 100]
        .into_iter()
        .chain([0.2; 40])
        .chain((0..66).map(|index| 0.4 + 1.1 * f64::from(index) / 65.0))
}

pub fn list_families() -> Vec<Family> {
    use Kind::{Hard, Identified, Ordinary};
    use Reward::{Click, Normal};
    let family = |name, kind, generate| Family {
        name,
        kind,
        generate,
    };
    vec![
        family("clicks", Ordinary, |rng| {
            generate_bandit(rng, 5000, &[0.5; 2], &[0.9, 0.1], &[0.3, 0.2], Click)
        }),
        family("four arms", Ordinary, |rng| {
            generate_bandit(
                rng,
                1000,
                &[0.25; 4],
                &[1.0, 0.0, 0.0, 0.0],
                &[1.0, 0.0, 0.0, 2.0],
                Normal,
            )
        }),
        family("100 rows", Ordinary, |rng| {
            generate_bandit(rng, 100, &[0.5; 2], &[0.8, 0.2], &[1.0, 0.0], Normal)
        }),
        family("Gaussian target, shift 0.3", Ordinary, |rng| {
            generate_gaussian(rng, 0.3, 1.0)
        }),
        family("rare clicks", Identified, |rng| {
            generate_rare_clicks(rng, 5000, 0.02)
        }),
        family("very rare clicks", Identified, |rng| {
            generate_rare_clicks(rng, 100_000, 0.001)
        }),
        family("rare reward", Identified, generate_rare_reward),
        family("rare episode", Identified, generate_rare_episode),
        family("rare action", Identified, |rng| {
            generate_bandit(rng, 500, &[0.999, 0.001], &[0.99, 0.01], &[0.5; 2], Click)
        }),
        family("delayed effect", Identified, generate_delayed_effect),
        family("delayed effect, `--markov`", Identified, |rng| {
            generate_delayed_effect(rng).assume_markov()
        }),
        family("repeated users, as clusters", Identified, |rng| {
            generate_repeated_users(rng).map_column("cluster", "user_id")
        }),
        family("varying limits, `--markov`", Identified, |rng| {
            generate_lifetimes(rng, 2000, [1, 20], 0.1, 1.0).assume_markov()
        }),
        family("rare termination, `--markov`", Identified, |rng| {
            generate_lifetimes(rng, 30, [20, 20], 0.001, 0.99).assume_markov()
        }),
        family("rare termination, long episodes", Identified, |rng| {
            generate_lifetimes(rng, 30, [100, 100], 0.0005, 0.9)
        }),
        family("rare action that pays more", Hard, |rng| {
            generate_bandit(
                rng,
                500,
                &[0.5, 0.498, 0.002],
                &[0.75, 0.15, 0.1],
                &[0.0, 0.0, 5.0],
                Normal,
            )
        }),
        family("Gaussian target, shift 1.5", Hard, |rng| {
            generate_gaussian(rng, 1.5, 1.0)
        }),
        family("Gaussian target, scale 1.25", Hard, |rng| {
            generate_gaussian(rng, 0.0, 1.25)
        }),
        family("Gaussian target, scale 1.5", Hard, |rng| {
            generate_gaussian(rng, 0.0, 1.5)
        }),
        family("Gaussian target, scale 2", Hard, |rng| {
            generate_gaussian(rng, 0.0, 2.0)
        }),
        family("two loggers", Hard, generate_two_loggers),
        family("repeated users", Hard, generate_repeated_users),
        family("constant reward", Hard, generate_constant_reward),
        family("rare termination", Hard, |rng| {
            generate_lifetimes(rng, 30, [20, 20], 0.001, 0.99)
        }),
        family("varying limits", Hard, |rng| {
            generate_lifetimes(rng, 2000, [1, 20], 0.1, 1.0)
        }),
        family("fixed length", Hard, generate_fixed_length),
        family("fixed length, `--markov`", Hard, |rng| {
            generate_fixed_length(rng).assume_markov()
        }),
        family("training run", Hard, |rng| {
            generate_training_run(rng, list_training_gains())
        }),
        family("slow training run", Hard, |rng| {
            generate_training_run(rng, (0..300).map(|index| f64::from(index) / 500.0))
        }),
        family("binned trial", Hard, generate_binned_trial),
        family("binned trial, `--markov`", Hard, |rng| {
            generate_binned_trial(rng).assume_markov()
        }),
    ]
}

impl Family {
    /// Whether the log gets a value and an interval, an interval that misses, and a wrong verdict.
    fn judge_log(&self, seed: u64) -> [bool; 3] {
        let Sample {
            table,
            options,
            target_value,
            behaviour_value,
        } = (self.generate)(&mut Rng::seed_from_u64(seed));
        let Ok(fit) = table.fit(&options) else {
            return [false; 3];
        };
        let is_wrong = match fit.conclusion {
            Conclusion::Better => target_value <= behaviour_value,
            Conclusion::Worse => target_value >= behaviour_value,
            Conclusion::Unknown => false,
        };
        let is_miss = fit
            .target
            .interval
            .is_some_and(|[low, high]| !(low - 1e-9..=high + 1e-9).contains(&target_value));
        [
            fit.target.value.is_some() && fit.target.interval.is_some(),
            is_miss,
            is_wrong,
        ]
    }

    pub fn measure_outcome(&self, log_count: u64) -> Outcome {
        let judgements: Vec<_> = (0..log_count)
            .into_par_iter()
            .map(|seed| self.judge_log(seed))
            .collect();
        let compute_share = |index: usize| {
            judgements.iter().filter(|flags| flags[index]).count() as f64 / log_count as f64
        };
        Outcome {
            value_share: compute_share(0),
            miss_share: compute_share(1),
            wrong_verdict_share: compute_share(2),
        }
    }
}
