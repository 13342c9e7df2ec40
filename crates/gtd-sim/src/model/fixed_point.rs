//! θ* = A⁺b, and systems in A.
//!
//! The equations are solved in a [`Basis`], each divided by its coordinate's own weight. With tabular features that
//! turns A into I − γP, however rare a state is.

use faer::linalg::solvers::{PartialPivLu, Solve, SolveLstsq};
use faer::{ColRef, Mat};

use super::basis::Basis;
use super::error::ModelError;
use super::value::BellmanSolver;
use crate::linear::{
    Matrix, RowBasis, compute_norm, create_probe, multiply_dense, subtract_vectors,
};

/// θ* has about six correct digits at this condition number.
const MAX_CONDITION_NUMBER: f64 = 1e10;
/// A scaled equation within this distance of the span of the others depends on them.
const SINGULARITY_TOLERANCE: f64 = 1e-12;
/// The largest residual of a solution, relative to the sizes of the terms.
const RESIDUAL_TOLERANCE: f64 = 1e-10;

/// Solves systems in N = diag(E[ψψᵀ])⁻¹ E[ρψΔψᵀ].
#[derive(Debug)]
pub(super) enum SpanSolver {
    /// N = I − γP on these states.
    Tabular {
        states: Vec<usize>,
        state_count: usize,
        solver: BellmanSolver,
    },
    Dense(PartialPivLu<f64>),
}

impl SpanSolver {
    /// Factors N, and estimates its condition number against the rounding error in its entries.
    pub fn factor(system: &Matrix) -> Result<Self, ModelError> {
        let dense = system.to_dense();
        let solver = Self::Dense(dense.partial_piv_lu());
        // Two steps of inverse iteration approach the norm of the inverse.
        let first = solver.solve(&create_probe(dense.nrows()), false);
        let inverse_norm = compute_norm(&solver.solve(&first, true)) / compute_norm(&first);
        match inverse_norm * dense.norm_max().max(1.0) {
            ..=MAX_CONDITION_NUMBER => Ok(solver),
            estimate => Err(ModelError::IllConditionedFixedPoint {
                condition_number: estimate.min(f64::EPSILON.recip()),
            }),
        }
    }

    /// N⁻¹ `right_side`, or its transpose's.
    pub fn solve(&self, right_side: &[f64], is_transposed: bool) -> Vec<f64> {
        match self {
            Self::Tabular {
                states,
                state_count,
                solver,
            } => {
                let mut padded = vec![0.0; *state_count];
                states
                    .iter()
                    .zip(right_side)
                    .for_each(|(&state, &x)| padded[state] = x);
                let solution = solver.solve(&padded, is_transposed);
                states.iter().map(|&state| solution[state]).collect()
            }
            Self::Dense(lu) => {
                let column = ColRef::from_slice(right_side);
                (if is_transposed {
                    lu.solve_transpose(column)
                } else {
                    lu.solve(column)
                })
                .iter()
                .copied()
                .collect()
            }
        }
    }
}

/// Whether `solution` solves `system × x = right_side`. `right_side_scale` bounds the terms that were summed in it.
pub(super) fn is_solution(
    system: &Matrix,
    solution: &[f64],
    right_side: &[f64],
    right_side_scale: f64,
) -> bool {
    let residual = compute_norm(&subtract_vectors(&system.apply(solution), right_side));
    residual
        <= RESIDUAL_TOLERANCE
            * (right_side_scale + system.to_dense().norm_l2().max(1.0) * compute_norm(solution))
}

/// An orthonormal basis of A's row space, from the scaled equations diag(E[ψψᵀ])⁻¹ E[ρψΔφᵀ].
///
/// `None` if some equation is too close to dependent to be classified.
pub(super) fn find_row_space(equations: &Matrix, basis: &Basis) -> Option<Mat<f64>> {
    // A feature that is zero on the weighted states may be non-zero on next states, and keeps its own units.
    let largest = basis
        .feature_scales
        .iter()
        .copied()
        .filter(|scale| scale.is_finite())
        .fold(0.0, f64::max);
    let scales: Vec<_> = basis
        .feature_scales
        .iter()
        .map(|scale| scale.min(largest))
        .collect();
    let scaled = equations.multiply(&Matrix::from_diagonal(
        scales.iter().map(|scale| scale.recip()),
    ));
    let rows = RowBasis::new(
        scaled.copy_rows(),
        &|_| 1.0,
        SINGULARITY_TOLERANCE,
        1.0,
        usize::MAX,
    );
    let row_space = Matrix::Dense(rows.basis).multiply(&Matrix::from_diagonal(scales));
    (rows.min_pivot * MAX_CONDITION_NUMBER >= 1.0)
        .then(|| RowBasis::orthonormalize(row_space.copy_rows()))
}

/// The vector in the span of the rows of `row_space` that minimises ‖system × x − right_side‖.
pub(super) fn solve_least_squares(
    system: &Matrix,
    right_side: &[f64],
    row_space: &Mat<f64>,
) -> Vec<f64> {
    if row_space.nrows() == 0 {
        return vec![0.0; system.get_column_count()];
    }
    let reduced = multiply_dense(system.to_dense().as_ref().as_ref(), row_space.transpose());
    (row_space.transpose() * reduced.qr().solve_lstsq(ColRef::from_slice(right_side)))
        .iter()
        .copied()
        .collect()
}
