//! A table of formatted cells, which the text and the HTML share.

use comfy_table::{CellAlignment, presets};

/// Rows under a header.
pub struct Table {
    /// The column names; empty if the table has no header.
    pub header: Vec<String>,
    /// An `l` (left) or an `r` (right) for each column.
    pub alignments: String,
    /// The cells.
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// A table without rows.
    pub fn new(header: &[&str], alignments: &str) -> Self {
        Self {
            header: header.iter().map(|&name| name.to_owned()).collect(),
            alignments: alignments.to_owned(),
            rows: Vec::new(),
        }
    }

    /// Appends a row.
    pub fn push<const N: usize>(&mut self, row: [&dyn ToString; N]) {
        self.rows.push(row.map(ToString::to_string).into());
    }

    /// Appends a column, with one of `cells` for each row. `alignment` is `l` or `r`.
    pub fn push_column(
        &mut self,
        name: &str,
        alignment: char,
        cells: impl IntoIterator<Item = String>,
    ) {
        self.header.push(name.to_owned());
        self.alignments.push(alignment);
        for (row, cell) in self.rows.iter_mut().zip(cells) {
            row.push(cell);
        }
    }

    /// Each line, the header's first.
    pub fn format_lines(&self) -> Vec<String> {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING).add_rows(
            (!self.header.is_empty())
                .then_some(&self.header)
                .into_iter()
                .chain(&self.rows),
        );
        for (column, alignment) in table.column_iter_mut().zip(self.alignments.chars()) {
            column.set_padding((0, 2));
            column.set_cell_alignment(if alignment == 'r' {
                CellAlignment::Right
            } else {
                CellAlignment::Left
            });
        }
        table
            .lines()
            .map(|line| line.trim_end().to_owned())
            .collect()
    }
}

impl std::fmt::Display for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.format_lines()
            .iter()
            .try_for_each(|line| writeln!(f, "{line}"))
    }
}
