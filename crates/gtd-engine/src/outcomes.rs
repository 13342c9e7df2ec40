//! The outcomes that a batch consumes, a block at a time.

/// The steps in one block.
pub const BLOCK_LENGTH: usize = 256;

/// One run's outcomes for a block of steps, as indices into [`ProblemTables::outcomes`](crate::ProblemTables).
///
/// Its size is no power of two, so the blocks of different runs fall in different cache sets.
#[derive(Clone, Copy)]
pub struct OutcomeBlock(
    /// The last outcome of the previous block, then one for each step.
    pub(crate) [u32; BLOCK_LENGTH + 1],
);

impl Default for OutcomeBlock {
    fn default() -> Self {
        Self([0; _])
    }
}

impl OutcomeBlock {
    /// The outcome of each step.
    #[inline(always)]
    pub fn as_mut_array(&mut self) -> &mut [u32; BLOCK_LENGTH] {
        let [_, ids @ ..] = &mut self.0;
        ids
    }

    /// The outcome of the step at `offset` in the block.
    #[inline(always)]
    pub fn get_id(&self, offset: u8) -> u32 {
        self.0[usize::from(offset) + 1]
    }

    #[inline(always)]
    pub(crate) fn get_previous_id(&self, offset: u8) -> u32 {
        self.0[usize::from(offset)]
    }

    /// Makes the last outcome the predecessor of the next block's first.
    pub(crate) fn carry_last_id(&mut self) {
        self.0[0] = self.0[BLOCK_LENGTH];
    }
}

/// The outcomes of a batch's runs.
pub trait OutcomeSource: Send {
    /// The number of runs.
    fn get_run_count(&self) -> usize;
    /// Draws the next block of each run.
    fn fill_block(&mut self, blocks: &mut [OutcomeBlock]);
}
