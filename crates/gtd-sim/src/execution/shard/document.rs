//! The file format of a shard.

use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::error::{Mismatch, ShardError};
use super::id::Shard;
use crate::{Error, limits};

/// It changes whenever a run's samples, or the fields of a request or a part, do.
///
/// Format 1 has no `partition`, and format 2 has no `decay` in a sweep.
pub(super) const FORMAT: u32 = 3;

/// Nodes of the job's tree, each with its result.
pub(super) type Parts = Vec<(Range<u64>, Box<RawValue>)>;

#[derive(Serialize, Deserialize)]
pub(super) struct Document {
    pub format: u32,
    pub version: String,
    pub simd: String,
    pub shard: Shard,
    pub request: Box<RawValue>,
    pub partition: Option<StoredPartition>,
    pub parts: Parts,
    pub checksum: u32,
}

/// The division of the whole job into units.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredPartition {
    pub unit_count: u64,
    pub units: Box<RawValue>,
}

/// What the shards of one job have in common. Long fields are represented by their CRC-32.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct JobSignature {
    version: String,
    format: u32,
    simd: String,
    request: u32,
    pub shard_count: u64,
    partition: Option<(u64, u32)>,
}

pub(super) fn serialize_raw(value: &impl Serialize) -> Result<Box<RawValue>, ShardError> {
    serde_json::value::to_raw_value(value).map_err(ShardError::Unserializable)
}

impl Document {
    pub fn compute_checksum(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(self.shard.to_string().as_bytes());
        hasher.update(self.request.get().as_bytes());
        if let Some(StoredPartition { unit_count, units }) = &self.partition {
            hasher.update(format!("{unit_count}{}", units.get()).as_bytes());
        }
        for (node, part) in &self.parts {
            hasher.update(format!("{}..{}", node.start, node.end).as_bytes());
            hasher.update(part.get().as_bytes());
        }
        hasher.finalize()
    }

    /// An error names `path`.
    pub fn read_file(path: &Path) -> Result<Self, Error> {
        let text = crate::problem::read_text(path, limits::JSON_BYTES);
        text.and_then(|text| Ok(Self::parse_text(&text)?))
            .map_err(|error| error.in_file(path))
    }

    fn parse_text(text: &str) -> Result<Self, ShardError> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let Header { format } = serde_json::from_str(text).map_err(ShardError::Malformed)?;
        if !(1..=FORMAT).contains(&format) {
            return Err(ShardError::UnsupportedFormat {
                format,
                max_format: FORMAT,
            });
        }
        let document: Self = serde_json::from_str(text).map_err(ShardError::Malformed)?;
        if document.checksum == document.compute_checksum() {
            Ok(document)
        } else {
            Err(ShardError::ChecksumMismatch)
        }
    }

    /// A lower bound on the job's unit count, which is exact in some shard of the job.
    pub fn bound_unit_count(&self) -> u64 {
        match &self.partition {
            Some(partition) => partition.unit_count,
            None => self.parts.last().map_or(0, |(node, _)| node.end),
        }
    }

    pub fn compute_signature(&self) -> JobSignature {
        let hash = |value: &RawValue| crc32fast::hash(value.get().as_bytes());
        JobSignature {
            version: self.version.clone(),
            format: self.format,
            simd: self.simd.clone(),
            request: hash(&self.request),
            shard_count: self.shard.count,
            partition: self
                .partition
                .as_ref()
                .map(|partition| (partition.unit_count, hash(&partition.units))),
        }
    }
}

impl JobSignature {
    pub fn find_mismatch(&self, expected: &Self) -> Option<Mismatch> {
        Some(if self.version != expected.version {
            Mismatch::Version {
                found: self.version.clone(),
                expected: expected.version.clone(),
            }
        } else if self.format != expected.format {
            Mismatch::Format {
                found: self.format,
                expected: expected.format,
            }
        } else if self.simd != expected.simd {
            Mismatch::SimdPath {
                found: self.simd.clone(),
                expected: expected.simd.clone(),
            }
        } else if self.request != expected.request {
            Mismatch::Request
        } else if self.shard_count != expected.shard_count {
            Mismatch::ShardCount {
                found: self.shard_count,
                expected: expected.shard_count,
            }
        } else if self.partition != expected.partition {
            Mismatch::Partition
        } else {
            return None;
        })
    }
}
