//! The dense store's single step.

use fearless_simd::Simd;

use super::passes::{self, IterateWeights, Vectors};
use super::planes::Dense;
use crate::memory::Memory;
use crate::state::State;
use crate::store::interface::{Quantity, Stepping, Storage};
use crate::store::numerics::{add_compensated, is_state_finite};
use crate::transition::RowTransition;
use crate::update::{Block, SimdJob, compute_update};
use crate::{Error, Float, Rule};

/// The number of steps between runs of [`FlushSums`]. It bounds the rounding error of the partial sums in f32.
pub const FLUSH_INTERVAL: u64 = 512;

impl<'v, T: Float, M: Memory<Float = T>> Stepping<&'v [T]> for Dense<M> {
    #[inline(always)]
    fn take_step<R: Rule>(
        &mut self,
        rule: &R,
        state: &mut State<T>,
        transition: &RowTransition<&'v [T], T>,
    ) -> Option<T> {
        let path = state.path;
        let td_error = if state.has_traces() {
            path.run(&mut Step::<M, R, true> {
                store: self,
                rule,
                state,
                transition,
            })?
        } else {
            path.run(&mut Step::<M, R, false> {
                store: self,
                rule,
                state,
                transition,
            })?
        };
        if (state.step_count + 1).is_multiple_of(FLUSH_INTERVAL) {
            path.run(FlushSums { store: self, state });
        }
        Some(td_error)
    }

    fn check_features(&self, name: &'static str, features: &[T]) -> Result<(), Error> {
        Error::require_length(name, features.len(), self.get_feature_count())?;
        Error::require_finite(name, features)
    }

    #[inline]
    fn dot_theta(&self, state: &State<T>, quantity: Quantity, features: &[T]) -> T {
        if features.len() != self.get_feature_count() {
            return T::from_f64(f64::NAN);
        }
        Self::combine_planes(state, Block::Theta, quantity, |plane| {
            state.path.run(&Dot(self.get_plane(plane), features))
        })
    }
}

struct Step<'a, M: Memory, R, const TRACES: bool> {
    store: &'a mut Dense<M>,
    rule: &'a R,
    state: &'a mut State<M::Float>,
    transition: &'a RowTransition<&'a [M::Float], M::Float>,
}

/// By reference: copying a job that was just written causes a store-forwarding stall as long as a short step.
impl<'a, M: Memory, R: Rule, const TRACES: bool> SimdJob for &mut Step<'a, M, R, TRACES> {
    type Output = Option<M::Float>;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Option<M::Float> {
        let (store, rule, state, transition) = (
            &mut *self.store,
            self.rule,
            &mut *self.state,
            self.transition,
        );
        let sample = transition.scalars.sample;
        let check_length = |vector: &'a [M::Float]| {
            vector
                .split_at_checked(store.get_feature_count())
                .filter(|(_, rest)| rest.is_empty())
        };
        let (phi, next_phi) = (
            check_length(transition.features)?.0,
            check_length(transition.next_features)?.0,
        );
        let [theta, y, trace, sum_theta, sum_y] = store.split_planes();
        let mut vectors = Vectors {
            phi,
            next_phi,
            discount: sample.discount,
            theta,
            y,
            trace,
            sum_theta,
            sum_y,
        };
        let products = vectors.compute_products::<S, TRACES>(simd);
        let mut recurrent = state.recurrent;
        let update = compute_update::<R, _, TRACES>(
            rule,
            &state.parameters,
            sample,
            &products,
            &mut recurrent,
            true,
        );
        if !is_state_finite(
            &recurrent,
            update.bound_squared_trace::<TRACES>(&products.gram),
        ) {
            return None;
        }
        state.recurrent = recurrent;
        let weights = IterateWeights {
            before: state.iterate_weights,
            after: state.next_iterate_weights,
        };
        let weights =
            (state.options.is_averaged && state.step_count.is_multiple_of(2)).then_some(weights);
        // Each arm is compiled separately, with its constants folded.
        match (update.with_unit_scales(), weights) {
            (Some(update), None) => vectors.apply_update::<S, R, TRACES>(simd, &update, None),
            (Some(update), Some(_)) => vectors.apply_update::<S, R, TRACES>(simd, &update, weights),
            (None, None) => vectors.apply_update::<S, R, TRACES>(simd, &update, None),
            (None, Some(_)) => vectors.apply_update::<S, R, TRACES>(simd, &update, weights),
        }
        Some(update.td_error)
    }
}

/// Adds the partial sums to the compensated totals and recomputes the norms, which removes accumulated rounding error.
pub struct FlushSums<'a, M: Memory> {
    pub store: &'a mut Dense<M>,
    pub state: &'a mut State<M::Float>,
}

impl<M: Memory> SimdJob for FlushSums<'_, M> {
    type Output = ();

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let [theta, y, _, sum_theta, sum_y, total_theta, total_y] = self.store.split_planes();
        for (block, weights, sums, totals) in [
            (Block::Theta, theta, sum_theta, total_theta),
            (Block::Y, y, sum_y, total_y),
        ] {
            self.state.recurrent.squared_norms[block] = passes::dot(simd, weights, weights);
            if self.state.options.is_averaged {
                sums.iter_mut()
                    .zip(totals)
                    .for_each(|(sum, total)| add_compensated(sum, total));
            }
        }
    }
}

struct Dot<'a, T>(&'a [T], &'a [T]);

impl<T: Float> SimdJob for &Dot<'_, T> {
    type Output = T;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> T {
        passes::dot(simd, self.0, self.1)
    }
}
