//! The scalar state of a group: as many learners as a vector has lanes.

use std::ops::Range;

use gtd_core::Schedule;
use gtd_core::update::{PerBlock, Products, RecurrentState, StepParameters, Update};

use crate::vector::{Vector, build_vector};

/// One learner's parameters.
#[derive(Clone, Copy, Debug)]
pub struct LearnerSetting {
    /// The step sizes of θ and y.
    pub step_sizes: PerBlock<f64>,
    /// The trace decay.
    pub lambda: f64,
}

impl LearnerSetting {
    /// From the step sizes of θ and y, and λ.
    pub fn new([theta, y]: [f64; 2], lambda: f64) -> Self {
        Self {
            step_sizes: PerBlock { theta, y },
            lambda,
        }
    }
}

/// What all the learners of a batch have in common.
#[derive(Clone, Copy, Debug)]
pub struct BatchOptions {
    /// The projection radii of θ and y; infinite for no projection.
    pub radii: [f64; 2],
    /// Whether the output is the mean of the iterates, each weighted by its step size.
    pub is_averaged: bool,
    /// The factor on every step size, over time. `None` for constant step sizes.
    pub decay: Option<Schedule>,
}

/// What the lanes of a group hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LaneMode {
    /// Consecutive runs of one setting, without traces.
    Runs,
    /// Consecutive runs of one setting, with traces.
    RunsWithTraces,
    /// Settings on one run, without traces.
    Settings,
    /// Settings on one run, with traces.
    SettingsWithTraces,
}

/// The learners of one group.
pub struct GroupSpec {
    /// The index of lane 0 among the batch's learners.
    first_learner: usize,
    /// The run of lane 0.
    first_run: usize,
    /// One for each lane in use.
    settings: Vec<LearnerSetting>,
}

impl GroupSpec {
    /// Divides `settings` on `run_count` runs into groups of at most `group_size` learners.
    pub fn partition(
        mode: LaneMode,
        settings: &[LearnerSetting],
        run_count: usize,
        group_size: usize,
    ) -> Vec<Self> {
        let mut groups = Vec::new();
        if matches!(mode, LaneMode::Runs | LaneMode::RunsWithTraces) {
            for first_run in (0..run_count).step_by(group_size) {
                let settings = vec![settings[0]; group_size.min(run_count - first_run)];
                groups.push(Self {
                    first_learner: first_run,
                    first_run,
                    settings,
                });
            }
            return groups;
        }
        for first_run in 0..run_count {
            for (index, chunk) in settings.chunks(group_size).enumerate() {
                let first_learner = first_run * settings.len() + index * group_size;
                groups.push(Self {
                    first_learner,
                    first_run,
                    settings: chunk.to_vec(),
                });
            }
        }
        groups
    }

    pub fn get_learner_range(&self) -> Range<usize> {
        self.first_learner..self.first_learner + self.settings.len()
    }
}

/// The interface between a layout, which writes `products` and reads `update`, and an executor, which does the reverse.
pub struct GroupState<V> {
    /// The run of lane 0.
    pub first_run: u32,
    /// The number of lanes in use.
    pub learner_count: usize,
    /// The step sizes before any decay.
    pub initial_step_sizes: PerBlock<V>,
    pub parameters: StepParameters<V>,
    pub recurrent: RecurrentState<V>,
    pub products: Products<V>,
    pub update: Update<V>,
}

impl<V: Vector> GroupState<V> {
    /// Unused lanes get step sizes of 0, so that they never trigger a projection.
    pub fn new(spec: &GroupSpec, options: BatchOptions, initial_theta: &[f64], zero: V) -> Self {
        let gather = |get_value: fn(&LearnerSetting) -> f64| {
            build_vector(zero, |lane| spec.settings.get(lane).map_or(0.0, get_value))
        };
        let [theta, y] = options.radii.map(|radius| zero.constant(radius * radius));
        let step_sizes = PerBlock {
            theta: gather(|s| s.step_sizes.theta),
            y: gather(|s| s.step_sizes.y),
        };
        Self {
            first_run: spec.first_run as u32,
            learner_count: spec.settings.len(),
            initial_step_sizes: step_sizes,
            parameters: StepParameters {
                step_sizes,
                squared_radii: PerBlock { theta, y },
                lambda: gather(|setting| setting.lambda),
            },
            recurrent: RecurrentState::new(
                zero.constant(initial_theta.iter().map(|weight| weight * weight).sum()),
            ),
            products: Products::splat(zero),
            update: Update::identity(zero),
        }
    }

    /// Sets the step sizes to `factor` times the initial ones.
    #[inline(always)]
    pub fn scale_step_sizes(&mut self, factor: V) {
        self.parameters.step_sizes = PerBlock {
            theta: self.initial_step_sizes.theta * factor,
            y: self.initial_step_sizes.y * factor,
        };
    }
}
