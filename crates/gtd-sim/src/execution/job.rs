//! Work in units, whose results combine in one fixed order however they are distributed over threads or shards.

use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::progress::{Cancelled, Progress, check_cancellation};

pub(crate) trait Job: Sync {
    /// The results of a range of units.
    type Part: Default + Send + Serialize + DeserializeOwned;

    fn count_units(&self) -> u64;
    /// What determines the work of each unit. Shards store it, and only those that agree on it are merged.
    fn describe_partition(&self) -> impl Serialize;
    /// The learner updates in a unit.
    fn count_updates(&self, unit: u64) -> u64;
    fn run_unit(&self, unit: u64, progress: &dyn Progress) -> Result<Self::Part, Cancelled>;
    fn combine_parts(earlier: Self::Part, later: Self::Part) -> Self::Part;
    /// Whether `part` has the shape of the whole job's results, under any partition.
    fn is_complete(&self, part: &Self::Part) -> bool;
}

/// Results combine up a binary tree over the units. These are the children of `node`.
pub(crate) fn split_node(node: &Range<u64>) -> [Range<u64>; 2] {
    let middle = node.start + (node.end - node.start) / 2;
    [node.start..middle, middle..node.end]
}

/// The result of a node of the tree, computed on all threads.
pub(crate) fn run_node<J: Job>(
    job: &J,
    node: Range<u64>,
    progress: &dyn Progress,
) -> Result<J::Part, Cancelled> {
    check_cancellation(progress)?;
    match node.end - node.start {
        0 => Ok(J::Part::default()),
        1 => job.run_unit(node.start, progress),
        _ => {
            let [earlier, later] = split_node(&node);
            let (earlier, later) = rayon::join(
                || run_node(job, earlier, progress),
                || run_node(job, later, progress),
            );
            Ok(J::combine_parts(earlier?, later?))
        }
    }
}

pub(crate) fn announce_updates(job: &impl Job, units: Range<u64>, progress: &dyn Progress) {
    progress.expect(units.fold(0, |total, unit| {
        total.saturating_add(job.count_updates(unit))
    }));
}

/// The result of the whole job.
pub(crate) fn run_all<J: Job>(job: &J, progress: &dyn Progress) -> Result<J::Part, Cancelled> {
    announce_updates(job, 0..job.count_units(), progress);
    run_node(job, 0..job.count_units(), progress)
}
