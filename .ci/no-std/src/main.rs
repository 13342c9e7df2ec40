//! It has its own panic handler and no allocator, so it fails to link if `std` or `alloc` leaks into a crate.

#![no_std]
#![no_main]

use gtd_bounds::{Limits, Method, Sound};
use gtd_core::{
    Batch, Dense, DenseArray, Gtd2, Gtd2Mp, Learner, Options, Rows, Sparse, TileCoder, Transition,
};

#[link(name = "c")]
unsafe extern "C" {
    safe fn abort() -> !;
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    abort()
}

/// Two learners' values of a state that pays 1 and ends.
fn learn_values() -> Option<[f32; 2]> {
    let limits = Limits {
        features: 4,
        feature_max: 1.0,
        reward_max: 1.0,
        rho_max: 1.0,
        gamma: 0.0,
    };
    let design = Sound::from_limits(Method::Gtd2, &limits, 2.0, 0.05)
        .ok()?
        .design(1e5)
        .ok()?;
    let options = Options::new(design.alpha_theta).y_step(design.alpha_y);
    let options = options
        .projected(design.radius_theta, design.radius_y)
        .averaged();
    let (store, mut buffer): (DenseArray<f32, 4>, _) = (Dense::array(), [0.0; 11 * 64]);
    let mut dense = Learner::new(Gtd2, store, options).ok()?;
    let mut sparse = Learner::new(Gtd2Mp, Sparse::slice(64, &mut buffer).ok()?, options).ok()?;
    let tiles = TileCoder::<1, 4>::new([0.5], 64)
        .ok()?
        .indices(&[0.3_f32])
        .ok()?;
    let features = Rows::new(&[1.0; 4 * 32], 4);
    for _ in 0..100_000 {
        dense.step(Transition::terminal(&[1.0; 4], 1.0)).ok()?;
        dense
            .step_batch(&Batch::new(features, &[1.0; 32], features, 0.0))
            .ok()?;
        sparse.step(Transition::terminal(&tiles, 1.0)).ok()?;
    }
    Some([dense.predict(&[1.0; 4]).ok()?, sparse.predict(&tiles).ok()?])
}

// The C runtime finds `main` by its name.
#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    i32::from(
        !learn_values()
            .is_some_and(|values| values.iter().all(|value| (0.95..1.05).contains(value))),
    )
}
