//! Test utilities that several crates share.

mod mutation;
mod reference;

pub use mutation::mutate_text;
pub use reference::{ReferenceLearner, ReferenceTransition, dot};

/// Whether two vectors differ by at most `tolerance` times the norm of `expected`.
pub fn is_close(actual: &[f64], expected: &[f64], tolerance: f64) -> bool {
    let difference: Vec<_> = actual.iter().zip(expected).map(|(a, b)| a - b).collect();
    actual.len() == expected.len()
        && dot(&difference, &difference) <= tolerance.powi(2) * dot(expected, expected)
}

/// A proptest configuration with a fixed seed.
pub fn make_seeded_config(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(2015);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}

pub fn run_on_threads<T: Send>(thread_count: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new()
        .num_threads(thread_count)
        .build()
        .unwrap()
        .install(work)
}

/// The manual's Rust examples are doctests.
#[cfg(doctest)]
#[doc = include_str!("../../docs/learners.md")]
#[doc = include_str!("../../docs/rules.md")]
#[doc = include_str!("../../docs/verify.md")]
struct Manual;
