//! The working copy of the weights in the dense batch kernel, and the interface of a pass over it.

use fearless_simd::prelude::*;

use crate::update::{BasisValues, PerBlock, Products, SimdVector, Update};
use crate::{Float, Number, Rule};

/// The working copy of one SIMD vector of features. Lanes past the last feature stay 0.
#[derive(Clone, Copy)]
pub struct Record<N> {
    pub weights: PerBlock<N>,
    /// The sums of the chunk's iterates, weighted by their step sizes.
    pub sums: PerBlock<N>,
    pub trace: N,
}

/// The values that the passes keep in memory.
///
/// The maxima are here so that they do not compete for registers with the values on the critical path.
pub struct Workspace<S: Simd, T: Float, const CAPACITY: usize> {
    pub records: [Record<SimdVector<S, T>>; CAPACITY],
    /// The lane-wise maxima, over the passes, of the partial squared norms. Their lane sums bound the squared norms.
    pub max_squared_norms: PerBlock<SimdVector<S, T>>,
    /// The same for the trace, and for F.
    pub max_squared_trace: SimdVector<S, T>,
    /// 1 in the lanes of a row's last SIMD vector that hold features, and 0 in those that belong to the next row.
    pub tail_mask: SimdVector<S, T>,
}

impl<S: Simd, T: Float, const CAPACITY: usize> Workspace<S, T, CAPACITY> {
    #[inline(always)]
    pub fn new(simd: S, feature_count: usize) -> Self {
        let zero = SimdVector::splat(simd, T::default());
        let (zeros, mut tail_mask) = (PerBlock::splat(zero), zero);
        let tail_length = (feature_count - 1) % SimdVector::<S, T>::LANES + 1;
        tail_mask.0.as_mut_slice()[..tail_length].fill(T::from_f64(1.0));
        let records = [Record {
            weights: zeros,
            sums: zeros,
            trace: zero,
        }; CAPACITY];
        Self {
            records,
            max_squared_norms: zeros,
            max_squared_trace: zero,
            tail_mask,
        }
    }

    /// The maxima may ignore a NaN, which stays in the weights until the last pass.
    #[inline(always)]
    pub fn record_norms(&mut self, squared_norms: PerBlock<SimdVector<S, T>>) {
        let maxima = &mut self.max_squared_norms;
        (maxima.theta.0, maxima.y.0) = (
            maxima.theta.0.max(squared_norms.theta.0),
            maxima.y.0.max(squared_norms.y.0),
        );
    }
}

/// The feature vectors of one transition, each extended to whole SIMD vectors.
#[derive(Clone, Copy)]
pub struct Row<'a, S: Simd, T: Float> {
    pub phi: &'a [T],
    pub next_phi: &'a [T],
    pub discount: SimdVector<S, T>,
}

impl<S: Simd, T: Float> Row<'_, S, T> {
    /// The SIMD vectors of φ and Δφ at `index`.
    #[inline(always)]
    pub fn load_basis(&self, index: usize) -> BasisValues<SimdVector<S, T>> {
        let (simd, lanes) = (self.discount.0.token(), SimdVector::<S, T>::LANES);
        let range = index * lanes..(index + 1) * lanes;
        let phi = SimdVector::load(simd, &self.phi[range.clone()]);
        let difference = SimdVector::load(simd, &self.next_phi[range]).mul_add(-self.discount, phi);
        BasisValues {
            phi,
            difference,
            trace: phi.constant(0.0),
        }
    }
}

/// The step sizes of the iterates before and after an update, if a pass is to add them to the sums.
pub type SumWeights<N> = Option<(PerBlock<N>, PerBlock<N>)>;

/// Consecutive passes over a [`Workspace`]. Each applies one step's update and computes the next step's products.
/// Scalars are broadcast to every lane.
pub trait Passes<'a, S: Simd, T: Float, const CAPACITY: usize> {
    /// Whether λ may be above 0.
    const TRACES: bool;
    /// Whether every row has `CAPACITY` SIMD vectors and the step sizes are constant.
    const IS_UNROLLED: bool;

    /// The first pass must apply the identity update, for which `row` can be any finite row.
    fn new(workspace: &Workspace<S, T, CAPACITY>, row: Row<'a, S, T>) -> Self;

    /// Applies `update`, which belongs to the previous pass's row, and returns the inner products for `row`.
    fn run_pass<R: Rule>(
        &mut self,
        workspace: &mut Workspace<S, T, CAPACITY>,
        update: &Update<SimdVector<S, T>>,
        row: Row<'a, S, T>,
        sum_weights: SumWeights<SimdVector<S, T>>,
    ) -> Products<SimdVector<S, T>>;

    /// Applies the last update, completes the records, and returns the lane-wise partial squared norms.
    fn finish_passes<R: Rule>(
        self,
        workspace: &mut Workspace<S, T, CAPACITY>,
        update: &Update<SimdVector<S, T>>,
        step_sizes: PerBlock<SimdVector<S, T>>,
    ) -> PerBlock<SimdVector<S, T>>;
}

/// The sum of the lanes, in every lane.
#[inline(always)]
pub fn sum_lanes<S: Simd, T: Float>(vector: SimdVector<S, T>) -> SimdVector<S, T> {
    SimdVector::splat(vector.0.token(), vector.reduce_sum())
}
