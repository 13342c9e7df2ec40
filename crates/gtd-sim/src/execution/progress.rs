//! Progress reports and cancellation for long calls.

use std::sync::atomic::{AtomicBool, Ordering};

/// Observes a long computation from any thread, and may cancel it.
///
/// `()` does neither. An [`AtomicBool`] cancels the computation once it is set.
pub trait Progress: Sync {
    /// This many more learner updates are to be made.
    fn expect(&self, _updates: u64) {}
    /// This many more have been made.
    fn advance(&self, _updates: u64) {}
    /// A `moment` bound is being computed at this step size of θ. How many will be tried is not known in advance.
    fn report_step_size(&self, _alpha: f64) {}
    /// Polled often, so it must be cheap. Once it is true, the call returns
    /// [`Error::Cancelled`](crate::Error::Cancelled).
    fn is_cancelled(&self) -> bool {
        false
    }
}

impl Progress for () {}

impl Progress for AtomicBool {
    fn is_cancelled(&self) -> bool {
        self.load(Ordering::Relaxed)
    }
}

/// [`Progress::is_cancelled`] was true.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cancelled;

pub(crate) fn check_cancellation(progress: &dyn Progress) -> Result<(), Cancelled> {
    if progress.is_cancelled() {
        Err(Cancelled)
    } else {
        Ok(())
    }
}

/// Returns a callback that takes the steps completed by each of `learner_count` learners, out of `step_count`.
///
/// It polls for cancellation on every call, and reports seldom enough to cost nothing.
pub(crate) fn create_reporter(
    progress: &dyn Progress,
    step_count: u64,
    learner_count: u64,
) -> impl FnMut(u64) -> Result<(), Cancelled> {
    let mut reported = 0;
    move |completed| {
        if completed - reported >= 1 << 16 || completed == step_count {
            progress
                .advance((completed - std::mem::replace(&mut reported, completed)) * learner_count);
        }
        check_cancellation(progress)
    }
}
