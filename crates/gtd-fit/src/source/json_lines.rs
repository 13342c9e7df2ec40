//! JSON Lines as a source: one object a line, whose values are scalars or lists of numbers.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use gtd_table::{DecimalMark, Grid, Header, MAX_LINE_BYTES};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::block::{PendingBlock, Source, name_elements, parse_text_number};
use super::error::SourceError;
use super::json_value::{Text, parse_list, quote_non_finite_tokens, to_cell, to_label_cell};
use super::roles::ColumnRoles;
use crate::error::Error;

const CHUNK_BYTES: u64 = 192 << 10;

/// An object's members in order, with their values unparsed.
struct Members<'a>(Vec<(Text<'a>, &'a RawValue)>);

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
    fn into_valid_json(self) -> Self {
        Self {
            bytes: quote_non_finite_tokens(self.bytes),
            ..self
        }
    }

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

/// The columns that a key fills.
enum KeyColumns {
    Scalar(usize),
    Label(usize),
    Vector(Range<usize>),
}

/// Which columns each key fills. The first chunk decides it.
struct Layout {
    keys: HashMap<String, KeyColumns>,
    decimal_marks: Arc<[DecimalMark]>,
    roles: ColumnRoles,
}

impl Layout {
    fn infer(chunk: &Chunk, roles: ColumnRoles) -> Result<(Self, Header), Error> {
        let mut keys = HashMap::new();
        let mut names = Vec::new();
        for object in chunk.parse_objects() {
            for (Text(key), value) in object?.1.0 {
                // Neither null nor an empty list shows how many columns the key fills.
                if keys.contains_key(&*key) || matches!(value.get(), "null" | "[]") {
                    continue;
                }
                let start = names.len();
                let columns = if roles.is_label(&key) {
                    names.push(key.to_string());
                    KeyColumns::Label(start)
                } else if let Some(list) = parse_list(value) {
                    names.extend(name_elements(&key, list.len()));
                    KeyColumns::Vector(start..names.len())
                } else {
                    names.push(key.to_string());
                    KeyColumns::Scalar(start)
                };
                keys.insert(key.into_owned(), columns);
            }
        }
        let layout = Self {
            keys,
            decimal_marks: vec![DecimalMark::Point; names.len()].into(),
            roles,
        };
        Ok((layout, Header::new(names)))
    }

    /// Refuses a key that the first chunk lacks, if ignoring it could change the result. A flag that is set, in any
    /// spelling, may end an episode.
    fn check_late_key(&self, line: u64, key: &str, value: &RawValue) -> Result<(), Error> {
        let cell = to_cell(value);
        if parse_text_number(&cell) == 1.0 || !cell.is_empty() && self.roles.is_significant(key) {
            let name = key.into();
            return Err(Error::Source(SourceError::LateFlag { line, name }));
        }
        Ok(())
    }

    fn parse_chunk(&self, chunk: &Chunk) -> Result<Grid, Error> {
        let mut grid = Grid::new(self.decimal_marks.clone());
        for object in chunk.parse_objects() {
            let (line, members) = object?;
            let mut cells = vec![Cow::Borrowed(""); self.decimal_marks.len()];
            for (Text(key), value) in members.0 {
                match self.keys.get(&*key) {
                    Some(&KeyColumns::Scalar(column)) => cells[column] = to_cell(value),
                    Some(&KeyColumns::Label(column)) => cells[column] = to_label_cell(value),
                    // A list of another length leaves its cells empty, which is an error wherever they are read.
                    Some(KeyColumns::Vector(columns)) => {
                        let list = parse_list(value).filter(|list| list.len() == columns.len());
                        for (column, element) in columns.clone().zip(list.unwrap_or_default()) {
                            cells[column] = to_cell(element);
                        }
                    }
                    None => self.check_late_key(line, &key, value)?,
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
    pub fn new(reader: R, roles: ColumnRoles) -> Result<Self, Error> {
        let mut reader = BufReader::new(reader);
        let mut next_line = 1;
        let chunk = read_chunk(&mut reader, &mut next_line)?.into_valid_json();
        let (layout, header) = Layout::infer(&chunk, roles)?;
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
            Box::new(move || Ok(Box::new(layout.parse_chunk(&chunk.into_valid_json())?)))
        }))
    }
}
