//! Known results on standard problems.

use gtd_sim::compare::{Compare, SettingResult};
use gtd_sim::{Model, Problem};
use serde_json::Value;

use crate::build_model;

fn one_setting(model: Model, algorithm: &str, alpha: f64, steps: u64, every: u64) -> SettingResult {
    let sweep = Compare::new(model, vec![algorithm.parse().unwrap()]);
    Compare {
        alphas: vec![alpha],
        steps,
        every,
        ..sweep
    }
    .run(&())
    .unwrap()
    .results
    .remove(0)
}

/// Their points are after 1, 101, 201… updates, and their Baird starts in its last state.
#[test]
fn areas_match_the_tdrc_authors_own_code() {
    let reference: Value = serde_json::from_str(include_str!("../data/curves.json")).unwrap();
    for curve in reference["results"].as_array().unwrap() {
        let [name, algorithm] = ["problem", "algorithm"].map(|key| curve[key].as_str().unwrap());
        let [alpha, steps, area, error] =
            ["alpha", "steps", "auc", "auc_stderr"].map(|key| curve[key].as_f64().unwrap());
        let mut spec = Problem::load(name).unwrap().get_spec().clone();
        if name == "baird" {
            spec.start = Some((0..7).map(|state| f64::from(state == 6)).collect());
        }
        let ours = one_setting(build_model(spec), algorithm, alpha, steps as u64, 1).rmspbe;
        let points: Vec<_> = ours.mean[1..]
            .iter()
            .step_by(100)
            .map(|point| point.unwrap())
            .collect();
        let found = points.iter().sum::<f64>() / points.len() as f64;
        let tolerance = 3.0 * error.hypot(ours.auc_stderr.unwrap()) + 0.01 * area;
        println!("{name} {algorithm}: {found:.4e}, theirs {area:.4e} ± {tolerance:.1e}");
        assert!((found - area).abs() <= tolerance);
    }
}

#[test]
fn on_baird_td_diverges_and_the_gradient_methods_do_not() {
    let run = |algorithm| {
        one_setting(
            Model::load("baird").unwrap(),
            algorithm,
            0.004,
            30_000,
            1000,
        )
    };
    assert_eq!(run("td").diverged, 100);
    for result in ["gtd", "gtd2", "gtd2-mp", "tdc", "tdrc"].map(run) {
        assert!(
            result.diverged == 0
                && result.rmspbe.last.unwrap() < 0.01 * result.rmspbe.mean[0].unwrap()
        );
    }
}
