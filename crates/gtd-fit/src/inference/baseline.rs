//! v̂, the doubly robust estimator's control variate. Any function of the state and the step is valid.

use faer::Mat;

use super::totals::{PolicyTotals, WeightedTotals};
use crate::range::{Interval, ValueRange};
use crate::transitions::Batch;

/// Each fold's own fixed point, where it has one.
pub enum FoldValues {
    Labels([Option<Vec<f64>>; 2]),
    Weights([Option<Vec<f64>>; 2]),
}

/// Turns a value with no horizon into v̂ at one step.
#[derive(Clone, Copy)]
pub struct StepTransform {
    scale: f64,
    offset: f64,
    pub bounds: Interval,
}

impl StepTransform {
    #[inline(always)]
    pub fn apply(&self, value: f64) -> f64 {
        self.bounds.clamp(self.scale * value + self.offset)
    }
}

/// The values that each fold's rows use, which come from the other fold.
enum Source {
    /// By label.
    Tables([Vec<f64>; 2]),
    /// A column of weights for each fold, unless it has a constant, and their products with the batch's vectors.
    Weights {
        probes: Mat<f64>,
        constants: [Option<f64>; 2],
        products: Mat<f64>,
    },
}

pub struct Baseline {
    source: Source,
    pub range: ValueRange,
    /// The mean reward, and the mean discount with terminations as 0.
    mean_reward: f64,
    mean_discount: f64,
}

impl Baseline {
    /// `dimension` is the number of labels or of features.
    pub fn new(
        fold_values: FoldValues,
        totals: &PolicyTotals,
        dimension: usize,
        range: ValueRange,
    ) -> Self {
        let WeightedTotals {
            weight,
            reward,
            terminal_weight,
        } = totals.weighted;
        let [mean_reward, termination_rate] =
            [reward, terminal_weight].map(|sum| sum / weight.max(f64::MIN_POSITIVE));
        let mean_discount = range.gamma * (1.0 - termination_rate).max(0.0);
        // The fixed point of one constant feature. One number cannot overfit, so both folds share it.
        let constant = Some(mean_reward / (1.0 - mean_discount))
            .filter(|value| value.is_finite())
            .unwrap_or(0.0);
        let source = match fold_values {
            FoldValues::Labels([first, second]) => Source::Tables(
                [second, first].map(|values| values.unwrap_or_else(|| vec![constant; dimension])),
            ),
            FoldValues::Weights(thetas) => Source::Weights {
                probes: Mat::from_fn(dimension, 2, |j, fold| {
                    thetas[1 - fold].as_ref().map_or(0.0, |theta| theta[j])
                }),
                constants: [1, 0].map(|other| thetas[other].is_none().then_some(constant)),
                products: Mat::new(),
            },
        };
        Self {
            source,
            range,
            mean_reward,
            mean_discount,
        }
    }

    /// For each fold, the values of the states that the links of `batch` refer to.
    pub fn evaluate_batch(&mut self, batch: &Batch) -> [&[f64]; 2] {
        match &mut self.source {
            Source::Tables([first, second]) => [first, second],
            Source::Weights {
                probes,
                constants,
                products,
            } => {
                batch.vectors.multiply(probes.as_ref(), products);
                for (fold, constant) in constants.iter().enumerate() {
                    constant.inspect(|&constant| products.col_as_slice_mut(fold).fill(constant));
                }
                [0, 1].map(|fold| products.col_as_slice(fold))
            }
        }
    }

    /// Under a horizon, values are scaled as if every state had the mean discount.
    pub fn make_step_transform(&self, step: usize) -> StepTransform {
        let (remaining_count, bounds) = (
            self.range.count_remaining_steps(step),
            self.range.get_bounds(step),
        );
        match self.range.horizon {
            None => StepTransform {
                scale: 1.0,
                offset: 0.0,
                bounds,
            },
            Some(_) if self.mean_discount < 1.0 => StepTransform {
                scale: 1.0 - self.mean_discount.powf(remaining_count),
                offset: 0.0,
                bounds,
            },
            Some(_) => StepTransform {
                scale: 0.0,
                offset: self.mean_reward * remaining_count,
                bounds,
            },
        }
    }
}
