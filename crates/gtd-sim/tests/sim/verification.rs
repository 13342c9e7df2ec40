//! Verdicts, the errata, and repeatability.

use gtd_core::{Algorithm, Dense, Learner, Options, Transition};
use gtd_sim::verify::{Claim, Verdict, Verify};
use gtd_sim::{Analysis, BoundFamily, Estimate, Model, Sampling};
use gtd_testkit::run_on_threads;

use crate::format_json;

#[test]
fn verdicts_follow_the_binomial_tails() {
    for (runs, delta) in [(89, 0.05), (90, 0.05), (128, 0.05), (400, 0.2)] {
        let (mut probability, mut below) = (f64::powi(1.0 - delta, runs), 0.0);
        for violations in 0..=runs {
            let expected = match (below + probability <= 0.01, 1.0 - below < 0.01) {
                (true, _) => Verdict::Confirmed,
                (_, true) => Verdict::Refuted,
                _ => Verdict::Inconclusive,
            };
            assert_eq!(
                Verdict::from_violations(violations as u64, runs as u64, delta),
                expected,
                "{violations} of {runs}"
            );
            below += probability;
            probability *=
                f64::from(runs - violations) / f64::from(violations + 1) * delta / (1.0 - delta);
        }
    }
    assert_eq!(Verdict::count_required_runs(0.05), 90.0);
}

#[test]
fn a_run_that_is_not_finite_is_a_violation() {
    let model = Model::load("random-walk").unwrap();
    let claim = Claim::new(
        &Analysis::new(&model).unwrap(),
        Algorithm::Gtd2,
        BoundFamily::Published,
        10,
        0.05,
    );
    let claim = claim.unwrap().unwrap();
    let runs = [
        model.create_initial_estimate(),
        Estimate {
            theta: vec![f64::NAN; 5],
            y: vec![0.0; 5],
        },
    ];
    let check = claim.judge(&runs.map(|estimate| claim.errors(&estimate)));
    assert_eq!((check.violations, check.informative), (1, false));
}

#[test]
fn each_erratum_has_its_known_figures() {
    let expected = [
        (1.0, 1.95),
        (162_644.0, 500_009.0),
        (0.2, 2.0),
        (1.705, 2.205),
        (0.0, 0.16),
    ];
    for (erratum, (printed, actual)) in gtd_sim::errata::compute_errata()
        .unwrap()
        .errata
        .iter()
        .zip(expected)
    {
        assert!(
            (erratum.printed - printed).abs() <= 5e-6 * printed
                && (erratum.actual / actual - 1.0).abs() < 5e-6
        );
        assert!(erratum.refuted && erratum.sound_holds, "{erratum:?}");
    }
}

/// The `moment` bounds hold separately, so runs that break different measures do not add up.
#[test]
fn moment_violations_are_the_largest_count_of_one_measure() {
    let model = Model::load("baird").unwrap();
    let claim = Claim::new(
        &Analysis::new(&model).unwrap(),
        Algorithm::Gtd2,
        BoundFamily::Moment,
        100_000,
        0.05,
    );
    let claim = claim.unwrap().unwrap();
    // Adding a constant to every value changes the value error 100 times more than the rmspbe.
    let (constant, one_state) = (
        vec![5.0, 5.0, 5.0, 5.0, 5.0, 5.0, 10.0, 0.0],
        vec![1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0],
    );
    let runs = [constant.iter().map(|x| 0.22 * x).collect(), one_state].map(|theta| {
        claim.errors(&Estimate {
            theta,
            y: vec![0.0; 8],
        })
    });
    let [first, second, both] = [&runs[..1], &runs[1..], &runs].map(|runs| claim.judge(runs));
    assert_eq!(
        [first.violations, second.violations, both.violations],
        [1, 1, 1],
        "{both:?}"
    );
}

/// The paper's Baird experiment, against the mean value error of the 200 runs that its first author published.
#[test]
fn baird_curves_match_the_first_authors_runs() {
    const RUN_COUNT: u64 = 2000;
    let reference: serde_json::Value =
        serde_json::from_str(include_str!("../data/first-author-baird.json")).unwrap();
    let model = Model::load("baird-8").unwrap();
    let (problem, mut samples) = (
        model.problem(),
        model.steps(Sampling::Trajectory, 0, 0).unwrap(),
    );
    for point in reference["points"].as_array().unwrap() {
        let [alpha, step_count, expected, standard_error] =
            ["alpha", "step", "mean", "stderr"].map(|key| point[key].as_f64().unwrap());
        let algorithm: Algorithm = point["algorithm"].as_str().unwrap().parse().unwrap();
        let compute_error = |run| {
            let mut learner = Learner::new(
                algorithm,
                Dense::vec(9).unwrap(),
                Options::new(alpha).y_step(4.0 * alpha),
            )
            .unwrap()
            .starting_at(&problem.initial_theta())
            .unwrap();
            samples.restart(0, run);
            for step in samples.by_ref().take(step_count as usize) {
                let (phi, next_phi) = (
                    problem.features_of(step.state),
                    problem.features_of(step.next.unwrap()),
                );
                learner
                    .step(
                        Transition::new(phi, step.reward, next_phi, problem.gamma()).rho(step.rho),
                    )
                    .unwrap();
            }
            model.value_error(&learner.theta().collect::<Vec<_>>())
        };
        let mean = (0..RUN_COUNT).map(compute_error).sum::<f64>() / RUN_COUNT as f64;
        assert!(
            (mean - expected).abs() < 3.0 * standard_error,
            "{point}: {mean}"
        );
    }
}

#[test]
fn one_seed_gives_one_result_for_any_number_of_threads() {
    let models = ["baird", "chain-50", "random:features=40"].map(|name| Model::load(name).unwrap());
    let verify = Verify {
        steps: vec![3000],
        runs: 70,
        ..Verify::new(models.into())
    };
    let [one, two, seven] =
        [1, 2, 7].map(|threads| run_on_threads(threads, || format_json(&verify.run(&()).unwrap())));
    assert!(one == two && one == seven);
    assert_ne!(
        one,
        format_json(&Verify { seed: 1, ..verify }.run(&()).unwrap())
    );
}
