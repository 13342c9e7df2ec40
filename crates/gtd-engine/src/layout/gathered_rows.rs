//! The feature rows of a step, for a group whose lanes are different runs.

use super::shared_outcome::StepRows;
use crate::rows::Rows;
use crate::steps::Steps;
use crate::vector::{MAX_LANES, Vector, for_each_lane, gather_pairs};

/// One feature's value in each lane.
#[derive(Clone, Copy)]
pub struct LaneValues<V>(pub V);

/// φ and φ′ of the last two steps, by feature.
#[derive(Clone)]
pub struct GatheredRows<V> {
    previous_phi: Vec<LaneValues<V>>,
    previous_next: Vec<LaneValues<V>>,
    phi: Vec<LaneValues<V>>,
    next_phi: Vec<LaneValues<V>>,
}

impl<V: Vector> GatheredRows<V> {
    pub fn new(zero: V, feature_count: usize) -> Self {
        let row = vec![LaneValues(zero); feature_count];
        Self {
            previous_phi: row.clone(),
            previous_next: row.clone(),
            phi: row.clone(),
            next_phi: row,
        }
    }

    /// Moves on to the step at `offset` of the runs from `first_run`. It must be called once for each step, in order.
    #[inline(always)]
    pub fn gather_step(
        &mut self,
        features: Rows<'_, f64>,
        steps: &Steps<'_>,
        first_run: usize,
        offset: u8,
    ) -> StepRows<'_, LaneValues<V>> {
        std::mem::swap(&mut self.previous_phi, &mut self.phi);
        std::mem::swap(&mut self.previous_next, &mut self.next_phi);
        let blocks = &steps.blocks[first_run..][..V::LANES];
        let mut phi_rows: [&[f64]; MAX_LANES] = [&[]; _];
        let mut next_rows = phi_rows;
        for_each_lane!(V, lane, {
            let states = steps.records[blocks[lane].get_id(offset) as usize].states;
            phi_rows[lane] = features.get_row(states.state);
            next_rows[lane] = features.get_row(states.next_state);
        });
        transpose_rows(phi_rows, &mut self.phi);
        transpose_rows(next_rows, &mut self.next_phi);
        StepRows {
            previous_phi: &self.previous_phi,
            previous_next: &self.previous_next,
            phi: &self.phi,
            next_phi: &self.next_phi,
        }
    }
}

/// From a row for each lane to a vector for each feature.
#[inline(always)]
fn transpose_rows<V: Vector>(rows: [&[f64]; MAX_LANES], features: &mut [LaneValues<V>]) {
    let like = features[0].0;
    let feature_count = features.len();
    let (pairs, remainder) = features.as_chunks_mut::<2>();
    for (index, pair) in pairs.iter_mut().enumerate() {
        let [first, second] = gather_pairs(
            like,
            #[inline(always)]
            |lane| &rows[lane][..feature_count].as_chunks().0[index],
        );
        *pair = [LaneValues(first), LaneValues(second)];
    }
    if let [last] = remainder {
        let mut values = [0.0; MAX_LANES];
        for_each_lane!(V, lane, { values[lane] = rows[lane][feature_count - 1] });
        *last = LaneValues(like.load(&values));
    }
}
