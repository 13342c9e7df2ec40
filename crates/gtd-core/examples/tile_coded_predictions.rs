//! Several off-policy predictions at once, from one stream of tile-coded continuous states.
//!
//! A robot on a ring of length 1 steps left or right at random. It learns how much light it would see if it always
//! went one way, over two horizons.

use std::f64::consts::TAU;

use gtd_core::{Learner, Options, Schedule, Sparse, Tdrc, TileCoder, Transition};
use rand::{RngExt, SeedableRng};

const FEATURE_COUNT: usize = 1 << 14;
const STRIDE: f64 = 0.031_415_926;

fn compute_light(position: f64) -> f64 {
    (TAU * position).cos().max(0.0)
}

fn main() -> Result<(), gtd_core::Error> {
    let coder = TileCoder::<1, 8>::new([0.05], FEATURE_COUNT)?;
    let options = Options::new(Schedule::decaying(0.01, 1e5, 0.5)).lambda(0.4);
    let mut predictions = Vec::new();
    for (direction, discount) in [(1.0, 0.5), (1.0, 0.9), (-1.0, 0.5), (-1.0, 0.9)] {
        predictions.push((
            direction,
            discount,
            Learner::new(Tdrc::default(), Sparse::vec(FEATURE_COUNT)?, options)?,
        ));
    }

    let (mut rng, mut position) = (rand_chacha::ChaCha8Rng::seed_from_u64(0), 0.0_f64);
    for _ in 0..300_000 {
        let (features, action) = (
            coder.indices(&[position])?,
            if rng.random() { 1.0 } else { -1.0 },
        );
        position = (position + action * STRIDE).rem_euclid(1.0);
        let next_features = coder.indices(&[position])?;
        for (direction, discount, learner) in &mut predictions {
            let rho = if action == *direction { 2.0 } else { 0.0 };
            learner.step(
                Transition::new(
                    &features,
                    compute_light(position),
                    &next_features,
                    *discount,
                )
                .rho(rho),
            )?;
        }
    }

    println!("from position 0.8\ndirection  discount  predicted  true");
    for (direction, discount, learner) in &predictions {
        let compute_term = |step: i32| {
            discount.powi(step - 1) * compute_light(0.8 + f64::from(step) * direction * STRIDE)
        };
        let (predicted, truth) = (
            learner.predict(&coder.indices(&[0.8])?)?,
            (1..400).map(compute_term).sum::<f64>(),
        );
        println!("{direction:9}  {discount:8}  {predicted:9.3}  {truth:.3}");
    }
    Ok(())
}
