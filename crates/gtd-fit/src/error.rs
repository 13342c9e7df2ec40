//! Why a log or an option is refused.

use std::path::PathBuf;

use gtd_table::{CellFault, excerpt};

use crate::limits::MAX_BASIS_FEATURES;
use crate::setting::{Remedy, Setting};
use crate::source::SourceError;

/// Where a row is in its source, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Location {
    /// A line of a text file.
    #[error("line {0}")]
    Line(u64),
    /// A row of the whole log.
    #[error("row {0}")]
    Row(u64),
}

/// Why a log or an option is refused. [`list_remedies`](Self::list_remedies) gives the options that would help.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(transparent)]
    Table(#[from] gtd_table::Error),
    #[error("{0}")]
    Io(std::io::Error),
    #[error("{}: {error}", path.display())]
    InFile { path: PathBuf, error: Box<Error> },
    #[error(transparent)]
    Source(#[from] SourceError),
    #[error("{location}, column `{}`: {fault}", excerpt(column))]
    Cell {
        location: Location,
        column: String,
        fault: CellFault,
    },

    #[error("{name} is {value}, but must be {expected}")]
    InvalidOption {
        name: &'static str,
        value: String,
        expected: &'static str,
    },
    #[error("{first} cannot be combined with {second}")]
    ConflictingOptions {
        first: &'static str,
        second: &'static str,
    },
    #[error("too many {name}: the limit is {maximum}")]
    TooLarge { name: &'static str, maximum: usize },
    #[error("the basis expands {column_count} columns to {} features, and the limit is {MAX_BASIS_FEATURES}; use a lower order or fewer columns", format_count(*feature_count))]
    BasisTooLarge {
        column_count: usize,
        feature_count: f64,
    },
    #[error(
        "a basis expands numeric columns, and the log has no `phi_*` column; map the observations to them"
    )]
    BasisWithoutFeatures,

    #[error(
        "`{}` is mapped twice, but a column can have only one meaning",
        excerpt(header)
    )]
    MappedTwice { header: String },
    #[error("`{}` is not a column that can be mapped; those are {}", excerpt(name), known_names.join(", "))]
    UnknownColumnName {
        name: String,
        known_names: Vec<&'static str>,
    },
    #[error(
        "no column's name matches `{}`; a `*` can only come last",
        excerpt(pattern)
    )]
    UnmatchedPattern { pattern: String },
    #[error(
        "there is a column `{}`, but no `{}`",
        excerpt(present),
        excerpt(absent)
    )]
    UnpairedColumn { present: String, absent: String },
    #[error(
        "the column `{}` seems to be of the next state; name those columns `next_phi_*`",
        excerpt(header)
    )]
    MisnamedNextFeature { header: String },
    #[error(
        "the column `{}` seems to label the episodes, but is not mapped to `episode`",
        excerpt(header)
    )]
    UnmappedEpisode { header: String },
    #[error(
        "the column `{}` seems to mark episode boundaries; a flag on each episode's last row must be mapped to \
         `terminated` (a true end), `truncated` (a time limit) or, beside one of those, `done` (either)",
        excerpt(header)
    )]
    UnmappedEndFlag {
        header: String,
        remedies: Vec<Remedy>,
    },
    #[error(
        "every row that is truncated is also set in `{}`, so that column seems to include the time limits; map it to \
         `done` in place of `terminated` or, if those rows are true ends, leave `truncated` unread",
        excerpt(header)
    )]
    TerminatedIncludesTruncated { header: String },
    #[error(
        "{episode_count} episodes end with no `terminated` or `truncated` flag, so a true end cannot be told from a \
         time limit; add or map those columns, or say how every episode ends"
    )]
    UnmarkedEnds { episode_count: u64 },
    #[error(
        "the log has no `rho` column, nor both `behaviour_prob` and `target_prob`; give the target policy as a table, \
         or say that the log is on-policy"
    )]
    MissingRatios,
    #[error(
        "{purpose} needs the behaviour policy's probabilities, and the log has no `behaviour_prob` column"
    )]
    MissingBehaviourProbabilities { purpose: &'static str },

    #[error("the log has a header, but no rows")]
    NoRows,
    #[error("no row has a next state; add next-state columns or `terminated`, or set gamma to 0")]
    NoNextStates,
    #[error(
        "no row has `step` 0, which marks an episode's start; count the steps from 0, or leave that column unread"
    )]
    NoStarts,
    #[error(
        "{location}: this row's episode goes on after its end; keep each episode's rows in order, under a label of \
         its own, or add a `step` column"
    )]
    RowAfterEnd { location: Location },
    #[error(
        "{location}: this row's episode already has a row with `step` {step}; give each episode a label of its own"
    )]
    RepeatedStep { location: Location, step: u64 },

    #[error("the policy has a header, but no rows")]
    EmptyPolicy,
    #[error("the probabilities of state `{}` sum to {}, not 1", excerpt(state), (sum * 1e9).round() / 1e9)]
    PolicySum { state: String, sum: f64 },

    #[error(transparent)]
    Learner(#[from] gtd_core::Error),
    #[error("cannot keep the log's rows in the temporary directory (set TMPDIR to another): {0}")]
    Spool(std::io::Error),
    #[error("cancelled")]
    Cancelled,
}

fn format_count(count: f64) -> String {
    if count < 1e6 {
        count.to_string()
    } else {
        format!("{count:.1e}")
    }
}

impl Error {
    /// Alternative changes to the options, any one of which may resolve the error.
    pub fn list_remedies(&self) -> Vec<Remedy> {
        let settings = match self.get_root_cause() {
            Self::UnmappedEndFlag { remedies, .. } => return remedies.clone(),
            Self::Table(gtd_table::Error::MissingColumn { name, .. }) if name == "reward" => {
                vec![Setting::map_column(name, "HEADER")]
            }
            Self::BasisWithoutFeatures => vec![Setting::map_column("phi_*", "obs_*")],
            Self::UnmappedEpisode { header } => vec![Setting::map_column("episode", header)],
            Self::TerminatedIncludesTruncated { header } => {
                vec![
                    Setting::map_column("done", header),
                    Setting::map_column("truncated", ""),
                ]
            }
            Self::UnmarkedEnds { .. } => vec![
                Setting::map_column("terminated", "HEADER"),
                Setting::Choice("episode_end", "terminated"),
                Setting::Choice("episode_end", "truncated"),
            ],
            Self::MissingRatios => vec![
                Setting::Placeholder("target_policy", "FILE"),
                Setting::Switch("on_policy"),
            ],
            Self::NoStarts => vec![Setting::map_column("step", "")],
            _ => Vec::new(),
        };
        settings.into_iter().map(|setting| vec![setting]).collect()
    }

    /// The error without the path of the part that it is in.
    pub fn get_root_cause(&self) -> &Self {
        if let Self::InFile { error, .. } = self {
            error.get_root_cause()
        } else {
            self
        }
    }

    /// This error, as one of the file at `path`.
    pub fn in_file(self, path: impl Into<PathBuf>) -> Self {
        Self::InFile {
            path: path.into(),
            error: Box::new(self),
        }
    }
}
