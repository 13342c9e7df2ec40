//! A directory of parts as one source.

use std::path::{Path, PathBuf};

use gtd_table::{Column, Header};

use super::block::{PendingBlock, Source};
use super::error::SourceError;
use super::listing::{list_partition_columns, list_parts};
use super::projection::{ConstantColumn, Projection};
use super::roles::ColumnRoles;
use crate::error::Error;

/// Opens one part.
pub type OpenFile<'a> = Box<dyn Fn(&Path) -> Result<Box<dyn Source<'a> + 'a>, Error> + Send + 'a>;

/// A part whose header has been read.
struct Part<'a> {
    path: PathBuf,
    source: Box<dyn Source<'a> + 'a>,
    partition_columns: Vec<ConstantColumn>,
    /// The file's own columns, and then `partition_columns`.
    header: Header,
}

/// Opens the parts in order.
struct PartQueue<'a> {
    root: PathBuf,
    open_file: OpenFile<'a>,
    paths: std::vec::IntoIter<PathBuf>,
}

/// Whether `error` says that the part at `path` is valid and has no rows, as Spark writes for an empty partition.
fn is_empty_part(path: &Path, error: &Error) -> bool {
    match error {
        Error::NoRows => true,
        // Parquet always has a footer, so a Parquet file of no bytes is an interrupted write.
        Error::Table(gtd_table::Error::Empty) => path
            .extension()
            .is_none_or(|extension| extension != "parquet"),
        _ => false,
    }
}

impl<'a> PartQueue<'a> {
    /// The next part that is not empty.
    fn open_next(&mut self) -> Result<Option<Part<'a>>, Error> {
        for path in &mut self.paths {
            let source = match (self.open_file)(&path) {
                Ok(source) => source,
                Err(error) if is_empty_part(&path, &error) => continue,
                Err(error) => return Err(error.in_file(path)),
            };
            let stored = source.get_header();
            let mut partition_columns = list_partition_columns(&self.root, &path);
            partition_columns.retain(|column| matches!(stored.find(&column.name), Ok(None)));
            let mut names = stored.get_original_names().to_vec();
            names.extend(partition_columns.iter().map(|column| column.name.clone()));
            return Ok(Some(Part {
                path,
                source,
                partition_columns,
                header: Header::new(names),
            }));
        }
        Ok(None)
    }
}

/// The list column `x` of the element `x_3`, or else `name` itself.
fn strip_element_index(name: &str) -> &str {
    match name.rsplit_once('_') {
        Some((list_name, index)) if index.parse::<usize>().is_ok() => list_name,
        _ => name,
    }
}

pub struct Directory<'a> {
    queue: PartQueue<'a>,
    /// That of the first part.
    header: Header,
    selected_columns: Vec<Column>,
    /// The first part, until the columns are selected.
    first_part: Option<Part<'a>>,
    current_path: PathBuf,
    current_source: Option<Projection<'a>>,
}

impl<'a> Directory<'a> {
    pub fn open(root: &Path, roles: &ColumnRoles, open_file: OpenFile<'a>) -> Result<Self, Error> {
        let mut queue = PartQueue {
            root: root.into(),
            open_file,
            paths: list_parts(root)?.into_iter(),
        };
        let first_part = queue.open_next()?.ok_or(SourceError::EmptyDirectory)?;
        // A file that is not a log, such as a README, may come first. The error must name it.
        if let Some(name) = roles.reward_header()
            && let Err(error) = first_part.header.require(name)
        {
            return Err(Error::from(error).in_file(first_part.path));
        }
        Ok(Self {
            queue,
            header: first_part.header.clone(),
            selected_columns: Vec::new(),
            first_part: Some(first_part),
            current_path: PathBuf::new(),
            current_source: None,
        })
    }

    /// Whether a column that the first part lacks is known to be unread: pandas' unnamed index, or a further element
    /// of an unread list.
    fn is_unread_extra(&self, name: &str) -> bool {
        let list_name = strip_element_index(name);
        let mut elements = self
            .header
            .columns()
            .filter(|(_, own_name)| strip_element_index(own_name) == list_name)
            .peekable();
        let is_unread_list = elements.peek().is_some()
            && elements.all(|(column, _)| !self.selected_columns.contains(&column));
        name.is_empty() || list_name == "index_level" || is_unread_list
    }

    /// `part` under the log's header, since parts may order their columns differently.
    fn project_part(&self, part: Part<'a>) -> Result<Projection<'a>, Error> {
        for (_, name) in part.header.columns() {
            if matches!(self.header.find(name), Ok(None)) && !self.is_unread_extra(name) {
                return Err(SourceError::UnexpectedColumn { name: name.into() }.into());
            }
        }
        let mut source = Projection::new(self.header.clone(), part.source)
            .with_constants(part.partition_columns);
        source.select_columns(&self.selected_columns)?;
        Ok(source)
    }

    fn start_part(&mut self, part: Part<'a>) -> Result<(), Error> {
        self.current_path = part.path.clone();
        let source = self.project_part(part);
        self.current_source = Some(source.map_err(|error| error.in_file(&self.current_path))?);
        Ok(())
    }
}

impl<'a> Source<'a> for Directory<'a> {
    fn get_header(&self) -> &Header {
        &self.header
    }

    fn select_columns(&mut self, columns: &[Column]) -> Result<(), Error> {
        self.selected_columns = columns.to_vec();
        self.first_part
            .take()
            .map_or(Ok(()), |part| self.start_part(part))
    }

    fn read_block(&mut self) -> Result<Option<PendingBlock<'a>>, Error> {
        while let Some(source) = &mut self.current_source {
            let path = self.current_path.clone();
            if let Some(decode) = source.read_block().map_err(|error| error.in_file(&path))? {
                return Ok(Some(Box::new(|| {
                    decode().map_err(|error| error.in_file(path))
                })));
            }
            self.current_source = None;
            if let Some(part) = self.queue.open_next()? {
                self.start_part(part)?;
            }
        }
        Ok(None)
    }
}
