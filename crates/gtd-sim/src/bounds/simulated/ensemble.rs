//! Independent runs of a few step sizes, which advance together.

use gtd_bounds::Measure;
use gtd_core::SimdPath;
use gtd_core::update::Block;
use gtd_engine::{Batch, BatchFactory, BatchOptions, LearnerSetting};
use rayon::prelude::*;

use super::budget::Budget;
use super::settings::SimulatedSettings;
use crate::bounds::settings::Iterate;
use crate::execution::progress::{Cancelled, check_cancellation};
use crate::execution::simulator::Simulator;
use crate::{Decay, Error, Model, Progress, Sampling};

/// Runs are numbered from here, so that they share no random stream with those of a verification or a sweep.
const FIRST_RUN: u64 = 1 << 62;
/// A batch has about this many learners.
const LEARNERS_PER_BATCH: usize = 32;

/// A learner on a problem, with everything but its step size.
pub(super) struct LearnerSetup<'a> {
    pub model: &'a Model,
    pub settings: SimulatedSettings,
    simulator: Simulator<'a>,
    factory: Box<dyn BatchFactory>,
}

impl<'a> LearnerSetup<'a> {
    pub fn new(
        model: &'a Model,
        factory: Box<dyn BatchFactory>,
        settings: SimulatedSettings,
        sampling: Sampling,
    ) -> Result<Self, Error> {
        Ok(Self {
            model,
            settings,
            simulator: Simulator::new(model, sampling, SimdPath::best())?,
            factory,
        })
    }
}

/// The simulations for one answer. It never gives two ensembles the same run.
pub(super) struct Simulation<'a> {
    pub learner: &'a LearnerSetup<'a>,
    pub budget: Budget,
    progress: &'a dyn Progress,
    next_run: u64,
}

/// Every step size on every run. A run's step sizes see the same samples, which makes their comparison less noisy.
pub(super) struct Ensemble<'a> {
    model: &'a Model,
    batches: Vec<Batch<'a>>,
    step_size_count: usize,
    run_count: usize,
    step_count: u64,
}

impl<'a> Simulation<'a> {
    pub fn new(learner: &'a LearnerSetup<'a>, progress: &'a dyn Progress) -> Self {
        Self {
            learner,
            budget: Budget::new(learner.model.problem(), &learner.settings),
            progress,
            next_run: FIRST_RUN,
        }
    }

    /// Starts `run_count` new runs of each of θ's step sizes `alphas`.
    pub fn start_ensemble(&mut self, alphas: &[f64], run_count: usize) -> Ensemble<'a> {
        let LearnerSetup {
            model,
            settings,
            simulator,
            factory,
        } = self.learner;
        let options = BatchOptions {
            radii: settings.get_radii(),
            is_averaged: settings.iterate == Iterate::Average,
            decay: settings.decay.and_then(Decay::create_factor_schedule),
        };
        let create_setting = |&alpha: &f64| {
            LearnerSetting::new([alpha, settings.compute_alpha_y(alpha)], settings.lambda)
        };
        let learner_settings: Vec<_> = alphas.iter().map(create_setting).collect();
        let runs_per_batch = LEARNERS_PER_BATCH.div_ceil(alphas.len());
        let runs = self.next_run..self.next_run + run_count as u64;
        self.next_run = runs.end;
        let create_batch = |first_run: u64| {
            let batch_runs = first_run..runs.end.min(first_run + runs_per_batch as u64);
            simulator.create_batch(
                &**factory,
                options,
                &learner_settings,
                settings.seed,
                batch_runs,
            )
        };
        Ensemble {
            model,
            batches: runs
                .clone()
                .step_by(runs_per_batch)
                .map(create_batch)
                .collect(),
            step_size_count: alphas.len(),
            run_count,
            step_count: 0,
        }
    }

    /// Continues `ensemble` until each learner has made `step_count` updates, and charges them to the budget.
    pub fn advance_ensemble(
        &mut self,
        ensemble: &mut Ensemble<'_>,
        step_count: u64,
    ) -> Result<(), Cancelled> {
        let updates = ensemble.count_updates_to(step_count);
        let progress = self.progress;
        progress.expect(updates as u64);
        ensemble
            .batches
            .par_iter_mut()
            .try_for_each(|batch| batch.advance_to(step_count, |_| check_cancellation(progress)))?;
        progress.advance(updates as u64);
        self.budget.spend_updates(updates);
        ensemble.step_count = step_count;
        Ok(())
    }
}

impl Ensemble<'_> {
    pub fn get_run_count(&self) -> usize {
        self.run_count
    }

    /// The updates that all the learners together need to reach `step_count`.
    pub fn count_updates_to(&self, step_count: u64) -> f64 {
        (step_count - self.step_count) as f64 * (self.run_count * self.step_size_count) as f64
    }

    /// The current errors, by step size and then by run. That of a diverged run is infinite.
    pub fn compute_errors(&mut self, measure: Measure) -> Vec<Vec<f64>> {
        let model = self.model;
        let errors: Vec<_> = self
            .batches
            .par_iter_mut()
            .flat_map_iter(|batch| batch.read_weights(Block::Theta))
            .map(|theta| model.compute_error(measure, &theta))
            .map(|error| if error.is_nan() { f64::INFINITY } else { error })
            .collect();
        let select_step_size = |index: usize| {
            errors[index..]
                .iter()
                .step_by(self.step_size_count)
                .copied()
                .collect()
        };
        (0..self.step_size_count).map(select_step_size).collect()
    }
}
