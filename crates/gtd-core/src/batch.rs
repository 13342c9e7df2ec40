//! Many transitions, borrowed as columns.

use crate::features::FeatureMatrix;
use crate::transition::{RowTransition, Scalars};
use crate::{Error, Float};

/// A scalar column of a [`Batch`]. A number or a slice converts to it.
#[derive(Clone, Copy, Debug)]
pub enum Column<'a, T> {
    /// The same value for every transition.
    Constant(T),
    /// One value for each transition.
    Values(&'a [T]),
}

impl<T: Float> From<T> for Column<'_, T> {
    fn from(value: T) -> Self {
        Self::Constant(value)
    }
}

macro_rules! impl_column_conversions {
    ($($float:ty),*) => {$(
        impl<'a, V: AsRef<[$float]> + ?Sized> From<&'a V> for Column<'a, $float> {
            fn from(values: &'a V) -> Self {
                Self::Values(values.as_ref())
            }
        }
    )*};
}

impl_column_conversions!(f32, f64);

impl<T: Float> Column<'_, T> {
    fn check_length(&self, name: &'static str, expected: usize) -> Result<(), Error> {
        match self {
            Self::Constant(_) => Ok(()),
            Self::Values(values) => Error::require_length(name, values.len(), expected),
        }
    }

    #[inline(always)]
    fn get_value(&self, index: usize) -> T {
        match *self {
            Self::Constant(value) => value,
            Self::Values(values) => values[index],
        }
    }
}

/// Consecutive transitions for [`Learner::step_batch`](crate::Learner::step_batch). It copies nothing.
///
/// `F` is [`Rows`](crate::Rows) or [`CsrRows`](crate::CsrRows), with one row for each transition.
///
/// ```
/// use gtd_core::{Batch, Dense, Learner, Options, Rows, Td};
/// let mut learner = Learner::new(Td, Dense::vec(2)?, Options::new(0.5))?;
/// let (features, next_features) = ([0.0, 1.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]);
/// let batch = Batch::new(Rows::new(&features, 2), &[1.0, 0.0], Rows::new(&next_features, 2), &[0.0, 0.5]);
/// learner.step_batch(&batch.rho(&[1.0, 2.0]))?;
/// assert!(learner.theta().eq([0.25, 0.5]));
/// # Ok::<(), gtd_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a, F, T> {
    pub(crate) features: F,
    pub(crate) next_features: F,
    pub(crate) columns: Columns<'a, T>,
}

/// The scalar columns of a [`Batch`].
#[derive(Clone, Copy, Debug)]
pub struct Columns<'a, T> {
    pub rewards: &'a [T],
    pub discounts: Column<'a, T>,
    /// π if there are `behaviour_probabilities`, and otherwise ρ.
    pub numerators: Column<'a, T>,
    pub behaviour_probabilities: Option<Column<'a, T>>,
    pub truncated: Option<&'a [bool]>,
}

impl<T: Float> Columns<'_, T> {
    #[inline(always)]
    pub fn is_truncated(&self, index: usize) -> bool {
        self.truncated.is_some_and(|truncated| truncated[index])
    }
}

impl<'a, F: FeatureMatrix, T: Float> Batch<'a, F, T> {
    /// One on-policy transition (ρ = 1) for each of `rewards`. A discount of 0 marks a terminal transition, whose row
    /// of `next_features` must still be valid.
    pub fn new(
        features: F,
        rewards: &'a [T],
        next_features: F,
        discounts: impl Into<Column<'a, T>>,
    ) -> Self {
        let (discounts, numerators) = (discounts.into(), Column::Constant(T::from_f64(1.0)));
        let columns = Columns {
            rewards,
            discounts,
            numerators,
            behaviour_probabilities: None,
            truncated: None,
        };
        Self {
            features,
            next_features,
            columns,
        }
    }

    /// Sets ρ, as [`Transition::rho`](crate::Transition::rho) does.
    pub fn rho(mut self, rho: impl Into<Column<'a, T>>) -> Self {
        (
            self.columns.numerators,
            self.columns.behaviour_probabilities,
        ) = (rho.into(), None);
        self
    }

    /// Sets π and μ, as [`Transition::probabilities`](crate::Transition::probabilities) does.
    pub fn probabilities(
        mut self,
        target: impl Into<Column<'a, T>>,
        behaviour: impl Into<Column<'a, T>>,
    ) -> Self {
        (
            self.columns.numerators,
            self.columns.behaviour_probabilities,
        ) = (target.into(), Some(behaviour.into()));
        self
    }

    /// Marks the transitions after which to [end the episode](crate::Learner::end_episode), as at a time limit.
    pub fn truncated(mut self, truncated: &'a [bool]) -> Self {
        self.columns.truncated = Some(truncated);
        self
    }

    pub(crate) fn get_transition_count(&self) -> usize {
        self.columns.rewards.len()
    }

    /// Checks that every column has one entry for each reward.
    pub(crate) fn check_shape(&self) -> Result<(), Error> {
        let (columns, count) = (&self.columns, self.get_transition_count());
        self.features.check_shape("features", count)?;
        self.next_features.check_shape("next_features", count)?;
        columns.discounts.check_length("discount", count)?;
        if let Some(behaviour) = columns.behaviour_probabilities {
            columns
                .numerators
                .check_length("target_probability", count)?;
            behaviour.check_length("behaviour_probability", count)?;
        } else {
            columns.numerators.check_length("rho", count)?;
        }
        columns.truncated.map_or(Ok(()), |truncated| {
            Error::require_length("truncated", truncated.len(), count)
        })
    }

    #[inline(always)]
    pub(crate) fn get_transition(&self, index: usize) -> RowTransition<F::Row, T> {
        let columns = &self.columns;
        let mut scalars = Scalars::new(columns.rewards[index], columns.discounts.get_value(index));
        match columns.behaviour_probabilities {
            Some(behaviour) => scalars.set_probabilities(
                columns.numerators.get_value(index),
                behaviour.get_value(index),
            ),
            None => scalars.set_rho(columns.numerators.get_value(index)),
        }
        RowTransition {
            features: self.features.get_row(index),
            next_features: self.next_features.get_row(index),
            scalars,
        }
    }
}

/// Why a [`Batch`] was not completed.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum BatchError {
    /// The columns differ in length. No step was taken.
    #[error(transparent)]
    Shape(Error),
    /// A transition was rejected. The steps before it were taken, and no others.
    #[error("transition {index}: {error}")]
    Transition {
        /// The transition's index in the batch, from 0.
        index: usize,
        /// The error that [`Learner::step`](crate::Learner::step) gives for it.
        error: Error,
    },
}

/// Discards the index.
impl From<BatchError> for Error {
    fn from(error: BatchError) -> Self {
        match error {
            BatchError::Shape(error) | BatchError::Transition { error, .. } => error,
        }
    }
}
