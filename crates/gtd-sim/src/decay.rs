//! The decay of a learner's step sizes.

use std::fmt;
use std::str::FromStr;

use gtd_core::{Options, Schedule, Td};
use serde::{Deserialize, Serialize};

/// Step t = 0, 1, 2… has the step sizes of the first, divided by (1 + t / `delay`)^`power`.
///
/// It parses from `DELAY,POWER`, and deserialises from that text, a pair, or its fields.
///
/// ```
/// let decay: gtd_sim::Decay = "1000,0.5".parse()?;
/// assert_eq!(decay.create_schedule(0.1), gtd_core::Schedule::decaying(0.1, 1000.0, 0.5));
/// # Ok::<(), gtd_sim::ParseDecayError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "DecayInput")]
pub struct Decay {
    /// The number of steps over which the step sizes stay near the first. It must be above 0.
    pub delay: f64,
    /// The exponent, between 0 and 1.
    pub power: f64,
}

/// Text that is not a [`Decay`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a decay's delay and power, as in 1000,0.5")]
pub struct ParseDecayError;

impl Decay {
    /// The schedule that starts at `step_size`.
    pub fn create_schedule(self, step_size: f64) -> Schedule {
        Schedule::decaying(step_size, self.delay, self.power)
    }

    pub(crate) fn check(self) -> Result<(), gtd_core::Error> {
        Options::new(self.create_schedule(1.0)).check(&Td)
    }

    /// The factor on the step sizes, as the engine takes it. `None` if they are constant.
    pub(crate) fn create_factor_schedule(self) -> Option<Schedule> {
        (self.power != 0.0).then(|| self.create_schedule(1.0))
    }
}

impl FromStr for Decay {
    type Err = ParseDecayError;

    fn from_str(text: &str) -> Result<Self, ParseDecayError> {
        let (delay, power) = text.split_once(',').ok_or(ParseDecayError)?;
        let parse_number = |text: &str| text.trim().parse().map_err(|_| ParseDecayError);
        Ok(Self {
            delay: parse_number(delay)?,
            power: parse_number(power)?,
        })
    }
}

impl fmt::Display for Decay {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{},{}", self.delay, self.power)
    }
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "expected a decay's delay and power, as in [1000, 0.5]"
)]
enum DecayInput {
    Pair(f64, f64),
    Fields { delay: f64, power: f64 },
    Text(String),
}

impl TryFrom<DecayInput> for Decay {
    type Error = ParseDecayError;

    fn try_from(input: DecayInput) -> Result<Self, ParseDecayError> {
        match input {
            DecayInput::Pair(delay, power) | DecayInput::Fields { delay, power } => {
                Ok(Self { delay, power })
            }
            DecayInput::Text(text) => text.parse(),
        }
    }
}
