//! `fit`, on a path, an Arrow stream or numpy arrays.

use std::fs::File;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use gtd_cli::render::{csv, html, text};
use gtd_fit::source::{Arrow, Slices, Source, Values, open_path};
use gtd_fit::{Candidate, Error, Online, Options, Policy, Ratios, Setting};
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyList;
use serde::Deserialize;

use crate::arrow::import_stream;
use crate::call::{convert_learner_error, make_value_error, parse_keywords, run_interruptibly};
use crate::report::Report;

/// Settings as keyword arguments.
fn format_keywords(settings: &[Setting]) -> String {
    let (mut mappings, mut keywords) = (Vec::new(), Vec::new());
    for setting in settings {
        match setting {
            Setting::Column { name, header } => mappings.push(format!("{name:?}: {header:?}")),
            Setting::Switch(name) => keywords.push(format!("{name}=True")),
            Setting::Choice(name, value) => keywords.push(format!("{name}={value:?}")),
            Setting::Placeholder(name, value) if value.contains(',') => {
                keywords.push(format!("{name}=({})", value.replace(',', ", ")))
            }
            Setting::Placeholder(name, value) => keywords.push(format!("{name}={value}")),
        }
    }
    keywords.extend((!mappings.is_empty()).then(|| format!("columns={{{}}}", mappings.join(", "))));
    keywords.join(", ")
}

fn convert_error(error: Error) -> PyErr {
    match (
        text::fit::format_remedies(&error.list_remedies(), format_keywords),
        error.get_root_cause(),
    ) {
        (Some(remedies), _) => make_value_error(format!("{error}. {remedies}")),
        (None, Error::Io(cause) | Error::Spool(cause)) => {
            std::io::Error::new(cause.kind(), error.to_string()).into()
        }
        (None, Error::Learner(error)) => convert_learner_error(error),
        (None, _) => make_value_error(error),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum CandidateKeyword {
    Column(String),
    File(PathBuf),
    Entries(String, Vec<(String, String, f64)>),
}

impl CandidateKeyword {
    fn load_candidate(self) -> Result<Candidate, Error> {
        match self {
            Self::Column(header) => Ok(Candidate::Column(header)),
            Self::File(path) => {
                let policy = File::open(&path)
                    .map_err(Error::Io)
                    .and_then(Policy::read)
                    .map_err(|error| error.in_file(&path))?;
                Ok(Candidate::Table {
                    name: path.display().to_string(),
                    policy,
                })
            }
            Self::Entries(name, entries) => {
                let policy = Policy::from_entries(
                    entries
                        .iter()
                        .map(|(state, action, probability)| (&**state, &**action, *probability)),
                )?;
                Ok(Candidate::Table { name, policy })
            }
        }
    }
}

/// A keyword that is absent keeps the library's default.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FitKeywords {
    gamma: f64,
    confidence: Option<f64>,
    columns: Vec<(String, String)>,
    on_policy: bool,
    candidates: Vec<CandidateKeyword>,
    estimator: Option<String>,
    horizon: Option<u64>,
    value_range: Option<[f64; 2]>,
    basis: Option<String>,
    episode_end: Option<String>,
    online: Option<String>,
    alpha: Option<f64>,
    eta: Option<f64>,
    lambda: Option<f64>,
    initial_theta: Option<Vec<f64>>,
}

fn parse_name<T: FromStr<Err: ToString>>(keyword: &str, name: Option<&str>) -> PyResult<Option<T>> {
    name.map(str::parse)
        .transpose()
        .map_err(|error: T::Err| make_value_error(format!("{keyword}: {}", error.to_string())))
}

impl FitKeywords {
    fn build_online(&self) -> PyResult<Option<Online>> {
        match (parse_name("online", self.online.as_deref())?, self.alpha) {
            (Some(algorithm), Some(alpha)) => {
                let defaults = Online::new(algorithm, alpha);
                let (eta, lambda) = (
                    self.eta.unwrap_or(defaults.eta),
                    self.lambda.unwrap_or(defaults.lambda),
                );
                Ok(Some(Online {
                    eta,
                    lambda,
                    initial_theta: self.initial_theta.clone(),
                    ..defaults
                }))
            }
            (None, None) if self.eta.or(self.lambda).is_none() && self.initial_theta.is_none() => {
                Ok(None)
            }
            _ => Err(make_value_error(
                "online and alpha need each other, and eta, lambda_ and initial_theta need both",
            )),
        }
    }

    fn build_options(self) -> PyResult<Options> {
        let (defaults, online) = (Options::new(self.gamma), self.build_online()?);
        let candidates = self
            .candidates
            .into_iter()
            .map(CandidateKeyword::load_candidate)
            .collect::<Result<Vec<_>, _>>();
        let ratios = match (self.on_policy, candidates.map_err(convert_error)?) {
            (on_policy, candidates) if candidates.is_empty() => {
                if on_policy {
                    Ratios::OnPolicy
                } else {
                    defaults.ratios
                }
            }
            (false, candidates) => Ratios::Candidates(candidates),
            (true, _) => {
                return Err(make_value_error(
                    "on_policy cannot be combined with target_policy or target_column",
                ));
            }
        };
        let options = Options {
            gamma: self.gamma,
            confidence: self.confidence.unwrap_or(defaults.confidence),
            ratios,
            columns: self.columns,
            estimator: parse_name("estimator", self.estimator.as_deref())?
                .unwrap_or(defaults.estimator),
            horizon: self.horizon,
            value_range: self.value_range,
            basis: parse_name("basis", self.basis.as_deref())?,
            episode_end: parse_name("episode_end", self.episode_end.as_deref())?,
            online,
        };
        options.check().map_err(convert_error).map(|()| options)
    }
}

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
