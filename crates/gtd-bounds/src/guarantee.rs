//! The guarantee of a family of bounds, and planning for a target.

use crate::Reason;
use crate::reason::check_positive;

/// Constant step sizes and the radii of the two balls.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "defined above")]
pub struct Design {
    pub alpha_theta: f64,
    pub alpha_y: f64,
    pub radius_theta: f64,
    pub radius_y: f64,
}

/// An error of the output weights θ̄, ȳ. Below, e = b − Aθ̄.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// The duality gap over the two balls: the paper's Err.
    Gap,
    /// ‖e‖.
    Residual,
    /// √(eᵀC⁺e), the root mean squared projected Bellman error.
    Rmspbe,
    /// ‖V − Φθ̄‖, weighted by ξ.
    ValueError,
}

impl Measure {
    /// All four, in the order in which each follows from the last.
    pub const ALL: [Self; 4] = [Self::Gap, Self::Residual, Self::Rmspbe, Self::ValueError];

    /// `gap`, `residual`, `rmspbe` or `value_error`.
    pub fn get_name(self) -> &'static str {
        ["gap", "residual", "rmspbe", "value_error"][self as usize]
    }
}

/// Bounds that hold together, with probability at least 1 − δ, after `steps` independent samples at `design`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Guarantee {
    /// The number of samples. It is a whole number, but may be beyond 2⁶⁴.
    pub steps: f64,
    /// The step sizes and radii to run with.
    pub design: Design,
    /// The bound on [`Measure::Gap`].
    pub gap: f64,
    /// The bound on [`Measure::Residual`].
    pub residual: Result<f64, Reason>,
    /// The bound on [`Measure::Rmspbe`].
    pub rmspbe: Result<f64, Reason>,
    /// The bound on [`Measure::ValueError`].
    pub value_error: Result<f64, Reason>,
}

impl Guarantee {
    /// The bound on `measure`.
    pub fn get_bound(&self, measure: Measure) -> Result<f64, Reason> {
        [Ok(self.gap), self.residual, self.rmspbe, self.value_error][measure as usize]
    }
}

/// Bounds that come with their own step sizes and radii.
pub trait Family {
    /// The design and the bounds for this many samples.
    fn guarantee(&self, steps: f64) -> Result<Guarantee, Reason>;

    /// The limit of the bound on the value error as the samples grow, with exact ratios. The other bounds fall to 0.
    fn compute_value_error_floor(&self) -> Result<f64, Reason>;

    /// The limit of the bound on `measure` as the samples grow, with the ratios that the learner gets.
    fn compute_ratio_floor(&self, _measure: Measure) -> Result<f64, Reason> {
        Ok(0.0)
    }

    /// The guarantee at the least sample count whose bound on `measure` is at most `target`.
    ///
    /// Above 2⁵³ it is the least count that an `f64` can hold.
    fn least_steps(&self, measure: Measure, target: f64) -> Result<Guarantee, Reason> {
        check_positive(&[("the target", target)])?;
        let is_reached =
            |steps| Ok::<_, Reason>(self.guarantee(steps)?.get_bound(measure)? <= target);
        if !is_reached(1.0)? && measure == Measure::ValueError {
            let floor = self.compute_value_error_floor()?;
            if target <= floor {
                return Err(Reason::BelowFloor { target, floor });
            }
        }
        let floor = self.compute_ratio_floor(measure)?;
        if !is_reached(1.0)? && target <= floor {
            return Err(Reason::BelowRatioFloor { target, floor });
        }
        let (mut lower, mut upper) = (0.0, 1.0);
        while !is_reached(upper)? {
            (lower, upper) = (upper, crate::reason::check_finite(2.0 * upper)?);
        }
        loop {
            let middle = libm::floor(lower / 2.0 + upper / 2.0);
            if middle <= lower || middle >= upper {
                return self.guarantee(upper);
            }
            *(if is_reached(middle)? {
                &mut upper
            } else {
                &mut lower
            }) = middle;
        }
    }
}
