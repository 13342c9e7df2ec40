//! Weights that make up for rows whose next state is not in the log.
//!
//! Such a row never terminates, so leaving it out of a fixed point's equations would overstate the probability of
//! terminating. Its weight goes to the other rows of the same step that continue, as in Kaplan and Meier's estimator.

/// Later steps are too rare to change the probability of terminating.
const MAX_STEP_COUNT: usize = 1 << 16;

/// The runs of rows from a start that stop at one step.
#[derive(Clone, Copy, Default)]
struct StopCounts {
    total: u64,
    terminated: u64,
    /// Those whose last row has no next state.
    censored: u64,
}

#[derive(Default)]
pub struct Censoring {
    /// By step. The last entry of a full vector holds the later steps too.
    stops: Vec<StopCounts>,
}

impl Censoring {
    /// Records a run of `length` rows from an episode's start.
    pub fn add_run(&mut self, length: u64, is_terminated: bool, is_censored: bool) {
        let step = (length as usize - 1).min(MAX_STEP_COUNT);
        if step >= self.stops.len() {
            self.stops.resize(step + 1, StopCounts::default());
        }
        let stops = &mut self.stops[step];
        stops.total += 1;
        stops.terminated += u64::from(is_terminated);
        stops.censored += u64::from(is_censored);
    }

    /// For each step, the weight of a row that continues to a known state. Where it is 0 no such row exists, and the
    /// step's terminating rows must be left out too. It is empty if every usable row has the weight 1.
    ///
    /// With `is_every_stop_censored`, no run's last row can be used unless it terminates.
    pub fn compute_weights(&self, is_every_stop_censored: bool) -> Vec<f64> {
        let mut weights = vec![1.0; self.stops.len()];
        let mut running_count = 0;
        let mut changes_a_row = false;
        for (step, (weight, stops)) in weights.iter_mut().zip(&self.stops).enumerate().rev() {
            let censored_count = if is_every_stop_censored {
                stops.total - stops.terminated
            } else {
                stops.censored
            };
            running_count += stops.total;
            let continuing_count = running_count - stops.terminated;
            let known_count = continuing_count - censored_count;
            if censored_count > 0 && step < MAX_STEP_COUNT {
                *weight = if known_count > 0 {
                    continuing_count as f64 / known_count as f64
                } else {
                    0.0
                };
                changes_a_row |= known_count + stops.terminated > 0;
            }
        }
        if changes_a_row { weights } else { Vec::new() }
    }
}
