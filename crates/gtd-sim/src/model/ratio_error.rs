//! The difference between the ratios that learners get and the true ones.

use gtd_bounds::{Measure, RatioError};
use serde::Serialize;

use super::definition::Model;
use super::expectation::{Combination, Expectation, Weighted};
use crate::problem::{Outcome, Ratios};

/// The effect of a problem's `estimated_rho`.
///
/// The last five fields describe θ̂, the fixed point of a learner that gets those ratios, with no traces or emphasis.
/// They are `None` if it has none, or if its values are not unique.
#[derive(Clone, Debug, Serialize)]
pub struct EstimatedRatios {
    /// ε, the largest |ρ̂ − ρ| that a sample can have.
    pub epsilon: f64,
    /// E\[ρ̂ − ρ\].
    pub mean_error: f64,
    /// θ̂.
    pub theta: Option<Vec<f64>>,
    /// Φθ̂.
    pub fixed_point_value: Option<Vec<f64>>,
    /// The true residual at θ̂.
    pub residual: Option<f64>,
    /// The true rmspbe at θ̂.
    pub rmspbe: Option<f64>,
    /// The true value error at θ̂.
    pub value_error: Option<f64>,
}

impl Model {
    /// The effect of `estimated_rho`, if the problem has it.
    pub fn describe_estimated_ratios(&self) -> Option<EstimatedRatios> {
        let estimated = self.estimated.as_ref()?;
        let is_unique = estimated.get_whitened_inverse().is_ok();
        let theta = estimated.theta_star().filter(|_| is_unique);
        let samples = self.list_ratio_differences();
        let expectation = Expectation {
            features: &self.features,
            samples: &samples,
        };
        let errors = theta.map(|theta| self.compute_errors_without_gap(theta));
        let get_error = |measure: Measure| errors.map(|errors| errors[measure]);
        Some(EstimatedRatios {
            epsilon: samples
                .iter()
                .map(|sample| sample.outcome.rho.abs())
                .fold(0.0, f64::max),
            mean_error: expectation.compute_scalar(&|sample| sample.outcome.rho),
            theta: theta.map(<[f64]>::to_vec),
            fixed_point_value: theta.map(|theta| self.predict_values(theta)),
            residual: get_error(Measure::Residual),
            rmspbe: get_error(Measure::Rmspbe),
            value_error: get_error(Measure::ValueError),
        })
    }

    /// The constants of Proposition 6, corrected.
    pub(crate) fn compute_ratio_error(&self) -> RatioError {
        if self.estimated.is_none() {
            return RatioError::default();
        }
        let samples = self.list_ratio_differences();
        let expectation = Expectation {
            features: &self.features,
            samples: &samples,
        };
        let difference = Combination::from_discount(self.problem().gamma());
        let reward_moment = expectation
            .compute_scalar(&|sample| (sample.outcome.rho * sample.outcome.reward).powi(2));
        let difference_moment = expectation
            .compute_matrix(difference, difference, &|sample| sample.outcome.rho.powi(2));
        RatioError {
            rms_reward: reward_moment.sqrt(),
            rms_difference: difference_moment.compute_largest_eigenvalue().sqrt(),
            tau_c: self.tau_c(),
        }
    }

    /// Every independent sample, with ρ̂ − ρ in place of its ratio.
    fn list_ratio_differences(&self) -> Vec<Weighted> {
        let problem = self.problem();
        let weighted_states = (0..problem.states()).filter(|&state| self.xi()[state] > 0.0);
        let outcomes = weighted_states
            .flat_map(|state| problem.list_outcomes(Ratios::Learner, state))
            .map(|outcome| Outcome {
                rho: outcome.rho
                    - problem.compute_ratio(Ratios::True, outcome.state, outcome.action),
                probability: outcome.probability * self.xi()[outcome.state],
                ..outcome
            });
        Weighted::from_outcomes(problem, outcomes.collect())
    }
}
