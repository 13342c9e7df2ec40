//! From the estimates and the decision to the [`Fit`].

use crate::decision::{Decision, Verdict, decide};
use crate::error::Error;
use crate::evaluate::{LogResults, PolicyResults, evaluate_policies};
use crate::facts::Facts;
use crate::fitted::FittedEstimate;
use crate::inference::Evaluation;
use crate::measure::measure_facts;
use crate::online::run_learner;
use crate::options::{Candidate, Online, Ratios};
use crate::reason::{Reason, Warning};
use crate::result::{
    Conclusion, Diagnostics, Estimate, Estimator, Fit, FittedDetails, RankedPolicy, Units,
    WeightProfile,
};
use crate::transitions::{Log, PolicyId, StateKind};
use crate::uncertainty::Uncertainty;

/// One estimate of one policy's value, and what is withheld of it.
#[derive(Clone, Copy)]
struct Selection<'a> {
    estimator: Estimator,
    evaluation: Option<&'a Evaluation>,
    verdict: &'a Verdict,
}

fn summarise(uncertainty: Option<Uncertainty>, verdict: &Verdict, confidence: f64) -> Estimate {
    let value = uncertainty
        .filter(|_| verdict.value_failure.is_none())
        .map(|uncertainty| uncertainty.clamp(uncertainty.value));
    let uncertainty = uncertainty.filter(|_| verdict.interval_failure.is_none());
    let interval = uncertainty.and_then(|uncertainty| {
        uncertainty
            .compute_clamped_interval(confidence)
            .to_finite_array()
    });
    Estimate {
        value,
        interval,
        standard_error: uncertainty
            .filter(|_| value.is_some() && interval.is_some())
            .map(|known| known.standard_error),
        tail_share: None,
        reason: verdict
            .value_failure
            .clone()
            .or_else(|| verdict.interval_failure.clone()),
    }
}

/// A difference of two policies' values.
struct Difference {
    uncertainty: Option<Uncertainty>,
    verdict: Verdict,
    /// Fixed points can be in another order than the policies' values.
    is_of_fixed_points: bool,
}

impl Difference {
    /// The intervals of `comparison_count` such differences all hold together at the level `confidence`.
    fn summarise(&self, confidence: f64, comparison_count: usize) -> Estimate {
        let corrected = 1.0 - (1.0 - confidence) / comparison_count as f64;
        summarise(
            self.uncertainty,
            &self.verdict,
            if comparison_count == 1 {
                confidence
            } else {
                corrected
            },
        )
    }

    fn conclude(&self, confidence: f64, comparison_count: usize) -> Conclusion {
        match self.is_of_fixed_points {
            true => Conclusion::Unknown,
            false => Conclusion::from_difference(&self.summarise(confidence, comparison_count)),
        }
    }
}

struct Reporter<'a> {
    log: &'a Log<'a>,
    results: &'a LogResults,
    facts: &'a Facts,
    decision: &'a Decision,
}

impl<'a> Reporter<'a> {
    /// The behaviour policy's index follows the targets'.
    fn count_targets(&self) -> usize {
        self.decision.policies.len() - 1
    }

    fn get_results(&self, index: usize) -> &'a PolicyResults {
        self.results.get_policy(if index < self.count_targets() {
            PolicyId::Target(index)
        } else {
            PolicyId::Behaviour
        })
    }

    fn get_fitted(&self, index: usize) -> Option<&'a FittedEstimate> {
        self.get_results(index).fitted.as_ref()?.as_ref().ok()
    }

    fn describe_fitted(&self, index: usize) -> Option<FittedDetails> {
        let estimate = self.get_fitted(index)?;
        let uncertainty = estimate.evaluation.get_uncertainty();
        let sampling = uncertainty.compute_sampling_margins(self.log.options.confidence);
        let allowance = uncertainty.scale_allowance(self.log.options.confidence);
        let details = FittedDetails {
            bases: estimate.bases.clone(),
            sampling_margins: [sampling.below, sampling.above],
            allowances: [allowance.below, allowance.above],
            allowance_terms: estimate.evaluation.approximation.as_ref()?.list_terms(),
        };
        (sampling.below + sampling.above + allowance.below + allowance.above)
            .is_finite()
            .then_some(details)
    }

    fn select(&self, index: usize, estimator: Estimator, verdict: &'a Verdict) -> Selection<'a> {
        let results = self.get_results(index);
        let evaluation = match estimator {
            Estimator::DoublyRobust => results
                .doubly_robust
                .as_ref()
                .map(|result| &result.evaluation),
            Estimator::Fitted => self.get_fitted(index).map(|estimate| &estimate.evaluation),
            Estimator::Tabular => results
                .get_main_solution()
                .as_ref()
                .ok()
                .map(|solution| &solution.evaluation),
            Estimator::FixedPoint | Estimator::Online => results
                .fixed_point
                .as_ref()
                .ok()
                .map(|solution| &solution.evaluation),
        };
        let is_meaningful =
            self.decision.policies[index].data_failure.is_none() || verdict.value_failure.is_none();
        Selection {
            estimator,
            evaluation: evaluation.filter(|_| is_meaningful),
            verdict,
        }
    }

    fn select_estimate(&self, index: usize) -> Selection<'a> {
        let decision = &self.decision.policies[index];
        self.select(index, decision.estimator, &decision.verdict)
    }

    fn summarise(&self, selection: Selection<'_>) -> Estimate {
        let uncertainty = selection.evaluation.map(Evaluation::get_uncertainty);
        let tail = selection
            .evaluation
            .and_then(|evaluation| evaluation.tail.as_ref());
        Estimate {
            tail_share: tail
                .map(|(tail, _)| tail.share)
                .filter(|share| share.is_finite())
                .map(|share| share.min(1.0)),
            ..summarise(uncertainty, selection.verdict, self.log.options.confidence)
        }
    }

    fn summarise_fixed_point(&self, index: usize) -> Estimate {
        self.summarise(self.select(
            index,
            Estimator::FixedPoint,
            &self.decision.policies[index].fixed_point,
        ))
    }

    fn subtract(&self, first: Selection<'_>, second: Selection<'_>) -> Difference {
        let mut verdict = first.verdict.and(second.verdict);
        verdict.value_failure = verdict.value_failure.map(|_| Reason::MissingOperand);
        Difference {
            uncertainty: first
                .evaluation
                .zip(second.evaluation)
                .map(|(first, second)| first.subtract(second, self.log)),
            verdict,
            is_of_fixed_points: first.estimator == Estimator::FixedPoint,
        }
    }

    /// Best first, and those without a value last.
    fn rank_candidates(&self) -> Vec<RankedPolicy> {
        let confidence = self.log.options.confidence;
        let count = self.count_targets();
        let behaviour = self.select_estimate(count);
        let mut ranked: Vec<_> = (0..count)
            .map(|index| (index, self.summarise(self.select_estimate(index))))
            .collect();
        let get_value = |estimate: &Estimate| estimate.value.unwrap_or(f64::NEG_INFINITY);
        ranked.sort_by(|a, b| get_value(&b.1).total_cmp(&get_value(&a.1)));
        let best = self.select_estimate(ranked[0].0);
        // Any candidate could have come first, so every pair counts as a comparison.
        let pair_count = count * (count - 1) / 2;
        let rank_candidate = |(index, estimate): (usize, Estimate)| {
            let selection = self.select_estimate(index);
            let from_behaviour = self.subtract(selection, behaviour);
            let from_best = self.subtract(selection, best);
            RankedPolicy {
                name: self.facts.policies[index].name.clone(),
                estimate,
                estimator: selection.estimator,
                fitted: self.describe_fitted(index),
                difference: from_behaviour.summarise(confidence, 1),
                conclusion: from_behaviour.conclude(confidence, count),
                difference_from_best: from_best.summarise(confidence, pair_count),
                conclusion_against_best: from_best.conclude(confidence, pair_count),
            }
        };
        ranked.into_iter().map(rank_candidate).collect()
    }

    /// What the estimates take on trust.
    fn list_assumptions(&self) -> Vec<String> {
        let options = self.log.options;
        let is_on_policy = matches!(options.ratios, Ratios::OnPolicy);
        let selections = || (0..=self.count_targets()).map(|index| self.select_estimate(index));
        let is_fitted = selections().any(|selection| selection.estimator == Estimator::Fitted);
        let uses_markov = self.log.has_inferred_episodes
            || is_fitted
            || selections().any(|selection| selection.estimator == Estimator::Tabular);
        let has_tail = is_fitted
            || selections().any(|selection| self.summarise(selection).tail_share > Some(0.0));
        let independence = format!("the {} are independent", self.log.units.get_name());
        let assumptions = [
            (true, independence.as_str()),
            (is_on_policy, "the log comes from the target policy"),
            (
                !is_on_policy && self.log.has_ratios(),
                "the logged probabilities are right",
            ),
            (
                !is_on_policy,
                "the behaviour policy tries every action of the target",
            ),
            (true, "the target was not chosen on this log"),
            (uses_markov, "the state columns hold the whole state"),
            (is_fitted, "the value is smooth in the numeric columns"),
            (
                !self.log.has_ratios(),
                "the behaviour policy acted on nothing but the state columns",
            ),
            (
                self.log.units == Units::Blocks && options.continuing,
                "the rows are one trajectory that never ends",
            ),
            (
                self.log.units == Units::Blocks && !options.continuing,
                "the rows are one trajectory",
            ),
            (!self.log.is_order_checked, "the rows are in order"),
            (
                has_tail && options.value_range.is_none(),
                "no reward is outside the range of the logged ones",
            ),
            (
                has_tail && options.value_range.is_some(),
                "every state's value is in the stated range",
            ),
        ];
        assumptions
            .into_iter()
            .filter(|&(is_made, _)| is_made)
            .map(|(_, text)| text.to_owned())
            .collect()
    }

    fn list_warnings(&self) -> Vec<Warning> {
        let mut warnings = [self.log.warnings.as_slice(), &self.decision.warnings].concat();
        for candidate in self.log.options.get_candidates() {
            if let Candidate::Table { policy, .. } = candidate {
                let warning = self
                    .log
                    .actions
                    .find_untried_actions(policy, &self.log.states);
                warnings.extend(warning.filter(|warning| !warnings.contains(warning)));
            }
        }
        warnings
    }

    fn describe_log(&self) -> Diagnostics {
        let episodes = &self.log.episodes;
        let results = self.get_results(0);
        let ratios = self.log.statistics.ratios.first();
        let solution = results.get_main_solution().as_ref().ok();
        let used_count = self.log.count_rows() as u64 - episodes.censored_row_count;
        let residual = solution.and_then(|solution| Some(solution.residual? / used_count as f64));
        Diagnostics {
            rows: used_count,
            rows_dropped: episodes.censored_row_count,
            episodes: if self.log.is_bandit() {
                self.log.unit_count
            } else {
                episodes.start_count.max(1)
            },
            truncated_episodes: episodes.truncated_episode_count,
            gaps: episodes.break_count,
            is_order_checked: self.log.is_order_checked,
            cut_step: results
                .doubly_robust
                .as_ref()
                .and_then(|result| result.decay.cut)
                .map(|cut| cut.step as u64),
            rho_max: ratios.map(|ratios| ratios.bounds.high),
            rho_mean: ratios.map(|ratios| ratios.compute_mean()),
            effective_sample_size: ratios.map(|ratios| ratios.compute_effective_sample_size()),
            rank: solution.and_then(|solution| solution.rank),
            residual: residual.filter(|residual| residual.is_finite()),
            uncovered: solution
                .and_then(|solution| solution.uncovered.clone())
                .filter(|_| self.decision.is_ordered),
            ignored_columns: self.log.ignored_columns.clone(),
            warnings: self.list_warnings(),
        }
    }

    fn describe_weights(&self) -> WeightProfile {
        let decay = self
            .get_results(0)
            .doubly_robust
            .as_ref()
            .map(|result| result.decay.clone())
            .unwrap_or_default();
        WeightProfile {
            effective_sample_sizes: decay.effective_sample_sizes,
            min_effective_sample_size: decay.min_effective_sample_size,
            ratio_bins: self
                .log
                .statistics
                .ratios
                .first()
                .map(|ratios| ratios.list_bins())
                .unwrap_or_default(),
        }
    }

    /// The first target's weights, in the order of `feature_order`.
    fn list_weights(&self, feature_order: &[usize]) -> Option<Vec<Option<f64>>> {
        // The values of labels are the policy's only if its actions are covered.
        let is_given = self.log.kind == StateKind::Features || self.decision.policies[0].is_covered;
        let theta = &self
            .get_results(0)
            .get_main_solution()
            .as_ref()
            .ok()
            .filter(|_| is_given)?
            .theta;
        Some(
            feature_order
                .iter()
                .map(|&index| theta[index].is_finite().then_some(theta[index]))
                .collect(),
        )
    }

    fn build_fit(&self, features: Vec<String>, feature_order: &[usize]) -> Fit {
        let log = self.log;
        let options = log.options;
        let target_count = self.count_targets();
        let target = self.select_estimate(0);
        let behaviour = self.select_estimate(target_count);
        let difference = self.subtract(target, behaviour);
        Fit {
            target: self.summarise(target),
            target_name: self.facts.policies[0].name.clone(),
            estimator: target.estimator,
            fitted: self.describe_fitted(0),
            behaviour: self.summarise(behaviour),
            behaviour_estimator: behaviour.estimator,
            difference: difference.summarise(options.confidence, 1),
            conclusion: difference.conclude(options.confidence, target_count),
            policies: if target_count > 1 {
                self.rank_candidates()
            } else {
                Vec::new()
            },
            fixed_point: self.summarise_fixed_point(0),
            behaviour_fixed_point: self.summarise_fixed_point(target_count),
            mean_return: self.decision.is_ordered.then_some(self.results.mean_return),
            gamma: options.gamma,
            horizon: options.horizon,
            value_range: log
                .get_value_range(options.horizon)
                .get_bounds(0)
                .to_finite_array(),
            value_of: match log.units {
                _ if log.is_bandit() => "the mean over all rows",
                Units::Blocks => "the mean over all states of the one trajectory",
                _ => "the mean over the episodes' first states",
            },
            confidence: options.confidence,
            units: log.units,
            covers: match target.estimator {
                Estimator::FixedPoint => {
                    "the value at these features' fixed point as the log grows, not their approximation error"
                }
                _ => "the policy's expected discounted return",
            },
            assumes: self.list_assumptions(),
            checks: self.decision.checks.clone(),
            is_labelled: log.kind == StateKind::Labels,
            features,
            theta: self.list_weights(feature_order),
            basis_columns: log.features.list_basis_columns(),
            diagnostics: self.describe_log(),
            weight_profile: self.describe_weights(),
        }
    }

    /// Puts a learner's prediction in place of the estimates.
    fn add_prediction(
        &self,
        fit: &mut Fit,
        online: &Online,
        feature_order: &[usize],
    ) -> Result<(), Error> {
        let start = self.get_results(0).totals.compute_mean_start();
        let outcome = run_learner(self.log, online, &fit.features, feature_order, &start)?;
        // A check on the log stands above the prediction, but a failure of the log's own equations does not.
        let data_failure = self.decision.policies[0]
            .data_failure
            .clone()
            .filter(|_| outcome.prediction.value.is_some());
        fit.target = data_failure.map_or(outcome.prediction, Estimate::without_value);
        fit.estimator = Estimator::Online;
        fit.behaviour = Estimate::without_value(Reason::NotEstimatedOnline);
        fit.behaviour_estimator = Estimator::Online;
        fit.difference = fit.behaviour.clone();
        fit.conclusion = Conclusion::Unknown;
        fit.theta = outcome.theta;
        fit.diagnostics.warnings.extend(outcome.warning);
        Ok(())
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
    let mut results = evaluate_policies(log)?;
    let facts = measure_facts(log, &mut results);
    let decision = decide(&facts);
    let reporter = Reporter {
        log,
        results: &results,
        facts: &facts,
        decision: &decision,
    };
    let (features, feature_order) = order_features(log);
    let mut fit = reporter.build_fit(features, &feature_order);
    if let Some(online) = &log.options.online {
        reporter.add_prediction(&mut fit, online, &feature_order)?;
    }
    Ok(fit)
}
