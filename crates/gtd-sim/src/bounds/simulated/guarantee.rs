//! The answer of the `simulated` family.

use gtd_bounds::{Measure, Reason};
use gtd_core::Options;

use super::settings::SimulatedSettings;
use crate::Sampling;

/// Tolerance limits on the errors after `steps` samples.
///
/// With probability `confidence` over the simulation, a limit is one that a new run exceeds with probability at most δ.
/// That holds for each measure on its own.
#[derive(Clone, Copy, Debug)]
pub struct SimulatedGuarantee {
    /// The number of samples.
    pub steps: u64,
    /// θ's first step size.
    pub alpha_theta: f64,
    /// y's first step size.
    pub alpha_y: f64,
    /// How the samples are drawn.
    pub sampling: Sampling,
    /// The rest of the learner, and δ.
    pub settings: SimulatedSettings,
    /// The number of runs that certify the limits.
    pub runs: u64,
    /// The probability that such runs give a valid limit.
    pub confidence: f64,
    /// In the order of [`Measure::ALL`].
    pub(super) bounds: [Result<f64, Reason>; 4],
}

impl SimulatedGuarantee {
    /// The bound on `measure`. The gap has none.
    pub fn get_bound(&self, measure: Measure) -> Result<f64, Reason> {
        self.bounds[measure as usize]
    }

    /// The options with which a [`gtd_core::Learner`] follows this plan. It must start from the problem's θ₁.
    pub fn create_options(&self) -> Options {
        self.settings.create_options(self.alpha_theta)
    }
}
