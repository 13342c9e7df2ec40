//! Numeric features that are few enough to solve for directly, on their span.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt_pivoting::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::matmul;
use faer::linalg::solvers::{PartialPivLu, Solve};
use faer::linalg::triangular_solve::solve_upper_triangular_in_place;
use faer::{Accum, Col, ColRef, Mat, MatRef, Par};

use super::solution::{Leverage, LinearSolution, SingularTriplet};
use super::vector::compute_norm;
use crate::reason::Reason;
use crate::transitions::{Batch, FeatureSpace, TERMINAL, View};

/// A feature is dependent if the others leave less than this share of its sum of squares unexplained.
pub const MIN_PIVOT: f64 = 1e-12;

/// In whitened coordinates A is the identity less a discounted transition matrix, so its scale is at least 1.
const MIN_SINGULAR_VALUE: f64 = 1e-10;

/// With this many rows for each feature, their leverage is not computed.
const AMPLE_ROWS_PER_FEATURE: u64 = 1000;

/// The rows in one matrix product.
const PANEL_LENGTH: usize = 128;

const INVERSE_ITERATIONS: usize = 30;

/// Σ wφ [φ; Δφ; r]ᵀ, which is [C, A, b].
pub struct DenseSums {
    sums: Mat<f64>,
    /// The two factors, whose first `pending_count` rows are not in `sums` yet.
    left: Vec<f64>,
    right: Vec<f64>,
    pending_count: usize,
}

impl DenseSums {
    pub fn new(feature_count: usize) -> Self {
        let sums = Mat::zeros(feature_count, 2 * feature_count + 1);
        Self {
            left: vec![0.0; PANEL_LENGTH * sums.nrows()],
            right: vec![0.0; PANEL_LENGTH * sums.ncols()],
            sums,
            pending_count: 0,
        }
    }

    #[inline(always)]
    pub fn add_row(&mut self, batch: &Batch, view: &View<'_>, row: usize, gamma: f64) {
        let (phi, weight) = (
            batch.vectors.get_dense(view.logged_links[row].state),
            view.weights[row],
        );
        let (next_phi, discount) = match view.links[row].next {
            TERMINAL => (phi, 0.0),
            next => (batch.vectors.get_dense(next), gamma),
        };
        let (width, index) = (phi.len(), self.pending_count);
        let (copy, rest) = self.right[index * (2 * width + 1)..].split_at_mut(width);
        let outputs = self.left[index * width..]
            .iter_mut()
            .zip(copy)
            .zip(&mut *rest);
        for (((weighted, copy), difference), (&x, &next)) in outputs.zip(phi.iter().zip(next_phi)) {
            (*weighted, *copy, *difference) = (weight * x, x, x - discount * next);
        }
        rest[width] = view.rewards[row];
        self.pending_count += 1;
        if self.pending_count == PANEL_LENGTH {
            self.flush_rows();
        }
    }

    fn flush_rows(&mut self) {
        let row_count = std::mem::take(&mut self.pending_count);
        let left = MatRef::from_column_major_slice(&self.left, self.sums.nrows(), PANEL_LENGTH)
            .subcols(0, row_count);
        let right = MatRef::from_row_major_slice(&self.right, PANEL_LENGTH, self.sums.ncols())
            .subrows(0, row_count);
        matmul(&mut self.sums, Accum::Add, left, right, 1.0, Par::Seq);
    }

    pub fn finish_pass(mut self) -> Mat<f64> {
        self.flush_rows();
        self.sums
    }
}

fn to_vec(column: ColRef<'_, f64>) -> Vec<f64> {
    column.iter().copied().collect()
}

/// The equations on the span of the features, in coordinates in which C is the identity.
pub struct DenseSystem<'a> {
    a: MatRef<'a, f64>,
    b: ColRef<'a, f64>,
    /// W, with WᵀCW = I.
    whitening: Mat<f64>,
    /// Columns v with Cv = 0.
    null_space: Mat<f64>,
    /// Of WᵀAW.
    factors: PartialPivLu<f64>,
    min_singular_triplet: SingularTriplet,
}

/// W and the null space of `c`, by a pivoted Cholesky factorisation after scaling each feature by its own weight.
pub fn compute_whitening(
    c: MatRef<'_, f64>,
    min_pivot: f64,
) -> Result<(Mat<f64>, Mat<f64>), Reason> {
    let size = c.nrows();
    let scales: Vec<_> = (0..size)
        .map(|j| {
            if c[(j, j)] > 1e-200 {
                c[(j, j)].sqrt().recip()
            } else {
                0.0
            }
        })
        .collect();
    if scales.iter().all(|&scale| scale == 0.0) {
        return Err(Reason::NoUsableRows);
    }
    let mut factor = Mat::from_fn(size, size, |i, j| scales[i] * c[(i, j)] * scales[j]);
    let (mut order, mut inverse_order) = (vec![0_usize; size], vec![0_usize; size]);
    let mut buffer = MemBuffer::new(cholesky_in_place_scratch::<usize, f64>(
        size,
        Par::Seq,
        Default::default(),
    ));
    let stack = MemStack::new(&mut buffer);
    let result = cholesky_in_place(
        factor.as_mut(),
        &mut order,
        &mut inverse_order,
        Par::Seq,
        stack,
        Default::default(),
    );
    let max_rank = result.map_err(|_| Reason::Overflow)?.0.rank;
    let rank = (0..max_rank)
        .take_while(|&k| factor[(k, k)].powi(2) > min_pivot * (size as f64).sqrt())
        .count();
    // In pivoted order, W = [L₁₁⁻ᵀ; 0] and the null space is [−L₁₁⁻ᵀ L₂₁ᵀ; I].
    let mut basis = Mat::from_fn(size, size, |i, j| {
        if i < rank && j >= rank {
            -factor[(j, i)]
        } else {
            f64::from(i == j)
        }
    });
    solve_upper_triangular_in_place(
        factor.submatrix(0, 0, rank, rank).transpose(),
        basis.subrows_mut(0, rank),
        Par::Seq,
    );
    let get_entry = |j: usize, k: usize| {
        basis[(inverse_order[j], k)] * if scales[j] > 0.0 { scales[j] } else { 1.0 }
    };
    Ok((
        Mat::from_fn(size, rank, get_entry),
        Mat::from_fn(size, size - rank, |j, k| get_entry(j, rank + k)),
    ))
}

impl<'a> DenseSystem<'a> {
    /// `sums` is [C, A, b].
    pub fn new(sums: MatRef<'a, f64>) -> Result<Self, Reason> {
        let size = sums.nrows();
        let (a, (whitening, null_space)) = (
            sums.subcols(size, size),
            compute_whitening(sums.subcols(0, size), MIN_PIVOT)?,
        );
        let whitened = whitening.transpose() * a * &whitening;
        let factors = whitened.partial_piv_lu();
        let mut right = Col::from_fn(whitened.nrows(), |k| 1.5 + (k as f64).cos());
        let (mut left, mut value) = (right.clone(), 0.0);
        for _ in 0..INVERSE_ITERATIONS {
            left = factors.solve_transpose(&right);
            left /= left.norm_l2();
            right = factors.solve(&left);
            value = right.norm_l2().recip();
            right *= value;
        }
        if value.is_nan() || value <= MIN_SINGULAR_VALUE * whitened.norm_max().max(1.0) {
            return Err(Reason::Singular);
        }
        let [left, right] = [left, right].map(|vector| to_vec((&whitening * vector).as_ref()));
        let min_singular_triplet = SingularTriplet { value, left, right };
        Ok(Self {
            a,
            b: sums.col(2 * size),
            whitening,
            null_space,
            factors,
            min_singular_triplet,
        })
    }

    pub fn solve_theta(&self) -> Vec<f64> {
        to_vec((&self.whitening * self.factors.solve(self.whitening.transpose() * self.b)).as_ref())
    }

    /// The full solution, for the mean start features `start`.
    pub fn solve(
        self,
        start: &[f64],
        features: &FeatureSpace,
        row_count: u64,
    ) -> Result<LinearSolution, Reason> {
        let (theta, size, rank) = (self.solve_theta(), start.len(), self.whitening.ncols());
        let adjoint = &self.whitening
            * self
                .factors
                .solve_transpose(self.whitening.transpose() * ColRef::from_slice(start));
        let mut null_space_basis = Vec::new();
        for vector in self.null_space.col_iter() {
            let contributions: Vec<_> = (0..size)
                .map(|j| vector[j] * features.get_magnitude(j))
                .collect();
            let norm = compute_norm(&contributions);
            if let Some(flat) =
                (0..size).find(|&j| features.is_flat(j) && contributions[j].abs() > 1e-6 * norm)
            {
                return Err(Reason::FlatFeature {
                    name: features.names[flat].clone(),
                });
            }
            null_space_basis
                .extend((norm > 0.0).then(|| vector.iter().map(|entry| entry / norm).collect()));
        }
        let (theta_column, mut reported_theta) = (ColRef::from_slice(&theta), theta.clone());
        if rank < size {
            let norms: Vec<_> = self
                .null_space
                .col_iter()
                .map(|vector| vector.norm_l2())
                .collect();
            let basis = Mat::from_fn(size, size - rank, |j, k| self.null_space[(j, k)] / norms[k]);
            let coordinates = (basis.transpose() * &basis)
                .partial_piv_lu()
                .solve(basis.transpose() * theta_column);
            if coordinates.is_all_finite() {
                reported_theta = to_vec((theta_column - basis * coordinates).as_ref());
            }
        }
        features.restore_weights(&mut reported_theta);
        let has_few_rows = row_count < AMPLE_ROWS_PER_FEATURE * rank as u64;
        Ok(LinearSolution {
            residual: (self.b - self.a * theta_column).norm_l2(),
            theta,
            adjoint: to_vec(adjoint.as_ref()),
            reported_theta,
            rank: Some(rank),
            null_space_basis,
            leverage: Leverage::Whitening(
                self.whitening
                    .col_iter()
                    .filter(|_| has_few_rows)
                    .map(to_vec)
                    .collect(),
            ),
            min_singular_triplet: Some(self.min_singular_triplet),
        })
    }
}
