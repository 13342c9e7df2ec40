//! The sums that all policies share: C = Σ φφᵀ, and the regression of the history check.
//!
//! The outcomes are the reward and each state column's change. If the columns hold the whole state, earlier rows explain
//! none of their variance beyond what the present row's features do.

use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Mat, Par, Side};

use super::chunk::{Chunk, Design};
use super::form::{FOLD_COUNT, Form};
use crate::facts::HistoryFacts;
use crate::solve::{Panel, add_lower_products};

/// How quickly the summary of the earlier rows forgets them.
const HISTORY_DECAY: f64 = 0.8;

/// Without actions, the ratio's products with this many first features stand in for the action's effect.
const RATIO_FEATURE_COUNT: usize = 24;

/// Each regressor's sum of squares is raised by this share, so that dependent ones do no harm.
const RELATIVE_RIDGE: f64 = 1e-10;

/// An outcome with a smaller share of its sum of squares as variance is constant.
const MIN_VARIANCE_SHARE: f64 = 1e-12;

/// The sums of the rows of one block in one fold.
struct BlockSums {
    panel: Panel,
    /// The lower triangle of the products of: the features, the other present regressors, the history, the outcomes.
    products: Mat<f64>,
}

impl BlockSums {
    fn flush_panel(&mut self) {
        add_lower_products(self.products.as_mut(), self.panel.take_rows());
    }
}

pub struct HistorySums {
    feature_count: usize,
    ratio_feature_count: usize,
    /// The inputs whose changes are outcomes.
    state_inputs: Vec<usize>,
    /// Subtracted from every reward, so that the sums do not cancel.
    reward_origin: f64,
    /// The last row's outcomes, its agreement with the first policy, and 1. Then decaying sums of those.
    history: Vec<f64>,
    outcomes: Vec<f64>,
    row_count: f64,
    /// By fold, and then by block.
    folds: [Vec<BlockSums>; FOLD_COUNT],
}

impl HistorySums {
    pub fn new(design: &Design<'_>) -> Self {
        let feature_count = design.basis.get_feature_count();
        let column_count = design.log.features.count_columns();
        let inputs = design.basis.coordinates.independent_inputs.iter().copied();
        let state_inputs: Vec<_> = inputs.filter(|&input| input < column_count).collect();
        let outcome_count = state_inputs.len() + 1;
        let ratio_feature_count = if let Form::Ratios = design.form {
            RATIO_FEATURE_COUNT.min(feature_count)
        } else {
            0
        };
        let history = vec![0.0; 2 * (outcome_count + 2)];
        let width = feature_count + ratio_feature_count + history.len() + outcome_count;
        let make_block = |_| BlockSums {
            panel: Panel::new(width),
            products: Mat::zeros(width, width),
        };
        Self {
            feature_count,
            ratio_feature_count,
            state_inputs,
            reward_origin: design.log.statistics.reward_bounds.low,
            history,
            outcomes: vec![0.0; outcome_count],
            row_count: 0.0,
            folds: [(); FOLD_COUNT]
                .map(|()| (0..design.form.count_blocks()).map(make_block).collect()),
        }
    }

    pub fn add_chunk(&mut self, chunk: &Chunk) {
        for (row, transition) in chunk.rows.iter().zip(&chunk.policies[0].transitions) {
            if row.row.starts_run {
                self.history.fill(0.0);
            }
            let inputs = chunk.get_inputs(row.point);
            let next_inputs = chunk.get_inputs(row.next_point.unwrap_or(row.point));
            self.outcomes[0] = row.reward - self.reward_origin;
            for (outcome, &input) in self.outcomes[1..].iter_mut().zip(&self.state_inputs) {
                *outcome = next_inputs[input] - inputs[input];
            }
            let sums = &mut self.folds[row.row.fold][row.block];
            let features = chunk.get_features(row.point);
            let (feature_cells, rest) = sums.panel.push_row().split_at_mut(self.feature_count);
            let (ratio_cells, rest) = rest.split_at_mut(self.ratio_feature_count);
            let (history_cells, outcome_cells) = rest.split_at_mut(self.history.len());
            feature_cells.copy_from_slice(features);
            ratio_cells
                .iter_mut()
                .zip(features)
                .for_each(|(cell, feature)| *cell = transition.agreement * feature);
            history_cells.copy_from_slice(&self.history);
            outcome_cells.copy_from_slice(&self.outcomes);
            if sums.panel.is_full() {
                sums.flush_panel();
            }
            let (last, decayed) = self.history.split_at_mut(self.outcomes.len() + 2);
            let summary = [1.0, transition.agreement]
                .into_iter()
                .chain(self.outcomes.iter().copied());
            for ((last, decayed), entry) in last.iter_mut().zip(decayed).zip(summary) {
                *last = entry;
                // Arithmetic on subnormal numbers is slow.
                *decayed = entry
                    + if decayed.abs() > 1e-100 {
                        HISTORY_DECAY * *decayed
                    } else {
                        0.0
                    };
            }
            self.row_count += 1.0;
        }
    }

    pub fn finish_pass(&mut self) {
        self.folds
            .iter_mut()
            .flatten()
            .for_each(BlockSums::flush_panel);
    }

    /// The fold's C, which is block diagonal.
    pub fn build_gram(&self, fold: usize) -> Mat<f64> {
        let block_size = self.feature_count;
        let size = block_size * self.folds[fold].len();
        Mat::from_fn(size, size, |i, j| match i / block_size == j / block_size {
            true => {
                self.folds[fold][i / block_size].products
                    [(i.max(j) % block_size, i.min(j) % block_size)]
            }
            false => 0.0,
        })
    }

    /// Each outcome's sum of squares that the history explains beyond the present row, in the rows of one block.
    fn find_explained_squares(&self, products: &Mat<f64>) -> Option<Vec<f64>> {
        let regressor_count = products.nrows() - self.outcomes.len();
        // The history's first entry, which only marks a run's start, is part of the present.
        let first_history = regressor_count - self.history.len() + 1;
        let mut gram = products
            .submatrix(0, 0, regressor_count, regressor_count)
            .to_owned();
        (0..regressor_count).for_each(|j| {
            gram[(j, j)] = (1.0 + RELATIVE_RIDGE) * gram[(j, j)] + f64::MIN_POSITIVE.sqrt()
        });
        let mut coordinates = products
            .submatrix(regressor_count, 0, self.outcomes.len(), regressor_count)
            .transpose()
            .to_owned();
        solve_lower_triangular_in_place(
            gram.llt(Side::Lower).ok()?.L(),
            coordinates.as_mut(),
            Par::Seq,
        );
        let history = coordinates.subrows(first_history, regressor_count - first_history);
        Some(
            history
                .col_iter()
                .map(|column| column.squared_norm_l2())
                .collect(),
        )
    }

    /// `None` if the regression cannot be solved.
    pub fn measure_history(&self) -> Option<HistoryFacts> {
        let add_folds = |block: usize| {
            self.folds[1..]
                .iter()
                .fold(self.folds[0][block].products.clone(), |sum, fold| {
                    sum + &fold[block].products
                })
        };
        let blocks: Vec<_> = (0..self.folds[0].len()).map(add_folds).collect();
        let explained = blocks
            .iter()
            .map(|products| self.find_explained_squares(products))
            .collect::<Option<Vec<_>>>()?;
        let compute_share = |outcome: usize| {
            let index = blocks[0].nrows() - self.outcomes.len() + outcome;
            let sum_entries =
                |i: usize, j: usize| blocks.iter().map(|products| products[(i, j)]).sum::<f64>();
            // The first feature is a constant.
            let variation =
                sum_entries(index, index) - sum_entries(index, 0).powi(2) / sum_entries(0, 0);
            let explained: f64 = explained.iter().map(|squares| squares[outcome]).sum();
            if variation > MIN_VARIANCE_SHARE * sum_entries(index, index) {
                explained / variation
            } else {
                0.0
            }
        };
        Some(HistoryFacts {
            share: (0..self.outcomes.len())
                .map(compute_share)
                .fold(0.0, f64::max),
            chance_share: (blocks.len() * (self.history.len() - 1)) as f64 / self.row_count,
        })
    }
}
