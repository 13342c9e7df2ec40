//! The passes of the dense batch kernel for rows of one or two SIMD vectors, where latency limits a step.

use fearless_simd::prelude::*;

use super::workspace::{Passes, Row, SumWeights, Workspace, sum_lanes};
use crate::update::{BasisValues, PerBlock, Products, SimdVector, ThetaTerms, Update, YTerms};
use crate::{Float, Number, Rule};

/// A row's products use the weights from before the previous step, and are corrected after their lanes are summed:
/// (θ + cΔφ)·x = θ·x + c(Δφ·x). That takes the lane sums off the critical path.
///
/// It requires λ = 0, constant step sizes and a rule without a midpoint, which reads only θ·Δφ and y·φ.
pub struct LookaheadPasses<N, const LENGTH: usize> {
    weights: [PerBlock<N>; LENGTH],
    /// The previous row's basis, masked.
    previous: [BasisValues<N>; LENGTH],
}

impl<S: Simd, T: Float, const LENGTH: usize> LookaheadPasses<SimdVector<S, T>, LENGTH> {
    /// Returns the lane-wise partial squared norms. The sums are unweighted until the passes finish.
    #[inline(always)]
    fn apply_update<R: Rule>(
        &mut self,
        workspace: &mut Workspace<S, T, LENGTH>,
        update: &Update<SimdVector<S, T>>,
        is_summed: bool,
    ) -> PerBlock<SimdVector<S, T>> {
        let mut squared_norms = PerBlock::splat(update.td_error.constant(-0.0));
        for index in 0..LENGTH {
            let (before, previous, sums) = (
                self.weights[index],
                self.previous[index],
                &mut workspace.records[index].sums,
            );
            let theta = update
                .theta
                .apply::<ThetaTerms<R, false>>(before.theta, previous);
            self.weights[index].theta = theta;
            squared_norms.theta = theta.mul_add(theta, squared_norms.theta);
            if is_summed {
                sums.theta = sums.theta + (before.theta + theta);
            }
            if R::USES_Y {
                let y = update.y.apply::<YTerms<false>>(before.y, previous);
                self.weights[index].y = y;
                squared_norms.y = y.mul_add(y, squared_norms.y);
                if is_summed {
                    sums.y = sums.y + (before.y + y);
                }
            }
        }
        workspace.record_norms(squared_norms);
        squared_norms
    }
}

impl<'a, S: Simd, T: Float, const LENGTH: usize> Passes<'a, S, T, LENGTH>
    for LookaheadPasses<SimdVector<S, T>, LENGTH>
{
    const TRACES: bool = false;
    const IS_UNROLLED: bool = true;

    #[inline(always)]
    fn new(workspace: &Workspace<S, T, LENGTH>, row: Row<'a, S, T>) -> Self {
        let zero = row.discount.constant(0.0);
        let mut weights = [PerBlock::splat(zero); LENGTH];
        for (copy, record) in weights.iter_mut().zip(&workspace.records) {
            *copy = record.weights;
        }
        Self {
            weights,
            previous: [BasisValues::splat(zero); LENGTH],
        }
    }

    #[inline(always)]
    fn run_pass<R: Rule>(
        &mut self,
        workspace: &mut Workspace<S, T, LENGTH>,
        update: &Update<SimdVector<S, T>>,
        row: Row<'a, S, T>,
        sum_weights: SumWeights<SimdVector<S, T>>,
    ) -> Products<SimdVector<S, T>> {
        let zero = row.discount.constant(-0.0);
        // `basis` is unmasked, but each product has a factor whose padding lanes are 0.
        let mut basis = [BasisValues::splat(zero); LENGTH];
        let (mut with_phi, mut with_difference) =
            (BasisValues::splat(zero), BasisValues::splat(zero));
        for (index, new) in basis.iter_mut().enumerate() {
            *new = row.load_basis(index);
            with_phi = self.previous[index].mul_add(new.phi, with_phi);
            with_difference = self.previous[index].mul_add(new.difference, with_difference);
        }
        let (with_phi, with_difference) = (with_phi.map(sum_lanes), with_difference.map(sum_lanes));
        let (mut theta_difference, mut y_phi) = (zero, zero);
        for (new, weights) in basis.iter().zip(&self.weights) {
            theta_difference = new.difference.mul_add(weights.theta, theta_difference);
            y_phi = new.phi.mul_add(weights.y, y_phi);
        }
        let mut products = Products::splat(zero);
        products.theta.difference = update
            .theta
            .apply::<ThetaTerms<R, false>>(sum_lanes(theta_difference), with_difference);
        products.y.phi = update.y.apply::<YTerms<false>>(sum_lanes(y_phi), with_phi);

        self.apply_update::<R>(workspace, update, sum_weights.is_some());
        basis[LENGTH - 1] = basis[LENGTH - 1].scale_by(workspace.tail_mask);
        self.previous = basis;
        products
    }

    #[inline(always)]
    fn finish_passes<R: Rule>(
        mut self,
        workspace: &mut Workspace<S, T, LENGTH>,
        update: &Update<SimdVector<S, T>>,
        step_sizes: PerBlock<SimdVector<S, T>>,
    ) -> PerBlock<SimdVector<S, T>> {
        let squared_norms = self.apply_update::<R>(workspace, update, false);
        for (record, weights) in workspace.records.iter_mut().zip(self.weights) {
            record.weights = weights;
            record.sums = PerBlock {
                theta: record.sums.theta * step_sizes.theta,
                y: record.sums.y * step_sizes.y,
            };
        }
        squared_norms
    }
}
