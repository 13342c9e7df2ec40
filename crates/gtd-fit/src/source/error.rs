//! Why a file, a directory or a table in memory cannot be read as a log.

use gtd_table::excerpt;

/// Why a file, a directory or a table in memory cannot be read as a log.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum SourceError {
    #[error("the file is damaged, or is not {format}: {detail}")]
    Damaged {
        format: &'static str,
        detail: String,
    },
    #[error(
        "this build cannot read {format}; build or install it with the cargo feature `{feature}`, which is on by default"
    )]
    FormatDisabled {
        format: &'static str,
        feature: &'static str,
    },
    #[error("Parquet cannot be read from a pipe or through gzip; give the path of the file itself")]
    ParquetStream,
    #[error("the directory has no Parquet, CSV or JSON Lines file")]
    EmptyDirectory,
    #[error(
        "the column `{}` is not in the directory's first part; every part must have the same columns",
        excerpt(name)
    )]
    UnexpectedColumn { name: String },
    #[error(
        "line {line}: the flag `{}` is absent from the first lines; write it on every line",
        excerpt(name)
    )]
    LateFlag { line: u64, name: String },
    #[error("expected {expected} values in `{}`, got {actual}", excerpt(name))]
    ColumnLength {
        name: String,
        expected: usize,
        actual: usize,
    },
}
