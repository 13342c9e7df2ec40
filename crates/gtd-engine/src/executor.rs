//! From inner products to updates. This is the only code that is generic over the rule.

use gtd_core::Rule;
use gtd_core::update::{AffineUpdate, PerBlock, Terms, ThetaTerms, YTerms, compute_update};

use crate::layout::{InterleavedExecutor, InterleavedGroup};
use crate::state::GroupState;
use crate::steps::{Executor, Steps};
use crate::tables::{InterleavedTable, ScalarPairs};
use crate::vector::{MAX_LANES, Vector, for_each_lane, gather_pairs};

/// With `PER_RUN` each lane has its own outcome; otherwise the lanes share one.
pub struct RuleExecutor<R, V, const PER_RUN: bool, const TRACES: bool> {
    pub rule: R,
    pub zero: V,
}

impl<R: Rule + Send, V: Vector, const PER_RUN: bool, const TRACES: bool> Executor<V>
    for RuleExecutor<R, V, PER_RUN, TRACES>
{
    /// Only the lazily scaled layouts, which have no traces, can project later. A midpoint is projected within the rule's step.
    #[inline(always)]
    fn defers_projection(&self) -> bool {
        PER_RUN && !TRACES && !self.rule.uses_midpoint()
    }

    fn compute_updates(&self, groups: &mut [GroupState<V>], steps: &Steps<'_>, offset: u8) {
        self.zero.vectorize(
            #[inline(always)]
            move || {
                let (
                    Self { rule, zero },
                    Steps {
                        blocks,
                        records,
                        is_projected,
                        ..
                    },
                ) = (self, steps);
                let (rule, zero, blocks, records, is_projected) =
                    (*rule, *zero, *blocks, *records, *is_projected);
                if let Some(decay) = steps.decay {
                    let factor = zero.constant(decay.get_factor(offset));
                    for group in groups.iter_mut() {
                        group.scale_step_sizes(factor);
                    }
                }
                for GroupState {
                    first_run,
                    parameters,
                    recurrent,
                    products,
                    update,
                    ..
                } in groups
                {
                    let blocks = &blocks[*first_run as usize..*first_run as usize + V::LANES];
                    let mut outcomes = [&records[blocks[0].get_id(offset) as usize]; MAX_LANES];
                    if PER_RUN {
                        for_each_lane!(V, lane, {
                            outcomes[lane] = &records[blocks[lane].get_id(offset) as usize]
                        });
                    }
                    let (mut sample, products) = ScalarPairs::complete_products(
                        *products,
                        #[inline(always)]
                        |pair| {
                            let [first, second] = outcomes[0].scalars.0[pair];
                            if !PER_RUN {
                                return [zero.constant(first), zero.constant(second)];
                            }
                            gather_pairs(
                                zero,
                                #[inline(always)]
                                |lane| &outcomes[lane].scalars.0[pair],
                            )
                        },
                    );
                    if TRACES && PER_RUN {
                        let mut probabilities = [0.0; MAX_LANES];
                        for_each_lane!(V, lane, {
                            probabilities[lane] = outcomes[lane].behaviour_probability
                        });
                        sample.behaviour_probability = zero.load(&probabilities);
                    } else if TRACES {
                        sample.behaviour_probability =
                            zero.constant(outcomes[0].behaviour_probability);
                    }
                    let mut parameters = *parameters;
                    if self.defers_projection() {
                        parameters.squared_radii = PerBlock::splat(zero.constant(f64::INFINITY));
                    }
                    let next = compute_update::<R, V, TRACES>(
                        &rule,
                        &parameters,
                        sample,
                        &products,
                        recurrent,
                        is_projected,
                    );
                    store_used_terms::<V, ThetaTerms<R, TRACES>>(&mut update.theta, &next.theta);
                    if R::USES_Y {
                        store_used_terms::<V, YTerms<TRACES>>(&mut update.y, &next.y);
                    }
                    if TRACES {
                        (update.trace_decay, update.trace_gain) =
                            (next.trace_decay, next.trace_gain);
                    }
                }
            },
        );
    }
}

/// The other coefficients keep their initial value, 0.
#[inline(always)]
fn store_used_terms<V: Vector, T: Terms>(stored: &mut AffineUpdate<V>, next: &AffineUpdate<V>) {
    stored.scale = next.scale;
    if const { T::USED.phi } {
        stored.coefficients.phi = next.coefficients.phi;
    }
    if const { T::USED.difference } {
        stored.coefficients.difference = next.coefficients.difference;
    }
    if const { T::USED.trace } {
        stored.coefficients.trace = next.coefficients.trace;
    }
}

/// `ROW_LENGTH` is the vectors in a run's weights, or 0 for any number.
pub struct FusedExecutor<R, V, const ROW_LENGTH: usize> {
    pub rule: R,
    pub zero: V,
}

impl<R: Rule + Send, V: Vector, const ROW_LENGTH: usize> InterleavedExecutor<V>
    for FusedExecutor<R, V, ROW_LENGTH>
{
    fn run_steps(
        &self,
        groups: &mut [GroupState<V>],
        weights: &mut [InterleavedGroup<V>],
        table: &InterleavedTable,
        steps: &Steps<'_>,
    ) {
        self.zero.vectorize(
            #[inline(always)]
            move || {
                let row_length = if ROW_LENGTH > 0 {
                    ROW_LENGTH
                } else {
                    table.get_vector_count(V::LANES)
                };
                let (rule, table, is_projected) =
                    (self.rule, table.get_values(), steps.is_projected);
                let decay = steps.decay;
                for (offset, mut is_summed) in steps.list_offsets() {
                    if let Some(decay) = decay {
                        let factor = self.zero.constant(decay.get_factor(offset));
                        let weight = self.zero.constant(decay.get_previous_factor(offset));
                        for (group, weights) in groups.iter_mut().zip(&mut *weights) {
                            group.scale_step_sizes(factor);
                            if is_summed {
                                weights.add_to_sums(weight);
                            }
                        }
                        // The pass can add only iterates of weight 1.
                        is_summed = false;
                    }
                    for (
                        GroupState {
                            parameters,
                            recurrent,
                            ..
                        },
                        weights,
                    ) in groups.iter_mut().zip(&mut *weights)
                    {
                        let (sample, products) =
                            weights.apply_and_measure::<R>(table, row_length, offset, is_summed);
                        let update = compute_update::<R, V, false>(
                            &rule,
                            parameters,
                            sample,
                            &products,
                            recurrent,
                            is_projected,
                        );
                        weights.set_update::<R>(&update);
                    }
                }
            },
        );
    }
}
