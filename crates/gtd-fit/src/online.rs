//! One pass of a `gtd-core` learner through a log.

use gtd_core::{Algorithm, Dense, Learner, Reads, Sparse, Store, Transition};

use crate::error::Error;
use crate::options::Online;
use crate::range::{Interval, sum_discounts};
use crate::reason::{MAX_LISTED_NAMES, Reason, Warning};
use crate::result::Estimate;
use crate::thresholds::DIVERGENCE_FACTOR;
use crate::transitions::{Batch, Consumer, Log, PolicyId, StateKind, Structure, TERMINAL, UNKNOWN};

pub struct OnlineOutcome {
    pub prediction: Estimate,
    pub theta: Option<Vec<Option<f64>>>,
    pub warning: Option<Warning>,
}

/// Writes a state's features in the form that a store reads.
trait Encoder: Send {
    type Entry: Send;
    fn encode_state(&self, batch: &Batch, state: u32, entries: &mut Vec<Self::Entry>);
    fn mark_non_zeros(entries: &[Self::Entry], marks: &mut [bool]);
}

struct DenseEncoder;

impl Encoder for DenseEncoder {
    type Entry = f64;

    fn encode_state(&self, batch: &Batch, state: u32, entries: &mut Vec<f64>) {
        entries.extend_from_slice(batch.vectors.get_dense(state));
    }

    fn mark_non_zeros(entries: &[f64], marks: &mut [bool]) {
        marks
            .iter_mut()
            .zip(entries)
            .for_each(|(mark, &value)| *mark |= value != 0.0);
    }
}

struct SparseEncoder {
    /// Each label's index in θ, or `None` for sparse features.
    label_indices: Option<Vec<usize>>,
}

impl Encoder for SparseEncoder {
    type Entry = (usize, f64);

    fn encode_state(&self, batch: &Batch, state: u32, entries: &mut Vec<(usize, f64)>) {
        match &self.label_indices {
            Some(indices) => entries.push((indices[state as usize], 1.0)),
            None => entries.extend(batch.vectors.get_entries(state)),
        }
    }

    fn mark_non_zeros(entries: &[(usize, f64)], marks: &mut [bool]) {
        entries.iter().for_each(|&(index, _)| marks[index] = true);
    }
}

struct LearnerPass<S: Store, E: Encoder> {
    learner: Result<Learner<Algorithm, S>, gtd_core::Error>,
    encoder: E,
    gamma: f64,
    /// Whether some row with a positive weight has each feature.
    is_updated: Vec<bool>,
}

impl<S: Store<Float = f64> + Reads<E::Entry> + Send, E: Encoder> Consumer for LearnerPass<S, E> {
    fn consume_batch(&mut self, batch: &Batch) {
        let Ok(learner) = &mut self.learner else {
            return;
        };
        let (view, mut phi, mut next_phi) =
            (batch.get_view(PolicyId::Target(0)), Vec::new(), Vec::new());
        let result = batch.spans.iter().try_for_each(|span| {
            if span.starts_run {
                learner.end_episode();
            }
            // A learner skips the rows that the equations leave out, and weights the others by their ratios alone.
            let get_multiplier = |row: usize| batch.multipliers.get(row).copied().unwrap_or(1.0);
            let is_used =
                |&row: &usize| view.links[row].next != UNKNOWN && get_multiplier(row) > 0.0;
            span.rows.clone().filter(is_used).try_for_each(|row| {
                let next = view.links[row].next;
                let weight = view.weights[row] / get_multiplier(row);
                let reward = view.rewards[row];
                phi.clear();
                self.encoder
                    .encode_state(batch, view.logged_links[row].state, &mut phi);
                if weight > 0.0 {
                    E::mark_non_zeros(&phi, &mut self.is_updated);
                }
                let transition = if next == TERMINAL {
                    Transition::terminal(&phi, reward)
                } else {
                    next_phi.clear();
                    self.encoder.encode_state(batch, next, &mut next_phi);
                    Transition::new(&phi, reward, &next_phi, self.gamma)
                };
                // Rounding can take ρμ past 1.
                let transition = match batch.scalars.behaviour_probabilities.get(row) {
                    Some(&behaviour) => {
                        transition.probabilities((weight * behaviour).min(1.0), behaviour)
                    }
                    None => transition.rho(weight),
                };
                learner.step(transition).map(drop)
            })
        });
        if let Err(error) = result {
            self.learner = Err(error);
        }
    }
}

type LearnedWeights = (Result<Vec<f64>, gtd_core::Error>, Vec<bool>);

/// The last θ, and whether any row updates each of its entries.
fn learn_weights<S, E>(
    log: &Log<'_>,
    online: &Online,
    store: S,
    encoder: E,
) -> Result<LearnedWeights, Error>
where
    S: Store<Float = f64> + Reads<E::Entry> + Send,
    E: Encoder,
{
    let mut learner = Learner::new(online.algorithm, store, online.get_learner_options())?;
    if let Some(theta) = &online.initial_theta {
        learner = learner.starting_at(theta)?;
    }
    let mut pass = LearnerPass {
        learner: Ok(learner),
        encoder,
        gamma: log.options.gamma,
        is_updated: vec![false; log.get_dimension()],
    };
    log.replay_online(&mut pass)?;
    Ok((
        pass.learner.map(|learner| learner.theta().collect()),
        pass.is_updated,
    ))
}

/// `names` and θ are in the order of `feature_order`, which indexes the mean start features `start`.
pub fn run_learner(
    log: &Log<'_>,
    online: &Online,
    names: &[String],
    feature_order: &[usize],
    start: &[f64],
) -> Result<OnlineOutcome, Error> {
    let (theta, is_updated) =
        if log.kind == StateKind::Features && log.features.structure == Structure::Dense {
            learn_weights(log, online, Dense::vec(names.len())?, DenseEncoder)?
        } else {
            let mut indices = vec![0; names.len()];
            feature_order
                .iter()
                .enumerate()
                .for_each(|(index, &label)| indices[label] = index);
            let encoder = SparseEncoder {
                label_indices: (log.kind != StateKind::Features).then_some(indices),
            };
            learn_weights(log, online, Sparse::vec(names.len())?, encoder)?
        };
    let unlearned = names
        .iter()
        .zip(is_updated)
        .filter(|&(_, is_updated)| !is_updated)
        .map(|(name, _)| name.clone());
    let (count, names) = (
        unlearned.clone().count(),
        unlearned.take(MAX_LISTED_NAMES).collect(),
    );
    let warning = (count > 0).then_some(Warning::UnlearnedWeights { names, count });
    let theta = match theta {
        Ok(theta) => theta,
        Err(error) => {
            return Ok(OnlineOutcome {
                prediction: Estimate::without_value(Reason::Learner(error)),
                theta: None,
                warning,
            });
        }
    };

    let list_terms = |theta: &[f64]| {
        feature_order
            .iter()
            .zip(theta)
            .map(|(&index, weight)| start[index] * weight)
            .collect::<Vec<_>>()
    };
    let value: f64 = list_terms(&theta).iter().sum();
    let initial_magnitude: f64 = list_terms(online.initial_theta.as_deref().unwrap_or_default())
        .iter()
        .map(|term| term.abs())
        .sum();
    let Interval {
        low: min_reward,
        high: max_reward,
    } = log.statistics.reward_bounds;
    let max_return = max_reward.max(-min_reward)
        * sum_discounts(log.options.gamma, log.episodes.row_count as f64);
    let prediction = if value.abs() <= DIVERGENCE_FACTOR * initial_magnitude.max(max_return) {
        Estimate {
            value: Some(value),
            ..Estimate::without_value(Reason::OnlinePrediction)
        }
    } else {
        Estimate::without_value(Reason::Diverging { value })
    };
    Ok(OnlineOutcome {
        prediction,
        theta: Some(theta.into_iter().map(Some).collect()),
        warning,
    })
}
