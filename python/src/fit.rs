//! `fit`, on a path or a table in memory.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use gtd_cli::render::{csv, html, text};
use gtd_fit::Options;
use gtd_fit::source::{Arrow, Header, Projection, Source, open_path};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::arrow::import_stream;
use crate::call::{parse_keywords, run_detached};
use crate::fit_keywords::{FitKeywords, convert_error, format_keywords};
use crate::report::Report;
use crate::table::{ColumnArray, Selection, select_columns, view_slices};

/// What a report calls a log that has no path.
const TABLE_NAME: &str = "a table in memory";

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

/// `header` is that of the whole table, if `stream` has only the columns that are read.
fn fit_arrow_stream(
    stream: &Bound<'_, PyAny>,
    header: Option<Header>,
    options: Options,
    threads: Option<usize>,
) -> PyResult<Report> {
    let reader = import_stream(stream)?;
    run_detached(stream.py(), threads, move |is_cancelled| {
        let mut source: Box<dyn Source<'_>> =
            Box::new(Arrow::with_options(reader, &options).map_err(convert_error)?);
        if let Some(header) = header {
            source = Box::new(Projection::new(header, source));
        }
        fit_source(&mut *source, TABLE_NAME.into(), &options, is_cancelled)
    })
}

fn fit_arrays(
    selection: Selection<'_>,
    options: Options,
    threads: Option<usize>,
) -> PyResult<Report> {
    let py = selection.columns.py();
    let header = selection.header;
    let columns = selection.columns.unbind();
    // The worker borrows the arrays itself, since it outlives an interrupted call.
    run_detached(py, threads, move |is_cancelled| {
        Python::attach(|py| {
            let columns: Vec<(String, ColumnArray<'_>)> = columns.into_bound(py).extract()?;
            let texts = columns.iter().map(|(_, array)| array.list_texts());
            let texts = texts.collect::<PyResult<Vec<_>>>()?;
            let mut source = Projection::new(header, Box::new(view_slices(&columns, &texts)?));
            py.detach(|| fit_source(&mut source, TABLE_NAME.into(), &options, is_cancelled))
        })
    })
}

/// `log` is a path, an object with the Arrow stream interface, or a `gtd._tables.Table`. `functions` are
/// those of the candidates that are functions, in order.
#[pyfunction]
pub fn fit(
    py: Python<'_>,
    log: &Bound<'_, PyAny>,
    keywords: &Bound<'_, PyAny>,
    functions: Vec<Py<PyAny>>,
    threads: Option<usize>,
) -> PyResult<Report> {
    let options = parse_keywords::<FitKeywords>(keywords)?.build_options(functions)?;
    if let Ok(path) = log.extract::<PathBuf>() {
        return run_detached(py, threads, move |is_cancelled| {
            let source = open_path(&path, &options);
            let mut source = source.map_err(|error| convert_error(error.in_file(&path)))?;
            let name = path.display().to_string();
            fit_source(&mut *source, name, &options, is_cancelled)
        });
    }
    if log.hasattr("__arrow_c_stream__")? {
        return fit_arrow_stream(log, None, options, threads);
    }
    let selection = select_columns(log, &options)?;
    if selection.columns.is_instance_of::<PyList>() {
        fit_arrays(selection, options, threads)
    } else {
        fit_arrow_stream(&selection.columns, Some(selection.header), options, threads)
    }
}
