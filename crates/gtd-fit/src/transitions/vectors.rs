//! A table of feature vectors, dense or sparse.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use fearless_simd::{Level, Simd, SimdBase, SimdFloat, dispatch, f64x4};

/// Wider vectors are stored as their non-zeros.
const MAX_DENSE_WIDTH: usize = 256;

#[derive(Clone, Default)]
pub struct Vectors {
    pub(super) width: usize,
    pub(super) is_sparse: bool,
    pub(super) values: Vec<f64>,
    /// For sparse vectors, each value's index, and where each vector ends.
    pub(super) indices: Vec<u32>,
    pub(super) ends: Vec<u32>,
}

impl Vectors {
    /// Sets the form in which vectors of `width` are stored.
    pub(super) fn set_width(&mut self, width: usize) {
        (self.width, self.is_sparse) = (width, width > MAX_DENSE_WIDTH);
    }

    pub(super) fn clear(&mut self) {
        self.values.clear();
        self.indices.clear();
        self.ends.clear();
    }

    pub fn get_count(&self) -> usize {
        if self.is_sparse {
            self.ends.len()
        } else {
            self.values.len() / self.width.max(1)
        }
    }

    /// Appends `vector`, and returns the number of values that it took.
    #[inline]
    pub(super) fn push(&mut self, vector: &[f64]) -> usize {
        let start = self.values.len();
        if self.is_sparse {
            for (index, &value) in (0..).zip(vector).filter(|&(_, &value)| value != 0.0) {
                self.indices.push(index);
                self.values.push(value);
            }
            self.ends.push(self.values.len() as u32);
        } else {
            self.values.extend_from_slice(vector);
        }
        self.values.len() - start
    }

    /// A vector of a dense table.
    #[inline]
    pub fn get_dense(&self, vector: u32) -> &[f64] {
        debug_assert!(!self.is_sparse);
        &self.values[vector as usize * self.width..][..self.width]
    }

    /// A vector of a sparse table, as indices and values.
    #[inline]
    pub fn get_entries(&self, vector: u32) -> impl Iterator<Item = (usize, f64)> + Clone {
        let start = vector
            .checked_sub(1)
            .map_or(0, |previous| self.ends[previous as usize]);
        let range = start as usize..self.ends[vector as usize] as usize;
        self.indices[range.clone()]
            .iter()
            .map(|&index| index as usize)
            .zip(self.values[range].iter().copied())
    }

    /// `sum += multiple × vector`.
    #[inline]
    pub fn add_multiple(&self, vector: u32, multiple: f64, sum: &mut [f64]) {
        if self.is_sparse {
            self.get_entries(vector)
                .for_each(|(index, value)| sum[index] += multiple * value);
        } else {
            sum.iter_mut()
                .zip(self.get_dense(vector))
                .for_each(|(sum, value)| *sum += multiple * value);
        }
    }

    /// A vector as a dense slice, which is in `buffer` if the table is sparse.
    #[inline]
    pub fn densify<'a>(&'a self, vector: u32, buffer: &'a mut Vec<f64>) -> &'a [f64] {
        if !self.is_sparse {
            return self.get_dense(vector);
        }
        buffer.clear();
        buffer.resize(self.width, 0.0);
        self.add_multiple(vector, 1.0, buffer);
        buffer
    }

    /// Sets `products` to each vector's inner product with each column of `probes`: a row for each vector.
    pub fn multiply(&self, probes: MatRef<'_, f64>, products: &mut Mat<f64>) {
        products.resize_with(self.get_count(), probes.ncols(), |_, _| 0.0);
        if !self.is_sparse && probes.ncols() <= 4 {
            return dispatch!(Level::new(), simd => self.multiply_few_probes(simd, probes, products));
        }
        if !self.is_sparse {
            let vectors = MatRef::from_row_major_slice(&self.values, self.get_count(), self.width);
            return matmul(products, Accum::Replace, vectors, probes, 1.0, Par::Seq);
        }
        for (column, probe) in probes.col_iter().enumerate() {
            for (vector, product) in (0..).zip(products.col_as_slice_mut(column)) {
                *product = self
                    .get_entries(vector)
                    .map(|(index, value)| value * probe[index])
                    .sum();
            }
        }
    }

    /// [`multiply`](Self::multiply) with one probe in each lane. A general matrix product is twice as slow on so few.
    #[inline(always)]
    fn multiply_few_probes<S: Simd>(
        &self,
        simd: S,
        probes: MatRef<'_, f64>,
        products: &mut Mat<f64>,
    ) {
        let get_probe_entry = |j: usize, lane: usize| {
            if lane < probes.ncols() {
                probes[(j, lane)]
            } else {
                0.0
            }
        };
        let lanes: Vec<[f64; 4]> = (0..self.width)
            .map(|j| std::array::from_fn(|lane| get_probe_entry(j, lane)))
            .collect();
        let mut columns: Vec<_> = products
            .col_iter_mut()
            .filter_map(|column| Some(column.try_as_col_major_mut()?.as_slice_mut()))
            .collect();
        // Two vectors at a time hide the latency of the additions. The last may be paired with itself.
        for (pair_index, pair) in self.values.chunks(2 * self.width).enumerate() {
            let (first, second) = (&pair[..self.width], &pair[pair.len() - self.width..]);
            let mut sums = [f64x4::splat(simd, 0.0); 2];
            for ((lanes, &first), &second) in lanes.iter().zip(first).zip(second) {
                let lanes = f64x4::from_slice(simd, lanes);
                sums = [
                    lanes.mul_add(first, sums[0]),
                    lanes.mul_add(second, sums[1]),
                ];
            }
            let [first_sums, second_sums]: [[f64; 4]; 2] = [sums[0].into(), sums[1].into()];
            let second_row = 2 * pair_index + usize::from(pair.len() > self.width);
            for (lane, column) in columns.iter_mut().take(4).enumerate() {
                (column[2 * pair_index], column[second_row]) =
                    (first_sums[lane], second_sums[lane]);
            }
        }
    }
}
