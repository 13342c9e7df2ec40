//! Linking a log's rows again, in another order or by another scale of steps. The whole log is in memory meanwhile.

use std::hash::BuildHasher;

use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::assemble::Assembler;
use super::batch::{Batch, Segment, UNKNOWN};
use super::rows::{Channel, Rows};
use super::spool::Spool;
use super::steps::{StepScale, StepSurvey, SteppedRow};
use crate::error::Error;
use crate::hash::mix_bits;

/// The rows that are handed to the assembler at a time.
const GATHER_LENGTH: usize = 256;

/// A row of the loaded log.
#[derive(Clone, Copy)]
struct RowReference {
    key: u64,
    step: f64,
    location: u64,
    unit: u32,
    batch: u32,
    row: u16,
    end: u8,
}

pub struct LoadedLog {
    batches: Vec<Batch>,
    rows: Vec<RowReference>,
    /// Whether each channel has next-state columns.
    has_next: Vec<bool>,
    /// The channels before this index are vectors.
    vector_channel_count: usize,
}

/// The step of a segment's row. Those of its first and last rows are exact.
fn interpolate_step(segment: &Segment, offset: u32) -> f64 {
    if offset + 1 == segment.length {
        return segment.last_step;
    }
    let stride = (segment.last_step - segment.step) / f64::from(segment.length - 1);
    segment.step + f64::from(offset) * stride
}

impl LoadedLog {
    pub fn load(
        spool: &Spool,
        has_next: Vec<bool>,
        vector_channel_count: usize,
    ) -> Result<Self, Error> {
        let (mut batches, mut rows) = (vec![Batch::default(); spool.get_batch_count()], Vec::new());
        for (index, batch) in batches.iter_mut().enumerate() {
            spool.load_batch(index, batch)?;
            let offsets = batch
                .segments
                .iter()
                .flat_map(|segment| (0..segment.length).map(move |offset| (segment, offset)));
            rows.extend(
                (0..)
                    .zip(offsets)
                    .map(|(row, (segment, offset))| RowReference {
                        key: segment.key,
                        step: interpolate_step(segment, offset),
                        unit: segment.unit as u32,
                        location: segment.location + u64::from(offset),
                        batch: index as u32,
                        row,
                        end: if offset + 1 == segment.length {
                            segment.end
                        } else {
                            0
                        },
                    }),
            );
        }
        Ok(Self {
            batches,
            rows,
            has_next,
            vector_channel_count,
        })
    }

    /// A hash of a row's state, or of its next state if it has one, in the last channel that has next states.
    fn hash_state(&self, reference: &RowReference, is_next: bool) -> Option<u64> {
        let (channel, batch) = (
            self.has_next.iter().rposition(|&has_next| has_next)?,
            &self.batches[reference.batch as usize],
        );
        let link = batch.links[channel][usize::from(reference.row)];
        let state =
            Some(if is_next { link.next } else { link.state }).filter(|&state| state < UNKNOWN)?;
        if channel >= self.vector_channel_count {
            return Some(state.into());
        }
        let mut buffer = Vec::new();
        Some(FxBuildHasher.hash_one(bytemuck::cast_slice::<_, u8>(
            batch.vectors.densify(state, &mut buffer),
        )))
    }

    /// For a log with steps but no episode labels: gives each row the key of a row whose next step and next state it
    /// has. Returns whether any row had a choice.
    pub fn infer_keys(&mut self) -> bool {
        // The choice must not depend on the rows' order, which may itself depend on their actions or rewards.
        let mut rows = std::mem::take(&mut self.rows);
        rows.par_sort_by(|a, b| {
            a.step
                .total_cmp(&b.step)
                .then(mix_bits(a.location).cmp(&mix_bits(b.location)))
        });
        let mut survey = StepSurvey::new();
        survey.add_rows(rows.iter().map(|row| SteppedRow {
            key: 0,
            step: row.step,
            has_end_flag: false,
        }));
        let stride = survey.get_scale().stride;
        let origin = rows[0].step;
        let mut open_keys = FxHashMap::<_, Vec<u64>>::default();
        let mut has_choice = false;
        for (new_key, row) in (0..).zip(&mut rows) {
            let position = ((row.step - origin) / stride).round() as u64;
            let keys = open_keys.get_mut(&(position, self.hash_state(row, false)));
            has_choice |= keys.as_ref().is_some_and(|keys| keys.len() > 1);
            row.key = keys.and_then(Vec::pop).unwrap_or(new_key);
            if row.end == 0 {
                open_keys
                    .entry((position.saturating_add(1), self.hash_state(row, true)))
                    .or_default()
                    .push(row.key);
            }
        }
        self.rows = rows;
        has_choice
    }

    /// Sorts the rows by episode and step. Integer labels are in ascending order, and others in the
    /// order in which they appear.
    pub fn sort_rows(&mut self) {
        let mut text_keys = FxHashMap::default();
        for row in self.rows.iter_mut().filter(|row| row.key >> 63 == 1) {
            let new_key = 1 << 63 | text_keys.len() as u64;
            row.key = *text_keys.entry(row.key).or_insert(new_key);
        }
        self.rows
            .par_sort_by(|a, b| a.key.cmp(&b.key).then(a.step.total_cmp(&b.step)));
    }

    /// The scale of the steps, in the rows' present order.
    pub fn find_step_scale(&self) -> StepScale {
        let mut survey = StepSurvey::new();
        survey.add_rows(self.rows.iter().map(|row| SteppedRow {
            key: row.key,
            step: row.step,
            has_end_flag: row.end != 0,
        }));
        survey.get_scale()
    }

    pub fn replay_rows(self, assembler: &mut Assembler) -> Result<(), Error> {
        self.rows
            .chunks(GATHER_LENGTH)
            .try_for_each(|references| assembler.add_rows(&self.gather_rows(references)))
    }

    fn gather_rows(&self, references: &[RowReference]) -> Rows {
        let mut rows = Rows::default();
        for reference in references {
            let row = usize::from(reference.row);
            rows.scalars.extend_from(
                &self.batches[reference.batch as usize].scalars,
                row..row + 1,
            );
            rows.ends.push(reference.end);
            rows.keys.push(reference.key);
            rows.steps.push(reference.step);
            rows.units.push(reference.unit);
            rows.locations.push(reference.location);
        }
        rows.channels = (0..self.has_next.len())
            .map(|channel| self.gather_channel(references, channel))
            .collect();
        rows
    }

    fn gather_channel(&self, references: &[RowReference], channel: usize) -> Channel {
        let list_states = |is_next: bool| {
            references
                .iter()
                .filter(move |_| !is_next || self.has_next[channel])
                .map(move |reference| {
                    let batch = &self.batches[reference.batch as usize];
                    let link = batch.links[channel][usize::from(reference.row)];
                    (
                        &batch.vectors,
                        if is_next {
                            link.next.min(UNKNOWN)
                        } else {
                            link.state
                        },
                    )
                })
        };
        if channel >= self.vector_channel_count {
            let [current, next] =
                [false, true].map(|is_next| list_states(is_next).map(|(_, state)| state).collect());
            return Channel::Labels { current, next };
        }
        let (width, mut buffer) = (self.batches[0].vectors.width, Vec::new());
        let [current, next] = [false, true].map(|is_next| {
            let mut matrix = Vec::new();
            for (vectors, state) in list_states(is_next) {
                match state {
                    UNKNOWN => matrix.resize(matrix.len() + width, f64::NAN),
                    _ => matrix.extend_from_slice(vectors.densify(state, &mut buffer)),
                }
            }
            matrix
        });
        Channel::Vectors {
            width,
            current,
            next,
        }
    }
}
