//! The exit status of a command that ran to completion.

pub enum ExitStatus {
    /// Status 0.
    Success,
    /// Status 1: the input was valid, and the answer is negative.
    Failure,
}

impl From<bool> for ExitStatus {
    fn from(is_success: bool) -> Self {
        if is_success {
            Self::Success
        } else {
            Self::Failure
        }
    }
}
