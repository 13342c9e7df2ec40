//! A log that has been read, and passes over it.

use rayon::prelude::*;

use super::actions::ActionTable;
use super::batch::{Batch, Span, TERMINAL, UNKNOWN};
use super::episodes::{EpisodeStatistics, is_termination};
use super::features::FeatureSpace;
use super::schema::StateKind;
use super::spool::Spool;
use super::statistics::ScalarStatistics;
use crate::error::Error;
use crate::hash::mix_bits;
use crate::label::LabelIndex;
use crate::options::Options;
use crate::progress::Progress;
use crate::range::ValueRange;
use crate::reason::{Reason, Warning};
use crate::result::Units;

/// One trajectory is cut into this many blocks: few, so that each is long beside the chain's memory.
pub const BLOCK_COUNT: u64 = 20;

/// Further episodes are assigned in rotation to this many units, which stay independent.
const MAX_UNITS: u64 = 1 << 18;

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
    /// Why the start states are unknown, if they are.
    pub order: Result<(), Reason>,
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
    pub fn get_units(&self) -> Units {
        match self.episodes.is_one_trajectory() {
            false => Units::Episodes,
            true if self.options.gamma == 0.0 => Units::Rows,
            true => Units::Blocks,
        }
    }

    pub fn count_units(&self) -> u64 {
        match self.get_units() {
            Units::Episodes => self.episodes.unit_count,
            Units::Blocks => BLOCK_COUNT,
            Units::Rows => self.episodes.row_count,
        }
    }

    /// A sum for each value of [`Span::unit`].
    pub fn make_unit_sums(&self) -> Vec<f64> {
        vec![0.0; self.count_units().min(MAX_UNITS) as usize]
    }

    /// The unit of a row of one trajectory.
    pub fn find_unit(&self, row: u64) -> usize {
        (if self.get_units() == Units::Blocks {
            row * BLOCK_COUNT / self.episodes.row_count
        } else {
            row % MAX_UNITS
        }) as usize
    }

    /// Whether γ is 0 and there is no state, so that every row is a sample of the one value.
    pub fn is_stateless_bandit(&self) -> bool {
        self.kind == StateKind::Constant && self.options.gamma == 0.0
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
        let ([low, high], gamma) = (self.statistics.reward_bounds, self.options.gamma);
        let reward_bounds = if self.episodes.has_termination && gamma > 0.0 {
            [low.min(0.0), high.max(0.0)]
        } else {
            [low, high]
        };
        let is_endless = gamma > 0.0 && !self.episodes.has_termination;
        ValueRange {
            given_bounds: self.options.value_range,
            reward_bounds,
            is_endless,
            gamma,
            horizon,
        }
    }

    /// One pass in the order of episodes. The consumers run in parallel.
    pub fn replay(&self, consumers: &mut [&mut dyn Consumer]) -> Result<(), Error> {
        self.replay_spool(&self.spool, consumers)
    }

    /// One pass in the order that an online learner follows.
    pub fn replay_online(&self, consumer: &mut dyn Consumer) -> Result<(), Error> {
        self.replay_spool(
            self.unsorted_spool.as_ref().unwrap_or(&self.spool),
            &mut [consumer],
        )
    }

    fn replay_spool(
        &self,
        spool: &Spool,
        consumers: &mut [&mut dyn Consumer],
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
            batches
                .par_iter_mut()
                .for_each(|batch| self.prepare_batch(batch));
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
        let (units, mut start) = (self.get_units(), 0);
        batch.spans.clear();
        for segment in &batch.segments {
            let (end, starts_run) = (start + segment.length as usize, segment.starts_run == 1);
            if self.options.gamma > 0.0 && is_termination(segment, self.options.episode_end) {
                let next = if self.episodes.drops_termination(segment) {
                    UNKNOWN
                } else {
                    TERMINAL
                };
                batch
                    .links
                    .iter_mut()
                    .for_each(|links| links[end - 1].next = next);
            }
            if units == Units::Episodes {
                let (start_rows, unit) = (
                    start..start + usize::from(segment.position == 0),
                    (segment.unit % MAX_UNITS) as usize,
                );
                batch.spans.push(Span {
                    rows: start..end,
                    start_rows,
                    unit,
                    fold: assign_fold(unit),
                    starts_run,
                });
                start = end;
            }
            // In one trajectory, every row that is not dropped is a start.
            let (segment_start, used_end) = (
                start,
                end - usize::from(batch.links[0][end - 1].next == UNKNOWN),
            );
            while start < end {
                let unit = self.find_unit(batch.first_row + start as u64);
                let (span_end, fold) = if units == Units::Rows {
                    (start + 1, assign_fold(unit))
                } else {
                    let block_end = ((unit as u64 + 1) * self.episodes.row_count)
                        .div_ceil(BLOCK_COUNT)
                        - batch.first_row;
                    (end.min(block_end as usize), 2 * unit / BLOCK_COUNT as usize)
                };
                let (start_rows, starts_run) = (
                    start..span_end.min(used_end),
                    starts_run && start == segment_start,
                );
                batch.spans.push(Span {
                    rows: start..span_end,
                    start_rows,
                    unit,
                    fold,
                    starts_run,
                });
                start = span_end;
            }
        }
        batch.has_action_features = self.has_action_features;
        batch.ones.resize(batch.ones.len().max(start), 1.0);
        self.features
            .apply(&mut batch.vectors, &mut batch.spare_vectors);
    }
}
