//! Floating-point helpers that both stores use.

use crate::Float;
use crate::update::RecurrentState;

/// Adds `addend` to `total`, and leaves the rounding error in `addend` (Knuth's two-sum).
#[inline(always)]
pub fn add_compensated<T: Float>(addend: &mut T, total: &mut T) {
    let sum = *total + *addend;
    let rounded_addend = sum - *total;
    *addend = (*total - (sum - rounded_addend)) + (*addend - rounded_addend);
    *total = sum;
}

/// Whether the squared norms and F are finite after a step. A NaN or an infinity in the input propagates to them.
#[inline(always)]
pub fn is_state_finite<T: Float>(state: &RecurrentState<T>, squared_trace: T) -> bool {
    (state.squared_norms.theta + state.squared_norms.y + state.follow_on + squared_trace)
        .is_finite()
}
