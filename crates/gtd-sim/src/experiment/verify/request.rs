//! What to verify.

use gtd_bounds::Reason;
use gtd_core::{Algorithm, Rule, SimdPath};
use serde::{Deserialize, Serialize};

use super::verdict::Verdict;
use crate::bounds::{DEFAULT_STEP_COUNT, Iterate, MomentSettings};
use crate::{
    BoundFamily, Error, Model, Problem, RequestError, Sampling, Warning, limits, serde_adapters,
};

/// A verification: every algorithm under every family of bounds, on every problem, at every length.
///
/// `sampling`, `iterate`, `alpha` and `eta` apply to the `moment` family. Other families are skipped where they rule
/// them out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verify {
    /// The problems.
    pub models: Vec<Model>,
    /// The algorithms.
    #[serde(with = "serde_adapters::all_named")]
    pub algorithms: Vec<Algorithm>,
    /// The families of bounds.
    pub families: Vec<BoundFamily>,
    /// The samples in a run. Each length is run separately, at its own design.
    pub steps: Vec<u64>,
    /// The runs of each check.
    pub runs: u64,
    /// The probability with which a bound may fail.
    pub delta: f64,
    /// On one kind of CPU and one SIMD path it fixes the result, whatever the number of threads.
    pub seed: u64,
    /// The SIMD path.
    #[serde(with = "serde_adapters::simd_path")]
    pub simd: SimdPath,
    /// See [`MomentSettings::sampling`].
    #[serde(default = "get_default_sampling")]
    pub sampling: Sampling,
    /// See [`MomentSettings::iterate`].
    #[serde(default)]
    pub iterate: Iterate,
    /// See [`MomentSettings::alpha`].
    pub alpha: Option<f64>,
    /// See [`MomentSettings::eta`].
    pub eta: Option<f64>,
}

fn get_default_sampling() -> Sampling {
    MomentSettings::default().sampling
}

/// The options of a [`Verify`] at one length, under the names that front ends give them. Every field has a default.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[expect(missing_docs, reason = "documented on `Verify`")]
pub struct VerifyOptions {
    #[serde(with = "serde_adapters::all_named")]
    pub algorithm: Vec<Algorithm>,
    pub bound: Vec<BoundFamily>,
    #[serde(deserialize_with = "serde_adapters::deserialize_count")]
    pub steps: u64,
    #[serde(deserialize_with = "serde_adapters::deserialize_count")]
    pub runs: u64,
    pub delta: f64,
    pub seed: u64,
    #[serde(with = "serde_adapters::named")]
    pub simd: SimdPath,
    pub sampling: Sampling,
    pub iterate: Iterate,
    pub alpha: Option<f64>,
    pub eta: Option<f64>,
}

impl Default for VerifyOptions {
    fn default() -> Self {
        let MomentSettings {
            sampling,
            iterate,
            alpha,
            eta,
            delta,
        } = MomentSettings::default();
        Self {
            algorithm: vec![Algorithm::Gtd, Algorithm::Gtd2, Algorithm::Gtd2Mp],
            bound: vec![
                BoundFamily::Published,
                BoundFamily::Sound,
                BoundFamily::Moment,
            ],
            steps: DEFAULT_STEP_COUNT,
            runs: 128,
            delta,
            seed: 0,
            simd: SimdPath::best(),
            sampling,
            iterate,
            alpha,
            eta,
        }
    }
}

impl VerifyOptions {
    /// The checked verification of `models`, or of the standard suite if there are none.
    pub fn create_request(self, mut models: Vec<Model>) -> Result<Verify, Error> {
        if models.is_empty() {
            models = Problem::list_standard_suite()
                .map(Model::load)
                .collect::<Result<_, _>>()?;
        }
        let request = self.attach_models(models);
        request.check().map(|()| request)
    }

    fn attach_models(self, models: Vec<Model>) -> Verify {
        let Self {
            runs,
            delta,
            seed,
            simd,
            sampling,
            iterate,
            alpha,
            eta,
            ..
        } = self;
        let (algorithms, families, steps) = (self.algorithm, self.bound, vec![self.steps]);
        Verify {
            models,
            algorithms,
            families,
            steps,
            runs,
            delta,
            seed,
            simd,
            sampling,
            iterate,
            alpha,
            eta,
        }
    }
}

impl Verify {
    /// The default verification: the paper's three algorithms under the published, sound and moment bounds, with 128
    /// runs of 10⁶ independent samples and δ = 0.05.
    pub fn new(models: Vec<Model>) -> Self {
        VerifyOptions::default().attach_models(models)
    }

    /// Checks the numbers, as [`run`](Self::run) does, without starting any work.
    pub fn check(&self) -> Result<(), Error> {
        self.get_settings().check()?;
        let lengths = [
            ("the list of problems", self.models.len()),
            ("the list of algorithms", self.algorithms.len()),
            ("the list of bounds", self.families.len()),
            ("the list of sample counts", self.steps.len()),
        ];
        if let Some(&(name, _)) = lengths.iter().find(|(_, length)| *length == 0) {
            Err(RequestError::EmptyList { name })?;
        }
        if self.families.contains(&BoundFamily::Simulated) {
            Err(RequestError::SimulatedFamily)?;
        }
        if self.runs == 0 || self.steps.contains(&0) {
            let name = if self.runs == 0 { "runs" } else { "steps" };
            Err(Reason::OutOfRange {
                name,
                value: 0.0,
                expected: "at least 1",
            })?;
        }
        self.algorithms.iter().try_for_each(Rule::check_parameter)?;
        self.steps
            .iter()
            .try_for_each(|&steps| limits::STEPS.check(&[steps]))?;
        limits::RUNS.check(&[self.runs])?;
        limits::CHECKED_RUNS
            .check(&[&lengths.map(|(_, length)| length as u64)[..], &[self.runs]].concat())
    }

    /// Warnings about the options. Each model has [its own](Model::list_warnings).
    pub fn list_warnings(&self) -> Vec<Warning> {
        let (&Self { runs, delta, .. }, required) =
            (self, Verdict::count_required_runs(self.delta));
        ((runs as f64) < required)
            .then_some(Warning::TooFewRuns {
                runs,
                delta,
                required,
            })
            .into_iter()
            .collect()
    }

    /// Whether its problems have the names of the standard suite.
    pub fn is_standard_suite(&self) -> bool {
        self.models
            .iter()
            .map(|model| model.problem().name())
            .eq(Problem::list_standard_suite().map(|name| -> &str { name }))
    }

    pub(super) fn get_settings(&self) -> MomentSettings {
        let Self {
            sampling,
            iterate,
            alpha,
            eta,
            delta,
            ..
        } = *self;
        MomentSettings {
            sampling,
            iterate,
            alpha,
            eta,
            delta,
        }
    }
}
