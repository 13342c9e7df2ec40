//! What a sweep reports, and what it rejects.

use gtd_sim::compare::{Compare, CompareOptions, GridAxis, Selection, SettingResult};
use gtd_sim::{Model, Sampling};
use gtd_testkit::{ReferenceLearner, is_close, run_on_threads};

use crate::{convert_step, format_json};

fn create_sweep(problem: &str, algorithms: &[&str]) -> Compare {
    let contenders = algorithms
        .iter()
        .map(|name| name.parse().unwrap())
        .collect();
    Compare {
        steps: 1000,
        runs: 10,
        ..Compare::new(Model::load(problem).unwrap(), contenders)
    }
}

#[test]
fn counts_a_diverged_setting_and_never_selects_it() {
    let found = Compare {
        alphas: vec![1e6, 0.01],
        ..create_sweep("random-walk", &["gtd2"])
    }
    .run(&())
    .unwrap();
    let ([diverged, stable], best) = (
        [&found.results[0], &found.results[1]],
        found.best[0].fresh.as_ref().unwrap(),
    );
    assert_eq!((diverged.diverged, stable.diverged), (10, 0));
    assert!(
        diverged.rmspbe.mean[0].is_some()
            && diverged.rmspbe.last.is_none()
            && diverged.rmspbe.auc.is_none()
    );
    assert_eq!(
        (best.setting, found.best[0].on_edge.as_slice()),
        (stable.setting, [GridAxis::Alpha].as_slice())
    );
    assert_ne!(
        best.rmspbe.auc, stable.rmspbe.auc,
        "the best is measured on fresh samples"
    );

    let all_diverged = Compare {
        alphas: vec![1e6],
        ..create_sweep("random-walk", &["gtd2"])
    }
    .run(&())
    .unwrap();
    assert!(all_diverged.best[0].fresh.is_none() && all_diverged.best[0].reason.is_some());
}

#[test]
fn areas_and_standard_errors_are_those_of_the_runs() {
    let sweep = Compare {
        alphas: vec![0.05],
        runs: 75,
        steps: 200,
        ..create_sweep("boyan", &["td"])
    };
    let curves = (0..75).map(|run| {
        let (mut learner, model) = (ReferenceLearner::new("td", 0.0, &[0.0; 4]), &sweep.model);
        let mut steps = model.steps(Sampling::Trajectory, 0, run).unwrap();
        [0, 100, 100].map(|update_count| {
            steps
                .by_ref()
                .take(update_count)
                .for_each(|step| _ = learner.step(convert_step(model.problem(), step), 0.05, 0.05));
            model.value_error(&learner.theta)
        })
    });
    let (areas, finals): (Vec<_>, Vec<_>) = curves
        .map(|curve| (curve.iter().sum::<f64>() / 3.0, curve[2]))
        .unzip();
    let summarize = |values: Vec<f64>| {
        let mean = values.iter().sum::<f64>() / 75.0;
        [
            mean,
            (values
                .iter()
                .map(|value| (value - mean).powi(2))
                .sum::<f64>()
                / 74.0
                / 75.0)
                .sqrt(),
        ]
    };
    let curve = sweep.run(&()).unwrap().results.remove(0).value_error;
    let found = [curve.auc, curve.auc_stderr, curve.last, curve.final_stderr].map(Option::unwrap);
    assert!(is_close(
        &found,
        [summarize(areas), summarize(finals)].as_flattened(),
        1e-12
    ));
}

#[test]
fn each_selection_minimises_its_own_figure() {
    type GetFigure = fn(&SettingResult) -> Option<f64>;
    let selections: [(_, GetFigure); 4] = [
        (Selection::RmspbeAuc, |result| result.rmspbe.auc),
        (Selection::RmspbeFinal, |result| result.rmspbe.last),
        (Selection::ValueErrorAuc, |result| result.value_error.auc),
        (Selection::ValueErrorFinal, |result| result.value_error.last),
    ];
    let mut selected = Vec::new();
    for (select, get_figure) in selections {
        let found = Compare {
            select,
            lambdas: vec![0.0, 0.9],
            steps: 10_000,
            ..create_sweep("collision", &["td"])
        }
        .run(&())
        .unwrap();
        let stable = found.results.iter().filter(|result| result.diverged == 0);
        let expected = stable
            .min_by(|a, b| get_figure(a).partial_cmp(&get_figure(b)).unwrap())
            .unwrap()
            .setting;
        assert_eq!(
            (found.select, found.best[0].fresh.as_ref().unwrap().setting),
            (select, expected)
        );
        assert!(
            !selected.contains(&expected),
            "the four selections must differ for this test to tell them apart"
        );
        selected.push(expected);
    }
}

/// On Collision the fixed point of λ = 0 has an rmspbe of 0, but about three times the value error of λ = 0.9.
#[test]
fn ranks_by_value_error_by_default_where_fixed_points_differ() {
    for (algorithms, lambdas, expected) in [
        (&["td", "vtrace"][..], vec![0.0], Selection::RmspbeAuc),
        (&["td", "etd"], vec![0.0], Selection::ValueErrorAuc),
        (&["td"], vec![0.9], Selection::ValueErrorAuc),
        (&["td"], vec![0.0, 0.9], Selection::ValueErrorAuc),
    ] {
        let largest_lambda = lambdas[lambdas.len() - 1];
        let found = Compare {
            lambdas,
            steps: 10_000,
            ..create_sweep("collision", algorithms)
        }
        .run(&())
        .unwrap();
        assert_eq!(
            (found.select, found.has_other_fixed_points),
            (expected, expected.is_value_error())
        );
        assert_eq!(
            found.best[0].fresh.as_ref().unwrap().setting.lambda,
            largest_lambda
        );
    }
}

#[test]
fn one_rule_runs_with_several_parameters() {
    let run_sweep = |algorithms: &[&str], kappa| {
        let algorithm = Some(
            algorithms
                .iter()
                .map(|name| name.parse().unwrap())
                .collect(),
        );
        let options = CompareOptions {
            algorithm,
            kappa,
            alpha: vec![0.05],
            steps: 500,
            runs: 4,
            ..Default::default()
        };
        options
            .create_request(Model::load("collision").unwrap())
            .unwrap()
            .run(&())
            .unwrap()
    };
    let found = run_sweep(
        &[
            "tdc",
            "tdrc:kappa=0",
            "tdrc:kappa=1",
            "tdrc:kappa=0.7",
            "tdrc",
        ],
        0.7,
    );
    let labels: Vec<_> = found
        .best
        .iter()
        .map(|best| best.fresh.as_ref().unwrap().setting.algorithm)
        .collect();
    assert_eq!(
        labels,
        [
            "tdc",
            "tdrc:kappa=0",
            "tdrc:kappa=1",
            "tdrc:kappa=0.7",
            "tdrc"
        ]
    );
    let areas: Vec<_> = found
        .results
        .iter()
        .map(|result| result.rmspbe.auc.unwrap())
        .collect();
    let default_area = run_sweep(&["tdrc"], CompareOptions::default().kappa).results[0]
        .rmspbe
        .auc
        .unwrap();
    assert!(is_close(
        &[areas[1], areas[2], areas[4]],
        &[areas[0], default_area, areas[3]],
        1e-12
    ));
    assert!(areas[1] != areas[3] && areas[2] != areas[3]);
}

#[test]
fn options_deserialise_from_the_names_of_the_flags() {
    let text = r#"{"algorithm": ["etd:beta=0.5"], "alpha": "2^-2..2^0", "eta": 4, "lambda": [0, 0.5], "steps": 1e3}"#;
    let options: CompareOptions = serde_json::from_str(text).unwrap();
    let sweep = options
        .create_request(Model::load("boyan").unwrap())
        .unwrap();
    assert_eq!(
        (sweep.alphas, sweep.etas, sweep.lambdas),
        (vec![0.25, 0.5, 1.0], vec![4.0], vec![0.0, 0.5])
    );
    assert_eq!(
        (
            sweep.contenders[0].to_string().as_str(),
            sweep.steps,
            sweep.runs
        ),
        ("etd:beta=0.5", 1000, 100)
    );
    assert!(serde_json::from_str::<CompareOptions>(r#"{"alphas": [1]}"#).is_err());
}

#[test]
fn a_problem_with_state_weights_defaults_to_independent_samples() {
    let get_sampling = |problem| create_sweep(problem, &["gtd2"]).run(&()).unwrap().sampling;
    assert_eq!(
        [get_sampling("kolter"), get_sampling("boyan")],
        [Sampling::Iid, Sampling::Trajectory]
    );
}

/// Boyan's features represent its value exactly, so least squares finds it at any λ.
#[test]
fn lstd_approaches_the_fixed_point() {
    let sweep = Compare {
        steps: 100_000,
        every: 50_000,
        lambdas: vec![0.0, 0.8],
        ..create_sweep("boyan", &["lstd"])
    };
    let results = sweep.run(&()).unwrap().results;
    assert_eq!(results.len(), 2);
    assert!(
        results
            .iter()
            .all(|r| r.value_error.last.unwrap() < 0.003 * r.value_error.mean[0].unwrap())
    );
}

/// With tabular features the fixed point is the target policy's value at any λ. Without ρ it would be the behaviour
/// policy's, whose value error here is over 0.15. At λ = 1 it is the projection of the value, with any features.
#[test]
fn off_policy_lstd_approaches_the_target_policys_fixed_point() {
    let run_lstd = |problem, lambdas| {
        let sweep = Compare {
            steps: 200_000,
            every: 200_000,
            runs: 4,
            lambdas,
            ..create_sweep(problem, &["lstd"])
        };
        (sweep.run(&()).unwrap().results, sweep.model)
    };
    for result in run_lstd("random-walk-tabular", vec![0.0, 0.8]).0 {
        assert!(
            result.value_error.last.unwrap() < 0.01,
            "{:?}",
            result.value_error
        );
    }
    let (results, model) = run_lstd("collision", vec![0.0, 1.0]);
    let errors = [0, 1].map(|index| results[index].value_error.last.unwrap());
    assert!(
        is_close(
            &errors,
            &[
                model.fixed_point_error().unwrap(),
                model.approximation_error()
            ],
            0.02
        ),
        "{errors:?}"
    );
    assert!(results[0].rmspbe.last.unwrap() < 0.005);
}

#[test]
fn lstd_is_bounded_before_its_samples_span_the_features() {
    let curve = create_sweep("chain-50", &["lstd"])
        .run(&())
        .unwrap()
        .results
        .remove(0)
        .value_error;
    assert!(
        curve
            .mean
            .iter()
            .all(|error| error.unwrap() < 2.0 * curve.mean[0].unwrap()),
        "{curve:?}"
    );
}

#[test]
fn one_seed_gives_one_result_for_any_thread_count() {
    let sweep = Compare {
        lambdas: vec![0.0, 0.5],
        runs: 37,
        ..create_sweep("chain-50", &["gtd", "tdrc", "etd", "lstd"])
    };
    let [one, five] = [1, 5]
        .map(|thread_count| run_on_threads(thread_count, || format_json(&sweep.run(&()).unwrap())));
    assert_eq!(one, five);
}

#[test]
fn rejects_invalid_sweeps() {
    let create_iid = |algorithm| Compare {
        sampling: Sampling::Iid,
        ..create_sweep("boyan", &[algorithm])
    };
    let negative_kappa = gtd_core::Algorithm::Tdrc(gtd_core::Tdrc { kappa: -5.0 }).into();
    for (sweep, expected) in [
        (create_iid("etd"), "etd needs trajectories"),
        (
            Compare {
                lambdas: vec![0.5],
                ..create_iid("td")
            },
            "need trajectories",
        ),
        (
            Compare {
                sampling: Sampling::Trajectory,
                ..create_sweep("kolter", &["td"])
            },
            "its own state_weights",
        ),
        (
            Compare {
                alphas: vec![-1.0],
                ..create_iid("td")
            },
            "got -1",
        ),
        (
            Compare {
                lambdas: vec![1.5],
                ..create_sweep("boyan", &["lstd"])
            },
            "got 1.5",
        ),
        (
            Compare {
                contenders: vec![negative_kappa],
                ..create_iid("td")
            },
            "got -5",
        ),
        (
            Compare {
                lambdas: vec![0.5],
                ..create_sweep("boyan", &["gtd-mp"])
            },
            "gtd-mp has no traces",
        ),
        (
            create_sweep("boyan", &["tdrc:kappa=2", "TDRC:kappa=2.0"]),
            "tdrc:kappa=2 is listed twice",
        ),
        (
            Compare {
                radius_theta: Some(1.0),
                ..create_sweep("baird", &["td"])
            },
            "exceeds the radius",
        ),
        (
            Compare {
                etas: Vec::new(),
                ..create_iid("td")
            },
            "eta needs at least one value",
        ),
        (
            Compare {
                every: 0,
                ..create_iid("td")
            },
            "every must be at least 1",
        ),
        (
            Compare {
                steps: 1_000_000_000_000,
                every: 1,
                ..create_iid("td")
            },
            "too many curve points",
        ),
    ] {
        let message = sweep.run(&()).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
