//! An estimate with each unit's effect on it, from which its errors and those of a difference follow.

use super::approximation::Approximation;
use super::pareto::fit_pareto_tail;
use crate::range::{Interval, Margins, Tail};
use crate::reason::TailCause;
use crate::thresholds::{MAX_EFFECT_SHAPE, MAX_UNBOUNDED_TAIL_SHARE, PROBABILITY_ROUNDING};
use crate::transitions::Log;
use crate::uncertainty::Uncertainty;

/// Effects below this share of their terms' sizes are rounding.
const EFFECT_ROUNDING: f64 = 1e-13;

/// A solver loses about as many digits as a sum of this many terms.
const MIN_ROUNDED_TERMS: f64 = 1e4;

/// Sums of the powers of some numbers. The cubes of the negative and of the positive ones are summed apart.
#[derive(Clone, Copy, Default)]
pub struct PowerSums {
    pub squares: f64,
    pub cubes: Margins,
}

impl PowerSums {
    /// Adds `number`, `count` times.
    #[inline(always)]
    pub fn add(&mut self, number: f64, count: f64) {
        let square = count * number * number;
        self.squares += square;
        self.cubes.above += square * if number > 0.0 { number } else { 0.0 };
        self.cubes.below -= square * if number < 0.0 { number } else { 0.0 };
    }

    /// On each side, the size of the numbers that hold the variance, times their share of it.
    fn compute_scales(&self) -> Margins {
        self.cubes.scale(if self.squares > 1e-300 {
            self.squares.recip()
        } else {
            0.0
        })
    }

    fn compute_total_scale(&self) -> f64 {
        let scales = self.compute_scales();
        scales.below + scales.above
    }
}

/// What an estimator's last pass sums. An estimate moves by each row's weight times its residual.
pub struct EffectSums {
    /// Each unit's first-order effect on the value, and the sum of its rows' weights.
    pub unit_effects: Vec<f64>,
    pub unit_weights: Vec<f64>,
    pub row_weights: PowerSums,
    /// Of the rows that have any weight, but unweighted, so that a few heavy rows with no large residual do not pass
    /// for certainty.
    pub residuals: PowerSums,
    /// The sum of the sizes of the terms in the effects, against which they may be mere rounding.
    pub magnitude: f64,
}

impl EffectSums {
    pub fn new(log: &Log<'_>) -> Self {
        Self {
            unit_effects: log.make_unit_sums(),
            unit_weights: log.make_unit_sums(),
            row_weights: PowerSums::default(),
            residuals: PowerSums::default(),
            magnitude: 0.0,
        }
    }
}

/// The number of each unit, from totals that may each be of several identical units, and that many.
fn list_units(
    totals: impl Iterator<Item = f64>,
    sizes: &[f64],
) -> impl Iterator<Item = (f64, f64)> {
    totals.enumerate().map(|(index, total)| {
        sizes
            .get(index)
            .map_or((total, 1.0), |&size| (total / size, size))
    })
}

fn sum_unit_powers(totals: impl Iterator<Item = f64>, sizes: &[f64]) -> PowerSums {
    let mut sums = PowerSums::default();
    list_units(totals, sizes).for_each(|(number, count)| sums.add(number, count));
    sums
}

/// The sampling error that the units' effects show. Its jumps are those of their own skew.
fn measure_effects(
    log: &Log<'_>,
    effects: impl Iterator<Item = f64> + Clone,
    magnitude: f64,
) -> Uncertainty {
    let sizes = log.get_unit_sizes();
    let unit_count: f64 = list_units(effects.clone(), sizes)
        .map(|(_, count)| count)
        .sum();
    let rounding =
        f64::EPSILON * (log.episodes.row_count as f64).max(MIN_ROUNDED_TERMS) * magnitude;
    // In units of the magnitude, no power overflows.
    let effects = effects.map(|effect| effect / magnitude);
    let sums = sum_unit_powers(effects.clone(), sizes);
    if !(sums.squares.sqrt() > EFFECT_ROUNDING && unit_count > 1.0) {
        return Uncertainty {
            rounding,
            ..Uncertainty::default()
        };
    }
    let fourth_powers: f64 = list_units(effects, sizes)
        .map(|(effect, count)| count * effect.powi(4))
        .sum();
    let excess = fourth_powers / sums.squares.powi(2) - unit_count.recip();
    let effective_count = log.effective_cluster_count.unwrap_or(unit_count);
    let scales = sums.compute_scales().scale(magnitude);
    Uncertainty {
        standard_error: magnitude * (sums.squares * unit_count / (unit_count - 1.0)).sqrt(),
        degrees_of_freedom: (2.0 / excess.max(f64::MIN_POSITIVE)).min(effective_count - 1.0),
        jumps: Margins {
            below: (scales.below - scales.above).max(0.0),
            above: (scales.above - scales.below).max(0.0),
        },
        rounding,
        ..Uncertainty::default()
    }
}

/// Under a tail of this shape, the variance lies in ever larger effects. At the shape that is just allowed, the jumps
/// are the largest effects themselves.
fn compute_tail_jumps(
    log: &Log<'_>,
    effects: impl Iterator<Item = f64>,
    shape: Option<f64>,
) -> Margins {
    let Some(shape) = shape else {
        return Margins::default();
    };
    let bounds = list_units(effects, log.get_unit_sizes())
        .fold(Interval::ZERO, |bounds, (effect, _)| bounds.include(effect));
    Margins {
        below: -bounds.low,
        above: bounds.high,
    }
    .scale((shape / MAX_EFFECT_SHAPE).clamp(0.0, 1.0))
}

/// One policy's value by one estimator.
pub struct Evaluation {
    sums: EffectSums,
    /// Without the tail.
    sampling: Uncertainty,
    /// `None` for an estimator that has no tail.
    pub tail: Option<(Tail, TailCause)>,
    /// The generalised Pareto shape of the largest effects, if it has been fitted.
    pub effect_shape: Option<f64>,
    /// `None` unless the estimate is fitted.
    pub approximation: Option<Approximation>,
}

impl Evaluation {
    pub fn new(log: &Log<'_>, value: f64, sums: EffectSums) -> Self {
        let mut sampling = measure_effects(log, sums.unit_effects.iter().copied(), sums.magnitude);
        sampling.value = value;
        if sampling.standard_error > 0.0 {
            let pooled_jumps = sums
                .residuals
                .compute_scales()
                .scale(sums.row_weights.compute_total_scale());
            sampling.jumps = sampling.jumps.max(pooled_jumps);
        }
        Self {
            sums,
            sampling,
            tail: None,
            effect_shape: None,
            approximation: None,
        }
    }

    pub fn get_value(&self) -> f64 {
        self.sampling.value
    }

    pub fn get_standard_error(&self) -> f64 {
        self.sampling.standard_error
    }

    /// Makes this a fitted estimate, whose features may take it outside `bounds`.
    pub fn set_approximation(&mut self, approximation: Approximation, bounds: Interval) {
        self.sampling.allowance = approximation.list_terms().compute_total();
        self.sampling.bounds = Some(bounds);
        self.approximation = Some(approximation);
        self.tail = Some((Tail::default(), TailCause::MissingActions));
    }

    pub fn get_tail_share(&self) -> f64 {
        self.tail
            .as_ref()
            .map_or(0.0, |(tail, _)| tail.share.min(1.0))
    }

    /// Allows for an outcome that no row shows, and that would move the value by `margins` if one did.
    pub fn add_unseen_outcome(&mut self, margins: Margins) {
        self.sampling.unseen_outcome = Some(
            self.sampling
                .unseen_outcome
                .unwrap_or_default()
                .max(margins),
        );
    }

    /// Adds to the tail, if there is one, a share that the estimate takes to be like the rest.
    pub fn add_missing_share(&mut self, share: f64, bounds: Interval) {
        if let Some((tail, cause)) = &mut self.tail {
            if share > tail.share {
                *cause = TailCause::MissingActions;
            }
            tail.add_state(share, bounds.clamp(self.sampling.value), bounds);
        }
    }

    pub fn get_uncertainty(&self) -> Uncertainty {
        let tail = self
            .tail
            .as_ref()
            .map_or(Tail::default(), |(tail, _)| *tail);
        let is_bounded = (tail.margins.below + tail.margins.above).is_finite();
        let is_negligible = !is_bounded && tail.share <= MAX_UNBOUNDED_TAIL_SHARE;
        Uncertainty {
            tail: if is_negligible {
                Margins::default()
            } else {
                tail.margins
            },
            ..self.sampling
        }
    }

    /// Fits the shape of the effects' tail, and allows for the larger effects that it implies.
    pub fn allow_for_heavy_tail(&mut self, log: &Log<'_>) {
        let effects = self.sums.unit_effects.iter().copied();
        let sizes: Vec<_> = list_units(effects.clone(), log.get_unit_sizes())
            .map(|(effect, _)| effect.abs())
            .collect();
        let unit_count = sizes.len() as f64;
        self.effect_shape = fit_pareto_tail(sizes, unit_count).map(|tail| tail.shape);
        self.sampling.jumps =
            self.sampling
                .jumps
                .max(compute_tail_jumps(log, effects, self.effect_shape));
    }

    /// The jumps of this value less `other`'s, which come from the differences of their weights.
    fn compute_difference_jumps(&self, other: &Self, log: &Log<'_>) -> Margins {
        let sizes = log.get_unit_sizes();
        let weights = self.sums.unit_weights.iter().zip(&other.sums.unit_weights);
        let differences =
            sum_unit_powers(weights.map(|(own, other)| own - other), sizes).compute_scales();
        // Only the units' weights are kept. A row's is smaller, in the same proportion as within each estimate.
        let find_row_share = |sums: &EffectSums| {
            let unit_scale =
                sum_unit_powers(sums.unit_weights.iter().copied(), sizes).compute_total_scale();
            sums.row_weights.compute_total_scale() / unit_scale.max(f64::MIN_POSITIVE)
        };
        let row_share = find_row_share(&self.sums).max(find_row_share(&other.sums));
        let residuals = self
            .sums
            .residuals
            .compute_scales()
            .max(other.sums.residuals.compute_scales());
        let jumps = Margins {
            below: differences.above * residuals.below + differences.below * residuals.above,
            above: differences.above * residuals.above + differences.below * residuals.below,
        };
        jumps.scale(row_share)
    }

    /// This value less `other`'s. The two share their rows, so their effects are subtracted unit by unit.
    pub fn subtract(&self, other: &Self, log: &Log<'_>) -> Uncertainty {
        let first = self.get_uncertainty();
        let second = other.get_uncertainty();
        if first.value == second.value
            && self.sums.unit_effects == other.sums.unit_effects
            && self.sums.unit_weights == other.sums.unit_weights
        {
            return Uncertainty::default();
        }
        let effects = self
            .sums
            .unit_effects
            .iter()
            .zip(&other.sums.unit_effects)
            .map(|(own, other)| own - other);
        let sampling = measure_effects(
            log,
            effects.clone(),
            self.sums.magnitude + other.sums.magnitude,
        );
        let shape = self
            .effect_shape
            .into_iter()
            .chain(other.effect_shape)
            .reduce(f64::max);
        let jumps = sampling.jumps.max(compute_tail_jumps(log, effects, shape));
        // Rounded probabilities shift the difference in step with the rewards, which no number of rows averages out.
        let unit_deviation =
            first.standard_error.max(second.standard_error) * (log.unit_count as f64).sqrt();
        let unseen_outcome = first
            .unseen_outcome
            .unwrap_or_default()
            .subtract(second.unseen_outcome.unwrap_or_default());
        Uncertainty {
            value: first.value - second.value,
            allowance: match (&self.approximation, &other.approximation) {
                (Some(own), Some(other)) => own.list_difference_terms(other).compute_total(),
                _ => first.allowance.subtract(second.allowance),
            },
            jumps: jumps.max(self.compute_difference_jumps(other, log)),
            unseen_outcome: Some(unseen_outcome),
            tail: first.tail.subtract(second.tail),
            rounding: sampling.rounding + PROBABILITY_ROUNDING * unit_deviation,
            ..sampling
        }
    }
}
