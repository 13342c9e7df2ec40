//! Whether the behaviour policy takes every action of a target policy. If it does, E[ρ] = 1 in every state.

use crate::options::Candidate;
use crate::reason::{Reason, Warning};
use crate::transitions::{Log, RatioStatistics};

/// A mean ratio must be this many standard errors from 1 to count.
const MIN_SEPARATION: f64 = 4.0;

/// It must also be this far below 1, or this far above it. Rounded probabilities stay within the second.
const MAX_SHORTFALL: f64 = 1e-3;
const MAX_EXCESS: f64 = 0.05;

/// With fewer rows, the standard error is too uncertain to refuse a mean above 1.
const MIN_ROWS_FOR_EXCESS: u64 = 100;

fn check_mean_ratio(ratios: &RatioStatistics) -> Result<(), Reason> {
    let (mean, noise) = (
        ratios.compute_mean(),
        MIN_SEPARATION * ratios.compute_standard_error(),
    );
    // Normalising the weights cancels a ratio that is the same in every row.
    let can_refuse_excess =
        ratios.count >= MIN_ROWS_FOR_EXCESS && ratios.bounds[0] < ratios.bounds[1];
    match mean {
        _ if 1.0 - mean > noise.max(MAX_SHORTFALL) => Err(Reason::LowMeanRatio { mean }),
        _ if mean - 1.0 > noise.max(MAX_EXCESS) && can_refuse_excess => {
            Err(Reason::HighMeanRatio { mean })
        }
        _ => Ok(()),
    }
}

/// Why the ratios of the target policy with this index cannot give its value, if so.
pub fn check_action_coverage(log: &Log<'_>, target: usize) -> Result<(), Reason> {
    let Some(ratios) = log.statistics.ratios.get(target) else {
        return Ok(());
    };
    log.actions
        .check_support(target, &log.states)
        .and_then(|()| check_mean_ratio(ratios))
}

pub fn list_coverage_warnings(log: &Log<'_>, target: usize) -> impl Iterator<Item = Warning> {
    let is_suspect = |ratios: &&RatioStatistics| {
        (ratios.compute_mean() - 1.0).abs()
            > (MIN_SEPARATION * ratios.compute_standard_error()).clamp(MAX_EXCESS, 0.5)
    };
    let suspect = log.statistics.ratios.get(target).filter(is_suspect);
    let untried = match log.options.get_candidates().get(target) {
        Some(Candidate::Table { policy, .. }) => {
            log.actions.find_untried_actions(policy, &log.states)
        }
        _ => None,
    };
    suspect
        .map(|ratios| Warning::SuspectRatios {
            mean: ratios.compute_mean(),
        })
        .into_iter()
        .chain(untried)
}
