//! A Parquet file as a source. Groups of its columns are decoded in parallel, a few pages at a time.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::RecordBatch;
use gtd_table::{Column, Header};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use rayon::prelude::*;

use super::arrow::{ArrowBlock, ColumnPath, find_list_length, flatten_schema};
use super::block::{PendingBlock, Source, choose_block_length};
use super::error::SourceError;
use crate::error::Error;

/// Each group of columns has a file handle of its own.
const MAX_COLUMN_GROUPS: usize = 16;

/// Runs a call into the Parquet decoder, which panics on some damaged pages.
fn call_decoder<T, E: ToString>(call: impl FnOnce() -> Result<T, E>) -> Result<T, Error> {
    let result =
        catch_unwind(AssertUnwindSafe(call)).map_err(|_| "a page cannot be decoded".to_owned());
    let result = result.and_then(|result| result.map_err(|error| error.to_string()));
    result.map_err(|detail| {
        Error::Source(SourceError::Damaged {
            format: "Parquet",
            detail,
        })
    })
}

struct ParquetFile {
    path: PathBuf,
    metadata: ArrowReaderMetadata,
}

/// A reader of some fields, in ascending order.
struct ColumnGroup {
    fields: Vec<usize>,
    reader: ParquetRecordBatchReader,
}

impl ColumnGroup {
    fn new(file: &ParquetFile, fields: Vec<usize>, batch_length: usize) -> Result<Self, Error> {
        let handle = File::open(&file.path).map_err(Error::Io)?;
        let builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(handle, file.metadata.clone());
        let projection = ProjectionMask::roots(builder.parquet_schema(), fields.iter().copied());
        Ok(Self {
            fields,
            reader: call_decoder(|| {
                builder
                    .with_projection(projection)
                    .with_batch_size(batch_length)
                    .build()
            })?,
        })
    }

    fn read_batch(&mut self) -> Result<Option<RecordBatch>, Error> {
        call_decoder(|| self.reader.next().transpose())
    }
}

pub struct Parquet {
    file: ParquetFile,
    header: Header,
    paths: Arc<[ColumnPath]>,
    groups: Vec<ColumnGroup>,
    remaining_row_count: i64,
}

impl Parquet {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let handle = File::open(path).map_err(Error::Io)?;
        let metadata = call_decoder(|| ArrowReaderMetadata::load(&handle, Default::default()))?;
        let file = ParquetFile {
            path: path.into(),
            metadata,
        };
        let (header, paths) = flatten_schema(file.metadata.schema(), |field| {
            let mut group = ColumnGroup::new(&file, vec![field], 64)?;
            while let Some(batch) = group.read_batch()? {
                if let Some(length) = find_list_length(batch.column(0)) {
                    return Ok(Some(length));
                }
            }
            Ok(None)
        })?;
        let remaining_row_count = file.metadata.metadata().file_metadata().num_rows();
        Ok(Self {
            file,
            header,
            paths,
            groups: Vec::new(),
            remaining_row_count,
        })
    }
}

impl<'a> Source<'a> for Parquet {
    fn get_header(&self) -> &Header {
        &self.header
    }

    fn select_columns(&mut self, columns: &[Column]) -> Result<(), Error> {
        let mut fields: Vec<_> = columns
            .iter()
            .map(|column| self.paths[column.0].field)
            .collect();
        fields.sort_unstable();
        fields.dedup();
        let group_count = fields
            .len()
            .min(MAX_COLUMN_GROUPS)
            .min(2 * rayon::current_num_threads());
        let open_group = |group| {
            let fields = fields
                .iter()
                .copied()
                .skip(group)
                .step_by(group_count)
                .collect();
            ColumnGroup::new(&self.file, fields, choose_block_length(columns.len()))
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
        let row_counts: Vec<_> = batches
            .iter()
            .map(|batch| batch.as_ref().map_or(0, RecordBatch::num_rows))
            .collect();
        let row_count = row_counts[0];
        self.remaining_row_count -= row_count as i64;
        if row_counts.iter().any(|&count| count != row_count)
            || row_count == 0 && self.remaining_row_count != 0
        {
            return Err(Error::Source(SourceError::Damaged {
                format: "Parquet",
                detail: "a column has the wrong number of rows".into(),
            }));
        }
        let mut arrays = vec![None; self.file.metadata.schema().fields().len()];
        for (group, batch) in self.groups.iter().zip(batches.iter().flatten()) {
            group
                .fields
                .iter()
                .zip(batch.columns())
                .for_each(|(&field, array)| arrays[field] = Some(array.clone()));
        }
        Ok((row_count > 0).then(|| ArrowBlock::defer(self.paths.clone(), row_count, arrays)))
    }
}
