//! Numeric features that are sparse, or too many for a dense matrix.

use std::ops::Range;

use faer::Mat;
use rustc_hash::FxHashMap;

use super::krylov::{STOP_LATE, solve_iteratively};
use super::solution::{Leverage, LinearSolution};
use super::sparse_matrix::{ChainSolver, SparseMatrix};
use super::vector::compute_distance;
use crate::reason::Reason;
use crate::transitions::{Batch, Consumer, Log, PolicyId, Structure, TERMINAL, UNKNOWN, View};

/// The rows of `batch` in the folds `folds` that count in the equations of `view`.
pub fn list_weighted_rows(
    batch: &Batch,
    view: &View<'_>,
    folds: Range<usize>,
) -> impl Iterator<Item = usize> {
    let rows = batch
        .spans
        .iter()
        .filter(move |span| folds.contains(&span.fold))
        .flat_map(|span| span.rows.clone());
    rows.filter(|&row| view.weights[row] > 0.0 && view.links[row].next != UNKNOWN)
}

#[derive(Clone, Copy, Default)]
struct Entry {
    a: f64,
    c: f64,
}

/// One fold's sums.
pub struct SparseSums {
    b: Vec<f64>,
    c_diagonal: Vec<f64>,
    /// `None` if A is applied straight from the log.
    entries: Option<FxHashMap<(u32, u32), Entry>>,
}

impl SparseSums {
    pub fn new(feature_count: usize, keeps_entries: bool) -> Self {
        Self {
            b: vec![0.0; feature_count],
            c_diagonal: vec![0.0; feature_count],
            entries: keeps_entries.then(Default::default),
        }
    }

    pub fn add_row(&mut self, batch: &Batch, view: &View<'_>, row: usize, gamma: f64) {
        let (phi, next) = (
            batch.vectors.get_entries(view.logged_links[row].state),
            view.links[row].next,
        );
        for (i, value) in phi.clone() {
            let weighted = view.weights[row] * value;
            self.b[i] += weighted * view.rewards[row];
            self.c_diagonal[i] += weighted * value;
            let Some(entries) = &mut self.entries else {
                continue;
            };
            for (j, value) in phi.clone() {
                let entry = entries.entry((i as u32, j as u32)).or_default();
                (entry.a, entry.c) = (entry.a + weighted * value, entry.c + weighted * value);
            }
            for (j, value) in (next != TERMINAL)
                .then(|| batch.vectors.get_entries(next))
                .into_iter()
                .flatten()
            {
                entries.entry((i as u32, j as u32)).or_default().a -= gamma * weighted * value;
            }
        }
    }
}

/// A pass that multiplies `x` by A, or by its transpose.
struct ProductPass<'a> {
    system: &'a SparseSystem<'a>,
    x: &'a [f64],
    is_transposed: bool,
    product: Vec<f64>,
}

impl Consumer for ProductPass<'_> {
    fn consume_batch(&mut self, batch: &Batch) {
        let (view, gamma) = (
            batch.get_view(self.system.policy),
            self.system.log.options.gamma,
        );
        let multiply = |vector| {
            batch
                .vectors
                .get_entries(vector)
                .map(|(j, value)| value * self.x[j])
                .sum::<f64>()
        };
        for row in list_weighted_rows(batch, &view, self.system.folds.clone()) {
            let (state, next) = (
                view.logged_links[row].state,
                Some(view.links[row].next).filter(|&next| next != TERMINAL),
            );
            let next_term = next.filter(|_| !self.is_transposed).map_or(0.0, multiply);
            let multiple = view.weights[row] * (multiply(state) - gamma * next_term);
            batch
                .vectors
                .add_multiple(state, multiple, &mut self.product);
            if let Some(next) = next.filter(|_| self.is_transposed) {
                batch
                    .vectors
                    .add_multiple(next, -gamma * multiple, &mut self.product);
            }
        }
    }
}

/// The equations of one fold or of both.
pub struct SparseSystem<'a> {
    log: &'a Log<'a>,
    policy: PolicyId,
    folds: Range<usize>,
    sums: Vec<&'a SparseSums>,
    b: Vec<f64>,
    /// 1/C's diagonal, or 0 for a feature that no row has.
    inverse_diagonal: Vec<f64>,
    /// A and its transpose, unless they are applied straight from the log.
    matrices: Option<[SparseMatrix; 2]>,
}

impl<'a> SparseSystem<'a> {
    pub fn new(
        log: &'a Log<'a>,
        policy: PolicyId,
        folds: Range<usize>,
        sums: Vec<&'a SparseSums>,
    ) -> Self {
        let size = log.get_dimension();
        let add_folds = |get: fn(&SparseSums) -> &[f64]| {
            (0..size)
                .map(|j| sums.iter().map(|sums| get(sums)[j]).sum())
                .collect::<Vec<f64>>()
        };
        let inverse_diagonal = add_folds(|sums| &sums.c_diagonal)
            .into_iter()
            .map(|c| if c > 1e-200 { c.recip() } else { 0.0 })
            .collect();
        let matrices = sums[0].entries.is_some().then(|| {
            let entries = sums.iter().flat_map(|sums| sums.entries.iter().flatten());
            let matrix = SparseMatrix::from_entries(
                size,
                entries.map(|(&(i, j), entry)| (i, j, entry.a)).collect(),
            );
            let transposed = matrix.transpose();
            [matrix, transposed]
        });
        Self {
            log,
            policy,
            folds,
            b: add_folds(|sums| &sums.b),
            inverse_diagonal,
            sums,
            matrices,
        }
    }

    /// [C, A, b].
    pub fn densify(&self) -> Mat<f64> {
        let size = self.b.len();
        let mut dense = Mat::from_fn(size, 2 * size + 1, |i, j| {
            if j == 2 * size { self.b[i] } else { 0.0 }
        });
        for (&(i, j), entry) in self
            .sums
            .iter()
            .flat_map(|sums| sums.entries.iter().flatten())
        {
            dense[(i as usize, j as usize)] += entry.c;
            dense[(i as usize, size + j as usize)] += entry.a;
        }
        dense
    }

    fn multiply(&self, x: &[f64], is_transposed: bool) -> Vec<f64> {
        if let Some(matrices) = &self.matrices {
            return matrices[usize::from(is_transposed)].multiply(x);
        }
        let mut pass = ProductPass {
            system: self,
            x,
            is_transposed,
            product: vec![0.0; x.len()],
        };
        // A failed pass stops the iteration, and the next pass over the log reports the error.
        self.log
            .replay(&mut [&mut pass])
            .map_or_else(|_| vec![f64::NAN; x.len()], |()| pass.product)
    }

    /// Solves in units in which C's diagonal is 1, whatever the columns' scales. Unseen features get 0.
    fn solve_system(&self, rhs: &[f64], is_transposed: bool) -> Result<Vec<f64>, Reason> {
        let scales: Vec<_> = self
            .inverse_diagonal
            .iter()
            .map(|inverse| inverse.sqrt())
            .collect();
        let scale = |x: &[f64]| {
            x.iter()
                .zip(&scales)
                .map(|(x, scale)| x * scale)
                .collect::<Vec<_>>()
        };
        let solution = match (&self.matrices, self.log.features.structure) {
            (
                Some([matrix, _]),
                Structure::Sparse {
                    is_one_hot: true, ..
                },
            ) => {
                let entries = matrix
                    .list_entries()
                    .map(|(i, j, value)| (i as u32, j as u32, scales[i] * value * scales[j]));
                let unseen = (0..)
                    .zip(&scales)
                    .filter(|&(_, &scale)| scale == 0.0)
                    .map(|(j, _)| (j, j, 1.0));
                ChainSolver::new(SparseMatrix::from_entries(
                    rhs.len(),
                    entries.chain(unseen).collect(),
                ))
                .solve(&scale(rhs), is_transposed)
            }
            _ => solve_iteratively(
                &|x| scale(&self.multiply(&scale(x), is_transposed)),
                &<[f64]>::to_vec,
                &scale(rhs),
                STOP_LATE,
            ),
        };
        solution.map(|x| scale(&x))
    }

    pub fn solve_theta(&self) -> Result<Vec<f64>, Reason> {
        if self.inverse_diagonal.iter().all(|&inverse| inverse == 0.0) {
            return Err(Reason::NoUsableRows);
        }
        self.solve_system(&self.b, false)
    }

    /// The full solution, for the mean start features `start`.
    pub fn solve(&self, start: &[f64]) -> Result<LinearSolution, Reason> {
        let (theta, features, is_seen) = (self.solve_theta()?, &self.log.features, |j: &usize| {
            self.inverse_diagonal[*j] > 0.0
        });
        // Irregular multiples, so that no two unseen features cancel.
        let find_null_entry = |j: usize| match features.get_magnitude(j) {
            magnitude if magnitude > 0.0 && !is_seen(&j) => (2.0 + (j as f64).sin()) / magnitude,
            _ => 0.0,
        };
        let is_one_hot = matches!(
            features.structure,
            Structure::Sparse {
                is_one_hot: true,
                ..
            }
        );
        Ok(LinearSolution {
            adjoint: self.solve_system(start, true)?,
            reported_theta: (0..theta.len())
                .map(|j| if is_seen(&j) { theta[j] } else { f64::NAN })
                .collect(),
            residual: compute_distance(&self.multiply(&theta, false), &self.b),
            rank: is_one_hot.then(|| (0..theta.len()).filter(is_seen).count()),
            null_space_basis: vec![(0..theta.len()).map(find_null_entry).collect()],
            leverage: Leverage::Diagonal(self.inverse_diagonal.clone()),
            min_singular_triplet: None,
            theta,
        })
    }
}
