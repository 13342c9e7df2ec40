//! A source under another header, whose columns it supplies by name.

use std::sync::Arc;

use gtd_table::{CellFault, Column, Header, normalise};

use super::block::{
    Block, PendingBlock, Source, explain_text, interleave_columns, parse_text_number,
};
use crate::error::Error;
use crate::label::Labels;

/// A column with the same text in every row, as the directory name `episode=3` supplies.
pub(super) struct ConstantColumn {
    pub name: String,
    pub text: String,
}

/// Where a column of the outer header comes from.
#[derive(Clone)]
enum Origin {
    Stored(Column),
    Constant(String),
    Unselected,
}

/// A source that has the header of the whole log, and holds at least the columns that are read, in any order.
///
/// With it, a caller that has to convert its columns need convert only those.
pub struct Projection<'a> {
    header: Header,
    source: Box<dyn Source<'a> + 'a>,
    constants: Vec<ConstantColumn>,
    origins: Arc<[Origin]>,
}

impl<'a> Projection<'a> {
    /// `source` under `header`. Selecting a column that `source` lacks is an error.
    pub fn new(header: Header, source: Box<dyn Source<'a> + 'a>) -> Self {
        Self {
            header,
            source,
            constants: Vec::new(),
            origins: Arc::default(),
        }
    }

    pub(super) fn with_constants(self, constants: Vec<ConstantColumn>) -> Self {
        Self { constants, ..self }
    }

    fn find_origin(&self, name: &str) -> Result<Origin, Error> {
        let stored = self.source.get_header();
        // Columns without a role may share a normalised name, so those are matched by their exact spelling.
        if self.header.find(name).is_err()
            && let Some(index) = stored
                .get_original_names()
                .iter()
                .position(|own| own == name)
        {
            return Ok(Origin::Stored(Column(index)));
        }
        let has_name = |constant: &&ConstantColumn| normalise(&constant.name) == normalise(name);
        Ok(match self.constants.iter().find(has_name) {
            Some(constant) => Origin::Constant(constant.text.clone()),
            None => Origin::Stored(stored.require(name)?),
        })
    }
}

impl<'a> Source<'a> for Projection<'a> {
    fn get_header(&self) -> &Header {
        &self.header
    }

    fn select_columns(&mut self, columns: &[Column]) -> Result<(), Error> {
        let names = self.header.get_original_names();
        let mut origins = vec![Origin::Unselected; names.len()];
        let mut stored_columns = Vec::new();
        for &Column(index) in columns {
            origins[index] = self.find_origin(&names[index])?;
            if let Origin::Stored(column) = origins[index] {
                stored_columns.push(column);
            }
        }
        self.origins = origins.into();
        self.source.select_columns(&stored_columns)
    }

    fn read_block(&mut self) -> Result<Option<PendingBlock<'a>>, Error> {
        let Some(decode) = self.source.read_block()? else {
            return Ok(None);
        };
        let origins = self.origins.clone();
        Ok(Some(Box::new(|| {
            let block = decode()?;
            Ok(Box::new(ProjectedBlock { block, origins }))
        })))
    }
}

/// The inner source's rows, under the columns of the outer header.
struct ProjectedBlock<'a> {
    block: Box<dyn Block + 'a>,
    origins: Arc<[Origin]>,
}

impl ProjectedBlock<'_> {
    /// The inner source's own column, or else the text that every row has.
    fn locate_column(&self, column: Column) -> Result<Column, &str> {
        match &self.origins[column.0] {
            Origin::Stored(column) => Ok(*column),
            Origin::Constant(text) => Err(text),
            Origin::Unselected => Err(""),
        }
    }
}

impl Block for ProjectedBlock<'_> {
    fn get_row_count(&self) -> usize {
        self.block.get_row_count()
    }

    fn read_numbers(&self, column: Column, numbers: &mut Vec<f64>) {
        match self.locate_column(column) {
            Ok(column) => self.block.read_numbers(column, numbers),
            Err(text) => numbers.resize(
                numbers.len() + self.get_row_count(),
                parse_text_number(text),
            ),
        }
    }

    fn read_labels(&self, column: Column, labels: &mut Labels) {
        match self.locate_column(column) {
            Ok(column) => self.block.read_labels(column, labels),
            Err(text) => (0..self.get_row_count()).for_each(|_| labels.push_text(text)),
        }
    }

    fn read_matrix(&self, columns: &[Column]) -> Vec<f64> {
        let stored_columns = columns.iter().map(|&column| self.locate_column(column));
        match stored_columns.collect::<Result<Vec<_>, _>>() {
            Ok(columns) => self.block.read_matrix(&columns),
            Err(_) => interleave_columns(self, columns),
        }
    }

    fn explain_cell(&self, row: usize, column: Column) -> CellFault {
        self.locate_column(column)
            .map_or_else(explain_text, |column| self.block.explain_cell(row, column))
    }
}
