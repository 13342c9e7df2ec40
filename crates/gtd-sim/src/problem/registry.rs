//! The names of the built-in problems, and their parameters.

use super::builtin::{
    baird, boyan, chain, chain_50_bebf, collision, collision_features, cycle, dependent_features,
    errata_ratios, inverted_features, kolter, random, random_walk,
};
use super::definition::Problem;
use super::error::ProblemError;
use super::four_rooms::{TASK_COUNT, four_rooms};
use super::spec::{FeatureSpec, ProblemSpec};
use crate::{Error, limits};

struct Entry {
    name: &'static str,
    /// Each parameter's name and default.
    parameters: &'static [(&'static str, u64)],
    /// Takes the parameters' values, in that order.
    build: fn(&[u64]) -> Result<ProblemSpec, Error>,
}

impl Entry {
    const fn new(name: &'static str, build: fn(&[u64]) -> Result<ProblemSpec, Error>) -> Self {
        Self {
            name,
            parameters: &[],
            build,
        }
    }
}

/// The standard suite is the first this many entries.
const STANDARD_COUNT: usize = 9;

const ENTRIES: [Entry; 17] = [
    Entry::new("random-walk", |_| {
        Ok(random_walk(5, 0.9, 0.5, FeatureSpec::Tabular))
    }),
    Entry::new("random-walk-off-policy", |_| {
        Ok(random_walk(5, 0.9, 0.6, dependent_features(5)))
    }),
    Entry::new("random-walk-tabular", |_| {
        Ok(random_walk(5, 1.0, 0.6, FeatureSpec::Tabular))
    }),
    Entry::new("random-walk-inverted", |_| {
        Ok(random_walk(5, 1.0, 0.6, inverted_features(5)))
    }),
    Entry::new("random-walk-dependent", |_| {
        Ok(random_walk(5, 1.0, 0.6, dependent_features(5)))
    }),
    Entry::new("baird", |_| Ok(baird(7))),
    Entry::new("boyan", |_| Ok(boyan(4))),
    Entry::new("collision", |_| Ok(collision(8, collision_features()))),
    Entry::new("chain-50", |_| Ok(chain(50, 10))),
    Entry::new("chain-50-bebf", |_| Ok(chain_50_bebf())),
    Entry::new("baird-8", |_| Ok(baird(8))),
    Entry::new("kolter", |_| Ok(kolter(0.711))),
    Entry::new("errata-step", |_| Ok(cycle(0.0, 1000.0, vec![vec![1.0]]))),
    Entry::new("errata-ratios", |_| Ok(errata_ratios())),
    Entry {
        name: "four-rooms",
        parameters: &[("task", 0)],
        build: build_four_rooms,
    },
    Entry {
        name: "chain",
        parameters: &[("states", 50), ("features", 10)],
        build: build_chain,
    },
    Entry {
        name: "random",
        parameters: &[
            ("states", 30),
            ("actions", 3),
            ("branching", 4),
            ("features", 8),
            ("seed", 0),
        ],
        build: build_random,
    },
];

fn check_parameter(
    is_valid: bool,
    name: &'static str,
    value: u64,
    expected: &'static str,
) -> Result<(), ProblemError> {
    if is_valid {
        Ok(())
    } else {
        Err(ProblemError::ParameterOutOfRange {
            name,
            value: value as f64,
            expected,
        })
    }
}

fn build_four_rooms(values: &[u64]) -> Result<ProblemSpec, Error> {
    check_parameter(values[0] < TASK_COUNT, "task", values[0], "between 0 and 7")?;
    Ok(four_rooms(values[0] as usize))
}

fn build_chain(values: &[u64]) -> Result<ProblemSpec, Error> {
    let [states, features] = [values[0], values[1]];
    check_parameter(states >= 5, "states", states, "at least 5")?;
    check_parameter(features >= 2, "features", features, "at least 2")?;
    limits::check_shape(states, 2, features)?;
    Ok(chain(states as usize, features as usize))
}

fn build_random(values: &[u64]) -> Result<ProblemSpec, Error> {
    let [states, actions, branching, features, seed] = std::array::from_fn(|index| values[index]);
    for (name, value) in [
        ("states", states),
        ("actions", actions),
        ("branching", branching),
    ] {
        check_parameter(value >= 1, name, value, "at least 1")?;
    }
    limits::check_shape(
        states,
        actions,
        if features == 0 { states } else { features },
    )?;
    limits::TRANSITIONS.check(&[states, actions, branching.min(states)])?;
    Ok(random(
        states as usize,
        actions as usize,
        branching as usize,
        features as usize,
        seed,
    ))
}

/// Parses `1000`, `1_000` or `1e3`.
fn parse_integer(text: &str) -> Option<u64> {
    let text = text.replace('_', "");
    text.parse().ok().or(text
        .parse::<f64>()
        .ok()
        .filter(|&x| x == x as u64 as f64)
        .map(|x| x as u64))
}

fn parse_parameters(text: &str, parameters: &[(&str, u64)]) -> Result<Vec<u64>, ProblemError> {
    let (keys, mut values): (Vec<_>, Vec<_>) = parameters.iter().copied().unzip();
    for item in text.split(',').filter(|item| !item.is_empty()) {
        let parsed = item.split_once('=').and_then(|(key, value)| {
            Some((
                keys.iter().position(|&known| known == key.trim())?,
                parse_integer(value.trim())?,
            ))
        });
        let (index, value) = parsed.ok_or_else(|| ProblemError::UnknownParameter {
            item: item.into(),
            known_keys: keys.join(", "),
        })?;
        values[index] = value;
    }
    Ok(values)
}

impl Problem {
    /// The names of the problems that a verification runs by default.
    pub fn list_standard_suite() -> impl Iterator<Item = &'static str> {
        ENTRIES[..STANDARD_COUNT].iter().map(|entry| entry.name)
    }

    /// Every built-in name, with its parameters at their defaults, as in `chain:states=50,features=10`.
    pub fn list_builtin_names() -> Vec<String> {
        let format_entry = |entry: &Entry| {
            let parameters: Vec<_> = entry
                .parameters
                .iter()
                .map(|(key, value)| format!("{key}={value}"))
                .collect();
            format!(
                "{}{}{}",
                entry.name,
                if parameters.is_empty() { "" } else { ":" },
                parameters.join(",")
            )
        };
        ENTRIES.iter().map(format_entry).collect()
    }

    /// The built-in problem of this name, if there is one.
    pub fn builtin(name: &str) -> Result<Option<Self>, Error> {
        let (base, parameters) = name.split_once(':').unwrap_or((name, ""));
        let is_match = |entry: &&Entry| {
            entry.name == base && (parameters.is_empty() || !entry.parameters.is_empty())
        };
        let Some(entry) = ENTRIES.iter().find(is_match) else {
            return Ok(None);
        };
        let spec = (entry.build)(&parse_parameters(parameters, entry.parameters)?)?;
        Self::new(ProblemSpec {
            name: name.to_owned(),
            ..spec
        })
        .map(Some)
    }

    /// The built-in problem of this name, or else the file at this path.
    pub fn load(name_or_path: &str) -> Result<Self, Error> {
        if let Some(problem) = Self::builtin(name_or_path)? {
            return Ok(problem);
        }
        if matches!(std::fs::exists(name_or_path), Ok(false)) {
            let known_names = ENTRIES.map(|entry| entry.name).join(", ");
            Err(ProblemError::NotFound {
                name: name_or_path.into(),
                known_names,
            })?;
        }
        Self::from_file(name_or_path)
    }
}
