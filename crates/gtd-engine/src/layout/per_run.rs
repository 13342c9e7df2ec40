//! Many features, and a run in each lane. Each run has a row of weights, dense or sparse, stored as w = scale × v.
//!
//! A step adds to no vector of sums. The sum over time is `scale_sum` × v − Φᵀu, where u has an entry for each state,
//! and a step adds `scale_sum` times its coefficients to the entries of its two states.

use gtd_core::update::{Block, PerBlock};

use super::interface::{Layout, StateTerms};
use super::lazy::GroupScales;
use crate::outcomes::BLOCK_LENGTH;
use crate::state::GroupState;
use crate::steps::{Executor, Steps, SumSchedule};
use crate::tables::{States, Tables};
use crate::vector::{MAX_LANES, Vector, build_vector, for_each_lane, get_pair, transpose_pairs};

/// The states of a group's outcomes at one step.
#[derive(Clone, Copy)]
pub struct LaneStates<'a> {
    blocks: &'a [StateBlock; MAX_LANES],
    offset: u8,
}

/// The states of an [`OutcomeBlock`](crate::OutcomeBlock).
type StateBlock = [States; BLOCK_LENGTH + 1];

impl LaneStates<'_> {
    #[inline(always)]
    pub fn get_previous(self, lane: usize) -> States {
        self.blocks[lane][usize::from(self.offset)]
    }

    #[inline(always)]
    pub fn get_current(self, lane: usize) -> States {
        self.blocks[lane][usize::from(self.offset) + 1]
    }
}

/// The entries v of one group's runs.
pub trait RunRows<'a, V>: Send {
    /// Φ, which the groups of a group set share.
    type Features: Send;

    fn get_features(tables: &'a Tables<'a, V>) -> Self::Features;
    fn new(tables: &Tables<'a, V>, run_count: usize) -> Self;
    /// Adds `coefficients` times the previous φ and φ′, and computes the products with the current ones.
    fn apply_and_measure(
        &mut self,
        features: &Self::Features,
        coefficients: &StateTerms<V>,
        states: LaneStates<'_>,
    );
    fn get_products(&self) -> StateTerms<V>;
    fn get_entry(&self, lane: usize, feature: usize) -> PerBlock<f64>;
    fn scale_entries(&mut self, factors: PerBlock<V>);
    /// `sums` −= `multiples` × φ(`state`).
    fn subtract_features(
        tables: &Tables<'a, V>,
        state: usize,
        multiples: [f64; 2],
        sums: &mut [[f64; 2]],
    );
}

struct GroupWeights<V, R> {
    rows: R,
    scales: GroupScales<V>,
    /// The pending change of v.
    coefficients: StateTerms<V>,
    run_count: usize,
    states: [StateBlock; MAX_LANES],
    /// u for θ and y, by state and lane. Empty without averaging.
    sum_offsets: Vec<[f64; 2]>,
    /// The `scale_sum` × v of earlier scales, for θ and y, by lane and feature. Empty without averaging.
    sums: Vec<[f64; 2]>,
}

impl<'a, V: Vector, R: RunRows<'a, V>> GroupWeights<V, R> {
    #[cold]
    #[inline(never)]
    fn apply_scales(&mut self) {
        let (scale_sums, feature_count) = (
            self.scales.get_scale_sums(),
            self.sums.len() / self.run_count,
        );
        for lane in 0..self.run_count {
            let scale_sum = scale_sums.map(|sums| sums.as_slice()[lane]);
            for (feature, sum) in self.sums[lane * feature_count..][..feature_count]
                .iter_mut()
                .enumerate()
            {
                let entry = self.rows.get_entry(lane, feature);
                *sum = [
                    sum[0] + scale_sum.theta * entry.theta,
                    sum[1] + scale_sum.y * entry.y,
                ];
            }
        }
        self.rows.scale_entries(self.scales.get_scales());
        self.scales = GroupScales::new(scale_sums.y);
    }
}

#[inline(always)]
fn add_sum_offsets<V: Vector>(
    sum_offsets: &mut [[f64; 2]],
    changes: StateTerms<V>,
    states: LaneStates<'_>,
) {
    let pairs = transpose_pairs(changes.theta_phi, changes.y_phi);
    for_each_lane!(V, lane, {
        let (States { state, next_state }, change) =
            (states.get_previous(lane), get_pair(&pairs, lane));
        let offset = &mut sum_offsets[usize::from(state) * V::LANES + lane];
        *offset = [offset[0] + change[0], offset[1] + change[1]];
        sum_offsets[usize::from(next_state) * V::LANES + lane][0] +=
            changes.theta_next.as_slice()[lane];
    });
}

pub struct PerRunLayout<'a, V, R: RunRows<'a, V>> {
    features: R::Features,
    tables: &'a Tables<'a, V>,
    groups: Vec<GroupWeights<V, R>>,
    executor: Box<dyn Executor<V>>,
}

impl<'a, V: Vector, R: RunRows<'a, V>> PerRunLayout<'a, V, R> {
    pub fn new(
        tables: &'a Tables<'a, V>,
        groups: &[GroupState<V>],
        is_averaged: bool,
        executor: Box<dyn Executor<V>>,
    ) -> Self {
        let allocate = |length| vec![[0.0; 2]; if is_averaged { length } else { 0 }];
        let build_weights = |group: &GroupState<V>| GroupWeights {
            rows: R::new(tables, group.learner_count),
            scales: GroupScales::new(tables.zero),
            coefficients: StateTerms::splat(tables.zero),
            run_count: group.learner_count,
            states: [[States::default(); _]; _],
            sum_offsets: allocate((tables.problem.get_state_count() + 1) * V::LANES),
            sums: allocate(group.learner_count * tables.problem.get_feature_count()),
        };
        Self {
            features: R::get_features(tables),
            tables,
            groups: groups.iter().map(build_weights).collect(),
            executor,
        }
    }
}

impl<'a, V: Vector, R: RunRows<'a, V>> Layout<V> for PerRunLayout<'a, V, R> {
    fn get_sum_schedule(&self) -> SumSchedule {
        SumSchedule::EveryStep
    }

    fn run_steps(&mut self, groups: &mut [GroupState<V>], steps: &Steps<'_>) {
        let (like, states, gamma) = (
            self.tables.zero,
            &self.tables.states[..],
            self.tables.problem.gamma,
        );
        for (group, weights) in groups.iter().zip(&mut self.groups) {
            for (lane, block) in weights.states[..group.learner_count].iter_mut().enumerate() {
                steps.convert_ids(group.first_run as usize + lane, block, |id| {
                    states[id as usize]
                });
            }
        }
        let (features, all_weights, executor) =
            (&self.features, &mut self.groups[..], &*self.executor);
        let must_project = steps.is_projected && executor.defers_projection();
        like.vectorize(
            #[inline(always)]
            move || {
                let minus_gamma = like.constant(-gamma);
                // Each phase runs for all groups, so that the latency of one overlaps with the work of the next.
                for (offset, is_summed) in steps.list_offsets() {
                    let sum_weight = like.constant(steps.get_sum_weight(offset));
                    for (group, weights) in groups.iter_mut().zip(&mut *all_weights) {
                        weights.scales.advance(&group.update, is_summed, sum_weight);
                        if weights.scales.needs_rescaling(steps.sum_schedule) {
                            weights.apply_scales();
                        }
                        let coefficients = StateTerms::from_updates(
                            &group.update.theta,
                            &group.update.y,
                            minus_gamma,
                        )
                        .scale_by(weights.scales.reciprocals);
                        let states = LaneStates {
                            blocks: &weights.states,
                            offset,
                        };
                        if is_summed {
                            add_sum_offsets(
                                &mut weights.sum_offsets,
                                coefficients.scale_by(weights.scales.get_scale_sums()),
                                states,
                            );
                        }
                        weights.coefficients = coefficients;
                        if must_project {
                            weights.scales.project(group);
                        }
                    }
                    for GroupWeights {
                        rows,
                        coefficients,
                        states,
                        ..
                    } in &mut *all_weights
                    {
                        rows.apply_and_measure(
                            features,
                            coefficients,
                            LaneStates {
                                blocks: states,
                                offset,
                            },
                        );
                    }
                    for (group, weights) in groups.iter_mut().zip(&*all_weights) {
                        weights
                            .rows
                            .get_products()
                            .scale_by(weights.scales.get_scales())
                            .store_products(group, minus_gamma);
                    }
                    executor.compute_updates(groups, steps, offset);
                }
            },
        );
    }

    fn read_weights(&self, group: usize, block: Block, weights: &mut [V]) {
        let GroupWeights {
            rows,
            scales,
            run_count,
            ..
        } = &self.groups[group];
        let scales = scales.blocks[block].scale.as_slice();
        for (feature, weight) in weights.iter_mut().enumerate() {
            let read_lane = |lane| {
                if lane < *run_count {
                    scales[lane] * rows.get_entry(lane, feature)[block]
                } else {
                    0.0
                }
            };
            *weight = build_vector(self.tables.zero, read_lane);
        }
    }

    fn flush_sums(&mut self, group: usize, totals: &mut [PerBlock<V>]) {
        let (weights, feature_count) = (&mut self.groups[group], totals.len());
        weights.apply_scales();
        for (state, offsets) in weights.sum_offsets.chunks_exact_mut(V::LANES).enumerate() {
            for (lane, offset) in offsets[..weights.run_count].iter_mut().enumerate() {
                if *offset != [0.0; 2] {
                    let sums = &mut weights.sums[lane * feature_count..][..feature_count];
                    R::subtract_features(self.tables, state, std::mem::take(offset), sums);
                }
            }
        }
        for (feature, total) in totals.iter_mut().enumerate() {
            for (index, block) in Block::ALL.into_iter().enumerate() {
                let get_sum = |lane| {
                    weights
                        .sums
                        .get(lane * feature_count + feature)
                        .map_or(0.0, |sum: &[f64; 2]| sum[index])
                };
                total[block] = build_vector(self.tables.zero, |lane| {
                    total[block].as_slice()[lane] + get_sum(lane)
                });
            }
        }
        weights.sums.fill([0.0; 2]);
    }
}
