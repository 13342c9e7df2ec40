//! Which episode and which cluster each row belongs to. Blocks pass through here in order.

use rustc_hash::FxHashMap;

use super::decode::{DecodedRows, RowFault};
use super::schema::Schema;
use crate::error::Error;
use crate::hash::mix_bits;
use crate::label::{Label, LabelIndex};
use crate::limits::MAX_UNITS;

/// Fewer padded lengths than this could all be multiples of the shortest by chance.
const MIN_PADDED_EPISODES: u64 = 8;

/// A cluster's episode that has not ended yet.
#[derive(Clone, Copy)]
struct OpenEpisode {
    key: u64,
    last_step: f64,
}

#[derive(Clone, Copy)]
struct LabelledRow {
    episode: u64,
    cluster: u64,
    has_end_flag: bool,
}

/// The rows from each episode's start to the next one's, padding included.
#[derive(Default)]
struct PaddedLengths {
    last_start: Option<u64>,
    count: u64,
    min: u64,
    max: u64,
    common_divisor: u64,
}

impl PaddedLengths {
    fn add_start(&mut self, source_row: u64) {
        let Some(last_start) = self.last_start.replace(source_row) else {
            return;
        };
        let length = source_row - last_start;
        self.min = if self.count == 0 {
            length
        } else {
            self.min.min(length)
        };
        self.max = self.max.max(length);
        self.count += 1;
        let mut remainder = length;
        while remainder > 0 {
            (self.common_divisor, remainder) = (remainder, self.common_divisor % remainder);
        }
    }
}

pub struct Grouper<'a> {
    schema: &'a Schema,
    pub clusters: LabelIndex,
    /// The rows of each cluster's unit.
    cluster_sizes: Vec<f64>,
    previous: Option<LabelledRow>,
    /// By cluster.
    open_episodes: FxHashMap<u64, OpenEpisode>,
    episode_count: u64,
    /// The source's rows before this block, and up to the last one that was kept.
    block_offset: u64,
    kept_row_end: u64,
    has_padding: bool,
    padded_lengths: PaddedLengths,
}

impl<'a> Grouper<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        Self {
            schema,
            clusters: LabelIndex::default(),
            cluster_sizes: Vec::new(),
            previous: None,
            open_episodes: FxHashMap::default(),
            episode_count: 0,
            block_offset: 0,
            kept_row_end: 0,
            has_padding: false,
            padded_lengths: PaddedLengths::default(),
        }
    }

    /// Sets the keys and the units of the rows that are kept of a block of `source_row_count`.
    pub fn group_rows(
        &mut self,
        decoded: &mut DecodedRows,
        source_row_count: usize,
    ) -> Result<(), RowFault> {
        decoded.rows.units = decoded
            .clusters
            .iter()
            .map(|&key| self.find_unit(key))
            .collect();
        self.cluster_sizes.resize(self.clusters.get_count(), 0.0);
        for (row, &unit) in decoded.rows.units.iter().enumerate() {
            self.cluster_sizes[unit as usize] +=
                decoded.rows.scalars.counts.get(row).unwrap_or(&1.0);
        }
        if self.schema.derives_episodes() {
            self.derive_episodes(decoded);
        } else if self.schema.episode.is_some()
            && self.schema.cluster.or(self.schema.episode_start).is_some()
        {
            self.nest_episodes(decoded)?;
        }
        self.block_offset += source_row_count as u64;
        Ok(())
    }

    /// (Σn)² / Σn² over the clusters' numbers of rows, if there are several clusters.
    pub fn count_effective_clusters(&self) -> Option<f64> {
        let row_count: f64 = self.cluster_sizes.iter().sum();
        let square_sum: f64 = self.cluster_sizes.iter().map(|size| size * size).sum();
        (self.cluster_sizes.len() > 1).then(|| row_count * row_count / square_sum)
    }

    /// Clusters past the limit share units with earlier ones, which stay independent.
    fn find_unit(&mut self, cluster: u64) -> u32 {
        let label = Label::Integer(cluster as i64);
        match self.clusters.find_index(label) {
            Some(unit) => unit,
            None if (self.clusters.get_count() as u64) < MAX_UNITS => {
                self.clusters.get_or_insert(label)
            }
            None => (mix_bits(cluster) % MAX_UNITS) as u32,
        }
    }

    /// Makes each episode's label unique across clusters, and checks it against the other columns.
    fn nest_episodes(&mut self, decoded: &mut DecodedRows) -> Result<(), RowFault> {
        for (row, key) in decoded.rows.keys.iter_mut().enumerate() {
            let current = LabelledRow {
                episode: *key,
                cluster: decoded.clusters.get(row).copied().unwrap_or(0),
                has_end_flag: decoded.rows.ends[row] != 0,
            };
            let is_start = decoded.starts.get(row) == Some(&true);
            let previous = self
                .previous
                .replace(current)
                .filter(|previous| previous.episode == current.episode);
            let has_new_cluster = previous.map(|previous| previous.cluster != current.cluster);
            if let Some(column) = self
                .schema
                .episode_start
                .filter(|_| is_start && has_new_cluster == Some(false))
            {
                let cause =
                    "an episode starts here, but the row before has the same `episode` label";
                return Err(RowFault::reject(row, column, cause.into()));
            }
            let Some(column) = self.schema.cluster else {
                continue;
            };
            let is_open = previous.is_some_and(|previous| !previous.has_end_flag);
            if has_new_cluster == Some(true) && is_open && !is_start && self.schema.step.is_none() {
                let cause = "the cluster changes within an episode; give each episode one cluster, and a label of its own";
                return Err(RowFault::reject(row, column, cause.into()));
            }
            // The top bit marks a hash, as in a text label's key.
            *key = mix_bits(mix_bits(current.cluster) ^ current.episode) | 1 << 63;
        }
        Ok(())
    }

    /// For a log with no `episode` column: numbers each cluster's episodes, from their flags, steps and padding.
    fn derive_episodes(&mut self, decoded: &mut DecodedRows) {
        let rows = &mut decoded.rows;
        let has_steps = self.schema.step.is_some();
        for (row, &end) in rows.ends.iter().enumerate() {
            let cluster = decoded.clusters.get(row).copied().unwrap_or(0);
            let source_row =
                self.block_offset + decoded.kept_rows.as_ref().map_or(row, |kept| kept[row]) as u64;
            let follows_padding = source_row > self.kept_row_end && !has_steps;
            let is_flagged_start = decoded.starts.get(row) == Some(&true);
            let is_later =
                |episode: &OpenEpisode| !has_steps || rows.steps[row] > episode.last_step;
            let open_episode = self.open_episodes.remove(&cluster).filter(is_later);
            let mut episode = match open_episode.filter(|_| !is_flagged_start && !follows_padding) {
                Some(episode) => OpenEpisode {
                    last_step: episode.last_step + 1.0,
                    ..episode
                },
                None => {
                    self.episode_count += 1;
                    self.padded_lengths.add_start(source_row);
                    // Without its flag, an episode's first logged row is not its step 0.
                    OpenEpisode {
                        key: self.episode_count,
                        last_step: f64::from(!is_flagged_start),
                    }
                }
            };
            if has_steps {
                episode.last_step = rows.steps[row];
            } else if self.schema.episode_start.is_some() {
                rows.steps.push(episode.last_step);
            }
            if end == 0 {
                self.open_episodes.insert(cluster, episode);
            }
            rows.keys.push(episode.key);
            self.has_padding |= follows_padding;
            self.kept_row_end = source_row + 1;
        }
    }

    /// Refuses a log that is padded to one length, if nothing ends the episodes that fill that length.
    pub fn check_padding(&self) -> Result<(), Error> {
        let PaddedLengths {
            count,
            min,
            max,
            common_divisor,
            ..
        } = self.padded_lengths;
        let has_one_length =
            self.has_padding && count >= MIN_PADDED_EPISODES && min == common_divisor;
        if has_one_length && min > 1 && max > min {
            return Err(Error::UnmarkedFullEpisodes { length: min });
        }
        Ok(())
    }
}
