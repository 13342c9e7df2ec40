//! The keywords of `fit`: as options of the library, and as advice in its messages.

use std::fs::File;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use gtd_cli::render::text;
use gtd_fit::{Candidate, Error, Online, Options, Policy, Ratios, Setting};
use pyo3::prelude::*;
use serde::Deserialize;

use crate::call::{convert_learner_error, make_value_error};
use crate::policy_function::PythonPolicy;

/// Settings as keyword arguments.
pub fn format_keywords(settings: &[Setting]) -> String {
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

pub fn convert_error(error: Error) -> PyErr {
    // An exception of the user's own function keeps its type and its traceback.
    if let Error::PolicyFunction { source, .. } = &error
        && let Some(exception) = source.downcast_ref::<PyErr>()
    {
        return Python::attach(|py| exception.clone_ref(py));
    }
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
    ActionColumn(String),
    /// Its name.
    Function(String),
    File(PathBuf),
    Entries(String, Vec<(String, String, f64)>),
}

impl CandidateKeyword {
    fn load_candidate(
        self,
        functions: &mut impl Iterator<Item = Py<PyAny>>,
    ) -> Result<Candidate, Error> {
        match self {
            Self::Column(header) => Ok(Candidate::Column(header)),
            Self::ActionColumn(header) => Ok(Candidate::ActionColumn(header)),
            Self::Function(name) => {
                let function = functions
                    .next()
                    .expect("expected a function for each such candidate");
                Ok(Candidate::Function {
                    name,
                    function: Arc::new(PythonPolicy(function)),
                })
            }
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
pub struct FitKeywords {
    gamma: f64,
    confidence: Option<f64>,
    columns: Vec<(String, String)>,
    on_policy: bool,
    markov: bool,
    continuing: bool,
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

    pub fn build_options(self, functions: Vec<Py<PyAny>>) -> PyResult<Options> {
        let mut functions = functions.into_iter();
        let (defaults, online) = (Options::new(self.gamma), self.build_online()?);
        let candidates = self
            .candidates
            .into_iter()
            .map(|candidate| candidate.load_candidate(&mut functions))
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
                    "on_policy cannot be combined with target_policy, target_column or target_action_column",
                ));
            }
        };
        let options = Options {
            gamma: self.gamma,
            confidence: self.confidence.unwrap_or(defaults.confidence),
            ratios,
            columns: self.columns,
            markov: self.markov,
            continuing: self.continuing,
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
