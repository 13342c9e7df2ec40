//! The features: a constant, whitened coordinates, an indicator for each label, and Matérn kernels at centres.
//!
//! Passes over the log use the kernels as they are. Their sums are then orthonormalised by the Cholesky factor of the
//! centres' kernel matrix, which makes each prefix of the features a basis of its own.

use faer::{Mat, Side};
use fearless_simd::{Level, dispatch};

use super::survey::Survey;
use crate::hash::mix_bits;
use crate::reason::Reason;
use crate::solve::{compute_dot, compute_whitening};

/// The constant feature's value. It is large, so that the ridge does not shrink the constant.
const CONSTANT: f64 = 100.0;

/// A column is dropped if the others leave less than this share of its variance unexplained.
const MIN_UNEXPLAINED_SHARE: f64 = 1e-7;

/// The squared distance between two labels, which is the mean one between two rows' coordinates.
const LABEL_SQUARED_DISTANCE: f64 = 2.0;

/// Keeps the centres' kernel matrix positive definite.
const KERNEL_JITTER: f64 = 1e-7;

/// The map from a row's inputs to uncorrelated coordinates whose squares sum to 1 on average.
pub struct Coordinates {
    means: Vec<f64>,
    /// The weights of the inputs in each coordinate.
    weights: Vec<Vec<f64>>,
    /// The inputs that are neither constant nor a combination of the others.
    pub independent_inputs: Vec<usize>,
}

impl Coordinates {
    pub fn new(survey: &Survey<'_>) -> Self {
        let means = survey.compute_means();
        let whitening =
            compute_whitening(survey.compute_covariances().as_ref(), MIN_UNEXPLAINED_SHARE);
        let whitening = whitening.map_or(Mat::zeros(means.len(), 0), |(whitening, _)| whitening);
        let scale = (whitening.ncols() as f64).sqrt().recip();
        let weights: Vec<Vec<f64>> = whitening
            .col_iter()
            .map(|column| column.iter().map(|weight| scale * weight).collect())
            .collect();
        let independent_inputs = (0..means.len())
            .filter(|&input| weights.iter().any(|row| row[input] != 0.0))
            .collect();
        Self {
            means,
            weights,
            independent_inputs,
        }
    }

    pub fn get_count(&self) -> usize {
        self.weights.len()
    }

    /// Whether inputs with these covariances vary in a direction that has no coordinate.
    pub fn omits_direction(&self, covariances: &Mat<f64>) -> bool {
        compute_whitening(covariances.as_ref(), MIN_UNEXPLAINED_SHARE)
            .is_ok_and(|(whitening, _)| whitening.ncols() > self.get_count())
    }

    #[inline(always)]
    fn write_coordinates(&self, inputs: &[f64], coordinates: &mut [f64]) {
        for (coordinate, weights) in coordinates.iter_mut().zip(&self.weights) {
            let terms = inputs.iter().zip(&self.means).zip(weights);
            *coordinate = terms
                .map(|((input, mean), weight)| (input - mean) * weight)
                .sum();
        }
    }
}

/// The Matérn 3/2 kernel, (1 + d)e⁻ᵈ for d = √3 times the distance.
///
/// The exponential is a Taylor polynomial of e^(−d/64), squared six times, so that a loop over it is vectorised.
#[inline(always)]
fn compute_kernel(squared_distance: f64) -> f64 {
    const MAX_DISTANCE: f64 = 32.0;
    const COEFFICIENTS: [f64; 8] = [
        1.0 / 5040.0,
        1.0 / 720.0,
        1.0 / 120.0,
        1.0 / 24.0,
        1.0 / 6.0,
        0.5,
        1.0,
        1.0,
    ];
    let distance = (3.0 * squared_distance).sqrt();
    let distance = if distance < MAX_DISTANCE {
        distance
    } else {
        MAX_DISTANCE
    };
    let exponent = distance * (-1.0 / 64.0);
    let root = COEFFICIENTS
        .into_iter()
        .fold(1.0 / 40320.0, |sum, coefficient| {
            sum * exponent + coefficient
        });
    (1.0 + distance) * (0..6).fold(root, |power, _| power * power)
}

/// Points by column, so that a loop over them is vectorised.
#[derive(Default)]
struct Points {
    coordinates: Vec<Vec<f64>>,
    labels: Vec<f64>,
}

impl Points {
    fn push(&mut self, coordinates: &[f64], label: u32) {
        self.coordinates.resize(coordinates.len(), Vec::new());
        self.coordinates
            .iter_mut()
            .zip(coordinates)
            .for_each(|(column, &coordinate)| column.push(coordinate));
        self.labels.push(label.into());
    }

    fn get_point(&self, index: usize) -> (Vec<f64>, u32) {
        (
            self.coordinates
                .iter()
                .map(|column| column[index])
                .collect(),
            self.labels[index] as u32,
        )
    }

    #[inline(always)]
    fn write_squared_distances(&self, coordinates: &[f64], label: u32, distances: &mut [f64]) {
        for (distance, &other) in distances.iter_mut().zip(&self.labels) {
            *distance = if other == f64::from(label) {
                0.0
            } else {
                LABEL_SQUARED_DISTANCE
            };
        }
        for (&coordinate, column) in coordinates.iter().zip(&self.coordinates) {
            distances
                .iter_mut()
                .zip(column)
                .for_each(|(sum, other)| *sum += (other - coordinate) * (other - coordinate));
        }
    }

    /// Up to `count` of these points, by k-means++ seeding (Arthur and Vassilvitskii, 2007): each is drawn with a
    /// probability in proportion to its squared distance from those before.
    fn choose_centres(&self, count: usize) -> Self {
        let mut centres = Self::default();
        let mut nearest = vec![1.0; self.labels.len()];
        let mut distances = nearest.clone();
        let ones = nearest.clone();
        for draw in 0..count as u64 {
            let mut remaining = compute_dot(&nearest, &ones) * (mix_bits(draw + 1) >> 11) as f64
                / (1_u64 << 53) as f64;
            let is_drawn = |distance: &f64| {
                remaining -= distance;
                remaining < 0.0
            };
            let Some(index) = nearest.iter().position(is_drawn) else {
                break;
            };
            let (coordinates, label) = self.get_point(index);
            self.write_squared_distances(&coordinates, label, &mut distances);
            for (nearest, &distance) in nearest.iter_mut().zip(&distances) {
                *nearest = if draw == 0 || distance < *nearest {
                    distance
                } else {
                    *nearest
                };
            }
            centres.push(&coordinates, label);
        }
        centres
    }
}

pub struct Basis {
    pub coordinates: Coordinates,
    label_count: usize,
    centres: Points,
    /// L, such that L⁻¹ times the features is orthonormal in the kernel's norm.
    pub factor: Mat<f64>,
}

impl Basis {
    /// `label_count` is 0 in a log without labels.
    pub fn new(
        survey: &Survey<'_>,
        coordinates: Coordinates,
        label_count: usize,
        centre_count: usize,
    ) -> Result<Self, Reason> {
        let mut pool = Points::default();
        let mut buffer = vec![0.0; coordinates.get_count()];
        for point in &survey.pool {
            coordinates.write_coordinates(&point.inputs, &mut buffer);
            pool.push(&buffer, point.label);
        }
        let centres = pool.choose_centres(centre_count);
        let mut basis = Self {
            coordinates,
            label_count,
            centres,
            factor: Mat::new(),
        };
        let linear_count = basis.count_linear_features();
        let mut gram = Mat::identity(basis.get_feature_count(), basis.get_feature_count());
        for index in 0..basis.centres.labels.len() {
            let (coordinates, label) = basis.centres.get_point(index);
            let kernels = &mut gram.col_as_slice_mut(linear_count + index)[linear_count..];
            basis.write_kernels(&coordinates, label, kernels);
            kernels[index] += KERNEL_JITTER;
        }
        basis.factor = gram
            .llt(Side::Lower)
            .map_err(|_| Reason::Singular)?
            .L()
            .to_owned();
        Ok(basis)
    }

    /// The features before the kernels. The first is the constant.
    pub fn count_linear_features(&self) -> usize {
        1 + self.coordinates.get_count() + self.label_count
    }

    pub fn get_feature_count(&self) -> usize {
        self.count_linear_features() + self.centres.labels.len()
    }

    #[inline(always)]
    fn write_kernels(&self, coordinates: &[f64], label: u32, kernels: &mut [f64]) {
        self.centres
            .write_squared_distances(coordinates, label, kernels);
        kernels
            .iter_mut()
            .for_each(|kernel| *kernel = compute_kernel(*kernel));
    }

    /// Writes a row of `features` for each label, and for the same row of `inputs`.
    pub fn write_features(&self, inputs: &[f64], labels: &[u32], features: &mut [f64]) {
        dispatch!(Level::new(), _simd => self.write_rows(inputs, labels, features));
    }

    #[inline(always)]
    fn write_rows(&self, inputs: &[f64], labels: &[u32], features: &mut [f64]) {
        let input_rows = inputs.chunks_exact(self.coordinates.means.len());
        for ((inputs, &label), features) in input_rows
            .zip(labels)
            .zip(features.chunks_exact_mut(self.get_feature_count()))
        {
            let (linear, kernels) = features.split_at_mut(self.count_linear_features());
            linear[0] = CONSTANT;
            let (coordinates, indicators) = linear[1..].split_at_mut(self.coordinates.get_count());
            self.coordinates.write_coordinates(inputs, coordinates);
            (0..)
                .zip(indicators)
                .for_each(|(index, indicator)| *indicator = f64::from(index == label));
            self.write_kernels(coordinates, label, kernels);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::compute_kernel;

    #[test]
    fn matches_the_closed_form_of_the_kernel() {
        for index in 0..1000 {
            let distance = 0.05 * f64::from(index);
            let expected = (1.0 + distance) * (-distance).exp();
            assert!(
                (compute_kernel(distance * distance / 3.0) - expected).abs() < 1e-12,
                "{distance}"
            );
        }
    }
}
