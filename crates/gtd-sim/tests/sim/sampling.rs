//! The distribution of samples, and the logs written from them.

use gtd_sim::{Logging, Model, Problem, Sampling};
use gtd_testkit::is_close;

/// The other tests give the same samples to the engine and the reference loop, so they cannot check this.
#[test]
fn samples_have_the_models_distribution() {
    const SAMPLE_COUNT: usize = 1_000_000;
    for name in ["collision", "random:features=3"] {
        let model = Model::load(name).unwrap();
        for sampling in [Sampling::Iid, Sampling::Trajectory] {
            let (mut visits, mut b) = (
                vec![0.0; model.xi().len()],
                vec![0.0; model.problem().features()],
            );
            for step in model.steps(sampling, 3, 0).unwrap().take(SAMPLE_COUNT) {
                visits[step.state] += 1.0 / SAMPLE_COUNT as f64;
                let weight = step.rho * step.reward / SAMPLE_COUNT as f64;
                b.iter_mut()
                    .zip(model.problem().features_of(step.state))
                    .for_each(|(sum, x)| *sum += weight * x);
            }
            assert!(
                is_close(&visits, model.xi(), 0.01) && is_close(&b, &model.b(), 0.03),
                "{name}, {sampling:?}"
            );
        }
    }
}

/// The walk starts in the middle of 5 states and moves left or right with probability ½, so it terminates within a
/// time limit of 3 only by three moves in one direction: with probability ¼, on the last step.
#[test]
fn a_time_limit_truncates_the_episodes_that_do_not_terminate() {
    const EPISODE_COUNT: usize = 4000;
    let (logging, mut log) = (
        Logging {
            episodes: Some(EPISODE_COUNT as u64),
            time_limit: Some(3),
            ..Default::default()
        },
        Vec::new(),
    );
    logging
        .write(&Problem::load("random-walk").unwrap(), &mut log)
        .unwrap();
    let log = String::from_utf8(log).unwrap();
    assert!(log.starts_with("episode,state,action,next_state,reward,terminated,truncated,"));
    let rows: Vec<Vec<_>> = log
        .lines()
        .skip(1)
        .map(|line| line.split(',').collect())
        .collect();
    assert_eq!(rows.len(), 3 * EPISODE_COUNT);
    let mut terminated_count = 0.0;
    for (episode, [first, second, last]) in rows.as_chunks().0.iter().enumerate() {
        assert!(
            [first, second, last]
                .iter()
                .all(|row| row[0] == episode.to_string())
        );
        assert_eq!([first[1], second[1], last[1]], ["2", first[3], second[3]]);
        assert_eq!([&first[5..7], &second[5..7]], [["false"; 2]; 2]);
        let is_terminated = first[2] == second[2] && second[2] == last[2];
        assert_eq!(
            last[5..7],
            [is_terminated.to_string(), (!is_terminated).to_string()]
        );
        terminated_count += f64::from(is_terminated);
    }
    let standard_error = (0.25 * 0.75 / EPISODE_COUNT as f64).sqrt();
    assert!(
        (terminated_count / EPISODE_COUNT as f64 - 0.25).abs() < 4.0 * standard_error,
        "{terminated_count}"
    );
}
