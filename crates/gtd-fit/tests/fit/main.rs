//! Fits against closed forms, exact models and plain loops.

mod advice;
mod candidates;
mod cases;
mod coverage;
#[path = "../../examples/families/environments.rs"]
mod environments;
mod episodes;
mod estimators;
#[path = "../../examples/families/families.rs"]
mod families;
mod files;
mod fitted;
#[cfg(all(feature = "gzip", feature = "json-lines", feature = "parquet"))]
mod formats;
mod misleading_logs;
mod online;
mod reasons;
mod reward_model;
mod solvers;
#[path = "../../examples/coverage/study.rs"]
mod study;
#[path = "../../examples/families/table.rs"]
mod table;

use gtd_fit::{Candidate, Error, Estimate, Fit, Options, Policy, Ratios};

fn fit_csv(log: impl AsRef<[u8]>, gamma: f64) -> Result<Fit, Error> {
    gtd_fit::fit(log.as_ref(), &Options::new(gamma))
}

#[track_caller]
fn fit_with(log: impl AsRef<[u8]>, options: &Options) -> Fit {
    gtd_fit::fit(log.as_ref(), options).unwrap()
}

fn make_on_policy_options(gamma: f64) -> Options {
    Options {
        ratios: Ratios::OnPolicy,
        ..Options::new(gamma)
    }
}

#[track_caller]
fn fit_on_policy(log: impl AsRef<[u8]>, gamma: f64) -> Fit {
    fit_with(log, &make_on_policy_options(gamma))
}

fn assume_markov(options: Options) -> Options {
    Options {
        markov: true,
        ..options
    }
}

#[track_caller]
fn fit_markov_on_policy(log: impl AsRef<[u8]>, gamma: f64) -> Fit {
    fit_with(log, &assume_markov(make_on_policy_options(gamma)))
}

fn make_table_options(policy: &str, gamma: f64) -> Options {
    let candidate = Candidate::Table {
        name: "policy".into(),
        policy: Policy::read(policy.as_bytes()).unwrap(),
    };
    Options {
        ratios: Ratios::Candidates(vec![candidate]),
        ..Options::new(gamma)
    }
}

fn map_columns(options: Options, mappings: &[(&str, &str)]) -> Options {
    Options {
        columns: mappings
            .iter()
            .map(|&(name, header)| (name.into(), header.into()))
            .collect(),
        ..options
    }
}

#[track_caller]
fn assert_value(estimate: &Estimate, expected: f64) {
    assert!(
        estimate
            .value
            .is_some_and(|value| (value - expected).abs() < 1e-9),
        "{estimate:?}, not {expected}"
    );
}

#[track_caller]
fn assert_covers(estimate: &Estimate, expected: f64) {
    assert!(
        estimate
            .interval
            .is_some_and(|[low, high]| low <= expected && expected <= high),
        "{estimate:?} misses {expected}"
    );
}

#[track_caller]
fn assert_error<T: std::fmt::Debug>(result: Result<T, Error>, words: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(
        words.iter().all(|words| message.contains(words)),
        "{message}"
    );
}

/// Asserts that there is neither a value nor a conclusion, for a reason that has `words`.
#[track_caller]
fn assert_no_value(fit: &Fit, words: &str) {
    let reason = fit
        .target
        .reason
        .as_ref()
        .map(ToString::to_string)
        .unwrap_or_default();
    assert!(
        fit.target.value.is_none() && reason.contains(words),
        "{:?}",
        fit.target
    );
    assert_eq!(
        (fit.difference.value, fit.conclusion),
        (None, gtd_fit::Conclusion::Unknown)
    );
}

/// A log of a built-in problem, with labels and numeric features.
fn sample_csv(problem: &str, episode_count: u64) -> String {
    let (problem, mut log) = (gtd_sim::Problem::load(problem).unwrap(), Vec::new());
    gtd_sim::Logging {
        episodes: Some(episode_count),
        ..Default::default()
    }
    .write(&problem, &mut log)
    .unwrap();
    String::from_utf8(log).unwrap()
}

fn make_rng(seed: u64) -> rand_chacha::ChaCha8Rng {
    rand::SeedableRng::seed_from_u64(seed)
}

fn list_weights(fit: &Fit) -> Vec<f64> {
    fit.theta
        .iter()
        .flatten()
        .map(|weight| weight.unwrap())
        .collect()
}
