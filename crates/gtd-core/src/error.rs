//! The errors of a learner.

use crate::Float;

/// Why a learner rejected a setting or a transition. An error leaves the weights unchanged.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A number is outside its range.
    #[error("{name} must be {expected}, got {value}")]
    OutOfRange {
        /// The parameter's name.
        name: &'static str,
        /// Its value.
        value: f64,
        /// Its valid range.
        expected: &'static str,
    },
    /// A vector has the wrong length.
    #[error("expected {expected} values in {name}, got {found}")]
    WrongLength {
        /// The vector's name.
        name: &'static str,
        /// Its length.
        found: usize,
        /// The required length.
        expected: usize,
    },
    /// An entry of a vector is NaN or infinite.
    #[error("entry {index} of {name} is not finite")]
    NotFinite {
        /// The vector's name.
        name: &'static str,
        /// The entry's index.
        index: usize,
    },
    /// A sparse index is not below the number of features.
    #[error("indices in {name} must be below the feature count {features}, got {index}")]
    IndexOutOfRange {
        /// The vector's name.
        name: &'static str,
        /// The index.
        index: usize,
        /// The number of features.
        features: usize,
    },
    /// A matrix has the wrong number of rows.
    #[error("expected {expected} rows in {name}, got {found}")]
    WrongRowCount {
        /// The matrix's name.
        name: &'static str,
        /// Its number of rows.
        found: usize,
        /// The required number of rows.
        expected: usize,
    },
    /// A CSR row offset is below the previous one, or above the number of indices.
    #[error("entry {position} of row_offsets must be between {minimum} and {maximum}")]
    InvalidRowOffset {
        /// The offset's position.
        position: usize,
        /// The previous offset.
        minimum: usize,
        /// The number of indices.
        maximum: usize,
    },
    /// A coordinate of a state is outside a bounded tile coder's range.
    #[error("entry {index} of state must be between {minimum} and {maximum}, got {value}")]
    StateOutOfRange {
        /// The coordinate's index.
        index: usize,
        /// Its value.
        value: f64,
        /// The start of its range.
        minimum: f64,
        /// The end of its range.
        maximum: f64,
    },
    /// A sparse index is negative, or does not fit in a `usize`.
    #[error("the index at position {position} of {name} is negative or too large")]
    InvalidIndex {
        /// The vector's name.
        name: &'static str,
        /// The index's position among the vector's non-zeros.
        position: usize,
    },
    /// The rule is defined for λ = 0 only.
    #[error("{rule} has no traces, so lambda must be 0")]
    NoTraces {
        /// The rule's name.
        rule: &'static str,
    },
    /// The rule needs π and μ, but the transition has only ρ.
    #[error(
        "{rule} needs the target and behaviour probabilities of each action, got only their ratio rho"
    )]
    MissingProbabilities {
        /// The rule's name.
        rule: &'static str,
    },
    /// The step would overflow the squared norm of the weights or the trace, so it was not taken.
    #[error("the learner diverged after {steps} steps; use a smaller step size, or projection")]
    Diverged {
        /// The number of steps taken.
        steps: u64,
    },
    /// A checkpoint was rejected. `?` converts a `CheckpointError`, which has the details, to this.
    #[error(transparent)]
    Checkpoint(CheckpointErrorKind),
}

/// The variant of a `CheckpointError`, without its heap-allocated details.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CheckpointErrorKind {
    /// The format version is unsupported.
    #[error("the checkpoint has the unsupported format version {0}")]
    Version(u32),
    /// The contents do not match the checksum.
    #[error("the checkpoint is damaged: its contents do not match its checksum")]
    Damaged,
    /// The rule, store, number type or number of features differs.
    #[error(
        "the checkpoint has another rule, store, number type or feature count than this learner"
    )]
    OtherLearner,
    /// The options or the rule's parameter differ.
    #[error("the checkpoint has other options, or another rule parameter, than this learner")]
    OtherOptions,
}

impl Error {
    #[inline(always)]
    pub(crate) fn require_range(
        is_valid: bool,
        name: &'static str,
        value: f64,
        expected: &'static str,
    ) -> Result<(), Self> {
        if is_valid {
            Ok(())
        } else {
            Err(Self::OutOfRange {
                name,
                value,
                expected,
            })
        }
    }

    pub(crate) fn require_non_negative(name: &'static str, value: f64) -> Result<(), Self> {
        Self::require_range(
            value >= 0.0 && value.is_finite(),
            name,
            value,
            "finite and at least 0",
        )
    }

    pub(crate) fn require_positive(name: &'static str, value: f64) -> Result<(), Self> {
        Self::require_range(
            value > 0.0 && value.is_finite(),
            name,
            value,
            "finite and above 0",
        )
    }

    pub(crate) fn require_unit_interval(name: &'static str, value: f64) -> Result<(), Self> {
        Self::require_range((0.0..=1.0).contains(&value), name, value, "between 0 and 1")
    }

    #[inline(always)]
    pub(crate) fn require_length(
        name: &'static str,
        found: usize,
        expected: usize,
    ) -> Result<(), Self> {
        if found == expected {
            Ok(())
        } else {
            Err(Self::WrongLength {
                name,
                found,
                expected,
            })
        }
    }

    pub(crate) fn require_finite<T: Float>(name: &'static str, values: &[T]) -> Result<(), Self> {
        values
            .iter()
            .position(|value| !value.is_finite())
            .map_or(Ok(()), |index| Err(Self::NotFinite { name, index }))
    }
}
