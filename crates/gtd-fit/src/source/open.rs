//! Choosing a source by a file's first bytes.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use super::block::Source;
use super::csv::Csv;
use super::directory::Directory;
use super::error::SourceError;
use super::roles::ColumnRoles;
use crate::error::Error;
use crate::options::Options;

type BoxedSource<'a> = Box<dyn Source<'a> + 'a>;
type BoxedReader<'a> = Box<dyn Read + Send + 'a>;

/// Opens a log in CSV or JSON Lines, either of which may be gzipped, in Parquet, or as a directory of such parts.
/// The content decides the format, not the name.
pub fn open_path<'a>(path: &Path, options: &'a Options) -> Result<BoxedSource<'a>, Error> {
    if path.is_dir() {
        return Ok(Box::new(Directory::open(
            path,
            &ColumnRoles::new(options),
            Box::new(|part| open_path(part, options)),
        )?));
    }
    let file = File::open(path).map_err(Error::Io)?;
    open_reader(Box::new(file), path.is_file().then_some(path), options)
}

/// Opens a log in CSV or JSON Lines, either of which may be gzipped.
pub fn open_stream<'a>(
    reader: impl Read + Send + 'a,
    options: &Options,
) -> Result<BoxedSource<'a>, Error> {
    open_reader(Box::new(reader), None, options)
}

/// `path` is that of `reader`, if it is a regular file.
fn open_reader<'a>(
    mut reader: BoxedReader<'a>,
    path: Option<&Path>,
    options: &Options,
) -> Result<BoxedSource<'a>, Error> {
    let mut prefix = Vec::new();
    reader
        .by_ref()
        .take(64)
        .read_to_end(&mut prefix)
        .map_err(Error::Io)?;
    let reader = Cursor::new(prefix.clone()).chain(reader);
    let make_unsupported = |format| Error::Source(SourceError::UnsupportedFormat { format });
    if let Some(format) = identify_unsupported_format(&prefix) {
        return Err(make_unsupported(format));
    }
    let text = prefix
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(&prefix);
    match text.trim_ascii_start() {
        [b'P', b'A', b'R', b'1', next, ..] if !next.is_ascii_graphic() => {
            open_parquet(path.ok_or(SourceError::ParquetStream)?, options)
        }
        [0x1f, 0x8b, ..] => cfg_select! {
            feature = "gzip" => open_reader(Box::new(super::gzip::Gzip::new(reader)), None, options),
            _ => Err(Error::Source(SourceError::FormatDisabled { format: "gzip", feature: "gzip" })),
        },
        [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => {
            Err(make_unsupported("one JSON array"))
        }
        [b'{', b'\n' | b'\r', ..] => Err(make_unsupported("indented JSON")),
        [b'{', ..] => cfg_select! {
            feature = "json-lines" => Ok(Box::new(super::json_lines::JsonLines::new(reader, ColumnRoles::new(options))?)),
            _ => Err(Error::Source(SourceError::FormatDisabled { format: "JSON Lines", feature: "json-lines" })),
        },
        _ => Ok(Box::new(Csv::new(reader, options)?)),
    }
}

/// The format whose signature starts `prefix`, if it is one that logs come in and that no source reads.
fn identify_unsupported_format(prefix: &[u8]) -> Option<&'static str> {
    Some(match prefix {
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => "compressed with bzip2",
        [0xfd, b'7', b'z', b'X', b'Z', ..] => "compressed with xz",
        [0x28, 0xb5, 0x2f, 0xfd, ..] => "compressed with zstd",
        [0x04, 0x22, 0x4d, 0x18, ..] => "compressed with lz4",
        [b'P', b'K', 3, 4, ..] => "a zip archive, such as a workbook or an .npz file",
        [b'P', b'A', b'R', b'E', next, ..] if !next.is_ascii_graphic() => "encrypted Parquet",
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..] => {
            "Arrow IPC (Feather)"
        }
        [b'O', b'b', b'j', 1, ..] => "Avro",
        [0x89, b'H', b'D', b'F', ..] => "HDF5",
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => "a numpy array",
        [0x80, 2..=5, ..] => "a Python pickle",
        _ => return None,
    })
}

fn open_parquet<'a>(_path: &Path, _options: &Options) -> Result<BoxedSource<'a>, Error> {
    cfg_select! {
        feature = "parquet" => Ok(Box::new(super::parquet::Parquet::open(_path, &ColumnRoles::new(_options))?)),
        _ => Err(Error::Source(SourceError::FormatDisabled { format: "Parquet", feature: "parquet" })),
    }
}
