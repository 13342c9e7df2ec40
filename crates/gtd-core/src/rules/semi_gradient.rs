//! Semi-gradient TD, θ += α δe, with each published trace decay. A prime marks the previous transition's value.
//!
//! The sources write a trace z with e = ρz. Stores hold e, so each decay here is the source's divided by ρ′.

use crate::rule::{Direction, Signals, TraceSignals};
use crate::{Number, Rule};

/// TD(λ): θ += α δe. It can diverge off-policy.
///
/// Source: Sutton (1988); with per-decision importance ratios, Precup, Sutton and Singh (ICML 2000).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Td;

impl Rule for Td {
    const USES_Y: bool = false;

    fn name(&self) -> &'static str {
        "td"
    }
    #[inline(always)]
    fn direction<N: Number>(&self, signals: Signals<N>) -> Direction<N> {
        Direction {
            theta_trace: signals.td_error,
            ..signals.still()
        }
    }
}

/// V-trace(λ): θ += α δρz, with z ← γ′λ min(1, ρ′) z + φ. Only the ratio in the trace is clipped.
///
/// Source: Espeholt et al. (ICML 2018), in the form of Ghiassian and Sutton's code for *An Empirical Comparison of
/// Off-policy Prediction Learning Algorithms on the Collision Task* (2021).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct VTrace;

impl Rule for VTrace {
    const USES_Y: bool = false;

    fn name(&self) -> &'static str {
        "vtrace"
    }
    #[inline(always)]
    fn direction<N: Number>(&self, signals: Signals<N>) -> Direction<N> {
        Td.direction(signals)
    }
    #[inline(always)]
    fn compute_trace_decay<N: Number>(&self, signals: TraceSignals<N>) -> N {
        signals.lambda / signals.rho.max(signals.rho.constant(1.0))
    }
}

/// Tree Backup(λ): θ += α δρz, with z ← γ′λπ′z + φ. It needs [probabilities](crate::Transition::probabilities).
///
/// Source: Precup, Sutton and Singh (ICML 2000), in the form for state values of Ghiassian and Sutton's code (2021).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TreeBackup;

impl Rule for TreeBackup {
    const USES_Y: bool = false;

    fn name(&self) -> &'static str {
        "tree-backup"
    }
    #[inline(always)]
    fn direction<N: Number>(&self, signals: Signals<N>) -> Direction<N> {
        Td.direction(signals)
    }
    #[inline(always)]
    fn compute_trace_decay<N: Number>(&self, signals: TraceSignals<N>) -> N {
        signals.lambda * signals.behaviour_probability
    }
    #[inline(always)]
    fn needs_probabilities(&self) -> bool {
        true
    }
}

/// ABTD(ζ): θ += α δρz, with z ← γ′ν′π′z + φ, ν = min(ψ, 1/max(π, μ)) and ψ = 2ζ + max(0, 2ζ − 1)(ψ_max − 2).
///
/// The learner's λ is ζ. It needs [probabilities](crate::Transition::probabilities).
///
/// Source: Mahmood, Yu and Sutton (2017), in the form for state values of Ghiassian and Sutton's code (2021).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Abtd {
    /// ψ_max ≥ 0, the value of ψ at ζ = 1; the default is 2.
    pub psi_max: f64,
}

impl Abtd {
    pub(super) const DEFAULT: Self = Self { psi_max: 2.0 };
}

impl Rule for Abtd {
    const USES_Y: bool = false;

    fn name(&self) -> &'static str {
        "abtd"
    }
    #[inline(always)]
    fn direction<N: Number>(&self, signals: Signals<N>) -> Direction<N> {
        Td.direction(signals)
    }
    #[inline(always)]
    fn compute_trace_decay<N: Number>(&self, signals: TraceSignals<N>) -> N {
        let TraceSignals {
            lambda: zeta,
            rho,
            behaviour_probability,
            ..
        } = signals;
        let (zero, one) = (rho.constant(0.0), rho.constant(1.0));
        let psi = (zeta + zeta - one)
            .max(zero)
            .mul_add(rho.constant(self.psi_max - 2.0), zeta + zeta);
        // νμ = min(ψμ, μ/max(π, μ)).
        (psi * behaviour_probability).min(one / rho.max(one))
    }
    #[inline(always)]
    fn needs_probabilities(&self) -> bool {
        true
    }
    fn parameter(&self) -> f64 {
        self.psi_max
    }
    fn parameter_name(&self) -> Option<&'static str> {
        Some("psi_max")
    }
}
