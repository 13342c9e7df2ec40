//! The general passes of the dense batch kernel.

use fearless_simd::prelude::*;

use super::workspace::{Passes, Record, Row, SumWeights, Workspace, sum_lanes};
use crate::update::{BasisValues, PerBlock, Products, SimdVector, ThetaTerms, Update, YTerms};
use crate::{Float, Number, Rule};

/// One loop updates each SIMD vector of the weights and multiplies it by the next row.
pub struct FusedPasses<'a, S: Simd, T: Float, const TRACES: bool> {
    previous_row: Row<'a, S, T>,
    /// The last SIMD vector of the previous row's basis, masked.
    previous_tail: BasisValues<SimdVector<S, T>>,
}

/// The lane-wise partial sums of one pass. The compiler removes those that the rule does not read.
struct Accumulators<N> {
    products: Products<N>,
    squared_norms: PerBlock<N>,
    squared_trace: N,
}

impl<N: Number> Accumulators<N> {
    #[inline(always)]
    fn process_record<R: Rule, const TRACES: bool>(
        &mut self,
        record: &mut Record<N>,
        (update, sum_weights): (&Update<N>, SumWeights<N>),
        mut previous: BasisValues<N>,
        mut new: BasisValues<N>,
    ) {
        let Record {
            weights: before,
            sums,
            trace,
        } = *record;
        if TRACES {
            previous.trace = trace;
            new.trace = previous.compute_next_trace(update.trace_decay, update.trace_gain);
            record.trace = new.trace;
            self.squared_trace = new.trace.mul_add(new.trace, self.squared_trace);
        }
        let theta = update
            .theta
            .apply::<ThetaTerms<R, TRACES>>(before.theta, previous);
        record.weights.theta = theta;
        self.squared_norms.theta = theta.mul_add(theta, self.squared_norms.theta);
        self.products.theta = new.mul_add(theta, self.products.theta);
        if let Some((first, second)) = sum_weights {
            record.sums.theta =
                theta.mul_add(second.theta, before.theta.mul_add(first.theta, sums.theta));
        }
        if R::USES_Y {
            let y = update.y.apply::<YTerms<TRACES>>(before.y, previous);
            record.weights.y = y;
            self.squared_norms.y = y.mul_add(y, self.squared_norms.y);
            self.products.y = new.mul_add(y, self.products.y);
            if let Some((first, second)) = sum_weights {
                record.sums.y = y.mul_add(second.y, before.y.mul_add(first.y, sums.y));
            }
        }
        self.products.gram.accumulate(new);
    }
}

impl<'a, S: Simd, T: Float, const TRACES: bool> FusedPasses<'a, S, T, TRACES> {
    #[inline(always)]
    fn process_row<R: Rule, const CAPACITY: usize>(
        &mut self,
        workspace: &mut Workspace<S, T, CAPACITY>,
        update: &Update<SimdVector<S, T>>,
        row: Row<'a, S, T>,
        sum_weights: SumWeights<SimdVector<S, T>>,
    ) -> Accumulators<SimdVector<S, T>> {
        let zero = row.discount.constant(-0.0);
        let mut totals = Accumulators {
            products: Products::splat(zero),
            squared_norms: PerBlock::splat(zero),
            squared_trace: zero,
        };
        let records = &mut workspace.records[..row.phi.len() / SimdVector::<S, T>::LANES];
        let (last, others) = records
            .split_last_mut()
            .expect("a store has at least one feature");
        let tail = row.load_basis(others.len()).scale_by(workspace.tail_mask);
        totals.process_record::<R, TRACES>(last, (update, sum_weights), self.previous_tail, tail);
        for (index, record) in others.iter_mut().enumerate() {
            let previous = self.previous_row.load_basis(index);
            totals.process_record::<R, TRACES>(
                record,
                (update, sum_weights),
                previous,
                row.load_basis(index),
            );
        }
        (self.previous_row, self.previous_tail) = (row, tail);
        workspace.record_norms(totals.squared_norms);
        if TRACES {
            workspace.max_squared_trace.0 =
                workspace.max_squared_trace.0.max(totals.squared_trace.0);
        }
        totals
    }
}

impl<'a, S: Simd, T: Float, const TRACES: bool, const CAPACITY: usize> Passes<'a, S, T, CAPACITY>
    for FusedPasses<'a, S, T, TRACES>
{
    const TRACES: bool = TRACES;
    const IS_UNROLLED: bool = false;

    #[inline(always)]
    fn new(_: &Workspace<S, T, CAPACITY>, row: Row<'a, S, T>) -> Self {
        Self {
            previous_row: row,
            previous_tail: BasisValues::splat(row.discount.constant(0.0)),
        }
    }

    #[inline(always)]
    fn run_pass<R: Rule>(
        &mut self,
        workspace: &mut Workspace<S, T, CAPACITY>,
        update: &Update<SimdVector<S, T>>,
        row: Row<'a, S, T>,
        sum_weights: SumWeights<SimdVector<S, T>>,
    ) -> Products<SimdVector<S, T>> {
        let products = self
            .process_row::<R, CAPACITY>(workspace, update, row, sum_weights)
            .products;
        products.zip(
            &products,
            #[inline(always)]
            |vector, _| sum_lanes(vector),
        )
    }

    #[inline(always)]
    fn finish_passes<R: Rule>(
        mut self,
        workspace: &mut Workspace<S, T, CAPACITY>,
        update: &Update<SimdVector<S, T>>,
        _: PerBlock<SimdVector<S, T>>,
    ) -> PerBlock<SimdVector<S, T>> {
        // The products are unused, so any row serves.
        self.process_row::<R, CAPACITY>(workspace, update, self.previous_row, None)
            .squared_norms
    }
}
