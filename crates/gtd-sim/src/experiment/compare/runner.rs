//! Running trials and measuring their errors.

use std::ops::Range;

use gtd_bounds::Measure;
use gtd_core::update::Block;
use gtd_engine::{BatchOptions, Distance};

use super::distance::build_distance;
use super::grid::Trial;
use super::lstd::Lstd;
use super::request::Compare;
use super::statistics::{CurveStatistics, Recorder};
use crate::execution::progress::{Cancelled, create_reporter};
use crate::execution::simulator::Simulator;
use crate::linear::compute_norm;
use crate::sampling::stream::Cursor;
use crate::{Decay, Error, Progress};

/// A run has diverged once an error is this many times its scale.
const DIVERGENCE_FACTOR: f64 = 1e6;

/// LSTD reports progress, and polls for cancellation, after this many samples.
const LSTD_REPORT_INTERVAL: u64 = 1024;

/// Arrays of two hold the rmspbe and the value error.
pub(super) struct TrialRunner<'a> {
    pub request: &'a Compare,
    pub simulator: Simulator<'a>,
    distances: [Distance; 2],
    divergence_thresholds: [f64; 2],
    /// The update counts at which errors are measured.
    pub points: Vec<u64>,
}

impl<'a> TrialRunner<'a> {
    pub fn new(request: &'a Compare) -> Result<Self, Error> {
        let (model, initial_theta) = (&request.model, request.model.problem().initial_theta());
        let simulator = Simulator::new(model, request.sampling, request.simd)?;
        // Where the value is zero, neither noise nor rounding must count as divergence.
        let max_reward = model
            .problem()
            .transitions()
            .iter()
            .fold(0.0, |max, transition| transition.reward.abs().max(max));
        let min_scale =
            (max_reward + compute_norm(&initial_theta) * model.tau_c().sqrt()) / DIVERGENCE_FACTOR;
        let scale = model
            .value_error(&vec![0.0; initial_theta.len()])
            .max(min_scale);
        let initial_errors = [
            model.rmspbe(&initial_theta),
            model.value_error(&initial_theta),
        ];
        let distances = rayon::join(
            || build_distance(model, Measure::Rmspbe),
            || build_distance(model, Measure::ValueError),
        );
        Ok(Self {
            request,
            simulator,
            distances: distances.into(),
            divergence_thresholds: initial_errors.map(|error| DIVERGENCE_FACTOR * error.max(scale)),
            points: (0..request.steps)
                .step_by(request.every as usize)
                .chain([request.steps])
                .collect(),
        })
    }

    /// The statistics of `trials`, which share a contender, on `runs`. LSTD takes one trial and one run.
    pub fn run_trials(
        &self,
        trials: &[Trial],
        runs: Range<u64>,
        progress: &dyn Progress,
    ) -> Result<Vec<CurveStatistics>, Cancelled> {
        let Self {
            request,
            simulator,
            distances,
            points,
            ..
        } = self;
        let mut recorder = Recorder::new(
            trials.len(),
            runs.end - runs.start,
            points.len(),
            self.divergence_thresholds,
        );
        let mut report = create_reporter(progress, request.steps, recorder.errors.len() as u64);
        let Some(factory) = &request.contenders[trials[0].contender_index].factory else {
            self.run_lstd(
                trials[0].learner.lambda,
                runs.start,
                &mut recorder,
                &mut report,
            )?;
            return Ok(recorder.build_statistics());
        };
        let settings: Vec<_> = trials.iter().map(|trial| trial.learner).collect();
        let options = BatchOptions {
            radii: request.get_radii(),
            is_averaged: request.averaged,
            decay: request.decay.and_then(Decay::create_factor_schedule),
        };
        let mut batch = simulator.create_batch(&**factory, options, &settings, request.seed, runs);
        for &point in points {
            batch.advance_to(point, &mut report)?;
            batch.visit_groups(Block::Theta, &mut |learners, theta| {
                let [rmspbe, value_error] = distances
                    .each_ref()
                    .map(|distance| distance.measure_group(request.simd, theta));
                for (lane, errors) in recorder.errors[learners].iter_mut().enumerate() {
                    *errors = [rmspbe[lane], value_error[lane]];
                }
            });
            recorder.record_point();
        }
        Ok(recorder.build_statistics())
    }

    fn run_lstd(
        &self,
        lambda: f64,
        run: u64,
        recorder: &mut Recorder,
        report: &mut dyn FnMut(u64) -> Result<(), Cancelled>,
    ) -> Result<(), Cancelled> {
        let (model, population) = (&self.request.model, &self.simulator.population);
        let (mut lstd, mut cursor) = (
            Lstd::new(model, lambda),
            Cursor::new(&population.sampler, self.request.seed, run),
        );
        let mut sample_count = 0;
        for &point in &self.points {
            while sample_count < point {
                let end = point.min(sample_count + LSTD_REPORT_INTERVAL);
                (sample_count..end).for_each(|_| lstd.add_sample(cursor.draw_outcome(population)));
                sample_count = end;
                report(sample_count)?;
            }
            let theta = lstd.solve_theta();
            recorder.errors[0] = [model.rmspbe(&theta), model.value_error(&theta)];
            recorder.record_point();
        }
        Ok(())
    }
}
