//! A directory of parts as one source.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gtd_table::{CellFault, Column, Header};

use super::block::{Block, PendingBlock, Source, interleave_columns, parse_text_number};
use super::error::SourceError;
use crate::error::Error;
use crate::label::Labels;

const EXTENSIONS: [&str; 10] = [
    "parquet", "parq", "pq", "csv", "tsv", "jsonl", "ndjson", "json", "gz", "",
];

/// Opens one part.
pub type OpenFile<'a> = Box<dyn Fn(&Path) -> Result<Box<dyn Source<'a> + 'a>, Error> + Send + 'a>;

/// The data files under `directory`, in natural order: `part-2` precedes `part-10`.
fn list_parts(directory: &Path, parts: &mut Vec<PathBuf>) -> std::io::Result<()> {
    let mut paths = std::fs::read_dir(directory)?
        .map(|entry| Ok(entry?.path()))
        .collect::<std::io::Result<Vec<_>>>()?;
    alphanumeric_sort::sort_path_slice(&mut paths);
    // Spark and pyarrow keep their own files under such names.
    let is_hidden = |path: &Path| {
        path.file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .starts_with(['.', '_'])
    };
    for path in paths.into_iter().filter(|path| !is_hidden(path)) {
        if path.is_dir() {
            list_parts(&path, parts)?;
        } else if EXTENSIONS.iter().any(|extension| {
            path.extension()
                .unwrap_or_default()
                .eq_ignore_ascii_case(extension)
        }) {
            parts.push(path);
        }
    }
    Ok(())
}

/// Where a part has a column of the whole log.
#[derive(Clone)]
enum Origin {
    Stored(Column),
    /// The value in a directory's name, as in `episode=3`.
    Partition(String),
    Unselected,
}

struct Part<'a> {
    path: PathBuf,
    source: Box<dyn Source<'a> + 'a>,
    /// The file's own columns, and then those of `partition_values`.
    header: Header,
    partition_values: Vec<String>,
    origins: Arc<[Origin]>,
}

impl<'a> Part<'a> {
    fn open(root: &Path, path: PathBuf, open_file: &OpenFile<'a>) -> Result<Self, Error> {
        let source = open_file(&path).map_err(|error| error.in_file(&path))?;
        let (mut names, mut partition_values) = (
            source.get_header().get_original_names().to_vec(),
            Vec::new(),
        );
        let directories = path
            .parent()
            .and_then(|parent| parent.strip_prefix(root).ok())
            .unwrap_or(Path::new(""));
        for (name, value) in directories
            .iter()
            .filter_map(|directory| directory.to_str()?.split_once('='))
        {
            if source.get_header().find(name)?.is_none() {
                names.push(name.into());
                partition_values.push(value.into());
            }
        }
        Ok(Self {
            path,
            source,
            header: Header::new(names),
            partition_values,
            origins: Arc::default(),
        })
    }

    /// Finds the `selected` columns of `header` by name, since parts may order their columns differently.
    fn select_columns(&mut self, header: &Header, selected: &[Column]) -> Result<(), Error> {
        if let Some((_, name)) = self
            .header
            .columns()
            .find(|(_, name)| matches!(header.find(name), Ok(None)))
        {
            return Err(Error::Source(SourceError::UnexpectedColumn {
                name: name.into(),
            }));
        }
        let (names, stored_count) = (
            header.get_original_names(),
            self.source.get_header().get_original_names().len(),
        );
        let (mut origins, mut stored_columns) = (vec![Origin::Unselected; names.len()], Vec::new());
        for &Column(index) in selected {
            let column = self.header.require(&names[index])?;
            origins[index] = match column.0.checked_sub(stored_count) {
                Some(partition) => Origin::Partition(self.partition_values[partition].clone()),
                None => Origin::Stored(*stored_columns.push_mut(column)),
            };
        }
        self.origins = origins.into();
        self.source.select_columns(&stored_columns)
    }
}

pub struct Directory<'a> {
    root: PathBuf,
    open_file: OpenFile<'a>,
    header: Header,
    selected_columns: Vec<Column>,
    current_part: Part<'a>,
    remaining_paths: std::vec::IntoIter<PathBuf>,
}

impl<'a> Directory<'a> {
    pub fn open(root: &Path, open_file: OpenFile<'a>) -> Result<Self, Error> {
        let mut paths = Vec::new();
        list_parts(root, &mut paths).map_err(Error::Io)?;
        let mut remaining_paths = paths.into_iter();
        let current_part = Part::open(
            root,
            remaining_paths
                .next()
                .ok_or(Error::Source(SourceError::EmptyDirectory))?,
            &open_file,
        )?;
        let header = current_part.header.clone();
        Ok(Self {
            root: root.into(),
            open_file,
            header,
            selected_columns: Vec::new(),
            current_part,
            remaining_paths,
        })
    }

    fn select_in_current_part(&mut self) -> Result<(), Error> {
        let part = &mut self.current_part;
        part.select_columns(&self.header, &self.selected_columns)
            .map_err(|error| error.in_file(&part.path))
    }
}

impl<'a> Source<'a> for Directory<'a> {
    fn get_header(&self) -> &Header {
        &self.header
    }

    fn select_columns(&mut self, columns: &[Column]) -> Result<(), Error> {
        self.selected_columns = columns.to_vec();
        self.select_in_current_part()
    }

    fn read_block(&mut self) -> Result<Option<PendingBlock<'a>>, Error> {
        loop {
            let (path, origins) = (
                self.current_part.path.clone(),
                self.current_part.origins.clone(),
            );
            if let Some(pending) = self
                .current_part
                .source
                .read_block()
                .map_err(|error| error.in_file(&path))?
            {
                let decode = move || pending().map_err(|error| error.in_file(path));
                return Ok(Some(Box::new(|| {
                    Ok(Box::new(PartBlock {
                        block: decode()?,
                        origins,
                    }))
                })));
            }
            let Some(path) = self.remaining_paths.next() else {
                return Ok(None);
            };
            self.current_part = Part::open(&self.root, path, &self.open_file)?;
            self.select_in_current_part()?;
        }
    }
}

/// A part's rows, under the columns of the whole log.
struct PartBlock<'a> {
    block: Box<dyn Block + 'a>,
    origins: Arc<[Origin]>,
}

impl PartBlock<'_> {
    /// The part's own column, or else the text that every row has.
    fn locate_column(&self, column: Column) -> Result<Column, &str> {
        match &self.origins[column.0] {
            Origin::Stored(column) => Ok(*column),
            Origin::Partition(text) => Err(text),
            Origin::Unselected => Err(""),
        }
    }
}

impl Block for PartBlock<'_> {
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
        match columns
            .iter()
            .map(|&column| self.locate_column(column))
            .collect::<Result<Vec<_>, _>>()
        {
            Ok(columns) => self.block.read_matrix(&columns),
            Err(_) => interleave_columns(self, columns),
        }
    }

    fn explain_cell(&self, row: usize, column: Column) -> CellFault {
        let locate = self.locate_column(column);
        locate.map_or_else(
            |text| CellFault::NotNumber(text.into()),
            |column| self.block.explain_cell(row, column),
        )
    }
}
