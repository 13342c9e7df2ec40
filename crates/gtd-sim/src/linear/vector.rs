//! Vectors as slices.

use faer::{Accum, ColMut, ColRef, MatRef, Par};

pub(crate) fn dot(left: &[f64], right: &[f64]) -> f64 {
    ColRef::from_slice(left).transpose() * ColRef::from_slice(right)
}

/// The Euclidean norm, without overflow or underflow in the squares.
pub(crate) fn compute_norm(vector: &[f64]) -> f64 {
    ColRef::from_slice(vector).norm_l2()
}

/// The largest magnitude of an entry, or infinity if any is NaN.
pub(crate) fn compute_max_norm(vector: &[f64]) -> f64 {
    vector.iter().fold(0.0, |max, x| {
        if x.is_nan() {
            f64::INFINITY
        } else {
            x.abs().max(max)
        }
    })
}

/// `sum += scale × vector`.
pub(crate) fn add_scaled(sum: &mut [f64], scale: f64, vector: &[f64]) {
    sum.iter_mut()
        .zip(vector)
        .for_each(|(sum, x)| *sum += scale * x);
}

pub(crate) fn subtract_vectors(left: &[f64], right: &[f64]) -> Vec<f64> {
    left.iter()
        .zip(right)
        .map(|(left, right)| left - right)
        .collect()
}

pub(crate) fn multiply_vector(matrix: MatRef<'_, f64>, vector: &[f64]) -> Vec<f64> {
    let mut product = vec![0.0; matrix.nrows()];
    let (output, input) = (
        ColMut::from_slice_mut(&mut product).as_mat_mut(),
        ColRef::from_slice(vector).as_mat(),
    );
    faer::linalg::matmul::matmul(output, Accum::Replace, matrix, input, 1.0, Par::Seq);
    product
}

/// A fixed unit vector with pseudo-random entries, which in practice has a component along every eigenvector.
pub(crate) fn create_probe(length: usize) -> Vec<f64> {
    use rand::{RngExt, SeedableRng};
    let mut generator = rand::rngs::ChaCha8Rng::seed_from_u64(0);
    let probe: Vec<f64> = (0..length)
        .map(|_| generator.random_range(-1.0..1.0))
        .collect();
    let norm = compute_norm(&probe);
    probe.into_iter().map(|x| x / norm).collect()
}
