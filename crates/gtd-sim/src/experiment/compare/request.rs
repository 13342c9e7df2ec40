//! What to sweep.

use gtd_core::{Options, SimdPath, Td};
use serde::{Deserialize, Serialize};

use super::contender::Contender;
use super::error::CompareError;
use super::results::Selection;
use crate::linear::compute_norm;
use crate::{Decay, Error, Model, Sampling, limits, serde_adapters};

/// A sweep: every contender at every α, η and λ, with the same samples for every setting of a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Compare {
    /// The problem.
    pub model: Model,
    /// The learners.
    pub contenders: Vec<Contender>,
    /// θ's step sizes α.
    pub alphas: Vec<f64>,
    /// y's step size is η × α.
    pub etas: Vec<f64>,
    /// The trace decays λ.
    pub lambdas: Vec<f64>,
    /// The decay of both step sizes, if any.
    pub decay: Option<Decay>,
    /// The updates in a run.
    pub steps: u64,
    /// The runs of each setting.
    pub runs: u64,
    /// Errors are measured after 0, `every`, 2 × `every`… updates, and after the last.
    pub every: u64,
    /// Traces and emphatic TD need trajectories.
    pub sampling: Sampling,
    /// The radius of the ball that θ is projected on, if any.
    pub radius_theta: Option<f64>,
    /// The same for y.
    pub radius_y: Option<f64>,
    /// Whether to measure the mean of the iterates, each weighted by its step size, and not the last.
    pub averaged: bool,
    /// What ranks the settings.
    pub select: Selection,
    /// On one kind of CPU and one SIMD path it fixes the result, whatever the number of threads.
    pub seed: u64,
    /// The SIMD path.
    #[serde(with = "serde_adapters::simd_path")]
    pub simd: SimdPath,
}

impl Compare {
    pub(super) fn get_radii(&self) -> [f64; 2] {
        [self.radius_theta, self.radius_y].map(|radius| radius.unwrap_or(f64::INFINITY))
    }

    pub(super) fn find_positive_lambda(&self) -> Option<f64> {
        self.lambdas.iter().copied().find(|&lambda| lambda > 0.0)
    }

    /// Whether some setting converges to another point than the one where the rmspbe is 0.
    pub(super) fn has_other_fixed_points(&self) -> bool {
        let has_traces = self.find_positive_lambda().is_some();
        self.contenders
            .iter()
            .any(|contender| contender.is_emphatic || (has_traces && contender.allows_traces))
    }

    /// Checks the request, as [`run`](Self::run) does, without starting any work.
    pub fn check(&self) -> Result<(), Error> {
        self.check_sizes()?;
        self.decay.map_or(Ok(()), Decay::check)?;
        let [radius_theta, radius_y] = self.get_radii();
        // TD stands for any rule that allows traces.
        self.lambdas
            .iter()
            .try_for_each(|&lambda| Options::new(0.0).lambda(lambda).check(&Td))?;
        if self
            .contenders
            .iter()
            .any(|contender| contender.factory.is_some())
        {
            for (&alpha, &eta) in self
                .alphas
                .iter()
                .flat_map(|alpha| self.etas.iter().map(move |eta| (alpha, eta)))
            {
                Options::new(alpha).y_step(alpha * eta).check(&Td)?;
            }
        }
        Options::new(0.0)
            .projected(radius_theta, radius_y)
            .check(&Td)?;
        self.contenders
            .iter()
            .try_for_each(|contender| contender.parameter_check)?;
        Ok(self.check_combinations()?)
    }

    fn check_sizes(&self) -> Result<(), Error> {
        let lengths = [
            self.contenders.len(),
            self.alphas.len(),
            self.etas.len(),
            self.lambdas.len(),
        ]
        .map(|n| n as u64);
        if let Some(index) = lengths.iter().position(|&length| length == 0) {
            Err(CompareError::EmptyList {
                name: ["algorithm", "alpha", "eta", "lambda"][index],
            })?;
        }
        if let Some(index) = [self.steps, self.runs, self.every]
            .iter()
            .position(|&count| count == 0)
        {
            Err(CompareError::ZeroCount {
                name: ["steps", "runs", "every"][index],
            })?;
        }
        limits::STEPS.check(&[self.steps])?;
        limits::RUNS.check(&[self.runs])?;
        limits::GRID_POINTS.check(&lengths)?;
        limits::CURVE_POINTS.check(&[
            lengths.iter().product(),
            self.steps.div_ceil(self.every) + 1,
        ])
    }

    fn check_combinations(&self) -> Result<(), CompareError> {
        let (mut labels, is_iid) = (
            std::collections::HashSet::new(),
            self.sampling == Sampling::Iid,
        );
        for contender in &self.contenders {
            let algorithm = contender.get_label();
            if !labels.insert(algorithm.to_string()) {
                return Err(CompareError::DuplicateAlgorithm { algorithm });
            }
            if !contender.allows_traces && !self.lambdas.contains(&0.0) {
                return Err(CompareError::MissingZeroLambda { algorithm });
            }
            if is_iid && contender.is_emphatic {
                return Err(CompareError::EmphasisOnIid { algorithm });
            }
        }
        if let Some(lambda) = self.find_positive_lambda().filter(|_| is_iid) {
            return Err(CompareError::TracesOnIid { lambda });
        }
        match (
            compute_norm(&self.model.problem().initial_theta()),
            self.radius_theta,
        ) {
            (norm, Some(radius)) if norm > radius => {
                Err(CompareError::StartOutsideBall { norm, radius })
            }
            _ => Ok(()),
        }
    }
}
