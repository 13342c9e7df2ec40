//! Checks, and what their failures withhold.

use crate::reason::Reason;
use crate::result::{Check, Estimator};

/// What a failed check withholds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Withholds {
    /// The interval is still valid, if it is finite.
    Value,
    Interval,
    Both,
}

/// Why an estimate's value and interval are not given, if they are not.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdict {
    pub value_failure: Option<Reason>,
    pub interval_failure: Option<Reason>,
}

impl Verdict {
    pub fn refuse(reason: Reason) -> Self {
        Self {
            value_failure: Some(reason.clone()),
            interval_failure: Some(reason),
        }
    }

    /// Both verdicts together. The reasons of this one come first.
    pub fn and(&self, other: &Self) -> Self {
        Self {
            value_failure: self
                .value_failure
                .clone()
                .or_else(|| other.value_failure.clone()),
            interval_failure: self
                .interval_failure
                .clone()
                .or_else(|| other.interval_failure.clone()),
        }
    }

    pub fn has_passed(&self) -> bool {
        self.value_failure.is_none() && self.interval_failure.is_none()
    }
}

/// The checks of one subject: the log, a policy, or one estimate of a policy's value.
#[derive(Default)]
pub struct Checklist {
    policy: Option<String>,
    estimator: Option<Estimator>,
    pub checks: Vec<Check>,
    pub verdict: Verdict,
}

impl Checklist {
    pub fn for_policy(policy: &str, estimator: Option<Estimator>) -> Self {
        Self {
            policy: Some(policy.into()),
            estimator,
            ..Self::default()
        }
    }

    pub fn require_at_most(
        &mut self,
        statistic: f64,
        threshold: f64,
        withholds: Withholds,
        reason: Reason,
    ) {
        self.record(
            statistic,
            threshold,
            statistic <= threshold,
            withholds,
            reason,
        );
    }

    pub fn require_at_least(
        &mut self,
        statistic: f64,
        threshold: f64,
        withholds: Withholds,
        reason: Reason,
    ) {
        self.record(
            statistic,
            threshold,
            statistic >= threshold,
            withholds,
            reason,
        );
    }

    /// A check whose statistic is 1 if `is_present`, and otherwise 0.
    pub fn forbid(&mut self, is_present: bool, withholds: Withholds, reason: Reason) {
        self.require_at_most(f64::from(is_present), 0.0, withholds, reason);
    }

    fn record(
        &mut self,
        statistic: f64,
        threshold: f64,
        passed: bool,
        withholds: Withholds,
        reason: Reason,
    ) {
        if !passed && withholds != Withholds::Interval {
            self.verdict
                .value_failure
                .get_or_insert_with(|| reason.clone());
        }
        if !passed && withholds != Withholds::Value {
            self.verdict
                .interval_failure
                .get_or_insert_with(|| reason.clone());
        }
        self.checks.push(Check {
            code: reason.get_code(),
            statistic: statistic.clamp(f64::MIN, f64::MAX),
            threshold: threshold.clamp(f64::MIN, f64::MAX),
            passed,
            policy: self.policy.clone(),
            estimator: self.estimator,
            reason: (!passed).then_some(reason),
        });
    }
}
