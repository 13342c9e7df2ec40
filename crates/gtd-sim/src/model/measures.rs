//! The four exact errors of a pair of weights.

use gtd_bounds::{Design, Measure, Method};
use serde::{Deserialize, Serialize};

use super::definition::Model;
use crate::linear::{Eigenpairs, Matrix, compute_max_norm, compute_norm, dot, subtract_vectors};

/// Computed eigenvalues of C below this fraction of the largest are rounding error.
const EIGENVALUE_TOLERANCE: f64 = 1e-14;

/// The allowance for rounding error in a difference of two sums, as a fraction of either.
const CANCELLATION_TOLERANCE: f64 = 1e-10;

/// The output of a run: θ̄ and ȳ.
#[derive(Clone, Debug, PartialEq)]
pub struct Estimate {
    /// The value function's weights.
    pub theta: Vec<f64>,
    /// The dual weights.
    pub y: Vec<f64>,
}

/// A value of each [`Measure`]; index it with one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Errors(#[serde(with = "crate::serde_adapters::bits")] [f64; 4]);

impl std::ops::Index<Measure> for Errors {
    type Output = f64;

    fn index(&self, measure: Measure) -> &f64 {
        &self.0[measure as usize]
    }
}

/// An error of θ, as √(‖matrix × θ − offset‖² + floor²).
pub(crate) struct AffineMeasure {
    pub matrix: Matrix,
    pub offset: Vec<f64>,
    pub floor: f64,
}

impl Model {
    /// The errors of `estimate`. The gap depends on the method's M and on the design's radii.
    ///
    /// # Panics
    /// If the estimate does not have one weight for each feature.
    pub fn errors(&self, method: Method, design: &Design, estimate: &Estimate) -> Errors {
        let Errors(mut errors) = self.compute_errors_without_gap(&estimate.theta);
        errors[Measure::Gap as usize] = self.compute_gap(method, design, estimate);
        Errors(errors)
    }

    /// The errors of `theta`, with NaN for the gap, which only a projected learner has.
    ///
    /// # Panics
    /// If `theta` does not have one weight for each feature.
    pub fn compute_errors_without_gap(&self, theta: &[f64]) -> Errors {
        Errors(Measure::ALL.map(|measure| self.compute_error(measure, theta)))
    }

    /// The estimate before any learning: (θ₁, 0).
    pub fn create_initial_estimate(&self) -> Estimate {
        Estimate {
            theta: self.problem().initial_theta(),
            y: vec![0.0; self.problem().features()],
        }
    }

    /// √(eᵀC⁺e), for e = b − Aθ.
    pub fn rmspbe(&self, theta: &[f64]) -> f64 {
        compute_norm(
            &self
                .basis
                .factor
                .inverse
                .apply(&subtract_vectors(&self.basis_b, &self.basis_a.apply(theta))),
        )
    }

    /// ‖V − Φθ‖_ξ.
    pub fn value_error(&self, theta: &[f64]) -> f64 {
        let errors = self
            .xi()
            .iter()
            .zip(subtract_vectors(&self.value, &self.features.apply(theta)));
        errors
            .filter(|&(&weight, _)| weight > 0.0)
            .map(|(weight, error)| weight * error * error)
            .sum::<f64>()
            .sqrt()
    }

    /// ‖V − Φθ*‖_ξ, if there is a fixed point.
    pub fn fixed_point_error(&self) -> Option<f64> {
        self.theta_star().map(|theta| self.value_error(theta))
    }

    /// One error of `theta`. The gap is NaN.
    pub(crate) fn compute_error(&self, measure: Measure, theta: &[f64]) -> f64 {
        match measure {
            Measure::Gap => f64::NAN,
            Measure::Residual => compute_norm(&self.compute_residual(theta)),
            Measure::Rmspbe => self.rmspbe(theta),
            Measure::ValueError => self.value_error(theta),
        }
    }

    /// A lower bound on `measure` over ‖θ‖ ≤ `radius`, which is its minimum there but for rounding error.
    pub(crate) fn compute_least_error(&self, measure: Measure, radius: f64) -> Option<f64> {
        let AffineMeasure {
            matrix,
            offset,
            floor,
        } = self.build_affine_measure(measure)?;
        let Eigenpairs { values, vectors } = Eigenpairs::new(&matrix.multiply_transpose(&matrix))?;
        let min_value = EIGENVALUE_TOLERANCE * compute_max_norm(&values);
        let components = vectors.apply_transpose(&matrix.apply_transpose(&offset));
        let axes: Vec<_> = components
            .into_iter()
            .zip(values.iter().map(|value| value.max(min_value)))
            .collect();
        // ‖Gθ − g‖² = ‖g‖² − 2(⟨Gᵀg, θ⟩ − ½θᵀGᵀGθ).
        let squared_error = (1.0 - CANCELLATION_TOLERANCE) * dot(&offset, &offset)
            - 2.0 * maximize_over_ball(&axes, radius);
        Some(squared_error.max(0.0).sqrt().hypot(floor))
    }

    /// The affine form of `measure`. The gap has none.
    pub(crate) fn build_affine_measure(&self, measure: Measure) -> Option<AffineMeasure> {
        let (factor, from_weights) = (&self.basis.factor, &self.basis.from_weights);
        let (matrix, offset, floor) = match measure {
            Measure::Gap => return None,
            Measure::Residual => (self.a.clone(), self.b.clone(), 0.0),
            Measure::Rmspbe => (
                factor.inverse.multiply(&self.basis_a),
                factor.inverse.apply(&self.basis_b),
                0.0,
            ),
            Measure::ValueError => (
                factor.lower.multiply_transpose(from_weights),
                self.whitened_value.clone(),
                self.approximation_error(),
            ),
        };
        Some(AffineMeasure {
            matrix,
            offset,
            floor,
        })
    }

    fn compute_residual(&self, theta: &[f64]) -> Vec<f64> {
        subtract_vectors(&self.b, &self.a.apply(theta))
    }

    fn compute_gap(
        &self,
        method: Method,
        design: &Design,
        Estimate { theta, y }: &Estimate,
    ) -> f64 {
        let residual = self.compute_residual(theta);
        let (axes, y_m_y) = if method == Method::Gtd {
            (vec![(compute_norm(&residual), 1.0)], dot(y, y))
        } else {
            let Some(Eigenpairs { values, vectors }) =
                self.eigenpairs.get_or_init(|| Eigenpairs::new(&self.c))
            else {
                return f64::NAN;
            };
            // A diagonal C has exact eigenvalues.
            let floor = if matches!(vectors, Matrix::Dense(_)) {
                EIGENVALUE_TOLERANCE * self.tau_c()
            } else {
                0.0
            };
            let axes = vectors
                .apply_transpose(&residual)
                .into_iter()
                .zip(values.iter().copied());
            (
                axes.filter(|&(_, value)| value > floor).collect(),
                dot(y, &self.c.apply(y)),
            )
        };
        let minimum = dot(&self.b, y)
            - design.radius_theta * compute_norm(&self.a.apply_transpose(y))
            - y_m_y / 2.0;
        maximize_over_ball(&axes, design.radius_y) - minimum
    }
}

/// The maximum of ⟨e, y⟩ − ½yᵀMy over the ball, given e's component and M's eigenvalue on each axis.
fn maximize_over_ball(axes: &[(f64, f64)], radius: f64) -> f64 {
    let sum_terms = |shift: f64, power: i32| {
        axes.iter()
            .map(|&(z, value)| (z / (value + shift)).powi(2) / (value + shift).powi(power))
            .sum::<f64>()
    };
    // The maximiser is (M + shift I)⁻¹e. 1/‖y‖ is concave in the shift, so Newton's method converges from below.
    // Each axis alone gives a lower bound on the shift.
    let mut shift = axes
        .iter()
        .map(|&(z, value)| z.abs() / radius - value)
        .fold(0.0, f64::max);
    for _ in 0..200 {
        let squared_norm = sum_terms(shift, 0);
        let next =
            shift + (squared_norm.sqrt() / radius - 1.0) * squared_norm / sum_terms(shift, 1);
        if next > shift { shift = next } else { break }
    }
    // The dual value: an error in the shift changes it only to second order.
    (sum_terms(shift, -1) + shift * radius * radius) / 2.0
}
