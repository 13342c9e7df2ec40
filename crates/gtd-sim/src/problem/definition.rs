//! A validated problem, and its transition graph.

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, Serializer};

use super::features::Features;
use super::spec::{ProblemSpec, Transition, TransitionSpec};
use crate::graph::mark_reachable;

/// A validated problem: its probabilities sum to 1, and the behaviour policy covers the target policy.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "ProblemSpec")]
pub struct Problem {
    /// With the transitions listed, sorted by state and action.
    pub(super) spec: ProblemSpec,
    /// The indices of each state's transitions.
    pub(super) transition_ranges: Vec<Range<usize>>,
    pub(crate) feature_table: Features,
    /// Whether the behaviour policy can be in each state. The other states' rows are not checked.
    pub(crate) is_reachable: Vec<bool>,
    /// Whether the target policy's value is defined in each state. It is in every reachable one.
    pub(crate) has_value: Vec<bool>,
    pub(super) table_path: Option<PathBuf>,
}

/// One sample, with its probability given its state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Outcome {
    pub state: usize,
    pub action: usize,
    /// The number of states, if the episode ends.
    pub next: usize,
    pub rho: f64,
    pub reward: f64,
    pub probability: f64,
}

/// The source of an [`Outcome`]'s ratio.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ratios {
    /// π/μ, which defines the errors.
    True,
    /// What learners get: `estimated_rho` if the problem has it, and otherwise π/μ.
    Learner,
}

impl Problem {
    /// The CSV that its transitions were read from, if any.
    pub fn get_table_path(&self) -> Option<&Path> {
        self.table_path.as_deref()
    }

    /// The problem's fields, for making a variant of it.
    pub fn get_spec(&self) -> &ProblemSpec {
        &self.spec
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.spec.name
    }

    /// The discount γ.
    pub fn gamma(&self) -> f64 {
        self.spec.gamma
    }

    /// The number of states.
    pub fn states(&self) -> usize {
        self.transition_ranges.len()
    }

    /// The number of features, d.
    pub fn features(&self) -> usize {
        self.feature_table.width()
    }

    /// φ(state).
    pub fn features_of(&self, state: usize) -> &[f64] {
        self.feature_table.row(state)
    }

    /// The start distribution.
    pub fn start(&self) -> Vec<f64> {
        self.spec
            .start
            .clone()
            .unwrap_or_else(|| vec![1.0 / self.states() as f64; self.states()])
    }

    /// θ₁.
    pub fn initial_theta(&self) -> Vec<f64> {
        self.spec
            .initial_theta
            .clone()
            .unwrap_or_else(|| vec![0.0; self.features()])
    }

    /// Whether the behaviour policy terminates with probability 1 from every reachable state.
    pub fn is_episodic(&self) -> bool {
        let can_terminate = self.mark_terminating_states(&self.spec.behaviour);
        can_terminate
            .iter()
            .zip(&self.is_reachable)
            .all(|(&can_terminate, &is_reachable)| can_terminate || !is_reachable)
    }

    /// Every transition, sorted by state and action.
    pub fn transitions(&self) -> &[Transition] {
        match &self.spec.transitions {
            TransitionSpec::List(list) => list,
            TransitionSpec::Csv(_) => unreachable!("`new` reads the table"),
        }
    }

    /// The transitions out of `state` that `policy` can make, each with its probability.
    pub(crate) fn list_transitions<'a>(
        &'a self,
        policy: &'a [Vec<f64>],
        state: usize,
    ) -> impl Iterator<Item = (&'a Transition, f64)> + Clone {
        let transitions = self.transitions()[self.transition_ranges[state].clone()].iter();
        transitions
            .map(move |t| (t, policy[state][t.action as usize] * t.probability))
            .filter(|&(_, p)| p > 0.0)
    }

    /// The row of the feature table that follows a transition.
    pub(crate) fn get_successor(&self, transition: &Transition) -> usize {
        if transition.terminated {
            self.states()
        } else {
            transition.next as usize
        }
    }

    /// The ratio of an action that the behaviour policy can take.
    pub(crate) fn compute_ratio(&self, ratios: Ratios, state: usize, action: usize) -> f64 {
        match (ratios, &self.spec.estimated_rho) {
            (Ratios::Learner, Some(estimates)) => estimates[state][action],
            _ => self.spec.target[state][action] / self.spec.behaviour[state][action],
        }
    }

    /// The outcomes of positive probability in `state`, under the behaviour policy.
    pub(crate) fn list_outcomes(
        &self,
        ratios: Ratios,
        state: usize,
    ) -> impl Iterator<Item = Outcome> + Clone {
        self.list_transitions(&self.spec.behaviour, state)
            .map(move |(transition, probability)| {
                let action = transition.action as usize;
                let rho = self.compute_ratio(ratios, state, action);
                Outcome {
                    state,
                    action,
                    next: self.get_successor(transition),
                    rho,
                    reward: transition.reward,
                    probability,
                }
            })
    }

    /// Each successor of `state` under `policy`, once and in order, with its probability.
    pub(crate) fn list_successors(&self, policy: &[Vec<f64>], state: usize) -> Vec<(usize, f64)> {
        let mut row: Vec<_> = self
            .list_transitions(policy, state)
            .map(|(t, p)| (self.get_successor(t), p))
            .collect();
        row.sort_by_key(|&(next, _)| next);
        row.chunk_by(|a, b| a.0 == b.0)
            .map(|group| (group[0].0, group.iter().map(|&(_, p)| p).sum()))
            .collect()
    }

    /// For each state, and last for termination, the states from which `policy` can go there in one step.
    pub(super) fn list_predecessors(&self, policy: &[Vec<f64>]) -> Vec<Vec<usize>> {
        let mut predecessors = vec![Vec::new(); self.states() + 1];
        for state in 0..self.states() {
            self.list_successors(policy, state)
                .into_iter()
                .for_each(|(next, _)| predecessors[next].push(state));
        }
        predecessors
    }

    /// Marks the states from which `policy` terminates with positive probability.
    pub(super) fn mark_terminating_states(&self, policy: &[Vec<f64>]) -> Vec<bool> {
        let predecessors = self.list_predecessors(policy);
        let is_terminal = (0..=self.states()).map(|node| node == self.states());
        mark_reachable(is_terminal.collect(), |node| {
            predecessors[node].iter().copied()
        })
    }
}

impl Serialize for Problem {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.spec.serialize(serializer)
    }
}
