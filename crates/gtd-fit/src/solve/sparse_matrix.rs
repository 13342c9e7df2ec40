//! Sparse matrices, and systems of the form I − γP.

use std::ops::Range;

use faer::ColMut;
use faer::linalg::solvers::Solve;
use faer::sparse::linalg::solvers::Lu;
use faer::sparse::{SparseColMat, Triplet};

use super::krylov::{STOP_EARLY, check_residual, solve_iteratively};
use super::vector::{compute_distance, compute_norm};
use crate::reason::Reason;

/// Up to this many unknowns, factoring is quicker than iterating whatever the fill.
const MAX_FACTORED_FIRST: usize = 300;

/// Compressed rows, each sorted by column.
#[derive(Clone)]
pub struct SparseMatrix {
    offsets: Vec<usize>,
    pub columns: Vec<u32>,
    pub values: Vec<f64>,
}

impl SparseMatrix {
    /// From (row, column, value) entries in any order. Entries at one position add up.
    pub fn from_entries(row_count: usize, mut entries: Vec<(u32, u32, f64)>) -> Self {
        entries.sort_by_key(|&(row, column, _)| (row, column));
        let mut matrix = Self {
            offsets: vec![0; row_count + 1],
            columns: Vec::new(),
            values: Vec::new(),
        };
        for group in entries.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            matrix.offsets[group[0].0 as usize + 1] += 1;
            matrix.columns.push(group[0].1);
            matrix.values.push(group.iter().map(|entry| entry.2).sum());
        }
        (0..row_count).for_each(|row| matrix.offsets[row + 1] += matrix.offsets[row]);
        matrix
    }

    pub fn get_row_count(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Where a row is in `columns` and `values`.
    pub fn locate_row(&self, row: usize) -> Range<usize> {
        self.offsets[row]..self.offsets[row + 1]
    }

    pub fn get_row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        self.locate_row(row)
            .map(|index| (self.columns[index] as usize, self.values[index]))
    }

    pub fn get_entry(&self, row: usize, column: u32) -> f64 {
        let range = self.locate_row(row);
        self.columns[range.clone()]
            .binary_search(&column)
            .map_or(0.0, |index| self.values[range.start + index])
    }

    pub fn list_entries(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        (0..self.get_row_count()).flat_map(|row| {
            self.get_row(row)
                .map(move |(column, value)| (row, column, value))
        })
    }

    /// For a square matrix.
    pub fn transpose(&self) -> Self {
        Self::from_entries(
            self.get_row_count(),
            self.list_entries()
                .map(|(i, j, value)| (j as u32, i as u32, value))
                .collect(),
        )
    }

    pub fn multiply_row(&self, row: usize, x: &[f64]) -> f64 {
        self.get_row(row)
            .map(|(column, value)| value * x[column])
            .sum()
    }

    pub fn multiply(&self, x: &[f64]) -> Vec<f64> {
        (0..self.get_row_count())
            .map(|row| self.multiply_row(row, x))
            .collect()
    }
}

/// Solves with a matrix whose off-diagonal entries are at most 0, and whose rows or columns sum to at least 0.
///
/// Iteration suits a chain that mixes quickly, whose factors would be dense. A sparse LU suits the others.
pub struct ChainSolver {
    matrix: SparseMatrix,
    factors: Option<Lu<usize, f64>>,
}

impl ChainSolver {
    pub fn new(matrix: SparseMatrix) -> Self {
        Self {
            matrix,
            factors: None,
        }
    }

    /// x with Mx = `rhs`, or with Mᵀx = `rhs`.
    pub fn solve(&mut self, rhs: &[f64], is_transposed: bool) -> Result<Vec<f64>, Reason> {
        if rhs.iter().all(|&entry| entry == 0.0) {
            return Ok(rhs.to_vec());
        }
        let transposed = is_transposed.then(|| self.matrix.transpose());
        let (matrix, size) = (transposed.as_ref().unwrap_or(&self.matrix), rhs.len());
        if self.factors.is_none()
            && size > MAX_FACTORED_FIRST
            && let Ok(x) = solve_preconditioned(matrix, rhs)
        {
            return Ok(x);
        }
        if self.factors.is_none() {
            let triplets: Vec<_> = self
                .matrix
                .list_entries()
                .map(|(row, column, value)| Triplet::new(row, column, value))
                .collect();
            self.factors = SparseColMat::try_new_from_triplets(size, size, &triplets)
                .ok()
                .and_then(|matrix| matrix.sp_lu().ok());
        }
        let (factors, mut x) = (self.factors.as_ref().ok_or(Reason::Singular)?, rhs.to_vec());
        if is_transposed {
            factors.solve_transpose_in_place(ColMut::from_slice_mut(&mut x));
        } else {
            factors.solve_in_place(ColMut::from_slice_mut(&mut x));
        }
        let residual = compute_distance(&matrix.multiply(&x), rhs);
        check_residual(&x, residual, compute_norm(rhs))
            .map(|()| x)
            .map_err(|_| Reason::Singular)
    }
}

/// BiCGSTAB, preconditioned by an incomplete LU that changes only the diagonal. States are numbered as they first
/// appear, so eliminating from the last is exact for corridors and trees.
fn solve_preconditioned(matrix: &SparseMatrix, rhs: &[f64]) -> Result<Vec<f64>, Reason> {
    let get_upper = |row: usize| matrix.get_row(row).filter(move |&(column, _)| column > row);
    let get_lower = |row: usize| {
        matrix
            .get_row(row)
            .take_while(move |&(column, _)| column < row)
    };
    let mut pivots = vec![1.0; rhs.len()];
    for row in (0..rhs.len()).rev() {
        let fill: f64 = get_upper(row)
            .map(|(column, value)| value * matrix.get_entry(column, row as u32) / pivots[column])
            .sum();
        pivots[row] = (matrix.get_entry(row, row as u32) - fill).max(1e-14);
    }
    let precondition = |rhs: &[f64]| {
        let mut x = rhs.to_vec();
        for row in (0..x.len()).rev() {
            x[row] = (x[row]
                - get_upper(row)
                    .map(|(column, value)| value * x[column])
                    .sum::<f64>())
                / pivots[row];
        }
        for row in 0..x.len() {
            x[row] -= get_lower(row)
                .map(|(column, value)| value * x[column])
                .sum::<f64>()
                / pivots[row];
        }
        x
    };
    solve_iteratively(&|x| matrix.multiply(x), &precondition, rhs, STOP_EARLY)
}
