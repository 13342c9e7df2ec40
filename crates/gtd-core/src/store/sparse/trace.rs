//! A trace that stores a list of its active entries.

use super::active_list::{add_to_active, mark_active};
use crate::{Float, Number};

/// An entry is dropped once it is below this fraction of the trace's largest entry.
const RELATIVE_THRESHOLD: f64 = 1e-8;

/// The trace, borrowed for one step.
pub struct Trace<'a, T> {
    pub values: &'a mut [T],
    pub active_list: &'a mut [T],
    pub active_count: &'a mut usize,
}

impl<T: Float> Trace<'_, T> {
    #[inline(always)]
    pub fn iter_entries(&self) -> impl ExactSizeIterator<Item = (usize, T)> {
        self.active_list[..*self.active_count].iter().map(|index| {
            let feature = index.to_word() as usize;
            (feature, self.values[feature])
        })
    }

    /// e ← decay × e + gain × φ. `largest` is the largest magnitude in e.
    #[inline(always)]
    pub fn advance(
        &mut self,
        decay: T,
        gain: T,
        largest: T,
        phi: impl Iterator<Item = (usize, T)>,
    ) {
        let zero = T::default();
        let threshold = largest * decay * T::from_f64(RELATIVE_THRESHOLD);
        let mut retained_count = 0;
        let (values, active_list) = (
            &mut *self.values,
            &mut self.active_list[..*self.active_count],
        );
        for position in 0..active_list.len() {
            let index = active_list[position];
            let value = &mut values[index.to_word() as usize];
            let decayed = *value * decay;
            // Entries expire in order, so this branch is predictable. A select would delay the stores' addresses.
            if Number::abs(decayed) > threshold {
                (*value, active_list[retained_count]) = (decayed, index);
                retained_count += 1;
            } else {
                *value = zero;
            }
        }
        *self.active_count = retained_count;
        for (feature, x) in phi {
            let value = &mut self.values[feature];
            mark_active(value, feature, self.active_list, self.active_count);
            *value = add_to_active(*value, gain * x);
        }
    }
}
