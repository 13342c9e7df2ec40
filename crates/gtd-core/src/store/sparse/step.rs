//! The sparse store's step.

use core::iter::empty;

use super::block::{BlockView, Record, add_multiples};
use super::planes::{Planes, Sparse};
use super::prefetch::interleave_prefetches;
use crate::features::{FeatureMatrix, SparseVector};
use crate::memory::Memory;
use crate::state::State;
use crate::store::interface::{BatchStepping, Quantity, Stepping, Storage};
use crate::store::numerics::is_state_finite;
use crate::transition::RowTransition;
use crate::update::{
    BasisValues, Block, Gram, MAX_SCALE_RATIO, PerBlock, Products, Terms, ThetaTerms,
};
use crate::update::{compute_projection, compute_update};
use crate::{Batch, Error, Float, Number, Rule};

/// A batch prefetches the records of the transition this many steps ahead.
const PREFETCH_DISTANCE: usize = 2;

/// The size of a typical L2 cache.
const MAX_CACHED_BYTES: usize = 1 << 19;

/// A sparse vector's inner products with θ and y, its largest magnitude, and an upper bound on its norm.
#[derive(Clone, Copy, Default)]
struct VectorProducts<T> {
    theta: T,
    y: T,
    largest: T,
    norm_bound: T,
}

impl<T: Float> Planes<'_, T> {
    /// `None` if an index is out of range.
    #[inline(always)]
    fn compute_products(
        &self,
        entries: impl ExactSizeIterator<Item = (usize, T)>,
    ) -> Option<VectorProducts<T>> {
        let (mut largest, count) = (T::default(), entries.len());
        // Alternating between two accumulators hides the latency of the additions.
        let (mut sums, mut other_sums) = ([T::default(); 2], [T::default(); 2]);
        for (feature, value) in entries {
            let [[theta, y], _] = *self.records.get(feature)?;
            (sums, other_sums) = (other_sums, [sums[0] + theta * value, sums[1] + y * value]);
            largest = Number::max(largest, Number::abs(value));
        }
        Some(VectorProducts {
            theta: (sums[0] + other_sums[0]) * T::from_f64(self.blocks.theta.state.lazy.scale),
            y: (sums[1] + other_sums[1]) * T::from_f64(self.blocks.y.state.lazy.scale),
            largest,
            norm_bound: largest * T::from_f64(count as f64),
        })
    }

    /// The exact Gram matrix of φ, Δφ and the trace. Indices may repeat, so each vector is scattered to `scratch` first.
    fn compute_gram<V: SparseVector<T>>(&mut self, phi: V, next_phi: V, discount: T) -> Gram<T> {
        let dot = |vector: V, dense: &[T]| {
            vector
                .iter_entries()
                .map(|(feature, value)| value * dense[feature])
                .sum::<T>()
        };
        phi.iter_entries()
            .for_each(|(feature, value)| self.scratch[feature] += value);
        let phi_phi = dot(phi, self.scratch);
        next_phi
            .iter_entries()
            .for_each(|(feature, value)| self.scratch[feature] -= discount * value);
        let phi_difference = dot(phi, self.scratch);
        let difference_difference = phi_difference - discount * dot(next_phi, self.scratch);
        phi.iter_entries()
            .chain(next_phi.iter_entries())
            .for_each(|(feature, _)| self.scratch[feature] = T::default());
        let mut trace = BasisValues::splat(T::default());
        if *self.trace.active_count > 0 {
            trace.phi = dot(phi, self.trace.values);
            trace.difference = trace.phi - discount * dot(next_phi, self.trace.values);
            trace.trace = self
                .trace
                .iter_entries()
                .map(|(_, value)| value * value)
                .sum();
        }
        Gram {
            phi_phi,
            phi_difference,
            difference_difference,
            trace,
        }
    }
}

/// [`add_multiples`], which skips y, or both blocks, if their multiples are 0.
#[inline(always)]
fn add_non_zero_multiples<R: Rule, T: Float>(
    blocks: &mut PerBlock<BlockView<'_, T>>,
    records: &mut [Record<T>],
    PerBlock { theta, y }: PerBlock<T>,
    entries: impl Iterator<Item = (usize, T)>,
) {
    if R::USES_Y && y != T::default() {
        add_multiples(blocks, records, [theta, y], entries);
    } else if theta != T::default() {
        add_multiples(blocks, records, [theta], entries);
    }
}

impl<T: Float, M: Memory<Float = T>> Sparse<M> {
    /// Takes one step, and meanwhile prefetches the records of the `upcoming` rows' entries.
    fn step_with_prefetch<R: Rule, V: SparseVector<T>, const TRACES: bool>(
        &mut self,
        rule: &R,
        state: &mut State<T>,
        transition: &RowTransition<V, T>,
        upcoming: impl Iterator<Item = (usize, T)>,
        upcoming_next: impl Iterator<Item = (usize, T)>,
    ) -> Option<T> {
        let (phi, next_phi, sample) = (
            transition.features,
            transition.next_features,
            transition.scalars.sample,
        );
        let (mut planes, zero) = (self.split_planes(), T::default());
        let with_phi = planes.compute_products(phi.iter_entries())?;
        let with_next = planes.compute_products(next_phi.iter_entries())?;
        let with_trace = if TRACES {
            planes.compute_products(planes.trace.iter_entries())?
        } else {
            VectorProducts::default()
        };

        // Only a midpoint needs the exact Gram matrix. Otherwise an upper bound suffices to detect overflow, and the
        // norms are updated with the entries, before the projection below.
        let mut parameters = state.parameters;
        let gram = if rule.uses_midpoint() {
            planes.compute_gram(phi, next_phi, sample.discount)
        } else {
            parameters.squared_radii = PerBlock::splat(T::from_f64(f64::INFINITY));
            let norm_bound = with_phi.norm_bound + with_next.norm_bound + with_trace.norm_bound;
            Gram::splat(norm_bound * norm_bound)
        };
        let difference = with_phi.theta - sample.discount * with_next.theta;
        let products = Products {
            theta: BasisValues {
                phi: with_phi.theta,
                difference,
                trace: with_trace.theta,
            },
            y: BasisValues {
                phi: with_phi.y,
                difference: zero,
                trace: with_trace.y,
            },
            gram,
        };
        let mut recurrent = state.recurrent;
        let update = compute_update::<R, T, TRACES>(
            rule,
            &parameters,
            sample,
            &products,
            &mut recurrent,
            true,
        );
        // Stored entries may be `MAX_SCALE_RATIO` times the weights, and their squares must not overflow either.
        let (squared_norm_bounds, squared_ratio) = (
            recurrent.squared_norms,
            T::from_f64(MAX_SCALE_RATIO * MAX_SCALE_RATIO),
        );
        recurrent.squared_norms = squared_norm_bounds.map(|bound| bound * squared_ratio);
        if !is_state_finite(&recurrent, update.bound_squared_trace::<TRACES>(&gram)) {
            return None;
        }

        let Planes {
            records,
            blocks,
            trace,
            ..
        } = &mut planes;
        let (squared_radii, scales) = (
            state.parameters.squared_radii,
            PerBlock {
                theta: update.theta.scale,
                y: update.y.scale,
            },
        );
        for block in Block::ALL.into_iter().take(if R::USES_Y { 2 } else { 1 }) {
            let weight = if state.options.is_averaged {
                state.iterate_weights[block]
            } else {
                zero
            };
            let force_rescale = squared_norm_bounds[block] > squared_radii[block] * squared_ratio;
            blocks[block].advance(records, weight, scales[block], force_rescale);
        }
        let (phi_entries, next_entries) = (
            interleave_prefetches(phi.iter_entries(), upcoming, records.as_ptr()),
            interleave_prefetches(next_phi.iter_entries(), upcoming_next, records.as_ptr()),
        );
        let (theta, y) = (update.theta.coefficients, update.y.coefficients);
        let theta_phi = if ThetaTerms::<R, TRACES>::USED.phi {
            theta.phi + theta.difference
        } else {
            theta.difference
        };
        add_non_zero_multiples::<R, T>(
            blocks,
            records,
            PerBlock {
                theta: theta_phi,
                y: y.phi,
            },
            phi_entries,
        );
        if sample.discount * theta.difference != zero {
            add_multiples(
                blocks,
                records,
                [-sample.discount * theta.difference],
                next_entries,
            );
        }
        if TRACES {
            add_non_zero_multiples::<R, T>(
                blocks,
                records,
                PerBlock {
                    theta: theta.trace,
                    y: y.trace,
                },
                trace.iter_entries(),
            );
        }
        for block in Block::ALL {
            let block_state = &mut *blocks[block].state;
            let mut squared_norm = block_state.get_squared_norm();
            if squared_norm > squared_radii[block].into() {
                let factor;
                (factor, squared_norm) =
                    compute_projection(squared_norm, squared_radii[block].into());
                block_state.lazy.scale *= factor;
            }
            recurrent.squared_norms[block] = T::from_f64(squared_norm);
        }
        if TRACES {
            trace.advance(
                update.trace_decay,
                update.trace_gain,
                with_trace.largest,
                phi.iter_entries(),
            );
        }
        state.recurrent = recurrent;
        Some(update.td_error)
    }
}

impl<T: Float, M: Memory<Float = T>, V: SparseVector<T>> Stepping<V> for Sparse<M> {
    #[inline]
    fn take_step<R: Rule>(
        &mut self,
        rule: &R,
        state: &mut State<T>,
        transition: &RowTransition<V, T>,
    ) -> Option<T> {
        if state.has_traces() {
            self.step_with_prefetch::<R, V, true>(rule, state, transition, empty(), empty())
        } else {
            self.step_with_prefetch::<R, V, false>(rule, state, transition, empty(), empty())
        }
    }

    fn check_features(&self, name: &'static str, features: V) -> Result<(), Error> {
        let feature_count = self.get_feature_count();
        features
            .iter_entries()
            .enumerate()
            .try_for_each(|(position, (index, value))| match index {
                usize::MAX => Err(Error::InvalidIndex { name, position }),
                _ if index >= feature_count => Err(Error::IndexOutOfRange {
                    name,
                    index,
                    features: feature_count,
                }),
                _ if !value.is_finite() => Err(Error::NotFinite { name, index }),
                _ => Ok(()),
            })
    }

    fn dot_theta(&self, _: &State<T>, quantity: Quantity, features: V) -> T {
        let read_weight = |index| {
            if index < self.get_feature_count() {
                self.read_as_f64(Block::Theta, quantity, index)
            } else {
                f64::NAN
            }
        };
        T::from_f64(
            features
                .iter_entries()
                .map(|(index, value)| read_weight(index) * value.into())
                .sum(),
        )
    }
}

impl<T: Float, M: Memory<Float = T>, F: FeatureMatrix<Row: SparseVector<T>>> BatchStepping<F>
    for Sparse<M>
{
    fn check_row(&self, name: &'static str, row: F::Row) -> Result<(), Error> {
        self.check_features(name, row)
    }

    #[inline]
    fn take_batch_step<R: Rule>(
        &mut self,
        rule: &R,
        state: &mut State<T>,
        transition: &RowTransition<F::Row, T>,
        batch: &Batch<'_, F, T>,
        index: usize,
    ) -> Option<T> {
        let index = index + PREFETCH_DISTANCE;
        // With traces, the trace's entries dominate the time. Records that fit in the cache need no prefetching.
        let is_large = self.get_feature_count() * size_of::<Record<T>>() > MAX_CACHED_BYTES;
        if state.has_traces() || !is_large || index >= batch.get_transition_count() {
            return self.take_step(rule, state, transition);
        }
        let (upcoming, upcoming_next) = (
            batch.features.get_row(index),
            batch.next_features.get_row(index),
        );
        self.step_with_prefetch::<R, _, false>(
            rule,
            state,
            transition,
            upcoming.iter_entries(),
            upcoming_next.iter_entries(),
        )
    }
}
