//! The feature matrix, with the indices of its non-zeros.

use faer::MatRef;

use super::spec::FeatureSpec;
use crate::linear::Matrix;

/// Φ, with one more row, of zeros, for the end of an episode.
#[derive(Clone, Debug)]
pub(crate) struct Features {
    width: usize,
    values: Vec<f64>,
    supports: Vec<Vec<u32>>,
}

impl Features {
    pub fn new(spec: &FeatureSpec, states: usize) -> Self {
        let width = if let FeatureSpec::Rows(rows) = spec {
            rows[0].len()
        } else {
            states
        };
        let (mut values, mut supports) = (
            vec![0.0; (states + 1) * width],
            vec![Vec::new(); states + 1],
        );
        for (state, (row, support)) in values
            .chunks_mut(width)
            .zip(&mut supports)
            .take(states)
            .enumerate()
        {
            match spec {
                FeatureSpec::Tabular => (row[state], *support) = (1.0, vec![state as u32]),
                FeatureSpec::Rows(rows) => {
                    row.copy_from_slice(&rows[state]);
                    *support = (0..width as u32)
                        .filter(|&j| row[j as usize] != 0.0)
                        .collect();
                }
            }
        }
        Self {
            width,
            values,
            supports,
        }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn row(&self, state: usize) -> &[f64] {
        &self.values[state * self.width..][..self.width]
    }

    /// Φ, stored sparsely if visiting the non-zeros one by one is faster than SIMD over whole rows.
    pub fn to_matrix(&self) -> Matrix {
        if self
            .supports
            .iter()
            .all(|support| support.len() * 12 <= self.width)
        {
            let rows = (0..self.supports.len()).map(|state| self.list_non_zeros(state).collect());
            return Matrix::from_rows(rows.collect(), self.width);
        }
        Matrix::Dense(
            MatRef::from_row_major_slice(&self.values, self.supports.len(), self.width).to_owned(),
        )
    }

    pub fn list_non_zeros(
        &self,
        state: usize,
    ) -> impl ExactSizeIterator<Item = (usize, f64)> + Clone {
        let row = self.row(state);
        self.supports[state]
            .iter()
            .map(move |&j| (j as usize, row[j as usize]))
    }

    /// Every row, concatenated.
    pub fn get_values(&self) -> &[f64] {
        &self.values
    }

    /// sum += multiple × φ(state).
    pub fn add_to(&self, sum: &mut [f64], multiple: f64, state: usize) {
        if self.supports[state].len() * 4 < self.width {
            self.list_non_zeros(state)
                .for_each(|(j, x)| sum[j] += multiple * x);
        } else {
            sum.iter_mut()
                .zip(self.row(state))
                .for_each(|(sum, x)| *sum += multiple * x);
        }
    }

    /// φ·φ, φ·Δφ and Δφ·Δφ, for Δφ = φ(state) − γφ(next).
    pub fn compute_gram(&self, state: usize, next: usize, gamma: f64) -> [f64; 3] {
        let (row, next_row, mut sums) = (self.row(state), self.row(next), [0.0; 3]);
        for (j, x) in self.list_non_zeros(state) {
            let difference = x - gamma * next_row[j];
            sums = [
                sums[0] + x * x,
                sums[1] + x * difference,
                sums[2] + difference * difference,
            ];
        }
        if self.supports[state].len() < self.width {
            sums[2] += self
                .list_non_zeros(next)
                .filter(|&(j, _)| row[j] == 0.0)
                .map(|(_, x)| (gamma * x).powi(2))
                .sum::<f64>();
        }
        sums
    }
}
