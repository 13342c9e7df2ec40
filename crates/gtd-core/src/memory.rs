//! A store's memory: inline, borrowed or on the heap.

use crate::{Error, Float};

/// The maximum number of features in a store.
pub const MAX_FEATURES: usize = 1 << 27;

/// A contiguous buffer of numbers, which a store's constructor creates.
pub trait Memory {
    /// `f32` or `f64`.
    type Float: Float;
    /// The numbers.
    fn as_slice(&self) -> &[Self::Float];
    /// The numbers, mutably.
    fn as_mut_slice(&mut self) -> &mut [Self::Float];
    /// The number of feature_count, if the type fixes it.
    const FEATURE_COUNT: Option<usize> = None;
}

/// `PLANE_COUNT` arrays of `D` numbers, inside the store.
#[derive(Clone, Debug)]
#[repr(align(64))]
pub struct Inline<T, const D: usize, const PLANE_COUNT: usize>([[T; D]; PLANE_COUNT]);

impl<T: Float, const D: usize, const PLANE_COUNT: usize> Inline<T, D, PLANE_COUNT> {
    pub(crate) fn zeroed() -> Self {
        const {
            assert!(
                D > 0 && D <= MAX_FEATURES,
                "a store needs at least one feature"
            )
        };
        Self([[T::default(); D]; PLANE_COUNT])
    }
}

impl<T: Float, const D: usize, const PLANE_COUNT: usize> Memory for Inline<T, D, PLANE_COUNT> {
    type Float = T;
    const FEATURE_COUNT: Option<usize> = Some(D);
    #[inline(always)]
    fn as_slice(&self) -> &[T] {
        self.0.as_flattened()
    }
    #[inline(always)]
    fn as_mut_slice(&mut self) -> &mut [T] {
        self.0.as_flattened_mut()
    }
}

impl<T: Float> Memory for &mut [T] {
    type Float = T;
    #[inline(always)]
    fn as_slice(&self) -> &[T] {
        self
    }
    #[inline(always)]
    fn as_mut_slice(&mut self) -> &mut [T] {
        self
    }
}

pub(crate) fn check_feature_count(feature_count: usize) -> Result<(), Error> {
    let is_valid = (1..=MAX_FEATURES).contains(&feature_count);
    Error::require_range(
        is_valid,
        "the feature count",
        feature_count as f64,
        "between 1 and 2^27",
    )
}

/// The first `plane_count × feature_count` numbers of `buffer`, zeroed.
pub(crate) fn borrow_buffer<T: Float>(
    buffer: &mut [T],
    feature_count: usize,
    plane_count: usize,
) -> Result<&mut [T], Error> {
    check_feature_count(feature_count)?;
    let (found, expected) = (buffer.len(), feature_count * plane_count);
    let used = buffer.get_mut(..expected).ok_or(Error::WrongLength {
        name: "the buffer",
        found,
        expected,
    })?;
    used.fill(T::default());
    Ok(used)
}

#[cfg(feature = "alloc")]
pub use heap::Heap;

#[cfg(feature = "alloc")]
mod heap {
    use alloc::{vec, vec::Vec};
    use core::ops::Range;

    use super::Memory;
    use crate::Float;

    /// Numbers on the heap, aligned to a cache line.
    #[derive(Debug)]
    pub struct Heap<T> {
        padded: Vec<T>,
        used: Range<usize>,
    }

    impl<T: Float> Heap<T> {
        /// The numbers in one cache line.
        pub(crate) const LINE: usize = 64 / size_of::<T>();

        /// `len` zeros.
        pub fn zeroed(len: usize) -> Self {
            // An over-aligned allocation would be zeroed eagerly, and a sparse store leaves most pages untouched.
            let padded = vec![T::default(); len + Self::LINE];
            let start = padded.as_ptr().align_offset(64).min(Self::LINE);
            Self {
                padded,
                used: start..start + len,
            }
        }
    }

    impl<T: Float> Clone for Heap<T> {
        fn clone(&self) -> Self {
            let mut copy = Self::zeroed(self.used.len());
            copy.as_mut_slice().copy_from_slice(self.as_slice());
            copy
        }
    }

    impl<T: Float> Memory for Heap<T> {
        type Float = T;
        #[inline(always)]
        fn as_slice(&self) -> &[T] {
            &self.padded[self.used.clone()]
        }
        #[inline(always)]
        fn as_mut_slice(&mut self) -> &mut [T] {
            &mut self.padded[self.used.clone()]
        }
    }
}
