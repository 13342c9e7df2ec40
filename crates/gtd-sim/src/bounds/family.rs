//! The families of bounds.

use serde::{Deserialize, Serialize};

/// A family of bounds, with the step sizes and radii that belong to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BoundFamily {
    /// Theorem M, from the exact moments.
    Moment,
    /// Theorem S and S1 to S4.
    Sound,
    /// The paper's Propositions 3, 4 and 5.
    Published,
    /// The paper's Eq. 40, with the true norms.
    Eq40,
    /// A tolerance limit from simulated runs. It is certified with a stated confidence, and not proven.
    Simulated,
}

impl BoundFamily {
    /// Every family that a verification can check, the tightest first.
    pub const ALL: [Self; 4] = [Self::Moment, Self::Sound, Self::Published, Self::Eq40];

    /// `moment`, `sound`, `published`, `eq40` or `simulated`.
    pub fn get_name(self) -> &'static str {
        ["moment", "sound", "published", "eq40", "simulated"][self as usize]
    }
}
