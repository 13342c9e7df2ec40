//! The parts of a directory, and the columns that their paths supply.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::error::SourceError;
use super::projection::ConstantColumn;
use crate::error::Error;

/// A table format whose transaction log, and not the directory listing, says which files hold its rows.
struct TableFormat {
    name: &'static str,
    log_directory: &'static str,
}

const TABLE_FORMATS: [TableFormat; 2] = [
    TableFormat {
        name: "Delta Lake",
        log_directory: "_delta_log",
    },
    TableFormat {
        name: "Hudi",
        log_directory: ".hoodie",
    },
];

fn check_table_format(directory: &Path) -> Result<(), Error> {
    let has_log = |format: &&TableFormat| directory.join(format.log_directory).is_dir();
    match TABLE_FORMATS.iter().find(has_log) {
        Some(format) => Err(SourceError::TransactionalTable {
            format: format.name,
        }
        .into()),
        None => Ok(()),
    }
}

/// The column that a directory name such as `action=go%20left` supplies.
fn parse_partition(directory: &Path) -> Option<ConstantColumn> {
    let directory_name = directory.file_name()?.to_string_lossy();
    let (name, text) = directory_name.split_once('=')?;
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some(ConstantColumn {
        name: decode(name),
        text: decode(text),
    })
}

/// Spark and pyarrow keep their own files under such names. A partition's column may start with `_` too.
fn is_hidden(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('.') || name.starts_with('_') && !name.contains('=')
}

fn append_parts(directory: &Path, parts: &mut Vec<PathBuf>) -> Result<(), Error> {
    check_table_format(directory)?;
    let mut paths = Vec::new();
    for entry in std::fs::read_dir(directory).map_err(Error::Io)? {
        paths.push(entry.map_err(Error::Io)?.path());
    }
    alphanumeric_sort::sort_path_slice(&mut paths);
    for path in paths.into_iter().filter(|path| !is_hidden(path)) {
        if path.is_dir() {
            append_parts(&path, parts)?;
        } else {
            parts.push(path);
        }
    }
    Ok(())
}

/// Every file under `root` that is not hidden, in natural order: `part-2` precedes `part-10`.
pub(super) fn list_parts(root: &Path) -> Result<Vec<PathBuf>, Error> {
    // `root` may be one partition of a table, whose transaction log is further up.
    let absolute_root = root.canonicalize().map_err(Error::Io)?;
    let is_table_root = |directory: &&Path| parse_partition(directory).is_none();
    if let Some(table_root) = absolute_root.ancestors().find(is_table_root) {
        check_table_format(table_root)?;
    }
    let mut parts = Vec::new();
    append_parts(root, &mut parts)?;
    Ok(parts)
}

/// The columns that the directories between `root` and `part` supply.
pub(super) fn list_partition_columns(root: &Path, part: &Path) -> Vec<ConstantColumn> {
    let directories = part.parent().and_then(|path| path.strip_prefix(root).ok());
    let names = directories.into_iter().flatten();
    names
        .filter_map(|name| parse_partition(name.as_ref()))
        .collect()
}
