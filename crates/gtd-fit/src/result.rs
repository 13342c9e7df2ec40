//! What a fit finds.

use serde::Serialize;

pub use crate::basis::FeatureScale;
use crate::inference::AllowanceTerms;
use crate::reason::{Reason, Warning, serialize_with_code};

/// The result of a fit. With several candidates, all but `policies` describes the first one given.
#[derive(Clone, Debug, Serialize)]
pub struct Fit {
    /// The target policy's expected discounted return. If it has no value, the fit has failed.
    #[serde(flatten)]
    pub target: Estimate,
    /// What `target` is called: a candidate's header or name, or `target`.
    pub target_name: String,
    /// What gave `target`.
    pub estimator: Estimator,
    /// How the target policy's fitted estimate came about, if one was computed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fitted: Option<FittedDetails>,
    /// The behaviour policy's value, estimated in the same way with every ratio 1.
    pub behaviour: Estimate,
    /// What gave `behaviour`.
    pub behaviour_estimator: Estimator,
    /// The target policy's value less the behaviour policy's.
    pub difference: Estimate,
    /// How the target policy compares with the behaviour policy.
    pub conclusion: Conclusion,
    /// With several candidates, each of them, best first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<RankedPolicy>,
    /// The features' approximation of the target policy's value, with no horizon: the linear TD fixed point. Its
    /// interval leaves out the approximation error.
    pub fixed_point: Estimate,
    /// The same for the behaviour policy.
    pub behaviour_fixed_point: Estimate,
    /// The mean discounted return of the log's episodes, as far as they go. `None` if the starts are unknown.
    pub mean_return: Option<f64>,
    /// The discount.
    pub gamma: f64,
    /// The number of steps that the values are a return over. `None` is all of them.
    pub horizon: Option<u64>,
    /// What any state's value can be. `None` is unknown.
    pub value_range: Option<[f64; 2]>,
    /// Which states the values are a mean over.
    pub value_of: &'static str,
    /// The intervals' level.
    pub confidence: f64,
    /// What the intervals treat as independent.
    pub units: Units,
    /// What the target's interval covers.
    pub covers: &'static str,
    /// What the result takes on trust, because the log cannot show it.
    pub assumes: Vec<String>,
    /// Every check that was made, in order.
    pub checks: Vec<Check>,
    /// Whether the features are state labels, whose weights are their values.
    pub is_labelled: bool,
    /// The features' names, in the order of `theta`: columns, a basis's terms, or labels sorted.
    pub features: Vec<String>,
    /// Their weights. `None` for one that the log does not determine, and as a whole if there is no solution.
    pub theta: Option<Vec<Option<f64>>>,
    /// The columns that a basis expands.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub basis_columns: Vec<FeatureScale>,
    /// How well the log supports all this.
    #[serde(flatten)]
    pub diagnostics: Diagnostics,
    /// The importance weights, for plots.
    #[serde(skip)]
    pub weight_profile: WeightProfile,
}

impl Fit {
    /// The weights, if the log determines any of them.
    pub fn get_known_weights(&self) -> Option<&[Option<f64>]> {
        self.theta
            .as_deref()
            .filter(|theta| theta.iter().any(Option::is_some))
    }
}

/// A value and its interval.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Estimate {
    /// The estimate.
    pub value: Option<f64>,
    /// Its interval, tail included. Where the tail is too large for a value, there may still be an interval.
    pub interval: Option<[f64; 2]>,
    /// The standard error of sampling, where there is a value and an interval.
    pub standard_error: Option<f64>,
    /// The share of the value that lies where the log has no data. Only the range of values bounds that part.
    pub tail_share: Option<f64>,
    /// Why the value or the interval is missing.
    #[serde(flatten, serialize_with = "serialize_with_code")]
    pub reason: Option<Reason>,
}

impl Estimate {
    pub(crate) fn without_value(reason: Reason) -> Self {
        Self {
            value: None,
            interval: None,
            standard_error: None,
            tail_share: None,
            reason: Some(reason),
        }
    }
}

/// The parts of a fitted estimate, whether or not it passed its checks.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FittedDetails {
    /// The estimate at each size of basis, from the smallest to its own.
    pub bases: Vec<BasisEstimate>,
    /// The margin for sampling error, below the value and above it.
    pub sampling_margins: [f64; 2],
    /// The margins for the features' error, which are calibrated on simulations and not proven. On each side, the
    /// interval reaches the root of the sum of both margins' squares.
    pub allowances: [f64; 2],
    /// The terms of the allowances, at 95%.
    pub allowance_terms: AllowanceTerms,
}

/// A fitted estimate on some of its features.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct BasisEstimate {
    /// The number of features.
    pub features: usize,
    /// The value, with eligibility traces.
    pub value: f64,
    /// The value without them.
    pub one_step_value: f64,
}

/// A comparison of a statistic with its threshold, on which a value or an interval depends.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Check {
    /// Its name, which is also the [code](Reason::get_code) of the reason that it gives.
    pub code: &'static str,
    /// What was measured.
    pub statistic: f64,
    /// The most, or for some checks the least, that passes.
    pub threshold: f64,
    /// Whether the statistic is within the threshold.
    pub passed: bool,
    /// The policy that it is about. `None` is the whole log.
    pub policy: Option<String>,
    /// The estimate that it is about. `None` is all of them.
    pub estimator: Option<Estimator>,
    /// What its failure means.
    pub reason: Option<Reason>,
}

/// How a value was estimated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Estimator {
    /// The value in the log's own Markov model of the state labels.
    Tabular,
    /// Importance-weighted rewards, with the features as a control variate.
    DoublyRobust,
    /// The minimiser of the projected Bellman error on kernel features of the numeric columns.
    Fitted,
    /// The features' linear TD fixed point.
    FixedPoint,
    /// A learner's prediction after one pass.
    Online,
}

/// Where the interval of a difference lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Conclusion {
    /// Above 0.
    Better,
    /// Below 0.
    Worse,
    /// It holds 0, or there is none.
    Unknown,
}

impl Conclusion {
    pub(crate) fn from_difference(difference: &Estimate) -> Self {
        match difference.interval {
            Some([low, _]) if low > 0.0 => Self::Better,
            Some([_, high]) if high < 0.0 => Self::Worse,
            _ => Self::Unknown,
        }
    }
}

/// What an interval treats as independent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Units {
    /// The episodes.
    Episodes,
    /// Contiguous blocks of one trajectory.
    Blocks,
    /// The rows, at γ = 0.
    Rows,
    /// The groups of rows or episodes that share a `cluster`.
    Clusters,
}

impl Units {
    /// The name in JSON.
    pub fn get_name(self) -> &'static str {
        ["episodes", "blocks", "rows", "clusters"][self as usize]
    }
}

/// One of several candidates.
#[derive(Clone, Debug, Serialize)]
pub struct RankedPolicy {
    /// Its header or its table's name.
    pub name: String,
    /// Its value.
    #[serde(flatten)]
    pub estimate: Estimate,
    /// What gave that value.
    pub estimator: Estimator,
    /// How its fitted estimate came about, if one was computed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fitted: Option<FittedDetails>,
    /// Its value less the behaviour policy's.
    pub difference: Estimate,
    /// How it compares with the behaviour policy, by a Bonferroni correction of `difference` for all the candidates.
    pub conclusion: Conclusion,
    /// Its value less the best candidate's. The interval has a Bonferroni correction for every pair of candidates.
    pub difference_from_best: Estimate,
    /// How it compares with the best candidate: `Unknown` if the log cannot tell them apart.
    pub conclusion_against_best: Conclusion,
}

/// Facts about the log.
#[derive(Clone, Debug, Serialize)]
pub struct Diagnostics {
    /// The rows, less `rows_dropped`. A row with a `count` counts as that many.
    pub rows: u64,
    /// The rows whose next state is not in the log. They tell only their reward, and that they did not terminate.
    pub rows_dropped: u64,
    /// The episodes. At γ = 0, the independent units.
    pub episodes: u64,
    /// The episodes that end without terminating.
    pub truncated_episodes: u64,
    /// The rows that do not follow from the row before.
    pub gaps: u64,
    /// False if the log has no next-state, `episode` or `step` column, so that its order is taken on trust.
    pub is_order_checked: bool,
    /// The step from which the doubly robust estimate stops using the importance weights, if there is one.
    pub cut_step: Option<u64>,
    /// The largest importance ratio. The three figures about ratios are `None` for a log that has none.
    pub rho_max: Option<f64>,
    /// The mean ratio, which should be near 1.
    pub rho_mean: Option<f64>,
    /// (Σρ)² / Σρ².
    pub effective_sample_size: Option<f64>,
    /// The rank of the features in the rows that the target policy could have made, if the solver finds it.
    pub rank: Option<usize>,
    /// The fixed point's ‖b̂ − Âθ‖, with means over the rows.
    pub residual: Option<f64>,
    /// Where the target policy goes that the log does not cover, if anywhere.
    pub uncovered: Option<Uncovered>,
    /// The columns that were not read.
    pub ignored_columns: Vec<String>,
    /// Signs that something is wrong with the log.
    pub warnings: Vec<Warning>,
}

/// States that the target policy reaches, but in which the log lacks that policy's actions.
#[derive(Clone, Debug, Serialize)]
pub struct Uncovered {
    /// The share of the discounted visits that goes there. With γ = 1, the probability of getting there.
    pub share: f64,
    /// Where the tabular value or the fixed point could lie, whatever those states are worth. `None` is unbounded.
    pub value_range: [Option<f64>; 2],
    /// Their labels, most visited first. Numeric features have none.
    pub states: Vec<String>,
}

/// How the target policy's importance weights are distributed.
#[derive(Clone, Debug, Default)]
pub struct WeightProfile {
    /// (Σw)² / Σw² over the episodes, at each step.
    pub effective_sample_sizes: Vec<f64>,
    /// The size below which the estimate is cut.
    pub min_effective_sample_size: f64,
    /// The non-empty bins of a histogram of the one-step ratios, in ascending order.
    pub ratio_bins: Vec<RatioBin>,
}

/// The rows whose ratio is at least `low` and below `high`. Ratios of 0 have a bin of their own, with both ends 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RatioBin {
    /// The lower end.
    pub low: f64,
    /// The upper end.
    pub high: f64,
    /// The number of rows.
    pub row_count: u64,
}
