//! Wilks's tolerance limit: a bound on a new run's error, from the errors of independent runs.

use libm::{exp, log, log1p};

use crate::Reason;
use crate::reason::check_delta;

/// The relative allowance for rounding error in a binomial probability. It can only raise a limit.
const ROUNDING_ALLOWANCE: f64 = 1e-7;

/// An order statistic that bounds a new run's error with probability at least 1 − δ, with confidence 1 − β.
///
/// The runs must be independent and of one setting, which was chosen without them. Nothing else is assumed.
///
/// ```
/// let limit = gtd_bounds::ToleranceLimit { delta: 0.05, beta: 0.001 };
/// let mut errors: Vec<f64> = (1..=2000).map(f64::from).collect();
/// assert_eq!(limit.count_exceedances(2000), Ok(70));
/// assert_eq!(limit.compute_bound(&mut errors), Ok(1930.0));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ToleranceLimit {
    /// The probability with which a new run may exceed the limit.
    pub delta: f64,
    /// The probability with which the runs may give a limit that is too low for that.
    pub beta: f64,
}

impl ToleranceLimit {
    /// The largest j with P(Binomial(`run_count`, δ) ≤ j) ≤ β. The limit is the (j + 1)-th largest error.
    pub fn count_exceedances(&self, run_count: usize) -> Result<usize, Reason> {
        let Self { delta, beta } = *self;
        check_delta(delta)?;
        Reason::check_range(
            beta > 0.0 && beta < 1.0,
            "beta",
            beta,
            "above 0 and below 1",
        )?;
        let log_odds = log(delta) - log1p(-delta);
        // Both are in units of β, so that no term that matters underflows.
        let mut log_probability = run_count as f64 * log1p(-delta) - log(beta);
        let mut cumulative_probability = 0.0;
        let mut count = 0;
        while count < run_count {
            cumulative_probability += exp(log_probability);
            if cumulative_probability > 1.0 - ROUNDING_ALLOWANCE {
                break;
            }
            log_probability += log((run_count - count) as f64 / (count + 1) as f64) + log_odds;
            count += 1;
        }
        count.checked_sub(1).ok_or(Reason::TooFewRuns { run_count })
    }

    /// The limit from the error of each run. It reorders `errors`, and counts a NaN as infinite.
    pub fn compute_bound(&self, errors: &mut [f64]) -> Result<f64, Reason> {
        let rank = self.count_exceedances(errors.len())?;
        for error in errors.iter_mut().filter(|error| error.is_nan()) {
            *error = f64::INFINITY;
        }
        let (_, &mut limit, _) = errors.select_nth_unstable_by(rank, |a, b| b.total_cmp(a));
        if limit.is_finite() {
            Ok(limit)
        } else {
            Err(Reason::Diverged)
        }
    }
}
