//! Where a log's columns come from: files in several formats, Arrow record batches, or slices in memory.

#[cfg(feature = "arrow")]
mod arrow;
mod block;
mod csv;
mod directory;
mod error;
#[cfg(feature = "gzip")]
mod gzip;
#[cfg(feature = "json-lines")]
mod json_lines;
#[cfg(feature = "json-lines")]
mod json_value;
mod listing;
mod memory;
mod open;
#[cfg(feature = "parquet")]
mod parquet;
mod projection;
mod roles;

#[cfg(feature = "arrow")]
pub use arrow::Arrow;
pub use block::{Block, PendingBlock, Source, name_elements};
pub use csv::Csv;
pub use error::SourceError;
pub use gtd_table::{CellFault, Column, Header};
pub use memory::{Slices, Values};
pub use open::{open_path, open_stream};
pub use projection::Projection;
pub use roles::ColumnRoles;

pub use crate::label::{Labels, format_binary_label};
