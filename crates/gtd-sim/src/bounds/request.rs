//! A question about bounds: what n samples guarantee, or how many a target error needs.

use gtd_bounds::published::Published;
use gtd_bounds::{Assumption, Family, Limits, Measure, Method, Reason, Sound};
use gtd_core::{Algorithm, Rule};
use serde::Deserialize;

use super::analysis::Analysis;
use super::family::BoundFamily;
use super::moment::{Moment, MomentGuarantee};
use super::report::{BoundReport, FamilyReport, Target};
use super::settings::{DEFAULT_DELTA, DEFAULT_STEP_COUNT, Iterate, MomentSettings};
use crate::{Error, Model, Progress, RequestError, Sampling, serde_adapters};

/// The options of [`compute_bounds`](Self::compute_bounds). Every field has a default.
///
/// Give at most one of `steps` and the targets. Without a model, the fields from `features` to `radius` are required.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BoundOptions {
    /// GTD2 by default.
    #[serde(with = "serde_adapters::named")]
    pub algorithm: Algorithm,
    /// The probability with which a bound may fail.
    pub delta: f64,
    /// The number of samples, 10⁶ by default.
    pub steps: Option<f64>,
    /// Asks for the fewest samples that guarantee this residual.
    pub target_residual: Option<f64>,
    /// The same for the rmspbe.
    pub target_rmspbe: Option<f64>,
    /// The same for the value error.
    pub target_value_error: Option<f64>,
    /// See [`MomentSettings::sampling`].
    pub sampling: Sampling,
    /// See [`MomentSettings::iterate`].
    pub iterate: Iterate,
    /// See [`MomentSettings::alpha`].
    pub alpha: Option<f64>,
    /// See [`MomentSettings::eta`].
    pub eta: Option<f64>,
    /// See [`Limits::features`].
    pub features: Option<usize>,
    /// See [`Limits::feature_max`].
    pub feature_max: Option<f64>,
    /// See [`Limits::reward_max`].
    pub reward_max: Option<f64>,
    /// See [`Limits::rho_max`].
    pub rho_max: Option<f64>,
    /// See [`Limits::gamma`].
    pub gamma: Option<f64>,
    /// The radius of a ball that holds a fixed point.
    pub radius: Option<f64>,
    /// C's least non-zero eigenvalue. Without a model, the rmspbe has a bound only if it is given.
    pub nu: Option<f64>,
}

impl Default for BoundOptions {
    fn default() -> Self {
        let MomentSettings {
            sampling,
            iterate,
            alpha,
            eta,
            ..
        } = MomentSettings::default();
        Self {
            algorithm: Algorithm::Gtd2,
            delta: DEFAULT_DELTA,
            steps: None,
            target_residual: None,
            target_rmspbe: None,
            target_value_error: None,
            sampling,
            iterate,
            alpha,
            eta,
            features: None,
            feature_max: None,
            reward_max: None,
            rho_max: None,
            gamma: None,
            radius: None,
            nu: None,
        }
    }
}

#[derive(Clone, Copy)]
enum Question {
    Steps(f64),
    Target(Target),
}

/// The families that cover a projected learner.
struct SaddlePointFamilies {
    sound: Sound,
    published: Published,
}

impl BoundOptions {
    /// Answers the question with each family, from `model` or else from the limits in these options.
    pub fn compute_bounds(
        &self,
        model: Option<&Model>,
        progress: &dyn Progress,
    ) -> Result<BoundReport, Error> {
        let Self {
            algorithm,
            delta,
            sampling,
            iterate,
            alpha,
            eta,
            ..
        } = *self;
        let (settings, question) = (
            MomentSettings {
                sampling,
                iterate,
                alpha,
                eta,
                delta,
            },
            self.get_question()?,
        );
        settings.check()?;
        algorithm.check_parameter()?;
        let limits = self.get_limits(model.is_some())?;

        let method = settings.find_method(algorithm).map_err(Reason::from);
        let (families, moment) = rayon::join(
            || {
                Error::split_reason(
                    method
                        .map_err(Error::from)
                        .and_then(|method| self.build_families(model, limits, method)),
                )
            },
            || {
                Error::split_reason(answer_with_moments(
                    model, algorithm, settings, question, progress,
                ))
            },
        );
        let (families, moment_guarantee) = (families?, moment?);
        let report_family =
            |family: BoundFamily, select: fn(&SaddlePointFamilies) -> &dyn Family| {
                let guarantee = families
                    .as_ref()
                    .map_err(|&reason| reason)
                    .and_then(|families| match question {
                        Question::Steps(steps) => select(families).guarantee(steps),
                        Question::Target(Target { measure, error }) => {
                            select(families).least_steps(measure, error)
                        }
                    });
                guarantee.map_or_else(
                    |reason| FamilyReport::from_reason(family, reason),
                    |guarantee| {
                        let start = model.zip(method.ok()).map(|(model, method)| {
                            model.errors(
                                method,
                                &guarantee.design,
                                &model.create_initial_estimate(),
                            )
                        });
                        FamilyReport::from_guarantee(family, &guarantee, start)
                    },
                )
            };
        let sound = report_family(BoundFamily::Sound, |families| &families.sound);
        let published = report_family(BoundFamily::Published, |families| &families.published);
        let moment = match (&moment_guarantee, model) {
            (Ok(guarantee), Some(model)) => FamilyReport::from_moment(
                guarantee,
                model.compute_errors_without_gap(&model.problem().initial_theta()),
            ),
            (result, _) => FamilyReport::from_reason(
                BoundFamily::Moment,
                result.err().unwrap_or(Assumption::KnownModel.into()),
            ),
        };

        let target = if let Question::Target(target) = question {
            Some(target)
        } else {
            None
        };
        let measure = target.map_or(Measure::Rmspbe, |target| target.measure);
        let get_cost = |report: &FamilyReport| match target {
            Some(_) => report.steps.unwrap_or(f64::INFINITY),
            None => report.get_measure(measure).bound.unwrap_or(f64::INFINITY),
        };
        let answered = [&moment, &sound]
            .into_iter()
            .filter(|report| report.reason.is_none());
        let recommended = answered
            .min_by(|a, b| get_cost(a).total_cmp(&get_cost(b)))
            .map(|report| report.family);
        let crossover_delta = match (&moment_guarantee, &families, recommended) {
            (Ok(guarantee), Ok(families), Some(BoundFamily::Moment)) => {
                find_crossover_delta(guarantee, families.sound, measure)
            }
            _ => None,
        };
        let mut assumes = vec![
            "independent samples",
            "projection on both balls, from y₁ = 0",
            "the mean of the iterates as the output",
        ];
        if model.is_none() {
            assumes.extend(["θ₁ = 0", "a fixed point within the radius"]);
        }
        let (problem, algorithm) = (
            model.map(|model| model.problem().name().to_owned()),
            algorithm.to_string(),
        );
        Ok(BoundReport {
            problem,
            algorithm,
            delta,
            sampling,
            iterate,
            target,
            recommended,
            crossover_delta,
            assumes,
            moment,
            sound,
            published,
        })
    }

    fn get_question(&self) -> Result<Question, Error> {
        let candidates = [
            ("steps", None, self.steps),
            (
                "target_residual",
                Some(Measure::Residual),
                self.target_residual,
            ),
            ("target_rmspbe", Some(Measure::Rmspbe), self.target_rmspbe),
            (
                "target_value_error",
                Some(Measure::ValueError),
                self.target_value_error,
            ),
        ];
        let given: Vec<_> = candidates
            .into_iter()
            .filter_map(|(name, measure, value)| Some((name, measure, value?)))
            .collect();
        Ok(match given[..] {
            [] => Question::Steps(DEFAULT_STEP_COUNT as f64),
            [(_, None, steps)] if steps >= 1.0 && steps.fract() == 0.0 => Question::Steps(steps),
            [(name, None, value)] => Err(Reason::OutOfRange {
                name,
                value,
                expected: "a whole number from 1",
            })?,
            [(_, Some(measure), error)] if error > 0.0 && error.is_finite() => {
                Question::Target(Target { measure, error })
            }
            [(_, _, value)] => Err(Reason::OutOfRange {
                name: "the target",
                value,
                expected: "finite and above 0",
            })?,
            [(first, ..), (second, ..), ..] => Err(RequestError::Conflict { first, second })?,
        })
    }

    /// The limits and the radius, which must be given exactly if there is no model.
    fn get_limits(&self, has_model: bool) -> Result<Option<(Limits, f64)>, RequestError> {
        let fields = [
            ("features", self.features.map(|count| count as f64)),
            ("feature_max", self.feature_max),
            ("reward_max", self.reward_max),
            ("rho_max", self.rho_max),
            ("gamma", self.gamma),
            ("radius", self.radius),
        ];
        if has_model {
            let given = fields
                .into_iter()
                .chain([("nu", self.nu)])
                .find(|(_, value)| value.is_some());
            return given.map_or(Ok(None), |(second, _)| {
                Err(RequestError::Conflict {
                    first: "a problem",
                    second,
                })
            });
        }
        let [features, feature_max, reward_max, rho_max, gamma, radius] =
            fields.map(|(name, value)| value.ok_or(RequestError::MissingLimit { name }));
        let (features, feature_max, reward_max) = (features? as usize, feature_max?, reward_max?);
        Ok(Some((
            Limits {
                features,
                feature_max,
                reward_max,
                rho_max: rho_max?,
                gamma: gamma?,
            },
            radius?,
        )))
    }

    fn build_families(
        &self,
        model: Option<&Model>,
        limits: Option<(Limits, f64)>,
        method: Method,
    ) -> Result<SaddlePointFamilies, Error> {
        let Some((limits, radius)) = limits else {
            let analysis = Analysis::new(model.ok_or(Reason::Fails(Assumption::KnownModel))?)?;
            return Ok(SaddlePointFamilies {
                sound: analysis.sound(method, self.delta),
                published: analysis.published(method, self.delta),
            });
        };
        let mut sound = Sound::from_limits(method, &limits, radius, self.delta)?;
        if let Some(nu) = self.nu {
            sound.geometry.nu = Ok(limits.check_nu(nu)?);
        }
        Ok(SaddlePointFamilies {
            sound,
            published: Published::from_limits(method, &limits, radius, self.delta)?,
        })
    }
}

fn answer_with_moments(
    model: Option<&Model>,
    algorithm: Algorithm,
    settings: MomentSettings,
    question: Question,
    progress: &dyn Progress,
) -> Result<MomentGuarantee, Error> {
    let mut moment = Moment::new(
        model.ok_or(Reason::Fails(Assumption::KnownModel))?,
        algorithm,
        settings,
    )?;
    match question {
        Question::Steps(steps) => moment.guarantee(steps as u64, progress),
        Question::Target(Target { measure, error }) => moment.least_steps(measure, error, progress),
    }
}

/// Theorem M grows like 1/√δ and Theorem S like a power of ln(1/δ), so S is the tighter below some δ.
fn find_crossover_delta(moment: &MomentGuarantee, sound: Sound, measure: Measure) -> Option<f64> {
    let is_sound_tighter = |&delta: &f64| {
        let sound_bound = Sound { delta, ..sound }
            .guarantee(moment.steps as f64)
            .and_then(|g| g.get_bound(measure));
        let moment_bound = moment
            .get_moments(measure)
            .and_then(|moments| moments.compute_bound(delta));
        matches!((sound_bound, moment_bound), (Ok(sound), Ok(moment)) if sound < moment)
    };
    (1..=22)
        .map(|exponent| 10_f64.powi(exponent).recip())
        .filter(|&delta| delta < moment.delta)
        .find(is_sound_tighter)
}
