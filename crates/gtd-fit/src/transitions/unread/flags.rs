//! Unread columns of two values that seem to mark episode boundaries or padding.

use super::names::{FlagRole, Name};
use super::survey::{LogSummary, Survey, SurveyedRows, leave_unread, map_column};
use crate::error::{Error, FlagReading};
use crate::setting::Remedy;
use crate::transitions::rows::TERMINATED;

/// A flag on more than this share of the rows would leave most episodes with one row.
const MAX_BOUNDARY_SHARE: f64 = 2.0 / 3.0;

/// Counts of rows.
#[derive(Clone, Copy, Default)]
struct RowCounts {
    rows: u64,
    terminated: u64,
    /// With any end flag.
    ended: u64,
    /// That are known to be in another episode than the row before.
    starts: u64,
    /// That have another value than the row before, and those of them that follow an end flag.
    runs: u64,
    runs_after_end: u64,
}

impl RowCounts {
    /// Whether these rows follow ends as padding does, on which an end flag is off or stays on.
    fn is_padding(&self, others: &Self) -> bool {
        let has_uniform_flags =
            self.ended == 0 || self.ended == self.rows && others.ended < others.rows;
        has_uniform_flags && self.runs_after_end == self.runs
    }
}

/// What the columns that are read leave open.
#[derive(Clone, Copy)]
pub struct FlagContext {
    pub has_flag_column: bool,
    pub has_termination_column: bool,
    /// Whether nothing else in the log would reveal an end that the column marks.
    pub may_hide_ends: bool,
}

pub struct FlagSurvey {
    header: String,
    named_role: Option<FlagRole>,
    /// The other unread columns' headers.
    other_headers: Vec<String>,
    context: FlagContext,
    zeros: RowCounts,
    ones: RowCounts,
    is_first_set: bool,
    /// Whether the last row is set, and whether it has an end flag.
    previous: Option<(bool, bool)>,
    is_flag: bool,
}

/// The mappings that the names of an end flag and of the other unread columns suggest.
fn list_named_remedies(
    header: &str,
    role: FlagRole,
    other_headers: &[String],
    has_flag_column: bool,
) -> Vec<Remedy> {
    let find_other = |role| {
        other_headers
            .iter()
            .find(|other| Name(other).guess_flag_role() == Some(role))
    };
    let map_pair = |other_role: FlagRole| {
        let other = find_other(other_role).filter(|_| other_role != role && !has_flag_column)?;
        Some(
            [
                map_column(role.get_name(), header),
                map_column(other_role.get_name(), other),
            ]
            .concat(),
        )
    };
    let pair = [FlagRole::Terminated, FlagRole::Truncated, FlagRole::Done]
        .into_iter()
        .find_map(map_pair);
    // `terminals` and `dones` may both include the time limits.
    let is_ambiguous =
        role != FlagRole::Truncated && !has_flag_column && !header.contains("terminat");
    match pair {
        Some(remedy) => vec![remedy],
        None if is_ambiguous => vec![
            map_column("terminated", header),
            map_column("truncated", header),
        ],
        None => vec![map_column(role.get_name(), header)],
    }
}

/// The mappings that would say what a lone `done` column means.
pub fn list_done_remedies(header: &str, unread_headers: &[String]) -> Vec<Remedy> {
    list_named_remedies(header, FlagRole::Done, unread_headers, false)
}

impl FlagSurvey {
    pub fn new(header: &str, other_headers: Vec<String>, context: FlagContext) -> Self {
        Self {
            header: header.into(),
            named_role: Name(header).guess_flag_role(),
            other_headers,
            context,
            zeros: RowCounts::default(),
            ones: RowCounts::default(),
            is_first_set: false,
            previous: None,
            is_flag: true,
        }
    }

    /// Whether `marked` says only what the columns that are read say already.
    fn is_redundant(&self, marked: &RowCounts, others: &RowCounts) -> bool {
        marked.rows == 0
            || marked.rows == marked.terminated && others.terminated == 0
            || marked.rows == marked.ended && others.ended == 0
            || marked.rows == marked.starts
                && others.starts == 0
                && (marked.rows > 1 || self.named_role == Some(FlagRole::Start))
    }

    fn could_be_boundary(&self, marked: &RowCounts) -> bool {
        marked.rows as f64 <= MAX_BOUNDARY_SHARE * (self.zeros.rows + self.ones.rows) as f64
    }

    fn has_padding_pattern(&self) -> bool {
        self.zeros.is_padding(&self.ones) || self.ones.is_padding(&self.zeros)
    }

    /// An unrelated flag is set on some of the episodes' last rows, and not on others.
    fn has_boundary_pattern(&self) -> bool {
        self.context.may_hide_ends && (self.zeros.ended == 0 || self.ones.ended == 0)
    }

    fn is_last_set(&self) -> bool {
        self.previous.is_some_and(|(is_set, _)| is_set)
    }

    /// The roles that the cells support, the likeliest first. `Done` stands for any kind of end.
    fn list_plausible_roles(&self) -> Vec<FlagRole> {
        let has_long_zero_runs = self.zeros.rows > 2 * self.zeros.runs;
        let zeros_follow_ends =
            2 * self.zeros.runs_after_end > self.zeros.runs && self.zeros.ended < self.zeros.runs;
        let is_named_valid =
            self.named_role == Some(FlagRole::Valid) && !self.header.contains("pad");
        if self.zeros.is_padding(&self.ones)
            || is_named_valid && (zeros_follow_ends || has_long_zero_runs)
        {
            return vec![FlagRole::Valid];
        }
        if self.ones.is_padding(&self.zeros) {
            return Vec::new();
        }
        let are_ones_rare = self.could_be_boundary(&self.ones);
        let are_zeros_rare = self.could_be_boundary(&self.zeros);
        match self.named_role {
            Some(FlagRole::Valid) if is_named_valid && self.context.has_termination_column => {
                return vec![FlagRole::Valid];
            }
            Some(FlagRole::Valid) if is_named_valid => {
                return vec![FlagRole::Continues, FlagRole::Valid];
            }
            Some(FlagRole::Valid) => return Vec::new(),
            Some(FlagRole::Continues) if are_zeros_rare || !self.is_last_set() => {
                return vec![FlagRole::Continues];
            }
            Some(role) if role != FlagRole::Continues && are_ones_rare => return vec![role],
            _ => {}
        }
        // A log usually starts with an episode's first row, and stops at one's last.
        let could_start =
            are_ones_rare && self.is_first_set && self.ones.starts > 0 && self.zeros.starts == 0;
        let mut roles = Vec::new();
        roles.extend((are_ones_rare && self.is_last_set()).then_some(FlagRole::Done));
        roles.extend(could_start.then_some(FlagRole::Start));
        roles.extend(are_zeros_rare.then_some(FlagRole::Continues));
        roles.extend(
            (are_ones_rare && !self.is_last_set() && !could_start).then_some(FlagRole::Done),
        );
        roles.extend(self.named_role.filter(|role| !roles.contains(role)));
        roles
    }

    fn describe_reading(&self, role: FlagRole) -> FlagReading {
        let mut row_count = self.zeros.rows + self.ones.rows;
        let episode_count = match role {
            FlagRole::Continues => {
                self.zeros.rows + self.ones.ended + u64::from(self.previous == Some((true, false)))
            }
            FlagRole::Start => self.ones.rows + self.zeros.starts,
            FlagRole::Valid => {
                row_count = self.ones.rows;
                self.ones.ended + self.zeros.runs - self.zeros.runs_after_end.min(self.ones.ended)
            }
            _ => {
                self.ones.rows + self.zeros.ended + u64::from(self.previous == Some((false, false)))
            }
        };
        FlagReading {
            name: if role == FlagRole::Done {
                "an end flag".into()
            } else {
                format!("`{}`", role.get_name())
            },
            episode_count: episode_count.max(1),
            mean_length: row_count as f64 / episode_count.max(1) as f64,
        }
    }

    fn list_remedies(&self, role: FlagRole) -> Vec<Remedy> {
        let FlagContext {
            has_flag_column,
            has_termination_column,
            ..
        } = self.context;
        match role {
            // It would have to be the inverse of the column that is read already.
            FlagRole::Continues if has_termination_column => Vec::new(),
            FlagRole::Continues | FlagRole::Start | FlagRole::Valid => {
                vec![map_column(role.get_name(), &self.header)]
            }
            FlagRole::Terminated if has_termination_column => {
                vec![map_column("done", &self.header)]
            }
            _ => list_named_remedies(&self.header, role, &self.other_headers, has_flag_column),
        }
    }
}

impl Survey for FlagSurvey {
    fn add_cells(&mut self, cells: &[f64], rows: &SurveyedRows<'_>) -> bool {
        let is_discount = Name(&self.header).is_discount();
        self.is_flag = cells
            .iter()
            .all(|&cell| cell == 0.0 || cell == 1.0 || is_discount && (0.0..1.0).contains(&cell));
        for ((&cell, &end), &is_start) in cells.iter().zip(&rows.rows.ends).zip(rows.is_boundary) {
            let is_set = cell != 0.0;
            let previous = self.previous.replace((is_set, end != 0));
            let counts = if is_set {
                &mut self.ones
            } else {
                &mut self.zeros
            };
            self.is_first_set |= is_set && previous.is_none();
            counts.rows += 1;
            counts.terminated += u64::from(end & TERMINATED != 0);
            counts.ended += u64::from(end != 0);
            counts.starts += u64::from(is_start);
            counts.runs += u64::from(previous.is_none_or(|(was_set, _)| was_set != is_set));
            counts.runs_after_end += u64::from(previous == Some((!is_set, true)));
        }
        self.is_flag
    }

    fn check_column(&self, summary: &LogSummary) -> Result<(), Error> {
        if !self.is_flag
            || self.is_redundant(&self.ones, &self.zeros)
            || self.is_redundant(&self.zeros, &self.ones)
        {
            return Ok(());
        }
        let is_named = self.named_role.is_some();
        let has_pattern = self.has_padding_pattern() || self.has_boundary_pattern();
        if !is_named && !has_pattern {
            return Ok(());
        }
        let mut roles = self.list_plausible_roles();
        let mut remedies: Vec<_> = roles
            .iter()
            .flat_map(|&role| self.list_remedies(role))
            .collect();
        // Ignoring a column that is named as an end flag, or whose cells are those of padding, is hardly ever right.
        let has_loose_name = matches!(self.named_role, Some(FlagRole::Start | FlagRole::Valid));
        let may_be_unrelated = !self.has_padding_pattern()
            && (!is_named || has_loose_name && !has_pattern && summary.has_known_episodes);
        remedies.extend(may_be_unrelated.then(|| leave_unread(&self.header)));
        // The opposite reading shows how implausible it is.
        let opposite = if roles.contains(&FlagRole::Continues) {
            FlagRole::Done
        } else {
            FlagRole::Continues
        };
        roles.extend((roles.len() == 1).then_some(opposite));
        let readings = roles
            .into_iter()
            .map(|role| self.describe_reading(role))
            .collect();
        Err(Error::UnreadFlag {
            header: self.header.clone(),
            readings,
            remedies,
        })
    }
}
