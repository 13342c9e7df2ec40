//! Sums and ranges over every row of a log.

use super::rows::Scalars;
use crate::range::Interval;
use crate::result::RatioBin;
use crate::thresholds::PROBABILITY_ROUNDING;

/// The histogram splits each power of two into four bins, from 2⁻¹⁶ to 2¹⁶. A bin is a ratio's top 14 bits.
const BIN_SHIFT: u32 = 50;
const FIRST_BIN: u64 = (1023 - 16) << 2;
const BIN_COUNT: usize = 128;

/// This many of the largest ratios are kept, for the shape of their tail.
const LARGEST_RATIO_COUNT: usize = 1024;

/// One target policy's importance ratios.
#[derive(Clone)]
pub struct RatioStatistics {
    pub row_count: f64,
    sum: f64,
    square_sum: f64,
    pub bounds: Interval,
    /// Of the rows whose behaviour probability is 1.
    certain_bounds: Interval,
    /// The rows in each bin, after those with a ratio of 0.
    bin_counts: [u64; BIN_COUNT + 1],
    /// The largest ratios in no order, with others above `largest_ratio_floor`.
    pub largest_ratios: Vec<f64>,
    largest_ratio_floor: f64,
}

impl RatioStatistics {
    fn new() -> Self {
        Self {
            row_count: 0.0,
            sum: 0.0,
            square_sum: 0.0,
            bounds: Interval::EMPTY,
            certain_bounds: Interval::EMPTY,
            bin_counts: [0; _],
            largest_ratios: Vec::new(),
            largest_ratio_floor: -1.0,
        }
    }

    /// Adds each ratio as many times as its count.
    #[inline(always)]
    fn add_ratios(&mut self, ratios: impl Iterator<Item = (f64, f64)>) {
        let Self {
            mut row_count,
            mut sum,
            mut square_sum,
            mut bounds,
            ..
        } = *self;
        for (ratio, count) in ratios {
            row_count += count;
            sum += count * ratio;
            square_sum += count * ratio * ratio;
            bounds = bounds.include(ratio);
            let bin = (ratio.to_bits() >> BIN_SHIFT)
                .saturating_sub(FIRST_BIN)
                .min(BIN_COUNT as u64 - 1);
            let bin_count = &mut self.bin_counts[(bin as usize + 1) * usize::from(ratio > 0.0)];
            *bin_count = bin_count.saturating_add(count as u64);
            if ratio > self.largest_ratio_floor {
                self.add_large_ratio(ratio, count as usize);
            }
        }
        self.row_count = row_count;
        self.sum = sum;
        self.square_sum = square_sum;
        self.bounds = bounds;
    }

    #[cold]
    fn add_large_ratio(&mut self, ratio: f64, count: usize) {
        let ratios = &mut self.largest_ratios;
        ratios.extend(std::iter::repeat_n(ratio, count.min(LARGEST_RATIO_COUNT)));
        if ratios.len() >= 2 * LARGEST_RATIO_COUNT {
            self.largest_ratio_floor = *ratios
                .select_nth_unstable_by(LARGEST_RATIO_COUNT - 1, |a, b| b.total_cmp(a))
                .1;
            ratios.truncate(LARGEST_RATIO_COUNT);
        }
    }

    pub fn compute_mean(&self) -> f64 {
        self.sum / self.row_count
    }

    /// Of the mean, if its expectation is 1.
    pub fn compute_standard_error(&self) -> f64 {
        let variance = self.square_sum / self.row_count - 2.0 * self.compute_mean() + 1.0;
        (variance.max(0.0) / self.row_count).sqrt()
    }

    /// Kish's (Σρ)² / Σρ².
    pub fn compute_effective_sample_size(&self) -> f64 {
        if self.square_sum > 0.0 {
            self.sum * self.sum / self.square_sum
        } else {
            0.0
        }
    }

    /// Whether every ratio is 1 but for rounding, so that the target is the behaviour policy.
    pub fn is_on_policy(&self) -> bool {
        (1.0 - self.bounds.low).max(self.bounds.high - 1.0) <= PROBABILITY_ROUNDING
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
    pub reward_bounds: Interval,
    /// For each target policy, or none if the log has no ratios.
    pub ratios: Vec<RatioStatistics>,
    max_behaviour_probability: f64,
    /// Each row's `count`, if the log has that column.
    pub counts: Vec<f64>,
}

impl ScalarStatistics {
    pub fn new(target_count: usize) -> Self {
        Self {
            reward_bounds: Interval::EMPTY,
            ratios: vec![RatioStatistics::new(); target_count],
            max_behaviour_probability: 0.0,
            counts: Vec::new(),
        }
    }

    pub fn add_rows(&mut self, scalars: &Scalars) {
        self.reward_bounds = scalars
            .rewards
            .iter()
            .copied()
            .fold(self.reward_bounds, Interval::include);
        self.counts.extend_from_slice(&scalars.counts);
        let probabilities = &scalars.behaviour_probabilities;
        let max_probability = probabilities
            .iter()
            .copied()
            .fold(Interval::EMPTY, Interval::include)
            .high;
        self.max_behaviour_probability = self.max_behaviour_probability.max(max_probability);
        for (statistics, ratios) in self.ratios.iter_mut().zip(&scalars.ratios) {
            if scalars.counts.is_empty() {
                statistics.add_ratios(ratios.iter().map(|&ratio| (ratio, 1.0)));
            } else {
                statistics.add_ratios(ratios.iter().copied().zip(scalars.counts.iter().copied()));
            }
            if max_probability == 1.0 {
                let certain_ratios = ratios
                    .iter()
                    .zip(probabilities)
                    .filter(|&(_, &probability)| probability == 1.0);
                statistics.certain_bounds = certain_ratios
                    .fold(statistics.certain_bounds, |bounds, (&ratio, _)| {
                        bounds.include(ratio)
                    });
            }
        }
    }

    /// The most probability that this target gives to other actions, in a row where the behaviour policy had no
    /// choice. A probability above 1 shows that the columns hold densities, of which 1 is no certainty.
    pub fn find_forgone_probability(&self, target: usize) -> f64 {
        let bounds = self.ratios[target].certain_bounds;
        let has_densities =
            self.max_behaviour_probability.max(bounds.high) > 1.0 + PROBABILITY_ROUNDING;
        if has_densities {
            0.0
        } else {
            (1.0 - bounds.low).max(0.0)
        }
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
            lows: vec![f64::INFINITY; width],
            highs: vec![f64::NEG_INFINITY; width],
            ..Self::default()
        }
    }

    #[inline]
    pub fn add_vector(&mut self, vector: &[f64], stored_count: usize) {
        for ((low, high), &number) in self.lows.iter_mut().zip(&mut self.highs).zip(vector) {
            Interval {
                low: *low,
                high: *high,
            } = Interval {
                low: *low,
                high: *high,
            }
            .include(number);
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
