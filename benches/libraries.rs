//! The calls of `gtd-bounds`, `gtd-sim` and `gtd-fit`, on all cores.

use std::hint::black_box;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use gtd_bounds::{Family, Measure, Method};
use gtd_core::Algorithm;
use gtd_sim::bounds::{Moment, MomentSettings};
use gtd_sim::compare::{Compare, Contender};
use gtd_sim::verify::Verify;
use gtd_sim::{Analysis, BoundFamily, Format, Logging, Model, Problem, ProblemSpec, Sampling};

fn time_call<T>(
    criterion: &mut Criterion,
    [group, name]: [&str; 2],
    elements: u64,
    work: impl Fn() -> T,
) {
    let mut group = criterion.benchmark_group(group);
    group
        .sampling_mode(SamplingMode::Flat)
        .throughput(Throughput::Elements(elements));
    group.bench_function(name, |bencher| bencher.iter(&work));
}

fn load_random_model(states: usize, features: usize) -> Model {
    Model::load(&format!("random:states={states},features={features}")).unwrap()
}

fn bench_models(criterion: &mut Criterion) {
    for (states, features) in [(2, 1), (100, 30), (5000, 10), (1000, 300), (300, 0)] {
        let (model, name) = (
            load_random_model(states, features),
            &format!("{states} states, {features} features"),
        );
        let (problem, sound) = (
            model.problem(),
            Analysis::new(&model).unwrap().sound(Method::Gtd2, 0.05),
        );
        let text = problem.export_text(Format::Json).unwrap();
        let (design, start) = (sound.design(1e6).unwrap(), model.create_initial_estimate());
        time_call(criterion, ["read", name], text.len() as u64, || {
            Problem::new(ProblemSpec::parse(&text, Format::Json)?)
        });
        time_call(criterion, ["model", name], 1, || {
            Model::new(problem.clone())
        });
        time_call(criterion, ["constants", name], 1, || {
            Analysis::new(&model).map(|analysis| analysis.published(Method::Gtd2, 0.05))
        });
        time_call(criterion, ["errors", name], 1, || {
            model.errors(Method::Gtd2, &design, &start)
        });
    }
    let sound = Analysis::new(&load_random_model(10, 3))
        .unwrap()
        .sound(Method::Gtd2, 0.05);
    time_call(criterion, ["bounds", "guarantee"], 1, || {
        sound.guarantee(black_box(1e6))
    });
    time_call(criterion, ["bounds", "least steps"], 1, || {
        sound.least_steps(Measure::Rmspbe, black_box(1e-3))
    });
}

fn bench_plans(criterion: &mut Criterion) {
    let random_24 = "random:states=60,features=24";
    for (problem, sampling) in [
        ("collision", Sampling::Iid),
        ("collision", Sampling::Trajectory),
        (random_24, Sampling::Iid),
    ] {
        let (model, settings) = (
            Model::load(problem).unwrap(),
            MomentSettings {
                sampling,
                ..MomentSettings::default()
            },
        );
        let plan = || {
            Moment::new(&model, Algorithm::Gtd2, settings)?.least_steps(Measure::Rmspbe, 0.01, &())
        };
        time_call(
            criterion,
            ["plan", &format!("{problem}, {sampling:?}")],
            1,
            plan,
        );
    }
}

fn bench_simulations(criterion: &mut Criterion) {
    for features in [1, 3, 8, 13, 32, 50, 200, 0] {
        let (model, steps) = (load_random_model(100, features), 20_000);
        for algorithm in &Algorithm::ALL[..3] {
            let (algorithms, families) = (vec![*algorithm], vec![BoundFamily::Sound]);
            let verify = Verify {
                algorithms,
                families,
                steps: vec![steps],
                ..Verify::new(vec![model.clone()])
            };
            time_call(
                criterion,
                ["verify", &format!("{algorithm}, {features} features")],
                steps * 128,
                || verify.run(&()),
            );
        }
    }
    for features in [8, 50, 0] {
        for contender in Algorithm::ALL.map(Contender::from) {
            let name = format!("{contender}, {features} features");
            let alphas = (4..20).map(|power| 0.5_f64.powi(power)).collect();
            let sweep = Compare {
                alphas,
                runs: 32,
                ..Compare::new(load_random_model(100, features), vec![contender])
            };
            time_call(criterion, ["sweep", &name], 17 * 32 * sweep.steps, || {
                sweep.run(&())
            });
        }
    }
}

fn bench_fits(criterion: &mut Criterion) {
    for (features, rows) in [
        (3, 200),
        (3, 200_000),
        (32, 50_000),
        (300, 5000),
        (0, 200_000),
    ] {
        let (logging, mut log) = (
            Logging {
                steps: Some(rows),
                time_limit: Some(10),
                ..Logging::default()
            },
            Vec::new(),
        );
        logging
            .write(load_random_model(1000, features).problem(), &mut log)
            .unwrap();
        let name = format!("{rows} rows, {features} features");
        time_call(criterion, ["fit", &name], rows, || {
            gtd_fit::fit(log.as_slice(), &gtd_fit::Options::new(0.9)).unwrap()
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .nresamples(2000)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(500));
    targets = bench_models, bench_plans, bench_simulations, bench_fits
}
criterion_main!(benches);
