//! Cutting a stream into chunks of whole rows.

use std::io::Read;

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use crate::chunk::{Chunk, Dialect, count_lines};
use crate::dialect::detect_dialect;
use crate::error::{Error, MAX_LINE_BYTES};
use crate::header::Header;
use crate::row::Row;

/// Small enough to stay in a core's cache while it is parsed.
const CHUNK_BYTES: usize = 192 << 10;

/// The lines that are read before the header is chosen.
const MIN_SAMPLE_LINES: u64 = 8;

/// A CSV stream whose header has been read.
pub struct Table<R> {
    source: DecodeReaderBytes<R, Vec<u8>>,
    header: Header,
    dialect: Dialect,
    pending: Vec<u8>,
    line: u64,
    is_exhausted: bool,
}

impl<R: Read> Table<R> {
    /// Reads the header from the first line. It decides between commas, semicolons and tabs.
    pub fn new(source: R) -> Result<Self, Error> {
        Self::with_expected_names(source, &[])
    }

    /// Like [`new`](Self::new), but skips title lines: the header is the line that has most of `expected_names`.
    pub fn with_expected_names(source: R, expected_names: &[&str]) -> Result<Self, Error> {
        let mut source = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(source);
        let (mut pending, mut is_exhausted) = (Vec::new(), false);
        // Title lines may precede a header that is longer than a chunk.
        while !is_exhausted
            && count_lines(&pending) < MIN_SAMPLE_LINES
            && pending.len() <= MAX_LINE_BYTES
        {
            is_exhausted = refill_buffer(&mut source, &mut pending, 1)?;
        }
        let (header, dialect, end) = detect_dialect(&pending, expected_names)?;
        if end == pending.len() && !is_exhausted {
            return Err(Error::LineTooLong { line: 1 });
        }
        let end = end + usize::from(pending[end - 1..].starts_with(b"\r\n"));
        let line = 1 + count_lines(&pending[..end]);
        pending.drain(..end);
        Ok(Self {
            source,
            header,
            dialect,
            pending,
            line,
            is_exhausted,
        })
    }

    /// The columns.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The next run of whole rows, for parsing on any thread. Where it ends depends only on the file's bytes.
    pub fn read_chunk(&mut self) -> Result<Option<Chunk>, Error> {
        loop {
            let end = self.find_end_of_rows();
            if end > 0 {
                let mut rest = Vec::with_capacity(self.pending.len() - end + CHUNK_BYTES + 1);
                rest.extend_from_slice(&self.pending[end..]);
                let mut bytes = std::mem::replace(&mut self.pending, rest);
                bytes.truncate(end);
                let (first_line, line_count) = (self.line, count_lines(&bytes));
                self.line += line_count;
                return Ok(Some(Chunk {
                    bytes,
                    first_line,
                    line_count,
                    dialect: self.dialect.clone(),
                }));
            }
            if !self.is_exhausted {
                self.is_exhausted = refill_buffer(&mut self.source, &mut self.pending, self.line)?;
            } else if self.pending.trim_ascii().is_empty() {
                return Ok(None);
            } else {
                let blank_length = self.pending.len() - self.pending.trim_ascii_start().len();
                return Err(Error::UnclosedQuote {
                    line: self.line + count_lines(&self.pending[..blank_length]),
                });
            }
        }
    }

    /// Visits every row in order.
    pub fn for_each<E: From<Error>>(
        mut self,
        mut visit: impl FnMut(&Row<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        while let Some(chunk) = self.read_chunk()? {
            let (header, grid) = (&self.header, &chunk.parse()?);
            (0..grid.lines.len()).try_for_each(|index| {
                visit(&Row {
                    header,
                    grid,
                    index,
                })
            })?;
        }
        Ok(())
    }

    /// The offset at which the last complete row in `pending` ends.
    fn find_end_of_rows(&self) -> usize {
        // A final CR may be the first half of CRLF.
        let bytes = self.pending.strip_suffix(b"\r").unwrap_or(&self.pending);
        if memchr::memchr(b'"', bytes).is_none() {
            return memchr::memrchr2(b'\n', b'\r', bytes).map_or(0, |last| last + 1);
        }
        // A quoted cell may hold line breaks, so only a parser can tell where rows end.
        let mut parser = csv_core::ReaderBuilder::new()
            .delimiter(self.dialect.delimiter)
            .build();
        let (mut cells, mut cell_ends, mut offset, mut end) = ([0; 4096], [0; 256], 0, 0);
        while offset < bytes.len() {
            let (result, consumed_length, ..) =
                parser.read_record(&bytes[offset..], &mut cells, &mut cell_ends);
            offset += consumed_length;
            if result == csv_core::ReadRecordResult::Record {
                end = offset + usize::from(bytes[offset - 1..].starts_with(b"\r\n"));
            }
        }
        end
    }
}

/// Reads more bytes, and returns whether the stream has ended. An ended stream gets a final LF if it has none.
fn refill_buffer(source: &mut impl Read, pending: &mut Vec<u8>, line: u64) -> Result<bool, Error> {
    if pending.len() > MAX_LINE_BYTES {
        return Err(Error::LineTooLong { line });
    }
    pending.reserve(CHUNK_BYTES + 1);
    let is_exhausted = source
        .take(CHUNK_BYTES as u64)
        .read_to_end(pending)
        .map_err(Error::Io)?
        < CHUNK_BYTES;
    if is_exhausted && !pending.ends_with(b"\n") {
        pending.push(b'\n');
    }
    Ok(is_exhausted)
}
