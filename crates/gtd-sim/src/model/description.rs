//! A model as one serialisable document.

use serde::Serialize;

use super::definition::Model;
use super::ratio_error::EstimatedRatios;
use crate::linear::Matrix;

/// The scalar quantities of a model. Each is the [`Model`] or [`Problem`](crate::Problem) method of the same name.
#[derive(Clone, Debug, Serialize)]
#[expect(missing_docs, reason = "documented on those methods")]
pub struct Summary {
    pub name: String,
    pub states: usize,
    pub features: usize,
    pub gamma: f64,
    pub start_value: f64,
    pub rank: usize,
    pub nu: f64,
    pub tau_c: f64,
    pub rho_max: f64,
    pub approximation_error: f64,
    pub fixed_point_error: Option<f64>,
}

/// Everything that [`Model::describe`] reports. It serialises with the matrices `a` and `c` as lists of rows.
#[derive(Clone, Debug, Serialize)]
pub struct Description {
    /// The scalar quantities.
    #[serde(flatten)]
    pub summary: Summary,
    /// ξ.
    pub xi: Vec<f64>,
    a: Matrix,
    /// b.
    pub b: Vec<f64>,
    c: Matrix,
    /// θ*, if there is a fixed point.
    pub theta_star: Option<Vec<f64>>,
    /// V in each state that has one.
    pub value: Vec<Option<f64>>,
    /// Φθ*, if there is a fixed point.
    pub fixed_point_value: Option<Vec<f64>>,
    /// The effect of the problem's `estimated_rho`, if it has them.
    pub estimated_ratios: Option<EstimatedRatios>,
    /// Why some quantities are missing.
    #[serde(serialize_with = "crate::serde_adapters::all_named::serialize")]
    pub reasons: Vec<MissingQuantity>,
}

/// Why a quantity of a [`Description`] is missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message defines it")]
pub enum MissingQuantity {
    #[error("Aθ = b has no solution to within rounding error, so there is no fixed point")]
    FixedPoint,
    #[error(
        "with estimated_rho, Aθ = b has no solution to within rounding error, so learners have no fixed point"
    )]
    EstimatedFixedPoint,
    #[error("an unreachable state has no value if its rows are incomplete or it never terminates")]
    UnreachableValue,
}

impl Model {
    /// The scalar quantities.
    pub fn summarize(&self) -> Summary {
        let problem = self.problem();
        Summary {
            name: problem.name().to_owned(),
            states: problem.states(),
            features: problem.features(),
            gamma: problem.gamma(),
            start_value: self.start_value(),
            rank: self.rank(),
            nu: self.nu(),
            tau_c: self.tau_c(),
            rho_max: self.rho_max(),
            approximation_error: self.approximation_error(),
            fixed_point_error: self.fixed_point_error(),
        }
    }

    /// Φθ.
    pub(super) fn predict_values(&self, theta: &[f64]) -> Vec<f64> {
        let mut values = self.features.apply(theta);
        values.truncate(self.problem().states());
        values
    }

    /// The whole model.
    pub fn describe(&self) -> Description {
        let (theta_star, value) = (self.theta_star(), self.value());
        let estimated_ratios = self.describe_estimated_ratios();
        let reasons = [
            theta_star.is_none().then_some(MissingQuantity::FixedPoint),
            estimated_ratios
                .as_ref()
                .is_some_and(|ratios| ratios.theta.is_none())
                .then_some(MissingQuantity::EstimatedFixedPoint),
            value
                .contains(&None)
                .then_some(MissingQuantity::UnreachableValue),
        ];
        Description {
            summary: self.summarize(),
            xi: self.xi().to_vec(),
            a: self.a.clone(),
            b: self.b(),
            c: self.c.clone(),
            theta_star: theta_star.map(<[f64]>::to_vec),
            fixed_point_value: theta_star.map(|theta| self.predict_values(theta)),
            estimated_ratios,
            value,
            reasons: reasons.into_iter().flatten().collect(),
        }
    }
}
