//! What is measured of a log and of its estimates. These plain numbers are all that the decision sees.

use crate::error::Location;
use crate::options::EstimatorChoice;
use crate::range::Interval;
use crate::reason::{Reason, TailCause};
use crate::result::{Estimator, Units};
use crate::uncertainty::Uncertainty;

#[derive(Clone, Debug)]
pub struct Facts {
    pub request: Request,
    pub order: OrderFacts,
    pub sample: SampleFacts,
    /// Each target policy's, and then the behaviour policy's.
    pub policies: Vec<PolicyFacts>,
}

/// What the user has asked for and stated.
#[derive(Clone, Debug)]
pub struct Request {
    pub estimator: EstimatorChoice,
    pub confidence: f64,
    pub has_horizon: bool,
    pub assumes_markov: bool,
    /// Whether the log has the columns that a Markov estimator needs.
    pub allows_markov: bool,
    pub stated_range: Option<Interval>,
}

/// How well the rows form trajectories.
#[derive(Clone, Debug, Default)]
pub struct OrderFacts {
    pub row_count: u64,
    pub start_count: u64,
    pub is_one_trajectory: bool,
    /// The rows that neither start an episode nor follow from the row before.
    pub break_count: u64,
    pub first_break: Option<Location>,
    /// The breaks that could be the starts of episodes.
    pub unmarked_break_count: u64,
    /// The breaks on truncated rows.
    pub truncated_break_count: u64,
    /// The runs of rows that are as long as the run before.
    pub repeated_length_count: u64,
    /// Whether no column checks the order, and the first row has an end flag while the last has none.
    pub has_reversed_flags: bool,
    pub single_row_episode_count: u64,
    /// Whether rows that several episodes could have had were joined by their steps and states.
    pub has_inferred_episodes: bool,
}

#[derive(Clone, Debug)]
pub struct SampleFacts {
    pub units: Units,
    pub unit_count: u64,
    /// How many clusters of equal size the clusters count as, if there are several.
    pub effective_cluster_count: Option<f64>,
    /// The sum of the discounts over the horizon.
    pub effective_horizon: f64,
    /// Whether γ is above 0 and every reward is 0.
    pub has_no_reward: bool,
    pub has_termination: bool,
    pub has_features: bool,
    pub has_action_features: bool,
}

#[derive(Clone, Debug)]
pub struct PolicyFacts {
    pub name: String,
    /// Whether it is the behaviour policy, under any name.
    pub is_on_policy: bool,
    /// `None` for the behaviour policy, and in a log without probabilities.
    pub ratios: Option<RatioFacts>,
    pub doubly_robust: Option<EstimateFacts>,
    /// The estimate that needs the Markov assumption, if the user has made it, or why its solver failed.
    pub markov: Option<Result<EstimateFacts, Reason>>,
    pub fixed_point: Result<EstimateFacts, Reason>,
    /// What any state's value over all steps can be.
    pub fixed_point_range: Interval,
}

/// A target policy's one-step importance ratios.
#[derive(Clone, Debug, Default)]
pub struct RatioFacts {
    pub row_count: f64,
    pub mean: f64,
    pub standard_error: f64,
    pub is_constant: bool,
    pub effective_sample_size: f64,
    /// The most probability that it gives to actions which the behaviour policy cannot take, and where, if known.
    pub impossible_probability: f64,
    pub impossible_state: Option<String>,
    /// The share of the discounted weight on actions that the log lacks.
    pub missing_share: f64,
    /// The generalised Pareto shape of the largest, and the largest over the tenth. Both are 0 if few are distinct.
    pub tail_shape: f64,
    pub tail_spread: f64,
}

#[derive(Clone, Debug)]
pub struct EstimateFacts {
    pub estimator: Estimator,
    pub uncertainty: Uncertainty,
    /// The tail's share and its main cause. `None` for an estimator that has no tail.
    pub tail: Option<(f64, TailCause)>,
    /// The generalised Pareto shape of the units' largest effects, if the ratios have one too.
    pub effect_shape: Option<f64>,
    /// These two are `None` for the doubly robust estimate, which solves nothing that it relies on.
    pub leverage: Option<LeverageFacts>,
    pub solver: Option<SolverFacts>,
    pub markov: Option<MarkovFacts>,
}

/// How far rows decide the estimates from which their own residuals come.
#[derive(Clone, Copy, Debug)]
pub struct LeverageFacts {
    pub hidden_variance_share: f64,
    pub bias_in_standard_errors: f64,
}

#[derive(Clone, Debug)]
pub enum SolverFacts {
    Fitted {
        imbalance: f64,
    },
    Tabular {
        avoided_actions: Option<AvoidedActions>,
    },
    Linear {
        /// The share of the discounted visits that leaves the span of the log's features.
        unspanned_share: f64,
        least_singular_value: Option<SingularValue>,
    },
}

/// Actions that a state with many rows never takes, in a log without behaviour probabilities.
#[derive(Clone, Debug)]
pub struct AvoidedActions {
    pub share: f64,
    /// The state in which most of that share arises.
    pub state: String,
}

#[derive(Clone, Copy, Debug)]
pub struct SingularValue {
    pub value: f64,
    pub standard_error: f64,
}

/// Evidence against the Markov assumption.
#[derive(Clone, Copy, Debug)]
pub enum MarkovFacts {
    /// Of labels, in standard errors.
    Scores { history: f64, trace_gap: f64 },
    /// Of numeric columns.
    Fitted(FittedFacts),
}

#[derive(Clone, Copy, Debug)]
pub struct FittedFacts {
    /// ‖φ₀ − Aᵀβ‖.
    pub imbalance: f64,
    pub history: HistoryFacts,
    /// How far the value moves without traces.
    pub trace_gap: f64,
    pub gap_standard_error: f64,
    /// The range of the values over the sizes of the basis, with traces or without.
    pub spread: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct HistoryFacts {
    /// The largest share of an outcome's variance that earlier rows explain beyond the present one.
    pub share: f64,
    /// The share that as many unrelated regressors explain on average.
    pub chance_share: f64,
}
