//! From the log's numeric columns to the features that the solvers see.

use super::statistics::VectorStatistics;
use super::vectors::Vectors;
use crate::basis::{Expansion, FeatureScale};
use crate::error::Error;
use crate::options::Options;

/// The most features whose equations are kept as dense matrices.
const MAX_DENSE_FEATURES: usize = 2_000;

/// A column whose range is below this share of its magnitude is flat: it is nearly a multiple of a constant.
const FLAT_RANGE: f64 = 1e-2;

/// A range below this share of the magnitude is a constant's rounding error.
const ROUNDING_RANGE: f64 = 1e-12;

/// How the features' equations are best kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Structure {
    /// As dense matrices. The vectors are dense.
    Dense,
    /// As their non-zeros. The vectors are sparse.
    Sparse {
        is_one_hot: bool,
        has_dense_fallback: bool,
    },
    /// Not at all: each product with them is a pass over the log. The vectors are sparse.
    MatrixFree,
}

enum Transform {
    /// Subtracts `offsets` from the columns. The span is unchanged, since the column `constant` is constant.
    Centre {
        offsets: Vec<f64>,
        constant: usize,
    },
    Expand(Expansion),
    Identity,
}

pub struct FeatureSpace {
    transform: Transform,
    statistics: VectorStatistics,
    pub names: Vec<String>,
    pub structure: Structure,
}

fn choose_structure(statistics: &VectorStatistics, is_stored_sparse: bool) -> Structure {
    let width = statistics.lows.len();
    if is_stored_sparse
        && statistics.non_zero_pair_count <= 4 * width as u64 * statistics.vector_count
    {
        Structure::Sparse {
            is_one_hot: statistics.max_non_zero_count <= 1,
            has_dense_fallback: width <= MAX_DENSE_FEATURES,
        }
    } else if width <= MAX_DENSE_FEATURES {
        Structure::Dense
    } else {
        Structure::MatrixFree
    }
}

impl FeatureSpace {
    pub fn new(
        names: Vec<String>,
        statistics: VectorStatistics,
        is_stored_sparse: bool,
        options: &Options,
    ) -> Result<Self, Error> {
        let structure = choose_structure(&statistics, is_stored_sparse);
        let mut space = Self {
            transform: Transform::Identity,
            statistics,
            names,
            structure,
        };
        let VectorStatistics { lows, highs, .. } = &space.statistics;
        let constant =
            (0..lows.len()).find(|&column| lows[column] == highs[column] && lows[column] != 0.0);
        if let Some(basis) = options.basis {
            let make_scale = |index: usize| FeatureScale {
                name: space.names[index].clone(),
                low: lows[index],
                high: highs[index],
                index,
            };
            let expansion = Expansion::new(
                basis,
                space
                    .statistics
                    .list_varying_columns()
                    .map(make_scale)
                    .collect(),
            )?;
            (space.names, space.structure) = (expansion.feature_names.clone(), Structure::Dense);
            space.transform = Transform::Expand(expansion);
        } else if let Some(constant) = constant
            // A learner's steps depend on the features themselves, and not only on their span.
            && options.online.is_none()
            && structure == Structure::Dense
            && (0..lows.len()).any(|column| space.is_flat(column))
        {
            let find_offset = |column: usize| {
                if space.is_flat(column) {
                    lows[column].midpoint(highs[column])
                } else {
                    0.0
                }
            };
            space.transform = Transform::Centre {
                offsets: (0..lows.len()).map(find_offset).collect(),
                constant,
            };
        }
        Ok(space)
    }

    /// Whether a feature varies, but so little beside its size that a rank decision could lose it.
    pub fn is_flat(&self, feature: usize) -> bool {
        !matches!(self.transform, Transform::Expand(_))
            && (ROUNDING_RANGE..FLAT_RANGE)
                .contains(&self.statistics.compute_relative_range(feature))
    }

    /// The log's own numeric columns, before any basis expands them.
    pub fn count_columns(&self) -> usize {
        self.statistics.lows.len()
    }

    /// A feature's largest magnitude.
    pub fn get_magnitude(&self, feature: usize) -> f64 {
        match &self.transform {
            Transform::Expand(_) => 1.0,
            Transform::Centre { offsets, .. } if offsets[feature] != 0.0 => {
                self.statistics.highs[feature] - offsets[feature]
            }
            _ => self.statistics.get_magnitude(feature),
        }
    }

    pub fn list_basis_columns(&self) -> Vec<FeatureScale> {
        if let Transform::Expand(expansion) = &self.transform {
            expansion.scales.clone()
        } else {
            Vec::new()
        }
    }

    /// Converts weights of the solvers' features to weights of those that `names` lists.
    pub fn restore_weights(&self, weights: &mut [f64]) {
        if let Transform::Centre { offsets, constant } = &self.transform {
            let shift: f64 = offsets
                .iter()
                .zip(&*weights)
                .map(|(offset, weight)| offset * weight)
                .sum();
            weights[*constant] -= shift / self.statistics.lows[*constant];
        }
    }

    /// Replaces the stored columns in `vectors` by the features. `spare` is a buffer.
    pub(super) fn apply(&self, vectors: &mut Vectors, spare: &mut Vectors) {
        let expansion = if let Transform::Expand(expansion) = &self.transform {
            Some(expansion)
        } else {
            None
        };
        if expansion.is_some() || vectors.is_sparse && self.structure == Structure::Dense {
            spare.clear();
            (spare.width, spare.is_sparse) = (self.names.len(), false);
            let (mut buffer, mut scratch) = (Vec::new(), Vec::new());
            for vector in 0..vectors.get_count() as u32 {
                let columns = vectors.densify(vector, &mut buffer);
                match expansion {
                    Some(expansion) => expansion.expand(columns, &mut scratch, &mut spare.values),
                    None => spare.values.extend_from_slice(columns),
                }
            }
            std::mem::swap(vectors, spare);
        }
        if let Transform::Centre { offsets, .. } = &self.transform {
            for vector in vectors.values.chunks_exact_mut(offsets.len()) {
                vector
                    .iter_mut()
                    .zip(offsets)
                    .for_each(|(value, offset)| *value -= offset);
            }
        }
    }
}
