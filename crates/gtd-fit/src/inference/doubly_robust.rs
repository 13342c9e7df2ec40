//! The doubly robust estimate, with self-normalised weights that are cut where they degenerate.
//!
//! With wₜ = ρ₀…ρₜ over its sum across episodes, and δₜ = rₜ + γv̂(sₜ₊₁) − v̂(sₜ), the value is
//! mean v̂(s₀) + Σ γᵗ Σ wₜδₜ. One pass finds those sums, and a second each unit's effect and the tail.

use super::baseline::{Baseline, StepTransform};
use super::evaluation::{Evaluation, IntervalRules};
use super::walk::{EpisodeVisitor, Step, Successor, Walker, Windows};
use crate::range::Tail;
use crate::reason::TailCause;
use crate::transitions::{Batch, Consumer, Log, PolicyId};

/// The weights are cut at the first step whose effective sample size is below this, or below half the episodes.
const MIN_EFFECTIVE_SAMPLE_SIZE: f64 = 30.0;

/// Follows an episode's weights and TD errors up to a number of steps.
struct Tracer {
    gamma: f64,
    horizon: Option<u64>,
    /// For each step that is followed, and for one more.
    transforms: Vec<StepTransform>,
}

/// Where a traced episode stops.
struct TraceEnd {
    start_value: f64,
    length: usize,
    weight: f64,
    /// v̂ of the state that it stops in, unless nothing more is earned.
    value: Option<f64>,
    /// Whether the log has further steps.
    is_cut: bool,
}

impl Tracer {
    /// Calls `visit` with each step's index, weight and TD error.
    #[inline(always)]
    fn trace_episode(
        &self,
        steps: &[Step],
        successor: Successor,
        mut visit: impl FnMut(usize, f64, f64),
    ) -> TraceEnd {
        let (logged_length, next_value) = match successor {
            Successor::State(value) => (steps.len(), Some(value)),
            // The last step of a horizon needs no next state.
            Successor::Unknown if self.horizon != Some(steps.len() as u64) => {
                (steps.len() - 1, Some(steps[steps.len() - 1].value))
            }
            Successor::Unknown | Successor::Termination => (steps.len(), None),
        };
        let length = logged_length.min(self.transforms.len() - 1);
        let next_value = if length < logged_length {
            Some(steps[length].value)
        } else {
            next_value
        };
        let end_value = next_value
            .filter(|_| self.horizon != Some(length as u64))
            .map(|value| self.transforms[length].apply(value));
        let start_value = self.transforms[0].apply(steps[0].value);
        let (mut weight, mut value) = (1.0, start_value);
        if let Some((last_step, _)) = steps[..length].split_last() {
            for (index, ([step, next_step], transform)) in steps[..length]
                .array_windows()
                .zip(&self.transforms[1..])
                .enumerate()
            {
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
        TraceEnd {
            start_value,
            length,
            weight,
            value: end_value,
            is_cut: length < logged_length,
        }
    }
}

/// Sums over the episodes at one step.
#[derive(Clone, Copy, Default)]
struct StepSums {
    weight: f64,
    squared_weight: f64,
    weighted_error: f64,
    /// Of the episodes that have just ended, which keep their last weight from here on.
    ended_weight: f64,
    ended_squared_weight: f64,
}

struct SumPass {
    tracer: Tracer,
    sums: Vec<StepSums>,
    start_value_sum: f64,
    episode_count: f64,
}

impl EpisodeVisitor for SumPass {
    #[inline]
    fn visit_episode(&mut self, steps: &[Step], successor: Successor, _unit: usize) {
        let sums = self.sums.as_mut_slice();
        let end = self
            .tracer
            .trace_episode(steps, successor, |index, weight, error| {
                let sums = &mut sums[index];
                sums.weight += weight;
                sums.squared_weight += weight * weight;
                sums.weighted_error += weight * error;
            });
        sums[end.length].ended_weight += end.weight;
        sums[end.length].ended_squared_weight += end.weight * end.weight;
        self.start_value_sum += end.start_value;
        self.episode_count += 1.0;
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
    tracer: Tracer,
    factors: Vec<StepFactors>,
    mean_start_value: f64,
    start_share: f64,
    value: f64,
    effects: Vec<f64>,
    magnitude: f64,
    tail: Tail,
    cut_share: f64,
}

impl EpisodeVisitor for EffectPass {
    #[inline]
    fn visit_episode(&mut self, steps: &[Step], successor: Successor, unit: usize) {
        let (factors, mut effect, mut magnitude) = (self.factors.as_slice(), 0.0, 0.0);
        let end = self
            .tracer
            .trace_episode(steps, successor, |index, weight, error| {
                effect += factors[index].scale * weight * (error - factors[index].mean_error);
                magnitude += factors[index].scale * weight * error.abs();
            });
        effect += self.start_share * (end.start_value - self.mean_start_value)
            - end.weight * factors[end.length].remaining_error;
        self.effects[unit] += effect;
        self.magnitude += magnitude + self.start_share * end.start_value.abs();
        if let Some(value) = end.value {
            let share = end.weight * factors[end.length].tail_scale;
            self.tail
                .add_state(share, value, self.tracer.transforms[end.length].bounds);
            self.cut_share += if end.is_cut { share } else { 0.0 };
        }
    }
}

enum Pass {
    Sums(SumPass),
    Effects(EffectPass),
}

/// The effective sample size at each step, and where it falls too low.
#[derive(Clone, Default)]
pub struct WeightDecay {
    pub effective_sample_sizes: Vec<f64>,
    pub min_effective_sample_size: f64,
    pub cut_step: Option<usize>,
}

pub struct DoublyRobustResult {
    pub evaluation: Evaluation,
    pub decay: WeightDecay,
}

pub struct DoublyRobust<'a> {
    log: &'a Log<'a>,
    policy: PolicyId,
    windows: Windows,
    baseline: Baseline,
    walker: Walker<'a>,
    pass: Pass,
    decay: WeightDecay,
}

impl<'a> DoublyRobust<'a> {
    /// Ready for the first pass.
    pub fn new(log: &'a Log<'a>, policy: PolicyId, windows: Windows, baseline: Baseline) -> Self {
        let transforms = (0..=windows.max_length)
            .map(|step| baseline.make_step_transform(step))
            .collect();
        let tracer = Tracer {
            gamma: baseline.range.gamma,
            horizon: baseline.range.horizon,
            transforms,
        };
        let sums = vec![StepSums::default(); windows.max_length + 1];
        let pass = Pass::Sums(SumPass {
            tracer,
            sums,
            start_value_sum: 0.0,
            episode_count: 0.0,
        });
        Self {
            log,
            policy,
            windows,
            baseline,
            walker: Walker::new(log, policy, windows),
            pass,
            decay: WeightDecay::default(),
        }
    }

    /// Finds the cut from the first pass, and prepares the second.
    pub fn finish_sums(mut self) -> Self {
        let Pass::Sums(mut pass) = self.pass else {
            return self;
        };
        self.walker.finish_run(&mut pass);
        let SumPass {
            mut tracer,
            sums,
            start_value_sum,
            episode_count,
        } = pass;
        let (start_share, min_size) = (
            episode_count.recip(),
            MIN_EFFECTIVE_SAMPLE_SIZE.min(episode_count / 2.0),
        );
        let mut decay = WeightDecay {
            min_effective_sample_size: min_size,
            ..WeightDecay::default()
        };
        let (mut ended_weight, mut ended_squared_weight, mut discount) = (0.0, 0.0, 1.0);
        let mut factors = vec![StepFactors {
            tail_scale: start_share,
            ..StepFactors::default()
        }];
        for (step, sums) in sums[..self.windows.max_length].iter().enumerate() {
            ended_weight += sums.ended_weight;
            ended_squared_weight += sums.ended_squared_weight;
            let weight = sums.weight + ended_weight;
            let size = Some(weight * weight / (sums.squared_weight + ended_squared_weight))
                .filter(|size| size.is_finite());
            decay.effective_sample_sizes.push(size.unwrap_or(0.0));
            decay.cut_step = decay
                .cut_step
                .or(size.is_none_or(|size| size < min_size).then_some(step));
            if decay.cut_step.is_none() {
                (factors[step].scale, factors[step].mean_error) =
                    (discount / weight, sums.weighted_error / weight);
                discount *= tracer.gamma;
                factors.push(StepFactors {
                    tail_scale: discount / weight,
                    ..StepFactors::default()
                });
            }
        }
        let mean_start_value = start_value_sum * start_share;
        let mut value = mean_start_value;
        for step in (0..factors.len() - 1).rev() {
            factors[step].remaining_error =
                factors[step + 1].remaining_error + factors[step].scale * factors[step].mean_error;
            value += factors[step].scale * sums[step].weighted_error;
        }
        tracer.transforms.truncate(factors.len());
        let walker = Walker::new(
            self.log,
            self.policy,
            Windows {
                max_length: factors.len() - 1,
                ..self.windows
            },
        );
        let (effects, tail) = (self.log.make_unit_sums(), Tail::default());
        let pass = EffectPass {
            tracer,
            factors,
            mean_start_value,
            start_share,
            value,
            effects,
            magnitude: 0.0,
            tail,
            cut_share: 0.0,
        };
        Self {
            walker,
            pass: Pass::Effects(pass),
            decay,
            ..self
        }
    }

    pub fn get_cut_step(&self) -> Option<usize> {
        self.decay.cut_step
    }

    pub fn finish_effects(mut self, rules: &IntervalRules) -> DoublyRobustResult {
        let Pass::Effects(mut pass) = self.pass else {
            unreachable!("expected finish_sums before finish_effects")
        };
        self.walker.finish_run(&mut pass);
        let cut_share = if self.decay.cut_step.is_some() {
            pass.cut_share
        } else {
            0.0
        };
        let cause = match self.decay.cut_step {
            Some(step) if 2.0 * cut_share >= pass.tail.share => {
                TailCause::DegenerateWeights { step: step as u64 }
            }
            _ => TailCause::Truncation,
        };
        let mut evaluation =
            Evaluation::new(pass.value, pass.effects, pass.magnitude, self.policy, rules);
        evaluation.set_tail(pass.tail, cut_share, cause, &self.baseline.range);
        DoublyRobustResult {
            evaluation,
            decay: self.decay,
        }
    }
}

impl Consumer for DoublyRobust<'_> {
    fn consume_batch(&mut self, batch: &Batch) {
        let values = self.baseline.evaluate_batch(batch);
        match &mut self.pass {
            Pass::Sums(pass) => self.walker.walk_batch(batch, values, pass),
            Pass::Effects(pass) => self.walker.walk_batch(batch, values, pass),
        }
    }
}
