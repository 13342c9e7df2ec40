//! Step-size schedules and a learner's options.

use crate::update::PerBlock;
use crate::{Error, Float, Number, Rule};

/// A step size over time: `initial / (1 + t / delay)^power` at step t = 0, 1, 2…
///
/// A number converts to a constant schedule.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Schedule {
    pub(crate) initial: f64,
    pub(crate) delay: f64,
    pub(crate) power: f64,
}

impl Schedule {
    /// A step size that decays as t^−power for t ≫ `delay`. The powers 0.5 and 1 are the fastest to compute.
    pub fn decaying(initial: f64, delay: f64, power: f64) -> Self {
        Self {
            initial,
            delay,
            power,
        }
    }

    /// The step size at step `step`, counted from 0.
    ///
    /// ```
    /// assert_eq!(gtd_core::Schedule::decaying(0.5, 100.0, 0.5).compute_step_size(300), 0.25);
    /// ```
    #[inline]
    pub fn compute_step_size(&self, step: u64) -> f64 {
        self.initial * self.compute_decay(step as f64)
    }

    #[inline]
    pub(crate) fn is_constant(&self) -> bool {
        self.power == 0.0
    }

    /// The step size at step `time`, divided by `initial`.
    #[inline(always)]
    pub(crate) fn compute_decay(&self, time: f64) -> f64 {
        let ratio = self.delay / (self.delay + time);
        match self.power {
            0.0 => 1.0,
            0.5 => Number::sqrt(ratio),
            1.0 => ratio,
            power => libm::pow(ratio, power),
        }
    }

    /// Writes the step sizes from step `first_time` on.
    #[inline(always)]
    pub(crate) fn fill_step_sizes<T: Float>(self, first_time: f64, step_sizes: &mut [T]) {
        #[inline(always)]
        fn fill<T: Float>(schedule: Schedule, first_time: f64, step_sizes: &mut [T]) {
            for (index, step_size) in step_sizes.iter_mut().enumerate() {
                let time = first_time + f64::from(index as i32);
                *step_size = T::from_f64(schedule.initial * schedule.compute_decay(time));
            }
        }
        // With a literal power, the loop has no branch and is vectorised.
        match self.power {
            0.5 => fill(Self { power: 0.5, ..self }, first_time, step_sizes),
            1.0 => fill(Self { power: 1.0, ..self }, first_time, step_sizes),
            _ => fill(self, first_time, step_sizes),
        }
    }
}

impl From<f64> for Schedule {
    fn from(step_size: f64) -> Self {
        Self::decaying(step_size, 1.0, 0.0)
    }
}

pub(crate) fn check_schedules(schedules: &PerBlock<Schedule>) -> Result<(), Error> {
    for (name, schedule) in [
        ("the step size of theta", schedules.theta),
        ("the step size of y", schedules.y),
    ] {
        Error::require_non_negative(name, schedule.initial)?;
        Error::require_positive("a schedule's delay", schedule.delay)?;
        Error::require_unit_interval("a schedule's power", schedule.power)?;
    }
    Ok(())
}

/// A learner's settings. [`Learner::new`](crate::Learner::new) checks them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Options {
    pub(crate) schedules: PerBlock<Schedule>,
    pub(crate) radii: PerBlock<f64>,
    pub(crate) lambda: f64,
    pub(crate) is_averaged: bool,
}

impl Options {
    /// This step size for both θ and y, with λ = 0, no projection and no averaging.
    pub fn new(step_size: impl Into<Schedule>) -> Self {
        let (schedules, radii) = (
            PerBlock::splat(step_size.into()),
            PerBlock::splat(f64::INFINITY),
        );
        Self {
            schedules,
            radii,
            lambda: 0.0,
            is_averaged: false,
        }
    }

    /// A separate step size for y.
    pub fn y_step(mut self, step_size: impl Into<Schedule>) -> Self {
        self.schedules.y = step_size.into();
        self
    }

    /// The trace decay λ, in [0, 1].
    pub fn lambda(self, lambda: f64) -> Self {
        Self { lambda, ..self }
    }

    /// Projects θ and y on balls centred at 0 after every step. An infinite radius disables that block's projection.
    pub fn projected(self, radius_theta: f64, radius_y: f64) -> Self {
        Self {
            radii: PerBlock {
                theta: radius_theta,
                y: radius_y,
            },
            ..self
        }
    }

    /// Keeps the mean of the iterates, each taken before its update and weighted by its block's step size.
    pub fn averaged(self) -> Self {
        Self {
            is_averaged: true,
            ..self
        }
    }

    /// The step sizes, or `None` if either decays.
    #[doc(hidden)]
    pub fn get_constant_step_sizes(&self) -> Option<PerBlock<f64>> {
        let PerBlock { theta, y } = self.schedules;
        (theta.is_constant() && y.is_constant()).then_some(PerBlock {
            theta: theta.initial,
            y: y.initial,
        })
    }

    /// Checks these options, the parameter of `rule`, and that the two are compatible.
    pub fn check(&self, rule: &impl Rule) -> Result<(), Error> {
        check_schedules(&self.schedules)?;
        for (name, radius) in [
            ("the radius of theta", self.radii.theta),
            ("the radius of y", self.radii.y),
        ] {
            Error::require_range(radius > 0.0, name, radius, "above 0")?;
        }
        Error::require_unit_interval("lambda", self.lambda)?;
        rule.check_parameter()?;
        if self.lambda > 0.0 && !rule.allows_traces() {
            return Err(Error::NoTraces { rule: rule.name() });
        }
        Ok(())
    }
}
