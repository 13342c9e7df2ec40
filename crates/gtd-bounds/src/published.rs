//! The bounds of Liu et al. (UAI 2015) as printed. **Some are false: for guarantees use [`Sound`](crate::Sound).**
//!
//! They were checked against the paper's main text and its appendix, and assume γ < 1 and non-singular A and C.
//!
//! | fault | affects |
//! |---|---|
//! | 1. ‖b‖'s bound lacks a factor √d. | [`lemma2`], and so [`proposition3`] |
//! | 2. The step belongs to the proof's rescaled geometry. As a plain step it lacks a factor of order R², and the bound fails for large R. | [`step`], [`eq40`], [`proposition3`] |
//! | 3. Eq. 43 keeps Theorem 1's factor τξ_max after changing the norm that it belongs to. Proposition 4 takes ‖Φ‖ ≤ L√d, which holds for one row only. | [`eq43`], [`proposition4`], [`proposition5`] |
//! | 4. ½eᵀM⁻¹e ≤ gap needs M⁻¹e inside the y-ball, which the paper does not state. | the same three |
//!
//! Faults 3 and 4 are shown at a point's true gap, and not with Proposition 3's bound in its place.
//!
//! Proposition 3 is also vacuous at usual sample sizes: it exceeds the gap of the starting point.

use libm::sqrt;

use crate::reason::{
    check_discount, check_finite, check_non_negative, check_positive, check_sampling,
    compute_contraction,
};
use crate::{Assumption, Constants, Design, Family, Guarantee, Limits, Method, Reason};

/// ‖A‖ and ‖b‖, or bounds on them.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "defined above")]
pub struct Norms {
    pub a: f64,
    pub b: f64,
}

/// How much Â, Âᵀ, b̂ and M̂ vary: s(X) = √λ_max E\[(X − EX)ᵀ(X − EX)\].
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "defined above")]
pub struct Deviations {
    pub a: f64,
    pub at: f64,
    pub b: f64,
    pub m: f64,
}

impl Deviations {
    /// σ, which bounds the deviation of the two directions over balls of this radius.
    pub fn compute_sigma(&self, radius: f64) -> f64 {
        libm::hypot(self.b + radius * (self.a + self.m), radius * self.at)
    }
}

/// Lemma 2: ‖A‖ ≤ (1+γ) ρ_max L² d and ‖b‖ ≤ ρ_max L R_max. **The second is false** (fault 1).
pub fn lemma2(limits: &Limits) -> Result<Norms, Reason> {
    limits.check()?;
    Ok(Norms {
        a: check_finite(limits.compute_norm_a())?,
        b: check_finite(limits.rho_max * limits.feature_max * limits.reward_max)?,
    })
}

/// Eq. 39: M* = R²(2‖A‖ + τ) + R(σ + ‖b‖).
pub fn eq39(norms: Norms, tau: f64, sigma: f64, radius: f64) -> Result<f64, Reason> {
    check_non_negative(&[
        ("the norm of A", norms.a),
        ("the norm of b", norms.b),
        ("sigma", sigma),
    ])?;
    check_positive(&[("tau", tau), ("the radius", radius)])?;
    check_finite(radius * radius * (2.0 * norms.a + tau) + radius * (sigma + norms.b))
}

/// The step for both blocks, 2c / (M* √(5n)) with c = 1. **Too small for large R** (fault 2).
pub fn step(m_star: f64, steps: f64) -> Result<f64, Reason> {
    check_positive(&[("M*", m_star), ("the number of samples", steps)])?;
    check_finite(2.0 / (m_star * sqrt(5.0 * steps)))
}

/// Eq. 40: gap ≤ √(5/n) (8 + 2 ln(2/δ)) M*, assuming light tails. **False with that step** (fault 2).
pub fn eq40(m_star: f64, steps: f64, delta: f64) -> Result<f64, Reason> {
    check_sampling(steps, delta)?;
    check_positive(&[("M*", m_star)])?;
    check_finite(sqrt(5.0 / steps) * (8.0 + 2.0 * libm::log(2.0 / delta)) * m_star)
}

/// Proposition 3: [`eq40`] with [`lemma2`] in place of the norms. **It inherits faults 1 and 2.**
pub fn proposition3(
    limits: &Limits,
    tau: f64,
    sigma: f64,
    radius: f64,
    steps: f64,
    delta: f64,
) -> Result<f64, Reason> {
    eq40(eq39(lemma2(limits)?, tau, sigma, radius)?, steps, delta)
}

/// Eq. 43: ½ eᵀM⁻¹e ≤ τ ξ_max gap. **False** (faults 3 and 4).
pub fn eq43(tau: f64, xi_max: f64, gap: f64) -> Result<f64, Reason> {
    check_positive(&[("tau", tau), ("xi_max", xi_max)])?;
    check_non_negative(&[("the gap", gap)])?;
    check_finite(tau * xi_max * gap)
}

/// Lemma 4, from Kolter (2011): ‖V − Φθ*‖ ≤ (1 + γ√ρ_max)/(1−γ) · ‖V − ΠV‖.
///
/// The caller must ensure that ξ is the behaviour policy's own distribution, and that ‖WᵀΦᵀΞPΦW‖ ≤ 1.
pub fn lemma4(limits: &Limits, approximation_error: f64) -> Result<f64, Reason> {
    limits.check()?;
    check_non_negative(&[("the approximation error", approximation_error)])?;
    check_finite(
        (1.0 + limits.gamma * sqrt(limits.rho_max)) / compute_contraction(limits.gamma)?
            * approximation_error,
    )
}

/// The constants of Propositions 4 and 5, for a problem whose A and C are non-singular.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ValueConstants {
    /// ‖V − ΠV‖.
    pub approximation_error: f64,
    /// The largest state weight.
    pub xi_max: f64,
    /// λ_min(C).
    pub nu: f64,
    /// λ_max(C).
    pub tau_c: f64,
    /// σ_min(AᵀM⁻¹A).
    pub sigma_ama: f64,
    /// Whether ξᵀP ≤ ξᵀ, entry by entry.
    pub on_policy: bool,
    /// Whether the conditions of [`lemma4`] hold.
    pub lemma4_applies: Result<(), Assumption>,
}

/// Proposition 4, on-policy: value error ≤ (‖V − ΠV‖ + (L/ν) √(2dτξ_max gap)) / (1−γ). **False** (faults 3 and 4).
pub fn proposition4(
    limits: &Limits,
    constants: &ValueConstants,
    tau: f64,
    gap: f64,
) -> Result<f64, Reason> {
    limits.check()?;
    let contraction = compute_contraction(limits.gamma)?;
    if !constants.on_policy {
        return Err(Assumption::OnPolicy.into());
    }
    check_positive(&[("nu", constants.nu)])?;
    check_non_negative(&[("the approximation error", constants.approximation_error)])?;
    let estimation =
        sqrt(2.0 * limits.compute_squared_feature_norm() * eq43(tau, constants.xi_max, gap)?)
            / constants.nu;
    check_finite((constants.approximation_error + estimation) / contraction)
}

/// Proposition 5: value error ≤ [`lemma4`] + √(2 τ_C τ ξ_max gap / σ_min(AᵀM⁻¹A)). **False** (faults 3 and 4).
pub fn proposition5(
    limits: &Limits,
    constants: &ValueConstants,
    tau: f64,
    gap: f64,
) -> Result<f64, Reason> {
    let fixed_point_error = lemma4(limits, constants.approximation_error)?;
    constants.lemma4_applies?;
    check_positive(&[
        ("tau_c", constants.tau_c),
        ("sigma_ama", constants.sigma_ama),
    ])?;
    check_finite(
        fixed_point_error
            + sqrt(2.0 * constants.tau_c * eq43(tau, constants.xi_max, gap)? / constants.sigma_ama),
    )
}

/// The paper's stated results for one problem and algorithm: Proposition 3, then 4 on-policy and 5 otherwise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Published {
    /// The algorithm. GTD2-MP has no bound.
    pub method: Method,
    /// For Lemma 2.
    pub limits: Limits,
    /// The norms that set the step.
    pub norms: Norms,
    /// For σ.
    pub deviations: Deviations,
    /// λ_max(M).
    pub tau: f64,
    /// For Propositions 4 and 5.
    pub value_constants: Result<ValueConstants, Assumption>,
    /// R, for both balls.
    pub radius: f64,
    /// The probability that the bounds may fail.
    pub delta: f64,
}

impl Published {
    /// The bounds without a model: Lemma 2 replaces the norms, and the largest samples for their deviations.
    pub fn from_limits(
        method: Method,
        limits: &Limits,
        radius: f64,
        delta: f64,
    ) -> Result<Self, Reason> {
        let c = Constants::from_limits(method, limits)?;
        let deviations = Deviations {
            a: c.max_a,
            at: c.max_a,
            b: c.max_b,
            m: c.max_m,
        };
        let value_constants = Err(Assumption::KnownModel);
        Ok(Self {
            method,
            limits: *limits,
            norms: lemma2(limits)?,
            deviations,
            tau: c.tau,
            value_constants,
            radius,
            delta,
        })
    }

    /// Propositions 4 and 5, and the first assumption of each that fails.
    pub fn check_assumptions(&self) -> [(&'static str, Result<(), Assumption>); 2] {
        let constants = check_discount(self.limits.gamma).and(self.value_constants);
        [
            (
                "Proposition 4",
                constants.and_then(|constants| {
                    constants
                        .on_policy
                        .then_some(())
                        .ok_or(Assumption::OnPolicy)
                }),
            ),
            (
                "Proposition 5",
                constants.and_then(|constants| constants.lemma4_applies),
            ),
        ]
    }

    fn compute_m_star(&self) -> Result<f64, Reason> {
        if self.method == Method::Gtd2Mp {
            return Err(Reason::NotPublished("GTD2-MP"));
        }
        eq39(
            self.norms,
            self.tau,
            self.deviations.compute_sigma(self.radius),
            self.radius,
        )
    }

    fn compute_value_error(&self, gap: f64) -> Result<f64, Reason> {
        let constants = self.value_constants?;
        let proposition = if constants.on_policy {
            proposition4
        } else {
            proposition5
        };
        proposition(&self.limits, &constants, self.tau, gap)
    }
}

impl Family for Published {
    fn guarantee(&self, steps: f64) -> Result<Guarantee, Reason> {
        let eq40_guarantee = Eq40(*self).guarantee(steps)?;
        let gap = proposition3(
            &self.limits,
            self.tau,
            self.deviations.compute_sigma(self.radius),
            self.radius,
            steps,
            self.delta,
        )?;
        Ok(Guarantee {
            gap,
            value_error: self.compute_value_error(gap),
            ..eq40_guarantee
        })
    }

    fn compute_value_error_floor(&self) -> Result<f64, Reason> {
        self.compute_value_error(0.0)
    }
}

/// The stronger claim inside the proof: [`eq40`] with the true norms. It bounds the gap only.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Eq40(pub Published);

impl Family for Eq40 {
    fn guarantee(&self, steps: f64) -> Result<Guarantee, Reason> {
        let (m_star, radius) = (self.0.compute_m_star()?, self.0.radius);
        let (gap, alpha) = (eq40(m_star, steps, self.0.delta)?, step(m_star, steps)?);
        Ok(Guarantee {
            steps,
            design: Design {
                alpha_theta: alpha,
                alpha_y: alpha,
                radius_theta: radius,
                radius_y: radius,
            },
            gap,
            residual: Err(Reason::NotPublished("the residual")),
            rmspbe: Err(Reason::NotPublished("the rmspbe")),
            value_error: self.compute_value_error_floor(),
        })
    }

    fn compute_value_error_floor(&self) -> Result<f64, Reason> {
        Err(Reason::NotPublished("the value error from Eq. 40"))
    }
}
