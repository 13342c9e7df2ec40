//! Sparse features, and a setting in each lane. A step visits the non-zero features and the trace's live entries.

use gtd_core::update::{Block, PerBlock, Update};

use super::interface::{Layout, StateTerms};
use super::lazy::GroupScales;
use super::shared_outcome::{StepRows, visit_groups};
use crate::rows::Rows;
use crate::state::GroupState;
use crate::steps::{Executor, Steps, SumSchedule};
use crate::tables::{Entry, Tables};
use crate::vector::Vector;

/// A trace entry is dropped once it is below this fraction of the feature value that was last added to it. Products of
/// ratios have mean 1, so it would regain a fraction f of that value with probability below 1e-18 / f.
const TRACE_CUTOFF: f64 = 1e-18;

/// One group's weights, stored as w = scale × v, by feature.
struct GroupWeights<V> {
    scales: GroupScales<V>,
    entries: Vec<PerBlock<V>>,
    /// The sum over time is `scale_sum` × v minus these.
    sum_offsets: Vec<PerBlock<V>>,
    trace: SparseTrace<V>,
}

struct SparseTrace<V> {
    /// By feature; 0 unless live.
    values: Vec<V>,
    /// By feature.
    metadata: Vec<TraceMetadata>,
    live_features: Vec<u32>,
}

#[derive(Clone, Copy, Default)]
struct TraceMetadata {
    /// The feature's value in the previous φ, until it is added to the trace.
    pending_value: f64,
    squared_cutoff: f64,
    is_live: bool,
}

impl<V: Vector> GroupWeights<V> {
    #[cold]
    #[inline(never)]
    fn apply_scales(&mut self) {
        let like = self.scales.reciprocals.y;
        like.vectorize(
            #[inline(always)]
            || {
                let PerBlock { theta, y } =
                    std::mem::replace(&mut self.scales, GroupScales::new(like)).blocks;
                for (entry, offset) in self.entries.iter_mut().zip(&mut self.sum_offsets) {
                    theta.apply_scale(&mut entry.theta, &mut offset.theta);
                    y.apply_scale(&mut entry.y, &mut offset.y);
                }
            },
        );
    }

    #[inline(always)]
    fn run_pass<const TRACES: bool>(
        &mut self,
        group: &mut GroupState<V>,
        rows: StepRows<'_, Entry>,
        is_summed: bool,
        minus_gamma: V,
    ) {
        let mut coefficients =
            StateTerms::from_updates(&group.update.theta, &group.update.y, minus_gamma);
        let (is_scaled, scales) = (self.scales.is_scaled, self.scales.get_scales());
        if is_scaled {
            coefficients = coefficients.scale_by(self.scales.reciprocals);
        }
        add_features(&mut self.entries, coefficients, rows);
        if is_summed {
            add_features(
                &mut self.sum_offsets,
                coefficients.scale_by(self.scales.get_scale_sums()),
                rows,
            );
        }
        if TRACES {
            let (products, squared_norm) =
                self.advance_trace(&group.update, rows.previous_phi, is_summed);
            group.products.theta.trace = products.theta * scales.theta;
            group.products.y.trace = products.y * scales.y;
            group.products.gram.trace.trace = squared_norm;
        }

        let (entries, trace, zero) = (
            &self.entries[..],
            &self.trace.values[..],
            minus_gamma.constant(0.0),
        );
        let (mut products, mut trace_phi, mut trace_next) = (StateTerms::splat(zero), zero, zero);
        for (entry, next) in rows.phi.iter().zip(rows.next_phi) {
            let (value, next_value) = (zero.constant(entry.value), zero.constant(next.value));
            products.theta_phi = entries[entry.index]
                .theta
                .mul_add(value, products.theta_phi);
            products.y_phi = entries[entry.index].y.mul_add(value, products.y_phi);
            products.theta_next = entries[next.index]
                .theta
                .mul_add(next_value, products.theta_next);
            if TRACES {
                trace_phi = trace[entry.index].mul_add(value, trace_phi);
                trace_next = trace[next.index].mul_add(next_value, trace_next);
            }
        }
        if is_scaled {
            products.scale_by(scales)
        } else {
            products
        }
        .store_products(group, minus_gamma);
        if TRACES {
            let stored = &mut group.products.gram.trace;
            (stored.phi, stored.difference) =
                (trace_phi, trace_next.mul_add(minus_gamma, trace_phi));
        }
    }

    /// Moves v along the trace, advances the trace by `previous_phi`, and returns its products with v and itself.
    #[inline(always)]
    fn advance_trace(
        &mut self,
        update: &Update<V>,
        previous_phi: &[Entry],
        is_summed: bool,
    ) -> (PerBlock<V>, V) {
        let SparseTrace {
            values,
            metadata,
            live_features,
        } = &mut self.trace;
        let (entries, sum_offsets) = (&mut self.entries[..], &mut self.sum_offsets[..]);
        let (values, metadata) = (&mut values[..entries.len()], &mut metadata[..entries.len()]);
        for &Entry { index, value } in previous_phi.iter().filter(|entry| entry.value != 0.0) {
            if !metadata[index].is_live {
                live_features.push(index as u32);
            }
            let cutoff = TRACE_CUTOFF * value;
            metadata[index] = TraceMetadata {
                pending_value: value,
                squared_cutoff: cutoff * cutoff,
                is_live: true,
            };
        }
        let (reciprocals, scale_sums) = (self.scales.reciprocals, self.scales.get_scale_sums());
        let theta = update.theta.coefficients.trace * reciprocals.theta;
        let y = update.y.coefficients.trace * reciprocals.y;
        let (decay, gain, zero) = (update.trace_decay, update.trace_gain, y.constant(0.0));
        let (mut products, mut squared_norm, mut live_count) = (PerBlock::splat(zero), zero, 0);
        let live = &mut live_features[..];
        for position in 0..live.len() {
            let feature = live[position] as usize;
            let (entry, previous, metadata) = (
                &mut entries[feature],
                values[feature],
                &mut metadata[feature],
            );
            *entry = PerBlock {
                theta: theta.mul_add(previous, entry.theta),
                y: y.mul_add(previous, entry.y),
            };
            if is_summed {
                let offset = &mut sum_offsets[feature];
                offset.theta = (theta * scale_sums.theta).mul_add(previous, offset.theta);
                offset.y = (y * scale_sums.y).mul_add(previous, offset.y);
            }
            let trace = previous.mul_add(
                decay,
                gain * zero.constant(std::mem::take(&mut metadata.pending_value)),
            );
            let (square, squared_cutoff) = (trace * trace, zero.constant(metadata.squared_cutoff));
            let trace = square.if_above(squared_cutoff, trace, zero);
            products = PerBlock {
                theta: entry.theta.mul_add(trace, products.theta),
                y: entry.y.mul_add(trace, products.y),
            };
            (values[feature], squared_norm) = (trace, squared_norm + square);
            metadata.is_live = square.any_above(squared_cutoff);
            live[live_count] = feature as u32;
            live_count += usize::from(metadata.is_live);
        }
        live_features.truncate(live_count);
        (products, squared_norm)
    }
}

#[inline(always)]
fn add_features<V: Vector>(
    vectors: &mut [PerBlock<V>],
    coefficients: StateTerms<V>,
    rows: StepRows<'_, Entry>,
) {
    let StateTerms {
        theta_phi,
        theta_next,
        y_phi,
    } = coefficients;
    for (entry, next) in rows.previous_phi.iter().zip(rows.previous_next) {
        let (vector, value) = (&mut vectors[entry.index], y_phi.constant(entry.value));
        *vector = PerBlock {
            theta: theta_phi.mul_add(value, vector.theta),
            y: y_phi.mul_add(value, vector.y),
        };
        let theta = &mut vectors[next.index].theta;
        *theta = theta_next.mul_add(y_phi.constant(next.value), *theta);
    }
}

pub struct PerSettingSparseLayout<'a, V> {
    tables: &'a Tables<'a, V>,
    features: Rows<'a, Entry>,
    groups: Vec<GroupWeights<V>>,
    has_traces: bool,
    executor: Box<dyn Executor<V>>,
}

impl<'a, V: Vector> PerSettingSparseLayout<'a, V> {
    pub fn new(
        tables: &'a Tables<'a, V>,
        group_count: usize,
        has_traces: bool,
        executor: Box<dyn Executor<V>>,
    ) -> Self {
        let (zero, theta) = (tables.zero, &tables.problem.initial_theta);
        let trace_length = if has_traces { theta.len() } else { 0 };
        let build_weights = |_| GroupWeights {
            scales: GroupScales::new(zero),
            entries: theta
                .iter()
                .map(|&theta| PerBlock {
                    theta: zero.constant(theta),
                    y: zero,
                })
                .collect(),
            sum_offsets: vec![PerBlock::splat(zero); theta.len()],
            trace: SparseTrace {
                values: vec![zero; trace_length],
                metadata: vec![TraceMetadata::default(); trace_length],
                live_features: Vec::new(),
            },
        };
        let groups = (0..group_count).map(build_weights).collect();
        Self {
            tables,
            features: tables.get_sparse_rows(),
            groups,
            has_traces,
            executor,
        }
    }

    fn run_loop<const TRACES: bool>(&mut self, groups: &mut [GroupState<V>], steps: &Steps<'_>) {
        let (like, gamma) = (self.tables.zero, self.tables.problem.gamma);
        let (all_weights, executor) = (&mut self.groups[..], &*self.executor);
        let features = self.features;
        like.vectorize(
            #[inline(always)]
            move || {
                let minus_gamma = like.constant(-gamma);
                for (offset, is_summed) in steps.list_offsets() {
                    let sum_weight = like.constant(steps.get_sum_weight(offset));
                    visit_groups(
                        groups,
                        all_weights,
                        features,
                        steps,
                        offset,
                        #[inline(always)]
                        |group, weights, rows| {
                            weights.scales.advance(&group.update, is_summed, sum_weight);
                            if weights.scales.needs_rescaling(steps.sum_schedule) {
                                weights.apply_scales();
                            }
                            weights.run_pass::<TRACES>(group, rows, is_summed, minus_gamma);
                        },
                    );
                    executor.compute_updates(groups, steps, offset);
                }
            },
        );
    }
}

impl<V: Vector> Layout<V> for PerSettingSparseLayout<'_, V> {
    fn get_sum_schedule(&self) -> SumSchedule {
        SumSchedule::EveryStep
    }

    fn run_steps(&mut self, groups: &mut [GroupState<V>], steps: &Steps<'_>) {
        if self.has_traces {
            self.run_loop::<true>(groups, steps)
        } else {
            self.run_loop::<false>(groups, steps)
        }
    }

    fn read_weights(&self, group: usize, block: Block, weights: &mut [V]) {
        let (entries, scale) = (
            &self.groups[group].entries,
            self.groups[group].scales.blocks[block].scale,
        );
        scale.vectorize(
            #[inline(always)]
            || {
                for (weight, entry) in weights.iter_mut().zip(entries) {
                    *weight = entry[block] * scale;
                }
            },
        );
    }

    fn flush_sums(&mut self, group: usize, totals: &mut [PerBlock<V>]) {
        let (weights, zero) = (&mut self.groups[group], self.tables.zero);
        weights.apply_scales();
        zero.vectorize(
            #[inline(always)]
            || {
                for (total, offset) in totals.iter_mut().zip(&mut weights.sum_offsets) {
                    *total = PerBlock {
                        theta: total.theta - offset.theta,
                        y: total.y - offset.y,
                    };
                    *offset = PerBlock::splat(zero);
                }
            },
        );
    }
}
