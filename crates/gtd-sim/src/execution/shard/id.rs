//! Which part of a job a shard is.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::error::ShardError;
use crate::{Error, limits};

/// Part `index` of `count`, written `index/count`. Indices count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    pub(super) index: u64,
    pub(super) count: u64,
}

impl Shard {
    /// Part `index` of `count`.
    pub fn new(index: u64, count: u64) -> Result<Self, Error> {
        limits::SHARDS.check(&[count])?;
        if index < count {
            Ok(Self { index, count })
        } else {
            Err(ShardError::IndexOutOfRange { index, count }.into())
        }
    }

    /// The name of its file.
    pub fn get_file_name(self) -> String {
        format!("shard-{}-of-{}.json", self.index, self.count)
    }

    pub(super) fn select_units(self, unit_count: u64) -> Range<u64> {
        unit_count * self.index / self.count..unit_count * (self.index + 1) / self.count
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let numbers = text
            .split_once('/')
            .and_then(|(i, n)| Some((i.trim().parse().ok()?, n.trim().parse().ok()?)));
        let (index, count) = numbers.ok_or(ShardError::InvalidSyntax)?;
        Self::new(index, count)
    }
}

impl TryFrom<String> for Shard {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.index, self.count)
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}
