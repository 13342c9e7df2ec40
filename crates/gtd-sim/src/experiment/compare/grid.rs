//! The points of a sweep's grid, and the trials that are run for them.

use gtd_engine::LearnerSetting;

use super::contender::Contender;
use super::request::Compare;
use super::results::{GridAxis, Setting};

/// A setting that is run. One stands for several points of the grid where η has no effect.
#[derive(Clone, Copy)]
pub(super) struct Trial {
    pub contender_index: usize,
    pub learner: LearnerSetting,
}

/// Shards store results by the index of their trial, so the order of `trials` is part of their format.
#[derive(Default)]
pub(super) struct Grid {
    /// Each point, with the index of its trial.
    pub points: Vec<(Setting, usize)>,
    pub trials: Vec<Trial>,
}

impl Grid {
    /// By contender, then λ, η and α.
    pub fn new(request: &Compare) -> Self {
        let mut grid = Self::default();
        for (contender_index, contender) in request.contenders.iter().enumerate() {
            // LSTD has no step sizes.
            let list_values = |values: &[f64]| match contender.factory {
                Some(_) => values.iter().copied().map(Some).collect(),
                None => vec![None],
            };
            let (alphas, etas) = (list_values(&request.alphas), list_values(&request.etas));
            for &lambda in request
                .lambdas
                .iter()
                .filter(|&&lambda| contender.allows_traces || lambda == 0.0)
            {
                for (eta_index, &eta) in etas.iter().enumerate() {
                    for (alpha_index, &alpha) in alphas.iter().enumerate() {
                        let setting = Setting {
                            algorithm: contender.get_label(),
                            alpha,
                            eta,
                            lambda,
                        };
                        if contender.uses_y || eta_index == 0 {
                            grid.add_trial(contender_index, setting);
                        } else {
                            grid.points
                                .push((setting, grid.trials.len() - alphas.len() + alpha_index));
                        }
                    }
                }
            }
        }
        grid
    }

    pub fn add_trial(&mut self, contender_index: usize, setting: Setting) {
        let (alpha, eta) = (setting.alpha.unwrap_or(0.0), setting.eta.unwrap_or(0.0));
        self.points.push((setting, self.trials.len()));
        self.trials.push(Trial {
            contender_index,
            learner: LearnerSetting::new([alpha, alpha * eta], setting.lambda),
        });
    }
}

/// The axes on which `setting` is the grid's least or greatest value, though a further one would be valid.
pub(super) fn list_edges(
    request: &Compare,
    contender: &Contender,
    setting: Setting,
) -> Vec<GridAxis> {
    let axes = [
        (
            GridAxis::Alpha,
            setting.alpha,
            &request.alphas,
            f64::INFINITY,
        ),
        (
            GridAxis::Eta,
            setting.eta.filter(|_| contender.uses_y),
            &request.etas,
            f64::INFINITY,
        ),
        (
            GridAxis::Lambda,
            contender.allows_traces.then_some(setting.lambda),
            &request.lambdas,
            1.0,
        ),
    ];
    let find_edge = |(axis, value, values, maximum): (GridAxis, Option<f64>, &Vec<f64>, f64)| {
        let value = value?;
        let (has_lower, has_higher) = (
            values.iter().any(|&x| x < value),
            values.iter().any(|&x| x > value),
        );
        ((has_higher && !has_lower && value > 0.0) || (has_lower && !has_higher && value < maximum))
            .then_some(axis)
    };
    axes.into_iter().filter_map(find_edge).collect()
}
