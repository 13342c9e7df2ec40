//! Values with no horizon in the log's own Markov model: (I − γP̂)V = r̂.

use super::model::EmpiricalModel;
use super::solution::{CellEffect, Continuation, TabularSolution};
use super::sparse_matrix::{ChainSolver, SparseMatrix};
use super::vector::{compute_dot, compute_norm};
use crate::range::{Interval, Tail};
use crate::reason::Reason;

/// The policy's γP̂, as (state, next state, probability).
fn list_chain_entries(model: &EmpiricalModel) -> impl Iterator<Item = (u32, u32, f64)> {
    let entries = model
        .transitions
        .list_entries()
        .map(|(cell, next, value)| (&model.cells[cell], next, value));
    entries
        .filter(|(cell, ..)| cell.probability > 0.0)
        .map(|(cell, next, value)| (cell.state, next as u32, cell.probability * value))
}

/// With γ = 1 a loop that the log never leaves has no value, just as a state that it never leaves has none. This
/// marks the states of such loops as uncovered.
fn mark_closed_states_uncovered(model: &mut EmpiricalModel) {
    let terminating = model.average_cells(|_, cell| f64::from(cell.can_terminate));
    let uncovered = model.compute_uncovered_probabilities(|cell| cell.weight);
    let mut can_exit: Vec<_> = terminating
        .iter()
        .zip(uncovered)
        .map(|(terminating, uncovered)| terminating + uncovered > 0.0)
        .collect();
    let predecessors = SparseMatrix::from_entries(
        model.state_count,
        list_chain_entries(model)
            .map(|(i, j, value)| (j, i, value))
            .collect(),
    );
    let mut frontier: Vec<_> = (0..model.state_count)
        .filter(|&state| can_exit[state])
        .collect();
    while let Some(state) = frontier.pop() {
        let states = predecessors
            .get_row(state)
            .map(|(predecessor, _)| predecessor);
        frontier.extend(
            states.filter(|&predecessor| !std::mem::replace(&mut can_exit[predecessor], true)),
        );
    }
    model
        .cells
        .iter_mut()
        .filter(|cell| !can_exit[cell.state as usize])
        .for_each(|cell| cell.probability = 0.0);
}

struct StateValues {
    solver: ChainSolver,
    values: Vec<f64>,
    uncovered: Vec<f64>,
    uncovered_reach: Vec<f64>,
    /// The value given to whatever is uncovered.
    imputed_value: f64,
}

fn compute_state_values(
    model: &mut EmpiricalModel,
    bounds: Interval,
) -> Result<StateValues, Reason> {
    if model.gamma == 1.0 {
        mark_closed_states_uncovered(model);
    }
    let identity = (0..model.state_count as u32).map(|state| (state, state, 1.0));
    let entries = list_chain_entries(model)
        .map(|(state, next, value)| (state, next, -value))
        .chain(identity);
    let mut solver = ChainSolver::new(SparseMatrix::from_entries(
        model.state_count,
        entries.collect(),
    ));
    let uncovered = model.compute_uncovered_probabilities(|cell| cell.weight);
    let mut values = solver.solve(
        &model.average_cells(|_, cell| if cell.weight > 0.0 { cell.reward } else { 0.0 }),
        false,
    )?;
    let uncovered_reach = solver.solve(&uncovered, false)?;
    // The imputed value equals the mean value of the rows' states, with itself in place.
    let weights = model.average_cells(|_, cell| cell.weight);
    let covered_weight = weights.iter().sum::<f64>() - compute_dot(&weights, &uncovered_reach);
    let mean_value = Some(compute_dot(&weights, &values) / covered_weight)
        .filter(|value| value.is_finite() && covered_weight > 1e-9);
    let imputed_value = bounds.clamp(mean_value.unwrap_or(0.0));
    values
        .iter_mut()
        .zip(&uncovered_reach)
        .for_each(|(value, reach)| *value += reach * imputed_value);
    Ok(StateValues {
        solver,
        values,
        uncovered,
        uncovered_reach,
        imputed_value,
    })
}

/// Each state's value. `bounds` limits the value imputed to whatever is uncovered.
pub fn solve_values(mut model: EmpiricalModel, bounds: Interval) -> Result<Vec<f64>, Reason> {
    Ok(compute_state_values(&mut model, bounds)?.values)
}

/// The values, and how each row moves their mean over the distribution `start`.
pub fn solve_stationary(
    model: &mut EmpiricalModel,
    start: &[f64],
    bounds: Interval,
) -> Result<TabularSolution, Reason> {
    let StateValues {
        mut solver,
        values,
        uncovered,
        uncovered_reach,
        imputed_value,
    } = compute_state_values(model, bounds)?;
    let (visits, mut tail) = (solver.solve(start, true)?, Tail::default());
    // Rounding leaves tiny visits in states that are never reached.
    let find_arrivals = |(visits, uncovered): (&f64, &f64)| {
        if *visits > 1e-14 {
            visits * uncovered
        } else {
            0.0
        }
    };
    let uncovered_arrivals: Vec<_> = visits.iter().zip(&uncovered).map(find_arrivals).collect();
    tail.add_state(uncovered_arrivals.iter().sum(), imputed_value, bounds);

    let mut cell_effects = vec![CellEffect::default(); model.cells.len()];
    for (index, cell) in model
        .cells
        .iter()
        .enumerate()
        .filter(|(_, cell)| cell.weight > 0.0)
    {
        cell_effects[index] = CellEffect {
            visits: visits[cell.state as usize] * cell.probability / cell.weight,
            value: model.compute_cell_value(index, &values),
            inverse_weight: cell.weight.recip(),
            mean_continuation: cell
                .condition_on_continuing(model.transitions.multiply_row(index, &values)),
            inverse_known_share: cell.compute_inverse_known_share(),
        };
    }
    let mut residuals = model.average_cells(|index, _| model.compute_cell_value(index, &values));
    for (state, weight) in model
        .average_cells(|_, cell| cell.weight)
        .into_iter()
        .enumerate()
    {
        residuals[state] =
            weight * (residuals[state] + uncovered[state] * imputed_value - values[state]);
    }
    Ok(TabularSolution {
        values,
        uncovered_reach,
        cell_effects,
        continuation: Continuation::Stationary,
        covered_visits: visits.iter().sum::<f64>() - tail.share,
        tail,
        uncovered_arrivals,
        covered_state_count: uncovered
            .iter()
            .filter(|&&probability| probability < 1.0)
            .count(),
        residual: Some(compute_norm(&residuals)),
    })
}
