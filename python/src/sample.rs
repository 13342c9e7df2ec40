//! `sample`: a problem's log as arrays.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use gtd_sim::{Logging, Problem};
use gtd_table::Table;
use numpy::PyArray1;
use pyo3::prelude::*;

use crate::call::{make_value_error, parse_keywords, run_interruptibly};
use crate::experiments::convert_error;

/// A buffer that fails once the call is cancelled, which is how `Logging::write` is stopped.
struct CancellableBuffer<'a> {
    bytes: Vec<u8>,
    is_cancelled: &'a AtomicBool,
}

impl Write for CancellableBuffer<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.is_cancelled.load(Ordering::Relaxed) {
            return Err(io::Error::other("cancelled"));
        }
        self.bytes.try_reserve(bytes.len())?;
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The columns of the command's CSV, so that the two logs cannot differ.
fn parse_columns(csv: &[u8]) -> Result<Vec<(String, Vec<f64>)>, gtd_table::Error> {
    let mut table = Table::new(csv)?;
    let names = table.header().get_original_names().to_vec();
    let mut columns = vec![Vec::new(); names.len()];
    while let Some(chunk) = table.read_chunk()? {
        let grid = chunk.parse()?;
        for (index, numbers) in columns.iter_mut().enumerate() {
            grid.read_numbers(gtd_table::Column(index), numbers);
        }
    }
    Ok(names.into_iter().zip(columns).collect())
}

#[pyclass(frozen, get_all, module = "gtd._native")]
pub struct SampledLog {
    columns: Vec<(String, Py<PyArray1<f64>>)>,
    warnings: Vec<String>,
}

/// `problem` is a built-in name, a path, or the fields of a problem file. A log needs no exact model.
#[pyfunction]
pub fn sample(problem: &Bound<'_, PyAny>, keywords: &Bound<'_, PyAny>) -> PyResult<SampledLog> {
    let py = problem.py();
    let logging: Logging = parse_keywords(keywords)?;
    let problem = match problem.extract::<String>() {
        Ok(source) => Problem::load(&source),
        Err(_) => Problem::new(parse_keywords(problem)?),
    };
    let problem = problem.map_err(convert_error)?;
    let warnings = logging.check(&problem).map_err(convert_error)?;
    let columns = run_interruptibly(py, Some(1), |is_cancelled| {
        let mut buffer = CancellableBuffer {
            bytes: Vec::new(),
            is_cancelled,
        };
        logging.write(&problem, &mut buffer)?;
        parse_columns(&buffer.bytes).map_err(make_value_error)
    })?;
    let convert_column = |(name, numbers)| (name, PyArray1::from_vec(py, numbers).unbind());
    Ok(SampledLog {
        columns: columns.into_iter().map(convert_column).collect(),
        warnings: warnings.iter().map(ToString::to_string).collect(),
    })
}
