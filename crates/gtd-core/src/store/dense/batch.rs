//! The dense store's batch step: it divides a batch into chunks for the kernel, and requests single steps otherwise.

use super::chunk::{Chunk, MAX_VECTOR_COUNT};
use super::planes::Dense;
use super::scalars::{GatherScalars, MAX_STEP_COUNT, ScalarBuffers};
use super::step::{FLUSH_INTERVAL, FlushSums};
use crate::memory::Memory;
use crate::state::State;
use crate::store::interface::{BatchProgress, BatchStepping, Stepping, Storage};
use crate::transition::RowTransition;
use crate::update::{Block, PerBlock};
use crate::{Batch, Error, Float, Rows, Rule};

/// With fewer steps left in the batch, setting up a chunk costs more than it saves.
const MIN_STEP_COUNT: usize = 16;

/// A chunk is not attempted while a squared norm is above this fraction of its squared radius.
const MAX_SQUARED_NORM_FRACTION: f64 = 0.9;

/// After n consecutive discarded chunks, 2^min(n, this) chunks' worth of single steps follow.
const MAX_BACKOFF_EXPONENT: u32 = 5;

impl<'r, T: Float, M: Memory<Float = T>> BatchStepping<Rows<'r, T>> for Dense<M> {
    #[inline(always)]
    fn take_batch_step<R: Rule>(
        &mut self,
        rule: &R,
        state: &mut State<T>,
        transition: &RowTransition<&'r [T], T>,
        _: &Batch<'_, Rows<'r, T>, T>,
        _: usize,
    ) -> Option<T> {
        self.take_step(rule, state, transition)
    }

    fn check_row(&self, name: &'static str, row: &'r [T]) -> Result<(), Error> {
        self.check_features(name, row)
    }

    fn advance_batch<R: Rule>(
        &mut self,
        rule: &R,
        state: &mut State<T>,
        batch: &Batch<'_, Rows<'r, T>, T>,
        progress: &mut BatchProgress,
        td_errors: &mut [T],
    ) -> usize {
        let (feature_count, lanes) = (
            self.get_feature_count(),
            state.path.get_vector_size() / size_of::<T>(),
        );
        let padding = feature_count.next_multiple_of(lanes) - feature_count;
        // The kernel reads whole SIMD vectors, so it cannot take the last rows of a batch that needs padding.
        let end = batch
            .get_transition_count()
            .saturating_sub(padding.div_ceil(feature_count));
        let has_valid_widths =
            batch.features.width == feature_count && batch.next_features.width == feature_count;
        if !has_valid_widths
            || feature_count > MAX_VECTOR_COUNT * lanes
            || progress.index + MIN_STEP_COUNT > end
        {
            return usize::MAX;
        }
        if !state.step_count.is_multiple_of(2) {
            return 1;
        }
        if !rule.uses_midpoint() && is_near_boundary(state) {
            return MAX_STEP_COUNT << progress.record_failure().min(MAX_BACKOFF_EXPONENT);
        }

        let mut buffers = ScalarBuffers::default();
        while progress.index + 2 <= end {
            let (start, steps_until_flush) = (
                progress.index,
                FLUSH_INTERVAL - state.step_count % FLUSH_INTERVAL,
            );
            let step_count = ((end - start) / 2 * 2)
                .min(MAX_STEP_COUNT)
                .min(steps_until_flush as usize);
            let (buffers, columns, needs_probabilities) =
                (&mut buffers, &batch.columns, rule.needs_probabilities());
            let gather = GatherScalars {
                buffers,
                columns,
                state,
                start,
                count: step_count,
                needs_probabilities,
            };
            let Some((scalars, total_weights)) = state.path.run(gather) else {
                return MAX_STEP_COUNT;
            };
            let [theta, y, trace, sum_theta, sum_y] = self.split_planes();
            let mut chunk = Chunk {
                features: &batch.features.entries[start * feature_count..],
                next_features: &batch.next_features.entries[start * feature_count..],
                scalars,
                td_errors: td_errors.get_mut(start..).unwrap_or_default(),
                state,
                weights: PerBlock { theta, y },
                trace,
                sums: PerBlock {
                    theta: sum_theta,
                    y: sum_y,
                },
            };
            if !rule.specialize(&mut chunk) {
                return MAX_STEP_COUNT << progress.record_failure().min(MAX_BACKOFF_EXPONENT);
            }
            *progress = BatchProgress {
                index: start + step_count,
                failure_count: 0,
            };
            state.count_steps(step_count as u64, total_weights);
            if state.step_count.is_multiple_of(FLUSH_INTERVAL) {
                state.path.run(FlushSums { store: self, state });
            }
        }
        usize::MAX
    }
}

fn is_near_boundary<T: Float>(state: &State<T>) -> bool {
    let (squared_norms, squared_radii) = (
        state.recurrent.squared_norms,
        state.parameters.squared_radii,
    );
    Block::ALL.into_iter().any(|block| {
        squared_norms[block].into() > MAX_SQUARED_NORM_FRACTION * squared_radii[block].into()
    })
}

#[cfg(all(test, feature = "std"))]
mod tests {
    use super::*;
    use crate::{Options, SimdPath, Td};

    /// Single steps give the same weights, so only this test would notice a kernel that always discards its work.
    #[test]
    fn kernel_takes_all_but_the_last_rows() {
        let (entries, rewards) = ([0.1; 600 * 37], [1.0; 600]);
        for path in SimdPath::available() {
            for (feature_count, lambda) in [
                (1, 0.0),
                (3, 0.0),
                (8, 0.0),
                (13, 0.0),
                (37, 0.0),
                (13, 0.5),
            ] {
                let rows = Rows::new(&entries[..600 * feature_count], feature_count);
                let mut state = State::new(
                    Options::new(0.01)
                        .lambda(lambda)
                        .projected(1e3, 1e3)
                        .averaged(),
                    path,
                );
                let (mut store, mut progress) =
                    (Dense::vec(feature_count).unwrap(), BatchProgress::default());
                store.advance_batch(
                    &Td,
                    &mut state,
                    &Batch::new(rows, &rewards, rows, 0.9),
                    &mut progress,
                    &mut [],
                );
                assert!(
                    progress.index >= 592,
                    "{path}, feature_count {feature_count}: {}",
                    progress.index
                );
            }
        }
    }
}
