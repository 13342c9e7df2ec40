//! A vector of 8 lanes in scalar code, which runs the logic of the AVX-512 path on any CPU.

use std::array::from_fn;
use std::ops::{Add, Div, Mul, Neg, Sub};

use gtd_core::Number;

use crate::vector::Vector;

#[derive(Clone, Copy)]
pub struct EightLanes(pub [f64; 8]);

macro_rules! implement_operators {
    ($($operator:ident::$method:ident),*) => {$(
        impl $operator for EightLanes {
            type Output = Self;
            #[inline(never)]
            fn $method(self, other: Self) -> Self {
                Self(from_fn(|lane| self.0[lane].$method(other.0[lane])))
            }
        }
    )*};
}
implement_operators!(Add::add, Sub::sub, Mul::mul, Div::div);

impl Neg for EightLanes {
    type Output = Self;
    fn neg(self) -> Self {
        self * self.constant(-1.0)
    }
}

impl Number for EightLanes {
    fn constant(self, value: f64) -> Self {
        Self([value; 8])
    }
    #[inline(never)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        self * factor + addend
    }
    #[inline(never)]
    fn sqrt(self) -> Self {
        Self(self.0.map(f64::sqrt))
    }
    #[inline(never)]
    fn if_above(self, limit: Self, above: Self, otherwise: Self) -> Self {
        Self(from_fn(|lane| {
            if self.0[lane] > limit.0[lane] {
                above.0[lane]
            } else {
                otherwise.0[lane]
            }
        }))
    }
    #[inline(never)]
    fn any_above(self, limit: Self) -> bool {
        self.0
            .iter()
            .zip(&limit.0)
            .any(|(value, limit)| value > limit)
    }
    #[inline(never)]
    fn all_equal(self, other: Self) -> bool {
        self.0 == other.0
    }
}

impl Vector for EightLanes {
    const LANES: usize = 8;

    fn vectorize<T>(self, function: impl FnOnce() -> T) -> T {
        function()
    }
    fn load(self, values: &[f64]) -> Self {
        Self(*values.first_chunk().unwrap())
    }
    fn as_slice(&self) -> &[f64] {
        &self.0
    }
    #[inline(never)]
    fn shuffle(self, other: Self, sources: [usize; 8]) -> Self {
        Self(sources.map(|source| [self.0, other.0].as_flattened()[source]))
    }
    fn splat_pair(self, pair: &[f64; 2]) -> Self {
        Self(from_fn(|lane| pair[lane % 2]))
    }
}
