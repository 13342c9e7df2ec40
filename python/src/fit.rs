//! `fit`, on a path, an Arrow stream or numpy arrays.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use gtd_cli::render::{csv, html, text};
use gtd_fit::Options;
use gtd_fit::source::{Arrow, Slices, Source, Values, open_path};
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::arrow::import_stream;
use crate::call::{parse_keywords, run_interruptibly};
use crate::fit_keywords::{FitKeywords, convert_error, format_keywords};
use crate::report::Report;

/// A column, as `gtd._logs` has converted it.
#[derive(FromPyObject)]
enum ColumnArray<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    Integers(PyReadonlyArray1<'py, i64>),
    Flags(PyReadonlyArray1<'py, bool>),
    Matrix(PyReadonlyArray2<'py, f64>),
    Texts(Vec<String>),
}

struct Cancellation<'a>(&'a AtomicBool);

impl gtd_fit::Progress for Cancellation<'_> {
    fn is_cancelled(&self) -> bool {
        gtd_sim::Progress::is_cancelled(self.0)
    }
}

fn fit_source(
    source: &mut dyn Source<'_>,
    name: String,
    options: &Options,
    is_cancelled: &AtomicBool,
) -> PyResult<Report> {
    let fit = Arc::new(
        gtd_fit::fit_source(source, options, &Cancellation(is_cancelled)).map_err(convert_error)?,
    );
    let (report, page_fit) = (
        Report::new(
            &*fit,
            text::fit::render_fit(&fit, format_keywords),
            &fit.diagnostics.warnings,
        )?,
        fit.clone(),
    );
    let report = report.with_form("html", move |_| {
        Ok(html::fit::render_report(&page_fit, &name, format_keywords)?.html)
    });
    Ok(match fit.get_known_weights() {
        Some(_) => report.with_csv(move |out| {
            csv::fit::write_weights(&fit, fit.get_known_weights().unwrap_or_default(), out)
        }),
        None => report,
    })
}

/// `log` is a path, an object with the Arrow stream interface, or a list of named columns.
#[pyfunction]
pub fn fit(
    py: Python<'_>,
    log: &Bound<'_, PyAny>,
    keywords: &Bound<'_, PyAny>,
    threads: Option<usize>,
) -> PyResult<Report> {
    let (options, frame_name) = (
        &parse_keywords::<FitKeywords>(keywords)?.build_options()?,
        "a table in memory".to_owned(),
    );
    if let Ok(path) = log.extract::<PathBuf>() {
        return run_interruptibly(py, threads, |is_cancelled| {
            let mut source =
                open_path(&path, options).map_err(|error| convert_error(error.in_file(&path)))?;
            fit_source(
                &mut *source,
                path.display().to_string(),
                options,
                is_cancelled,
            )
        });
    }
    if !log.is_instance_of::<PyList>() {
        let stream = import_stream(log)?;
        return run_interruptibly(py, threads, |is_cancelled| {
            fit_source(
                &mut Arrow::new(stream).map_err(convert_error)?,
                frame_name,
                options,
                is_cancelled,
            )
        });
    }
    let columns: Vec<(String, ColumnArray<'_>)> = log.extract()?;
    let texts: Vec<Vec<&str>> = columns
        .iter()
        .map(|(_, array)| {
            if let ColumnArray::Texts(texts) = array {
                texts.iter().map(String::as_str).collect()
            } else {
                Vec::new()
            }
        })
        .collect();
    let mut named_values = Vec::new();
    for ((name, array), texts) in columns.iter().zip(&texts) {
        let values = match array {
            ColumnArray::Numbers(numbers) => Values::Numbers(numbers.as_slice()?),
            ColumnArray::Integers(integers) => Values::Integers(integers.as_slice()?),
            ColumnArray::Flags(flags) => Values::Flags(flags.as_slice()?),
            ColumnArray::Matrix(matrix) => Values::Matrix {
                numbers: matrix.as_slice()?,
                width: matrix.shape()[1],
            },
            ColumnArray::Texts(_) => Values::Texts(texts),
        };
        named_values.push((name.as_str(), values));
    }
    let mut source = Slices::new(named_values).map_err(convert_error)?;
    run_interruptibly(py, threads, |is_cancelled| {
        fit_source(&mut source, frame_name, options, is_cancelled)
    })
}
