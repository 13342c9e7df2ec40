//! Sums and ranges over every row of a log.

use super::rows::Scalars;
use crate::result::RatioBin;

/// The histogram splits each power of two into four bins, from 2⁻¹⁶ to 2¹⁶. A bin is a ratio's top 14 bits.
const BIN_SHIFT: u32 = 50;
const FIRST_BIN: u64 = (1023 - 16) << 2;
const BIN_COUNT: usize = 128;

/// `bounds` widened to hold `number`, which is not NaN. Unlike `f64::min`, it is one instruction for each end.
#[inline(always)]
pub fn widen_bounds([low, high]: [f64; 2], number: f64) -> [f64; 2] {
    [
        if number < low { number } else { low },
        if number > high { number } else { high },
    ]
}

pub const EMPTY_BOUNDS: [f64; 2] = [f64::INFINITY, f64::NEG_INFINITY];

/// One target policy's importance ratios.
#[derive(Clone)]
pub struct RatioStatistics {
    pub count: u64,
    sum: f64,
    square_sum: f64,
    pub bounds: [f64; 2],
    /// The rows in each bin, after those with a ratio of 0.
    bin_counts: [u64; BIN_COUNT + 1],
}

impl RatioStatistics {
    fn add_ratios(&mut self, ratios: &[f64]) {
        let (mut sum, mut square_sum, mut bounds) = (self.sum, self.square_sum, self.bounds);
        for &ratio in ratios {
            (sum, square_sum, bounds) = (
                sum + ratio,
                square_sum + ratio * ratio,
                widen_bounds(bounds, ratio),
            );
            let bin = (ratio.to_bits() >> BIN_SHIFT)
                .saturating_sub(FIRST_BIN)
                .min(BIN_COUNT as u64 - 1);
            self.bin_counts[(bin as usize + 1) * usize::from(ratio > 0.0)] += 1;
        }
        (self.count, self.sum, self.square_sum, self.bounds) =
            (self.count + ratios.len() as u64, sum, square_sum, bounds);
    }

    pub fn compute_mean(&self) -> f64 {
        self.sum / self.count as f64
    }

    pub fn compute_standard_error(&self) -> f64 {
        ((self.square_sum / self.count as f64 - self.compute_mean().powi(2)).max(0.0)
            / self.count as f64)
            .sqrt()
    }

    /// Kish's (Σρ)² / Σρ².
    pub fn compute_effective_sample_size(&self) -> f64 {
        if self.square_sum > 0.0 {
            self.sum * self.sum / self.square_sum
        } else {
            0.0
        }
    }

    /// The first and the last bin also hold the ratios beyond them.
    pub fn list_bins(&self) -> Vec<RatioBin> {
        let get_edge = |bin: u64| f64::from_bits((FIRST_BIN + bin) << BIN_SHIFT);
        let make_bin = |(index, &row_count)| match index {
            0 => RatioBin {
                low: 0.0,
                high: 0.0,
                row_count,
            },
            _ => RatioBin {
                low: get_edge(index - 1),
                high: get_edge(index),
                row_count,
            },
        };
        (0..)
            .zip(&self.bin_counts)
            .map(make_bin)
            .filter(|bin| bin.row_count > 0)
            .collect()
    }
}

pub struct ScalarStatistics {
    pub reward_bounds: [f64; 2],
    /// For each target policy, or none if the log has no ratios.
    pub ratios: Vec<RatioStatistics>,
}

impl ScalarStatistics {
    pub fn new(target_count: usize) -> Self {
        let empty = RatioStatistics {
            count: 0,
            sum: 0.0,
            square_sum: 0.0,
            bounds: EMPTY_BOUNDS,
            bin_counts: [0; _],
        };
        Self {
            reward_bounds: EMPTY_BOUNDS,
            ratios: vec![empty; target_count],
        }
    }

    pub fn add_rows(&mut self, scalars: &Scalars) {
        self.reward_bounds = scalars
            .rewards
            .iter()
            .copied()
            .fold(self.reward_bounds, widen_bounds);
        self.ratios
            .iter_mut()
            .zip(&scalars.ratios)
            .for_each(|(statistics, ratios)| statistics.add_ratios(ratios));
    }
}

/// The columns' ranges and sparsity, over states and next states.
#[derive(Clone, Default)]
pub struct VectorStatistics {
    pub lows: Vec<f64>,
    pub highs: Vec<f64>,
    pub vector_count: u64,
    pub max_non_zero_count: usize,
    /// Σ (non-zeros of a vector)².
    pub non_zero_pair_count: u64,
}

impl VectorStatistics {
    pub fn new(width: usize) -> Self {
        Self {
            lows: vec![EMPTY_BOUNDS[0]; width],
            highs: vec![EMPTY_BOUNDS[1]; width],
            ..Self::default()
        }
    }

    #[inline]
    pub fn add_vector(&mut self, vector: &[f64], stored_count: usize) {
        for ((low, high), &number) in self.lows.iter_mut().zip(&mut self.highs).zip(vector) {
            [*low, *high] = widen_bounds([*low, *high], number);
        }
        self.vector_count += 1;
        self.max_non_zero_count = self.max_non_zero_count.max(stored_count);
        self.non_zero_pair_count += (stored_count * stored_count) as u64;
    }

    pub fn list_varying_columns(&self) -> impl Iterator<Item = usize> {
        (0..self.lows.len()).filter(|&column| self.lows[column] < self.highs[column])
    }

    /// A column's largest magnitude.
    pub fn get_magnitude(&self, column: usize) -> f64 {
        self.highs[column].max(-self.lows[column])
    }

    /// A column's range relative to its magnitude. NaN for a column of zeros.
    pub fn compute_relative_range(&self, column: usize) -> f64 {
        (self.highs[column] - self.lows[column]) / self.get_magnitude(column)
    }
}
