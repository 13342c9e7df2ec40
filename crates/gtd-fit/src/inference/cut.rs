//! The step from which the doubly robust estimate stops using its importance weights.

use super::walk::Windows;
use crate::thresholds::{
    LOST_WEIGHT_STANDARD_ERRORS, MAX_MISSING_ACTION_SHARE, MEAN_RATIO_ROUNDING,
    MIN_EFFECTIVE_EPISODES,
};
use crate::uncertainty::compute_score_margin;

/// The sums of some episodes' weights at one step, and of their powers.
#[derive(Clone, Copy, Default)]
pub struct WeightSums {
    pub sum: f64,
    pub squares: f64,
    pub cubes: f64,
}

impl WeightSums {
    #[inline(always)]
    pub fn add_weight(&mut self, weight: f64, count: f64) {
        let total = count * weight;
        self.sum += total;
        self.squares += total * weight;
        self.cubes += total * weight * weight;
    }

    pub fn add(self, other: Self) -> Self {
        Self {
            sum: self.sum + other.sum,
            squares: self.squares + other.squares,
            cubes: self.cubes + other.cubes,
        }
    }

    /// Kish's (Σw)² / Σw², or 0 if a sum has overflowed.
    fn compute_effective_sample_size(&self) -> f64 {
        let size = self.sum * self.sum / self.squares;
        if size.is_finite() && self.cubes.is_finite() {
            size
        } else {
            0.0
        }
    }

    /// How far the mean weight at `step` is below 1, unless chance or rounding explains it. `overlap_count` episodes
    /// share each ratio.
    fn find_lost_weight(&self, step: usize, episode_count: f64, overlap_count: f64) -> Option<f64> {
        let independent_count = episode_count / overlap_count;
        let mean = self.sum / episode_count;
        let variance = (self.squares / episode_count - mean * mean).max(0.0);
        let standard_error = (variance / independent_count).sqrt();
        let jump = self.cubes / self.squares / independent_count;
        let margin = compute_score_margin(LOST_WEIGHT_STANDARD_ERRORS, standard_error, jump);
        let tolerated = MAX_MISSING_ACTION_SHARE + (step + 1) as f64 * MEAN_RATIO_ROUNDING;
        (1.0 - mean > margin.max(tolerated)).then_some(1.0 - mean)
    }
}

#[derive(Clone, Copy)]
pub struct Cut {
    pub step: usize,
    /// How far the mean weight is below 1, if that and not the effective sample size is the cause.
    pub lost_weight: Option<f64>,
}

/// The effective sample size at each step, and where the weights are cut.
#[derive(Clone, Default)]
pub struct WeightDecay {
    pub effective_sample_sizes: Vec<f64>,
    pub min_effective_sample_size: f64,
    pub cut: Option<Cut>,
}

impl WeightDecay {
    /// The checks of the ratios themselves stand in for both rules in a bandit, and for the second at step 0.
    pub fn new(
        weight_sums: &[WeightSums],
        episode_count: f64,
        windows: Windows,
        is_bandit: bool,
    ) -> Self {
        let effective_sample_sizes: Vec<_> = weight_sums
            .iter()
            .map(WeightSums::compute_effective_sample_size)
            .collect();
        let min_size = if is_bandit {
            f64::MIN_POSITIVE
        } else {
            MIN_EFFECTIVE_EPISODES.min(episode_count / 2.0)
        };
        let find_cut = |(step, sums): (usize, &WeightSums)| {
            if effective_sample_sizes[step] < min_size.max(f64::MIN_POSITIVE) {
                return Some(Cut {
                    step,
                    lost_weight: None,
                });
            }
            let overlap_count = windows.count_overlaps((step + 1) as f64);
            let lost_weight = sums
                .find_lost_weight(step, episode_count, overlap_count)
                .filter(|_| step > 0);
            lost_weight.map(|_| Cut { step, lost_weight })
        };
        let cut = weight_sums.iter().enumerate().find_map(find_cut);
        Self {
            effective_sample_sizes,
            min_effective_sample_size: min_size,
            cut,
        }
    }
}
