//! Consecutive steps within one block of outcomes.

use std::ops::Range;

use crate::decay::DecayBlock;
use crate::outcomes::{BLOCK_LENGTH, OutcomeBlock};
use crate::state::GroupState;
use crate::tables::OutcomeRecord;

/// The steps on which a layout adds to its sums over time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SumSchedule {
    Never,
    /// Every step but the first adds the iterate before it, times its weight.
    EveryStep,
    /// An odd step adds the iterates before and after it, which halves the loads and stores. Every weight is 1.
    OddSteps,
}

/// Step t applies update t, which is the identity for t = 0, and computes update t + 1.
pub struct Steps<'a> {
    pub range: Range<u64>,
    /// One for each run, and padding for unused lanes.
    pub blocks: &'a [OutcomeBlock],
    pub records: &'a [OutcomeRecord],
    pub is_projected: bool,
    pub sum_schedule: SumSchedule,
    /// `None` if the step sizes are constant.
    pub decay: Option<&'a DecayBlock>,
}

impl Steps<'_> {
    /// For each step, its offset in the block and whether it adds to the sums.
    #[inline(always)]
    pub fn list_offsets(&self) -> impl Iterator<Item = (u8, bool)> + use<> {
        let mask = match self.sum_schedule {
            SumSchedule::Never => 0,
            SumSchedule::EveryStep => u64::MAX,
            SumSchedule::OddSteps => 1,
        };
        self.range
            .clone()
            .map(move |step| ((step % BLOCK_LENGTH as u64) as u8, step & mask != 0))
    }

    /// The weight in the mean of the iterate before the step at `offset`.
    #[inline(always)]
    pub fn get_sum_weight(&self, offset: u8) -> f64 {
        match self.decay {
            Some(decay) => decay.get_previous_factor(offset),
            None => 1.0,
        }
    }

    /// Converts the outcomes that these steps read in one run. As in a block, `converted` starts with the predecessor.
    #[inline(always)]
    pub fn convert_ids<T>(
        &self,
        run: usize,
        converted: &mut [T; BLOCK_LENGTH + 1],
        convert: impl Fn(u32) -> T,
    ) {
        let first = (self.range.start % BLOCK_LENGTH as u64) as usize;
        let positions = first..first + (self.range.end - self.range.start) as usize + 1;
        for (slot, &id) in converted[positions.clone()]
            .iter_mut()
            .zip(&self.blocks[run].0[positions])
        {
            *slot = convert(id);
        }
    }
}

/// A rule, for layouts that are not generic over it.
pub trait Executor<V>: Send {
    /// Computes each group's `update` from its `products`, for the step at `offset`.
    fn compute_updates(&self, groups: &mut [GroupState<V>], steps: &Steps<'_>, offset: u8);
    /// Whether an update is left unprojected, with its squared norms in `recurrent`, for the layout to project.
    fn defers_projection(&self) -> bool;
}
