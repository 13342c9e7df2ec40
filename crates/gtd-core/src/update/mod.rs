//! The arithmetic that every weight layout shares. It is internal to the gtd crates, and has no stability guarantee.
//!
//! A layout computes [`Products`], [`compute_update`] turns them into an [`Update`], and the layout applies it.

mod basis;
mod lazy_scale;
mod per_block;
mod simd_vector;
mod step;

pub use crate::simd::SimdJob;
pub use basis::{AffineUpdate, BasisValues, Gram, Terms, ThetaTerms, YTerms};
pub use lazy_scale::LazyScale;
pub(crate) use lazy_scale::MAX_SCALE_RATIO;
pub use per_block::{Block, PerBlock};
pub use simd_vector::SimdVector;
pub use step::{
    Products, RecurrentState, Sample, StepParameters, Update, compute_projection, compute_update,
};
