//! What the decision is.

use super::checklist::Verdict;
use crate::reason::{Reason, Warning};
use crate::result::{Check, Estimator};

pub struct Decision {
    pub checks: Vec<Check>,
    /// In the order of the facts' policies.
    pub policies: Vec<PolicyDecision>,
    pub warnings: Vec<Warning>,
    /// Whether the rows are trajectories, so that the start states are known.
    pub is_ordered: bool,
}

pub struct PolicyDecision {
    /// What gives the policy's value, and what is withheld of that estimate.
    pub estimator: Estimator,
    pub verdict: Verdict,
    pub fixed_point: Verdict,
    /// Why no estimator can give a value, if the order of the rows or the ratios forbid one.
    pub data_failure: Option<Reason>,
    /// Whether the behaviour policy takes this policy's actions.
    pub is_covered: bool,
    /// Why the Markov estimate has no value, if the doubly robust one stands in for it.
    pub markov_failure: Option<Reason>,
}
