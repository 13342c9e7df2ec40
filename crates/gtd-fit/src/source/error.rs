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
    #[error(
        "the file is {format}, which is not supported; convert it to CSV or JSON Lines, plain or gzipped, or to Parquet"
    )]
    UnsupportedFormat { format: &'static str },
    #[error(
        "the file uses a Parquet feature that is not supported; write it again with the default settings: {detail}"
    )]
    UnsupportedParquet { detail: String },
    #[error("the Arrow stream cannot be read: {detail}")]
    ArrowStream { detail: String },
    #[error(
        "the directory belongs to a {format} table, whose files may hold deleted rows; read the table with its own \
         library, and write the rows to Parquet"
    )]
    TransactionalTable { format: &'static str },
    #[error(
        "pandas stored the index `{}` as a range of {index_length} values, but the table has {row_count} rows; call \
         `reset_index()` on the frame before converting or writing it",
        excerpt(name)
    )]
    StaleRangeIndex {
        name: String,
        index_length: u64,
        row_count: u64,
    },
    #[error("the directory has no Parquet, CSV or JSON Lines file with rows")]
    EmptyDirectory,
    #[error(
        "the column `{}` is not in the directory's first part; every part must have the same columns, and \
         a file that is not a part must be moved or have a name that starts with `_`",
        excerpt(name)
    )]
    UnexpectedColumn { name: String },
    #[error(
        "line {line}: the key `{}` is absent from the first lines; write it on every line",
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
