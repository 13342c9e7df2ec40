//! Rank-revealing orthogonalisation of a matrix's rows.

use faer::{Mat, MatRef};
use rayon::prelude::*;

use super::vector::{add_scaled, compute_norm, dot, multiply_vector};

/// rows = coefficients × basis, where the basis has orthonormal rows.
pub(crate) struct RowBasis {
    pub basis: Mat<f64>,
    /// A row's coefficients are exactly 0 on the basis vectors found after it became dependent.
    pub coefficients: Mat<f64>,
    /// The least ratio of a pivot row's residual to its scale.
    pub min_pivot: f64,
}

struct Row {
    index: usize,
    residual: Vec<f64>,
    residual_norm: f64,
    scale: f64,
    coefficients: Vec<f64>,
}

impl RowBasis {
    /// Modified Gram–Schmidt with pivoting.
    ///
    /// Row i is dependent once its residual is at most `tolerance × max(its norm, min_scale)`, so the rank does not
    /// depend on `get_priority`. The next pivot is the row with the largest `get_priority(i) × residual`. It stops
    /// early at `max_rank` basis vectors.
    pub fn new(
        rows: Vec<Vec<f64>>,
        get_priority: &dyn Fn(usize) -> f64,
        tolerance: f64,
        min_scale: f64,
        max_rank: usize,
    ) -> Self {
        let (row_count, width) = (rows.len(), rows.first().map_or(0, Vec::len));
        let create_row = |(index, residual): (usize, Vec<f64>)| {
            let norm = compute_norm(&residual);
            Row {
                index,
                residual,
                residual_norm: norm,
                scale: norm.max(min_scale),
                coefficients: Vec::new(),
            }
        };
        let mut active: Vec<_> = rows.into_iter().enumerate().map(create_row).collect();
        let (mut finished, mut basis, mut rank, mut min_pivot) =
            (vec![Vec::new(); row_count], Vec::new(), 0, 1.0_f64);
        loop {
            let is_complete = rank == max_rank.min(width);
            for row in active.extract_if(.., |row| {
                is_complete || row.residual_norm <= tolerance * row.scale
            }) {
                finished[row.index] = row.coefficients;
            }
            let compute_score = |row: &Row| get_priority(row.index) * row.residual_norm;
            let Some(pivot) = active
                .iter()
                .max_by(|a, b| compute_score(a).total_cmp(&compute_score(b)))
            else {
                break;
            };
            min_pivot = min_pivot.min(pivot.residual_norm / pivot.scale);

            // A second orthogonalisation keeps the basis orthonormal when the residual is small.
            let (mut direction, known) = (
                pivot.residual.clone(),
                MatRef::from_row_major_slice(&basis, rank, width),
            );
            add_scaled(
                &mut direction,
                -1.0,
                &multiply_vector(known.transpose(), &multiply_vector(known, &pivot.residual)),
            );
            let (norm, pivot_index) = (compute_norm(&direction), pivot.index);
            direction.iter_mut().for_each(|x| *x /= norm);
            active
                .par_iter_mut()
                .with_min_len(1 + (1 << 14) / width)
                .for_each(|row| {
                    let coefficient = dot(&row.residual, &direction);
                    row.coefficients.push(coefficient);
                    if row.index == pivot_index {
                        row.residual_norm = 0.0;
                    } else if coefficient != 0.0 {
                        add_scaled(&mut row.residual, -coefficient, &direction);
                        row.residual_norm = compute_norm(&row.residual);
                    }
                });
            basis.extend(direction);
            rank += 1;
        }
        Self {
            basis: MatRef::from_row_major_slice(&basis, rank, width).to_owned(),
            coefficients: Mat::from_fn(row_count, rank, |i, k| {
                finished[i].get(k).copied().unwrap_or(0.0)
            }),
            min_pivot,
        }
    }

    /// An orthonormal basis of rows that are known to be independent.
    pub fn orthonormalize(rows: Vec<Vec<f64>>) -> Mat<f64> {
        Self::new(rows, &|_| 1.0, 0.0, 0.0, usize::MAX).basis
    }
}
