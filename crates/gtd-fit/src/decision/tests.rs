//! The decision on facts that are written by hand.

use super::decide;
use crate::facts::{
    EstimateFacts, Facts, MarkovFacts, OrderFacts, PolicyFacts, RatioFacts, Request, SampleFacts,
};
use crate::options::EstimatorChoice;
use crate::range::Interval;
use crate::reason::{Reason, TailCause};
use crate::result::{Estimator, Units};
use crate::uncertainty::Uncertainty;

fn make_estimate(estimator: Estimator, standard_error: f64) -> EstimateFacts {
    EstimateFacts {
        estimator,
        uncertainty: Uncertainty {
            value: 1.0,
            standard_error,
            degrees_of_freedom: 99.0,
            ..Uncertainty::default()
        },
        tail: Some((0.0, TailCause::Truncation)),
        effect_shape: None,
        leverage: None,
        solver: None,
        markov: None,
    }
}

fn make_policy(name: &str, markov_standard_error: f64) -> PolicyFacts {
    PolicyFacts {
        name: name.into(),
        is_on_policy: false,
        ratios: Some(RatioFacts {
            row_count: 1e3,
            mean: 1.0,
            effective_sample_size: 500.0,
            ..RatioFacts::default()
        }),
        doubly_robust: Some(make_estimate(Estimator::DoublyRobust, 0.2)),
        markov: Some(Ok(make_estimate(Estimator::Tabular, markov_standard_error))),
        fixed_point: Err(Reason::Singular),
        fixed_point_range: Interval::UNBOUNDED,
    }
}

/// Two policies that pass every check. The Markov estimate is the narrower for the first.
fn make_facts() -> Facts {
    Facts {
        request: Request {
            estimator: EstimatorChoice::Auto,
            confidence: 0.95,
            has_horizon: false,
            assumes_markov: true,
            allows_markov: true,
            stated_range: None,
        },
        order: OrderFacts::default(),
        sample: SampleFacts {
            units: Units::Episodes,
            unit_count: 100,
            effective_cluster_count: None,
            effective_horizon: 10.0,
            has_no_reward: false,
            has_termination: true,
            has_features: false,
            has_action_features: false,
        },
        policies: vec![make_policy("first", 0.1), make_policy("second", 0.3)],
    }
}

fn list_estimators(facts: &Facts) -> Vec<Estimator> {
    decide(facts)
        .policies
        .iter()
        .map(|policy| policy.estimator)
        .collect()
}

fn list_failed_codes(facts: &Facts) -> Vec<&'static str> {
    decide(facts)
        .checks
        .iter()
        .filter(|check| !check.passed)
        .map(|check| check.code)
        .collect()
}

#[test]
fn gives_each_policy_its_narrower_interval() {
    assert_eq!(
        list_estimators(&make_facts()),
        [Estimator::Tabular, Estimator::DoublyRobust]
    );
    assert!(list_failed_codes(&make_facts()).is_empty());
}

#[test]
fn applies_one_failed_markov_check_to_every_policy() {
    let scores = |history, trace_gap| Some(MarkovFacts::Scores { history, trace_gap });
    for (markov, value, code) in [
        (scores(9.0, 0.0), 1.0, "history"),
        (scores(0.0, 9.0), 1.0, "trace_gap"),
        (None, 2.0, "disagreement"),
    ] {
        let mut facts = make_facts();
        let mut estimate = EstimateFacts {
            markov,
            ..make_estimate(Estimator::Tabular, 0.3)
        };
        estimate.uncertainty.value = value;
        facts.policies[1].markov = Some(Ok(estimate));
        assert_eq!(list_estimators(&facts), [Estimator::DoublyRobust; 2]);
        assert_eq!(list_failed_codes(&facts), [code]);
        assert_eq!(decide(&facts).warnings.len(), 1);
    }
}

#[test]
fn refuses_a_value_that_overflows() {
    let mut facts = make_facts();
    facts.policies[0].markov = None;
    facts.policies[0].doubly_robust = Some(make_estimate(Estimator::DoublyRobust, f64::INFINITY));
    assert_eq!(
        decide(&facts).policies[0].verdict.value_failure,
        Some(Reason::Overflow)
    );
}

#[test]
fn blames_heavy_effects_on_the_weights_only_if_those_are_heavy() {
    for (tail_shape, tail_spread, failed_count) in [(0.6, 3.0, 1), (0.1, 3.0, 0), (0.6, 1.1, 0)] {
        let mut facts = make_facts();
        let policy = &mut facts.policies[0];
        policy.ratios = policy.ratios.take().map(|ratios| RatioFacts {
            tail_shape,
            tail_spread,
            ..ratios
        });
        policy.doubly_robust = Some(EstimateFacts {
            effect_shape: Some(0.7),
            ..make_estimate(Estimator::DoublyRobust, 0.2)
        });
        assert_eq!(list_failed_codes(&facts), vec!["heavy_tails"; failed_count]);
    }
}
