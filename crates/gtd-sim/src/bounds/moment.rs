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
    Accuracy, AffineRule, MEASURES, MomentCurve, MomentSystem, Prediction, compute_count_spacing,
};
use crate::{Error, Model, Progress, Sampling, limits};

/// The search for a stable step size tries these many halvings of its first guess, and at most this many doublings.
///
/// Growth that is of second order in the step size is within the stability test's tolerance at the last one, whatever
/// the scale of the features. So a learner that is unstable there is unstable in the mean.
const STABILITY_OFFSETS: [i32; 8] = [0, 1, 2, 4, 8, 16, 24, 32];
const MAX_DOUBLINGS: i32 = 12;
/// The step size is sought within this many halvings of the largest stable one.
const MAX_HALVINGS: i32 = 40;
/// The descent looks this many halvings ahead before it accepts a vacuous bound.
const MAX_SEARCH_RADIUS: i32 = 4;
/// Step sizes this many halvings below the largest stable one are too small to resonate with a chain.
const MAX_RESONANT_HALVINGS: i32 = 16;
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

/// The bound that a step size is chosen for.
#[derive(Clone, Copy)]
struct Query {
    /// Of the measure.
    index: usize,
    step_count: u64,
    /// Whether nearby step counts follow, so that the powers of the best step sizes are worth their memory.
    is_repeated: bool,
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
    /// Each measure at the learner's fixed point, if it has one.
    fixed_point_errors: Option<[f64; 3]>,
    has_estimated_ratios: bool,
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
        let compute_errors =
            |theta: &[f64]| MEASURES.map(|measure| model.compute_error(measure, theta));
        Ok(Self {
            system,
            settings,
            initial_errors: compute_errors(&model.problem().initial_theta()),
            fixed_point_errors: model.get_learner_model().theta_star().map(compute_errors),
            has_estimated_ratios: model.estimated.is_some(),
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
        let (exponent, _) = self.choose_exponent(
            Query {
                index: find_index(Measure::Rmspbe)?,
                step_count: steps,
                is_repeated: false,
            },
            None,
            progress,
        )?;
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
        let floor = self.fixed_point_errors.map(|errors| errors[index]);
        if let Some(floor) = floor.filter(|&floor| target <= floor && target < initial_error) {
            if self.has_estimated_ratios {
                Err(Reason::BelowFixedPoint { target, floor })?;
            } else if measure == Measure::ValueError {
                Err(Reason::BelowFloor { target, floor })?;
            }
        }

        let (mut start, mut best_exponents) = (None, BTreeMap::new());
        let guess = if initial_error < target {
            1
        } else {
            self.guess_step_count(index, target, progress)?
        };
        let step_count = find_least_count(target, guess, guess / 8, &mut |step_count| {
            let (exponent, bound) = self.choose_exponent(
                Query {
                    index,
                    step_count,
                    is_repeated: true,
                },
                start,
                progress,
            )?;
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

    /// A sample count near the least for `target`, from one large step size, so that the others are not tried far from it.
    fn guess_step_count(
        &mut self,
        index: usize,
        target: f64,
        progress: &dyn Progress,
    ) -> Result<u64, Error> {
        let exponents = self.find_exponents(progress)?;
        let exponent = (exponents.end() - 1).max(*exponents.start());
        let mut guess = INITIAL_STEP_COUNT;
        let mut step_count = guess;
        let mut previous_bound = f64::INFINITY;
        loop {
            let mut bounds = BTreeMap::new();
            self.estimate_bounds(
                Query {
                    index,
                    step_count,
                    is_repeated: true,
                },
                exponent..=exponent,
                &mut bounds,
                progress,
            )?;
            let bound = bounds[&exponent];
            // A bound that levels off needs a smaller step size, and not more samples.
            if bound >= 0.8 * previous_bound {
                return Ok(guess);
            }
            guess = step_count;
            if bound <= 1.5 * target {
                return Ok(guess);
            }
            step_count = limits::STEPS
                .maximum
                .min(step_count * (bound / target).powi(2).min(16.0) as u64);
            previous_bound = bound;
        }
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

    /// Adds the bound at each of `exponents` that `bounds` lacks. It is infinite where there is none.
    fn estimate_bounds(
        &mut self,
        query: Query,
        exponents: RangeInclusive<i32>,
        bounds: &mut BTreeMap<i32, f64>,
        progress: &dyn Progress,
    ) -> Result<(), Error> {
        for exponent in exponents.clone() {
            self.get_curve(exponent);
        }
        let curves: Vec<_> = self
            .curves
            .range_mut(exponents)
            .filter(|(exponent, _)| !bounds.contains_key(exponent))
            .collect();
        let results = curves.into_par_iter().map(|(&exponent, curve)| {
            let bound = curve.estimate_bound(
                &self.system,
                query.step_count,
                query.index,
                self.settings.delta,
                progress,
            );
            if !query.is_repeated {
                curve.clear_powers();
            }
            Ok((
                exponent,
                Error::split_reason(bound)?.unwrap_or(f64::INFINITY),
            ))
        });
        bounds.extend(results.collect::<Result<Vec<_>, Error>>()?);
        Ok(())
    }

    /// The exponent that minimises the bound of `query`, and that bound.
    ///
    /// It descends from `start`, or from the largest stable step size, until no neighbour is better.
    fn choose_exponent(
        &mut self,
        query: Query,
        start: Option<i32>,
        progress: &dyn Progress,
    ) -> Result<(i32, f64), Error> {
        let (min_exponent, max_exponent) = self.find_exponents(progress)?.into_inner();
        let initial_error = self.initial_errors[query.index];
        // A step size too small to move θ leaves the bound at the initial error, as every smaller one does.
        let is_at_initial_error = |bound: f64| (bound / initial_error - 1.0).abs() < 1e-4;
        let min_radius = match Accuracy::choose_for_search(&self.system) {
            Accuracy::Exact => 2,
            Accuracy::Series => 1,
        };
        let mut best = start.unwrap_or(max_exponent);
        let mut bounds = BTreeMap::new();
        let mut radius = min_radius;
        loop {
            let window = (best - radius).max(min_exponent)..=(best + radius).min(max_exponent);
            for (_, curve) in self
                .curves
                .iter_mut()
                .filter(|(exponent, _)| !window.contains(exponent))
            {
                curve.clear_powers();
            }
            self.estimate_bounds(query, window.clone(), &mut bounds, progress)?;
            let next = window
                .clone()
                .rev()
                .min_by(|a, b| bounds[a].total_cmp(&bounds[b]))
                .unwrap_or(best);
            let bound = bounds[&next];
            // Resonance with a nearly periodic chain can put a spurious minimum or an unstable step size in the way.
            let needs_wider_search = (bound > initial_error
                && next > max_exponent - MAX_RESONANT_HALVINGS)
                || window
                    .into_iter()
                    .any(|exponent| bounds[&exponent].is_infinite());
            if bound < bounds[&best] && !is_at_initial_error(bound) {
                let is_descending = next < best;
                best = next;
                radius = min_radius;
                // The noise falls like the square root of the step size, so a vacuous bound is far from the best.
                if is_descending && bound > initial_error {
                    let halvings = 2.0 * (bound / initial_error).log2();
                    let stride = (halvings.min(MAX_HALVINGS.into()) as i32).max(MAX_SEARCH_RADIUS);
                    let probe = (best - stride).max(min_exponent);
                    self.estimate_bounds(query, probe..=probe, &mut bounds, progress)?;
                    if bounds[&probe] < bound && !is_at_initial_error(bounds[&probe]) {
                        best = probe;
                    }
                }
            } else if needs_wider_search
                && !is_at_initial_error(bound)
                && radius < MAX_SEARCH_RADIUS
            {
                radius = MAX_SEARCH_RADIUS;
            } else if bound.is_finite() && !self.is_stable(next, progress)? {
                bounds.insert(next, f64::INFINITY);
            } else {
                return Ok((next, bound));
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
        self.curves.values_mut().for_each(MomentCurve::clear_powers);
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

/// The least count whose bound is at most `target`, if the bound decreases with the count. Past 2²⁰ it is the least to
/// six digits.
///
/// From `guess` it extrapolates as if the bound fell like 1/√n, moving by at least `min_stride`, and then bisects.
fn find_least_count(
    target: f64,
    guess: u64,
    min_stride: u64,
    compute_bound: &mut dyn FnMut(u64) -> Result<f64, Error>,
) -> Result<u64, Error> {
    let max_count = limits::STEPS.maximum;
    let round_up = |count: u64| {
        count
            .next_multiple_of(compute_count_spacing(count))
            .min(max_count)
    };
    let round_down = |count: u64| count - count % compute_count_spacing(count);
    // `lower` does not reach the target, and `upper` does.
    let mut lower = 0;
    let mut upper = None;
    let mut count = guess;
    let mut min_ratio = min_stride.max(1) as f64 / guess as f64;
    loop {
        let bound = compute_bound(count)?;
        if bound <= target {
            upper = Some(count)
        } else {
            lower = count
        }
        let ratio = (bound / target).powi(2);
        let min_count = round_up(lower + 1);
        count = match upper {
            Some(upper) if upper <= min_count => return Ok(upper),
            Some(upper) => {
                let estimate = match lower {
                    0 => upper as f64 * ratio.max(1.0 / 16.0).min(1.0 / (1.0 + min_ratio)),
                    _ => (lower as f64 * upper as f64).sqrt(),
                };
                round_down((estimate as u64).clamp(min_count, upper - 1))
            }
            None if lower == max_count => Err(Reason::NotReached {
                target,
                max_steps: max_count as f64,
                bound,
            })?,
            None => {
                let estimate = lower as f64 * ratio.min(16.0).max(1.0 + min_ratio);
                round_up((estimate as u64).clamp(min_count, max_count))
            }
        };
        min_ratio = (2.0 * min_ratio).min(15.0);
    }
}
