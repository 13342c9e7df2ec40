//! Why a log or an option is refused.

use std::path::PathBuf;

use gtd_table::{CellFault, excerpt};

use crate::limits::MAX_BASIS_FEATURES;
use crate::policy_function::PolicyFunctionError;
use crate::reason::list_unread;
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
        "the unread column `{}` seems to mark episode boundaries or padding{}. Map it to `terminated` (1 at a true \
         end), `continues` (0 at a true end, and not at a time limit), `truncated` (1 at a time limit), `done` (1 at either, beside one of \
         those), `episode_start` (1 on a first row) or `valid` (0 on padding), inverting it first if none fits. If it is \
         none of these, map its header to nothing",
        excerpt(header),
        list_readings(readings)
    )]
    UnreadFlag {
        header: String,
        readings: Vec<FlagReading>,
        remedies: Vec<Remedy>,
    },
    #[error("the unread column `{}` {meaning}", excerpt(header))]
    UnreadColumn {
        header: String,
        meaning: ProbableMeaning,
        remedies: Vec<Remedy>,
    },
    #[error(
        "the column `{}` ends episodes, but does not say whether each is a true end (`terminated`) or a time limit \
         (`truncated`)",
        excerpt(header)
    )]
    AmbiguousDone {
        header: String,
        remedies: Vec<Remedy>,
    },
    #[error(
        "every row that is truncated also terminates by `{}`, so that column seems to include the time limits; {} \
         or, if those rows are true ends, leave `truncated` unread",
        excerpt(header),
        if *is_inverse { "set it to 1 at a time limit" } else { "map it to `done` in place of `terminated`" }
    )]
    TerminatedIncludesTruncated { header: String, is_inverse: bool },
    #[error(
        "nothing shows where the log's episodes end: it has no `terminated`, `truncated`, `continues`, `episode`, \
         `episode_start` or next-state column, nor a `step` that restarts{}. Add or map one, or say that the rows are one trajectory that \
         never ends",
        list_unread(unread_headers)
    )]
    NoEpisodes { unread_headers: Vec<String> },
    #[error(
        "the episode end says how known episodes end, but no column marks any; add or map `episode`, `episode_start`, \
         `step` or an end flag"
    )]
    NoEpisodesToEnd,
    #[error(
        "the log is said to be one trajectory that never ends, but its columns show {}; leave that statement out",
        if *episode_count > 1 { format!("{episode_count} episodes") } else { "a termination".into() }
    )]
    NotContinuing { episode_count: u64 },
    #[error(
        "the episodes seem padded to {length} rows, but nothing ends those that fill all {length}; add a `truncated`, \
         `episode` or `step` column"
    )]
    UnmarkedFullEpisodes { length: u64 },
    #[error(
        "a `count` column says how many identical rows each stands for, which needs gamma 0 and no online learner; \
         repeat the rows or, if it means something else, leave it unread"
    )]
    UnusableCount,
    #[error(
        "{episode_count} episodes end with no `terminated` or `truncated` flag, so a true end cannot be told from a \
         time limit; say how every episode ends, or add or map those columns"
    )]
    UnmarkedEnds { episode_count: u64 },
    #[error(
        "the log has no `rho` column, nor both `behaviour_prob` and `target_prob`; give the target policy as a table or its actions as `target_action`, \
         or say that the log is on-policy"
    )]
    MissingRatios,
    #[error(
        "{purpose} needs the behaviour policy's probabilities, and the log has no `behaviour_prob` column"
    )]
    MissingBehaviourProbabilities { purpose: &'static str },

    #[error("the log has a header, but no rows")]
    NoRows,
    #[error("every row is padding: its `valid` or its `count` is 0")]
    OnlyPadding,
    #[error("no row has a next state; add next-state columns or `terminated`, or set gamma to 0")]
    NoNextStates,
    #[error(
        "{location}: this row's episode goes on after its end; keep each episode's rows in order, under a label of \
         its own, or add a `step` column"
    )]
    RowAfterEnd { location: Location },
    #[error(
        "{location}: this row's episode already has a row with `step` {step}; give each episode a label of its own"
    )]
    RepeatedStep { location: Location, step: f64 },

    #[error(
        "the candidates must all be over the same actions: discrete ones, or the same `action_*` columns. A candidate \
         over continuous actions is an action column or a function"
    )]
    MixedActions,
    #[error(
        "the log and the target policies have over {maximum} distinct actions; a continuous action belongs in `action_*` columns"
    )]
    TooManyActions {
        maximum: usize,
        has_target_column: bool,
    },
    #[error(
        "a policy that is a function, or whose actions are continuous, needs numeric observations in `phi_*` columns, and the log has none that are used"
    )]
    FunctionWithoutFeatures,
    #[error("the policy `{}` failed: {source}", excerpt(name))]
    PolicyFunction {
        name: String,
        source: PolicyFunctionError,
    },
    #[error("the policy `{}` returned {cause}", excerpt(name))]
    PolicyOutput { name: String, cause: String },
    #[error("a policy returned another number of values for each observation than it did before")]
    UnevenPolicyOutput,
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

/// The episodes that an unread column would give under one standard name.
#[derive(Clone, Debug, PartialEq)]
pub struct FlagReading {
    /// The standard name in backticks, or the words for any end flag.
    pub name: String,
    /// The number of episodes.
    pub episode_count: u64,
    /// Their mean number of rows.
    pub mean_length: f64,
}

/// What an unread column seems to hold.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum ProbableMeaning {
    #[error(
        "seems to give each row a discount of its own, from {low:.3} to {high:.3}, and only one gamma for all rows is \
         supported. Leaving it unread gives the value at that gamma, which is another quantity"
    )]
    VariableDiscount { low: f64, high: f64 },
    #[error(
        "seems to say how many identical rows each stands for; map it, or leave it unread if it does not"
    )]
    Count,
    #[error(
        "has {label_count} values that repeat, as users do. Rows that share one may depend on each other, which would \
         make the interval too narrow; map it, or leave it unread if they are independent"
    )]
    Cluster { label_count: u64 },
    #[error(
        "seems to label {label_count} episodes with a mean length of {:.1} rows",
        *row_count as f64 / *label_count as f64
    )]
    Episode { label_count: u64, row_count: u64 },
    #[error(
        "seems to give each row's position in its episode, and the rows are not in its order; map it, or sort by it"
    )]
    Position,
}

fn list_readings(readings: &[FlagReading]) -> String {
    let describe = |FlagReading {
                        name,
                        episode_count,
                        mean_length,
                    }: &FlagReading| {
        format!(
            "as {name} it gives {episode_count} episodes with a mean length of {mean_length:.1} rows"
        )
    };
    let descriptions: Vec<_> = readings.iter().map(describe).collect();
    if readings.is_empty() {
        String::new()
    } else {
        format!(": {}", descriptions.join(", and "))
    }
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
            Self::UnreadFlag { remedies, .. }
            | Self::UnreadColumn { remedies, .. }
            | Self::AmbiguousDone { remedies, .. } => {
                return remedies.clone();
            }
            Self::Table(gtd_table::Error::MissingColumn { name, .. }) if name == "reward" => {
                vec![Setting::map_column(name, "HEADER")]
            }
            Self::TooManyActions {
                has_target_column, ..
            } => {
                let mut remedy = vec![Setting::map_column("action_0", "action")];
                remedy.extend(
                    has_target_column
                        .then(|| Setting::map_column("target_action_0", "target_action")),
                );
                return vec![remedy];
            }
            Self::BasisWithoutFeatures | Self::FunctionWithoutFeatures => {
                vec![Setting::map_column("phi_*", "obs_*")]
            }
            Self::UnmappedEpisode { header } => vec![Setting::map_column("episode", header)],
            Self::TerminatedIncludesTruncated {
                header,
                is_inverse: false,
            } => {
                vec![
                    Setting::map_column("done", header),
                    Setting::map_column("truncated", ""),
                ]
            }
            Self::UnmarkedEnds { .. } => {
                vec![
                    Setting::Choice("episode_end", "terminated"),
                    Setting::Choice("episode_end", "truncated"),
                ]
            }
            Self::NoEpisodes { unread_headers } if unread_headers.is_empty() => {
                vec![Setting::Switch("continuing")]
            }
            Self::NoEpisodes { .. } => vec![
                Setting::map_column("episode", "HEADER"),
                Setting::Switch("continuing"),
            ],
            Self::UnusableCount => vec![Setting::map_column("count", "")],
            Self::MissingRatios => vec![
                Setting::Placeholder("target_policy", "FILE"),
                Setting::Switch("on_policy"),
            ],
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
