//! Proposition 6, corrected: what estimated importance ratios add to the sound bounds.

use libm::sqrt;

use crate::reason::{check_finite, check_non_negative};
use crate::{Limits, Reason};

/// The effect of giving a learner ratios ρ̂ in place of ρ. Upper bounds are valid for every field.
///
/// The default is that of exact ratios.
///
/// ```
/// use gtd_bounds::{Limits, RatioError};
///
/// let limits = Limits { features: 4, feature_max: 1.0, reward_max: 1.0, rho_max: 2.0, gamma: 0.5 };
/// // ε (R_max + (1 + γ) L √d R)
/// assert_eq!(RatioError::from_limits(&limits, 0.25)?.compute_rmspbe_shift(10.0)?, 7.75);
/// # Ok::<(), gtd_bounds::Reason>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RatioError {
    /// √E\[(ρ̂ − ρ)² r²\].
    pub rms_reward: f64,
    /// √λ_max E\[(ρ̂ − ρ)² ΔφΔφᵀ\].
    pub rms_difference: f64,
    /// τ_C, C's largest eigenvalue.
    pub tau_c: f64,
}

impl RatioError {
    /// The constants without a model, where |ρ̂ − ρ| ≤ `epsilon` on every sample.
    pub fn from_limits(limits: &Limits, epsilon: f64) -> Result<Self, Reason> {
        limits.check()?;
        check_non_negative(&[("the error of the ratios", epsilon)])?;
        let squared_feature_norm = limits.compute_squared_feature_norm();
        Ok(Self {
            rms_reward: epsilon * limits.reward_max,
            rms_difference: epsilon * (1.0 + limits.gamma) * sqrt(squared_feature_norm),
            tau_c: squared_feature_norm,
        })
    }

    /// The most by which the true rmspbe exceeds the one under ρ̂, at any θ within `radius_theta`.
    pub fn compute_rmspbe_shift(&self, radius_theta: f64) -> Result<f64, Reason> {
        check_non_negative(&[
            ("rms_reward", self.rms_reward),
            ("rms_difference", self.rms_difference),
            ("tau_c", self.tau_c),
            ("the radius of theta", radius_theta),
        ])?;
        check_finite(self.rms_reward + self.rms_difference * radius_theta)
    }

    /// The same for the residual.
    pub fn compute_residual_shift(&self, radius_theta: f64) -> Result<f64, Reason> {
        check_finite(self.compute_rmspbe_shift(radius_theta)? * sqrt(self.tau_c))
    }

    /// The same for the gap, at any point of the two balls.
    pub fn compute_gap_shift(&self, radius_theta: f64, radius_y: f64) -> Result<f64, Reason> {
        check_non_negative(&[("the radius of y", radius_y)])?;
        check_finite(2.0 * radius_y * self.compute_residual_shift(radius_theta)?)
    }
}
