//! A run's samples, one at a time.

use std::borrow::Cow;

use gtd_engine::OutcomeBlock;

use crate::model::Weighted;
use crate::problem::{Outcome, Ratios};
use crate::sampling::error::SamplingError;
use crate::sampling::sampler::{RunState, Sampler};
use crate::{Error, Model, Problem, Sampling};

/// One sample.
///
/// Independent samples that are equivalent to every learner are merged: those with ρ = 0 as terminated with no reward,
/// and those that differ only in their action with the first such action.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    /// The state.
    pub state: usize,
    /// The action.
    pub action: usize,
    /// The next state, or `None` if the transition terminates.
    pub next: Option<usize>,
    /// The reward.
    pub reward: f64,
    /// The importance ratio, or its estimate if the problem has `estimated_rho`.
    pub rho: f64,
}

/// The outcomes that can be drawn, and their sampler.
pub(crate) struct Population<'a> {
    pub samples: Cow<'a, [Weighted]>,
    pub sampler: Sampler,
}

impl<'a> Population<'a> {
    pub fn new(model: &'a Model, sampling: Sampling) -> Result<Self, Error> {
        if sampling == Sampling::Iid {
            let samples = &model.get_learner_model().samples;
            let sampler =
                Sampler::independent(samples.iter().map(|sample| sample.outcome.probability));
            return Ok(Self {
                samples: Cow::Borrowed(samples),
                sampler,
            });
        }
        if model.problem().get_spec().state_weights.is_some() {
            Err(SamplingError::TrajectoryWithStateWeights {
                problem: model.problem().name().to_owned(),
            })?;
        }
        Ok(Self::from_trajectories(model.problem(), Ratios::Learner))
    }

    fn from_trajectories(problem: &Problem, ratios: Ratios) -> Self {
        let reachable = (0..problem.states()).filter(|&state| problem.is_reachable[state]);
        let outcomes: Vec<_> = reachable
            .flat_map(|state| problem.list_outcomes(ratios, state))
            .collect();
        let sampler = Sampler::trajectory(&outcomes, &problem.start());
        Self {
            samples: Cow::Owned(Weighted::from_outcomes(problem, outcomes)),
            sampler,
        }
    }
}

/// A position in one run's infinite sequence of outcomes.
pub(crate) struct Cursor {
    run: [RunState; 1],
    block: [OutcomeBlock; 1],
    /// The offset of the next outcome. A block has 256.
    offset: u8,
}

impl Cursor {
    pub fn new(sampler: &Sampler, seed: u64, run: u64) -> Self {
        Self {
            run: [sampler.start_run(seed, run)],
            block: Default::default(),
            offset: 0,
        }
    }

    pub fn draw_outcome(&mut self, population: &Population<'_>) -> Outcome {
        if self.offset == 0 {
            population
                .sampler
                .fill_blocks(&mut self.run, &mut self.block);
        }
        let id = self.block[0].get_id(self.offset);
        self.offset = self.offset.wrapping_add(1);
        population.samples[id as usize].outcome
    }
}

/// The infinite sequence of one run's samples: the ones that `verify` and `compare` give that run.
pub struct Steps<'a> {
    population: Population<'a>,
    cursor: Cursor,
    states: usize,
}

impl<'a> Steps<'a> {
    fn new(population: Population<'a>, problem: &Problem, seed: u64, run: u64) -> Self {
        Self {
            cursor: Cursor::new(&population.sampler, seed, run),
            population,
            states: problem.states(),
        }
    }

    /// Moves to the first step of another run, without building the sampler again.
    pub fn restart(&mut self, seed: u64, run: u64) {
        self.cursor = Cursor::new(&self.population.sampler, seed, run);
    }
}

impl Iterator for Steps<'_> {
    type Item = Step;

    fn next(&mut self) -> Option<Step> {
        let Outcome {
            state,
            action,
            next,
            reward,
            rho,
            ..
        } = self.cursor.draw_outcome(&self.population);
        Some(Step {
            state,
            action,
            next: (next < self.states).then_some(next),
            reward,
            rho,
        })
    }
}

impl Model {
    /// The samples of run number `run` of this seed.
    pub fn steps(&self, sampling: Sampling, seed: u64, run: u64) -> Result<Steps<'_>, Error> {
        Ok(Steps::new(
            Population::new(self, sampling)?,
            self.problem(),
            seed,
            run,
        ))
    }
}

impl Problem {
    /// The behaviour policy's trajectory in run 0 of this seed. It needs no model, and ignores `state_weights`
    /// and `estimated_rho`.
    pub(crate) fn trajectory(&self, seed: u64) -> Steps<'_> {
        Steps::new(
            Population::from_trajectories(self, Ratios::True),
            self,
            seed,
            0,
        )
    }
}
