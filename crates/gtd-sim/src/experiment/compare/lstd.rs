//! LSTD(λ) on one run.

use faer::linalg::solvers::SolveLstsq;
use faer::{Col, ColRef, Mat, MatRef};

use crate::problem::Outcome;
use crate::{Model, Problem};

/// A direction that the summed, whitened Â moves by much less than this, about one sample's contribution, stays at θ₁.
/// Undamped, the first few hundred samples of `chain-50` give errors thousands of times the starting one.
const DAMPING: f64 = 2.0;

/// Each solve multiplies the bias of the damping by about (DAMPING / σ)², for a singular value σ.
const REFINEMENT_COUNT: usize = 4;

pub(super) struct Lstd<'a> {
    problem: &'a Problem,
    lambda: f64,
    /// Σ e Δφᵀ, by rows, and Σ e r.
    a: Vec<f64>,
    b: Vec<f64>,
    trace: Vec<f64>,
    /// The model's W, so that the damping does not depend on the features' units or angles.
    whitening: Mat<f64>,
    discount: f64,
}

impl<'a> Lstd<'a> {
    pub fn new(model: &'a Model, lambda: f64) -> Self {
        let (problem, feature_count, whitening) = (
            model.problem(),
            model.problem().features(),
            model.compute_whitening().to_dense().into_owned(),
        );
        Self {
            problem,
            lambda,
            a: vec![0.0; feature_count * feature_count],
            b: vec![0.0; feature_count],
            trace: vec![0.0; feature_count],
            whitening,
            discount: 0.0,
        }
    }

    pub fn add_sample(
        &mut self,
        Outcome {
            state,
            next,
            rho,
            reward,
            ..
        }: Outcome,
    ) {
        let (features, gamma) = (&self.problem.feature_table, self.problem.gamma());
        let decay = rho * self.discount * self.lambda;
        self.trace.iter_mut().for_each(|entry| *entry *= decay);
        features.add_to(&mut self.trace, rho, state);
        self.discount = if next < self.problem.states() {
            gamma
        } else {
            0.0
        };
        let rows = self
            .a
            .chunks_exact_mut(features.width())
            .zip(&mut self.b)
            .zip(&self.trace);
        for ((row, b), &entry) in rows.filter(|&(_, &entry)| entry != 0.0) {
            features.add_to(row, entry, state);
            features.add_to(row, -gamma * entry, next);
            *b += entry * reward;
        }
    }

    /// NaN if the sums have overflowed.
    pub fn solve_theta(&self) -> Vec<f64> {
        let (w, start) = (&self.whitening, self.problem.initial_theta());
        let (a, start, rank) = (
            MatRef::from_row_major_slice(&self.a, w.nrows(), w.nrows()),
            ColRef::from_slice(&start),
            w.ncols(),
        );
        let (a, b) = (
            w.transpose() * a * w,
            w.transpose() * (ColRef::from_slice(&self.b) - a * start),
        );
        let damped = Mat::from_fn(2 * rank, rank, |i, j| {
            if i < rank {
                a[(i, j)]
            } else {
                DAMPING * f64::from(i == rank + j)
            }
        });
        let (damped, mut change) = (damped.qr(), Col::zeros(rank));
        for _ in 0..REFINEMENT_COUNT {
            let residual = &b - &a * &change;
            change += damped.solve_lstsq(Col::from_fn(2 * rank, |i| {
                if i < rank { residual[i] } else { 0.0 }
            }));
        }
        (start + w * change).iter().copied().collect()
    }
}
