//! Connects a model and its sampler to `gtd-engine`.

use std::ops::Range;

use gtd_core::SimdPath;
use gtd_engine::{
    Batch, BatchFactory, BatchOptions, Engine, LearnerSetting, OutcomeBlock, OutcomeSource,
    ProblemTables,
};

use crate::model::Weighted;
use crate::sampling::sampler::{RunState, Sampler};
use crate::sampling::stream::Population;
use crate::{Error, Model, Sampling};

/// A problem prepared for many runs under one kind of sampling, on one SIMD path.
pub(crate) struct Simulator<'a> {
    pub engine: Engine<'a>,
    pub population: Population<'a>,
}

impl<'a> Simulator<'a> {
    pub fn new(model: &'a Model, sampling: Sampling, path: SimdPath) -> Result<Self, Error> {
        let (population, problem) = (Population::new(model, sampling)?, model.problem());
        let convert = |&Weighted {
                           outcome,
                           phi_phi,
                           phi_difference,
                           difference_difference,
                       }| gtd_engine::Outcome {
            state: outcome.state,
            next_state: outcome.next,
            rho: outcome.rho,
            reward: outcome.reward,
            behaviour_probability: problem.get_spec().behaviour[outcome.state][outcome.action],
            phi_phi,
            phi_difference,
            difference_difference,
        };
        let tables = ProblemTables {
            features: problem.feature_table.get_values(),
            gamma: problem.gamma(),
            initial_theta: problem.initial_theta(),
            outcomes: population.samples.iter().map(convert).collect(),
        };
        Ok(Self {
            engine: Engine::new(tables, path),
            population,
        })
    }

    /// Creates a learner for each of `settings` on each of `runs`.
    pub fn create_batch(
        &self,
        factory: &dyn BatchFactory,
        options: BatchOptions,
        settings: &[LearnerSetting],
        seed: u64,
        runs: Range<u64>,
    ) -> Batch<'_> {
        let sampler = &self.population.sampler;
        let states = runs.map(|run| sampler.start_run(seed, run)).collect();
        self.engine.create_batch(
            factory,
            options,
            settings,
            Box::new(SampledRuns { sampler, states }),
        )
    }
}

struct SampledRuns<'a> {
    sampler: &'a Sampler,
    states: Vec<RunState>,
}

impl OutcomeSource for SampledRuns<'_> {
    fn get_run_count(&self) -> usize {
        self.states.len()
    }

    fn fill_block(&mut self, blocks: &mut [OutcomeBlock]) {
        self.sampler.fill_blocks(&mut self.states, blocks);
    }
}
