//! Sums over the rows of a labelled log, by cell and next state. A cell is a state, or a state and an action.

use rustc_hash::FxHashMap;

use crate::transitions::{Batch, Consumer, PolicyId};

/// Σ w and Σ wr.
#[derive(Clone, Copy, Default)]
pub struct WeightedSums {
    pub weight: f64,
    pub reward: f64,
}

pub struct TransitionCounts {
    /// Whether cells are pairs, whose rows are unweighted and serve every target policy.
    pub is_by_pair: bool,
    policies: Vec<PolicyId>,
    /// The index of each (cell, next state).
    indices: FxHashMap<(u32, u32), u32>,
    /// Those entries in ascending order, once the pass is finished.
    sorted_indices: Vec<((u32, u32), u32)>,
    /// By index, then fold, then policy.
    sums: Vec<WeightedSums>,
}

impl TransitionCounts {
    pub fn by_state(policies: Vec<PolicyId>) -> Self {
        Self {
            is_by_pair: false,
            policies,
            indices: FxHashMap::default(),
            sorted_indices: Vec::new(),
            sums: Vec::new(),
        }
    }

    pub fn by_pair() -> Self {
        Self {
            is_by_pair: true,
            ..Self::by_state(vec![PolicyId::Behaviour])
        }
    }

    pub fn finish_pass(&mut self) {
        self.sorted_indices = std::mem::take(&mut self.indices).into_iter().collect();
        self.sorted_indices.sort_unstable();
    }

    /// Each cell and next state that has weight under `policy`, in one fold or in both.
    pub fn list_transitions(
        &self,
        policy: PolicyId,
        fold: Option<usize>,
    ) -> impl Iterator<Item = (u32, u32, WeightedSums)> {
        let (slot, slot_count) = (
            self.policies
                .iter()
                .position(|&other| other == policy)
                .unwrap_or(0),
            self.policies.len(),
        );
        self.sorted_indices
            .iter()
            .filter_map(move |&((cell, next), index)| {
                let mut total = WeightedSums::default();
                for fold in fold.map_or(0..2, |fold| fold..fold + 1) {
                    let sums = self.sums[(2 * index as usize + fold) * slot_count + slot];
                    (total.weight, total.reward) =
                        (total.weight + sums.weight, total.reward + sums.reward);
                }
                (total.weight > 0.0).then_some((cell, next, total))
            })
    }
}

impl Consumer for TransitionCounts {
    fn consume_batch(&mut self, batch: &Batch) {
        let (view, slot_count) = (batch.get_view(PolicyId::Behaviour), self.policies.len());
        // The look-ups come first, in a loop of their own, so that their cache misses overlap.
        let mut offsets = Vec::with_capacity(view.links.len());
        for span in &batch.spans {
            offsets.extend(span.rows.clone().map(|row| {
                let cell = if self.is_by_pair {
                    batch.scalars.pairs[row]
                } else {
                    view.links[row].state
                };
                let new_index = self.indices.len() as u32;
                (2 * *self
                    .indices
                    .entry((cell, view.links[row].next))
                    .or_insert(new_index) as usize
                    + span.fold)
                    * slot_count
            }));
        }
        self.sums
            .resize(2 * self.indices.len() * slot_count, WeightedSums::default());
        for (slot, &policy) in self.policies.iter().enumerate() {
            for ((offset, weight), reward) in offsets
                .iter()
                .zip(batch.get_view(policy).weights)
                .zip(view.rewards)
            {
                let sums = &mut self.sums[offset + slot];
                (sums.weight, sums.reward) = (sums.weight + weight, sums.reward + weight * reward);
            }
        }
    }
}
