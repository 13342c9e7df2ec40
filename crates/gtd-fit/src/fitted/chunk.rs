//! A few hundred rows with their features, as each policy sees them.

use faer::MatRef;
use rayon::prelude::*;

use super::basis::Basis;
use super::form::{Form, Row, State, list_rows, push_inputs};
use crate::error::Error;
use crate::result::Units;
use crate::transitions::{Batch, Consumer, Log, PolicyId, write_distribution};

const CHUNK_LENGTH: usize = 512;

/// The points whose features one task computes.
const POINTS_PER_TASK: usize = 64;

/// A smaller trace decay is 0, since arithmetic on subnormal numbers is slow.
const MIN_DECAY: f64 = 1e-6;

/// A row, and where its features are.
#[derive(Clone, Copy)]
pub struct ChunkRow {
    pub row: Row,
    pub reward: f64,
    /// Its state and any continuous action, and the block of its discrete action.
    pub point: usize,
    pub block: usize,
    /// Whether the log shows a next state, which is then the following point.
    pub next_point: Option<usize>,
}

/// One policy's view of a row.
#[derive(Clone, Copy)]
pub struct Transition {
    /// The importance ratio, if the form has one, times any weight against censoring. 0 if the row cannot be used.
    pub weight: f64,
    /// Of the trace that enters the row, with γ.
    pub decay: f64,
    /// How well the logged action agrees with the policy, from 0 to 1.
    pub agreement: f64,
    /// The row's state under the policy's action, and likewise its next state unless it is terminal.
    pub point: usize,
    pub next_point: Option<usize>,
}

#[derive(Clone, Default)]
pub struct PolicyRows {
    pub transitions: Vec<Transition>,
    /// For each row, the policy's probability of each block in its state, and in its next state.
    pub probabilities: Vec<f64>,
    pub next_probabilities: Vec<f64>,
}

#[derive(Default)]
pub struct Chunk {
    pub rows: Vec<ChunkRow>,
    pub policies: Vec<PolicyRows>,
    /// A row of each for each point.
    inputs: Vec<f64>,
    labels: Vec<u32>,
    features: Vec<f64>,
    feature_count: usize,
}

impl Chunk {
    pub fn get_features(&self, point: usize) -> &[f64] {
        &self.features[point * self.feature_count..][..self.feature_count]
    }

    pub fn get_feature_matrix(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.features, self.labels.len(), self.feature_count)
    }

    pub fn get_inputs(&self, point: usize) -> &[f64] {
        let width = self.inputs.len() / self.labels.len();
        &self.inputs[point * width..][..width]
    }
}

/// What both passes over the features share.
pub struct Design<'a> {
    pub log: &'a Log<'a>,
    pub form: Form<'a>,
    pub basis: Basis,
    pub policies: &'a [PolicyId],
    /// For each policy, the factors of the squared distances between its continuous actions and the logged ones.
    pub offset_scales: Vec<Vec<f64>>,
}

impl Design<'_> {
    /// The features of all the blocks.
    pub fn count_features(&self) -> usize {
        self.form.count_blocks() * self.basis.get_feature_count()
    }

    /// One pass, which hands each chunk to `visit` in order.
    pub fn visit_chunks(&self, visit: impl FnMut(&Chunk) + Send) -> Result<(), Error> {
        let find_censoring_weights = |&policy: &PolicyId| {
            let lacks_last_action = self
                .form
                .get_layout()
                .is_some_and(|layout| !layout.has_next_actions(policy));
            match self.log.units {
                Units::Blocks => Vec::new(),
                _ => self
                    .log
                    .episodes
                    .censoring
                    .compute_weights(lacks_last_action),
            }
        };
        let mut builder = ChunkBuilder {
            design: self,
            censoring_weights: self.policies.iter().map(find_censoring_weights).collect(),
            previous_agreements: vec![0.0; self.policies.len()],
            chunk: Chunk {
                feature_count: self.basis.get_feature_count(),
                ..Chunk::default()
            },
            visit,
        };
        self.log.replay_columns(&mut builder)
    }
}

struct ChunkBuilder<'a, F> {
    design: &'a Design<'a>,
    /// These two are by policy.
    censoring_weights: Vec<Vec<f64>>,
    previous_agreements: Vec<f64>,
    chunk: Chunk,
    visit: F,
}

impl<F> ChunkBuilder<'_, F> {
    fn push_point(&mut self, batch: &Batch, state: State, action: &[f64]) -> usize {
        push_inputs(
            self.design.log,
            batch,
            state,
            action,
            &mut self.chunk.inputs,
        );
        self.chunk.labels.push(state.label);
        self.chunk.labels.len() - 1
    }

    /// Appends the row's own points. One that the row before has as its next is shared.
    fn push_row(&mut self, batch: &Batch, row: Row) -> ChunkRow {
        let Design { log, form, .. } = *self.design;
        let logged_cells = form.locate_coordinates(PolicyId::Behaviour);
        let state = row.get_state(log, batch);
        let actions = batch.scalars.get_actions(row.index);
        let previous = self.chunk.rows.last().filter(|_| !row.starts_run);
        let shared =
            previous.filter(|previous| previous.row.get_next_state(log, batch) == Some(state));
        let point = match shared.and_then(|previous| previous.next_point) {
            Some(point) => point,
            None => self.push_point(batch, state, &actions[logged_cells.clone()]),
        };
        // Where no row follows, the point only describes the next state, and its action is not used.
        let next_actions = if row.has_following_row {
            batch.scalars.get_actions(row.index + 1)
        } else {
            actions
        };
        let next_point = row
            .get_next_state(log, batch)
            .map(|next| self.push_point(batch, next, &next_actions[logged_cells]));
        let block = if let Form::DiscreteActions { .. } = form {
            actions[0] as usize
        } else {
            0
        };
        let chunk_row = ChunkRow {
            row,
            reward: batch.scalars.rewards[row.index],
            point,
            block,
            next_point,
        };
        self.chunk.rows.push(chunk_row);
        chunk_row
    }

    fn push_transition(
        &mut self,
        batch: &Batch,
        ChunkRow {
            row,
            point,
            block,
            next_point,
            ..
        }: ChunkRow,
        index: usize,
    ) {
        let Design {
            log,
            form,
            policies,
            ..
        } = *self.design;
        let policy = policies[index];
        let cells = form
            .get_layout()
            .map_or(0..0, |layout| layout.locate_policy(policy));
        let actions = batch.scalars.get_actions(row.index);
        let action = &actions[cells.clone()];
        let next_action = match row.has_following_row {
            true => &batch.scalars.get_actions(row.index + 1)[cells],
            false => &batch.scalars.get_next_actions(row.index)[cells],
        };
        let next_point = next_point.filter(|_| !next_action.iter().any(|cell| cell.is_nan()));
        let mut transition = Transition {
            weight: 1.0,
            decay: 0.0,
            agreement: 1.0,
            point,
            next_point,
        };
        let rows = &mut self.chunk.policies[index];
        let start = rows.probabilities.len();
        rows.probabilities.resize(start + form.count_blocks(), 1.0);
        rows.next_probabilities
            .resize(start + form.count_blocks(), 1.0);
        let decay = match form {
            Form::Ratios => {
                transition.weight = batch.get_view(policy).ratios[row.index];
                transition.agreement = transition.weight.min(1.0);
                std::mem::replace(&mut self.previous_agreements[index], transition.agreement)
            }
            Form::DiscreteActions { .. } => {
                let probabilities = &mut rows.probabilities[start..];
                write_distribution(action, probabilities);
                write_distribution(next_action, &mut rows.next_probabilities[start..]);
                transition.agreement =
                    probabilities[block] / probabilities.iter().copied().fold(0.0, f64::max);
                transition.agreement
            }
            Form::ContinuousActions { .. } => {
                let offsets = action
                    .iter()
                    .zip(actions)
                    .zip(&self.design.offset_scales[index]);
                transition.agreement = (-offsets
                    .map(|((own, logged), scale)| scale * (own - logged).powi(2))
                    .sum::<f64>())
                .exp();
                if row.is_start {
                    transition.point = self.push_point(batch, row.get_state(log, batch), action);
                }
                let next_state = row
                    .get_next_state(log, batch)
                    .filter(|_| next_point.is_some());
                transition.next_point =
                    next_state.map(|state| self.push_point(batch, state, next_action));
                transition.agreement
            }
        };
        let censoring_weight = self.censoring_weights[index]
            .get(row.step as usize)
            .copied()
            .unwrap_or(1.0);
        transition.weight *= match transition.next_point {
            _ if log.get_horizon() == Some(row.step + 1) => 1.0,
            _ if row.is_terminal => censoring_weight.min(1.0),
            Some(_) => censoring_weight,
            None => 0.0,
        };
        transition.decay = if row.starts_run || decay < MIN_DECAY {
            0.0
        } else {
            log.options.gamma * decay
        };
        self.chunk.policies[index].transitions.push(transition);
    }

    fn build_chunk(&mut self, batch: &Batch, rows: &[Row]) {
        let chunk = &mut self.chunk;
        chunk.rows.clear();
        chunk.inputs.clear();
        chunk.labels.clear();
        chunk.policies = vec![PolicyRows::default(); self.design.policies.len()];
        for &row in rows {
            let chunk_row = self.push_row(batch, row);
            (0..self.design.policies.len())
                .for_each(|index| self.push_transition(batch, chunk_row, index));
        }
        let Chunk {
            inputs,
            labels,
            features,
            feature_count,
            ..
        } = &mut self.chunk;
        features.resize(labels.len() * *feature_count, 0.0);
        let inputs = inputs.par_chunks(POINTS_PER_TASK * (inputs.len() / labels.len()));
        let tasks = inputs
            .zip(labels.par_chunks(POINTS_PER_TASK))
            .zip(features.par_chunks_mut(POINTS_PER_TASK * *feature_count));
        tasks.for_each(|((inputs, labels), features)| {
            self.design.basis.write_features(inputs, labels, features)
        });
    }
}

impl<F: FnMut(&Chunk) + Send> Consumer for ChunkBuilder<'_, F> {
    fn consume_batch(&mut self, batch: &Batch) {
        for rows in list_rows(self.design.log, batch).chunks(CHUNK_LENGTH) {
            if self.design.log.is_cancelled() {
                return;
            }
            self.build_chunk(batch, rows);
            (self.visit)(&self.chunk);
        }
    }
}
