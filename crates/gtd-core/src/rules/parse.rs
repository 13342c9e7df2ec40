//! The text form of an [`Algorithm`]: `name` or `name:parameter=value`.

use core::{fmt, str::FromStr};

use super::registry::Algorithm;
use crate::{Error, Rule};

/// Why a text does not describe an [`Algorithm`].
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ParseAlgorithmError {
    /// No built-in rule has the name. The message lists the names.
    #[error("expected one of {}", NameList)]
    UnknownName,
    /// A parameter was given to a rule that has none.
    #[error("{rule} has no parameter")]
    UnexpectedParameter {
        /// The rule's name.
        rule: &'static str,
    },
    /// The rule's parameter has another name.
    #[error("unknown parameter of {rule}: expected {rule}:{expected}=NUMBER")]
    UnknownParameter {
        /// The rule's name.
        rule: &'static str,
        /// The name of its parameter.
        expected: &'static str,
    },
    /// The parameter's value is missing or is not a number.
    #[error("{parameter} must be a number: expected {rule}:{parameter}=NUMBER")]
    InvalidNumber {
        /// The rule's name.
        rule: &'static str,
        /// The parameter's name.
        parameter: &'static str,
    },
    /// The parameter's value is outside its range.
    #[error(transparent)]
    OutOfRange(#[from] Error),
}

/// Displays the distinct names of the built-in rules.
struct NameList;

impl fmt::Display for NameList {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "";
        for algorithm in Algorithm::ALL.into_iter().filter(Algorithm::is_default) {
            write!(formatter, "{separator}{}", algorithm.name())?;
            separator = ", ";
        }
        Ok(())
    }
}

impl Algorithm {
    /// The rule of the same name, with `parameter` set to `value`.
    pub fn with_parameter(self, parameter: &str, value: f64) -> Result<Self, ParseAlgorithmError> {
        let (mut algorithm, _) = self.find_parameter(parameter)?;
        algorithm.set_parameter(value);
        algorithm.check_parameter()?;
        Ok(algorithm)
    }

    fn find_by_name(name: &str) -> impl Iterator<Item = Self> {
        Self::ALL
            .into_iter()
            .filter(move |algorithm| algorithm.name().eq_ignore_ascii_case(name))
    }

    /// The rule of the same name that has `parameter`, and the parameter's canonical name.
    fn find_parameter(self, parameter: &str) -> Result<(Self, &'static str), ParseAlgorithmError> {
        let rule = self.name();
        let mut error = ParseAlgorithmError::UnexpectedParameter { rule };
        for algorithm in Self::find_by_name(rule) {
            match algorithm.parameter_name() {
                Some(name) if name.eq_ignore_ascii_case(parameter) => return Ok((algorithm, name)),
                Some(expected) => error = ParseAlgorithmError::UnknownParameter { rule, expected },
                None => {}
            }
        }
        Err(error)
    }

    /// Whether the bare name parses to this value.
    fn is_default(&self) -> bool {
        Self::find_by_name(self.name()).next() == Some(*self)
    }
}

impl FromStr for Algorithm {
    type Err = ParseAlgorithmError;

    fn from_str(text: &str) -> Result<Self, ParseAlgorithmError> {
        let (name, assignment) = text
            .split_once(':')
            .map_or((text, None), |(name, rest)| (name, Some(rest)));
        let algorithm = Self::find_by_name(name.trim())
            .next()
            .ok_or(ParseAlgorithmError::UnknownName)?;
        let Some(assignment) = assignment else {
            return Ok(algorithm);
        };
        let (parameter, value) = assignment.split_once('=').unwrap_or((assignment, ""));
        let (rule, (_, parameter)) = (
            algorithm.name(),
            algorithm.find_parameter(parameter.trim())?,
        );
        let value = value
            .trim()
            .parse()
            .map_err(|_| ParseAlgorithmError::InvalidNumber { rule, parameter })?;
        algorithm.with_parameter(parameter, value)
    }
}

/// Omits a parameter that has its default value. Width and alignment apply only to a bare name.
impl fmt::Display for Algorithm {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parameter_name().filter(|_| !self.is_default()) {
            Some(parameter) => write!(
                formatter,
                "{}:{parameter}={}",
                self.name(),
                self.parameter()
            ),
            None => formatter.pad(self.name()),
        }
    }
}
