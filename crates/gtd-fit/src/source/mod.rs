//! Where a log's columns come from: files in several formats, Arrow record batches, or slices in memory.

#[cfg(feature = "arrow")]
mod arrow;
mod block;
mod csv;
mod directory;
mod error;
#[cfg(feature = "json-lines")]
mod json_lines;
mod memory;
mod open;
#[cfg(feature = "parquet")]
mod parquet;

#[cfg(feature = "arrow")]
pub use arrow::Arrow;
pub use block::{Block, PendingBlock, Source};
pub use csv::Csv;
pub use error::SourceError;
pub use gtd_table::{CellFault, Column, Header};
pub use memory::{Slices, Values};
pub use open::{open_path, open_stream};

pub use crate::label::Labels;
