//! The dense batch kernel: consecutive steps on a copy of the weights, speculating that none is projected or fails.
//!
//! The norms are needed only to check the speculation, so the Gram matrix is not computed, and the norms' partial sums
//! are not reduced until the chunk ends. A rule with a midpoint needs the Gram matrix anyway, and projects as usual.

use fearless_simd::prelude::*;

use super::fused::FusedPasses;
use super::lookahead::LookaheadPasses;
use super::scalars::ChunkScalars;
use super::workspace::{Passes, Record, Row, Workspace};
use crate::rule::RuleVisitor;
use crate::state::State;
use crate::store::numerics::is_state_finite;
use crate::update::{
    Block, PerBlock, RecurrentState, Sample, SimdJob, SimdVector, StepParameters, Update,
    compute_update,
};
use crate::{Float, Number, Rule};

/// The maximum number of SIMD vectors in a row. It is lower without `std`, where the stack may be small.
pub const MAX_VECTOR_COUNT: usize = if cfg!(feature = "std") { 64 } else { 8 };

/// A chunk of an even number of steps, which starts at an even step count.
pub struct Chunk<'a, T> {
    /// The batch's rows from the chunk's first on. The chunk's last row is readable in whole SIMD vectors.
    pub features: &'a [T],
    pub next_features: &'a [T],
    pub scalars: ChunkScalars<'a, T>,
    /// The output from the chunk's first step on, or empty.
    pub td_errors: &'a mut [T],
    pub state: &'a mut State<T>,
    pub weights: PerBlock<&'a mut [T]>,
    pub trace: &'a mut [T],
    pub sums: PerBlock<&'a mut [T]>,
}

/// Takes the steps and returns true, or returns false and changes nothing but `td_errors`.
impl<T: Float> RuleVisitor for &mut Chunk<'_, T> {
    type Output = bool;

    fn visit_rule<R: Rule>(self, rule: &R) -> bool {
        self.state.path.run(ChunkJob { chunk: self, rule })
    }
}

struct ChunkJob<'a, 'b, T, R> {
    chunk: &'a mut Chunk<'b, T>,
    rule: &'a R,
}

impl<T: Float, R: Rule> SimdJob for ChunkJob<'_, '_, T, R> {
    type Output = bool;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> bool {
        let (chunk, rule) = (self.chunk, *self.rule);
        let has_traces = rule.allows_traces() && chunk.state.has_traces();
        let allows_lookahead = !rule.uses_midpoint() && chunk.state.has_constant_step_sizes();
        match chunk.trace.len().div_ceil(SimdVector::<S, T>::LANES) {
            _ if has_traces => {
                chunk.try_steps::<S, R, FusedPasses<S, T, true>, MAX_VECTOR_COUNT>(simd, rule)
            }
            1 if allows_lookahead => chunk.try_steps::<S, R, LookaheadPasses<_, 1>, 1>(simd, rule),
            2 if allows_lookahead => chunk.try_steps::<S, R, LookaheadPasses<_, 2>, 2>(simd, rule),
            _ => chunk.try_steps::<S, R, FusedPasses<S, T, false>, MAX_VECTOR_COUNT>(simd, rule),
        }
    }
}

/// The state of the loop over a chunk's steps. Scalars are broadcast to every lane.
struct StepLoop<'a, 'b, S: Simd, T: Float, R> {
    simd: S,
    rule: R,
    features: &'a [T],
    next_features: &'a [T],
    feature_count: usize,
    /// `feature_count`, rounded up to whole SIMD vectors.
    padded_length: usize,
    scalars: ChunkScalars<'a, T>,
    td_errors: &'b mut [T],
    /// Its step sizes serve the constant schedules.
    parameters: StepParameters<SimdVector<S, T>>,
    /// The previous step's update, which the next pass applies.
    update: Update<SimdVector<S, T>>,
    recurrent: RecurrentState<SimdVector<S, T>>,
}

impl<'a, S: Simd, T: Float, R: Rule> StepLoop<'a, '_, S, T, R> {
    #[inline(always)]
    fn get_row(&self, step: usize) -> Row<'a, S, T> {
        let start = step * self.feature_count;
        Row {
            phi: &self.features[start..][..self.padded_length],
            next_phi: &self.next_features[start..][..self.padded_length],
            discount: SimdVector::splat(self.simd, self.scalars.discounts[step]),
        }
    }

    #[inline(always)]
    fn get_step_sizes(&self, step: usize) -> PerBlock<SimdVector<S, T>> {
        let mut step_sizes = self.parameters.step_sizes;
        for block in Block::ALL {
            if let Some(&step_size) = self.scalars.step_sizes[block].get(step) {
                step_sizes[block] = SimdVector::splat(self.simd, step_size);
            }
        }
        step_sizes
    }

    /// Applies the update of step `step − 1`, and computes that of `step`.
    #[inline(always)]
    fn advance<P: Passes<'a, S, T, CAPACITY>, const CAPACITY: usize, const SUM: bool>(
        &mut self,
        passes: &mut P,
        workspace: &mut Workspace<S, T, CAPACITY>,
        step: usize,
    ) {
        let (simd, rule, row, mut parameters) =
            (self.simd, &self.rule, self.get_row(step), self.parameters);
        if !P::IS_UNROLLED {
            parameters.step_sizes = self.get_step_sizes(step);
        }
        let sum_weights = if SUM {
            Some((self.get_step_sizes(step - 1), parameters.step_sizes))
        } else {
            None
        };
        let products = passes.run_pass::<R>(workspace, &self.update, row, sum_weights);
        let sample = Sample {
            reward: SimdVector::splat(simd, self.scalars.rewards[step]),
            discount: row.discount,
            rho: SimdVector::splat(simd, self.scalars.rho[step]),
            behaviour_probability: SimdVector::splat(
                simd,
                self.scalars.behaviour_probabilities[step],
            ),
        };
        let (recurrent, is_projected) = (&mut self.recurrent, rule.uses_midpoint());
        self.update = if const { P::TRACES } {
            compute_update::<R, _, true>(
                rule,
                &parameters,
                sample,
                &products,
                recurrent,
                is_projected,
            )
        } else {
            compute_update::<R, _, false>(
                rule,
                &parameters,
                sample,
                &products,
                recurrent,
                is_projected,
            )
        };
        if let Some(output) = self.td_errors.get_mut(step) {
            *output = self.update.td_error.0[0];
        }
        if rule.is_emphatic() {
            workspace.max_squared_trace = workspace.max_squared_trace.max(self.recurrent.follow_on);
        }
        if (P::TRACES || rule.is_emphatic()) && self.scalars.truncated.get(step) == Some(&true) {
            self.recurrent.end_episode();
        }
    }
}

#[inline(always)]
fn splat_blocks<S: Simd, T: Float>(simd: S, values: PerBlock<T>) -> PerBlock<SimdVector<S, T>> {
    PerBlock {
        theta: SimdVector::splat(simd, values.theta),
        y: SimdVector::splat(simd, values.y),
    }
}

/// The lane-wise results of a chunk.
struct Outcome<N> {
    recurrent: RecurrentState<N>,
    /// The partial squared norms after the last step.
    squared_norms: PerBlock<N>,
    max_squared_norms: PerBlock<N>,
    max_squared_trace: N,
    /// Whether the steps applied any projection that was due.
    is_projected: bool,
}

impl<S: Simd, T: Float> Outcome<SimdVector<S, T>> {
    /// The state after the chunk, or `None` if a step may have needed projection or overflowed.
    #[inline(always)]
    fn validate_state(&self, squared_radii: PerBlock<T>) -> Option<RecurrentState<T>> {
        let (recurrent, zero) = (&self.recurrent, self.max_squared_trace.constant(0.0));
        let recurrent = RecurrentState {
            // Multiplying by 0 propagates a NaN from an overflow in a projection.
            squared_norms: PerBlock {
                theta: recurrent
                    .squared_norms
                    .theta
                    .mul_add(zero, self.squared_norms.theta)
                    .reduce_sum(),
                y: recurrent
                    .squared_norms
                    .y
                    .mul_add(zero, self.squared_norms.y)
                    .reduce_sum(),
            },
            trace_decay: recurrent.trace_decay.0[0],
            follow_on: recurrent.follow_on.0[0],
        };
        let bounds = self.max_squared_norms.map(SimdVector::reduce_sum);
        let is_inside = self.is_projected
            || (bounds.theta <= squared_radii.theta && bounds.y <= squared_radii.y);
        // Squaring leaves a wide margin, so that single steps decide every case that is near an overflow.
        let largest = bounds.theta + bounds.y + self.max_squared_trace.reduce_sum();
        (is_inside && is_state_finite(&recurrent, largest * largest)).then_some(recurrent)
    }
}

impl<'a, T: Float> Chunk<'a, T> {
    /// A row has at most `CAPACITY` SIMD vectors, and exactly that many if `P::IS_UNROLLED`.
    #[inline(always)]
    fn try_steps<S: Simd, R: Rule, P: Passes<'a, S, T, CAPACITY>, const CAPACITY: usize>(
        &mut self,
        simd: S,
        rule: R,
    ) -> bool {
        let (feature_count, lanes) = (self.trace.len(), SimdVector::<S, T>::LANES);
        let vector_count = if P::IS_UNROLLED {
            CAPACITY
        } else {
            feature_count.div_ceil(lanes)
        };
        let mut workspace = Workspace::new(simd, feature_count);
        self.load_records(simd, &mut workspace.records[..vector_count]);

        let (step_count, parameters, recurrent) = (
            self.scalars.rewards.len(),
            self.state.parameters,
            self.state.recurrent,
        );
        let (zero, is_averaged) = (
            SimdVector::splat(simd, T::default()),
            self.state.options.is_averaged,
        );
        let mut steps = StepLoop {
            simd,
            rule,
            features: self.features,
            next_features: &self.next_features[..self.features.len()],
            feature_count,
            padded_length: vector_count * lanes,
            scalars: self.scalars.with_equal_lengths(),
            td_errors: &mut *self.td_errors,
            parameters: StepParameters {
                step_sizes: splat_blocks(simd, parameters.step_sizes),
                squared_radii: splat_blocks(simd, parameters.squared_radii),
                lambda: SimdVector::splat(simd, parameters.lambda),
            },
            update: Update::identity(zero),
            recurrent: RecurrentState {
                squared_norms: splat_blocks(simd, recurrent.squared_norms),
                trace_decay: SimdVector::splat(simd, recurrent.trace_decay),
                follow_on: SimdVector::splat(simd, recurrent.follow_on),
            },
        };
        let mut passes = P::new(&workspace, steps.get_row(0));
        // Each odd pass adds two iterates to the sums, which halves the loads and stores of the sums.
        if P::IS_UNROLLED {
            let mut step = 1;
            while step < step_count {
                steps.advance::<P, CAPACITY, false>(&mut passes, &mut workspace, step - 1);
                steps.advance::<P, CAPACITY, true>(&mut passes, &mut workspace, step);
                step += 2;
            }
        } else {
            for step in 0..step_count {
                if is_averaged && step % 2 == 1 {
                    steps.advance::<P, CAPACITY, true>(&mut passes, &mut workspace, step);
                } else {
                    steps.advance::<P, CAPACITY, false>(&mut passes, &mut workspace, step);
                }
            }
        }
        let squared_norms =
            passes.finish_passes::<R>(&mut workspace, &steps.update, steps.parameters.step_sizes);

        let outcome = Outcome {
            recurrent: steps.recurrent,
            squared_norms,
            max_squared_norms: workspace.max_squared_norms,
            max_squared_trace: workspace.max_squared_trace,
            is_projected: rule.uses_midpoint(),
        };
        self.try_commit(simd, &workspace.records[..vector_count], &outcome)
    }

    /// Checks the speculation, and if it holds writes the results to the store and the state.
    #[inline(never)]
    fn try_commit<S: Simd>(
        &mut self,
        simd: S,
        records: &[Record<SimdVector<S, T>>],
        outcome: &Outcome<SimdVector<S, T>>,
    ) -> bool {
        simd.vectorize(
            #[inline(always)]
            || {
                let Some(recurrent) = outcome.validate_state(self.state.parameters.squared_radii)
                else {
                    return false;
                };
                self.state.recurrent = recurrent;
                self.store_records(simd, records);
                true
            },
        )
    }

    /// Not inlined, like `try_commit`, so that it is compiled once for each SIMD path and not for each rule.
    #[inline(never)]
    fn load_records<S: Simd>(&self, simd: S, records: &mut [Record<SimdVector<S, T>>]) {
        simd.vectorize(
            #[inline(always)]
            || {
                for (index, record) in records.iter_mut().enumerate() {
                    let offset = index * SimdVector::<S, T>::LANES;
                    record.trace = SimdVector::load_padded(simd, &self.trace[offset..]);
                    for block in Block::ALL {
                        record.weights[block] =
                            SimdVector::load_padded(simd, &self.weights[block][offset..]);
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn store_records<S: Simd>(&mut self, simd: S, records: &[Record<SimdVector<S, T>>]) {
        let units = PerBlock::from_fn(|block| T::from_f64(self.state.get_weight_unit(block)));
        for (index, record) in records.iter().enumerate() {
            let offset = index * SimdVector::<S, T>::LANES;
            record.trace.store_truncated(&mut self.trace[offset..]);
            for block in Block::ALL {
                record.weights[block].store_truncated(&mut self.weights[block][offset..]);
                if self.state.options.is_averaged {
                    let sums = &mut self.sums[block][offset..];
                    let added = record.sums[block] / SimdVector::splat(simd, units[block]);
                    (SimdVector::load_padded(simd, sums) + added).store_truncated(sums);
                }
            }
        }
    }
}
