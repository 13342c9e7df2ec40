//! `gtd-core`'s single step and batch step, on transitions distributed as in `peers/step.c`.
//!
//! An iteration of the `step` group is one step. An iteration of the `batch` group is the whole pool of transitions.

use std::hint::black_box;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use gtd_core::{
    Algorithm, Batch, Column, Dense, Etd, Float, Gtd, Gtd2, Gtd2Mp, Learner, Options, Reads,
    ReadsRows,
};
use gtd_core::{Rows, Rule, Schedule, Sparse, Store, Td, Tdc, Tdrc, TileCoder, Transition};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const SPARSE_FEATURE_COUNT: usize = 1 << 20;
const ACTIVE_COUNT: usize = 32;
const DISCOUNT: f64 = 0.99;

/// A power-of-two number of transitions, which a benchmark cycles through.
struct Pool<E, T> {
    /// Padding, every φ, then every φ′.
    entries: Vec<E>,
    padding: usize,
    width: usize,
    rewards: Vec<T>,
    rho: Vec<T>,
}

impl<E, T: Float> Pool<E, T> {
    /// As in the C code, the rows start at a cache line, unless `name` contains "unaligned".
    fn new(
        name: &str,
        transition_count: usize,
        width: usize,
        sample_entry: impl Fn(&mut ChaCha8Rng) -> E,
    ) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let entries: Vec<_> = (0..2 * width * transition_count + 64)
            .map(|_| sample_entry(&mut rng))
            .collect();
        let padding = entries.as_ptr().align_offset(64) + usize::from(name.contains("unaligned"));
        let mut sample_column = |low, high| {
            (0..transition_count)
                .map(|_| T::from_f64(rng.random_range(low..high)))
                .collect()
        };
        Self {
            entries,
            padding,
            width,
            rewards: sample_column(-1.0, 1.0),
            rho: sample_column(0.5, 1.5),
        }
    }

    fn split_matrices(&self) -> (&[E], &[E]) {
        let length = self.width * self.rewards.len();
        self.entries[self.padding..][..2 * length].split_at(length)
    }
}

/// The call to time.
trait Call {
    fn time_learner<E, T: Float, S>(
        criterion: &mut Criterion,
        name: &str,
        learner: Learner<impl Rule, S>,
        pool: &Pool<E, T>,
    ) where
        S: Store<Float = T> + Reads<E> + for<'a> ReadsRows<Rows<'a, E>>;
}

struct SingleCall;

impl Call for SingleCall {
    fn time_learner<E, T: Float, S>(
        criterion: &mut Criterion,
        name: &str,
        mut learner: Learner<impl Rule, S>,
        pool: &Pool<E, T>,
    ) where
        S: Store<Float = T> + Reads<E>,
    {
        let ((phi, next_phi), width, mut index) = (pool.split_matrices(), pool.width, 0);
        criterion
            .benchmark_group("step")
            .sampling_mode(SamplingMode::Flat)
            .bench_function(name, |bencher| {
                bencher.iter(|| {
                    index = (index + 1) & (pool.rewards.len() - 1);
                    let (phi, next_phi) = (
                        &phi[index * width..][..width],
                        &next_phi[index * width..][..width],
                    );
                    let transition =
                        Transition::new(phi, pool.rewards[index], next_phi, T::from_f64(DISCOUNT));
                    learner.step(transition.rho(pool.rho[index])).unwrap()
                });
            });
    }
}

struct BatchCall;

impl Call for BatchCall {
    fn time_learner<E, T: Float, S>(
        criterion: &mut Criterion,
        name: &str,
        mut learner: Learner<impl Rule, S>,
        pool: &Pool<E, T>,
    ) where
        S: Store<Float = T> + for<'a> ReadsRows<Rows<'a, E>>,
    {
        let (phi, next_phi) = pool.split_matrices();
        let (phi, next_phi) = (Rows::new(phi, pool.width), Rows::new(next_phi, pool.width));
        let batch = Batch::new(phi, &pool.rewards, next_phi, T::from_f64(DISCOUNT))
            .rho(Column::Values(&pool.rho));
        criterion
            .benchmark_group("batch")
            .sampling_mode(SamplingMode::Flat)
            .throughput(Throughput::Elements(pool.rewards.len() as u64))
            .bench_function(name, |bencher| {
                bencher.iter(|| learner.step_batch(black_box(&batch)).unwrap())
            });
    }
}

fn time_dense<C: Call, T: Float>(
    criterion: &mut Criterion,
    name: &str,
    rule: impl Rule,
    options: Options,
    feature_counts: &[usize],
) {
    for &feature_count in feature_counts {
        let (limit, transition_count) = (
            1.0 / (feature_count as f64).sqrt(),
            if feature_count > 4096 { 16 } else { 256 },
        );
        let pool = Pool::new(name, transition_count, feature_count, |rng| {
            T::from_f64(rng.random_range(-limit..limit))
        });
        let learner =
            Learner::new(rule, Dense::vec(black_box(feature_count)).unwrap(), options).unwrap();
        C::time_learner(
            criterion,
            &format!("{name} dense {feature_count}"),
            learner,
            &pool,
        );
    }
}

fn time_stores<C: Call, T: Float>(
    criterion: &mut Criterion,
    name: &str,
    rule: impl Rule,
    options: Options,
) {
    time_dense::<C, T>(criterion, name, rule, options, &[8, 64, 1024]);
    let pool = Pool::<_, T>::new(name, 4096, ACTIVE_COUNT, |rng| {
        rng.random_range(0..SPARSE_FEATURE_COUNT as u32)
    });
    let learner = Learner::new(rule, Sparse::vec(SPARSE_FEATURE_COUNT).unwrap(), options).unwrap();
    C::time_learner(criterion, &format!("{name} sparse"), learner, &pool);
}

/// Averaged, and projected on balls that never bind.
fn make_options(step_size: impl Into<Schedule>) -> Options {
    Options::new(step_size).projected(1e6, 1e6).averaged()
}

fn time_gtd2<C: Call>(criterion: &mut Criterion) {
    let options = make_options(0.001);
    time_stores::<C, f64>(criterion, "target", Gtd2, options);
    time_dense::<C, f64>(criterion, "target", Gtd2, options, &[65_536]);
    time_dense::<C, f64>(
        criterion,
        "odd",
        Gtd2,
        options,
        &[1, 3, 7, 13, 20, 37, 100, 1001],
    );
    time_dense::<C, f32>(criterion, "odd f32", Gtd2, options, &[13, 100]);
    time_dense::<C, f64>(criterion, "unaligned", Gtd2, options, &[64, 1024]);
    time_stores::<C, f32>(criterion, "f32", Gtd2, options);
    time_stores::<C, f64>(criterion, "plain", Gtd2, Options::new(0.001));
    time_stores::<C, f64>(
        criterion,
        "decaying",
        Gtd2,
        make_options(Schedule::decaying(0.001, 1e6, 0.5)),
    );
    time_stores::<C, f64>(criterion, "traces", Gtd2, options.lambda(0.9));
    time_stores::<C, f64>(criterion, "binding", Gtd2, options.projected(1e-8, 1e-8));
}

fn time_other_rules(criterion: &mut Criterion) {
    let options = make_options(0.001);
    time_stores::<SingleCall, f64>(criterion, "gtd", Gtd, options);
    time_stores::<SingleCall, f64>(criterion, "gtd2-mp", Gtd2Mp, options);
    time_stores::<SingleCall, f64>(criterion, "td", Td, options);
    time_stores::<BatchCall, f64>(criterion, "td", Td, options);
    time_stores::<SingleCall, f64>(criterion, "tdc", Tdc, options);
    time_stores::<SingleCall, f64>(criterion, "tdrc", Tdrc::default(), options);
    time_stores::<SingleCall, f64>(criterion, "etd", Etd, make_options(1e-6));
    time_stores::<SingleCall, f64>(
        criterion,
        "run-time rule",
        black_box(Algorithm::Gtd2),
        options,
    );
}

fn time_tile_coder(criterion: &mut Criterion) {
    let coder = TileCoder::<4, ACTIVE_COUNT>::new([0.1; 4], SPARSE_FEATURE_COUNT).unwrap();
    criterion.bench_function("32 tilings of 4", |bencher| {
        bencher.iter(|| coder.indices(black_box(&[0.3, -1.2, 7.0, 0.01])))
    });
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .nresamples(2000)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1));
    targets = time_gtd2::<SingleCall>, time_gtd2::<BatchCall>, time_other_rules, time_tile_coder
}
criterion_main!(benches);
