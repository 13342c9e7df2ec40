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
    /// The weight and the mean reward of its rows.
    pub total_weight: f64,
    pub reward: f64,
    /// The same weight, or 0 if some rows continue and none shows where to. Such a cell serves only for the last step
    /// of a horizon.
    pub weight: f64,
    /// The weight of the rows that do not terminate, and of those of them whose next state is known.
    continuing_weight: f64,
    known_weight: f64,
}

impl Cell {
    /// The mean over the rows that continue, from the `mean` over all rows of something that is 0 after a termination.
    pub fn condition_on_continuing(&self, mean: f64) -> f64 {
        if self.known_weight > 0.0 {
            mean * self.total_weight / self.continuing_weight
        } else {
            0.0
        }
    }

    pub fn compute_inverse_known_share(&self) -> f64 {
        if self.known_weight > 0.0 {
            self.continuing_weight / self.known_weight
        } else {
            1.0
        }
    }
}

/// The means of a cell's rows, for some values of the states.
#[derive(Clone, Copy)]
pub struct CellMeans {
    pub is_usable: bool,
    pub reward: f64,
    pub next_value: f64,
    /// Over the rows that do not terminate.
    pub continuing_next_value: f64,
    pub inverse_known_share: f64,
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
            cell.total_weight += sums.weight;
            cell.reward += sums.reward;
            cell.can_terminate |= next == TERMINAL;
            cell.continuing_weight += if next == TERMINAL { 0.0 } else { sums.weight };
            if next < UNKNOWN {
                cell.known_weight += sums.weight;
                entries.push((index, next, sums.weight));
            }
        }
        // A row without a next state still shows that the episode went on, as the cell's other such rows did.
        for (index, _, weight) in &mut entries {
            let cell = &cells[*index as usize];
            *weight = gamma * (*weight / cell.total_weight) * cell.compute_inverse_known_share();
        }
        for cell in &mut cells {
            let is_usable = cell.known_weight > 0.0 || cell.continuing_weight == 0.0;
            cell.reward /= cell.total_weight.max(f64::MIN_POSITIVE);
            cell.weight = if is_usable { cell.total_weight } else { 0.0 };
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

    /// A cell's mean reward and discounted next value, or 0 if it has no weight.
    pub fn compute_cell_value(&self, index: usize, values: &[f64]) -> f64 {
        let cell = &self.cells[index];
        if cell.weight > 0.0 {
            cell.reward + self.transitions.multiply_row(index, values)
        } else {
            0.0
        }
    }

    /// γ must be above 0.
    pub fn list_cell_means(&self, values: &[f64]) -> Vec<CellMeans> {
        let find_means = |(index, cell): (usize, &Cell)| {
            let next_value = self.transitions.multiply_row(index, values) / self.gamma;
            CellMeans {
                is_usable: cell.weight > 0.0,
                reward: cell.reward,
                next_value,
                continuing_next_value: cell.condition_on_continuing(next_value),
                inverse_known_share: cell.compute_inverse_known_share(),
            }
        };
        self.cells.iter().enumerate().map(find_means).collect()
    }
}
