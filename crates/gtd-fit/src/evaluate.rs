//! The passes over a log that evaluate every policy by every estimator that applies.

use rayon::prelude::*;

use crate::error::Error;
use crate::facts::MarkovFacts;
use crate::fitted::{FittedEstimate, estimate_fitted};
use crate::inference::{
    ActionBaseline, Baseline, DoublyRobust, DoublyRobustResult, FoldValues, Influence,
    LinearInfluence, MarkovScores, PolicySolution, PolicyTotals, ReturnTotals, RewardModel,
    TabularInfluence, Windows, needs_reward_model,
};
use crate::options::EstimatorChoice;
use crate::reason::Reason;
use crate::result::Units;
use crate::solve::{
    EmpiricalModel, LinearEquations, TransitionCounts, solve_horizon, solve_stationary,
    solve_values,
};
use crate::thresholds::MAX_UNFITTED_TAIL_SHARE;
use crate::transitions::{Consumer, Log, PolicyId, StateKind};

/// Steps with a discount below the first change no digit. In one trajectory, where each step costs a pass over the
/// rows, those below the second are left to the tail.
const NEGLIGIBLE_DISCOUNT: f64 = 1e-16;
const NEGLIGIBLE_WINDOW_DISCOUNT: f64 = 1e-5;

/// The share of a pass's budget that finds where the weights of one trajectory degenerate.
const PILOT_BUDGET_SHARE: f64 = 0.25;

/// With more labels than this, policies are solved one at a time to bound the memory.
const MAX_PARALLEL_LABELS: usize = 1 << 20;

/// One policy's results.
pub struct PolicyResults {
    pub totals: PolicyTotals,
    /// With no horizon. For labels it is also the tabular estimate.
    pub fixed_point: Result<PolicySolution, Reason>,
    /// The tabular estimate over a horizon.
    pub horizon: Option<Result<PolicySolution, Reason>>,
    /// `None` for an online fit, and for a target policy without ratios.
    pub doubly_robust: Option<DoublyRobustResult>,
    pub markov_facts: Option<MarkovFacts>,
    /// `None` unless the user has made the Markov assumption of numeric columns.
    pub fitted: Option<Result<FittedEstimate, Reason>>,
}

impl PolicyResults {
    /// The solution that the weights and the diagnostics describe: over the horizon if there is one for labels.
    pub fn get_main_solution(&self) -> &Result<PolicySolution, Reason> {
        self.horizon.as_ref().unwrap_or(&self.fixed_point)
    }
}

pub struct LogResults {
    /// The behaviour policy's, and then those of the targets that differ from it.
    pub policies: Vec<PolicyResults>,
    pub mean_return: f64,
}

impl LogResults {
    pub fn get_policy(&self, policy: PolicyId) -> &PolicyResults {
        self.policies
            .iter()
            .find(|results| results.totals.policy == policy)
            .unwrap_or(&self.policies[0])
    }
}

/// The first pass's sums for one policy.
struct PolicySums {
    totals: PolicyTotals,
    /// `None` for labels, whose counts all policies share.
    equations: Option<LinearEquations>,
}

type PendingSolution<'a> = Result<Box<dyn Influence + 'a>, Reason>;

/// One policy's solutions, which the second pass completes.
struct PendingSolutions<'a> {
    totals: PolicyTotals,
    fixed_point: PendingSolution<'a>,
    horizon: Option<PendingSolution<'a>>,
    markov_scores: Option<MarkovScores<'a>>,
}

impl PendingSolutions<'_> {
    fn list_consumers(&mut self) -> impl Iterator<Item = &mut dyn Consumer> {
        let influences = self
            .horizon
            .iter_mut()
            .chain([&mut self.fixed_point])
            .flatten();
        let scores = self
            .markov_scores
            .iter_mut()
            .map(|scores| scores as &mut dyn Consumer);
        influences
            .map(|influence| &mut **influence as &mut dyn Consumer)
            .chain(scores)
    }
}

/// One policy between its solve and the end of its passes.
struct PendingPolicy<'a> {
    solutions: PendingSolutions<'a>,
    baseline: Baseline,
}

fn uses_doubly_robust(log: &Log<'_>, policy: PolicyId) -> bool {
    log.options.online.is_none() && (log.has_ratios() || policy == PolicyId::Behaviour)
}

/// Whether the user has made the Markov assumption, and an estimate may use it.
pub fn uses_markov_estimate(log: &Log<'_>) -> bool {
    log.options.markov && allows_markov_estimate(log)
}

pub fn allows_markov_estimate(log: &Log<'_>) -> bool {
    let has_state = match log.kind {
        StateKind::Constant => false,
        StateKind::Labels => true,
        StateKind::Features => !log.has_action_features && !log.has_counts(),
    };
    has_state && log.options.estimator == EstimatorChoice::Auto && log.options.online.is_none()
}

/// Whether the baseline is fitted on the other fold. Rows with counts are grouped by their rewards, so that their folds
/// are not independent; they get a constant.
fn is_cross_fitted(log: &Log<'_>, policy: PolicyId) -> bool {
    let is_one_state = log.kind != StateKind::Features && log.get_dimension() == 1;
    !is_one_state && !log.has_counts() && uses_doubly_robust(log, policy)
}

fn solve_labels<'a>(
    log: &'a Log<'a>,
    totals: PolicyTotals,
    counts: &TransitionCounts,
) -> PendingPolicy<'a> {
    let policy = totals.policy;
    let start = totals.compute_mean_start();
    let range = log.get_value_range(None);
    let horizon_range = log.get_value_range(log.get_horizon());
    let mut model = EmpiricalModel::new(log, counts, policy, None);
    let horizon = horizon_range
        .horizon
        .filter(|_| log.kind == StateKind::Labels);
    let horizon = horizon.map(|horizon| solve_horizon(&model, &start, horizon, &horizon_range));
    let fixed_point = solve_stationary(&mut model, &start, range.get_bounds(0));

    // A behaviour policy that changes would fail the tests in Markov states too.
    let is_testable = log.is_target(policy) || log.actions.has_fixed_probabilities();
    let is_tested = uses_markov_estimate(log) && is_testable && !log.is_bandit();
    let tested_solution = horizon
        .as_ref()
        .unwrap_or(&fixed_point)
        .as_ref()
        .ok()
        .filter(|_| is_tested);
    let markov_scores =
        tested_solution.map(|solution| MarkovScores::new(log, policy, &model, solution));
    drop(model);

    let solve_fold = |fold| {
        solve_values(
            EmpiricalModel::new(log, counts, policy, Some(fold)),
            range.get_bounds(0),
        )
        .ok()
    };
    let fold_values = if is_cross_fitted(log, policy) {
        [0, 1].map(solve_fold)
    } else {
        [None, None]
    };
    let baseline = Baseline::new(
        FoldValues::Labels(fold_values),
        &totals,
        start.len(),
        horizon_range,
    );
    let make_influence = |range, solution| -> Box<dyn Influence + 'a> {
        Box::new(TabularInfluence::new(
            log,
            &totals,
            counts.is_by_pair,
            range,
            solution,
        ))
    };
    let fixed_point = fixed_point.map(|solution| make_influence(range, solution));
    let horizon =
        horizon.map(|result| result.map(|solution| make_influence(horizon_range, solution)));
    PendingPolicy {
        solutions: PendingSolutions {
            totals,
            fixed_point,
            horizon,
            markov_scores,
        },
        baseline,
    }
}

fn solve_features<'a>(
    log: &'a Log<'a>,
    totals: PolicyTotals,
    equations: LinearEquations,
) -> PendingPolicy<'a> {
    let solutions = equations.solve(log, &totals.compute_mean_start());
    let make_influence = |solution| -> Box<dyn Influence + 'a> {
        Box::new(LinearInfluence::new(log, &totals, solution))
    };
    let is_weighted =
        log.has_ratios() || log.has_action_features || totals.policy == PolicyId::Behaviour;
    let fixed_point = if is_weighted {
        solutions.whole.map(make_influence)
    } else {
        Err(Reason::FixedPointNeedsRatios)
    };
    let fold_thetas = if is_cross_fitted(log, totals.policy) {
        solutions.fold_thetas
    } else {
        [None, None]
    };
    let range = log.get_value_range(log.get_horizon());
    let baseline = Baseline::new(
        FoldValues::Weights(fold_thetas),
        &totals,
        log.get_dimension(),
        range,
    );
    PendingPolicy {
        solutions: PendingSolutions {
            totals,
            fixed_point,
            horizon: None,
            markov_scores: None,
        },
        baseline,
    }
}

/// The first pass, which `other_consumers` share, and each policy's solve.
fn solve_policies<'a>(
    log: &'a Log<'a>,
    other_consumers: Vec<&mut dyn Consumer>,
) -> Result<Vec<PendingPolicy<'a>>, Error> {
    let targets = log.list_targets().map(|target| log.resolve_target(target));
    let mut policies = vec![PolicyId::Behaviour];
    policies.extend(targets.filter(|&policy| policy != PolicyId::Behaviour));
    // Without ratios, the behaviour policy is counted by state and every target by pair.
    let mut counts = match (log.kind, log.has_ratios()) {
        (StateKind::Features, _) => Vec::new(),
        (_, true) => vec![TransitionCounts::by_state(policies.clone())],
        (_, false) => vec![
            TransitionCounts::by_state(vec![PolicyId::Behaviour]),
            TransitionCounts::by_pair(),
        ],
    };
    let make_sums = |policy| PolicySums {
        totals: PolicyTotals::new(log, policy),
        equations: counts.is_empty().then(|| LinearEquations::new(log, policy)),
    };
    let mut sums: Vec<_> = policies.into_iter().map(make_sums).collect();
    let mut consumers: Vec<_> = counts
        .iter_mut()
        .map(|counts| counts as &mut dyn Consumer)
        .collect();
    for PolicySums { totals, equations } in &mut sums {
        consumers.extend(
            equations
                .iter_mut()
                .flat_map(LinearEquations::list_consumers),
        );
        consumers.push(totals);
    }
    consumers.extend(
        other_consumers
            .into_iter()
            .map(|consumer| consumer as &mut dyn Consumer),
    );
    log.replay(&mut consumers)?;

    counts.iter_mut().for_each(TransitionCounts::finish_pass);
    let solve = |PolicySums { totals, equations }| match equations {
        Some(equations) => solve_features(log, totals, equations),
        None => {
            let counts = &counts[if totals.policy == PolicyId::Behaviour {
                0
            } else {
                counts.len() - 1
            }];
            solve_labels(log, totals, counts)
        }
    };
    let min_group_length = if log.get_dimension() > MAX_PARALLEL_LABELS {
        sums.len()
    } else {
        1
    };
    Ok(sums
        .into_par_iter()
        .with_min_len(min_group_length)
        .map(solve)
        .collect())
}

/// The steps that the doubly robust estimate of `totals`' policy follows from each start.
fn choose_windows(log: &Log<'_>, totals: &PolicyTotals) -> Result<Windows, Error> {
    if log.is_bandit() {
        return Ok(Windows {
            max_length: 1,
            stride: None,
        });
    }
    let gamma = log.options.gamma;
    let row_count = log.episodes.row_count;
    let is_episodic = log.units != Units::Blocks;
    let negligible_discount = if is_episodic {
        NEGLIGIBLE_DISCOUNT
    } else {
        NEGLIGIBLE_WINDOW_DISCOUNT
    };
    let discounted_length = if gamma < 1.0 {
        (negligible_discount.ln() / gamma.ln()).ceil().max(1.0) as u64
    } else {
        u64::MAX
    };
    let length = discounted_length.min(log.get_horizon().unwrap_or(u64::MAX));
    if is_episodic {
        return Ok(Windows {
            max_length: length.min(log.episodes.max_length) as usize,
            stride: None,
        });
    }
    // With no discount and no horizon, all of an endless trajectory's value is tail whatever the length.
    let length = if length == u64::MAX {
        1
    } else {
        length.min(row_count) as usize
    };
    let windows = Windows::within_budget(length, row_count, 1.0);
    if windows.stride == Some(1) || totals.policy == PolicyId::Behaviour {
        return Ok(windows);
    }
    // Where the weights degenerate early, shorter windows can be denser. More windows last at most twice as long.
    let baseline = Baseline::new(
        FoldValues::Labels([None, None]),
        totals,
        0,
        log.get_value_range(log.get_horizon()),
    );
    let pilot_windows = Windows::within_budget(length, row_count, PILOT_BUDGET_SHARE);
    let mut pilot = DoublyRobust::new(log, totals.policy, pilot_windows, baseline);
    log.replay(&mut [&mut pilot])?;
    let length = pilot
        .finish_sums()
        .get_cut_step()
        .map_or(length, |cut| length.min(2 * cut + 8));
    Ok(Windows::within_budget(length, row_count, 1.0))
}

fn list_consumers<'a>(
    estimators: &'a mut [Option<DoublyRobust<'_>>],
) -> impl Iterator<Item = &'a mut dyn Consumer> {
    estimators
        .iter_mut()
        .flatten()
        .map(|estimator| estimator as &mut dyn Consumer)
}

/// The targets get a fitted estimate, and so does the behaviour policy if its own return leaves much to the tail.
fn add_fitted_estimates(log: &Log<'_>, policies: &mut [PolicyResults]) -> Result<(), Error> {
    let has_long_tail = |results: &PolicyResults| {
        let reference = results
            .doubly_robust
            .as_ref()
            .map(|result| &result.evaluation);
        reference.is_some_and(|own| {
            own.get_tail_share() > MAX_UNFITTED_TAIL_SHARE
                || own.get_uncertainty().tail.above.is_infinite()
        })
    };
    // The first target comes first, since its ratios stand in for the actions in the history check.
    let mut chosen: Vec<_> = policies
        .iter_mut()
        .filter(|results| log.is_target(results.totals.policy) || has_long_tail(results))
        .collect();
    chosen.sort_by_key(|results| {
        if let PolicyId::Target(target) = results.totals.policy {
            target
        } else {
            usize::MAX
        }
    });
    let ids: Vec<_> = chosen.iter().map(|results| results.totals.policy).collect();
    for (results, estimate) in chosen.into_iter().zip(estimate_fitted(log, &ids)?) {
        results.fitted = Some(estimate);
    }
    Ok(())
}

pub fn evaluate_policies(log: &Log<'_>) -> Result<LogResults, Error> {
    if log.episodes.censored_row_count == log.episodes.row_count && log.get_horizon() != Some(1) {
        return Err(Error::NoNextStates);
    }
    let mut returns = ReturnTotals::new(log);
    let mut reward_model = needs_reward_model(log).then(|| RewardModel::new(log));
    let mut other_consumers: Vec<&mut dyn Consumer> = vec![&mut returns];
    other_consumers.extend(
        reward_model
            .as_mut()
            .map(|model| model as &mut dyn Consumer),
    );
    let solved_policies = solve_policies(log, other_consumers)?;
    reward_model.iter_mut().for_each(RewardModel::finish_pass);

    let mut pending = Vec::new();
    let mut estimators = Vec::new();
    for PendingPolicy {
        solutions,
        baseline,
    } in solved_policies
    {
        let policy = solutions.totals.policy;
        let windows = uses_doubly_robust(log, policy)
            .then(|| choose_windows(log, &solutions.totals))
            .transpose()?;
        let mut estimator =
            windows.map(|windows| DoublyRobust::new(log, policy, windows, baseline));
        if let (Some(estimator), Some(model)) = (&mut estimator, &reward_model) {
            estimator.action_baseline = ActionBaseline::new(log, policy, model);
        }
        estimators.push(estimator);
        pending.push(solutions);
    }

    let mut consumers: Vec<_> = pending
        .iter_mut()
        .flat_map(PendingSolutions::list_consumers)
        .collect();
    consumers.extend(list_consumers(&mut estimators));
    log.replay(&mut consumers)?;
    let mut estimators: Vec<_> = estimators
        .into_iter()
        .map(|estimator| estimator.map(DoublyRobust::finish_sums))
        .collect();
    log.replay(&mut list_consumers(&mut estimators).collect::<Vec<_>>())?;

    let finish = |solution: PendingSolution<'_>| solution.map(Influence::finish_pass);
    let finish_policy =
        |(solutions, estimator): (PendingSolutions<'_>, Option<DoublyRobust<'_>>)| PolicyResults {
            totals: solutions.totals,
            fixed_point: finish(solutions.fixed_point),
            horizon: solutions.horizon.map(finish),
            doubly_robust: estimator.map(DoublyRobust::finish_effects),
            markov_facts: solutions.markov_scores.map(MarkovScores::finish_pass),
            fitted: None,
        };
    let mut policies: Vec<_> = pending
        .into_par_iter()
        .zip(estimators)
        .map(finish_policy)
        .collect();
    if uses_markov_estimate(log) && log.kind == StateKind::Features {
        add_fitted_estimates(log, &mut policies)?;
    }
    Ok(LogResults {
        policies,
        mean_return: returns.compute_mean(),
    })
}
