//! A library's result, with the forms that the command line gives it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::Context;
use gtd_cli::render::html::page::Page;
use pyo3::prelude::*;

use crate::call::{make_value_error, run_interruptibly};

type RenderText = Box<dyn Fn(&AtomicBool) -> anyhow::Result<String> + Send + Sync>;

/// Each form is rendered when it is asked for, since a page may need further runs.
#[pyclass(frozen, module = "gtd._native")]
pub struct Report {
    #[pyo3(get)]
    json: String,
    #[pyo3(get)]
    text: String,
    #[pyo3(get)]
    warnings: Vec<String>,
    renderers: Vec<(&'static str, RenderText)>,
}

impl Report {
    pub fn new(
        result: &impl serde::Serialize,
        text: String,
        warnings: impl IntoIterator<Item: ToString>,
    ) -> PyResult<Self> {
        let warnings = warnings
            .into_iter()
            .map(|warning| warning.to_string())
            .collect();
        Ok(Self {
            json: serde_json::to_string(result).map_err(make_value_error)?,
            text,
            warnings,
            renderers: Vec::new(),
        })
    }

    pub fn with_form(
        mut self,
        form: &'static str,
        render: impl Fn(&AtomicBool) -> anyhow::Result<String> + Send + Sync + 'static,
    ) -> Self {
        self.renderers.push((form, Box::new(render)));
        self
    }

    /// Adds the forms `html`, and `svg` for the page's first plot.
    pub fn with_page(
        self,
        render: impl Fn(&AtomicBool) -> anyhow::Result<Page> + Send + Sync + 'static,
    ) -> Self {
        let render_html = Arc::new(render);
        let render_svg = render_html.clone();
        self.with_form("html", move |is_cancelled| {
            Ok(render_html(is_cancelled)?.html)
        })
        .with_form("svg", move |is_cancelled| {
            let plot = render_svg(is_cancelled)?.first_plot;
            plot.context("the result has no plot")
        })
    }

    /// Adds a form that is CSV text.
    pub fn with_table(
        self,
        form: &'static str,
        write: impl Fn(&mut Vec<u8>) -> std::io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.with_form(form, move |_| {
            let mut bytes = Vec::new();
            write(&mut bytes)?;
            Ok(String::from_utf8(bytes)?)
        })
    }

    pub fn with_csv(
        self,
        write: impl Fn(&mut Vec<u8>) -> std::io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.with_table("csv", write)
    }
}

#[pymethods]
impl Report {
    /// The result as `html`, `svg`, `csv` or `areas`, if it has that form.
    fn render(&self, py: Python<'_>, form: &str) -> PyResult<Option<String>> {
        let renderer = self.renderers.iter().find(|(name, _)| *name == form);
        renderer
            .map(|(_, render)| {
                run_interruptibly(py, None, |is_cancelled| {
                    render(is_cancelled).map_err(make_value_error)
                })
            })
            .transpose()
    }
}
