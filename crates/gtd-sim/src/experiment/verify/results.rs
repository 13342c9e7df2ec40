//! The results of a verification.

use gtd_bounds::{Measure, Reason};
use serde::{Serialize, Serializer};

use super::verdict::Verdict;
use crate::bounds::Iterate;
use crate::{BoundFamily, Sampling, serde_adapters};

/// The result of a [`Verify`](super::Verify).
#[derive(Clone, Debug, Serialize)]
pub struct Verification {
    /// Whether every check is confirmed.
    pub confirmed: bool,
    /// By problem, then algorithm, family and length.
    pub checks: Vec<Check>,
    /// The combinations that have no bound.
    pub skipped: Vec<Skipped>,
}

/// A combination that has no bound.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Skipped {
    /// The problem's name.
    pub problem: String,
    /// The algorithm, with its parameter.
    pub algorithm: String,
    /// The family of bounds.
    pub bound: BoundFamily,
    /// Why it has none.
    #[serde(serialize_with = "serde_adapters::named::serialize")]
    pub reason: Reason,
}

/// A judged claim.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    /// The problem's name.
    pub problem: String,
    /// The problem's index in the request. Names need not be unique.
    #[serde(skip)]
    pub problem_index: usize,
    /// The algorithm, with its parameter.
    pub algorithm: String,
    /// The family of bounds.
    pub bound: BoundFamily,
    /// How the samples are drawn.
    pub sampling: Sampling,
    /// The output that is bounded.
    pub iterate: Iterate,
    /// The samples in each run.
    pub steps: u64,
    /// The number of runs.
    pub runs: u64,
    /// The probability with which the bounds may fail.
    pub delta: f64,
    /// θ's step size.
    pub alpha_theta: f64,
    /// y's step size.
    pub alpha_y: f64,
    /// The θ-ball's radius, for a projected learner.
    pub radius_theta: Option<f64>,
    /// The y-ball's radius.
    pub radius_y: Option<f64>,
    /// The runs in which some measure exceeded its bound or was not finite. The `moment` bounds hold separately, so
    /// for them it is the largest count of any one measure.
    pub violations: u64,
    /// What that count shows.
    pub verdict: Verdict,
    /// Whether the bound on the gap, or for `moment` on the rmspbe, is below its value at the start. If not, a learner
    /// that never moves would pass.
    pub informative: bool,
    /// Each measure, in the order of [`Measure::ALL`]. A `moment` check has no gap.
    #[serde(serialize_with = "serialize_by_name")]
    pub measures: Vec<Observed>,
}

/// One measure over the runs.
#[derive(Clone, Debug, Serialize)]
pub struct Observed {
    /// The measure.
    #[serde(skip)]
    pub measure: Measure,
    /// Its bound, if the family has one.
    pub bound: Option<f64>,
    /// If not, why.
    #[serde(
        skip_serializing_if = "Option::is_none",
        serialize_with = "serde_adapters::serialize_optional_message"
    )]
    pub reason: Option<Reason>,
    /// Whether the bound is below `start`.
    pub informative: Option<bool>,
    /// The measure at (θ₁, 0).
    pub start: f64,
    /// The least over the runs.
    pub min: f64,
    /// The mean.
    pub mean: f64,
    /// The empirical 1 − δ quantile.
    pub quantile: f64,
    /// The largest.
    pub max: f64,
    /// The root mean square.
    pub rms: f64,
    /// The exact root mean square, for `moment`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub predicted_rms: Option<f64>,
}

fn serialize_by_name<S: Serializer>(
    measures: &[Observed],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(
        measures
            .iter()
            .map(|observed| (observed.measure.get_name(), observed)),
    )
}

impl Check {
    /// The statistics of `measure`, if the check has it.
    pub fn get_measure(&self, measure: Measure) -> Option<&Observed> {
        self.measures
            .iter()
            .find(|observed| observed.measure == measure)
    }

    /// The bound over the observed quantile: of the rmspbe if the family bounds it, and otherwise of the gap.
    pub fn compute_slack(&self) -> Option<f64> {
        let mut candidates = [Measure::Rmspbe, Measure::Gap]
            .into_iter()
            .filter_map(|measure| self.get_measure(measure));
        candidates.find_map(|observed| Some(observed.bound? / observed.quantile))
    }
}

/// Counts over some checks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// The checks.
    pub check_count: usize,
    /// The checks that are confirmed.
    pub confirmed_count: usize,
    /// The checks that are refuted.
    pub refuted_count: usize,
    /// The bounds in them, one for each measure that has one.
    pub bound_count: usize,
    /// The bounds that are no lower than the error at the start.
    pub vacuous_count: usize,
}

impl<'a> FromIterator<&'a Check> for Totals {
    fn from_iter<I: IntoIterator<Item = &'a Check>>(checks: I) -> Self {
        let mut totals = Self::default();
        for check in checks {
            totals.check_count += 1;
            totals.confirmed_count += usize::from(check.verdict == Verdict::Confirmed);
            totals.refuted_count += usize::from(check.verdict == Verdict::Refuted);
            totals.bound_count += check
                .measures
                .iter()
                .filter(|observed| observed.bound.is_some())
                .count();
            totals.vacuous_count += check
                .measures
                .iter()
                .filter(|observed| observed.informative == Some(false))
                .count();
        }
        totals
    }
}
