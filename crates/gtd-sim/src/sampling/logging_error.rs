//! Why a log cannot be generated.

/// Invalid [`Logging`](crate::Logging) options.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message defines its fields")]
pub enum LoggingError {
    #[error("{name} is 0, but must be at least 1")]
    ZeroLength { name: &'static str },
    #[error("a log needs a number of episodes or of steps")]
    MissingLength,
    #[error(
        "{problem}: the behaviour policy may never terminate; give a number of steps, or a time limit"
    )]
    NotEpisodic { problem: String },
}
