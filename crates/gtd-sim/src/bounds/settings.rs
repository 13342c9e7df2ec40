//! How a learner is run, and which families of bounds cover that.

use gtd_bounds::{Assumption, Method, Reason};
use gtd_core::{Algorithm, Options};
use serde::{Deserialize, Serialize};

use crate::{Sampling, limits};

/// The default probability with which a bound may fail.
pub const DEFAULT_DELTA: f64 = 0.05;
/// The default number of samples.
pub const DEFAULT_STEP_COUNT: u64 = 1_000_000;

/// The output of a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Iterate {
    /// The mean of the iterates, each taken before its update.
    #[default]
    Average,
    /// The weights after the last update.
    Last,
}

/// How the learner that a bound describes is run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MomentSettings {
    /// Independent samples by default.
    pub sampling: Sampling,
    /// The average by default.
    pub iterate: Iterate,
    /// θ's step size. By default, the power of two that minimises the bound.
    pub alpha: Option<f64>,
    /// y's step size is η times θ's. The default is 1.
    pub eta: Option<f64>,
    /// The probability with which a bound may fail.
    pub delta: f64,
}

impl Default for MomentSettings {
    fn default() -> Self {
        Self {
            sampling: Sampling::Iid,
            iterate: Iterate::Average,
            alpha: None,
            eta: None,
            delta: DEFAULT_DELTA,
        }
    }
}

impl MomentSettings {
    /// Checks that each number is in range.
    pub fn check(&self) -> Result<(), Reason> {
        for (name, value) in [("alpha", self.alpha), ("eta", self.eta)] {
            if let Some(value) = value.filter(|value| !(1e-30..=1e30).contains(value)) {
                return Err(Reason::OutOfRange {
                    name,
                    value,
                    expected: "between 1e-30 and 1e30",
                });
            }
        }
        match self.delta > 0.0 && self.delta < 1.0 {
            true => Ok(()),
            false => Err(Reason::OutOfRange {
                name: "delta",
                value: self.delta,
                expected: "above 0 and below 1",
            }),
        }
    }

    pub(crate) fn get_eta(&self) -> f64 {
        self.eta.unwrap_or(1.0)
    }

    /// The method whose `sound` and `published` bounds apply to `algorithm` under these settings, or why none do.
    pub fn find_method(&self, algorithm: Algorithm) -> Result<Method, Assumption> {
        let method = match algorithm {
            Algorithm::Gtd => Method::Gtd,
            Algorithm::Gtd2 => Method::Gtd2,
            Algorithm::Gtd2Mp => Method::Gtd2Mp,
            _ => return Err(Assumption::SaddlePointMethod),
        };
        match *self {
            Self {
                sampling: Sampling::Trajectory,
                ..
            } => Err(Assumption::IndependentSamples),
            Self {
                iterate: Iterate::Last,
                ..
            } => Err(Assumption::AveragedOutput),
            Self { alpha: Some(_), .. } | Self { eta: Some(_), .. } => {
                Err(Assumption::DesignedStepSizes)
            }
            _ => Ok(method),
        }
    }
}

/// The first option of a learner that the proven bounds do not cover, unless it is a family's own design.
pub(super) fn check_plain_options(options: Options) -> Result<(), Assumption> {
    if options != options.lambda(0.0) {
        Err(Assumption::NoTraces)
    } else if options.get_constant_step_sizes().is_none() {
        Err(Assumption::ConstantStepSizes)
    } else if options != options.projected(f64::INFINITY, f64::INFINITY) {
        Err(Assumption::NoProjection)
    } else {
        Ok(())
    }
}

pub(super) fn check_step_count(steps: u64) -> Result<(), Reason> {
    let name = "the number of samples";
    let maximum = limits::STEPS.maximum;
    if steps == 0 {
        Err(Reason::OutOfRange {
            name,
            value: 0.0,
            expected: "at least 1",
        })
    } else if steps > maximum {
        Err(Reason::TooMuchWork { name, maximum })
    } else {
        Ok(())
    }
}

pub(super) fn check_target(target: f64) -> Result<(), Reason> {
    if target > 0.0 && target.is_finite() {
        Ok(())
    } else {
        Err(Reason::OutOfRange {
            name: "the target",
            value: target,
            expected: "finite and above 0",
        })
    }
}
