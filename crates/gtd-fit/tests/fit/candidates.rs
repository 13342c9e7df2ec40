//! Several target policies in one read.

use gtd_fit::{Candidate, Conclusion, Options, Ratios};
use rand::RngExt;

use crate::{assert_covers, fit_with, make_rng};

/// A two-armed bandit under a uniform logger, with a column for each candidate's probability of the second arm.
fn sample_bandit(seed: u64, arm_means: [f64; 2], probabilities: &[f64]) -> (String, Options) {
    let (mut rng, names) = (
        make_rng(seed),
        (0..probabilities.len())
            .map(|index| format!("p{index}"))
            .collect::<Vec<_>>(),
    );
    let mut log = format!("reward,behaviour_prob,{}\n", names.join(","));
    for _ in 0..600 {
        let (arm, context) = (
            rng.random_range(0..2),
            rng.random_range(0..probabilities.len()),
        );
        log += &format!("{},0.5", u8::from(rng.random_bool(arm_means[arm])));
        for (index, probability) in probabilities.iter().enumerate() {
            // Equal arms get candidates that differ by context, so that their errors differ.
            let probability = if arm_means[0] == arm_means[1] && index == context {
                1.0 - probability
            } else {
                *probability
            };
            log += &format!(
                ",{}",
                if arm == 1 {
                    probability
                } else {
                    1.0 - probability
                }
            );
        }
        log.push('\n');
    }
    (
        log,
        Options {
            ratios: Ratios::Candidates(names.into_iter().map(Candidate::Column).collect()),
            ..Options::new(0.0)
        },
    )
}

#[test]
fn ranks_candidates_and_gives_each_its_own_estimate() {
    let (log, options) = sample_bandit(0, [0.2, 0.8], &[0.1, 0.9, 0.5]);
    let fit = fit_with(&log, &options);
    let summary: Vec<_> = fit
        .policies
        .iter()
        .map(|policy| {
            (
                &*policy.name,
                policy.conclusion,
                policy.conclusion_against_best,
            )
        })
        .collect();
    let expected = [
        ("p1", Conclusion::Better, Conclusion::Unknown),
        ("p2", Conclusion::Unknown, Conclusion::Worse),
        ("p0", Conclusion::Worse, Conclusion::Worse),
    ];
    assert_eq!(summary, expected);
    assert_covers(&fit.policies[2].difference_from_best, -0.48);
    assert_eq!(fit.target, fit.policies[2].estimate);
    for policy in &fit.policies {
        let alone = fit_with(
            &log,
            &Options {
                ratios: Ratios::Candidates(vec![Candidate::Column(policy.name.clone())]),
                ..options.clone()
            },
        );
        assert_eq!(
            (&alone.target, &alone.difference),
            (&policy.estimate, &policy.difference)
        );
        assert!(alone.policies.is_empty());
    }
}

#[test]
fn rarely_ranks_candidates_of_equal_value() {
    let has_false_claim = |&seed: &u64| {
        let (log, options) = sample_bandit(seed, [0.5; 2], &[0.95; 8]);
        fit_with(log, &options)
            .policies
            .iter()
            .any(|policy| policy.conclusion_against_best != Conclusion::Unknown)
    };
    // Without the correction for 28 pairs, about half of these logs would have one.
    assert!((0..300).filter(has_false_claim).count() <= 15);
}

/// The features' fixed points are outside the range for the second candidate only.
#[test]
fn gives_no_verdict_from_fixed_points() {
    let rows = "1,2,1,1,0.5,0.1,0.9\n1,0,1,1,0.5,0.9,0.1\n".repeat(200);
    let log = format!("phi_0,next_phi_0,reward,truncated,behaviour_prob,left,right\n{rows}");
    let candidates = ["left", "right"].map(|header| Candidate::Column(header.into()));
    let options = Options {
        ratios: Ratios::Candidates(candidates.into()),
        estimator: "fixed-point".parse().unwrap(),
        ..Options::new(0.4)
    };
    let fit = fit_with(log, &options);
    for policy in &fit.policies {
        assert!(
            policy
                .difference
                .interval
                .is_some_and(|[low, high]| low * high > 0.0)
        );
        assert_eq!(
            [policy.conclusion, policy.conclusion_against_best],
            [Conclusion::Unknown; 2]
        );
    }
    let warnings = &fit.diagnostics.warnings;
    assert!(
        matches!(&warnings[..], [gtd_fit::Warning::FixedPointOutOfRange { policy, .. }] if policy == "right"),
        "{warnings:?}"
    );
}
