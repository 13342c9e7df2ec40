//! The list of a sparse vector's active entries. An entry is active unless its bits are those of +0.

use crate::Float;

/// Appends `feature` to the list if `entry` is inactive, and sets `entry` to −0. Indices are stored in a number's bits.
#[inline(always)]
pub fn mark_active<T: Float>(
    entry: &mut T,
    feature: usize,
    list: &mut [T],
    active_count: &mut usize,
) {
    if entry.to_word() == 0 {
        core::hint::cold_path();
        (*entry, list[*active_count]) = (-T::default(), T::from_word(feature as u64));
        *active_count += 1;
    }
}

/// `entry + change`, with −0 where the two cancel, so that an active entry stays active.
#[inline(always)]
pub fn add_to_active<T: Float>(entry: T, change: T) -> T {
    -(-change - entry)
}
