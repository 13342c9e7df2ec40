//! One policy's equations for numeric features, in whichever form suits them.

use std::ops::Range;

use faer::Mat;

use super::dense::{DenseSums, DenseSystem};
use super::solution::LinearSolution;
use super::sparse_features::{SparseSums, SparseSystem, list_weighted_rows};
use crate::reason::Reason;
use crate::transitions::{Batch, Consumer, Log, PolicyId, Structure};

enum Sums {
    Dense(DenseSums),
    Sparse(SparseSums),
}

struct FoldSums {
    policy: PolicyId,
    fold: usize,
    gamma: f64,
    sums: Sums,
}

impl Consumer for FoldSums {
    fn consume_batch(&mut self, batch: &Batch) {
        let view = batch.get_view(self.policy);
        let rows = list_weighted_rows(batch, &view, self.fold..self.fold + 1);
        match &mut self.sums {
            Sums::Dense(sums) => rows.for_each(|row| sums.add_row(batch, &view, row, self.gamma)),
            Sums::Sparse(sums) => rows.for_each(|row| sums.add_row(batch, &view, row, self.gamma)),
        }
    }
}

pub struct LinearEquations([FoldSums; 2]);

/// The fixed point of the whole log, and the weights of each fold's own.
pub struct LinearSolutions {
    pub whole: Result<LinearSolution, Reason>,
    pub fold_thetas: [Option<Vec<f64>>; 2],
}

impl LinearEquations {
    pub fn new(log: &Log<'_>, policy: PolicyId) -> Self {
        let make_sums = || match log.features.structure {
            Structure::Dense => Sums::Dense(DenseSums::new(log.get_dimension())),
            structure => Sums::Sparse(SparseSums::new(
                log.get_dimension(),
                structure != Structure::MatrixFree,
            )),
        };
        Self([0, 1].map(|fold| FoldSums {
            policy,
            fold,
            gamma: log.options.gamma,
            sums: make_sums(),
        }))
    }

    pub fn list_consumers(&mut self) -> impl Iterator<Item = &mut dyn Consumer> {
        self.0.iter_mut().map(|sums| sums as &mut dyn Consumer)
    }

    /// `start` is the mean start features.
    pub fn solve(self, log: &Log<'_>, start: &[f64]) -> LinearSolutions {
        let (policy, mut dense, mut sparse) = (self.0[0].policy, Vec::new(), Vec::new());
        for fold in self.0 {
            match fold.sums {
                Sums::Dense(sums) => dense.push(sums.finish_pass()),
                Sums::Sparse(sums) => sparse.push(sums),
            }
        }
        let solve_dense = |sums: &Mat<f64>| {
            DenseSystem::new(sums.as_ref())?.solve(start, &log.features, log.episodes.row_count)
        };
        let make_sparse = |folds: Range<usize>| {
            SparseSystem::new(log, policy, folds.clone(), sparse[folds].iter().collect())
        };
        let solve_whole = || match log.features.structure {
            Structure::Dense => solve_dense(&(&dense[0] + &dense[1])),
            Structure::Sparse {
                has_dense_fallback: true,
                ..
            } => {
                let system = make_sparse(0..2);
                system
                    .solve(start)
                    .or_else(|_| solve_dense(&system.densify()))
            }
            _ => make_sparse(0..2).solve(start),
        };
        let solve_fold = |fold: usize| {
            let theta = match dense.get(fold) {
                Some(sums) => DenseSystem::new(sums.as_ref()).map(|system| system.solve_theta()),
                None => make_sparse(fold..fold + 1).solve_theta(),
            };
            theta
                .ok()
                .filter(|theta| theta.iter().all(|weight| weight.abs() < 1e100))
        };
        let (whole, fold_thetas) = rayon::join(solve_whole, || {
            rayon::join(|| solve_fold(0), || solve_fold(1)).into()
        });
        LinearSolutions { whole, fold_thetas }
    }
}
