//! Finding the shards of one job in a directory.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::document::Document;
use super::error::ShardError;
use super::id::Shard;
use crate::Error;

/// An error names at most this many missing shards.
const MAX_LISTED_FILES: usize = 20;

/// Every shard of one job.
pub(super) struct ShardSet {
    /// By index.
    pub paths: Vec<PathBuf>,
    pub unit_count: u64,
}

fn get_file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// Checks every visible `.json` file that is named `shard-*` or is a valid shard. Other files are ignored.
pub(super) fn scan_shard_directory(directory: &Path) -> Result<ShardSet, Error> {
    let entries = std::fs::read_dir(directory)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(|error| Error::Io(error).in_file(directory))?;
    paths.retain(|path| {
        !get_file_name(path).starts_with('.') && get_file_name(path).ends_with(".json")
    });
    paths.sort();

    let (mut by_signature, mut unit_count) = (BTreeMap::<_, Vec<_>>::new(), 0);
    for path in paths {
        match Document::read_file(&path) {
            Ok(document) => {
                unit_count = document.bound_unit_count().max(unit_count);
                by_signature
                    .entry(document.compute_signature())
                    .or_default()
                    .push((path, document.shard.index));
            }
            Err(error) if get_file_name(&path).starts_with("shard-") => return Err(error),
            Err(_) => {}
        }
    }
    // The majority defines the job, so that the error names the shard that differs even if it sorts first.
    let majority = by_signature
        .iter()
        .max_by_key(|(_, shards)| (shards.len(), Reverse(&shards[0].0)));
    let (expected, shards) =
        majority.ok_or_else(|| Error::from(ShardError::EmptyDirectory).in_file(directory))?;
    for (signature, others) in &by_signature {
        if let Some(mismatch) = signature.find_mismatch(expected) {
            let reference = Some(get_file_name(&shards[0].0));
            return Err(Error::from(ShardError::Incompatible {
                mismatch,
                reference,
            })
            .in_file(&others[0].0));
        }
    }

    let (count, mut by_index) = (expected.shard_count, BTreeMap::new());
    for (path, index) in shards {
        if let Some(other) = by_index.insert(*index, path.clone()) {
            let error = ShardError::Duplicate {
                index: *index,
                count,
                other_file: get_file_name(&other),
            };
            return Err(Error::from(error).in_file(path));
        }
    }
    let missing: Vec<_> = (0..count)
        .filter(|index| !by_index.contains_key(index))
        .collect();
    if !missing.is_empty() {
        let files = missing
            .iter()
            .take(MAX_LISTED_FILES)
            .map(|&index| Shard { index, count }.get_file_name())
            .collect();
        return Err(Error::from(ShardError::Missing {
            missing_count: missing.len(),
            count,
            files,
        })
        .in_file(directory));
    }
    Ok(ShardSet {
        paths: by_index.into_values().collect(),
        unit_count,
    })
}
