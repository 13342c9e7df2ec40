//! Evaluating a target policy's function on a block's states.

use super::action_cells::{BlockActions, normalise_probabilities};
use super::rows::{Channel, Rows};
use crate::error::Error;
use crate::limits::MAX_MAGNITUDE;
use crate::policy_function::PolicyFunction;

/// The function's actions in each row's state, and in its next state where the log shows that. `action_width` is the
/// number of continuous actions, or 0.
pub fn evaluate_function(
    name: &str,
    function: &dyn PolicyFunction,
    rows: &Rows,
    action_width: usize,
) -> Result<BlockActions, Error> {
    let Channel::Vectors {
        width,
        current,
        next,
    } = &rows.channels[0]
    else {
        unreachable!("expected numeric columns beside a policy function")
    };
    // A next state is usually the following row's state, and need not be evaluated twice.
    let mut observations = current.clone();
    let mut following_states = current.chunks_exact(*width).skip(1);
    let find_next_index = |(row, state): (usize, &[f64])| match following_states.next() {
        _ if state[0].is_nan() => None,
        Some(following) if following == state => Some(row + 1),
        _ => {
            observations.extend_from_slice(state);
            Some(observations.len() / width - 1)
        }
    };
    let next_indices: Vec<_> = next
        .chunks_exact(*width)
        .enumerate()
        .map(find_next_index)
        .collect();

    let observation_count = observations.len() / width;
    let cells = function.evaluate(&observations, *width);
    let mut cells = cells.map_err(|source| Error::PolicyFunction {
        name: name.into(),
        source,
    })?;
    let reject = |cause: String| {
        Err(Error::PolicyOutput {
            name: name.into(),
            cause,
        })
    };
    let cell_width = cells.len() / observation_count;
    if cell_width == 0
        || cells.len() != cell_width * observation_count
        || action_width > 0 && cell_width != action_width
    {
        let expected = if action_width > 0 {
            format!("{action_width} continuous actions")
        } else {
            "an action, or each action's probability,".into()
        };
        return reject(format!(
            "{} numbers for {observation_count} observations; expected {expected} for each",
            cells.len()
        ));
    }
    if let Some(cell) = cells
        .iter()
        .find(|cell| cell.is_nan() || cell.abs() > MAX_MAGNITUDE)
    {
        return reject(format!(
            "{cell}, which is not a finite action or probability"
        ));
    }
    if action_width == 0 && cell_width > 1 {
        normalise_probabilities(&mut cells, cell_width)
            .or_else(|(_, cause)| reject(format!("probabilities that {cause}")).map(drop))?;
    }
    Ok(BlockActions {
        cells,
        width: cell_width,
        next_indices,
    })
}
