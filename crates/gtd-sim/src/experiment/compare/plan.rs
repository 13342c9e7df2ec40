//! A sweep as a job, and its result.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::grid::{Grid, list_edges};
use super::partition::Partition;
use super::request::Compare;
use super::results::{Best, Comparison, NoBestReason, Selection, SettingResult, SkippedTraces};
use super::runner::TrialRunner;
use super::statistics::CurveStatistics;
use crate::execution::job::{self, Job};
use crate::execution::progress::Cancelled;
use crate::{Error, Progress};

/// The best settings are measured again on runs numbered from here, which no sweep reaches.
const FIRST_FRESH_RUN: u64 = 1 << 63;

/// A sweep, ready to run.
pub(crate) struct Plan<'a> {
    runner: Arc<TrialRunner<'a>>,
    grid: Grid,
    partition: Partition,
    first_run: u64,
}

impl Compare {
    /// Runs it on rayon's threads.
    pub fn run(&self, progress: &dyn Progress) -> Result<Comparison, Error> {
        let plan = self.build_plan()?;
        Ok(plan.build_result(job::run_all(&plan, progress)?, progress)?)
    }

    pub(crate) fn build_plan(&self) -> Result<Plan<'_>, Error> {
        self.check()?;
        Ok(Plan::new(
            TrialRunner::new(self)?.into(),
            Grid::new(self),
            0,
        ))
    }
}

impl<'a> Plan<'a> {
    fn new(runner: Arc<TrialRunner<'a>>, grid: Grid, first_run: u64) -> Self {
        let partition = Partition::new(
            runner.request,
            &grid.trials,
            runner.simulator.engine.get_lane_count(),
        );
        Self {
            runner,
            grid,
            partition,
            first_run,
        }
    }

    fn list_results(&self, statistics: BTreeMap<usize, CurveStatistics>) -> Vec<SettingResult> {
        self.grid
            .points
            .iter()
            .map(|(setting, trial)| statistics[trial].build_result(*setting))
            .collect()
    }

    /// Selects each contender's best setting, and measures those again.
    pub fn build_result(
        &self,
        statistics: BTreeMap<usize, CurveStatistics>,
        progress: &dyn Progress,
    ) -> Result<Comparison, Cancelled> {
        let (request, results) = (self.runner.request, self.list_results(statistics));
        let has_other_fixed_points = request.has_other_fixed_points();
        let select = match request.select {
            Selection::Auto if has_other_fixed_points => Selection::ValueErrorAuc,
            Selection::Auto => Selection::RmspbeAuc,
            other => other,
        };
        let mut best_grid = Grid::default();
        // Every contender has results, and they are consecutive.
        for (contender_index, own) in results
            .chunk_by(|a, b| a.setting.algorithm == b.setting.algorithm)
            .enumerate()
        {
            if let Some(best) = select.find_best(own) {
                best_grid.add_trial(contender_index, best.setting);
            }
        }
        let fresh_plan = Self::new(self.runner.clone(), best_grid, FIRST_FRESH_RUN);
        let mut fresh_results = fresh_plan
            .list_results(job::run_all(&fresh_plan, progress)?)
            .into_iter()
            .peekable();
        let best = request.contenders.iter().map(|contender| {
            let fresh =
                fresh_results.next_if(|result| result.setting.algorithm == contender.get_label());
            Best {
                algorithm: contender.get_label(),
                reason: fresh.is_none().then_some(NoBestReason::AllDiverged),
                on_edge: fresh.as_ref().map_or(Vec::new(), |result| {
                    list_edges(request, contender, result.setting)
                }),
                uses_eta: contender.uses_y,
                fresh,
            }
        });
        let has_traces = request.find_positive_lambda().is_some();
        let skipped = request
            .contenders
            .iter()
            .filter(|contender| has_traces && !contender.allows_traces);
        Ok(Comparison {
            problem: request.model.problem().name().to_owned(),
            runs: request.runs,
            sampling: request.sampling,
            decay: request.decay,
            select,
            has_other_fixed_points,
            points: self.runner.points.clone(),
            best: best.collect(),
            results,
            skipped: skipped
                .map(|contender| SkippedTraces {
                    algorithm: contender.get_label(),
                })
                .collect(),
        })
    }
}

impl Job for Plan<'_> {
    /// By trial.
    type Part = BTreeMap<usize, CurveStatistics>;

    fn count_units(&self) -> u64 {
        self.partition.unit_count
    }

    fn describe_partition(&self) -> impl serde::Serialize {
        &self.partition
    }

    fn count_updates(&self, unit: u64) -> u64 {
        let (trials, runs) = self.partition.locate_unit(unit);
        trials.len() as u64 * (runs.end - runs.start) * self.runner.request.steps
    }

    fn run_unit(&self, unit: u64, progress: &dyn Progress) -> Result<Self::Part, Cancelled> {
        let (trials, runs) = self.partition.locate_unit(unit);
        let runs = self.first_run + runs.start..self.first_run + runs.end;
        Ok(trials
            .clone()
            .zip(
                self.runner
                    .run_trials(&self.grid.trials[trials], runs, progress)?,
            )
            .collect())
    }

    fn combine_parts(mut earlier: Self::Part, later: Self::Part) -> Self::Part {
        for (trial, statistics) in later {
            earlier
                .entry(trial)
                .and_modify(|merged| merged.merge_statistics(&statistics))
                .or_insert(statistics);
        }
        earlier
    }

    fn is_complete(&self, part: &Self::Part) -> bool {
        part.keys().copied().eq(0..self.grid.trials.len())
            && part.values().all(|statistics| {
                statistics.has_shape(self.runner.request.runs, self.runner.points.len())
            })
    }
}
