//! The fitted estimate: the minimiser of GTD2's objective, the projected Bellman error, on features of its own.
//!
//! One pass surveys the columns, a second sums the equations of every policy, and a third finds each unit's effect.

mod basis;
mod chunk;
mod effects;
mod equations;
mod estimate;
mod form;
mod history;
mod local_residual;
mod solve;
mod survey;

pub use estimate::{FittedEstimate, estimate_fitted};
