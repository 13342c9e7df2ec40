//! The generalised conjugate residual method, with its subspace kept between right-hand sides.

use faer::MatRef;

use super::vector::{add_scaled, compute_norm, multiply_vector, subtract_vectors};

/// One pass of Gram–Schmidt loses the reciprocal of this factor in orthogonality, at most.
const MIN_SINGLE_PASS_FRACTION: f64 = 0.1;

type Operator<'a> = &'a dyn Fn(&[f64]) -> Vec<f64>;

/// Solves Mx = b for one operator M and any number of related right-hand sides.
pub(crate) struct KrylovSolver<'a> {
    apply: Operator<'a>,
    /// An approximation of M⁻¹.
    precondition: Operator<'a>,
    max_direction_count: usize,
    /// The search directions U, by columns.
    directions: Vec<f64>,
    /// MU, whose columns are orthonormal.
    images: Vec<f64>,
}

fn view_columns(values: &[f64], length: usize) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(values, length, values.len() / length)
}

impl<'a> KrylovSolver<'a> {
    pub fn new(
        apply: Operator<'a>,
        precondition: Operator<'a>,
        max_direction_count: usize,
    ) -> Self {
        Self {
            apply,
            precondition,
            max_direction_count,
            directions: Vec::new(),
            images: Vec::new(),
        }
    }

    /// Returns x once the updated residual is at most `tolerance`, or `None` if the directions run out first.
    ///
    /// Rounding error can leave the true residual larger, so the solution is refined once from it.
    pub fn solve(&mut self, right_side: &[f64], tolerance: f64) -> Option<Vec<f64>> {
        let mut solution = self.reduce_residual(right_side.to_vec(), tolerance)?;
        let residual = subtract_vectors(right_side, &(self.apply)(&solution));
        let norm = compute_norm(&residual);
        if norm > 10.0 * tolerance {
            add_scaled(
                &mut solution,
                1.0,
                &self.reduce_residual(residual, tolerance.max(0.01 * norm))?,
            );
        }
        norm.is_finite().then_some(solution)
    }

    fn reduce_residual(&mut self, mut residual: Vec<f64>, tolerance: f64) -> Option<Vec<f64>> {
        let length = residual.len();
        let mut coefficients = self.remove_image_components(&mut residual);
        let mut is_stalled = false;
        while compute_norm(&residual) > tolerance {
            if coefficients.len() >= self.max_direction_count.min(length) {
                // With a complete basis, what remains of the residual is rounding error.
                (coefficients.len() == length).then_some(())?;
                break;
            }
            // A step that leaves the residual unchanged would repeat its direction, so Arnoldi's next vector is used.
            let seed = if is_stalled {
                &self.images[self.images.len() - length..]
            } else {
                &residual
            };
            let mut direction = (self.precondition)(seed);
            let mut image = (self.apply)(&direction);
            let components = self.remove_image_components(&mut image);
            add_scaled(
                &mut direction,
                -1.0,
                &multiply_vector(view_columns(&self.directions, length), &components),
            );
            let norm = Some(compute_norm(&image)).filter(|norm| norm.is_normal())?;
            self.directions.extend(direction.iter().map(|x| x / norm));
            image.iter_mut().for_each(|x| *x /= norm);
            let coefficient = super::vector::dot(&image, &residual);
            is_stalled = coefficient.abs() < 0.1 * compute_norm(&residual);
            add_scaled(&mut residual, -coefficient, &image);
            self.images.extend(image);
            coefficients.push(coefficient);
        }
        Some(multiply_vector(
            view_columns(&self.directions, length),
            &coefficients,
        ))
    }

    /// Orthogonalises `vector` against the images by Gram–Schmidt, and returns the components removed.
    ///
    /// A second pass is needed only if the first cancels most of the vector.
    fn remove_image_components(&self, vector: &mut [f64]) -> Vec<f64> {
        let images = view_columns(&self.images, vector.len());
        let mut total = vec![0.0; images.ncols()];
        let initial_norm = compute_norm(vector);
        for _ in 0..2 {
            let components = multiply_vector(images.transpose(), vector);
            add_scaled(vector, -1.0, &multiply_vector(images, &components));
            add_scaled(&mut total, 1.0, &components);
            if compute_norm(vector) > MIN_SINGLE_PASS_FRACTION * initial_norm {
                break;
            }
        }
        total
    }
}
