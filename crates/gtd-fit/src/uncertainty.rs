//! An estimate's errors, and the interval that follows from them.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use crate::range::{Interval, Margins};
use crate::thresholds::CALIBRATED_QUANTILE;

/// All that an interval is computed from.
#[derive(Clone, Copy, Debug, Default)]
pub struct Uncertainty {
    pub value: f64,
    /// 0 where the units' effects are mere rounding.
    pub standard_error: f64,
    /// Satterthwaite's: few where a few units hold most of the variance.
    pub degrees_of_freedom: f64,
    /// How far one more large residual on a heavy row would move the value.
    pub jumps: Margins,
    /// How far the value would move if one row had an outcome that the log never shows. `None` is unknown.
    pub unseen_outcome: Option<Margins>,
    /// How far the value could move in the tail.
    pub tail: Margins,
    /// The allowance for the error of a fitted estimate's features, at 95%.
    pub allowance: Margins,
    /// What the value can be, for an estimate that may leave that range.
    pub bounds: Option<Interval>,
    pub rounding: f64,
}

/// The half-width of a score interval, in which the variance grows with the distance as that of a count of jumps does.
pub fn compute_score_margin(z: f64, standard_error: f64, jump: f64) -> f64 {
    z * z * jump / 2.0 + z * standard_error.hypot(z * jump / 2.0)
}

impl Uncertainty {
    /// The margins for sampling: Student's t, or the score margin where that is wider.
    pub fn compute_sampling_margins(&self, confidence: f64) -> Margins {
        let probability = 0.5 + confidence / 2.0;
        let z = Normal::standard().inverse_cdf(probability);
        let t_margin = match StudentsT::new(0.0, 1.0, self.degrees_of_freedom) {
            Ok(distribution) if self.standard_error > 0.0 => {
                self.standard_error * distribution.inverse_cdf(probability)
            }
            _ => 0.0,
        };
        // An outcome that n rows lack has a probability of at most −ln(1 − confidence)/n.
        let unseen = self
            .unseen_outcome
            .unwrap_or_default()
            .scale(-(1.0 - confidence).ln());
        let compute_margin = |jump, unseen: f64| {
            compute_score_margin(z, self.standard_error, jump)
                .max(t_margin)
                .hypot(unseen)
        };
        Margins {
            below: compute_margin(self.jumps.below, unseen.below),
            above: compute_margin(self.jumps.above, unseen.above),
        }
    }

    /// The allowance at this level.
    pub fn scale_allowance(&self, confidence: f64) -> Margins {
        self.allowance
            .scale(Normal::standard().inverse_cdf(0.5 + confidence / 2.0) / CALIBRATED_QUANTILE)
    }

    /// The value, with the tail, rounding and `margins` on each side.
    fn surround_value(&self, margins: Margins) -> Interval {
        Interval {
            low: self.value - self.tail.below - self.rounding - margins.below,
            high: self.value + self.tail.above + self.rounding + margins.above,
        }
    }

    /// Where the value lies if sampling has made no error.
    pub fn compute_systematic_interval(&self) -> Interval {
        self.clamp_interval(self.surround_value(self.allowance))
    }

    fn clamp_interval(&self, Interval { low, high }: Interval) -> Interval {
        Interval {
            low: self.clamp(low),
            high: self.clamp(high),
        }
    }

    /// `number`, or the nearest possible value.
    pub fn clamp(&self, number: f64) -> f64 {
        self.bounds.map_or(number, |bounds| bounds.clamp(number))
    }

    /// The part of the interval that the value can be in.
    pub fn compute_clamped_interval(&self, confidence: f64) -> Interval {
        self.clamp_interval(self.compute_interval(confidence))
    }

    /// Its ends may be infinite.
    pub fn compute_interval(&self, confidence: f64) -> Interval {
        let sampling = self.compute_sampling_margins(confidence);
        let allowance = self.scale_allowance(confidence);
        self.surround_value(Margins {
            below: sampling.below.hypot(allowance.below),
            above: sampling.above.hypot(allowance.above),
        })
    }
}
