//! Linear algebra for the exact models, on top of faer's dense kernels.

mod eigen;
mod krylov;
mod matrix;
mod orthogonal;
mod vector;

pub(crate) use eigen::{Eigenpairs, compute_largest_eigenvalue, compute_operator_norm};
pub(crate) use krylov::KrylovSolver;
pub(crate) use matrix::{Matrix, SparseRow, multiply_dense};
pub(crate) use orthogonal::RowBasis;
pub(crate) use vector::{
    add_scaled, compute_max_norm, compute_norm, create_probe, dot, multiply_vector,
    subtract_vectors,
};
