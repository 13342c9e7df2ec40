//! The exact first and second moments of an unprojected linear learner, after Hu and Syed (NeurIPS 2019).
//!
//! With z = (θ − θ*, y, 1), one step of an affine rule is z′ = z + G(o) z, for the outcome o. A *mode* is what the next
//! outcome's distribution depends on: the state on a trajectory, and nothing on independent samples. With s the
//! running sum of θ − θ*, the moments X = E[zzᵀ; mode], Y = E[zsᵀ; mode] and S = E[sᵀQs] follow a linear recursion
//! x′ = x + Lx, where Q is a measure's quadratic form.
//!
//! Where θ* is too far away, another centre takes its place.
//!
//! `doubling` evaluates it exactly by repeated squaring. `series` evaluates it from linear systems in L, which is far
//! cheaper; it serves the search over step sizes, and problems too large to square.

mod affine;
mod block_matrix;
mod curve;
mod doubling;
mod matrix_free;
mod recursion;
mod series;
mod system;

pub(crate) use affine::AffineRule;
pub(crate) use curve::{Accuracy, MomentCurve};
pub(crate) use doubling::compute_count_spacing;
pub(crate) use system::{MEASURES, MomentSystem, Prediction};
