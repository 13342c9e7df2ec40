//! A data frame or a dict as a source. Only the columns that are read are converted.

use gtd_fit::source::{
    Column, ColumnRoles, Header, PendingBlock, Slices, Source, Values, name_elements,
};
use gtd_fit::{Error, Options};
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::call::run_interruptibly;
use crate::fit_keywords::convert_error;

/// A header that records which columns a fit selects, and then cancels that fit.
struct HeaderProbe<'a> {
    header: &'a Header,
    selected_columns: Option<Vec<Column>>,
}

impl Source<'static> for HeaderProbe<'_> {
    fn get_header(&self) -> &Header {
        self.header
    }

    fn select_columns(&mut self, columns: &[Column]) -> Result<(), Error> {
        self.selected_columns = Some(columns.to_vec());
        Err(Error::Cancelled)
    }

    fn read_block(&mut self) -> Result<Option<PendingBlock<'static>>, Error> {
        Ok(None)
    }
}

fn list_read_columns(header: &Header, options: &Options) -> Result<Vec<Column>, Error> {
    let mut probe = HeaderProbe {
        header,
        selected_columns: None,
    };
    let error = gtd_fit::fit_source(&mut probe, options, &()).err();
    probe.selected_columns.ok_or(error.unwrap_or(Error::NoRows))
}

/// The columns of a `gtd._tables.Table` that a fit reads.
pub struct Selection<'py> {
    /// That of the whole table.
    pub header: Header,
    /// An object with the Arrow stream interface, or a list of names with their [`ColumnArray`].
    pub columns: Bound<'py, PyAny>,
}

pub fn select_columns<'py>(
    table: &Bound<'py, PyAny>,
    options: &Options,
) -> PyResult<Selection<'py>> {
    let roles = ColumnRoles::new(options);
    let table_names: Vec<String> = table.getattr("names")?.extract()?;
    let mut names = Vec::new();
    let mut widths = Vec::new();
    // For each of `names`, its index in `table_names`.
    let mut table_indices = Vec::new();
    for (index, name) in table_names.into_iter().enumerate() {
        let width = table.call_method1("find_width", (index, roles.is_label(&name)))?;
        match *widths.push_mut(width.extract::<Option<usize>>()?) {
            Some(width) => names.extend(name_elements(&name, width)),
            None => names.push(name),
        }
        table_indices.resize(names.len(), index);
    }
    let header = Header::new(names);
    let read_columns = run_interruptibly(table.py(), Some(1), |_| {
        list_read_columns(&header, options).map_err(convert_error)
    })?;
    let read_indices = read_columns.iter().map(|column| table_indices[column.0]);
    let read_widths: std::collections::BTreeMap<_, _> =
        read_indices.map(|index| (index, widths[index])).collect();
    Ok(Selection {
        header,
        columns: table.call_method1("convert_columns", (read_widths,))?,
    })
}

/// A column, as `gtd._columns` has converted it.
#[derive(FromPyObject)]
pub enum ColumnArray<'py> {
    Numbers(PyReadonlyArray1<'py, f64>),
    Floats32(PyReadonlyArray1<'py, f32>),
    Integers(PyReadonlyArray1<'py, i64>),
    Flags(PyReadonlyArray1<'py, bool>),
    Matrix(PyReadonlyArray2<'py, f64>),
    Categories {
        codes: PyReadonlyArray1<'py, i64>,
        texts: Vec<String>,
        type_name: Option<String>,
    },
}

impl ColumnArray<'_> {
    /// The text of each row, or nothing for a numeric column. The code -1 is a missing value.
    pub fn list_texts(&self) -> PyResult<Vec<&str>> {
        let Self::Categories { codes, texts, .. } = self else {
            return Ok(Vec::new());
        };
        let get_text = |&code: &i64| texts.get(code as usize).map_or("", String::as_str);
        Ok(codes.as_slice()?.iter().map(get_text).collect())
    }

    fn view_values<'a>(&'a self, texts: &'a [&'a str]) -> PyResult<Values<'a>> {
        Ok(match self {
            Self::Numbers(numbers) => Values::Numbers(numbers.as_slice()?),
            Self::Floats32(numbers) => Values::Floats32(numbers.as_slice()?),
            Self::Integers(integers) => Values::Integers(integers.as_slice()?),
            Self::Flags(flags) => Values::Flags(flags.as_slice()?),
            Self::Matrix(matrix) => Values::Matrix {
                numbers: matrix.as_slice()?,
                width: matrix.shape()[1],
            },
            Self::Categories { type_name, .. } => match type_name {
                Some(type_name) => Values::Objects { texts, type_name },
                None => Values::Texts(texts),
            },
        })
    }
}

/// `texts` has each column's [`ColumnArray::list_texts`].
pub fn view_slices<'a>(
    columns: &'a [(String, ColumnArray<'_>)],
    texts: &'a [Vec<&'a str>],
) -> PyResult<Slices<'a>> {
    let mut named_values = Vec::new();
    for ((name, array), texts) in columns.iter().zip(texts) {
        named_values.push((name.as_str(), array.view_values(texts)?));
    }
    Slices::new(named_values).map_err(convert_error)
}

/// A binary label as every source spells it.
#[pyfunction]
pub fn format_binary_label(label: &[u8]) -> String {
    gtd_fit::source::format_binary_label(label).into_owned()
}
