//! Solving a log's equations: Aθ = b for features, with A = Σ ρφΔφᵀ and b = Σ ρrφ, and a Markov model for labels.

mod counts;
mod dense;
mod horizon;
mod krylov;
mod linear;
mod model;
mod panel;
mod solution;
mod sparse_features;
mod sparse_matrix;
mod stationary;
mod vector;

pub use counts::TransitionCounts;
pub use dense::{MIN_PIVOT, compute_whitening};
pub use horizon::solve_horizon;
pub use linear::LinearEquations;
pub use model::{CellMeans, EmpiricalModel};
pub use panel::{Panel, add_lower_products, add_products};
pub use solution::{Continuation, Leverage, LinearSolution, TabularSolution};
pub use stationary::{solve_stationary, solve_values};
pub use vector::compute_dot;
