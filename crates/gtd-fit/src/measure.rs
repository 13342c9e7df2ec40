//! From a log and its estimates to the [`Facts`] that are decided on.

use crate::evaluate::{LogResults, PolicyResults, allows_markov_estimate, uses_markov_estimate};
use crate::facts::{
    EstimateFacts, Facts, MarkovFacts, OrderFacts, PolicyFacts, RatioFacts, Request, SampleFacts,
    SolverFacts,
};
use crate::fitted::FittedEstimate;
use crate::inference::{Evaluation, PolicySolution, fit_pareto_tail};
use crate::range::{Interval, Margins};
use crate::reason::Reason;
use crate::result::Estimator;
use crate::thresholds::{MEAN_RATIO_ROUNDING, MEAN_RATIO_STANDARD_ERRORS};
use crate::transitions::{Log, PolicyId, StateKind};

/// The expected sum of the discounts of an episode's steps. A tail is taken to be as long as the longest episode.
fn estimate_discounted_length(log: &Log<'_>, results: &PolicyResults) -> f64 {
    let Some(result) = &results.doubly_robust else {
        return 1.0;
    };
    let tail_share = result.evaluation.get_tail_share();
    let effective_horizon = log
        .get_value_range(log.get_horizon())
        .sum_remaining_discounts(0);
    let tail_length = effective_horizon.min(log.episodes.max_length as f64);
    (result.discounted_length + tail_share * tail_length).max(1.0)
}

fn measure_ratios(log: &Log<'_>, target: usize, results: &PolicyResults) -> Option<RatioFacts> {
    let ratios = log.statistics.ratios.get(target)?;
    let mean = ratios.compute_mean();
    let standard_error = ratios.compute_standard_error();
    let missing =
        log.actions
            .find_missing_actions(target, log.states.get_count(), ratios.bounds.high);
    let is_mean_low =
        1.0 - mean > MEAN_RATIO_ROUNDING.max(MEAN_RATIO_STANDARD_ERRORS * standard_error);
    let missing_probability =
        missing
            .mean_probability
            .max(if is_mean_low { 1.0 - mean } else { 0.0 });
    let forgone_probability = log.statistics.find_forgone_probability(target);
    let impossible_state = missing.impossible_state.filter(|_| log.has_state_labels);
    let tail = fit_pareto_tail(ratios.largest_ratios.clone(), ratios.row_count);
    Some(RatioFacts {
        row_count: ratios.row_count,
        mean,
        standard_error,
        is_constant: ratios.bounds.low == ratios.bounds.high,
        effective_sample_size: ratios.compute_effective_sample_size(),
        impossible_probability: missing.max_impossible_probability.max(forgone_probability),
        impossible_state: impossible_state
            .filter(|_| {
                missing.max_impossible_probability + MEAN_RATIO_ROUNDING >= forgone_probability
            })
            .map(|state| log.states.get_label(state).to_string()),
        missing_share: 1.0
            - (1.0 - missing_probability).powf(estimate_discounted_length(log, results)),
        tail_shape: tail.as_ref().map_or(0.0, |tail| tail.shape),
        tail_spread: tail.map_or(0.0, |tail| tail.spread),
    })
}

/// Widens a policy's evaluations by what its rows do not show: its missing actions, larger weights, and any termination.
fn allow_for_unseen_events(
    log: &Log<'_>,
    results: &mut PolicyResults,
    ratios: Option<&RatioFacts>,
) {
    let effective_row_count = ratios
        .map_or(log.count_rows(), |ratios| ratios.effective_sample_size)
        .max(1.0);
    let has_unseen_termination = log.can_terminate() && !log.episodes.has_termination;
    let widen = |evaluation: &mut Evaluation, horizon: Option<u64>, is_model: bool| {
        let range = log.get_value_range(horizon);
        let value = evaluation.get_value();
        evaluation.add_missing_share(
            ratios.map_or(0.0, |ratios| ratios.missing_share),
            range.get_bounds(0),
        );
        if ratios.is_some_and(|ratios| ratios.tail_shape > 0.0) {
            evaluation.allow_for_heavy_tail(log);
        }
        // A value of exactly 0 has no such error, but only a model or a stated range shows that it has no other.
        if has_unseen_termination && (value != 0.0 || is_model || range.stated_bounds.is_some()) {
            // Had one row terminated, each step before the tail would lose its share of the value.
            let share = (range.sum_remaining_discounts(0) / effective_row_count).min(1.0)
                * (1.0 - evaluation.get_tail_share());
            evaluation.add_unseen_outcome(
                Margins {
                    below: value.max(0.0),
                    above: (-value).max(0.0),
                }
                .scale(share),
            );
        }
    };
    if let Some(result) = &mut results.doubly_robust {
        widen(&mut result.evaluation, log.get_horizon(), false);
    }
    if let Ok(solution) = &mut results.fixed_point {
        widen(&mut solution.evaluation, None, true);
    }
    if let Some(Ok(estimate)) = &mut results.fitted {
        widen(&mut estimate.evaluation, log.get_horizon(), true);
    }
    if let Some(Ok(solution)) = &mut results.horizon {
        widen(&mut solution.evaluation, log.get_horizon(), true);
    }
}

fn measure_policy(
    log: &Log<'_>,
    name: &str,
    results: &PolicyResults,
    ratios: Option<RatioFacts>,
) -> PolicyFacts {
    let measure_evaluation = |estimator, evaluation: &Evaluation| EstimateFacts {
        estimator,
        uncertainty: evaluation.get_uncertainty(),
        tail: evaluation
            .tail
            .as_ref()
            .map(|(tail, cause)| (tail.share.min(1.0), cause.clone())),
        effect_shape: evaluation.effect_shape,
        leverage: None,
        solver: None,
        markov: None,
    };
    let measure_solution = |estimator, solution: &Result<PolicySolution, Reason>| {
        let solution = solution.as_ref().map_err(Clone::clone)?;
        Ok(EstimateFacts {
            leverage: Some(solution.leverage),
            solver: Some(solution.solver_facts.clone()),
            markov: results.markov_facts,
            ..measure_evaluation(estimator, &solution.evaluation)
        })
    };
    let measure_fitted = |estimate: &Result<FittedEstimate, Reason>| {
        let estimate = estimate.as_ref().map_err(Clone::clone)?;
        // A behaviour policy that changes would fail the checks in Markov states too, and a bandit's rows have no history.
        let is_tested = log.is_target(results.totals.policy) && !log.is_bandit();
        Ok(EstimateFacts {
            solver: Some(SolverFacts::Fitted {
                imbalance: estimate.facts.imbalance,
            }),
            markov: is_tested.then_some(MarkovFacts::Fitted(estimate.facts)),
            ..measure_evaluation(Estimator::Fitted, &estimate.evaluation)
        })
    };
    let is_tabular = uses_markov_estimate(log) && log.kind == StateKind::Labels;
    let tabular =
        is_tabular.then(|| measure_solution(Estimator::Tabular, results.get_main_solution()));
    let doubly_robust = results.doubly_robust.as_ref();
    PolicyFacts {
        name: name.into(),
        is_on_policy: results.totals.policy == PolicyId::Behaviour,
        doubly_robust: doubly_robust
            .map(|result| measure_evaluation(Estimator::DoublyRobust, &result.evaluation)),
        markov: tabular.or(results.fitted.as_ref().map(measure_fitted)),
        fixed_point: measure_solution(Estimator::FixedPoint, &results.fixed_point),
        fixed_point_range: log.get_value_range(None).get_bounds(0),
        ratios,
    }
}

fn measure_order(log: &Log<'_>) -> OrderFacts {
    let episodes = &log.episodes;
    OrderFacts {
        row_count: episodes.row_count,
        start_count: episodes.start_count,
        is_one_trajectory: episodes.is_one_trajectory(),
        break_count: episodes.break_count,
        first_break: episodes.first_break,
        unmarked_break_count: episodes.unmarked_break_count,
        truncated_break_count: episodes.truncated_break_count,
        repeated_length_count: episodes.repeated_length_count,
        has_reversed_flags: !log.is_order_checked
            && episodes.starts_with_end
            && episodes.count_ends(0) == 1,
        single_row_episode_count: episodes.single_row_episode_count,
        has_inferred_episodes: log.has_inferred_episodes,
    }
}

/// Also completes the evaluations in `results` with what only the ratios' facts show.
pub fn measure_facts(log: &Log<'_>, results: &mut LogResults) -> Facts {
    let options = log.options;
    let measure_target =
        |target| measure_ratios(log, target, results.get_policy(PolicyId::Target(target)));
    let ratios: Vec<_> = log.list_targets().map(measure_target).collect();
    for results in &mut results.policies {
        let ratios = if let PolicyId::Target(target) = results.totals.policy {
            ratios[target].as_ref()
        } else {
            None
        };
        allow_for_unseen_events(log, results, ratios);
    }
    let mut policies = Vec::new();
    for (target, ratios) in ratios.into_iter().enumerate() {
        let name = options
            .get_candidates()
            .get(target)
            .map_or("target", |candidate| candidate.get_name());
        policies.push(measure_policy(
            log,
            name,
            results.get_policy(PolicyId::Target(target)),
            ratios,
        ));
    }
    policies.push(measure_policy(
        log,
        "behaviour",
        results.get_policy(PolicyId::Behaviour),
        None,
    ));
    Facts {
        request: Request {
            estimator: options.estimator,
            confidence: options.confidence,
            has_horizon: log.get_horizon().is_some(),
            assumes_markov: options.markov,
            allows_markov: allows_markov_estimate(log),
            stated_range: log.get_value_range(None).stated_bounds,
        },
        order: measure_order(log),
        sample: SampleFacts {
            units: log.units,
            unit_count: log.unit_count,
            effective_cluster_count: log.effective_cluster_count,
            effective_horizon: log
                .get_value_range(log.get_horizon())
                .sum_remaining_discounts(0),
            has_no_reward: !log.is_bandit() && log.statistics.reward_bounds == Interval::ZERO,
            has_termination: log.episodes.has_termination,
            has_features: log.kind == StateKind::Features,
            has_action_features: log.has_action_features,
        },
        policies,
    }
}
