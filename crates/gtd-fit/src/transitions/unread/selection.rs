//! Which unread columns are surveyed, and for what.

use gtd_table::Column;

use super::flags::{FlagContext, FlagSurvey};
use super::identifiers::IdentifierSurvey;
use super::names::{FlagRole, Name};
use super::positions::PositionSurvey;
use super::survey::{Survey, UnreadColumn};
use super::weights::{CountSurvey, DiscountSurvey};
use crate::options::Options;
use crate::transitions::mapping::is_declared_absent;
use crate::transitions::schema::Schema;

/// The most columns that are surveyed although their names suggest nothing.
const MAX_UNNAMED_COLUMNS: usize = 64;

#[derive(Default)]
pub struct SelectedSurveys {
    pub columns: Vec<UnreadColumn>,
    pub surveys: Vec<Box<dyn Survey>>,
}

impl SelectedSurveys {
    fn push(&mut self, column: Column, is_label: bool, survey: impl Survey + 'static) {
        self.columns.push(UnreadColumn {
            column,
            is_label,
            is_needed: true.into(),
        });
        self.surveys.push(Box::new(survey));
    }
}

struct Selector<'a> {
    schema: &'a Schema,
    options: &'a Options,
    headers: Vec<(Column, String)>,
    selected: SelectedSurveys,
}

impl Selector<'_> {
    /// Whether the log has no column of this standard name, and the user has not said so.
    fn lacks(&self, name: &str, column: Option<Column>) -> bool {
        column.is_none() && !is_declared_absent(&self.options.columns, name)
    }

    fn select_flags(&mut self) {
        let Self {
            schema, options, ..
        } = *self;
        let ends = &schema.ends;
        let has_positions = schema.has_positions();
        let knows_time_limits = !self.lacks("truncated", ends.truncated.or(ends.done));
        let knows_all_ends =
            schema.is_bandit() || ends.has_termination_column() && knows_time_limits;
        let knows_terminations = ends.has_termination_column() || options.episode_end.is_some();
        let context = FlagContext {
            has_flag_column: ends.has_flag_column(),
            has_termination_column: ends.has_termination_column(),
            may_hide_ends: !(knows_all_ends
                || schema.can_check_order()
                || options.continuing
                || has_positions && knows_terminations),
        };
        let may_be_padded = self.lacks("valid", schema.valid);
        let may_hide_padding =
            may_be_padded && !has_positions && ends.has_flag_column() && !schema.is_bandit();
        let named_headers: Vec<_> = self.list_named_flag_headers();
        let mut headers = self.headers.clone();
        headers.sort_by_key(|(_, header)| Name(header).guess_flag_role().is_none());
        for (column, header) in headers
            .iter()
            .take(named_headers.len() + MAX_UNNAMED_COLUMNS)
        {
            let is_relevant = match Name(header).guess_flag_role() {
                Some(FlagRole::Valid) => may_be_padded,
                Some(_) => !knows_all_ends,
                None => context.may_hide_ends || may_hide_padding,
            };
            if is_relevant {
                let others = named_headers
                    .iter()
                    .filter(|other| *other != header)
                    .cloned()
                    .collect();
                self.selected
                    .push(*column, false, FlagSurvey::new(header, others, context));
            }
        }
    }

    fn list_named_flag_headers(&self) -> Vec<String> {
        let headers = self.headers.iter().map(|(_, header)| header);
        headers
            .filter(|header| Name(header).guess_flag_role().is_some())
            .cloned()
            .collect()
    }

    fn select_weights(&mut self) {
        let is_bandit = self.schema.is_bandit();
        let lacks_count = self.lacks("count", self.schema.count);
        let lacks_discount = !is_declared_absent(&self.options.columns, "continues");
        for (column, header) in &self.headers {
            if is_bandit && lacks_count && Name(header).is_count() {
                self.selected.push(*column, false, CountSurvey::new(header));
            } else if !is_bandit && lacks_discount && Name(header).is_discount() {
                self.selected
                    .push(*column, false, DiscountSurvey::new(header));
            }
        }
    }

    fn select_identifiers(&mut self) {
        let schema = self.schema;
        if !self.lacks(
            "cluster",
            schema.cluster.filter(|_| schema.has_cluster_column),
        ) {
            return;
        }
        let is_order_checked = schema.episode.is_some() || schema.can_check_order();
        for (column, header) in &self.headers {
            if let Some(kind) = Name(header).guess_identifier_kind() {
                let survey =
                    IdentifierSurvey::new(header, kind, schema.is_bandit(), is_order_checked);
                self.selected.push(*column, true, survey);
            }
        }
    }

    fn select_positions(&mut self) {
        let schema = self.schema;
        let has_keys = schema.episode.or(schema.cluster).is_some();
        if schema.is_bandit() || schema.can_check_order() || !self.lacks("step", schema.step) {
            return;
        }
        for (index, (column, header)) in self.headers.iter().enumerate() {
            let is_named = Name(header).is_position();
            if is_named || has_keys && index < MAX_UNNAMED_COLUMNS {
                self.selected
                    .push(*column, false, PositionSurvey::new(header, is_named));
            }
        }
    }
}

/// The surveys of `schema`'s unread columns, in the order in which their errors are reported.
pub fn select_surveys(schema: &Schema, options: &Options) -> SelectedSurveys {
    let get_header = |&column: &Column| (column, schema.get_header(column));
    let mut selector = Selector {
        schema,
        options,
        headers: schema.unexplained_columns.iter().map(get_header).collect(),
        selected: SelectedSurveys::default(),
    };
    selector.select_weights();
    selector.select_flags();
    selector.select_identifiers();
    selector.select_positions();
    selector.selected
}
