//! A learner that takes transitions as numpy arrays.

use gtd_core::{
    Algorithm, Batch, BatchError, Column, CsrRows, Dense, DenseVec, FeatureMatrix, Options, Reads,
    ReadsRows, Rows, Schedule, Sparse, SparseVec, Store, Transition,
};
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use serde::Deserialize;

use crate::call::{convert_learner_error, make_value_error, parse_keywords, rename_parameter};
use crate::divergence::DivergenceMonitor;

/// A keyword that is absent keeps the library's default.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LearnerKeywords {
    algorithm: String,
    feature_count: usize,
    alpha: f64,
    eta: Option<f64>,
    lambda: Option<f64>,
    decay: Option<(f64, f64)>,
    radius: Option<f64>,
    radius_y: Option<f64>,
    average: bool,
    initial_theta: Option<Vec<f64>>,
    sparse: bool,
}

impl LearnerKeywords {
    fn make_schedule(&self, step_size: f64) -> Schedule {
        self.decay.map_or(step_size.into(), |(delay, power)| {
            Schedule::decaying(step_size, delay, power)
        })
    }

    fn build_learner<S: Store<Float = f64>>(
        &self,
        store: S,
    ) -> PyResult<gtd_core::Learner<Algorithm, S>> {
        let algorithm = self
            .algorithm
            .parse()
            .map_err(|error| make_value_error(format!("algorithm: {error}")))?;
        let mut options = Options::new(self.make_schedule(self.alpha));
        if let Some(eta) = self.eta {
            options = options.y_step(self.make_schedule(eta * self.alpha));
        }
        if let Some(lambda) = self.lambda {
            options = options.lambda(lambda);
        }
        if let Some(radius_y) = self.radius_y.or(self.radius) {
            options = options.projected(self.radius.unwrap_or(f64::INFINITY), radius_y);
        }
        let learner = gtd_core::Learner::new(
            algorithm,
            store,
            if self.average {
                options.averaged()
            } else {
                options
            },
        );
        match &self.initial_theta {
            Some(theta) => learner.and_then(|learner| learner.starting_at(theta)),
            None => learner,
        }
        .map_err(convert_learner_error)
    }
}

enum StoredLearner {
    Dense(gtd_core::Learner<Algorithm, DenseVec<f64>>),
    Sparse(gtd_core::Learner<Algorithm, SparseVec<f64>>),
}

/// Evaluates `$body` with `$learner` bound to whichever learner `$stored` holds.
macro_rules! with_learner {
    ($stored:expr, $learner:ident => $body:expr) => {
        match $stored {
            StoredLearner::Dense($learner) => $body,
            StoredLearner::Sparse($learner) => $body,
        }
    };
}

/// Features, as `gtd._learner` has converted them.
#[derive(FromPyObject)]
enum Features<'py> {
    Dense(PyReadonlyArray2<'py, f64>),
    Indices(PyReadonlyArray2<'py, i64>),
    Compressed(
        PyReadonlyArray1<'py, i64>,
        PyReadonlyArray1<'py, i64>,
        PyReadonlyArray1<'py, f64>,
    ),
}

#[derive(FromPyObject)]
enum Numbers<'py> {
    Values(PyReadonlyArray1<'py, f64>),
    Constant(f64),
}

impl Numbers<'_> {
    fn as_column(&self) -> PyResult<Column<'_, f64>> {
        Ok(match self {
            Self::Values(values) => Column::Values(values.as_slice()?),
            Self::Constant(value) => Column::Constant(*value),
        })
    }
}

/// What a batch has besides its features.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Scalars<'py> {
    reward: PyReadonlyArray1<'py, f64>,
    discount: Numbers<'py>,
    rho: Option<Numbers<'py>>,
    target_prob: Option<Numbers<'py>>,
    behaviour_prob: Option<Numbers<'py>>,
    truncated: Option<PyReadonlyArray1<'py, bool>>,
}

impl Scalars<'_> {
    /// Returns each row's TD error. `first_index` is the index of the batch's first row in the caller's arrays.
    fn step_batch<F, S>(
        &self,
        learner: &mut gtd_core::Learner<Algorithm, S>,
        phi: F,
        next_phi: F,
        first_index: usize,
    ) -> PyResult<Vec<f64>>
    where
        F: FeatureMatrix + Sync,
        S: Store<Float = f64> + ReadsRows<F> + Send,
    {
        let rewards = self.reward.as_slice()?;
        let mut batch = Batch::new(phi, rewards, next_phi, self.discount.as_column()?);
        if let Some(rho) = &self.rho {
            batch = batch.rho(rho.as_column()?);
        }
        if let (Some(target), Some(behaviour)) = (&self.target_prob, &self.behaviour_prob) {
            batch = batch.probabilities(target.as_column()?, behaviour.as_column()?);
        }
        if let Some(truncated) = &self.truncated {
            batch = batch.truncated(truncated.as_slice()?);
        }
        let mut td_errors = vec![0.0; rewards.len()];
        let step = || learner.step_batch_with_td_errors(&batch, &mut td_errors);
        match self.reward.py().detach(step) {
            Ok(()) => Ok(td_errors),
            Err(BatchError::Shape(error)) => Err(convert_learner_error(error)),
            Err(BatchError::Transition { index, error }) => {
                Err(make_value_error(BatchError::Transition {
                    index: first_index + index,
                    error: rename_parameter(error),
                }))
            }
        }
    }
}

/// The arguments of one step.
struct Step<'a, 'py> {
    phi: &'a Bound<'py, PyAny>,
    reward: f64,
    next_phi: &'a Bound<'py, PyAny>,
    discount: f64,
    rho: f64,
}

impl Step<'_, '_> {
    /// The TD error, or `None` and no step unless both vectors are contiguous arrays of `E` that `is_usable` accepts.
    fn try_take<E: numpy::Element, S: Store<Float = f64> + Reads<E>>(
        &self,
        learner: &mut gtd_core::Learner<Algorithm, S>,
        is_usable: impl Fn(&[E]) -> bool,
    ) -> Option<Result<f64, gtd_core::Error>> {
        let phi = self.phi.extract::<PyReadonlyArray1<'_, E>>().ok()?;
        let next_phi = self.next_phi.extract::<PyReadonlyArray1<'_, E>>().ok()?;
        let phi = phi.as_slice().ok().filter(|phi| is_usable(phi))?;
        let transition =
            Transition::new(phi, self.reward, next_phi.as_slice().ok()?, self.discount);
        Some(learner.step(transition.rho(self.rho)))
    }
}

fn view_rows<'a, T: numpy::Element>(array: &'a PyReadonlyArray2<'_, T>) -> PyResult<Rows<'a, T>> {
    Ok(Rows::new(array.as_slice()?, array.shape()[1]))
}

impl Features<'_> {
    fn view_compressed(&self) -> PyResult<CsrRows<'_, i64, f64>> {
        let Self::Compressed(offsets, indices, values) = self else {
            return Err(make_value_error("phi and next_phi must have the same form"));
        };
        CsrRows::new(offsets.as_slice()?, indices.as_slice()?, values.as_slice()?)
            .map_err(convert_learner_error)
    }
}

#[pyclass(module = "gtd._native")]
pub struct Learner {
    stored: StoredLearner,
    keywords: LearnerKeywords,
    monitor: DivergenceMonitor,
}

#[pymethods]
impl Learner {
    #[new]
    fn new(keywords: &Bound<'_, PyAny>) -> PyResult<Self> {
        let keywords: LearnerKeywords = parse_keywords(keywords)?;
        let stored = match keywords.sparse {
            true => StoredLearner::Sparse(keywords.build_learner(
                Sparse::vec(keywords.feature_count).map_err(convert_learner_error)?,
            )?),
            false => StoredLearner::Dense(keywords.build_learner(
                Dense::vec(keywords.feature_count).map_err(convert_learner_error)?,
            )?),
        };
        let monitor = DivergenceMonitor::new(keywords.initial_theta.iter().flatten().copied());
        Ok(Self {
            stored,
            keywords,
            monitor,
        })
    }

    /// Returns the last row's TD error, or NaN if there is no row.
    fn update(
        &mut self,
        phi: Features<'_>,
        next_phi: Features<'_>,
        scalars: Scalars<'_>,
        first_index: usize,
    ) -> PyResult<f64> {
        let td_errors = match (&mut self.stored, &phi, &next_phi) {
            (StoredLearner::Dense(learner), Features::Dense(phi), Features::Dense(next_phi)) => {
                scalars.step_batch(learner, view_rows(phi)?, view_rows(next_phi)?, first_index)
            }
            (
                StoredLearner::Sparse(learner),
                Features::Indices(phi),
                Features::Indices(next_phi),
            ) => scalars.step_batch(learner, view_rows(phi)?, view_rows(next_phi)?, first_index),
            (StoredLearner::Sparse(learner), ..) => scalars.step_batch(
                learner,
                phi.view_compressed()?,
                next_phi.view_compressed()?,
                first_index,
            ),
            (StoredLearner::Dense(_), ..) => Err(make_value_error(
                "phi and next_phi must be dense, as this learner is",
            )),
        }?;
        let rewards = &scalars.reward;
        self.monitor
            .check_steps(rewards.py(), rewards.as_slice()?, &td_errors)?;
        Ok(td_errors.last().copied().unwrap_or(f64::NAN))
    }

    /// The TD error of one step on the arguments as they are. `None` if they need converting or checking first.
    fn try_step<'py>(
        &mut self,
        phi: &Bound<'py, PyAny>,
        reward: &Bound<'py, PyAny>,
        next_phi: &Bound<'py, PyAny>,
        discount: &Bound<'py, PyAny>,
        rho: &Bound<'py, PyAny>,
    ) -> PyResult<Option<f64>> {
        let (Ok(reward), Ok(discount), Ok(rho)) =
            (reward.extract(), discount.extract(), rho.extract())
        else {
            return Ok(None);
        };
        let step = Step {
            phi,
            reward,
            next_phi,
            discount,
            rho,
        };
        let result = match &mut self.stored {
            StoredLearner::Dense(learner) => step.try_take::<f64, _>(learner, |_| true),
            // A vector of only zeros and ones may hold binary features, and not indices.
            StoredLearner::Sparse(learner) => {
                step.try_take::<i64, _>(learner, |indices| indices.iter().any(|&index| index > 1))
            }
        };
        let Some(td_error) = result.transpose().map_err(convert_learner_error)? else {
            return Ok(None);
        };
        self.monitor.check_steps(phi.py(), &[reward], &[td_error])?;
        Ok(Some(td_error))
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        phi: Features<'py>,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let values: Result<Vec<_>, _> = match (&self.stored, &phi) {
            (StoredLearner::Dense(learner), Features::Dense(rows)) => rows
                .as_slice()?
                .chunks(rows.shape()[1].max(1))
                .map(|row| learner.predict(row))
                .collect(),
            (StoredLearner::Sparse(learner), Features::Indices(rows)) => rows
                .as_slice()?
                .chunks(rows.shape()[1].max(1))
                .map(|row| learner.predict(row))
                .collect(),
            (StoredLearner::Sparse(learner), Features::Compressed(offsets, indices, values)) => {
                phi.view_compressed()?;
                let entries: Vec<_> = indices
                    .as_slice()?
                    .iter()
                    .copied()
                    .zip(values.as_slice()?.iter().copied())
                    .collect();
                offsets
                    .as_slice()?
                    .array_windows()
                    .map(|&[start, end]| learner.predict(&entries[start as usize..end as usize]))
                    .collect()
            }
            _ => {
                return Err(make_value_error(
                    "phi must be dense or sparse, as this learner is",
                ));
            }
        };
        Ok(PyArray1::from_vec(
            py,
            values.map_err(convert_learner_error)?,
        ))
    }

    fn end_episode(&mut self) {
        with_learner!(&mut self.stored, learner => learner.end_episode());
    }

    fn set_step_sizes(&mut self, alpha: f64, eta: Option<f64>) -> PyResult<()> {
        let alpha_y = eta.or(self.keywords.eta).map_or(alpha, |eta| eta * alpha);
        let theta = self.keywords.make_schedule(alpha);
        let y = self.keywords.make_schedule(alpha_y);
        with_learner!(&mut self.stored, learner => learner.set_step_sizes(theta, y))
            .map_err(convert_learner_error)
    }

    /// `theta`, `y` or `mean_theta`. The last is `None` unless the learner averages.
    fn get_weights<'py>(&self, py: Python<'py>, name: &str) -> Option<Bound<'py, PyArray1<f64>>> {
        with_learner!(&self.stored, learner => match name {
            "theta" => Some(PyArray1::from_iter(py, learner.theta())),
            "y" => Some(PyArray1::from_iter(py, learner.y())),
            _ => learner.mean_theta().map(|weights| PyArray1::from_iter(py, weights)),
        })
    }

    fn count_steps(&self) -> u64 {
        with_learner!(&self.stored, learner => learner.steps())
    }

    fn save_checkpoint(&self) -> PyResult<String> {
        serde_json::to_string(&with_learner!(&self.stored, learner => learner.checkpoint()))
            .map_err(make_value_error)
    }

    fn restore_checkpoint(&mut self, text: &str) -> PyResult<()> {
        let checkpoint = serde_json::from_str(text).map_err(make_value_error)?;
        with_learner!(&mut self.stored, learner => learner.restore(&checkpoint))
            .map_err(make_value_error)?;
        self.monitor =
            with_learner!(&self.stored, learner => DivergenceMonitor::new(learner.theta()));
        Ok(())
    }
}
