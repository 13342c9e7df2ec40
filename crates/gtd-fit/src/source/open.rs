//! Choosing a source by a file's first bytes.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use super::block::Source;
use super::csv::Csv;
use super::directory::Directory;
use super::error::SourceError;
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
    match prefix
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(&prefix)
        .trim_ascii_start()
    {
        [b'P', b'A', b'R', b'1', next, ..] if !next.is_ascii_graphic() => {
            open_parquet(path.ok_or(Error::Source(SourceError::ParquetStream))?)
        }
        [0x1f, 0x8b, ..] => cfg_select! {
            feature = "gzip" => open_reader(Box::new(Gzip(flate2::read::MultiGzDecoder::new(reader))), None, options),
            _ => Err(Error::Source(SourceError::FormatDisabled { format: "gzip", feature: "gzip" })),
        },
        [b'{', ..] | [b'[', b'{' | b'\n' | b'\r', ..] => cfg_select! {
            feature = "json-lines" => Ok(Box::new(super::json_lines::JsonLines::new(reader)?)),
            _ => Err(Error::Source(SourceError::FormatDisabled { format: "JSON Lines", feature: "json-lines" })),
        },
        _ => Ok(Box::new(Csv::new(reader, options)?)),
    }
}

fn open_parquet<'a>(_path: &Path) -> Result<BoxedSource<'a>, Error> {
    cfg_select! {
        feature = "parquet" => Ok(Box::new(super::parquet::Parquet::open(_path)?)),
        _ => Err(Error::Source(SourceError::FormatDisabled { format: "Parquet", feature: "parquet" })),
    }
}

/// A decoder whose errors name the format.
#[cfg(feature = "gzip")]
struct Gzip<R>(flate2::read::MultiGzDecoder<R>);

#[cfg(feature = "gzip")]
impl<R: Read> Read for Gzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let describe = |error: &std::io::Error| {
            Error::Source(SourceError::Damaged {
                format: "gzip",
                detail: error.to_string(),
            })
        };
        self.0
            .read(buffer)
            .map_err(|error| std::io::Error::new(error.kind(), describe(&error)))
    }
}
