//! The exact moments after n steps, in log₂ n matrix products.
//!
//! The increment of 2k steps is 2L + L², where L is that of k steps. Leaving out the identity avoids cancellation.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};

use super::recursion::{Moments, Recursion};
use super::system::{MEASURES, MomentSystem};
use crate::Progress;
use crate::execution::progress::{Cancelled, check_cancellation};
use crate::linear::multiply_dense;

/// The largest power is applied up to 2^this times, which is cheaper than squaring it further.
const REPEATED_BITS: u32 = 4;

/// The increment of 2^k steps. It is block triangular: X feeds Y, and both feed S.
struct Increment {
    second: Mat<f64>,
    /// From each column of Y to itself.
    mean: Mat<f64>,
    /// From X to Y, whose columns are stacked.
    coupling: Mat<f64>,
    /// From X and from Y to S.
    second_to_sums: Mat<f64>,
    cross_to_sums: Mat<f64>,
}

/// 2L + L².
fn double_increment(increment: &Mat<f64>) -> Mat<f64> {
    multiply_dense(increment.as_ref(), increment.as_ref()) + increment * 2.0
}

/// (I + `increment`)^`step_count` × `vector`.
pub(super) fn apply_power(
    mut increment: Mat<f64>,
    mut step_count: u64,
    mut vector: Mat<f64>,
) -> Mat<f64> {
    while step_count >> REPEATED_BITS > 1 {
        if step_count % 2 == 1 {
            vector += &increment * &vector;
        }
        (increment, step_count) = (double_increment(&increment), step_count / 2);
    }
    (0..step_count).fold(vector, |vector, _| &increment * &vector + vector)
}

impl Increment {
    fn new(recursion: Recursion<'_>) -> Self {
        let (system, second) = (recursion.system, recursion.build_second_blocks().to_dense());
        let mean = recursion.build_mean_blocks().to_dense();
        let (height, width) = (mean.nrows(), system.sum_width);
        let mut coupling = Mat::zeros(height * width, second.ncols());
        let (mut second_to_sums, mut cross_to_sums) = (
            Mat::zeros(MEASURES.len(), second.ncols()),
            Mat::zeros(MEASURES.len(), height * width),
        );
        for (row, column) in (0..height).flat_map(|row| (0..width).map(move |column| (row, column)))
        {
            let product = system.get_product_index(row, column);
            (0..height).for_each(|i| {
                coupling[(column * height + i, product)] += mean[(i, row)] + f64::from(i == row)
            });
            for (measure, form) in system
                .list_quadratic_forms()
                .enumerate()
                .filter(|_| row % system.size < width)
            {
                second_to_sums[(measure, product)] += form[(row % system.size, column)];
                cross_to_sums[(measure, column * height + row)] =
                    2.0 * form[(row % system.size, column)];
            }
        }
        Self {
            second,
            mean,
            coupling,
            second_to_sums,
            cross_to_sums,
        }
    }

    /// The increments of X, Y and S, for each column of `second` and `cross`.
    fn apply(&self, second: MatRef<'_, f64>, cross: MatRef<'_, f64>) -> [Mat<f64>; 3] {
        let (height, mut cross_change) = (
            self.mean.nrows(),
            multiply_dense(self.coupling.as_ref(), second),
        );
        for first in (0..cross.nrows()).step_by(height) {
            let output = cross_change.subrows_mut(first, height);
            matmul(
                output,
                Accum::Add,
                self.mean.as_ref(),
                cross.subrows(first, height),
                1.0,
                Par::Seq,
            );
        }
        let sums_change = &self.second_to_sums * second + &self.cross_to_sums * cross;
        [
            multiply_dense(self.second.as_ref(), second),
            cross_change,
            sums_change,
        ]
    }

    fn double(&self) -> Self {
        let [second, coupling, second_to_sums] =
            self.apply(self.second.as_ref(), self.coupling.as_ref());
        let (height, mut cross_to_sums) = (self.mean.nrows(), &self.cross_to_sums * 2.0);
        for first in (0..cross_to_sums.ncols()).step_by(height) {
            let (output, input) = (
                cross_to_sums.subcols_mut(first, height),
                self.cross_to_sums.subcols(first, height),
            );
            matmul(output, Accum::Add, input, self.mean.as_ref(), 1.0, Par::Seq);
        }
        Self {
            second: second + &self.second * 2.0,
            mean: double_increment(&self.mean),
            coupling: coupling + &self.coupling * 2.0,
            second_to_sums: second_to_sums + &self.second_to_sums * 2.0,
            cross_to_sums,
        }
    }
}

/// The increments of 1, 2, 4… steps, computed as they are needed.
#[derive(Default)]
pub(super) struct Powers(Vec<Increment>);

impl Powers {
    /// The multiply-adds that `step_count` steps take.
    pub fn estimate_work(system: &MomentSystem, step_count: u64) -> f64 {
        let mode_count = system.start.len() as f64;
        let (second, cross) = (
            mode_count * system.get_packed_size() as f64,
            mode_count * (system.size * system.sum_width) as f64,
        );
        let sample_count: usize = system.groups.iter().map(|group| group.samples.len()).sum();
        let squaring_count = step_count.ilog2().saturating_sub(REPEATED_BITS).max(4);
        f64::from(squaring_count) * second * second * (second + cross)
            + sample_count as f64 * (system.size as f64).powi(4)
    }

    pub fn compute_outputs(
        &mut self,
        recursion: Recursion<'_>,
        step_count: u64,
        progress: &dyn Progress,
    ) -> Result<Vec<f64>, Cancelled> {
        let top = step_count.ilog2().saturating_sub(REPEATED_BITS) as usize;
        while self.0.len() <= top {
            check_cancellation(progress)?;
            self.0.push(
                self.0
                    .last()
                    .map_or_else(|| Increment::new(recursion), Increment::double),
            );
        }
        let Moments { second, cross, .. } = recursion.system.create_initial_moments();
        let (height, width) = cross.shape();
        let mut state = [
            second,
            Mat::zeros(height * width, 1),
            Mat::zeros(MEASURES.len(), 1),
        ];
        let low_bits = (0..top).filter(|bit| step_count >> bit & 1 == 1);
        for bit in low_bits.chain(std::iter::repeat_n(top, (step_count >> top) as usize)) {
            let changes = self.0[bit].apply(state[0].as_ref(), state[1].as_ref());
            state
                .iter_mut()
                .zip(changes)
                .for_each(|(block, change)| *block += change);
        }
        let [second, cross, sums] = state;
        let cross =
            MatRef::from_column_major_slice(cross.col_as_slice(0), height, width).to_owned();
        Ok(recursion.system.extract_outputs(&Moments {
            second,
            cross,
            sums: sums.col_as_slice(0).to_vec(),
        }))
    }
}
