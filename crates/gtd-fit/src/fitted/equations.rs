//! The second pass's sums for one policy: A = Σ z(φ − γφ′)ᵀ and b = Σ zr, with traces in z and without.

use faer::Mat;

use super::chunk::{Chunk, Design, PolicyRows};
use crate::solve::{Panel, add_products};

/// The sums of one half of the log.
pub struct FoldEquations {
    /// [A, b], with traces and without.
    pub traced: Mat<f64>,
    pub one_step: Mat<f64>,
    /// The sum of the start states' features.
    pub start_sum: Vec<f64>,
    pub start_count: f64,
    /// For each block, rows of the weighted trace, the weighted features of that block, φ − γφ′, and the reward.
    panels: Vec<Panel>,
}

impl FoldEquations {
    fn flush_panel(&mut self, block: usize) {
        let size = self.start_sum.len();
        let block_size = size / self.panels.len();
        let rows = self.panels[block].take_rows();
        let right = rows.subcols(size + block_size, size + 1);
        let one_step = self.one_step.subrows_mut(block * block_size, block_size);
        rayon::join(
            || add_products(self.traced.as_mut(), rows.subcols(0, size), right),
            || add_products(one_step, rows.subcols(size, block_size), right),
        );
    }
}

pub struct Equations {
    gamma: f64,
    block_count: usize,
    trace: Vec<f64>,
    folds: [FoldEquations; 2],
}

/// `sums += factor ×` the features, in each block times its probability.
fn add_mixture(sums: &mut [f64], factor: f64, probabilities: &[f64], features: &[f64]) {
    let blocks = sums.chunks_exact_mut(features.len()).zip(probabilities);
    for (block, probability) in blocks.filter(|&(_, &probability)| probability != 0.0) {
        let multiple = factor * probability;
        block
            .iter_mut()
            .zip(features)
            .for_each(|(sum, feature)| *sum += multiple * feature);
    }
}

impl Equations {
    pub fn new(design: &Design<'_>) -> Self {
        let size = design.count_features();
        let block_count = design.form.count_blocks();
        let make_fold = || FoldEquations {
            traced: Mat::zeros(size, size + 1),
            one_step: Mat::zeros(size, size + 1),
            start_sum: vec![0.0; size],
            start_count: 0.0,
            panels: vec![Panel::new(2 * size + size / block_count + 1); block_count],
        };
        Self {
            gamma: design.log.options.gamma,
            block_count,
            trace: vec![0.0; size],
            folds: [make_fold(), make_fold()],
        }
    }

    pub fn add_chunk(&mut self, chunk: &Chunk, policy: &PolicyRows) {
        let size = self.trace.len();
        let block_size = size / self.block_count;
        for (index, (row, transition)) in chunk.rows.iter().zip(&policy.transitions).enumerate() {
            let blocks = index * self.block_count..(index + 1) * self.block_count;
            let block = row.block * block_size..(row.block + 1) * block_size;
            let features = chunk.get_features(row.point);
            let fold = &mut self.folds[row.row.fold];
            if row.row.is_start {
                add_mixture(
                    &mut fold.start_sum,
                    1.0,
                    &policy.probabilities[blocks.clone()],
                    chunk.get_features(transition.point),
                );
                fold.start_count += 1.0;
            }
            for entry in &mut self.trace {
                // Arithmetic on subnormal numbers is slow.
                *entry = if entry.abs() > 1e-100 {
                    transition.decay * *entry
                } else {
                    0.0
                };
            }
            add_mixture(&mut self.trace[block.clone()], 1.0, &[1.0], features);
            if transition.weight == 0.0 {
                continue;
            }
            let (traces, rest) = fold.panels[row.block].push_row().split_at_mut(size);
            let (weighted, differences) = rest.split_at_mut(block_size);
            traces
                .iter_mut()
                .zip(&self.trace)
                .for_each(|(cell, entry)| *cell = transition.weight * entry);
            weighted
                .iter_mut()
                .zip(features)
                .for_each(|(cell, feature)| *cell = transition.weight * feature);
            differences.fill(0.0);
            differences[block].copy_from_slice(features);
            differences[size] = row.reward;
            if let Some(next) = transition.next_point {
                add_mixture(
                    differences,
                    -self.gamma,
                    &policy.next_probabilities[blocks],
                    chunk.get_features(next),
                );
            }
            if fold.panels[row.block].is_full() {
                fold.flush_panel(row.block);
            }
        }
    }

    pub fn finish_pass(mut self) -> [FoldEquations; 2] {
        for fold in &mut self.folds {
            (0..self.block_count).for_each(|block| fold.flush_panel(block));
            fold.panels.clear();
        }
        self.folds
    }
}
