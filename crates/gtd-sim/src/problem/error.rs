//! Why a problem is invalid.

/// The model takes fourth powers of products of a problem's numbers, which must not overflow.
pub(super) const MAX_MAGNITUDE: f64 = 1e30;

/// An invalid problem, problem file or built-in name.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message defines its fields")]
pub enum ProblemError {
    #[error("{name}: no such file, and no such built-in problem ({known_names})")]
    NotFound { name: String, known_names: String },
    #[error("`{item}` is not KEY=NUMBER with a key among {known_keys}")]
    UnknownParameter { item: String, known_keys: String },
    #[error("{name} is {value}, but must be {expected}")]
    ParameterOutOfRange {
        name: &'static str,
        value: f64,
        expected: &'static str,
    },
    #[error("the file is not UTF-8 text; save it as UTF-8")]
    NotUtf8,
    /// `message` is the JSON or TOML parser's, with the field and position.
    #[error("{message}")]
    Syntax { message: String },
    #[error(
        "unknown column `{name}`; extra columns are ignored only if none is missing, and `{missing}` is"
    )]
    UnknownColumn { name: String, missing: &'static str },
    #[error("{field} needs one row for each state, with at least one number")]
    EmptyField { field: &'static str },
    #[error("expected {expected} rows in `{field}`, one for each row of `behaviour`, got {actual}")]
    RowCount {
        field: &'static str,
        expected: usize,
        actual: usize,
    },
    #[error("expected {expected} values in `{field}`, one for each {item}, got {actual}")]
    Length {
        field: String,
        item: &'static str,
        expected: usize,
        actual: usize,
    },
    #[error("transitions[{transition}]: {field} is {index}, but must be below {count}")]
    IndexOutOfRange {
        transition: usize,
        field: &'static str,
        index: u32,
        count: usize,
    },
    #[error("{field} is {value:e}, but must be finite and within ±{MAX_MAGNITUDE:e}")]
    NumberOutOfRange { field: String, value: f64 },
    #[error("{distribution} has the negative probability {probability}")]
    NegativeProbability {
        distribution: Distribution,
        probability: f64,
    },
    #[error("{distribution} has probabilities that sum to {}, not 1", (.sum * 1e9).round() / 1e9)]
    ProbabilitySum {
        distribution: Distribution,
        sum: f64,
    },
    #[error("estimated_rho[{state}][{action}] is {ratio}, but must be at least 0")]
    NegativeRatio {
        state: usize,
        action: usize,
        ratio: f64,
    },

    #[error("state {state}: action {action} can be taken, but has no transitions")]
    MissingTransitions { state: usize, action: usize },
    #[error(
        "state {state}: the target policy takes action {action}, which the behaviour policy never takes"
    )]
    UncoveredAction { state: usize, action: usize },
    #[error(
        "gamma is 1, but from state {state} the target policy may never terminate; lower gamma, or mark the last \
         transitions as terminated"
    )]
    UndefinedValue { state: usize },
}

/// One of a problem's probability distributions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "named as the fields of a problem file")]
pub enum Distribution {
    #[error("start")]
    Start,
    #[error("state_weights")]
    StateWeights,
    #[error("state {state}: the behaviour policy")]
    Behaviour { state: usize },
    #[error("state {state}: the target policy")]
    Target { state: usize },
    #[error("state {state}: action {action}, in its transitions,")]
    Transitions { state: usize, action: usize },
}
