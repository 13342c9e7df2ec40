//! Errors, and users' text within them.

/// The length limit of a row.
pub const MAX_LINE_BYTES: usize = 8 << 20;

/// Why a table could not be read. Lines are counted from 1.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("{0}")]
    Io(std::io::Error),
    #[error("the file is empty; it needs a header line")]
    Empty,
    #[error(
        "the file is binary, a workbook, or UTF-16 without a byte-order mark; save it as CSV in UTF-8"
    )]
    NotText,
    #[error("the header has two columns named `{}`", excerpt(name))]
    DuplicateColumn { name: String },
    #[error(
        "no column is named `{}`; the header has {}",
        excerpt(name),
        list_names(header_names)
    )]
    MissingColumn {
        name: String,
        header_names: Vec<String>,
    },
    #[error("line {line}: the row is longer than {} MiB, or a quotation mark is never closed", MAX_LINE_BYTES >> 20)]
    LineTooLong { line: u64 },
    #[error("line {line}: a quotation mark is never closed")]
    UnclosedQuote { line: u64 },
    #[error(
        "line {line}: the row has {cell_count} cells, but the header has {column_count}{}",
        if *has_extra_commas { "; a decimal comma or an unquoted comma in text would do that" } else { "" }
    )]
    CellCount {
        line: u64,
        cell_count: usize,
        column_count: usize,
        has_extra_commas: bool,
    },
    #[error("line {line}, column `{}`: {fault}", excerpt(column))]
    Cell {
        line: u64,
        column: String,
        fault: CellFault,
    },
}

/// Why a cell has no value of the expected type.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum CellFault {
    #[error("the cell is empty")]
    Empty,
    #[error("`{}` marks a missing value", excerpt(.0))]
    MissingMarker(String),
    #[error("the cell is not UTF-8 text; save the file as CSV in UTF-8")]
    NotUtf8,
    #[error("`{}` is not a number", excerpt(.0))]
    NotNumber(String),
    #[error(
        "expected a number, got a value of type {type_name}: `{}`",
        excerpt(value)
    )]
    WrongType { type_name: String, value: String },
    #[error("`{}` is not finite", excerpt(.0))]
    NotFinite(String),
    #[error("`{}` could have a decimal comma or a thousands separator; write numbers as 1234.5", excerpt(.0))]
    AmbiguousSeparator(String),
    #[error("`{}` is not true, false, 1 or 0", excerpt(.0))]
    NotFlag(String),
    #[error("{0} is not an index: a whole number from 0 to {max}", max = u32::MAX)]
    NotIndex(f64),
    /// The caller's own check failed.
    #[error("{0}")]
    Rejected(String),
}

/// The start of a user's text, without control characters.
pub fn excerpt(text: &str) -> String {
    const MAX_CHARS: usize = 60;
    let printable = text
        .chars()
        .take(MAX_CHARS)
        .map(|c| if c.is_control() { '\u{fffd}' } else { c });
    printable
        .chain(text.chars().nth(MAX_CHARS).map(|_| '…'))
        .collect()
}

fn list_names(names: &[String]) -> String {
    const MAX_NAMES: usize = 12;
    let quoted = names
        .iter()
        .take(MAX_NAMES)
        .map(|name| format!("`{}`", excerpt(name)));
    quoted
        .chain(names.get(MAX_NAMES).map(|_| "…".into()))
        .collect::<Vec<_>>()
        .join(", ")
}
