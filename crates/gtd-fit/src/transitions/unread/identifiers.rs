//! Unread columns that seem to label users or episodes.

use rustc_hash::FxHashSet;

use super::names::IdentifierKind;
use super::survey::{LogSummary, Survey, SurveyedRows, leave_unread, map_column};
use crate::error::{Error, ProbableMeaning};
use crate::thresholds::MIN_UNITS;

/// The survey stops at this many distinct labels, and takes the rows so far as typical.
const MAX_LABELS: usize = 1 << 19;

/// Where it has stopped, labels repeat only if they are this far short of the units.
const EXTRAPOLATION_TOLERANCE: f64 = 0.02;

pub struct IdentifierSurvey {
    header: String,
    kind: IdentifierKind,
    is_bandit: bool,
    /// Whether other columns would show that neighbouring rows are of different episodes.
    is_order_checked: bool,
    labels: FxHashSet<u64>,
    previous_label: u64,
    row_count: u64,
    changes_within_episode: bool,
}

impl IdentifierSurvey {
    pub fn new(
        header: &str,
        kind: IdentifierKind,
        is_bandit: bool,
        is_order_checked: bool,
    ) -> Self {
        Self {
            header: header.into(),
            kind,
            is_bandit,
            is_order_checked,
            labels: FxHashSet::default(),
            previous_label: u64::MAX,
            row_count: 0,
            changes_within_episode: false,
        }
    }

    /// Whether the labels are fewer than `count`, which is of the whole log.
    fn has_fewer_labels_than(&self, count: u64, summary: &LogSummary) -> bool {
        let surveyed_share = self.row_count as f64 / summary.row_count as f64;
        let tolerance = if surveyed_share < 1.0 {
            EXTRAPOLATION_TOLERANCE
        } else {
            0.0
        };
        (self.labels.len() as f64) < (1.0 - tolerance) * surveyed_share * count as f64
    }
}

impl Survey for IdentifierSurvey {
    fn add_cells(&mut self, cells: &[f64], rows: &SurveyedRows<'_>) -> bool {
        for (cell, &is_boundary) in cells.iter().zip(rows.is_boundary) {
            let label = cell.to_bits();
            self.row_count += 1;
            if std::mem::replace(&mut self.previous_label, label) != label {
                self.changes_within_episode |= !is_boundary && !self.is_bandit;
                self.labels.insert(label);
            }
            if self.labels.len() == MAX_LABELS {
                return false;
            }
        }
        true
    }

    fn check_column(&self, summary: &LogSummary) -> Result<(), Error> {
        let label_count = self.labels.len() as u64;
        // A few values of an unknown kind are more likely an experiment's settings than its subjects.
        let is_setting = self.kind == IdentifierKind::Other
            && label_count < MIN_UNITS
            && summary.has_known_episodes
            && !self.changes_within_episode;
        if label_count < 2 || is_setting || !self.has_fewer_labels_than(summary.row_count, summary)
        {
            return Ok(());
        }
        // Episodes that are numbered within each user have been merged across users.
        let spans_labels = !self.is_bandit && label_count > summary.unit_count;
        let (meaning, role) = match self.changes_within_episode {
            true if self.is_order_checked => return Ok(()),
            true if self.kind != IdentifierKind::Episode && summary.has_known_episodes => {
                (ProbableMeaning::Cluster { label_count }, "cluster")
            }
            true => (
                ProbableMeaning::Episode {
                    label_count,
                    row_count: self.row_count,
                },
                "episode",
            ),
            false if spans_labels || self.has_fewer_labels_than(summary.unit_count, summary) => {
                (ProbableMeaning::Cluster { label_count }, "cluster")
            }
            false => return Ok(()),
        };
        let mut remedies = vec![map_column(role, &self.header)];
        remedies.extend(
            summary
                .has_known_episodes
                .then(|| leave_unread(&self.header)),
        );
        Err(Error::UnreadColumn {
            header: self.header.clone(),
            meaning,
            remedies,
        })
    }
}
