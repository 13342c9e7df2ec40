//! Why a figure is missing, and what looks wrong in a log.

use gtd_table::excerpt;
use serde::{Serialize, Serializer};

use crate::error::Location;
use crate::setting::{Remedy, Setting};

/// Where the discounted weight of a tail comes from.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum TailCause {
    #[error(
        "from step {step} on, the policies differ so much that too few episodes hold the importance weights; log \
         more episodes or a policy nearer to the target, or ask for a shorter horizon or a smaller gamma"
    )]
    DegenerateWeights { step: u64 },
    #[error(
        "it lies past the ends of truncated episodes; log longer episodes, or ask for the return over a horizon no \
         longer than theirs"
    )]
    Truncation,
    #[error(
        "the policy reaches states where the log lacks its actions{}: {}; log those states and actions",
        if *is_undiscounted { ", or from which it never terminates" } else { "" }, list_names(states, *state_count)
    )]
    Uncovered {
        states: Vec<String>,
        state_count: usize,
        is_undiscounted: bool,
    },
}

/// Why a value or an interval is missing. It is serialised as its message.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Reason {
    #[error("the log says nothing of {:.1}% of the value: {cause}", 100.0 * share)]
    LargeTail { share: f64, cause: TailCause },
    #[error("the log says nothing of {:.2}% of the value, and nothing bounds that part: {cause}", 100.0 * share)]
    UnboundedTail { share: f64, cause: TailCause },
    #[error(
        "the rows are not trajectories, so the start states are unknown: {break_count} of {row_count} rows do not \
         follow from the row before, the first at {location}. Keep each episode's rows in order and flag its last \
         row, or add an `episode` column and a `step` column that counts from 0 in each episode"
    )]
    Unordered {
        break_count: u64,
        row_count: u64,
        location: Location,
    },
    #[error(
        "the rows seem to run newest first: the first row ends an episode and the last does not. Sort them oldest \
         first, or add a `step` column"
    )]
    ReversedOrder,
    #[error(
        "the rows are out of order, and their features do not tell which rows share an episode; add an `episode` \
         column"
    )]
    AmbiguousEpisodes,
    #[error(
        "the mean importance ratio is {mean:.4}, not 1, so the behaviour policy never takes some of the target \
         policy's actions, or the probabilities are wrong; log a policy that gives each of those actions a positive \
         probability"
    )]
    LowMeanRatio { mean: f64 },
    #[error(
        "the mean importance ratio is {mean:.4}, and correct probabilities give 1; check that the behaviour and \
         target probabilities are not swapped, and are those of the logged action"
    )]
    HighMeanRatio { mean: f64 },
    #[error(
        "in state `{}` the target policy gives probability {probability:.3} to actions that the behaviour policy \
         never takes; log a policy that gives each of those actions a positive probability",
        excerpt(state)
    )]
    UnsupportedActions { state: String, probability: f64 },
    #[error(
        "{:.1}% of the value rests on actions that the behaviour policy avoids, as in state `{}`, and those may pay \
         more or less than any logged reward; log those actions, or say what range of values is possible",
        100.0 * share, excerpt(state)
    )]
    AvoidedActions { state: String, share: f64 },
    #[error(
        "the state labels are too coarse to be Markov states: the behaviour policy's tabular value contradicts its \
         own return. Use finer labels, or add the behaviour probabilities"
    )]
    CoarseLabels,
    #[error(
        "without behaviour probabilities, nothing can check that action features represent the policy's value, so \
         there is only their fixed point; add the probabilities, or use state labels and a policy table"
    )]
    UncheckedFixedPoint,
    #[error(
        "backward induction over this horizon would exceed the limit on states times steps; ask for a shorter horizon"
    )]
    HorizonTooLong,
    #[error(
        "every reward in the log is 0, so it says nothing of what another policy could reach; log more episodes, or a \
         policy that earns a reward"
    )]
    NoReward,
    #[error(
        "the log gives about {value:.4}, which is outside the given range of values; widen that range, or leave it out"
    )]
    ContradictedRange { value: f64 },
    #[error("one of the two values is missing")]
    MissingOperand,
    #[error("the value overflows")]
    Overflow,

    #[error("{:.2}% of the policy's discounted visits go to states whose features the log's rows do not span", 100.0 * share)]
    UnspannedFeatures { share: f64 },
    #[error("every row has a ratio of 0, or features that are all 0")]
    NoUsableRows,
    #[error(
        "`{}` varies too little beside its size to be told from a constant; subtract its mean",
        excerpt(name)
    )]
    FlatFeature { name: String },
    #[error(
        "the log's equations are singular, so they have no single fixed point; with gamma 1, check that episodes terminate"
    )]
    Singular,
    #[error(
        "the solver did not converge: its relative residual stopped at {residual:.1e}. The rows may be too few to \
         span the features, or gamma too near 1"
    )]
    NotConverged { residual: f64 },

    #[error("too few {units}: {count}, and an interval needs {minimum}")]
    TooFewUnits {
        units: &'static str,
        count: u64,
        minimum: u64,
    },
    #[error(
        "the log is one episode of {row_count} rows, and cutting it into independent blocks needs {}",
        minimum.map_or("gamma below 1, or a horizon".into(), |minimum| format!("{minimum} rows"))
    )]
    ShortTrajectory {
        row_count: u64,
        minimum: Option<u64>,
    },
    #[error("a handful of rows hold nearly all the weight: the effective sample size is {size:.1}")]
    SmallEffectiveSample { size: f64 },
    #[error(
        "the value rests on states or features that have too few rows each, which biases it and hides its \
         error; log more rows, or use fewer states or features"
    )]
    HighLeverage,
    #[error(
        "the log's equations are nearly singular: their least singular value, {value:.1e}, is within the noise, {noise:.1e}"
    )]
    NearlySingular { value: f64, noise: f64 },
    #[error(
        "the sample variance over {count} {units} is 0, which says nothing of outcomes too rare to be in the log"
    )]
    ZeroVariance { units: &'static str, count: u64 },

    #[error("it is a learner's prediction after one pass, not an estimate of the policy's value")]
    OnlinePrediction,
    #[error("an online learner does not estimate it")]
    NotEstimatedOnline,
    #[error("the learner is diverging, and has reached {value:.1e}; use a smaller step size")]
    Diverging { value: f64 },
    #[error(transparent)]
    Learner(gtd_core::Error),
}

impl Reason {
    /// Alternative changes to the options, any one of which may give the missing figure.
    pub fn list_remedies(&self) -> Vec<Remedy> {
        let (horizon, value_range) = (
            Setting::Placeholder("horizon", "H"),
            Setting::Placeholder("value_range", "LOW,HIGH"),
        );
        let settings = match self {
            Self::LargeTail {
                cause: TailCause::Uncovered { .. },
                ..
            } => Vec::new(),
            Self::LargeTail { .. } => vec![horizon],
            Self::UnboundedTail { .. } => vec![horizon, value_range],
            Self::AvoidedActions { .. } => vec![value_range],
            Self::UncheckedFixedPoint => vec![Setting::Choice("estimator", "fixed-point")],
            _ => Vec::new(),
        };
        settings.into_iter().map(|setting| vec![setting]).collect()
    }
}

/// A sign that something is wrong with a log, or with its features. It is serialised as its message.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Warning {
    #[error(
        "the mean ratio is {mean:.3}, far from 1: the probabilities are wrong, or the log does not cover the target \
         policy"
    )]
    SuspectRatios { mean: f64 },
    #[error(
        "the log never takes {count} of the target policy's actions, such as `{}` in `{}` (probability \
         {probability:.2})",
        excerpt(action),
        excerpt(state)
    )]
    UntriedActions {
        count: usize,
        state: String,
        action: String,
        probability: f64,
    },
    #[error(
        "no `state` or `phi_*` column was found, so all states count as one; {} went unread",
        list_names(ignored_columns, ignored_columns.len())
    )]
    NoStateColumn { ignored_columns: Vec<String> },
    #[error(
        "{count} of the rows do not follow from the row before, the first at {location}; each is a gap that starts no episode"
    )]
    Gaps { count: u64, location: Location },
    #[error(
        "rows were joined into episodes by `step` and state, which is valid only if the labels are Markov states"
    )]
    InferredEpisodes,
    #[error(
        "the state labels are too coarse to be Markov states: a tabular value contradicts the doubly robust \
         estimate, which is given instead"
    )]
    CoarseLabels,
    #[error(
        "many state labels have too few rows for a tabular estimate, so the doubly robust one is given instead"
    )]
    SparseLabels,
    #[error("every reward in the log is {reward}, and the value assumes that no other is possible")]
    ConstantReward { reward: f64 },
    #[error(
        "the features approximate the values poorly: the behaviour policy's fixed point, {fixed_point:.4}, \
         contradicts its return, {value:.4}"
    )]
    FixedPointContradictsReturn { fixed_point: f64, value: f64 },
    #[error(
        "the {policy} policy's fixed point, {fixed_point:.4}, is outside the range of possible values, {low:.4} to {high:.4}"
    )]
    FixedPointOutOfRange {
        policy: &'static str,
        fixed_point: f64,
        low: f64,
        high: f64,
    },
    #[error("no row updates the learner's weight of {}, and its prediction may rest on that", list_names(names, *count))]
    UnlearnedWeights { names: Vec<String>, count: usize },
}

/// How many of a user's names a message shows.
pub(crate) const MAX_LISTED_NAMES: usize = 5;

fn list_names(names: &[String], count: usize) -> String {
    let quoted: Vec<_> = names
        .iter()
        .take(MAX_LISTED_NAMES)
        .map(|name| format!("`{}`", excerpt(name)))
        .collect();
    match count - quoted.len() {
        0 => quoted.join(", "),
        remaining_count => format!("{} and {remaining_count} more", quoted.join(", ")),
    }
}

impl Serialize for Reason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Serialize for Warning {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
