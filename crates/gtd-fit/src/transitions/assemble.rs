//! Linking rows into runs within episodes, and packing them into batches.
//!
//! Batches have a fixed number of rows, so no result depends on how the source cuts its blocks.

use super::batch::{Batch, Link, Segment, TERMINAL, UNKNOWN};
use super::episodes::{EpisodeFormat, EpisodeStatistics, RowIdentity, RowRelation};
use super::rows::{Channel, Rows, TERMINATED};
use super::spool::{KeySpool, Spool};
use super::statistics::VectorStatistics;
use super::steps::StepOrder;
use super::vectors::Vectors;
use crate::error::Error;

/// A next state matches the following state if each number is this close, as after rounding to `f32` or six digits.
const MATCH_TOLERANCE: f64 = 1e-5;

/// The rows of a log, in the order in which they were given.
pub struct Assembly {
    pub spool: Spool,
    pub episodes: EpisodeStatistics,
    pub vector_statistics: VectorStatistics,
    pub is_stored_sparse: bool,
    /// Whether an episode's rows are not all together and in the order of their steps.
    pub is_unsorted: bool,
}

/// Stores vectors in a batch, and records their statistics.
struct VectorWriter {
    statistics: VectorStatistics,
    buffer: Vec<f64>,
}

impl VectorWriter {
    #[inline]
    fn push_vector(&mut self, vectors: &mut Vectors, vector: &[f64]) -> u32 {
        self.statistics.add_vector(vector, vectors.push(vector));
        vectors.get_count() as u32 - 1
    }
}

pub struct Assembler {
    format: EpisodeFormat,
    batch_length: usize,
    batch: Batch,
    spool: Spool,
    keys: KeySpool,
    episodes: EpisodeStatistics,
    writer: VectorWriter,
    /// For each channel, the stored vector that equals the current row's state, or [`UNKNOWN`].
    shared_vectors: Vec<u32>,
}

fn get_vector(matrix: &[f64], width: usize, row: usize) -> Option<&[f64]> {
    matrix.get(row * width..(row + 1) * width)
}

impl Assembler {
    /// `width` is the number of numeric columns of a state.
    pub fn new(format: EpisodeFormat, width: usize, batch_length: usize) -> Self {
        let mut batch = Batch::default();
        batch.vectors.set_width(width);
        let writer = VectorWriter {
            statistics: VectorStatistics::new(width),
            buffer: Vec::new(),
        };
        let (spool, keys, episodes) = (Spool::new(), KeySpool::new(), EpisodeStatistics::default());
        Self {
            format,
            batch_length,
            batch,
            spool,
            keys,
            episodes,
            writer,
            shared_vectors: Vec::new(),
        }
    }

    pub fn get_vector_statistics(&self) -> &VectorStatistics {
        &self.writer.statistics
    }

    pub fn add_rows(&mut self, rows: &Rows) -> Result<(), Error> {
        self.batch.links.resize(rows.channels.len(), Vec::new());
        self.shared_vectors.resize(rows.channels.len(), UNKNOWN);
        let (mut row, mut copied_count) = (0, 0);
        while row < rows.ends.len() {
            let identity = RowIdentity {
                key: rows.keys.get(row).copied().unwrap_or(0),
                cluster_unit: rows.units.get(row).copied().unwrap_or(0),
                step: rows.steps.get(row).copied().unwrap_or(0.0),
                location: rows.locations[row],
            };
            let mut relation =
                self.episodes
                    .classify_row(&self.format, self.batch.segments.last(), identity);
            if relation == RowRelation::Continues
                && !self.format.is_bandit
                && !self.link_previous_row(rows, row)
            {
                relation = RowRelation::Gap;
            }
            let is_full = self.batch.links[0].len() == self.batch_length;
            if relation != RowRelation::Continues || is_full {
                let segment = self.open_segment(relation, identity, rows.ends[row])?;
                if is_full {
                    self.batch.scalars.extend_from(
                        &rows.scalars,
                        std::mem::replace(&mut copied_count, row)..row,
                    );
                    if relation == RowRelation::Continues {
                        self.batch
                            .scalars
                            .link_last_actions(rows.scalars.get_actions(row));
                    }
                    self.flush_batch()?;
                }
                self.batch.segments.push(segment);
            }
            self.push_links(rows, row);
            let run_length = 1 + self.push_label_run(rows, row + 1);
            row += run_length;
            let segment = self
                .batch
                .segments
                .last_mut()
                .expect("expected an open segment");
            segment.length += run_length as u32;
            segment.end = rows.ends[row - 1];
            segment.last_step = rows.steps.get(row - 1).copied().unwrap_or(0.0);
            self.episodes.row_count += run_length as u64;
        }
        self.batch
            .scalars
            .extend_from(&rows.scalars, copied_count..rows.ends.len());
        Ok(())
    }

    /// Checks that `row` follows from the last row, and gives that row its next state where it had none.
    #[inline]
    fn link_previous_row(&mut self, rows: &Rows, row: usize) -> bool {
        let Batch { links, vectors, .. } = &mut self.batch;
        for ((channel, links), shared) in rows
            .channels
            .iter()
            .zip(&*links)
            .zip(&mut self.shared_vectors)
        {
            let next = links.last().expect("expected a previous row").next;
            let is_match = next == UNKNOWN
                || match channel {
                    Channel::Labels { current, .. } => {
                        current[row] == next || current[row] == UNKNOWN
                    }
                    Channel::Vectors { width, current, .. } => {
                        let pairs = vectors
                            .densify(next, &mut self.writer.buffer)
                            .iter()
                            .zip(&current[row * width..]);
                        let is_equal = pairs
                            .clone()
                            .fold(true, |is_equal, (a, b)| is_equal & (a == b));
                        *shared = if is_equal { next } else { UNKNOWN };
                        is_equal
                            || pairs.into_iter().all(|(a, b)| {
                                (a - b).abs() <= MATCH_TOLERANCE * a.abs().max(b.abs())
                            })
                    }
                };
            if !is_match {
                return false;
            }
        }
        for ((channel, links), shared) in rows
            .channels
            .iter()
            .zip(links)
            .zip(&mut self.shared_vectors)
        {
            if let Some(link) = links.last_mut().filter(|link| link.next == UNKNOWN) {
                *shared = match channel {
                    Channel::Labels { current, .. } => current[row],
                    Channel::Vectors { width, current, .. } => self
                        .writer
                        .push_vector(vectors, &current[row * width..][..*width]),
                };
                link.next = *shared;
            }
        }
        true
    }

    #[inline]
    fn push_links(&mut self, rows: &Rows, row: usize) {
        let (Batch { links, vectors, .. }, writer) = (&mut self.batch, &mut self.writer);
        let is_terminal = self.format.is_bandit || rows.ends[row] & TERMINATED != 0;
        for ((channel, links), shared) in rows
            .channels
            .iter()
            .zip(links)
            .zip(&mut self.shared_vectors)
        {
            let (state, next) = match channel {
                Channel::Labels { current, next } => (current[row], next.get(row).copied()),
                Channel::Vectors {
                    width,
                    current,
                    next,
                } => {
                    let state = match std::mem::replace(shared, UNKNOWN) {
                        UNKNOWN => writer.push_vector(vectors, &current[row * width..][..*width]),
                        shared => shared,
                    };
                    let next = get_vector(next, *width, row).filter(|vector| !vector[0].is_nan());
                    (
                        state,
                        next.map(|vector| writer.push_vector(vectors, vector)),
                    )
                }
            };
            links.push(Link {
                state,
                next: if is_terminal {
                    TERMINAL
                } else {
                    next.unwrap_or(UNKNOWN)
                },
            });
        }
    }

    /// The fast path for a log of labels alone: appends the rows from `first_row` that continue the last one, and
    /// returns their number.
    #[inline]
    fn push_label_run(&mut self, rows: &Rows, first_row: usize) -> usize {
        let ([Channel::Labels { current, next }], [links]) =
            (&rows.channels[..], &mut self.batch.links[..])
        else {
            return 0;
        };
        if self.format.is_bandit {
            return 0;
        }
        let is_consecutive = |row: usize| {
            self.format.step_scale.is_none_or(|scale| {
                scale.compare_steps(rows.steps[row - 1], rows.steps[row]) == StepOrder::Consecutive
            })
        };
        let continues = |&row: &usize| {
            rows.ends[row - 1] == 0
                && rows.keys.get(row) == rows.keys.get(row - 1)
                && is_consecutive(row)
                && next.get(row - 1).is_none_or(|&next| next == current[row])
        };
        let count = (first_row
            ..current
                .len()
                .min(first_row + self.batch_length - links.len()))
            .take_while(continues)
            .count();
        if count > 0 {
            let (states, last_row) = (
                &current[first_row - 1..first_row + count],
                first_row + count - 1,
            );
            links.pop();
            links.extend(
                states
                    .array_windows()
                    .map(|&[state, next]| Link { state, next }),
            );
            self.push_links(rows, last_row);
        }
        count
    }

    /// The segment that starts at a row. Unless the row continues the last run, that run is closed.
    fn open_segment(
        &mut self,
        relation: RowRelation,
        row: RowIdentity,
        end: u8,
    ) -> Result<Segment, Error> {
        let position = match (relation, self.batch.segments.last()) {
            (RowRelation::Continues, Some(previous)) => {
                previous.position + u64::from(previous.length)
            }
            (RowRelation::NewEpisode { is_start: true }, _) => 0,
            _ => Segment::NO_POSITION,
        };
        let starts_run = relation != RowRelation::Continues;
        if starts_run {
            self.close_run(relation != RowRelation::Gap);
            self.episodes
                .open_run(&self.format, relation, row.location, end);
        }
        if self.format.has_keys
            && self
                .batch
                .segments
                .last()
                .is_none_or(|previous| previous.key != row.key)
        {
            self.keys.push_key(row.key)?;
        }
        Ok(Segment {
            key: row.key,
            step: row.step,
            location: row.location,
            last_step: row.step,
            unit: if self.format.has_clusters {
                row.cluster_unit.into()
            } else {
                self.episodes.episode_count - 1
            },
            position,
            length: 0,
            end: 0,
            starts_run: starts_run.into(),
            ends_episode: 0,
            padding: 0,
        })
    }

    fn close_run(&mut self, ends_episode: bool) {
        if let Some(segment) = self.batch.segments.last_mut() {
            segment.ends_episode = ends_episode.into();
            let is_next_unknown = self.batch.links[0]
                .last()
                .is_some_and(|link| link.next == UNKNOWN);
            self.episodes
                .close_run(&self.format, segment, is_next_unknown);
        }
    }

    fn flush_batch(&mut self) -> Result<(), Error> {
        self.spool.store_batch(&mut self.batch)?;
        self.batch.segments.clear();
        self.batch.scalars.clear();
        self.batch.links.iter_mut().for_each(Vec::clear);
        self.batch.vectors.clear();
        self.shared_vectors.fill(UNKNOWN);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Assembly, Error> {
        self.close_run(true);
        self.flush_batch()?;
        let is_unsorted = self.episodes.has_unsorted_steps
            || self.keys.has_repeated_key().map_err(Error::Spool)?;
        let (vector_statistics, is_stored_sparse) =
            (self.writer.statistics, self.batch.vectors.is_sparse);
        Ok(Assembly {
            spool: self.spool,
            episodes: self.episodes,
            vector_statistics,
            is_stored_sparse,
            is_unsorted,
        })
    }
}
