//! The increment of X on independent samples without its matrix, and a preconditioner for systems in it.

use faer::linalg::matmul::matmul;
use faer::linalg::solvers::DenseSolveCore;
use faer::{Accum, Mat, MatRef, Par};

use super::affine::{AffineUpdate, THETA_DIFFERENCE, THETA_PHI, Y_PHI};
use super::recursion::Recursion;
use super::system::{MomentSystem, Sample};
use crate::linear::add_scaled;

/// Powers of the mean update are kept until their norm is below this.
const NEGLIGIBLE_POWER: f64 = 0.1;
/// A power of this norm shows that the mean update is unstable.
const DIVERGENT_POWER: f64 = 1e12;

/// X ↦ E[GX + XGᵀ + GXGᵀ], where G = R − kJ: R has rank at most 3, k is y's decay, and J selects y.
pub(super) struct SecondMomentOperator<'a> {
    system: &'a MomentSystem,
    updates: Vec<AffineUpdate>,
    /// E[G], E[kG] and E[k²].
    mean: Mat<f64>,
    decay_mean: Mat<f64>,
    squared_decay: f64,
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    // The vectors are short, so four partial sums beat a call into faer.
    let (left_chunks, right_chunks) = (left.as_chunks::<4>(), right.as_chunks::<4>());
    let chunks = left_chunks.0.iter().zip(right_chunks.0);
    let sums = chunks.fold([0.0; 4], |sums, (a, b)| {
        std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane])
    });
    sums.iter().sum::<f64>()
        + left_chunks
            .1
            .iter()
            .zip(right_chunks.1)
            .map(|(a, b)| a * b)
            .sum::<f64>()
}

impl<'a> SecondMomentOperator<'a> {
    pub fn new(recursion: Recursion<'a>) -> Self {
        let (system, samples) = (recursion.system, &recursion.system.groups[0].samples);
        let updates: Vec<_> = samples
            .iter()
            .map(|sample| recursion.compute_update(sample))
            .collect();
        Self {
            system,
            mean: recursion.sum_increments(samples, &|_| 1.0),
            decay_mean: recursion
                .sum_increments(samples, &|sample| recursion.compute_update(sample).y_decay),
            squared_decay: samples
                .iter()
                .zip(&updates)
                .map(|(s, update)| s.probability * update.y_decay.powi(2))
                .sum(),
            updates,
        }
    }

    pub fn apply(&self, packed: &[f64]) -> Vec<f64> {
        let (&MomentSystem { rank, size, .. }, x) =
            (self.system, self.system.unpack_matrix(packed));
        let y_count = size - 1 - rank;
        // `half` plus its transpose is the result.
        let mut half = self.apply_low_rank_part(&x) + &self.mean * &x;
        let y_columns = half.subcols_mut(rank, y_count);
        matmul(
            y_columns,
            Accum::Add,
            self.decay_mean.as_ref(),
            x.subcols(rank, y_count),
            -1.0,
            Par::Seq,
        );
        let compute_entry = |(i, j): (usize, usize)| {
            half[(i, j)] + half[(j, i)]
                - if i >= rank && j < size - 1 {
                    self.squared_decay * x[(i, j)]
                } else {
                    0.0
                }
        };
        self.system
            .list_packed_indices()
            .map(compute_entry)
            .collect()
    }

    /// A matrix whose sum with its transpose is E[RXRᵀ]. It costs O(rank) for each sample.
    fn apply_low_rank_part(&self, x: &Mat<f64>) -> Mat<f64> {
        let (
            &MomentSystem {
                rank, size, gamma, ..
            },
            system,
        ) = (self.system, self.system);
        let (y_count, constant) = (size - 1 - rank, size - 1);
        let features =
            MatRef::from_column_major_slice(&system.features, rank, system.features.len() / rank);
        // For each state: E[z φ·θ] and E[z φ·y].
        let (with_theta, with_y) = (
            x.subcols(0, rank) * features,
            x.subcols(rank, y_count) * features.subrows(0, y_count),
        );
        // For each state: the vector in θ and y whose outer product with its φ enters the θ-columns, and the y-columns.
        let (mut theta_factors, mut y_factors) = (
            Mat::zeros(rank, features.ncols()),
            Mat::zeros(size, features.ncols()),
        );
        let (mut difference, mut with_difference) = (vec![0.0; rank], vec![0.0; size]);
        for (
            &Sample {
                state,
                next,
                probability,
                ..
            },
            update,
        ) in system.groups[0].samples.iter().zip(&self.updates)
        {
            let phi = system.get_features(state);
            difference.copy_from_slice(phi);
            add_scaled(&mut difference, -gamma, system.get_features(next));
            with_difference.copy_from_slice(with_theta.col_as_slice(state));
            add_scaled(&mut with_difference, -gamma, with_theta.col_as_slice(next));

            // The second moments of (Δφ·θ, φ·y, 1), and from them those of the three multiples.
            let (with_phi_y, phi_y) = (with_y.col_as_slice(state), &phi[..y_count]);
            let mixed = dot(&with_difference[rank..constant], phi_y);
            let inputs = [
                [
                    dot(&with_difference[..rank], &difference),
                    mixed,
                    with_difference[constant],
                ],
                [
                    mixed,
                    dot(&with_phi_y[rank..constant], phi_y),
                    with_phi_y[constant],
                ],
                [
                    with_difference[constant],
                    with_phi_y[constant],
                    x[(constant, constant)],
                ],
            ];
            let k = &update.coefficients;
            let weighted = k.map(|row| inputs.map(|input| probability * dot(&row, &input)));
            let compute_moment = |left: usize, right: usize| dot(&weighted[left], &k[right]);

            let difference_moment = compute_moment(THETA_DIFFERENCE, THETA_DIFFERENCE) / 2.0;
            let column = theta_factors.col_as_slice_mut(state);
            add_scaled(column, compute_moment(THETA_PHI, THETA_PHI) / 2.0, phi);
            add_scaled(
                column,
                compute_moment(THETA_PHI, THETA_DIFFERENCE) + difference_moment,
                &difference,
            );
            add_scaled(
                theta_factors.col_as_slice_mut(next),
                -gamma * difference_moment,
                &difference,
            );
            let column = y_factors.col_as_slice_mut(state);
            add_scaled(column, compute_moment(THETA_PHI, Y_PHI), phi);
            add_scaled(column, compute_moment(THETA_DIFFERENCE, Y_PHI), &difference);
            add_scaled(
                &mut column[rank..],
                compute_moment(Y_PHI, Y_PHI) / 2.0,
                phi_y,
            );
        }
        let mut half = Mat::zeros(size, size);
        matmul(
            half.submatrix_mut(0, 0, rank, rank),
            Accum::Replace,
            theta_factors.as_ref(),
            features.transpose(),
            1.0,
            Par::Seq,
        );
        let y_features = features.subrows(0, y_count).transpose();
        matmul(
            half.subcols_mut(rank, y_count),
            Accum::Replace,
            y_factors.as_ref(),
            y_features,
            1.0,
            Par::Seq,
        );
        half
    }

    /// Approximates (shift·I − L)⁻¹ by leaving out the variance of G. `None` if the mean update is unstable.
    ///
    /// With K = (I + E[G])/√(1 + shift), that is a Stein equation X − KXKᵀ = B. The Cayley transform
    /// K′ = (K − a)(I − aK)⁻¹ turns it into one whose solution Σ K′ᵗB′K′ᵗᵀ takes half as many of Smith's doublings.
    /// Without `has_constant`, it serves only matrices that are zero in z's constant entry.
    pub fn build_preconditioner(
        &self,
        shift: f64,
        has_constant: bool,
    ) -> Option<impl Fn(&[f64]) -> Vec<f64>> {
        let size = self.system.size;
        let discount = (1.0 + shift).recip();
        let compute_entry = |i: usize, j: usize| match has_constant || j < size - 1 {
            true => discount.sqrt() * (self.mean[(i, j)] + f64::from(i == j)),
            false => 0.0,
        };
        let map = Mat::from_fn(size, size, compute_entry);
        // 1 − a is the geometric mean of the slowest and the fastest rate. Only the constant's rate is known to be slow.
        let fastest_rate = self.mean.subcols(0, size - 1).norm_max().max(shift);
        let pole = if has_constant {
            1.0 - (shift * fastest_rate).sqrt().min(1.0)
        } else {
            0.0
        };
        let identity = Mat::<f64>::identity(size, size);
        let inverse = (&identity - &map * pole).partial_piv_lu().inverse();
        let input_map = &inverse * (discount * (1.0 - pole) * (1.0 + pole)).sqrt();

        let mut power = (map - identity * pole) * inverse;
        let mut powers = Vec::new();
        while power.norm_l2() > NEGLIGIBLE_POWER {
            (power.norm_l2() < DIVERGENT_POWER && powers.len() < 64).then_some(())?;
            let squared = &power * &power;
            powers.push(std::mem::replace(&mut power, squared));
        }
        Some(move |packed: &[f64]| {
            let mut sum = &input_map * self.system.unpack_matrix(packed) * input_map.transpose();
            let mut product = Mat::zeros(size, size);
            for power in &powers {
                matmul(
                    product.as_mut(),
                    Accum::Replace,
                    power.as_ref(),
                    sum.as_ref(),
                    1.0,
                    Par::Seq,
                );
                matmul(
                    sum.as_mut(),
                    Accum::Add,
                    product.as_ref(),
                    power.transpose(),
                    1.0,
                    Par::Seq,
                );
            }
            self.system
                .list_packed_indices()
                .map(|index| sum[index])
                .collect()
        })
    }
}
