//! Renaming a log's columns to the standard names.

use std::collections::HashSet;

use gtd_table::{Header, normalise};

use crate::error::Error;

pub const SCALAR_NAMES: [&str; 20] = [
    "state",
    "next_state",
    "action",
    "target_action",
    "reward",
    "terminated",
    "truncated",
    "done",
    "continues",
    "episode_start",
    "valid",
    "cluster",
    "count",
    "episode",
    "step",
    "rho",
    "behaviour_prob",
    "target_prob",
    "behaviour_log_prob",
    "target_log_prob",
];

const VECTOR_NAMES: [&str; 7] = [
    "phi",
    "next_phi",
    "target_phi",
    "next_target_phi",
    "action",
    "target_action",
    "target_probs",
];

/// The part of a column's name after its vector's name: `x` of `phi_x`, and `3` of `phi3` as people type it.
pub fn find_element_key<'a>(name: &'a str, vector_name: &str) -> Option<&'a str> {
    let rest = name.strip_prefix(vector_name)?;
    rest.strip_prefix('_').or_else(|| {
        rest.bytes()
            .all(|byte| byte.is_ascii_digit())
            .then_some(rest)
    })
}

fn is_vector_element(name: &str) -> bool {
    VECTOR_NAMES
        .iter()
        .any(|vector_name| find_element_key(name, vector_name).is_some())
}

fn normalise_standard_name(name: &str) -> String {
    normalise(name.trim_end_matches('*')).replace("behavior", "behaviour")
}

/// Whether `mappings` say that the log has no column of the standard name `name`.
pub fn is_declared_absent(mappings: &[(String, String)], name: &str) -> bool {
    mappings.iter().any(|(standard_name, header)| {
        header.is_empty() && normalise_standard_name(standard_name) == name
    })
}

/// `header` with `mappings` applied. A column whose name goes to another column is left with an empty name.
pub fn apply_mappings(header: &Header, mappings: &[(String, String)]) -> Result<Header, Error> {
    // Of two prefixes that match a column, the longer wins.
    let mut mappings: Vec<_> = mappings.iter().collect();
    mappings.sort_by_key(|(_, pattern)| (pattern.len(), normalise(pattern)));
    let is_repeated = |[first, second]: &&[&(String, String); 2]| {
        !first.1.is_empty() && normalise(&first.1) == normalise(&second.1)
    };
    if let Some([(_, header), _]) = mappings.array_windows().find(is_repeated) {
        return Err(Error::MappedTwice {
            header: header.clone(),
        });
    }
    let (mut new_names, mut unread_names) = (vec![None; header.columns().count()], Vec::new());
    for (standard_name, pattern) in mappings {
        let name = normalise_standard_name(standard_name);
        // `phi=obs` maps every element of the list column `obs`.
        let is_list = VECTOR_NAMES.contains(&name.as_str()) && header.find(pattern)?.is_none();
        let is_prefix = pattern.ends_with('*') || is_list;
        // Any column of the log can be left unread.
        let is_own_column = pattern.is_empty()
            && header
                .columns()
                .any(|(_, own)| normalise_standard_name(own) == name);
        if !is_own_column
            && !is_vector_element(&name)
            && (is_prefix || !SCALAR_NAMES.contains(&name.as_str()))
        {
            let known_names = [
                "phi_*",
                "next_phi_*",
                "target_phi_*",
                "next_target_phi_*",
                "action_*",
                "target_action_*",
                "target_probs_*",
            ]
            .into_iter()
            .chain(SCALAR_NAMES);
            return Err(Error::UnknownColumnName {
                name: standard_name.clone(),
                known_names: known_names.collect(),
            });
        }
        if pattern.is_empty() {
            unread_names.push(name);
        } else if is_prefix {
            let (prefix, is_whole_word) = (
                normalise(pattern.trim_end_matches('*')),
                is_list || pattern.ends_with("_*"),
            );
            let find_key = |own_name| match is_whole_word {
                true => find_element_key(own_name, &prefix),
                false => str::strip_prefix(own_name, &prefix),
            };
            let matches: Vec<_> = header
                .columns()
                .filter_map(|(column, own)| Some((column, find_key(own)?)))
                .collect();
            if matches.is_empty() {
                return Err(Error::UnmatchedPattern {
                    pattern: pattern.clone(),
                });
            }
            matches.into_iter().for_each(|(column, key)| {
                new_names[column.0] = Some(normalise(&format!("{name}_{key}")))
            });
        } else if pattern.contains('*') && header.find(pattern)?.is_none() {
            return Err(Error::UnmatchedPattern {
                pattern: pattern.clone(),
            });
        } else {
            new_names[header.require(pattern)?.0] = Some(name);
        }
    }
    let assigned_names: HashSet<_> = new_names.iter().flatten().cloned().collect();
    let is_unread = |name: &str| {
        let is_element_of = |unread: &str| {
            VECTOR_NAMES.contains(&unread) && find_element_key(name, unread).is_some()
        };
        assigned_names.contains(name)
            || unread_names
                .iter()
                .any(|unread| name == unread || is_element_of(unread))
    };
    let keep_name =
        |name: &str| Some(name.replace("behavior", "behaviour")).filter(|name| !is_unread(name));
    let names = header
        .columns()
        .zip(new_names)
        .map(|((_, own_name), name)| name.or_else(|| keep_name(own_name)));
    Ok(Header::new(names.map(Option::unwrap_or_default).collect()))
}

/// Puts a vector's elements in the order of their keys if those are all numbers, so that `phi_10` follows `phi_9`.
pub fn sort_elements<T>(elements: &mut [(&str, T)]) {
    if elements.iter().all(|(key, _)| key.parse::<u64>().is_ok()) {
        elements.sort_by_key(|(key, _)| key.parse::<u64>().ok());
    }
}
