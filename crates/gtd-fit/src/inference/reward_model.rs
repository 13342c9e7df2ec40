//! A bandit's model of each action's reward, from each fold of the log.

use faer::{Col, Mat};
use rustc_hash::FxHashMap;

use crate::solve::{MIN_PIVOT, Panel, add_lower_products, compute_whitening};
use crate::transitions::{Batch, Consumer, Log, PolicyId, StateKind, Structure};

/// A mean is shrunk towards a coarser one, which counts as this many rows.
const PRIOR_ROW_COUNT: f64 = 3.0;

/// Beyond this many sums for each fold, the features are left out and the model has only the actions' means.
const MAX_REGRESSION_SUMS: usize = 1 << 22;
const MAX_REGRESSION_FEATURES: usize = 256;

#[derive(Clone, Copy, Default)]
struct RewardSum {
    sum: f64,
    count: f64,
}

impl RewardSum {
    fn add_reward(&mut self, reward: f64) {
        self.sum += reward;
        self.count += 1.0;
    }

    fn shrink_mean(self, prior: f64) -> f64 {
        (self.sum + PRIOR_ROW_COUNT * prior) / (self.count + PRIOR_ROW_COUNT)
    }
}

/// A row's state, which is 0 unless the log has labels, and its logged action.
#[derive(Clone, Copy)]
pub struct Choice {
    pub state: u32,
    pub action: usize,
}

pub fn find_choice(log: &Log<'_>, batch: &Batch, row: usize) -> Choice {
    match batch
        .scalars
        .pairs
        .get(row)
        .map(|&pair| &log.actions.pairs[pair as usize])
    {
        Some(pair) => Choice {
            state: pair.state,
            action: pair.action as usize,
        },
        None => Choice {
            state: if log.kind == StateKind::Labels {
                batch.get_view(PolicyId::Behaviour).links[row].state
            } else {
                0
            },
            action: batch.scalars.get_actions(row)[0] as usize,
        },
    }
}

/// One action's rows of 1, φ and the reward, and the lower triangle of their products.
#[derive(Clone)]
struct Regression {
    panel: Panel,
    products: Mat<f64>,
}

impl Regression {
    fn flush_panel(&mut self) {
        add_lower_products(self.products.as_mut(), self.panel.take_rows());
    }
}

/// The least-squares weights from the lower triangle of such products.
fn solve_regression(products: &Mat<f64>) -> Col<f64> {
    let size = products.nrows() - 1;
    let gram = Mat::from_fn(size, size, |i, j| products[(i.max(j), i.min(j))]);
    let moments = products.row(size).subcols(0, size).transpose();
    let whitening = compute_whitening(gram.as_ref(), MIN_PIVOT);
    whitening.map_or(Col::zeros(size), |(whitening, _)| {
        &whitening * (whitening.transpose() * moments)
    })
}

#[derive(Clone)]
pub struct FoldModel {
    total: RewardSum,
    actions: Vec<RewardSum>,
    states: Vec<RewardSum>,
    pairs: FxHashMap<(u32, u32), RewardSum>,
    /// By action. Empty unless the features are used.
    regressions: Vec<Regression>,
    /// A column for each action, and a last one for any that the log lacks.
    weights: Mat<f64>,
}

impl FoldModel {
    fn solve_regressions(&mut self) {
        let Some(first) = self.regressions.first() else {
            return;
        };
        let size = first.products.nrows();
        let mut pooled = Mat::zeros(size, size);
        for regression in &mut self.regressions {
            regression.flush_panel();
            pooled += &regression.products;
        }
        // Each action also gets as many typical rows of all the actions as it has weights.
        let prior = faer::Scale(size as f64 / self.total.count.max(1.0)) * &pooled;
        let own_products = std::mem::take(&mut self.regressions)
            .into_iter()
            .map(|regression| regression.products + &prior);
        let weights: Vec<_> = own_products
            .chain([pooled])
            .map(|products| solve_regression(&products))
            .collect();
        self.weights = Mat::from_fn(size - 1, weights.len(), |j, action| weights[action][j]);
    }

    pub fn uses_features(&self) -> bool {
        self.weights.ncols() > 0
    }

    /// `features` is ignored unless the model uses them. The action may be one that the log lacks.
    pub fn predict_reward(&self, Choice { state, action }: Choice, features: &[f64]) -> f64 {
        if self.uses_features() {
            let weights = self
                .weights
                .col_as_slice(action.min(self.weights.ncols() - 1));
            return weights[0] + crate::solve::compute_dot(&weights[1..], features);
        }
        let mean = self.total.sum / self.total.count.max(1.0);
        let action_mean = self
            .actions
            .get(action)
            .map_or(mean, |sum| sum.shrink_mean(mean));
        let prior = action_mean + self.states[state as usize].shrink_mean(mean) - mean;
        self.pairs
            .get(&(state, action as u32))
            .map_or(prior, |sum| sum.shrink_mean(prior))
    }
}

pub struct RewardModel<'a> {
    log: &'a Log<'a>,
    pub folds: [FoldModel; 2],
}

impl<'a> RewardModel<'a> {
    pub fn new(log: &'a Log<'a>) -> Self {
        let action_count = log.actions.labels.get_count();
        let width = log.get_dimension() + 2;
        let has_few_features = log.get_dimension() <= MAX_REGRESSION_FEATURES
            && action_count * width * width <= MAX_REGRESSION_SUMS;
        let uses_features = log.kind == StateKind::Features
            && log.features.structure == Structure::Dense
            && has_few_features;
        let make_regression = |_| Regression {
            panel: Panel::new(width),
            products: Mat::zeros(width, width),
        };
        let fold = FoldModel {
            total: RewardSum::default(),
            actions: vec![RewardSum::default(); action_count],
            states: vec![RewardSum::default(); log.states.get_count().max(1)],
            pairs: FxHashMap::default(),
            regressions: (0..if uses_features { action_count } else { 0 })
                .map(make_regression)
                .collect(),
            weights: Mat::new(),
        };
        Self {
            log,
            folds: [fold.clone(), fold],
        }
    }

    pub fn finish_pass(&mut self) {
        self.folds.iter_mut().for_each(FoldModel::solve_regressions);
    }
}

impl Consumer for RewardModel<'_> {
    fn consume_batch(&mut self, batch: &Batch) {
        let view = batch.get_view(PolicyId::Behaviour);
        for span in &batch.spans {
            let fold = &mut self.folds[span.fold];
            for row in span.rows.clone() {
                let Choice { state, action } = find_choice(self.log, batch, row);
                let reward = view.rewards[row];
                fold.total.add_reward(reward);
                let Some(regression) = fold.regressions.get_mut(action) else {
                    fold.actions[action].add_reward(reward);
                    fold.states[state as usize].add_reward(reward);
                    fold.pairs
                        .entry((state, action as u32))
                        .or_default()
                        .add_reward(reward);
                    continue;
                };
                let features = batch.vectors.get_dense(view.links[row].state);
                let cells = regression.panel.push_row();
                cells[0] = 1.0;
                cells[1..=features.len()].copy_from_slice(features);
                cells[features.len() + 1] = reward;
                if regression.panel.is_full() {
                    regression.flush_panel();
                }
            }
        }
    }
}
