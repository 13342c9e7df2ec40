//! A warning for a learner whose weights grow without bound, long before they overflow.

use std::ffi::CString;

use pyo3::exceptions::PyRuntimeWarning;
use pyo3::prelude::*;

/// A TD error this many times the scale of the rewards and the initial weights is a divergence.
const MAX_ERROR_RATIO: f64 = 1e6;

pub struct DivergenceMonitor {
    /// The largest of the initial weights' 1-norm and every reward's magnitude.
    scale: f64,
    has_warned: bool,
}

/// Independent lanes let the loop be vectorised.
fn find_max_magnitude(numbers: &[f64]) -> f64 {
    let update = |maximum: f64, number: &f64| {
        if number.abs() > maximum {
            number.abs()
        } else {
            maximum
        }
    };
    let (chunks, remainder) = numbers.as_chunks::<8>();
    let lanes = chunks.iter().fold([0.0; 8], |lanes, chunk| {
        std::array::from_fn(|lane| update(lanes[lane], &chunk[lane]))
    });
    lanes.iter().chain(remainder).fold(0.0, update)
}

impl DivergenceMonitor {
    pub fn new(theta: impl Iterator<Item = f64>) -> Self {
        Self {
            scale: theta.map(f64::abs).sum(),
            has_warned: false,
        }
    }

    /// Issues a `RuntimeWarning` the first time that one of `td_errors` is too large.
    pub fn check_steps(
        &mut self,
        py: Python<'_>,
        rewards: &[f64],
        td_errors: &[f64],
    ) -> PyResult<()> {
        self.scale = self.scale.max(find_max_magnitude(rewards));
        let max_error = find_max_magnitude(td_errors);
        if self.has_warned || max_error <= MAX_ERROR_RATIO * self.scale {
            return Ok(());
        }
        self.has_warned = true;
        let message = CString::new(format!(
            "the learner is diverging: a TD error of {max_error:.1e} is over {MAX_ERROR_RATIO:e} times the scale of \
             the rewards and the initial weights, {:.1e}; use a smaller alpha or lambda_, or set radius",
            self.scale
        ))?;
        PyErr::warn(py, &py.get_type::<PyRuntimeWarning>(), &message, 2)
    }
}
