//! Labels of states, actions and episodes, in one canonical form for every source.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use gtd_table::is_missing_marker;
use rustc_hash::FxHashMap;
use string_interner::{DefaultStringInterner, Symbol};

/// A label. `7` and `7.0` are one integer, since a data frame writes a column with blanks as floats; `07` is text.
/// Each format spells a boolean in its own way, so true and false are 1 and 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label<'a> {
    Integer(i64),
    Text(&'a str),
}

impl<'a> Label<'a> {
    pub fn parse(text: &'a str) -> Self {
        let whole = match text.split_once('.') {
            Some((whole, fraction))
                if !fraction.is_empty() && fraction.bytes().all(|byte| byte == b'0') =>
            {
                whole
            }
            None if text.eq_ignore_ascii_case("true") => return Self::Integer(1),
            None if text.eq_ignore_ascii_case("false") => return Self::Integer(0),
            _ => text,
        };
        let is_canonical = matches!(whole, "0" | "-0")
            || whole
                .strip_prefix('-')
                .unwrap_or(whole)
                .starts_with(|c| matches!(c, '1'..='9'));
        whole
            .parse()
            .ok()
            .filter(|_| is_canonical)
            .map_or(Self::Text(text), Self::Integer)
    }

    /// A non-negative integer's own value, or else a hash with the top bit set.
    #[inline]
    pub fn compute_key(self) -> u64 {
        match self {
            Self::Integer(integer) => integer as u64,
            Self::Text(text) => BuildHasherDefault::<DefaultHasher>::new().hash_one(text) | 1 << 63,
        }
    }
}

impl Display for Label<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(integer) => integer.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// A float32 that was widened to a float64, as in `0.10000000149011612`, is spelled with at least this many bytes.
const MIN_WIDENED_LENGTH: usize = 13;

/// The plain spelling of a float that a program wrote in scientific notation, as in `1e-05`, or widened from a float32.
///
/// Writers differ in both. A hexadecimal id such as `12e345` has no sign in its exponent, and is left as it is.
fn respell_float(text: &str) -> Option<String> {
    let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
    if !digits.first()?.is_ascii_digit() {
        return None;
    }
    let is_scientific = matches!(digits, [_, b'.' | b'e' | b'E', ..])
        && (digits.contains(&b'+') || digits.contains(&b'-'));
    if !is_scientific && (digits.len() < MIN_WIDENED_LENGTH || !digits.contains(&b'.')) {
        return None;
    }
    let number = text
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite())?;
    if digits.len() >= MIN_WIDENED_LENGTH
        && number.fract() != 0.0
        && f64::from(number as f32) == number
    {
        return Some((number as f32).to_string());
    }
    // Adding 0 turns -0 into 0.
    is_scientific.then(|| (number + 0.0).to_string())
}

/// The text of a binary label: the bytes themselves if they read back as the same label, or else Python's notation.
///
/// ```
/// use gtd_fit::source::format_binary_label;
/// assert_eq!(format_binary_label(b"left"), "left");
/// assert_eq!(format_binary_label(b"\x01\x09"), r"b'\x01\t'");
/// ```
pub fn format_binary_label(bytes: &[u8]) -> Cow<'_, str> {
    let is_verbatim = |text: &&str| {
        let is_canonical = match Label::parse(text) {
            Label::Integer(integer) => integer.to_string() == *text,
            Label::Text(_) => !is_missing_marker(text) && respell_float(text).is_none(),
        };
        is_canonical
            && text.trim() == *text
            && !text.starts_with("b'")
            && !text.contains(char::is_control)
    };
    match str::from_utf8(bytes).ok().filter(is_verbatim) {
        Some(text) => text.into(),
        None => format!("b'{}'", bytes.escape_ascii()).into(),
    }
}

/// The text of a label that is a list, as Python prints a tuple.
#[cfg(any(feature = "arrow", feature = "json-lines"))]
pub fn format_tuple_label(elements: impl Iterator<Item = String>) -> String {
    format!("({})", elements.collect::<Vec<_>>().join(", "))
}

#[derive(Clone, Copy, Debug)]
enum Entry {
    Missing,
    Integer(i64),
    Text { start: u32, end: u32 },
}

/// A column of labels, which a [`Block`](crate::source::Block) fills.
#[derive(Clone, Debug, Default)]
pub struct Labels {
    entries: Vec<Entry>,
    text: String,
}

impl Labels {
    pub(crate) fn with_capacity(row_count: usize) -> Self {
        Self {
            entries: Vec::with_capacity(row_count),
            text: String::new(),
        }
    }

    /// Appends an integer label.
    #[inline]
    pub fn push_integer(&mut self, integer: i64) {
        self.entries.push(Entry::Integer(integer));
    }

    /// Appends a label that is stored as a float. NaN is a missing label.
    pub fn push_number(&mut self, number: f64) {
        // The cast saturates, so 2⁶³ would pass for `i64::MAX`.
        if number as i64 as f64 == number && number < i64::MAX as f64 {
            self.push_integer(number as i64)
        } else {
            self.push_text(&number.to_string())
        }
    }

    /// Appends a label that is stored as a single-precision float, in the shortest spelling that identifies it.
    pub fn push_float32(&mut self, number: f32) {
        if number.fract() == 0.0 && number.abs() <= (1 << f32::MANTISSA_DIGITS) as f32 {
            self.push_number(number.into())
        } else {
            self.push_text(&number.to_string())
        }
    }

    /// Appends a text label. Empty text, or a marker such as `NA`, is a missing label.
    pub fn push_text(&mut self, text: &str) {
        // `trim` decodes a character at each end, which most labels do not need.
        let text = match text.as_bytes() {
            [b'!'..=b'~', .., b'!'..=b'~'] => text,
            _ => text.trim(),
        };
        let respelled = respell_float(text);
        let entry = match Label::parse(respelled.as_deref().unwrap_or(text)) {
            Label::Integer(integer) => Entry::Integer(integer),
            Label::Text(text) if text.is_empty() || is_missing_marker(text) => Entry::Missing,
            Label::Text(text) => {
                let start = self.text.len() as u32;
                self.text.push_str(text);
                Entry::Text {
                    start,
                    end: self.text.len() as u32,
                }
            }
        };
        self.entries.push(entry);
    }

    /// Each row's label, or `None` where it is missing.
    #[inline]
    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = Option<Label<'_>>> {
        self.entries.iter().map(|entry| match *entry {
            Entry::Missing => None,
            Entry::Integer(integer) => Some(Label::Integer(integer)),
            Entry::Text { start, end } => {
                Some(Label::Text(&self.text[start as usize..end as usize]))
            }
        })
    }
}

/// Integer labels below this are looked up in an array.
const MAX_DIRECT_INTEGER: i64 = 1 << 20;

#[derive(Clone, Copy, Debug)]
enum Name {
    Integer(i64),
    Symbol(usize),
}

/// Numbers distinct labels from 0, in the order in which they appear.
#[derive(Clone, Debug, Default)]
pub struct LabelIndex {
    names: Vec<Name>,
    /// The index of each small integer, or `u32::MAX`.
    small_integers: Vec<u32>,
    large_integers: FxHashMap<i64, u32>,
    symbols: DefaultStringInterner,
    symbol_indices: Vec<u32>,
}

impl LabelIndex {
    pub fn get_count(&self) -> usize {
        self.names.len()
    }

    #[inline(always)]
    pub fn find_index(&self, label: Label<'_>) -> Option<u32> {
        match label {
            Label::Integer(integer @ 0..MAX_DIRECT_INTEGER) => self
                .small_integers
                .get(integer as usize)
                .copied()
                .filter(|&index| index != u32::MAX),
            _ => self.find_hashed_index(label),
        }
    }

    fn find_hashed_index(&self, label: Label<'_>) -> Option<u32> {
        match label {
            Label::Integer(integer) => self.large_integers.get(&integer).copied(),
            Label::Text(text) => self
                .symbols
                .get(text)
                .map(|symbol| self.symbol_indices[symbol.to_usize()]),
        }
    }

    #[inline(always)]
    pub fn get_or_insert(&mut self, label: Label<'_>) -> u32 {
        self.find_index(label).unwrap_or_else(|| self.insert(label))
    }

    #[cold]
    fn insert(&mut self, label: Label<'_>) -> u32 {
        let index = self.names.len() as u32;
        match label {
            Label::Integer(integer @ 0..MAX_DIRECT_INTEGER) => {
                self.small_integers.resize(
                    self.small_integers.len().max(integer as usize + 1),
                    u32::MAX,
                );
                self.small_integers[integer as usize] = index;
            }
            Label::Integer(integer) => drop(self.large_integers.insert(integer, index)),
            Label::Text(_) => self.symbol_indices.push(index),
        }
        self.names.push(match label {
            Label::Integer(integer) => Name::Integer(integer),
            Label::Text(text) => Name::Symbol(self.symbols.get_or_intern(text).to_usize()),
        });
        index
    }

    pub fn get_label(&self, index: u32) -> Label<'_> {
        match self.names[index as usize] {
            Name::Integer(integer) => Label::Integer(integer),
            Name::Symbol(symbol) => {
                let text =
                    Symbol::try_from_usize(symbol).and_then(|symbol| self.symbols.resolve(symbol));
                Label::Text(text.expect("expected a symbol from this interner"))
            }
        }
    }

    /// Every index, in the natural order of the labels' text: `s2` precedes `s10`.
    pub fn list_sorted_indices(&self) -> Vec<usize> {
        let mut indices: Vec<_> = (0..self.names.len()).collect();
        let get_integer = |&index: &usize| {
            if let Name::Integer(integer @ 0..) = self.names[index] {
                Some(integer)
            } else {
                None
            }
        };
        if indices.iter().all(|index| get_integer(index).is_some()) {
            indices.sort_unstable_by_key(get_integer);
        } else {
            let texts: Vec<_> = (0..self.names.len() as u32)
                .map(|index| self.get_label(index).to_string())
                .collect();
            indices.sort_by(|&a, &b| alphanumeric_sort::compare_str(&texts[a], &texts[b]));
        }
        indices
    }
}
