//! Running one shard and writing its file.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::{Serialize, Serializer};
use tempfile::NamedTempFile;

use super::document::{Document, FORMAT, StoredPartition, serialize_raw};
use super::error::ShardError;
use super::id::Shard;
use super::request::Request;
use crate::execution::job::{self, Job, split_node};
use crate::{Error, Progress};

/// The result of [`Request::write_shard`].
#[derive(Clone, Debug, Serialize)]
pub struct WrittenShard {
    /// The shard.
    pub shard: Shard,
    /// Its file.
    #[serde(serialize_with = "serialize_path")]
    pub file: PathBuf,
    /// Whether the file was already complete, so that nothing was run.
    pub skipped: bool,
}

fn serialize_path<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

impl Request {
    /// Runs one shard and writes its file in `directory` atomically, creating the directory if necessary.
    ///
    /// A complete file is kept and a corrupt one is replaced. One from other work is an error.
    pub fn write_shard(
        &self,
        shard: Shard,
        directory: &Path,
        progress: &dyn Progress,
    ) -> Result<WrittenShard, Error> {
        match self {
            Self::Verify(verify) => {
                self.write_job(&verify.plan(progress)?, shard, directory, progress)
            }
            Self::Compare(compare) => {
                self.write_job(&compare.build_plan()?, shard, directory, progress)
            }
        }
    }

    fn write_job(
        &self,
        job: &impl Job,
        shard: Shard,
        directory: &Path,
        progress: &dyn Progress,
    ) -> Result<WrittenShard, Error> {
        let (file, unit_count) = (directory.join(shard.get_file_name()), job.count_units());
        let mut document = Document {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            simd: self.get_simd_path().name().to_owned(),
            shard,
            request: serialize_raw(self)?,
            partition: Some(StoredPartition {
                unit_count,
                units: serialize_raw(&job.describe_partition())?,
            }),
            parts: Vec::new(),
            checksum: 0,
        };
        if is_already_written(&document, &file)? {
            return Ok(WrittenShard {
                shard,
                file,
                skipped: true,
            });
        }
        let wrap_error = |cause| ShardError::Write {
            path: file.clone(),
            cause,
        };
        // An unwritable directory must fail before the work, not after it.
        fs::create_dir_all(directory)
            .and_then(|()| create_temporary_file(directory))
            .map_err(wrap_error)?;

        let units = shard.select_units(unit_count);
        job::announce_updates(job, units.clone(), progress);
        let run_node = |node: Range<u64>| {
            Ok((
                node.clone(),
                serialize_raw(&job::run_node(job, node, progress)?)?,
            ))
        };
        document.parts = list_covering_nodes(0..unit_count, &units)
            .into_par_iter()
            .map(run_node)
            .collect::<Result<_, Error>>()?;
        document.checksum = document.compute_checksum();
        write_atomically(&document, directory, &file).map_err(wrap_error)?;
        Ok(WrittenShard {
            shard,
            file,
            skipped: false,
        })
    }
}

fn is_already_written(expected: &Document, file: &Path) -> Result<bool, Error> {
    if file.is_dir() {
        Err(ShardError::Write {
            path: file.to_owned(),
            cause: io::ErrorKind::IsADirectory.into(),
        })?;
    }
    match Document::read_file(file) {
        Ok(found) => match found
            .compute_signature()
            .find_mismatch(&expected.compute_signature())
        {
            Some(mismatch) => Err(Error::from(ShardError::Incompatible {
                mismatch,
                reference: None,
            })
            .in_file(file)),
            None => Ok(found.shard == expected.shard),
        },
        // A later release wrote it, so it is not corrupt.
        Err(Error::InFile { cause, .. })
            if matches!(*cause, Error::Shard(ShardError::UnsupportedFormat { .. })) =>
        {
            Err(cause.in_file(file))
        }
        Err(_) => Ok(false),
    }
}

/// The largest nodes below `node` that lie within `units`.
fn list_covering_nodes(node: Range<u64>, units: &Range<u64>) -> Vec<Range<u64>> {
    if node.end <= units.start || units.end <= node.start || units.is_empty() {
        Vec::new()
    } else if units.start <= node.start && node.end <= units.end {
        vec![node]
    } else {
        split_node(&node)
            .into_iter()
            .flat_map(|child| list_covering_nodes(child, units))
            .collect()
    }
}

/// A hidden file, which merging ignores, with the default permissions of a new file.
fn create_temporary_file(directory: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new()
        .prefix(".gtd-")
        .suffix(".tmp")
        .make_in(directory, |path| File::create_new(path))
}

fn write_atomically(document: &Document, directory: &Path, file: &Path) -> io::Result<()> {
    let mut writer = BufWriter::new(create_temporary_file(directory)?);
    serde_json::to_writer(&mut writer, document)?;
    writer.flush()?;
    let temporary_file = writer.into_inner()?;
    temporary_file.as_file().sync_all()?;
    temporary_file.persist(file)?;
    Ok(())
}
