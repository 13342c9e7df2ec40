//! What a sweep can run.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use gtd_core::{Algorithm, ParseAlgorithmError, Rule};
use gtd_engine::{BatchFactory, create_builtin_factory};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::error::CompareError;
use super::label::Label;
use crate::Error;

const LSTD: &str = "lstd";

/// A learner in a sweep: a rule of `gtd-core`, a rule of your own, or LSTD.
///
/// It parses from `name` or `name:parameter=value`.
#[derive(Clone)]
pub struct Contender {
    /// `None` for LSTD.
    pub(super) factory: Option<Arc<dyn BatchFactory>>,
    /// `Some` for a built-in rule.
    algorithm: Option<Algorithm>,
    label: Label,
    pub(super) uses_y: bool,
    pub(super) allows_traces: bool,
    pub(super) is_emphatic: bool,
    pub(super) parameter_check: Result<(), gtd_core::Error>,
}

impl Contender {
    /// LSTD(λ), the least-squares baseline: the solution of the samples' own Aθ = b. Directions that hold less
    /// than about one sample's information stay at θ₁.
    pub fn lstd() -> Self {
        Self {
            factory: None,
            algorithm: None,
            label: Label {
                name: LSTD,
                parameter: None,
            },
            uses_y: false,
            allows_traces: true,
            is_emphatic: false,
            parameter_check: Ok(()),
        }
    }

    /// A rule of your own. It runs in the same SIMD loops as the built-in ones.
    ///
    /// If it has a [named parameter](Rule::parameter_name), it may appear with several values.
    pub fn custom(rule: impl Rule + Send + Sync + 'static) -> Self {
        Self::from_rule(rule, Arc::new(rule))
    }

    fn from_rule(rule: impl Rule, factory: Arc<dyn BatchFactory>) -> Self {
        Self {
            factory: Some(factory),
            algorithm: None,
            label: Label {
                name: rule.name(),
                parameter: rule.parameter_name().map(|name| (name, rule.parameter())),
            },
            uses_y: rule.uses_y(),
            allows_traces: rule.allows_traces(),
            is_emphatic: rule.is_emphatic(),
            parameter_check: rule.check_parameter(),
        }
    }

    fn from_builtin(algorithm: Algorithm, is_parameter_named: bool) -> Self {
        let mut contender = Self::from_rule(algorithm, create_builtin_factory(algorithm).into());
        contender.label.parameter = contender.label.parameter.filter(|_| is_parameter_named);
        Self {
            algorithm: Some(algorithm),
            ..contender
        }
    }

    /// The name in the results.
    pub fn get_label(&self) -> Label {
        self.label
    }

    /// The name and value of a built-in rule's parameter, if its label does not show them.
    pub fn get_unlabelled_parameter(&self) -> Option<(&'static str, f64)> {
        let algorithm = self.algorithm.filter(|_| self.label.parameter.is_none())?;
        Some((algorithm.parameter_name()?, algorithm.parameter()))
    }

    /// Sets the [unlabelled parameter](Self::get_unlabelled_parameter), if it is called `name`. The label is unchanged.
    pub(super) fn set_unlabelled_parameter(
        &mut self,
        name: &str,
        value: f64,
    ) -> Result<(), CompareError> {
        if let (Some(algorithm), Some((own_name, _))) =
            (self.algorithm, self.get_unlabelled_parameter())
            && own_name == name
        {
            *self = Self::from_builtin(algorithm.with_parameter(name, value)?, false);
        }
        Ok(())
    }
}

impl From<Algorithm> for Contender {
    fn from(algorithm: Algorithm) -> Self {
        Self::from_builtin(algorithm, algorithm.name().parse() != Ok(algorithm))
    }
}

impl FromStr for Contender {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (name, has_parameter) = text
            .split_once(':')
            .map_or((text, false), |(name, _)| (name, true));
        let contender = match (name.trim().eq_ignore_ascii_case(LSTD), has_parameter) {
            (true, false) => Ok(Self::lstd()),
            (true, true) => Err(ParseAlgorithmError::UnexpectedParameter { rule: LSTD }),
            (false, _) => text
                .parse()
                .map(|algorithm| Self::from_builtin(algorithm, has_parameter)),
        };
        Ok(contender.map_err(CompareError::from)?)
    }
}

impl fmt::Display for Contender {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.label.fmt(formatter)
    }
}

impl fmt::Debug for Contender {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

/// As its label and its parameter's value.
impl Serialize for Contender {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.factory.is_some() && self.algorithm.is_none() {
            return Err(ser::Error::custom(format!("{self} is not a built-in rule")));
        }
        (
            self.label,
            self.algorithm
                .map_or(0.0, |algorithm| algorithm.parameter()),
        )
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Contender {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (label, value) = <(String, f64)>::deserialize(deserializer)?;
        let mut contender: Self = label.parse().map_err(de::Error::custom)?;
        if let Some((name, _)) = contender.get_unlabelled_parameter() {
            contender
                .set_unlabelled_parameter(name, value)
                .map_err(de::Error::custom)?;
        }
        Ok(contender)
    }
}
