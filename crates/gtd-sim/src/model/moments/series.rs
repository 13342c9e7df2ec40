//! The moments after n steps from linear systems in L, at a cost that does not grow with n.
//!
//! For a shift σ and a = 1/(1 + σ), the Cayley transform w = (T − a)(1 − aT)⁻¹ of T = I + L is one linear solve. Tⁿ is
//! fitted by a polynomial in w on a sector that holds the eigenvalues of L that have not decayed after n steps. The
//! terms wʲx₁ do not depend on n, so one series serves every n within a factor of 4.

use std::sync::LazyLock;

use faer::linalg::solvers::{Qr, SolveLstsq};
use faer::{Col, Mat, MatRef, c64};
use gtd_bounds::Reason;

use super::block_matrix::BlockMatrix;
use super::doubling::apply_power;
use super::matrix_free::SecondMomentOperator;
use super::recursion::{Moments, Recursion};
use super::system::MomentSystem;
use crate::execution::progress::check_cancellation;
use crate::linear::{Eigenpairs, KrylovSolver, Matrix, add_scaled, compute_norm, create_probe};
use crate::{Error, Progress};

/// The length of a series, and so its error and its cost.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precision {
    /// About five digits, for comparing step sizes.
    Coarse,
    /// About ten digits.
    Fine,
}

impl Precision {
    /// The terms of the fit, and of a shorter one whose difference from it estimates the error.
    fn get_term_counts(self) -> [usize; 2] {
        match self {
            Self::Coarse => [34, 30],
            Self::Fine => [72, 62],
        }
    }

    /// σ for the step counts of `level`. A longer series is most accurate at a larger σ.
    fn compute_shift(self, level: u32) -> f64 {
        let scaled_shift = match self {
            Self::Coarse => 10.0,
            Self::Fine => 20.0,
        };
        scaled_shift / (MIN_SERIES_STEPS << (2 * level)) as f64
    }

    /// The relative residual at which an iterative solver stops.
    pub fn get_solver_tolerance(self) -> f64 {
        match self {
            Self::Coarse => 1e-6,
            Self::Fine => 1e-11,
        }
    }
}

/// The sector's half-angle about the negative real axis, in radians, and the points fitted on its edge.
const SECTOR_ANGLE: f64 = 1.1;
const NODE_COUNT: usize = 200;
/// The weight of the coefficients' norm in the fit, which bounds the polynomial outside the sector.
const REGULARIZATION: f64 = 1e-11;
/// Below this many steps the recursion is stepped directly.
const MIN_SERIES_STEPS: u64 = 128;

/// On independent samples, the matrix of L is formed up to this size and this many multiply-adds.
const MAX_EXPLICIT_SIZE: usize = 300;
const MAX_EXPLICIT_WORK: usize = 2_000_000_000;

const MAX_SERIES_DIRECTIONS: usize = 1_000;
const MAX_STABILITY_DIRECTIONS: usize = 100;
/// The largest error of the series on the mean recursion, relative to the initial vector.
const MAX_MEAN_ERROR: f64 = 1e-6;

/// The points s on the sector's edge, where w = (1 − s)/(1 + s).
fn list_nodes() -> impl Iterator<Item = c64> {
    (0..NODE_COUNT).map(|k| {
        c64::from_polar(
            10_f64.powf(5.0 * k as f64 / (NODE_COUNT - 1) as f64 - 2.5),
            SECTOR_ANGLE,
        )
    })
}

/// The least-squares problem of each fit of each precision: real parts, imaginary parts, and the regularisation.
static FITS: LazyLock<[[Qr<f64>; 2]; 2]> = LazyLock::new(|| {
    let nodes: Vec<_> = list_nodes().map(|s| (1.0 - s) / (1.0 + s)).collect();
    let compute_entry = |row: usize, term: usize| match nodes.get(row / 2) {
        Some(w) if row.is_multiple_of(2) => w.powu(term as u32).re,
        Some(w) => w.powu(term as u32).im,
        None => REGULARIZATION * f64::from(row == 2 * NODE_COUNT + term),
    };
    let factor =
        |term_count| Mat::from_fn(2 * NODE_COUNT + term_count, term_count, compute_entry).qr();
    [Precision::Coarse, Precision::Fine].map(|precision| precision.get_term_counts().map(factor))
});

/// The coefficients of Tⁿ in powers of w, for each fit.
fn fit_coefficients(precision: Precision, step_count: u64, shift: f64) -> [Vec<f64>; 2] {
    let compute_power = |s: c64| {
        // T = (1 − u)/(1 + u). Where |u| > 1, T is nearer −1 than 1, and a stable recursion has long decayed.
        let u = s * shift / (2.0 + shift);
        let log_modulus = (-4.0 * u.re / (1.0 + u).norm_sqr()).ln_1p() / 2.0;
        let argument = (-2.0 * u.im).atan2(1.0 - u.norm_sqr());
        if u.norm_sqr() > 1.0 {
            c64::ZERO
        } else {
            (c64::new(log_modulus, argument) * step_count as f64).exp()
        }
    };
    let values: Vec<_> = list_nodes()
        .map(compute_power)
        .flat_map(|value| [value.re, value.im])
        .collect();
    std::array::from_fn(|fit| {
        let right_side = Col::from_fn(values.len() + precision.get_term_counts()[fit], |row| {
            values.get(row).copied().unwrap_or(0.0)
        });
        FITS[precision as usize][fit]
            .solve_lstsq(right_side)
            .iter()
            .copied()
            .collect()
    })
}

/// w = solved_scale × (σ − L)⁻¹ + identity_scale × I.
fn compute_cayley_scales(shift: f64) -> (f64, f64) {
    (shift * (2.0 + shift), -(1.0 + shift))
}

/// The increment of X, explicit or matrix-free.
enum SecondIncrement<'a> {
    Explicit(BlockMatrix),
    MatrixFree(SecondMomentOperator<'a>),
}

type Solve<'a> = &'a mut dyn FnMut(&Mat<f64>) -> Option<Mat<f64>>;

fn to_column(values: &[f64]) -> Mat<f64> {
    MatRef::from_column_major_slice(values, values.len(), 1).to_owned()
}

impl<'a> SecondIncrement<'a> {
    fn new(recursion: Recursion<'a>) -> Self {
        let system = recursion.system;
        let work = system.groups[0].samples.len() * system.size.pow(4);
        match system.start.len() > 1
            || system.get_packed_size() <= MAX_EXPLICIT_SIZE && work <= MAX_EXPLICIT_WORK
        {
            true => Self::Explicit(system.add_mode_flows(recursion.build_second_blocks())),
            false => Self::MatrixFree(SecondMomentOperator::new(recursion)),
        }
    }

    fn apply(&self, second: &Mat<f64>) -> Mat<f64> {
        match self {
            Self::Explicit(blocks) => blocks.apply(second.as_ref()),
            Self::MatrixFree(operator) => to_column(&operator.apply(second.col_as_slice(0))),
        }
    }

    /// Calls `use_solver` with a solver for shift·I − L, which returns `None` if it does not converge.
    ///
    /// Without a `precision` it is the stability test, whose right-hand side is the identity on θ and y, and zero in z's
    /// constant entry.
    fn with_solver<T>(
        self,
        system: &MomentSystem,
        shift: f64,
        precision: Option<Precision>,
        use_solver: impl FnOnce(Solve<'_>) -> T,
    ) -> T {
        let operator = match self {
            Self::Explicit(blocks) => {
                let factors = blocks.factor(shift, &system.order);
                return use_solver(&mut |right_side| Some(factors.solve(right_side.as_ref())));
            }
            Self::MatrixFree(operator) => operator,
        };
        let Some(precondition) = operator.build_preconditioner(shift, precision.is_some()) else {
            return use_solver(&mut |_| None);
        };
        let apply = |x: &[f64]| {
            operator
                .apply(x)
                .iter()
                .zip(x)
                .map(|(change, x)| shift * x - change)
                .collect()
        };
        let max_direction_count = if precision.is_none() {
            MAX_STABILITY_DIRECTIONS
        } else {
            MAX_SERIES_DIRECTIONS
        };
        let mut solver = KrylovSolver::new(&apply, &precondition, max_direction_count);
        use_solver(&mut |right_side| {
            // Lyapunov's criterion holds for any positive definite right-hand side, so a residual below 1 is enough.
            let right_side = right_side.col_as_slice(0);
            let tolerance = precision.map_or(0.05, |precision| {
                precision.get_solver_tolerance() * compute_norm(right_side)
            });
            solver
                .solve(right_side, tolerance)
                .map(|solution| to_column(&solution))
        })
    }
}

/// Whether the second moments stay bounded.
///
/// T maps positive semi-definite matrices to such matrices. So by Lyapunov's criterion its spectral radius is below
/// 1 + ε exactly when (ε − L)X = I has a positive definite solution. The tiny ε admits directions that never move.
pub(super) fn is_stable(recursion: Recursion<'_>) -> bool {
    let (system, weight_count) = (recursion.system, recursion.system.size - 1);
    let shift = (1e-9 * recursion.estimate_update_norm()).max(if system.start.len() > 1 {
        1e-13
    } else {
        1e-15
    });
    let identity = system
        .list_packed_indices()
        .map(|(i, j)| f64::from(i == j && j < weight_count));
    let identities = to_column(
        &identity
            .cycle()
            .take(system.start.len() * system.get_packed_size())
            .collect::<Vec<_>>(),
    );
    let is_positive_definite = |packed: &[f64]| {
        let matrix = system
            .unpack_matrix(packed)
            .submatrix(0, 0, weight_count, weight_count)
            .to_owned();
        Eigenpairs::new(&Matrix::Dense(matrix))
            .is_some_and(|pairs| pairs.values.iter().all(|&value| value > 0.0))
    };
    let solution = SecondIncrement::new(recursion)
        .with_solver(system, shift, None, |solve| solve(&identities));
    solution.is_some_and(|solution| {
        solution
            .col_as_slice(0)
            .chunks(system.get_packed_size())
            .all(is_positive_definite)
    })
}

/// The outputs of wʲx₁ for each j, or for a series of few steps, those of Tʲx₁.
pub(super) struct Series {
    precision: Precision,
    shift: Option<f64>,
    terms: Vec<Vec<f64>>,
}

impl Series {
    /// Step counts with the same level share a series.
    pub fn get_level(step_count: u64) -> Option<u32> {
        (step_count / MIN_SERIES_STEPS).checked_ilog(4)
    }

    pub fn new(
        recursion: Recursion<'_>,
        precision: Precision,
        level: Option<u32>,
        progress: &dyn Progress,
    ) -> Result<Self, Error> {
        let (system, second_increment, mean) = (
            recursion.system,
            SecondIncrement::new(recursion),
            recursion
                .system
                .add_mode_flows(recursion.build_mean_blocks()),
        );
        let list_terms = |count: usize, advance: &mut dyn FnMut(&Moments) -> Option<Moments>| {
            let mut moments = system.create_initial_moments();
            let mut terms = vec![system.extract_outputs(&moments)];
            while terms.len() < count {
                check_cancellation(progress)?;
                moments = advance(&moments).ok_or(Reason::Inaccurate)?;
                terms.push(system.extract_outputs(&moments));
            }
            Ok::<_, Error>(terms)
        };
        let Some(shift) = level.map(|level| precision.compute_shift(level)) else {
            let terms = list_terms(
                MIN_SERIES_STEPS as usize,
                &mut |Moments {
                          second,
                          cross,
                          sums,
                      }| {
                    let (products, mut sums) = (
                        system.extract_products(second, system.sum_width),
                        sums.clone(),
                    );
                    add_scaled(
                        &mut sums,
                        1.0,
                        &system.compute_sum_increments(&products, cross),
                    );
                    let cross = cross + products;
                    Some(Moments {
                        second: second_increment.apply(second) + second,
                        cross: mean.apply(cross.as_ref()) + cross,
                        sums,
                    })
                },
            );
            return Ok(Self {
                precision,
                shift: None,
                terms: terms?,
            });
        };
        let (mean_factors, (solved_scale, identity_scale)) = (
            mean.clone().factor(shift, &system.order),
            compute_cayley_scales(shift),
        );
        let terms = second_increment.with_solver(system, shift, Some(precision), |solve| {
            list_terms(precision.get_term_counts()[0], &mut |moments| {
                // Forward substitution through the blocks X, Y and S.
                let second = solve(&moments.second)?;
                let products = system.extract_products(&second, system.sum_width);
                let cross = mean_factors
                    .solve((mean.apply(products.as_ref()) + &products + &moments.cross).as_ref());
                let increments = system.compute_sum_increments(&products, &cross);
                let sums = increments
                    .iter()
                    .zip(&moments.sums)
                    .map(|(increment, sum)| (increment + sum) / shift)
                    .collect();
                Some(
                    Moments {
                        second,
                        cross,
                        sums,
                    }
                    .combine(solved_scale, moments, identity_scale),
                )
            })
        });
        Ok(Self {
            precision,
            shift: Some(shift),
            terms: terms?,
        })
    }

    /// The outputs after `step_count` steps, by the full fit and by the shorter one.
    pub fn compute_outputs(&self, step_count: u64) -> [Vec<f64>; 2] {
        let Some(shift) = self.shift else {
            return std::array::from_fn(|_| self.terms[step_count as usize].clone());
        };
        fit_coefficients(self.precision, step_count, shift).map(|coefficients| {
            let mut outputs = vec![0.0; self.terms[0].len()];
            coefficients
                .iter()
                .zip(&self.terms)
                .for_each(|(&coefficient, term)| add_scaled(&mut outputs, coefficient, term));
            outputs
        })
    }
}

/// Whether the series resolves every oscillation that is left after `step_count` steps.
///
/// Both fits would miss an undamped fast oscillation alike, as of a periodic chain. So the series is compared with
/// exact doubling on the mean recursion: at n, and at 2n for the products of means, which oscillate twice as fast.
pub(super) fn is_resolved(recursion: Recursion<'_>, step_count: u64) -> bool {
    let Some(level) = Series::get_level(step_count) else {
        return true;
    };
    let mean = recursion
        .system
        .add_mode_flows(recursion.build_mean_blocks());
    let order = &recursion.system.order;
    let (dense, shift) = (mean.to_dense(), Precision::Fine.compute_shift(level));
    let probe = to_column(&create_probe(dense.nrows()));
    let is_accurate = |step_count: u64, shift: f64| {
        let (factors, (solved_scale, identity_scale)) = (
            mean.clone().factor(shift, order),
            compute_cayley_scales(shift),
        );
        let (mut error, mut term) = (
            apply_power(dense.clone(), step_count, probe.clone()),
            probe.clone(),
        );
        let scale = error.norm_l2().max(1.0);
        for coefficient in &fit_coefficients(Precision::Fine, step_count, shift)[0] {
            error -= &term * *coefficient;
            term = factors.solve(term.as_ref()) * solved_scale + term * identity_scale;
        }
        error.norm_l2() <= (MAX_MEAN_ERROR + f64::EPSILON * step_count as f64) * scale
    };
    rayon::join(
        || is_accurate(step_count, shift),
        || is_accurate(2 * step_count, shift / 2.0),
    ) == (true, true)
}
