//! Borrowed representations of sparse feature vectors, and of matrices with one feature vector in each row.

use crate::{Error, Float};

/// An integer type for sparse indices: `u32`, `u64`, `usize`, `i32` or `i64`. A negative index is out of range.
pub trait SparseIndex: Copy {
    /// The index as a `usize`; `usize::MAX` if it is negative or does not fit.
    fn to_index(self) -> usize;
}

/// One non-zero of a feature vector: a [`SparseIndex`] (whose value is 1), or an index and a value.
pub trait SparseEntry<T>: Copy {
    /// The index and the value.
    fn entry(self) -> (usize, T);
}

macro_rules! impl_sparse_index {
    ($($index:ty),*) => {$(
        impl SparseIndex for $index {
            #[inline(always)]
            fn to_index(self) -> usize {
                usize::try_from(self).unwrap_or(usize::MAX)
            }
        }
        impl<T: Float> SparseEntry<T> for $index {
            #[inline(always)]
            fn entry(self) -> (usize, T) {
                (self.to_index(), T::from_f64(1.0))
            }
        }
        impl<T: Float> SparseEntry<T> for ($index, T) {
            #[inline(always)]
            fn entry(self) -> (usize, T) {
                (self.0.to_index(), self.1)
            }
        }
    )*};
}

impl_sparse_index!(u32, u64, usize, i32, i64);

/// A sparse feature vector in any representation.
pub trait SparseVector<T>: Copy {
    /// The index and the value of each non-zero.
    fn iter_entries(self) -> impl ExactSizeIterator<Item = (usize, T)>;
}

impl<T, E: SparseEntry<T>> SparseVector<T> for &[E] {
    #[inline(always)]
    fn iter_entries(self) -> impl ExactSizeIterator<Item = (usize, T)> {
        self.iter().map(|entry| entry.entry())
    }
}

/// One row of [`CsrRows`].
#[derive(Clone, Copy, Debug)]
pub struct CsrRow<'a, I, T> {
    indices: &'a [I],
    values: &'a [T],
}

impl<I: SparseIndex, T: Float> SparseVector<T> for CsrRow<'_, I, T> {
    #[inline(always)]
    fn iter_entries(self) -> impl ExactSizeIterator<Item = (usize, T)> {
        self.indices
            .iter()
            .zip(self.values)
            .map(|(index, &value)| (index.to_index(), value))
    }
}

/// [`Rows`] or [`CsrRows`].
pub trait FeatureMatrix: Copy {
    #[doc(hidden)]
    type Row: Copy;
    /// Checks that there are `row_count` rows.
    #[doc(hidden)]
    fn check_shape(&self, name: &'static str, row_count: usize) -> Result<(), Error>;
    /// It may panic unless `check_shape` passed for a `row_count` above `index`.
    #[doc(hidden)]
    fn get_row(&self, index: usize) -> Self::Row;
}

/// A row-major matrix with the same number of entries in each row, borrowed for a [`Batch`](crate::Batch).
///
/// `E` is a number for a [`Dense`](crate::Dense) store, and a [`SparseEntry`] for a [`Sparse`](crate::Sparse) one.
#[derive(Debug)]
pub struct Rows<'a, E> {
    pub(crate) entries: &'a [E],
    pub(crate) width: usize,
}

impl<'a, E> Rows<'a, E> {
    /// Row t is `entries[t * width..(t + 1) * width]`.
    pub fn new(entries: &'a [E], width: usize) -> Self {
        Self { entries, width }
    }
}

impl<E> Clone for Rows<'_, E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<E> Copy for Rows<'_, E> {}

impl<'a, E> FeatureMatrix for Rows<'a, E> {
    type Row = &'a [E];

    fn check_shape(&self, name: &'static str, row_count: usize) -> Result<(), Error> {
        Error::require_length(
            name,
            self.entries.len(),
            row_count.saturating_mul(self.width),
        )
    }

    #[inline(always)]
    fn get_row(&self, index: usize) -> &'a [E] {
        &self.entries[index * self.width..][..self.width]
    }
}

/// A matrix in compressed sparse row (CSR) form, borrowed for a [`Batch`](crate::Batch).
#[derive(Clone, Copy, Debug)]
pub struct CsrRows<'a, I, T> {
    row_offsets: &'a [I],
    indices: &'a [I],
    values: &'a [T],
}

impl<'a, I: SparseIndex, T: Float> CsrRows<'a, I, T> {
    /// Row t has the `indices` and `values` at `row_offsets[t]..row_offsets[t + 1]`. In SciPy the three arrays are
    /// `indptr`, `indices` and `data`. A row's indices may be unsorted and may repeat.
    pub fn new(row_offsets: &'a [I], indices: &'a [I], values: &'a [T]) -> Result<Self, Error> {
        Error::require_length("values", values.len(), indices.len())?;
        let mut previous = 0;
        for (position, offset) in row_offsets
            .iter()
            .map(|offset| offset.to_index())
            .enumerate()
        {
            if !(previous..=indices.len()).contains(&offset) {
                return Err(Error::InvalidRowOffset {
                    position,
                    minimum: previous,
                    maximum: indices.len(),
                });
            }
            previous = offset;
        }
        Ok(Self {
            row_offsets,
            indices,
            values,
        })
    }
}

impl<'a, I: SparseIndex, T: Float> FeatureMatrix for CsrRows<'a, I, T> {
    type Row = CsrRow<'a, I, T>;

    fn check_shape(&self, name: &'static str, row_count: usize) -> Result<(), Error> {
        let found = self.row_offsets.len().saturating_sub(1);
        if found == row_count {
            Ok(())
        } else {
            Err(Error::WrongRowCount {
                name,
                found,
                expected: row_count,
            })
        }
    }

    #[inline(always)]
    fn get_row(&self, index: usize) -> CsrRow<'a, I, T> {
        let range = self.row_offsets[index].to_index()..self.row_offsets[index + 1].to_index();
        CsrRow {
            indices: &self.indices[range.clone()],
            values: &self.values[range],
        }
    }
}
