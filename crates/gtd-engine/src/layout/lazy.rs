//! The scales of a group whose weights are stored as w = scale × v, so that no step multiplies them.

use gtd_core::update::{Block, LazyScale, PerBlock, Update, compute_projection};

use crate::state::GroupState;
use crate::steps::SumSchedule;
use crate::vector::Vector;

/// A sum loses log₁₀ of this many digits to cancellation.
const MAX_SUMMED_SCALE_RATIO: f64 = 1e2;

/// Without sums nothing cancels, so a scale only has to stay far from underflow and overflow.
const MAX_UNSUMMED_SCALE_RATIO: f64 = 1e50;

#[derive(Clone, Copy)]
pub struct GroupScales<V> {
    pub blocks: PerBlock<LazyScale<V>>,
    /// 1 / scale, which converts a change of w to a change of v.
    pub reciprocals: PerBlock<V>,
    /// Whether a scale has changed since the last [`needs_rescaling`](Self::needs_rescaling).
    is_unchecked: bool,
    /// False if every scale is 1.
    pub is_scaled: bool,
}

impl<V: Vector> GroupScales<V> {
    #[inline(always)]
    pub fn new(like: V) -> Self {
        Self {
            blocks: PerBlock::splat(LazyScale::new(like)),
            reciprocals: PerBlock::splat(like.constant(1.0)),
            is_unchecked: false,
            is_scaled: false,
        }
    }

    #[inline(always)]
    pub fn get_scales(&self) -> PerBlock<V> {
        PerBlock {
            theta: self.blocks.theta.scale,
            y: self.blocks.y.scale,
        }
    }

    #[inline(always)]
    pub fn get_scale_sums(&self) -> PerBlock<V> {
        PerBlock {
            theta: self.blocks.theta.scale_sum,
            y: self.blocks.y.scale_sum,
        }
    }

    /// Adds `sum_weight` times the current iterate to the sums if `is_summed`, then applies the scales of `update`.
    #[inline(always)]
    pub fn advance(&mut self, update: &Update<V>, is_summed: bool, sum_weight: V) {
        for (block, factor) in [
            (Block::Theta, update.theta.scale),
            (Block::Y, update.y.scale),
        ] {
            if is_summed {
                self.blocks[block].scale_sum =
                    sum_weight.mul_add(self.blocks[block].scale, self.blocks[block].scale_sum);
            }
            if !factor.all_equal(factor.constant(1.0)) {
                self.multiply(block, factor);
            }
        }
    }

    /// Completes an unprojected update. The change of v does not depend on the factor, so no pass waits for it.
    #[inline(always)]
    pub fn project(&mut self, group: &mut GroupState<V>) {
        for block in Block::ALL {
            let (squared_norm, squared_radius) = (
                &mut group.recurrent.squared_norms[block],
                group.parameters.squared_radii[block],
            );
            if squared_norm.any_above(squared_radius) {
                let factor;
                (factor, *squared_norm) = compute_projection(*squared_norm, squared_radius);
                self.multiply(block, factor);
            }
        }
    }

    #[inline(always)]
    fn multiply(&mut self, block: Block, factor: V) {
        let scale = self.blocks[block].scale * factor;
        (self.blocks[block].scale, self.reciprocals[block]) = (scale, scale.constant(1.0) / scale);
        (self.is_unchecked, self.is_scaled) = (true, true);
    }

    /// Whether the caller must apply the scales to its entries, and reset them, before it changes an entry.
    #[inline(always)]
    pub fn needs_rescaling(&mut self, schedule: SumSchedule) -> bool {
        if !std::mem::take(&mut self.is_unchecked) {
            return false;
        }
        let (PerBlock { theta, y }, reciprocals) = (self.get_scales(), self.reciprocals);
        let squares = theta.mul_add(theta, y * y)
            + reciprocals
                .theta
                .mul_add(reciprocals.theta, reciprocals.y * reciprocals.y);
        let ratio = if schedule == SumSchedule::Never {
            MAX_UNSUMMED_SCALE_RATIO
        } else {
            MAX_SUMMED_SCALE_RATIO
        };
        squares.any_above(squares.constant(ratio * ratio))
    }
}
