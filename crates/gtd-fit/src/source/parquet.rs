//! A Parquet file as a source. Groups of its columns are decoded in parallel, a few pages at a time.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Schema};
use gtd_table::{Column, Header};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_schema};
use rayon::prelude::*;

use super::arrow::{Layout, find_list_length};
use super::block::{PendingBlock, Source, choose_block_length};
use super::error::SourceError;
use super::roles::ColumnRoles;
use crate::error::Error;

/// Each group of columns has a file handle of its own.
const MAX_COLUMN_GROUPS: usize = 16;

fn make_damaged_error(detail: String) -> Error {
    let format = "Parquet";
    Error::Source(SourceError::Damaged { format, detail })
}

/// Runs a call into the Parquet decoder, which panics on some damaged pages.
fn call_decoder<T, E: ToString>(call: impl FnOnce() -> Result<T, E>) -> Result<T, Error> {
    let result = catch_unwind(AssertUnwindSafe(call))
        .map_err(|_| make_damaged_error("a page cannot be decoded".into()))?;
    // The batch reader passes on `ParquetError::NYI`, for a feature that is not yet implemented, only as text.
    result.map_err(|error| match error.to_string().split_once("NYI: ") {
        Some((_, detail)) => Error::Source(SourceError::UnsupportedParquet {
            detail: detail.into(),
        }),
        None => make_damaged_error(error.to_string()),
    })
}

struct ParquetFile {
    path: PathBuf,
    metadata: ArrowReaderMetadata,
}

impl ParquetFile {
    /// Columns are decoded by their Parquet types. The Arrow schema that a writer embeds may have types that the
    /// decoder lacks, such as a dictionary of booleans or polars' `Int128`.
    fn open(path: &Path) -> Result<Self, Error> {
        let handle = File::open(path).map_err(Error::Io)?;
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        Ok(Self {
            path: path.into(),
            metadata: call_decoder(|| ArrowReaderMetadata::load(&handle, options))?,
        })
    }

    /// The schema with the embedded Arrow types where those can be parsed, and with the file's key-value metadata.
    fn read_writer_schema(&self) -> Schema {
        let file_metadata = self.metadata.metadata().file_metadata();
        let entries = file_metadata.key_value_metadata();
        let schema =
            call_decoder(|| parquet_to_arrow_schema(file_metadata.schema_descr(), entries));
        schema.unwrap_or_else(|_| Schema::clone(self.metadata.schema()))
    }

    /// A field that cannot be decoded has no length, and is an error only if it is read.
    fn find_list_length(&self, field_index: usize) -> Option<usize> {
        let mut group = ColumnGroup::new(self, vec![field_index], 64).ok()?;
        std::iter::from_fn(|| group.read_batch().ok()?)
            .find_map(|batch| find_list_length(batch.column(0)))
    }
}

/// A reader of some fields, in ascending order.
struct ColumnGroup {
    field_indices: Vec<usize>,
    reader: ParquetRecordBatchReader,
}

impl ColumnGroup {
    fn new(
        file: &ParquetFile,
        field_indices: Vec<usize>,
        batch_length: usize,
    ) -> Result<Self, Error> {
        let handle = File::open(&file.path).map_err(Error::Io)?;
        let builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(handle, file.metadata.clone());
        let projection = ProjectionMask::roots(builder.parquet_schema(), field_indices.clone());
        let builder = builder
            .with_projection(projection)
            .with_batch_size(batch_length);
        Ok(Self {
            field_indices,
            reader: call_decoder(|| builder.build())?,
        })
    }

    fn read_batch(&mut self) -> Result<Option<RecordBatch>, Error> {
        call_decoder(|| self.reader.next().transpose())
    }
}

pub struct Parquet {
    file: ParquetFile,
    writer_schema: Schema,
    layout: Layout,
    groups: Vec<ColumnGroup>,
    remaining_row_count: i64,
}

impl Parquet {
    pub fn open(path: &Path, roles: &ColumnRoles) -> Result<Self, Error> {
        let file = ParquetFile::open(path)?;
        let row_count = file.metadata.metadata().file_metadata().num_rows();
        let row_groups = file.metadata.metadata().row_groups();
        if row_count == 0 && row_groups.iter().all(|group| group.num_rows() == 0) {
            return Err(Error::NoRows);
        }
        let writer_schema = file.read_writer_schema();
        let layout = Layout::new(&writer_schema, roles, Some(row_count as u64), |index| {
            file.find_list_length(index)
        });
        Ok(Self {
            file,
            writer_schema,
            layout,
            groups: Vec::new(),
            remaining_row_count: row_count,
        })
    }
}

impl<'a> Source<'a> for Parquet {
    fn get_header(&self) -> &Header {
        &self.layout.header
    }

    fn select_columns(&mut self, columns: &[Column]) -> Result<(), Error> {
        let field_indices = self.layout.select_columns(columns);
        // A group without fields still counts the rows.
        let group_count = field_indices
            .len()
            .clamp(1, MAX_COLUMN_GROUPS)
            .min(2 * rayon::current_num_threads());
        let batch_length = choose_block_length(columns.len());
        let open_group = |group| {
            let indices = field_indices.iter().skip(group).step_by(group_count);
            ColumnGroup::new(&self.file, indices.copied().collect(), batch_length)
        };
        self.groups = (0..group_count).map(open_group).collect::<Result<_, _>>()?;
        Ok(())
    }

    fn read_block(&mut self) -> Result<Option<PendingBlock<'a>>, Error> {
        let batches: Vec<_> = self
            .groups
            .par_iter_mut()
            .map(ColumnGroup::read_batch)
            .collect::<Result<_, _>>()?;
        let count_rows =
            |batch: &Option<RecordBatch>| batch.as_ref().map_or(0, RecordBatch::num_rows);
        let row_count = batches.first().map_or(0, count_rows);
        self.remaining_row_count -= row_count as i64;
        if batches.iter().any(|batch| count_rows(batch) != row_count)
            || row_count == 0 && self.remaining_row_count != 0
        {
            let detail = "a column has the wrong number of rows";
            return Err(make_damaged_error(detail.into()));
        }
        if row_count == 0 {
            return self.layout.check_row_count().map(|()| None);
        }
        let mut arrays = vec![None; self.writer_schema.fields().len()];
        for (group, batch) in self.groups.iter().zip(batches.iter().flatten()) {
            for (&index, array) in group.field_indices.iter().zip(batch.columns()) {
                // Parquet has no duration type, and stores one as integers.
                arrays[index] = Some(match self.writer_schema.field(index).data_type() {
                    duration @ DataType::Duration(_) => {
                        call_decoder(|| arrow_cast::cast(array, duration))?
                    }
                    _ => array.clone(),
                });
            }
        }
        Ok(Some(self.layout.defer_block(row_count, arrays)))
    }
}
