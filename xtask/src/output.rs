//! Standard output, and files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use gtd_cli::render::format::replace_control_characters;
use same_file::Handle;
use tempfile::NamedTempFile;

use crate::signals::lock_pending_file;

/// Prints a line on standard error, ignoring write errors.
pub fn print_diagnostic(line: &str) {
    let _ = writeln!(io::stderr(), "{}", replace_control_characters(line));
}

/// A reader that closes the pipe early is not an error.
fn ignore_broken_pipe(error: io::Error) -> io::Result<()> {
    if error.kind() == io::ErrorKind::BrokenPipe {
        Ok(())
    } else {
        Err(error)
    }
}

pub fn write_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    write(&mut out)
        .and_then(|()| out.flush())
        .or_else(ignore_broken_pipe)
        .context("cannot write to standard output")
}

/// Prints a result as JSON, or as `text` has it.
pub fn print_result(
    json: bool,
    document: &impl serde::Serialize,
    text: impl FnOnce() -> String,
) -> Result<()> {
    write_stdout(|out| {
        if json {
            serde_json::to_writer(&mut *out, document)?;
            return writeln!(out);
        }
        writeln!(out, "{}", replace_control_characters(text().trim_end()))
    })
}

/// How a destination is written.
#[derive(Clone, Copy, PartialEq)]
enum WriteMode {
    /// A regular file is replaced atomically.
    Replace,
    /// A pipe, a terminal or an inherited descriptor cannot be replaced.
    Append,
    /// The file is this process's standard output or error, and must share that stream's offset.
    Stdout,
    Stderr,
}

/// A file that is known to be writable, and has not been touched yet.
#[derive(PartialEq)]
pub struct Destination {
    path: PathBuf,
    mode: WriteMode,
}

/// The identity of a regular file. Opening anything else could block.
fn open_identity(path: &Path) -> Option<Handle> {
    path.is_file().then(|| Handle::from_path(path).ok())?
}

impl Destination {
    /// Checks `path`, which must be none of `inputs` and in none of their directories. `-` is standard input.
    pub fn new(path: &Path, inputs: &[impl AsRef<Path>]) -> Result<Self> {
        // Through any link, so that the link itself is not replaced.
        let (resolved_path, identity) = (
            fs::canonicalize(path).or_else(|_| std::path::absolute(path))?,
            open_identity(path),
        );
        let is_same_file = |other: Option<Handle>| identity.is_some() && identity == other;
        let is_descriptor = path.starts_with("/dev/fd") || path.starts_with("/proc/self/fd");
        let mode = match fs::metadata(path) {
            _ if is_same_file(Handle::stdout().ok()) => WriteMode::Stdout,
            _ if is_same_file(Handle::stderr().ok()) => WriteMode::Stderr,
            Ok(metadata) if !metadata.is_file() || is_descriptor => WriteMode::Append,
            _ => WriteMode::Replace,
        };
        let destination = Self {
            path: if mode == WriteMode::Replace {
                resolved_path
            } else {
                path.into()
            },
            mode,
        };
        let check = || {
            for input in inputs.iter().map(AsRef::as_ref) {
                let input_identity = if input == "-" {
                    Handle::stdin().ok()
                } else {
                    open_identity(input)
                };
                ensure!(!is_same_file(input_identity), "it is also an input");
                let is_part = input.is_dir()
                    && fs::canonicalize(input)
                        .is_ok_and(|input| destination.path.starts_with(input));
                ensure!(
                    !is_part,
                    "it is in the input directory, whose files are the log's parts"
                );
            }
            ensure!(
                !path.is_dir() && !path.to_string_lossy().ends_with(std::path::is_separator),
                "it is a directory"
            );
            match fs::metadata(path) {
                Ok(metadata) if metadata.is_file() => {
                    drop(File::options().append(true).open(path)?)
                }
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
                _ => {}
            }
            if mode == WriteMode::Replace {
                let _no_interrupt = lock_pending_file();
                destination.create_temporary_file()?;
            }
            Ok(())
        };
        check().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(destination)
    }

    fn create_temporary_file(&self) -> io::Result<NamedTempFile> {
        let directory = self.path.parent().unwrap_or(&self.path);
        let create = |path: &Path| File::create_new(path);
        let file = tempfile::Builder::new()
            .prefix(".gtd-")
            .suffix(".tmp")
            .make_in(directory, create)?;
        if let Ok(existing) = fs::metadata(&self.path) {
            file.as_file().set_permissions(existing.permissions())?;
        }
        Ok(file)
    }

    /// A temporary file that a signal removes.
    fn create_pending_file(&self) -> io::Result<File> {
        let mut pending_path = lock_pending_file();
        let (file, path) = self.create_temporary_file()?.into_parts();
        *pending_path = Some(path);
        Ok(file)
    }

    pub fn write(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let fill = |file: &mut dyn Write| {
            let mut out = BufWriter::with_capacity(1 << 16, file);
            write(&mut out).and_then(|()| out.flush())
        };
        let replace = || {
            match self.mode {
                WriteMode::Replace => {}
                WriteMode::Append => {
                    return fill(&mut File::options().append(true).open(&self.path)?)
                        .or_else(ignore_broken_pipe);
                }
                WriteMode::Stdout => return fill(&mut io::stdout().lock()),
                WriteMode::Stderr => return fill(&mut io::stderr().lock()),
            }
            let mut file = self.create_pending_file()?;
            let mut result = fill(&mut file);
            loop {
                result = result.and_then(|()| file.sync_all());
                let mut pending_path = lock_pending_file();
                if let Some(path) = pending_path.take() {
                    return result.and_then(|()| Ok(path.persist(&self.path)?));
                }
                drop(pending_path);
                result?;
                // A signal that the process ignores has unlinked the file, whose contents are still open.
                let mut unlinked_file = std::mem::replace(&mut file, self.create_pending_file()?);
                result = unlinked_file
                    .rewind()
                    .and_then(|()| io::copy(&mut unlinked_file, &mut file).map(drop));
            }
        };
        replace().with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// Checks a path that the user may have given.
pub fn prepare_destination(
    path: Option<&PathBuf>,
    inputs: &[impl AsRef<Path>],
) -> Result<Option<Destination>> {
    path.map(|path| Destination::new(path, inputs)).transpose()
}
