//! From a model to the plain numbers that `gtd-bounds` takes.

use std::sync::OnceLock;

use gtd_bounds::published::{Deviations, Eq40, Norms, Published, ValueConstants};
use gtd_bounds::{
    Assumption, Conditioning, Constants, Family, Geometry, Limits, Method, OnPolicy, RatioError,
    Reason, Sound, compute_sound_radius,
};

use super::family::BoundFamily;
use crate::linear::{
    Matrix, compute_largest_eigenvalue, compute_norm, compute_operator_norm, dot, subtract_vectors,
};
use crate::model::{Combination, Weighted, compute_state_distribution};
use crate::problem::Ratios;
use crate::{Error, Model, ModelError};

/// The allowance for rounding error in conditions that a problem can meet with equality.
const CONDITION_TOLERANCE: f64 = 1e-10;
/// Singular values below this fraction of their scale count as zero.
const SINGULARITY_TOLERANCE: f64 = 1e-12;

/// Proposition 6 gives only an order of magnitude.
pub(super) const NO_PUBLISHED_RATIO_BOUND: Reason =
    Reason::NotPublished("estimated ratios, only a rate");

/// E[ÂᵀÂ], E[ÂÂᵀ] and E[(φφᵀ)²].
struct SecondMoments {
    a: Matrix,
    at: Matrix,
    m: Matrix,
}

/// The constants that only the published bounds need.
#[derive(Clone, Copy)]
struct PublishedConstants {
    gtd2: Published,
    /// σ_min(AᵀA), which replaces σ_min(AᵀC⁻¹A) for GTD.
    sigma_aa: f64,
}

/// The constants of a model's bounds. Computing them takes several eigenvalue problems, so keep one for reuse.
pub struct Analysis<'a> {
    model: &'a Model,
    second_moments: SecondMoments,
    /// For GTD2, with the ratios that learners get.
    constants: Constants,
    geometry: Geometry,
    ratio_error: RatioError,
    published: OnceLock<PublishedConstants>,
}

impl<'a> Analysis<'a> {
    /// Computes the constants of the sound bounds.
    pub fn new(model: &'a Model) -> Result<Self, Error> {
        let learner_model = model.get_learner_model();
        let ((second_moments, constants), conditioning) = rayon::join(
            || compute_constants(learner_model),
            || compute_conditioning(model),
        );
        if !(constants.rms_a + constants.rms_at + constants.rms_m + constants.tau).is_finite() {
            Err(ModelError::Overflow)?;
        }
        let on_policy = OnPolicy {
            gamma: model.problem().gamma(),
            approximation_error: model.approximation_error(),
        };
        let geometry = Geometry {
            fixed_point_norm: learner_model
                .theta_star()
                .map(compute_norm)
                .ok_or(Assumption::FixedPoint),
            nu: Ok(model.nu()),
            on_policy: is_on_policy(model)
                .then_some(on_policy)
                .ok_or(Assumption::OnPolicy),
            conditioning,
        };
        Ok(Self {
            model,
            second_moments,
            constants,
            geometry,
            ratio_error: model.compute_ratio_error(),
            published: OnceLock::new(),
        })
    }

    /// The model.
    pub fn get_model(&self) -> &'a Model {
        self.model
    }

    /// The sound bounds.
    pub fn sound(&self, method: Method, delta: f64) -> Sound {
        let identity = Constants {
            max_m: 1.0,
            rms_m: 1.0,
            tau: 1.0,
            ..self.constants
        };
        let constants = if method == Method::Gtd {
            identity
        } else {
            self.constants
        };
        let start_norm = compute_norm(&self.model.problem().initial_theta());
        let fixed_point = &self.model.get_learner_model().least_squares_theta;
        let radius_theta = compute_sound_radius(compute_norm(fixed_point), start_norm);
        Sound {
            method,
            constants,
            geometry: self.geometry,
            ratio_error: self.ratio_error,
            start_norm,
            radius_theta,
            delta,
        }
    }

    /// The paper's bounds, on the same θ-ball. They do not hold with `estimated_rho`, for which it gives no constants.
    pub fn published(&self, method: Method, delta: f64) -> Published {
        // Not `get_or_init`: the computation uses rayon, whose work stealing could re-enter the lock.
        let constants = self
            .published
            .get()
            .copied()
            .unwrap_or_else(|| self.compute_published_constants());
        let PublishedConstants {
            gtd2: mut published,
            sigma_aa,
        } = *self.published.get_or_init(|| constants);
        if method == Method::Gtd {
            (published.tau, published.deviations.m) = (1.0, 0.0);
            published.value_constants = published.value_constants.map(|constants| ValueConstants {
                sigma_ama: sigma_aa,
                ..constants
            });
        }
        Published {
            method,
            delta,
            radius: self.sound(method, delta).radius_theta,
            ..published
        }
    }

    /// The bounds of a family whose learner is projected at the family's own design.
    pub(crate) fn build_family(
        &self,
        family: BoundFamily,
        method: Method,
        delta: f64,
    ) -> Result<Box<dyn Family>, Reason> {
        match family {
            BoundFamily::Moment | BoundFamily::Simulated => Err(Assumption::Projection.into()),
            BoundFamily::Sound => Ok(Box::new(self.sound(method, delta))),
            _ if self.model.estimated.is_some() => Err(NO_PUBLISHED_RATIO_BOUND),
            BoundFamily::Published => Ok(Box::new(self.published(method, delta))),
            BoundFamily::Eq40 => Ok(Box::new(Eq40(self.published(method, delta)))),
        }
    }

    fn compute_published_constants(&self) -> PublishedConstants {
        let (model, constants, moments) = (self.model, &self.constants, &self.second_moments);
        let (a, c, feature_count) = (&model.a, &model.c, model.problem().features());
        // A variance within the rounding error of its second moment is zero.
        let to_deviation = |variance: f64, rms: f64| {
            if variance > 1e-14 * rms * rms {
                variance.sqrt()
            } else {
                0.0
            }
        };
        let compute_deviation =
            |moment: &Matrix, apply_squared_mean: &dyn Fn(&[f64]) -> Vec<f64>, rms: f64| {
                let apply_variance =
                    &mut |x: &[f64]| subtract_vectors(&moment.apply(x), &apply_squared_mean(x));
                to_deviation(
                    compute_largest_eigenvalue(feature_count, apply_variance),
                    rms,
                )
            };
        let compute_deviations = || Deviations {
            a: compute_deviation(
                &moments.a,
                &|x| a.apply_transpose(&a.apply(x)),
                constants.rms_a,
            ),
            at: compute_deviation(
                &moments.at,
                &|x| a.apply(&a.apply_transpose(x)),
                constants.rms_at,
            ),
            b: to_deviation(
                constants.rms_b.powi(2) - dot(&model.b, &model.b),
                constants.rms_b,
            ),
            m: compute_deviation(&moments.m, &|x| c.apply(&c.apply(x)), constants.rms_m),
        };
        let compute_regular_constants = || {
            let is_full_rank = model.rank() == feature_count;
            let sigma_a = compute_min_singular_value(model, Whitening::Neither)
                .ok()
                .filter(|_| is_full_rank)
                .unwrap_or(0.0);
            let is_regular = sigma_a > SINGULARITY_TOLERANCE * constants.rms_a;
            (
                sigma_a,
                if is_regular {
                    compute_value_constants(model)
                } else {
                    Err(Assumption::NonSingular)
                },
            )
        };
        let ((deviations, norm_a), (sigma_a, value_constants)) = rayon::join(
            || (compute_deviations(), a.compute_spectral_norm()),
            compute_regular_constants,
        );
        let gtd2 = Published {
            method: Method::Gtd2,
            limits: compute_limits(model),
            norms: Norms {
                a: norm_a,
                b: compute_norm(&model.b),
            },
            deviations,
            tau: model.tau_c(),
            value_constants,
            radius: f64::NAN,
            delta: f64::NAN,
        };
        PublishedConstants {
            gtd2,
            sigma_aa: sigma_a * sigma_a,
        }
    }
}

fn compute_constants(model: &Model) -> (SecondMoments, Constants) {
    let (expectation, phi) = (model.get_expectation(), Combination::PHI);
    let difference = Combination::from_discount(model.problem().gamma());
    let moments = SecondMoments {
        a: expectation.compute_matrix(difference, difference, &|s| {
            s.outcome.rho.powi(2) * s.phi_phi
        }),
        at: expectation.compute_matrix(phi, phi, &|s| {
            s.outcome.rho.powi(2) * s.difference_difference
        }),
        m: expectation.compute_matrix(phi, phi, &|s| s.phi_phi),
    };
    let compute_max =
        |size: fn(&Weighted) -> f64| model.samples.iter().map(size).fold(0.0, f64::max);
    let max_m = compute_max(|s| s.phi_phi);
    // If every Â is 0, θ never moves. Any upper bound is valid, and a design needs a positive one.
    let make_positive = |size: f64| {
        if size > 0.0 {
            size
        } else {
            SINGULARITY_TOLERANCE * max_m
        }
    };
    let constants = Constants {
        max_a: make_positive(compute_max(|s| {
            s.outcome.rho * (s.phi_phi * s.difference_difference).sqrt()
        })),
        max_b: compute_max(|s| s.outcome.rho * s.outcome.reward.abs() * s.phi_phi.sqrt()),
        max_m,
        rms_a: make_positive(moments.a.compute_largest_eigenvalue().sqrt()),
        rms_at: make_positive(moments.at.compute_largest_eigenvalue().sqrt()),
        rms_b: expectation
            .compute_scalar(&|s| (s.outcome.rho * s.outcome.reward).powi(2) * s.phi_phi)
            .sqrt(),
        rms_m: moments.m.compute_largest_eigenvalue().sqrt(),
        tau: model.tau_c(),
    };
    (moments, constants)
}

fn compute_limits(model: &Model) -> Limits {
    let problem = model.problem();
    let (mut is_sampled, mut reward_max) = (vec![false; problem.states() + 1], 0.0_f64);
    let weighted_states = (0..problem.states()).filter(|&state| model.xi()[state] > 0.0);
    for outcome in weighted_states.flat_map(|state| problem.list_outcomes(Ratios::True, state)) {
        (is_sampled[outcome.state], is_sampled[outcome.next]) = (true, true);
        reward_max = reward_max.max(outcome.reward.abs());
    }
    let mut feature_max = 0.0_f64;
    model.features.visit_entries(|state, _, x| {
        feature_max = feature_max.max(x.abs() * f64::from(is_sampled[state]))
    });
    Limits {
        features: problem.features(),
        feature_max,
        reward_max,
        rho_max: model.rho_max(),
        gamma: problem.gamma(),
    }
}

/// Whether ξᵀP ≤ ξᵀ.
fn is_on_policy(model: &Model) -> bool {
    let mut inflows = vec![0.0; model.xi().len() + 1];
    for Weighted { outcome, .. } in &model.samples {
        inflows[outcome.next] += outcome.probability * outcome.rho;
    }
    model
        .xi()
        .iter()
        .zip(inflows)
        .all(|(weight, inflow)| inflow <= (1.0 + CONDITION_TOLERANCE) * weight)
}

/// The sides on which A is multiplied by W.
#[derive(Clone, Copy, PartialEq)]
enum Whitening {
    /// A.
    Neither,
    /// WᵀA.
    Left,
    /// AW.
    Right,
    /// WᵀAW.
    Both,
}

/// The least singular value on the features' span, as the reciprocal of the pseudo-inverse's norm.
fn compute_min_singular_value(model: &Model, whitening: Whitening) -> Result<f64, Assumption> {
    // A⁺ = W (WᵀAW)⁻¹ Wᵀ, and whitening a side of A removes W from the opposite side.
    let (apply_inverse, w) = (model.get_whitened_inverse()?, model.compute_whitening());
    let identity = Matrix::from_diagonal(vec![1.0; model.rank()]);
    let output = if matches!(whitening, Whitening::Right | Whitening::Both) {
        &identity
    } else {
        &w
    };
    let input = if matches!(whitening, Whitening::Left | Whitening::Both) {
        &identity
    } else {
        &w
    };
    let apply = |x: &[f64]| output.apply(&apply_inverse(&input.apply_transpose(x), false));
    let apply_transpose = |x: &[f64]| input.apply(&apply_inverse(&output.apply_transpose(x), true));
    Ok(compute_operator_norm(input.get_row_count(), &apply, &apply_transpose).recip())
}

fn compute_conditioning(model: &Model) -> Result<Conditioning, Assumption> {
    let fixed_point_error = model.fixed_point_error().ok_or(Assumption::FixedPoint)?;
    let (sigma_waw, sigma_aw) = rayon::join(
        || compute_min_singular_value(model, Whitening::Both),
        || compute_min_singular_value(model, Whitening::Right),
    );
    // WᵀAW is the identity minus a discounted transition matrix, so its scale is at least 1.
    let sigma_waw = Some(sigma_waw?)
        .filter(|&sigma| sigma > SINGULARITY_TOLERANCE)
        .ok_or(Assumption::NonSingularOnSpan)?;
    Ok(Conditioning {
        fixed_point_error,
        sigma_waw,
        sigma_aw: sigma_aw?,
    })
}

fn compute_value_constants(model: &Model) -> Result<ValueConstants, Assumption> {
    let has_behaviour_weights = model.problem().get_spec().state_weights.is_none() || {
        let distribution = compute_state_distribution(model.problem());
        distribution
            .iter()
            .zip(model.xi())
            .all(|(p, weight)| (p - weight).abs() <= CONDITION_TOLERANCE * p)
    };
    let on_policy = is_on_policy(model);
    let lemma4_applies = match has_behaviour_weights {
        false => Err(Assumption::BehaviourWeights),
        // On-policy, P is a non-expansion in the ξ-norm, which implies Kolter's condition.
        true if on_policy || model.compute_transition_norm() <= 1.0 + CONDITION_TOLERANCE => Ok(()),
        true => Err(Assumption::Kolter),
    };
    Ok(ValueConstants {
        approximation_error: model.approximation_error(),
        xi_max: model.xi().iter().copied().fold(0.0, f64::max),
        nu: model.nu(),
        tau_c: model.tau_c(),
        sigma_ama: compute_min_singular_value(model, Whitening::Left)?.powi(2),
        on_policy,
        lemma4_applies,
    })
}
