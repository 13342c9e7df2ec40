//! Reads a problem's transitions from a CSV.

use std::fs::File;
use std::path::Path;

use gtd_table::Table;

use super::error::ProblemError;
use super::spec::Transition;
use crate::{Error, limits};

pub(super) fn read_transitions(path: &Path, state_count: usize) -> Result<Vec<Transition>, Error> {
    const NAMES: [&str; 6] = [
        "state",
        "action",
        "next",
        "probability",
        "reward",
        "terminated",
    ];
    let table = Table::with_expected_names(File::open(path).map_err(Error::Io)?, &NAMES)?;
    let header = table.header();
    let (state, action) = (header.require("state")?, header.require("action")?);
    let (next, probability) = (header.require("next")?, header.require("probability")?);
    let (reward, terminated) = (header.find("reward")?, header.find("terminated")?);
    // An extra column is harmless unless it could be a misspelling of one that has a default.
    let is_index = |name: &str| name.is_empty() || name.starts_with("unnamed:");
    if let Some((_, name)) = header
        .columns()
        .find(|(_, name)| !NAMES.contains(name) && !is_index(name))
        && (reward.is_none() || terminated.is_none())
    {
        let (name, missing) = (
            gtd_table::excerpt(name),
            if reward.is_none() {
                "reward"
            } else {
                "terminated"
            },
        );
        Err(ProblemError::UnknownColumn {
            name: name.to_string(),
            missing,
        })?;
    }
    let mut transitions = Vec::new();
    table.for_each(|row| {
        limits::TRANSITIONS.check(&[transitions.len() as u64 + 1])?;
        let read_state = |column| match row.index(column)? {
            index if (index as usize) < state_count => Ok(index),
            index => Err(row.error(
                column,
                format!("{index} is out of range for {state_count} states numbered from 0"),
            )),
        };
        transitions.push(Transition {
            state: read_state(state)?,
            action: row.index(action)?,
            next: read_state(next)?,
            probability: row.number(probability)?,
            reward: reward.map_or(Ok(0.0), |column| row.number(column))?,
            terminated: terminated.map_or(Ok(false), |column| row.flag(column))?,
        });
        Ok::<_, Error>(())
    })?;
    Ok(transitions)
}
