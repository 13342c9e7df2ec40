//! The columns that say what each target policy would do in a row's state.

use gtd_table::{Column, Header, normalise};

use super::mapping::{find_element_key, sort_elements};
use crate::error::Error;
use crate::options::{Candidate, Options, Ratios};

/// Where one target policy's actions come from.
#[derive(Clone)]
pub enum ActionSource {
    /// A deterministic policy's discrete action.
    Label(Column),
    /// Its probability of each action from 0.
    Probabilities(Vec<Column>),
    /// A deterministic policy's continuous action, in the order of the logged one's columns.
    Continuous(Vec<Column>),
    Function,
}

#[derive(Default)]
pub struct ActionColumns {
    /// The logged action's columns, if it is continuous.
    pub continuous: Vec<Column>,
    /// For each target policy. `None` for one of which only ratios or a table are given.
    pub sources: Vec<Option<ActionSource>>,
}

/// The keys and the columns of the vector `name`.
fn list_elements<'a>(header: &'a Header, name: &str) -> Vec<(&'a str, Column)> {
    let elements = header
        .columns()
        .filter_map(|(column, own_name)| Some((find_element_key(own_name, name)?, column)));
    let mut elements: Vec<_> = elements.filter(|(key, _)| !key.is_empty()).collect();
    sort_elements(&mut elements);
    elements
}

fn is_number(key: &str) -> bool {
    key.bytes().all(|byte| byte.is_ascii_digit())
}

/// The columns `target_probs_0`, `target_probs_1` and so on, if there are any.
fn find_probabilities(header: &Header) -> Result<Option<ActionSource>, Error> {
    let elements = list_elements(header, "target_probs");
    let find_column = |action: usize| {
        let element = elements.iter().find(|(key, _)| key.parse() == Ok(action));
        element
            .map(|&(_, column)| column)
            .ok_or_else(|| Error::UnpairedColumn {
                present: format!("target_probs_{}", elements[elements.len() - 1].0),
                absent: format!("target_probs_{action}"),
            })
    };
    let list_columns = || {
        (0..elements.len().max(2))
            .map(find_column)
            .collect::<Result<_, _>>()
            .map(ActionSource::Probabilities)
    };
    (!elements.is_empty()).then(list_columns).transpose()
}

impl ActionColumns {
    /// The continuous action whose columns are `elements`, which must pair with the logged action's.
    fn pair_continuous(
        &mut self,
        mapped: &Header,
        name: &str,
        mut elements: Vec<(&str, Column)>,
    ) -> Result<ActionSource, Error> {
        let logged = list_elements(mapped, "action");
        let find_logged = |key: &str| {
            logged
                .iter()
                .find(|(own, _)| *own == key)
                .map(|&(_, column)| column)
        };
        let make_error = |present, absent, key| Error::UnpairedColumn {
            present: format!("{present}_{key}"),
            absent: format!("{absent}_{key}"),
        };
        if let Some((key, _)) = elements.iter().find(|(key, _)| find_logged(key).is_none()) {
            return Err(make_error(name, "action", *key));
        }
        // Other `action_*` columns, such as `action_logp`, are no part of the action.
        let is_part =
            |&&(key, column): &&(&str, Column)| is_number(key) || self.continuous.contains(&column);
        if let Some((key, _)) = logged
            .iter()
            .filter(is_part)
            .find(|(key, _)| elements.iter().all(|(own, _)| own != key))
        {
            return Err(make_error("action", name, *key));
        }
        elements.sort_by_key(|(key, _)| find_logged(key));
        let logged_columns: Vec<_> = elements
            .iter()
            .filter_map(|(key, _)| find_logged(key))
            .collect();
        if !self.continuous.is_empty() && self.continuous != logged_columns {
            return Err(Error::MixedActions);
        }
        self.continuous = logged_columns;
        Ok(ActionSource::Continuous(
            elements.into_iter().map(|(_, column)| column).collect(),
        ))
    }

    /// The source whose column or columns are called `name` in `header`, if there is one.
    fn find_source(
        &mut self,
        header: &Header,
        mapped: &Header,
        name: &str,
    ) -> Result<Option<ActionSource>, Error> {
        let name = normalise(name.trim_end_matches('*'));
        let elements = list_elements(header, &name);
        let has_label = mapped.find("action")?.is_some();
        match (header.find(&name)?, &list_elements(mapped, "action")[..]) {
            (Some(column), &[(key, _)]) if !has_label => self
                .pair_continuous(mapped, &name, vec![(key, column)])
                .map(Some),
            (Some(column), _) => Ok(Some(ActionSource::Label(column))),
            (None, _) if elements.is_empty() => Ok(None),
            (None, _) => self.pair_continuous(mapped, &name, elements).map(Some),
        }
    }

    fn find_candidate(
        &mut self,
        header: &Header,
        mapped: &Header,
        candidate: &Candidate,
    ) -> Result<Option<ActionSource>, Error> {
        match candidate {
            Candidate::ActionColumn(name) => match self.find_source(header, mapped, name)? {
                None => Ok(Some(ActionSource::Label(header.require(name)?))),
                source => Ok(source),
            },
            Candidate::Function { .. } => Ok(Some(ActionSource::Function)),
            Candidate::Column(_) | Candidate::Table { .. } => Ok(None),
        }
    }

    /// `header` is the source's own, and `mapped` has the standard names. `has_ratio_columns` says whether the log
    /// gives the target's ratios too.
    pub fn find(
        header: &Header,
        mapped: &Header,
        options: &Options,
        has_ratio_columns: bool,
    ) -> Result<Self, Error> {
        let mut columns = Self::default();
        let is_useful = !has_ratio_columns || options.markov || options.gamma == 0.0;
        let is_labelled = mapped.find("action")?.is_some();
        match &options.ratios {
            Ratios::Candidates(candidates) => {
                let sources = candidates
                    .iter()
                    .map(|candidate| columns.find_candidate(header, mapped, candidate));
                columns.sources = sources.collect::<Result<_, _>>()?;
            }
            // Ratios describe a target that draws its continuous actions, which one action in each row does not.
            Ratios::Columns if is_useful && (is_labelled || !has_ratio_columns) => {
                let source = match find_probabilities(mapped)? {
                    None => columns.find_source(mapped, mapped, "target_action")?,
                    probabilities => probabilities,
                };
                columns.sources = vec![source];
            }
            Ratios::Columns | Ratios::OnPolicy => {}
        }
        let has_function = columns
            .sources
            .iter()
            .flatten()
            .any(|source| matches!(source, ActionSource::Function));
        if has_function && !is_labelled && columns.continuous.is_empty() {
            let logged = list_elements(mapped, "action")
                .into_iter()
                .filter(|(key, _)| is_number(key));
            columns.continuous = logged.map(|(_, column)| column).collect();
        }
        let is_continuous = |source: &Option<ActionSource>| {
            matches!(
                source,
                Some(ActionSource::Continuous(_) | ActionSource::Function)
            )
        };
        if !columns.continuous.is_empty() && !columns.sources.iter().all(is_continuous) {
            return Err(Error::MixedActions);
        }
        Ok(columns)
    }

    pub fn has_source(&self) -> bool {
        self.sources.iter().any(Option::is_some)
    }

    pub fn has_discrete_source(&self) -> bool {
        self.has_source() && self.continuous.is_empty()
    }

    pub fn list_columns(&self) -> Vec<Column> {
        let mut columns = self.continuous.clone();
        for source in self.sources.iter().flatten() {
            match source {
                ActionSource::Label(column) => columns.push(*column),
                ActionSource::Probabilities(own) | ActionSource::Continuous(own) => {
                    columns.extend(own)
                }
                ActionSource::Function => {}
            }
        }
        columns
    }
}
