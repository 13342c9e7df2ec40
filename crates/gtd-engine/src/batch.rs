//! Learners in progress, and the blocks of outcomes that they consume.

use std::ops::Range;

use gtd_core::Schedule;
use gtd_core::update::Block;

use crate::decay::DecayBlock;
use crate::group_set::GroupExecutor;
use crate::outcomes::{BLOCK_LENGTH, OutcomeBlock, OutcomeSource};

/// A group set, and the learners in the lanes of each of its groups.
pub(crate) struct GroupSetEntry<'a> {
    pub runner: Box<dyn GroupExecutor + 'a>,
    pub learner_ranges: Vec<Range<usize>>,
}

/// Learners in progress, indexed by run and then by setting.
pub struct Batch<'a> {
    source: Box<dyn OutcomeSource + 'a>,
    /// One for each run, and padding for unused lanes.
    blocks: Vec<OutcomeBlock>,
    group_sets: Vec<GroupSetEntry<'a>>,
    decay: Option<DecayBlock>,
    /// The completed steps; one more than the applied updates.
    step_count: u64,
    lane_count: usize,
    /// One group's output.
    output: Vec<f64>,
}

impl<'a> Batch<'a> {
    pub(crate) fn new(
        source: Box<dyn OutcomeSource + 'a>,
        group_sets: Vec<GroupSetEntry<'a>>,
        decay: Option<Schedule>,
        feature_count: usize,
        lane_count: usize,
    ) -> Self {
        let blocks = vec![OutcomeBlock::default(); source.get_run_count() + lane_count];
        Self {
            source,
            blocks,
            group_sets,
            decay: decay.map(DecayBlock::new),
            step_count: 0,
            lane_count,
            output: vec![0.0; feature_count * lane_count],
        }
    }

    /// Continues until every learner has made `update_count` updates in total.
    ///
    /// `report` gets the updates made after each block, and stops the batch by returning an error.
    pub fn advance_to<E>(
        &mut self,
        update_count: u64,
        mut report: impl FnMut(u64) -> Result<(), E>,
    ) -> Result<(), E> {
        while self.step_count <= update_count {
            self.run_block(update_count + 1);
            report(self.step_count - 1)?;
        }
        Ok(())
    }

    /// Runs to the end of the current block, or until `max_step_count`.
    fn run_block(&mut self, max_step_count: u64) {
        let offset = (self.step_count % BLOCK_LENGTH as u64) as usize;
        if offset == 0 {
            let run_count = self.source.get_run_count();
            self.blocks.iter_mut().for_each(OutcomeBlock::carry_last_id);
            self.source.fill_block(&mut self.blocks[..run_count]);
            if let Some(decay) = &mut self.decay {
                decay.fill_factors(self.step_count);
            }
        }
        let end = max_step_count.min(self.step_count + (BLOCK_LENGTH - offset) as u64);
        for group_set in &mut self.group_sets {
            group_set
                .runner
                .run_steps(&self.blocks, self.decay.as_ref(), self.step_count..end);
        }
        self.step_count = end;
    }

    /// Calls `visit` with the learners of each group and their output, by feature and then by lane.
    pub fn visit_groups(&mut self, block: Block, visit: &mut dyn FnMut(Range<usize>, &[f64])) {
        let update_count = self.step_count.saturating_sub(1);
        let total_weight = match &self.decay {
            Some(decay) => decay.sum_factors_before((update_count % BLOCK_LENGTH as u64) as usize),
            None => update_count as f64,
        };
        for group_set in &mut self.group_sets {
            for (group, learners) in group_set.learner_ranges.iter().enumerate() {
                group_set.runner.read_output(
                    group,
                    block,
                    update_count,
                    total_weight,
                    &mut self.output,
                );
                visit(learners.clone(), &self.output);
            }
        }
    }

    /// Each learner's output: the mean of its iterates if averaged, and otherwise the last.
    pub fn read_weights(&mut self, block: Block) -> Vec<Vec<f64>> {
        let (lane_count, mut weights) = (self.lane_count, Vec::new());
        self.visit_groups(block, &mut |learners, output| {
            let read_lane =
                |lane: usize| output[lane..].iter().step_by(lane_count).copied().collect();
            weights.extend((0..learners.len()).map(read_lane));
        });
        weights
    }
}
