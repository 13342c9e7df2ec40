//! The order of the checks, and each policy's estimator or refusal.

use super::checklist::{Checklist, Verdict};
use super::checks::{
    check_estimate, check_markov_assumption, check_order, check_ratios, check_sample,
};
use super::outcome::{Decision, PolicyDecision};
use super::warnings::list_warnings;
use crate::facts::{EstimateFacts, Facts, PolicyFacts};
use crate::options::EstimatorChoice;
use crate::reason::Reason;
use crate::result::{Check, Estimator};
use crate::thresholds::WIDTH_ROUNDING;

/// One estimate, and the verdict of its own checks and of those before them.
struct Contender<'a> {
    estimator: Estimator,
    facts: Option<&'a EstimateFacts>,
    verdict: Verdict,
}

impl Contender<'_> {
    /// Infinite if there is no interval.
    fn compute_width(&self, confidence: f64) -> f64 {
        let facts = self
            .facts
            .filter(|_| self.verdict.interval_failure.is_none());
        facts.map_or(f64::INFINITY, |facts| {
            facts
                .uncertainty
                .compute_clamped_interval(confidence)
                .compute_width()
        })
    }
}

/// A policy's estimates, before the Markov assumption is checked.
struct Contenders<'a> {
    /// The verdict of the checks of the log and the ratios.
    data_verdict: Verdict,
    is_covered: bool,
    doubly_robust: Option<Contender<'a>>,
    markov: Option<Contender<'a>>,
    fixed_point: Contender<'a>,
}

/// Appends the checks to `checks`, and returns their verdict.
fn record(list: Checklist, checks: &mut Vec<Check>) -> Verdict {
    checks.extend(list.checks);
    list.verdict
}

fn check_policy<'a>(
    facts: &Facts,
    policy: &'a PolicyFacts,
    log_verdict: &Verdict,
    checks: &mut Vec<Check>,
) -> Contenders<'a> {
    let ratio_verdict = record(check_ratios(policy), checks);
    let data_verdict = log_verdict.and(&ratio_verdict);
    let has_enough_rows = data_verdict.interval_failure.is_none();
    let check = |estimator,
                 estimate: Result<&'a EstimateFacts, &Reason>,
                 earlier: &Verdict,
                 checks: &mut Vec<Check>| {
        let verdict = match estimate {
            _ if earlier.value_failure.is_some() => Verdict::default(),
            Ok(estimate) => record(
                check_estimate(facts, policy, estimate, has_enough_rows),
                checks,
            ),
            Err(reason) => Verdict::refuse(reason.clone()),
        };
        Contender {
            estimator: estimate.map_or(estimator, |facts| facts.estimator),
            facts: estimate.ok(),
            verdict: earlier.and(&verdict),
        }
    };
    let markov_estimator = if facts.sample.has_features {
        Estimator::Fitted
    } else {
        Estimator::Tabular
    };
    let is_fixed_point = facts.request.estimator == EstimatorChoice::FixedPoint;
    let doubly_robust = policy.doubly_robust.as_ref().filter(|_| !is_fixed_point);
    let doubly_robust = doubly_robust
        .map(|estimate| check(Estimator::DoublyRobust, Ok(estimate), &data_verdict, checks));
    let markov = policy
        .markov
        .as_ref()
        .map(|estimate| check(markov_estimator, estimate.as_ref(), &data_verdict, checks));
    // Beside the answer, the features' fixed point is what a learner would reach whatever the ratios' mean.
    let mut unlisted_checks = Vec::new();
    let fixed_point = match (is_fixed_point, facts.sample.has_features) {
        (true, _) => check(
            Estimator::FixedPoint,
            policy.fixed_point.as_ref(),
            &data_verdict,
            checks,
        ),
        (false, has_features) => {
            let earlier = if has_features {
                Verdict {
                    value_failure: log_verdict.value_failure.clone(),
                    ..data_verdict.clone()
                }
            } else {
                data_verdict.clone()
            };
            check(
                Estimator::FixedPoint,
                policy.fixed_point.as_ref(),
                &earlier,
                &mut unlisted_checks,
            )
        }
    };
    Contenders {
        data_verdict,
        is_covered: ratio_verdict.value_failure.is_none(),
        doubly_robust,
        markov,
        fixed_point,
    }
}

/// Checks the Markov assumption on an estimate that has rows enough to show a fault.
fn check_assumption(
    policy: &PolicyFacts,
    contenders: &Contenders<'_>,
    checks: &mut Vec<Check>,
) -> Verdict {
    let get_estimate = |contender: &Option<Contender<'_>>| {
        contender
            .as_ref()
            .filter(|contender| contender.verdict.interval_failure.is_none())
            .and_then(|contender| contender.facts)
            .cloned()
    };
    let markov = contenders.markov.as_ref();
    let is_testable = |markov: &&Contender<'_>| {
        contenders.data_verdict.value_failure.is_none()
            && !matches!(
                markov.verdict.value_failure,
                Some(
                    Reason::HighLeverage
                        | Reason::Imbalance { .. }
                        | Reason::UncheckedApproximation
                )
            )
    };
    let Some(estimate) = markov.filter(is_testable).and_then(|markov| markov.facts) else {
        return Verdict::default();
    };
    record(
        check_markov_assumption(
            policy,
            estimate,
            get_estimate(&contenders.doubly_robust).as_ref(),
        ),
        checks,
    )
}

/// Of the estimates that remain, one with a value comes first, then the narrower interval, then the Markov one.
fn choose_estimate(
    facts: &Facts,
    contenders: Contenders<'_>,
    assumption: &Verdict,
) -> PolicyDecision {
    let Contenders {
        data_verdict,
        is_covered,
        doubly_robust,
        markov,
        fixed_point,
    } = contenders;
    let markov = markov.map(|markov| Contender {
        verdict: data_verdict.and(assumption).and(&markov.verdict),
        ..markov
    });
    let mut markov_failure = markov
        .as_ref()
        .and_then(|markov| markov.verdict.value_failure.clone());
    let rank = |contender: &Contender<'_>, width_factor: f64| {
        (
            contender.verdict.value_failure.is_some(),
            width_factor * contender.compute_width(facts.request.confidence),
        )
    };
    let (estimator, mut verdict) = match (markov, doubly_robust) {
        _ if facts.request.estimator == EstimatorChoice::FixedPoint => {
            (Estimator::FixedPoint, fixed_point.verdict.clone())
        }
        (Some(markov), Some(doubly_robust))
            if rank(&doubly_robust, 1.0 + WIDTH_ROUNDING) < rank(&markov, 1.0) =>
        {
            (doubly_robust.estimator, doubly_robust.verdict)
        }
        (Some(contender), _) | (None, Some(contender)) => (contender.estimator, contender.verdict),
        (None, None) if facts.sample.has_action_features => (
            Estimator::FixedPoint,
            data_verdict.and(&Verdict::refuse(Reason::UncheckedFixedPoint)),
        ),
        (None, None) => (
            Estimator::DoublyRobust,
            data_verdict.and(&Verdict::refuse(Reason::MissingProbabilities)),
        ),
    };
    // With no value from either, the user needs to know why the estimator that they asked for gave none.
    if verdict.value_failure.is_some() && markov_failure.is_some() {
        verdict.value_failure = markov_failure.take();
    }
    PolicyDecision {
        estimator,
        verdict,
        fixed_point: fixed_point.verdict,
        data_failure: data_verdict.value_failure,
        is_covered,
        markov_failure,
    }
}

/// Runs the checks in order: the log's, then each policy's, then those of the Markov assumption, of which one failure
/// holds for every policy.
pub fn decide(facts: &Facts) -> Decision {
    let mut checks = Vec::new();
    let order_verdict = record(check_order(facts), &mut checks);
    let log_verdict = order_verdict.and(&record(check_sample(facts), &mut checks));
    let contenders: Vec<_> = facts
        .policies
        .iter()
        .map(|policy| check_policy(facts, policy, &log_verdict, &mut checks))
        .collect();
    let mut assumption = Verdict::default();
    for (policy, contenders) in facts.policies.iter().zip(&contenders) {
        assumption = assumption.and(&check_assumption(policy, contenders, &mut checks));
    }
    let policies: Vec<_> = contenders
        .into_iter()
        .map(|contenders| choose_estimate(facts, contenders, &assumption))
        .collect();
    Decision {
        checks,
        warnings: list_warnings(facts, &policies, log_verdict.has_passed()),
        policies,
        is_ordered: order_verdict.has_passed(),
    }
}
