//! From a block of cells to validated rows. Blocks do not depend on each other, so any thread may do this.

use std::sync::atomic::Ordering::Relaxed;

use gtd_table::{CellFault, Column};

use super::action_cells::{BlockActions, DecodedActions, normalise_probabilities};
use super::action_columns::ActionSource;
use super::batch::UNKNOWN;
use super::cells::Cells;
use super::rows::{Channel, Rows, TERMINATED, TRUNCATED};
use super::schema::{ProbabilityColumn, RatioColumns, Schema, StateKind, VectorColumns};
use super::unread::UnreadColumn;
use crate::hash::mix_bits;
use crate::label::{Label, Labels};
use crate::limits::{MAX_COUNT, MAX_MAGNITUDE};
use crate::source::Block;

/// How far `rho` may be from the quotient of rounded probabilities, relative to 1 + `rho`.
const RATIO_TOLERANCE: f64 = 0.05;

/// A cell that is at fault, by its row in the block.
pub struct RowFault {
    pub row: usize,
    pub column: Column,
    pub fault: CellFault,
}

impl RowFault {
    pub fn reject(row: usize, column: Column, cause: String) -> Self {
        Self {
            row,
            column,
            fault: CellFault::Rejected(cause),
        }
    }
}

/// Rows whose labels are not numbered yet.
#[derive(Default)]
pub struct DecodedRows {
    pub rows: Rows,
    pub states: Labels,
    pub next_states: Labels,
    pub actions: Labels,
    /// The logged action as a row-major matrix, if it is continuous, and each target policy's.
    pub continuous_actions: Vec<f64>,
    pub target_actions: Vec<DecodedActions>,
    /// Each row's cluster key, and whether it is flagged as a start. Either is empty if the log has no such column.
    pub clusters: Vec<u64>,
    pub starts: Vec<bool>,
    /// The cells of each unread column that is still surveyed.
    pub unread_cells: Vec<Vec<f64>>,
    /// The block's rows that these are, unless they are all of them.
    pub kept_rows: Option<Vec<usize>>,
}

/// The index of the first number that is not valid. The first scan has no early exit, so that it is vectorised.
#[inline(always)]
fn find_invalid(numbers: &[f64], is_valid: impl Fn(f64) -> bool) -> Option<usize> {
    let is_all_valid = numbers.iter().fold(true, |is_all_valid, &number| {
        is_all_valid & is_valid(number)
    });
    if is_all_valid {
        None
    } else {
        numbers.iter().position(|&number| !is_valid(number))
    }
}

fn is_in_range(number: f64) -> bool {
    number.abs() <= MAX_MAGNITUDE
}

fn compute_keys(labels: &Labels) -> Vec<u64> {
    // Hashing is slow beside comparing, and most rows repeat the label of the row before.
    let mut previous_label = None;
    let mut key = u64::MAX;
    let compute_key = |label| {
        if std::mem::replace(&mut previous_label, label) != label {
            key = label.map_or(u64::MAX, Label::compute_key);
        }
        key
    };
    labels.iter().map(compute_key).collect()
}

struct Decoder<'a> {
    cells: Cells<'a>,
    schema: &'a Schema,
}

impl Decoder<'_> {
    /// The fault of a cell that holds `number`. `requirement` says what is wrong if it is in range.
    fn make_fault(&self, row: usize, column: Column, number: f64, requirement: &str) -> RowFault {
        match number {
            _ if !number.is_finite() => RowFault {
                row,
                column,
                fault: self.cells.explain_cell(row, column),
            },
            _ if !is_in_range(number) => RowFault::reject(
                row,
                column,
                format!("{number:e} is beyond ±{MAX_MAGNITUDE:e}"),
            ),
            _ => RowFault::reject(row, column, format!("{number} {requirement}")),
        }
    }

    fn read_numbers(
        &self,
        column: Column,
        is_valid: impl Fn(f64) -> bool,
        requirement: &str,
    ) -> Result<Vec<f64>, RowFault> {
        let numbers = self.cells.read_numbers(column);
        match find_invalid(&numbers, is_valid) {
            Some(row) => Err(self.make_fault(row, column, numbers[row], requirement)),
            None => Ok(numbers),
        }
    }

    fn read_non_negative(&self, column: Column) -> Result<Vec<f64>, RowFault> {
        let requirement = "is negative, and looks like a logarithm; those go in `behaviour_log_prob` and `target_log_prob`";
        self.read_numbers(
            column,
            |number| (number >= 0.0) & is_in_range(number),
            requirement,
        )
    }

    /// The cells as they are written, so possibly logarithms.
    fn read_probabilities(&self, probability: ProbabilityColumn) -> Result<Vec<f64>, RowFault> {
        match probability.is_logarithm {
            true => self.read_numbers(probability.column, |number| number <= MAX_MAGNITUDE, ""),
            false => self.read_non_negative(probability.column),
        }
    }

    fn read_behaviour(&self, behaviour: ProbabilityColumn) -> Result<Vec<f64>, RowFault> {
        let (numbers, zero) = (
            self.read_probabilities(behaviour)?,
            if behaviour.is_logarithm {
                f64::NEG_INFINITY
            } else {
                0.0
            },
        );
        let cause = "the probability is 0, but the behaviour policy did take this action";
        find_invalid(&numbers, |number| number > zero).map_or(Ok(numbers), |row| {
            Err(RowFault::reject(row, behaviour.column, cause.into()))
        })
    }

    fn compute_ratios(
        &self,
        target: ProbabilityColumn,
        behaviour_cells: &[f64],
    ) -> Result<Vec<f64>, RowFault> {
        let behaviour = self
            .schema
            .behaviour
            .expect("expected a behaviour column beside a target column");
        let mut ratios = self.read_probabilities(target)?;
        let pairs = ratios.iter_mut().zip(behaviour_cells);
        match (target.is_logarithm, behaviour.is_logarithm) {
            (false, false) => pairs.for_each(|(target, behaviour)| *target /= behaviour),
            (false, true) => pairs.for_each(|(target, behaviour)| *target /= behaviour.exp()),
            (true, false) => {
                pairs.for_each(|(target, behaviour)| *target = target.exp() / behaviour)
            }
            (true, true) => {
                pairs.for_each(|(target, behaviour)| *target = (*target - behaviour).exp())
            }
        }
        check_ratios(&ratios, behaviour.column).map(|()| ratios)
    }

    fn read_ratios(
        &self,
        columns: RatioColumns,
        behaviour_cells: &[f64],
    ) -> Result<Vec<f64>, RowFault> {
        let (rho, target) = match columns {
            RatioColumns::One | RatioColumns::Derived => {
                return Ok(vec![1.0; self.cells.get_row_count()]);
            }
            RatioColumns::Probability(target) => {
                return self.compute_ratios(target, behaviour_cells);
            }
            RatioColumns::Rho(rho, target) => (rho, target),
        };
        let ratios = self.read_non_negative(rho)?;
        let quotients = target
            .map(|target| self.compute_ratios(target, behaviour_cells))
            .transpose()?
            .unwrap_or_default();
        match ratios
            .iter()
            .zip(&quotients)
            .position(|(rho, quotient)| (rho - quotient).abs() > RATIO_TOLERANCE * (1.0 + rho))
        {
            Some(row) => {
                let cause = format!(
                    "{} disagrees with target_prob / behaviour_prob, which is {}",
                    ratios[row], quotients[row]
                );
                Err(RowFault::reject(row, rho, cause))
            }
            None => Ok(ratios),
        }
    }

    /// A column of flags, in which `other_true_value` may stand for 1.
    fn read_flags(&self, column: Column, other_true_value: f64) -> Result<Vec<f64>, RowFault> {
        let is_flag = |number: f64| {
            (number == 0.0) | (number == 1.0) | (number as f32 == other_true_value as f32)
        };
        self.read_numbers(column, is_flag, "is not true, false, 1 or 0")
            .map_err(|error| match error.fault {
                CellFault::NotNumber(text) => RowFault {
                    fault: CellFault::NotFlag(text),
                    ..error
                },
                _ => error,
            })
    }

    fn read_ends(&self) -> Result<Vec<u8>, RowFault> {
        let columns = &self.schema.ends;
        let mut ends = vec![0; self.cells.get_row_count()];
        for (column, flag) in [
            (columns.terminated, TERMINATED),
            (columns.truncated, TRUNCATED),
        ] {
            let Some(column) = column else { continue };
            let cells = self.read_flags(column, 1.0)?;
            ends.iter_mut()
                .zip(cells)
                .for_each(|(end, cell)| *end |= flag * u8::from(cell != 0.0));
        }
        if let Some(column) = columns.continues {
            for (row, (end, cell)) in ends
                .iter_mut()
                .zip(self.read_flags(column, self.schema.gamma)?)
                .enumerate()
            {
                if columns.terminated.is_some() && (cell == 0.0) != (*end & TERMINATED != 0) {
                    return Err(RowFault::reject(
                        row,
                        column,
                        format!("{cell} is not the inverse of `terminated`"),
                    ));
                }
                *end |= TERMINATED * u8::from(cell == 0.0);
            }
        }
        // `done` counts only where no other flag is set.
        if let Some(column) = columns.done {
            for (end, cell) in ends.iter_mut().zip(self.read_flags(column, 1.0)?) {
                *end |= self.schema.done_flag * u8::from((cell != 0.0) & (*end == 0));
            }
        }
        Ok(ends)
    }

    fn read_counts(&self, column: Column) -> Result<Vec<f64>, RowFault> {
        let is_count = |number: f64| (number as u64 as f64 == number) & (number <= MAX_COUNT);
        self.read_numbers(
            column,
            is_count,
            &format!("is not a whole number from 0 to {MAX_COUNT:e}"),
        )
    }

    /// Drops the rows that are padding, or whose count is 0.
    fn drop_padding(&mut self) -> Result<(), RowFault> {
        if let Some(column) = self.schema.valid {
            let flags = self.read_flags(column, 1.0)?;
            self.cells.retain_rows(|row| flags[row] != 0.0);
        }
        if let Some(column) = self.schema.count {
            let counts = self.read_counts(column)?;
            self.cells.retain_rows(|row| counts[row] != 0.0);
        }
        Ok(())
    }

    /// No keys if there is no column.
    fn read_keys(&self, column: Option<Column>) -> Result<Vec<u64>, RowFault> {
        self.read_labels(column, |_| true)
            .map(|labels| compute_keys(&labels))
    }

    fn read_unread_cells(&self, unread: &UnreadColumn) -> Vec<f64> {
        match (unread.is_needed.load(Relaxed), unread.is_label) {
            (false, _) => Vec::new(),
            (true, false) => self.cells.read_numbers(unread.column),
            (true, true) => {
                let keys = compute_keys(&self.cells.read_labels(unread.column));
                keys.into_iter().map(|key| mix_bits(key) as f64).collect()
            }
        }
    }

    /// No labels if there is no column.
    fn read_labels(
        &self,
        column: Option<Column>,
        is_required: impl Fn(usize) -> bool,
    ) -> Result<Labels, RowFault> {
        let Some(column) = column else {
            return Ok(Labels::default());
        };
        let labels = self.cells.read_labels(column);
        let missing_row = labels
            .iter()
            .enumerate()
            .position(|(row, label)| label.is_none() && is_required(row));
        missing_row.map_or(Ok(labels), |row| {
            Err(RowFault {
                row,
                column,
                fault: self.cells.explain_cell(row, column),
            })
        })
    }

    /// An empty matrix if there are no columns.
    fn read_matrix(&self, columns: &[Column]) -> Result<Vec<f64>, RowFault> {
        let width = columns.len();
        let matrix = if width == 0 {
            Vec::new()
        } else {
            self.cells.read_matrix(columns)
        };
        match find_invalid(&matrix, is_in_range) {
            Some(index) => {
                Err(self.make_fault(index / width, columns[index % width], matrix[index], ""))
            }
            None => Ok(matrix),
        }
    }

    fn read_actions(&self, source: &Option<ActionSource>) -> Result<DecodedActions, RowFault> {
        let columns = match source {
            // A function is evaluated later, on one block at a time.
            None | Some(ActionSource::Function) => return Ok(DecodedActions::Absent),
            Some(ActionSource::Label(column)) => {
                return self
                    .read_labels(Some(*column), |_| true)
                    .map(DecodedActions::Labels);
            }
            Some(ActionSource::Probabilities(columns) | ActionSource::Continuous(columns)) => {
                columns
            }
        };
        let mut cells = self.read_matrix(columns)?;
        if let Some(ActionSource::Probabilities(_)) = source {
            let reject = |(row, cause)| {
                RowFault::reject(
                    row,
                    columns[0],
                    format!("the actions' probabilities {cause}"),
                )
            };
            normalise_probabilities(&mut cells, columns.len()).map_err(reject)?;
        }
        Ok(DecodedActions::Numbers(BlockActions {
            cells,
            width: columns.len(),
            next_indices: Vec::new(),
        }))
    }

    fn read_vectors(&self, columns: &VectorColumns, ends: &[u8]) -> Result<Channel, RowFault> {
        let width = columns.current.len();
        let current = self.read_matrix(&columns.current)?;
        let mut next = if columns.next.is_empty() {
            Vec::new()
        } else {
            self.cells
                .read_next_matrix(&columns.next, &columns.current, &current)
        };
        for (row, (vector, &end)) in next.chunks_exact_mut(width).zip(ends).enumerate() {
            // A truncated row may lack its whole next state, which is then unknown.
            if end & TERMINATED != 0 || end != 0 && vector.iter().all(|number| number.is_nan()) {
                vector[0] = f64::NAN;
            } else if let Some(index) = find_invalid(vector, is_in_range) {
                return Err(self.make_fault(row, columns.next[index], vector[index], ""));
            }
        }
        Ok(Channel::Vectors {
            width,
            current,
            next,
        })
    }

    fn decode_rows(&self, unread_columns: &[UnreadColumn]) -> Result<DecodedRows, RowFault> {
        let (schema, mut rows) = (self.schema, Rows::default());
        rows.scalars.rewards = self.read_numbers(schema.reward, is_in_range, "")?;
        let mut behaviour_cells = schema
            .behaviour
            .map(|column| self.read_behaviour(column))
            .transpose()?
            .unwrap_or_default();
        rows.scalars.ratios = schema
            .ratios
            .iter()
            .map(|&columns| self.read_ratios(columns, &behaviour_cells))
            .collect::<Result<_, _>>()?;
        if schema
            .behaviour
            .is_some_and(|behaviour| behaviour.is_logarithm)
        {
            behaviour_cells
                .iter_mut()
                .for_each(|cell| *cell = cell.exp());
        }
        rows.scalars.behaviour_probabilities = behaviour_cells;
        rows.ends = self.read_ends()?;
        rows.keys = self.read_keys(schema.episode)?;
        if let Some(column) = schema.step {
            rows.steps = self.read_numbers(column, is_in_range, "")?;
        }
        if let Some(column) = schema.count {
            rows.scalars.counts = self.read_counts(column)?;
        }
        rows.channels = schema
            .vectors
            .iter()
            .map(|columns| self.read_vectors(columns, &rows.ends))
            .collect::<Result<_, _>>()?;

        let is_labelled = schema.kind == StateKind::Labels || schema.has_label_links;
        let has_table = schema.has_table;
        let states = self.read_labels(schema.state, |_| is_labelled || has_table)?;
        let next_states =
            self.read_labels(schema.next_state, |row| is_labelled && rows.ends[row] == 0)?;
        if !is_labelled && schema.next_state.is_some() {
            let hash_labels = |labels: &Labels| {
                labels
                    .iter()
                    .map(|label| {
                        label.map_or(UNKNOWN, |label| {
                            (label.compute_key() % u64::from(UNKNOWN)) as u32
                        })
                    })
                    .collect()
            };
            rows.channels.push(Channel::Labels {
                current: hash_labels(&states),
                next: hash_labels(&next_states),
            });
        }
        let starts = schema
            .episode_start
            .map(|column| self.read_flags(column, 1.0))
            .transpose()?;
        Ok(DecodedRows {
            rows,
            states,
            next_states,
            actions: self.read_labels(schema.action, |_| {
                has_table || schema.action_columns.has_source()
            })?,
            continuous_actions: self.read_matrix(&schema.action_columns.continuous)?,
            target_actions: schema
                .action_columns
                .sources
                .iter()
                .map(|source| self.read_actions(source))
                .collect::<Result<_, _>>()?,
            clusters: self.read_keys(schema.cluster)?,
            starts: starts
                .into_iter()
                .flatten()
                .map(|cell| cell != 0.0)
                .collect(),
            unread_cells: unread_columns
                .iter()
                .map(|unread| self.read_unread_cells(unread))
                .collect(),
            kept_rows: self.cells.kept_rows.clone(),
        })
    }
}

/// Refuses a ratio that is out of range, as a fault of the column `behaviour`.
pub fn check_ratios(ratios: &[f64], behaviour: Column) -> Result<(), RowFault> {
    let make_fault = |row| {
        RowFault::reject(
            row,
            behaviour,
            "the probability is too small to divide by".into(),
        )
    };
    find_invalid(ratios, is_in_range).map_or(Ok(()), |row| Err(make_fault(row)))
}

/// A fault gives the block's own row, with any padding counted.
pub fn decode_block(
    block: &dyn Block,
    schema: &Schema,
    unread_columns: &[UnreadColumn],
) -> Result<DecodedRows, RowFault> {
    let mut decoder = Decoder {
        cells: Cells {
            block,
            kept_rows: None,
        },
        schema,
    };
    let decoded = decoder
        .drop_padding()
        .and_then(|()| decoder.decode_rows(unread_columns));
    decoded.map_err(|fault| RowFault {
        row: decoder.cells.get_source_row(fault.row),
        ..fault
    })
}
