//! Models and bounds against a separate numpy implementation.

use gtd_bounds::published::Eq40;
use gtd_bounds::{Family, Guarantee, Measure, Method};
use gtd_sim::{Analysis, Model, Problem};
use gtd_testkit::dot;
use serde_json::{Value, json};

use crate::get_problem_path;

fn serialize_guarantee(model: &Model, method: Method, guarantee: Guarantee) -> Value {
    let design = guarantee.design;
    json!({
        "radius_theta": design.radius_theta,
        "radius_y": design.radius_y,
        "alpha_theta": design.alpha_theta,
        "alpha_y": design.alpha_y,
        "start_gap": model.errors(method, &design, &model.create_initial_estimate())[Measure::Gap],
        "gap": guarantee.gap,
        "residual": guarantee.residual.ok(),
        "rmspbe": guarantee.rmspbe.ok(),
        "value_error": guarantee.value_error.ok(),
    })
}

fn compute_quantities(model: &Model) -> Value {
    let (analysis, theta) = (Analysis::new(model).unwrap(), model.theta_star().unwrap());
    let mut quantities = json!({
        "rank": model.rank(),
        "nu": model.nu(),
        "tau_c": model.tau_c(),
        "rho_max": model.rho_max(),
        "start_value": model.start_value(),
        "approximation_error": model.approximation_error(),
        "fixed_point_error": model.fixed_point_error(),
        "theta_star_norm": dot(theta, theta).sqrt(),
        "start_rmspbe": model.rmspbe(&model.problem().initial_theta()),
    });
    for (name, method) in [
        ("gtd", Method::Gtd),
        ("gtd2", Method::Gtd2),
        ("gtd2-mp", Method::Gtd2Mp),
    ] {
        quantities["sound"][name] = serialize_guarantee(
            model,
            method,
            analysis.sound(method, 0.05).guarantee(1e6).unwrap(),
        );
        let published = analysis.published(method, 0.05);
        if let Ok(guarantee) = published.guarantee(1e6) {
            let entry = &mut quantities["published"][name];
            *entry = serialize_guarantee(model, method, guarantee);
            entry["sigma"] = published.deviations.compute_sigma(published.radius).into();
            entry["gap_eq40"] = Eq40(published).guarantee(1e6).unwrap().gap.into();
        }
    }
    quantities
}

/// To `relative`, or to `absolute` where the true value is 0. Returns the number of values compared.
pub fn assert_values_close(
    actual: &Value,
    expected: &Value,
    path: &str,
    relative: f64,
    absolute: f64,
) -> usize {
    let compare_child = |actual, expected, key: &dyn std::fmt::Display| {
        assert_values_close(
            actual,
            expected,
            &format!("{path}.{key}"),
            relative,
            absolute,
        )
    };
    match expected {
        Value::Object(fields) => fields
            .iter()
            .map(|(key, field)| compare_child(&actual[key], field, key))
            .sum(),
        Value::Array(items) => {
            assert_eq!(actual.as_array().unwrap().len(), items.len(), "{path}");
            items
                .iter()
                .enumerate()
                .map(|(key, item)| compare_child(&actual[key], item, &key))
                .sum()
        }
        Value::Number(number) => {
            let (actual, expected) = (
                actual.as_f64().unwrap_or(f64::NAN),
                number.as_f64().unwrap(),
            );
            let tolerance = if expected.abs() < 1e-12 {
                absolute
            } else {
                relative * expected.abs()
            };
            assert!(
                (actual - expected).abs() <= tolerance,
                "{path}: {actual}, not {expected}"
            );
            1
        }
        _ => {
            assert_eq!(actual, expected, "{path}");
            1
        }
    }
}

#[test]
fn models_and_bounds_match_the_reference() {
    let reference: Value = serde_json::from_str(include_str!("../data/expected.json")).unwrap();
    for (name, expected) in reference["problems"].as_object().unwrap() {
        let actual = compute_quantities(&Model::load(&get_problem_path(name)).unwrap());
        assert_eq!(assert_values_close(&actual, expected, name, 1e-8, 1e-6), 54);
    }
}

#[test]
fn built_in_problems_equal_their_files() {
    let serialize_problem = |problem: Problem| {
        let mut spec = json!(problem.get_spec());
        spec["start"] = json!(problem.start());
        spec["features"] = (0..problem.states())
            .map(|state| json!(problem.features_of(state)))
            .collect();
        spec
    };
    for name in Problem::list_standard_suite().chain(["kolter", "errata-step"]) {
        let [built, file] = [name.to_owned(), get_problem_path(name)]
            .map(|source| serialize_problem(Problem::load(&source).unwrap()));
        assert_eq!(
            assert_values_close(&built, &file, name, 1e-14, 0.0),
            assert_values_close(&file, &built, name, 1e-14, 0.0)
        );
    }
}

#[test]
fn four_rooms_tasks_match_the_reference() {
    let reference: Value = serde_json::from_str(include_str!("../data/four-rooms.json")).unwrap();
    for (task, expected) in reference["tasks"].as_array().unwrap().iter().enumerate() {
        let model = Model::load(&format!("four-rooms:task={task}")).unwrap();
        let (mut actual, state_count) = (json!(model.summarize()), model.problem().states());
        (actual["task"], actual["state_count"]) = (task.into(), state_count.into());
        assert_eq!(
            assert_values_close(&actual, expected, "four-rooms", 1e-10, 0.0),
            6
        );
        assert!(gtd_testkit::is_close(
            model.xi(),
            &vec![1.0 / state_count as f64; state_count],
            1e-12
        ));
    }
    assert!(
        Problem::load("four-rooms:task=8")
            .unwrap_err()
            .to_string()
            .contains("between 0 and 7")
    );
}
