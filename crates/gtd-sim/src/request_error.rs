//! Why a verification or a bound cannot be computed as requested.

use gtd_bounds::Reason;

/// Inconsistent options of a verification or of a bound.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message defines its fields")]
pub enum RequestError {
    #[error("{name} is empty")]
    EmptyList { name: &'static str },
    #[error("{first} and {second} cannot both be given")]
    Conflict {
        first: &'static str,
        second: &'static str,
    },
    #[error("traces (lambda above 0) and emphasis need trajectories, but sampling is iid")]
    TracesOnIid,
    #[error(
        "the simulated family is already certified by simulation; a verification checks moment, sound, published or eq40"
    )]
    SimulatedFamily,
    #[error("without a problem, {name} must be given")]
    MissingLimit { name: &'static str },
    #[error("there is nothing to check: no {family} bound for {algorithm} on {problem}: {reason}")]
    NothingToCheck {
        problem: String,
        algorithm: String,
        family: &'static str,
        reason: Reason,
    },
}
