//! The sparse store's memory.

use super::block::{BlockState, BlockView, Record, add_multiples};
use super::trace::Trace;
use crate::memory::{self, Inline, Memory};
use crate::state::State;
use crate::store::interface::{Quantity, Storage};
use crate::update::{Block, PerBlock};
use crate::{Error, Float};

/// The records (4), the totals (2) and active lists (2) of θ and y, the trace and its active list, and scratch.
const PLANE_COUNT: usize = 11;
const RECORD_LENGTH: usize = 4;

/// Weights for sparse feature vectors, given as slices of [`SparseEntry`](crate::SparseEntry). The values of a
/// repeated index are added.
///
/// A step takes time in proportion to its non-zeros, with projection and averaging too. Occasionally a step also
/// *rescales*: it visits every non-zero weight. With λ > 0 a step visits the trace's non-zeros as well; an entry is
/// dropped once it falls below 1e-8 of the largest.
///
/// It holds 11 numbers for each feature.
#[derive(Clone, Debug)]
pub struct Sparse<M> {
    memory: M,
    feature_count: usize,
    blocks: PerBlock<BlockState>,
    trace_active_count: usize,
}

/// The type that [`Sparse::array`] returns.
pub type SparseArray<T, const D: usize> = Sparse<Inline<T, D, PLANE_COUNT>>;

/// The type that [`Sparse::vec`] returns.
#[cfg(feature = "alloc")]
pub type SparseVec<T> = Sparse<memory::Heap<T>>;

impl<T: Float, const D: usize> SparseArray<T, D> {
    /// Weights for `D` features inside the learner itself.
    pub fn array() -> Self {
        Self::from_memory(Inline::zeroed(), D)
    }
}

impl<'a, T: Float> Sparse<&'a mut [T]> {
    /// Weights in `buffer`, which needs `11 × feature_count` numbers and is overwritten.
    pub fn slice(feature_count: usize, buffer: &'a mut [T]) -> Result<Self, Error> {
        Ok(Self::from_memory(
            memory::borrow_buffer(buffer, feature_count, PLANE_COUNT)?,
            feature_count,
        ))
    }
}

#[cfg(feature = "alloc")]
impl<T: Float> SparseVec<T> {
    /// Weights on the heap.
    pub fn vec(feature_count: usize) -> Result<Self, Error> {
        memory::check_feature_count(feature_count)?;
        Ok(Self::from_memory(
            memory::Heap::zeroed(feature_count * PLANE_COUNT),
            feature_count,
        ))
    }
}

/// A store's memory, split by purpose.
pub struct Planes<'a, T> {
    pub records: &'a mut [Record<T>],
    pub blocks: PerBlock<BlockView<'a, T>>,
    pub trace: Trace<'a, T>,
    /// All zeros between steps.
    pub scratch: &'a mut [T],
}

impl<T: Float, M: Memory<Float = T>> Sparse<M> {
    fn from_memory(memory: M, feature_count: usize) -> Self {
        Self {
            memory,
            feature_count,
            blocks: PerBlock::splat(BlockState::new()),
            trace_active_count: 0,
        }
    }

    #[inline(always)]
    pub(super) fn split_planes(&mut self) -> Planes<'_, T> {
        let feature_count = self.feature_count;
        let (records, mut rest) = self
            .memory
            .as_mut_slice()
            .split_at_mut(RECORD_LENGTH * feature_count);
        let mut take_plane = || {
            let plane;
            (plane, rest) = core::mem::take(&mut rest).split_at_mut(feature_count);
            plane
        };
        let (PerBlock { theta, y }, totals) =
            (&mut self.blocks, PerBlock::from_fn(|_| take_plane()));
        Planes {
            records: records.as_chunks_mut().0.as_chunks_mut().0,
            blocks: PerBlock {
                theta: BlockView {
                    block: Block::Theta,
                    state: theta,
                    totals: totals.theta,
                    active_list: take_plane(),
                },
                y: BlockView {
                    block: Block::Y,
                    state: y,
                    totals: totals.y,
                    active_list: take_plane(),
                },
            },
            trace: Trace {
                values: take_plane(),
                active_list: take_plane(),
                active_count: &mut self.trace_active_count,
            },
            scratch: take_plane(),
        }
    }

    #[inline(always)]
    pub(super) fn read_as_f64(&self, block: Block, quantity: Quantity, index: usize) -> f64 {
        let (numbers, offset) = (
            self.memory.as_slice(),
            RECORD_LENGTH * index + block as usize,
        );
        let total = &numbers[(RECORD_LENGTH + block as usize) * self.feature_count + index];
        self.blocks[block].read_weight(quantity, numbers[offset], numbers[offset + 2], total)
    }
}

/// The index in memory of a checkpoint's word. A checkpoint orders each record by block, so its middle two are swapped.
fn locate_word(position: usize, feature_count: usize) -> usize {
    match position % RECORD_LENGTH {
        1 | 2 if position < RECORD_LENGTH * feature_count => position ^ 3,
        _ => position,
    }
}

impl<T: Float, M: Memory<Float = T>> Storage for Sparse<M> {
    type Float = T;
    const KIND: &'static str = "sparse";

    fn get_feature_count(&self) -> usize {
        self.feature_count
    }

    fn read_weight(&self, _: &State<T>, block: Block, quantity: Quantity, index: usize) -> T {
        T::from_f64(self.read_as_f64(block, quantity, index))
    }

    fn set_initial_theta(&mut self, theta: &[T]) {
        self.memory.as_mut_slice()[..RECORD_LENGTH * self.feature_count].fill(T::default());
        self.blocks.theta = BlockState::new();
        let non_zeros = theta
            .iter()
            .copied()
            .enumerate()
            .filter(|&(_, value)| value != T::default());
        let Planes {
            records,
            mut blocks,
            ..
        } = self.split_planes();
        add_multiples(&mut blocks, records, [T::from_f64(1.0)], non_zeros);
    }

    /// The sums never include the current iterate.
    fn reweight_iterate(&mut self, _: &State<T>, _: PerBlock<T>) {}

    fn save_words(&self, write_word: &mut dyn FnMut(u64)) {
        for block in Block::ALL {
            let BlockState {
                lazy,
                squared_entries,
                active_count,
                steps_since_rescale,
            } = self.blocks[block];
            [lazy.scale, lazy.scale_sum, squared_entries]
                .into_iter()
                .for_each(|value| write_word(value.to_bits()));
            [active_count, steps_since_rescale]
                .into_iter()
                .for_each(|count| write_word(count as u64));
        }
        write_word(self.trace_active_count as u64);
        let numbers = self.memory.as_slice();
        (0..numbers.len()).for_each(|position| {
            write_word(numbers[locate_word(position, self.feature_count)].to_word())
        });
    }

    fn load_words(&mut self, read_word: &mut dyn FnMut() -> u64) {
        for block in Block::ALL {
            let BlockState {
                lazy,
                squared_entries,
                active_count,
                steps_since_rescale,
            } = &mut self.blocks[block];
            [lazy.scale, lazy.scale_sum, *squared_entries] =
                [(); 3].map(|()| f64::from_bits(read_word()));
            [*active_count, *steps_since_rescale] = [(); 2].map(|()| read_word() as usize);
        }
        self.trace_active_count = read_word() as usize;
        let numbers = self.memory.as_mut_slice();
        (0..numbers.len()).for_each(|position| {
            numbers[locate_word(position, self.feature_count)] = T::from_word(read_word())
        });
    }
}
