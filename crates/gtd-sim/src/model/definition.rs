//! [`Model`] and its construction.

use std::sync::{Arc, OnceLock};

use gtd_bounds::Assumption;
use serde::{Deserialize, Serialize, Serializer};

use super::basis::Basis;
use super::distribution::{compute_state_distribution, count_closed_classes};
use super::error::ModelError;
use super::expectation::{Combination, Expectation, Weighted, list_independent_samples};
use super::fixed_point::{SpanSolver, find_row_space, is_solution, solve_least_squares};
use super::value::{BellmanSolver, compute_value};
use super::warning::Warning;
use crate::linear::{Eigenpairs, Matrix, compute_norm};
use crate::problem::Ratios;
use crate::{Error, Problem, Sampling};

/// An iterative solver's error is relative to the largest entry, so it cannot serve weights that differ by more.
const MAX_ITERATIVE_WEIGHT_RATIO: f64 = 1e14;

/// The exact expectations of a problem, its fixed point and its true value.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Problem")]
pub struct Model {
    problem: Problem,
    xi: Vec<f64>,
    pub(crate) samples: Vec<Weighted>,
    /// Φ, with a last row of zeros for termination.
    pub(crate) features: Matrix,
    pub(crate) a: Matrix,
    pub(crate) b: Vec<f64>,
    pub(crate) c: Matrix,
    /// V, with 0 where it is not defined.
    pub(super) value: Vec<f64>,
    pub(super) basis: Arc<Basis>,
    /// E[ρψΔφᵀ] and E[ρrψ]: the equations Aθ = b in the basis.
    pub(super) basis_a: Matrix,
    pub(super) basis_b: Vec<f64>,
    /// WᵀΦᵀΞV: ΠV in whitened coordinates.
    pub(super) whitened_value: Vec<f64>,
    approximation_error: f64,
    /// A⁺b, whether or not it solves Aθ = b.
    pub(crate) least_squares_theta: Vec<f64>,
    has_fixed_point: bool,
    span_solver: Result<Arc<SpanSolver>, Assumption>,
    nu: OnceLock<f64>,
    tau_c: OnceLock<f64>,
    /// Of C. Only the gap needs them.
    pub(super) eigenpairs: OnceLock<Option<Eigenpairs>>,
    /// The same model with `estimated_rho` in its samples, A, b and θ*. Its V is still the target policy's.
    pub(crate) estimated: Option<Arc<Model>>,
}

impl Model {
    /// Computes the model. It is an error if the features, θ* or V are too ill-conditioned to be accurate.
    pub fn new(problem: Problem) -> Result<Self, Error> {
        let has_estimates = problem.get_spec().estimated_rho.is_some();
        let estimated_problem = has_estimates.then(|| problem.clone());
        let mut model = Self::from_ratios(problem, Ratios::True)?;
        if let Some(problem) = estimated_problem {
            model.estimated = Some(Arc::new(Self::from_ratios(problem, Ratios::Learner)?));
        }
        Ok(model)
    }

    fn from_ratios(problem: Problem, ratios: Ratios) -> Result<Self, Error> {
        let compute_xi = || {
            problem
                .get_spec()
                .state_weights
                .clone()
                .unwrap_or_else(|| compute_state_distribution(&problem))
        };
        let (xi, value) = rayon::join(compute_xi, || compute_value(&problem));
        let (value, bellman_solver) = value?;
        let (samples, features) = (
            list_independent_samples(&problem, ratios, &xi),
            problem.feature_table.to_matrix(),
        );
        let expectation = Expectation {
            features: &features,
            samples: &samples,
        };
        if expectation.compute_scalar(&|sample| sample.phi_phi) <= 1e-60 {
            Err(ModelError::ZeroFeatures)?;
        }

        let difference = Combination::from_discount(problem.gamma());
        let kernel =
            expectation.build_kernel(Combination::PHI, difference, &|sample| sample.outcome.rho);
        let kernel_features = kernel.multiply(&features);
        let (a, c) = rayon::join(
            || features.multiply_transpose(&kernel_features),
            || expectation.compute_matrix(Combination::PHI, Combination::PHI, &|_| 1.0),
        );
        let basis = Basis::new(expectation, &xi, &c)?;
        let basis_a = match basis.is_selection {
            true => basis.to_weights.multiply_transpose(&a),
            false => basis.coordinates.multiply_transpose(&kernel_features),
        };
        let in_basis = Expectation {
            features: &basis.coordinates,
            ..expectation
        };
        let [b, basis_b] = [expectation, in_basis]
            .map(|e| e.compute_vector(&|s| s.outcome.rho * s.outcome.reward));
        let whitened_value = basis
            .factor
            .inverse
            .apply(&in_basis.compute_vector(&|sample| value[sample.outcome.state]));
        let projection = basis.factor.inverse.apply_transpose(&whitened_value);
        let fitted = basis.coordinates.apply(&projection);
        let errors: Vec<_> = (0..xi.len())
            .map(|state| xi[state].sqrt() * (value[state] - fitted[state]))
            .collect();

        let mut model = Self {
            approximation_error: compute_norm(&errors),
            least_squares_theta: basis.to_weights.apply(&projection),
            has_fixed_point: true,
            span_solver: Err(Assumption::NonSingularOnSpan),
            basis: Arc::new(basis),
            nu: OnceLock::new(),
            tau_c: OnceLock::new(),
            eigenpairs: OnceLock::new(),
            estimated: None,
            problem,
            xi,
            samples,
            features,
            a,
            b,
            c,
            value,
            basis_a,
            basis_b,
            whitened_value,
        };
        model.solve_fixed_point(&kernel, ratios, bellman_solver)?;
        Ok(model)
    }

    /// Sets θ*, which on entry holds the weights of ΠV, and the solver. `kernel` is K in A = ΦᵀKΦ.
    fn solve_fixed_point(
        &mut self,
        kernel: &Matrix,
        ratios: Ratios,
        bellman_solver: BellmanSolver,
    ) -> Result<(), ModelError> {
        let (basis, state_count) = (Arc::clone(&self.basis), self.xi.len());
        let states: Vec<_> = (0..state_count)
            .filter(|&state| self.xi[state] > 0.0)
            .collect();
        let mut unweighted_successors = Vec::new();
        kernel.visit_entries(|_, next, _| {
            unweighted_successors.extend((self.xi.get(next) == Some(&0.0)).then_some(next))
        });
        unweighted_successors.sort_unstable();
        unweighted_successors.dedup();

        // With the true ratios, if the features can represent any function of a closed set of states, then Φθ* = V = ΠV.
        let is_complete = ratios == Ratios::True
            && unweighted_successors.is_empty()
            && basis.get_rank() == states.len();
        let is_indicator = |&state: &usize| {
            self.problem
                .feature_table
                .list_non_zeros(state)
                .eq([(state, 1.0)])
        };
        if is_complete && states.iter().all(is_indicator) {
            let is_balanced = states
                .iter()
                .all(|&state| self.xi[state] * MAX_ITERATIVE_WEIGHT_RATIO >= 1.0);
            if is_balanced || matches!(bellman_solver, BellmanSolver::Direct(_)) {
                self.span_solver = Ok(Arc::new(SpanSolver::Tabular {
                    states,
                    state_count,
                    solver: bellman_solver,
                }));
            }
            return Ok(());
        }

        let row_scaling =
            Matrix::from_diagonal(basis.factor.weights.iter().map(|weight| weight.recip()));
        let right_side = row_scaling.apply(&self.basis_b);
        let reward_scale = self
            .samples
            .iter()
            .map(|s| s.outcome.rho * s.outcome.reward.abs())
            .fold(0.0, f64::max);
        let mut ill_conditioned = None;
        if unweighted_successors
            .into_iter()
            .all(|state| basis.contains(self.problem.features_of(state)))
        {
            let system = row_scaling.multiply(&match basis.is_selection {
                true => self.basis_a.multiply(&basis.to_weights),
                false => basis
                    .coordinates
                    .multiply_transpose(&kernel.multiply(&basis.coordinates)),
            });
            match SpanSolver::factor(&system) {
                Ok(solver) => {
                    let solution = solver.solve(&right_side, false);
                    if !is_solution(&system, &solution, &right_side, compute_norm(&right_side)) {
                        return Err(ModelError::IllConditionedFixedPoint {
                            condition_number: f64::EPSILON.recip(),
                        });
                    }
                    if !is_complete {
                        self.least_squares_theta = basis.to_weights.apply(&solution);
                    }
                    self.span_solver = Ok(Arc::new(solver));
                    return Ok(());
                }
                Err(_) if is_complete => return Ok(()),
                Err(error) => ill_conditioned = Some(error),
            }
        } else {
            self.span_solver = Err(Assumption::NextFeaturesInSpan);
        }

        let equations = row_scaling.multiply(&self.basis_a);
        let row_space = match (find_row_space(&equations, &basis), ill_conditioned) {
            (Some(row_space), Some(error)) if row_space.nrows() == basis.get_rank() => Err(error),
            (Some(row_space), _) => Ok(row_space),
            (None, error) => Err(error.unwrap_or(ModelError::IllConditionedFixedPoint {
                condition_number: 1e11,
            })),
        }?;
        let theta = solve_least_squares(&equations, &right_side, &row_space);
        // The residual is judged with each feature in its own units.
        let scales: Vec<_> = basis
            .feature_scales
            .iter()
            .map(|&scale| if scale.is_finite() { scale } else { 1.0 })
            .collect();
        let scaled_equations = equations.multiply(&Matrix::from_diagonal(
            scales.iter().map(|scale| scale.recip()),
        ));
        let scaled_theta = Matrix::from_diagonal(scales).apply(&theta);
        self.has_fixed_point =
            is_solution(&scaled_equations, &scaled_theta, &right_side, reward_scale);
        self.least_squares_theta = if self.has_fixed_point {
            theta
        } else {
            solve_least_squares(&self.a, &self.b, &row_space)
        };
        Ok(())
    }

    /// The model of a built-in problem or a file.
    pub fn load(name_or_path: &str) -> Result<Self, Error> {
        Self::new(Problem::load(name_or_path)?)
            .map_err(|error| error.in_file(name_or_path.as_ref()))
    }

    /// The problem.
    pub fn problem(&self) -> &Problem {
        &self.problem
    }

    /// ξ, the weight of each state.
    pub fn xi(&self) -> &[f64] {
        &self.xi
    }

    /// The rows of A = E\[ρφΔφᵀ\].
    pub fn a(&self) -> Vec<Vec<f64>> {
        self.a.copy_rows()
    }

    /// b = E\[ρrφ\].
    pub fn b(&self) -> Vec<f64> {
        self.b.clone()
    }

    /// The rows of C = E\[φφᵀ\].
    pub fn c(&self) -> Vec<Vec<f64>> {
        self.c.copy_rows()
    }

    /// θ* = A⁺b, if it solves Aθ = b.
    pub fn theta_star(&self) -> Option<&[f64]> {
        self.has_fixed_point.then_some(&self.least_squares_theta)
    }

    /// The target policy's value in each state. Only an unreachable state can lack one.
    pub fn value(&self) -> Vec<Option<f64>> {
        self.value
            .iter()
            .zip(&self.problem.has_value)
            .map(|(&value, defined)| defined.then_some(value))
            .collect()
    }

    /// The target policy's value from the start distribution.
    pub fn start_value(&self) -> f64 {
        self.problem
            .start()
            .iter()
            .zip(&self.value)
            .map(|(p, value)| p * value)
            .sum()
    }

    /// The rank of C.
    pub fn rank(&self) -> usize {
        self.basis.get_rank()
    }

    /// ν, C's least non-zero eigenvalue.
    pub fn nu(&self) -> f64 {
        // C⁺ = WWᵀ gives full relative accuracy, which an eigendecomposition of C does not.
        // It is computed outside the lock, which rayon's work stealing could re-enter.
        let nu = self.nu.get().copied().unwrap_or_else(|| {
            self.compute_whitening()
                .compute_spectral_norm()
                .recip()
                .powi(2)
        });
        *self.nu.get_or_init(|| nu)
    }

    /// τ_C, C's largest eigenvalue.
    pub fn tau_c(&self) -> f64 {
        *self
            .tau_c
            .get_or_init(|| self.c.compute_largest_eigenvalue())
    }

    /// The largest true importance ratio that a sample can have.
    pub fn rho_max(&self) -> f64 {
        self.samples
            .iter()
            .map(|sample| sample.outcome.rho)
            .fold(0.0, f64::max)
    }

    /// ‖V − ΠV‖_ξ, the least value error that the features allow.
    pub fn approximation_error(&self) -> f64 {
        self.approximation_error
    }

    /// Reasons why errors weighted by ξ may not be the intended ones, for samples drawn this way.
    pub fn list_warnings(&self, sampling: Sampling) -> Vec<Warning> {
        let mut warnings = Vec::new();
        if self.problem.get_spec().state_weights.is_none() {
            let is_start_transient = self
                .problem
                .start()
                .iter()
                .zip(&self.xi)
                .all(|(&p, &weight)| p == 0.0 || weight == 0.0);
            let class_count = if sampling == Sampling::Trajectory {
                count_closed_classes(&self.problem)
            } else {
                1
            };
            warnings.extend(is_start_transient.then_some(Warning::TransientStart));
            warnings
                .extend((class_count > 1).then_some(Warning::SeveralClosedClasses { class_count }));
        }
        warnings
    }

    /// The model whose samples are those that learners get.
    pub(crate) fn get_learner_model(&self) -> &Self {
        self.estimated.as_deref().unwrap_or(self)
    }

    pub(crate) fn get_expectation(&self) -> Expectation<'_> {
        Expectation {
            features: &self.features,
            samples: &self.samples,
        }
    }

    /// W, whose columns span C's range, with WᵀCW = I.
    pub(crate) fn compute_whitening(&self) -> Matrix {
        self.basis.compute_whitening()
    }

    /// ‖Wᵀ E[ρφφ′ᵀ] W‖, which Kolter's condition bounds by 1.
    pub(crate) fn compute_transition_norm(&self) -> f64 {
        let (expectation, inverse) = (
            Expectation {
                features: &self.basis.coordinates,
                samples: &self.samples,
            },
            &self.basis.factor.inverse,
        );
        let moment =
            expectation.compute_matrix(Combination::PHI, Combination::NEXT_PHI, &|sample| {
                sample.outcome.rho
            });
        inverse
            .multiply(&moment)
            .multiply(&inverse.transpose())
            .compute_spectral_norm()
    }

    /// A function that applies (WᵀAW)⁻¹, or its transpose if its second argument is true.
    ///
    /// It exists if WᵀAW is non-singular, and Av = 0 whenever Cv = 0.
    pub(crate) fn get_whitened_inverse(
        &self,
    ) -> Result<impl Fn(&[f64], bool) -> Vec<f64> + Sync, Assumption> {
        let (solver, factor) = (
            self.span_solver
                .as_ref()
                .map_err(|&assumption| assumption)?,
            &self.basis.factor,
        );
        let divide = |x: Vec<f64>| {
            x.iter()
                .zip(&factor.weights)
                .map(|(x, weight)| x / weight)
                .collect::<Vec<_>>()
        };
        // WᵀAW = L⁻¹ diag(weights) N L⁻ᵀ.
        Ok(move |vector: &[f64], is_transposed: bool| {
            let input = factor.lower.apply(vector);
            let output = if is_transposed {
                divide(solver.solve(&input, true))
            } else {
                solver.solve(&divide(input), false)
            };
            factor.lower.apply_transpose(&output)
        })
    }
}

impl TryFrom<Problem> for Model {
    type Error = Error;

    fn try_from(problem: Problem) -> Result<Self, Error> {
        Self::new(problem)
    }
}

/// A model is stored as its problem.
impl Serialize for Model {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.problem.serialize(serializer)
    }
}
