//! Conditions under which a result is valid but may not be the intended one.

use serde::{Serialize, Serializer};

/// A valid input that may not be what the caller intended. It displays and serialises as its message.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message defines it")]
pub enum Warning {
    #[error(
        "the start states have weight 0, because the behaviour policy never returns to them; if an episode ends \
         there, mark its last transition as terminated"
    )]
    TransientStart,
    #[error(
        "each trajectory stays in one of {class_count} closed classes, but its errors are weighted over them all; \
         independent (iid) samples reach every class"
    )]
    SeveralClosedClasses { class_count: usize },
    #[error("the log follows the behaviour policy, and not the problem's state_weights")]
    StateWeightsIgnored,
    #[error("the log has the true ratios, and not the problem's estimated_rho")]
    EstimatedRatiosIgnored,
    #[error(
        "{runs} runs are too few to confirm anything; at delta {delta} that takes {required}. They can still refute."
    )]
    TooFewRuns {
        runs: u64,
        delta: f64,
        required: f64,
    },
}

impl Serialize for Warning {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
