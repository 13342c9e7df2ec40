//! From the gap to the residual, the rmspbe and the value error: S1 to S4.

use crate::reason::{
    check_discount, check_finite, check_non_negative, check_positive, compute_contraction,
};
use crate::{Assumption, Method, Reason};

/// The largest ‖e‖ for which t‖e‖ − ½τt² ≤ `gap` for every t up to `radius`.
fn compute_max_norm(gap: f64, tau: f64, radius: f64) -> Result<f64, Reason> {
    check_non_negative(&[("the gap", gap)])?;
    check_positive(&[("tau", tau), ("the radius of y", radius)])?;
    let is_interior = 2.0 * gap <= tau * radius * radius;
    check_finite(if is_interior {
        libm::sqrt(2.0 * tau * gap)
    } else {
        gap / radius + tau * radius / 2.0
    })
}

/// S1: the residual's bound at any point with this gap. A fixed point must lie in the θ-ball.
pub fn residual_bound(gap: f64, tau: f64, radius_y: f64) -> Result<f64, Reason> {
    compute_max_norm(gap, tau, radius_y)
}

/// S2: the rmspbe's bound at any point with this gap. A fixed point must lie in the θ-ball.
///
/// `nu` is C's least non-zero eigenvalue.
pub fn rmspbe_bound(
    method: Method,
    gap: f64,
    tau: f64,
    nu: f64,
    radius_y: f64,
) -> Result<f64, Reason> {
    check_positive(&[("nu", nu)])?;
    let through_residual = check_finite(compute_max_norm(gap, tau, radius_y)? / libm::sqrt(nu))?;
    if method == Method::Gtd {
        return Ok(through_residual);
    }
    Ok(through_residual.min(compute_max_norm(gap, 1.0, radius_y * libm::sqrt(nu))?))
}

/// The constants of S3. It holds where ξᵀP ≤ ξᵀ, entry by entry.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OnPolicy {
    /// The discount γ.
    pub gamma: f64,
    /// ‖V − ΠV‖, the least value error that the features allow.
    pub approximation_error: f64,
}

impl OnPolicy {
    /// S3, Proposition 4 corrected: (‖V − ΠV‖ + rmspbe) / (1 − γ).
    pub fn value_error(&self, rmspbe: f64) -> Result<f64, Reason> {
        check_non_negative(&[
            ("the approximation error", self.approximation_error),
            ("the rmspbe", rmspbe),
        ])?;
        check_finite((self.approximation_error + rmspbe) / compute_contraction(self.gamma)?)
    }
}

/// The constants of S4. It holds where Av = 0 whenever Cv = 0. W spans C's range, with WᵀCW = I.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Conditioning {
    /// ‖V − Φθ*‖, or a bound on it such as [`lemma4`](crate::published::lemma4).
    pub fixed_point_error: f64,
    /// σ_min(WᵀAW).
    pub sigma_waw: f64,
    /// σ_min(AW).
    pub sigma_aw: f64,
}

impl Conditioning {
    /// S4, Proposition 5 corrected: ‖V − Φθ*‖ + min(rmspbe / σ_min(WᵀAW), residual / σ_min(AW)).
    pub fn value_error(&self, residual: f64, rmspbe: f64) -> Result<f64, Reason> {
        check_non_negative(&[("the fixed point's error", self.fixed_point_error)])?;
        check_non_negative(&[("the residual", residual), ("the rmspbe", rmspbe)])?;
        check_non_negative(&[("sigma_waw", self.sigma_waw), ("sigma_aw", self.sigma_aw)])?;
        if self.sigma_waw == 0.0 || self.sigma_aw == 0.0 {
            return Err(Assumption::NonSingularOnSpan.into());
        }
        check_finite(
            self.fixed_point_error + (rmspbe / self.sigma_waw).min(residual / self.sigma_aw),
        )
    }
}

/// The constants that convert a gap into the other errors. Each field holds its numbers, or the assumption that fails.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Geometry {
    /// The norm of a solution of Aθ = b, or a bound on it.
    pub fixed_point_norm: Result<f64, Assumption>,
    /// ν, C's least non-zero eigenvalue.
    pub nu: Result<f64, Assumption>,
    /// For S3.
    pub on_policy: Result<OnPolicy, Assumption>,
    /// For S4.
    pub conditioning: Result<Conditioning, Assumption>,
}

impl Geometry {
    /// Nothing is known but that a fixed point lies within `radius`.
    pub fn from_radius(radius: f64) -> Self {
        const UNKNOWN: Assumption = Assumption::KnownModel;
        Self {
            fixed_point_norm: Ok(radius),
            nu: Err(UNKNOWN),
            on_policy: Err(UNKNOWN),
            conditioning: Err(UNKNOWN),
        }
    }

    /// Each of S1 to S4, and the first of its assumptions that fails.
    pub fn check_assumptions(&self) -> [(&'static str, Result<(), Assumption>); 3] {
        let fixed_point = self.fixed_point_norm.map(drop);
        let on_policy = self
            .on_policy
            .and_then(|constants| check_discount(constants.gamma));
        [
            ("S1 and S2: residual, rmspbe", fixed_point),
            ("S3: value error, on-policy", fixed_point.and(on_policy)),
            (
                "S4: value error",
                fixed_point.and(self.conditioning.map(drop)),
            ),
        ]
    }

    /// The lesser of S3 and S4, where either applies.
    pub fn value_error(&self, residual: f64, rmspbe: f64) -> Result<f64, Reason> {
        let s3 = self
            .on_policy
            .map_err(Reason::from)
            .and_then(|constants| constants.value_error(rmspbe));
        let s4 = self
            .conditioning
            .map_err(Reason::from)
            .and_then(|constants| constants.value_error(residual, rmspbe));
        match (s3, s4) {
            (Ok(s3), Ok(s4)) => Ok(s3.min(s4)),
            (Ok(bound), Err(Reason::Fails(_))) | (Err(Reason::Fails(_)), Ok(bound)) => Ok(bound),
            (Err(Reason::Fails(s3)), Err(Reason::Fails(s4))) => {
                Err(Reason::from_assumptions(s3, s4))
            }
            (Ok(_) | Err(Reason::Fails(_)), invalid) | (invalid, _) => invalid,
        }
    }
}
