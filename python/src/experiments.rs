//! The calls that take a problem.

use std::sync::Arc;

use gtd_cli::render::{csv, html, text};
use gtd_sim::bounds::BoundOptions;
use gtd_sim::compare::CompareOptions;
use gtd_sim::verify::{Verification, VerifyOptions};
use gtd_sim::{Error, Format, Problem, ProblemSpec, Sampling};
use pyo3::prelude::*;

use crate::call::{convert_learner_error, make_value_error, parse_keywords, run_interruptibly};
use crate::report::Report;

/// A problem with its exact model, and the name that a command would take for it.
#[pyclass(frozen, module = "gtd._native")]
pub struct Model {
    model: gtd_sim::Model,
    source: String,
}

pub fn convert_error(error: Error) -> PyErr {
    match error {
        Error::InFile { ref cause, .. } if let Error::Io(cause) = &**cause => {
            std::io::Error::new(cause.kind(), error.to_string()).into()
        }
        Error::Learner(error) => convert_learner_error(error),
        _ => make_value_error(error),
    }
}

#[pymethods]
impl Model {
    /// From a built-in name or a path.
    #[staticmethod]
    fn load(py: Python<'_>, source: String) -> PyResult<Self> {
        Ok(Self {
            model: run_interruptibly(py, None, |_| {
                gtd_sim::Model::load(&source).map_err(convert_error)
            })?,
            source,
        })
    }

    /// From the fields of a problem file.
    #[staticmethod]
    fn from_fields(py: Python<'_>, fields: &Bound<'_, PyAny>) -> PyResult<Self> {
        let spec: ProblemSpec = parse_keywords(fields)?;
        let source = format!("{}.json", spec.name);
        Ok(Self {
            model: run_interruptibly(py, None, |_| {
                Problem::new(spec)
                    .and_then(gtd_sim::Model::new)
                    .map_err(convert_error)
            })?,
            source,
        })
    }

    fn export_json(&self) -> PyResult<String> {
        self.model
            .problem()
            .export_text(Format::Json)
            .map_err(convert_error)
    }
}

#[pyfunction]
pub fn describe(py: Python<'_>, model: &Model) -> PyResult<Report> {
    run_interruptibly(py, None, |_| {
        let description = model.model.describe();
        Report::new(
            &description,
            text::describe::render_description(&description),
            model.model.list_warnings(Sampling::Iid),
        )
    })
}

#[pyfunction]
pub fn bound(
    py: Python<'_>,
    model: Option<&Model>,
    keywords: &Bound<'_, PyAny>,
    threads: Option<usize>,
) -> PyResult<Report> {
    let options: BoundOptions = parse_keywords(keywords)?;
    run_interruptibly(py, threads, |is_cancelled| {
        let report = options
            .compute_bounds(model.map(|model| &model.model), is_cancelled)
            .map_err(convert_error)?;
        let warnings = model
            .into_iter()
            .flat_map(|model| model.model.list_warnings(report.sampling));
        Report::new(&report, text::bound::render_bounds(&report, None), warnings)
    })
}

#[pyfunction]
pub fn verify(
    py: Python<'_>,
    models: Vec<PyRef<'_, Model>>,
    keywords: &Bound<'_, PyAny>,
    threads: Option<usize>,
) -> PyResult<Report> {
    let (options, models): (VerifyOptions, Vec<&Model>) = (
        parse_keywords(keywords)?,
        models.iter().map(|model| &**model).collect(),
    );
    run_interruptibly(py, threads, |is_cancelled| {
        let mut warnings: Vec<_> = models
            .iter()
            .flat_map(|model| model.model.list_warnings(options.sampling))
            .map(|warning| warning.to_string())
            .collect();
        let request = options
            .create_request(models.iter().map(|model| model.model.clone()).collect())
            .map_err(convert_error)?;
        warnings.extend(request.list_warnings().iter().map(ToString::to_string));
        let result = Arc::new(request.run(is_cancelled).map_err(convert_error)?);
        let (render, sources): (fn(&Verification) -> String, Vec<_>) = match models.is_empty() {
            true => (
                text::verify::render_overview,
                Problem::list_standard_suite().map(String::from).collect(),
            ),
            false => (
                text::verify::render_verification,
                models.iter().map(|model| model.source.clone()).collect(),
            ),
        };
        let (report, page_result) = (
            Report::new(&*result, render(&result), warnings)?,
            result.clone(),
        );
        Ok(report
            .with_csv(move |out| csv::verify::write_verification(&result, out))
            .with_page(move |is_cancelled| {
                let curves = request.build_report(&page_result, is_cancelled)?;
                html::verify::render_verification(&request, &page_result, &curves, &sources)
            }))
    })
}

#[pyfunction]
pub fn compare(
    py: Python<'_>,
    model: &Model,
    keywords: &Bound<'_, PyAny>,
    threads: Option<usize>,
) -> PyResult<Report> {
    let options: CompareOptions = parse_keywords(keywords)?;
    run_interruptibly(py, threads, |is_cancelled| {
        let (request, source) = (
            options
                .create_request(model.model.clone())
                .map_err(convert_error)?,
            model.source.clone(),
        );
        let result = Arc::new(request.run(is_cancelled).map_err(convert_error)?);
        let report = Report::new(
            &*result,
            text::compare::render_comparison(&result),
            model.model.list_warnings(request.sampling),
        )?;
        let page_result = result.clone();
        let areas_result = result.clone();
        Ok(report
            .with_table("areas", move |out| {
                csv::compare::write_areas(&areas_result, out)
            })
            .with_csv(move |out| csv::compare::write_comparison(&result, out))
            .with_page(move |_| html::compare::render_comparison(&request, &page_result, &source)))
    })
}
