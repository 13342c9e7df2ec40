//! Binary features for continuous states.

use core::ops::RangeInclusive;

use crate::hash::mix_word;
use crate::{Error, Float, memory};

/// A tile coder for states of `D` coordinates: `TILINGS` offset grids, with one active index each.
///
/// [`bounded`](Self::bounded) gives every tile its own index. [`new`](Self::new) needs no bounds, and hashes the tiles.
/// The indices are the same on every platform.
///
/// ```
/// // Mountain Car's position and velocity, with 8 tiles across each range.
/// let coder = gtd_core::TileCoder::<2, 8>::bounded([-1.2..=0.6, -0.07..=0.07], [8, 8])?;
/// assert_eq!(coder.feature_count(), 8 * 9 * 9);
/// let (first, second) = (coder.indices(&[0.50, 0.01])?, coder.indices(&[0.52, 0.01])?);
/// assert!(first.iter().zip(second).filter(|&(a, b)| *a == b).count() >= 7);
/// # Ok::<(), gtd_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct TileCoder<const D: usize, const TILINGS: usize> {
    /// Each tile is `TILINGS` cells wide, and the grids are offset by whole cells.
    cells_per_unit: [f64; D],
    feature_count: usize,
    /// `None` if the tiles are hashed.
    axes: Option<[BoundedAxis; D]>,
}

#[derive(Clone, Copy, Debug)]
struct BoundedAxis {
    minimum: f64,
    maximum: f64,
    /// The number of tiles in one grid, which is one more than span the range because the grids are offset.
    tile_count: usize,
}

/// The offset of a grid along an axis, in cells. Multiples of 1, 3, 5… avoid alignment along the diagonal.
#[inline]
fn compute_offset(tiling: usize, axis: usize) -> usize {
    tiling * (2 * axis + 1)
}

impl<const D: usize, const TILINGS: usize> TileCoder<D, TILINGS> {
    /// Tiles of these widths, hashed into `0..feature_count`. States need no bounds.
    ///
    /// Two tiles may hash to one index, even within a state; a [`Sparse`](crate::Sparse) store then adds them.
    pub fn new(tile_widths: [f64; D], feature_count: usize) -> Result<Self, Error> {
        memory::check_feature_count(feature_count)?;
        for width in tile_widths {
            Error::require_range(
                width.is_normal() && width > 0.0,
                "a tile's width",
                width,
                "finite and above 0",
            )?;
        }
        Ok(Self {
            cells_per_unit: tile_widths.map(|width| TILINGS as f64 / width),
            feature_count,
            axes: None,
        })
    }

    /// `tile_counts[k]` tiles across `ranges[k]` on each axis, without collisions. A state outside the ranges is an
    /// error.
    ///
    /// The [number of features](Self::feature_count) is `TILINGS` times the product of the `tile_counts[k] + 1`.
    pub fn bounded(
        ranges: [RangeInclusive<f64>; D],
        tile_counts: [usize; D],
    ) -> Result<Self, Error> {
        let axes: [_; D] = core::array::from_fn(|k| BoundedAxis {
            minimum: *ranges[k].start(),
            maximum: *ranges[k].end(),
            tile_count: tile_counts[k].saturating_add(1),
        });
        let mut tile_widths = [0.0; D];
        for (k, axis) in axes.iter().enumerate() {
            Error::require_positive("a tile count", tile_counts[k] as f64)?;
            Error::require_positive("a range's end minus its start", axis.maximum - axis.minimum)?;
            tile_widths[k] = (axis.maximum - axis.minimum) / tile_counts[k] as f64;
        }
        let feature_count = axes
            .iter()
            .fold(TILINGS, |count, axis| count.saturating_mul(axis.tile_count));
        Ok(Self {
            axes: Some(axes),
            ..Self::new(tile_widths, feature_count)?
        })
    }

    /// The number of features, which is above every index.
    pub fn feature_count(&self) -> usize {
        self.feature_count
    }

    /// The active index of each tiling.
    pub fn indices<T: Float>(&self, state: &[T; D]) -> Result<[u32; TILINGS], Error> {
        Error::require_finite("state", state)?;
        let state = state.map(Into::into);
        match &self.axes {
            Some(axes) => self.compute_grid_indices(axes, state),
            None => Ok(self.compute_hashed_indices(state)),
        }
    }

    fn compute_grid_indices(
        &self,
        axes: &[BoundedAxis; D],
        state: [f64; D],
    ) -> Result<[u32; TILINGS], Error> {
        let mut cells = [0; D];
        for (
            index,
            &BoundedAxis {
                minimum,
                maximum,
                tile_count,
            },
        ) in axes.iter().enumerate()
        {
            let value = state[index];
            if !(minimum..=maximum).contains(&value) {
                return Err(Error::StateOutOfRange {
                    index,
                    value,
                    minimum,
                    maximum,
                });
            }
            cells[index] = (((value - minimum) * self.cells_per_unit[index]) as usize)
                .min((tile_count - 1) * TILINGS);
        }
        Ok(core::array::from_fn(|tiling| {
            let append_axis = |index: usize, k: usize| {
                index * axes[k].tile_count
                    + (cells[k] + compute_offset(tiling, k) % TILINGS) / TILINGS
            };
            (0..D).fold(tiling, append_axis) as u32
        }))
    }

    fn compute_hashed_indices(&self, state: [f64; D]) -> [u32; TILINGS] {
        let cells: [i64; D] =
            core::array::from_fn(|k| libm::floor(state[k] * self.cells_per_unit[k]) as i64);
        core::array::from_fn(|tiling| {
            let hash =
                cells
                    .iter()
                    .enumerate()
                    .fold(mix_word(0, tiling as u64), |hash, (k, cell)| {
                        let shifted = cell.wrapping_add(compute_offset(tiling, k) as i64);
                        mix_word(hash, shifted.div_euclid(TILINGS as i64) as u64)
                    });
            (((hash >> 32) * self.feature_count as u64) >> 32) as u32
        })
    }
}
