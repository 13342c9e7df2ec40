//! Eigenvalues of symmetric matrices and operators.

use faer::{Mat, Side};

use super::matrix::Matrix;
use super::vector::{add_scaled, compute_norm, create_probe, dot};

/// Operators up to this dimension are expanded and decomposed directly.
const MAX_DIRECT_DIMENSION: usize = 32;
const MAX_LANCZOS_STEPS: usize = 3000;
/// Lanczos stops once half as many steps again change the estimate by less than this fraction.
const LANCZOS_TOLERANCE: f64 = 1e-12;

/// A symmetric matrix's eigenvalues, and its eigenvectors as columns.
#[derive(Clone, Debug)]
pub(crate) struct Eigenpairs {
    pub values: Vec<f64>,
    pub vectors: Matrix,
}

impl Eigenpairs {
    /// Returns `None` if the matrix is not finite.
    pub fn new(matrix: &Matrix) -> Option<Self> {
        if let (values, true) = matrix.extract_diagonal() {
            let vectors = Matrix::from_diagonal(values.iter().map(|_| 1.0));
            return values
                .iter()
                .all(|value| value.is_finite())
                .then_some(Self { values, vectors });
        }
        // The decomposition squares the entries, so they are scaled to at most 1.
        let matrix = matrix.to_dense();
        let scale = matrix.is_all_finite().then(|| matrix.norm_max())?;
        let eigen = (&*matrix / scale).self_adjoint_eigen(Side::Lower).ok()?;
        let values = eigen
            .S()
            .column_vector()
            .iter()
            .map(|value| value * scale)
            .collect();
        Some(Self {
            values,
            vectors: Matrix::Dense(eigen.U().to_owned()),
        })
    }
}

type Operator<'a> = &'a mut dyn FnMut(&[f64]) -> Vec<f64>;

/// max(λ_max, 0) of the symmetric operator `apply`, or infinity if its values are not finite.
pub(crate) fn compute_largest_eigenvalue(dimension: usize, apply: Operator<'_>) -> f64 {
    if dimension <= MAX_DIRECT_DIMENSION {
        let identity = Matrix::from_diagonal(vec![1.0; dimension]);
        let columns: Vec<_> = (0..dimension)
            .map(|j| apply(&identity.copy_row(j)))
            .collect();
        let eigenpairs = Eigenpairs::new(&Matrix::Dense(Mat::from_fn(
            dimension,
            dimension,
            |i, j| columns[j][i],
        )));
        return eigenpairs.map_or(f64::INFINITY, |pairs| {
            pairs.values.into_iter().fold(0.0, f64::max)
        });
    }
    // Lanczos without reorthogonalisation: the loss of orthogonality only repeats converged eigenvalues.
    let (mut diagonal, mut off_diagonal) = (Vec::new(), vec![0.0]);
    let (mut previous, mut current) = (vec![0.0; dimension], create_probe(dimension));
    let (mut estimate, mut next_check) = (0.0, 6);
    loop {
        let mut next = apply(&current);
        add_scaled(&mut next, -off_diagonal[diagonal.len()], &previous);
        let alpha = dot(&next, &current);
        add_scaled(&mut next, -alpha, &current);
        let beta = compute_norm(&next);
        if !(alpha + beta).is_finite() {
            return f64::INFINITY;
        }
        diagonal.push(alpha);
        let is_invariant = beta <= 1e-14 * alpha.abs();
        if is_invariant || diagonal.len() == next_check {
            let improved = bisect_largest_eigenvalue(&diagonal, &off_diagonal);
            let change = if is_invariant {
                0.0
            } else {
                (improved - estimate).abs()
            };
            if change <= LANCZOS_TOLERANCE * improved || next_check >= MAX_LANCZOS_STEPS {
                // The estimates approach λ_max from below, and bounds need an upper estimate.
                return improved + change;
            }
            (estimate, next_check) = (improved, next_check * 3 / 2);
        }
        off_diagonal.push(beta);
        next.iter_mut().for_each(|x| *x /= beta);
        previous = std::mem::replace(&mut current, next);
    }
}

/// max(λ_max, 0) of a symmetric tridiagonal matrix. `off_diagonal[i]` joins rows i − 1 and i.
fn bisect_largest_eigenvalue(diagonal: &[f64], off_diagonal: &[f64]) -> f64 {
    // λ_max < shift exactly when every pivot of shift·I − T is positive.
    let is_upper_bound = |shift: f64| {
        let compute_pivot = |pivot: f64, (alpha, beta): (&f64, &f64)| {
            Some(shift - alpha - beta * (beta / pivot)).filter(|&next| next > 0.0)
        };
        diagonal
            .iter()
            .zip(off_diagonal)
            .try_fold(1.0, compute_pivot)
            .is_some()
    };
    let (mut low, mut high) = (
        0.0,
        3.0 * diagonal
            .iter()
            .chain(off_diagonal)
            .fold(0.0, |max, x| x.abs().max(max)),
    );
    for _ in 0..60 {
        let middle = f64::midpoint(low, high);
        *(if is_upper_bound(middle) {
            &mut high
        } else {
            &mut low
        }) = middle;
    }
    high
}

/// The largest singular value of an operator that takes vectors of length `column_count`.
pub(crate) fn compute_operator_norm(
    column_count: usize,
    apply: &dyn Fn(&[f64]) -> Vec<f64>,
    apply_transpose: &dyn Fn(&[f64]) -> Vec<f64>,
) -> f64 {
    compute_largest_eigenvalue(column_count, &mut |x| apply_transpose(&apply(x))).sqrt()
}

impl Matrix {
    /// max(λ_max, 0) of a symmetric matrix.
    pub fn compute_largest_eigenvalue(&self) -> f64 {
        match self.extract_diagonal() {
            (diagonal, true) => diagonal.into_iter().fold(0.0, f64::max),
            _ => compute_largest_eigenvalue(self.get_row_count(), &mut |x| self.apply(x)),
        }
    }

    /// The largest singular value.
    pub fn compute_spectral_norm(&self) -> f64 {
        match self {
            Self::Sparse { rows, .. } if rows.iter().all(|row| row.len() <= 1) => self
                .multiply_transpose(self)
                .compute_largest_eigenvalue()
                .sqrt(),
            _ => compute_operator_norm(self.get_column_count(), &|x| self.apply(x), &|x| {
                self.apply_transpose(x)
            }),
        }
    }
}
