//! Large sparse systems, by faer's BiCGSTAB with restarts.

use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::matrix_free::bicgstab::{BicgParams, bicgstab, bicgstab_scratch};
use faer::matrix_free::{IdentityPrecond, LinOp, Precond};
use faer::{ColRef, Mat, MatMut, MatRef, Par};

use super::vector::{compute_distance, compute_norm};
use crate::reason::Reason;

const ITERATIONS_PER_RESTART: usize = 300;
const MAX_RESTARTS: usize = 40;

/// When to give up: after `max_stalled_restarts` in a row that each fail to divide the residual by `min_reduction`.
#[derive(Clone, Copy)]
pub struct StoppingRule {
    pub max_stalled_restarts: usize,
    pub min_reduction: f64,
}

/// For a system that has another solver to fall back on.
pub const STOP_EARLY: StoppingRule = StoppingRule {
    max_stalled_restarts: 1,
    min_reduction: 100.0,
};
pub const STOP_LATE: StoppingRule = StoppingRule {
    max_stalled_restarts: 3,
    min_reduction: 2.0,
};

pub type LinearMap<'a> = &'a (dyn Fn(&[f64]) -> Vec<f64> + Sync);

#[derive(Clone, Copy)]
struct Operator<'a> {
    size: usize,
    map: LinearMap<'a>,
}

impl std::fmt::Debug for Operator<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "a linear map of {} unknowns", self.size)
    }
}

impl LinOp<f64> for Operator<'_> {
    fn apply_scratch(&self, _: usize, _: Par) -> StackReq {
        StackReq::EMPTY
    }
    fn nrows(&self) -> usize {
        self.size
    }
    fn ncols(&self) -> usize {
        self.size
    }
    fn apply(&self, out: MatMut<'_, f64>, rhs: MatRef<'_, f64>, _: Par, _: &mut MemStack) {
        out.col_mut(0).copy_from(ColRef::from_slice(&(self.map)(
            &rhs.col(0).iter().copied().collect::<Vec<_>>(),
        )));
    }
    fn conj_apply(
        &self,
        out: MatMut<'_, f64>,
        rhs: MatRef<'_, f64>,
        par: Par,
        stack: &mut MemStack,
    ) {
        self.apply(out, rhs, par, stack);
    }
}

impl Precond<f64> for Operator<'_> {}

/// Accepts `x` if its residual is negligible beside `rhs_norm`.
pub fn check_residual(x: &[f64], residual: f64, rhs_norm: f64) -> Result<(), Reason> {
    // Rounding leaves a residual in proportion to x. The cap is for singular systems, whose x is unbounded.
    let is_negligible = residual <= (1e-13 * (rhs_norm + compute_norm(x))).min(1e-6 * rhs_norm);
    if is_negligible {
        Ok(())
    } else {
        Err(Reason::NotConverged {
            residual: (residual / rhs_norm).min(1.0),
        })
    }
}

/// x with `matrix(x) = rhs`.
pub fn solve_iteratively(
    matrix: LinearMap<'_>,
    preconditioner: LinearMap<'_>,
    rhs: &[f64],
    rule: StoppingRule,
) -> Result<Vec<f64>, Reason> {
    let (size, rhs_norm) = (rhs.len(), compute_norm(rhs));
    let (operator, inverse) = (
        Operator { size, map: matrix },
        Operator {
            size,
            map: preconditioner,
        },
    );
    let identity = IdentityPrecond { dim: size };
    let mut buffer = MemBuffer::new(bicgstab_scratch(identity, inverse, operator, 1, Par::Seq));
    let (mut best, mut min_residual, mut stall_count) = (vec![0.0; size], rhs_norm, 0);
    for restart in 0..MAX_RESTARTS {
        if check_residual(&best, min_residual, rhs_norm).is_ok()
            || stall_count == rule.max_stalled_restarts
        {
            break;
        }
        // The method breaks down on a residual with few non-zeros, such as one start state. A perturbation fills it.
        let scale = 1e-3 * min_residual / (size as f64).sqrt();
        let perturbation = matrix(
            &(0..size)
                .map(|j| scale * ((j * (restart + 1)) as f64).cos())
                .collect::<Vec<_>>(),
        );
        let mut x = Mat::from_fn(size, 1, |j, _| best[j] + perturbation[j]);
        let params = BicgParams {
            max_iters: ITERATIONS_PER_RESTART * (1 + restart / 4),
            ..BicgParams::default()
        };
        let (rhs_column, stack) = (ColRef::from_slice(rhs).as_mat(), MemStack::new(&mut buffer));
        // Its own result rests on a running residual, which drifts. The true one decides below.
        let _ = bicgstab(
            x.as_mut(),
            identity,
            inverse,
            operator,
            rhs_column,
            params,
            |_| {},
            Par::Seq,
            stack,
        );
        let residual = compute_distance(&matrix(x.col_as_slice(0)), rhs);
        stall_count = if residual < min_residual / rule.min_reduction {
            0
        } else {
            stall_count + 1
        };
        if residual < min_residual {
            (best, min_residual) = (x.col_as_slice(0).to_vec(), residual);
        }
    }
    check_residual(&best, min_residual, rhs_norm).map(|()| best)
}
