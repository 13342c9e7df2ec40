//! V, the target policy's value: the solution of (I − γP)V = r.

use super::chain::{Chain, Elimination, compute_work_limit};
use super::error::ModelError;
use crate::Problem;
use crate::linear::{
    KrylovSolver, Matrix, add_scaled, compute_max_norm, compute_norm, subtract_vectors,
};

/// The largest accepted error of V, relative to the largest value or reward.
const MAX_RELATIVE_ERROR: f64 = 1e-6;
/// The terms of the Neumann series that preconditions the iteration.
const PRECONDITIONER_DEGREE: usize = 8;
const MAX_ITERATIONS: usize = 120;

/// Solves systems in I − γP, for the target policy's transition matrix P.
#[derive(Debug)]
pub(super) enum BellmanSolver {
    Direct(Elimination),
    /// Holds γP. For chains whose elimination fills in; these tend to mix fast.
    Iterative(Matrix),
}

impl BellmanSolver {
    /// (I − γP)⁻¹ `right_side`, or its transpose's. It is NaN if the iteration does not converge.
    pub fn solve(&self, right_side: &[f64], is_transposed: bool) -> Vec<f64> {
        let matrix = match self {
            Self::Direct(elimination) if is_transposed => {
                return elimination.solve_transpose(right_side);
            }
            Self::Direct(elimination) => return elimination.solve(right_side),
            Self::Iterative(matrix) => matrix,
        };
        let advance = |x: &[f64]| {
            if is_transposed {
                matrix.apply_transpose(x)
            } else {
                matrix.apply(x)
            }
        };
        let apply = |x: &[f64]| subtract_vectors(x, &advance(x));
        let precondition = |residual: &[f64]| {
            (0..PRECONDITIONER_DEGREE).fold(residual.to_vec(), |sum, _| {
                let mut next = advance(&sum);
                add_scaled(&mut next, 1.0, residual);
                next
            })
        };
        let solution = KrylovSolver::new(&apply, &precondition, MAX_ITERATIONS)
            .solve(right_side, 1e-14 * compute_norm(right_side));
        solution.unwrap_or_else(|| vec![f64::NAN; right_side.len()])
    }
}

/// V in each state, 0 where it is not defined, and the solver that computed it.
pub(super) fn compute_value(problem: &Problem) -> Result<(Vec<f64>, BellmanSolver), ModelError> {
    let (state_count, target, gamma) = (
        problem.states(),
        &problem.get_spec().target,
        problem.gamma(),
    );
    let mut chain: Chain = vec![Vec::new(); state_count];
    let (mut exits, mut rewards) = (vec![1.0; state_count], vec![0.0; state_count]);
    for state in (0..state_count).filter(|&state| problem.has_value[state]) {
        let mut successors = problem.list_successors(target, state);
        let termination = successors
            .pop_if(|entry| entry.0 == state_count)
            .map_or(0.0, |entry| entry.1);
        exits[state] = (1.0 - gamma) + gamma * termination;
        chain[state] = successors
            .into_iter()
            .map(|(next, p)| (next, gamma * p))
            .collect();
        rewards[state] = problem
            .list_transitions(target, state)
            .map(|(transition, p)| p * transition.reward)
            .sum();
    }
    let compute_scale = |value: &[f64]| compute_max_norm(value).max(compute_max_norm(&rewards));

    let elimination = Elimination::new(&chain, &exits, compute_work_limit(&chain));
    if elimination.is_none() {
        let matrix = Matrix::from_rows(chain.clone(), state_count);
        let (solver, ones) = (
            BellmanSolver::Iterative(matrix.clone()),
            vec![1.0; state_count],
        );
        let (value, horizons) = (solver.solve(&rewards, false), solver.solve(&ones, false));
        let compute_residual = |x: &[f64], b: &[f64]| {
            compute_max_norm(&subtract_vectors(&subtract_vectors(x, &matrix.apply(x)), b))
        };
        // (I − γP)⁻¹ has no negative entry, so its norm is the largest expected discounted episode length.
        let residual = compute_residual(&value, &rewards) + f64::EPSILON * compute_scale(&value);
        let error = residual * 2.0 * compute_max_norm(&horizons);
        if compute_residual(&horizons, &ones) <= 0.5
            && error.is_finite()
            && error <= MAX_RELATIVE_ERROR * compute_scale(&value)
        {
            return Ok((value, solver));
        }
    }
    let elimination = elimination
        .or_else(|| Elimination::new(&chain, &exits, usize::MAX))
        .expect("the work is unlimited");
    // Rewards of both signs can cancel. The rounding error is relative to the value of their magnitudes.
    let magnitudes: Vec<_> = rewards.iter().map(|reward| reward.abs()).collect();
    let (value, magnitude) = (
        elimination.solve(&rewards),
        compute_max_norm(&elimination.solve(&magnitudes)),
    );
    if magnitude > 1e100 || f64::EPSILON * magnitude > MAX_RELATIVE_ERROR * compute_scale(&value) {
        return Err(ModelError::IllConditionedValue {
            condition_number: magnitude / compute_max_norm(&rewards),
        });
    }
    Ok((value, BellmanSolver::Direct(elimination)))
}
