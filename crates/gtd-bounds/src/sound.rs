//! Theorem S and the design that goes with it.

use libm::sqrt;

use crate::reason::{check_finite, check_non_negative, check_positive, check_sampling};
use crate::{
    Assumption, Constants, Design, Family, Geometry, Guarantee, Limits, Measure, Method,
    RatioError, Reason, residual_bound, rmspbe_bound,
};

/// The θ-ball for a known model: 10% larger than both the fixed point and the start, or 1 if both are 0.
pub fn compute_sound_radius(fixed_point_norm: f64, start_norm: f64) -> f64 {
    let norm = fixed_point_norm.max(start_norm);
    if norm > 0.0 { 1.1 * norm } else { 1.0 }
}

/// The sound bounds for one problem and algorithm.
///
/// They assume independent samples, y₁ = 0, projection on both balls, and the mean of the iterates as the output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sound {
    /// The algorithm.
    pub method: Method,
    /// The sizes of one sample, with that algorithm's M̂ and the ratios that it gets.
    pub constants: Constants,
    /// The constants that convert the gap into the other errors.
    pub geometry: Geometry,
    /// The effect of estimated ratios. With them, `geometry` has the true constants, but the norm of the learner's own
    /// fixed point.
    pub ratio_error: RatioError,
    /// ‖θ₁‖.
    pub start_norm: f64,
    /// R_θ in the sound design.
    pub radius_theta: f64,
    /// The probability that the bounds may fail.
    pub delta: f64,
}

/// One block's constants in Theorem S.
struct Block {
    radius: f64,
    /// D, the furthest that the start is from a point of the ball.
    distance: f64,
    /// g, the largest direction.
    largest: f64,
    /// v, the root mean square of the direction.
    rms: f64,
    /// s, a bound on the root mean square of the directions actually drawn.
    empirical_rms: f64,
}

impl Sound {
    /// The bounds without a model. They assume exact ratios, θ₁ = 0 and a fixed point within `radius`.
    pub fn from_limits(
        method: Method,
        limits: &Limits,
        radius: f64,
        delta: f64,
    ) -> Result<Self, Reason> {
        check_positive(&[("the radius", radius)])?;
        check_sampling(1.0, delta)?;
        let (constants, geometry) = (
            Constants::from_limits(method, limits)?,
            Geometry::from_radius(radius),
        );
        Ok(Self {
            method,
            constants,
            geometry,
            ratio_error: RatioError::default(),
            start_norm: 0.0,
            radius_theta: radius,
            delta,
        })
    }

    /// The sound design: R_y = (rms_b + rms_a R_θ) / (rms_m √n), and α = D / (s √n) for each block.
    pub fn design(&self, steps: f64) -> Result<Design, Reason> {
        self.check(steps, self.radius_theta)?;
        let (c, radius_theta) = (&self.constants, self.radius_theta);
        let radius_y = (c.rms_b + c.rms_a * radius_theta) / (c.rms_m * sqrt(steps));
        let [alpha_theta, alpha_y] = self
            .compute_blocks(steps, radius_theta, radius_y)
            .map(|block| block.distance / (block.empirical_rms * sqrt(steps)));
        if [alpha_theta, alpha_y, radius_y * radius_y]
            .iter()
            .all(|number| number.is_normal())
        {
            Ok(Design {
                alpha_theta,
                alpha_y,
                radius_theta,
                radius_y,
            })
        } else {
            Err(Reason::Overflow)
        }
    }

    /// Theorem S: the gap's bound after `steps` samples, for any constant step sizes and radii.
    pub fn gap(&self, steps: f64, design: &Design) -> Result<f64, Reason> {
        let learner_gap = self.compute_learner_gap(steps, design)?;
        let shift = self
            .ratio_error
            .compute_gap_shift(design.radius_theta, design.radius_y)?;
        check_finite(learner_gap + shift)
    }

    /// The bound on the gap in the problem whose ratios are those that the learner gets.
    fn compute_learner_gap(&self, steps: f64, design: &Design) -> Result<f64, Reason> {
        let Design {
            alpha_theta,
            alpha_y,
            radius_theta,
            radius_y,
        } = *design;
        self.check(steps, radius_theta)?;
        check_positive(&[
            ("alpha_theta", alpha_theta),
            ("alpha_y", alpha_y),
            ("the radius of y", radius_y),
        ])?;
        let (c, [theta, y]) = (
            &self.constants,
            self.compute_blocks(steps, radius_theta, radius_y),
        );

        // Bounds the difference between the directions at the midpoint and at the iterate.
        let (moved_theta, moved_y) = (alpha_theta * theta.empirical_rms, alpha_y * y.empirical_rms);
        let [shift_theta, shift_y] = match self.method {
            Method::Gtd2Mp => [c.max_a * moved_y, c.max_a * moved_theta + c.max_m * moved_y],
            Method::Gtd | Method::Gtd2 => [0.0; 2],
        };
        let compute_term = |block: Block, alpha: f64, shift: f64| {
            let direction = block.empirical_rms + shift;
            block.distance * block.distance / (2.0 * alpha * steps)
                + alpha * direction * direction / 2.0
                + 2.0 * block.radius * shift
                + block.radius * self.compute_deviation(steps, block.rms, 2.0 * block.largest)
        };
        let along_iterates = self.compute_deviation(
            steps,
            (c.rms_b + c.rms_m * radius_y) * radius_y,
            (2.0 * c.max_b + c.max_m * radius_y) * radius_y,
        );
        check_finite(
            compute_term(theta, alpha_theta, shift_theta)
                + compute_term(y, alpha_y, shift_y)
                + along_iterates,
        )
    }

    /// Every bound, for step sizes and radii of the caller's choosing.
    pub fn guarantee_for(&self, steps: f64, design: Design) -> Result<Guarantee, Reason> {
        let gap = self.compute_learner_gap(steps, &design)?;
        let tau = self.constants.tau;
        let residual = match self.geometry.fixed_point_norm {
            Ok(norm) if norm <= design.radius_theta => residual_bound(gap, tau, design.radius_y),
            Ok(_) => Err(Assumption::FixedPointInBall.into()),
            Err(assumption) => Err(assumption.into()),
        };
        let rmspbe = residual
            .and_then(|_| rmspbe_bound(self.method, gap, tau, self.geometry.nu?, design.radius_y));
        let residual_shift = self
            .ratio_error
            .compute_residual_shift(design.radius_theta)?;
        let rmspbe_shift = self.ratio_error.compute_rmspbe_shift(design.radius_theta)?;
        let residual = residual.and_then(|bound| check_finite(bound + residual_shift));
        let rmspbe = rmspbe.and_then(|bound| check_finite(bound + rmspbe_shift));
        let value_error = rmspbe.and_then(|rmspbe| self.geometry.value_error(residual?, rmspbe));
        Ok(Guarantee {
            steps,
            design,
            gap: self.gap(steps, &design)?,
            residual,
            rmspbe,
            value_error,
        })
    }

    fn check(&self, steps: f64, radius_theta: f64) -> Result<(), Reason> {
        check_sampling(steps, self.delta)?;
        self.constants.check()?;
        check_positive(&[("the radius of theta", radius_theta)])?;
        let name = "the norm of the initial theta";
        check_non_negative(&[(name, self.start_norm)])?;
        Reason::check_range(
            self.start_norm <= radius_theta,
            name,
            self.start_norm,
            "at most the radius of theta",
        )
    }

    /// Bernstein's deviation of a mean of `steps` terms, at the seventh of δ that each event gets.
    fn compute_deviation(&self, steps: f64, rms: f64, max_increment: f64) -> f64 {
        let log = libm::log(7.0) - libm::log(self.delta);
        rms * sqrt(2.0 * log / steps) + 2.0 * max_increment * log / (3.0 * steps)
    }

    fn compute_blocks(&self, steps: f64, radius_theta: f64, radius_y: f64) -> [Block; 2] {
        let create_block = |radius: f64, start: f64, largest: f64, rms: f64| {
            // In units of g, so that no square overflows.
            let ratio = rms / largest;
            let empirical_rms =
                largest * sqrt(ratio * ratio + self.compute_deviation(steps, ratio, 1.0)).min(1.0);
            Block {
                radius,
                distance: radius + start,
                largest,
                rms,
                empirical_rms,
            }
        };
        let c = &self.constants;
        let largest_y = c.max_b + c.max_a * radius_theta + c.max_m * radius_y;
        let rms_y = c.rms_b + c.rms_a * radius_theta + c.rms_m * radius_y;
        [
            create_block(
                radius_theta,
                self.start_norm,
                c.max_a * radius_y,
                c.rms_at * radius_y,
            ),
            create_block(radius_y, 0.0, largest_y, rms_y),
        ]
    }
}

impl Family for Sound {
    fn guarantee(&self, steps: f64) -> Result<Guarantee, Reason> {
        self.guarantee_for(steps, self.design(steps)?)
    }

    fn compute_value_error_floor(&self) -> Result<f64, Reason> {
        self.geometry.value_error(0.0, 0.0)
    }

    fn compute_ratio_floor(&self, measure: Measure) -> Result<f64, Reason> {
        let residual = self.ratio_error.compute_residual_shift(self.radius_theta)?;
        let rmspbe = self.ratio_error.compute_rmspbe_shift(self.radius_theta)?;
        match measure {
            // The design's y-ball shrinks to a point.
            Measure::Gap => Ok(0.0),
            Measure::Residual => Ok(residual),
            Measure::Rmspbe => Ok(rmspbe),
            Measure::ValueError => self.geometry.value_error(residual, rmspbe),
        }
    }
}
