//! The learner: a rule, a store and the scalar state.

use crate::features::FeatureMatrix;
use crate::options::check_schedules;
use crate::state::State;
use crate::store::{BatchProgress, Quantity};
use crate::transition::RowTransition;
use crate::update::{Block, PerBlock, RecurrentState};
use crate::{
    Batch, BatchError, Error, Float, Options, Reads, ReadsRows, Rule, Schedule, SimdPath, Store,
    Transition,
};

/// A store's check of a named feature vector.
type FeatureCheck<S, V> = fn(&S, &'static str, V) -> Result<(), Error>;

/// A linear value function that learns from transitions, one at a time or in batches. No method allocates.
///
/// θ and y start at 0.
#[derive(Clone, Debug)]
pub struct Learner<R, S: Store> {
    pub(crate) rule: R,
    pub(crate) store: S,
    pub(crate) state: State<S::Float>,
    /// Predictions are errors while the step count is below this.
    pub(crate) diverged_until: u64,
}

impl<R: Rule, T: Float, S: Store<Float = T>> Learner<R, S> {
    /// A learner on the SIMD path that is fastest for its size.
    pub fn new(rule: R, store: S, options: Options) -> Result<Self, Error> {
        options.check(&rule)?;
        let path = SimdPath::select_for_size(store.get_feature_count() * size_of::<T>());
        Ok(Self {
            rule,
            store,
            state: State::new(options, path),
            diverged_until: 0,
        })
    }

    /// Starts from this θ, which must lie in its ball. Only a learner that has taken no step accepts one.
    pub fn starting_at(mut self, theta: &[T]) -> Result<Self, Error> {
        const NAME: &str = "the initial theta";
        Error::require_range(
            self.steps() == 0,
            "the step count",
            self.steps() as f64,
            "0 to set theta",
        )?;
        Error::require_length(NAME, theta.len(), self.features())?;
        Error::require_finite(NAME, theta)?;
        let squared_norm: f64 = theta
            .iter()
            .map(|&weight| weight.into() * weight.into())
            .sum();
        let norm = libm::sqrt(squared_norm);
        let is_inside = norm <= self.state.options.radii.theta * (1.0 + 4.0 * T::EPSILON);
        Error::require_range(
            is_inside,
            "the norm of the initial theta",
            norm,
            "at most the radius of theta",
        )?;
        self.store.set_initial_theta(theta);
        self.state.recurrent = RecurrentState::new(T::from_f64(squared_norm));
        Ok(self)
    }

    /// Pins the SIMD path, so that results repeat bit for bit on other CPUs that have it.
    pub fn on_path(mut self, path: SimdPath) -> Self {
        self.state.path = path;
        self
    }

    /// Replaces the step sizes of θ and y from the next step on. The weights, trace and means are kept, and later
    /// iterates enter the means weighted by the new step sizes.
    ///
    /// A decaying [`Schedule`] is evaluated at the learner's step count, which does not restart.
    pub fn set_step_sizes(
        &mut self,
        theta: impl Into<Schedule>,
        y: impl Into<Schedule>,
    ) -> Result<(), Error> {
        let schedules = PerBlock {
            theta: theta.into(),
            y: y.into(),
        };
        check_schedules(&schedules)?;
        self.state.schedules = schedules;
        self.reweight_iterate(self.state.iterate_weights);
        Ok(())
    }

    /// Evaluates the schedules, given the weights that the store last saw for the current iterate.
    pub(crate) fn reweight_iterate(&mut self, previous_weights: PerBlock<T>) {
        self.state.evaluate_schedules();
        self.store.reweight_iterate(&self.state, previous_weights);
    }

    /// Learns from one transition, and returns its TD error at the weights from before the step.
    ///
    /// Bad input, or a step that would overflow, is an error and leaves the weights unchanged.
    #[inline]
    pub fn step<E>(&mut self, transition: Transition<'_, E, T>) -> Result<T, Error>
    where
        S: Reads<E>,
    {
        self.step_row(
            &transition.0,
            |store, rule, state| store.take_step(rule, state, &transition.0),
            S::check_features,
        )
    }

    /// Checks the scalars of `transition`, calls `take_step`, and counts the step or diagnoses its failure.
    #[inline(always)]
    fn step_row<V: Copy>(
        &mut self,
        transition: &RowTransition<V, T>,
        take_step: impl FnOnce(&mut S, &R, &mut State<T>) -> Option<T>,
        check_features: FeatureCheck<S, V>,
    ) -> Result<T, Error> {
        let is_in_range = transition
            .scalars
            .is_in_range(self.rule.needs_probabilities());
        let td_error = if is_in_range {
            take_step(&mut self.store, &self.rule, &mut self.state)
        } else {
            None
        };
        let Some(td_error) = td_error else {
            return Err(self.diagnose_failure(transition, check_features));
        };
        self.state
            .count_steps(1, self.state.iterate_weights.map(Into::into));
        Ok(td_error)
    }

    /// Learns from each transition of `batch` in order. The weights are those that [`step`](Self::step) gives, to
    /// rounding error.
    ///
    /// At the first transition that `step` would reject it stops, keeps the earlier steps, and returns the index.
    pub fn step_batch<F: FeatureMatrix>(
        &mut self,
        batch: &Batch<'_, F, T>,
    ) -> Result<(), BatchError>
    where
        S: ReadsRows<F>,
    {
        self.run_batch(batch, &mut [])
    }

    /// [`step_batch`](Self::step_batch), which also writes each transition's TD error to `td_errors`. After an error,
    /// the entries from its index on are unspecified.
    pub fn step_batch_with_td_errors<F: FeatureMatrix>(
        &mut self,
        batch: &Batch<'_, F, T>,
        td_errors: &mut [T],
    ) -> Result<(), BatchError>
    where
        S: ReadsRows<F>,
    {
        Error::require_length("td_errors", td_errors.len(), batch.get_transition_count())
            .map_err(BatchError::Shape)?;
        self.run_batch(batch, td_errors)
    }

    /// Alternates between the store's batch kernel and the single steps that it requests. `td_errors` may be empty.
    fn run_batch<F: FeatureMatrix>(
        &mut self,
        batch: &Batch<'_, F, T>,
        td_errors: &mut [T],
    ) -> Result<(), BatchError>
    where
        S: ReadsRows<F>,
    {
        batch.check_shape().map_err(BatchError::Shape)?;
        let (count, mut progress) = (batch.get_transition_count(), BatchProgress::default());
        while progress.index < count {
            let single_step_count = self.store.advance_batch(
                &self.rule,
                &mut self.state,
                batch,
                &mut progress,
                td_errors,
            );
            for index in (progress.index..count).take(single_step_count) {
                let transition = batch.get_transition(index);
                let result = self.step_row(
                    &transition,
                    |store, rule, state| {
                        store.take_batch_step(rule, state, &transition, batch, index)
                    },
                    S::check_row,
                );
                let td_error = result.map_err(|error| BatchError::Transition { index, error })?;
                if let Some(output) = td_errors.get_mut(index) {
                    *output = td_error;
                }
                if batch.columns.is_truncated(index) {
                    self.end_episode();
                }
                progress.index += 1;
            }
        }
        Ok(())
    }

    /// Ends an episode that did not terminate, as at a time limit: clears the trace and keeps θ and y.
    pub fn end_episode(&mut self) {
        self.state.recurrent.end_episode();
    }

    /// The estimated value of a state: from the mean θ if the learner averages, else from the latest.
    ///
    /// Once a step has returned [`Error::Diverged`], so does this. If that step overflowed from moderate weights, as
    /// on one extreme reward, predictions resume after the next successful step.
    pub fn predict<E>(&self, features: &[E]) -> Result<T, Error>
    where
        S: Reads<E>,
    {
        let (quantity, divisor) = self.select_estimate(Block::Theta);
        let value = self.store.dot_theta(&self.state, quantity, features) / divisor;
        if value.is_finite() && self.steps() >= self.diverged_until {
            return Ok(value);
        }
        self.store.check_features("features", features)?;
        Err(Error::Diverged {
            steps: self.steps(),
        })
    }

    /// The latest θ.
    pub fn theta(&self) -> impl ExactSizeIterator<Item = T> {
        self.read_block(Block::Theta, (Quantity::Current, T::from_f64(1.0)))
    }

    /// The latest y.
    pub fn y(&self) -> impl ExactSizeIterator<Item = T> {
        self.read_block(Block::Y, (Quantity::Current, T::from_f64(1.0)))
    }

    /// The mean θ, if the learner averages. Before the first step it is the initial θ.
    pub fn mean_theta(&self) -> Option<impl ExactSizeIterator<Item = T>> {
        self.state
            .options
            .is_averaged
            .then(|| self.read_block(Block::Theta, self.select_estimate(Block::Theta)))
    }

    /// The mean y, if the learner averages.
    pub fn mean_y(&self) -> Option<impl ExactSizeIterator<Item = T>> {
        self.state
            .options
            .is_averaged
            .then(|| self.read_block(Block::Y, self.select_estimate(Block::Y)))
    }

    /// The number of features.
    pub fn features(&self) -> usize {
        self.store.get_feature_count()
    }

    /// The number of steps taken.
    pub fn steps(&self) -> u64 {
        self.state.step_count
    }

    /// The quantity to read for a block's estimate, and its divisor.
    fn select_estimate(&self, block: Block) -> (Quantity, T) {
        let total_weight = self.state.total_weights[block];
        if self.state.options.is_averaged && total_weight > 0.0 {
            (Quantity::Sum, T::from_f64(total_weight))
        } else {
            (Quantity::Current, T::from_f64(1.0))
        }
    }

    fn read_block(
        &self,
        block: Block,
        (quantity, divisor): (Quantity, T),
    ) -> impl ExactSizeIterator<Item = T> {
        (0..self.features())
            .map(move |index| self.store.read_weight(&self.state, block, quantity, index) / divisor)
    }

    /// Finds why a step failed, and records a divergence. The full checks are slow, so they run only here.
    #[cold]
    fn diagnose_failure<V: Copy>(
        &mut self,
        transition: &RowTransition<V, T>,
        check_features: FeatureCheck<S, V>,
    ) -> Error {
        let input_check = transition
            .scalars
            .check_ranges(&self.rule)
            .and_then(|()| check_features(&self.store, "features", transition.features))
            .and_then(|()| check_features(&self.store, "next_features", transition.next_features));
        if let Err(error) = input_check {
            return error;
        }
        // Weights are moderate if the fourth power of their norm is finite: below 4e9 in f32, and 1e77 in f64.
        let PerBlock { theta, y } = self.state.recurrent.squared_norms;
        let is_moderate = ((theta + y) * (theta + y)).is_finite();
        self.diverged_until = self.diverged_until.max(if is_moderate {
            self.steps() + 1
        } else {
            u64::MAX
        });
        Error::Diverged {
            steps: self.steps(),
        }
    }
}
