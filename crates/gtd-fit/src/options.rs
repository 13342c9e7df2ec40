//! What to estimate, and how to read the log.

use std::str::FromStr;
use std::sync::Arc;

use gtd_core::Algorithm;
use gtd_table::normalise;

use crate::basis::Basis;
use crate::error::Error;
use crate::limits::{MAX_CANDIDATES, MAX_MAGNITUDE};
use crate::policy::Policy;
use crate::policy_function::PolicyFunction;

/// What to estimate, and how to read the log.
#[derive(Clone, Debug)]
pub struct Options {
    /// The discount, in [0, 1].
    pub gamma: f64,
    /// The intervals' level.
    pub confidence: f64,
    /// Where the importance ratios come from.
    pub ratios: Ratios,
    /// Pairs of a standard column name and the log's own name for it. Both may end in `*` to map a prefix. An empty
    /// second name leaves the first unread, which may then be any header.
    pub columns: Vec<(String, String)>,
    /// States that the state columns hold the whole state: given them and the action, the reward and the next state
    /// depend on nothing earlier. It allows estimators that need no product of importance ratios.
    pub markov: bool,
    /// States that the rows are one trajectory that never ends.
    pub continuing: bool,
    /// What [`Fit::target`](crate::Fit::target) holds.
    pub estimator: EstimatorChoice,
    /// Asks for the return of this many first steps.
    pub horizon: Option<u64>,
    /// The least and the largest value that any state can have. By default the log's rewards give it.
    pub value_range: Option<[f64; 2]>,
    /// Expands the numeric columns.
    pub basis: Option<Basis>,
    /// How an episode ends when its last row has no flag.
    pub episode_end: Option<EpisodeEnd>,
    /// Gives a learner's prediction after one pass, in place of an estimate.
    pub online: Option<Online>,
}

/// Where the importance ratios come from.
#[derive(Clone, Debug)]
pub enum Ratios {
    /// The log's `rho`, or its `target_prob` over its `behaviour_prob`. Its `target_action`, `target_action_*` or
    /// `target_probs_*` may describe the target policy instead.
    Columns,
    /// They are all 1: the log comes from the target policy itself.
    OnPolicy,
    /// Each of these policies' probabilities, over the log's `behaviour_prob`.
    Candidates(Vec<Candidate>),
}

/// A target policy.
#[derive(Clone, Debug)]
#[allow(
    clippy::large_enum_variant,
    reason = "there are few candidates, and they are never copied in bulk"
)]
pub enum Candidate {
    /// The header of the column that holds its probability of each logged action.
    Column(String),
    /// The header of the column that holds its action in each row's state. For continuous actions it is the prefix of
    /// columns that pair with `action_*`.
    ActionColumn(String),
    /// A function of the `phi` columns.
    Function {
        /// What the result calls it.
        name: String,
        /// Its actions, or their probabilities.
        function: Arc<dyn PolicyFunction>,
    },
    /// A table over the log's `state` and `action`. With these alone, the log needs no behaviour probabilities.
    Table {
        /// What the result calls it.
        name: String,
        /// Its probabilities.
        policy: Policy,
    },
}

/// Which estimator gives the value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EstimatorChoice {
    /// Doubly robust or, with [`Options::markov`], whichever estimate passes its checks with the narrower interval.
    #[default]
    Auto,
    /// Doubly robust, even with [`Options::markov`].
    DoublyRobust,
    /// The features' linear TD fixed point, which need not be the policy's value.
    FixedPoint,
}

/// How an episode ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EpisodeEnd {
    /// A true end: nothing is earned afterwards.
    Terminated,
    /// A time limit: the value continues.
    Truncated,
}

/// A learner to stream a log through, with no projection or averaging.
#[derive(Clone, Debug)]
pub struct Online {
    /// The rule.
    pub algorithm: Algorithm,
    /// θ's step size.
    pub alpha: f64,
    /// y's step size over θ's.
    pub eta: f64,
    /// The trace decay.
    pub lambda: f64,
    /// θ₁, in the order of [`Fit::features`](crate::Fit::features). Zero by default.
    pub initial_theta: Option<Vec<f64>>,
}

impl Online {
    /// This rule and step size, with η = 1 and λ = 0, from θ = 0.
    pub fn new(algorithm: Algorithm, alpha: f64) -> Self {
        Self {
            algorithm,
            alpha,
            eta: 1.0,
            lambda: 0.0,
            initial_theta: None,
        }
    }

    pub(crate) fn get_learner_options(&self) -> gtd_core::Options {
        gtd_core::Options::new(self.alpha)
            .y_step(self.alpha * self.eta)
            .lambda(self.lambda)
    }
}

fn make_option_error(name: &'static str, value: impl ToString, expected: &'static str) -> Error {
    Error::InvalidOption {
        name,
        value: value.to_string(),
        expected,
    }
}

impl Options {
    /// The default level of the intervals.
    pub const DEFAULT_CONFIDENCE: f64 = 0.95;

    /// This discount, 95% intervals, and the ratios and the column names as the log has them.
    pub fn new(gamma: f64) -> Self {
        Self {
            gamma,
            confidence: Self::DEFAULT_CONFIDENCE,
            ratios: Ratios::Columns,
            columns: Vec::new(),
            markov: false,
            continuing: false,
            estimator: EstimatorChoice::Auto,
            horizon: None,
            value_range: None,
            basis: None,
            episode_end: None,
            online: None,
        }
    }

    /// Refuses a value that is out of range, and options that contradict each other.
    pub fn check(&self) -> Result<(), Error> {
        if !(0.0..=1.0).contains(&self.gamma) {
            return Err(make_option_error("gamma", self.gamma, "between 0 and 1"));
        }
        if !(self.confidence > 0.0 && self.confidence < 1.0) {
            return Err(make_option_error(
                "confidence",
                self.confidence,
                "between 0 and 1, as in 0.95",
            ));
        }
        if self.horizon == Some(0) {
            return Err(make_option_error("horizon", 0, "at least 1"));
        }
        if let Some([low, high]) = self.value_range
            && !(-MAX_MAGNITUDE <= low && low <= high && high <= MAX_MAGNITUDE)
        {
            return Err(make_option_error(
                "the value range",
                format!("{low} to {high}"),
                "finite, lower end first",
            ));
        }
        if let Ratios::Candidates(candidates) = &self.ratios {
            match candidates.len() {
                0 => return Err(Error::MissingRatios),
                1..=MAX_CANDIDATES => {}
                _ => {
                    return Err(Error::TooLarge {
                        name: "candidate policies",
                        maximum: MAX_CANDIDATES,
                    });
                }
            }
        }
        if let Some(online) = &self.online {
            online.get_learner_options().check(&online.algorithm)?;
        }
        let (is_online, has_horizon) = (self.online.is_some(), self.horizon.is_some());
        let conflicts = [
            (
                self.continuing && self.episode_end.is_some(),
                "a continuing trajectory",
                "a kind of episode end",
            ),
            (
                has_horizon && self.estimator == EstimatorChoice::FixedPoint,
                "the fixed-point estimator",
                "a horizon",
            ),
            (is_online && has_horizon, "an online learner", "a horizon"),
            (
                is_online && self.estimator != EstimatorChoice::Auto,
                "an online learner",
                "a choice of estimator",
            ),
            (
                is_online && self.get_candidates().len() > 1,
                "an online learner",
                "several candidate policies",
            ),
        ];
        let conflict = conflicts.into_iter().find(|&(is_present, ..)| is_present);
        conflict.map_or(Ok(()), |(_, first, second)| {
            Err(Error::ConflictingOptions { first, second })
        })
    }

    pub(crate) fn get_candidates(&self) -> &[Candidate] {
        if let Ratios::Candidates(candidates) = &self.ratios {
            candidates
        } else {
            &[]
        }
    }
}

impl Candidate {
    /// Its header, or its name.
    pub fn get_name(&self) -> &str {
        let (Self::Column(name)
        | Self::ActionColumn(name)
        | Self::Function { name, .. }
        | Self::Table { name, .. }) = self;
        name
    }
}

impl FromStr for EstimatorChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match normalise(text).replace('_', "-").as_str() {
            "auto" => Ok(Self::Auto),
            "doubly-robust" => Ok(Self::DoublyRobust),
            "fixed-point" => Ok(Self::FixedPoint),
            _ => Err(make_option_error(
                "estimator",
                format!("`{text}`"),
                "auto, doubly-robust or fixed-point",
            )),
        }
    }
}

impl FromStr for EpisodeEnd {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match normalise(text).as_str() {
            "terminated" => Ok(Self::Terminated),
            "truncated" => Ok(Self::Truncated),
            _ => Err(make_option_error(
                "the episode end",
                format!("`{text}`"),
                "terminated or truncated",
            )),
        }
    }
}
