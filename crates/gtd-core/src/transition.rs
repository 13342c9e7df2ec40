//! One transition, and the checks on its scalars.

use crate::update::Sample;
use crate::{Error, Float, Rule};

/// One step of experience. `E` is a number for a [`Dense`](crate::Dense) store, and a
/// [`SparseEntry`](crate::SparseEntry) for a [`Sparse`](crate::Sparse) one.
#[derive(Clone, Copy, Debug)]
pub struct Transition<'a, E, T>(pub(crate) RowTransition<&'a [E], T>);

impl<'a, E, T: Float> Transition<'a, E, T> {
    /// An on-policy transition (ρ = 1) whose next state's value is multiplied by `discount`.
    #[inline]
    pub fn new(features: &'a [E], reward: T, next_features: &'a [E], discount: T) -> Self {
        Self(RowTransition {
            features,
            next_features,
            scalars: Scalars::new(reward, discount),
        })
    }

    /// A transition to a terminal state. It ends the episode, as a discount of 0 does.
    ///
    /// For a time limit use [`new`](Self::new), then [`Learner::end_episode`](crate::Learner::end_episode).
    #[inline]
    pub fn terminal(features: &'a [E], reward: T) -> Self {
        Self::new(features, reward, features, T::default())
    }

    /// Sets ρ, the action's probability under the target policy over that under the behaviour policy.
    #[inline]
    pub fn rho(mut self, rho: T) -> Self {
        self.0.scalars.set_rho(rho);
        self
    }

    /// Sets the action's probabilities π and μ under the target and behaviour policies, and ρ = π/μ. Use it instead of
    /// [`rho`](Self::rho) for a rule that [needs them](Rule::needs_probabilities).
    #[inline]
    pub fn probabilities(mut self, target: T, behaviour: T) -> Self {
        self.0.scalars.set_probabilities(target, behaviour);
        self
    }
}

/// A transition whose feature vectors have any representation `V`.
#[derive(Clone, Copy, Debug)]
pub struct RowTransition<V, T> {
    pub features: V,
    pub next_features: V,
    pub scalars: Scalars<T>,
}

/// The scalars of a transition, unchecked.
#[derive(Clone, Copy, Debug)]
pub struct Scalars<T> {
    pub sample: Sample<T>,
    /// π, if it was given; `sample` then holds μ.
    target_probability: Option<T>,
}

impl<T: Float> Scalars<T> {
    #[inline(always)]
    pub fn new(reward: T, discount: T) -> Self {
        let one = T::from_f64(1.0);
        Self {
            sample: Sample {
                reward,
                discount,
                rho: one,
                behaviour_probability: one,
            },
            target_probability: None,
        }
    }

    #[inline(always)]
    pub fn set_rho(&mut self, rho: T) {
        (self.sample.rho, self.target_probability) = (rho, None);
    }

    #[inline(always)]
    pub fn set_probabilities(&mut self, target: T, behaviour: T) {
        (self.sample.rho, self.sample.behaviour_probability) = (target / behaviour, behaviour);
        self.target_probability = Some(target);
    }

    /// The part of [`check_ranges`](Self::check_ranges) whose failure would not make the step's results non-finite.
    #[inline(always)]
    pub fn is_in_range(&self, needs_probabilities: bool) -> bool {
        let Sample {
            discount,
            rho,
            behaviour_probability: behaviour,
            ..
        } = self.sample;
        let (zero, one) = (T::default(), T::from_f64(1.0));
        let has_valid_probabilities = match self.target_probability {
            Some(target) => {
                let is_at_most_one = (target <= one) & (behaviour <= one);
                (behaviour > zero)
                    & behaviour.is_finite()
                    & (target >= zero)
                    & (is_at_most_one | !needs_probabilities)
            }
            None => !needs_probabilities,
        };
        (discount >= zero) & (discount <= one) & (rho >= zero) & has_valid_probabilities
    }

    /// Checks every scalar. π and μ may be densities above 1, unless `rule` uses more than their ratio.
    pub fn check_ranges(&self, rule: &impl Rule) -> Result<(), Error> {
        let Sample {
            reward,
            discount,
            rho,
            behaviour_probability,
        } = self.sample;
        Error::require_range(reward.is_finite(), "reward", reward.into(), "finite")?;
        Error::require_unit_interval("discount", discount.into())?;
        match self.target_probability {
            Some(target) => {
                Error::require_positive("behaviour_probability", behaviour_probability.into())?;
                Error::require_non_negative("target_probability", target.into())?;
                if rule.needs_probabilities() {
                    Error::require_unit_interval(
                        "behaviour_probability",
                        behaviour_probability.into(),
                    )?;
                    Error::require_unit_interval("target_probability", target.into())?;
                }
            }
            None if rule.needs_probabilities() => {
                return Err(Error::MissingProbabilities { rule: rule.name() });
            }
            None => {}
        }
        Error::require_non_negative("rho", rho.into())
    }
}
