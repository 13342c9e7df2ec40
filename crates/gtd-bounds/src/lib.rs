#![doc = include_str!("../README.md")]
#![no_std]

mod constants;
mod errors;
mod guarantee;
mod moment;
pub mod published;
mod ratio_error;
mod reason;
mod sound;
mod tolerance;

pub use constants::{Constants, Limits, Method};
pub use errors::{Conditioning, Geometry, OnPolicy, residual_bound, rmspbe_bound};
pub use guarantee::{Design, Family, Guarantee, Measure};
pub use moment::ErrorMoments;
pub use ratio_error::RatioError;
pub use reason::{Assumption, Reason};
pub use sound::{Sound, compute_sound_radius};
pub use tolerance::ToleranceLimit;
