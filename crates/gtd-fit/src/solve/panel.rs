//! Sums of outer products, which are collected in panels of rows and added as matrix products.

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, MatMut, MatRef, Par};
use rayon::prelude::*;

/// The rows of one matrix product.
const PANEL_LENGTH: usize = 256;

/// The columns of the result that one task computes. The split is fixed, so that no sum depends on the threads.
const COLUMNS_PER_TASK: usize = 168;

/// Rows of one width that have not been added to the sums yet.
#[derive(Clone)]
pub struct Panel {
    cells: Vec<f64>,
    width: usize,
    row_count: usize,
}

impl Panel {
    pub fn new(width: usize) -> Self {
        Self {
            cells: Vec::new(),
            width,
            row_count: 0,
        }
    }

    /// A new row, whose cells are arbitrary.
    pub fn push_row(&mut self) -> &mut [f64] {
        self.row_count += 1;
        self.cells
            .resize(self.cells.len().max(self.row_count * self.width), 0.0);
        &mut self.cells[(self.row_count - 1) * self.width..][..self.width]
    }

    pub fn is_full(&self) -> bool {
        self.row_count == PANEL_LENGTH
    }

    /// The rows, which then leave the panel.
    pub fn take_rows(&mut self) -> MatRef<'_, f64> {
        let row_count = std::mem::take(&mut self.row_count);
        MatRef::from_row_major_slice(&self.cells[..row_count * self.width], row_count, self.width)
    }
}

/// Each task's first column, and its columns of `sums`.
fn split_columns(mut sums: MatMut<'_, f64>) -> Vec<(usize, MatMut<'_, f64>)> {
    let mut tasks = Vec::new();
    for start in (0..sums.ncols()).step_by(COLUMNS_PER_TASK) {
        let width = COLUMNS_PER_TASK.min(sums.ncols());
        let columns;
        (columns, sums) = sums.split_at_col_mut(width);
        tasks.push((start, columns));
    }
    tasks
}

/// `sums += leftᵀ right`.
pub fn add_products(sums: MatMut<'_, f64>, left: MatRef<'_, f64>, right: MatRef<'_, f64>) {
    split_columns(sums)
        .into_par_iter()
        .for_each(|(start, sums)| {
            let right = right.subcols(start, sums.ncols());
            matmul(sums, Accum::Add, left.transpose(), right, 1.0, Par::Seq);
        });
}

/// `sums += rowsᵀ rows`, in the lower triangle only.
pub fn add_lower_products(sums: MatMut<'_, f64>, rows: MatRef<'_, f64>) {
    let size = sums.nrows();
    split_columns(sums)
        .into_par_iter()
        .for_each(|(start, sums)| {
            let width = sums.ncols();
            let columns = rows.subcols(start, width);
            let (diagonal, below) = sums
                .subrows_mut(start, size - start)
                .split_at_row_mut(width);
            let full = BlockStructure::Rectangular;
            let lower = BlockStructure::TriangularLower;
            triangular::matmul(
                diagonal,
                lower,
                Accum::Add,
                columns.transpose(),
                full,
                columns,
                full,
                1.0,
                Par::Seq,
            );
            matmul(
                below,
                Accum::Add,
                rows.subcols(start + width, size - start - width)
                    .transpose(),
                columns,
                1.0,
                Par::Seq,
            );
        });
}
