//! One block of sparse weights (θ or y), scaled and summed lazily.

use super::active_list::{add_to_active, mark_active};
use crate::Float;
use crate::store::interface::Quantity;
use crate::store::numerics::add_compensated;
use crate::update::{Block, LazyScale, PerBlock};

/// The numbers that a step accesses for one feature, in one cache line: the entries of θ and y, then their sum
/// offsets. Adjacent values for the two blocks let the compiler update both with one SIMD instruction.
pub type Record<T> = [[T; 2]; 2];

/// Rescaling bounds the sums' rounding error. In f32 it runs after this many steps, or one for each active entry.
const MIN_RESCALE_INTERVAL: usize = 512;

/// The scalars of a block. They are f64 even for f32 weights, because they accumulate over many steps.
#[derive(Clone, Copy, Debug)]
pub struct BlockState {
    pub lazy: LazyScale<f64>,
    /// The squared norm of the stored entries.
    pub squared_entries: f64,
    pub active_count: usize,
    pub steps_since_rescale: usize,
}

impl BlockState {
    pub fn new() -> Self {
        Self {
            lazy: LazyScale::new(0.0),
            squared_entries: 0.0,
            active_count: 0,
            steps_since_rescale: 0,
        }
    }

    #[inline(always)]
    pub fn get_squared_norm(&self) -> f64 {
        self.lazy.scale * self.lazy.scale * self.squared_entries
    }

    /// Reads and updates both round the scalars in this way, so that their contributions to a sum cancel exactly.
    #[inline(always)]
    fn round_scalars<T: Float>(&self) -> LazyScale<T> {
        LazyScale {
            scale: T::from_f64(self.lazy.scale),
            scale_sum: T::from_f64(self.lazy.scale_sum),
        }
    }

    #[inline(always)]
    pub fn read_weight<T: Float>(
        &self,
        quantity: Quantity,
        entry: T,
        sum_offset: T,
        total: &T,
    ) -> f64 {
        match quantity {
            Quantity::Current => self.lazy.scale * entry.into(),
            Quantity::Sum => {
                self.round_scalars().compute_sum(entry, sum_offset).into() + (*total).into()
            }
        }
    }
}

/// A block, borrowed for one step.
///
/// Rescaling visits only the active entries and deactivates the negligible ones, so frequent projection costs a
/// constant number of visits for each updated entry, not O(d).
pub struct BlockView<'a, T> {
    pub block: Block,
    pub state: &'a mut BlockState,
    pub totals: &'a mut [T],
    pub active_list: &'a mut [T],
}

impl<T: Float> BlockView<'_, T> {
    /// Adds `weight` × the current weights to the sum, then multiplies the weights by `factor`.
    ///
    /// Set `force_rescale` if the next projection will shrink the weights by a large factor, which would cause
    /// catastrophic cancellation in the sum offsets.
    #[inline(always)]
    pub fn advance(
        &mut self,
        records: &mut [Record<T>],
        weight: T,
        factor: T,
        force_rescale: bool,
    ) {
        let state = &mut *self.state;
        state.lazy.advance(weight.into(), factor.into());
        state.steps_since_rescale += 1;
        let rescale_interval_factor = if size_of::<T>() == size_of::<f32>() {
            1
        } else {
            16
        };
        let is_due = state.steps_since_rescale / rescale_interval_factor
            > state.active_count.max(MIN_RESCALE_INTERVAL);
        if is_due || force_rescale || state.lazy.needs_rescaling() {
            self.rescale_entries(records);
        }
    }

    /// Applies the scale to the active entries, and adds their sums to the totals.
    #[inline(never)]
    fn rescale_entries(&mut self, records: &mut [Record<T>]) {
        let BlockState {
            lazy, active_count, ..
        } = *self.state;
        let negligible =
            self.state.get_squared_norm() * (T::EPSILON * T::EPSILON) * (T::EPSILON * T::EPSILON);
        let mut rescaled = BlockState::new();
        for position in 0..active_count {
            let feature = self.active_list[position].to_word() as usize;
            let [entries, sum_offsets] = &mut records[feature];
            let (entry, sum_offset) = (
                &mut entries[self.block as usize],
                &mut sum_offsets[self.block as usize],
            );
            let (mut weight, mut offset) = ((*entry).into(), (*sum_offset).into());
            lazy.apply_scale(&mut weight, &mut offset);
            let mut sum = T::from_f64(-offset);
            add_compensated(&mut sum, &mut self.totals[feature]);
            (*entry, *sum_offset) = (T::from_f64(weight), -sum);
            let squared = (*entry).into() * (*entry).into();
            if squared > negligible {
                rescaled.squared_entries += squared;
                self.active_list[rescaled.active_count] = self.active_list[position];
                rescaled.active_count += 1;
            } else {
                *entry = T::default();
            }
        }
        *self.state = rescaled;
    }
}

/// Adds a multiple of a sparse vector to each of the first `N` blocks (θ, or θ and y), in one pass.
#[inline(always)]
pub fn add_multiples<T: Float, const N: usize>(
    blocks: &mut PerBlock<BlockView<'_, T>>,
    records: &mut [Record<T>],
    mut multiples: [T; N],
    entries: impl Iterator<Item = (usize, T)>,
) {
    let (mut scalars, mut norm_changes) = ([LazyScale::new(T::default()); N], [T::default(); N]);
    for k in 0..N {
        let state = &blocks[Block::ALL[k]].state;
        (multiples[k], scalars[k]) = (
            T::from_f64(multiples[k].into() / state.lazy.scale),
            state.round_scalars(),
        );
    }
    for (feature, value) in entries {
        let [weights, sum_offsets] = &mut records[feature];
        for (entry, block) in weights.iter_mut().zip(Block::ALL).take(N) {
            let view = &mut blocks[block];
            mark_active(
                entry,
                feature,
                view.active_list,
                &mut view.state.active_count,
            );
        }
        let (old_weights, old_offsets) = (*weights, *sum_offsets);
        for k in 0..N {
            let (before, after) = (
                old_weights[k],
                add_to_active(old_weights[k], multiples[k] * value),
            );
            (weights[k], sum_offsets[k]) = (
                after,
                scalars[k].update_sum_offset(old_offsets[k], before, after),
            );
            norm_changes[k] += (after - before) * (after + before);
        }
    }
    for k in 0..N {
        blocks[Block::ALL[k]].state.squared_entries += norm_changes[k].into();
    }
}
