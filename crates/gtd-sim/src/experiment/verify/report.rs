//! What a page about a verification shows besides its result: errors against n, constants and assumptions.

use gtd_bounds::{Assumption, Constants, Method};

use super::request::Verify;
use super::results::{Check, Verification};
use crate::{Analysis, Error, Progress, RequestError, Summary};

/// The shorter lengths are the longest divided by these, so together they cost a sixth of it.
const LENGTH_DIVISORS: [u64; 7] = [10_000, 3_000, 1_000, 300, 100, 30, 10];
const MIN_LENGTH: u64 = 10;

/// The details of each problem of a verification.
#[derive(Clone, Debug)]
pub struct VerificationReport {
    /// In the order of the request.
    pub problems: Vec<ProblemReport>,
}

/// One problem's part of a [`VerificationReport`].
#[derive(Clone, Debug)]
pub struct ProblemReport {
    /// The model's scalar quantities.
    pub summary: Summary,
    /// The sizes of one sample, for GTD2.
    pub constants: Constants,
    /// Each result about a projected learner, and the first of its assumptions that fails.
    pub assumptions: Vec<(&'static str, Result<(), Assumption>)>,
    /// The verification's own checks.
    pub checks: Vec<Check>,
    /// The same checks with fewer samples.
    pub shorter_checks: Vec<Check>,
}

impl Verify {
    /// Runs the checks of `result` again at shorter lengths, and collects each problem's constants.
    pub fn build_report(
        &self,
        result: &Verification,
        progress: &dyn Progress,
    ) -> Result<VerificationReport, Error> {
        let shortest = self.steps.iter().copied().min().unwrap_or(0);
        let steps: Vec<_> = LENGTH_DIVISORS
            .iter()
            .map(|divisor| shortest / divisor)
            .filter(|&n| n >= MIN_LENGTH)
            .collect();
        let shorter = match (Self {
            steps,
            ..self.clone()
        })
        .run(progress)
        {
            Err(Error::Request(
                RequestError::EmptyList { .. } | RequestError::NothingToCheck { .. },
            )) => Vec::new(),
            other => other?.checks,
        };
        let report_problem = |(index, model)| {
            let analysis = Analysis::new(model)?;
            let (sound, published) = (
                analysis.sound(Method::Gtd2, self.delta),
                analysis.published(Method::Gtd2, self.delta),
            );
            let select = |checks: &[Check]| {
                checks
                    .iter()
                    .filter(|check| check.problem_index == index)
                    .cloned()
                    .collect()
            };
            Ok(ProblemReport {
                summary: model.summarize(),
                constants: sound.constants,
                assumptions: [
                    &sound.geometry.check_assumptions()[..],
                    &published.check_assumptions(),
                ]
                .concat(),
                checks: select(&result.checks),
                shorter_checks: select(&shorter),
            })
        };
        self.models
            .iter()
            .enumerate()
            .map(report_problem)
            .collect::<Result<_, _>>()
            .map(|problems| VerificationReport { problems })
    }
}
