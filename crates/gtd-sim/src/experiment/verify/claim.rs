//! A claim about a learner's errors, and judging it from runs.

use gtd_bounds::{Design, Guarantee, Measure, Method, Reason};
use gtd_core::{Algorithm, Options};

use super::results::{Check, Observed};
use super::verdict::Verdict;
use crate::bounds::{Iterate, Moment, MomentGuarantee, MomentSettings};
use crate::{Analysis, BoundFamily, Error, Errors, Estimate, Model, Sampling};

#[derive(Clone, Debug)]
enum Bounds {
    /// For a projected, averaged learner on independent samples. They hold together.
    SaddlePoint {
        family: BoundFamily,
        method: Method,
        guarantee: Guarantee,
    },
    /// They hold separately.
    Moment(MomentGuarantee),
}

/// That with probability 1 − δ an algorithm, run at a family's design, stays within that family's bounds.
#[derive(Clone, Debug)]
pub struct Claim<'a> {
    model: &'a Model,
    algorithm: String,
    delta: f64,
    bounds: Bounds,
}

impl<'a> Claim<'a> {
    /// The claim for the averaged output on independent samples, or the reason why the family makes none.
    pub fn new(
        analysis: &Analysis<'a>,
        algorithm: Algorithm,
        family: BoundFamily,
        steps: u64,
        delta: f64,
    ) -> Result<Result<Self, Reason>, Error> {
        let (model, settings) = (
            analysis.get_model(),
            MomentSettings {
                delta,
                ..MomentSettings::default()
            },
        );
        settings.check()?;
        if family == BoundFamily::Moment {
            let guarantee = Moment::new(model, algorithm, settings)
                .and_then(|mut moment| moment.guarantee(steps, &()));
            return Error::split_reason(
                guarantee
                    .map(|guarantee| Self::from_moment(model, &algorithm.to_string(), guarantee)),
            );
        }
        let create_claim = || {
            let method = settings.find_method(algorithm)?;
            let guarantee = analysis
                .build_family(family, method, delta)?
                .guarantee(steps as f64)?;
            Ok(Self {
                model,
                algorithm: algorithm.to_string(),
                delta,
                bounds: Bounds::SaddlePoint {
                    family,
                    method,
                    guarantee,
                },
            })
        };
        Ok(create_claim())
    }

    /// The claim of a `moment` guarantee that was computed on `model`, for any rule and sampling.
    pub fn from_moment(model: &'a Model, algorithm: &str, guarantee: MomentGuarantee) -> Self {
        Self {
            model,
            algorithm: algorithm.to_owned(),
            delta: guarantee.delta,
            bounds: Bounds::Moment(guarantee),
        }
    }

    /// The samples in a run.
    pub fn get_step_count(&self) -> u64 {
        match &self.bounds {
            Bounds::SaddlePoint { guarantee, .. } => guarantee.steps as u64,
            Bounds::Moment(guarantee) => guarantee.steps,
        }
    }

    /// The step sizes and radii. The radii are infinite if the learner is not projected.
    pub fn get_design(&self) -> Design {
        match self.bounds {
            Bounds::SaddlePoint { guarantee, .. } => guarantee.design,
            Bounds::Moment(MomentGuarantee {
                alpha_theta,
                alpha_y,
                ..
            }) => Design {
                alpha_theta,
                alpha_y,
                radius_theta: f64::INFINITY,
                radius_y: f64::INFINITY,
            },
        }
    }

    /// The options with which a [`gtd_core::Learner`] follows the design.
    pub fn options(&self) -> Options {
        match &self.bounds {
            Bounds::SaddlePoint {
                guarantee: Guarantee { design, .. },
                ..
            } => Options::new(design.alpha_theta)
                .y_step(design.alpha_y)
                .projected(design.radius_theta, design.radius_y)
                .averaged(),
            Bounds::Moment(guarantee) => guarantee.create_options(),
        }
    }

    /// The errors of one run's output.
    pub fn errors(&self, estimate: &Estimate) -> Errors {
        match &self.bounds {
            Bounds::SaddlePoint {
                method, guarantee, ..
            } => self.model.errors(*method, &guarantee.design, estimate),
            Bounds::Moment(_) => self.model.compute_errors_without_gap(&estimate.theta),
        }
    }

    /// Judges the claim from the errors of independent runs.
    ///
    /// # Panics
    /// If there are none.
    pub fn judge(&self, runs: &[Errors]) -> Check {
        let (design, start) = (
            self.get_design(),
            self.errors(&self.model.create_initial_estimate()),
        );
        let (bound, sampling, iterate, main_measure) = match &self.bounds {
            Bounds::SaddlePoint { family, .. } => {
                (*family, Sampling::Iid, Iterate::Average, Measure::Gap)
            }
            Bounds::Moment(guarantee) => (
                BoundFamily::Moment,
                guarantee.sampling,
                guarantee.iterate,
                Measure::Rmspbe,
            ),
        };
        let is_projected = bound != BoundFamily::Moment;
        let measures = Measure::ALL
            .into_iter()
            .filter(|&measure| is_projected || measure != Measure::Gap);
        let measures: Vec<_> = measures
            .map(|measure| self.summarize_measure(measure, start[measure], runs))
            .collect();
        let is_violated = |run: &Errors, observed: &Observed| {
            !run[observed.measure].is_finite()
                || observed
                    .bound
                    .is_some_and(|bound| run[observed.measure] > bound)
        };
        let violations = match is_projected {
            true => runs
                .iter()
                .filter(|run| measures.iter().any(|observed| is_violated(run, observed)))
                .count(),
            false => measures
                .iter()
                .map(|observed| runs.iter().filter(|run| is_violated(run, observed)).count())
                .fold(0, usize::max),
        } as u64;
        Check {
            problem: self.model.problem().name().to_owned(),
            problem_index: 0,
            algorithm: self.algorithm.clone(),
            bound,
            sampling,
            iterate,
            steps: self.get_step_count(),
            runs: runs.len() as u64,
            delta: self.delta,
            alpha_theta: design.alpha_theta,
            alpha_y: design.alpha_y,
            radius_theta: is_projected.then_some(design.radius_theta),
            radius_y: is_projected.then_some(design.radius_y),
            violations,
            verdict: Verdict::from_violations(violations, runs.len() as u64, self.delta),
            informative: measures.iter().any(|observed| {
                observed.measure == main_measure && observed.informative == Some(true)
            }),
            measures,
        }
    }

    fn summarize_measure(&self, measure: Measure, start: f64, runs: &[Errors]) -> Observed {
        let (bound, moments) = match &self.bounds {
            Bounds::SaddlePoint { guarantee, .. } => (guarantee.get_bound(measure), None),
            Bounds::Moment(guarantee) => (
                guarantee.get_bound(measure),
                guarantee.get_moments(measure).ok(),
            ),
        };
        let mut sorted: Vec<_> = runs
            .iter()
            .map(|run| {
                if run[measure].is_nan() {
                    f64::INFINITY
                } else {
                    run[measure]
                }
            })
            .collect();
        sorted.sort_by(f64::total_cmp);
        let (run_count, tail_count) =
            (runs.len() as f64, (self.delta * runs.len() as f64) as usize);
        Observed {
            measure,
            bound: bound.ok(),
            reason: bound.err(),
            informative: bound.ok().map(|bound| bound < start),
            start,
            min: sorted[0],
            mean: sorted.iter().sum::<f64>() / run_count,
            quantile: sorted[(runs.len() - 1).saturating_sub(tail_count)],
            max: sorted[runs.len() - 1],
            rms: (sorted.iter().map(|error| error * error).sum::<f64>() / run_count).sqrt(),
            predicted_rms: moments.map(|moments| moments.compute_rms()),
        }
    }
}
