//! The moment recursion at given step sizes.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};

use super::affine::{AffineUpdate, THETA_DIFFERENCE, THETA_PHI, Y_PHI};
use super::block_matrix::BlockMatrix;
use super::system::{MEASURES, MomentSystem, Sample, SampleGroup, get_packed_index};
use crate::linear::add_scaled;

/// The samples whose matrices G enter one matrix product.
const CHUNK_LENGTH: usize = 256;

/// The moments at one time.
#[derive(Clone)]
pub(super) struct Moments {
    /// X: each mode's packed upper triangle, in one column.
    pub second: Mat<f64>,
    /// Y: each mode's rows of E[zsᵀ].
    pub cross: Mat<f64>,
    /// S for each measure.
    pub sums: Vec<f64>,
}

impl Moments {
    /// `self × own_scale + other × other_scale`.
    pub fn combine(&self, own_scale: f64, other: &Self, other_scale: f64) -> Self {
        let combine_matrices = |own: &Mat<f64>, other: &Mat<f64>| {
            Mat::from_fn(own.nrows(), own.ncols(), |i, j| {
                own_scale * own[(i, j)] + other_scale * other[(i, j)]
            })
        };
        Self {
            second: combine_matrices(&self.second, &other.second),
            cross: combine_matrices(&self.cross, &other.cross),
            sums: self
                .sums
                .iter()
                .zip(&other.sums)
                .map(|(own, other)| own_scale * own + other_scale * other)
                .collect(),
        }
    }
}

impl MomentSystem {
    pub(super) fn create_initial_moments(&self) -> Moments {
        let z = &self.initial_weights;
        let entries = self.start.iter().flat_map(|p| {
            self.list_packed_indices()
                .map(move |(i, j)| p * z[i] * z[j])
        });
        let second: Vec<_> = entries.collect();
        Moments {
            second: MatRef::from_column_major_slice(&second, second.len(), 1).to_owned(),
            cross: Mat::zeros(self.start.len() * self.size, self.sum_width),
            sums: vec![0.0; MEASURES.len()],
        }
    }

    /// Calls `visit` with the target, the source and the probability of each way to change or keep the mode.
    fn visit_flows(&self, mut visit: impl FnMut(usize, usize, f64)) {
        for group in &self.groups {
            let probability: f64 = group.samples.iter().map(|sample| sample.probability).sum();
            for &(target, fraction) in &group.targets {
                visit(target, group.source, fraction * probability);
            }
        }
    }

    /// P, whose column j is the distribution of the mode after mode j.
    pub(super) fn build_mode_matrix(&self) -> Mat<f64> {
        let mut matrix = Mat::zeros(self.start.len(), self.start.len());
        self.visit_flows(|target, source, flow| matrix[(target, source)] += flow);
        matrix
    }

    /// The whole increment of one step, from what the `updates` add to it.
    pub(super) fn add_mode_flows(&self, mut updates: BlockMatrix) -> BlockMatrix {
        // Only the probability that changes mode enters the diagonal, so no 1 is ever added and subtracted.
        self.visit_flows(|target, source, flow| {
            if target != source {
                updates.add_identity(target, source, flow);
                updates.add_identity(source, source, -flow);
            }
        });
        updates
    }

    /// The index in X of the product of z's entry `row % size` and θ's entry `column`, in the mode `row / size`.
    pub(super) fn get_product_index(&self, row: usize, column: usize) -> usize {
        row / self.size * self.get_packed_size() + get_packed_index(row % self.size, column)
    }

    /// E[z (θ − θ*)ᵀ; mode], with `width` columns: what one step adds to Y before the update.
    pub(super) fn extract_products(&self, second: &Mat<f64>, width: usize) -> Mat<f64> {
        Mat::from_fn(self.start.len() * self.size, width, |i, j| {
            second[(self.get_product_index(i, j), 0)]
        })
    }

    /// ⟨Q, the θ-rows of `products`, summed over the modes⟩ for each measure.
    pub(super) fn contract_products(&self, products: &Mat<f64>) -> Vec<f64> {
        let contract = |form: MatRef<'_, f64>| {
            let indices = (0..products.ncols()).flat_map(|j| (0..self.rank).map(move |i| (i, j)));
            let sum_modes = |i: usize, j: usize| {
                products.col_as_slice(j)[i..]
                    .iter()
                    .step_by(self.size)
                    .sum::<f64>()
            };
            indices.map(|(i, j)| form[(i, j)] * sum_modes(i, j)).sum()
        };
        self.list_quadratic_forms().map(contract).collect()
    }

    /// What one step adds to S.
    pub(super) fn compute_sum_increments(&self, products: &Mat<f64>, cross: &Mat<f64>) -> Vec<f64> {
        let mut increments = self.contract_products(products);
        add_scaled(&mut increments, 2.0, &self.contract_products(cross));
        increments
    }

    /// The outputs that [`predict_errors`](Self::predict_errors) takes. They are linear in `moments`.
    pub(super) fn extract_outputs(&self, moments: &Moments) -> Vec<f64> {
        let last_products =
            (self.sum_width == 0).then(|| self.extract_products(&moments.second, self.rank));
        let products = last_products.as_ref().unwrap_or(&moments.cross);
        let mut outputs = last_products
            .as_ref()
            .map_or_else(|| moments.sums.clone(), |p| self.contract_products(p));
        // The product with z's constant entry is the mean.
        outputs.extend((0..self.rank).map(|j| {
            products.col_as_slice(j)[self.size - 1..]
                .iter()
                .step_by(self.size)
                .sum::<f64>()
        }));
        outputs
    }
}

/// A system with its step sizes.
#[derive(Clone, Copy)]
pub(super) struct Recursion<'a> {
    pub system: &'a MomentSystem,
    pub alpha_theta: f64,
    pub alpha_y: f64,
}

impl Recursion<'_> {
    /// The mean norm of an update.
    pub fn estimate_update_norm(&self) -> f64 {
        self.alpha_theta
            * self
                .system
                .estimate_update_norm(self.alpha_y / self.alpha_theta)
    }

    pub fn compute_update(&self, sample: &Sample) -> AffineUpdate {
        let update = sample
            .update
            .apply_step_sizes(self.alpha_theta, self.alpha_y);
        if self.system.uses_midpoint {
            update.compose_midpoint(sample.gram)
        } else {
            update
        }
    }

    /// Adds `scale × G` to `sum`, which is stored by columns.
    pub fn add_increment(&self, sum: &mut [f64], scale: f64, sample: &Sample) {
        let (
            &MomentSystem {
                rank, size, gamma, ..
            },
            update,
        ) = (self.system, self.compute_update(sample));
        let (phi, next_phi) = (
            self.system.get_features(sample.state),
            self.system.get_features(sample.next),
        );
        let difference: Vec<_> = phi
            .iter()
            .zip(next_phi)
            .map(|(x, next)| x - gamma * next)
            .collect();
        // G is the sum over the three inputs of the change in z that the input causes, times the input's gradient.
        let inputs: [(usize, &[f64]); 3] = [
            (0, &difference),
            (rank, &phi[..size - 1 - rank]),
            (size - 1, &[1.0]),
        ];
        for (input, (first_column, gradient)) in inputs.into_iter().enumerate() {
            let get_coefficient = |row: usize| scale * update.coefficients[row][input];
            let mut change = vec![0.0; size - 1];
            add_scaled(&mut change[..rank], get_coefficient(THETA_PHI), phi);
            add_scaled(
                &mut change[..rank],
                get_coefficient(THETA_DIFFERENCE),
                &difference,
            );
            add_scaled(&mut change[rank..], get_coefficient(Y_PHI), phi);
            sum[first_column * size..]
                .chunks_mut(size)
                .zip(gradient)
                .for_each(|(column, &x)| add_scaled(column, x, &change));
        }
        (rank..size - 1).for_each(|j| sum[j * size + j] -= scale * update.y_decay);
    }

    /// The sum of probability × weight × G over `samples`.
    pub fn sum_increments(
        &self,
        samples: &[Sample],
        get_weight: &dyn Fn(&Sample) -> f64,
    ) -> Mat<f64> {
        let size = self.system.size;
        let mut sum = vec![0.0; size * size];
        for (sample, weight) in samples
            .iter()
            .map(|sample| (sample, get_weight(sample)))
            .filter(|entry| entry.1 != 0.0)
        {
            self.add_increment(&mut sum, sample.probability * weight, sample);
        }
        MatRef::from_column_major_slice(&sum, size, size).to_owned()
    }

    /// What the updates add to a recursion over the modes, where `compute_block` gives a group's own part.
    fn assemble_blocks(
        &self,
        block_size: usize,
        compute_block: &dyn Fn(&SampleGroup) -> Mat<f64>,
    ) -> BlockMatrix {
        let mut matrix = BlockMatrix::new(self.system.start.len(), block_size);
        for group in &self.system.groups {
            let block = compute_block(group);
            for &(target, fraction) in &group.targets {
                matrix.add_block(target, group.source, fraction, &block);
            }
        }
        matrix
    }

    /// What the updates add to E[z; mode] in one step.
    pub fn build_mean_blocks(&self) -> BlockMatrix {
        self.assemble_blocks(self.system.size, &|group| {
            self.sum_increments(&group.samples, &|_| 1.0)
        })
    }

    /// What the updates add to X in one step: in each group, X ↦ E[GX + XGᵀ + GXGᵀ].
    pub fn build_second_blocks(&self) -> BlockMatrix {
        let (size, indices): (_, Vec<_>) = (
            self.system.size,
            self.system.list_packed_indices().collect(),
        );
        self.assemble_blocks(indices.len(), &|group| {
            let mean = self.sum_increments(&group.samples, &|_| 1.0);
            let mut products = Mat::<f64>::zeros(size * size, size * size);
            for chunk in group.samples.chunks(CHUNK_LENGTH) {
                let mut increments = Mat::zeros(size * size, chunk.len());
                for (index, sample) in chunk.iter().enumerate() {
                    self.add_increment(
                        increments.col_as_slice_mut(index),
                        sample.probability.sqrt(),
                        sample,
                    );
                }
                matmul(
                    products.as_mut(),
                    Accum::Add,
                    increments.as_ref(),
                    increments.transpose(),
                    1.0,
                    Par::Seq,
                );
            }
            // The derivative of entry (i, j) of the increment with respect to entry (a, b) of X.
            let differentiate = |(i, j): (usize, usize), a: usize, b: usize| {
                let linear = if j == b { mean[(i, a)] } else { 0.0 }
                    + if i == a { mean[(j, b)] } else { 0.0 };
                linear + products[(a * size + i, b * size + j)]
            };
            Mat::from_fn(
                indices.len(),
                indices.len(),
                |output, input| match indices[input] {
                    (a, b) if a == b => differentiate(indices[output], a, a),
                    (a, b) => {
                        differentiate(indices[output], a, b) + differentiate(indices[output], b, a)
                    }
                },
            )
        })
    }
}
