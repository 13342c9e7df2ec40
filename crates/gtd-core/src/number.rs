//! The arithmetic that rules are written in.

use core::ops::{Add, Div, Mul, Neg, Sub};

use fearless_simd::SimdFloatElement;

/// One number, or a SIMD vector that holds one number for each of several learners.
pub trait Number:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// `value` as a number of the same kind as `self`.
    fn constant(self, value: f64) -> Self;
    /// `self × factor + addend`, fused where that is faster.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// The square root.
    fn sqrt(self) -> Self;
    /// `above` wherever `self > limit`, and `otherwise` elsewhere.
    fn if_above(self, limit: Self, above: Self, otherwise: Self) -> Self;
    /// Whether `self > limit` anywhere.
    fn any_above(self, limit: Self) -> bool;
    /// Whether `self == other` everywhere.
    fn all_equal(self, other: Self) -> bool;

    /// The smaller of the two; `self` if either is NaN.
    #[inline(always)]
    fn min(self, other: Self) -> Self {
        self.if_above(other, other, self)
    }
    /// The larger of the two; `self` if either is NaN.
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        other.if_above(self, other, self)
    }
    /// The absolute value.
    #[inline(always)]
    fn abs(self) -> Self {
        let zero = self.constant(0.0);
        self.if_above(zero, self, zero - self)
    }
}

/// `f32` or `f64`.
pub trait Float: Number + SimdFloatElement + Into<f64> + Send + Sync + 'static {
    /// The distance from 1 to the next larger number.
    const EPSILON: f64;
    /// The nearest number of this type.
    fn from_f64(value: f64) -> Self;
    /// The number's bits.
    fn to_word(self) -> u64;
    /// The number with these bits.
    fn from_word(word: u64) -> Self;
    /// Whether the number is neither infinite nor NaN.
    fn is_finite(self) -> bool;
}

macro_rules! impl_float {
    ($float:ident, $bits:ident, $sqrt:path) => {
        impl Number for $float {
            #[inline(always)]
            fn constant(self, value: f64) -> Self {
                value as $float
            }
            #[inline(always)]
            fn mul_add(self, factor: Self, addend: Self) -> Self {
                self * factor + addend
            }
            #[inline(always)]
            fn sqrt(self) -> Self {
                // libm's x86 version is a legacy SSE instruction, which costs 50 ns or more between AVX instructions.
                cfg_select! {
                    feature = "std" => $float::sqrt(self),
                    _ => $sqrt(self),
                }
            }
            #[inline(always)]
            fn if_above(self, limit: Self, above: Self, otherwise: Self) -> Self {
                if self > limit { above } else { otherwise }
            }
            #[inline(always)]
            fn any_above(self, limit: Self) -> bool {
                self > limit
            }
            #[inline(always)]
            fn all_equal(self, other: Self) -> bool {
                self == other
            }
            #[inline(always)]
            fn abs(self) -> Self {
                $float::abs(self)
            }
        }

        impl Float for $float {
            const EPSILON: f64 = $float::EPSILON as f64;
            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as $float
            }
            #[inline(always)]
            fn to_word(self) -> u64 {
                self.to_bits().into()
            }
            #[inline(always)]
            fn from_word(word: u64) -> Self {
                $float::from_bits(word as $bits)
            }
            #[inline(always)]
            fn is_finite(self) -> bool {
                $float::is_finite(self)
            }
        }
    };
}

impl_float!(f32, u32, libm::sqrtf);
impl_float!(f64, u64, libm::sqrt);
