//! Well-conditioned coordinates for the features' span, and its dimension.
//!
//! The rank is decided on each state's own feature vector, so it does not depend on the state's weight or on the
//! features' units.

use faer::{Mat, Side};

use super::error::ModelError;
use super::expectation::{Combination, Expectation};
use crate::linear::{
    Matrix, RowBasis, compute_max_norm, compute_norm, create_probe, subtract_vectors,
};

/// A feature that is at most this fraction of both 1 and the largest feature is rounding error in place of 0.
const ZERO_FEATURE_TOLERANCE: f64 = 1e-14;
/// A state's feature vector is in the span of others if it is within this fraction of its norm.
const SPAN_TOLERANCE: f64 = 1e-10;
/// The least accepted pivot, and the least that separates a rank-deficient span from `SPAN_TOLERANCE`.
const MIN_PIVOT: f64 = 1e-9;
const MIN_RANK_DEFICIENT_PIVOT: f64 = 1e-7;
/// The features serve as coordinates if no variance inflation factor is larger than this.
const MAX_DIRECT_INFLATION: f64 = 1e5;
const MAX_INFLATION: f64 = 1e10;

/// Coordinates Ψ = ΦT of the span of the weighted states' features, with Φ = ΨR on those states.
#[derive(Debug)]
pub(super) struct Basis {
    /// Ψ, with no entry above 1 in magnitude on the weighted states.
    pub coordinates: Matrix,
    /// T, whose columns lie in C's range.
    pub to_weights: Matrix,
    /// R.
    pub from_weights: Matrix,
    /// Whether T only selects and scales features.
    pub is_selection: bool,
    /// Each feature's largest magnitude, or infinity for a feature that is zero.
    pub feature_scales: Vec<f64>,
    pub factor: CholeskyFactor,
}

/// L, where LLᵀ = E[ψψᵀ].
#[derive(Debug)]
pub(super) struct CholeskyFactor {
    pub lower: Matrix,
    pub inverse: Matrix,
    /// The diagonal of E[ψψᵀ].
    pub weights: Vec<f64>,
    /// The largest diagonal entry of the inverse of E[ψψᵀ], once that is scaled to a unit diagonal.
    inflation: f64,
}

impl CholeskyFactor {
    fn new(gram: &Matrix) -> Option<Self> {
        let (weights, is_diagonal) = gram.extract_diagonal();
        let (roots, size): (Vec<_>, _) = (
            weights.iter().map(|weight| weight.sqrt()).collect(),
            weights.len(),
        );
        roots.iter().all(|root| root.is_normal()).then_some(())?;
        if is_diagonal {
            let inverse = Matrix::from_diagonal(roots.iter().map(|root| root.recip()));
            return Some(Self {
                lower: Matrix::from_diagonal(roots),
                inverse,
                weights,
                inflation: 1.0,
            });
        }
        let gram = gram.to_dense();
        let cholesky = Mat::from_fn(size, size, |i, j| gram[(i, j)] / roots[i] / roots[j])
            .llt(Side::Lower)
            .ok()?;
        let mut inverse = Mat::<f64>::identity(size, size);
        cholesky.L().solve_lower_triangular_in_place(&mut inverse);
        let inflation = inverse
            .col_iter()
            .map(|column| column.squared_norm_l2())
            .fold(0.0, f64::max);
        Some(Self {
            lower: Matrix::Dense(Mat::from_fn(size, size, |i, j| {
                roots[i] * cholesky.L()[(i, j)]
            })),
            inverse: Matrix::Dense(Mat::from_fn(size, size, |i, j| inverse[(i, j)] / roots[j])),
            weights,
            inflation,
        })
    }
}

fn compute_column_scales(matrix: &Matrix, xi: &[f64]) -> Vec<f64> {
    let mut scales = vec![0.0_f64; matrix.get_column_count()];
    matrix.visit_entries(|state, j, value| {
        if xi.get(state).is_some_and(|&weight| weight > 0.0) {
            scales[j] = scales[j].max(value.abs());
        }
    });
    scales
}

impl Basis {
    /// `c` is E[φφᵀ].
    pub fn new(expectation: Expectation<'_>, xi: &[f64], c: &Matrix) -> Result<Self, ModelError> {
        let mut feature_scales = compute_column_scales(expectation.features, xi);
        let zero_limit = ZERO_FEATURE_TOLERANCE * compute_max_norm(&feature_scales).min(1.0);
        feature_scales
            .iter_mut()
            .filter(|scale| **scale <= zero_limit)
            .for_each(|scale| *scale = f64::INFINITY);

        let select_features = |convert: fn(f64) -> f64| {
            let used = feature_scales
                .iter()
                .enumerate()
                .filter(|(_, scale)| scale.is_finite());
            Matrix::from_rows(
                used.map(|(j, &scale)| vec![(j, convert(scale))]).collect(),
                feature_scales.len(),
            )
        };
        let (to_weights, from_weights) = (
            select_features(f64::recip).transpose(),
            select_features(|scale| scale),
        );
        let factor = CholeskyFactor::new(&to_weights.multiply_transpose(c).multiply(&to_weights));
        match factor.filter(|factor| factor.inflation <= MAX_DIRECT_INFLATION) {
            Some(factor) => {
                let coordinates = expectation.features.multiply(&to_weights);
                Ok(Self {
                    coordinates,
                    to_weights,
                    from_weights,
                    is_selection: true,
                    feature_scales,
                    factor,
                })
            }
            None => Self::orthogonalize(expectation, xi, feature_scales),
        }
    }

    /// Orthogonalises the states' feature vectors, the most frequent states first.
    ///
    /// A coordinate that only rare states need is then exactly 0 on the frequent ones, so it keeps its relative
    /// accuracy in every expectation. C itself is never factored, which would square the condition number.
    fn orthogonalize(
        expectation: Expectation<'_>,
        xi: &[f64],
        feature_scales: Vec<f64>,
    ) -> Result<Self, ModelError> {
        let features = expectation.features;
        let scale_row = |state: usize| {
            features
                .copy_row(state)
                .iter()
                .zip(&feature_scales)
                .map(|(x, scale)| x / scale * f64::from(xi[state] > 0.0))
                .collect()
        };
        let rows = (0..xi.len()).map(scale_row).collect();
        let RowBasis {
            basis,
            coefficients,
            min_pivot,
        } = RowBasis::new(
            rows,
            &|state| xi[state].sqrt(),
            SPAN_TOLERANCE,
            0.0,
            usize::MAX,
        );
        let (rank, feature_count) = basis.shape();
        let is_rank_deficient = rank
            < feature_scales
                .iter()
                .filter(|scale| scale.is_finite())
                .count();
        if min_pivot
            < if is_rank_deficient {
                MIN_RANK_DEFICIENT_PIVOT
            } else {
                MIN_PIVOT
            }
        {
            return Err(ModelError::IllConditionedFeatures {
                condition_number: min_pivot.recip(),
            });
        }

        let scales: Vec<_> = coefficients
            .col_iter()
            .map(|column| column.norm_max())
            .collect();
        let restore_scale = |k: usize, j: usize| {
            if feature_scales[j].is_finite() {
                basis[(k, j)] * feature_scales[j] * scales[k]
            } else {
                0.0
            }
        };
        let from_weights = Matrix::Dense(Mat::from_fn(rank, feature_count, restore_scale));
        let mut to_weights = Matrix::Dense(Mat::from_fn(feature_count, rank, |j, k| {
            basis[(k, j)] / feature_scales[j] / scales[k]
        }));
        if is_rank_deficient {
            let range = Matrix::Dense(RowBasis::orthonormalize(from_weights.copy_rows()));
            to_weights = range.multiply_transpose(&range.multiply(&to_weights));
            let probe = create_probe(rank);
            let error = compute_norm(&subtract_vectors(
                &from_weights.apply(&to_weights.apply(&probe)),
                &probe,
            ));
            if error > 1e-7 || error.is_nan() {
                return Err(ModelError::IllConditionedFeatures {
                    condition_number: error / f64::EPSILON,
                });
            }
        }
        let mut coordinates = Mat::from_fn(xi.len() + 1, rank, |s, k| {
            if s < xi.len() {
                coefficients[(s, k)] / scales[k]
            } else {
                0.0
            }
        });
        for state in (0..xi.len()).filter(|&state| xi[state] == 0.0) {
            let projection = to_weights.apply_transpose(&features.copy_row(state));
            projection
                .into_iter()
                .enumerate()
                .for_each(|(k, x)| coordinates[(state, k)] = x);
        }
        let coordinates = Matrix::Dense(coordinates);
        let gram = Expectation {
            features: &coordinates,
            ..expectation
        }
        .compute_matrix(Combination::PHI, Combination::PHI, &|_| 1.0);
        match CholeskyFactor::new(&gram) {
            Some(factor) if factor.inflation <= MAX_INFLATION => Ok(Self {
                coordinates,
                to_weights,
                from_weights,
                is_selection: false,
                feature_scales,
                factor,
            }),
            factor => Err(ModelError::IllConditionedFeatures {
                condition_number: factor.map_or(f64::EPSILON.recip(), |factor| factor.inflation),
            }),
        }
    }

    pub fn get_rank(&self) -> usize {
        self.factor.weights.len()
    }

    /// Whether `phi` lies in the span.
    pub fn contains(&self, phi: &[f64]) -> bool {
        let projection = self
            .from_weights
            .apply_transpose(&self.to_weights.apply_transpose(phi));
        compute_norm(&subtract_vectors(phi, &projection)) <= SPAN_TOLERANCE * compute_norm(phi)
    }

    /// W = TL⁻ᵀ, whose columns span C's range with WᵀCW = I.
    pub fn compute_whitening(&self) -> Matrix {
        self.to_weights.multiply(&self.factor.inverse.transpose())
    }
}
