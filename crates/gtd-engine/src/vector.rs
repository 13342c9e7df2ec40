//! The vector type of the loops, and shuffles that are generic over its lane count.

use fearless_simd::f64x2;
use fearless_simd::prelude::*;
use gtd_core::Number;
use gtd_core::update::SimdVector;

/// The lane count of the widest path.
pub const MAX_LANES: usize = 8;

/// A vector of `f64`. As in [`Number::constant`], a method that creates a vector ignores the value of `self`.
///
/// The loops use only this trait, so that tests can run them with 8 lanes on any CPU.
pub trait Vector: Number + Send + Sync + 'static {
    /// 2, 4 or 8.
    const LANES: usize;
    /// Calls `function` with this vector's instruction set enabled. Mark `function` `#[inline(always)]`.
    fn vectorize<T>(self, function: impl FnOnce() -> T) -> T;
    /// Reads the first [`LANES`](Self::LANES) values.
    fn load(self, values: &[f64]) -> Self;
    fn as_slice(&self) -> &[f64];
    /// Lane j becomes element `sources[j]` of `self` and `other` concatenated. Constant `sources` compile to one
    /// instruction.
    fn shuffle(self, other: Self, sources: [usize; MAX_LANES]) -> Self;
    /// `pair` in each pair of lanes.
    fn splat_pair(self, pair: &[f64; 2]) -> Self;
}

impl<S: Simd> Vector for SimdVector<S, f64> {
    const LANES: usize = Self::LANES;

    #[inline(always)]
    fn vectorize<T>(self, function: impl FnOnce() -> T) -> T {
        self.0.token().vectorize(function)
    }

    #[inline(always)]
    fn load(self, values: &[f64]) -> Self {
        Self::load(self.0.token(), &values[..Self::LANES])
    }

    #[inline(always)]
    fn as_slice(&self) -> &[f64] {
        self.0.as_slice()
    }

    #[inline(always)]
    fn shuffle(self, other: Self, sources: [usize; MAX_LANES]) -> Self {
        if const { Self::LANES == 2 } {
            // SSE2 has no byte shuffle.
            let values = [self.0[0], self.0[1], other.0[0], other.0[1]];
            return Vector::load(self, &[values[sources[0]], values[sources[1]]]);
        }
        // A shuffle of bytes stays a vector operation; a shuffle of elements is split into scalar loads.
        let mut bytes = [0; MAX_LANES];
        for_each_lane!(Self, lane, {
            bytes[lane] = u64::from_ne_bytes([0, 1, 2, 3, 4, 5, 6, 7])
                + u64::from_ne_bytes([8; 8]) * sources[lane] as u64;
        });
        let bytes = S::u64s::from_slice(self.0.token(), &bytes[..Self::LANES]).bitcast::<S::u8s>();
        Self(self.0.concat_swizzle_dyn(other.0, bytes))
    }

    #[inline(always)]
    fn splat_pair(self, pair: &[f64; 2]) -> Self {
        Self(S::f64s::block_splat(f64x2::load_array_ref(
            self.0.token(),
            pair,
        )))
    }
}

/// A loop over the lanes of a vector type, unrolled. The compiler does not unroll a long body itself.
macro_rules! for_each_lane {
    ($vector:ty, $lane:ident, $body:block) => {
        for_each_lane!(@ $vector, $lane, $body, 0 1 2 3 4 5 6 7)
    };
    (@ $vector:ty, $lane:ident, $body:block, $($index:literal)*) => {{$(
        if const { $index < <$vector as Vector>::LANES } {
            let $lane: usize = $index;
            $body
        }
    )*}};
}
pub(crate) use for_each_lane;

/// The `sources` of a shuffle, as a constant expression of the lane.
macro_rules! list_sources {
    (|$lane:ident| $source:expr) => {
        const {
            let (mut sources, mut $lane) = ([0; MAX_LANES], 0);
            while $lane < MAX_LANES {
                sources[$lane] = $source;
                $lane += 1;
            }
            sources
        }
    };
}

/// Transposes each 2 × 2 block of the matrix with rows `a` and `b`.
#[inline(always)]
pub fn transpose_pairs<V: Vector>(a: V, b: V) -> [V; 2] {
    [
        a.shuffle(b, list_sources!(|lane| (lane & !1) + lane % 2 * V::LANES)),
        a.shuffle(b, list_sources!(|lane| (lane | 1) + lane % 2 * V::LANES)),
    ]
}

/// Exchanges the two elements of each pair.
#[inline(always)]
pub fn swap_pairs<V: Vector>(vector: V) -> V {
    vector.shuffle(vector, list_sources!(|lane| lane ^ 1))
}

/// The pair of `lane`, from the result of [`transpose_pairs`].
#[inline(always)]
pub fn get_pair<V: Vector>(transposed: &[V; 2], lane: usize) -> &[f64; 2] {
    &transposed[lane % 2].as_slice().as_chunks().0[lane / 2]
}

/// From a pair for each lane to a vector of their first elements and one of their second.
#[inline(always)]
pub fn gather_pairs<'a, V: Vector>(like: V, get_pair: impl Fn(usize) -> &'a [f64; 2]) -> [V; 2] {
    let mut vectors = [like; MAX_LANES];
    for_each_lane!(V, lane, { vectors[lane] = like.splat_pair(get_pair(lane)) });
    let [mut a, mut b, mut c, mut d, e, f, g, h] = vectors;
    if const { V::LANES == 8 } {
        (a, b, c, d) = (
            blend::<V, 4>(a, e),
            blend::<V, 4>(b, f),
            blend::<V, 4>(c, g),
            blend::<V, 4>(d, h),
        );
    }
    if const { V::LANES >= 4 } {
        (a, b) = (blend::<V, 2>(a, c), blend::<V, 2>(b, d));
    }
    transpose_pairs(a, b)
}

/// Takes blocks of `WIDTH` elements from `a` and `b` alternately, each from its own position.
#[inline(always)]
fn blend<V: Vector, const WIDTH: usize>(a: V, b: V) -> V {
    a.shuffle(b, list_sources!(|lane| lane + lane / WIDTH % 2 * V::LANES))
}

/// Adds adjacent blocks of `WIDTH` elements. The sums of `a` and `b` alternate in the result.
#[inline(always)]
pub fn add_adjacent<V: Vector, const WIDTH: usize>(a: V, b: V) -> V {
    blend::<V, WIDTH>(a, b)
        + a.shuffle(
            b,
            list_sources!(|lane| (lane ^ WIDTH) + lane / WIDTH % 2 * V::LANES),
        )
}

/// From a vector of pairs for each lane to two vectors: the sums of the pairs' first elements, and of their second.
#[inline(always)]
pub fn reduce_pairs<V: Vector>(pairs: &[V; MAX_LANES]) -> [V; 2] {
    let [mut a, mut b, mut c, mut d, e, f, g, h] = *pairs;
    if const { V::LANES == 8 } {
        (a, b) = (add_adjacent::<V, 4>(a, e), add_adjacent::<V, 4>(b, f));
        (c, d) = (add_adjacent::<V, 4>(c, g), add_adjacent::<V, 4>(d, h));
    }
    if const { V::LANES >= 4 } {
        (a, b) = (add_adjacent::<V, 2>(a, c), add_adjacent::<V, 2>(b, d));
    }
    transpose_pairs(a, b)
}

/// A vector from the value of each lane, outside the hot loops.
pub fn build_vector<V: Vector>(like: V, get_value: impl Fn(usize) -> f64) -> V {
    let mut values = [0.0; MAX_LANES];
    values[..V::LANES]
        .iter_mut()
        .enumerate()
        .for_each(|(lane, value)| *value = get_value(lane));
    like.load(&values)
}
