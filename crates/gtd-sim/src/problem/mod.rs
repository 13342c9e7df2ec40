//! Finite MDPs with a behaviour and a target policy.

mod bebf;
pub mod builtin;
mod definition;
pub(crate) mod error;
mod features;
mod file;
mod four_rooms;
mod registry;
mod spec;
mod transition_table;
mod validation;

pub use definition::Problem;
pub(crate) use definition::{Outcome, Ratios};
pub use file::Format;
pub(crate) use file::read_text;
pub use spec::{FeatureSpec, ProblemSpec, Transition, TransitionSpec};
