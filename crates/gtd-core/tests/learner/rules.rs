//! The registry of rules, their parameters, and rules that a user defines.

use gtd_core::rule::{Direction, Signals, TraceSignals};
use gtd_core::{
    Abtd, Algorithm, Dense, EtdBeta, Learner, Number, Options, Rule, Td, Tdrc, Transition,
};

use crate::scenario::list_rules;

#[test]
fn every_rule_parses_from_its_display() {
    for rule in list_rules() {
        assert_eq!(rule.to_string().parse(), Ok(rule));
    }
    assert_eq!(Algorithm::Tdrc(Tdrc::default()).to_string(), "tdrc");
    assert_eq!(
        Algorithm::EtdBeta(EtdBeta::default()).to_string(),
        "etd:beta=0.5"
    );
}

#[test]
fn parses_named_parameters() {
    for (text, expected) in [
        ("tdrc:kappa=0.7", Algorithm::Tdrc(Tdrc { kappa: 0.7 })),
        (
            " TDRC : Kappa = 1e-2 ",
            Algorithm::Tdrc(Tdrc { kappa: 0.01 }),
        ),
        ("etd", Algorithm::Etd),
        ("etd:beta=0", Algorithm::EtdBeta(EtdBeta { beta: 0.0 })),
        ("abtd", Algorithm::Abtd(Abtd { psi_max: 2.0 })),
        ("abtd:psi_max=4", Algorithm::Abtd(Abtd { psi_max: 4.0 })),
    ] {
        assert_eq!(text.parse(), Ok(expected));
    }
}

#[test]
fn rejects_invalid_rule_texts() {
    for (text, expected) in [
        (
            "",
            "expected one of gtd, gtd2, gtd2-mp, td, tdc, tdrc, etd, gtd-mp, vtrace, tree-backup, abtd",
        ),
        ("td:kappa=1", "td has no parameter"),
        (
            "tdrc:beta=1",
            "unknown parameter of tdrc: expected tdrc:kappa=NUMBER",
        ),
        ("etd:", "unknown parameter of etd: expected etd:beta=NUMBER"),
        (
            "tdrc:kappa",
            "kappa must be a number: expected tdrc:kappa=NUMBER",
        ),
        (
            "tdrc:kappa=1:kappa=2",
            "kappa must be a number: expected tdrc:kappa=NUMBER",
        ),
        (
            "tdrc:kappa=-5",
            "kappa must be finite and at least 0, got -5",
        ),
        (
            "abtd:psi_max=nan",
            "psi_max must be finite and at least 0, got NaN",
        ),
        ("etd:beta=1.5", "beta must be between 0 and 1, got 1.5"),
    ] {
        let message = text.parse::<Algorithm>().unwrap_err().to_string();
        assert!(message.starts_with(expected), "{message}");
    }
}

/// With α = 0, φ = 1 and r = 1, y ← y + β(1 − y − κy), whose fixed point is 1/(1 + κ).
#[test]
fn kappa_sets_the_fixed_point_of_y() {
    for kappa in [0.0, 0.25, 3.0] {
        let options = Options::new(0.0).y_step(0.125).averaged();
        let mut learner = Learner::new(Tdrc { kappa }, Dense::vec(1).unwrap(), options).unwrap();
        (0..400).for_each(|_| _ = learner.step(Transition::terminal(&[1.0_f64], 1.0)).unwrap());
        assert!(
            (learner.y().next().unwrap() - 1.0 / (1.0 + kappa)).abs() < 1e-14,
            "kappa {kappa}"
        );
        assert_eq!(learner.predict(&[1.0]), Ok(0.0));
    }
}

/// Its trace decay is min(λ, |π − μ|).
#[derive(Clone, Copy)]
struct CustomDecay;

impl Rule for CustomDecay {
    fn name(&self) -> &'static str {
        "custom-decay"
    }
    fn direction<N: Number>(&self, signals: Signals<N>) -> Direction<N> {
        Td.direction(signals)
    }
    fn compute_trace_decay<N: Number>(&self, signals: TraceSignals<N>) -> N {
        (signals.target_probability - signals.behaviour_probability)
            .abs()
            .min(signals.lambda)
    }
    fn needs_probabilities(&self) -> bool {
        true
    }
}

/// The first step leaves e = ρφ = (0.5, 0), and the second has δ = 1, so θ = (γ × decay × 0.5, 1).
#[test]
fn custom_rule_sets_its_trace_decay() {
    for (lambda, decay) in [(0.75, 0.25), (0.125, 0.125)] {
        let mut learner = Learner::new(
            CustomDecay,
            Dense::vec(2).unwrap(),
            Options::new(1.0).lambda(lambda),
        )
        .unwrap();
        learner
            .step(Transition::new(&[1.0, 0.0], 0.0, &[0.0, 1.0], 0.5).probabilities(0.25, 0.5))
            .unwrap();
        learner
            .step(Transition::terminal(&[0.0, 1.0], 1.0).probabilities(1.0, 1.0))
            .unwrap();
        assert!(learner.theta().eq([0.25 * decay, 1.0]));
    }
}
