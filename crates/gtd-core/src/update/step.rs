//! One step of any rule, computed from inner products alone.

use super::{AffineUpdate, BasisValues, Gram, PerBlock, ThetaTerms, YTerms};
use crate::rule::{Signals, TraceSignals};
use crate::{Number, Rule};

/// The scalars of a transition.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "as in `Transition`")]
pub struct Sample<N> {
    pub reward: N,
    pub discount: N,
    pub rho: N,
    /// μ. It is read only if the rule [needs it](Rule::needs_probabilities) and λ > 0; π is ρμ.
    pub behaviour_probability: N,
}

/// The inner products that a store computes before a step.
#[derive(Clone, Copy, Debug)]
pub struct Products<N> {
    /// θ with φ, Δφ and the old trace.
    pub theta: BasisValues<N>,
    /// y with the same.
    pub y: BasisValues<N>,
    /// Those three with each other.
    pub gram: Gram<N>,
}

impl<N: Number> Products<N> {
    /// `value` for every product.
    #[inline(always)]
    pub fn splat(value: N) -> Self {
        Self {
            theta: BasisValues::splat(value),
            y: BasisValues::splat(value),
            gram: Gram::splat(value),
        }
    }

    /// The element-wise sum: the products over two disjoint ranges of features.
    #[inline(always)]
    pub fn add_products(&self, other: &Self) -> Self {
        self.zip(
            other,
            #[inline(always)]
            |left, right| left + right,
        )
    }

    /// Applies `f` to each pair of matching products.
    #[inline(always)]
    pub fn zip<M>(&self, other: &Self, f: impl Fn(N, N) -> M + Copy) -> Products<M> {
        let (left, right) = (&self.gram, &other.gram);
        let gram = Gram {
            phi_phi: f(left.phi_phi, right.phi_phi),
            phi_difference: f(left.phi_difference, right.phi_difference),
            difference_difference: f(left.difference_difference, right.difference_difference),
            trace: left.trace.zip(right.trace, f),
        };
        Products {
            theta: self.theta.zip(other.theta, f),
            y: self.y.zip(other.y, f),
            gram,
        }
    }
}

/// A learner's parameters at one step.
#[derive(Clone, Copy, Debug)]
pub struct StepParameters<N> {
    /// α and β.
    pub step_sizes: PerBlock<N>,
    /// The squared projection radii; infinite for no projection.
    pub squared_radii: PerBlock<N>,
    /// λ.
    pub lambda: N,
}

/// The scalar state that passes from one step to the next.
#[derive(Clone, Copy, Debug)]
pub struct RecurrentState<N> {
    /// ‖θ‖² and ‖y‖².
    pub squared_norms: PerBlock<N>,
    /// The previous transition's γ times its [trace decay](Rule::compute_trace_decay); 0 at the start of an episode.
    pub trace_decay: N,
    /// The previous transition's ρF times its [decay](Rule::compute_follow_on_decay); 0 at the start of an episode.
    pub follow_on: N,
}

impl<N: Number> RecurrentState<N> {
    /// The state at the start of an episode, with ‖θ‖² = `squared_theta` and y = 0.
    #[inline(always)]
    pub fn new(squared_theta: N) -> Self {
        let zero = squared_theta.constant(0.0);
        Self {
            squared_norms: PerBlock {
                theta: squared_theta,
                y: zero,
            },
            trace_decay: zero,
            follow_on: zero,
        }
    }

    /// Ends the episode, so that the next step discards the trace and F.
    #[inline(always)]
    pub fn end_episode(&mut self) {
        let zero = self.follow_on.constant(0.0);
        (self.trace_decay, self.follow_on) = (zero, zero);
    }
}

/// The change that a store applies to its vectors. Every right-hand side uses the trace from before the step.
#[derive(Clone, Copy, Debug)]
pub struct Update<N> {
    /// The update of θ, including projection.
    pub theta: AffineUpdate<N>,
    /// The update of y, including projection.
    pub y: AffineUpdate<N>,
    /// The trace becomes `trace_decay` × itself + `trace_gain` × φ.
    pub trace_decay: N,
    /// See `trace_decay`.
    pub trace_gain: N,
    /// δ at the weights from before the step.
    pub td_error: N,
}

impl<N: Number> Update<N> {
    /// The identity update, in the number type of `like`.
    #[inline(always)]
    pub fn identity(like: N) -> Self {
        let (identity, zero) = (AffineUpdate::identity(like), like.constant(0.0));
        Self {
            theta: identity,
            y: identity,
            trace_decay: identity.scale,
            trace_gain: zero,
            td_error: zero,
        }
    }

    /// The same update with the constant 1 for both scales, if both equal 1. Constant folding then removes a quarter
    /// of the arithmetic.
    #[inline(always)]
    pub fn with_unit_scales(&self) -> Option<Self> {
        let scale = self.theta.scale.constant(1.0);
        let is_unscaled = self.theta.scale.all_equal(scale) & self.y.scale.all_equal(scale);
        let (theta, y) = (
            AffineUpdate {
                scale,
                ..self.theta
            },
            AffineUpdate { scale, ..self.y },
        );
        is_unscaled.then_some(Self { theta, y, ..*self })
    }

    /// An upper bound on half the squared norm of the updated trace.
    #[inline(always)]
    pub(crate) fn bound_squared_trace<const TRACES: bool>(&self, gram: &Gram<N>) -> N {
        let (decay, gain) = (self.trace_decay, self.trace_gain);
        if TRACES {
            decay * decay * gram.trace.trace + gain * gain * gram.phi_phi
        } else {
            gain.constant(-0.0)
        }
    }
}

/// The factor that projects a vector on its ball, and the vector's squared norm after projection.
#[inline(always)]
pub fn compute_projection<N: Number>(squared_norm: N, squared_radius: N) -> (N, N) {
    let factor = (squared_radius / squared_norm).sqrt();
    // An infinite `squared_norm` gives NaN here, so that the caller detects the overflow.
    let boundary = squared_norm.mul_add(factor.constant(0.0), squared_radius);
    (
        squared_norm.if_above(squared_radius, factor, factor.constant(1.0)),
        squared_norm.if_above(squared_radius, boundary, squared_norm),
    )
}

/// Computes one step of `rule` and advances `state`. `TRACES` is whether λ may be above 0.
///
/// Unless `is_projected`, there is no projection and `state.squared_norms` is unchanged.
#[inline(always)]
pub fn compute_update<R: Rule, N: Number, const TRACES: bool>(
    rule: &R,
    parameters: &StepParameters<N>,
    sample: Sample<N>,
    products: &Products<N>,
    state: &mut RecurrentState<N>,
    is_projected: bool,
) -> Update<N> {
    let Sample {
        discount,
        rho,
        behaviour_probability,
        ..
    } = sample;
    let (zero, one) = (rho.constant(0.0), rho.constant(1.0));
    let (lambda, trace_decay) = if TRACES {
        (parameters.lambda, rho * state.trace_decay)
    } else {
        (zero, zero)
    };
    let mut trace_gain = rho;
    if rule.is_emphatic() {
        let follow_on = state.follow_on + one;
        trace_gain = rho * (one - lambda).mul_add(follow_on, lambda);
        state.follow_on = rule.compute_follow_on_decay(discount) * rho * follow_on;
    }
    if TRACES {
        let signals = TraceSignals::new(lambda, rho, behaviour_probability);
        state.trace_decay = discount * rule.compute_trace_decay(signals);
    }

    let step = Step::<R, N, TRACES> {
        rule,
        parameters,
        sample,
        products,
        lambda,
        trace_decay,
        trace_gain,
        is_projected,
    };
    let mut updates = step.evaluate_rule(products.theta, products.y, None);
    if rule.uses_midpoint() {
        let PerBlock { theta, y } = step.project_updates(updates, &mut { state.squared_norms });
        updates = step.evaluate_rule(
            theta.compute_products::<ThetaTerms<R, TRACES>>(products.theta, &products.gram),
            y.compute_products::<YTerms<TRACES>>(products.y, &products.gram),
            Some(y),
        );
    }
    let PerBlock { theta, y } = step.project_updates(updates, &mut state.squared_norms);
    Update {
        theta,
        y,
        trace_decay,
        trace_gain,
        td_error: sample.reward - products.theta.difference,
    }
}

/// The inputs that the midpoint and the final update share.
struct Step<'a, R, N, const TRACES: bool> {
    rule: &'a R,
    parameters: &'a StepParameters<N>,
    sample: Sample<N>,
    products: &'a Products<N>,
    lambda: N,
    trace_decay: N,
    trace_gain: N,
    is_projected: bool,
}

impl<R: Rule, N: Number, const TRACES: bool> Step<'_, R, N, TRACES> {
    /// The unprojected updates, evaluated at weights that have these inner products with the basis vectors.
    ///
    /// `y_midpoint` maps the current y to the y of that evaluation, if they differ. `y_decay` applies to the latter.
    #[inline(always)]
    fn evaluate_rule(
        &self,
        theta: BasisValues<N>,
        y: BasisValues<N>,
        y_midpoint: Option<AffineUpdate<N>>,
    ) -> PerBlock<AffineUpdate<N>> {
        let (decay, gain) = (self.trace_decay, self.trace_gain);
        let direction = self.rule.direction(Signals {
            td_error: self.sample.reward - theta.difference,
            phi_y: y.phi,
            trace_y: if TRACES {
                decay.mul_add(y.trace, gain * y.phi)
            } else {
                gain * y.phi
            },
            rho: self.sample.rho,
            lambda: self.lambda,
        });
        // The updated trace is a linear combination of the previous trace and φ.
        let theta = BasisValues {
            phi: direction.theta_trace.mul_add(gain, direction.theta_phi),
            difference: direction.theta_difference,
            trace: direction.theta_trace * decay,
        };
        let y = BasisValues {
            phi: direction.y_trace.mul_add(gain, direction.y_phi),
            difference: gain.constant(0.0),
            trace: direction.y_trace * decay,
        };
        let (
            PerBlock {
                theta: alpha,
                y: beta,
            },
            one,
        ) = (self.parameters.step_sizes, gain.constant(1.0));
        let (y_scale, y) = match (direction.y_decay, y_midpoint) {
            (None, _) => (one, y),
            (Some(decay), None) => (beta.mul_add(-decay, one), y),
            (Some(decay), Some(midpoint)) => (
                beta.mul_add(-decay * midpoint.scale, one),
                midpoint.coefficients.mul_add(-decay, y),
            ),
        };
        PerBlock {
            theta: AffineUpdate {
                scale: one,
                coefficients: theta.scale_by(alpha),
            },
            y: AffineUpdate {
                scale: y_scale,
                coefficients: y.scale_by(beta),
            },
        }
    }

    #[inline(always)]
    fn project_updates(
        &self,
        PerBlock { mut theta, mut y }: PerBlock<AffineUpdate<N>>,
        squared_norms: &mut PerBlock<N>,
    ) -> PerBlock<AffineUpdate<N>> {
        if self.is_projected {
            let (products, squared_radii) = (self.products, self.parameters.squared_radii);
            squared_norms.theta = theta.compute_squared_norm::<ThetaTerms<R, TRACES>>(
                squared_norms.theta,
                products.theta,
                &products.gram,
            );
            project_update(&mut theta, &mut squared_norms.theta, squared_radii.theta);
            if R::USES_Y {
                squared_norms.y = y.compute_squared_norm::<YTerms<TRACES>>(
                    squared_norms.y,
                    products.y,
                    &products.gram,
                );
                project_update(&mut y, &mut squared_norms.y, squared_radii.y);
            }
        }
        PerBlock { theta, y }
    }
}

#[inline(always)]
fn project_update<N: Number>(
    update: &mut AffineUpdate<N>,
    squared_norm: &mut N,
    squared_radius: N,
) {
    if squared_norm.any_above(squared_radius) {
        let factor;
        (factor, *squared_norm) = compute_projection(*squared_norm, squared_radius);
        *update = update.scale_by(factor);
    }
}
