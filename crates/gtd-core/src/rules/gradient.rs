//! The gradient TD rules, which learn auxiliary weights y.
//!
//! Published code applies ρ in ways that agree only in expectation, and some of it calls TDC "GTD". At λ = 0 these
//! rules follow Liu et al., *Finite-Sample Analysis of Proximal Gradient TD Algorithms* (UAI 2015): ρ multiplies δ
//! but not u.

use crate::rule::{Direction, Signals};
use crate::{Number, Rule};

/// GTD, for λ = 0 only: θ += α ρu Δφ and y += β (ρδφ − y).
///
/// It descends ½‖b − Aθ‖².
///
/// Source: Sutton, Szepesvári and Maei (NIPS 2008); off-policy as in Liu et al. (UAI 2015), algorithm 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Gtd;

impl Rule for Gtd {
    const FOLLOWS_DIFFERENCE: bool = true;

    fn name(&self) -> &'static str {
        "gtd"
    }
    #[inline(always)]
    fn direction<N: Number>(&self, signals: Signals<N>) -> Direction<N> {
        let y_decay = Some(signals.rho.constant(1.0));
        Direction {
            theta_difference: signals.rho * signals.phi_y,
            y_trace: signals.td_error,
            y_decay,
            ..signals.still()
        }
    }
    fn allows_traces(&self) -> bool {
        false
    }
}

/// GTD-MP (mirror-prox), for λ = 0 only: [`Gtd`]'s direction, evaluated at the midpoint that a GTD step reaches.
///
/// A constant step size biases it, as it does [`Gtd2Mp`].
///
/// Source: Liu et al., *Finite-Sample Analysis of Proximal Gradient TD Algorithms* (UAI 2015), section 5.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct GtdMp;

impl Rule for GtdMp {
    const FOLLOWS_DIFFERENCE: bool = true;

    fn name(&self) -> &'static str {
        "gtd-mp"
    }
    #[inline(always)]
    fn direction<N: Number>(&self, signals: Signals<N>) -> Direction<N> {
        Gtd.direction(signals)
    }
    #[inline(always)]
    fn uses_midpoint(&self) -> bool {
        true
    }
    fn allows_traces(&self) -> bool {
        false
    }
}

/// GTD2: θ += α (ρuφ − γ(1−λ)(e·y)φ′) and y += β (δe − uφ).
///
/// It descends the mean squared projected Bellman error, and is stable off-policy.
///
/// Source: Sutton et al. (ICML 2009); off-policy as in Liu et al. (UAI 2015), algorithm 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Gtd2;

impl Rule for Gtd2 {
    const FOLLOWS_DIFFERENCE: bool = true;

    fn name(&self) -> &'static str {
        "gtd2"
    }
    #[inline(always)]
    fn direction<N: Number>(&self, signals: Signals<N>) -> Direction<N> {
        Direction {
            theta_phi: signals.rho * signals.phi_y - signals.compute_correction(),
            theta_difference: signals.compute_correction(),
            y_phi: -signals.phi_y,
            y_trace: signals.td_error,
            ..signals.still()
        }
    }
}

/// GTD2-MP (mirror-prox): [`Gtd2`]'s direction, evaluated at the midpoint that a GTD2 step reaches.
///
/// **A constant step biases it.** Both evaluations use one sample, which shifts its limit in
/// proportion to the step. With two equally likely states, φ = 1, 2, r = 1, 0 and γ = 0.9, the fixed point is
/// θ = 1.053, but α = 0.05 converges to 0.54. Use a small or decaying step.
///
/// Source: Liu et al. (UAI 2015), algorithm 2.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Gtd2Mp;

impl Rule for Gtd2Mp {
    const FOLLOWS_DIFFERENCE: bool = true;

    fn name(&self) -> &'static str {
        "gtd2-mp"
    }
    #[inline(always)]
    fn direction<N: Number>(&self, signals: Signals<N>) -> Direction<N> {
        Gtd2.direction(signals)
    }
    #[inline(always)]
    fn uses_midpoint(&self) -> bool {
        true
    }
}

/// TD with a gradient correction: θ += α (δe − γ(1−λ)(e·y)φ′), and y as in [`Gtd2`].
///
/// Source: Sutton et al. (ICML 2009); with traces, Maei's GTD(λ) (PhD thesis, 2011).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tdc;

impl Rule for Tdc {
    fn name(&self) -> &'static str {
        "tdc"
    }
    #[inline(always)]
    fn direction<N: Number>(&self, signals: Signals<N>) -> Direction<N> {
        Direction {
            theta_phi: -signals.compute_correction(),
            theta_trace: signals.td_error,
            ..Gtd2.direction(signals)
        }
    }
}

/// TD with a regularised correction: [`Tdc`] with y += β (δe − uφ − κy).
///
/// Source: Ghiassian et al., *Gradient Temporal-Difference Learning with Regularized Corrections* (ICML 2020).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tdrc {
    /// κ ≥ 0; the default is 1.
    pub kappa: f64,
}

impl Tdrc {
    pub(super) const DEFAULT: Self = Self { kappa: 1.0 };
}

impl Rule for Tdrc {
    fn name(&self) -> &'static str {
        "tdrc"
    }
    #[inline(always)]
    fn direction<N: Number>(&self, signals: Signals<N>) -> Direction<N> {
        Direction {
            y_decay: Some(signals.rho.constant(self.kappa)),
            ..Tdc.direction(signals)
        }
    }
    fn parameter(&self) -> f64 {
        self.kappa
    }
    fn parameter_name(&self) -> Option<&'static str> {
        Some("kappa")
    }
}
