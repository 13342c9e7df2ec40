//! Constant-time scaling of a vector, and of its running sum over time.

use crate::Number;

/// The bound on `scale` and its reciprocal. A sum loses log₁₀ of that ratio in digits to cancellation.
pub(crate) const MAX_SCALE_RATIO: f64 = 1e2;

/// The scalars of weights stored as w = `scale` × v, whose sum over time is `scale_sum` × v − `sum_offset`.
///
/// The caller stores v and `sum_offset`, and calls [`update_sum_offset`](Self::update_sum_offset) whenever it changes
/// an entry of v.
#[derive(Clone, Copy, Debug)]
pub struct LazyScale<N> {
    /// The ratio of the weights to the stored entries.
    pub scale: N,
    /// The weighted sum of `scale` over the iterates summed so far.
    pub scale_sum: N,
}

impl<N: Number> LazyScale<N> {
    /// `scale` = 1 and `scale_sum` = 0, in the number type of `like`.
    #[inline(always)]
    pub fn new(like: N) -> Self {
        Self {
            scale: like.constant(1.0),
            scale_sum: like.constant(0.0),
        }
    }

    /// Adds `weight` × the current weights to the sum, then multiplies the weights by `factor`.
    #[inline(always)]
    pub fn advance(&mut self, weight: N, factor: N) {
        self.scale_sum = weight.mul_add(self.scale, self.scale_sum);
        self.scale = self.scale * factor;
    }

    /// Whether `scale` is so far from 1 that [`apply_scale`](Self::apply_scale) must run before an entry changes.
    #[inline(always)]
    pub fn needs_rescaling(&self) -> bool {
        let (squared, limit) = (self.scale * self.scale, MAX_SCALE_RATIO * MAX_SCALE_RATIO);
        squared.any_above(squared.constant(limit))
            | squared.constant(1.0 / limit).any_above(squared)
    }

    /// One entry's sum over time.
    #[inline(always)]
    pub fn compute_sum(&self, entry: N, sum_offset: N) -> N {
        self.scale_sum * entry - sum_offset
    }

    /// The `sum_offset` that preserves an entry's sum when the entry changes from `before` to `after`.
    ///
    /// It uses the rounded entries and the unfused products of [`compute_sum`](Self::compute_sum), so that a sum of 0
    /// stays exactly 0.
    #[inline(always)]
    pub fn update_sum_offset(&self, sum_offset: N, before: N, after: N) -> N {
        self.scale_sum * after - self.compute_sum(before, sum_offset)
    }

    /// Converts an entry and its `sum_offset` to their values under [`new`](Self::new).
    #[inline(always)]
    pub fn apply_scale(&self, entry: &mut N, sum_offset: &mut N) {
        (*entry, *sum_offset) = (*entry * self.scale, -self.compute_sum(*entry, *sum_offset));
    }
}
