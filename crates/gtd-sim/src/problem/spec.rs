//! A problem as a file or a caller specifies it, before validation.

use std::fmt;
use std::marker::PhantomData;
use std::path::PathBuf;

use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde::{Deserialize, Serialize, Serializer};

use crate::limits::{self, Limit};

/// The fields of a problem file. [`Problem::new`](crate::Problem::new) validates them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProblemSpec {
    /// The name in tables. A file's defaults to the file's name.
    #[serde(default)]
    pub name: String,
    /// The discount, in [0, 1].
    pub gamma: f64,
    /// The features of each state.
    pub features: FeatureSpec,
    /// The behaviour policy's action probabilities, one row a state.
    #[serde(alias = "behavior")]
    pub behaviour: Vec<Vec<f64>>,
    /// The target policy's, likewise.
    pub target: Vec<Vec<f64>>,
    /// The ratios ρ̂ that learners get in place of π/μ, one row a state. Errors are still those of the target policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimated_rho: Option<Vec<Vec<f64>>>,
    /// The start distribution; uniform by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<Vec<f64>>,
    /// ξ; by default the behaviour policy's long-run distribution.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state_weights: Option<Vec<f64>>,
    /// θ₁; zero by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub initial_theta: Option<Vec<f64>>,
    /// What each action may lead to.
    pub transitions: TransitionSpec,
}

/// A problem's features.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum FeatureSpec {
    /// One feature for each state.
    #[default]
    Tabular,
    /// One row for each state.
    Rows(Vec<Vec<f64>>),
}

/// A problem's transitions.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum TransitionSpec {
    /// The transitions themselves.
    List(Vec<Transition>),
    /// A CSV with a column for each field of [`Transition`].
    Csv(PathBuf),
}

impl Default for TransitionSpec {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

/// One outcome of taking an action in a state. States and actions count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Transition {
    /// The state.
    #[serde(deserialize_with = "deserialize_index")]
    pub state: u32,
    /// The action.
    #[serde(deserialize_with = "deserialize_index")]
    pub action: u32,
    /// The state that follows.
    #[serde(deserialize_with = "deserialize_index")]
    pub next: u32,
    /// The probability, given the state and the action.
    pub probability: f64,
    /// The reward.
    #[serde(default)]
    pub reward: f64,
    /// Whether nothing more is earned, whatever `next` says.
    #[serde(
        default,
        deserialize_with = "deserialize_flag",
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub terminated: bool,
}

impl Transition {
    /// A transition with no reward that does not terminate.
    pub fn new(state: usize, action: usize, next: usize, probability: f64) -> Self {
        let [state, action, next] =
            [state, action, next].map(|index| u32::try_from(index).unwrap_or(u32::MAX));
        Self {
            state,
            action,
            next,
            probability,
            reward: 0.0,
            terminated: false,
        }
    }
}

/// Takes `3.0` as well as `3`: a data frame turns a row of mixed numbers into floats.
fn deserialize_index<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    let number = f64::deserialize(deserializer)?;
    if f64::from(number as u32) == number {
        return Ok(number as u32);
    }
    Err(de::Error::custom(format!(
        "{number} is out of range for an index, a whole number from 0"
    )))
}

fn deserialize_flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected true, false, 1 or 0")]
    enum Flag {
        Boolean(bool),
        Number(f64),
    }
    match Flag::deserialize(deserializer)? {
        Flag::Boolean(flag) => Ok(flag),
        Flag::Number(number @ (0.0 | 1.0)) => Ok(number == 1.0),
        Flag::Number(number) => Err(de::Error::custom(format!(
            "{number} is not true, false, 1 or 0"
        ))),
    }
}

/// Reads a string or a list. `#[serde(untagged)]` would hold the list twice and lose its errors' positions.
struct TextOrList<T> {
    expected: &'static str,
    length_limit: Limit,
    item: PhantomData<T>,
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for TextOrList<T> {
    type Value = Result<Vec<T>, String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.expected)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Err(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut list = Vec::new();
        while let Some(item) = items.next_element()? {
            self.length_limit
                .check(&[list.len() as u64 + 1])
                .map_err(de::Error::custom)?;
            list.push(item);
        }
        Ok(Ok(list))
    }
}

impl<'de> Deserialize<'de> for FeatureSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const EXPECTED: &str = "\"tabular\" or one row of numbers for each state";
        match deserializer.deserialize_any(TextOrList {
            expected: EXPECTED,
            length_limit: limits::STATES,
            item: PhantomData,
        })? {
            Ok(rows) => Ok(Self::Rows(rows)),
            Err(text) if text.trim().eq_ignore_ascii_case("tabular") => Ok(Self::Tabular),
            Err(text) => Err(de::Error::invalid_value(
                de::Unexpected::Str(&text),
                &EXPECTED,
            )),
        }
    }
}

impl Serialize for FeatureSpec {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Tabular => serializer.serialize_str("tabular"),
            Self::Rows(rows) => rows.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for TransitionSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let expected = "a list of transitions, or the path of a CSV";
        let visitor = TextOrList {
            expected,
            length_limit: limits::TRANSITIONS,
            item: PhantomData,
        };
        Ok(deserializer
            .deserialize_any(visitor)?
            .map_or_else(|path| Self::Csv(path.into()), Self::List))
    }
}
