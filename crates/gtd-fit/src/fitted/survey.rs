//! The first pass: the inputs' means and covariances, and a sample of rows from which centres are chosen.

use faer::Mat;

use super::form::{Form, list_rows, push_inputs};
use crate::hash::mix_bits;
use crate::transitions::{Batch, Consumer, Log, PolicyId};

/// About this many rows are sampled.
const POOL_SIZE: u64 = 3000;

/// A row's inputs and its label.
pub struct PoolPoint {
    pub inputs: Vec<f64>,
    pub label: u32,
}

pub struct Survey<'a> {
    log: &'a Log<'a>,
    form: Form<'a>,
    policies: &'a [PolicyId],
    pub row_count: f64,
    pub start_count: f64,
    /// The first row's inputs, which are subtracted from all so that the sums do not cancel.
    origin: Vec<f64>,
    sums: Vec<f64>,
    /// A row-major lower triangle.
    product_sums: Vec<f64>,
    pub pool: Vec<PoolPoint>,
    /// One row of each group of this many is in the pool. It doubles whenever the pool is twice its size.
    pool_stride: u64,
    pool_hashes: Vec<u64>,
    /// For each policy, the sums of the products of its continuous actions' offsets from the logged ones.
    offset_products: Vec<Mat<f64>>,
}

impl<'a> Survey<'a> {
    pub fn new(log: &'a Log<'a>, form: Form<'a>, policies: &'a [PolicyId]) -> Self {
        let action_width = form.locate_coordinates(PolicyId::Behaviour).len();
        Self {
            log,
            form,
            policies,
            row_count: 0.0,
            start_count: 0.0,
            origin: Vec::new(),
            sums: Vec::new(),
            product_sums: Vec::new(),
            pool: Vec::new(),
            pool_stride: 1,
            pool_hashes: Vec::new(),
            offset_products: vec![Mat::zeros(action_width, action_width); policies.len()],
        }
    }

    fn add_inputs(&mut self, inputs: &mut [f64]) {
        let width = inputs.len();
        if self.origin.is_empty() {
            self.origin = inputs.to_vec();
            self.sums = vec![0.0; width];
            self.product_sums = vec![0.0; width * width];
        }
        inputs
            .iter_mut()
            .zip(&self.origin)
            .for_each(|(input, origin)| *input -= origin);
        for (index, (&input, products)) in inputs
            .iter()
            .zip(self.product_sums.chunks_exact_mut(width))
            .enumerate()
        {
            self.sums[index] += input;
            products[..=index]
                .iter_mut()
                .zip(&*inputs)
                .for_each(|(sum, other)| *sum += input * other);
        }
        self.row_count += 1.0;
    }

    fn offer_to_pool(&mut self, inputs: &[f64], label: u32) {
        let hash = mix_bits(self.row_count as u64 + 1);
        if !hash.is_multiple_of(self.pool_stride) {
            return;
        }
        self.pool.push(PoolPoint {
            inputs: inputs.to_vec(),
            label,
        });
        self.pool_hashes.push(hash);
        if self.pool.len() as u64 == 2 * POOL_SIZE {
            self.pool_stride *= 2;
            let mut hashes = self.pool_hashes.iter();
            self.pool.retain(|_| {
                hashes
                    .next()
                    .is_some_and(|hash| hash.is_multiple_of(self.pool_stride))
            });
            self.pool_hashes
                .retain(|hash| hash.is_multiple_of(self.pool_stride));
        }
    }

    pub fn compute_means(&self) -> Vec<f64> {
        self.origin
            .iter()
            .zip(&self.sums)
            .map(|(origin, sum)| origin + sum / self.row_count)
            .collect()
    }

    pub fn compute_covariances(&self) -> Mat<f64> {
        let width = self.sums.len();
        Mat::from_fn(width, width, |i, j| {
            let product_sum = self.product_sums[i.max(j) * width + i.min(j)];
            (product_sum - self.sums[i] * self.sums[j] / self.row_count) / self.row_count
        })
    }

    /// For each policy and each continuous action, the factor that gives the squared distances a mean of 1 in all.
    pub fn compute_offset_scales(&self) -> Vec<Vec<f64>> {
        let compute_scales = |products: &Mat<f64>| {
            let sums = products.diagonal().column_vector();
            let compute_scale = |&sum: &f64| {
                if sum > 0.0 {
                    self.row_count / (sum * sums.nrows() as f64)
                } else {
                    0.0
                }
            };
            sums.iter().map(compute_scale).collect()
        };
        self.offset_products.iter().map(compute_scales).collect()
    }

    /// The covariances, plus the mean products of one policy's offsets from the logged actions, which are the last inputs.
    pub fn compute_policy_covariances(&self, policy_index: usize) -> Mat<f64> {
        let products = &self.offset_products[policy_index];
        let mut covariances = self.compute_covariances();
        let first_action = covariances.nrows() - products.nrows();
        let mut action_block = covariances.get_mut(first_action.., first_action..);
        action_block += products / self.row_count;
        covariances
    }
}

impl Consumer for Survey<'_> {
    fn consume_batch(&mut self, batch: &Batch) {
        let mut inputs = Vec::new();
        for row in list_rows(self.log, batch) {
            let state = row.get_state(self.log, batch);
            let actions = batch.scalars.get_actions(row.index);
            let logged_action = &actions[self.form.locate_coordinates(PolicyId::Behaviour)];
            inputs.clear();
            push_inputs(self.log, batch, state, logged_action, &mut inputs);
            self.offer_to_pool(&inputs, state.label);
            self.add_inputs(&mut inputs);
            self.start_count += f64::from(row.is_start);
            for (&policy, products) in self.policies.iter().zip(&mut self.offset_products) {
                let own_action = &actions[self.form.locate_coordinates(policy)];
                let get_offset = |index: usize| own_action[index] - logged_action[index];
                for i in 0..own_action.len() {
                    for j in 0..own_action.len() {
                        products[(i, j)] += get_offset(i) * get_offset(j);
                    }
                }
            }
        }
    }
}
