//! The columns that end episodes.

use gtd_table::{Column, Header};

use super::rows::{TERMINATED, TRUNCATED};
use crate::error::Error;
use crate::options::EpisodeEnd;

#[derive(Default)]
pub struct EndColumns {
    pub terminated: Option<Column>,
    /// The inverse of `terminated`.
    pub continues: Option<Column>,
    pub truncated: Option<Column>,
    pub done: Option<Column>,
}

impl EndColumns {
    pub fn find(header: &Header) -> Result<Self, Error> {
        Ok(Self {
            terminated: header.find("terminated")?,
            continues: header.find("continues")?,
            truncated: header.find("truncated")?,
            done: header.find("done")?,
        })
    }

    pub fn list_columns(&self) -> impl Iterator<Item = Column> {
        [self.terminated, self.continues, self.truncated, self.done]
            .into_iter()
            .flatten()
    }

    pub fn has_flag_column(&self) -> bool {
        self.list_columns().next().is_some()
    }

    pub fn has_termination_column(&self) -> bool {
        self.terminated.or(self.continues).or(self.done).is_some()
    }

    /// How a row ends if only its `done` is set. `None` if neither another column nor `episode_end` says.
    pub fn get_done_flag(&self, episode_end: Option<EpisodeEnd>) -> Option<u8> {
        match (
            self.terminated.or(self.continues),
            self.truncated,
            episode_end,
        ) {
            (Some(_), ..) | (None, None, Some(EpisodeEnd::Truncated)) => Some(TRUNCATED),
            (None, Some(_), _) | (None, None, Some(EpisodeEnd::Terminated)) => Some(TERMINATED),
            (None, None, None) => None,
        }
    }
}
