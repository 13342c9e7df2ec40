//! A verification's claims, and running them as a job.

use std::collections::BTreeMap;
use std::ops::Range;

use gtd_bounds::Reason;
use gtd_core::Algorithm;
use gtd_core::update::Block;
use gtd_engine::{BatchOptions, LearnerSetting, create_builtin_factory};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::claim::Claim;
use super::request::Verify;
use super::results::{Check, Skipped, Verification};
use super::verdict::Verdict;
use crate::bounds::{Iterate, Moment, MomentSettings};
use crate::execution::job::{self, Job};
use crate::execution::progress::{Cancelled, create_reporter};
use crate::execution::simulator::Simulator;
use crate::{Analysis, BoundFamily, Error, Errors, Estimate, Model, Progress, RequestError};

/// A claim, and what it takes to run it.
struct PlannedClaim<'a> {
    problem_index: usize,
    algorithm: Algorithm,
    claim: Claim<'a>,
}

/// A verification, ready to run. A unit is a few runs of one claim.
pub(crate) struct Plan<'a> {
    request: &'a Verify,
    /// For each problem that has a claim.
    simulators: Vec<Option<Simulator<'a>>>,
    claims: Vec<PlannedClaim<'a>>,
    skipped: Vec<Skipped>,
}

/// One claim's errors, in the order of its runs.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum ClaimRuns {
    /// The design is a formula, so the request determines it.
    Projected(Vec<Errors>),
    /// The step size came from a search, which another CPU or release could end elsewhere.
    Moment {
        alpha_theta: f64,
        errors: Vec<Errors>,
    },
}

impl ClaimRuns {
    fn get_errors(&self) -> &[Errors] {
        let (Self::Projected(errors) | Self::Moment { errors, .. }) = self;
        errors
    }
}

/// An algorithm, a family, and its claim at one length or the reason why it makes none.
type Candidate<'a> = (Algorithm, BoundFamily, Result<Claim<'a>, Reason>);

impl Verify {
    /// Runs it on rayon's threads. It is an error if no combination has a bound.
    pub fn run(&self, progress: &dyn Progress) -> Result<Verification, Error> {
        let plan = self.plan(progress)?;
        plan.build_result(job::run_all(&plan, progress)?, progress)
    }

    pub(crate) fn plan(&self, progress: &dyn Progress) -> Result<Plan<'_>, Error> {
        self.check()?;
        let prepared = self.models.par_iter().map(|model| {
            let candidates = self.list_candidates(model, progress)?;
            let has_claim = candidates.iter().any(|(.., claim)| claim.is_ok());
            Ok((
                candidates,
                has_claim
                    .then(|| Simulator::new(model, self.sampling, self.simd))
                    .transpose()?,
            ))
        });
        let prepared: Vec<Result<_, Error>> = prepared.collect();
        let mut plan = Plan {
            request: self,
            simulators: Vec::new(),
            claims: Vec::new(),
            skipped: Vec::new(),
        };
        for (problem_index, prepared) in prepared.into_iter().enumerate() {
            let (candidates, simulator) = prepared?;
            for (algorithm, bound, claim) in candidates {
                match claim {
                    Ok(claim) => plan.claims.push(PlannedClaim {
                        problem_index,
                        algorithm,
                        claim,
                    }),
                    Err(reason) => {
                        let problem = self.models[problem_index].problem().name().to_owned();
                        plan.skipped.push(Skipped {
                            problem,
                            algorithm: algorithm.to_string(),
                            bound,
                            reason,
                        });
                    }
                }
            }
            plan.simulators.push(simulator);
        }
        plan.skipped.dedup();
        // The most general family's reason is the most useful one.
        if plan.claims.is_empty()
            && let Some(skipped) = plan
                .skipped
                .iter()
                .min_by_key(|skipped| skipped.bound as usize)
        {
            let Skipped {
                problem,
                algorithm,
                bound,
                reason,
            } = skipped.clone();
            Err(RequestError::NothingToCheck {
                problem,
                algorithm,
                family: bound.get_name(),
                reason,
            })?;
        }
        Ok(plan)
    }

    /// By algorithm, then family and length.
    fn list_candidates<'a>(
        &self,
        model: &'a Model,
        progress: &dyn Progress,
    ) -> Result<Vec<Candidate<'a>>, Error> {
        let settings = self.get_settings();
        let needs_analysis = self
            .families
            .iter()
            .any(|&family| family != BoundFamily::Moment)
            && self
                .algorithms
                .iter()
                .any(|&algorithm| settings.find_method(algorithm).is_ok());
        let analysis = needs_analysis.then(|| Analysis::new(model)).transpose()?;
        let list_for_algorithm = |&algorithm: &Algorithm| {
            let mut candidates = Vec::new();
            for &family in &self.families {
                let mut moment = None;
                for &steps in &self.steps {
                    let claim = match (family, settings.find_method(algorithm), &analysis) {
                        (BoundFamily::Moment, ..) => {
                            let moment = match &mut moment {
                                Some(moment) => moment,
                                empty => empty.insert(Error::split_reason(Moment::new(
                                    model, algorithm, settings,
                                ))?),
                            };
                            let guarantee = moment
                                .as_mut()
                                .map_err(|reason| Error::Bound(*reason))
                                .and_then(|m| m.guarantee(steps, progress));
                            Error::split_reason(guarantee)?.map(|guarantee| {
                                Claim::from_moment(model, &algorithm.to_string(), guarantee)
                            })
                        }
                        (_, Err(assumption), _) => Err(assumption.into()),
                        (_, Ok(_), analysis) => Claim::new(
                            analysis.as_ref().expect("it was needed"),
                            algorithm,
                            family,
                            steps,
                            self.delta,
                        )?,
                    };
                    candidates.push((algorithm, family, claim));
                }
            }
            Ok(candidates)
        };
        let by_algorithm: Result<Vec<_>, Error> =
            self.algorithms.par_iter().map(list_for_algorithm).collect();
        Ok(by_algorithm?.concat())
    }
}

impl Plan<'_> {
    /// Enough runs to fill the SIMD lanes, yet enough units for several threads. No result depends on it.
    fn get_runs_per_unit(&self) -> u64 {
        let total = self.request.runs * self.claims.len() as u64;
        if total >= 128 {
            32
        } else {
            total.div_ceil(2).clamp(1, 16)
        }
    }

    /// The index of a unit's claim, and its runs.
    fn locate_unit(&self, unit: u64) -> (usize, Range<u64>) {
        let (claim_count, size) = (self.claims.len() as u64, self.get_runs_per_unit());
        let first_run = unit / claim_count * size;
        (
            (unit % claim_count) as usize,
            first_run..(first_run + size).min(self.request.runs),
        )
    }

    /// Judges each claim, at the step size with which its runs were made.
    pub fn build_result(
        &self,
        runs: BTreeMap<usize, ClaimRuns>,
        progress: &dyn Progress,
    ) -> Result<Verification, Error> {
        let judge_claim = |(planned, runs): (&PlannedClaim<'_>, &ClaimRuns)| {
            let &PlannedClaim {
                problem_index,
                algorithm,
                ref claim,
            } = planned;
            let check = match *runs {
                ClaimRuns::Moment { alpha_theta, .. }
                    if alpha_theta != claim.get_design().alpha_theta =>
                {
                    let model = &self.request.models[problem_index];
                    let settings = MomentSettings {
                        alpha: Some(alpha_theta),
                        ..self.request.get_settings()
                    };
                    let guarantee = Moment::new(model, algorithm, settings)?
                        .guarantee(claim.get_step_count(), progress)?;
                    Claim::from_moment(model, &algorithm.to_string(), guarantee)
                        .judge(runs.get_errors())
                }
                _ => claim.judge(runs.get_errors()),
            };
            Ok(Check {
                problem_index,
                ..check
            })
        };
        let checks: Vec<_> = self
            .claims
            .iter()
            .zip(runs.values())
            .map(judge_claim)
            .collect::<Result<_, Error>>()?;
        let confirmed = checks
            .iter()
            .all(|check| check.verdict == Verdict::Confirmed);
        Ok(Verification {
            confirmed,
            checks,
            skipped: self.skipped.clone(),
        })
    }
}

impl Job for Plan<'_> {
    /// By the claim's index.
    type Part = BTreeMap<usize, ClaimRuns>;

    fn count_units(&self) -> u64 {
        self.claims.len() as u64 * self.request.runs.div_ceil(self.get_runs_per_unit())
    }

    fn describe_partition(&self) -> impl serde::Serialize {
        let designs = self.claims.iter().map(|planned| planned.claim.get_design());
        let step_sizes: Vec<_> = designs
            .filter(|design| design.radius_theta.is_infinite())
            .map(|design| design.alpha_theta)
            .collect();
        serde_json::json!({ "claim_count": self.claims.len(), "runs_per_unit": self.get_runs_per_unit(), "moment_step_sizes": step_sizes })
    }

    fn count_updates(&self, unit: u64) -> u64 {
        let (index, runs) = self.locate_unit(unit);
        (runs.end - runs.start) * self.claims[index].claim.get_step_count()
    }

    fn run_unit(&self, unit: u64, progress: &dyn Progress) -> Result<Self::Part, Cancelled> {
        let (index, runs) = self.locate_unit(unit);
        let PlannedClaim {
            problem_index,
            algorithm,
            claim,
        } = &self.claims[index];
        let (design, step_count, run_count) = (
            claim.get_design(),
            claim.get_step_count(),
            runs.end - runs.start,
        );
        let options = BatchOptions {
            radii: [design.radius_theta, design.radius_y],
            is_averaged: self.request.iterate == Iterate::Average,
            decay: None,
        };
        let setting = LearnerSetting::new([design.alpha_theta, design.alpha_y], 0.0);
        let simulator = self.simulators[*problem_index]
            .as_ref()
            .expect("the problem has a claim");
        let mut batch = simulator.create_batch(
            &*create_builtin_factory(*algorithm),
            options,
            &[setting],
            self.request.seed,
            runs,
        );
        batch.advance_to(step_count, create_reporter(progress, step_count, run_count))?;
        let estimates = batch
            .read_weights(Block::Theta)
            .into_iter()
            .zip(batch.read_weights(Block::Y));
        let errors = estimates
            .map(|(theta, y)| claim.errors(&Estimate { theta, y }))
            .collect();
        let runs = match design.radius_theta.is_finite() {
            true => ClaimRuns::Projected(errors),
            false => ClaimRuns::Moment {
                alpha_theta: design.alpha_theta,
                errors,
            },
        };
        Ok(BTreeMap::from([(index, runs)]))
    }

    fn is_complete(&self, part: &Self::Part) -> bool {
        part.keys().copied().eq(0..self.claims.len())
            && part
                .values()
                .all(|runs| runs.get_errors().len() as u64 == self.request.runs)
    }

    fn combine_parts(mut earlier: Self::Part, later: Self::Part) -> Self::Part {
        for (index, runs) in later {
            match earlier.get_mut(&index) {
                Some(ClaimRuns::Projected(errors) | ClaimRuns::Moment { errors, .. }) => {
                    errors.extend(runs.get_errors())
                }
                None => _ = earlier.insert(index, runs),
            }
        }
        earlier
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn judges_stored_runs_at_their_own_step_size() {
        let defaults = Verify::new(vec![Model::load("boyan").unwrap()]);
        let searched = Verify {
            families: vec![BoundFamily::Moment],
            steps: vec![500],
            ..defaults
        };
        let fixed = Verify {
            alpha: Some(0.01),
            ..searched.clone()
        };
        let runs = job::run_all(&fixed.plan(&()).unwrap(), &()).unwrap();
        let results = [
            searched.plan(&()).unwrap().build_result(runs, &()),
            fixed.run(&()),
            searched.run(&()),
        ];
        let [rejudged, expected, other] = results.map(|result| serde_json::json!(result.unwrap()));
        assert!(rejudged == expected && rejudged != other);
    }
}
