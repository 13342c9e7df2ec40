//! From solved equations to estimates, with their sampling errors and tails. Nothing here decides whether to give one.

mod action_baseline;
mod approximation;
mod baseline;
mod cut;
mod doubly_robust;
mod evaluation;
mod influence;
mod linear_influence;
mod markov_scores;
mod pareto;
mod reward_model;
mod tabular_influence;
mod totals;
mod walk;

pub use action_baseline::{ActionBaseline, needs_reward_model};
pub use approximation::{AllowanceTerms, Approximation};
pub use baseline::{Baseline, FoldValues};
pub use doubly_robust::{DoublyRobust, DoublyRobustResult};
pub use evaluation::{EffectSums, Evaluation};
pub use influence::{Influence, PolicySolution};
pub use linear_influence::LinearInfluence;
pub use markov_scores::MarkovScores;
pub use pareto::fit_pareto_tail;
pub use reward_model::RewardModel;
pub use tabular_influence::TabularInfluence;
pub use totals::{PolicyTotals, ReturnTotals};
pub use walk::Windows;
