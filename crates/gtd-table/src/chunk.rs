//! Splitting CSV text into rows and cells.

use std::sync::Arc;

use fearless_simd::{Level, Simd, SimdBase, SimdMask, dispatch, u8x64};

use crate::error::Error;
use crate::grid::Grid;
use crate::header::Column;
use crate::number::DecimalMark;

/// How a file's rows are written.
#[derive(Clone, Debug)]
pub(crate) struct Dialect {
    pub delimiter: u8,
    /// The number of columns up to the last that has a name. A row may omit the others.
    pub named_column_count: usize,
    /// One for each column.
    pub decimal_marks: Arc<[DecimalMark]>,
}

/// Whole rows of a table, not yet parsed.
pub struct Chunk {
    pub(crate) bytes: Vec<u8>,
    pub(crate) first_line: u64,
    pub(crate) line_count: u64,
    pub(crate) dialect: Dialect,
}

/// The line breaks in `bytes`: LF, CRLF or a lone CR.
pub(crate) fn count_lines(bytes: &[u8]) -> u64 {
    let lone_returns =
        memchr::memchr_iter(b'\r', bytes).filter(|&index| bytes.get(index + 1) != Some(&b'\n'));
    (memchr::memchr_iter(b'\n', bytes).count() + lone_returns.count()) as u64
}

pub(crate) fn make_reader(delimiter: u8, bytes: &[u8]) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(bytes)
}

/// 0, and then the offset after each delimiter and each LF. `None` if there are more than `cell_count` of those.
#[inline(always)]
fn find_cell_offsets<S: Simd>(
    simd: S,
    bytes: &[u8],
    delimiter: u8,
    cell_count: usize,
) -> Option<Vec<u32>> {
    let (blocks, remainder) = bytes.as_chunks::<64>();
    let mut last_block = [0; 64];
    last_block[..remainder.len()].copy_from_slice(remainder);
    let (mut offsets, mut count) = (vec![0; cell_count + 65], 1);
    for (index, block) in blocks.iter().chain([&last_block]).enumerate() {
        let block = u8x64::from_slice(simd, block);
        let mut mask = (block.simd_eq(delimiter) | block.simd_eq(b'\n')).to_bitmask();
        let found_count = mask.count_ones() as usize;
        // Writing eight at a time keeps the loop predictable. The next block overwrites the surplus.
        for group in offsets
            .get_mut(count..count + found_count.next_multiple_of(8))?
            .as_chunks_mut::<8>()
            .0
        {
            for offset in group {
                *offset = 64 * index as u32 + mask.trailing_zeros() + 1;
                mask &= mask.wrapping_sub(1);
            }
        }
        count += found_count;
    }
    offsets.truncate(count);
    Some(offsets)
}

impl Chunk {
    /// The rows that are not blank.
    pub fn parse(self) -> Result<Grid, Error> {
        let Some((offsets, has_crlf)) = self.index_regular_rows() else {
            return self.parse_irregular_rows();
        };
        let lines = (self.first_line..self.first_line + self.line_count).collect();
        let grid = Grid {
            bytes: self.bytes,
            offsets,
            has_crlf,
            lines,
            decimal_marks: self.dialect.decimal_marks,
        };
        let columns = (0..grid.decimal_marks.len()).map(Column);
        let is_blank = |row| {
            columns
                .clone()
                .all(|column| grid.get_cell(row, column).trim_ascii().is_empty())
        };
        let mut first_bytes = grid
            .offsets
            .iter()
            .step_by(columns.len())
            .filter_map(|&offset| grid.bytes.get(offset as usize));
        let may_be_blank = first_bytes.any(|&byte| byte <= b' ' || byte == self.dialect.delimiter);
        if !may_be_blank || !(0..grid.lines.len()).any(is_blank) {
            return Ok(grid);
        }
        let mut filtered = Grid::new(grid.decimal_marks.clone());
        for row in (0..grid.lines.len()).filter(|&row| !is_blank(row)) {
            filtered.push_row(
                grid.lines[row],
                columns.clone().map(|column| grid.get_cell(row, column)),
            );
        }
        Ok(filtered)
    }

    /// The cells' offsets and whether lines end in CRLF, if there are no quotes and every line has every cell.
    /// Indexing such text in place is several times as fast as a CSV parser.
    fn index_regular_rows(&self) -> Option<(Vec<u32>, bool)> {
        let (bytes, column_count) = (self.bytes.as_slice(), self.dialect.decimal_marks.len());
        let cell_count = self.line_count as usize * column_count;
        if cell_count > bytes.len() || memchr::memchr(b'"', bytes).is_some() {
            return None;
        }
        let offsets = dispatch!(Level::new(), simd => find_cell_offsets(simd, bytes, self.dialect.delimiter, cell_count))?;
        let has_crlf = bytes.ends_with(b"\r\n");
        let mut row_ends = offsets
            .iter()
            .step_by(column_count)
            .skip(1)
            .map(|&end| &bytes[..end as usize]);
        let is_regular = offsets.len() == cell_count + 1
            && row_ends.all(|text| text.ends_with(b"\n") && (!has_crlf || text.ends_with(b"\r\n")));
        is_regular.then_some((offsets, has_crlf))
    }

    fn parse_irregular_rows(self) -> Result<Grid, Error> {
        let Dialect {
            delimiter,
            named_column_count,
            decimal_marks,
        } = self.dialect;
        let (column_count, mut grid) = (decimal_marks.len(), Grid::new(decimal_marks));
        let (mut reader, mut record) =
            (make_reader(delimiter, &self.bytes), csv::ByteRecord::new());
        let (mut counted_length, mut line) = (0, self.first_line);
        loop {
            let previous_end = reader.position().byte() as usize;
            if !reader
                .read_byte_record(&mut record)
                .map_err(|error| Error::Io(error.into()))?
            {
                return Ok(grid);
            }
            let start = previous_end
                + self.bytes[previous_end..]
                    .iter()
                    .take_while(|b| b"\r\n".contains(b))
                    .count();
            line += count_lines(&self.bytes[std::mem::replace(&mut counted_length, start)..start]);
            let is_empty = |cell: &[u8]| cell.trim_ascii().is_empty();
            if record.iter().all(is_empty) {
                continue;
            }
            // A row may differ from the header only by empty cells or unnamed columns at its end.
            let cell_count = record.len();
            if cell_count < named_column_count || !record.iter().skip(column_count).all(is_empty) {
                let has_extra_commas = cell_count > column_count && delimiter == b',';
                return Err(Error::CellCount {
                    line,
                    cell_count,
                    column_count,
                    has_extra_commas,
                });
            }
            grid.push_row(line, record.iter());
        }
    }
}
