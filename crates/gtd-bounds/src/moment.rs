//! Theorem M: a bound from the exact mean and variance of an error.

use libm::sqrt;

use crate::Reason;
use crate::reason::{check_delta, check_finite, check_non_negative};

/// The first two moments of an error ‖Gθ − g‖, for a random output θ with mean m and covariance Σ.
///
/// `gtd-sim` computes them from a model.
///
/// ```
/// let moments = gtd_bounds::ErrorMoments { bias: 0.3, variance: 0.16 };
/// assert_eq!(moments.compute_rms(), 0.5);
/// assert_eq!(moments.compute_bound(0.25), Ok(1.0));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ErrorMoments {
    /// ‖Gm − g‖, the error of the mean output.
    pub bias: f64,
    /// tr(GΣGᵀ).
    pub variance: f64,
}

impl ErrorMoments {
    /// The root mean squared error, √(bias² + variance).
    pub fn compute_rms(&self) -> f64 {
        libm::hypot(self.bias, sqrt(self.variance))
    }

    /// Theorem M: the error is at most min(bias + √(variance/δ), rms/√δ), with probability at least 1 − δ.
    pub fn compute_bound(&self, delta: f64) -> Result<f64, Reason> {
        check_delta(delta)?;
        check_non_negative(&[("the bias", self.bias), ("the variance", self.variance)])?;
        check_finite(
            (self.bias + sqrt(self.variance / delta)).min(self.compute_rms() / sqrt(delta)),
        )
    }
}
