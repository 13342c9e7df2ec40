//! The two passes of a dense step, each written once for SIMD vectors and for the scalar tail.

use fearless_simd::prelude::*;

use crate::update::{
    AffineUpdate, BasisValues, Block, PerBlock, Products, SimdVector, Terms, ThetaTerms, Update,
    YTerms,
};
use crate::{Float, Number, Rule};

/// With more features than this, the second pass runs backwards, to start on the most recently cached data.
const MAX_CACHED_FEATURES: usize = 512;

/// Loads and stores of a SIMD vector or a scalar.
trait Access<T>: Copy {
    type Number: Number;
    fn splat(self, value: T) -> Self::Number;
    fn load(self, values: &[T], offset: usize) -> Self::Number;
    fn store(self, number: Self::Number, values: &mut [T], offset: usize);
}

#[derive(Clone, Copy)]
struct SimdAccess<S>(S);

impl<S: Simd, T: Float> Access<T> for SimdAccess<S> {
    type Number = SimdVector<S, T>;
    #[inline(always)]
    fn splat(self, value: T) -> SimdVector<S, T> {
        SimdVector::splat(self.0, value)
    }
    #[inline(always)]
    fn load(self, values: &[T], offset: usize) -> SimdVector<S, T> {
        SimdVector::load(self.0, &values[offset..offset + SimdVector::<S, T>::LANES])
    }
    #[inline(always)]
    fn store(self, number: SimdVector<S, T>, values: &mut [T], offset: usize) {
        number
            .0
            .store_slice(&mut values[offset..offset + SimdVector::<S, T>::LANES]);
    }
}

#[derive(Clone, Copy)]
struct ScalarAccess;

impl<T: Float> Access<T> for ScalarAccess {
    type Number = T;
    #[inline(always)]
    fn splat(self, value: T) -> T {
        value
    }
    #[inline(always)]
    fn load(self, values: &[T], offset: usize) -> T {
        values[offset]
    }
    #[inline(always)]
    fn store(self, number: T, values: &mut [T], offset: usize) {
        values[offset] = number;
    }
}

/// The weights in the means of the iterates before and after a step.
#[derive(Clone, Copy)]
pub struct IterateWeights<T> {
    pub before: PerBlock<T>,
    pub after: PerBlock<T>,
}

/// Every vector of one step. All have the same length.
pub struct Vectors<'a, T> {
    pub phi: &'a [T],
    pub next_phi: &'a [T],
    pub discount: T,
    pub theta: &'a mut [T],
    pub y: &'a mut [T],
    pub trace: &'a mut [T],
    pub sum_theta: &'a mut [T],
    pub sum_y: &'a mut [T],
}

impl<T: Float> Vectors<'_, T> {
    #[inline(always)]
    fn load_basis<A: Access<T>, const TRACES: bool>(
        &self,
        access: A,
        offset: usize,
    ) -> BasisValues<A::Number> {
        let phi = access.load(self.phi, offset);
        BasisValues {
            phi,
            difference: access
                .load(self.next_phi, offset)
                .mul_add(access.splat(-self.discount), phi),
            trace: if TRACES {
                access.load(self.trace, offset)
            } else {
                access.splat(T::default())
            },
        }
    }

    #[inline(always)]
    fn accumulate_products<A: Access<T>, const TRACES: bool>(
        &self,
        access: A,
        offset: usize,
        sums: &mut Products<A::Number>,
    ) {
        let x = self.load_basis::<A, TRACES>(access, offset);
        sums.theta = x.mul_add(access.load(self.theta, offset), sums.theta);
        sums.y = x.mul_add(access.load(self.y, offset), sums.y);
        sums.gram.accumulate(x);
    }

    /// Every inner product. The compiler drops the ones that the rule does not read.
    #[inline(always)]
    pub fn compute_products<S: Simd, const TRACES: bool>(&self, simd: S) -> Products<T> {
        let (len, lanes, zero) = (self.phi.len(), SimdVector::<S, T>::LANES, T::from_f64(-0.0));
        let (vector_end, mut sums) = (len / lanes * lanes, Products::splat(zero));
        if vector_end > 0 {
            let mut even = Products::splat(SimdVector::splat(simd, zero));
            let (mut odd, mut offset) = (even, lanes);
            self.accumulate_products::<_, TRACES>(SimdAccess(simd), 0, &mut even);
            if TRACES {
                // With traces there are enough products to hide the latency, and two sets would not fit in registers.
                while offset + lanes <= len {
                    self.accumulate_products::<_, TRACES>(SimdAccess(simd), offset, &mut even);
                    offset += lanes;
                }
            } else if offset + lanes <= len {
                // Two independent accumulators hide the latency of the additions.
                self.accumulate_products::<_, TRACES>(SimdAccess(simd), offset, &mut odd);
                offset += lanes;
                while offset + 2 * lanes <= len {
                    self.accumulate_products::<_, TRACES>(SimdAccess(simd), offset, &mut even);
                    self.accumulate_products::<_, TRACES>(
                        SimdAccess(simd),
                        offset + lanes,
                        &mut odd,
                    );
                    offset += 2 * lanes;
                }
                if offset + lanes <= len {
                    self.accumulate_products::<_, TRACES>(SimdAccess(simd), offset, &mut even);
                }
                even = even.add_products(&odd);
            }
            sums = even.zip(
                &even,
                #[inline(always)]
                |vector, _| vector.0.reduce_sum(),
            );
        }
        if vector_end < len {
            let mut tail = Products::splat(zero);
            for offset in (vector_end..len).take(lanes - 1) {
                self.accumulate_products::<_, TRACES>(ScalarAccess, offset, &mut tail);
            }
            sums = sums.add_products(&tail);
        }
        sums
    }

    /// Applies `update`. Given their weights in the means, it adds the iterates before and after it to the sums.
    #[inline(always)]
    pub fn apply_update<S: Simd, R: Rule, const TRACES: bool>(
        &mut self,
        simd: S,
        update: &Update<T>,
        weights: Option<IterateWeights<T>>,
    ) {
        let (len, lanes) = (self.phi.len(), SimdVector::<S, T>::LANES);
        let (vector_end, mut start) = (len / lanes * lanes, 0);
        if len <= MAX_CACHED_FEATURES {
            while start + lanes <= len {
                self.update_entries::<_, R, TRACES>(SimdAccess(simd), start, update, weights);
                start += lanes;
            }
        } else {
            for vector in (0..len / lanes).rev() {
                self.update_entries::<_, R, TRACES>(
                    SimdAccess(simd),
                    vector * lanes,
                    update,
                    weights,
                );
            }
        }
        for k in 0..lanes - 1 {
            if vector_end + k >= len {
                break;
            }
            self.update_entries::<_, R, TRACES>(ScalarAccess, vector_end + k, update, weights);
        }
    }

    #[inline(always)]
    fn update_entries<A: Access<T>, R: Rule, const TRACES: bool>(
        &mut self,
        access: A,
        offset: usize,
        update: &Update<T>,
        weights: Option<IterateWeights<T>>,
    ) {
        let x = self.load_basis::<A, TRACES>(access, offset);
        let select =
            |block: Block| weights.map(|weights| (weights.before[block], weights.after[block]));
        update_block::<ThetaTerms<R, TRACES>, _, _>(
            access,
            offset,
            x,
            &update.theta,
            self.theta,
            (self.sum_theta, select(Block::Theta)),
        );
        if R::USES_Y {
            update_block::<YTerms<TRACES>, _, _>(
                access,
                offset,
                x,
                &update.y,
                self.y,
                (self.sum_y, select(Block::Y)),
            );
        }
        if TRACES {
            let (decay, gain) = (
                access.splat(update.trace_decay),
                access.splat(update.trace_gain),
            );
            access.store(x.compute_next_trace(decay, gain), self.trace, offset);
        }
    }
}

#[inline(always)]
fn update_block<Used: Terms, T: Float, A: Access<T>>(
    access: A,
    offset: usize,
    x: BasisValues<A::Number>,
    update: &AffineUpdate<T>,
    block: &mut [T],
    (sum, weights): (&mut [T], Option<(T, T)>),
) {
    let coefficients = update.coefficients.map(
        #[inline(always)]
        |value| access.splat(value),
    );
    let before = access.load(block, offset);
    let after = AffineUpdate {
        scale: access.splat(update.scale),
        coefficients,
    }
    .apply::<Used>(before, x);
    access.store(after, block, offset);
    if let Some((weight_before, weight_after)) = weights {
        let with_before = before.mul_add(access.splat(weight_before), access.load(sum, offset));
        access.store(
            after.mul_add(access.splat(weight_after), with_before),
            sum,
            offset,
        );
    }
}

#[inline(always)]
pub fn dot<S: Simd, T: Float>(simd: S, a: &[T], b: &[T]) -> T {
    let lanes = SimdVector::<S, T>::LANES;
    let mut sums = [SimdVector::splat(simd, T::default()); 4];
    let (mut a_blocks, mut b_blocks) = (a.chunks_exact(4 * lanes), b.chunks_exact(4 * lanes));
    for (a, b) in a_blocks.by_ref().zip(b_blocks.by_ref()) {
        for (k, sum) in sums.iter_mut().enumerate() {
            *sum = SimdAccess(simd)
                .load(a, k * lanes)
                .mul_add(SimdAccess(simd).load(b, k * lanes), *sum);
        }
    }
    let block_end = a.len() / (4 * lanes) * (4 * lanes);
    let (a, b) = (
        a[block_end..].chunks_exact(lanes),
        b[block_end..].chunks_exact(lanes),
    );
    let tail: T = a
        .remainder()
        .iter()
        .zip(b.remainder())
        .map(|(&a, &b)| a * b)
        .sum();
    for (a, b) in a.zip(b) {
        sums[0] = SimdVector::load(simd, a).mul_add(SimdVector::load(simd, b), sums[0]);
    }
    ((sums[0] + sums[1]) + (sums[2] + sums[3])).0.reduce_sum() + tail
}
