//! From each policy's results to the [`Fit`].

use crate::error::Error;
use crate::evaluate::{LogResults, evaluate_policies};
use crate::inference::{Evaluation, list_coverage_warnings};
use crate::online::run_learner;
use crate::reason::{Reason, Warning};
use crate::result::{
    Conclusion, Diagnostics, Estimate, Estimator, Fit, RankedPolicy, Units, WeightProfile,
};
use crate::select::{
    Selection, contradicts_doubly_robust, get_evaluation, get_main_solution, select_estimates,
};
use crate::transitions::{Log, PolicyId, StateKind};

struct Reporter<'a> {
    log: &'a Log<'a>,
    results: &'a LogResults,
}

impl Reporter<'_> {
    fn summarise(&self, evaluation: &Result<&Evaluation, Reason>) -> Estimate {
        let summarise = |evaluation: &Evaluation| {
            evaluation.summarise(self.log.options.confidence, &self.results.rules)
        };
        evaluation
            .clone()
            .map_or_else(Estimate::without_value, summarise)
    }

    /// The intervals of `comparison_count` such differences all hold together at the options' level.
    fn summarise_difference(
        &self,
        first: &Selection<'_>,
        second: &Selection<'_>,
        comparison_count: usize,
    ) -> Estimate {
        let confidence = match (self.log.options.confidence, comparison_count) {
            (confidence, 1) => confidence,
            (confidence, _) => 1.0 - (1.0 - confidence) / comparison_count as f64,
        };
        match (&first.evaluation, &second.evaluation) {
            (Ok(first), Ok(second)) => {
                first.summarise_difference(second, confidence, &self.results.rules)
            }
            _ => Estimate::without_value(Reason::MissingOperand),
        }
    }

    fn compare_with_behaviour(&self, [target, behaviour]: &[Selection<'_>; 2]) -> Conclusion {
        Conclusion::from_difference(&self.summarise_difference(
            target,
            behaviour,
            self.log.options.get_candidates().len().max(1),
        ))
    }

    /// Best first, and those without a value last.
    fn rank_candidates(&self, selections: &[[Selection<'_>; 2]]) -> Vec<RankedPolicy> {
        let names = self
            .log
            .options
            .get_candidates()
            .iter()
            .map(|candidate| candidate.get_name().to_owned());
        let mut ranked: Vec<_> = names
            .zip(selections)
            .map(|(name, pair)| (name, self.summarise(&pair[0].evaluation), pair))
            .collect();
        let get_value = |estimate: &Estimate| estimate.value.unwrap_or(f64::NEG_INFINITY);
        ranked.sort_by(|a, b| get_value(&b.1).total_cmp(&get_value(&a.1)));
        // Any candidate could have come first, so every pair counts as a comparison.
        let (best, pair_count) = (&ranked[0].2[0], ranked.len() * (ranked.len() - 1) / 2);
        let rank_candidate = |(name, estimate, pair): (String, Estimate, &[Selection<'_>; 2])| {
            let difference_from_best = self.summarise_difference(&pair[0], best, pair_count);
            RankedPolicy {
                name,
                estimate,
                estimator: pair[0].estimator,
                difference: self.summarise_difference(&pair[0], &pair[1], 1),
                conclusion: self.compare_with_behaviour(pair),
                conclusion_against_best: Conclusion::from_difference(&difference_from_best),
                difference_from_best,
            }
        };
        ranked.into_iter().map(rank_candidate).collect()
    }

    fn summarise_fixed_point(&self, policy: PolicyId) -> Estimate {
        self.summarise(
            &self
                .log
                .order
                .clone()
                .and_then(|()| get_evaluation(&self.results.get_policy(policy).fixed_point)),
        )
    }

    /// Signs that the features approximate the values poorly.
    fn list_fixed_point_warnings(&self) -> Vec<Warning> {
        let (mut warnings, [low, high]) =
            (Vec::new(), self.log.get_value_range(None).get_bounds(0));
        if self.log.kind != StateKind::Features {
            return warnings;
        }
        let behaviour = self.results.get_policy(PolicyId::Behaviour);
        if let (Ok(fixed_point), Some(reference), None) = (
            get_evaluation(&behaviour.fixed_point),
            &behaviour.doubly_robust,
            self.log.options.horizon,
        ) && self
            .summarise_fixed_point(PolicyId::Behaviour)
            .value
            .is_some()
            && contradicts_doubly_robust(fixed_point, behaviour)
        {
            warnings.push(Warning::FixedPointContradictsReturn {
                fixed_point: fixed_point.value,
                value: reference.evaluation.value,
            });
        }
        let rounding = 1e-9 * low.abs().max(high.abs());
        for (policy, id) in [
            ("target", PolicyId::Target(0)),
            ("behaviour", PolicyId::Behaviour),
        ] {
            let outlier = self
                .summarise_fixed_point(id)
                .value
                .filter(|&value| value < low - rounding || value > high + rounding);
            warnings.extend(outlier.map(|fixed_point| Warning::FixedPointOutOfRange {
                policy,
                fixed_point,
                low,
                high,
            }));
        }
        warnings
    }

    fn list_warnings(&self, selections: &[[Selection<'_>; 2]], target: &Estimate) -> Vec<Warning> {
        let mut warnings = self.log.warnings.clone();
        for (index, [target, _]) in selections.iter().enumerate() {
            for warning in list_coverage_warnings(self.log, index).chain(target.warning.clone()) {
                warnings.extend((!warnings.contains(&warning)).then_some(warning));
            }
        }
        let range = self.log.get_value_range(None);
        if range.given_bounds.is_none()
            && range.is_endless
            && range.reward_bounds[0] == range.reward_bounds[1]
            && target.value.is_some()
        {
            warnings.push(Warning::ConstantReward {
                reward: range.reward_bounds[0],
            });
        }
        warnings.extend(self.list_fixed_point_warnings());
        warnings
    }

    fn describe_log(&self, warnings: Vec<Warning>) -> (Diagnostics, WeightProfile) {
        let (episodes, results) = (
            &self.log.episodes,
            self.results.get_policy(PolicyId::Target(0)),
        );
        let (ratios, solved) = (
            self.log.statistics.ratios.first(),
            get_main_solution(results).as_ref().ok(),
        );
        let decay = results
            .doubly_robust
            .as_ref()
            .map(|result| result.decay.clone())
            .unwrap_or_default();
        let used_count = episodes.row_count - results.totals.dropped_count;
        let diagnostics = Diagnostics {
            rows: used_count,
            rows_dropped: results.totals.dropped_count,
            episodes: episodes.start_count.max(1),
            truncated_episodes: episodes.truncated_episode_count,
            gaps: episodes.break_count,
            is_order_checked: self.log.is_order_checked,
            cut_step: decay.cut_step.map(|step| step as u64),
            rho_max: ratios.map(|ratios| ratios.bounds[1]),
            rho_mean: ratios.map(|ratios| ratios.compute_mean()),
            effective_sample_size: ratios.map(|ratios| ratios.compute_effective_sample_size()),
            rank: solved.and_then(|solved| solved.rank),
            residual: solved
                .and_then(|solved| Some(solved.residual? / used_count as f64))
                .filter(|residual| residual.is_finite()),
            uncovered: solved
                .and_then(|solved| solved.uncovered.clone())
                .filter(|_| self.log.order.is_ok()),
            ignored_columns: self.log.ignored_columns.clone(),
            warnings,
        };
        let profile = WeightProfile {
            effective_sample_sizes: decay.effective_sample_sizes,
            min_effective_sample_size: decay.min_effective_sample_size,
            ratio_bins: ratios.map(|ratios| ratios.list_bins()).unwrap_or_default(),
        };
        (diagnostics, profile)
    }
}

/// The features' names in the order of the output, and each one's index: labels sorted, and columns as they are.
fn order_features(log: &Log<'_>) -> (Vec<String>, Vec<usize>) {
    if log.kind == StateKind::Features {
        return (
            log.features.names.clone(),
            (0..log.get_dimension()).collect(),
        );
    }
    let indices = log.states.list_sorted_indices();
    (
        indices
            .iter()
            .map(|&index| log.states.get_label(index as u32).to_string())
            .collect(),
        indices,
    )
}

pub fn build_fit(log: &Log<'_>) -> Result<Fit, Error> {
    let (options, results) = (log.options, evaluate_policies(log)?);
    let reporter = Reporter {
        log,
        results: &results,
    };
    let selections: Vec<_> = (0..options.get_candidates().len().max(1))
        .map(|target| select_estimates(log, &results, target))
        .collect();
    let ([target, behaviour], (features, feature_order)) = (&selections[0], order_features(log));
    let estimate = reporter.summarise(&target.evaluation);
    let (diagnostics, weight_profile) =
        reporter.describe_log(reporter.list_warnings(&selections, &estimate));
    // The values of labels are the policy's only if its actions are covered.
    let is_uncovered = matches!(
        estimate.reason,
        Some(
            Reason::LowMeanRatio { .. }
                | Reason::HighMeanRatio { .. }
                | Reason::UnsupportedActions { .. }
        )
    );
    let solved = get_main_solution(results.get_policy(PolicyId::Target(0)))
        .as_ref()
        .ok()
        .filter(|_| log.kind == StateKind::Features || !is_uncovered);
    let list_weights = |theta: &[f64]| {
        feature_order
            .iter()
            .map(|&index| theta[index].is_finite().then_some(theta[index]))
            .collect()
    };
    let mut fit = Fit {
        target: estimate,
        estimator: target.estimator,
        behaviour: reporter.summarise(&behaviour.evaluation),
        difference: reporter.summarise_difference(target, behaviour, 1),
        conclusion: reporter.compare_with_behaviour(&selections[0]),
        policies: if selections.len() > 1 {
            reporter.rank_candidates(&selections)
        } else {
            Vec::new()
        },
        fixed_point: reporter.summarise_fixed_point(PolicyId::Target(0)),
        behaviour_fixed_point: reporter.summarise_fixed_point(PolicyId::Behaviour),
        mean_return: log.order.is_ok().then_some(results.mean_return),
        gamma: options.gamma,
        horizon: options.horizon,
        value_range: Some(log.get_value_range(options.horizon).get_bounds(0))
            .filter(|[low, high]| (high - low).is_finite()),
        value_of: match log.get_units() {
            _ if log.is_stateless_bandit() => "the mean over all rows",
            Units::Episodes => "the mean over the episodes' first states",
            Units::Blocks | Units::Rows => "the mean over all states of the one trajectory",
        },
        confidence: options.confidence,
        units: log.get_units(),
        covers: match target.estimator {
            Estimator::FixedPoint => {
                "the value at these features' fixed point as the log grows, not their approximation error"
            }
            _ => "the policy's expected discounted return",
        },
        is_labelled: log.kind == StateKind::Labels,
        features,
        theta: solved.map(|solved| list_weights(&solved.theta)),
        basis_columns: log.features.list_basis_columns(),
        diagnostics,
        weight_profile,
    };
    if let Some(online) = &options.online {
        let start = results
            .get_policy(PolicyId::Target(0))
            .totals
            .compute_mean_start();
        let outcome = run_learner(log, online, &fit.features, &feature_order, &start)?;
        // A check on the log stands above the prediction, but a failure of the log's own equations does not.
        if !is_uncovered && log.order.is_ok() || outcome.prediction.value.is_none() {
            fit.target = outcome.prediction;
        }
        (fit.estimator, fit.conclusion, fit.theta) =
            (Estimator::Online, Conclusion::Unknown, outcome.theta);
        [fit.behaviour, fit.difference] =
            [(); 2].map(|()| Estimate::without_value(Reason::NotEstimatedOnline));
        fit.diagnostics.warnings.extend(outcome.warning);
    }
    Ok(fit)
}
