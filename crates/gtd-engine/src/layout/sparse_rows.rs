//! Sparse rows for [`PerRunLayout`](super::per_run::PerRunLayout): a step visits only the non-zero features.

use gtd_core::update::PerBlock;

use super::interface::StateTerms;
use super::per_run::{LaneStates, RunRows};
use crate::rows::Rows;
use crate::tables::{Entry, Tables};
use crate::vector::{MAX_LANES, Vector, for_each_lane, gather_pairs, get_pair, transpose_pairs};

/// With `ONE_HOT`, Φ is the identity and a step reads no table of features.
pub struct SparseRows<V, const ONE_HOT: bool> {
    products: StateTerms<V>,
    /// θ and y, by feature and lane. One more feature, which stays 0, is the one-hot feature of the terminal state.
    entries: Vec<[f64; 2]>,
}

impl<'a, V: Vector, const ONE_HOT: bool> RunRows<'a, V> for SparseRows<V, ONE_HOT> {
    type Features = Rows<'a, Entry>;

    fn get_features(tables: &'a Tables<'a, V>) -> Self::Features {
        tables.get_sparse_rows()
    }

    fn new(tables: &Tables<'a, V>, _: usize) -> Self {
        let theta = tables.problem.initial_theta.iter().chain(&[0.0]);
        let entries = theta
            .flat_map(|&theta| std::iter::repeat_n([theta, 0.0], V::LANES))
            .collect();
        Self {
            products: StateTerms::splat(tables.zero),
            entries,
        }
    }

    #[inline(always)]
    fn apply_and_measure(
        &mut self,
        features: &Self::Features,
        coefficients: &StateTerms<V>,
        states: LaneStates<'_>,
    ) {
        let (features, entries) = (*features, &mut self.entries[..]);
        let (pairs, like) = (
            transpose_pairs(coefficients.theta_phi, coefficients.y_phi),
            coefficients.y_phi,
        );
        let [mut with_phi, mut with_next] = [[[-0.0; 2]; MAX_LANES]; 2];
        let terminal = entries.len() - V::LANES;
        for_each_lane!(V, lane, {
            let (previous, current) = (states.get_previous(lane), states.get_current(lane));
            let ([theta, y], theta_next) = (
                *get_pair(&pairs, lane),
                coefficients.theta_next.as_slice()[lane],
            );
            macro_rules! for_each_non_zero {
                ($state:expr, |$entry:ident, $value:ident| $body:expr) => {
                    let one_hot = [Entry {
                        index: $state as usize,
                        value: 1.0,
                    }];
                    for &Entry {
                        index,
                        value: $value,
                    } in if ONE_HOT {
                        &one_hot
                    } else {
                        features.get_row($state)
                    } {
                        let $entry = &mut entries[index * V::LANES + lane];
                        $body;
                    }
                };
            }
            for_each_non_zero!(previous.state, |entry, x| *entry =
                [entry[0] + theta * x, entry[1] + y * x]);
            for_each_non_zero!(previous.next_state, |entry, x| entry[0] += theta_next * x);
            if ONE_HOT {
                entries[terminal + lane] = [0.0; 2];
            }
            let (phi, next) = (&mut with_phi[lane], &mut with_next[lane]);
            for_each_non_zero!(current.state, |entry, x| *phi =
                [phi[0] + entry[0] * x, phi[1] + entry[1] * x]);
            for_each_non_zero!(current.next_state, |entry, x| next[0] += entry[0] * x);
        });
        let [theta_phi, y_phi] = gather_pairs(
            like,
            #[inline(always)]
            |lane| &with_phi[lane],
        );
        let [theta_next, _] = gather_pairs(
            like,
            #[inline(always)]
            |lane| &with_next[lane],
        );
        self.products = StateTerms {
            theta_phi,
            theta_next,
            y_phi,
        };
    }

    #[inline(always)]
    fn get_products(&self) -> StateTerms<V> {
        self.products
    }

    fn get_entry(&self, lane: usize, feature: usize) -> PerBlock<f64> {
        let [theta, y] = self.entries[feature * V::LANES + lane];
        PerBlock { theta, y }
    }

    fn scale_entries(&mut self, factors: PerBlock<V>) {
        let (theta, y) = (factors.theta.as_slice(), factors.y.as_slice());
        for entries in self.entries.chunks_exact_mut(V::LANES) {
            for (lane, entry) in entries.iter_mut().enumerate() {
                *entry = [entry[0] * theta[lane], entry[1] * y[lane]];
            }
        }
    }

    fn subtract_features(
        tables: &Tables<'a, V>,
        state: usize,
        [theta, y]: [f64; 2],
        sums: &mut [[f64; 2]],
    ) {
        for &Entry { index, value } in tables.get_sparse_rows().get_row(state as u16) {
            sums[index] = [sums[index][0] - theta * value, sums[index][1] - y * value];
        }
    }
}
