//! A contender's name in the results.

use std::fmt;

use serde::{Serialize, Serializer};

/// `name` or `name:parameter=value`. It displays, serialises and compares as that text.
#[derive(Clone, Copy, PartialEq)]
pub struct Label {
    /// The rule's name.
    pub name: &'static str,
    /// The parameter's name and value, if the contender was named with them.
    pub parameter: Option<(&'static str, f64)>,
}

impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parameter {
            Some((parameter, value)) => {
                formatter.pad(&format!("{}:{parameter}={value}", self.name))
            }
            None => formatter.pad(self.name),
        }
    }
}

impl fmt::Debug for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.to_string(), formatter)
    }
}

impl Serialize for Label {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl PartialEq<&str> for Label {
    fn eq(&self, text: &&str) -> bool {
        self.to_string().as_str() == *text
    }
}
