//! Dense rows for [`PerRunLayout`](super::per_run::PerRunLayout): a vector holds consecutive features of one run.

use gtd_core::update::PerBlock;

use super::interface::StateTerms;
use super::per_run::{LaneStates, RunRows};
use crate::tables::{DenseRow, Tables};
use crate::vector::{MAX_LANES, Vector, add_adjacent, for_each_lane, reduce_pairs};

pub struct DenseRows<V> {
    /// By run and position in the row.
    entries: Vec<PerBlock<V>>,
    row_length: usize,
    /// Each run's products before the sum across lanes.
    partial: [StateTerms<V>; MAX_LANES],
}

impl<'a, V: Vector> RunRows<'a, V> for DenseRows<V> {
    type Features = Vec<&'a DenseRow<V>>;

    fn get_features(tables: &'a Tables<'a, V>) -> Self::Features {
        tables.list_dense_rows()
    }

    fn new(tables: &Tables<'a, V>, run_count: usize) -> Self {
        let mut theta = Vec::new();
        tables.append_vectors(&tables.problem.initial_theta, &mut theta);
        let row: Vec<_> = theta
            .into_iter()
            .map(|theta| PerBlock {
                theta,
                y: tables.zero,
            })
            .collect();
        Self {
            entries: row.repeat(run_count),
            row_length: row.len(),
            partial: [StateTerms::splat(tables.zero); _],
        }
    }

    /// Six loads, two stores and six multiply-adds for each vector.
    #[inline(always)]
    fn apply_and_measure(
        &mut self,
        features: &Self::Features,
        coefficients: &StateTerms<V>,
        states: LaneStates<'_>,
    ) {
        let (features, like, mut remaining) =
            (&features[..], coefficients.y_phi, &mut self.entries[..]);
        let row_length = self.row_length.clamp(1, features[0].len());
        for_each_lane!(V, lane, {
            let Some(entries) = remaining.split_off_mut(..row_length) else {
                return;
            };
            let coefficients = StateTerms {
                theta_phi: like.constant(coefficients.theta_phi.as_slice()[lane]),
                theta_next: like.constant(coefficients.theta_next.as_slice()[lane]),
                y_phi: like.constant(coefficients.y_phi.as_slice()[lane]),
            };
            let (previous, current) = (states.get_previous(lane), states.get_current(lane));
            let (previous_phi, previous_next) = (
                features[usize::from(previous.state)],
                features[usize::from(previous.next_state)],
            );
            let (phi, next_phi) = (
                features[usize::from(current.state)],
                features[usize::from(current.next_state)],
            );
            let mut products = StateTerms::splat(like.constant(0.0));
            for position in 0..row_length {
                let updated = coefficients.apply(
                    entries[position],
                    previous_phi[position],
                    previous_next[position],
                );
                products.accumulate(updated, phi[position], next_phi[position]);
                entries[position] = updated;
            }
            self.partial[lane] = products;
        });
    }

    #[inline(always)]
    fn get_products(&self) -> StateTerms<V> {
        let [mut with_phi, mut with_next] = [[self.partial[0].y_phi; MAX_LANES]; 2];
        for_each_lane!(V, lane, {
            with_phi[lane] =
                add_adjacent::<V, 1>(self.partial[lane].theta_phi, self.partial[lane].y_phi);
            with_next[lane] = self.partial[lane].theta_next;
        });
        let ([theta_phi, y_phi], [even, odd]) = (reduce_pairs(&with_phi), reduce_pairs(&with_next));
        StateTerms {
            theta_phi,
            theta_next: even + odd,
            y_phi,
        }
    }

    fn get_entry(&self, lane: usize, feature: usize) -> PerBlock<f64> {
        let entries = &self.entries[lane * self.row_length + feature / V::LANES];
        PerBlock {
            theta: entries.theta.as_slice()[feature % V::LANES],
            y: entries.y.as_slice()[feature % V::LANES],
        }
    }

    fn scale_entries(&mut self, factors: PerBlock<V>) {
        factors.y.vectorize(
            #[inline(always)]
            || {
                for (lane, row) in self.entries.chunks_exact_mut(self.row_length).enumerate() {
                    let PerBlock { theta, y } = factors;
                    let (theta, y) = (
                        theta.constant(theta.as_slice()[lane]),
                        y.constant(y.as_slice()[lane]),
                    );
                    for entries in row {
                        *entries = PerBlock {
                            theta: entries.theta * theta,
                            y: entries.y * y,
                        };
                    }
                }
            },
        );
    }

    fn subtract_features(
        tables: &Tables<'a, V>,
        state: usize,
        [theta, y]: [f64; 2],
        sums: &mut [[f64; 2]],
    ) {
        for (sum, value) in sums.iter_mut().zip(tables.problem.get_row(state)) {
            *sum = [sum[0] - theta * value, sum[1] - y * value];
        }
    }
}
