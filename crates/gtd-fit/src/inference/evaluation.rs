//! An estimate with each unit's effect on it, and the interval that follows.

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::range::{Tail, ValueRange, sum_discounts};
use crate::reason::{Reason, TailCause};
use crate::result::{Estimate, Units};
use crate::solve::compute_norm;
use crate::transitions::{BLOCK_COUNT, Log, PolicyId};

/// With fewer independent units, or effective rows, the estimate is too far from normal.
const MIN_UNITS: u64 = 20;

/// A block must span this many effective horizons to be nearly independent of its neighbours.
const HORIZONS_PER_BLOCK: f64 = 5.0;

/// No value is given with a larger tail: the first where its range is known, and the second where it is not.
const MAX_TAIL_SHARE: f64 = 0.2;
pub const MAX_UNBOUNDED_TAIL_SHARE: f64 = 1e-3;

/// Effects below this share of their terms' sizes are rounding.
const ROUNDING: f64 = 1e-13;

/// What every interval of one log shares.
pub struct IntervalRules {
    units: Units,
    unit_count: u64,
    /// Why the units are too few for any interval, if they are.
    unit_check: Result<(), Reason>,
    effective_sample_sizes: Vec<f64>,
}

impl IntervalRules {
    pub fn new(log: &Log<'_>) -> Self {
        let (units, unit_count, row_count) =
            (log.get_units(), log.count_units(), log.episodes.row_count);
        let memory = sum_discounts(
            log.options.gamma,
            log.get_value_range(log.options.horizon)
                .count_remaining_steps(0),
        );
        let min_row_count = (BLOCK_COUNT as f64 * HORIZONS_PER_BLOCK * memory).round();
        let unit_check = if unit_count < MIN_UNITS {
            Err(Reason::TooFewUnits {
                units: units.get_name(),
                count: unit_count,
                minimum: MIN_UNITS,
            })
        } else if units == Units::Blocks && (row_count as f64) < min_row_count {
            Err(Reason::ShortTrajectory {
                row_count,
                minimum: min_row_count.is_finite().then_some(min_row_count as u64),
            })
        } else {
            Ok(())
        };
        let effective_sample_sizes = log
            .statistics
            .ratios
            .iter()
            .map(|ratios| ratios.compute_effective_sample_size())
            .collect();
        Self {
            units,
            unit_count,
            unit_check,
            effective_sample_sizes,
        }
    }

    fn check_sample(&self, policy: PolicyId) -> Result<(), Reason> {
        self.unit_check.clone()?;
        let size = if let PolicyId::Target(target) = policy {
            self.effective_sample_sizes.get(target)
        } else {
            None
        };
        size.filter(|&&size| size < MIN_UNITS as f64)
            .map_or(Ok(()), |&size| Err(Reason::SmallEffectiveSample { size }))
    }
}

/// One policy's value by one estimator.
#[derive(Clone)]
pub struct Evaluation {
    pub value: f64,
    /// Each unit's first-order effect on the value.
    effects: Vec<f64>,
    /// The sum of the sizes of the terms in `effects`, against which they may be mere rounding.
    pub magnitude: f64,
    /// `None` for an estimator that has no tail.
    pub tail: Option<Tail>,
    /// Why the value must not be given, if so.
    pub value_check: Result<(), Reason>,
    /// Why there can be no interval, if so.
    pub interval_check: Result<(), Reason>,
    /// Where nothing varies: how far one unseen outcome in each row could move the value. `None` is unknown.
    pub rare_outcome_effect: Option<f64>,
}

impl Evaluation {
    pub fn new(
        value: f64,
        effects: Vec<f64>,
        magnitude: f64,
        policy: PolicyId,
        rules: &IntervalRules,
    ) -> Self {
        let overflow_check = if value.is_finite() && magnitude.is_finite() {
            Ok(())
        } else {
            Err(Reason::Overflow)
        };
        let interval_check = overflow_check.clone().and(rules.check_sample(policy));
        Self {
            value,
            effects,
            magnitude,
            tail: None,
            value_check: overflow_check,
            interval_check,
            rare_outcome_effect: None,
        }
    }

    /// Adds a tail, of which `unsupported_share` lies where the behaviour policy's rewards are no guide.
    pub fn set_tail(
        &mut self,
        mut tail: Tail,
        unsupported_share: f64,
        cause: TailCause,
        range: &ValueRange,
    ) {
        let (mut point, share) = (range.get_point(), tail.share.min(1.0));
        // Rewards that never vary bound the value to a point only if nothing else can happen, which the log does not
        // show where the target policy leaves it: the task might terminate, and an uncovered state might pay.
        let is_uncovered = matches!(cause, TailCause::Uncovered { .. });
        if range.given_bounds.is_none() && unsupported_share > MAX_TAIL_SHARE {
            match point.take_if(|value| *value != 0.0 || is_uncovered) {
                Some(0.0) => tail.above = f64::INFINITY,
                Some(value) if value > 0.0 => tail.below += unsupported_share * value,
                Some(value) => tail.above -= unsupported_share * value,
                None => {}
            }
        }
        let is_bounded = (tail.below + tail.above).is_finite();
        if !is_bounded && share <= MAX_UNBOUNDED_TAIL_SHARE {
            (tail.below, tail.above) = (0.0, 0.0);
        } else if !is_bounded {
            self.value_check = Err(Reason::UnboundedTail { share, cause });
        } else if share > MAX_TAIL_SHARE && point.is_none() {
            self.value_check = Err(Reason::LargeTail { share, cause });
        }
        // Rewards that end nowhere and never vary leave no sampling error.
        self.rare_outcome_effect = self
            .rare_outcome_effect
            .or(point.filter(|_| range.is_endless).map(|_| 0.0));
        self.tail = Some(tail);
    }

    /// Whether it has a value that rests on the log's rows, and not on a range that is one point.
    pub fn is_supported(&self) -> bool {
        self.value_check.is_ok() && self.tail.is_none_or(|tail| tail.share <= MAX_TAIL_SHARE)
    }

    fn is_constant(&self) -> bool {
        compute_norm(&self.effects) <= ROUNDING * self.magnitude
    }

    /// The standard error, and the half-width of Student's t interval.
    pub fn compute_sampling_error(&self, confidence: f64) -> (f64, f64) {
        let (count, norm) = (self.effects.len() as f64, compute_norm(&self.effects));
        if self.is_constant() || count < 2.0 || !norm.is_finite() {
            // An outcome that n rows lack has a probability of at most −ln(1 − confidence)/n.
            return (
                0.0,
                -(1.0 - confidence).ln() * self.rare_outcome_effect.unwrap_or(0.0),
            );
        }
        // Satterthwaite's degrees of freedom: few where a few units hold most of the variance.
        let excess = self
            .effects
            .iter()
            .map(|effect| (effect / norm).powi(4))
            .sum::<f64>()
            - 1.0 / count;
        let freedom = (2.0 / excess.max(f64::MIN_POSITIVE)).min(count - 1.0);
        let distribution =
            StudentsT::new(0.0, 1.0, freedom).expect("expected positive degrees of freedom");
        let standard_error = norm * (count / (count - 1.0)).sqrt();
        (
            standard_error,
            standard_error * distribution.inverse_cdf(0.5 + confidence / 2.0),
        )
    }

    /// The interval with its tail, whether or not the checks allow it. Its ends may be infinite.
    pub fn compute_bounds(&self, confidence: f64) -> [f64; 2] {
        let (tail, (_, margin)) = (
            self.tail.unwrap_or_default(),
            self.compute_sampling_error(confidence),
        );
        [
            self.value - margin - tail.below,
            self.value + margin + tail.above,
        ]
    }

    fn check_interval(&self, rules: &IntervalRules) -> Result<(), Reason> {
        self.interval_check.clone()?;
        // An interval that stands in for a refused value is mostly tail.
        if self.is_constant() && self.rare_outcome_effect.is_none() && self.value_check.is_ok() {
            return Err(Reason::ZeroVariance {
                units: rules.units.get_name(),
                count: rules.unit_count,
            });
        }
        Ok(())
    }

    pub fn summarise(&self, confidence: f64, rules: &IntervalRules) -> Estimate {
        let interval = self
            .check_interval(rules)
            .map(|()| self.compute_bounds(confidence));
        let finite_interval = interval
            .clone()
            .ok()
            .filter(|[low, high]| (high - low).is_finite());
        Estimate {
            value: self.value_check.is_ok().then_some(self.value),
            interval: finite_interval,
            standard_error: finite_interval.map(|_| self.compute_sampling_error(confidence).0),
            tail_share: self
                .tail
                .map(|tail| tail.share.min(1.0))
                .filter(|share| share.is_finite()),
            reason: self.value_check.clone().and(interval).err(),
        }
    }

    /// This value less `other`'s. The two share their rows, so their effects are subtracted unit by unit.
    pub fn summarise_difference(
        &self,
        other: &Self,
        confidence: f64,
        rules: &IntervalRules,
    ) -> Estimate {
        let (tail, other_tail) = (
            self.tail.unwrap_or_default(),
            other.tail.unwrap_or_default(),
        );
        let is_same = self.value == other.value && self.effects == other.effects;
        let tail = Tail {
            share: 0.0,
            below: tail.below + other_tail.above,
            above: tail.above + other_tail.below,
        };
        let rare_outcome_effects = [self, other].map(|evaluation| {
            evaluation
                .rare_outcome_effect
                .filter(|_| evaluation.is_constant())
        });
        let difference = Self {
            value: self.value - other.value,
            effects: self
                .effects
                .iter()
                .zip(&other.effects)
                .map(|(own, other)| own - other)
                .collect(),
            magnitude: self.magnitude,
            tail: (!is_same).then_some(tail),
            value_check: self
                .value_check
                .clone()
                .and(other.value_check.clone())
                .map_err(|_| Reason::MissingOperand),
            interval_check: self.check_interval(rules).and(other.check_interval(rules)),
            rare_outcome_effect: if is_same {
                Some(0.0)
            } else {
                rare_outcome_effects.into_iter().sum()
            },
        };
        Estimate {
            tail_share: None,
            ..difference.summarise(confidence, rules)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_a_value_that_overflows() {
        let rules = IntervalRules {
            units: Units::Rows,
            unit_count: 20,
            unit_check: Ok(()),
            effective_sample_sizes: Vec::new(),
        };
        let evaluation = Evaluation::new(
            f64::INFINITY,
            vec![0.0; 20],
            1.0,
            PolicyId::Behaviour,
            &rules,
        );
        assert_eq!(
            evaluation.summarise(0.95, &rules),
            Estimate::without_value(Reason::Overflow)
        );
    }
}
