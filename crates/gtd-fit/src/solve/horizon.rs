//! Values over a finite horizon in the log's own Markov model, by backward induction.

use super::model::{Cell, EmpiricalModel};
use super::solution::{CellEffect, Continuation, TabularSolution};
use crate::range::{Tail, ValueRange};
use crate::reason::Reason;

/// The most values that are stored, one for each state and step, and the most transitions that are visited.
const MAX_STORED_VALUES: usize = 50_000_000;
const MAX_WORK: usize = 2_000_000_000;

/// Steps beyond those that any state survives with this discounted probability change no digit.
const NEGLIGIBLE_SURVIVAL: f64 = 1e-17;

/// The steps of the horizon that matter.
fn count_steps(model: &EmpiricalModel, horizon: u64) -> Result<usize, Reason> {
    let work_per_step = model.transitions.values.len() + model.cells.len() + 100;
    let max_step_count = (MAX_STORED_VALUES / model.state_count).min(MAX_WORK / work_per_step);
    let mut survival = vec![1.0; model.state_count];
    for step_count in 1..=max_step_count {
        survival = model.average_cells(|index, _| model.transitions.multiply_row(index, &survival));
        if step_count as u64 == horizon {
            return Ok(step_count);
        }
        // One more step keeps the cells without a next state, which serve only the true last step, out of the estimate.
        if survival
            .iter()
            .all(|&probability| probability < NEGLIGIBLE_SURVIVAL)
        {
            return Ok(step_count + 1);
        }
    }
    Err(Reason::HorizonTooLong)
}

/// The model at one step, given the values at the next.
struct Step<'a> {
    model: &'a EmpiricalModel,
    /// Empty at the last step.
    next_values: &'a [f64],
}

impl Step<'_> {
    fn get_weight(&self, cell: &Cell) -> f64 {
        if self.next_values.is_empty() {
            cell.total_weight
        } else {
            cell.weight
        }
    }

    fn compute_cell_value(&self, index: usize) -> f64 {
        match self.next_values {
            [] => self.model.cells[index].reward,
            next_values => self.model.compute_cell_value(index, next_values),
        }
    }
}

/// The values over `range`'s horizon, and how each row moves their mean over the distribution `start`.
pub fn solve_horizon(
    model: &EmpiricalModel,
    start: &[f64],
    horizon: u64,
    range: &ValueRange,
) -> Result<TabularSolution, Reason> {
    let (step_count, state_count) = (count_steps(model, horizon)?, model.state_count);
    let earlier_uncovered = model.compute_uncovered_probabilities(|cell| cell.weight);
    let final_uncovered = model.compute_uncovered_probabilities(|cell| cell.total_weight);
    let get_uncovered = |step: usize| {
        if step + 1 == step_count {
            &final_uncovered
        } else {
            &earlier_uncovered
        }
    };

    let (mut values, mut imputed_values) =
        (vec![0.0; step_count * state_count], vec![0.0; step_count]);
    let mut uncovered_reach = vec![0.0; state_count];
    for step_index in (0..step_count).rev() {
        let (step_values, later_values) =
            values[step_index * state_count..].split_at_mut(state_count);
        let step = Step {
            model,
            next_values: later_values.get(..state_count).unwrap_or_default(),
        };
        let cell_values: Vec<_> = (0..model.cells.len())
            .map(|index| step.compute_cell_value(index))
            .collect();
        let weights = model
            .cells
            .iter()
            .map(|cell| cell.probability * step.get_weight(cell));
        let weighted_sum: f64 = weights
            .clone()
            .zip(&cell_values)
            .map(|(weight, value)| weight * value)
            .sum();
        imputed_values[step_index] = range
            .get_bounds(step_index)
            .clamp(weighted_sum / weights.sum::<f64>().max(f64::MIN_POSITIVE));
        step_values.copy_from_slice(&model.average_cells(|index, _| cell_values[index]));
        uncovered_reach =
            model.average_cells(|index, _| model.transitions.multiply_row(index, &uncovered_reach));
        for (state, uncovered) in get_uncovered(step_index).iter().enumerate() {
            step_values[state] += uncovered * imputed_values[step_index];
            uncovered_reach[state] += uncovered;
        }
    }

    let (mut cell_effects, mut continuations) = (
        vec![CellEffect::default(); model.cells.len()],
        model.transitions.clone(),
    );
    continuations.values.fill(0.0);
    let (mut tail, mut uncovered_arrivals, mut covered_visits) =
        (Tail::default(), vec![0.0; state_count], 0.0);
    let mut visits = start.to_vec();
    for step_index in 0..step_count {
        let next_values = values[(step_index + 1) * state_count..]
            .get(..state_count)
            .unwrap_or_default();
        let (step, mut next_visits) = (Step { model, next_values }, vec![0.0; state_count]);
        let bounds = range.get_bounds(step_index);
        for (state, uncovered) in get_uncovered(step_index).iter().enumerate() {
            tail.add_state(
                visits[state] * uncovered,
                imputed_values[step_index],
                bounds,
            );
            uncovered_arrivals[state] += visits[state] * uncovered;
        }
        for (index, cell) in model
            .cells
            .iter()
            .enumerate()
            .filter(|(_, cell)| step.get_weight(cell) > 0.0)
        {
            let (cell_visits, effect) = (
                visits[cell.state as usize] * cell.probability,
                &mut cell_effects[index],
            );
            let visits_per_weight = cell_visits / step.get_weight(cell);
            covered_visits += cell_visits;
            effect.inverse_weight = cell.total_weight.recip();
            effect.inverse_known_share = cell.compute_inverse_known_share();
            effect.visits += visits_per_weight;
            effect.value += visits_per_weight * step.compute_cell_value(index);
            if next_values.is_empty() {
                continue;
            }
            let continuation = model.transitions.multiply_row(index, next_values);
            effect.mean_continuation +=
                visits_per_weight * cell.condition_on_continuing(continuation);
            for (entry, (next, probability)) in model
                .transitions
                .locate_row(index)
                .zip(model.transitions.get_row(index))
            {
                continuations.values[entry] += visits_per_weight * model.gamma * next_values[next];
                next_visits[next] += cell_visits * probability;
            }
        }
        visits = next_visits;
    }
    for (index, effect) in cell_effects
        .iter_mut()
        .enumerate()
        .filter(|(_, effect)| effect.visits > 0.0)
    {
        effect.value /= effect.visits;
        effect.mean_continuation /= effect.visits;
        let entries = &mut continuations.values[model.transitions.locate_row(index)];
        entries
            .iter_mut()
            .for_each(|continuation| *continuation /= effect.visits);
    }
    Ok(TabularSolution {
        values: values[..state_count].to_vec(),
        uncovered_reach,
        cell_effects,
        continuation: Continuation::PerTransition(continuations),
        tail,
        uncovered_arrivals,
        covered_visits,
        covered_state_count: final_uncovered
            .iter()
            .filter(|&&probability| probability < 1.0)
            .count(),
        residual: None,
    })
}
