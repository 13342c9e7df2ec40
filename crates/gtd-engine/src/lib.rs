#![doc = include_str!("../README.md")]

mod batch;
mod decay;
mod dispatch;
mod distance;
mod executor;
mod group_set;
mod layout;
mod outcomes;
mod problem;
mod rows;
mod state;
mod steps;
mod tables;
#[cfg(test)]
mod tests;
mod vector;

pub use batch::Batch;
pub use dispatch::{BatchFactory, Engine, create_builtin_factory};
pub use distance::Distance;
pub use outcomes::{BLOCK_LENGTH, OutcomeBlock, OutcomeSource};
pub use problem::{Outcome, ProblemTables};
pub use state::{BatchOptions, LearnerSetting};
