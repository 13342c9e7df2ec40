//! The traits that every store implements.

use crate::features::FeatureMatrix;
use crate::state::State;
use crate::transition::RowTransition;
use crate::update::{Block, PerBlock};
use crate::{Batch, Error, Float, Rule};

/// [`Dense`](crate::Dense) or [`Sparse`](crate::Sparse).
pub trait Store: Storage {}

impl<S: Storage> Store for S {}

/// A store that takes feature vectors whose entries are `E`.
pub trait Reads<E>: Store + for<'a> Stepping<&'a [E]> {}

impl<E, S: Store + for<'a> Stepping<&'a [E]>> Reads<E> for S {}

/// A store that takes a [`Batch`] whose feature matrices are `F`.
pub trait ReadsRows<F: FeatureMatrix>: Store + BatchStepping<F> {}

impl<F: FeatureMatrix, S: BatchStepping<F>> ReadsRows<F> for S {}

/// The quantity to read from a block of weights.
#[derive(Clone, Copy)]
pub enum Quantity {
    Current,
    /// The weighted sum of the iterates before the current one.
    Sum,
}

pub trait Storage {
    type Float: Float;
    const KIND: &'static str;

    fn get_feature_count(&self) -> usize;
    fn read_weight(
        &self,
        state: &State<Self::Float>,
        block: Block,
        quantity: Quantity,
        index: usize,
    ) -> Self::Float;
    /// Sets θ of a store that has taken no step.
    fn set_initial_theta(&mut self, theta: &[Self::Float]);
    /// Called after `state.iterate_weights` has changed from `previous_weights` between two steps.
    fn reweight_iterate(
        &mut self,
        state: &State<Self::Float>,
        previous_weights: PerBlock<Self::Float>,
    );
    /// Writes the store's contents, in an order that does not depend on its kind of memory.
    fn save_words(&self, write_word: &mut dyn FnMut(u64));
    /// The inverse of `save_words`.
    fn load_words(&mut self, read_word: &mut dyn FnMut() -> u64);
}

/// A store that takes feature vectors of type `V`.
pub trait Stepping<V>: Storage {
    /// Takes one step and returns its TD error, or changes no weight and returns `None`.
    fn take_step<R: Rule>(
        &mut self,
        rule: &R,
        state: &mut State<Self::Float>,
        transition: &RowTransition<V, Self::Float>,
    ) -> Option<Self::Float>;
    fn check_features(&self, name: &'static str, features: V) -> Result<(), Error>;
    /// The inner product of `features` with θ or its sum; not finite if they fail `check_features`.
    fn dot_theta(&self, state: &State<Self::Float>, quantity: Quantity, features: V)
    -> Self::Float;
}

/// The position of a batch call.
#[derive(Default)]
pub struct BatchProgress {
    /// The index of the next transition.
    pub index: usize,
    /// The number of consecutive times that the store's batch kernel has discarded its work.
    pub failure_count: u32,
}

impl BatchProgress {
    /// Increments `failure_count`, and returns its previous value.
    pub fn record_failure(&mut self) -> u32 {
        let previous = self.failure_count;
        self.failure_count = previous.saturating_add(1);
        previous
    }
}

/// It does not extend [`Stepping`], because a bound with both [`Reads`] and [`ReadsRows`] would then be ambiguous.
pub trait BatchStepping<F: FeatureMatrix>: Storage {
    /// Takes any number of steps from `progress.index` on, and returns the number of single steps (at least 1) that
    /// the caller must take before calling it again. It writes to `td_errors` unless that is empty.
    fn advance_batch<R: Rule>(
        &mut self,
        _rule: &R,
        _state: &mut State<Self::Float>,
        _batch: &Batch<'_, F, Self::Float>,
        _progress: &mut BatchProgress,
        _td_errors: &mut [Self::Float],
    ) -> usize {
        usize::MAX
    }

    /// [`Stepping::take_step`] on the `transition` at `index` in `batch`, whose later rows the store may prefetch.
    fn take_batch_step<R: Rule>(
        &mut self,
        rule: &R,
        state: &mut State<Self::Float>,
        transition: &RowTransition<F::Row, Self::Float>,
        batch: &Batch<'_, F, Self::Float>,
        index: usize,
    ) -> Option<Self::Float>;

    /// [`Stepping::check_features`] on a row.
    fn check_row(&self, name: &'static str, row: F::Row) -> Result<(), Error>;
}
