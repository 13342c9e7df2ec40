//! The `moment` family: Theorem M on a model's exact moments, and the search for its step size and sample count.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use gtd_bounds::{Assumption, ErrorMoments, Measure, Reason};
use gtd_core::{Options, Rule};
use rayon::prelude::*;

use super::settings::{
    Iterate, MomentSettings, check_plain_options, check_step_count, check_target,
};
use crate::execution::progress::check_cancellation;
use crate::model::moments::{
    Accuracy, AffineRule, MEASURES, MomentCurve, MomentSystem, Prediction,
};
use crate::{Error, Model, Progress, Sampling, limits};

/// The search for a stable step size tries these many halvings of its first guess, and at most this many doublings.
const STABILITY_OFFSETS: [i32; 7] = [0, 1, 2, 4, 8, 16, 24];
const MAX_DOUBLINGS: i32 = 12;
/// The step size is sought within this many halvings of the largest stable one.
const MAX_HALVINGS: i32 = 40;
/// The descent looks this many halvings ahead before it accepts a vacuous bound.
const WIDE_RADIUS: i32 = 4;
/// The sample count at which planning starts.
const INITIAL_STEP_COUNT: u64 = 200_000;

/// Theorem M's bounds after `steps` samples. Each holds on its own with probability at least 1 − δ.
#[derive(Clone, Copy, Debug)]
pub struct MomentGuarantee {
    /// The number of samples.
    pub steps: u64,
    /// θ's step size.
    pub alpha_theta: f64,
    /// y's step size.
    pub alpha_y: f64,
    /// How the samples are drawn.
    pub sampling: Sampling,
    /// The output that is bounded.
    pub iterate: Iterate,
    /// The probability with which each bound may fail.
    pub delta: f64,
    predictions: [Prediction; 3],
}

fn find_index(measure: Measure) -> Result<usize, Reason> {
    MEASURES
        .iter()
        .position(|&other| other == measure)
        .ok_or(Assumption::Projection.into())
}

impl MomentGuarantee {
    /// The bound on `measure`. The gap has none.
    pub fn get_bound(&self, measure: Measure) -> Result<f64, Reason> {
        self.predictions[find_index(measure)?].compute_bound(self.delta)
    }

    /// The exact bias and variance of `measure`.
    pub fn get_moments(&self, measure: Measure) -> Result<ErrorMoments, Reason> {
        Ok(self.predictions[find_index(measure)?].moments)
    }

    /// The options with which a [`gtd_core::Learner`] follows this plan. It must start from the problem's θ₁.
    pub fn create_options(&self) -> Options {
        let options = Options::new(self.alpha_theta).y_step(self.alpha_y);
        if self.iterate == Iterate::Average {
            options.averaged()
        } else {
            options
        }
    }
}

/// The `moment` bounds of one rule on one model.
///
/// Where there is no bound, a method returns [`Error::Bound`] with the [`Reason`]. It keeps what it has computed, so
/// reuse it for several questions.
pub struct Moment {
    system: MomentSystem,
    settings: MomentSettings,
    /// Each measure at θ₁.
    initial_errors: [f64; 3],
    fixed_point_error: Option<f64>,
    /// The curve at key k has the step size 2^k, or the caller's own at key 0.
    curves: BTreeMap<i32, MomentCurve>,
    exponents: Option<RangeInclusive<i32>>,
}

impl Moment {
    /// The bounds for `rule` at λ = 0, with constant step sizes and no projection.
    pub fn new(model: &Model, rule: impl Rule, settings: MomentSettings) -> Result<Self, Error> {
        rule.check_parameter()?;
        Self::from_affine_rule(
            model,
            &AffineRule::new(rule).map_err(Reason::from)?,
            settings,
        )
    }

    /// The bounds for a learner with these `options`, which must have no traces, projection or decaying step size.
    pub fn from_options(
        model: &Model,
        rule: impl Rule,
        options: Options,
        sampling: Sampling,
        delta: f64,
    ) -> Result<Self, Error> {
        check_plain_options(options).map_err(Reason::from)?;
        let step_sizes = options
            .get_constant_step_sizes()
            .ok_or(Reason::Fails(Assumption::ConstantStepSizes))?;
        let iterate = if options == options.averaged() {
            Iterate::Average
        } else {
            Iterate::Last
        };
        let (alpha, eta) = (
            Some(step_sizes.theta),
            Some(step_sizes.y / step_sizes.theta),
        );
        Self::new(
            model,
            rule,
            MomentSettings {
                sampling,
                iterate,
                alpha,
                eta,
                delta,
            },
        )
    }

    fn from_affine_rule(
        model: &Model,
        rule: &AffineRule<'_>,
        settings: MomentSettings,
    ) -> Result<Self, Error> {
        settings.check()?;
        let system = MomentSystem::new(
            model,
            rule,
            settings.sampling,
            settings.iterate == Iterate::Average,
        )?;
        let errors = model.compute_errors_without_gap(&model.problem().initial_theta());
        let (initial_errors, fixed_point_error) = (
            MEASURES.map(|measure| errors[measure]),
            model.fixed_point_error(),
        );
        Ok(Self {
            system,
            settings,
            initial_errors,
            fixed_point_error,
            curves: BTreeMap::new(),
            exponents: None,
        })
    }

    /// The bounds after `steps` samples. Unless the settings fix it, the step size minimises the rmspbe's bound.
    pub fn guarantee(
        &mut self,
        steps: u64,
        progress: &dyn Progress,
    ) -> Result<MomentGuarantee, Error> {
        check_step_count(steps)?;
        let (exponent, _) =
            self.choose_exponent(find_index(Measure::Rmspbe)?, steps, None, progress)?;
        self.certify(
            exponent,
            steps,
            Accuracy::choose_for_result(&self.system, steps),
            progress,
        )
    }

    /// The bounds at the least sample count, over the step sizes, whose bound on `measure` is at most `target`.
    pub fn least_steps(
        &mut self,
        measure: Measure,
        target: f64,
        progress: &dyn Progress,
    ) -> Result<MomentGuarantee, Error> {
        check_target(target)?;
        let index = find_index(measure)?;
        let initial_error = self.initial_errors[index];
        self.find_exponents(progress).map_err(|error| match error {
            Error::Bound(Reason::NoStableStep { min_alpha }) => {
                Reason::TargetUnstable { target, min_alpha }.into()
            }
            error => error,
        })?;
        let floor = self
            .fixed_point_error
            .filter(|&floor| measure == Measure::ValueError && target <= floor);
        if let Some(floor) = floor.filter(|_| target < initial_error) {
            Err(Reason::BelowFloor { target, floor })?;
        }

        let (mut start, mut best_exponents) = (None, BTreeMap::new());
        let guess = if initial_error < target {
            1
        } else {
            INITIAL_STEP_COUNT
        };
        let step_count = find_least_count(target, guess, guess / 3, &mut |step_count| {
            let (exponent, bound) = self.choose_exponent(index, step_count, start, progress)?;
            // Where nothing is learned yet, the best step size says nothing about other sample counts.
            start = (bound < 0.9 * initial_error).then_some(exponent);
            best_exponents.insert(step_count, exponent);
            Ok(bound)
        })?;
        let (exponent, accuracy) = (
            best_exponents[&step_count],
            Accuracy::choose_for_result(&self.system, step_count),
        );
        let step_count = find_least_count(target, step_count, 0, &mut |step_count| {
            let (system, curve) = self.get_curve(exponent);
            Ok(
                curve.predict_errors(system, step_count, accuracy, progress)?[index]
                    .compute_bound(self.settings.delta)?,
            )
        })?;
        self.certify(exponent, step_count, accuracy, progress)
    }

    fn get_curve(&mut self, exponent: i32) -> (&MomentSystem, &mut MomentCurve) {
        let alpha = self.settings.alpha.unwrap_or(2_f64.powi(exponent));
        let curve = self
            .curves
            .entry(exponent)
            .or_insert_with(|| MomentCurve::new(alpha, alpha * self.settings.get_eta()));
        (&self.system, curve)
    }

    fn is_stable(&mut self, exponent: i32, progress: &dyn Progress) -> Result<bool, Error> {
        check_cancellation(progress)?;
        let (system, curve) = self.get_curve(exponent);
        Ok(curve.is_stable(system))
    }

    /// The exponents to search, up to the largest stable one.
    fn find_exponents(&mut self, progress: &dyn Progress) -> Result<RangeInclusive<i32>, Error> {
        if let Some(exponents) = &self.exponents {
            return Ok(exponents.clone());
        }
        if let Some(alpha) = self.settings.alpha {
            return if self.is_stable(0, progress)? {
                Ok(0..=0)
            } else {
                Err(Reason::Unstable { alpha }.into())
            };
        }
        let norm = self.system.estimate_update_norm(self.settings.get_eta());
        let guess = if norm > 0.0 {
            -norm.log2().round() as i32
        } else {
            0
        };
        let mut unstable = guess + MAX_DOUBLINGS + 1;
        for mut exponent in STABILITY_OFFSETS.map(|offset| guess - offset) {
            if self.is_stable(exponent, progress)? {
                while exponent + 1 < unstable && self.is_stable(exponent + 1, progress)? {
                    exponent += 1;
                }
                return Ok(self
                    .exponents
                    .insert(exponent - MAX_HALVINGS..=exponent)
                    .clone());
            }
            unstable = exponent;
        }
        Err(Reason::NoStableStep {
            min_alpha: 2_f64.powi(unstable),
        }
        .into())
    }

    /// The exponent that minimises the bound on measure `index`, and that bound.
    ///
    /// It descends from `start`, or from the largest stable step size, until no neighbour is better.
    fn choose_exponent(
        &mut self,
        index: usize,
        step_count: u64,
        start: Option<i32>,
        progress: &dyn Progress,
    ) -> Result<(i32, f64), Error> {
        let (exponents, accuracy) = (
            self.find_exponents(progress)?,
            Accuracy::choose_for_search(&self.system),
        );
        let (mut best, mut bounds) = (start.unwrap_or(*exponents.end()), BTreeMap::new());
        let initial_error = self.initial_errors[index];
        let min_radius = if accuracy == Accuracy::Exact { 2 } else { 1 };
        let mut radius = min_radius;
        loop {
            let window =
                (best - radius).max(*exponents.start())..=(best + radius).min(*exponents.end());
            let mut batch: Vec<_> = window
                .clone()
                .filter(|exponent| !bounds.contains_key(exponent))
                .collect();
            // An idle thread computes the series that the descent is likely to need next.
            if let [lowest] = batch[..]
                && lowest < best
                && lowest > *exponents.start()
                && accuracy == Accuracy::Series
                && rayon::current_num_threads() > 1
                && self.get_curve(lowest).1.lacks_series(step_count)
            {
                batch.push(lowest - 1);
            }
            batch
                .iter()
                .for_each(|&exponent| _ = self.get_curve(exponent));
            let curves: Vec<_> = self
                .curves
                .iter_mut()
                .filter(|(exponent, _)| batch.contains(exponent))
                .collect();
            let results = curves.into_par_iter().map(|(&exponent, curve)| {
                let bound = Error::split_reason(curve.estimate_bound(
                    &self.system,
                    step_count,
                    index,
                    self.settings.delta,
                    progress,
                ))?;
                Ok((exponent, bound.unwrap_or(f64::INFINITY)))
            });
            bounds.extend(results.collect::<Result<Vec<_>, Error>>()?);

            let next = window
                .clone()
                .rev()
                .min_by(|a, b| bounds[a].total_cmp(&bounds[b]))
                .unwrap_or(best);
            // A step size too small to move θ leaves the bound at the initial error, as every smaller one does.
            let is_frozen = (bounds[&next] / initial_error - 1.0).abs() < 1e-4;
            // Resonance with a nearly periodic chain can put a spurious minimum or an unstable step size in the way.
            let is_doubtful = bounds[&next] > initial_error
                || window
                    .into_iter()
                    .any(|exponent| bounds[&exponent].is_infinite());
            if bounds[&next] < bounds[&best] && !is_frozen {
                (best, radius) = (next, min_radius);
            } else if is_doubtful && !is_frozen && radius < WIDE_RADIUS {
                radius = WIDE_RADIUS;
            } else if bounds[&next].is_finite() && !self.is_stable(next, progress)? {
                bounds.insert(next, f64::INFINITY);
            } else {
                return Ok((next, bounds[&next]));
            }
        }
    }

    /// The guarantee at one step size, with its stability and the accuracy of its moments checked.
    fn certify(
        &mut self,
        exponent: i32,
        steps: u64,
        accuracy: Accuracy,
        progress: &dyn Progress,
    ) -> Result<MomentGuarantee, Error> {
        let (
            MomentSettings {
                sampling,
                iterate,
                delta,
                ..
            },
            initial_errors,
        ) = (self.settings, self.initial_errors);
        let (system, curve) = self.get_curve(exponent);
        let (alpha_theta, alpha_y) = (curve.alpha_theta, curve.alpha_y);
        if !curve.is_stable(system) {
            Err(Reason::Unstable { alpha: alpha_theta })?;
        }
        let predictions = curve.predict_errors(system, steps, accuracy, progress)?;
        if accuracy == Accuracy::Series {
            curve.check_series(system, steps, &predictions, initial_errors)?;
        }
        predictions
            .iter()
            .try_for_each(|prediction| prediction.compute_bound(delta).map(drop))?;
        if Accuracy::choose_for_search(&self.system) == Accuracy::Series {
            self.curves.values_mut().for_each(MomentCurve::clear_powers);
        }
        Ok(MomentGuarantee {
            steps,
            alpha_theta,
            alpha_y,
            sampling,
            iterate,
            delta,
            predictions,
        })
    }
}

/// The least count whose bound is at most `target`, if the bound decreases with the count.
///
/// From `guess` it extrapolates as if the bound fell like 1/√n, moving by at least `min_stride`, and then bisects.
fn find_least_count(
    target: f64,
    guess: u64,
    min_stride: u64,
    compute_bound: &mut dyn FnMut(u64) -> Result<f64, Error>,
) -> Result<u64, Error> {
    let max_count = limits::STEPS.maximum;
    // `lower` does not reach the target, and `upper` does.
    let (mut lower, mut upper, mut count) = (0, None, guess);
    let mut min_ratio = min_stride.max(1) as f64 / guess as f64;
    loop {
        let bound = compute_bound(count)?;
        if bound <= target {
            upper = Some(count)
        } else {
            lower = count
        }
        let ratio = (bound / target).powi(2);
        count = match upper {
            Some(upper) if upper == lower + 1 => return Ok(upper),
            Some(upper) if lower > 0 => {
                ((lower as f64 * upper as f64).sqrt() as u64).clamp(lower + 1, upper - 1)
            }
            Some(upper) => ((upper as f64 * ratio.max(1.0 / 16.0).min(1.0 / (1.0 + min_ratio)))
                as u64)
                .clamp(1, upper - 1),
            None if lower == max_count => Err(Reason::NotReached {
                target,
                max_steps: max_count as f64,
                bound,
            })?,
            None => ((lower as f64 * ratio.min(16.0).max(1.0 + min_ratio)) as u64)
                .clamp(lower + 1, max_count),
        };
        min_ratio = (2.0 * min_ratio).min(15.0);
    }
}
