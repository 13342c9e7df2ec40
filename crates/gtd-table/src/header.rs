//! The names of a table's columns.

use std::collections::HashMap;

use crate::error::Error;

/// A column's index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Column(pub usize);

/// A table's columns.
#[derive(Clone, Debug)]
pub struct Header {
    original_names: Vec<String>,
    names: Vec<String>,
    /// `None` for a name that two columns have.
    columns_by_name: HashMap<String, Option<Column>>,
}

/// A name as it is compared: in lower case, with `_` between its words.
pub fn normalise(name: &str) -> String {
    let words = name
        .split(|c: char| c.is_whitespace() || c == '_')
        .filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}

impl Header {
    /// A header with these names, in order.
    pub fn new(original_names: Vec<String>) -> Self {
        let names: Vec<_> = original_names.iter().map(|name| normalise(name)).collect();
        let mut columns_by_name = HashMap::new();
        for (index, name) in names.iter().enumerate() {
            columns_by_name
                .entry(name.clone())
                .and_modify(|column| *column = None)
                .or_insert(Some(Column(index)));
        }
        Self {
            original_names,
            names,
            columns_by_name,
        }
    }

    /// The names as the file spells them.
    pub fn get_original_names(&self) -> &[String] {
        &self.original_names
    }

    /// Each column with its [normalised](normalise) name.
    pub fn columns(&self) -> impl Iterator<Item = (Column, &str)> {
        self.names
            .iter()
            .enumerate()
            .map(|(index, name)| (Column(index), name.as_str()))
    }

    /// The column of this name, if there is one. Two are an error.
    pub fn find(&self, name: &str) -> Result<Option<Column>, Error> {
        let entry = self.columns_by_name.get(&normalise(name));
        entry
            .map(|column| column.ok_or_else(|| Error::DuplicateColumn { name: name.into() }))
            .transpose()
    }

    /// The column of this name.
    pub fn require(&self, name: &str) -> Result<Column, Error> {
        let make_error = || Error::MissingColumn {
            name: name.into(),
            header_names: self.original_names.clone(),
        };
        self.find(name)?.ok_or_else(make_error)
    }
}
