//! A problem's exact model.

mod basis;
mod chain;
mod definition;
mod description;
mod distribution;
pub(crate) mod error;
mod expectation;
mod fixed_point;
mod measures;
pub(crate) mod moments;
mod ratio_error;
mod trace_law;
mod value;
mod warning;

pub use definition::Model;
pub use description::{Description, MissingQuantity, Summary};
pub(crate) use distribution::compute_state_distribution;
pub(crate) use expectation::{Combination, Weighted};
pub(crate) use measures::AffineMeasure;
pub use measures::{Errors, Estimate};
pub use ratio_error::EstimatedRatios;
pub(crate) use trace_law::TraceLaw;
pub use warning::Warning;
