//! Why a shard is rejected.

/// An invalid shard, or an invalid set of shards. [`Error::InFile`](crate::Error::InFile) names the path.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages document the variants")]
pub enum ShardError {
    #[error("expected a shard as I/N, such as 0/8")]
    InvalidSyntax,
    #[error("shard {index}/{count} does not exist: in I/N, I counts from 0 and is below N")]
    IndexOutOfRange { index: u64, count: u64 },
    #[error("the request cannot be stored in a shard: {0}")]
    Unserializable(serde_json::Error),
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        path: std::path::PathBuf,
        cause: std::io::Error,
    },
    #[error("the shard is truncated or corrupt ({0}); delete it and run it again")]
    Malformed(serde_json::Error),
    #[error("the shard is corrupt (its checksum does not match); delete it and run it again")]
    ChecksumMismatch,
    #[error(
        "the shard has format version {format}, but this release reads versions 1 to {max_format}"
    )]
    UnsupportedFormat { format: u32, max_format: u32 },
    #[error("the shard's request is invalid: {0}")]
    InvalidRequest(serde_json::Error),
    /// `reference` is the file name of the shard that it was compared with, or `None` for the current request.
    #[error("the shard does not match {}: {mismatch}", reference.as_deref().unwrap_or("this run"))]
    Incompatible {
        mismatch: Mismatch,
        reference: Option<String>,
    },
    #[error("shard {index}/{count} is duplicated: {other_file} holds it too")]
    Duplicate {
        index: u64,
        count: u64,
        other_file: String,
    },
    /// `files` names the first few.
    #[error("{missing_count} of {count} shards missing: {}", files.join(", "))]
    Missing {
        missing_count: usize,
        count: u64,
        files: Vec<String>,
    },
    #[error("there are no shards in it")]
    EmptyDirectory,
    #[error("the shards' results do not cover their request")]
    IncompleteResults,
}

/// How a shard differs from the others.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages document the variants")]
pub enum Mismatch {
    #[error("it comes from version {found}, not {expected}")]
    Version { found: String, expected: String },
    #[error("it has format version {found}, not {expected}")]
    Format { found: u32, expected: u32 },
    #[error("it comes from the SIMD path {found}, not {expected}")]
    SimdPath { found: String, expected: String },
    #[error("it has other settings or another problem")]
    Request,
    #[error("it comes from a split into {found}, not {expected}")]
    ShardCount { found: u64, expected: u64 },
    #[error("it has another partition of the work")]
    Partition,
}
