//! A sweep's division into units of a few trials on a few runs.

use std::ops::Range;

use serde::Serialize;

use super::grid::Trial;
use super::request::Compare;

/// Trials of one contender that run in one batch.
#[derive(Serialize)]
struct TrialGroup {
    trials: Range<usize>,
    runs_per_unit: u64,
    first_unit: u64,
}

#[derive(Serialize)]
pub(crate) struct Partition {
    groups: Vec<TrialGroup>,
    #[serde(skip)]
    pub unit_count: u64,
    #[serde(skip)]
    run_count: u64,
}

impl Partition {
    pub(super) fn new(request: &Compare, trials: &[Trial], lane_count: usize) -> Self {
        let (mut groups, mut unit_count, mut first_trial) = (Vec::new(), 0, 0);
        let get_kind = |trial: &Trial| (trial.contender_index, trial.learner.lambda > 0.0);
        for same_kind in trials.chunk_by(|a, b| get_kind(a) == get_kind(b)) {
            let (contender_index, has_traces) = get_kind(&same_kind[0]);
            let is_lstd = request.contenders[contender_index].factory.is_none();
            // A trial that would leave most lanes of its group empty fills the lanes with its runs instead.
            let single_count = match same_kind.len() % lane_count {
                _ if is_lstd => same_kind.len(),
                remainder if !has_traces && remainder * 4 <= lane_count => remainder,
                _ => 0,
            };
            let (grouped, single) = same_kind.split_at(same_kind.len() - single_count);
            for trial_count in grouped
                .chunks(4 * lane_count)
                .chain(single.chunks(1))
                .map(<[_]>::len)
            {
                let preferred_run_count = match trial_count {
                    _ if is_lstd => 1,
                    1 if !has_traces => 32,
                    _ => 4,
                };
                let runs_per_unit = request.runs.div_ceil(2).min(preferred_run_count);
                groups.push(TrialGroup {
                    trials: first_trial..first_trial + trial_count,
                    runs_per_unit,
                    first_unit: unit_count,
                });
                first_trial += trial_count;
                unit_count += request.runs.div_ceil(runs_per_unit);
            }
        }
        Self {
            groups,
            unit_count,
            run_count: request.runs,
        }
    }

    /// A unit's trials and runs.
    pub fn locate_unit(&self, unit: u64) -> (Range<usize>, Range<u64>) {
        let group = &self.groups[self
            .groups
            .partition_point(|group| group.first_unit <= unit)
            - 1];
        let first_run = (unit - group.first_unit) * group.runs_per_unit;
        (
            group.trials.clone(),
            first_run..(first_run + group.runs_per_unit).min(self.run_count),
        )
    }
}
