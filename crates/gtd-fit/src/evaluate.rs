//! The passes over a log that evaluate every policy by every estimator that applies.

use rayon::prelude::*;

use crate::error::Error;
use crate::inference::{
    Baseline, DoublyRobust, DoublyRobustResult, FoldValues, Influence, IntervalRules,
    LinearInfluence, PolicyTotals, ReturnTotals, Solved, TabularInfluence, Windows,
};
use crate::reason::Reason;
use crate::result::Units;
use crate::solve::{
    EmpiricalModel, LinearEquations, TransitionCounts, compute_dot, solve_horizon,
    solve_stationary, solve_values,
};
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
    pub fixed_point: Result<Solved, Reason>,
    /// The tabular estimate over a horizon.
    pub horizon: Option<Result<Solved, Reason>>,
    /// `None` for an online fit, and for a target policy without ratios.
    pub doubly_robust: Option<DoublyRobustResult>,
    /// How far the two folds' tabular values of the start are apart.
    pub fold_difference: f64,
}

pub struct LogResults {
    /// The behaviour policy's, and then those of the targets that differ from it.
    policies: Vec<PolicyResults>,
    pub mean_return: f64,
    pub rules: IntervalRules,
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

/// One policy between its solve and the end of its passes.
struct PendingPolicy<'a> {
    totals: PolicyTotals,
    fixed_point: PendingSolution<'a>,
    horizon: Option<PendingSolution<'a>>,
    baseline: Baseline,
    fold_difference: f64,
}

fn get_horizon(log: &Log<'_>) -> Option<u64> {
    log.options.horizon.filter(|_| log.options.gamma > 0.0)
}

fn uses_doubly_robust(log: &Log<'_>, policy: PolicyId) -> bool {
    log.options.online.is_none() && (log.has_ratios() || policy == PolicyId::Behaviour)
}

fn solve_labels<'a>(
    log: &'a Log<'a>,
    totals: PolicyTotals,
    counts: &TransitionCounts,
) -> PendingPolicy<'a> {
    let (start, range, horizon_range) = (
        totals.compute_mean_start(),
        log.get_value_range(None),
        log.get_value_range(get_horizon(log)),
    );
    let make_model = |fold| EmpiricalModel::new(log, counts, totals.policy, fold);
    let make_influence = |range, solution| -> Box<dyn Influence + 'a> {
        Box::new(TabularInfluence::new(
            log,
            &totals,
            counts.is_by_pair,
            range,
            solution,
        ))
    };
    let fixed_point = solve_stationary(make_model(None), &start, range.get_bounds(0))
        .map(|solution| make_influence(range, solution));
    let horizon = horizon_range
        .horizon
        .filter(|_| log.kind == StateKind::Labels)
        .map(|horizon| {
            solve_horizon(&make_model(None), &start, horizon, &horizon_range)
                .map(|solution| make_influence(horizon_range, solution))
        });
    let has_folds = log.kind == StateKind::Labels && uses_doubly_robust(log, totals.policy);
    let solve_fold =
        |fold| has_folds.then(|| solve_values(make_model(Some(fold)), range.get_bounds(0)).ok())?;
    let fold_values = [0, 1].map(solve_fold);
    let fold_difference = match &fold_values {
        [Some(first), Some(second)] => {
            (compute_dot(&start, first) - compute_dot(&start, second)).abs()
        }
        _ => f64::INFINITY,
    };
    let baseline = Baseline::new(
        FoldValues::Labels(fold_values),
        &totals,
        start.len(),
        horizon_range,
    );
    PendingPolicy {
        totals,
        fixed_point,
        horizon,
        baseline,
        fold_difference,
    }
}

fn solve_features<'a>(
    log: &'a Log<'a>,
    totals: PolicyTotals,
    equations: LinearEquations,
) -> PendingPolicy<'a> {
    let solutions = equations.solve(log, &totals.compute_mean_start());
    let fixed_point = solutions.whole.map(|solution| -> Box<dyn Influence + 'a> {
        Box::new(LinearInfluence::new(log, &totals, solution))
    });
    let baseline = Baseline::new(
        FoldValues::Weights(solutions.fold_thetas),
        &totals,
        log.get_dimension(),
        log.get_value_range(get_horizon(log)),
    );
    PendingPolicy {
        totals,
        fixed_point,
        horizon: None,
        baseline,
        fold_difference: 0.0,
    }
}

/// The first pass, and each policy's solve. Also returns the log's mean return.
fn solve_policies<'a>(log: &'a Log<'a>) -> Result<(Vec<PendingPolicy<'a>>, f64), Error> {
    let is_on_policy = |target: usize| {
        !log.has_action_features
            && log
                .statistics
                .ratios
                .get(target)
                .is_some_and(|ratios| ratios.bounds == [1.0; 2])
    };
    let targets = (0..log.options.get_candidates().len().max(1))
        .filter(|&target| !is_on_policy(target))
        .map(PolicyId::Target);
    let policies: Vec<_> = [PolicyId::Behaviour].into_iter().chain(targets).collect();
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
    let (mut sums, mut returns) = (
        policies.into_iter().map(make_sums).collect::<Vec<_>>(),
        ReturnTotals::new(log),
    );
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
    consumers.push(&mut returns);
    log.replay(&mut consumers)?;
    if sums
        .iter()
        .all(|sums| sums.totals.dropped_count == log.episodes.row_count)
        && get_horizon(log) != Some(1)
    {
        return Err(Error::NoNextStates);
    }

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
    Ok((
        sums.into_par_iter()
            .with_min_len(min_group_length)
            .map(solve)
            .collect(),
        returns.compute_mean(),
    ))
}

/// The steps that the doubly robust estimate of `totals`' policy follows from each start.
fn choose_windows(log: &Log<'_>, totals: &PolicyTotals) -> Result<Windows, Error> {
    let (gamma, row_count, is_episodic) = (
        log.options.gamma,
        log.episodes.row_count,
        log.get_units() == Units::Episodes,
    );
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
    let length = discounted_length.min(get_horizon(log).unwrap_or(u64::MAX));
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
        log.get_value_range(get_horizon(log)),
    );
    let mut pilot = DoublyRobust::new(
        log,
        totals.policy,
        Windows::within_budget(length, row_count, PILOT_BUDGET_SHARE),
        baseline,
    );
    log.replay(&mut [&mut pilot])?;
    Ok(Windows::within_budget(
        pilot
            .finish_sums()
            .get_cut_step()
            .map_or(length, |cut| length.min(2 * cut + 8)),
        row_count,
        1.0,
    ))
}

pub fn evaluate_policies(log: &Log<'_>) -> Result<LogResults, Error> {
    let ((pending, mean_return), rules) = (solve_policies(log)?, IntervalRules::new(log));
    let (mut solutions, mut estimators) = (Vec::new(), Vec::new());
    for PendingPolicy {
        totals,
        fixed_point,
        horizon,
        baseline,
        fold_difference,
    } in pending
    {
        let windows = uses_doubly_robust(log, totals.policy)
            .then(|| choose_windows(log, &totals))
            .transpose()?;
        estimators
            .push(windows.map(|windows| DoublyRobust::new(log, totals.policy, windows, baseline)));
        solutions.push((totals, fixed_point, horizon, fold_difference));
    }

    let influences = solutions
        .iter_mut()
        .flat_map(|(_, fixed_point, horizon, _)| horizon.iter_mut().chain([fixed_point]).flatten());
    let mut consumers: Vec<_> = influences
        .map(|influence| &mut **influence as &mut dyn Consumer)
        .collect();
    consumers.extend(
        estimators
            .iter_mut()
            .flatten()
            .map(|estimator| estimator as &mut dyn Consumer),
    );
    log.replay(&mut consumers)?;
    let mut estimators: Vec<_> = estimators
        .into_iter()
        .map(|estimator| estimator.map(DoublyRobust::finish_sums))
        .collect();
    log.replay(
        &mut estimators
            .iter_mut()
            .flatten()
            .map(|estimator| estimator as &mut dyn Consumer)
            .collect::<Vec<_>>(),
    )?;

    let finish =
        |solution: PendingSolution<'_>| solution.map(|influence| influence.finish_pass(&rules));
    let policies = solutions.into_iter().zip(estimators).map(
        |((totals, fixed_point, horizon, fold_difference), estimator)| PolicyResults {
            totals,
            fixed_point: finish(fixed_point),
            horizon: horizon.map(finish),
            doubly_robust: estimator.map(|estimator| estimator.finish_effects(&rules)),
            fold_difference,
        },
    );
    Ok(LogResults {
        policies: policies.collect(),
        mean_return,
        rules,
    })
}
