//! A Python function as a target policy.

use gtd_fit::{PolicyFunction, PolicyFunctionError};
use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;

/// It takes a 2-D array of observations, and returns a flat `float64` array, as `gtd._logs` has wrapped it to.
pub struct PythonPolicy(pub Py<PyAny>);

impl PolicyFunction for PythonPolicy {
    fn evaluate(
        &self,
        observations: &[f64],
        width: usize,
    ) -> Result<Vec<f64>, PolicyFunctionError> {
        let call_function = |py: Python<'_>| -> PyResult<Vec<f64>> {
            let matrix = PyArray1::from_slice(py, observations)
                .reshape([observations.len() / width, width])?;
            let output: PyReadonlyArray1<'_, f64> = self.0.bind(py).call1((matrix,))?.extract()?;
            Ok(output.to_vec()?)
        };
        Ok(Python::attach(call_function)?)
    }
}
