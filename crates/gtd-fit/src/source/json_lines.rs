//! JSON Lines as a source: one object a line, whose values are scalars or lists of numbers.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use gtd_table::{DecimalMark, Grid, Header, MAX_LINE_BYTES};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::block::{PendingBlock, Source, name_elements};
use super::error::SourceError;
use crate::error::Error;

const CHUNK_BYTES: u64 = 192 << 10;

/// An object's members in order, with their values unparsed.
struct Members<'a>(Vec<(Text<'a>, &'a RawValue)>);

#[derive(serde::Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::with_capacity(16)))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("one JSON object on each line")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

/// Whole lines.
struct Chunk {
    bytes: Vec<u8>,
    first_line: u64,
}

impl Chunk {
    /// Each object with its line.
    fn parse_objects(&self) -> impl Iterator<Item = Result<(u64, Members<'_>), Error>> {
        let lines = (self.first_line..).zip(self.bytes.split(|&byte| byte == b'\n'));
        lines
            .filter(|(_, text)| !text.trim_ascii().is_empty())
            .map(|(line, text)| {
                let members = serde_json::from_slice(
                    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text),
                );
                members.map(|members| (line, members)).map_err(|error| {
                    Error::Source(SourceError::Damaged {
                        format: "JSON Lines",
                        detail: error
                            .to_string()
                            .replace(" line 1 ", &format!(" line {line}, ")),
                    })
                })
            })
    }
}

fn parse_list(value: &RawValue) -> Option<Vec<&RawValue>> {
    value
        .get()
        .starts_with('[')
        .then(|| serde_json::from_str(value.get()).ok())?
}

/// A scalar as a CSV cell would hold it.
fn to_cell(value: &RawValue) -> Cow<'_, str> {
    match value.get() {
        "null" => "".into(),
        text if text.starts_with('"') => {
            serde_json::from_str::<Text<'_>>(text).map_or(text.into(), |text| text.0)
        }
        text => text.into(),
    }
}

/// Which columns each key fills. The first chunk decides it.
struct Layout {
    /// A key's columns, and whether it is a list.
    keys: HashMap<String, (Range<usize>, bool)>,
    decimal_marks: Arc<[DecimalMark]>,
}

impl Layout {
    fn infer(chunk: &Chunk) -> Result<(Self, Header), Error> {
        let (mut keys, mut names) = (HashMap::new(), Vec::new());
        for object in chunk.parse_objects() {
            for (Text(key), value) in object?.1.0 {
                if keys.contains_key(&*key) || value.get() == "null" {
                    continue;
                }
                let (start, list) = (names.len(), parse_list(value));
                match &list {
                    Some(list) => names.extend(name_elements(&key, list.len())),
                    None => names.push(key.to_string()),
                }
                keys.insert(key.into_owned(), (start..names.len(), list.is_some()));
            }
        }
        if names.is_empty() {
            return Err(Error::NoRows);
        }
        Ok((
            Self {
                keys,
                decimal_marks: vec![DecimalMark::Point; names.len()].into(),
            },
            Header::new(names),
        ))
    }

    fn parse_chunk(&self, chunk: &Chunk) -> Result<Grid, Error> {
        let mut grid = Grid::new(self.decimal_marks.clone());
        for object in chunk.parse_objects() {
            let ((line, members), mut cells) =
                (object?, vec![Cow::Borrowed(""); self.decimal_marks.len()]);
            for (Text(key), value) in members.0 {
                match self.keys.get(&*key) {
                    Some((columns, false)) => cells[columns.start] = to_cell(value),
                    // A list of another length leaves its cells empty, which is an error wherever they are read.
                    Some((columns, true)) => {
                        let list = parse_list(value)
                            .filter(|list| list.len() == columns.len())
                            .unwrap_or_default();
                        cells[columns.clone()]
                            .iter_mut()
                            .zip(list)
                            .for_each(|(cell, value)| *cell = to_cell(value));
                    }
                    // Ignoring it could join two episodes.
                    None if value.get() == "true" => {
                        return Err(Error::Source(SourceError::LateFlag {
                            line,
                            name: key.into_owned(),
                        }));
                    }
                    None => {}
                }
            }
            grid.push_row(line, cells.iter().map(|cell| cell.as_bytes()));
        }
        Ok(grid)
    }
}

pub struct JsonLines<R> {
    reader: BufReader<R>,
    next_line: u64,
    first_chunk: Option<Chunk>,
    header: Header,
    layout: Arc<Layout>,
}

fn read_chunk(reader: &mut impl BufRead, next_line: &mut u64) -> Result<Chunk, Error> {
    let mut bytes = Vec::new();
    reader
        .take(CHUNK_BYTES)
        .read_to_end(&mut bytes)
        .map_err(Error::Io)?;
    let first_line = *next_line;
    *next_line += bytes.iter().filter(|&&byte| byte == b'\n').count() as u64;
    if reader
        .take(MAX_LINE_BYTES as u64)
        .read_until(b'\n', &mut bytes)
        .map_err(Error::Io)?
        == MAX_LINE_BYTES
    {
        return Err(gtd_table::Error::LineTooLong { line: *next_line }.into());
    }
    *next_line += 1;
    Ok(Chunk { bytes, first_line })
}

impl<R: Read> JsonLines<R> {
    pub fn new(reader: R) -> Result<Self, Error> {
        let (mut reader, mut next_line) = (BufReader::new(reader), 1);
        let chunk = read_chunk(&mut reader, &mut next_line)?;
        let (layout, header) = Layout::infer(&chunk)?;
        Ok(Self {
            reader,
            next_line,
            first_chunk: Some(chunk),
            header,
            layout: Arc::new(layout),
        })
    }
}

impl<'a, R: Read + Send> Source<'a> for JsonLines<R> {
    fn get_header(&self) -> &Header {
        &self.header
    }

    fn read_block(&mut self) -> Result<Option<PendingBlock<'a>>, Error> {
        let chunk = self
            .first_chunk
            .take()
            .map_or_else(|| read_chunk(&mut self.reader, &mut self.next_line), Ok)?;
        let layout = self.layout.clone();
        Ok((!chunk.bytes.is_empty()).then(|| -> PendingBlock<'a> {
            Box::new(move || Ok(Box::new(layout.parse_chunk(&chunk)?)))
        }))
    }
}
