//! Where the weights are kept. No layout is generic over the rule.

mod by_feature;
mod dense_rows;
mod gathered_rows;
mod interface;
mod interleaved;
mod lazy;
mod per_run;
mod per_setting_sparse;
mod shared_outcome;
mod sparse_rows;

use std::any::Any;

use by_feature::ByFeatureLayout;
use dense_rows::DenseRows;
pub use interface::Layout;
use interleaved::InterleavedLayout;
pub use interleaved::{InterleavedExecutor, InterleavedGroup};
use per_run::PerRunLayout;
use per_setting_sparse::PerSettingSparseLayout;
use sparse_rows::SparseRows;

use crate::state::{GroupState, LaneMode, LearnerSetting};
use crate::tables::{InterleavedTable, Tables};
use crate::vector::Vector;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LayoutKind {
    Interleaved,
    PerRunDense,
    PerRunSparse,
    PerRunOneHot,
    PerRunWithTraces,
    PerSettingDense,
    PerSettingSparse,
}

/// Up to this many features, dense traces that fill the lanes with runs are faster than a sparse trace in one lane.
const MAX_DENSE_TRACE_FEATURES: usize = 128;

fn is_sparse<V: Vector>(tables: &Tables<'_, V>) -> bool {
    tables.max_non_zeros * 2 + 3 <= tables.problem.get_feature_count()
}

/// What the lanes hold, for `settings` on each run.
pub fn choose_lane_mode<V: Vector>(
    tables: &Tables<'_, V>,
    settings: &[LearnerSetting],
) -> LaneMode {
    let has_traces = settings.iter().any(|setting| setting.lambda > 0.0);
    let prefers_dense =
        tables.problem.get_feature_count() <= MAX_DENSE_TRACE_FEATURES || !is_sparse(tables);
    match (settings, has_traces) {
        ([_], false) => LaneMode::Runs,
        ([_], true) if prefers_dense => LaneMode::RunsWithTraces,
        (_, false) => LaneMode::Settings,
        (_, true) => LaneMode::SettingsWithTraces,
    }
}

pub struct GroupSetShape {
    pub learners_per_group: usize,
    pub group_count: usize,
}

impl LayoutKind {
    pub fn choose<V: Vector>(tables: &Tables<'_, V>, mode: LaneMode) -> Self {
        let (feature_count, non_zeros) = (tables.problem.get_feature_count(), tables.max_non_zeros);
        match mode {
            LaneMode::Runs => {}
            LaneMode::RunsWithTraces => return Self::PerRunWithTraces,
            _ if is_sparse(tables) => return Self::PerSettingSparse,
            _ => return Self::PerSettingDense,
        }
        // Approximate cycles for one step of one run.
        let vector_count = feature_count.div_ceil(V::LANES);
        let interleaved_cost =
            InterleavedTable::compute_stride(&tables.problem, V::LANES).map(|stride| {
                // Its table has a row for each outcome, which may come from the L2 cache, the L3 cache or memory.
                let fetch_cost = match stride * tables.records.len() * size_of::<f64>() {
                    ..0x8_0000 => 0,
                    0x8_0000..0x80_0000 => feature_count / 4,
                    _ => feature_count * 3 / 2,
                };
                8 + 3 * (2 * feature_count).div_ceil(V::LANES) + fetch_cost
            });
        let costs = [
            (interleaved_cost, Self::Interleaved),
            (Some(26 + 5 * vector_count), Self::PerRunDense),
            (Some(28 + 7 * non_zeros), Self::PerRunSparse),
            (tables.is_one_hot.then_some(27), Self::PerRunOneHot),
        ];
        costs
            .into_iter()
            .min_by_key(|(cost, _)| cost.unwrap_or(usize::MAX))
            .expect("the list is not empty")
            .1
    }

    /// As many learners as fit the L1 cache together, which is 32 KiB with 4 lanes and usually 48 KiB with 8.
    pub fn choose_group_set_shape<V: Vector>(self, tables: &Tables<'_, V>) -> GroupSetShape {
        let (feature_count, cache_bytes) = (
            tables.problem.get_feature_count(),
            if V::LANES == 8 { 36_000 } else { 24_000 },
        );
        let count_learners =
            |bytes_per_feature: usize| cache_bytes / (bytes_per_feature * feature_count);
        let learner_count = match self {
            // Weights, sums, and the rows of two steps.
            Self::Interleaved => count_learners(96).clamp(2 * V::LANES, 32),
            // Weights, and the rows of two steps. Up to 160 features, a full group is worth a few cache misses.
            Self::PerRunDense => {
                count_learners(48).clamp(if feature_count <= 160 { 4 } else { 2 }, 32)
            }
            // Weights, sums, the trace, and the rows of two steps.
            Self::PerRunWithTraces => count_learners(72).clamp(V::LANES, 32),
            Self::PerSettingDense => count_learners(24).clamp(V::LANES, 64),
            Self::PerRunSparse | Self::PerRunOneHot => 16,
            Self::PerSettingSparse => 8 * V::LANES,
        };
        let learner_count: usize = 1 << learner_count.ilog2();
        GroupSetShape {
            learners_per_group: learner_count.min(V::LANES),
            group_count: learner_count.div_ceil(V::LANES),
        }
    }

    pub fn create_layout<'a, V: Vector>(
        self,
        tables: &'a Tables<'a, V>,
        groups: &[GroupState<V>],
        mode: LaneMode,
        is_averaged: bool,
        create_executor: &dyn Fn(ExecutorKind) -> Box<dyn Any>,
    ) -> Box<dyn Layout<V> + 'a> {
        const MISMATCH: &str = "the executor has the requested kind and the tables' vector type";
        let (group_count, has_traces) = (groups.len(), mode == LaneMode::SettingsWithTraces);
        let create = || {
            *create_executor(ExecutorKind::Separate(mode))
                .downcast()
                .expect(MISMATCH)
        };
        match self {
            Self::Interleaved => {
                let row_length = tables.get_interleaved_table().get_vector_count(V::LANES);
                let executor = *create_executor(ExecutorKind::Fused { row_length })
                    .downcast()
                    .expect(MISMATCH);
                Box::new(InterleavedLayout::new(tables, group_count, executor))
            }
            Self::PerRunDense => Box::new(PerRunLayout::<V, DenseRows<V>>::new(
                tables,
                groups,
                is_averaged,
                create(),
            )),
            Self::PerRunSparse => Box::new(PerRunLayout::<V, SparseRows<V, false>>::new(
                tables,
                groups,
                is_averaged,
                create(),
            )),
            Self::PerRunOneHot => Box::new(PerRunLayout::<V, SparseRows<V, true>>::new(
                tables,
                groups,
                is_averaged,
                create(),
            )),
            Self::PerSettingDense | Self::PerRunWithTraces => {
                Box::new(ByFeatureLayout::new(tables, group_count, mode, create()))
            }
            Self::PerSettingSparse => Box::new(PerSettingSparseLayout::new(
                tables,
                group_count,
                has_traces,
                create(),
            )),
        }
    }
}

/// What a layout requires of a rule.
#[derive(Clone, Copy)]
pub enum ExecutorKind {
    /// A `Box<dyn Executor<V>>`.
    Separate(LaneMode),
    /// A `Box<dyn InterleavedExecutor<V>>` for weights of `row_length` vectors.
    Fused { row_length: usize },
}
