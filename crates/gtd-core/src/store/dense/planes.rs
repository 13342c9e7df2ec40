//! The dense store's memory: one plane, or array of d numbers, for each vector.

use crate::memory::{self, Inline, Memory};
use crate::state::State;
use crate::store::interface::{Quantity, Storage};
use crate::update::{Block, PerBlock};
use crate::{Error, Float};

/// θ, y, the trace, the partial sums of θ and y, and their compensated totals.
const PLANE_COUNT: usize = 7;
const FIRST_PARTIAL_SUM: usize = 3;
const FIRST_TOTAL: usize = 5;

/// Weights for dense feature vectors. A step makes two SIMD passes over them.
///
/// It holds 7 numbers for each feature.
#[derive(Clone, Debug)]
pub struct Dense<M> {
    memory: M,
    feature_count: usize,
    stride: usize,
}

/// The type that [`Dense::array`] returns.
pub type DenseArray<T, const D: usize> = Dense<Inline<T, D, PLANE_COUNT>>;

/// The type that [`Dense::vec`] returns.
#[cfg(feature = "alloc")]
pub type DenseVec<T> = Dense<memory::Heap<T>>;

impl<T: Float, const D: usize> DenseArray<T, D> {
    /// Weights for `D` features inside the learner itself.
    pub fn array() -> Self {
        Self {
            memory: Inline::zeroed(),
            feature_count: D,
            stride: D,
        }
    }
}

impl<'a, T: Float> Dense<&'a mut [T]> {
    /// Weights in `buffer`, which needs `7 × feature_count` numbers and is overwritten.
    pub fn slice(feature_count: usize, buffer: &'a mut [T]) -> Result<Self, Error> {
        let memory = memory::borrow_buffer(buffer, feature_count, PLANE_COUNT)?;
        Ok(Self {
            memory,
            feature_count,
            stride: feature_count,
        })
    }
}

#[cfg(feature = "alloc")]
impl<T: Float> DenseVec<T> {
    /// Weights on the heap.
    pub fn vec(feature_count: usize) -> Result<Self, Error> {
        memory::check_feature_count(feature_count)?;
        // A stride of an odd number of cache lines maps the planes to different cache sets.
        let line_length = memory::Heap::<T>::LINE;
        let stride = (feature_count.div_ceil(line_length) | 1) * line_length;
        Ok(Self {
            memory: memory::Heap::zeroed(stride * PLANE_COUNT),
            feature_count,
            stride,
        })
    }
}

impl<M: Memory> Dense<M> {
    pub(super) fn get_plane(&self, plane: usize) -> &[M::Float] {
        &self.memory.as_slice()[plane * self.stride..][..self.feature_count]
    }

    /// The first `N` planes.
    #[inline(always)]
    pub(super) fn split_planes<const N: usize>(&mut self) -> [&mut [M::Float]; N] {
        let (feature_count, stride) = (
            self.get_feature_count(),
            M::FEATURE_COUNT.unwrap_or(self.stride),
        );
        // This assertion lets the compiler remove the bounds checks below.
        assert!(
            feature_count <= stride && stride <= 2 * memory::MAX_FEATURES,
            "expected feature_count <= stride <= 2 * MAX_FEATURES"
        );
        let (mut rest, mut planes) = (
            &mut self.memory.as_mut_slice()[..N * stride],
            [const { [].as_mut_slice() }; N],
        );
        for slot in &mut planes {
            let plane;
            (plane, rest) = rest.split_at_mut(stride);
            *slot = &mut plane[..feature_count];
        }
        planes
    }

    /// Evaluates a linear function on a block's `quantity`, given its value on each plane.
    #[inline(always)]
    pub(super) fn combine_planes(
        state: &State<M::Float>,
        block: Block,
        quantity: Quantity,
        evaluate: impl Fn(usize) -> M::Float,
    ) -> M::Float {
        let (current, partial_sum, total) = (
            block as usize,
            FIRST_PARTIAL_SUM + block as usize,
            FIRST_TOTAL + block as usize,
        );
        match quantity {
            Quantity::Current => evaluate(current),
            Quantity::Sum if state.step_count.is_multiple_of(2) => {
                evaluate(total) + evaluate(partial_sum)
            }
            // An even step adds the iterates before and after it, which halves the passes over the sums.
            Quantity::Sum => {
                evaluate(total)
                    + (evaluate(partial_sum) - state.iterate_weights[block] * evaluate(current))
            }
        }
    }
}

impl<T: Float, M: Memory<Float = T>> Storage for Dense<M> {
    type Float = T;
    const KIND: &'static str = "dense";

    #[inline(always)]
    fn get_feature_count(&self) -> usize {
        M::FEATURE_COUNT.unwrap_or(self.feature_count)
    }

    fn read_weight(&self, state: &State<T>, block: Block, quantity: Quantity, index: usize) -> T {
        Self::combine_planes(state, block, quantity, |plane| self.get_plane(plane)[index])
    }

    fn set_initial_theta(&mut self, theta: &[T]) {
        let [plane] = self.split_planes();
        plane.copy_from_slice(theta);
    }

    /// After an odd number of steps the partial sums already include the current iterate.
    fn reweight_iterate(&mut self, state: &State<T>, previous_weights: PerBlock<T>) {
        if state.options.is_averaged && !state.step_count.is_multiple_of(2) {
            let [theta, y, _, sum_theta, sum_y] = self.split_planes();
            for (block, weights, sums) in [(Block::Theta, theta, sum_theta), (Block::Y, y, sum_y)] {
                let change = state.iterate_weights[block] - previous_weights[block];
                sums.iter_mut()
                    .zip(weights)
                    .for_each(|(sum, weight)| *sum += change * *weight);
            }
        }
    }

    fn save_words(&self, write_word: &mut dyn FnMut(u64)) {
        (0..PLANE_COUNT)
            .flat_map(|plane| self.get_plane(plane))
            .for_each(|value| write_word(value.to_word()));
    }

    fn load_words(&mut self, read_word: &mut dyn FnMut() -> u64) {
        self.split_planes::<PLANE_COUNT>()
            .into_iter()
            .flatten()
            .for_each(|value| *value = T::from_word(read_word()));
    }
}
