#![cfg_attr(feature = "alloc", doc = include_str!("../README.md"))]
#![cfg_attr(
    not(feature = "alloc"),
    doc = "Linear off-policy TD learners, without an allocator."
)]
#![no_std]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

mod batch;
#[cfg(feature = "serde")]
mod checkpoint;
mod error;
mod features;
mod hash;
mod learner;
#[doc(hidden)]
pub mod memory;
mod number;
mod options;
pub mod rule;
mod rules;
mod simd;
mod state;
mod store;
mod tiles;
mod transition;
#[doc(hidden)]
pub mod update;

pub use batch::{Batch, BatchError, Column};
#[cfg(feature = "serde")]
pub use checkpoint::{Checkpoint, CheckpointError};
pub use error::{CheckpointErrorKind, Error};
pub use features::{CsrRows, FeatureMatrix, Rows, SparseEntry, SparseIndex};
pub use learner::Learner;
pub use number::{Float, Number};
pub use options::{Options, Schedule};
pub use rule::Rule;
pub use rules::*;
pub use simd::{ParseSimdPathError, SimdPath};
pub use store::{Dense, DenseArray, Reads, ReadsRows, Sparse, SparseArray, Store};
#[cfg(feature = "alloc")]
pub use store::{DenseVec, SparseVec};
pub use tiles::TileCoder;
pub use transition::Transition;
