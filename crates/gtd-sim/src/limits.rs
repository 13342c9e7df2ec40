//! The largest sizes accepted. Anything larger is refused before its memory is allocated.

use crate::Error;

/// An upper limit on a count.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    name: &'static str,
    /// The largest count accepted.
    pub maximum: u64,
}

impl Limit {
    /// Refuses a count that is the product of `factors`, if it is too large.
    pub fn check(self, factors: &[u64]) -> Result<(), Error> {
        let count = factors.iter().fold(1u128, |product, &factor| {
            product.saturating_mul(factor.into())
        });
        if count <= self.maximum.into() {
            Ok(())
        } else {
            Err(Error::TooLarge {
                name: self.name,
                count,
                maximum: self.maximum,
            })
        }
    }
}

/// States of a problem.
pub const STATES: Limit = Limit {
    name: "states",
    maximum: 20_000,
};
/// Actions of a problem.
pub const ACTIONS: Limit = Limit {
    name: "actions",
    maximum: 1_000,
};
/// Features of a problem. The exact model takes O(d²) memory and O(d³) time.
pub const FEATURES: Limit = Limit {
    name: "features",
    maximum: 5_000,
};
/// Entries of a problem's feature matrix.
pub const FEATURE_ENTRIES: Limit = Limit {
    name: "states × features",
    maximum: 25_000_000,
};
/// Transitions of a problem.
pub const TRANSITIONS: Limit = Limit {
    name: "transitions",
    maximum: 20_000_000,
};
/// Bytes of a JSON problem file or of a shard.
pub const JSON_BYTES: Limit = Limit {
    name: "bytes of JSON",
    maximum: 2 << 30,
};
/// Bytes of a TOML problem file, whose parser needs many times that in memory.
pub const TOML_BYTES: Limit = Limit {
    name: "bytes of TOML (use JSON, or put the transitions in a CSV)",
    maximum: 32 << 20,
};
/// Steps of one run.
pub const STEPS: Limit = Limit {
    name: "steps",
    maximum: 1_000_000_000_000,
};
/// Runs of one check or setting.
pub const RUNS: Limit = Limit {
    name: "runs",
    maximum: 1_000_000,
};
/// Runs of all the checks of one verification together; the errors of each are kept.
pub const CHECKED_RUNS: Limit = Limit {
    name: "runs over all checks",
    maximum: 50_000_000,
};
/// Settings in a sweep's grid.
pub const GRID_POINTS: Limit = Limit {
    name: "grid points",
    maximum: 100_000,
};
/// Points on all of a sweep's curves together.
pub const CURVE_POINTS: Limit = Limit {
    name: "curve points (settings × steps / every)",
    maximum: 10_000_000,
};
/// Shards of one job.
pub const SHARDS: Limit = Limit {
    name: "shards",
    maximum: 100_000,
};

pub(crate) fn check_shape(states: u64, actions: u64, features: u64) -> Result<(), Error> {
    STATES.check(&[states])?;
    ACTIONS.check(&[actions])?;
    FEATURES.check(&[features])?;
    FEATURE_ENTRIES.check(&[states, features])
}
