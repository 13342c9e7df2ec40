//! The exact moments after n steps, in log₂ n matrix products.
//!
//! The map of k steps is P + E, where P only moves probability between the modes and E is due to the updates. That of 2k
//! steps is P² + (PE + E(P + E)). Keeping E apart keeps its relative accuracy, however small the step sizes are.

use std::collections::VecDeque;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};

use super::recursion::{Moments, Recursion};
use super::system::{MEASURES, MomentSystem};
use crate::Progress;
use crate::execution::progress::{Cancelled, check_cancellation};
use crate::linear::{add_scaled, multiply_dense};

/// The largest power is applied up to 2^this times, which is cheaper than squaring it further.
const REPEATED_BITS: u32 = 4;

/// The powers that are kept, which serve every nearby step count with this many significant bits.
const KEPT_POWER_COUNT: usize = 18;
const SIGNIFICANT_BITS: u32 = 20;

/// The spacing of the step counts near `step_count` that the kept powers serve.
pub(crate) fn compute_count_spacing(step_count: u64) -> u64 {
    1 << (step_count.ilog2() + 1).saturating_sub(SIGNIFICANT_BITS)
}

/// The map of 2^k steps. It is block triangular: X feeds Y, and both feed S.
struct Power {
    /// P.
    modes: Mat<f64>,
    /// E, from X to itself.
    second: Mat<f64>,
    /// E, from each column of Y to itself.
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

/// Scales each column to sum to 1, so that rounding error does not compound into a gain or a loss of probability.
fn normalize_columns(mut modes: Mat<f64>) -> Mat<f64> {
    for mut column in modes.col_iter_mut() {
        let total = column.as_ref().sum();
        column /= total;
    }
    modes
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

impl Power {
    fn new(recursion: Recursion<'_>) -> Self {
        let system = recursion.system;
        let modes = normalize_columns(system.build_mode_matrix());
        let second = recursion.build_second_blocks().to_dense();
        let mean = recursion.build_mean_blocks().to_dense();
        let mean_map = add_modes(&modes, &mean);
        let (height, width) = (mean.nrows(), system.sum_width);
        let mut coupling = Mat::zeros(height * width, second.ncols());
        let (mut second_to_sums, mut cross_to_sums) = (
            Mat::zeros(MEASURES.len(), second.ncols()),
            Mat::zeros(MEASURES.len(), height * width),
        );
        for (row, column) in (0..height).flat_map(|row| (0..width).map(move |column| (row, column)))
        {
            let product = system.get_product_index(row, column);
            (0..height)
                .for_each(|i| coupling[(column * height + i, product)] += mean_map[(i, row)]);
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
            modes,
            second,
            mean,
            coupling,
            second_to_sums,
            cross_to_sums,
        }
    }

    /// (P + E) × `input`, for E one of `second` and `mean`.
    fn apply_block(&self, updates: &Mat<f64>, input: MatRef<'_, f64>) -> Mat<f64> {
        let mut output = multiply_dense(updates.as_ref(), input);
        add_mixture(&mut output, &self.modes, input);
        output
    }

    /// The columns of `cross`, each a stacked Y, after these steps from X = 0.
    fn apply_to_cross(&self, cross: MatRef<'_, f64>) -> Mat<f64> {
        let height = self.mean.nrows();
        let mut output = Mat::zeros(cross.nrows(), cross.ncols());
        for first in (0..cross.nrows()).step_by(height) {
            output
                .subrows_mut(first, height)
                .copy_from(self.apply_block(&self.mean, cross.subrows(first, height)));
        }
        output
    }

    fn apply(
        &self,
        State {
            second,
            cross,
            sums,
        }: State,
    ) -> State {
        State {
            sums: sums + &self.second_to_sums * &second + &self.cross_to_sums * &cross,
            cross: self.apply_to_cross(cross.as_ref()) + &self.coupling * &second,
            second: self.apply_block(&self.second, second.as_ref()),
        }
    }

    fn double(&self) -> Self {
        let second_map = add_modes(&self.modes, &self.second);
        let mean_map = add_modes(&self.modes, &self.mean);
        let double_updates = |updates: &Mat<f64>, map: &Mat<f64>| {
            let mut doubled = multiply_dense(updates.as_ref(), map.as_ref());
            add_mixture(&mut doubled, &self.modes, updates.as_ref());
            doubled
        };
        let height = self.mean.nrows();
        let mut cross_to_sums = self.cross_to_sums.clone();
        for first in (0..cross_to_sums.ncols()).step_by(height) {
            let output = cross_to_sums.subcols_mut(first, height);
            let input = self.cross_to_sums.subcols(first, height);
            matmul(output, Accum::Add, input, mean_map.as_ref(), 1.0, Par::Seq);
        }
        Self {
            modes: normalize_columns(&self.modes * &self.modes),
            second: double_updates(&self.second, &second_map),
            mean: double_updates(&self.mean, &mean_map),
            coupling: multiply_dense(self.coupling.as_ref(), second_map.as_ref())
                + self.apply_to_cross(self.coupling.as_ref()),
            second_to_sums: &self.second_to_sums * &second_map
                + &self.cross_to_sums * &self.coupling
                + &self.second_to_sums,
            cross_to_sums,
        }
    }
}

/// P + `updates`, with each entry of P as that multiple of an identity block.
fn add_modes(modes: &Mat<f64>, updates: &Mat<f64>) -> Mat<f64> {
    let block_size = updates.nrows() / modes.nrows();
    let mut sum = updates.clone();
    for column in 0..sum.ncols() {
        for target in 0..modes.nrows() {
            sum[(target * block_size + column % block_size, column)] +=
                modes[(target, column / block_size)];
        }
    }
    sum
}

/// Adds P × `input` to `output`. Their rows are grouped by mode.
fn add_mixture(output: &mut Mat<f64>, modes: &Mat<f64>, input: MatRef<'_, f64>) {
    let block_size = input.nrows() / modes.nrows();
    for (column, values) in input.col_iter().enumerate() {
        let values = values
            .try_as_col_major()
            .expect("the input is stored by columns")
            .as_slice();
        for (target, sums) in output
            .col_as_slice_mut(column)
            .chunks_mut(block_size)
            .enumerate()
        {
            for (source, block) in values.chunks(block_size).enumerate() {
                add_scaled(sums, modes[(target, source)], block);
            }
        }
    }
}

/// X, Y and S, each as one column.
struct State {
    second: Mat<f64>,
    cross: Mat<f64>,
    sums: Mat<f64>,
}

/// The maps of 1, 2, 4… steps, computed as they are needed. Only the latest are kept, so the memory is bounded.
#[derive(Default)]
pub(super) struct Powers {
    /// The first one kept is the map of 2^this steps.
    first_exponent: u32,
    kept: VecDeque<Power>,
}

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

    /// The map of 2^`exponent` steps. If it has been discarded, the squaring starts again.
    fn compute_power(
        &mut self,
        recursion: Recursion<'_>,
        exponent: u32,
        progress: &dyn Progress,
    ) -> Result<&Power, Cancelled> {
        if exponent < self.first_exponent {
            *self = Self::default();
        }
        while self.first_exponent + self.kept.len() as u32 <= exponent {
            check_cancellation(progress)?;
            let next = self
                .kept
                .back()
                .map_or_else(|| Power::new(recursion), Power::double);
            if self.kept.len() == KEPT_POWER_COUNT {
                self.kept.pop_front();
                self.first_exponent += 1;
            }
            self.kept.push_back(next);
        }
        Ok(&self.kept[(exponent - self.first_exponent) as usize])
    }

    pub fn compute_outputs(
        &mut self,
        recursion: Recursion<'_>,
        step_count: u64,
        progress: &dyn Progress,
    ) -> Result<Vec<f64>, Cancelled> {
        let top = step_count.ilog2().saturating_sub(REPEATED_BITS);
        let Moments { second, cross, .. } = recursion.system.create_initial_moments();
        let (height, width) = cross.shape();
        let mut state = State {
            second,
            cross: Mat::zeros(height * width, 1),
            sums: Mat::zeros(MEASURES.len(), 1),
        };
        let low_bits = (0..top).filter(|bit| step_count >> bit & 1 == 1);
        for exponent in low_bits.chain(std::iter::repeat_n(top, (step_count >> top) as usize)) {
            state = self
                .compute_power(recursion, exponent, progress)?
                .apply(state);
        }
        let State {
            second,
            cross,
            sums,
        } = state;
        let cross =
            MatRef::from_column_major_slice(cross.col_as_slice(0), height, width).to_owned();
        Ok(recursion.system.extract_outputs(&Moments {
            second,
            cross,
            sums: sums.col_as_slice(0).to_vec(),
        }))
    }
}

#[cfg(test)]
mod tests {
    use gtd_core::Td;

    use super::super::affine::AffineRule;
    use super::*;
    use crate::{Model, Sampling};

    #[test]
    fn keeps_a_bounded_number_of_powers_and_recomputes_the_others() {
        let model = Model::load("random-walk-off-policy").unwrap();
        let system = MomentSystem::new(
            &model,
            &AffineRule::new(Td).unwrap(),
            Sampling::Trajectory,
            true,
        )
        .unwrap();
        let recursion = Recursion {
            system: &system,
            alpha_theta: 0.01,
            alpha_y: 0.0,
        };
        let mut powers = Powers::default();
        let expected = powers.compute_outputs(recursion, 1_001, &()).unwrap();
        powers
            .compute_outputs(recursion, 999_999_999_999, &())
            .unwrap();
        assert_eq!(powers.kept.len(), KEPT_POWER_COUNT);
        assert_eq!(
            powers.compute_outputs(recursion, 1_001, &()).unwrap(),
            expected
        );
    }
}
