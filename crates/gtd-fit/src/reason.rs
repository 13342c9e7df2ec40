//! Why a figure is missing, and what looks wrong in a log.

use gtd_table::excerpt;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::error::Location;
use crate::setting::{Remedy, Setting};
use crate::thresholds::MAX_FITTED_DIMENSION;

/// Where the discounted weight of a tail comes from.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum TailCause {
    #[error(
        "past step {step}, where the importance weights degenerate: the policies differ so much that too few \
         episodes hold them. Log more episodes or a policy nearer to the target, or ask for a shorter horizon or a \
         smaller gamma"
    )]
    DegenerateWeights { step: u64 },
    #[error(
        "past step {step}, where the importance weights have lost {:.0}% of their mean: many episodes are from a \
         policy too far from the target, as in a log of a training run. Use only the episodes of policies near the \
         target, or ask for a shorter horizon or a smaller gamma",
        100.0 * share
    )]
    LostWeight { step: u64, share: f64 },
    #[error(
        "past the ends of truncated episodes. Log longer episodes, or ask for the return over a horizon no longer \
         than theirs"
    )]
    Truncation,
    #[error(
        "on actions of the policy that the log lacks. Log more rows, or a policy that takes those actions more often"
    )]
    MissingActions,
    #[error(
        "in states where the log lacks its actions or their next states{}: {}. Log those states and actions",
        if *is_undiscounted { ", or from which it never terminates" } else { "" }, list_names(states, *state_count)
    )]
    Uncovered {
        states: Vec<String>,
        state_count: usize,
        is_undiscounted: bool,
    },
}

/// What the Markov assumption asserts, for a message that suggests it.
const MARKOV_STATEMENT: &str = "the state columns hold the whole state, so that the reward and the next state depend only on \
    them and the action";

fn suggest_markov(is_suggested: &bool) -> String {
    if *is_suggested {
        format!(". The Markov assumption may also give a value, if {MARKOV_STATEMENT}")
    } else {
        String::new()
    }
}

/// Why a value or an interval is missing. It is serialised as its message, beside its [code](Self::get_code).
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Reason {
    #[error("{:.1}% of the discounted weight lies {cause}{}", 100.0 * share, suggest_markov(suggests_markov))]
    LargeTail {
        share: f64,
        cause: TailCause,
        suggests_markov: bool,
    },
    #[error(
        "nothing bounds the value of {:.2}% of the discounted weight, which lies {cause}{}",
        100.0 * share, suggest_markov(suggests_markov)
    )]
    UnboundedTail {
        share: f64,
        cause: TailCause,
        suggests_markov: bool,
    },
    #[error(
        "the rows are not trajectories, so the start states are unknown: {break_count} of {row_count} rows do not \
         follow from the row before, the first at {location}. Keep each episode's rows in order and flag its last \
         row, or add an `episode` column and a `step` column that counts from the same number in each episode. \
         Leave a `step`, `cluster` or `valid` column unread if it means something else"
    )]
    Unordered {
        break_count: u64,
        row_count: u64,
        location: Location,
    },
    #[error(
        "the rows are not trajectories, so the start states are unknown: {break_count} rows seem to start episodes \
         that nothing marks, the first at {location}. Flag each episode's last row, or add an `episode` column; a \
         `step` column must count from the same number in each episode, or be left unread"
    )]
    UnmarkedEpisodes {
        break_count: u64,
        location: Location,
    },
    #[error(
        "the rows are not trajectories: {count} truncated rows do not follow from the row before, as if `truncated` \
         were set one row late. Set it on each episode's last row"
    )]
    LateFlags { count: u64 },
    #[error(
        "the rows seem to run newest first: the first row ends an episode and the last does not. Sort them oldest \
         first, or add a `step` column"
    )]
    ReversedOrder,
    #[error(
        "the rows are out of order, and their steps and states do not tell which rows share an episode. Add an \
         `episode` column. Any choice will do under the Markov assumption: that {MARKOV_STATEMENT}"
    )]
    AmbiguousEpisodes,
    #[error(
        "the mean importance ratio is {mean:.4}, and about {:.1}% of the discounted weight is on actions that the log \
         lacks. Either the behaviour policy never takes some of the target policy's actions, or it takes them too \
         rarely for a log of this size; check the probabilities, and log more of those actions",
        100.0 * share
    )]
    LowMeanRatio { mean: f64, share: f64 },
    #[error(
        "the mean importance ratio is {mean:.4}, so the target policy almost never takes a logged action. Ratios \
         cannot evaluate a deterministic policy over continuous actions; give its actions in \
         `target_action_*` columns, in place of its probabilities, and make the Markov assumption"
    )]
    NoOverlap { mean: f64 },
    #[error(
        "the mean importance ratio is {mean:.4}, and correct probabilities give 1; check that the behaviour and \
         target probabilities are not swapped, and are those of the logged action"
    )]
    HighMeanRatio { mean: f64 },
    #[error(
        "{} the target policy gives probability {probability:.3} to actions that the behaviour policy never takes; \
         log a policy that gives each of those actions a positive probability",
        state.as_ref().map_or("in some rows".into(), |state| format!("in state `{}`", excerpt(state)))
    )]
    UnsupportedActions {
        state: Option<String>,
        probability: f64,
    },
    #[error(
        "the importance weights have so heavy a tail that the log cannot show their variance: the Pareto shape of \
         the largest effects is {shape:.2}. Log a policy that explores as widely as the target does"
    )]
    HeavyTails { shape: f64 },
    #[error(
        "{:.1}% of the value rests on actions that the behaviour policy avoids, as in state `{}`, and those may pay \
         more or less than any logged reward; log those actions, or say what range of values is possible",
        100.0 * share, excerpt(state)
    )]
    AvoidedActions { state: String, share: f64 },
    #[error(
        "the state columns do not hold the whole state: earlier rows predict a row's reward or next state beyond its \
         own state. Add what is missing to the state, such as the step or the last action. \
         Irrelevant or very skewed numeric columns can also cause this"
    )]
    History,
    #[error(
        "the state columns do not hold the whole state: the value changes when eligibility traces carry rewards back \
         over several steps. Add what is missing to the state, such as the step or the last action"
    )]
    TraceGap,
    #[error(
        "the state columns do not hold the whole state: a value that assumes so contradicts the doubly robust \
         estimate, which does not. Add what is missing to the state, such as the step or the last action"
    )]
    Disagreement,
    #[error(
        "there are no importance ratios: the log has no behaviour probabilities, or the target's continuous actions \
         have no density. Add those, or make the Markov assumption: that {MARKOV_STATEMENT}, \
         and that the behaviour policy acted on nothing else"
    )]
    MissingProbabilities,
    #[error(
        "the target policy goes where the log did not: no weighting of the rows reproduces its states and actions, \
         and the imbalance is {imbalance:.2}. Log a policy nearer to the target, or ask for a shorter horizon or a \
         smaller gamma"
    )]
    Imbalance { imbalance: f64 },
    #[error(
        "the fitted estimate needs {minimum} rows for these columns and actions, and the log has {count} that it can use"
    )]
    TooFewRows { count: u64, minimum: u64 },
    #[error(
        "the fitted estimate cannot resolve {count} numeric columns; keep those that the rewards, the transitions and \
         the policies depend on, at most {MAX_FITTED_DIMENSION}"
    )]
    TooManyColumns { count: usize },
    #[error(
        "the fitted estimate has too few features for {action_count} actions and {label_count} state labels beside the \
         numeric columns; add the behaviour probabilities, or leave `state` or the numeric columns unread"
    )]
    TooManyCategories {
        label_count: usize,
        action_count: usize,
    },
    #[error(
        "a fitted value is given only with its interval, and the log has too few independent units for one"
    )]
    UncheckedApproximation,
    #[error(
        "a logged continuous action is constant or a linear function of the other columns, and the target's differs from it; log a policy that adds noise to every action"
    )]
    UnvariedActions,
    #[error("the features' fixed point for this policy needs importance ratios")]
    FixedPointNeedsRatios,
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
        "every reward in the log is 0, which does not bound what another policy could reach. Log more episodes or a \
         policy that earns a reward, or state the range of values{}",
        suggest_markov(suggests_markov)
    )]
    NoReward { suggests_markov: bool },
    #[error(
        "the log gives about {value:.4}, which is outside the range of possible values; state a wider range"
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
    #[error(
        "a few clusters hold most of the rows, so that all count as only {count:.1} of equal size; log more large ones, or cap each one's rows"
    )]
    UnequalClusters { count: f64 },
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
        "the sample variance over {count} {units} is 0, which does not bound outcomes too rare to be in the log"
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
    /// A name that stays the same from release to release. It is also the code of the check that gives this reason.
    pub fn get_code(&self) -> &'static str {
        match self {
            Self::LargeTail { .. } => "large_tail",
            Self::UnboundedTail { .. } => "unbounded_tail",
            Self::Unordered { .. } => "row_order",
            Self::UnmarkedEpisodes { .. } => "unmarked_episodes",
            Self::LateFlags { .. } => "late_flags",
            Self::ReversedOrder => "reversed_order",
            Self::AmbiguousEpisodes => "ambiguous_episodes",
            Self::LowMeanRatio { .. } => "missing_actions",
            Self::NoOverlap { .. } => "no_overlap",
            Self::HighMeanRatio { .. } => "high_mean_ratio",
            Self::UnsupportedActions { .. } => "unsupported_actions",
            Self::HeavyTails { .. } => "heavy_tails",
            Self::AvoidedActions { .. } => "avoided_actions",
            Self::Imbalance { .. } => "imbalance",
            Self::TooFewRows { .. } => "too_few_rows",
            Self::TooManyColumns { .. } => "too_many_columns",
            Self::TooManyCategories { .. } => "too_many_categories",
            Self::UncheckedApproximation => "unchecked_approximation",
            Self::UnvariedActions => "unvaried_actions",
            Self::FixedPointNeedsRatios => "fixed_point_needs_ratios",
            Self::UnequalClusters { .. } => "unequal_clusters",
            Self::History => "history",
            Self::TraceGap => "trace_gap",
            Self::Disagreement => "disagreement",
            Self::MissingProbabilities => "missing_probabilities",
            Self::UncheckedFixedPoint => "unchecked_fixed_point",
            Self::HorizonTooLong => "horizon_too_long",
            Self::NoReward { .. } => "no_reward",
            Self::ContradictedRange { .. } => "outside_range",
            Self::MissingOperand => "missing_operand",
            Self::Overflow => "overflow",
            Self::UnspannedFeatures { .. } => "unspanned_features",
            Self::NoUsableRows => "no_usable_rows",
            Self::FlatFeature { .. } => "flat_feature",
            Self::Singular => "singular",
            Self::NotConverged { .. } => "not_converged",
            Self::TooFewUnits { .. } => "too_few_units",
            Self::ShortTrajectory { .. } => "short_trajectory",
            Self::SmallEffectiveSample { .. } => "small_effective_sample",
            Self::HighLeverage => "high_leverage",
            Self::NearlySingular { .. } => "nearly_singular",
            Self::ZeroVariance { .. } => "zero_variance",
            Self::OnlinePrediction => "online_prediction",
            Self::NotEstimatedOnline => "not_estimated_online",
            Self::Diverging { .. } => "diverging",
            Self::Learner(_) => "learner_error",
        }
    }

    /// Alternative changes to the options, any one of which may give the missing figure.
    pub fn list_remedies(&self) -> Vec<Remedy> {
        let horizon = Setting::Placeholder("horizon", "H");
        let value_range = Setting::Placeholder("value_range", "LOW,HIGH");
        let mut settings = match self {
            Self::LargeTail {
                cause: TailCause::Uncovered { .. } | TailCause::MissingActions,
                ..
            } => Vec::new(),
            Self::LargeTail { .. } | Self::Imbalance { .. } => vec![horizon],
            Self::UnboundedTail { .. } => vec![horizon, value_range],
            Self::AvoidedActions { .. } | Self::NoReward { .. } => vec![value_range],
            Self::UncheckedFixedPoint => vec![Setting::Choice("estimator", "fixed-point")],
            _ => Vec::new(),
        };
        if let Self::LargeTail {
            suggests_markov: true,
            ..
        }
        | Self::UnboundedTail {
            suggests_markov: true,
            ..
        }
        | Self::NoReward {
            suggests_markov: true,
        }
        | Self::AmbiguousEpisodes
        | Self::MissingProbabilities = self
        {
            settings.push(Setting::Switch("markov"));
        }
        settings.into_iter().map(|setting| vec![setting]).collect()
    }
}

/// Writes `reason` and `reason_code`, into the object that has a reason.
pub(crate) fn serialize_with_code<S: Serializer>(
    reason: &Option<Reason>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let mut entries = serializer.serialize_map(Some(2))?;
    entries.serialize_entry("reason", reason)?;
    entries.serialize_entry("reason_code", &reason.as_ref().map(Reason::get_code))?;
    entries.end()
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
        "no `state` or `phi_*` column was found, so no estimate uses the state{}",
        list_unread(ignored_columns)
    )]
    NoStateColumn { ignored_columns: Vec<String> },
    #[error(
        "{count} of the rows do not follow from the row before, the first at {location}; each is a gap that starts no episode"
    )]
    Gaps { count: u64, location: Location },
    #[error(
        "rows were joined into episodes by `step` and state, which the Markov assumption allows but which hides any evidence against it"
    )]
    InferredEpisodes,
    #[error("the doubly robust estimate is given in place of the Markov one, because {reason}")]
    NoMarkovEstimate { reason: Reason },
    #[error(
        "the features approximate the values poorly: the behaviour policy's fixed point, {fixed_point:.4}, \
         contradicts its return, {value:.4}"
    )]
    FixedPointContradictsReturn { fixed_point: f64, value: f64 },
    #[error(
        "the fixed point of the policy `{}`, {fixed_point:.4}, is outside the range of possible values, {low:.4} to {high:.4}",
        excerpt(policy)
    )]
    FixedPointOutOfRange {
        policy: String,
        fixed_point: f64,
        low: f64,
        high: f64,
    },
    #[error("no row updates the learner's weight of {}, and its prediction may rest on that", list_names(names, *count))]
    UnlearnedWeights { names: Vec<String>, count: usize },
}

/// How many of a user's names a message shows.
pub(crate) const MAX_LISTED_NAMES: usize = 5;

/// A clause that names unread columns, if there are any.
pub(crate) fn list_unread(headers: &[String]) -> String {
    match headers.len() {
        0 => String::new(),
        count => format!("; {} went unread", list_names(headers, count)),
    }
}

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
