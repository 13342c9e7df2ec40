//! The constants of one sample.

use crate::Reason;
use crate::reason::{check_gamma, check_non_negative, check_positive};

/// The algorithms that have a bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// M = I.
    Gtd,
    /// M = C.
    Gtd2,
    /// M = C, with a mirror-prox step.
    Gtd2Mp,
}

/// What is known of a problem without its model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    /// d, the number of features.
    pub features: usize,
    /// L, the largest magnitude of a feature, next states included.
    pub feature_max: f64,
    /// R_max, the largest magnitude of a reward.
    pub reward_max: f64,
    /// ρ_max, the largest importance ratio.
    pub rho_max: f64,
    /// The discount γ.
    pub gamma: f64,
}

impl Limits {
    pub(crate) fn check(&self) -> Result<(), Reason> {
        check_positive(&[
            ("the number of features", self.features as f64),
            ("the largest feature", self.feature_max),
        ])?;
        check_non_negative(&[("the largest reward", self.reward_max)])?;
        check_gamma(self.gamma)?;
        // The ratios average 1, up to the rounding error in a model's probabilities.
        let is_valid = self.rho_max >= 1.0 - 1e-12 && self.rho_max.is_finite();
        Reason::check_range(
            is_valid,
            "the largest ratio",
            self.rho_max,
            "finite and at least 1, the ratios' mean",
        )
    }

    /// Returns `nu` if it can be an eigenvalue of C under these limits.
    pub fn check_nu(&self, nu: f64) -> Result<f64, Reason> {
        let is_valid = nu > 0.0 && nu <= self.compute_squared_feature_norm();
        Reason::check_range(
            is_valid,
            "nu",
            nu,
            "above 0 and at most L²d, the largest squared norm of a feature vector",
        )?;
        Ok(nu)
    }

    /// L²d, the maximum of ‖φ‖².
    pub(crate) fn compute_squared_feature_norm(&self) -> f64 {
        self.feature_max * self.feature_max * self.features as f64
    }

    /// (1 + γ) ρ_max L² d.
    pub(crate) fn compute_norm_a(&self) -> f64 {
        (1.0 + self.gamma) * self.rho_max * self.compute_squared_feature_norm()
    }
}

/// The sizes of one sample's Â = ρφΔφᵀ, b̂ = ρrφ and M̂ (I for GTD, else φφᵀ).
///
/// `max_x` bounds ‖X‖ for every sample, and `rms_x` is √λ_max E\[XᵀX\]. Upper bounds are valid for all of them.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "defined above")]
pub struct Constants {
    pub max_a: f64,
    pub max_b: f64,
    pub max_m: f64,
    pub rms_a: f64,
    /// For Âᵀ.
    pub rms_at: f64,
    pub rms_b: f64,
    pub rms_m: f64,
    /// τ = λ_max(M).
    pub tau: f64,
}

impl Constants {
    /// Lemma 2, corrected: ‖Â‖ ≤ (1+γ) ρ_max L² d and ‖b̂‖ ≤ ρ_max L √d R_max.
    pub fn from_limits(method: Method, limits: &Limits) -> Result<Self, Reason> {
        limits.check()?;
        let a = limits.compute_norm_a();
        let b =
            limits.rho_max * libm::sqrt(limits.compute_squared_feature_norm()) * limits.reward_max;
        let m = if method == Method::Gtd {
            1.0
        } else {
            limits.compute_squared_feature_norm()
        };
        Ok(Self {
            max_a: a,
            max_b: b,
            max_m: m,
            rms_a: a,
            rms_at: a,
            rms_b: b,
            rms_m: m,
            tau: m,
        })
    }

    pub(crate) fn check(&self) -> Result<(), Reason> {
        check_non_negative(&[("max_b", self.max_b), ("rms_b", self.rms_b)])?;
        check_positive(&[
            ("max_a", self.max_a),
            ("rms_a", self.rms_a),
            ("rms_at", self.rms_at),
        ])?;
        check_positive(&[
            ("max_m", self.max_m),
            ("rms_m", self.rms_m),
            ("tau", self.tau),
        ])
    }
}
