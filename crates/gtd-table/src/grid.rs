//! The cells of some rows, with random access.

use std::ops::Range;
use std::sync::Arc;

use crate::error::CellFault;
use crate::header::Column;
use crate::number::{DecimalMark, is_missing_marker, parse_number, parse_plain_number};

/// Rows that have one cell for each column. Spaces around a cell do not count.
#[derive(Debug)]
pub struct Grid {
    /// The cells, each followed by one separator byte.
    pub(crate) bytes: Vec<u8>,
    /// The offset of each cell in `bytes`, row by row, and then the end of the last separator.
    pub(crate) offsets: Vec<u32>,
    /// Whether each row's last cell ends in a CR that is not part of it.
    pub(crate) has_crlf: bool,
    pub(crate) lines: Vec<u64>,
    /// One for each column.
    pub(crate) decimal_marks: Arc<[DecimalMark]>,
}

impl Grid {
    /// A grid with no rows, and a column for each of `decimal_marks`.
    pub fn new(decimal_marks: Arc<[DecimalMark]>) -> Self {
        Self {
            bytes: Vec::new(),
            offsets: vec![0],
            has_crlf: false,
            lines: Vec::new(),
            decimal_marks,
        }
    }

    /// Appends the row on this line. Missing cells are empty, and extra ones are ignored.
    pub fn push_row<'a>(&mut self, line: u64, cells: impl Iterator<Item = &'a [u8]>) {
        for cell in cells
            .chain(std::iter::repeat([].as_slice()))
            .take(self.decimal_marks.len())
        {
            self.bytes.extend_from_slice(cell);
            self.bytes.push(0);
            self.offsets.push(self.bytes.len() as u32);
        }
        self.lines.push(line);
    }

    /// The line on which each row starts, counted from 1.
    pub fn get_lines(&self) -> &[u64] {
        &self.lines
    }

    #[inline(always)]
    fn locate_cells(&self, row: usize, first: Column, last: Column) -> Range<usize> {
        let (column_count, row_start) = (self.decimal_marks.len(), row * self.decimal_marks.len());
        let separator_length = 1 + usize::from(self.has_crlf & (last.0 + 1 == column_count));
        self.offsets[row_start + first.0] as usize
            ..self.offsets[row_start + last.0 + 1] as usize - separator_length
    }

    /// The raw bytes of the cells from column `first` to column `last` of a row, with their separators.
    #[inline(always)]
    pub fn get_span(&self, row: usize, first: Column, last: Column) -> &[u8] {
        &self.bytes[self.locate_cells(row, first, last)]
    }

    /// The raw bytes of a cell.
    #[inline(always)]
    pub fn get_cell(&self, row: usize, column: Column) -> &[u8] {
        self.get_span(row, column, column)
    }

    fn decode_text(&self, row: usize, column: Column) -> Result<&str, CellFault> {
        let cell = self.get_cell(row, column);
        let text = std::str::from_utf8(cell)
            .map_err(|_| CellFault::NotUtf8)?
            .trim();
        Ok(if cell.starts_with(b" ") {
            unquote(text)
        } else {
            text
        })
    }

    /// A cell as text, which must be neither empty nor a marker of a missing value.
    pub fn parse_text(&self, row: usize, column: Column) -> Result<&str, CellFault> {
        match self.decode_text(row, column)? {
            "" => Err(CellFault::Empty),
            text if is_missing_marker(text) => Err(CellFault::MissingMarker(text.into())),
            text => Ok(text),
        }
    }

    /// A cell as a finite number. True and false count as 1 and 0.
    pub fn parse_number(&self, row: usize, column: Column) -> Result<f64, CellFault> {
        parse_number(self.decode_text(row, column)?, self.decimal_marks[column.0])
    }

    /// A faster [`parse_number`](Self::parse_number), which gives an infinity as it is, and NaN for any other fault.
    #[inline(always)]
    pub fn get_number(&self, row: usize, column: Column) -> f64 {
        let number = match self.get_cell(row, column) {
            &[digit @ b'0'..=b'9'] => Some(f64::from(digit - b'0')),
            _ if self.decimal_marks[column.0] == DecimalMark::Comma => None,
            cell => parse_plain_number(cell),
        };
        number.unwrap_or_else(|| self.get_unusual_number(row, column))
    }

    #[cold]
    fn get_unusual_number(&self, row: usize, column: Column) -> f64 {
        match self.parse_number(row, column) {
            Ok(number) => number,
            Err(CellFault::NotFinite(text)) => text.parse().unwrap_or(f64::NAN),
            Err(_) => f64::NAN,
        }
    }

    /// Each row's cell in `column` as the low bytes of a word with its length, or `None` if it is longer than 7
    /// bytes or too near the end of the text.
    #[inline(always)]
    fn load_short_cells(
        &self,
        column: Column,
    ) -> impl ExactSizeIterator<Item = Option<(u64, u32)>> {
        let (bytes, column_count) = (self.bytes.as_slice(), self.decimal_marks.len());
        let separator_length = 1 + u32::from(self.has_crlf & (column.0 + 1 == column_count));
        self.offsets[column.0.min(self.offsets.len())..]
            .array_windows()
            .step_by(column_count)
            .map(move |&[start, end]| {
                let (word, length) = (
                    u64::from_le_bytes(*bytes.get(start as usize..)?.first_chunk()?),
                    end - start - separator_length,
                );
                (length < 8).then(|| (word & ((1 << (8 * length)) - 1), length))
            })
    }

    /// Each row's cell in `column` if it has 1 to 7 digits and no leading zero. The last cells may give `None` anyway.
    #[inline(always)]
    pub fn parse_short_integers(
        &self,
        column: Column,
    ) -> impl ExactSizeIterator<Item = Option<u32>> {
        const ONES: u64 = u64::MAX / 0xff;
        self.load_short_cells(column).map(|cell| {
            let (word, length) = cell.filter(|&(_, length)| length > 0)?;
            // Shifting pads the digits to eight with leading zeros. Adjacent groups are then merged three times.
            let digits = (word ^ (0x30 * ONES)) << (64 - 8 * length);
            let is_numeric = (digits | digits.wrapping_add(0x06 * ONES)) & (0xf0 * ONES) == 0;
            let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
            let quads = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
            let has_leading_zero = (word as u8 == b'0') & (length > 1);
            (is_numeric & !has_leading_zero)
                .then_some((quads.wrapping_mul(10_000 << 32 | 1) >> 32) as u32)
        })
    }

    /// Appends some of a row's numbers, as [`get_number`](Self::get_number) gives them.
    pub fn read_row(&self, row: usize, columns: &[Column], numbers: &mut Vec<f64>) {
        numbers.extend(columns.iter().map(|&column| self.get_number(row, column)));
    }

    /// Appends a column's numbers, as [`get_number`](Self::get_number) gives them.
    pub fn read_numbers(&self, column: Column, numbers: &mut Vec<f64>) {
        // Flags, rewards and probabilities take few distinct values, so a direct-mapped cache saves most parsing.
        let mut cache = [(u64::MAX, 0.0); 256];
        numbers.extend(
            self.load_short_cells(column)
                .enumerate()
                .map(|(row, cell)| {
                    let Some((word, length)) = cell else {
                        return self.get_number(row, column);
                    };
                    let key = word | u64::from(length) << 56;
                    let entry =
                        &mut cache[(key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as usize];
                    if entry.0 != key {
                        *entry = (key, self.get_number(row, column));
                    }
                    entry.1
                }),
        );
    }
}

/// Removes the quotes that a CSV parser keeps when a space follows the delimiter.
pub(crate) fn unquote(cell: &str) -> &str {
    cell.strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
        .unwrap_or(cell)
}
