//! The columns that end episodes, and unread columns that seem to.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use gtd_table::{Column, Header, normalise};

use super::mapping::normalise_standard_name;
use super::rows::{TERMINATED, TRUNCATED};
use crate::error::Error;
use crate::options::{EpisodeEnd, Options};
use crate::setting::Setting;
use crate::source::Block;

/// The most unread columns that are watched.
const MAX_WATCHED_COLUMNS: usize = 64;

/// An unread column that may turn out to be an end flag.
struct WatchedColumn {
    column: Column,
    name: String,
    /// Cleared by the first cell that is neither 0 nor 1.
    is_flag: AtomicBool,
}

/// The rows on which a watched column is set.
#[derive(Clone, Copy, Default)]
pub struct FlagCount {
    set: u64,
    set_and_terminated: u64,
}

impl FlagCount {
    pub fn add(&mut self, other: Self) {
        self.set += other.set;
        self.set_and_terminated += other.set_and_terminated;
    }
}

#[derive(Default)]
pub struct EndColumns {
    pub terminated: Option<Column>,
    pub truncated: Option<Column>,
    pub done: Option<Column>,
    /// What `done` means when neither other column is beside it.
    lone_done_end: u8,
    watched: Vec<WatchedColumn>,
    /// Whether nothing else in the log would reveal an end that a watched column marks.
    relies_on_flags: bool,
}

/// The standard column that a header's words suggest.
pub fn guess_role(name: &str) -> Option<&'static str> {
    let has_stem = |stems: &[&str]| stems.iter().any(|stem| name.contains(stem));
    let has_word = |words: &[&str]| name.split('_').any(|word| words.contains(&word));
    if has_stem(&["trunc", "timeout", "time_limit"]) {
        Some("truncated")
    } else if has_stem(&["done", "finish", "episode_terminal"])
        || has_word(&["end", "ended", "last", "over"])
    {
        Some("done")
    } else {
        has_stem(&["termina", "absorb"]).then_some("terminated")
    }
}

impl EndColumns {
    pub fn find(header: &Header) -> Result<Self, Error> {
        let [terminated, truncated, done] =
            ["terminated", "truncated", "done"].map(|name| header.find(name));
        Ok(Self {
            terminated: terminated?,
            truncated: truncated?,
            done: done?,
            ..Self::default()
        })
    }

    pub fn list_columns(&self) -> impl Iterator<Item = Column> {
        [self.terminated, self.truncated, self.done]
            .into_iter()
            .flatten()
            .chain(self.watched.iter().map(|watched| watched.column))
    }

    pub fn knows_terminations(&self) -> bool {
        self.terminated.or(self.done).is_some()
    }

    /// How a row ends if only its `done` is set.
    pub fn get_done_flag(&self) -> u8 {
        match (self.terminated, self.truncated) {
            (Some(_), _) => TRUNCATED,
            (None, Some(_)) => TERMINATED,
            (None, None) => self.lone_done_end,
        }
    }

    /// Chooses which of the `unread` columns to watch, and refuses a `done` column whose meaning is unknown.
    pub fn watch_unread_columns(
        &mut self,
        header: &Header,
        unread: &[Column],
        can_check_order: bool,
        has_boundaries: bool,
        options: &Options,
    ) -> Result<(), Error> {
        let get_name = |column: &Column| normalise(&header.get_original_names()[column.0]);
        if let Some(done) = self
            .done
            .filter(|_| self.terminated.or(self.truncated).is_none())
        {
            self.lone_done_end = match options.episode_end {
                Some(EpisodeEnd::Terminated) => TERMINATED,
                Some(EpisodeEnd::Truncated) => TRUNCATED,
                None => {
                    let partner = unread
                        .iter()
                        .map(get_name)
                        .find(|name| guess_role(name).is_some_and(|role| role != "done"));
                    return Err(self.make_unmapped_error(
                        &[get_name(&done)]
                            .into_iter()
                            .chain(partner)
                            .collect::<Vec<_>>(),
                    ));
                }
            };
        }
        let declares_no_time_limit = options
            .columns
            .iter()
            .any(|(name, _)| normalise_standard_name(name) == "truncated");
        let knows_time_limits =
            self.done.is_some() || declares_no_time_limit || self.truncated.is_some();
        if options.episode_end.is_some() || self.knows_terminations() && knows_time_limits {
            return Ok(());
        }
        self.relies_on_flags = options.gamma > 0.0
            && !can_check_order
            && !(has_boundaries && self.knows_terminations());
        let make_watched = |&column: &Column| WatchedColumn {
            column,
            name: get_name(&column),
            is_flag: true.into(),
        };
        let mut watched: Vec<_> = unread.iter().map(make_watched).collect();
        watched.retain(|watched| self.relies_on_flags || guess_role(&watched.name).is_some());
        watched.sort_by_key(|watched| guess_role(&watched.name).is_none());
        watched.truncate(MAX_WATCHED_COLUMNS);
        self.watched = watched;
        Ok(())
    }

    /// Counts the set cells of each watched column in a block whose rows have the flags `ends`.
    pub fn count_watched_flags(&self, block: &dyn Block, ends: &[u8]) -> Vec<FlagCount> {
        let count_flags = |watched: &WatchedColumn| {
            let mut numbers = Vec::new();
            if watched.is_flag.load(Relaxed) {
                block.read_numbers(watched.column, &mut numbers);
                watched.is_flag.fetch_and(
                    numbers.iter().all(|&number| number == 0.0 || number == 1.0),
                    Relaxed,
                );
            }
            let set_ends = numbers
                .iter()
                .zip(ends)
                .filter(|&(&number, _)| number == 1.0)
                .map(|(_, &end)| end);
            let set_and_terminated =
                set_ends.clone().filter(|end| end & TERMINATED != 0).count() as u64;
            FlagCount {
                set: set_ends.count() as u64,
                set_and_terminated,
            }
        };
        self.watched.iter().map(count_flags).collect()
    }

    /// Refuses the log if a watched column has the name or the pattern of an end flag.
    pub fn check_watched_flags(
        &self,
        counts: &[FlagCount],
        row_count: u64,
        terminated_count: u64,
    ) -> Result<(), Error> {
        let is_suspect = |&(
            watched,
            &FlagCount {
                set,
                set_and_terminated,
            },
        ): &(&WatchedColumn, &FlagCount)| {
            let repeats_terminated = set == set_and_terminated && set == terminated_count;
            // An unrelated flag is set on some terminated rows and not on others.
            let has_pattern = set_and_terminated == 0 && 3 * set <= 2 * row_count
                || set_and_terminated == terminated_count
                    && terminated_count > 0
                    && set < row_count;
            let is_end_like =
                guess_role(&watched.name).is_some() || self.relies_on_flags && has_pattern;
            watched.is_flag.load(Relaxed) && set > 0 && !repeats_terminated && is_end_like
        };
        let suspects = self.watched.iter().zip(counts).filter(is_suspect);
        match suspects
            .map(|(watched, _)| watched.name.clone())
            .collect::<Vec<_>>()
        {
            names if names.is_empty() => Ok(()),
            names => Err(self.make_unmapped_error(&names)),
        }
    }

    /// The error for these headers of end flags, with the mappings that their names suggest.
    fn make_unmapped_error(&self, names: &[String]) -> Error {
        let find_name = |role| names.iter().find(|name| guess_role(name) == Some(role));
        let map_all = |pairs: &[(&str, &str)]| {
            pairs
                .iter()
                .map(|(role, name)| Setting::map_column(role, name))
                .collect()
        };
        let first = names[0].as_str();
        let mut remedies = match (
            find_name("terminated"),
            find_name("truncated"),
            find_name("done"),
        ) {
            // A flag on each episode's first row must not be mapped at all.
            _ if first.contains("start") || first.contains("first") => Vec::new(),
            (Some(terminated), Some(truncated), _) => {
                vec![map_all(&[
                    ("terminated", terminated),
                    ("truncated", truncated),
                ])]
            }
            (None, Some(truncated), Some(done)) => {
                vec![map_all(&[("done", done), ("truncated", truncated)])]
            }
            (Some(terminated), None, Some(done)) => {
                vec![map_all(&[("terminated", terminated), ("done", done)])]
            }
            (_, Some(truncated), _) => vec![map_all(&[("truncated", truncated)])],
            _ if self.terminated.or(self.truncated).is_some() => vec![map_all(&[("done", first)])],
            _ if first.contains("terminat") => vec![map_all(&[("terminated", first)])],
            _ => vec![
                map_all(&[("terminated", first)]),
                map_all(&[("truncated", first)]),
            ],
        };
        if guess_role(first).is_none() {
            // This says that the flag ends nothing.
            remedies.push(vec![Setting::Choice("episode_end", "truncated")]);
        }
        Error::UnmappedEndFlag {
            header: first.into(),
            remedies,
        }
    }
}
