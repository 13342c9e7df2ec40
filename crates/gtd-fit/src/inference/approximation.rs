//! The fitted estimate's allowance for the error of its features. It is calibrated on simulations, and not proven.

use faer::Col;

use crate::range::Margins;
use crate::thresholds::{
    HALF_LOG_FACTOR_AGAINST, HALF_LOG_FACTOR_ALONG, IMBALANCE_FACTOR, SIZE_CHANGE_FACTOR,
    TRACE_GAP_FACTOR,
};

/// How a fitted value moves when the estimate is computed in other ways.
#[derive(Clone)]
pub struct Approximation {
    /// The value less that without traces, with half the kernels, and from half of the log.
    pub trace_gap: f64,
    pub size_change: f64,
    pub half_log_change: f64,
    /// φ₀ − Aᵀβ. The value's bias is its product with the error of θ.
    pub imbalance: Col<f64>,
    /// θ without the constants.
    pub weights: Col<f64>,
}

/// The terms whose sum is the allowance.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct AllowanceTerms {
    /// From the change in the value without traces.
    pub trace_gap: f64,
    /// From the change with half the features.
    pub basis_size: f64,
    /// From the imbalance of the weights.
    pub imbalance: f64,
    /// From the change with half the rows, below the value and above it. More rows would probably move the value
    /// further the same way.
    pub half_logs: [f64; 2],
}

impl AllowanceTerms {
    fn new(trace_gap: f64, size_change: f64, half_log_change: f64, imbalance_bound: f64) -> Self {
        let find_margin =
            |change: f64| (HALF_LOG_FACTOR_ALONG * change).max(-HALF_LOG_FACTOR_AGAINST * change);
        Self {
            trace_gap: TRACE_GAP_FACTOR * trace_gap.abs(),
            basis_size: SIZE_CHANGE_FACTOR * size_change.abs(),
            imbalance: IMBALANCE_FACTOR * imbalance_bound,
            half_logs: [-half_log_change, half_log_change].map(find_margin),
        }
    }

    pub(crate) fn compute_total(&self) -> Margins {
        let [below, above] = self
            .half_logs
            .map(|term| term + self.trace_gap + self.basis_size + self.imbalance);
        Margins { below, above }
    }
}

impl Approximation {
    pub fn list_terms(&self) -> AllowanceTerms {
        let imbalance_bound = self.imbalance.norm_l2() * self.weights.norm_l2();
        AllowanceTerms::new(
            self.trace_gap,
            self.size_change,
            self.half_log_change,
            imbalance_bound,
        )
    }

    /// The terms of this value less `other`'s, in which what the two share cancels.
    pub fn list_difference_terms(&self, other: &Self) -> AllowanceTerms {
        // r₁·θ₁ − r₂·θ₂ is the mean r times the θs' difference, plus the rs' difference times the mean θ.
        let paired_bound = ((&self.imbalance + &other.imbalance).norm_l2()
            * (&self.weights - &other.weights).norm_l2()
            + (&self.imbalance - &other.imbalance).norm_l2()
                * (&self.weights + &other.weights).norm_l2())
            / 2.0;
        let separate_bound = [self, other]
            .map(|own| own.imbalance.norm_l2() * own.weights.norm_l2())
            .iter()
            .sum();
        AllowanceTerms::new(
            self.trace_gap - other.trace_gap,
            self.size_change - other.size_change,
            self.half_log_change - other.half_log_change,
            paired_bound.min(separate_bound),
        )
    }
}
