//! The rmspbe and the value error of a whole group of learners, from a sparse or a triangular matrix.

use fearless_simd::prelude::*;
use gtd_core::update::{SimdJob, SimdVector};
use gtd_core::{Number, SimdPath};

use crate::vector::MAX_LANES;

type V<S> = SimdVector<S, f64>;

/// Rows of a dense matrix that are multiplied together, so that each weight is loaded once for all of them.
const BAND: usize = 8;

/// √(‖Gθ − h‖² + floor²). Expanding the square would be cheaper, but would lose half the digits near zero.
pub struct Distance {
    /// Each row of G with few non-zeros, and its entry of h.
    sparse: Vec<(Vec<(usize, f64)>, f64)>,
    /// Bands of a triangular G: their columns from the diagonal on, and their entries of h.
    bands: Vec<(Vec<[f64; BAND]>, [f64; BAND])>,
    floor: f64,
}

impl Distance {
    /// From each row of G, as indices and values, and its entry of h.
    pub fn from_sparse_rows(rows: Vec<(Vec<(usize, f64)>, f64)>, floor: f64) -> Self {
        Self {
            sparse: rows,
            bands: Vec::new(),
            floor,
        }
    }

    /// From the entries of an upper-triangular [G h], where G has this shape.
    pub fn from_triangle(
        rows: usize,
        columns: usize,
        entry: &dyn Fn(usize, usize) -> f64,
        floor: f64,
    ) -> Self {
        let band = |first: usize, j: usize| {
            std::array::from_fn(|k| {
                if first + k < rows && first + k <= j {
                    entry(first + k, j)
                } else {
                    0.0
                }
            })
        };
        let bands = (0..rows)
            .step_by(BAND)
            .map(|i| ((i..columns).map(|j| band(i, j)).collect(), band(i, columns)));
        Self {
            sparse: Vec::new(),
            bands: bands.collect(),
            floor,
        }
    }

    /// The distance of each lane's θ, given by feature and then by lane.
    pub fn measure_group(&self, path: SimdPath, theta: &[f64]) -> [f64; MAX_LANES] {
        path.run(Measure(self, theta))
    }
}

struct Measure<'a>(&'a Distance, &'a [f64]);

impl SimdJob for Measure<'_> {
    type Output = [f64; MAX_LANES];

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> [f64; MAX_LANES] {
        let (Self(distance, theta), lanes) = (self, V::<S>::LANES);
        let mut squared = V::splat(simd, distance.floor * distance.floor);
        for (row, target) in &distance.sparse {
            let mut residual = V::splat(simd, -target);
            for &(j, x) in row {
                residual = V::load(simd, &theta[j * lanes..][..lanes])
                    .mul_add(V::splat(simd, x), residual);
            }
            squared = residual.mul_add(residual, squared);
        }
        for (band, (columns, targets)) in distance.bands.iter().enumerate() {
            let mut sums = [V::splat(simd, 0.0); BAND];
            for (column, weight) in columns
                .iter()
                .zip(theta[band * BAND * lanes..].chunks_exact(lanes))
            {
                let weight = V::load(simd, weight);
                for (sum, &x) in sums.iter_mut().zip(column) {
                    *sum = weight.mul_add(V::splat(simd, x), *sum);
                }
            }
            for (sum, &target) in sums.into_iter().zip(targets) {
                let residual = sum - V::splat(simd, target);
                squared = residual.mul_add(residual, squared);
            }
        }
        let mut distances = [0.0; MAX_LANES];
        squared.sqrt().0.store_slice(&mut distances[..lanes]);
        distances
    }
}
