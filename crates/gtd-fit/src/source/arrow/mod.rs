//! Arrow arrays as columns of a log, for record batches in memory and for Parquet.

mod block;
mod labels;
mod layout;
mod numbers;
mod range_index;
mod stream;
mod types;

#[cfg(feature = "parquet")]
pub(super) use layout::Layout;
pub use stream::Arrow;
#[cfg(feature = "parquet")]
pub(super) use types::find_list_length;
