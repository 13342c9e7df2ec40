//! The moments as a function of the sample count, at fixed step sizes.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use gtd_bounds::Reason;

use super::doubling::Powers;
use super::recursion::Recursion;
use super::series::{Precision, Series, is_resolved, is_stable};
use super::system::{MomentSystem, Prediction, RelativeErrors};
use crate::{Error, Progress};

/// The multiply-adds up to which doubling is used in a search, and for a final result.
const MAX_SEARCH_DOUBLING_WORK: f64 = 3e7;
const MAX_FINAL_DOUBLING_WORK: f64 = 2e10;
/// A series is accepted if its error is below this fraction of the mean squared error, or of the initial one.
const MAX_RELATIVE_ERROR: f64 = 1e-4;
const MAX_ERROR_OF_INITIAL: f64 = 1e-7;
/// In a search, a series is accepted if its error changes the bound by less than this fraction.
const MAX_SEARCH_ERROR: f64 = 1e-2;
/// Doubling applies at most about this many powers, and each rounds every moment once.
const ROUNDING_COUNT: f64 = 64.0;

/// How a curve is evaluated.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Accuracy {
    /// By doubling, to rounding error.
    Exact,
    /// By the series. A result needs [`MomentCurve::check_series`].
    Series,
}

impl Accuracy {
    /// For comparing many step sizes.
    pub fn choose_for_search(system: &MomentSystem) -> Self {
        if Powers::estimate_work(system, 1 << 20) <= MAX_SEARCH_DOUBLING_WORK {
            Self::Exact
        } else {
            Self::Series
        }
    }

    /// For a result at about `step_count` steps.
    pub fn choose_for_result(system: &MomentSystem, step_count: u64) -> Self {
        if Powers::estimate_work(system, step_count) <= MAX_FINAL_DOUBLING_WORK {
            Self::Exact
        } else {
            Self::Series
        }
    }
}

/// It keeps its intermediate results, so evaluating it again at a nearby sample count is cheap.
pub(crate) struct MomentCurve {
    pub alpha_theta: f64,
    pub alpha_y: f64,
    is_stable: Option<bool>,
    /// For the system, and for its `start_centered` form.
    caches: [Cache; 2],
}

#[derive(Default)]
struct Cache {
    powers: Powers,
    series: BTreeMap<(Precision, Option<u32>), Series>,
}

impl MomentCurve {
    pub fn new(alpha_theta: f64, alpha_y: f64) -> Self {
        Self {
            alpha_theta,
            alpha_y,
            is_stable: None,
            caches: Default::default(),
        }
    }

    fn create_recursion<'a>(&self, system: &'a MomentSystem) -> Recursion<'a> {
        Recursion {
            system,
            alpha_theta: self.alpha_theta,
            alpha_y: self.alpha_y,
        }
    }

    /// Whether the step sizes are mean-square stable.
    pub fn is_stable(&mut self, system: &MomentSystem) -> bool {
        let recursion = self.create_recursion(system);
        *self.is_stable.get_or_insert_with(|| is_stable(recursion))
    }

    /// Frees the powers, which can be large.
    pub fn clear_powers(&mut self) {
        for cache in &mut self.caches {
            cache.powers = Powers::default();
        }
    }

    /// The recursion in which the moments after `step_count` steps cancel least, and its cache.
    fn select_recursion<'a>(
        &mut self,
        system: &'a MomentSystem,
        step_count: u64,
    ) -> (Recursion<'a>, &mut Cache) {
        let recursion = self.create_recursion(system);
        match &system.start_centered {
            Some(system) if step_count as f64 * recursion.estimate_update_norm() <= 1.0 => {
                (self.create_recursion(system), &mut self.caches[1])
            }
            _ => (recursion, &mut self.caches[0]),
        }
    }

    /// The moments of each of [`MEASURES`](super::system::MEASURES) after `step_count` steps, which is at least 1.
    pub fn predict_errors(
        &mut self,
        system: &MomentSystem,
        step_count: u64,
        accuracy: Accuracy,
        progress: &dyn Progress,
    ) -> Result<[Prediction; 3], Error> {
        if accuracy == Accuracy::Series {
            return self.predict_by_series(system, step_count, Precision::Fine, progress);
        }
        progress.report_step_size(self.alpha_theta);
        let (recursion, cache) = self.select_recursion(system, step_count);
        let outputs = cache
            .powers
            .compute_outputs(recursion, step_count, progress)?;
        let errors = estimate_doubling_errors(recursion, step_count);
        Ok(recursion
            .system
            .predict_errors(&outputs, &outputs, step_count, errors))
    }

    fn predict_by_series(
        &mut self,
        system: &MomentSystem,
        step_count: u64,
        precision: Precision,
        progress: &dyn Progress,
    ) -> Result<[Prediction; 3], Error> {
        progress.report_step_size(self.alpha_theta);
        let (recursion, cache) = self.select_recursion(system, step_count);
        let mut level = Series::get_level(step_count);
        // A coarse series is nearly as accurate for half of its least step count.
        let longer_level = Series::get_level(2 * step_count);
        if precision == Precision::Coarse
            && level.is_some()
            && !cache.series.contains_key(&(precision, level))
            && cache.series.contains_key(&(precision, longer_level))
        {
            level = longer_level;
        }
        let series = match cache.series.entry((precision, level)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(Series::new(recursion, precision, level, progress)?)
            }
        };
        let [outputs, alternative] = series.compute_outputs(step_count);
        let errors = estimate_series_errors(recursion, step_count);
        Ok(recursion
            .system
            .predict_errors(&outputs, &alternative, step_count, errors))
    }

    /// The bound on measure `index`, by the cheapest method that is accurate enough to compare step sizes.
    pub fn estimate_bound(
        &mut self,
        system: &MomentSystem,
        step_count: u64,
        index: usize,
        delta: f64,
        progress: &dyn Progress,
    ) -> Result<f64, Error> {
        if Accuracy::choose_for_search(system) == Accuracy::Series {
            let can_double = Accuracy::choose_for_result(system, step_count) == Accuracy::Exact;
            for precision in [Precision::Coarse, Precision::Fine] {
                let prediction =
                    self.predict_by_series(system, step_count, precision, progress)?[index];
                let bound = prediction.compute_bound(delta)?;
                let bound_if_exact = Prediction {
                    fit_error: 0.0,
                    ..prediction
                }
                .compute_bound(delta)?;
                // It does not converge for weights that oscillate, which are outside its sector.
                let has_converged = bound <= (1.0 + MAX_SEARCH_ERROR) * bound_if_exact;
                if has_converged || (precision == Precision::Fine && !can_double) {
                    return Ok(bound);
                }
            }
        }
        let predictions = self.predict_errors(system, step_count, Accuracy::Exact, progress)?;
        Ok(predictions[index].compute_bound(delta)?)
    }

    /// Checks `predictions` that came from the series. `initial_errors` holds each measure at θ₁.
    pub fn check_series(
        &self,
        system: &MomentSystem,
        step_count: u64,
        predictions: &[Prediction; 3],
        initial_errors: [f64; 3],
    ) -> Result<(), Reason> {
        let has_converged = predictions
            .iter()
            .zip(initial_errors)
            .all(|(prediction, initial)| {
                let tolerance = MAX_RELATIVE_ERROR * prediction.moments.compute_rms().powi(2);
                prediction.fit_error <= tolerance + MAX_ERROR_OF_INITIAL * initial * initial
            });
        if has_converged && is_resolved(self.create_recursion(system), step_count) {
            Ok(())
        } else {
            Err(Reason::Inaccurate)
        }
    }
}

fn estimate_doubling_errors(recursion: Recursion<'_>, step_count: u64) -> RelativeErrors {
    // Along a direction that is not learned, the rounding error of every update adds up.
    let total_update = step_count as f64 * recursion.estimate_update_norm().min(1.0);
    RelativeErrors {
        entry: f64::EPSILON * ROUNDING_COUNT,
        total: f64::EPSILON * (ROUNDING_COUNT + total_update),
    }
}

/// Both fits share the error of the solves, so their difference does not show it.
fn estimate_series_errors(recursion: Recursion<'_>, step_count: u64) -> RelativeErrors {
    let solver_error = match recursion.system.start.len() {
        1 => Precision::Fine.get_solver_tolerance(),
        // The modes' flows are rounded as if at every step.
        _ => f64::EPSILON * step_count as f64,
    };
    let errors = estimate_doubling_errors(recursion, step_count);
    RelativeErrors {
        entry: errors.entry + solver_error,
        total: errors.total.max(solver_error),
    }
}

#[cfg(test)]
mod tests {
    use gtd_core::Algorithm;

    use super::super::affine::AffineRule;
    use super::*;
    use crate::{Model, Problem, Sampling, builtin};

    fn build_system(
        model: &Model,
        algorithm: &str,
        sampling: Sampling,
        is_averaged: bool,
    ) -> MomentSystem {
        let rule = AffineRule::new(algorithm.parse::<Algorithm>().unwrap()).unwrap();
        MomentSystem::new(model, &rule, sampling, is_averaged).unwrap()
    }

    /// The problems with 18 and 35 features take the matrix-free solver, and the others the explicit one.
    #[test]
    fn the_series_agrees_with_doubling() {
        for (problem, algorithm, sampling, is_averaged) in [
            ("collision", "gtd2", Sampling::Iid, true),
            ("boyan", "tdrc", Sampling::Trajectory, true),
            (
                "random-walk-inverted",
                "gtd2-mp",
                Sampling::Trajectory,
                false,
            ),
            (
                "random:states=40,features=18",
                "gtd-mp",
                Sampling::Iid,
                true,
            ),
            ("random:states=40,features=18", "tdrc", Sampling::Iid, false),
            ("random:states=60,features=35", "td", Sampling::Iid, false),
        ] {
            let model = Model::load(problem).unwrap();
            let (system, mut curve) = (
                build_system(&model, algorithm, sampling, is_averaged),
                MomentCurve::new(0.03, 0.05),
            );
            assert!(curve.is_stable(&system), "{problem}");
            for step_count in [1, 127, 128, 511, 20_000] {
                let [exact, series] = [Accuracy::Exact, Accuracy::Series].map(|accuracy| {
                    curve
                        .predict_errors(&system, step_count, accuracy, &())
                        .unwrap()
                });
                for (exact, series) in exact.iter().zip(&series) {
                    let ratio = series.moments.compute_rms() / exact.moments.compute_rms();
                    assert!(
                        (ratio - 1.0).abs() < 1e-6,
                        "{problem} {algorithm} {step_count}: {series:?}, not {exact:?}"
                    );
                }
            }
            assert!(
                is_resolved(curve.create_recursion(&system), 20_000),
                "{problem}"
            );
        }
    }

    /// Doubling is checked against a plain loop at these step sizes.
    #[test]
    fn the_series_keeps_a_tiny_variance() {
        let model = Model::load("random-walk-off-policy").unwrap();
        for is_averaged in [false, true] {
            let system = build_system(&model, "tdrc", Sampling::Trajectory, is_averaged);
            for (alpha, step_count) in [(1e-12, 1_000), (1e-8, 1_000_000), (1e-6, 10_000_000)] {
                let mut curve = MomentCurve::new(alpha, alpha);
                let [exact, series] = [Accuracy::Exact, Accuracy::Series].map(|accuracy| {
                    curve
                        .predict_errors(&system, step_count, accuracy, &())
                        .unwrap()
                });
                for (exact, series) in exact.iter().zip(&series) {
                    let variance =
                        series.moments.variance + series.fit_error + series.rounding_error;
                    assert!(
                        variance >= exact.moments.variance,
                        "alpha {alpha}: {series:?}, expected {exact:?}"
                    );
                }
            }
        }
    }

    #[test]
    fn the_series_is_rejected_on_a_periodic_chain() {
        let spec = builtin::cycle(0.5, 1.0, vec![vec![1.0], vec![0.5], vec![2.0]]);
        let model = Model::new(Problem::new(spec).unwrap()).unwrap();
        for (sampling, expected) in [(Sampling::Iid, true), (Sampling::Trajectory, false)] {
            let system = build_system(&model, "td", sampling, false);
            assert_eq!(
                is_resolved(MomentCurve::new(0.1, 0.1).create_recursion(&system), 1000),
                expected
            );
        }
    }
}
