//! A log of numeric columns, which grows a row at a time.

use gtd_fit::source::{Slices, Values};
use gtd_fit::{Error, Fit, Options};

#[derive(Clone)]
pub struct Table {
    names: Vec<String>,
    columns: Vec<Vec<f64>>,
}

impl Table {
    /// `header` has the columns' names between commas.
    pub fn new(header: &str) -> Self {
        let names: Vec<_> = header.split(',').map(String::from).collect();
        Self {
            columns: vec![Vec::new(); names.len()],
            names,
        }
    }

    pub fn push_row(&mut self, row: &[f64]) {
        assert_eq!(row.len(), self.columns.len());
        self.columns
            .iter_mut()
            .zip(row)
            .for_each(|(column, &cell)| column.push(cell));
    }

    pub fn fit(&self, options: &Options) -> Result<Fit, Error> {
        let columns = self
            .names
            .iter()
            .zip(&self.columns)
            .map(|(name, column)| (name.as_str(), Values::Numbers(column)));
        gtd_fit::fit_source(&mut Slices::new(columns)?, options, &())
    }
}
