//! The learner that a `simulated` bound describes.

use gtd_bounds::{Measure, Reason};
use gtd_core::{Options, Rule, Schedule};

use crate::bounds::settings::{DEFAULT_DELTA, Iterate, MomentSettings};
use crate::{Decay, Error, RequestError, Sampling};

/// How the learner that a `simulated` bound describes is run, and how much may be simulated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SimulatedSettings {
    /// By default independent samples, or a trajectory if the learner has traces or emphasis.
    pub sampling: Option<Sampling>,
    /// The average by default, in which each iterate is weighted by its step size.
    pub iterate: Iterate,
    /// θ's first step size. By default it is searched for.
    pub alpha: Option<f64>,
    /// y's step size is η times θ's. The default is 1.
    pub eta: Option<f64>,
    /// The probability with which a bound may fail.
    pub delta: f64,
    /// The trace decay λ, 0 by default.
    pub lambda: f64,
    /// The decay of both step sizes, if any.
    pub decay: Option<Decay>,
    /// The radius of the ball that θ is projected on, if any.
    pub radius_theta: Option<f64>,
    /// The same for y.
    pub radius_y: Option<f64>,
    /// The most updates to simulate for one answer. The default is 5 × 10⁸, and falls in proportion past 100 non-zero
    /// features in a state, or with traces past 25 features.
    pub budget: Option<f64>,
    /// On one kind of CPU it fixes the result, whatever the number of threads.
    pub seed: u64,
}

impl Default for SimulatedSettings {
    fn default() -> Self {
        Self {
            sampling: None,
            iterate: Iterate::Average,
            alpha: None,
            eta: None,
            delta: DEFAULT_DELTA,
            lambda: 0.0,
            decay: None,
            radius_theta: None,
            radius_y: None,
            budget: None,
            seed: 0,
        }
    }
}

impl SimulatedSettings {
    /// The sampling that applies to `rule`.
    pub fn choose_sampling(&self, rule: &impl Rule) -> Sampling {
        match self.sampling {
            Some(sampling) => sampling,
            None if self.needs_trajectories(rule) => Sampling::Trajectory,
            None => Sampling::Iid,
        }
    }

    /// Checks that each number is in range, and that `rule` can be run this way.
    pub fn check(&self, rule: &impl Rule) -> Result<(), Error> {
        self.to_moment_settings(rule).check()?;
        self.create_options(1.0).check(rule)?;
        if let Some(value) = self.budget.filter(|budget| !(0.0..=1e18).contains(budget)) {
            Err(Reason::OutOfRange {
                name: "the budget",
                value,
                expected: "between 0 and 1e18",
            })?;
        }
        if self.sampling == Some(Sampling::Iid) && self.needs_trajectories(rule) {
            Err(RequestError::TracesOnIid)?;
        }
        Ok(())
    }

    /// The same learner without its traces, decay and projection.
    pub(crate) fn to_moment_settings(self, rule: &impl Rule) -> MomentSettings {
        MomentSettings {
            sampling: self.choose_sampling(rule),
            iterate: self.iterate,
            alpha: self.alpha,
            eta: self.eta,
            delta: self.delta,
        }
    }

    /// The measure that a step size should minimise. Traces and emphasis lead to a point where the rmspbe is not 0.
    pub(crate) fn choose_tuned_measure(&self, rule: &impl Rule) -> Measure {
        if self.needs_trajectories(rule) {
            Measure::ValueError
        } else {
            Measure::Rmspbe
        }
    }

    /// Whether the learner's update depends on earlier transitions.
    fn needs_trajectories(&self, rule: &impl Rule) -> bool {
        self.lambda > 0.0 || rule.is_emphatic()
    }

    pub(super) fn compute_alpha_y(&self, alpha_theta: f64) -> f64 {
        alpha_theta * self.eta.unwrap_or(1.0)
    }

    /// The radii of θ and y, which are infinite without projection.
    pub(super) fn get_radii(&self) -> [f64; 2] {
        [self.radius_theta, self.radius_y].map(|radius| radius.unwrap_or(f64::INFINITY))
    }

    /// The options of this learner when θ's first step size is `alpha_theta`.
    pub(crate) fn create_options(&self, alpha_theta: f64) -> Options {
        let create_schedule = |step_size: f64| match self.decay {
            Some(decay) => decay.create_schedule(step_size),
            None => Schedule::from(step_size),
        };
        let [radius_theta, radius_y] = self.get_radii();
        let options = Options::new(create_schedule(alpha_theta))
            .y_step(create_schedule(self.compute_alpha_y(alpha_theta)))
            .lambda(self.lambda)
            .projected(radius_theta, radius_y);
        match self.iterate {
            Iterate::Average => options.averaged(),
            Iterate::Last => options,
        }
    }
}
