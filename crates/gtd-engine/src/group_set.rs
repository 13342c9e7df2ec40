//! Groups that step together. They are independent, which hides each other's latency, and they fit the L1 cache.

use std::ops::Range;

use gtd_core::update::{Block, PerBlock};

use crate::decay::DecayBlock;
use crate::layout::Layout;
use crate::outcomes::OutcomeBlock;
use crate::state::{BatchOptions, GroupState};
use crate::steps::{Steps, SumSchedule};
use crate::tables::Tables;
use crate::vector::Vector;

/// A [`GroupSet`] without its vector type.
pub trait GroupExecutor: Send {
    /// The steps lie in one block.
    fn run_steps(&mut self, blocks: &[OutcomeBlock], decay: Option<&DecayBlock>, steps: Range<u64>);
    /// Writes the output after `update_count` updates for one group, by feature and then by lane.
    ///
    /// `total_weight` is the sum of the weights of the iterates in the mean.
    fn read_output(
        &mut self,
        group: usize,
        block: Block,
        update_count: u64,
        total_weight: f64,
        output: &mut [f64],
    );
}

pub struct GroupSet<'a, V> {
    tables: &'a Tables<'a, V>,
    options: BatchOptions,
    groups: Vec<GroupState<V>>,
    layout: Box<dyn Layout<V> + 'a>,
    /// The flushed sums over time, by group and feature. Empty without averaging.
    totals: Vec<PerBlock<V>>,
    /// One group's weights.
    weights: Vec<V>,
}

impl<'a, V: Vector> GroupSet<'a, V> {
    pub fn new(
        tables: &'a Tables<'a, V>,
        options: BatchOptions,
        groups: Vec<GroupState<V>>,
        layout: Box<dyn Layout<V> + 'a>,
    ) -> Self {
        let feature_count = tables.problem.get_feature_count();
        let total_count = if options.is_averaged {
            groups.len() * feature_count
        } else {
            0
        };
        let (totals, weights) = (
            vec![PerBlock::splat(tables.zero); total_count],
            vec![tables.zero; feature_count],
        );
        Self {
            tables,
            options,
            groups,
            layout,
            totals,
            weights,
        }
    }

    fn get_sum_schedule(&self) -> SumSchedule {
        match self.options {
            BatchOptions {
                is_averaged: false, ..
            } => SumSchedule::Never,
            BatchOptions { decay: Some(_), .. } => SumSchedule::EveryStep,
            _ => self.layout.get_sum_schedule(),
        }
    }

    fn flush_sums(&mut self, group: usize) {
        let feature_count = self.weights.len();
        self.layout.flush_sums(
            group,
            &mut self.totals[group * feature_count..][..feature_count],
        );
    }
}

impl<V: Vector> GroupExecutor for GroupSet<'_, V> {
    fn run_steps(
        &mut self,
        blocks: &[OutcomeBlock],
        decay: Option<&DecayBlock>,
        steps: Range<u64>,
    ) {
        let (is_averaged, end) = (self.options.is_averaged, steps.end);
        let sum_schedule = self.get_sum_schedule();
        let (records, is_projected) = (
            &self.tables.records[..],
            self.options.radii != [f64::INFINITY; 2],
        );
        self.layout.run_steps(
            &mut self.groups,
            &Steps {
                range: steps,
                blocks,
                records,
                is_projected,
                sum_schedule,
                decay,
            },
        );
        // A flush bounds the rounding error of the sums. It may visit every state, so its interval grows with them.
        let flush_interval = (64 * self.tables.problem.get_state_count() as u64)
            .next_power_of_two()
            .max(1 << 14);
        if is_averaged && end.is_multiple_of(flush_interval) {
            (0..self.groups.len()).for_each(|group| self.flush_sums(group));
        }
    }

    fn read_output(
        &mut self,
        group: usize,
        block: Block,
        update_count: u64,
        total_weight: f64,
        output: &mut [f64],
    ) {
        let is_mean = self.options.is_averaged && update_count > 0;
        // The mean excludes the latest iterate.
        let sum_has_latest =
            self.get_sum_schedule() == SumSchedule::OddSteps && update_count % 2 == 1;
        self.layout.read_weights(group, block, &mut self.weights);
        if is_mean {
            self.flush_sums(group);
        }
        let (zero, weights, totals) = (self.tables.zero, &self.weights, &self.totals);
        zero.vectorize(
            #[inline(always)]
            || {
                for (feature, output) in output.chunks_exact_mut(V::LANES).enumerate() {
                    let mut value = weights[feature];
                    if is_mean {
                        let total = totals[group * weights.len() + feature][block];
                        value = (total - if sum_has_latest { value } else { zero })
                            / zero.constant(total_weight);
                    }
                    output.copy_from_slice(value.as_slice());
                }
            },
        );
    }
}
