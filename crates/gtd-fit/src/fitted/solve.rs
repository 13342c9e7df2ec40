//! The closed-form solution of the fitted equations, on any prefix of the basis.
//!
//! With H = (AᵀC⁻¹A + λI)⁻¹AᵀC⁻¹, the weights are θ = Hb, and β = Hᵀφ₀ gives each row its marginalised importance
//! weight z·β (Uehara, Huang and Jiang, 2020). The value φ₀·θ + β·(b − Aθ) is then the doubly robust estimate of Kallus
//! and Uehara (2020).

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::solvers::Solve;
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::{Accum, Col, Mat, MatMut, Par, Side};

use super::basis::Basis;
use crate::reason::Reason;

/// Added to C's diagonal, unless rounding in so many rows needs the second for each row.
const GRAM_RIDGE: f64 = 0.01;
const GRAM_RIDGE_PER_ROW: f64 = 1e-8;

/// Replaces each block of rows by its coordinates in the orthonormal basis.
pub fn orthonormalise_rows(basis: &Basis, mut matrix: MatMut<'_, f64>) {
    let block_size = basis.get_feature_count();
    for block in 0..matrix.nrows() / block_size {
        solve_lower_triangular_in_place(
            basis.factor.as_ref(),
            matrix.as_mut().subrows_mut(block * block_size, block_size),
            Par::Seq,
        );
    }
}

/// The same on both sides of C, or of [A, b].
pub fn orthonormalise_matrix(basis: &Basis, mut matrix: Mat<f64>) -> Mat<f64> {
    let size = matrix.nrows();
    orthonormalise_rows(basis, matrix.as_mut());
    orthonormalise_rows(basis, matrix.subcols_mut(0, size).transpose_mut());
    matrix
}

/// The weights of the features as the passes compute them, with a column for each block.
pub fn restore_weights(basis: &Basis, weights: &Col<f64>) -> Mat<f64> {
    let block_size = basis.get_feature_count();
    let mut blocks = Mat::from_fn(block_size, weights.nrows() / block_size, |j, block| {
        weights[block * block_size + j]
    });
    solve_upper_triangular_in_place(basis.factor.transpose(), blocks.as_mut(), Par::Seq);
    blocks
}

/// Some of the features, and the Cholesky factor of their C.
pub struct Subspace {
    indices: Vec<usize>,
    gram_factor: Mat<f64>,
}

pub struct Solution {
    pub value: f64,
    /// These three have an entry for every feature, which is 0 outside the subspace.
    pub theta: Col<f64>,
    pub beta: Col<f64>,
    /// φ₀ − Aᵀβ: how far the weights are from reproducing the target policy's flow of states.
    pub imbalance: Col<f64>,
}

impl Subspace {
    /// The linear features of each block, and the first `kernel_share` of its kernels.
    pub fn new(
        basis: &Basis,
        gram: &Mat<f64>,
        kernel_share: f64,
        row_count: f64,
    ) -> Result<Self, Reason> {
        let block_size = basis.get_feature_count();
        let linear_count = basis.count_linear_features();
        let prefix_length =
            linear_count + (kernel_share * (block_size - linear_count) as f64).ceil() as usize;
        let indices: Vec<_> = (0..gram.nrows())
            .filter(|index| index % block_size < prefix_length)
            .collect();
        let ridge = GRAM_RIDGE.max(GRAM_RIDGE_PER_ROW * row_count);
        let size = indices.len();
        let gram = Mat::from_fn(size, size, |i, j| {
            gram[(indices[i], indices[j])] + if i == j { ridge } else { 0.0 }
        });
        let gram_factor = gram
            .llt(Side::Lower)
            .map_err(|_| Reason::Singular)?
            .L()
            .to_owned();
        Ok(Self {
            indices,
            gram_factor,
        })
    }

    pub fn get_size(&self) -> usize {
        self.indices.len()
    }

    /// `equations` is [A, b], and `start` is φ₀.
    pub fn solve(
        &self,
        equations: &Mat<f64>,
        start: &Col<f64>,
        ridge: f64,
    ) -> Result<Solution, Reason> {
        let indices = &self.indices;
        let size = indices.len();
        let get_column = |j: usize| indices.get(j).copied().unwrap_or(equations.nrows());
        let mut whitened = Mat::from_fn(size, size + 1, |i, j| {
            equations[(indices[i], get_column(j))]
        });
        solve_lower_triangular_in_place(self.gram_factor.as_ref(), whitened.as_mut(), Par::Seq);
        let a = whitened.subcols(0, size);
        let b = whitened.col(size);

        let mut normal = Mat::from_fn(size, size, |i, j| if i == j { ridge } else { 0.0 });
        let full = BlockStructure::Rectangular;
        triangular::matmul(
            &mut normal,
            BlockStructure::TriangularLower,
            Accum::Add,
            a.transpose(),
            full,
            a,
            full,
            1.0,
            Par::Seq,
        );
        let factors = normal.llt(Side::Lower).map_err(|_| Reason::Singular)?;
        let own_start = Col::from_fn(size, |i| start[indices[i]]);
        let theta = factors.solve(a.transpose() * b);
        let dual = factors.solve(&own_start);
        let mut beta = a * &dual;
        let value = own_start.transpose() * &theta + beta.transpose() * (b - a * &theta);
        solve_upper_triangular_in_place(self.gram_factor.transpose(), beta.as_mat_mut(), Par::Seq);

        let scatter = |entries: Col<f64>| {
            let mut all = Col::zeros(start.nrows());
            indices
                .iter()
                .zip(entries.iter())
                .for_each(|(&index, &entry)| all[index] = entry);
            all
        };
        Ok(Solution {
            value,
            theta: scatter(theta),
            beta: scatter(beta),
            imbalance: scatter(faer::Scale(ridge) * dual),
        })
    }
}
