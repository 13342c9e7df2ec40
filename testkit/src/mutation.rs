//! Corrupted copies of a file, for the tests of every reader.

use proptest::prelude::*;
use proptest::sample::{Index, select};

const REPLACEMENTS: [&[u8]; 24] = [
    b"",
    b"0",
    b"1",
    b"9",
    b"-",
    b".",
    b"e30",
    b"e-300",
    b"e999",
    b"NaN",
    b"true",
    b",",
    b";",
    b"\t",
    b" ",
    b"\n",
    b"\r",
    b"\"",
    b"[",
    b"]",
    b"\0",
    b"\xff",
    b"\xef\xbb\xbf",
    b"4294967296",
];

/// `text` with a few short spans replaced, and occasionally truncated.
pub fn mutate_text(text: String) -> impl Strategy<Value = Vec<u8>> {
    let edit = (
        any::<Index>(),
        select(vec![0, 0, 1, 1, 2, 8, 40, usize::MAX]),
        select(REPLACEMENTS.to_vec()),
    );
    prop::collection::vec(edit, 1..4).prop_map(move |edits| {
        let mut bytes = text.clone().into_bytes();
        for (position, length, replacement) in edits {
            let start = position.index(bytes.len() + 1);
            bytes.splice(
                start..start.saturating_add(length).min(bytes.len()),
                replacement.iter().copied(),
            );
        }
        bytes
    })
}
