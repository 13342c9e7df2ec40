//! The TD error that remains on the rows whose action is nearest to the target's.
//!
//! The features smooth over actions, so they understate a peak at the target's action. The value's error is the mean TD
//! error at that action times the sum of the weights. Ever narrower windows around it estimate that mean.

use crate::thresholds::LOCAL_RESIDUAL_STANDARD_ERRORS;

/// Window i weights a row by its agreement with the target to the power 4ⁱ, which halves the window's width.
const WINDOW_COUNT: usize = 5;

/// A row with less weight than this is outside the window.
const MIN_WINDOW_WEIGHT: f64 = 1e-6;

#[derive(Clone, Copy, Default)]
struct WindowSums {
    weight: f64,
    error: f64,
    squared_error: f64,
}

impl WindowSums {
    /// The mean error, moved towards 0 by as much as chance explains.
    fn compute_excess_error(&self) -> f64 {
        let chance_error = LOCAL_RESIDUAL_STANDARD_ERRORS * self.squared_error.sqrt();
        let excess_error = self.error.abs() - chance_error;
        if excess_error > 0.0 {
            excess_error.copysign(self.error) / self.weight
        } else {
            0.0
        }
    }
}

#[derive(Default)]
pub struct LocalResiduals {
    total_weight: f64,
    windows: [WindowSums; WINDOW_COUNT],
}

impl LocalResiduals {
    /// Adds a row with its marginalised importance weight, its agreement from 0 to 1, and its TD error.
    pub fn add_row(&mut self, weight: f64, agreement: f64, error: f64) {
        self.total_weight += weight;
        let window_weights = std::iter::successors(Some(agreement), |weight| Some(weight.powi(4)))
            .take_while(|&weight| weight > MIN_WINDOW_WEIGHT);
        for (sums, window_weight) in self.windows.iter_mut().zip(window_weights) {
            let row_weight = weight.max(0.0) * window_weight;
            sums.weight += row_weight;
            sums.error += row_weight * error;
            sums.squared_error += (row_weight * error).powi(2);
        }
    }

    /// The largest change in the value that a window implies.
    pub fn compute_value_change(&self) -> f64 {
        let errors = self.windows.iter().map(WindowSums::compute_excess_error);
        let largest_error = errors.max_by(|first, second| first.abs().total_cmp(&second.abs()));
        self.total_weight * largest_error.unwrap_or(0.0)
    }
}
