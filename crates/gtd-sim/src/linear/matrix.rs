//! A matrix that is stored densely or by sparse rows.

use std::borrow::Cow;

use faer::{Accum, Mat, MatMut, MatRef, Par};
use serde::{Serialize, Serializer};

use super::vector::multiply_vector;

/// Column indices and values. The values of a repeated index add up.
pub(crate) type SparseRow = Vec<(usize, f64)>;

#[derive(Clone, Debug)]
pub(crate) enum Matrix {
    Dense(Mat<f64>),
    Sparse {
        rows: Vec<SparseRow>,
        column_count: usize,
    },
}

/// `left × right`, on rayon's threads if it is large. The result does not depend on the number of threads.
pub(crate) fn multiply_dense(left: MatRef<'_, f64>, right: MatRef<'_, f64>) -> Mat<f64> {
    fn fill_columns(product: MatMut<'_, f64>, left: MatRef<'_, f64>, right: MatRef<'_, f64>) {
        let column_count = right.ncols();
        if column_count < 256 || left.nrows() * left.ncols() * column_count < 1 << 24 {
            return faer::linalg::matmul::matmul(
                product,
                Accum::Replace,
                left,
                right,
                1.0,
                Par::Seq,
            );
        }
        let (outputs, inputs) = (
            product.split_at_col_mut(column_count / 2),
            right.split_at_col(column_count / 2),
        );
        rayon::join(
            || fill_columns(outputs.0, left, inputs.0),
            || fill_columns(outputs.1, left, inputs.1),
        );
    }
    let mut product = Mat::zeros(left.nrows(), right.ncols());
    fill_columns(product.as_mut(), left, right);
    product
}

impl Matrix {
    pub fn from_rows(rows: Vec<SparseRow>, column_count: usize) -> Self {
        Self::Sparse { rows, column_count }
    }

    pub fn from_diagonal(diagonal: impl IntoIterator<Item = f64>) -> Self {
        let rows: Vec<_> = diagonal
            .into_iter()
            .enumerate()
            .map(|entry| vec![entry])
            .collect();
        Self::Sparse {
            column_count: rows.len(),
            rows,
        }
    }

    pub fn get_row_count(&self) -> usize {
        match self {
            Self::Dense(matrix) => matrix.nrows(),
            Self::Sparse { rows, .. } => rows.len(),
        }
    }

    pub fn get_column_count(&self) -> usize {
        match self {
            Self::Dense(matrix) => matrix.ncols(),
            Self::Sparse { column_count, .. } => *column_count,
        }
    }

    /// Calls `visit` with the row, the column and the value of each non-zero entry.
    pub fn visit_entries(&self, mut visit: impl FnMut(usize, usize, f64)) {
        let mut visit_non_zero = |i, j, value: f64| {
            if value != 0.0 {
                visit(i, j, value);
            }
        };
        match self {
            Self::Dense(matrix) => (0..matrix.ncols()).for_each(|j| {
                matrix
                    .col_as_slice(j)
                    .iter()
                    .enumerate()
                    .for_each(|(i, &x)| visit_non_zero(i, j, x))
            }),
            Self::Sparse { rows, .. } => {
                rows.iter()
                    .enumerate()
                    .for_each(|(i, row)| row.iter().for_each(|&(j, x)| visit_non_zero(i, j, x)));
            }
        }
    }

    pub fn copy_row(&self, index: usize) -> Vec<f64> {
        match self {
            Self::Dense(matrix) => matrix.row(index).iter().copied().collect(),
            Self::Sparse { rows, column_count } => {
                let mut row = vec![0.0; *column_count];
                rows[index].iter().for_each(|&(j, value)| row[j] += value);
                row
            }
        }
    }

    pub fn copy_rows(&self) -> Vec<Vec<f64>> {
        (0..self.get_row_count())
            .map(|index| self.copy_row(index))
            .collect()
    }

    /// The diagonal of a square matrix, and whether every other entry is zero.
    pub fn extract_diagonal(&self) -> (Vec<f64>, bool) {
        let (mut diagonal, mut is_diagonal) = (vec![0.0; self.get_row_count()], true);
        self.visit_entries(|i, j, value| {
            if i == j {
                diagonal[i] += value
            } else {
                is_diagonal = false
            }
        });
        (diagonal, is_diagonal)
    }

    pub fn to_dense(&self) -> Cow<'_, Mat<f64>> {
        if let Self::Dense(matrix) = self {
            return Cow::Borrowed(matrix);
        }
        let mut matrix = Mat::zeros(self.get_row_count(), self.get_column_count());
        self.visit_entries(|i, j, value| matrix[(i, j)] += value);
        Cow::Owned(matrix)
    }

    pub fn transpose(&self) -> Self {
        if let Self::Dense(matrix) = self {
            return Self::Dense(matrix.transpose().to_owned());
        }
        let mut rows = vec![Vec::new(); self.get_column_count()];
        self.visit_entries(|i, j, value| rows[j].push((i, value)));
        Self::from_rows(rows, self.get_row_count())
    }

    /// `self × vector`.
    pub fn apply(&self, vector: &[f64]) -> Vec<f64> {
        match self {
            Self::Dense(matrix) => multiply_vector(matrix.as_ref(), vector),
            Self::Sparse { rows, .. } => rows.iter().map(|row| dot_sparse(row, vector)).collect(),
        }
    }

    /// `selfᵀ × vector`.
    pub fn apply_transpose(&self, vector: &[f64]) -> Vec<f64> {
        if let Self::Dense(matrix) = self {
            return multiply_vector(matrix.transpose(), vector);
        }
        let mut product = vec![0.0; self.get_column_count()];
        self.visit_entries(|i, j, value| product[j] += value * vector[i]);
        product
    }

    /// `self × right`. It is sparse if both are, unless more than a quarter of its entries are non-zero.
    pub fn multiply(&self, right: &Self) -> Self {
        let mut product = match (self, right) {
            (Self::Dense(left), Self::Dense(right)) => {
                return Self::Dense(multiply_dense(left.as_ref(), right.as_ref()));
            }
            (
                Self::Sparse { rows, .. },
                Self::Sparse {
                    rows: right_rows,
                    column_count,
                },
            ) => {
                return multiply_sparse(rows, right_rows, *column_count);
            }
            _ => Mat::zeros(self.get_row_count(), right.get_column_count()),
        };
        if let (Self::Sparse { rows, .. }, Self::Dense(right)) = (self, right) {
            for j in 0..right.ncols() {
                let column = right.col_as_slice(j);
                product
                    .col_as_slice_mut(j)
                    .iter_mut()
                    .zip(rows)
                    .for_each(|(x, row)| *x = dot_sparse(row, column));
            }
        } else if let Self::Dense(left) = self {
            right.visit_entries(|k, j, x| {
                super::vector::add_scaled(product.col_as_slice_mut(j), x, left.col_as_slice(k))
            });
        }
        Self::Dense(product)
    }

    /// `selfᵀ × right`.
    pub fn multiply_transpose(&self, right: &Self) -> Self {
        match (self, right) {
            (Self::Dense(left), Self::Dense(right)) => {
                Self::Dense(multiply_dense(left.transpose(), right.as_ref()))
            }
            _ => self.transpose().multiply(right),
        }
    }
}

fn dot_sparse(row: &SparseRow, vector: &[f64]) -> f64 {
    row.iter().map(|&(j, value)| value * vector[j]).sum()
}

/// Gustavson's algorithm.
fn multiply_sparse(left: &[SparseRow], right: &[SparseRow], column_count: usize) -> Matrix {
    let (mut sums, mut last_row) = (vec![0.0; column_count], vec![usize::MAX; column_count]);
    let multiply_row = |(i, row): (usize, &SparseRow)| {
        let mut columns = Vec::new();
        for &(k, scale) in row {
            for &(j, value) in &right[k] {
                if std::mem::replace(&mut last_row[j], i) != i {
                    columns.push(j);
                }
                sums[j] += scale * value;
            }
        }
        columns
            .into_iter()
            .map(|j| (j, std::mem::take(&mut sums[j])))
            .collect::<SparseRow>()
    };
    let rows: Vec<_> = left.iter().enumerate().map(multiply_row).collect();
    let is_dense = 4 * rows.iter().map(Vec::len).sum::<usize>() > rows.len() * column_count;
    let product = Matrix::from_rows(rows, column_count);
    if is_dense {
        Matrix::Dense(product.to_dense().into_owned())
    } else {
        product
    }
}

/// As a list of dense rows, which are expanded one at a time.
impl Serialize for Matrix {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq((0..self.get_row_count()).map(|index| self.copy_row(index)))
    }
}
