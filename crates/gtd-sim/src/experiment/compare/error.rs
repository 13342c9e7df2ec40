//! Why a sweep is rejected.

use gtd_core::ParseAlgorithmError;

use super::label::Label;

/// An invalid [`Compare`](super::Compare) or [`Contender`](super::Contender).
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages document the variants")]
pub enum CompareError {
    #[error("{}, or lstd", ParseAlgorithmError::UnknownName)]
    UnknownAlgorithm,
    #[error(transparent)]
    Parameter(ParseAlgorithmError),
    #[error("{name} needs at least one value")]
    EmptyList { name: &'static str },
    #[error("{name} must be at least 1, got 0")]
    ZeroCount { name: &'static str },
    #[error("{algorithm} is listed twice")]
    DuplicateAlgorithm { algorithm: Label },
    #[error("{algorithm} has no traces, so the values of lambda must include 0")]
    MissingZeroLambda { algorithm: Label },
    #[error("{algorithm} needs trajectories, but sampling is iid")]
    EmphasisOnIid { algorithm: Label },
    #[error("traces (lambda = {lambda}) need trajectories, but sampling is iid")]
    TracesOnIid { lambda: f64 },
    #[error("the initial theta has norm {norm}, which exceeds the radius of theta, {radius}")]
    StartOutsideBall { norm: f64, radius: f64 },
}

impl From<ParseAlgorithmError> for CompareError {
    fn from(error: ParseAlgorithmError) -> Self {
        if error == ParseAlgorithmError::UnknownName {
            Self::UnknownAlgorithm
        } else {
            Self::Parameter(error)
        }
    }
}

/// Text that is not a number or a grid.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages document the variants")]
pub enum NotationError {
    #[error("`{text}` is not a finite number")]
    InvalidNumber { text: String },
    #[error("a range is of powers of one base, as in 2^-10..2^0, or has a step, as in 0..1:0.25")]
    InvalidRange,
    #[error("a range's step must be above 0, got {stride}")]
    InvalidStride { stride: f64 },
}
