//! The doubly robust estimate, with self-normalised weights that are cut where they degenerate.
//!
//! With wₜ = ρ₀…ρₜ over its sum across episodes, and δₜ = rₜ + γv̂(sₜ₊₁) − v̂(sₜ), the value is
//! mean v̂(s₀) + Σ γᵗ Σ wₜδₜ. One pass finds those sums, and a second each unit's effect and the tail.

use super::action_baseline::ActionBaseline;
use super::baseline::{Baseline, StepTransform};
use super::cut::{Cut, WeightDecay, WeightSums};
use super::evaluation::{EffectSums, Evaluation, PowerSums};
use super::walk::{Episode, EpisodeVisitor, WindowBuffer, Windows, walk_bandit_rows};
use crate::range::Tail;
use crate::reason::TailCause;
use crate::transitions::{Batch, Consumer, Log, PolicyId};

/// Follows an episode's weights and TD errors up to a number of steps.
struct WeightRecursion {
    gamma: f64,
    horizon: Option<u64>,
    /// For each step that is followed, and for one more.
    transforms: Vec<StepTransform>,
}

/// Where a followed episode stops.
struct EpisodeStop {
    start_value: f64,
    length: usize,
    weight: f64,
    /// v̂ of the state that it stops in, unless nothing more is earned.
    value: Option<f64>,
    /// Whether the log has further steps.
    is_cut: bool,
}

impl WeightRecursion {
    /// Calls `visit` with each step's index, weight and TD error.
    #[inline(always)]
    fn follow_episode(
        &self,
        episode: Episode<'_>,
        mut visit: impl FnMut(usize, f64, f64),
    ) -> EpisodeStop {
        let steps = episode.steps;
        let length = steps.len().min(self.transforms.len() - 1);
        let next_value = steps
            .get(length)
            .map_or(episode.next_value, |step| Some(step.value));
        let end_value = next_value
            .filter(|_| self.horizon != Some(length as u64))
            .map(|value| self.transforms[length].apply(value));
        let start_value = self.transforms[0].apply(steps[0].value);
        let mut weight = 1.0;
        let mut value = start_value;
        if let Some(last_step) = steps[..length].last() {
            let pairs = steps[..length].array_windows().zip(&self.transforms[1..]);
            for (index, ([step, next_step], transform)) in pairs.enumerate() {
                let next_value = transform.apply(next_step.value);
                weight *= step.ratio;
                visit(index, weight, step.reward + self.gamma * next_value - value);
                value = next_value;
            }
            weight *= last_step.ratio;
            visit(
                length - 1,
                weight,
                last_step.reward + self.gamma * end_value.unwrap_or(0.0) - value,
            );
        }
        EpisodeStop {
            start_value,
            length,
            weight,
            value: end_value,
            is_cut: length < steps.len(),
        }
    }
}

/// Sums over the episodes at one step.
#[derive(Clone, Copy, Default)]
struct StepSums {
    running: WeightSums,
    weighted_error: f64,
}

struct SumPass {
    recursion: WeightRecursion,
    sums: Vec<StepSums>,
    /// Of the episodes that end just before each step, which keep their last weight from there on.
    ended_sums: Vec<WeightSums>,
    start_value_sum: f64,
    episode_count: f64,
}

impl EpisodeVisitor for SumPass {
    #[inline(always)]
    fn visit_episode(&mut self, episode: Episode<'_>) {
        let sums = self.sums.as_mut_slice();
        let stop = self
            .recursion
            .follow_episode(episode, |index, weight, error| {
                sums[index].running.add_weight(weight, episode.count);
                sums[index].weighted_error += episode.count * weight * error;
            });
        self.ended_sums[stop.length].add_weight(stop.weight, episode.count);
        self.start_value_sum += episode.count * stop.start_value;
        self.episode_count += episode.count;
    }
}

/// What turns an episode's weight at one step into its effect.
#[derive(Clone, Copy, Default)]
struct StepFactors {
    /// γᵗ over the sum of the weights.
    scale: f64,
    mean_error: f64,
    /// Σ `scale` × `mean_error`, from this step to the cut.
    remaining_error: f64,
    /// The share of the value after an episode that stops before this step, for each unit of its last weight.
    tail_scale: f64,
}

struct EffectPass {
    recursion: WeightRecursion,
    factors: Vec<StepFactors>,
    mean_start_value: f64,
    start_share: f64,
    value: f64,
    discounted_length: f64,
    /// The residuals of this many first steps are pooled, which is each row's once.
    pooled_length: usize,
    sums: EffectSums,
    tail: Tail,
    cut_share: f64,
}

impl EpisodeVisitor for EffectPass {
    #[inline(always)]
    fn visit_episode(&mut self, episode: Episode<'_>) {
        let factors = self.factors.as_slice();
        let mut effect = 0.0;
        let mut weight_sum = 0.0;
        let mut magnitude = 0.0;
        let mut residuals = self.sums.residuals;
        let stop = self
            .recursion
            .follow_episode(episode, |index, weight, error| {
                let row_weight = factors[index].scale * weight;
                let residual = error - factors[index].mean_error;
                effect += row_weight * residual;
                weight_sum += row_weight;
                magnitude += row_weight * error.abs();
                if index < self.pooled_length {
                    residuals.add(residual, if weight > 0.0 { episode.count } else { 0.0 });
                }
            });
        effect += self.start_share * (stop.start_value - self.mean_start_value);
        effect -= stop.weight * factors[stop.length].remaining_error;
        self.sums.unit_effects[episode.unit] += episode.count * effect;
        self.sums.unit_weights[episode.unit] += episode.count * weight_sum;
        self.sums.magnitude +=
            episode.count * (magnitude + self.start_share * stop.start_value.abs());
        self.sums.residuals = residuals;
        if let Some(value) = stop.value {
            let share = stop.weight * factors[stop.length].tail_scale;
            self.tail
                .add_state(share, value, self.recursion.transforms[stop.length].bounds);
            self.cut_share += if stop.is_cut { share } else { 0.0 };
        }
    }
}

#[allow(clippy::large_enum_variant, reason = "there is one for each policy")]
enum Pass {
    Sums(SumPass),
    Effects(EffectPass),
}

pub struct DoublyRobustResult {
    pub evaluation: Evaluation,
    pub decay: WeightDecay,
    /// The expected sum of the discounts of an episode's steps before the tail.
    pub discounted_length: f64,
}

pub struct DoublyRobust<'a> {
    log: &'a Log<'a>,
    policy: PolicyId,
    windows: Windows,
    baseline: Baseline,
    /// In a bandit, it may replace the values of `baseline`.
    pub action_baseline: Option<ActionBaseline<'a>>,
    buffer: WindowBuffer<'a>,
    pass: Pass,
    decay: WeightDecay,
}

impl SumPass {
    /// The sums of all the episodes' weights at each step, those that have ended included.
    fn list_weight_sums(&self) -> Vec<WeightSums> {
        let mut ended = WeightSums::default();
        let add_ended = |(sums, &just_ended): (&StepSums, _)| {
            ended = ended.add(just_ended);
            sums.running.add(ended)
        };
        self.sums
            .iter()
            .zip(&self.ended_sums)
            .map(add_ended)
            .collect()
    }

    /// The second pass, over the steps that have `weight_sums`.
    fn prepare_effects(
        mut self,
        log: &Log<'_>,
        windows: Windows,
        weight_sums: &[WeightSums],
    ) -> EffectPass {
        let start_share = self.episode_count.recip();
        let mean_start_value = self.start_value_sum * start_share;
        let mut factors = vec![StepFactors {
            tail_scale: start_share,
            ..StepFactors::default()
        }];
        let mut row_weights = PowerSums::default();
        let mut discounted_length = 0.0;
        let mut discount = 1.0;
        for (step, (all, sums)) in weight_sums.iter().zip(&self.sums).enumerate() {
            let scale = discount / all.sum;
            factors[step].scale = scale;
            factors[step].mean_error = sums.weighted_error / all.sum;
            discounted_length += scale * sums.running.sum;
            row_weights.squares += scale * (scale * sums.running.squares);
            row_weights.cubes.above += scale * (scale * (scale * sums.running.cubes));
            discount *= self.recursion.gamma;
            factors.push(StepFactors {
                tail_scale: discount / all.sum,
                ..StepFactors::default()
            });
        }
        // A row that several windows share has all of their weights.
        row_weights.cubes.above *= windows.count_overlaps(discounted_length);
        let mut value = mean_start_value;
        for step in (0..weight_sums.len()).rev() {
            let StepFactors {
                scale, mean_error, ..
            } = factors[step];
            factors[step].remaining_error = factors[step + 1].remaining_error + scale * mean_error;
            value += scale * self.sums[step].weighted_error;
        }
        self.recursion.transforms.truncate(factors.len());
        EffectPass {
            recursion: self.recursion,
            factors,
            mean_start_value,
            start_share,
            value,
            discounted_length,
            pooled_length: windows.stride.map_or(usize::MAX, |stride| stride as usize),
            sums: EffectSums {
                row_weights,
                ..EffectSums::new(log)
            },
            tail: Tail::default(),
            cut_share: 0.0,
        }
    }
}

impl<'a> DoublyRobust<'a> {
    /// Ready for the first pass.
    pub fn new(log: &'a Log<'a>, policy: PolicyId, windows: Windows, baseline: Baseline) -> Self {
        let recursion = WeightRecursion {
            gamma: baseline.range.gamma,
            horizon: baseline.range.horizon,
            transforms: (0..=windows.max_length)
                .map(|step| baseline.make_step_transform(step))
                .collect(),
        };
        let pass = Pass::Sums(SumPass {
            recursion,
            sums: vec![StepSums::default(); windows.max_length],
            ended_sums: vec![WeightSums::default(); windows.max_length + 1],
            start_value_sum: 0.0,
            episode_count: 0.0,
        });
        let buffer = WindowBuffer::new(log, policy, windows);
        Self {
            log,
            policy,
            windows,
            baseline,
            action_baseline: None,
            buffer,
            pass,
            decay: WeightDecay::default(),
        }
    }

    /// Finds the cut from the first pass, and prepares the second.
    pub fn finish_sums(mut self) -> Self {
        let Pass::Sums(mut pass) = self.pass else {
            return self;
        };
        self.buffer.finish_run(&mut pass);
        let weight_sums = pass.list_weight_sums();
        let decay = WeightDecay::new(
            &weight_sums,
            pass.episode_count,
            self.windows,
            self.log.is_bandit(),
        );
        let length = decay.cut.map_or(weight_sums.len(), |cut| cut.step);
        let pass =
            Pass::Effects(pass.prepare_effects(self.log, self.windows, &weight_sums[..length]));
        let buffer = WindowBuffer::new(
            self.log,
            self.policy,
            Windows {
                max_length: length,
                ..self.windows
            },
        );
        Self {
            buffer,
            pass,
            decay,
            ..self
        }
    }

    pub fn get_cut_step(&self) -> Option<usize> {
        self.decay.cut.map(|cut| cut.step)
    }

    pub fn finish_effects(mut self) -> DoublyRobustResult {
        let Pass::Effects(mut pass) = self.pass else {
            unreachable!("expected finish_sums before finish_effects")
        };
        self.buffer.finish_run(&mut pass);
        let cause = match self
            .decay
            .cut
            .filter(|_| 2.0 * pass.cut_share >= pass.tail.share)
        {
            Some(Cut {
                step,
                lost_weight: Some(share),
            }) => TailCause::LostWeight {
                step: step as u64,
                share,
            },
            Some(Cut {
                step,
                lost_weight: None,
            }) => TailCause::DegenerateWeights { step: step as u64 },
            None => TailCause::Truncation,
        };
        let mut evaluation = Evaluation::new(self.log, pass.value, pass.sums);
        evaluation.tail = Some((pass.tail, cause));
        DoublyRobustResult {
            evaluation,
            decay: self.decay,
            discounted_length: pass.discounted_length,
        }
    }
}

impl Consumer for DoublyRobust<'_> {
    fn consume_batch(&mut self, batch: &Batch) {
        if let Some(baseline) = &self.action_baseline {
            let make_step = |row, fold| baseline.make_step(batch, row, fold);
            return match &mut self.pass {
                Pass::Sums(pass) => walk_bandit_rows(batch, make_step, pass),
                Pass::Effects(pass) => walk_bandit_rows(batch, make_step, pass),
            };
        }
        let values = self.baseline.evaluate_batch(batch);
        match &mut self.pass {
            Pass::Sums(pass) => self.buffer.walk_batch(batch, values, pass),
            Pass::Effects(pass) => self.buffer.walk_batch(batch, values, pass),
        }
    }
}
