//! What a source must know of the options before it lays out its columns.

use gtd_table::normalise;

use crate::options::{Candidate, Options};

/// The roles whose column holds one label in each row, even if that label is a list.
const LABEL_ROLES: [&str; 4] = ["state", "next_state", "episode", "cluster"];

/// The roles of optional columns whose absence changes the result, other than labels and end flags.
const OTHER_OPTIONAL_ROLES: [&str; 6] = [
    "step",
    "episode_start",
    "valid",
    "continues",
    "discount",
    "count",
];

/// The headers that the options give a role, in [normalised](normalise) form.
#[derive(Clone, Debug)]
pub struct ColumnRoles {
    label_headers: Vec<String>,
    other_headers: Vec<String>,
    reward_header: Option<String>,
}

/// The header of the column that has `role`, unless the options leave it unread or map it to another role.
fn find_header(role: &str, options: &Options) -> Option<String> {
    let mut mappings = options.columns.iter();
    if let Some((_, header)) = mappings.clone().find(|(name, _)| normalise(name) == role) {
        return (!header.is_empty()).then(|| normalise(header));
    }
    // `phi=state`, `phi_*=state_*` and `phi_0=state_0` all make the list `state` a vector.
    let is_remapped = mappings.any(|(_, header)| {
        let is_suffix = |c: char| c.is_ascii_digit() || c == '_' || c == '*';
        normalise(header).trim_end_matches(is_suffix) == role
    });
    (!is_remapped).then(|| role.to_owned())
}

impl ColumnRoles {
    /// The roles under the column mappings and the candidates of `options`.
    pub fn new(options: &Options) -> Self {
        // A list of actions is a vector, except where a policy table looks it up.
        let is_table = |candidate: &Candidate| matches!(candidate, Candidate::Table { .. });
        let has_table = options.get_candidates().iter().any(is_table);
        let label_roles = LABEL_ROLES.into_iter().chain(has_table.then_some("action"));
        let find = |role| find_header(role, options);
        Self {
            label_headers: label_roles.filter_map(find).collect(),
            other_headers: OTHER_OPTIONAL_ROLES.into_iter().filter_map(find).collect(),
            reward_header: find("reward"),
        }
    }

    /// Whether the column `name` holds labels, so that a list in it is one label and not a vector.
    pub fn is_label(&self, name: &str) -> bool {
        self.label_headers.contains(&normalise(name))
    }

    /// Whether dropping the column `name` would change the result without causing an error.
    #[cfg_attr(not(any(feature = "arrow", feature = "json-lines")), expect(dead_code))]
    pub(super) fn is_significant(&self, name: &str) -> bool {
        self.is_label(name) || self.other_headers.contains(&normalise(name))
    }

    pub(super) fn reward_header(&self) -> Option<&str> {
        self.reward_header.as_deref()
    }
}
