//! Means and variances over runs, in memory that does not grow with the run count.

use serde::{Deserialize, Serialize};

use super::results::{Curve, CurveReason, Setting, SettingResult};
use crate::serde_adapters;

/// One trial's errors over some runs. Entry 2p + m is measure m at point p; the areas come last.
///
/// Shards store these field names.
#[derive(Serialize, Deserialize)]
pub(crate) struct CurveStatistics {
    runs: u64,
    diverged: u64,
    #[serde(with = "serde_adapters::bits")]
    means: Vec<f64>,
    /// Sums of squared deviations from the means.
    #[serde(with = "serde_adapters::bits")]
    scatter: Vec<f64>,
}

impl CurveStatistics {
    fn append_entry(&mut self, errors: impl Iterator<Item = f64> + Clone) {
        let mean = errors.clone().sum::<f64>() / self.runs as f64;
        self.means.push(mean);
        self.scatter
            .push(errors.map(|error| (error - mean) * (error - mean)).sum());
    }

    /// The pairwise update of Chan, Golub and LeVeque.
    pub(super) fn merge_statistics(&mut self, other: &Self) {
        let fraction = other.runs as f64 / self.runs.saturating_add(other.runs) as f64;
        let other_entries = other.means.iter().zip(&other.scatter);
        for ((mean, scatter), (other_mean, other_scatter)) in self
            .means
            .iter_mut()
            .zip(&mut self.scatter)
            .zip(other_entries)
        {
            let difference = other_mean - *mean;
            *mean += difference * fraction;
            *scatter += other_scatter + difference * difference * fraction * self.runs as f64;
        }
        self.runs = self.runs.saturating_add(other.runs);
        self.diverged = self.diverged.saturating_add(other.diverged);
    }

    pub(super) fn has_shape(&self, run_count: u64, point_count: usize) -> bool {
        self.runs == run_count && [self.means.len(), self.scatter.len()] == [2 * point_count + 2; 2]
    }

    pub(super) fn build_result(&self, setting: Setting) -> SettingResult {
        SettingResult {
            setting,
            diverged: self.diverged,
            rmspbe: self.build_curve(0),
            value_error: self.build_curve(1),
        }
    }

    fn build_curve(&self, measure: usize) -> Curve {
        let (keep_finite, run_count) = (|x: f64| x.is_finite().then_some(x), self.runs as f64);
        let mut mean: Vec<_> = self.means[measure..]
            .iter()
            .step_by(2)
            .map(|&mean| keep_finite(mean))
            .collect();
        let compute_stderr =
            |scatter: &f64| keep_finite((scatter / (run_count - 1.0) / run_count).sqrt());
        let mut stderr: Vec<_> = self.scatter[measure..]
            .iter()
            .step_by(2)
            .map(compute_stderr)
            .collect();
        let (auc, auc_stderr) = (mean.pop().flatten(), stderr.pop().flatten());
        let reason = match (auc, self.runs) {
            (Some(_), 1) => Some(CurveReason::SingleRun),
            _ if auc_stderr.is_none() || stderr.contains(&None) => Some(CurveReason::Overflow),
            _ => None,
        };
        Curve {
            last: mean[mean.len() - 1],
            final_stderr: stderr[stderr.len() - 1],
            mean,
            stderr,
            auc,
            auc_stderr,
            reason,
        }
    }
}

/// Accumulates the errors of a batch's learners, indexed by run and then by trial, one point at a time.
pub(super) struct Recorder {
    /// Each learner's rmspbe and value error at the current point.
    pub errors: Vec<[f64; 2]>,
    sums: Vec<[f64; 2]>,
    has_diverged: Vec<bool>,
    divergence_thresholds: [f64; 2],
    statistics: Vec<CurveStatistics>,
}

impl Recorder {
    pub fn new(
        trial_count: usize,
        run_count: u64,
        point_count: usize,
        divergence_thresholds: [f64; 2],
    ) -> Self {
        let (learner_count, allocate) = (trial_count * run_count as usize, || {
            Vec::with_capacity(2 * point_count + 2)
        });
        let create_statistics = |_| CurveStatistics {
            runs: run_count,
            diverged: 0,
            means: allocate(),
            scatter: allocate(),
        };
        Self {
            errors: vec![[0.0; 2]; learner_count],
            sums: vec![[0.0; 2]; learner_count],
            has_diverged: vec![false; learner_count],
            divergence_thresholds,
            statistics: (0..trial_count).map(create_statistics).collect(),
        }
    }

    pub fn record_point(&mut self) {
        for ((errors, sums), has_diverged) in self
            .errors
            .iter_mut()
            .zip(&mut self.sums)
            .zip(&mut self.has_diverged)
        {
            for measure in 0..2 {
                sums[measure] += errors[measure];
                // Once a run's error is not finite, it stays so.
                errors[measure] = if sums[measure].is_finite() {
                    errors[measure]
                } else {
                    f64::INFINITY
                };
                *has_diverged |= errors[measure] > self.divergence_thresholds[measure];
            }
        }
        self.append_errors();
    }

    fn append_errors(&mut self) {
        let trial_count = self.statistics.len();
        for (trial, statistics) in self.statistics.iter_mut().enumerate() {
            for measure in 0..2 {
                statistics.append_entry(
                    self.errors[trial..]
                        .iter()
                        .step_by(trial_count)
                        .map(|errors| errors[measure]),
                );
            }
        }
    }

    pub fn build_statistics(mut self) -> Vec<CurveStatistics> {
        let (trial_count, point_count) = (
            self.statistics.len(),
            (self.statistics[0].means.len() / 2) as f64,
        );
        self.errors = self
            .sums
            .iter()
            .map(|sums| sums.map(|sum| sum / point_count))
            .collect();
        self.append_errors();
        for (learner, &has_diverged) in self.has_diverged.iter().enumerate() {
            self.statistics[learner % trial_count].diverged += u64::from(has_diverged);
        }
        self.statistics
    }
}
