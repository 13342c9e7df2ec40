//! The library's tile coder, whose sizes are compile-time constants, for sizes that Python chooses at run time.

use std::array;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use serde::Deserialize;

use crate::call::{convert_learner_error, make_value_error, parse_keywords};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TileKeywords {
    tilings: usize,
    tile_widths: Option<Vec<f64>>,
    feature_count: Option<usize>,
    ranges: Option<Vec<(f64, f64)>>,
    tile_counts: Option<Vec<usize>>,
}

/// The arguments of one of the library's two constructors. The vectors have an entry for each coordinate.
enum Grid {
    Hashed {
        tile_widths: Vec<f64>,
        feature_count: usize,
    },
    Bounded {
        ranges: Vec<(f64, f64)>,
        tile_counts: Vec<usize>,
    },
}

impl Grid {
    fn from_keywords(keywords: TileKeywords) -> PyResult<Self> {
        let TileKeywords {
            tile_widths,
            feature_count,
            ranges,
            tile_counts,
            ..
        } = keywords;
        match (tile_widths, feature_count, ranges, tile_counts) {
            (Some(tile_widths), Some(feature_count), None, None) => Ok(Self::Hashed {
                tile_widths,
                feature_count,
            }),
            (None, None, Some(ranges), Some(tile_counts)) if ranges.len() == tile_counts.len() => {
                Ok(Self::Bounded {
                    ranges,
                    tile_counts,
                })
            }
            _ => Err(make_value_error(
                "give tile_widths and feature_count, or ranges and tile_counts of the same length",
            )),
        }
    }

    fn count_coordinates(&self) -> usize {
        match self {
            Self::Hashed { tile_widths, .. } => tile_widths.len(),
            Self::Bounded { ranges, .. } => ranges.len(),
        }
    }
}

/// Appends the active indices of one state.
type AppendIndices = dyn Fn(&[f64], &mut Vec<i64>) -> Result<(), gtd_core::Error> + Send + Sync;

#[pyclass(frozen, module = "gtd._native")]
pub struct TileCoder {
    #[pyo3(get)]
    feature_count: usize,
    #[pyo3(get)]
    coordinate_count: usize,
    append_indices: Box<AppendIndices>,
}

fn build_coder<const D: usize, const TILINGS: usize>(grid: &Grid) -> PyResult<TileCoder> {
    let coder = match grid {
        Grid::Hashed {
            tile_widths,
            feature_count,
        } => gtd_core::TileCoder::<D, TILINGS>::new(
            array::from_fn(|axis| tile_widths[axis]),
            *feature_count,
        ),
        Grid::Bounded {
            ranges,
            tile_counts,
        } => gtd_core::TileCoder::bounded(
            array::from_fn(|axis| ranges[axis].0..=ranges[axis].1),
            array::from_fn(|axis| tile_counts[axis]),
        ),
    };
    let coder = coder.map_err(convert_learner_error)?;
    Ok(TileCoder {
        feature_count: coder.feature_count(),
        coordinate_count: D,
        append_indices: Box::new(move |state, indices| {
            let state = array::from_fn(|axis| state[axis]);
            indices.extend(coder.indices(&state)?.map(i64::from));
            Ok(())
        }),
    })
}

/// Evaluates `$body` with the constant `$constant` equal to `$value`, which must be one of `$choices`.
macro_rules! with_constant {
    ($constant:ident = $value:expr, $name:literal in [$($choice:literal),*], $body:expr) => {
        match $value {
            $($choice => {
                const $constant: usize = $choice;
                $body
            })*
            value => Err(make_value_error(format!("{} must be one of {:?}, got {value}", $name, [$($choice),*]))),
        }
    };
}

fn build_for_tilings<const D: usize>(grid: &Grid, tilings: usize) -> PyResult<TileCoder> {
    with_constant!(TILINGS = tilings, "tilings" in [1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 32, 64], build_coder::<D, TILINGS>(grid))
}

#[pymethods]
impl TileCoder {
    #[new]
    fn new(keywords: &Bound<'_, PyAny>) -> PyResult<Self> {
        let keywords: TileKeywords = parse_keywords(keywords)?;
        let tilings = keywords.tilings;
        let grid = Grid::from_keywords(keywords)?;
        with_constant!(
            D = grid.count_coordinates(),
            "the number of coordinates" in [1, 2, 3, 4, 5, 6, 7, 8],
            build_for_tilings::<D>(&grid, tilings)
        )
    }

    /// The indices of consecutive states, one after another.
    fn compute_indices<'py>(
        &self,
        states: PyReadonlyArray1<'py, f64>,
    ) -> PyResult<Bound<'py, PyArray1<i64>>> {
        let mut indices = Vec::new();
        let rows = states.as_slice()?.chunks_exact(self.coordinate_count);
        for (row, state) in rows.enumerate() {
            (self.append_indices)(state, &mut indices)
                .map_err(|error| make_value_error(format!("row {row} of states: {error}")))?;
        }
        Ok(PyArray1::from_vec(states.py(), indices))
    }
}
