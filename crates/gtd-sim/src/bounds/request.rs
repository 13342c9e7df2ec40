//! A question about bounds: what n samples guarantee, or how many a target error needs.

use gtd_bounds::published::Published;
use gtd_bounds::{Assumption, Family, Limits, Measure, Method, RatioError, Reason, Sound};
use gtd_core::Algorithm;
use serde::Deserialize;

use super::analysis::{Analysis, NO_PUBLISHED_RATIO_BOUND};
use super::family::BoundFamily;
use super::moment::{Moment, MomentGuarantee};
use super::report::{BoundReport, FamilyReport, Target};
use super::settings::{DEFAULT_STEP_COUNT, Iterate, check_plain_options, check_target};
use super::simulated::{Simulated, SimulatedGuarantee, SimulatedSettings};
use crate::{Decay, Error, Model, Progress, RequestError, Sampling, serde_adapters};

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
    /// See [`SimulatedSettings::sampling`].
    pub sampling: Option<Sampling>,
    /// See [`SimulatedSettings::iterate`].
    pub iterate: Iterate,
    /// See [`SimulatedSettings::alpha`].
    pub alpha: Option<f64>,
    /// See [`SimulatedSettings::eta`].
    pub eta: Option<f64>,
    /// See [`SimulatedSettings::lambda`].
    #[serde(alias = "lambda_")]
    pub lambda: f64,
    /// See [`SimulatedSettings::decay`].
    pub decay: Option<Decay>,
    /// The radius of the ball that y is projected on, if it is not `radius`.
    pub radius_y: Option<f64>,
    /// See [`SimulatedSettings::budget`].
    pub budget: Option<f64>,
    /// See [`SimulatedSettings::seed`].
    pub seed: u64,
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
    /// With a model, the radius of the balls that θ and y are projected on. Without one, that of a ball that holds a
    /// fixed point.
    pub radius: Option<f64>,
    /// C's least non-zero eigenvalue. Without a model, the rmspbe has a bound only if it is given.
    pub nu: Option<f64>,
    /// Without a model, the largest |ρ̂ − ρ| if the learner gets estimated ratios ρ̂. `rho_max` then limits those.
    pub rho_error: Option<f64>,
}

impl Default for BoundOptions {
    fn default() -> Self {
        let settings = SimulatedSettings::default();
        Self {
            algorithm: Algorithm::Gtd2,
            delta: settings.delta,
            steps: None,
            target_residual: None,
            target_rmspbe: None,
            target_value_error: None,
            sampling: settings.sampling,
            iterate: settings.iterate,
            alpha: settings.alpha,
            eta: settings.eta,
            lambda: settings.lambda,
            decay: settings.decay,
            radius_y: None,
            budget: settings.budget,
            seed: settings.seed,
            features: None,
            feature_max: None,
            reward_max: None,
            rho_max: None,
            gamma: None,
            radius: None,
            nu: None,
            rho_error: None,
        }
    }
}

#[derive(Clone, Copy)]
enum Question {
    Steps(f64),
    Target(Target),
}

/// The families that cover a projected learner.
#[derive(Clone, Copy)]
struct SaddlePointFamilies {
    sound: Sound,
    published: Result<Published, Reason>,
}

impl BoundOptions {
    /// Answers the question with each family, from `model` or else from the limits in these options.
    pub fn compute_bounds(
        &self,
        model: Option<&Model>,
        progress: &dyn Progress,
    ) -> Result<BoundReport, Error> {
        let settings = self.get_settings(model.is_some());
        let question = self.get_question()?;
        settings.check(&self.algorithm)?;
        let limits = self.get_limits(model.is_some())?;

        let simulated =
            Error::split_reason(self.answer_by_simulation(model, settings, question, progress))?;
        let (families, moment) = rayon::join(
            || Error::split_reason(self.build_families(model, limits, settings)),
            || Error::split_reason(self.answer_with_moments(model, settings, question, progress)),
        );
        let families = families?;
        let moment = moment?;
        let sound = families.map(|families| families.sound);
        let published = families.and_then(|families| families.published);

        let start =
            model.map(|model| model.compute_errors_without_gap(&model.problem().initial_theta()));
        let target = match question {
            Question::Target(target) => Some(target),
            Question::Steps(_) => None,
        };
        let mut assumes = vec![
            "independent samples",
            "projection on both balls, from y₁ = 0",
            "the mean of the iterates as the output",
        ];
        if model.is_none() {
            assumes.extend(["θ₁ = 0", "a fixed point within the radius"]);
        }
        let mut report = BoundReport {
            problem: model.map(|model| model.problem().name().to_owned()),
            algorithm: self.algorithm.to_string(),
            delta: self.delta,
            sampling: settings.choose_sampling(&self.algorithm),
            iterate: self.iterate,
            lambda: self.lambda,
            decay: self.decay,
            target,
            measure: target.map_or(settings.choose_tuned_measure(&self.algorithm), |target| {
                target.measure
            }),
            recommended: None,
            crossover_delta: None,
            assumes,
            simulated: FamilyReport::from_simulated(simulated, start),
            moment: FamilyReport::from_moment(moment, start),
            sound: report_family(
                BoundFamily::Sound,
                sound.map(|sound| (sound, sound.method)),
                model,
                question,
            ),
            published: report_family(
                BoundFamily::Published,
                published.map(|paper| (paper, paper.method)),
                model,
                question,
            ),
        };
        report.recommended = report.find_best_family().map(|best| best.family);
        if let (Ok(moment), Ok(sound)) = (moment, sound)
            && report
                .get_best_proven()
                .is_some_and(|best| best.family == BoundFamily::Moment)
        {
            report.crossover_delta = find_crossover_delta(&moment, sound, report.measure);
        }
        Ok(report)
    }

    /// The sampling that applies, with its default resolved.
    pub fn choose_sampling(&self) -> Sampling {
        self.get_settings(true).choose_sampling(&self.algorithm)
    }

    fn get_settings(&self, has_model: bool) -> SimulatedSettings {
        let radius_theta = self.radius.filter(|_| has_model);
        let is_bounded = |radius: &f64| *radius != f64::INFINITY;
        SimulatedSettings {
            sampling: self.sampling,
            iterate: self.iterate,
            alpha: self.alpha,
            eta: self.eta,
            delta: self.delta,
            lambda: self.lambda,
            decay: self.decay,
            radius_theta: radius_theta.filter(is_bounded),
            radius_y: self.radius_y.or(radius_theta).filter(is_bounded),
            budget: self.budget,
            seed: self.seed,
        }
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
            [(_, Some(measure), error)] => {
                check_target(error)?;
                Question::Target(Target { measure, error })
            }
            [(first, ..), (second, ..), ..] => Err(RequestError::Conflict { first, second })?,
        })
    }

    /// The limits and the radius, which must be given if there is no model. With one, the limits must not be.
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
                .filter(|&(name, _)| name != "radius")
                .chain([("nu", self.nu), ("rho_error", self.rho_error)])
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
        settings: SimulatedSettings,
    ) -> Result<SaddlePointFamilies, Error> {
        let method = self.find_method(settings).map_err(Reason::from)?;
        let Some((limits, radius)) = limits else {
            let model = require_model(model)?;
            let analysis = Analysis::new(model)?;
            let published = match model.estimated {
                Some(_) => Err(NO_PUBLISHED_RATIO_BOUND),
                None => Ok(analysis.published(method, self.delta)),
            };
            return Ok(SaddlePointFamilies {
                sound: analysis.sound(method, self.delta),
                published,
            });
        };
        let mut sound = Sound::from_limits(method, &limits, radius, self.delta)?;
        let mut published = Ok(Published::from_limits(method, &limits, radius, self.delta)?);
        if let Some(nu) = self.nu {
            sound.geometry.nu = Ok(limits.check_nu(nu)?);
        }
        if let Some(epsilon) = self.rho_error.filter(|&epsilon| epsilon != 0.0) {
            sound.ratio_error = RatioError::from_limits(&limits, epsilon)?;
            published = Err(NO_PUBLISHED_RATIO_BOUND);
        }
        Ok(SaddlePointFamilies { sound, published })
    }

    /// The method whose `sound` and `published` bounds apply, or why none do.
    fn find_method(&self, settings: SimulatedSettings) -> Result<Method, Assumption> {
        check_plain_options(settings.create_options(1.0)).map_err(
            |assumption| match assumption {
                Assumption::NoProjection => Assumption::DesignedRadii,
                other => other,
            },
        )?;
        settings
            .to_moment_settings(&self.algorithm)
            .find_method(self.algorithm)
    }

    fn answer_by_simulation(
        &self,
        model: Option<&Model>,
        settings: SimulatedSettings,
        question: Question,
        progress: &dyn Progress,
    ) -> Result<SimulatedGuarantee, Error> {
        let simulated = Simulated::from_builtin(require_model(model)?, self.algorithm, settings)?;
        match question {
            Question::Steps(steps) => simulated.guarantee(steps as u64, progress),
            Question::Target(Target { measure, error }) => {
                simulated.least_steps(measure, error, progress)
            }
        }
    }

    fn answer_with_moments(
        &self,
        model: Option<&Model>,
        settings: SimulatedSettings,
        question: Question,
        progress: &dyn Progress,
    ) -> Result<MomentGuarantee, Error> {
        let model = require_model(model)?;
        check_plain_options(settings.create_options(1.0)).map_err(Reason::from)?;
        let mut moment = Moment::new(
            model,
            self.algorithm,
            settings.to_moment_settings(&self.algorithm),
        )?;
        match question {
            Question::Steps(steps) => moment.guarantee(steps as u64, progress),
            Question::Target(Target { measure, error }) => {
                moment.least_steps(measure, error, progress)
            }
        }
    }
}

fn require_model(model: Option<&Model>) -> Result<&Model, Reason> {
    model.ok_or(Assumption::KnownModel.into())
}

/// The answer of a family that covers a projected learner. `bounds` comes with the method that it is for.
fn report_family(
    family: BoundFamily,
    bounds: Result<(impl Family, Method), Reason>,
    model: Option<&Model>,
    question: Question,
) -> FamilyReport {
    let report = bounds.and_then(|(bounds, method)| {
        let guarantee = match question {
            Question::Steps(steps) => bounds.guarantee(steps),
            Question::Target(Target { measure, error }) => bounds.least_steps(measure, error),
        }?;
        let start = model
            .map(|model| model.errors(method, &guarantee.design, &model.create_initial_estimate()));
        Ok(FamilyReport::from_guarantee(family, &guarantee, start))
    });
    report.unwrap_or_else(|reason| FamilyReport::from_reason(family, reason))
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
