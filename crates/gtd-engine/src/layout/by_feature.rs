//! Dense features, with one feature of every lane in a vector. The lanes are settings that share an outcome, or runs
//! with traces.

use gtd_core::update::{BasisValues, Block, PerBlock, Update};

use super::gathered_rows::{GatheredRows, LaneValues};
use super::interface::{Layout, StateTerms};
use super::shared_outcome::{StepRows, visit_groups};
use crate::state::{GroupState, LaneMode};
use crate::steps::{Executor, Steps, SumSchedule};
use crate::tables::Tables;
use crate::vector::Vector;

/// One group's vectors, by feature.
struct GroupWeights<V> {
    weights: Vec<PerBlock<V>>,
    sums: Vec<PerBlock<V>>,
    trace: Vec<V>,
}

pub struct ByFeatureLayout<'a, V> {
    tables: &'a Tables<'a, V>,
    groups: Vec<GroupWeights<V>>,
    /// One for each group if its lanes are runs, and otherwise empty.
    gathered_rows: Vec<GatheredRows<V>>,
    mode: LaneMode,
    executor: Box<dyn Executor<V>>,
}

/// One feature in every lane: a number that the lanes share, or a number for each.
trait FeatureValue<V>: Copy {
    fn to_vector(self, like: V) -> V;
}

impl<V: Vector> FeatureValue<V> for f64 {
    #[inline(always)]
    fn to_vector(self, like: V) -> V {
        like.constant(self)
    }
}

impl<V: Vector> FeatureValue<V> for LaneValues<V> {
    #[inline(always)]
    fn to_vector(self, _: V) -> V {
        self.0
    }
}

/// The inner products that one pass accumulates.
#[derive(Clone, Copy)]
struct Accumulators<V> {
    states: StateTerms<V>,
    weights_trace: PerBlock<V>,
    /// `difference` holds the product with φ′.
    trace: BasisValues<V>,
}

impl<'a, V: Vector> ByFeatureLayout<'a, V> {
    pub fn new(
        tables: &'a Tables<'a, V>,
        group_count: usize,
        mode: LaneMode,
        executor: Box<dyn Executor<V>>,
    ) -> Self {
        let (zero, theta) = (tables.zero, &tables.problem.initial_theta);
        let build_weights = |_| GroupWeights {
            weights: theta
                .iter()
                .map(|&theta| PerBlock {
                    theta: zero.constant(theta),
                    y: zero,
                })
                .collect(),
            sums: vec![PerBlock::splat(zero); theta.len()],
            trace: vec![zero; theta.len()],
        };
        Self {
            tables,
            groups: (0..group_count).map(build_weights).collect(),
            gathered_rows: match mode {
                LaneMode::RunsWithTraces => vec![GatheredRows::new(zero, theta.len()); group_count],
                _ => Vec::new(),
            },
            mode,
            executor,
        }
    }

    /// Adds `weight` times each group's current iterate to its sums.
    fn add_to_sums(&mut self, weight: f64) {
        let zero = self.tables.zero;
        zero.vectorize(
            #[inline(always)]
            || {
                let weight = zero.constant(weight);
                for GroupWeights { weights, sums, .. } in &mut self.groups {
                    for (sum, current) in sums.iter_mut().zip(weights) {
                        sum.theta = weight.mul_add(current.theta, sum.theta);
                        sum.y = weight.mul_add(current.y, sum.y);
                    }
                }
            },
        );
    }

    fn dispatch_loop(&mut self, groups: &mut [GroupState<V>], steps: &Steps<'_>) {
        match self.mode {
            LaneMode::RunsWithTraces => self.run_loop::<true, true>(groups, steps),
            LaneMode::SettingsWithTraces => self.run_loop::<true, false>(groups, steps),
            LaneMode::Settings | LaneMode::Runs => self.run_loop::<false, false>(groups, steps),
        }
    }

    fn run_loop<const TRACES: bool, const PER_RUN: bool>(
        &mut self,
        groups: &mut [GroupState<V>],
        steps: &Steps<'_>,
    ) {
        let (like, problem) = (self.tables.zero, &self.tables.problem);
        let (all_weights, executor) = (&mut self.groups[..], &*self.executor);
        let gathered_rows = &mut self.gathered_rows[..];
        like.vectorize(
            #[inline(always)]
            move || {
                let (features, minus_gamma) = (problem.get_rows(), like.constant(-problem.gamma));
                for (offset, is_summed) in steps.list_offsets() {
                    if PER_RUN {
                        for ((group, weights), rows) in groups
                            .iter_mut()
                            .zip(&mut *all_weights)
                            .zip(&mut *gathered_rows)
                        {
                            let rows =
                                rows.gather_step(features, steps, group.first_run as usize, offset);
                            weights.apply_and_measure::<TRACES>(
                                group,
                                rows,
                                is_summed,
                                minus_gamma,
                            );
                        }
                    } else {
                        visit_groups(
                            groups,
                            all_weights,
                            features,
                            steps,
                            offset,
                            #[inline(always)]
                            |group, weights, rows| {
                                weights.apply_and_measure::<TRACES>(
                                    group,
                                    rows,
                                    is_summed,
                                    minus_gamma,
                                )
                            },
                        );
                    }
                    executor.compute_updates(groups, steps, offset);
                }
            },
        );
    }
}

impl<V: Vector> GroupWeights<V> {
    /// Applies the pending update of `group`, and stores the products with the current rows in it.
    #[inline(always)]
    fn apply_and_measure<const TRACES: bool>(
        &mut self,
        group: &mut GroupState<V>,
        rows: StepRows<'_, impl FeatureValue<V>>,
        is_summed: bool,
        minus_gamma: V,
    ) {
        let products = match group.update.with_unit_scales() {
            _ if is_summed => self.run_pass::<TRACES, true>(group.update, rows, minus_gamma),
            Some(update) if !TRACES => self.run_pass::<false, false>(update, rows, minus_gamma),
            _ => self.run_pass::<TRACES, false>(group.update, rows, minus_gamma),
        };
        products.states.store_products(group, minus_gamma);
        if TRACES {
            let trace = products.trace;
            group.products.theta.trace = products.weights_trace.theta;
            group.products.y.trace = products.weights_trace.y;
            group.products.gram.trace = BasisValues {
                difference: trace.difference.mul_add(minus_gamma, trace.phi),
                ..trace
            };
        }
    }

    #[inline(always)]
    fn run_pass<const TRACES: bool, const SUM: bool>(
        &mut self,
        update: Update<V>,
        StepRows {
            previous_phi,
            previous_next,
            phi,
            next_phi,
        }: StepRows<'_, impl FeatureValue<V>>,
        minus_gamma: V,
    ) -> Accumulators<V> {
        let (length, zero) = (phi.len(), minus_gamma.constant(0.0));
        let weights = &mut self.weights[..length];
        let sums = if SUM {
            &mut self.sums[..length]
        } else {
            &mut []
        };
        let traces = if TRACES {
            &mut self.trace[..length]
        } else {
            &mut []
        };
        let coefficients = StateTerms::from_updates(&update.theta, &update.y, minus_gamma);
        let (states, weights_trace) = (StateTerms::splat(zero), PerBlock::splat(zero));
        let [mut even, mut odd] = [Accumulators {
            states,
            weights_trace,
            trace: BasisValues::splat(zero),
        }; 2];
        macro_rules! update_feature {
            ($feature:expr, $products:ident) => {
                let (before, previous_phi) =
                    (weights[$feature], previous_phi[$feature].to_vector(zero));
                let (phi, next_phi) = (
                    phi[$feature].to_vector(zero),
                    next_phi[$feature].to_vector(zero),
                );
                let scaled = PerBlock {
                    theta: before.theta * update.theta.scale,
                    y: before.y * update.y.scale,
                };
                let mut after = coefficients.apply(
                    scaled,
                    previous_phi,
                    previous_next[$feature].to_vector(zero),
                );
                if TRACES {
                    let previous = BasisValues {
                        phi: previous_phi,
                        difference: zero,
                        trace: traces[$feature],
                    };
                    after.theta = update
                        .theta
                        .coefficients
                        .trace
                        .mul_add(previous.trace, after.theta);
                    after.y = update.y.coefficients.trace.mul_add(previous.trace, after.y);
                    let trace = previous.compute_next_trace(update.trace_decay, update.trace_gain);
                    traces[$feature] = trace;
                    let PerBlock { theta, y } = $products.weights_trace;
                    $products.weights_trace = PerBlock {
                        theta: after.theta.mul_add(trace, theta),
                        y: after.y.mul_add(trace, y),
                    };
                    $products.trace = BasisValues {
                        phi,
                        difference: next_phi,
                        trace,
                    }
                    .mul_add(trace, $products.trace);
                }
                weights[$feature] = after;
                $products.states.accumulate(after, phi, next_phi);
                if SUM {
                    let PerBlock { theta, y } = sums[$feature];
                    sums[$feature] = PerBlock {
                        theta: theta + (before.theta + after.theta),
                        y: y + (before.y + after.y),
                    };
                }
            };
        }
        // Without traces a feature takes less time than one multiply-add's latency, so two sets of accumulators alternate.
        let mut feature = 0;
        while !TRACES && feature + 1 < length {
            update_feature!(feature, even);
            update_feature!(feature + 1, odd);
            feature += 2;
        }
        while feature < length {
            update_feature!(feature, even);
            feature += 1;
        }
        Accumulators {
            states: even.states.add_terms(odd.states),
            ..even
        }
    }
}

impl<V: Vector> Layout<V> for ByFeatureLayout<'_, V> {
    fn get_sum_schedule(&self) -> SumSchedule {
        SumSchedule::OddSteps
    }

    fn run_steps(&mut self, groups: &mut [GroupState<V>], steps: &Steps<'_>) {
        if steps.decay.is_none() || steps.sum_schedule == SumSchedule::Never {
            return self.dispatch_loop(groups, steps);
        }
        // The pass can add only iterates of weight 1, so the weighted ones are added between single steps.
        for (step, (offset, is_summed)) in steps.range.clone().zip(steps.list_offsets()) {
            if is_summed {
                self.add_to_sums(steps.get_sum_weight(offset));
            }
            self.dispatch_loop(
                groups,
                &Steps {
                    range: step..step + 1,
                    sum_schedule: SumSchedule::Never,
                    ..*steps
                },
            );
        }
    }

    fn read_weights(&self, group: usize, block: Block, weights: &mut [V]) {
        weights
            .iter_mut()
            .zip(&self.groups[group].weights)
            .for_each(|(weight, stored)| *weight = stored[block]);
    }

    fn flush_sums(&mut self, group: usize, totals: &mut [PerBlock<V>]) {
        let zero = self.tables.zero;
        zero.vectorize(
            #[inline(always)]
            || {
                for (total, sum) in totals.iter_mut().zip(&mut self.groups[group].sums) {
                    *total = PerBlock {
                        theta: total.theta + sum.theta,
                        y: total.y + sum.y,
                    };
                    *sum = PerBlock::splat(zero);
                }
            },
        );
    }
}
