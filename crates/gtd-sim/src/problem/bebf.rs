//! The 50-state chain with Bellman-error basis functions (Parr et al., ICML 2007).

use faer::linalg::solvers::Solve;
use faer::{Col, Mat};

use super::builtin::chain;
use super::spec::{FeatureSpec, ProblemSpec, TransitionSpec};

const STATE_COUNT: usize = 50;
const FEATURE_COUNT: usize = 10;

/// [`chain`] with 50 states and ten Bellman-error basis functions, each scaled to a Euclidean norm of 1.
///
/// The first feature is the reward. Each further one is the target policy's exact Bellman error at the TD fixed point
/// of the features before it.
pub fn chain_50_bebf() -> ProblemSpec {
    let spec = chain(STATE_COUNT, FEATURE_COUNT);
    let TransitionSpec::List(transitions) = &spec.transitions else {
        unreachable!("`chain` lists its transitions");
    };
    // I − γP and r, under the target policy.
    let mut bellman_matrix = Mat::<f64>::identity(STATE_COUNT, STATE_COUNT);
    let mut rewards = Col::<f64>::zeros(STATE_COUNT);
    for transition in transitions {
        let state = transition.state as usize;
        let probability = spec.target[state][transition.action as usize] * transition.probability;
        bellman_matrix[(state, transition.next as usize)] -= spec.gamma * probability;
        rewards[state] += probability * transition.reward;
    }

    let mut features = Mat::<f64>::zeros(STATE_COUNT, FEATURE_COUNT);
    let mut bellman_error = rewards.clone();
    for index in 0..FEATURE_COUNT {
        features
            .col_mut(index)
            .copy_from(&bellman_error / bellman_error.norm_l2());
        // The behaviour policy visits every state equally often, so ξ cancels in Aθ = b.
        let basis = features.subcols(0, index + 1);
        let a = basis.transpose() * &bellman_matrix * basis;
        let theta = a.partial_piv_lu().solve(basis.transpose() * &rewards);
        bellman_error = &rewards - &bellman_matrix * (basis * theta);
    }
    let rows = features.row_iter().map(|row| row.iter().copied().collect());
    ProblemSpec {
        name: "chain-50-bebf".to_owned(),
        features: FeatureSpec::Rows(rows.collect()),
        ..spec
    }
}
