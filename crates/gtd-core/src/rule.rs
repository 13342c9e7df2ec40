//! The interface of an update rule.
//!
//! A rule is a pure function from a few numbers about one transition to the coefficients of φ, Δφ and the
//! trace e in the updates of θ and y. It never touches a vector, so one definition serves every store.
//!
//! Notation: Δφ = φ − γφ′, δ = r − Δφ·θ, u = φ·y, and e ← ρ(γλe + φ) before the update, with the previous
//! transition's γ. α and β are the step sizes of θ and y.
//! Every right-hand side uses the weights from before the step.

use crate::{Error, Number};

/// The inputs of [`Rule::direction`] for one transition.
#[derive(Clone, Copy, Debug)]
pub struct Signals<N> {
    /// δ = r + γφ′·θ − φ·θ.
    pub td_error: N,
    /// u = φ·y.
    pub phi_y: N,
    /// e·y, with the trace already updated.
    pub trace_y: N,
    /// The importance ratio ρ.
    pub rho: N,
    /// The trace decay λ.
    pub lambda: N,
}

/// The coefficients of an update, before the step sizes are applied:
///
/// ```text
/// θ += α (theta_phi φ + theta_difference Δφ + theta_trace e)
/// y += β (y_phi φ + y_trace e − y_decay y)
/// ```
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the equation above defines the fields")]
pub struct Direction<N> {
    pub theta_phi: N,
    pub theta_difference: N,
    pub theta_trace: N,
    pub y_phi: N,
    pub y_trace: N,
    pub y_decay: Option<N>,
}

impl<N: Number> Signals<N> {
    /// The zero direction, to fill the fields that a rule omits.
    #[inline(always)]
    pub fn still(&self) -> Direction<N> {
        // The compiler removes `x + −0`, but must keep `x + 0`.
        let zero = self.rho.constant(-0.0);
        Direction {
            theta_phi: zero,
            theta_difference: zero,
            theta_trace: zero,
            y_phi: zero,
            y_trace: zero,
            y_decay: None,
        }
    }

    /// (1 − λ) e·y, the size of the gradient correction. Note that −γφ′ = Δφ − φ.
    #[inline(always)]
    pub(crate) fn compute_correction(&self) -> N {
        (self.lambda.constant(1.0) - self.lambda) * self.trace_y
    }
}

/// The inputs of [`Rule::compute_trace_decay`] for one transition.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TraceSignals<N> {
    /// The learner's λ.
    pub lambda: N,
    /// The importance ratio ρ = π/μ.
    pub rho: N,
    /// π, the action's probability under the target policy. Valid only if [`Rule::needs_probabilities`].
    pub target_probability: N,
    /// μ, the action's probability under the behaviour policy. Valid only if [`Rule::needs_probabilities`].
    pub behaviour_probability: N,
}

impl<N: Number> TraceSignals<N> {
    /// The signals of an action with the ratio `rho`, so that π = ρμ.
    #[inline(always)]
    pub fn new(lambda: N, rho: N, behaviour_probability: N) -> Self {
        Self {
            lambda,
            rho,
            target_probability: rho * behaviour_probability,
            behaviour_probability,
        }
    }
}

/// An update rule. Only [`name`](Rule::name) and [`direction`](Rule::direction) are required.
pub trait Rule: Copy {
    /// If false, the rule neither reads nor updates y, and stores skip y.
    const USES_Y: bool = true;
    /// If true, the update of θ at λ = 0 is a multiple of Δφ, and stores skip the other terms.
    const FOLLOWS_DIFFERENCE: bool = false;

    /// The name in tables and checkpoints, without the parameter.
    fn name(&self) -> &'static str;

    /// The update for one transition. Mark it `#[inline(always)]`, or SIMD callers lose their speed.
    fn direction<N: Number>(&self, signals: Signals<N>) -> Direction<N>;

    /// Whether the direction is evaluated a second time, at the point that the first one leads to.
    #[inline(always)]
    fn uses_midpoint(&self) -> bool {
        false
    }

    /// The factor c in e ← ρ(γ′c′e + φ), where a prime marks the previous transition's value. The default is λ.
    ///
    /// It must be finite and at least 0. A learner with λ = 0 has no trace, and ignores it. Mark it `#[inline(always)]`.
    #[inline(always)]
    fn compute_trace_decay<N: Number>(&self, signals: TraceSignals<N>) -> N {
        signals.lambda
    }

    /// Whether [`compute_trace_decay`](Rule::compute_trace_decay) reads π or μ. If so, every transition needs
    /// [`probabilities`](crate::Transition::probabilities).
    #[inline(always)]
    fn needs_probabilities(&self) -> bool {
        false
    }

    /// Whether φ enters the trace with the emphasis λ + (1 − λ)F.
    ///
    /// The follow-on trace F is the only state besides θ and y that a rule can have at λ = 0.
    #[inline(always)]
    fn is_emphatic(&self) -> bool {
        false
    }

    /// The factor b in F ← b′ρ′F + 1, for an emphatic rule. The default is `discount`; it must be 0 if that is 0.
    #[inline(always)]
    fn compute_follow_on_decay<N: Number>(&self, discount: N) -> N {
        discount
    }

    /// Whether the rule is defined for λ > 0.
    fn allows_traces(&self) -> bool {
        true
    }

    /// Whether y, and so its step size, affects θ.
    fn uses_y(&self) -> bool {
        Self::USES_Y
    }

    /// The rule's own parameter, if it has one. Checkpoints compare it.
    fn parameter(&self) -> f64 {
        0.0
    }

    /// The name of [`parameter`](Rule::parameter), as in `tdrc:kappa=0.7`.
    fn parameter_name(&self) -> Option<&'static str> {
        None
    }

    /// Checks the range of [`parameter`](Rule::parameter). By default it must be finite and at least 0.
    fn check_parameter(&self) -> Result<(), Error> {
        Error::require_non_negative(
            self.parameter_name().unwrap_or("parameter"),
            self.parameter(),
        )
    }

    /// Calls `visitor` with this rule as its most specific type, so that a loop can be compiled for that type.
    #[doc(hidden)]
    #[inline(always)]
    fn specialize<V: RuleVisitor>(&self, visitor: V) -> V::Output {
        visitor.visit_rule(self)
    }
}

/// A function that is generic over the rule.
#[doc(hidden)]
pub trait RuleVisitor {
    /// The function's result.
    type Output;
    /// Calls the function.
    fn visit_rule<R: Rule>(self, rule: &R) -> Self::Output;
}
