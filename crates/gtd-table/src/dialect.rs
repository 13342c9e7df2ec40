//! Finding the header line, the delimiter and the decimal marks at the start of a file.

use std::cmp::Reverse;

use crate::chunk::{Dialect, make_reader};
use crate::error::Error;
use crate::grid::unquote;
use crate::header::{Header, normalise};
use crate::number::{DecimalMark, detect_decimal_mark};

/// The header must be among this many records.
const MAX_TITLE_RECORDS: usize = 50;

/// The records after the header that decide each column's decimal mark.
const SAMPLE_RECORDS: usize = 200;

/// A record that could be the header.
struct Candidate {
    delimiter: u8,
    names: Vec<String>,
    end: usize,
    is_first: bool,
}

fn list_candidates(bytes: &[u8], delimiter: u8) -> impl Iterator<Item = Candidate> {
    let (mut reader, mut record, mut has_text) =
        (make_reader(delimiter, bytes), csv::ByteRecord::new(), false);
    let records = std::iter::from_fn(move || {
        reader
            .read_byte_record(&mut record)
            .is_ok_and(|is_read| is_read)
            .then(|| {
                let decode = |cell| unquote(String::from_utf8_lossy(cell).trim()).to_owned();
                (
                    record.iter().map(decode).collect::<Vec<_>>(),
                    reader.position().byte() as usize,
                )
            })
    });
    let is_blank = |names: &[String]| {
        names
            .iter()
            .all(|name| name.trim_matches(['\t', ',', ';', ' ']).is_empty())
    };
    records
        .filter(move |(names, _)| !is_blank(names))
        .take(MAX_TITLE_RECORDS)
        .map(move |(mut names, end)| {
            // Excel's `sep=;` and PowerShell's `#TYPE` are never the header. numpy starts the header with `# `.
            let is_directive = names[0].starts_with("sep=") || names[0].starts_with("#TYPE");
            let is_first = !is_directive && !std::mem::replace(&mut has_text, true);
            names[0] = names[0].trim_start_matches('#').trim_start().to_owned();
            Candidate {
                delimiter,
                names,
                end,
                is_first,
            }
        })
}

/// The header within `bytes`, the dialect of the rows, and the offset at which the header ends.
///
/// The header is the record that has most of `expected_names`, or the first record if none has any. Of the delimiters
/// that tie, the one that gives it most columns wins.
pub(crate) fn detect_dialect(
    bytes: &[u8],
    expected_names: &[&str],
) -> Result<(Header, Dialect, usize), Error> {
    if bytes.iter().take(64).any(|&byte| byte == 0) {
        return Err(Error::NotText);
    }
    let expected_names: Vec<_> = expected_names.iter().map(|name| normalise(name)).collect();
    let rank_candidate = |candidate: &Candidate| {
        let match_count = candidate
            .names
            .iter()
            .filter(|name| expected_names.contains(&normalise(name)))
            .count();
        (
            match_count,
            match_count == 0 && candidate.is_first,
            candidate.names.len(),
            Reverse(candidate.end),
        )
    };
    let candidates = b"\t;,"
        .iter()
        .copied()
        .flat_map(|delimiter| list_candidates(bytes, delimiter));
    let Candidate {
        delimiter,
        names,
        end,
        ..
    } = candidates.max_by_key(rank_candidate).ok_or(Error::Empty)?;

    let mut marks = vec![None; names.len()];
    for record in make_reader(delimiter, &bytes[end..])
        .byte_records()
        .take(SAMPLE_RECORDS)
        .flatten()
    {
        for (mark, cell) in marks
            .iter_mut()
            .zip(&record)
            .filter(|(mark, _)| mark.is_none())
        {
            *mark = std::str::from_utf8(cell)
                .ok()
                .and_then(|text| detect_decimal_mark(text.trim()));
        }
    }
    // A column that shows no mark follows the others, where they agree.
    let default_mark =
        match [DecimalMark::Point, DecimalMark::Comma].map(|mark| marks.contains(&Some(mark))) {
            [false, true] if delimiter == b';' => DecimalMark::Comma,
            [false, false] if delimiter == b';' => DecimalMark::Either,
            _ => DecimalMark::Point,
        };
    let dialect = Dialect {
        delimiter,
        named_column_count: names
            .iter()
            .rposition(|name| !name.is_empty())
            .map_or(0, |last| last + 1),
        decimal_marks: marks
            .into_iter()
            .map(|mark| mark.unwrap_or(default_mark))
            .collect(),
    };
    Ok((Header::new(names), dialect, end))
}
