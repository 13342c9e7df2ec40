//! Which estimator gives each policy's value.

use crate::evaluate::{LogResults, PolicyResults};
use crate::inference::{Evaluation, Solved, check_action_coverage};
use crate::options::EstimatorChoice;
use crate::reason::{Reason, Warning};
use crate::result::Estimator;
use crate::transitions::{Log, PolicyId, StateKind};

/// The level of the intervals by which one estimate contradicts another.
const CONTRADICTION_CONFIDENCE: f64 = 0.999;

/// The estimate that stands for one policy.
pub struct Selection<'a> {
    pub estimator: Estimator,
    pub evaluation: Result<&'a Evaluation, Reason>,
    /// Why labels did not get the tabular estimate.
    pub warning: Option<Warning>,
}

pub fn get_evaluation(solved: &Result<Solved, Reason>) -> Result<&Evaluation, Reason> {
    solved
        .as_ref()
        .map(|solved| &solved.evaluation)
        .map_err(Clone::clone)
}

/// The solution that the weights and the diagnostics describe: over the horizon if there is one for labels.
pub fn get_main_solution(results: &PolicyResults) -> &Result<Solved, Reason> {
    results.horizon.as_ref().unwrap_or(&results.fixed_point)
}

/// Whether `evaluation`, tail included, lies outside the doubly robust interval of the same policy.
pub fn contradicts_doubly_robust(evaluation: &Evaluation, results: &PolicyResults) -> bool {
    let reference = results
        .doubly_robust
        .as_ref()
        .map(|result| &result.evaluation);
    reference
        .filter(|reference| reference.interval_check.is_ok())
        .is_some_and(|reference| {
            let (tail, [low, high]) = (
                evaluation.tail.unwrap_or_default(),
                reference.compute_bounds(CONTRADICTION_CONFIDENCE),
            );
            let rounding = 1e-8 * reference.magnitude.max(evaluation.value.abs());
            evaluation.value + tail.above + rounding < low
                || high < evaluation.value - tail.below - rounding
        })
}

/// Whether a policy's tabular value shows that the labels are not Markov states.
fn has_coarse_labels(results: &PolicyResults) -> bool {
    let (Ok(tabular), Some(reference)) = (
        get_evaluation(get_main_solution(results)),
        &results.doubly_robust,
    ) else {
        return false;
    };
    if tabular.interval_check.is_err() {
        return false;
    }
    // A large tail hides a contradiction from the interval. But for Markov labels v̂ is right in the tail too, so the
    // two estimates can differ only by their sampling errors and v̂'s.
    let (reference, tail) = (&reference.evaluation, tabular.tail.unwrap_or_default());
    let margins: f64 = [tabular, reference]
        .iter()
        .map(|evaluation| {
            evaluation
                .compute_sampling_error(CONTRADICTION_CONFIDENCE)
                .1
        })
        .sum();
    let baseline_error = reference.tail.map_or(0.0, |tail| tail.share) * results.fold_difference;
    let tolerance = margins
        + baseline_error
        + tail.below
        + tail.above
        + 1e-8 * reference.magnitude.max(tabular.value.abs());
    contradicts_doubly_robust(tabular, results)
        || results.horizon.is_none() && (tabular.value - reference.value).abs() > tolerance
}

fn select_for_labels(results: &PolicyResults, are_labels_coarse: bool) -> Selection<'_> {
    let tabular = get_evaluation(get_main_solution(results));
    let Some(doubly_robust) = results
        .doubly_robust
        .as_ref()
        .map(|result| &result.evaluation)
    else {
        let evaluation = match tabular {
            _ if are_labels_coarse => Err(Reason::CoarseLabels),
            Ok(tabular)
                if tabular.interval_check == Err(Reason::HighLeverage)
                    && tabular.value_check.is_ok() =>
            {
                Err(Reason::HighLeverage)
            }
            tabular => tabular,
        };
        return Selection {
            estimator: Estimator::Tabular,
            evaluation,
            warning: None,
        };
    };
    // Within a label that has few rows the ratios cancel, which pulls a target's value towards the behaviour policy's.
    let are_labels_sparse = tabular
        .as_ref()
        .is_ok_and(|tabular| tabular.interval_check == Err(Reason::HighLeverage));
    let is_biased = are_labels_sparse && results.totals.policy != PolicyId::Behaviour;
    let has_value = tabular
        .as_ref()
        .is_ok_and(|tabular| tabular.value_check.is_ok());
    if are_labels_coarse
        || is_biased
        || (are_labels_sparse || !has_value) && doubly_robust.is_supported()
    {
        let warning = if are_labels_coarse {
            Some(Warning::CoarseLabels)
        } else {
            tabular.is_ok().then_some(Warning::SparseLabels)
        };
        return Selection {
            estimator: Estimator::DoublyRobust,
            evaluation: Ok(doubly_robust),
            warning,
        };
    }
    Selection {
        estimator: Estimator::Tabular,
        evaluation: tabular,
        warning: None,
    }
}

/// Refuses an estimate that the log's rewards, or the range that the user gave, cannot stand behind.
fn check_rewards(
    log: &Log<'_>,
    results: &PolicyResults,
    selection: &Selection<'_>,
) -> Result<(), Reason> {
    let Some(evaluation) = selection
        .evaluation
        .as_ref()
        .ok()
        .filter(|_| selection.estimator != Estimator::FixedPoint)
    else {
        return Ok(());
    };
    let [low, high] = evaluation.compute_bounds(CONTRADICTION_CONFIDENCE);
    let has_no_reward = log.statistics.reward_bounds == [0.0; 2]
        && log.episodes.has_termination
        && log.options.gamma > 0.0;
    match log.options.value_range {
        Some([min, max])
            if evaluation.interval_check.is_ok()
                && (high < min - 1e-9 * min.abs() || low > max + 1e-9 * max.abs()) =>
        {
            Err(Reason::ContradictedRange {
                value: evaluation.value,
            })
        }
        None if has_no_reward && results.totals.policy != PolicyId::Behaviour => {
            Err(Reason::NoReward)
        }
        _ => Ok(()),
    }
}

/// The estimates of the target policy with this index, and of the behaviour policy to compare it with.
pub fn select_estimates<'a>(
    log: &Log<'_>,
    results: &'a LogResults,
    target: usize,
) -> [Selection<'a>; 2] {
    let coverage = check_action_coverage(log, target);
    let policies =
        [PolicyId::Target(target), PolicyId::Behaviour].map(|policy| results.get_policy(policy));
    let is_tabular =
        log.kind == StateKind::Labels && log.options.estimator == EstimatorChoice::Auto;
    let checked_policies = &policies[usize::from(coverage.is_err())..];
    let are_labels_coarse = is_tabular
        && log.order.is_ok()
        && checked_policies
            .iter()
            .any(|results| has_coarse_labels(results));
    let mut selections = policies.map(|results| {
        let (estimator, evaluation) = match (log.options.estimator, &results.doubly_robust) {
            _ if is_tabular => return select_for_labels(results, are_labels_coarse),
            (EstimatorChoice::FixedPoint, _) => {
                (Estimator::FixedPoint, get_evaluation(&results.fixed_point))
            }
            // A bandit's self-normalised mean is the fixed point of one constant, and has no approximation error.
            _ if log.is_stateless_bandit() => (
                Estimator::DoublyRobust,
                get_evaluation(&results.fixed_point),
            ),
            (_, Some(result)) => (Estimator::DoublyRobust, Ok(&result.evaluation)),
            (_, None) => (Estimator::FixedPoint, Err(Reason::UncheckedFixedPoint)),
        };
        Selection {
            estimator,
            evaluation,
            warning: None,
        }
    });
    let checks = [log.order.clone().and(coverage), log.order.clone()];
    for ((selection, check), results) in selections.iter_mut().zip(checks).zip(policies) {
        if let Err(reason) = check.and_then(|()| check_rewards(log, results, selection)) {
            (selection.evaluation, selection.warning) = (Err(reason), None);
        }
    }
    selections
}
