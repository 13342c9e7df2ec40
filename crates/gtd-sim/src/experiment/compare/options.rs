//! A sweep's options and their defaults.

use std::ops::RangeInclusive;

use gtd_core::{Algorithm, Rule, SimdPath, Tdrc};
use serde::{Deserialize, Deserializer};

use super::contender::Contender;
use super::notation::deserialize_grid;
use super::request::Compare;
use super::results::Selection;
use crate::{Decay, Error, Model, Sampling, serde_adapters};

/// The options of a [`Compare`], under the names that front ends give them. Every field has a default.
///
/// A grid deserialises from a number, a list, or [its text](super::parse_grid).
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[expect(missing_docs, reason = "documented on `Compare`")]
pub struct CompareOptions {
    /// `None` for [the defaults](Self::list_default_algorithms), less those that need a λ of 0 if there is none.
    #[serde(deserialize_with = "deserialize_contenders")]
    pub algorithm: Option<Vec<Contender>>,
    #[serde(deserialize_with = "deserialize_grid")]
    pub alpha: Vec<f64>,
    #[serde(deserialize_with = "deserialize_grid")]
    pub eta: Vec<f64>,
    #[serde(alias = "lambda_", deserialize_with = "deserialize_grid")]
    pub lambda: Vec<f64>,
    pub decay: Option<Decay>,
    /// κ of each contender that has one and was named without it.
    pub kappa: f64,
    #[serde(deserialize_with = "serde_adapters::deserialize_count")]
    pub steps: u64,
    #[serde(deserialize_with = "serde_adapters::deserialize_count")]
    pub runs: u64,
    #[serde(deserialize_with = "serde_adapters::deserialize_count")]
    pub every: u64,
    /// `None` for trajectories, or independent samples if the problem sets its own `state_weights`.
    pub sampling: Option<Sampling>,
    /// The radius of θ, and of y unless `radius_y` is given.
    pub radius: Option<f64>,
    pub radius_y: Option<f64>,
    pub average: bool,
    pub select: Selection,
    pub seed: u64,
    #[serde(with = "serde_adapters::named")]
    pub simd: SimdPath,
}

fn deserialize_contenders<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Vec<Contender>>, D::Error> {
    serde_adapters::all_named::deserialize(deserializer).map(Some)
}

impl Default for CompareOptions {
    fn default() -> Self {
        Self {
            algorithm: None,
            alpha: Self::DEFAULT_ALPHA_EXPONENTS
                .map(|exponent| 2f64.powi(exponent))
                .collect(),
            eta: vec![1.0],
            lambda: vec![0.0],
            decay: None,
            kappa: Tdrc::default().kappa,
            steps: 10_000,
            runs: 100,
            every: 100,
            sampling: None,
            radius: None,
            radius_y: None,
            average: false,
            select: Selection::Auto,
            seed: 0,
            simd: SimdPath::best(),
        }
    }
}

impl CompareOptions {
    /// The default step sizes are 2 to these powers.
    pub const DEFAULT_ALPHA_EXPONENTS: RangeInclusive<i32> = -10..=0;

    /// The rules of a sweep that names none. They share a fixed point at λ = 0.
    pub fn list_default_algorithms() -> [Algorithm; 6] {
        use Algorithm::{Gtd, Gtd2, Gtd2Mp, Td, Tdc};
        [Gtd, Gtd2, Gtd2Mp, Td, Tdc, Algorithm::Tdrc(Tdrc::default())]
    }

    /// The checked sweep of `model`.
    pub fn create_request(self, model: Model) -> Result<Compare, Error> {
        let kappa = self.kappa;
        let mut request = self.attach_model(model);
        request
            .contenders
            .iter_mut()
            .try_for_each(|contender| contender.set_unlabelled_parameter("kappa", kappa))?;
        request.check().map(|()| request)
    }

    fn attach_model(self, model: Model) -> Compare {
        let is_usable =
            |algorithm: &Algorithm| algorithm.allows_traces() || self.lambda.contains(&0.0);
        let list_defaults = || {
            Self::list_default_algorithms()
                .into_iter()
                .filter(is_usable)
                .map(Into::into)
                .collect()
        };
        let has_state_weights = model.problem().get_spec().state_weights.is_some();
        let is_bounded = |radius: &f64| *radius != f64::INFINITY;
        Compare {
            model,
            contenders: self.algorithm.unwrap_or_else(list_defaults),
            alphas: self.alpha,
            etas: self.eta,
            lambdas: self.lambda,
            decay: self.decay,
            steps: self.steps,
            runs: self.runs,
            every: self.every,
            sampling: self.sampling.unwrap_or(if has_state_weights {
                Sampling::Iid
            } else {
                Sampling::Trajectory
            }),
            radius_theta: self.radius.filter(is_bounded),
            radius_y: self.radius_y.or(self.radius).filter(is_bounded),
            averaged: self.average,
            select: self.select,
            seed: self.seed,
            simd: self.simd,
        }
    }
}

impl Compare {
    /// A sweep with the [default options](CompareOptions): 100 runs of 10,000 steps at α = 2⁻¹⁰…2⁰, η = 1 and λ = 0,
    /// on the last iterate with no projection.
    pub fn new(model: Model, contenders: Vec<Contender>) -> Self {
        CompareOptions {
            algorithm: Some(contenders),
            ..Default::default()
        }
        .attach_model(model)
    }
}
