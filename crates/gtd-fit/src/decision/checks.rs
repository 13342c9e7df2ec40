//! Every check: its statistic, its threshold, what it withholds, and its reason.

use super::checklist::Checklist;
use super::checklist::Withholds::{Both, Interval, Value};
use crate::facts::{
    EstimateFacts, Facts, MarkovFacts, OrderFacts, PolicyFacts, RatioFacts, SolverFacts,
};
use crate::reason::{Reason, TailCause};
use crate::result::{Estimator, Units};
use crate::thresholds::*;
use crate::transitions::BLOCK_COUNT;

/// How many breaks may be lost rows, and not the unmarked starts of episodes.
fn count_allowed_unmarked_breaks(order: &OrderFacts) -> f64 {
    let is_regular = order.is_one_trajectory && 2 * order.repeated_length_count > order.break_count;
    let for_any_log = match order.is_one_trajectory {
        true => (order.row_count / TRAJECTORY_ROWS_PER_BREAK).min(MAX_TRAJECTORY_BREAKS),
        false => u64::from(order.row_count >= MIN_ROWS_FOR_A_BREAK),
    };
    let allowed = (for_any_log as f64)
        .max(MAX_UNMARKED_BREAKS_PER_EPISODE * order.start_count as f64)
        .max(MAX_UNMARKED_BREAKS_PER_ROW * order.row_count as f64);
    if is_regular {
        allowed.min(1.0)
    } else {
        allowed
    }
}

/// Whether the rows are trajectories, so that the start states are known.
pub fn check_order(facts: &Facts) -> Checklist {
    let order = &facts.order;
    let mut list = Checklist::default();
    if let Some(location) = order.first_break {
        let OrderFacts {
            break_count,
            row_count,
            ..
        } = *order;
        let allowed_breaks = (MAX_BREAK_SHARE * (row_count - order.start_count) as f64).max(1.0);
        list.require_at_most(
            break_count as f64,
            allowed_breaks,
            Both,
            Reason::Unordered {
                break_count,
                row_count,
                location,
            },
        );

        let reason = Reason::UnmarkedEpisodes {
            break_count: order.unmarked_break_count,
            location,
        };
        list.require_at_most(
            order.unmarked_break_count as f64,
            count_allowed_unmarked_breaks(order),
            Both,
            reason,
        );

        let allowed_late_flags = (break_count / 2).max(MAX_CHANCE_LATE_FLAGS);
        let reason = Reason::LateFlags {
            count: order.truncated_break_count,
        };
        list.require_at_most(
            order.truncated_break_count as f64,
            allowed_late_flags as f64,
            Both,
            reason,
        );
    }
    if order.has_reversed_flags {
        let single_row_count = order.single_row_episode_count;
        let are_single_rows_rare = single_row_count <= MAX_CHANCE_SINGLE_ROW_EPISODES
            || single_row_count as f64 <= MAX_SINGLE_ROW_EPISODE_SHARE * order.start_count as f64;
        list.forbid(
            are_single_rows_rare && order.start_count >= MIN_EPISODES_FOR_REVERSAL,
            Both,
            Reason::ReversedOrder,
        );
    }
    if order.has_inferred_episodes {
        list.forbid(
            !facts.request.assumes_markov,
            Both,
            Reason::AmbiguousEpisodes,
        );
    }
    list
}

/// Whether there are enough independent units for any interval.
pub fn check_sample(facts: &Facts) -> Checklist {
    let sample = &facts.sample;
    let mut list = Checklist::default();
    if sample.units == Units::Blocks {
        let row_count = facts.order.row_count;
        let min_row_count =
            (BLOCK_COUNT as f64 * HORIZONS_PER_BLOCK * sample.effective_horizon).round();
        let minimum = min_row_count.is_finite().then_some(min_row_count as u64);
        list.require_at_least(
            row_count as f64,
            min_row_count,
            Interval,
            Reason::ShortTrajectory { row_count, minimum },
        );
    } else {
        let reason = Reason::TooFewUnits {
            units: sample.units.get_name(),
            count: sample.unit_count,
            minimum: MIN_UNITS,
        };
        list.require_at_least(sample.unit_count as f64, MIN_UNITS as f64, Interval, reason);
    }
    if let Some(count) = sample.effective_cluster_count {
        list.require_at_least(
            count,
            MIN_EFFECTIVE_CLUSTERS,
            Interval,
            Reason::UnequalClusters { count },
        );
    }
    list
}

/// Whether the behaviour policy takes every action of a target policy. If it does, the ratios have the mean 1.
pub fn check_ratios(policy: &PolicyFacts) -> Checklist {
    let mut list = Checklist::for_policy(&policy.name, None);
    let Some(ratios) = policy.ratios.as_ref().filter(|_| !policy.is_on_policy) else {
        return list;
    };
    let RatioFacts {
        mean,
        impossible_probability,
        missing_share,
        effective_sample_size,
        ..
    } = *ratios;

    let reason = Reason::UnsupportedActions {
        state: ratios.impossible_state.clone(),
        probability: impossible_probability,
    };
    list.require_at_most(
        impossible_probability,
        PROBABILITY_SUM_ROUNDING,
        Both,
        reason,
    );

    list.require_at_least(
        mean,
        MIN_OVERLAPPING_MEAN_RATIO,
        Both,
        Reason::NoOverlap { mean },
    );

    list.require_at_most(
        missing_share,
        MAX_MISSING_ACTION_SHARE,
        Both,
        Reason::LowMeanRatio {
            mean,
            share: missing_share,
        },
    );

    // Normalising the weights cancels a ratio that is the same in every row.
    if ratios.row_count >= MIN_ROWS_FOR_EXCESS && !ratios.is_constant {
        let max_mean =
            1.0 + MAX_MEAN_RATIO_EXCESS.max(MEAN_RATIO_STANDARD_ERRORS * ratios.standard_error);
        list.require_at_most(mean, max_mean, Both, Reason::HighMeanRatio { mean });
    }

    let reason = Reason::SmallEffectiveSample {
        size: effective_sample_size,
    };
    list.require_at_least(effective_sample_size, MIN_UNITS as f64, Interval, reason);
    list
}

/// The checks of one estimate. `has_enough_rows` says whether the sample and the ratios allow an interval.
pub fn check_estimate(
    facts: &Facts,
    policy: &PolicyFacts,
    estimate: &EstimateFacts,
    has_enough_rows: bool,
) -> Checklist {
    let mut list = Checklist::for_policy(&policy.name, Some(estimate.estimator));
    let uncertainty = &estimate.uncertainty;
    let stated_range = facts.request.stated_range;
    let is_fixed_point = estimate.estimator == Estimator::FixedPoint;
    let is_markov = !is_fixed_point && estimate.estimator != Estimator::DoublyRobust;
    let suggests_markov = facts.request.allows_markov && !facts.request.assumes_markov;

    if !(uncertainty.value + uncertainty.standard_error + uncertainty.rounding).is_finite() {
        list.forbid(true, Both, Reason::Overflow);
        return list;
    }

    // A Markov model shows that no policy is paid, unless episodes end, which a rare transition to a goal may do.
    if facts.sample.has_no_reward && !policy.is_on_policy && !is_fixed_point {
        let is_excused = stated_range.is_some() || is_markov && !facts.sample.has_termination;
        let reason = Reason::NoReward {
            suggests_markov: suggests_markov && !facts.sample.has_termination,
        };
        list.forbid(!is_excused, Both, reason);
    }

    match &estimate.solver {
        &Some(SolverFacts::Fitted { imbalance }) => {
            list.require_at_most(
                imbalance,
                MAX_IMBALANCE,
                Both,
                Reason::Imbalance { imbalance },
            );
        }
        // The behaviour policy may avoid those actions for paying less than any logged reward.
        Some(SolverFacts::Tabular {
            avoided_actions: Some(avoided),
        }) if stated_range.is_none() => {
            let reason = Reason::AvoidedActions {
                state: avoided.state.clone(),
                share: avoided.share,
            };
            list.require_at_most(avoided.share, MAX_AVOIDED_SHARE, Both, reason);
        }
        &Some(SolverFacts::Linear {
            unspanned_share: share,
            least_singular_value,
        }) => {
            list.require_at_most(
                share,
                MAX_UNBOUNDED_TAIL_SHARE,
                Both,
                Reason::UnspannedFeatures { share },
            );
            if let Some(singular) = least_singular_value {
                let reason = Reason::NearlySingular {
                    value: singular.value,
                    noise: singular.standard_error,
                };
                list.require_at_least(
                    singular.value,
                    MIN_SINGULAR_STANDARD_ERRORS * singular.standard_error,
                    Interval,
                    reason,
                );
            }
        }
        _ => {}
    }

    if let Some(range) = uncertainty
        .bounds
        .or(stated_range)
        .filter(|_| !is_fixed_point && has_enough_rows)
    {
        // A fitted interval is cut to the range, which must leave some of it.
        let confidence = uncertainty
            .bounds
            .map_or(CONTRADICTION_CONFIDENCE, |_| facts.request.confidence);
        let separation = uncertainty
            .compute_interval(confidence)
            .compute_separation(range);
        list.require_at_most(
            separation,
            0.0,
            Both,
            Reason::ContradictedRange {
                value: uncertainty.value,
            },
        );
    }

    // A stated range of one point leaves nothing unknown in the tail.
    if let Some((share, cause)) = estimate
        .tail
        .clone()
        .filter(|_| stated_range.is_none_or(|range| range.low < range.high))
    {
        let suggests_markov =
            suggests_markov && !is_fixed_point && cause != TailCause::MissingActions;
        if uncertainty
            .compute_systematic_interval()
            .compute_width()
            .is_finite()
        {
            list.require_at_most(
                share,
                MAX_TAIL_SHARE,
                Value,
                Reason::LargeTail {
                    share,
                    cause,
                    suggests_markov,
                },
            );
        } else {
            list.require_at_most(
                share,
                MAX_UNBOUNDED_TAIL_SHARE,
                Both,
                Reason::UnboundedTail {
                    share,
                    cause,
                    suggests_markov,
                },
            );
        }
    }

    let has_heavy_ratios = policy.ratios.as_ref().is_some_and(|ratios| {
        ratios.tail_shape > MIN_HEAVY_RATIO_SHAPE && ratios.tail_spread > MAX_BOUNDED_RATIO_SPREAD
    });
    if let Some(shape) = estimate.effect_shape.filter(|_| has_heavy_ratios) {
        list.require_at_most(shape, MAX_EFFECT_SHAPE, Both, Reason::HeavyTails { shape });
    }

    if !has_enough_rows {
        // Nothing else would show the error of a fitted value's features.
        if estimate.estimator == Estimator::Fitted {
            list.forbid(true, Both, Reason::UncheckedApproximation);
        }
        return list;
    }

    // Within a label that has few rows the ratios cancel, which pulls the value towards the behaviour policy's.
    if let Some(leverage) = estimate.leverage {
        let statistic = f64::max(
            leverage.hidden_variance_share / MAX_HIDDEN_VARIANCE_SHARE,
            leverage.bias_in_standard_errors / MAX_LEVERAGE_BIAS,
        );
        list.require_at_most(
            statistic,
            1.0,
            if is_markov { Both } else { Interval },
            Reason::HighLeverage,
        );
    }

    // An interval that stands in for a refused value is mostly tail.
    if list.verdict.value_failure.is_none() {
        let has_no_variance =
            uncertainty.standard_error == 0.0 && uncertainty.unseen_outcome.is_none();
        let reason = Reason::ZeroVariance {
            units: facts.sample.units.get_name(),
            count: facts.sample.unit_count,
        };
        list.forbid(has_no_variance, Interval, reason);
    }
    list
}

/// Whether `estimate` shows that the state columns do not hold the whole state. `reference` is the same policy's doubly
/// robust estimate, if that has an interval.
pub fn check_markov_assumption(
    policy: &PolicyFacts,
    estimate: &EstimateFacts,
    reference: Option<&EstimateFacts>,
) -> Checklist {
    let mut list = Checklist::for_policy(&policy.name, Some(estimate.estimator));
    if let Some(MarkovFacts::Scores { history, trace_gap }) = estimate.markov {
        list.require_at_most(history, MAX_HISTORY_STANDARD_ERRORS, Both, Reason::History);
        list.require_at_most(
            trace_gap,
            MAX_TRACE_GAP_STANDARD_ERRORS,
            Both,
            Reason::TraceGap,
        );
    }
    if let Some(MarkovFacts::Fitted(fitted)) = estimate.markov {
        let max_share = MAX_HISTORY_SHARE + HISTORY_CHANCE_FACTOR * fitted.history.chance_share;
        list.require_at_most(fitted.history.share, max_share, Both, Reason::History);
        let max_gap = FITTED_GAP_STANDARD_ERRORS * fitted.gap_standard_error
            + FITTED_GAP_SPREADS * fitted.spread;
        list.require_at_most(
            fitted.trace_gap,
            max_gap + estimate.uncertainty.rounding,
            Both,
            Reason::TraceGap,
        );
    }
    if let Some(reference) = reference {
        let interval = reference
            .uncertainty
            .compute_interval(CONTRADICTION_CONFIDENCE);
        let separation =
            interval.compute_separation(estimate.uncertainty.compute_systematic_interval());
        list.require_at_most(separation, 0.0, Both, Reason::Disagreement);
    }
    list
}
