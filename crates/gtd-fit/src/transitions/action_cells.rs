//! From each target policy's decoded actions to a row's action cells. Blocks pass through here in order.

use gtd_table::excerpt;

use super::action_columns::ActionSource;
use super::action_layout::{ActionLayout, TargetCells, list_distribution};
use super::actions::MAX_DISCRETE_ACTIONS;
use super::decode::{DecodedRows, RowFault};
use super::rows::Scalars;
use super::schema::Schema;
use crate::error::Error;
use crate::label::{Label, LabelIndex, Labels};

/// Typed probabilities may sum to within this of 1, as three times 0.33 does.
const MAX_SUM_ERROR: f64 = 0.02;

/// A policy's cells for each row of a block, and then for any further states.
#[derive(Default)]
pub struct BlockActions {
    pub cells: Vec<f64>,
    pub width: usize,
    /// For each row, the index of its next state's cells. Empty unless a function has given them.
    pub next_indices: Vec<Option<usize>>,
}

/// What a block says of one target policy's actions.
#[derive(Default)]
pub enum DecodedActions {
    #[default]
    Absent,
    Labels(Labels),
    Numbers(BlockActions),
}

/// Makes each row of `width` probabilities sum to 1, or gives the first that is no distribution, and why.
pub fn normalise_probabilities(cells: &mut [f64], width: usize) -> Result<(), (usize, String)> {
    for (row, probabilities) in cells.chunks_exact_mut(width).enumerate() {
        let sum: f64 = probabilities.iter().sum();
        if let Some(probability) = probabilities.iter().find(|&&probability| probability < 0.0) {
            return Err((row, format!("include the negative number {probability}")));
        }
        if (sum - 1.0).abs() > MAX_SUM_ERROR {
            return Err((row, format!("sum to {sum:.4}, not 1")));
        }
        probabilities
            .iter_mut()
            .for_each(|probability| *probability /= sum);
    }
    Ok(())
}

fn number_labels(labels: &Labels, index: &mut LabelIndex) -> Vec<f64> {
    labels
        .iter()
        .map(|label| label.map_or(f64::NAN, |label| index.get_or_insert(label).into()))
        .collect()
}

pub struct ActionCellWriter<'a> {
    schema: &'a Schema,
    /// It is found from the first block, which shows what each function returns.
    pub layout: Option<ActionLayout>,
    /// The least number of actions that some target gives probabilities of. Those actions are their own indices.
    numbered_count: Option<usize>,
}

impl<'a> ActionCellWriter<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        Self {
            schema,
            layout: None,
            numbered_count: None,
        }
    }

    fn make_layout(&self, targets: &[DecodedActions]) -> ActionLayout {
        let logged_width = self.schema.action_columns.continuous.len().max(1);
        let mut width = logged_width;
        let place_target = |actions: &DecodedActions| {
            let (own_width, has_next_actions) = match actions {
                DecodedActions::Absent => return None,
                DecodedActions::Labels(_) => (1, false),
                DecodedActions::Numbers(actions) => {
                    (actions.width, !actions.next_indices.is_empty())
                }
            };
            width += own_width;
            Some(TargetCells {
                cells: width - own_width..width,
                has_next_actions,
            })
        };
        let targets = targets.iter().map(place_target).collect();
        ActionLayout {
            is_continuous: !self.schema.action_columns.continuous.is_empty(),
            logged_width,
            width,
            targets,
        }
    }

    /// Fixes the layout with the first block, and refuses a later block that has another.
    pub fn check_layout(
        &mut self,
        decoded: &DecodedRows,
        labels: &mut LabelIndex,
    ) -> Result<(), Error> {
        let layout = self.make_layout(&decoded.target_actions);
        if self
            .layout
            .as_ref()
            .is_some_and(|first| first.width != layout.width)
        {
            return Err(Error::UnevenPolicyOutput);
        }
        if self.layout.is_none() && !layout.is_continuous {
            let widths = layout
                .targets
                .iter()
                .flatten()
                .map(|target| target.cells.len())
                .filter(|&width| width > 1);
            self.numbered_count = widths.clone().min();
            for action in 0..widths.max().unwrap_or(0) {
                labels.get_or_insert(Label::Integer(action as i64));
            }
        }
        self.layout = Some(layout);
        Ok(())
    }

    fn number_logged_actions(
        &self,
        actions: &Labels,
        labels: &mut LabelIndex,
    ) -> Result<Vec<f64>, RowFault> {
        let indices = number_labels(actions, labels);
        let count = self.numbered_count.unwrap_or(usize::MAX);
        let Some(row) = indices.iter().position(|&index| index as usize >= count) else {
            return Ok(indices);
        };
        let label = labels.get_label(indices[row] as u32).to_string();
        let cause = format!(
            "`{}` is not one of the {count} actions, numbered from 0, that the target has probabilities of",
            excerpt(&label)
        );
        Err(RowFault::reject(
            row,
            self.schema
                .action
                .expect("expected an action column beside probabilities"),
            cause,
        ))
    }

    /// Sets the rows' action cells, and their next states' where a function has given those.
    pub fn write_cells(
        &self,
        decoded: &mut DecodedRows,
        labels: &mut LabelIndex,
    ) -> Result<(), RowFault> {
        let layout = self
            .layout
            .as_ref()
            .expect("expected check_layout before write_cells");
        let logged_cells = match layout.is_continuous {
            true => std::mem::take(&mut decoded.continuous_actions),
            false => self.number_logged_actions(&decoded.actions, labels)?,
        };
        let scalars = &mut decoded.rows.scalars;
        scalars.actions = vec![f64::NAN; scalars.rewards.len() * layout.width];
        scalars.next_actions = scalars.actions.clone();
        copy_cells(
            scalars,
            0,
            &BlockActions {
                cells: logged_cells,
                width: layout.logged_width,
                next_indices: Vec::new(),
            },
        );
        let sources = self
            .schema
            .action_columns
            .sources
            .iter()
            .zip(&layout.targets);
        for (actions, (source, target)) in std::mem::take(&mut decoded.target_actions)
            .into_iter()
            .zip(sources)
        {
            let actions = match actions {
                DecodedActions::Absent => continue,
                DecodedActions::Labels(own) => BlockActions {
                    cells: number_labels(&own, labels),
                    width: 1,
                    next_indices: Vec::new(),
                },
                DecodedActions::Numbers(actions) if actions.width == 1 && !layout.is_continuous => {
                    debug_assert!(matches!(source, Some(ActionSource::Function)));
                    let mut own = Labels::with_capacity(actions.cells.len());
                    actions
                        .cells
                        .iter()
                        .for_each(|&number| own.push_number(number));
                    BlockActions {
                        cells: number_labels(&own, labels),
                        ..actions
                    }
                }
                DecodedActions::Numbers(actions) => actions,
            };
            copy_cells(
                scalars,
                target.as_ref().map_or(0, |target| target.cells.start),
                &actions,
            );
        }
        Ok(())
    }

    /// Refuses labels that are too many to be discrete actions.
    pub fn check_action_count(&self, labels: &LabelIndex) -> Result<(), Error> {
        if self.layout.is_some() && labels.get_count() > MAX_DISCRETE_ACTIONS {
            return Err(Error::TooManyActions {
                maximum: MAX_DISCRETE_ACTIONS,
                has_target_column: self.schema.has_target_action_column,
            });
        }
        Ok(())
    }

    /// The probability that a target with discrete action cells gives to a row's logged action.
    pub fn find_probability(&self, scalars: &Scalars, target: usize, row: usize) -> Option<f64> {
        let cells = self.layout.as_ref()?.targets[target]
            .as_ref()?
            .cells
            .clone();
        let actions = scalars.get_actions(row);
        let entry =
            list_distribution(&actions[cells]).find(|&(action, _)| action == actions[0] as usize);
        Some(entry.map_or(0.0, |(_, probability)| probability))
    }
}

/// Copies `actions` into each row's cells from `offset`.
fn copy_cells(scalars: &mut Scalars, offset: usize, actions: &BlockActions) {
    let row_width = scalars.actions.len() / scalars.rewards.len();
    let get_cells = |index: usize| &actions.cells[index * actions.width..][..actions.width];
    for (row, cells) in scalars.actions.chunks_exact_mut(row_width).enumerate() {
        cells[offset..][..actions.width].copy_from_slice(get_cells(row));
    }
    for (index, cells) in actions
        .next_indices
        .iter()
        .zip(scalars.next_actions.chunks_exact_mut(row_width))
    {
        index.inspect(|&index| cells[offset..][..actions.width].copy_from_slice(get_cells(index)));
    }
}
