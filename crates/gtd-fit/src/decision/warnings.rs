//! Signs of a fault that withhold nothing.

use super::outcome::PolicyDecision;
use crate::facts::{EstimateFacts, Facts, PolicyFacts, RatioFacts};
use crate::reason::Warning;
use crate::result::Estimator;
use crate::thresholds::{
    CONTRADICTION_CONFIDENCE, MAX_MEAN_RATIO_EXCESS, MAX_UNREMARKED_MEAN_RATIO_ERROR,
    MEAN_RATIO_STANDARD_ERRORS,
};

fn find_ratio_warning(ratios: &RatioFacts) -> Option<Warning> {
    let tolerance = (MEAN_RATIO_STANDARD_ERRORS * ratios.standard_error)
        .clamp(MAX_MEAN_RATIO_EXCESS, MAX_UNREMARKED_MEAN_RATIO_ERROR);
    ((ratios.mean - 1.0).abs() > tolerance).then_some(Warning::SuspectRatios { mean: ratios.mean })
}

fn find_range_warning(policy: &PolicyFacts, fixed_point: &EstimateFacts) -> Option<Warning> {
    let range = policy.fixed_point_range;
    let is_outside =
        range.compute_separation(fixed_point.uncertainty.compute_systematic_interval()) > 0.0;
    is_outside.then(|| Warning::FixedPointOutOfRange {
        policy: policy.name.clone(),
        fixed_point: fixed_point.uncertainty.value,
        low: range.low,
        high: range.high,
    })
}

/// The behaviour policy's return needs no weights, so it shows how well the features approximate a value.
fn find_approximation_warning(
    behaviour: &PolicyFacts,
    fixed_point: &EstimateFacts,
) -> Option<Warning> {
    let reference = behaviour.doubly_robust.as_ref()?.uncertainty;
    let interval = reference.compute_interval(CONTRADICTION_CONFIDENCE);
    let is_contradicted =
        interval.compute_separation(fixed_point.uncertainty.compute_systematic_interval()) > 0.0;
    is_contradicted.then_some(Warning::FixedPointContradictsReturn {
        fixed_point: fixed_point.uncertainty.value,
        value: reference.value,
    })
}

pub fn list_warnings(
    facts: &Facts,
    decisions: &[PolicyDecision],
    has_enough_units: bool,
) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let is_ordered = decisions
        .iter()
        .any(|decision| decision.data_failure.is_none());
    if let Some(location) = facts.order.first_break.filter(|_| is_ordered) {
        warnings.push(Warning::Gaps {
            count: facts.order.break_count,
            location,
        });
    }
    if facts.order.has_inferred_episodes && is_ordered {
        warnings.push(Warning::InferredEpisodes);
    }
    // A fitted estimate has features of its own, so the fixed point of the log's columns has no bearing on it.
    let uses_log_features = facts.sample.has_features
        && decisions
            .iter()
            .all(|decision| decision.estimator != Estimator::Fitted);
    for (index, (policy, decision)) in facts.policies.iter().zip(decisions).enumerate() {
        let is_behaviour = index + 1 == decisions.len();
        let fixed_point = policy.fixed_point.as_ref().ok();
        let fixed_point = fixed_point
            .filter(|_| uses_log_features && decision.fixed_point.value_failure.is_none());
        let can_compare = is_behaviour && has_enough_units && !facts.request.has_horizon;
        let policy_warnings = [
            policy.ratios.as_ref().and_then(find_ratio_warning),
            decision
                .markov_failure
                .clone()
                .map(|reason| Warning::NoMarkovEstimate { reason }),
            fixed_point
                .filter(|_| can_compare)
                .and_then(|estimate| find_approximation_warning(policy, estimate)),
            fixed_point.and_then(|estimate| find_range_warning(policy, estimate)),
        ];
        for warning in policy_warnings.into_iter().flatten() {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
    }
    warnings
}
