//! The second pass's sums for one policy: A = Σ z(φ − γφ′)ᵀ and b = Σ zr, with traces in z and without.

use faer::{Mat, MatMut};

use super::chunk::{Chunk, Design, PolicyRows};
use super::form::FOLD_COUNT;
use crate::solve::{Panel, add_products};

/// The sums of one fold. The trace is a row's own features plus what the rows before carry over, and many rows
/// have no such part.
pub struct FoldEquations {
    /// [A, b] without traces, and what the carried part adds to it.
    pub one_step: Mat<f64>,
    pub carried: Mat<f64>,
    /// The sum of the start states' features.
    pub start_sum: Vec<f64>,
    pub start_count: f64,
    /// Rows of a weighted instrument, φ − γφ′ and the reward: for each block's own features, and for the carried part.
    block_panels: Vec<Panel>,
    carried_panel: Panel,
}

/// Adds the products of a panel's instruments with the rest of its rows to `sums`.
fn flush_panel(panel: &mut Panel, sums: MatMut<'_, f64>) {
    let (instruments, differences) = panel.take_rows().split_at_col(sums.nrows());
    add_products(sums, instruments, differences);
}

/// Appends a row to `panel`, which is added to `sums` once it is full.
fn add_row(
    panel: &mut Panel,
    sums: MatMut<'_, f64>,
    weight: f64,
    instrument: &[f64],
    differences: &[f64],
) {
    let (instrument_cells, difference_cells) = panel.push_row().split_at_mut(instrument.len());
    instrument_cells
        .iter_mut()
        .zip(instrument)
        .for_each(|(cell, entry)| *cell = weight * entry);
    difference_cells.copy_from_slice(differences);
    if panel.is_full() {
        flush_panel(panel, sums);
    }
}

pub struct Equations {
    gamma: f64,
    block_count: usize,
    trace: Vec<f64>,
    /// The current row's φ − γφ′ and reward.
    differences: Vec<f64>,
    folds: [FoldEquations; FOLD_COUNT],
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
        let make_fold = |_| FoldEquations {
            carried: Mat::zeros(size, size + 1),
            one_step: Mat::zeros(size, size + 1),
            start_sum: vec![0.0; size],
            start_count: 0.0,
            block_panels: vec![Panel::new(size / block_count + size + 1); block_count],
            carried_panel: Panel::new(2 * size + 1),
        };
        Self {
            gamma: design.log.options.gamma,
            block_count,
            trace: vec![0.0; size],
            differences: vec![0.0; size + 1],
            folds: std::array::from_fn(make_fold),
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
            if transition.weight != 0.0 {
                self.differences.fill(0.0);
                self.differences[block.clone()].copy_from_slice(features);
                self.differences[size] = row.reward;
                if let Some(next) = transition.next_point {
                    add_mixture(
                        &mut self.differences,
                        -self.gamma,
                        &policy.next_probabilities[blocks],
                        chunk.get_features(next),
                    );
                }
                let block_sums = fold.one_step.subrows_mut(block.start, block_size);
                add_row(
                    &mut fold.block_panels[row.block],
                    block_sums,
                    transition.weight,
                    features,
                    &self.differences,
                );
                if transition.decay != 0.0 {
                    add_row(
                        &mut fold.carried_panel,
                        fold.carried.as_mut(),
                        transition.weight,
                        &self.trace,
                        &self.differences,
                    );
                }
            }
            add_mixture(&mut self.trace[block], 1.0, &[1.0], features);
        }
    }

    pub fn finish_pass(mut self) -> [FoldEquations; FOLD_COUNT] {
        let block_size = self.trace.len() / self.block_count;
        for fold in &mut self.folds {
            for (block, mut panel) in fold.block_panels.drain(..).enumerate() {
                flush_panel(
                    &mut panel,
                    fold.one_step.subrows_mut(block * block_size, block_size),
                );
            }
            flush_panel(&mut fold.carried_panel, fold.carried.as_mut());
        }
        self.folds
    }
}
