//! The passes and the solves that give each policy its fitted estimate.

use faer::{Col, Mat};
use rayon::prelude::*;

use super::basis::{Basis, Coordinates};
use super::chunk::Design;
use super::effects::Effects;
use super::equations::{Equations, FoldEquations};
use super::form::{FOLD_COUNT, Form};
use super::history::HistorySums;
use super::solve::{Solution, Subspace, orthonormalise_matrix, orthonormalise_rows};
use super::survey::Survey;
use crate::error::Error;
use crate::facts::{FittedFacts, HistoryFacts};
use crate::inference::{Approximation, Evaluation};
use crate::range::Interval;
use crate::reason::Reason;
use crate::result::BasisEstimate;
use crate::thresholds::{MAX_FITTED_COLUMNS, MAX_FITTED_DIMENSION, MIN_FITTED_CENTRES};
use crate::transitions::{Log, PolicyId};

/// There is a feature for each group of this many rows, up to the maximum. With ratios there are half as many.
const ROWS_PER_FEATURE: f64 = 32.0;
const MAX_FEATURES: usize = 640;

/// λ is this over the effective horizon.
const RIDGE: f64 = 0.1;

/// The shares of the kernels that the value is also computed with. The last is the estimate's own.
const KERNEL_SHARES: [f64; 3] = [0.25, 0.5, 1.0];

pub struct FittedEstimate {
    pub evaluation: Evaluation,
    pub facts: FittedFacts,
    /// From the smallest basis to the estimate's own.
    pub bases: Vec<BasisEstimate>,
}

/// The folds of each half of the log. Three ways of halving it make the mean of the halves' values less noisy.
const HALVES: [[usize; 2]; 6] = [[0, 1], [2, 3], [0, 2], [1, 3], [0, 3], [1, 2]];

fn add_matrices<'a>(mut matrices: impl Iterator<Item = &'a Mat<f64>>) -> Mat<f64> {
    let first = matrices.next().expect("expected a matrix").clone();
    matrices.fold(first, |sum, matrix| sum + matrix)
}

/// The subspaces that all policies are solved on.
struct Subspaces {
    /// For each of `KERNEL_SHARES`.
    whole: Vec<Subspace>,
    /// The whole basis, on each of `HALVES`.
    halves: Vec<Subspace>,
}

impl Subspaces {
    fn new(basis: &Basis, sums: &HistorySums, row_count: f64) -> Result<Self, Reason> {
        let build_gram = |fold| orthonormalise_matrix(basis, sums.build_gram(fold));
        let grams: Vec<_> = (0..FOLD_COUNT).into_par_iter().map(build_gram).collect();
        let whole_gram = add_matrices(grams.iter());
        let make_whole = |&share: &f64| Subspace::new(basis, &whole_gram, share, row_count);
        let make_half = |&[first, second]: &[usize; 2]| {
            Subspace::new(basis, &(&grams[first] + &grams[second]), 1.0, row_count)
        };
        Ok(Self {
            whole: KERNEL_SHARES
                .par_iter()
                .map(make_whole)
                .collect::<Result<_, _>>()?,
            halves: HALVES.par_iter().map(make_half).collect::<Result<_, _>>()?,
        })
    }
}

/// One policy's solutions.
struct Solutions {
    /// For each of `KERNEL_SHARES`.
    traced: Vec<Solution>,
    one_step: Vec<Solution>,
    /// The mean of the halves' own values.
    half_log_value: f64,
}

/// The mean start features of these folds.
fn compute_start(basis: &Basis, folds: &[&FoldEquations]) -> Col<f64> {
    let count: f64 = folds.iter().map(|fold| fold.start_count).sum();
    let compute_mean =
        |j: usize| folds.iter().map(|fold| fold.start_sum[j]).sum::<f64>() / count.max(1.0);
    let mut start = Col::from_fn(folds[0].start_sum.len(), compute_mean);
    orthonormalise_rows(basis, start.as_mat_mut());
    start
}

fn solve_policy(
    basis: &Basis,
    subspaces: &Subspaces,
    folds: [FoldEquations; FOLD_COUNT],
    ridge: f64,
) -> Result<Solutions, Reason> {
    let start = compute_start(basis, &folds.each_ref());
    let solve_sizes = |equations: Mat<f64>| {
        subspaces
            .whole
            .par_iter()
            .map(|subspace| subspace.solve(&equations, &start, ridge))
            .collect::<Result<Vec<_>, _>>()
    };
    let traced_folds: Vec<_> = folds
        .par_iter()
        .map(|fold| orthonormalise_matrix(basis, &fold.one_step + &fold.carried))
        .collect();
    let solve_half = |(subspace, &[first, second]): (&Subspace, &[usize; 2])| {
        let start = compute_start(basis, &[&folds[first], &folds[second]]);
        let solution = subspace.solve(
            &(&traced_folds[first] + &traced_folds[second]),
            &start,
            ridge,
        );
        solution.map(|solution| solution.value)
    };
    let solve_halves = || {
        subspaces
            .halves
            .par_iter()
            .zip(&HALVES)
            .map(solve_half)
            .collect::<Result<Vec<_>, _>>()
    };
    let solve_traced = || solve_sizes(add_matrices(traced_folds.iter()));
    let solve_one_step = || {
        solve_sizes(orthonormalise_matrix(
            basis,
            add_matrices(folds.iter().map(|fold| &fold.one_step)),
        ))
    };
    let (half_values, (traced, one_step)) =
        rayon::join(solve_halves, || rayon::join(solve_traced, solve_one_step));
    Ok(Solutions {
        traced: traced?,
        one_step: one_step?,
        half_log_value: half_values?.iter().sum::<f64>() / HALVES.len() as f64,
    })
}

fn build_basis(log: &Log<'_>, form: Form<'_>, survey: &Survey<'_>) -> Result<Basis, Reason> {
    let coordinates = Coordinates::new(survey);
    let dimension = coordinates.get_count();
    if dimension > MAX_FITTED_DIMENSION {
        return Err(Reason::TooManyColumns { count: dimension });
    }
    let label_count = if log.has_label_links {
        log.states.get_count()
    } else {
        0
    };
    let divisor = if let Form::Ratios = form {
        2
    } else {
        form.count_blocks()
    };
    let count_features =
        |row_count: f64| MAX_FEATURES.min((row_count / ROWS_PER_FEATURE) as usize) / divisor;
    let linear_count = 1 + dimension + label_count;
    let min_feature_count = linear_count + MIN_FITTED_CENTRES;
    if count_features(f64::INFINITY) < min_feature_count {
        return Err(Reason::TooManyCategories {
            label_count,
            action_count: form.count_blocks(),
        });
    }
    if count_features(survey.row_count) < min_feature_count {
        let minimum = (min_feature_count * divisor) as u64 * ROWS_PER_FEATURE as u64;
        return Err(Reason::TooFewRows {
            count: survey.row_count as u64,
            minimum,
        });
    }
    Basis::new(
        survey,
        coordinates,
        label_count,
        count_features(survey.row_count) - linear_count,
    )
}

fn compute_spread(solutions: &[Solution]) -> f64 {
    solutions
        .iter()
        .map(|solution| solution.value)
        .fold(Interval::EMPTY, Interval::include)
        .compute_width()
}

fn finish_estimate(
    design: &Design<'_>,
    subspaces: &Subspaces,
    solutions: Solutions,
    effects: Effects,
    history: HistoryFacts,
) -> FittedEstimate {
    let log = design.log;
    let [_, half_size, whole] = &solutions.traced[..] else {
        unreachable!("expected a solution for each share")
    };
    let block_size = design.basis.get_feature_count();
    let approximation = Approximation {
        trace_gap: whole.value - solutions.one_step[2].value,
        size_change: whole.value - half_size.value,
        half_log_change: whole.value - solutions.half_log_value,
        local_residual: effects.compute_local_residual(),
        imbalance: whole.imbalance.clone(),
        weights: Col::from_fn(whole.theta.nrows(), |j| {
            if j % block_size == 0 {
                0.0
            } else {
                whole.theta[j]
            }
        }),
    };
    let (sums, gap_standard_error) = effects.finish_pass();
    let facts = FittedFacts {
        imbalance: whole.imbalance.norm_l2(),
        history,
        trace_gap: approximation.trace_gap.abs(),
        gap_standard_error,
        spread: compute_spread(&solutions.traced).max(compute_spread(&solutions.one_step)),
    };
    let mut evaluation = Evaluation::new(log, whole.value, sums);
    evaluation.set_approximation(
        approximation,
        log.get_value_range(log.get_horizon()).get_bounds(0),
    );
    let describe_basis =
        |(subspace, (traced, one_step)): (&Subspace, (&Solution, &Solution))| BasisEstimate {
            features: subspace.get_size(),
            value: traced.value,
            one_step_value: one_step.value,
        };
    let bases = subspaces
        .whole
        .iter()
        .zip(solutions.traced.iter().zip(&solutions.one_step))
        .map(describe_basis)
        .collect();
    FittedEstimate {
        evaluation,
        facts,
        bases,
    }
}

/// The estimate of each of `policies`. They share the features and the passes.
pub fn estimate_fitted(
    log: &Log<'_>,
    policies: &[PolicyId],
) -> Result<Vec<Result<FittedEstimate, Reason>>, Error> {
    let refuse_all = |reason: Reason| Ok(policies.iter().map(|_| Err(reason.clone())).collect());
    if log.features.count_columns() > MAX_FITTED_COLUMNS {
        return refuse_all(Reason::TooManyColumns {
            count: log.features.count_columns(),
        });
    }
    let form = Form::choose(log);
    let mut survey = Survey::new(log, form, policies);
    log.replay_columns(&mut survey)?;
    let design = match build_basis(log, form, &survey) {
        Ok(basis) => Design {
            log,
            form,
            basis,
            policies,
            offset_scales: survey.compute_offset_scales(),
        },
        Err(reason) => return refuse_all(reason),
    };

    let mut history_sums = HistorySums::new(&design);
    let mut equations: Vec<_> = policies.iter().map(|_| Equations::new(&design)).collect();
    design.visit_chunks(|chunk| {
        let policies = equations.par_iter_mut().zip(&chunk.policies);
        rayon::join(
            || policies.for_each(|(equations, rows)| equations.add_chunk(chunk, rows)),
            || history_sums.add_chunk(chunk),
        );
    })?;
    history_sums.finish_pass();
    let shared = rayon::join(
        || Subspaces::new(&design.basis, &history_sums, survey.row_count),
        || history_sums.measure_history(),
    );
    let (Ok(subspaces), Some(history)) = shared else {
        return refuse_all(Reason::Singular);
    };

    let effective_horizon = match log
        .get_value_range(log.get_horizon())
        .sum_remaining_discounts(0)
    {
        f64::INFINITY => survey.row_count / survey.start_count,
        discount_sum => discount_sum,
    };
    let solve = |(policy_index, equations): (usize, Equations)| {
        if design
            .basis
            .coordinates
            .omits_direction(&survey.compute_policy_covariances(policy_index))
        {
            return Err(Reason::UnvariedActions);
        }
        let solutions = solve_policy(
            &design.basis,
            &subspaces,
            equations.finish_pass(),
            RIDGE / effective_horizon,
        )?;
        let effects = Effects::new(
            &design,
            &solutions.traced[2],
            &solutions.one_step[2],
            survey.start_count,
        );
        Ok((solutions, effects))
    };
    let mut pending: Vec<Result<_, Reason>> =
        equations.into_par_iter().enumerate().map(solve).collect();
    design.visit_chunks(|chunk| {
        pending
            .par_iter_mut()
            .zip(&chunk.policies)
            .for_each(|(pending, rows)| {
                pending
                    .iter_mut()
                    .for_each(|(_, effects)| effects.add_chunk(chunk, rows));
            });
    })?;
    let finish =
        |(solutions, effects)| finish_estimate(&design, &subspaces, solutions, effects, history);
    Ok(pending
        .into_iter()
        .map(|pending| pending.map(finish))
        .collect())
}
