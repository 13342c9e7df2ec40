//! Problem files: JSON or TOML, with the transitions in them or in a CSV.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::definition::Problem;
use super::error::ProblemError;
use super::spec::{ProblemSpec, TransitionSpec};
use crate::Error;
use crate::limits::{self, Limit};

/// The language of a problem file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// JSON.
    Json,
    /// TOML.
    Toml,
}

impl Format {
    /// TOML for a name that ends in `.toml`, and JSON for any other.
    pub fn from_path(path: &Path) -> Self {
        if path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
        {
            Self::Toml
        } else {
            Self::Json
        }
    }

    fn get_size_limit(self) -> Limit {
        if self == Self::Toml {
            limits::TOML_BYTES
        } else {
            limits::JSON_BYTES
        }
    }
}

pub(crate) fn read_text(path: &Path, limit: Limit) -> Result<String, Error> {
    let (file, mut text) = (File::open(path).map_err(Error::Io)?, String::new());
    limit.check(&[file.metadata().map_err(Error::Io)?.len()])?;
    file.take(limit.maximum + 1)
        .read_to_string(&mut text)
        .map_err(|error| match error.kind() {
            std::io::ErrorKind::InvalidData => ProblemError::NotUtf8.into(),
            _ => Error::Io(error),
        })?;
    limit.check(&[text.len() as u64])?;
    Ok(text)
}

impl ProblemSpec {
    /// Parses the text of a problem file.
    pub fn parse(text: &str, format: Format) -> Result<Self, Error> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let parsed = match format {
            Format::Json => {
                serde_json::from_str(text).map_err(|error| explain_json_error(text, &error))
            }
            Format::Toml => {
                toml::from_str(text).map_err(|error| error.to_string().trim_end().to_owned())
            }
        };
        parsed.map_err(|message| ProblemError::Syntax { message }.into())
    }
}

/// Adds the field and the invalid text. Tracking the field is slow, so it parses a second time.
fn explain_json_error(text: &str, error: &serde_json::Error) -> String {
    let tracked = serde_path_to_error::deserialize::<_, ProblemSpec>(
        &mut serde_json::Deserializer::from_str(text),
    );
    let field = tracked
        .err()
        .map(|error| error.path().to_string())
        .filter(|path| path.len() > 1);
    let field = field
        .map(|path| format!("{}: ", gtd_table::excerpt(path.trim_end_matches(".?"))))
        .unwrap_or_default();
    let line = text
        .lines()
        .nth(error.line().saturating_sub(1))
        .unwrap_or_default();
    let rest = line
        .get(error.column().saturating_sub(1)..)
        .filter(|_| error.is_syntax())
        .unwrap_or_default();
    let context = match rest {
        "" => String::new(),
        _ if rest.starts_with("NaN") || rest.starts_with("Inf") => {
            ": NaN and infinity are not allowed".into()
        }
        _ => format!(", where the JSON has `{}`", gtd_table::excerpt(rest)),
    };
    format!("{field}{error}{context}")
}

impl Problem {
    /// Reads and validates a problem file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        let (path, format) = (path.as_ref(), Format::from_path(path.as_ref()));
        let read = || {
            let mut spec = ProblemSpec::parse(&read_text(path, format.get_size_limit())?, format)?;
            if spec.name.is_empty() {
                spec.name = path
                    .file_stem()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into_owned();
            }
            if let TransitionSpec::Csv(table) = &mut spec.transitions {
                *table = path.with_file_name("").join(&*table);
            }
            Self::new(spec)
        };
        read().map_err(|error| error.in_file(path))
    }

    /// The text of a file that [`from_file`](Self::from_file) reads back unchanged.
    ///
    /// It is an error if the text is larger than a file of that format may be.
    pub fn export_text(&self, format: Format) -> Result<String, Error> {
        let serialized = match format {
            Format::Json => {
                serde_json::to_string_pretty(self.get_spec()).map_err(std::io::Error::other)
            }
            Format::Toml => toml::to_string(self.get_spec()).map_err(std::io::Error::other),
        };
        let text = serialized.map_err(Error::Io)? + "\n";
        format.get_size_limit().check(&[text.len() as u64])?;
        Ok(text)
    }
}
