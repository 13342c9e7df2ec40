//! [`Simulated`]: a search, and then a tolerance limit from new runs.

use gtd_bounds::{Assumption, Measure, Reason, ToleranceLimit};
use gtd_core::{Algorithm, Rule};
use gtd_engine::{BatchFactory, create_builtin_factory};

use super::ensemble::{Ensemble, LearnerSetup, Simulation};
use super::guarantee::SimulatedGuarantee;
use super::search::{Objective, SearchResult, search_step_size};
use super::settings::SimulatedSettings;
use crate::bounds::settings::{check_step_count, check_target};
use crate::linear::compute_norm;
use crate::model::TraceLaw;
use crate::{Error, Model, Progress, Sampling};

/// The probability with which the runs may give a limit that is too low.
const BETA: f64 = 0.001;

/// The multiples of the search's sample count at which a certification tries for its target. They share its β.
const TRIAL_MULTIPLES: [f64; 20] = [
    0.8, 0.84, 0.88, 0.91, 0.94, 0.97, 1.0, 1.03, 1.06, 1.1, 1.14, 1.18, 1.23, 1.3, 1.4, 1.5, 1.65,
    1.85, 2.1, 2.5,
];
/// A certification has few enough runs to reach this multiple within the budget.
const RESERVED_MULTIPLE: f64 = 1.85;

/// A smaller relative change of the error may be rounding error.
const MIN_IMPROVEMENT: f64 = 1e-9;

/// A search and a certification.
struct Attempt {
    /// The search aims for this fraction of the target.
    target_fraction: f64,
    beta_fraction: f64,
}

/// The first attempt fails if the error of its step size levels off just above the target.
const ATTEMPTS: [Attempt; 2] = [
    Attempt {
        target_fraction: 1.0,
        beta_fraction: 0.8,
    },
    Attempt {
        target_fraction: 0.8,
        beta_fraction: 0.2,
    },
];

/// The `simulated` bounds of one learner on one model.
///
/// Where there is no bound, a method returns [`Error::Bound`] with the [`Reason`].
///
/// ```
/// use gtd_sim::bounds::{Measure, Simulated, SimulatedSettings};
/// use gtd_sim::learners::Tdrc;
/// use gtd_sim::{Decay, Model};
///
/// let model = Model::load("boyan")?;
/// let decay = Some(Decay { delay: 100.0, power: 0.5 });
/// let settings = SimulatedSettings { lambda: 0.9, decay, budget: Some(2e6), ..SimulatedSettings::default() };
/// let plan = Simulated::new(&model, Tdrc::default(), settings)?.least_steps(Measure::ValueError, 1.0, &())?;
/// assert!(plan.get_bound(Measure::ValueError)? <= 1.0);
/// # Ok::<(), gtd_sim::Error>(())
/// ```
pub struct Simulated<'a> {
    learner: LearnerSetup<'a>,
    sampling: Sampling,
    /// The measure that the step size minimises, if there is no target.
    tuned_measure: Measure,
    trace_law: Option<TraceLaw>,
}

impl<'a> Simulated<'a> {
    /// The bounds for `rule`, which may be your own.
    pub fn new(
        model: &'a Model,
        rule: impl Rule + Send + Sync + 'static,
        settings: SimulatedSettings,
    ) -> Result<Self, Error> {
        Self::from_factory(model, rule, Box::new(rule), settings)
    }

    /// As [`new`](Self::new), with the loops that the engine has already compiled.
    pub(crate) fn from_builtin(
        model: &'a Model,
        algorithm: Algorithm,
        settings: SimulatedSettings,
    ) -> Result<Self, Error> {
        Self::from_factory(
            model,
            algorithm,
            create_builtin_factory(algorithm),
            settings,
        )
    }

    fn from_factory(
        model: &'a Model,
        rule: impl Rule + Send + Sync + 'static,
        factory: Box<dyn BatchFactory>,
        settings: SimulatedSettings,
    ) -> Result<Self, Error> {
        settings.check(&rule)?;
        let problem = model.problem();
        let start_norm = compute_norm(&problem.initial_theta());
        if settings
            .radius_theta
            .is_some_and(|radius| start_norm > radius)
        {
            Err(Reason::OutOfRange {
                name: "the norm of the initial theta",
                value: start_norm,
                expected: "at most the radius of theta",
            })?;
        }
        let sampling = settings.choose_sampling(&rule);
        if sampling == Sampling::Trajectory && problem.get_spec().state_weights.is_some() {
            Err(Reason::from(Assumption::TrajectoryWeights))?;
        }
        Ok(Self {
            learner: LearnerSetup::new(model, factory, settings, sampling)?,
            sampling,
            tuned_measure: settings.choose_tuned_measure(&rule),
            trace_law: TraceLaw::new(rule, settings.lambda, problem.gamma()),
        })
    }

    /// The bounds after `steps` samples.
    ///
    /// Unless the settings fix it, the step size minimises the rmspbe, or with traces or emphasis the value error.
    pub fn guarantee(
        &self,
        steps: u64,
        progress: &dyn Progress,
    ) -> Result<SimulatedGuarantee, Error> {
        check_step_count(steps)?;
        let mut simulation = Simulation::new(&self.learner, progress);
        simulation.budget.check_steps(steps)?;
        let measure = self.tuned_measure;
        let initial_error = self.compute_initial_error(measure);
        let alpha = match self.learner.settings.alpha {
            Some(alpha) => alpha,
            None => {
                let best = search_step_size(
                    &mut simulation,
                    Objective {
                        measure,
                        target: None,
                        max_steps: steps,
                        initial_error,
                    },
                )?;
                if best.error >= (1.0 - MIN_IMPROVEMENT) * initial_error {
                    Err(Reason::NoImprovement { steps })?;
                }
                best.alpha
            }
        };
        let run_count = simulation
            .budget
            .count_certifying_runs(steps as f64, steps as f64);
        let mut ensemble = simulation.start_ensemble(&[alpha], run_count);
        simulation.advance_ensemble(&mut ensemble, steps)?;
        let guarantee = self.create_guarantee(&mut ensemble, alpha, steps, BETA);
        guarantee.get_bound(measure)?;
        Ok(guarantee)
    }

    /// The bounds at nearly the least sample count, over the step sizes, whose bound on `measure` is at most `target`.
    pub fn least_steps(
        &self,
        measure: Measure,
        target: f64,
        progress: &dyn Progress,
    ) -> Result<SimulatedGuarantee, Error> {
        check_target(target)?;
        if measure == Measure::Gap {
            Err(Reason::from(Assumption::Projection))?;
        }
        self.check_reachable(measure, target)?;
        let mut simulation = Simulation::new(&self.learner, progress);
        simulation.budget.check_steps(1)?;
        let mut failure = None;
        for Attempt {
            target_fraction,
            beta_fraction,
        } in ATTEMPTS
        {
            let max_steps = simulation
                .budget
                .compute_max_steps()
                .min(crate::limits::STEPS.maximum);
            if max_steps == 0 {
                break;
            }
            let objective = Objective {
                measure,
                target: Some(target_fraction * target),
                max_steps,
                initial_error: self.compute_initial_error(measure),
            };
            let best = search_step_size(&mut simulation, objective)?;
            if !best.is_target_reached && best.steps >= max_steps as f64 {
                let steps = best.steps as u64;
                failure.get_or_insert(Reason::NotReachedInBudget {
                    target,
                    steps,
                    error: best.error,
                });
                break;
            }
            match self.certify_target(
                &mut simulation,
                best,
                measure,
                target,
                beta_fraction * BETA,
            )? {
                Ok(guarantee) => return Ok(guarantee),
                Err(reason) => failure = Some(reason),
            }
        }
        Err(failure.expect("the budget allows the first attempt").into())
    }

    fn compute_initial_error(&self, measure: Measure) -> f64 {
        let model = self.learner.model;
        model.compute_error(measure, &model.problem().initial_theta())
    }

    /// Refuses a target that is below both the initial error and the error that the learner converges to.
    fn check_reachable(&self, measure: Measure, target: f64) -> Result<(), Reason> {
        if target >= self.compute_initial_error(measure) {
            return Ok(());
        }
        let model = self.learner.model;
        let [radius, _] = self.learner.settings.get_radii();
        let fixed_point = self
            .trace_law
            .as_ref()
            .and_then(|law| law.compute_fixed_point(model));
        if let Some(theta) = fixed_point.filter(|theta| compute_norm(theta) <= radius) {
            let floor = model.compute_error(measure, &theta);
            return if target <= floor {
                Err(Reason::BelowFixedPoint { target, floor })
            } else {
                Ok(())
            };
        }
        if radius.is_finite()
            && let Some(floor) = model.compute_least_error(measure, radius)
            && target <= floor
        {
            return Err(Reason::BelowRadiusFloor { target, floor });
        }
        let floor = model.approximation_error();
        if measure == Measure::ValueError && target <= floor {
            return Err(Reason::BelowFloor { target, floor });
        }
        Ok(())
    }

    /// The guarantee at the first of the trials whose limit is within `target`, or why there is none.
    fn certify_target(
        &self,
        simulation: &mut Simulation<'_>,
        best: SearchResult,
        measure: Measure,
        target: f64,
        beta: f64,
    ) -> Result<Result<SimulatedGuarantee, Reason>, Error> {
        let mut trials = TRIAL_MULTIPLES
            .map(|multiple| round_step_count(multiple * best.steps))
            .to_vec();
        trials.dedup();
        let trial_beta = beta / trials.len() as f64;
        let limit = ToleranceLimit {
            delta: self.learner.settings.delta,
            beta: trial_beta,
        };
        let run_count = simulation
            .budget
            .count_certifying_runs(best.steps, RESERVED_MULTIPLE * best.steps);
        let mut ensemble = simulation.start_ensemble(&[best.alpha], run_count);
        let mut failure = Reason::NotReachedInBudget {
            target,
            steps: best.steps as u64,
            error: best.error,
        };
        for steps in trials {
            if ensemble.count_updates_to(steps) > simulation.budget.get_remaining_updates() {
                break;
            }
            simulation.advance_ensemble(&mut ensemble, steps)?;
            failure = match limit.compute_bound(&mut ensemble.compute_errors(measure)[0]) {
                Ok(bound) if bound <= target => {
                    return Ok(Ok(self.create_guarantee(
                        &mut ensemble,
                        best.alpha,
                        steps,
                        trial_beta,
                    )));
                }
                Ok(error) => Reason::NotReachedInBudget {
                    target,
                    steps,
                    error,
                },
                Err(reason) => return Ok(Err(reason)),
            };
        }
        Ok(Err(failure))
    }

    /// The limits of `ensemble`, which has run for `steps` at the step size `alpha`. `beta` is this trial's share.
    fn create_guarantee(
        &self,
        ensemble: &mut Ensemble<'_>,
        alpha: f64,
        steps: u64,
        beta: f64,
    ) -> SimulatedGuarantee {
        let settings = self.learner.settings;
        let limit = ToleranceLimit {
            delta: settings.delta,
            beta,
        };
        let bounds = Measure::ALL.map(|measure| match measure {
            Measure::Gap => Err(Assumption::Projection.into()),
            _ => limit.compute_bound(&mut ensemble.compute_errors(measure)[0]),
        });
        SimulatedGuarantee {
            steps,
            alpha_theta: alpha,
            alpha_y: settings.compute_alpha_y(alpha),
            sampling: self.sampling,
            settings,
            runs: ensemble.get_run_count() as u64,
            confidence: 1.0 - BETA,
            bounds,
        }
    }
}

/// Rounds `steps` up to a whole number with three significant digits.
fn round_step_count(steps: f64) -> u64 {
    let steps = (steps.ceil() as u64).max(1);
    steps.next_multiple_of(10_u64.pow(steps.ilog10().saturating_sub(2)))
}
