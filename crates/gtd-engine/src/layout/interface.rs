//! What a group set requires of a layout.

use gtd_core::update::{AffineUpdate, Block, PerBlock};

use crate::state::GroupState;
use crate::steps::{Steps, SumSchedule};
use crate::vector::Vector;

/// The weights of a group set, and the executor that steps them.
pub trait Layout<V>: Send {
    /// The schedule if the batch is averaged, and its step sizes are constant.
    fn get_sum_schedule(&self) -> SumSchedule;
    /// Each step makes one pass over the weights, which applies the pending update and measures the new outcomes.
    fn run_steps(&mut self, groups: &mut [GroupState<V>], steps: &Steps<'_>);
    /// Writes one block of a group's weights, by feature.
    fn read_weights(&self, group: usize, block: Block, weights: &mut [V]);
    /// Adds a group's sums over time to `totals`, by feature, and resets them.
    fn flush_sums(&mut self, group: usize, totals: &mut [PerBlock<V>]);
}

/// One value for each of the terms that a step has without traces, in the basis of φ and φ′. As coefficients they
/// are the multiples that θ and y move by; as products they are θ·φ, θ·φ′ and y·φ.
#[derive(Clone, Copy)]
pub struct StateTerms<V> {
    pub theta_phi: V,
    pub theta_next: V,
    pub y_phi: V,
}

impl<V: Vector> StateTerms<V> {
    #[inline(always)]
    pub fn splat(value: V) -> Self {
        Self {
            theta_phi: value,
            theta_next: value,
            y_phi: value,
        }
    }

    /// The coefficients of an update, by Δφ = φ − γφ′.
    #[inline(always)]
    pub fn from_updates(theta: &AffineUpdate<V>, y: &AffineUpdate<V>, minus_gamma: V) -> Self {
        let (phi, difference) = (theta.coefficients.phi, theta.coefficients.difference);
        Self {
            theta_phi: phi + difference,
            theta_next: difference * minus_gamma,
            y_phi: y.coefficients.phi,
        }
    }

    #[inline(always)]
    pub fn add_terms(self, other: Self) -> Self {
        Self {
            theta_phi: self.theta_phi + other.theta_phi,
            theta_next: self.theta_next + other.theta_next,
            y_phi: self.y_phi + other.y_phi,
        }
    }

    #[inline(always)]
    pub fn scale_by(self, factors: PerBlock<V>) -> Self {
        Self {
            theta_phi: self.theta_phi * factors.theta,
            theta_next: self.theta_next * factors.theta,
            y_phi: self.y_phi * factors.y,
        }
    }

    /// `weights` plus these multiples of φ and φ′.
    #[inline(always)]
    pub fn apply(self, weights: PerBlock<V>, phi: V, next_phi: V) -> PerBlock<V> {
        PerBlock {
            theta: self
                .theta_next
                .mul_add(next_phi, self.theta_phi.mul_add(phi, weights.theta)),
            y: self.y_phi.mul_add(phi, weights.y),
        }
    }

    /// Adds the products of `weights` with φ and φ′.
    #[inline(always)]
    pub fn accumulate(&mut self, weights: PerBlock<V>, phi: V, next_phi: V) {
        self.theta_phi = weights.theta.mul_add(phi, self.theta_phi);
        self.theta_next = weights.theta.mul_add(next_phi, self.theta_next);
        self.y_phi = weights.y.mul_add(phi, self.y_phi);
    }

    /// Stores these products in `group`, in the basis of φ and Δφ.
    #[inline(always)]
    pub fn store_products(self, group: &mut GroupState<V>, minus_gamma: V) {
        let products = &mut group.products;
        (products.theta.phi, products.y.phi) = (self.theta_phi, self.y_phi);
        products.theta.difference = self.theta_next.mul_add(minus_gamma, self.theta_phi);
    }
}
