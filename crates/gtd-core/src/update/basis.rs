//! Linear algebra on the three basis vectors of an update: φ, Δφ and the trace.

use core::marker::PhantomData;

use crate::{Number, Rule};

/// One value for each of φ, Δφ and the trace as it was before the step.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "named after the vectors")]
pub struct BasisValues<N> {
    pub phi: N,
    pub difference: N,
    pub trace: N,
}

/// The basis vectors in a block's update. It is a type, so that unused terms generate no code.
pub trait Terms {
    /// True for each vector in use.
    const USED: BasisValues<bool>;
}

/// The terms of θ.
pub struct ThetaTerms<R, const TRACES: bool>(PhantomData<R>);

impl<R: Rule, const TRACES: bool> Terms for ThetaTerms<R, TRACES> {
    const USED: BasisValues<bool> = BasisValues {
        phi: TRACES || !R::FOLLOWS_DIFFERENCE,
        difference: true,
        trace: TRACES,
    };
}

/// The terms of y.
pub struct YTerms<const TRACES: bool>;

impl<const TRACES: bool> Terms for YTerms<TRACES> {
    const USED: BasisValues<bool> = BasisValues {
        phi: true,
        difference: false,
        trace: TRACES,
    };
}

impl<N: Number> BasisValues<N> {
    /// The same value three times.
    #[inline(always)]
    pub fn splat(value: N) -> Self {
        Self {
            phi: value,
            difference: value,
            trace: value,
        }
    }

    /// Applies `f` to each value.
    #[inline(always)]
    pub fn map<M>(self, f: impl Fn(N) -> M) -> BasisValues<M> {
        BasisValues {
            phi: f(self.phi),
            difference: f(self.difference),
            trace: f(self.trace),
        }
    }

    #[inline(always)]
    pub(crate) fn zip<M>(self, other: Self, f: impl Fn(N, N) -> M) -> BasisValues<M> {
        BasisValues {
            phi: f(self.phi, other.phi),
            difference: f(self.difference, other.difference),
            trace: f(self.trace, other.trace),
        }
    }

    /// `start` plus the inner product with `other` over the terms `T`.
    #[inline(always)]
    pub fn dot<T: Terms>(self, other: Self, start: N) -> N {
        let mut sum = start;
        if const { T::USED.trace } {
            sum = self.trace.mul_add(other.trace, sum);
        }
        if const { T::USED.phi } {
            sum = self.phi.mul_add(other.phi, sum);
        }
        if const { T::USED.difference } {
            sum = self.difference.mul_add(other.difference, sum);
        }
        sum
    }

    /// `self × factor + addend`, value by value.
    #[inline(always)]
    pub fn mul_add(self, factor: N, addend: Self) -> Self {
        Self {
            phi: self.phi.mul_add(factor, addend.phi),
            difference: self.difference.mul_add(factor, addend.difference),
            trace: self.trace.mul_add(factor, addend.trace),
        }
    }

    /// The trace's entry after a step, given the basis vectors' values at its coordinate.
    #[inline(always)]
    pub fn compute_next_trace(self, decay: N, gain: N) -> N {
        let (trace, zero) = (
            self.trace.mul_add(decay, self.phi * gain),
            gain.constant(0.0),
        );
        // A decaying entry would otherwise turn subnormal, which is many times slower on some CPUs.
        (trace * trace).if_above(zero, trace, zero)
    }

    /// Every value times `factor`.
    #[inline(always)]
    pub fn scale_by(self, factor: N) -> Self {
        Self {
            phi: self.phi * factor,
            difference: self.difference * factor,
            trace: self.trace * factor,
        }
    }
}

/// The inner products of the basis vectors with each other.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "named after the pairs")]
pub struct Gram<N> {
    pub phi_phi: N,
    pub phi_difference: N,
    pub difference_difference: N,
    /// The trace with each of the three.
    pub trace: BasisValues<N>,
}

impl<N: Number> Gram<N> {
    /// The same value six times.
    #[inline(always)]
    pub fn splat(value: N) -> Self {
        Self {
            phi_phi: value,
            phi_difference: value,
            difference_difference: value,
            trace: BasisValues::splat(value),
        }
    }

    /// Adds the contribution of one coordinate.
    #[inline(always)]
    pub fn accumulate(&mut self, x: BasisValues<N>) {
        self.phi_phi = x.phi.mul_add(x.phi, self.phi_phi);
        self.phi_difference = x.phi.mul_add(x.difference, self.phi_difference);
        self.difference_difference = x
            .difference
            .mul_add(x.difference, self.difference_difference);
        self.trace = x.mul_add(x.trace, self.trace);
    }
}

/// w ← scale × w + coefficients·(φ, Δφ, trace).
#[derive(Clone, Copy, Debug)]
pub struct AffineUpdate<N> {
    /// The factor on the old weights.
    pub scale: N,
    /// The coefficient of each basis vector.
    pub coefficients: BasisValues<N>,
}

impl<N: Number> AffineUpdate<N> {
    /// The identity update, in the number type of `like`.
    #[inline(always)]
    pub fn identity(like: N) -> Self {
        Self {
            scale: like.constant(1.0),
            coefficients: BasisValues::splat(like.constant(0.0)),
        }
    }

    /// One updated weight, given the basis vectors' values at its coordinate.
    #[inline(always)]
    pub fn apply<T: Terms>(&self, weight: N, x: BasisValues<N>) -> N {
        self.coefficients.dot::<T>(x, self.scale * weight)
    }

    /// This update, followed by a multiplication by `factor`.
    #[inline(always)]
    pub fn scale_by(self, factor: N) -> Self {
        Self {
            scale: self.scale * factor,
            coefficients: self.coefficients.scale_by(factor),
        }
    }

    /// The updated weights' inner products with the basis vectors, from those `before` the update.
    #[inline(always)]
    pub fn compute_products<T: Terms>(
        &self,
        before: BasisValues<N>,
        gram: &Gram<N>,
    ) -> BasisValues<N> {
        let Gram {
            phi_phi,
            phi_difference,
            difference_difference,
            trace,
        } = *gram;
        let with_phi = BasisValues {
            phi: phi_phi,
            difference: phi_difference,
            trace: trace.phi,
        };
        let with_difference = BasisValues {
            phi: phi_difference,
            difference: difference_difference,
            trace: trace.difference,
        };
        BasisValues {
            phi: self.apply::<T>(before.phi, with_phi),
            difference: self.apply::<T>(before.difference, with_difference),
            trace: self.apply::<T>(before.trace, trace),
        }
    }

    /// The updated weights' squared norm, without a pass over them.
    #[inline(always)]
    pub fn compute_squared_norm<T: Terms>(
        &self,
        squared_norm: N,
        before: BasisValues<N>,
        gram: &Gram<N>,
    ) -> N {
        let product_sums = before.mul_add(self.scale, self.compute_products::<T>(before, gram));
        self.coefficients
            .dot::<T>(product_sums, self.scale * self.scale * squared_norm)
    }
}
