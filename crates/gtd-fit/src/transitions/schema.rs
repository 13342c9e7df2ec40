//! Which column of a log has which role.

use std::collections::HashMap;

use gtd_core::Rule;
use gtd_table::{Column, Header, normalise};

use super::action_columns::{ActionColumns, ActionSource};
use super::ends::EndColumns;
use super::mapping::{
    SCALAR_NAMES, apply_mappings, find_element_key, is_declared_absent, sort_elements,
};
use super::rows::TRUNCATED;
use super::unread::{Name, list_done_remedies};
use crate::error::Error;
use crate::limits::MAX_FEATURES;
use crate::options::{Candidate, EstimatorChoice, Options, Ratios};

/// What the values are a function of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateKind {
    /// Nothing: every row has the same label.
    Constant,
    Labels,
    Features,
}

/// The columns of a vector in a row's state, and in its next state if the log has those.
pub struct VectorColumns {
    pub current: Vec<Column>,
    pub next: Vec<Column>,
}

#[derive(Clone, Copy)]
pub struct ProbabilityColumn {
    pub column: Column,
    pub is_logarithm: bool,
}

/// Where one target policy's ratios come from.
#[derive(Clone, Copy)]
pub enum RatioColumns {
    One,
    /// The ratio, and the target's probability if the log has that too.
    Rho(Column, Option<ProbabilityColumn>),
    Probability(ProbabilityColumn),
    /// A policy table or the target's actions, which give its probability once labels are numbered.
    Derived,
}

pub struct Schema {
    /// As the source has it.
    pub header: Header,
    pub gamma: f64,
    pub kind: StateKind,
    pub reward: Column,
    pub ends: EndColumns,
    /// How a row ends if only its `done` is set.
    pub done_flag: u8,
    pub episode: Option<Column>,
    pub step: Option<Column>,
    pub episode_start: Option<Column>,
    pub valid: Option<Column>,
    pub count: Option<Column>,
    /// At γ = 0 it may be the `episode` column, which then has no other meaning.
    pub cluster: Option<Column>,
    pub has_cluster_column: bool,
    /// Beside features, labels only check the order of rows and the coverage of actions.
    pub state: Option<Column>,
    pub next_state: Option<Column>,
    pub action: Option<Column>,
    pub action_columns: ActionColumns,
    pub has_target_action_column: bool,
    /// Whether labels are part of the state beside numeric columns, as they are under the Markov assumption.
    pub has_label_links: bool,
    /// `phi`, and then `target_phi` if the log has it.
    pub vectors: Vec<VectorColumns>,
    pub feature_names: Vec<String>,
    pub behaviour: Option<ProbabilityColumn>,
    /// One for each target policy, or none if the log has no ratios.
    pub ratios: Vec<RatioColumns>,
    /// Whether some candidate is a table, so that every row needs its state and action.
    pub has_table: bool,
    /// Whether an online rule needs each row's behaviour probability.
    pub keeps_probabilities: bool,
    pub ignored_columns: Vec<String>,
    /// Those of them that have no standard name, and that the user has not left unread on purpose.
    pub unexplained_columns: Vec<Column>,
}

/// The elements of one vector.
fn list_elements<'a>(
    header: &'a Header,
    vector_name: &str,
) -> Result<Vec<(&'a str, Column)>, Error> {
    let find_element = |(column, name)| Some((find_element_key(name, vector_name)?, column));
    let mut elements: Vec<_> = header.columns().filter_map(find_element).collect();
    sort_elements(&mut elements);
    if elements.len() > MAX_FEATURES {
        return Err(Error::TooLarge {
            name: "features",
            maximum: MAX_FEATURES,
        });
    }
    let mut keys: Vec<_> = elements.iter().map(|element| element.0).collect();
    keys.sort_unstable();
    match keys.array_windows().find(|[first, second]| first == second) {
        Some([key, _]) => Err(gtd_table::Error::DuplicateColumn {
            name: format!("{vector_name}_{key}"),
        }
        .into()),
        None => Ok(elements),
    }
}

/// The columns of `vector_name` in the order of `phi`'s elements, or none if the log lacks that vector.
fn pair_elements(
    header: &Header,
    phi: &[(&str, Column)],
    vector_name: &str,
) -> Result<Vec<Column>, Error> {
    let elements = list_elements(header, vector_name)?;
    let make_error = |present, absent, key| Error::UnpairedColumn {
        present: normalise(&format!("{present}_{key}")),
        absent: normalise(&format!("{absent}_{key}")),
    };
    let phi_columns: HashMap<_, _> = phi.iter().copied().collect();
    if let Some((key, _)) = elements
        .iter()
        .find(|(key, _)| !phi_columns.contains_key(key))
    {
        return Err(make_error(vector_name, "phi", key));
    }
    let columns: HashMap<_, _> = elements.iter().copied().collect();
    let keys = phi
        .iter()
        .map(|element| &element.0)
        .filter(|_| !columns.is_empty());
    keys.map(|key| {
        columns
            .get(key)
            .copied()
            .ok_or_else(|| make_error("phi", vector_name, key))
    })
    .collect()
}

fn find_vectors(header: &Header, gamma: f64) -> Result<(Vec<VectorColumns>, Vec<String>), Error> {
    let mut phi = list_elements(header, "phi")?;
    // Beside labels, a lone `phi` is more likely an angle than the whole state.
    if matches!(phi[..], [("", _)])
        && header.find("state")?.is_some()
        && header.find("next_phi")?.is_none()
    {
        phi.clear();
    }
    let mut vectors = Vec::new();
    for (name, next_name) in [("phi", "next_phi"), ("target_phi", "next_target_phi")] {
        let current = if name == "phi" {
            phi.iter().map(|element| element.1).collect()
        } else {
            pair_elements(header, &phi, name)?
        };
        let next = pair_elements(header, &phi, next_name)?;
        if current.is_empty() && !next.is_empty() {
            return Err(Error::UnpairedColumn {
                present: format!("{next_name}_*"),
                absent: format!("{name}_*"),
            });
        }
        let mut suspects = phi
            .iter()
            .filter(|(key, _)| key.split('_').any(|word| word == "next"));
        if let Some((key, _)) = suspects.next().filter(|_| name == "phi" && next.is_empty()) {
            return Err(Error::MisnamedNextFeature {
                header: format!("phi_{key}"),
            });
        }
        if !current.is_empty() {
            vectors.push(VectorColumns {
                current,
                next: if gamma > 0.0 { next } else { Vec::new() },
            });
        }
    }
    Ok((
        vectors,
        phi.iter()
            .map(|(key, _)| normalise(&format!("phi_{key}")))
            .collect(),
    ))
}

fn find_probability(header: &Header, policy: &str) -> Result<Option<ProbabilityColumn>, Error> {
    let plain = header.find(&format!("{policy}_prob"))?;
    let column = plain.or(header.find(&format!("{policy}_log_prob"))?);
    Ok(column.map(|column| ProbabilityColumn {
        column,
        is_logarithm: plain.is_none(),
    }))
}

fn find_ratios(
    header: &Header,
    mapped: &Header,
    options: &Options,
    has_action_features: bool,
    actions: &ActionColumns,
) -> Result<Vec<RatioColumns>, Error> {
    let has_behaviour = find_probability(mapped, "behaviour")?.is_some();
    let find_candidate = |candidate: &Candidate| match candidate {
        Candidate::Table { .. } | Candidate::ActionColumn(_) | Candidate::Function { .. } => {
            Ok(RatioColumns::Derived)
        }
        Candidate::Column(name) => {
            let is_logarithm = format!("_{}", normalise(name)).contains("_log_prob");
            Ok(RatioColumns::Probability(ProbabilityColumn {
                column: header.require(name)?,
                is_logarithm,
            }))
        }
    };
    match &options.ratios {
        // A deterministic policy has no density.
        _ if !actions.continuous.is_empty() => Ok(Vec::new()),
        Ratios::OnPolicy => Ok(vec![RatioColumns::One]),
        Ratios::Columns => match (
            mapped.find("rho")?,
            find_probability(mapped, "target")?.filter(|_| has_behaviour),
        ) {
            (Some(rho), target) => Ok(vec![RatioColumns::Rho(rho, target)]),
            (None, Some(target)) => Ok(vec![RatioColumns::Probability(target)]),
            (None, None) if actions.has_source() && has_behaviour => {
                Ok(vec![RatioColumns::Derived])
            }
            (None, None) if has_action_features || actions.has_source() => Ok(Vec::new()),
            (None, None) => Err(Error::MissingRatios),
        },
        Ratios::Candidates(candidates) if has_behaviour => {
            candidates.iter().map(find_candidate).collect()
        }
        Ratios::Candidates(candidates)
            if candidates
                .iter()
                .any(|candidate| matches!(candidate, Candidate::Column(_))) =>
        {
            Err(Error::MissingBehaviourProbabilities {
                purpose: "a candidate that is given as a column",
            })
        }
        Ratios::Candidates(_) => Ok(Vec::new()),
    }
}

impl Schema {
    pub fn new(header: &Header, options: &Options) -> Result<Self, Error> {
        let mapped = apply_mappings(header, &options.columns)?;
        let require = |name: &str| {
            let make_error = || gtd_table::Error::MissingColumn {
                name: name.into(),
                header_names: header.get_original_names().into(),
            };
            mapped.find(name)?.ok_or_else(make_error)
        };
        let (reward, gamma) = (require("reward")?, options.gamma);
        let (mut vectors, mut feature_names) = find_vectors(&mapped, gamma)?;
        let has_probabilities = find_probability(&mapped, "behaviour")?
            .and(find_probability(&mapped, "target")?)
            .is_some();
        let has_ratio_columns = has_probabilities || mapped.find("rho")?.is_some();
        let action_columns = ActionColumns::find(
            header,
            &mapped,
            options,
            has_ratio_columns || vectors.len() > 1,
        )?;
        let ratios = find_ratios(header, &mapped, options, vectors.len() > 1, &action_columns)?;
        if action_columns.has_discrete_source() {
            require("action")?;
        }
        let has_table = options
            .get_candidates()
            .iter()
            .any(|candidate| matches!(candidate, Candidate::Table { .. }));
        if has_table {
            require("state").and(require("action"))?;
        }
        if has_table && ratios.is_empty() {
            // Action values are solved for on the labels.
            (vectors, feature_names) = Default::default();
        }
        let (state, next_state) = (mapped.find("state")?, mapped.find("next_state")?);
        let kind = match (vectors.is_empty(), state, next_state) {
            (false, ..) => StateKind::Features,
            (true, Some(_), _) => StateKind::Labels,
            (true, None, None) => StateKind::Constant,
            (true, None, Some(_)) => {
                return Err(Error::UnpairedColumn {
                    present: "next_state".into(),
                    absent: "state".into(),
                });
            }
        };
        let keeps_probabilities = options
            .online
            .as_ref()
            .is_some_and(|online| online.algorithm.needs_probabilities());
        let behaviour = find_probability(&mapped, "behaviour")?;
        let behaviour = behaviour.filter(|_| {
            keeps_probabilities
                || !matches!(ratios[..], [RatioColumns::One])
                    && action_columns.continuous.is_empty()
        });
        let action = mapped
            .find("action")?
            .filter(|_| has_table || behaviour.is_some() || action_columns.has_discrete_source());
        let next_state = next_state.filter(|_| gamma > 0.0 && state.is_some());
        let has_label_links = options.markov && vectors.len() == 1 && state.is_some();
        let checks_actions = action.is_some() && (has_table || behaviour.is_some());
        let mut schema = Self {
            header: header.clone(),
            gamma,
            kind,
            reward,
            ends: EndColumns::find(&mapped)?,
            done_flag: TRUNCATED,
            episode: mapped.find("episode")?,
            step: mapped.find("step")?,
            episode_start: mapped.find("episode_start")?,
            valid: mapped.find("valid")?,
            count: mapped.find("count")?,
            cluster: mapped.find("cluster")?,
            has_cluster_column: mapped.find("cluster")?.is_some(),
            state: state.filter(|_| {
                kind == StateKind::Labels
                    || has_label_links
                    || next_state.is_some()
                    || checks_actions
            }),
            next_state,
            action,
            action_columns,
            has_target_action_column: mapped.find("target_action")?.is_some(),
            has_label_links,
            vectors,
            feature_names,
            behaviour,
            ratios,
            has_table,
            keeps_probabilities,
            ignored_columns: Vec::new(),
            unexplained_columns: Vec::new(),
        };
        if schema.is_bandit() {
            schema.reduce_episodes_to_clusters();
        }
        schema.check_options(options)?;
        schema.list_unread_columns(&mapped, options)?;
        schema.resolve_done_flag(options)?;
        Ok(schema)
    }

    /// At γ = 0 episodes only say which rows depend on each other, and one description of that is enough.
    fn reduce_episodes_to_clusters(&mut self) {
        self.cluster = self.cluster.or(self.episode.take());
        if self.cluster.or(self.count).is_some() {
            self.ends = EndColumns::default();
            self.step = None;
            self.episode_start = None;
        }
    }

    fn check_options(&self, options: &Options) -> Result<(), Error> {
        let lacks_ratios = self.ratios.is_empty();
        if lacks_ratios && options.estimator == EstimatorChoice::DoublyRobust {
            return Err(Error::MissingBehaviourProbabilities {
                purpose: "the doubly robust estimator",
            });
        }
        if options.online.is_some()
            && (lacks_ratios && self.vectors.len() < 2
                || self.keeps_probabilities && self.behaviour.is_none())
        {
            return Err(Error::MissingBehaviourProbabilities {
                purpose: "this online learner",
            });
        }
        if self.vectors.len() > 1 && options.get_candidates().len() > 1 {
            return Err(Error::ConflictingOptions {
                first: "the `target_phi_*` columns",
                second: "several candidate policies",
            });
        }
        if lacks_ratios && self.kind == StateKind::Constant {
            return Err(Error::MissingBehaviourProbabilities {
                purpose: "a log without `state` or `phi_*` columns",
            });
        }
        let has_function = self
            .action_columns
            .sources
            .iter()
            .any(|source| matches!(source, Some(ActionSource::Function)));
        if (has_function || !self.action_columns.continuous.is_empty()) && self.vectors.len() != 1 {
            return Err(Error::FunctionWithoutFeatures);
        }
        if self.count.is_some() && (!self.is_bandit() || options.online.is_some()) {
            return Err(Error::UnusableCount);
        }
        if options.basis.is_some() && self.kind != StateKind::Features {
            return Err(Error::BasisWithoutFeatures);
        }
        Ok(())
    }

    fn list_unread_columns(&mut self, mapped: &Header, options: &Options) -> Result<(), Error> {
        let read_columns = self.list_read_columns();
        let is_index = |name: &str| {
            name.is_empty() || name.starts_with("unnamed:") || name.starts_with("index_level_")
        };
        let has_episode_labels =
            self.episode.is_some() || self.is_bandit() && self.cluster.is_some();
        let lacks_episodes =
            !has_episode_labels && !is_declared_absent(&options.columns, "episode");
        for ((column, own_name), (_, name)) in self.header.columns().zip(mapped.columns()) {
            if read_columns.binary_search(&column).is_ok() || is_index(own_name) {
                continue;
            }
            if lacks_episodes && Name(name).is_episode_synonym() {
                return Err(Error::UnmappedEpisode {
                    header: own_name.into(),
                });
            }
            self.ignored_columns.push(own_name.into());
            let is_standard = SCALAR_NAMES.contains(&name)
                || name.starts_with("target_")
                || name.starts_with("next_");
            self.unexplained_columns
                .extend((!name.is_empty() && !is_standard).then_some(column));
        }
        Ok(())
    }

    /// The unexplained columns' headers.
    pub fn list_unexplained_headers(&self) -> Vec<String> {
        self.unexplained_columns
            .iter()
            .map(|&column| self.get_header(column))
            .collect()
    }

    pub fn get_header(&self, column: Column) -> String {
        normalise(&self.header.get_original_names()[column.0])
    }

    /// Finds what `done` means, or refuses the log if nothing says.
    fn resolve_done_flag(&mut self, options: &Options) -> Result<(), Error> {
        if self.is_bandit() {
            return Ok(());
        }
        if let Some(done) = self.ends.done {
            let make_error = || {
                let header = self.get_header(done);
                Error::AmbiguousDone {
                    remedies: list_done_remedies(&header, &self.list_unexplained_headers()),
                    header,
                }
            };
            self.done_flag = self
                .ends
                .get_done_flag(options.episode_end)
                .ok_or_else(make_error)?;
        }
        Ok(())
    }

    /// In ascending order.
    pub fn list_read_columns(&self) -> Vec<Column> {
        let scalars = [
            Some(self.reward),
            self.episode,
            self.step,
            self.state,
            self.next_state,
            self.action,
            self.episode_start,
            self.valid,
            self.count,
            self.cluster,
        ];
        let ratios = self.ratios.iter().flat_map(|ratio| match *ratio {
            RatioColumns::Rho(rho, target) => [Some(rho), target.map(|target| target.column)],
            RatioColumns::Probability(target) => [Some(target.column), None],
            RatioColumns::One | RatioColumns::Derived => [None; 2],
        });
        let vectors = self
            .vectors
            .iter()
            .flat_map(|vector| vector.current.iter().chain(&vector.next).copied());
        let scalars = scalars
            .into_iter()
            .chain(ratios)
            .chain([self.behaviour.map(|behaviour| behaviour.column)]);
        let mut columns: Vec<_> = scalars
            .flatten()
            .chain(vectors)
            .chain(self.ends.list_columns())
            .chain(self.action_columns.list_columns())
            .collect();
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    pub fn is_bandit(&self) -> bool {
        self.gamma == 0.0
    }

    /// Whether a column other than the end flags says where episodes start.
    pub fn has_positions(&self) -> bool {
        self.episode.or(self.step).or(self.episode_start).is_some()
    }

    /// Whether any column marks episodes.
    pub fn has_episode_marks(&self) -> bool {
        self.has_positions() || self.ends.has_flag_column()
    }

    /// Whether the rows get episode keys from other columns than `episode`.
    pub fn derives_episodes(&self) -> bool {
        let is_padded = self.valid.is_some() && self.step.is_none();
        let has_groups = !self.is_bandit() && (self.cluster.is_some() || is_padded);
        self.episode.is_none() && (self.episode_start.is_some() || has_groups)
    }

    /// Whether a row's next state can be compared with the following row's state.
    pub fn can_check_order(&self) -> bool {
        self.next_state.is_some() || self.vectors.iter().any(|vector| !vector.next.is_empty())
    }
}
