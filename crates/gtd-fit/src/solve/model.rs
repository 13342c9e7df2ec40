//! The log's own Markov model of its labels, under one policy.

use super::counts::TransitionCounts;
use super::sparse_matrix::SparseMatrix;
use crate::transitions::{Log, PolicyId, TERMINAL, UNKNOWN};

/// Probabilities that sum to within this of 1 leave nothing uncovered.
const ROUNDING: f64 = 1e-12;

/// A state, or a state and an action, with the sums of its rows.
#[derive(Clone, Copy, Default)]
pub struct Cell {
    pub state: u32,
    pub can_terminate: bool,
    /// The policy's probability of this cell in its state.
    pub probability: f64,
    /// The weight and the mean reward of the rows whose next state is known.
    pub weight: f64,
    pub reward: f64,
    /// The same with the dropped rows too, which serve for the last step of a horizon.
    pub final_weight: f64,
    pub final_reward: f64,
}

pub struct EmpiricalModel {
    pub gamma: f64,
    pub state_count: usize,
    pub cells: Vec<Cell>,
    /// γ times the probability of each cell's next states.
    pub transitions: SparseMatrix,
}

impl EmpiricalModel {
    /// From the rows of one fold, or of both.
    pub fn new(
        log: &Log<'_>,
        counts: &TransitionCounts,
        policy: PolicyId,
        fold: Option<usize>,
    ) -> Self {
        let (gamma, state_count) = (log.options.gamma, log.states.get_count());
        let make_cell = |state, probability| Cell {
            state,
            probability,
            ..Cell::default()
        };
        let mut cells: Vec<_> = match policy {
            PolicyId::Target(target) if counts.is_by_pair => {
                let pairs = log
                    .actions
                    .pairs
                    .iter()
                    .zip(&log.actions.target_probabilities[target]);
                pairs
                    .map(|(pair, &probability)| make_cell(pair.state, probability))
                    .collect()
            }
            _ => (0..state_count as u32)
                .map(|state| make_cell(state, 1.0))
                .collect(),
        };
        let mut entries = Vec::new();
        for (index, next, sums) in counts.list_transitions(policy, fold) {
            let cell = &mut cells[index as usize];
            (cell.final_weight, cell.final_reward) = (
                cell.final_weight + sums.weight,
                cell.final_reward + sums.reward,
            );
            if next != UNKNOWN {
                (cell.weight, cell.reward) = (cell.weight + sums.weight, cell.reward + sums.reward);
            }
            cell.can_terminate |= next == TERMINAL;
            entries.extend((next < UNKNOWN).then_some((index, next, sums.weight)));
        }
        entries.iter_mut().for_each(|(index, _, weight)| {
            *weight = gamma * (*weight / cells[*index as usize].weight)
        });
        for cell in &mut cells {
            cell.reward /= cell.weight.max(f64::MIN_POSITIVE);
            cell.final_reward /= cell.final_weight.max(f64::MIN_POSITIVE);
        }
        Self {
            gamma,
            state_count,
            transitions: SparseMatrix::from_entries(cells.len(), entries),
            cells,
        }
    }

    /// The policy's mean of `get_term` over each state's cells.
    pub fn average_cells(&self, get_term: impl Fn(usize, &Cell) -> f64) -> Vec<f64> {
        let mut means = vec![0.0; self.state_count];
        for (index, cell) in self.cells.iter().enumerate() {
            means[cell.state as usize] += cell.probability * get_term(index, cell);
        }
        means
    }

    /// Each state's probability of a cell that `get_weight` gives no weight, or that the log lacks.
    pub fn compute_uncovered_probabilities(&self, get_weight: impl Fn(&Cell) -> f64) -> Vec<f64> {
        let covered = self.average_cells(|_, cell| f64::from(get_weight(cell) > 0.0));
        covered
            .into_iter()
            .map(|covered| {
                if covered < 1.0 - ROUNDING {
                    1.0 - covered
                } else {
                    0.0
                }
            })
            .collect()
    }

    /// A cell's mean reward and discounted next value.
    pub fn compute_cell_value(&self, index: usize, values: &[f64]) -> f64 {
        self.cells[index].reward + self.transitions.multiply_row(index, values)
    }
}
