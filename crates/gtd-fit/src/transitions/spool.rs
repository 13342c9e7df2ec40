//! Keeping batches for later passes, on disk once they are many.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use tempfile::SpooledTempFile;

use super::batch::Batch;
use crate::error::Error;
use crate::hash::mix_bits;

const MEMORY_BYTES: usize = 32 << 20;

/// A vector of plain data, as bytes.
trait Part {
    fn as_bytes(&self) -> &[u8];
    fn resize_bytes(&mut self, byte_count: usize) -> &mut [u8];
}

impl<T: Pod> Part for Vec<T> {
    fn as_bytes(&self) -> &[u8] {
        cast_slice(self)
    }

    fn resize_bytes(&mut self, byte_count: usize) -> &mut [u8] {
        self.resize(byte_count / size_of::<T>(), T::zeroed());
        cast_slice_mut(self)
    }
}

fn list_parts(batch: &mut Batch) -> Vec<&mut dyn Part> {
    let Batch {
        segments,
        scalars,
        links,
        vectors,
        ..
    } = batch;
    let mut parts: Vec<&mut dyn Part> = vec![
        segments,
        &mut scalars.rewards,
        &mut scalars.pairs,
        &mut scalars.counts,
        &mut scalars.actions,
        &mut scalars.next_actions,
        &mut scalars.behaviour_probabilities,
    ];
    parts.extend::<[&mut dyn Part; 3]>([
        &mut vectors.values,
        &mut vectors.indices,
        &mut vectors.ends,
    ]);
    parts.extend(
        scalars
            .ratios
            .iter_mut()
            .map(|ratios| ratios as &mut dyn Part),
    );
    parts.extend(links.iter_mut().map(|links| links as &mut dyn Part));
    parts
}

/// Where a batch is stored.
struct Entry {
    offset: u64,
    first_row: u64,
}

pub struct Spool {
    /// Each batch is the byte counts of its parts, and then the parts.
    file: Mutex<SpooledTempFile>,
    entries: Vec<Entry>,
    row_count: u64,
    ratio_count: usize,
    channel_count: usize,
    width: usize,
}

impl Spool {
    pub fn new() -> Self {
        let file = Mutex::new(tempfile::spooled_tempfile(MEMORY_BYTES));
        Self {
            file,
            entries: Vec::new(),
            row_count: 0,
            ratio_count: 0,
            channel_count: 0,
            width: 0,
        }
    }

    pub fn get_batch_count(&self) -> usize {
        self.entries.len()
    }

    /// Stores `batch`, which is left unchanged. No batch may have been loaded yet.
    pub fn store_batch(&mut self, batch: &mut Batch) -> Result<(), Error> {
        (self.ratio_count, self.channel_count, self.width) = (
            batch.scalars.ratios.len(),
            batch.links.len(),
            batch.vectors.width,
        );
        let (file, row_count) = (
            self.file.get_mut().unwrap_or_else(PoisonError::into_inner),
            batch.scalars.rewards.len(),
        );
        let mut write = || {
            self.entries.push(Entry {
                offset: file.stream_position()?,
                first_row: self.row_count,
            });
            let parts = list_parts(batch);
            file.write_all(cast_slice(
                &parts
                    .iter()
                    .map(|part| part.as_bytes().len())
                    .collect::<Vec<_>>(),
            ))?;
            parts
                .iter()
                .try_for_each(|part| file.write_all(part.as_bytes()))
        };
        write().map_err(Error::Spool)?;
        self.row_count += row_count as u64;
        Ok(())
    }

    /// Overwrites the stored parts of `batch`, and its `first_row`.
    pub fn load_batch(&self, index: usize, batch: &mut Batch) -> Result<(), Error> {
        batch.first_row = self.entries[index].first_row;
        batch.scalars.ratios.resize(self.ratio_count, Vec::new());
        batch.links.resize(self.channel_count, Vec::new());
        batch.vectors.set_width(self.width);
        let (parts, mut file) = (
            list_parts(batch),
            self.file.lock().unwrap_or_else(PoisonError::into_inner),
        );
        let mut byte_counts = vec![0_usize; parts.len()];
        let read = || -> io::Result<()> {
            file.seek(SeekFrom::Start(self.entries[index].offset))?;
            file.read_exact(cast_slice_mut(&mut byte_counts))?;
            parts
                .into_iter()
                .zip(byte_counts)
                .try_for_each(|(part, byte_count)| file.read_exact(part.resize_bytes(byte_count)))
        };
        read().map_err(Error::Spool)
    }
}

/// The episode keys of a log's runs of rows, for finding a repeated one in bounded memory.
pub struct KeySpool {
    file: io::BufWriter<SpooledTempFile>,
    count: u64,
    last_key: Option<u64>,
    is_ascending: bool,
}

impl KeySpool {
    /// The keys that are sorted at a time.
    const PARTITION_LENGTH: u64 = 1 << 21;

    pub fn new() -> Self {
        Self {
            file: io::BufWriter::new(tempfile::spooled_tempfile(1 << 20)),
            count: 0,
            last_key: None,
            is_ascending: true,
        }
    }

    pub fn push_key(&mut self, key: u64) -> Result<(), Error> {
        self.is_ascending &= self.last_key.replace(key) < Some(key);
        self.count += 1;
        self.file
            .write_all(&key.to_ne_bytes())
            .map_err(Error::Spool)
    }

    pub fn has_repeated_key(mut self) -> io::Result<bool> {
        let partition_count = if self.is_ascending {
            0
        } else {
            self.count.div_ceil(Self::PARTITION_LENGTH)
        };
        for partition in 0..partition_count {
            self.file.rewind()?;
            let (mut reader, mut keys, mut bytes) =
                (io::BufReader::new(self.file.get_mut()), Vec::new(), [0; 8]);
            for _ in 0..self.count {
                reader.read_exact(&mut bytes)?;
                let key = u64::from_ne_bytes(bytes);
                if mix_bits(key) % partition_count == partition {
                    keys.push(key);
                }
            }
            keys.sort_unstable();
            if keys.array_windows().any(|[first, second]| first == second) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
