//! Why a problem cannot be sampled.

/// A kind of sampling that a problem does not allow.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SamplingError {
    /// A trajectory has the behaviour policy's own distribution of states.
    #[error(
        "{problem} sets its own state_weights, which a trajectory cannot follow; sampling must be iid"
    )]
    TrajectoryWithStateWeights {
        /// The problem's name.
        problem: String,
    },
}
