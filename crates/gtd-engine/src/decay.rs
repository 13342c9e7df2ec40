//! The factors by which a batch's step sizes decay, a block at a time.

use gtd_core::Schedule;

use crate::outcomes::BLOCK_LENGTH;

/// The factor of each step in one block. It is also the weight, in the mean, of the iterate that the step starts from.
pub struct DecayBlock {
    schedule: Schedule,
    /// The last factor of the previous block, then one for each step.
    factors: [f64; BLOCK_LENGTH + 1],
    /// The sum of the factors of the earlier blocks.
    earlier_sum: f64,
}

impl DecayBlock {
    pub fn new(schedule: Schedule) -> Self {
        Self {
            schedule,
            factors: [0.0; _],
            earlier_sum: 0.0,
        }
    }

    /// Moves to the next block, which starts at `first_step`.
    pub fn fill_factors(&mut self, first_step: u64) {
        self.earlier_sum = self.sum_factors_before(BLOCK_LENGTH);
        self.factors[0] = self.factors[BLOCK_LENGTH];
        for (factor, step) in self.factors[1..].iter_mut().zip(first_step..) {
            *factor = self.schedule.compute_step_size(step);
        }
    }

    /// The sum of the factors from the batch's first step up to the step at `offset`, which is excluded.
    pub fn sum_factors_before(&self, offset: usize) -> f64 {
        self.earlier_sum + self.factors[1..=offset].iter().sum::<f64>()
    }

    #[inline(always)]
    pub fn get_factor(&self, offset: u8) -> f64 {
        self.factors[usize::from(offset) + 1]
    }

    #[inline(always)]
    pub fn get_previous_factor(&self, offset: u8) -> f64 {
        self.factors[usize::from(offset)]
    }
}
