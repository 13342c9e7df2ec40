//! Sparse matrices of dense square blocks, one block row for each mode.

use std::collections::{BTreeMap, BTreeSet};

use faer::linalg::matmul::matmul;
use faer::linalg::solvers::{PartialPivLu, Solve};
use faer::{Accum, Mat, MatRef, Par};

#[derive(Clone)]
pub(super) struct BlockMatrix {
    block_size: usize,
    rows: Vec<BTreeMap<usize, Mat<f64>>>,
}

/// The order in which the modes are eliminated, and its cost.
pub(super) struct EliminationOrder {
    modes: Vec<usize>,
    /// The block products and factorisations that it takes.
    pub operation_count: usize,
    /// The blocks in the factors.
    pub block_count: usize,
}

impl EliminationOrder {
    /// Markowitz's greedy order, for blocks at `(row, column)`.
    pub fn new(mode_count: usize, blocks: impl Iterator<Item = (usize, usize)>) -> Self {
        let (mut rows, mut columns) = (
            vec![BTreeSet::new(); mode_count],
            vec![BTreeSet::new(); mode_count],
        );
        for (i, j) in blocks.filter(|(i, j)| i != j) {
            rows[i].insert(j);
            columns[j].insert(i);
        }
        let mut order = Self {
            modes: Vec::new(),
            operation_count: 0,
            block_count: 0,
        };
        let mut remaining: BTreeSet<_> = (0..mode_count).collect();
        while let Some(&k) = remaining
            .iter()
            .min_by_key(|&&k| rows[k].len() * columns[k].len())
        {
            let (row, column) = (
                std::mem::take(&mut rows[k]),
                std::mem::take(&mut columns[k]),
            );
            for &i in &column {
                rows[i].remove(&k);
                rows[i].extend(row.iter().filter(|&&j| j != i));
            }
            for &j in &row {
                columns[j].remove(&k);
                columns[j].extend(column.iter().filter(|&&i| i != j));
            }
            remaining.remove(&k);
            order.modes.push(k);
            order.operation_count += 1 + row.len() * (1 + column.len());
            order.block_count += 1 + row.len() + column.len();
        }
        order
    }
}

/// The elimination of one mode.
struct Pivot {
    mode: usize,
    diagonal: PartialPivLu<f64>,
    /// The blocks of the remaining modes in its column.
    column: Vec<(usize, Mat<f64>)>,
    /// The blocks in its row, multiplied by the diagonal block's inverse.
    row: BTreeMap<usize, Mat<f64>>,
}

/// The block LU factors of shift·I − L.
pub(super) struct BlockFactors {
    block_size: usize,
    pivots: Vec<Pivot>,
}

impl BlockMatrix {
    pub fn new(mode_count: usize, block_size: usize) -> Self {
        Self {
            block_size,
            rows: vec![BTreeMap::new(); mode_count],
        }
    }

    fn get_block_mut(&mut self, row: usize, column: usize) -> &mut Mat<f64> {
        self.rows[row]
            .entry(column)
            .or_insert_with(|| Mat::zeros(self.block_size, self.block_size))
    }

    /// Adds `scale × block` at `(row, column)`.
    pub fn add_block(&mut self, row: usize, column: usize, scale: f64, block: &Mat<f64>) {
        let sum = self.get_block_mut(row, column);
        for j in 0..block.ncols() {
            crate::linear::add_scaled(sum.col_as_slice_mut(j), scale, block.col_as_slice(j));
        }
    }

    pub fn add_identity(&mut self, row: usize, column: usize, scale: f64) {
        let block = self.get_block_mut(row, column);
        (0..block.nrows()).for_each(|j| block[(j, j)] += scale);
    }

    fn list_blocks(&self) -> impl Iterator<Item = (usize, usize, &Mat<f64>)> {
        let size = self.block_size;
        self.rows.iter().enumerate().flat_map(move |(i, row)| {
            row.iter()
                .map(move |(j, block)| (i * size, j * size, block))
        })
    }

    pub fn to_dense(&self) -> Mat<f64> {
        let size = self.block_size;
        let mut dense = Mat::zeros(self.rows.len() * size, self.rows.len() * size);
        self.list_blocks()
            .for_each(|(i, j, block)| dense.submatrix_mut(i, j, size, size).copy_from(block));
        dense
    }

    pub fn apply(&self, input: MatRef<'_, f64>) -> Mat<f64> {
        let (size, mut output) = (self.block_size, Mat::zeros(input.nrows(), input.ncols()));
        for (i, j, block) in self.list_blocks() {
            matmul(
                output.subrows_mut(i, size),
                Accum::Add,
                block.as_ref(),
                input.subrows(j, size),
                1.0,
                Par::Seq,
            );
        }
        output
    }

    /// Factors shift·I − self.
    ///
    /// It pivots only within blocks. That suffices if the recursion is stable: the matrix is then a block M-matrix
    /// for the cone of positive semi-definite matrices.
    pub fn factor(mut self, shift: f64, order: &EliminationOrder) -> BlockFactors {
        // The factors are those of self − shift·I; `solve` changes the sign.
        (0..self.rows.len()).for_each(|mode| self.add_identity(mode, mode, -shift));
        let mut pivots = Vec::new();
        for &mode in &order.modes {
            let mut row = std::mem::take(&mut self.rows[mode]);
            let diagonal = row
                .remove(&mode)
                .expect("the shift was added")
                .partial_piv_lu();
            row.values_mut()
                .for_each(|block| diagonal.solve_in_place(block.as_mut()));
            let column: Vec<_> = self
                .rows
                .iter_mut()
                .enumerate()
                .filter_map(|(i, row)| Some((i, row.remove(&mode)?)))
                .collect();
            for ((i, left), (&j, right)) in column
                .iter()
                .flat_map(|left| row.iter().map(move |right| (left, right)))
            {
                matmul(
                    self.get_block_mut(*i, j).as_mut(),
                    Accum::Add,
                    left.as_ref(),
                    right.as_ref(),
                    -1.0,
                    Par::Seq,
                );
            }
            pivots.push(Pivot {
                mode,
                diagonal,
                column,
                row,
            });
        }
        BlockFactors {
            block_size: self.block_size,
            pivots,
        }
    }
}

impl BlockFactors {
    /// (shift·I − L)⁻¹ `right_side`.
    pub fn solve(&self, right_side: MatRef<'_, f64>) -> Mat<f64> {
        let (size, mut x) = (self.block_size, -right_side);
        for Pivot {
            mode,
            diagonal,
            column,
            ..
        } in &self.pivots
        {
            diagonal.solve_in_place(x.subrows_mut(mode * size, size));
            let solved = x.subrows(mode * size, size).to_owned();
            for (i, block) in column {
                matmul(
                    x.subrows_mut(i * size, size),
                    Accum::Add,
                    block.as_ref(),
                    solved.as_ref(),
                    -1.0,
                    Par::Seq,
                );
            }
        }
        for Pivot { mode, row, .. } in self.pivots.iter().rev() {
            for (j, block) in row {
                let solved = x.subrows(j * size, size).to_owned();
                matmul(
                    x.subrows_mut(mode * size, size),
                    Accum::Add,
                    block.as_ref(),
                    solved.as_ref(),
                    -1.0,
                    Par::Seq,
                );
            }
        }
        x
    }
}
