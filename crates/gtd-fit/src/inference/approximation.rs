//! The fitted estimate's allowance for the error of its features. It is calibrated on simulations, and not proven.

use faer::Col;

use crate::range::Margins;
use crate::thresholds::{
    HALF_LOG_FACTOR_AGAINST, HALF_LOG_FACTOR_ALONG, IMBALANCE_FACTOR, LOCAL_RESIDUAL_FACTOR,
    SIZE_CHANGE_FACTOR_AGAINST, SIZE_CHANGE_FACTOR_ALONG, TRACE_GAP_FACTOR,
};

/// How a fitted value moves when the estimate is computed in other ways.
#[derive(Clone)]
pub struct Approximation {
    /// The value less that without traces, with half the kernels, and from half of the log.
    pub trace_gap: f64,
    pub size_change: f64,
    pub half_log_change: f64,
    /// The change in the value that the TD errors nearest to the target's actions imply.
    pub local_residual: f64,
    /// φ₀ − Aᵀβ. The value's bias is its product with the error of θ.
    pub imbalance: Col<f64>,
    /// θ without the constants.
    pub weights: Col<f64>,
}

/// The terms whose sum is the allowance. A pair is below the value and above it, and is larger on the side where the
/// truth probably lies.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct AllowanceTerms {
    /// From the change in the value without traces.
    pub trace_gap: f64,
    /// From the imbalance of the weights.
    pub imbalance: f64,
    /// From the change with half the features.
    pub basis_size: [f64; 2],
    /// From the change with half the rows.
    pub half_logs: [f64; 2],
    /// From the TD errors of the rows whose action is nearest to the target's.
    pub local_residual: [f64; 2],
}

/// The margins below the value and above it, for a signed change.
fn scale_change(change: f64, factor_along: f64, factor_against: f64) -> [f64; 2] {
    let factors = if change > 0.0 {
        [factor_against, factor_along]
    } else {
        [factor_along, factor_against]
    };
    factors.map(|factor| factor * change.abs())
}

impl AllowanceTerms {
    fn new(changes: [f64; 4], imbalance_bound: f64) -> Self {
        let [trace_gap, size_change, half_log_change, local_residual] = changes;
        Self {
            trace_gap: TRACE_GAP_FACTOR * trace_gap.abs(),
            imbalance: IMBALANCE_FACTOR * imbalance_bound,
            basis_size: scale_change(
                size_change,
                SIZE_CHANGE_FACTOR_ALONG,
                SIZE_CHANGE_FACTOR_AGAINST,
            ),
            half_logs: scale_change(
                half_log_change,
                HALF_LOG_FACTOR_ALONG,
                HALF_LOG_FACTOR_AGAINST,
            ),
            local_residual: scale_change(local_residual, LOCAL_RESIDUAL_FACTOR, 0.0),
        }
    }

    pub(crate) fn compute_total(&self) -> Margins {
        let [below, above] = [0, 1].map(|side| {
            self.trace_gap
                + self.imbalance
                + self.basis_size[side]
                + self.half_logs[side]
                + self.local_residual[side]
        });
        Margins { below, above }
    }
}

impl Approximation {
    fn list_changes(&self) -> [f64; 4] {
        [
            self.trace_gap,
            self.size_change,
            self.half_log_change,
            self.local_residual,
        ]
    }

    pub fn list_terms(&self) -> AllowanceTerms {
        AllowanceTerms::new(
            self.list_changes(),
            self.imbalance.norm_l2() * self.weights.norm_l2(),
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
        let (own_changes, other_changes) = (self.list_changes(), other.list_changes());
        let changes = std::array::from_fn(|index| own_changes[index] - other_changes[index]);
        AllowanceTerms::new(changes, paired_bound.min(separate_bound))
    }
}
