//! Why there is no bound.

/// A condition that a bound depends on. It displays as the statement that it fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Assumption {
    /// The quantity needed is known. Without a model, most are not.
    #[error("it needs a model of the problem")]
    KnownModel,
    /// Aθ = b has a solution.
    #[error("Aθ = b has no solution")]
    FixedPoint,
    /// A solution of Aθ = b lies in the θ-ball.
    #[error("no fixed point lies in the θ-ball")]
    FixedPointInBall,
    /// γ < 1.
    #[error("γ is 1")]
    Discounted,
    /// ξᵀP ≤ ξᵀ, entry by entry.
    #[error("the states are not weighted on-policy")]
    OnPolicy,
    /// WᵀAW is non-singular.
    #[error("A is singular or ill-conditioned on the features' span")]
    NonSingularOnSpan,
    /// Av = 0 whenever Cv = 0.
    #[error("next states have features outside the span of the weighted states")]
    NextFeaturesInSpan,
    /// A and C are non-singular.
    #[error("A or C is singular")]
    NonSingular,
    /// ξ is the behaviour policy's own long-run distribution.
    #[error("the state weights are not the behaviour policy's own")]
    BehaviourWeights,
    /// ‖WᵀΦᵀΞPΦW‖ ≤ 1.
    #[error("Kolter's condition fails")]
    Kolter,
    /// The algorithm is GTD, GTD2 or GTD2-MP.
    #[error("it covers only gtd, gtd2 and gtd2-mp")]
    SaddlePointMethod,
    /// The samples are independent.
    #[error("it needs independent (iid) samples")]
    IndependentSamples,
    /// The output is the mean of the iterates.
    #[error("it bounds only the average of the iterates")]
    AveragedOutput,
    /// The step sizes are those of the family's design.
    #[error("it sets its own step sizes")]
    DesignedStepSizes,
    /// The radii are those of the family's design.
    #[error("it sets its own radii")]
    DesignedRadii,
    /// ξ is the distribution that a trajectory follows.
    #[error("the problem sets its own state_weights, which a trajectory cannot follow")]
    TrajectoryWeights,
    /// The rule has no state but θ and y.
    #[error("the rule has state besides θ and y")]
    Stateless,
    /// The rule's update is affine in θ and y.
    #[error("the rule's update is not affine in θ and y")]
    Affine,
    /// λ = 0.
    #[error("it does not cover eligibility traces (lambda above 0)")]
    NoTraces,
    /// The weights are not projected.
    #[error("it does not cover projection")]
    NoProjection,
    /// The step sizes are constant.
    #[error("it does not cover decaying step sizes")]
    ConstantStepSizes,
    /// The weights are projected, so that the gap is defined.
    #[error("the gap is bounded only for a projected learner at a sound or published design")]
    Projection,
}

/// Why a bound, a design or a sample count does not exist.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Reason {
    /// An input is outside its range.
    #[error("{name} is {value}, but must be {expected}")]
    OutOfRange {
        /// Which input.
        name: &'static str,
        /// What it was.
        value: f64,
        /// What it may be.
        expected: &'static str,
    },
    /// An assumption fails.
    #[error("{0}")]
    Fails(#[from] Assumption),
    /// Two bounds could apply, and each has an assumption that fails.
    #[error("{0}, and {1}")]
    BothFail(Assumption, Assumption),
    /// The paper has no such bound.
    #[error("the paper gives no bound for {0}")]
    NotPublished(&'static str),
    /// The target is at or below the error that remains with unlimited samples.
    #[error("no sample count reaches {target}: these features leave the bound above {floor:.4e}")]
    BelowFloor {
        /// The target.
        target: f64,
        /// The bound's limit as n grows.
        floor: f64,
    },
    /// The target is at or below what the error of the ratios adds to a sound bound.
    #[error(
        "no sample count reaches {target}: the error of the ratios leaves the bound above {floor:.4e}"
    )]
    BelowRatioFloor {
        /// The target.
        target: f64,
        /// The bound's limit as n grows.
        floor: f64,
    },
    /// The target is at or below the error at the learner's own fixed point.
    #[error(
        "the target {target} is out of reach: the error at this learner's fixed point is {floor:.4e}, and only stopping early might give less"
    )]
    BelowFixedPoint {
        /// The target.
        target: f64,
        /// The error at the fixed point.
        floor: f64,
    },
    /// The target is at or below the error of every θ that a projected learner can have.
    #[error(
        "the target {target} is out of reach: the least error within the radius of theta is {floor:.4e}"
    )]
    BelowRadiusFloor {
        /// The target.
        target: f64,
        /// The least error in the θ-ball.
        floor: f64,
    },
    /// Even the largest of the runs' errors is not a tolerance limit.
    #[error("{run_count} runs are too few for a tolerance limit at this delta")]
    TooFewRuns {
        /// The number of runs.
        run_count: usize,
    },
    /// The tolerance limit is infinite.
    #[error("too many runs diverge")]
    Diverged,
    /// No simulated step size ends with an error below the initial one.
    #[error("no step size lowers the error within {steps} samples")]
    NoImprovement {
        /// The number of samples.
        steps: u64,
    },
    /// The runs that a tolerance limit needs would take more updates than are allowed.
    #[error("it needs at least {updates:.1e} updates, and the budget is {budget:.1e}")]
    OverBudget {
        /// The updates that it needs.
        updates: f64,
        /// The updates that are allowed.
        budget: f64,
    },
    /// The runs that a tolerance limit needs do not fit in memory together.
    #[error(
        "it needs {run_count:.1e} runs at this delta, and its memory limit holds {max_run_count}"
    )]
    OverMemoryLimit {
        /// The runs that it needs.
        run_count: f64,
        /// The runs that fit.
        max_run_count: usize,
    },
    /// The simulations ended without a certified plan for the target.
    #[error(
        "the search found no step that reaches the target {target} within the budget: after {steps} samples the error is about {error:.3e}; a larger budget or another seed may find one"
    )]
    NotReachedInBudget {
        /// The target.
        target: f64,
        /// The largest sample count that was simulated.
        steps: u64,
        /// The estimated 1 − δ quantile of the error there, at the best step size.
        error: f64,
    },
    /// The second moments grow without bound at this step size.
    #[error("the step size {alpha} is not mean-square stable")]
    Unstable {
        /// θ's step size.
        alpha: f64,
    },
    /// Every step size that was tried is unstable.
    #[error("no step size is mean-square stable (tried down to {min_alpha:.1e})")]
    NoStableStep {
        /// The smallest step size tried.
        min_alpha: f64,
    },
    /// Every step size that was tried is unstable, so none reaches the target.
    #[error(
        "no step reaches the target {target}: no step size is mean-square stable (tried down to {min_alpha:.1e})"
    )]
    TargetUnstable {
        /// The target.
        target: f64,
        /// The smallest step size tried.
        min_alpha: f64,
    },
    /// The bound is above the target at the largest sample count.
    #[error(
        "no step reaches the target {target} within {max_steps:e} samples; the bound there is {bound:.3e}"
    )]
    NotReached {
        /// The target.
        target: f64,
        /// The largest sample count tried.
        max_steps: f64,
        /// The least bound at that count.
        bound: f64,
    },
    /// The problem or the sample count is too large for the family.
    #[error("it is too much work: {name} is above {maximum}")]
    TooMuchWork {
        /// The quantity that is too large.
        name: &'static str,
        /// Its limit.
        maximum: u64,
    },
    /// The method for large problems failed its accuracy check.
    #[error(
        "the moments cannot be computed accurately at this size: the chain is periodic or the weights oscillate"
    )]
    Inaccurate,
    /// The result is too large or too small for an `f64`.
    #[error("the result is beyond the range of floating-point numbers")]
    Overflow,
}

impl Reason {
    pub(crate) fn check_range(
        is_valid: bool,
        name: &'static str,
        value: f64,
        expected: &'static str,
    ) -> Result<(), Self> {
        if is_valid {
            Ok(())
        } else {
            Err(Self::OutOfRange {
                name,
                value,
                expected,
            })
        }
    }

    pub(crate) fn from_assumptions(first: Assumption, second: Assumption) -> Self {
        if first == second {
            first.into()
        } else {
            Self::BothFail(first, second)
        }
    }
}

pub(crate) fn check_positive(inputs: &[(&'static str, f64)]) -> Result<(), Reason> {
    let check = |&(name, x): &(_, f64)| {
        Reason::check_range(x > 0.0 && x.is_finite(), name, x, "finite and above 0")
    };
    inputs.iter().try_for_each(check)
}

pub(crate) fn check_non_negative(inputs: &[(&'static str, f64)]) -> Result<(), Reason> {
    let check = |&(name, x): &(_, f64)| {
        Reason::check_range(x >= 0.0 && x.is_finite(), name, x, "finite and at least 0")
    };
    inputs.iter().try_for_each(check)
}

pub(crate) fn check_sampling(steps: f64, delta: f64) -> Result<(), Reason> {
    Reason::check_range(
        steps >= 1.0 && steps.is_finite(),
        "the number of samples",
        steps,
        "finite and at least 1",
    )?;
    check_delta(delta)
}

pub(crate) fn check_delta(delta: f64) -> Result<(), Reason> {
    Reason::check_range(
        delta > 0.0 && delta < 1.0,
        "delta",
        delta,
        "above 0 and below 1",
    )
}

pub(crate) fn check_gamma(gamma: f64) -> Result<(), Reason> {
    Reason::check_range(
        (0.0..=1.0).contains(&gamma),
        "gamma",
        gamma,
        "between 0 and 1",
    )
}

pub(crate) fn check_discount(gamma: f64) -> Result<(), Assumption> {
    if gamma < 1.0 {
        Ok(())
    } else {
        Err(Assumption::Discounted)
    }
}

/// 1 − γ, where that is above 0.
pub(crate) fn compute_contraction(gamma: f64) -> Result<f64, Reason> {
    check_gamma(gamma)?;
    check_discount(gamma)?;
    Ok(1.0 - gamma)
}

pub(crate) fn check_finite(result: f64) -> Result<f64, Reason> {
    if result.is_finite() {
        Ok(result)
    } else {
        Err(Reason::Overflow)
    }
}
