//! The third pass: each unit's effect on one policy's value, with traces and without.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};

use super::chunk::{Chunk, Design, PolicyRows};
use super::form::Form;
use super::local_residual::LocalResiduals;
use super::solve::{Solution, restore_weights};
use crate::inference::EffectSums;

/// What the products with the features are of, in the order of the probes.
#[derive(Clone, Copy)]
enum Probe {
    Theta,
    Beta,
    OneStepTheta,
    OneStepBeta,
}

pub struct Effects {
    gamma: f64,
    block_count: usize,
    /// A column for each probe and block.
    probes: Mat<f64>,
    products: Mat<f64>,
    start_share: f64,
    /// The value and the one-step value, which the start states are measured from.
    value: f64,
    one_step_value: f64,
    /// The trace's product with β.
    trace: f64,
    sums: EffectSums,
    one_step_effects: Vec<f64>,
    /// `None` with ratios, where the features are not of the action.
    local_residuals: Option<LocalResiduals>,
}

fn subtract_mean(numbers: &mut [f64]) {
    let mean = numbers.iter().sum::<f64>() / numbers.len() as f64;
    numbers.iter_mut().for_each(|number| *number -= mean);
}

impl Effects {
    pub fn new(
        design: &Design<'_>,
        traced: &Solution,
        one_step: &Solution,
        start_count: f64,
    ) -> Self {
        let block_count = design.form.count_blocks();
        let weights = [&traced.theta, &traced.beta, &one_step.theta, &one_step.beta];
        let weights = weights.map(|weights| restore_weights(&design.basis, weights));
        let get_entry = |j, column: usize| weights[column / block_count][(j, column % block_count)];
        Self {
            gamma: design.log.options.gamma,
            block_count,
            probes: Mat::from_fn(
                design.basis.get_feature_count(),
                weights.len() * block_count,
                get_entry,
            ),
            products: Mat::new(),
            start_share: start_count.recip(),
            value: traced.value,
            one_step_value: one_step.value,
            trace: 0.0,
            sums: EffectSums::new(design.log),
            one_step_effects: design.log.make_unit_sums(),
            local_residuals: (!matches!(design.form, Form::Ratios)).then(LocalResiduals::default),
        }
    }

    pub fn add_chunk(&mut self, chunk: &Chunk, policy: &PolicyRows) {
        let features = chunk.get_feature_matrix();
        self.products
            .resize_with(features.nrows(), self.probes.ncols(), |_, _| 0.0);
        matmul(
            &mut self.products,
            Accum::Replace,
            features,
            &self.probes,
            1.0,
            Par::Seq,
        );
        let get_product = |probe: Probe, point, block| {
            self.products[(point, probe as usize * self.block_count + block)]
        };
        let mix_products = |probe: Probe, point, probabilities: &[f64]| -> f64 {
            probabilities
                .iter()
                .enumerate()
                .map(|(block, probability)| probability * get_product(probe, point, block))
                .sum()
        };
        for (index, (row, transition)) in chunk.rows.iter().zip(&policy.transitions).enumerate() {
            let blocks = index * self.block_count..(index + 1) * self.block_count;
            let unit = row.row.unit;
            if row.row.is_start {
                let find_start_value = |probe| {
                    mix_products(
                        probe,
                        transition.point,
                        &policy.probabilities[blocks.clone()],
                    )
                };
                self.sums.unit_effects[unit] +=
                    self.start_share * (find_start_value(Probe::Theta) - self.value);
                self.one_step_effects[unit] += self.start_share
                    * (find_start_value(Probe::OneStepTheta) - self.one_step_value);
                self.sums.magnitude += self.start_share * find_start_value(Probe::Theta).abs();
            }
            self.trace =
                transition.decay * self.trace + get_product(Probe::Beta, row.point, row.block);
            if transition.weight == 0.0 {
                continue;
            }
            let compute_error = |probe| {
                let next_probabilities = &policy.next_probabilities[blocks.clone()];
                let next_value = transition
                    .next_point
                    .map_or(0.0, |next| mix_products(probe, next, next_probabilities));
                row.reward + self.gamma * next_value - get_product(probe, row.point, row.block)
            };
            let weight = transition.weight * self.trace;
            let one_step_weight =
                transition.weight * get_product(Probe::OneStepBeta, row.point, row.block);
            let error = compute_error(Probe::Theta);
            self.sums.unit_effects[unit] += weight * error;
            self.sums.unit_weights[unit] += weight;
            self.sums.magnitude += (weight * error).abs();
            self.sums.row_weights.add(weight, 1.0);
            self.sums.residuals.add(error, 1.0);
            self.one_step_effects[unit] += one_step_weight * compute_error(Probe::OneStepTheta);
            if let Some(residuals) = &mut self.local_residuals {
                residuals.add_row(one_step_weight, transition.agreement, error);
            }
        }
    }

    /// The change in the value that the TD errors nearest to the target's actions imply.
    pub fn compute_local_residual(&self) -> f64 {
        self.local_residuals
            .as_ref()
            .map_or(0.0, LocalResiduals::compute_value_change)
    }

    /// The sums of the value with traces, and the standard error of the trace gap.
    pub fn finish_pass(mut self) -> (EffectSums, f64) {
        // The ridge leaves the weighted errors a small sum.
        subtract_mean(&mut self.sums.unit_effects);
        subtract_mean(&mut self.one_step_effects);
        let gaps = self
            .sums
            .unit_effects
            .iter()
            .zip(&self.one_step_effects)
            .map(|(traced, one_step)| traced - one_step);
        let gap_standard_error = gaps.map(|gap| gap * gap).sum::<f64>().sqrt();
        (self.sums, gap_standard_error)
    }
}
