//! The scalar state of a learner.

use crate::update::{Block, PerBlock, RecurrentState, StepParameters};
use crate::{Float, Options, Schedule, SimdPath};

/// A learner's state, apart from its vectors.
#[derive(Clone, Debug)]
pub struct State<T> {
    /// The parameters of the next step.
    pub parameters: StepParameters<T>,
    pub recurrent: RecurrentState<T>,
    pub step_count: u64,
    /// The weight in the mean of the current iterate: its step size over [`get_weight_unit`](Self::get_weight_unit).
    pub iterate_weights: PerBlock<T>,
    /// The same for the next iterate.
    pub next_iterate_weights: PerBlock<T>,
    /// The total weight of the iterates before the current one.
    pub total_weights: PerBlock<f64>,
    /// The schedules in use, which may differ from those in `options`.
    pub schedules: PerBlock<Schedule>,
    /// The options that the learner was constructed with.
    pub options: Options,
    pub path: SimdPath,
}

impl<T: Float> State<T> {
    pub fn new(options: Options, path: SimdPath) -> Self {
        let mut state = Self {
            parameters: StepParameters {
                step_sizes: PerBlock::default(),
                squared_radii: options.radii.map(|radius| T::from_f64(radius * radius)),
                lambda: T::from_f64(options.lambda),
            },
            recurrent: RecurrentState::new(T::default()),
            step_count: 0,
            iterate_weights: PerBlock::default(),
            next_iterate_weights: PerBlock::default(),
            total_weights: PerBlock::default(),
            schedules: options.schedules,
            options,
            path,
        };
        state.evaluate_schedules();
        state
    }

    #[inline(always)]
    pub fn has_traces(&self) -> bool {
        self.options.lambda > 0.0
    }

    #[inline(always)]
    pub fn has_constant_step_sizes(&self) -> bool {
        self.schedules.theta.is_constant() && self.schedules.y.is_constant()
    }

    /// The step size whose iterate has weight 1 in the mean.
    #[inline]
    pub fn get_weight_unit(&self, block: Block) -> f64 {
        let initial = self.options.schedules[block].initial;
        if initial > 0.0 { initial } else { 1.0 }
    }

    /// Records `step_count` completed steps, whose iterates have `total_weights` in the means.
    #[inline(always)]
    pub fn count_steps(&mut self, step_count: u64, total_weights: PerBlock<f64>) {
        self.step_count += step_count;
        self.total_weights.theta += total_weights.theta;
        self.total_weights.y += total_weights.y;
        if !self.has_constant_step_sizes() {
            self.evaluate_schedules();
        }
    }

    /// Sets the step sizes and the iterates' weights for `step_count`.
    pub fn evaluate_schedules(&mut self) {
        for block in Block::ALL {
            let (schedule, time) = (self.schedules[block], self.step_count as f64);
            let (decay, next_decay) = (
                schedule.compute_decay(time),
                schedule.compute_decay(time + 1.0),
            );
            let initial_weight = schedule.initial / self.get_weight_unit(block);
            self.parameters.step_sizes[block] = T::from_f64(schedule.initial * decay);
            self.iterate_weights[block] = T::from_f64(initial_weight * decay);
            self.next_iterate_weights[block] = T::from_f64(initial_weight * next_decay);
        }
    }
}
