use std::path::{Path, PathBuf};

use gtd_bounds::Reason;

use crate::execution::progress::Cancelled;
use crate::execution::shard::error::ShardError;
use crate::experiment::compare::error::{CompareError, NotationError};
use crate::model::error::ModelError;
use crate::problem::error::ProblemError;
use crate::request_error::RequestError;
use crate::sampling::error::SamplingError;
use crate::sampling::logging_error::LoggingError;

/// Why a problem, a request or a shard was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A problem, its file or its name is invalid.
    #[error(transparent)]
    Problem(#[from] ProblemError),
    /// The exact model cannot be computed accurately.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// The options of a log are invalid.
    #[error(transparent)]
    Logging(#[from] LoggingError),
    /// The options of a verification or of a bound are inconsistent.
    #[error(transparent)]
    Request(#[from] RequestError),
    /// A number is out of range, or the requested bound does not exist.
    #[error(transparent)]
    Bound(#[from] Reason),
    /// A sweep is invalid.
    #[error(transparent)]
    Compare(#[from] CompareError),
    /// The text of a grid is invalid.
    #[error(transparent)]
    Notation(#[from] NotationError),
    /// The problem does not allow the requested sampling.
    #[error(transparent)]
    Sampling(#[from] SamplingError),
    /// A shard is invalid, or cannot be written.
    #[error(transparent)]
    Shard(#[from] ShardError),
    /// A size is past one of the [`limits`](crate::limits).
    #[error("too many {name}: {count}, and the limit is {maximum}")]
    TooLarge {
        /// What was counted.
        name: &'static str,
        /// How many there are.
        count: u128,
        /// How many are accepted.
        maximum: u64,
    },
    /// [`Progress::is_cancelled`](crate::Progress::is_cancelled) was true.
    #[error("cancelled")]
    Cancelled,
    /// Reading failed.
    #[error("{0}")]
    Io(std::io::Error),
    /// A CSV of transitions is invalid.
    #[error(transparent)]
    Table(#[from] gtd_table::Error),
    /// A learner's settings are invalid.
    #[error(transparent)]
    Learner(#[from] gtd_core::Error),
    /// Another error, in this file.
    #[error("{}: {cause}", path.display())]
    InFile {
        /// The file.
        path: PathBuf,
        /// The error.
        cause: Box<Error>,
    },
}

impl From<Cancelled> for Error {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}

impl Error {
    /// Separates the reason why a bound does not exist from the errors, which include an input out of range.
    pub(crate) fn split_reason<T>(result: Result<T, Self>) -> Result<Result<T, Reason>, Self> {
        match result {
            Err(Self::Bound(reason)) if !matches!(reason, Reason::OutOfRange { .. }) => {
                Ok(Err(reason))
            }
            other => other.map(Ok),
        }
    }

    pub(crate) fn in_file(self, path: &Path) -> Self {
        Self::InFile {
            path: path.to_owned(),
            cause: Box::new(self),
        }
    }
}
