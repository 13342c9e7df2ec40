//! Results that are known exactly.

use gtd_core::{Dense, Gtd, Gtd2, Gtd2Mp, GtdMp, Learner, Options, Rule, Sparse, Td, Transition};
use gtd_testkit::{dot, is_close};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

#[test]
fn rho_enters_once_and_the_last_discount_does_not_clear_the_trace() {
    let mut learner =
        Learner::new(Td, Dense::vec(2).unwrap(), Options::new(0.1).lambda(0.8)).unwrap();
    learner
        .step(Transition::new(&[1.0, 0.0], 0.0, &[0.0, 1.0], 0.5).rho(2.0))
        .unwrap();
    learner
        .step(Transition::terminal(&[0.0, 1.0], 1.0).rho(0.5))
        .unwrap();
    assert!(is_close(
        &learner.theta().collect::<Vec<_>>(),
        &[0.04, 0.05],
        1e-15
    ));
}

#[test]
fn repeated_sparse_indices_add() {
    let mut learner = Learner::new(Td, Sparse::vec(4).unwrap(), Options::new(0.25)).unwrap();
    learner
        .step(Transition::terminal(&[1_u32, 3, 1], 1.0))
        .unwrap();
    assert!(learner.theta().eq([0.0, 0.5, 0.0, 0.25]));
    assert_eq!(learner.predict(&[1_u32, 1]), Ok(1.0));
}

/// Equally likely samples: φ, r, φ′ and ρ.
const SAMPLES: [([f64; 2], f64, [f64; 2], f64); 3] = [
    ([1.0, 0.5], 5.0, [0.0, 2.0], 1.5),
    ([0.0, 2.0], -2.0, [-1.0, 1.0], 0.25),
    ([-1.0, 1.0], 0.5, [1.0, 0.5], 1.25),
];

/// L(θ, y) = ⟨b − Aθ, y⟩ − ½yᵀMy at γ = 0.9, with θ and y concatenated.
fn compute_lagrangian(weights: &[f64], has_identity: bool) -> f64 {
    let (theta, y) = weights.split_at(2);
    let term = |(phi, reward, next, rho): &([f64; 2], f64, [f64; 2], f64)| {
        let penalty = if has_identity {
            dot(y, y)
        } else {
            dot(phi, y).powi(2)
        };
        rho * (reward + 0.9 * dot(next, theta) - dot(phi, theta)) * dot(phi, y) - penalty / 2.0
    };
    SAMPLES.iter().map(term).sum::<f64>() / 3.0
}

fn assert_mean_update_is_the_gradient(rule: impl Rule, has_identity: bool) {
    let learner = Learner::new(rule, Dense::vec(2).unwrap(), Options::new(0.1)).unwrap();
    let mut learner = learner.starting_at(&[0.3, -0.7]).unwrap();
    let take_step = |learner: &mut Learner<_, Dense<_>>,
                     (phi, reward, next, rho): ([f64; 2], f64, [f64; 2], f64)| {
        learner
            .step(Transition::new(&phi, reward, &next, 0.9).rho(rho))
            .unwrap();
        learner.theta().chain(learner.y()).collect::<Vec<_>>()
    };
    take_step(&mut learner, SAMPLES[0]);
    let before = take_step(&mut learner, SAMPLES[1]);
    let after = SAMPLES.map(|sample| take_step(&mut learner.clone(), sample));
    for (j, sign) in [-1.0, -1.0, 1.0, 1.0].into_iter().enumerate() {
        // A central difference of a quadratic is exact.
        let evaluate_shifted = |shift: f64| {
            let mut weights = before.clone();
            weights[j] += shift;
            compute_lagrangian(&weights, has_identity)
        };
        let mean = after
            .iter()
            .map(|weights| weights[j] - before[j])
            .sum::<f64>()
            / 3.0;
        assert!(
            mean.abs() > 1e-3
                && (mean - sign * 0.1 * (evaluate_shifted(0.5) - evaluate_shifted(-0.5))).abs()
                    < 1e-14,
            "weight {j}"
        );
    }
}

#[test]
fn the_mean_update_is_the_saddle_point_gradient() {
    assert_mean_update_is_the_gradient(Gtd, true);
    assert_mean_update_is_the_gradient(Gtd2, false);
}

#[test]
fn constant_step_size_biases_gtd2_mp_as_documented() {
    fn compute_limit(rule: impl Rule, step_size: f64) -> f64 {
        let mut learner = Learner::new(
            rule,
            Dense::vec(1).unwrap(),
            Options::new(step_size).averaged(),
        )
        .unwrap();
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        for _ in 0..4_000_000 {
            let [phi, next] = [(); 2].map(|()| [f64::from(rng.random_range(1..=2))]);
            learner
                .step(Transition::new(&phi, 2.0 - phi[0], &next, 0.9))
                .unwrap();
        }
        learner.predict(&[1.0]).unwrap()
    }
    assert!((compute_limit(Gtd2, 0.005) - 1.053).abs() < 0.01);
    assert!((compute_limit(Gtd2Mp, 0.05) - 0.54).abs() < 0.01);
}

/// θ converges to a cycle of three values, whose mean is that of the rewards.
#[test]
fn f32_mean_is_accurate_after_1e8_steps() {
    const REWARDS: [f32; 3] = [0.1, 1.3, 0.7];
    let options = Options::new(0.1).averaged();
    let mut dense = Learner::new(Td, Dense::vec(1).unwrap(), options).unwrap();
    let mut sparse = Learner::new(Td, Sparse::vec(1).unwrap(), options).unwrap();
    for reward in REWARDS.into_iter().cycle().take(100_000_000) {
        dense.step(Transition::terminal(&[1.0], reward)).unwrap();
        sparse.step(Transition::terminal(&[0_u32], reward)).unwrap();
    }
    for mean in [dense.predict(&[1.0]), sparse.predict(&[0_u32])] {
        assert!((mean.unwrap() / 0.7 - 1.0).abs() < 1e-5, "{mean:?}");
    }
}

/// With φ = r = 1, γ = 0 and α = β = ½, the midpoint from (0, 0) is (0, ½), where the direction is (½, 1 − ½).
#[test]
fn gtd_mp_evaluates_every_term_at_the_midpoint() {
    let mut learner = Learner::new(GtdMp, Dense::vec(1).unwrap(), Options::new(0.5)).unwrap();
    learner.step(Transition::terminal(&[1.0], 1.0)).unwrap();
    assert!(learner.theta().eq([0.25]) && learner.y().eq([0.25]));
}
