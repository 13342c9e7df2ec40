//! A log that has been read, and passes over it.

use std::ops::Range;

use rayon::prelude::*;

use super::action_layout::ActionLayout;
use super::actions::ActionTable;
use super::batch::{Batch, Link, PolicyId, Segment, Span, TERMINAL, UNKNOWN};
use super::episodes::{EpisodeStatistics, is_termination};
use super::features::FeatureSpace;
use super::schema::StateKind;
use super::spool::Spool;
use super::statistics::ScalarStatistics;
use crate::error::Error;
use crate::hash::mix_bits;
use crate::label::LabelIndex;
use crate::limits::MAX_UNITS;
use crate::options::Options;
use crate::progress::Progress;
use crate::range::{Interval, ValueRange};
use crate::reason::Warning;
use crate::result::Units;

/// One trajectory is cut into this many blocks: few, so that each is long beside the chain's memory.
pub const BLOCK_COUNT: u64 = 20;

/// The batches that are loaded while as many others are consumed.
const PREFETCH_BATCH_COUNT: usize = 4;

/// Something that a pass over the log updates with each batch, in order.
pub trait Consumer: Send {
    fn consume_batch(&mut self, batch: &Batch);
}

pub struct Log<'a> {
    pub options: &'a Options,
    pub(super) progress: &'a dyn Progress,
    /// In the order of episodes.
    pub(super) spool: Spool,
    /// The rows as they were given, if that is another order and an online learner is to follow it.
    pub(super) unsorted_spool: Option<Spool>,
    pub kind: StateKind,
    pub states: LabelIndex,
    pub actions: ActionTable,
    /// Of no width unless `kind` is `Features`.
    pub features: FeatureSpace,
    pub has_action_features: bool,
    pub episodes: EpisodeStatistics,
    pub statistics: ScalarStatistics,
    pub units: Units,
    /// The independent units, of which a row with a `count` may be several.
    pub unit_count: u64,
    /// How many clusters of equal size the clusters count as, if there are several.
    pub effective_cluster_count: Option<f64>,
    /// For each step, the weight of a row that continues to a known state. It is empty if no weight is needed.
    pub(super) censoring_weights: Vec<f64>,
    /// Whether rows that several episodes could have had were joined by their steps and states.
    pub has_inferred_episodes: bool,
    pub has_state_labels: bool,
    /// Whether labels are part of the state beside numeric columns.
    pub has_label_links: bool,
    /// `None` unless some target policy's actions are read.
    pub action_layout: Option<ActionLayout>,
    /// Whether any column would show that rows are out of order.
    pub is_order_checked: bool,
    pub ignored_columns: Vec<String>,
    pub warnings: Vec<Warning>,
}

/// Each pair of units has one in each fold. A fixed pattern could stay in phase with a log that alternates.
fn assign_fold(unit: usize) -> usize {
    (unit ^ mix_bits(unit as u64 / 2) as usize) % 2
}

impl Log<'_> {
    /// How many identical units each entry of [`make_unit_sums`](Self::make_unit_sums) is. Empty if all are 1.
    pub fn get_unit_sizes(&self) -> &[f64] {
        if self.units == Units::Rows {
            &self.statistics.counts
        } else {
            &[]
        }
    }

    /// A sum for each value of [`Span::unit`].
    pub fn make_unit_sums(&self) -> Vec<f64> {
        match self.get_unit_sizes() {
            [] => vec![0.0; self.unit_count.min(MAX_UNITS) as usize],
            sizes => vec![0.0; sizes.len()],
        }
    }

    /// The block of a row of one trajectory.
    pub fn find_block(&self, row: u64) -> usize {
        (row * BLOCK_COUNT / self.episodes.row_count) as usize
    }

    pub fn is_bandit(&self) -> bool {
        self.options.gamma == 0.0
    }

    /// At γ = 0 a horizon changes nothing.
    pub fn get_horizon(&self) -> Option<u64> {
        self.options.horizon.filter(|_| !self.is_bandit())
    }

    /// The index of each target policy.
    pub fn list_targets(&self) -> Range<usize> {
        0..self.options.get_candidates().len().max(1)
    }

    /// A target whose ratios are all 1 is the behaviour policy.
    pub fn resolve_target(&self, target: usize) -> PolicyId {
        let is_on_policy = self
            .statistics
            .ratios
            .get(target)
            .is_some_and(|ratios| ratios.is_on_policy());
        if is_on_policy && !self.has_action_features {
            PolicyId::Behaviour
        } else {
            PolicyId::Target(target)
        }
    }

    pub fn is_target(&self, policy: PolicyId) -> bool {
        self.list_targets()
            .any(|target| self.resolve_target(target) == policy)
    }

    pub fn has_counts(&self) -> bool {
        !self.statistics.counts.is_empty()
    }

    /// The rows, each as many times as its `count`.
    pub fn count_rows(&self) -> f64 {
        if self.has_counts() {
            self.statistics.counts.iter().sum()
        } else {
            self.episodes.row_count as f64
        }
    }

    /// Whether an episode might terminate, although the log need not show one that does.
    pub fn can_terminate(&self) -> bool {
        !self.is_bandit() && !self.options.continuing
    }

    pub fn has_ratios(&self) -> bool {
        !self.statistics.ratios.is_empty()
    }

    /// The number of labels or of features.
    pub fn get_dimension(&self) -> usize {
        if self.kind == StateKind::Features {
            self.features.names.len()
        } else {
            self.states.get_count()
        }
    }

    pub fn get_value_range(&self, horizon: Option<u64>) -> ValueRange {
        let reward_bounds = self.statistics.reward_bounds;
        ValueRange {
            stated_bounds: self
                .options
                .value_range
                .map(|[low, high]| Interval { low, high }),
            reward_bounds: if self.can_terminate() {
                reward_bounds.include(0.0)
            } else {
                reward_bounds
            },
            gamma: self.options.gamma,
            horizon,
        }
    }

    /// One pass in the order of episodes. The consumers run in parallel.
    pub fn replay(&self, consumers: &mut [&mut dyn Consumer]) -> Result<(), Error> {
        self.replay_spool(&self.spool, consumers, true)
    }

    /// One such pass, in which the vectors are the log's own columns.
    pub fn replay_columns(&self, consumer: &mut dyn Consumer) -> Result<(), Error> {
        self.replay_spool(&self.spool, &mut [consumer], false)
    }

    pub fn is_cancelled(&self) -> bool {
        self.progress.is_cancelled()
    }

    /// The rows' labels, if those are part of the state beside numeric columns.
    pub fn get_label_links<'b>(&self, batch: &'b Batch) -> Option<&'b [Link]> {
        batch
            .links
            .last()
            .filter(|_| self.has_label_links)
            .map(Vec::as_slice)
    }

    /// One pass in the order that an online learner follows.
    pub fn replay_online(&self, consumer: &mut dyn Consumer) -> Result<(), Error> {
        self.replay_spool(
            self.unsorted_spool.as_ref().unwrap_or(&self.spool),
            &mut [consumer],
            true,
        )
    }

    fn replay_spool(
        &self,
        spool: &Spool,
        consumers: &mut [&mut dyn Consumer],
        builds_features: bool,
    ) -> Result<(), Error> {
        let load_batches = |first_index: usize, batches: &mut Vec<Batch>| {
            batches.resize_with(
                spool
                    .get_batch_count()
                    .saturating_sub(first_index)
                    .min(PREFETCH_BATCH_COUNT),
                Batch::default,
            );
            (first_index..)
                .zip(batches.iter_mut())
                .try_for_each(|(index, batch)| spool.load_batch(index, batch))?;
            batches.par_iter_mut().for_each(|batch| {
                self.prepare_batch(batch);
                if builds_features {
                    self.features
                        .apply(&mut batch.vectors, &mut batch.spare_vectors);
                }
            });
            if self.progress.is_cancelled() {
                Err(Error::Cancelled)
            } else {
                Ok(())
            }
        };
        let (mut batches, mut next_batches, mut next_index) = (Vec::new(), Vec::new(), 0);
        while !consumers.is_empty() && (next_index == 0 || !batches.is_empty()) {
            let consume_batches = |consumer: &mut &mut dyn Consumer| {
                batches
                    .iter()
                    .for_each(|batch| consumer.consume_batch(batch))
            };
            rayon::join(
                || {
                    consumers
                        .par_iter_mut()
                        .with_max_len(1)
                        .for_each(consume_batches)
                },
                || load_batches(next_index, &mut next_batches),
            )
            .1?;
            std::mem::swap(&mut batches, &mut next_batches);
            next_index += PREFETCH_BATCH_COUNT;
        }
        Ok(())
    }

    /// Applies what is known only once the whole log is read.
    fn prepare_batch(&self, batch: &mut Batch) {
        let segments = std::mem::take(&mut batch.segments);
        let mut start = 0;
        batch.spans.clear();
        batch.multipliers.clone_from(&batch.scalars.counts);
        for segment in &segments {
            let rows = start..start + segment.length as usize;
            start = rows.end;
            if !self.is_bandit() && is_termination(segment, self.options.episode_end) {
                batch
                    .links
                    .iter_mut()
                    .for_each(|links| links[rows.end - 1].next = TERMINAL);
            }
            if !self.censoring_weights.is_empty() {
                self.push_censoring_weights(batch, segment, rows.clone());
            }
            self.push_spans(batch, segment, rows);
        }
        batch.segments = segments;
        batch
            .scaled_ratios
            .resize(batch.scalars.ratios.len(), Vec::new());
        for (scaled, ratios) in batch.scaled_ratios.iter_mut().zip(&batch.scalars.ratios) {
            scaled.clear();
            scaled.extend(
                ratios
                    .iter()
                    .zip(&batch.multipliers)
                    .map(|(ratio, multiplier)| ratio * multiplier),
            );
        }
        batch.has_action_features = self.has_action_features;
        batch.ones.resize(batch.ones.len().max(start), 1.0);
    }

    fn push_censoring_weights(&self, batch: &mut Batch, segment: &Segment, rows: Range<usize>) {
        let find_weight = |(step, link): (u64, &Link)| {
            let weight = self
                .censoring_weights
                .get(step as usize)
                .copied()
                .unwrap_or(1.0);
            match link.next {
                UNKNOWN => 0.0,
                TERMINAL => weight.min(1.0),
                _ => weight,
            }
        };
        batch.multipliers.extend(
            (segment.position..)
                .zip(&batch.links[0][rows])
                .map(find_weight),
        );
    }

    /// Splits a segment's rows where their unit or their count changes.
    fn push_spans(&self, batch: &mut Batch, segment: &Segment, rows: Range<usize>) {
        let is_every_row_a_start = self.is_bandit() || self.units == Units::Blocks;
        let mut start = rows.start;
        while start < rows.end {
            let row = batch.first_row + start as u64;
            let unit = match self.units {
                Units::Blocks => self.find_block(row),
                Units::Rows if self.has_counts() => row as usize,
                Units::Rows => (row % MAX_UNITS) as usize,
                Units::Episodes | Units::Clusters => (segment.unit % MAX_UNITS) as usize,
            };
            let (end, fold) = if self.units == Units::Blocks {
                let block_end = ((unit as u64 + 1) * self.episodes.row_count).div_ceil(BLOCK_COUNT)
                    - batch.first_row;
                (
                    rows.end.min(block_end as usize),
                    2 * unit / BLOCK_COUNT as usize,
                )
            } else if self.units == Units::Rows || self.has_counts() {
                (start + 1, assign_fold(unit))
            } else {
                (rows.end, assign_fold(unit))
            };
            batch.spans.push(Span {
                rows: start..end,
                start_rows: start..if is_every_row_a_start {
                    end
                } else {
                    start + usize::from(segment.position == 0)
                },
                unit,
                fold,
                position: segment.position + (start - rows.start) as u64,
                count: batch.scalars.counts.get(start).copied().unwrap_or(1.0),
                starts_run: segment.starts_run == 1 && start == rows.start,
            });
            start = end;
        }
    }
}
