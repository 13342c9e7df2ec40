//! The weights of published implementations. The data files name each one's source.

use gtd_core::{Algorithm, Dense, Learner, Options, Reads, SimdPath, Sparse, Store, Transition};
use serde_json::Value;

fn read_numbers(list: &Value) -> Vec<f64> {
    serde_json::from_value(list.clone()).unwrap()
}

/// Runs every case in `text`, and returns the number of weight snapshots compared.
fn check_cases<E, S: Store<Float = f64> + Reads<E>>(
    text: &str,
    path: SimdPath,
    make_store: fn(usize) -> S,
    encode: fn(Vec<f64>) -> Vec<E>,
) -> usize {
    let data: Value = serde_json::from_str(text).unwrap();
    let (read_number, transitions) = (
        |value: &Value| value.as_f64().unwrap(),
        data["transitions"].as_array().unwrap(),
    );
    let mut snapshot_count = 0;
    for case in data["cases"].as_array().unwrap() {
        let rule: Algorithm = case["algorithm"].as_str().unwrap().parse().unwrap();
        let (alpha, eta) = (
            read_number(&case["alpha"]),
            case["eta"].as_f64().unwrap_or(1.0),
        );
        let options = Options::new(alpha)
            .y_step(eta * alpha)
            .lambda(read_number(&case["lambda"]));
        let store = make_store(read_numbers(&transitions[0]["phi"]).len());
        let mut learner = Learner::new(rule, store, options).unwrap().on_path(path);
        if let Some(theta) = data.get("initial_theta") {
            learner = learner.starting_at(&read_numbers(theta)).unwrap();
        }
        // A case has a list of snapshots, or only the final θ.
        let final_snapshot =
            [serde_json::json!({ "step": transitions.len(), "theta": case["theta"] })];
        let snapshots = case["after"]
            .as_array()
            .map_or(&final_snapshot[..], Vec::as_slice);
        for row in transitions {
            let (phi, next_phi) = (
                encode(read_numbers(&row["phi"])),
                encode(read_numbers(&row["next_phi"])),
            );
            let discount = if row["terminated"] == true {
                0.0
            } else {
                read_number(&data["gamma"])
            };
            let transition =
                Transition::new(&phi, read_number(&row["reward"]), &next_phi, discount);
            let transition = match row["rho"].as_f64() {
                Some(rho) => transition.rho(rho),
                None => transition.probabilities(
                    read_number(&row["target_prob"]),
                    read_number(&row["behaviour_prob"]),
                ),
            };
            learner.step(transition).unwrap();
            for snapshot in snapshots
                .iter()
                .filter(|snapshot| snapshot["step"] == learner.steps())
            {
                let y = snapshot["y"]
                    .is_array()
                    .then(|| learner.y().zip(read_numbers(&snapshot["y"])));
                for (actual, expected) in learner
                    .theta()
                    .zip(read_numbers(&snapshot["theta"]))
                    .chain(y.into_iter().flatten())
                {
                    assert!(
                        (actual - expected).abs() < 1e-12,
                        "{rule} on {path}, step {}",
                        learner.steps()
                    );
                }
                snapshot_count += 1;
            }
        }
    }
    snapshot_count
}

/// Each data file, with its number of snapshots.
const FILES: [(&str, usize); 2] = [
    (include_str!("../data/learners.json"), 15 * 4),
    (include_str!("../data/traces.json"), 8),
];

#[test]
fn dense_learners_match_published_implementations() {
    for (text, expected) in FILES {
        for path in SimdPath::available() {
            assert_eq!(
                check_cases(text, path, |count| Dense::vec(count).unwrap(), |phi| phi),
                expected
            );
        }
    }
}

#[test]
fn sparse_learners_match_published_implementations() {
    for (text, expected) in FILES {
        let encode = |phi: Vec<f64>| phi.into_iter().enumerate().collect();
        assert_eq!(
            check_cases(
                text,
                SimdPath::best(),
                |count| Sparse::vec(count).unwrap(),
                encode
            ),
            expected
        );
    }
}
