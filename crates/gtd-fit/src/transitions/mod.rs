//! From a source's columns to transitions in episode order, which the estimators replay.

mod action_cells;
mod action_columns;
mod action_layout;
mod actions;
mod assemble;
mod batch;
mod cells;
mod censoring;
mod decode;
mod ends;
mod episodes;
mod features;
mod functions;
mod grouping;
mod log;
mod mapping;
mod read;
mod reorder;
mod resolve;
mod rows;
mod schema;
mod spool;
mod statistics;
mod steps;
mod unread;
mod validate;
mod vectors;

pub use action_layout::{ActionLayout, list_distribution, write_distribution};
pub use batch::{Batch, PolicyId, Span, TERMINAL, UNKNOWN, View};
pub use features::{FeatureSpace, Structure};
pub use log::{BLOCK_COUNT, Consumer, Log};
pub use read::read_log;
pub use schema::StateKind;
