//! The built-in problems, with their sizes as parameters. Pass one to [`Problem::new`](crate::Problem::new).

use rand::rngs::ChaCha8Rng;
use rand::seq::index;
use rand::{RngExt, SeedableRng};

pub use super::bebf::chain_50_bebf;
pub use super::four_rooms::four_rooms;
use super::spec::{FeatureSpec, ProblemSpec, Transition, TransitionSpec};

fn build_rows(
    states: usize,
    width: usize,
    mut compute_entry: impl FnMut(usize, usize) -> f64,
) -> Vec<Vec<f64>> {
    (0..states)
        .map(|state| {
            (0..width)
                .map(|column| compute_entry(state, column))
                .collect()
        })
        .collect()
}

fn build_spec(
    name: &str,
    gamma: f64,
    features: FeatureSpec,
    behaviour: Vec<Vec<f64>>,
    target: Vec<Vec<f64>>,
    transitions: Vec<Transition>,
) -> ProblemSpec {
    let transitions = TransitionSpec::List(transitions);
    ProblemSpec {
        name: name.to_owned(),
        gamma,
        features,
        behaviour,
        target,
        transitions,
        ..ProblemSpec::default()
    }
}

/// A corridor entered in the middle, which pays −1 at its left end and +1 at its right.
///
/// The behaviour policy goes either way; the target policy goes right with probability `right`.
pub fn random_walk(states: usize, gamma: f64, right: f64, features: FeatureSpec) -> ProblemSpec {
    let make_transition = |state: usize, action: usize, next: Option<usize>, reward: f64| match next
    {
        Some(next) => Transition::new(state, action, next, 1.0),
        None => Transition {
            reward,
            terminated: true,
            ..Transition::new(state, action, state, 1.0)
        },
    };
    let transitions = (0..states).flat_map(|s| {
        [
            make_transition(s, 0, s.checked_sub(1), -1.0),
            make_transition(s, 1, Some(s + 1).filter(|&next| next < states), 1.0),
        ]
    });
    let (behaviour, target) = (
        vec![vec![0.5; 2]; states],
        vec![vec![1.0 - right, right]; states],
    );
    ProblemSpec {
        start: Some(
            (0..states)
                .map(|state| f64::from(state == states / 2))
                .collect(),
        ),
        ..build_spec(
            "random-walk",
            gamma,
            features,
            behaviour,
            target,
            transitions.collect(),
        )
    }
}

/// Unit rows in which every feature but the state's own is on.
pub fn inverted_features(states: usize) -> FeatureSpec {
    FeatureSpec::Rows(build_rows(states, states, |state, j| {
        f64::from(state != j) / (states as f64 - 1.0).sqrt()
    }))
}

/// Unit rows of too few features, each on over a window of neighbouring states.
pub fn dependent_features(states: usize) -> FeatureSpec {
    let width = states / 2 + 1;
    let is_active = |state: usize, j: usize| (j..=j + states - width).contains(&state);
    let compute_norm = |state| ((0..width).filter(|&j| is_active(state, j)).count() as f64).sqrt();
    FeatureSpec::Rows(build_rows(states, width, |state, j| {
        f64::from(is_active(state, j)) / compute_norm(state)
    }))
}

/// Baird's star, on which off-policy TD diverges. The target policy always jumps to the last state.
pub fn baird(states: usize) -> ProblemSpec {
    let (outer, shared) = (states.saturating_sub(1), states);
    let features = build_rows(states, states + 1, |state, j| {
        match (state == outer, j == state, j == shared) {
            (false, true, _) | (true, _, true) => 2.0,
            (true, true, _) | (false, _, true) => 1.0,
            _ => 0.0,
        }
    });
    let transitions = (0..states).flat_map(|state| {
        let dashed =
            (0..outer).map(move |next| Transition::new(state, 0, next, 1.0 / outer as f64));
        dashed.chain([Transition::new(state, 1, outer, 1.0)])
    });
    let behaviour = vec![vec![outer as f64 / states as f64, 1.0 / states as f64]; states];
    let target = vec![vec![0.0, 1.0]; states];
    ProblemSpec {
        initial_theta: Some(
            (0..=states)
                .map(|j| if j == outer { 10.0 } else { 1.0 })
                .collect(),
        ),
        ..build_spec(
            "baird",
            0.99,
            FeatureSpec::Rows(features),
            behaviour,
            target,
            transitions.collect(),
        )
    }
}

/// Boyan's chain of 4(`features` − 1) states, whose triangular features represent its value exactly.
pub fn boyan(features: usize) -> ProblemSpec {
    let states = 4 * features.saturating_sub(1);
    let make_transition = |state: usize, length: usize, probability: f64, reward: f64| Transition {
        reward,
        terminated: state + length == states,
        ..Transition::new(state, 0, (state + length).min(states - 1), probability)
    };
    let transitions = (0..states).flat_map(|state| match states - state {
        1 => vec![make_transition(state, 1, 1.0, -2.0)],
        _ => vec![
            make_transition(state, 1, 0.5, -3.0),
            make_transition(state, 2, 0.5, -3.0),
        ],
    });
    let triangles = build_rows(states, features, |state, j| {
        (1.0 - (state as f64 / 4.0 - j as f64).abs()).max(0.0)
    });
    let only_action = vec![vec![1.0]; states];
    ProblemSpec {
        start: Some((0..states).map(|state| f64::from(state == 0)).collect()),
        ..build_spec(
            "boyan",
            1.0,
            FeatureSpec::Rows(triangles),
            only_action.clone(),
            only_action,
            transitions.collect(),
        )
    }
}

/// A track that ends in a wall. The target policy drives on; in the second half the behaviour policy may turn away.
pub fn collision(states: usize, features: FeatureSpec) -> ProblemSpec {
    let half = states / 2;
    let transitions = (0..states).flat_map(|state| {
        let is_last = state + 1 == states;
        let forward = Transition::new(state, 0, (state + 1).min(states - 1), 1.0);
        let turn = Transition {
            terminated: true,
            ..Transition::new(state, 1, state, 1.0)
        };
        [
            Transition {
                reward: f64::from(is_last),
                terminated: is_last,
                ..forward
            },
            turn,
        ]
    });
    let behaviour = (0..states)
        .map(|state| {
            if state < half {
                vec![1.0, 0.0]
            } else {
                vec![0.5; 2]
            }
        })
        .collect();
    ProblemSpec {
        start: Some(
            (0..states)
                .map(|state| f64::from(state < half) / half as f64)
                .collect(),
        ),
        ..build_spec(
            "collision",
            0.9,
            features,
            behaviour,
            vec![vec![1.0, 0.0]; states],
            transitions.collect(),
        )
    }
}

/// Six binary features for eight states, three on in each.
pub fn collision_features() -> FeatureSpec {
    const ON: [[usize; 3]; 8] = [
        [0, 1, 2],
        [1, 2, 3],
        [2, 3, 4],
        [3, 4, 5],
        [0, 3, 5],
        [0, 2, 4],
        [1, 4, 5],
        [0, 1, 5],
    ];
    FeatureSpec::Rows(build_rows(8, 6, |state, j| {
        f64::from(ON[state].contains(&j))
    }))
}

/// A continuing chain with Gaussian features, whose moves slip one time in ten. Two states, a fifth of the way in
/// from each end, pay 1, and the target policy mostly heads for the nearer.
pub fn chain(states: usize, features: usize) -> ProblemSpec {
    let goals = [(states / 5).saturating_sub(1), states - states / 5];
    let transitions = (0..states).flat_map(|state| {
        let (left, right) = (state.saturating_sub(1), (state + 1).min(states - 1));
        let reward = f64::from(goals.contains(&state));
        [
            (0, left, 0.9),
            (0, right, 0.1),
            (1, right, 0.9),
            (1, left, 0.1),
        ]
        .map(|(action, next, p)| Transition {
            reward,
            ..Transition::new(state, action, next, p)
        })
    });
    let target = (0..states).map(|state| {
        let heads_right = state < goals[usize::from(state >= states / 2)];
        if heads_right {
            vec![1.0 - 0.8, 0.8]
        } else {
            vec![0.8, 0.2]
        }
    });
    let (spacing, width) = (
        (states as f64 - 1.0) / (features as f64 - 1.0),
        0.8 * states as f64 / features as f64,
    );
    let gaussians = build_rows(states, features, |state, j| {
        let distance = (state as f64 - j as f64 * spacing) / width;
        ((-distance * distance / 2.0).exp() * 1e6).round() / 1e6
    });
    build_spec(
        "chain",
        0.9,
        FeatureSpec::Rows(gaussians),
        vec![vec![0.5; 2]; states],
        target.collect(),
        transitions.collect(),
    )
}

/// Kolter's two states. With the first weighted near 0.711, the fixed point is far from the true value.
pub fn kolter(first_weight: f64) -> ProblemSpec {
    let transitions = [(0, -0.01475), (1, 0.03525)]
        .into_iter()
        .flat_map(|(state, reward)| {
            [0, 1].map(|next| Transition {
                reward,
                ..Transition::new(state, 0, next, 0.5)
            })
        });
    let (features, only_action) = (
        FeatureSpec::Rows(vec![vec![1.0], vec![1.051]]),
        vec![vec![1.0]; 2],
    );
    ProblemSpec {
        state_weights: Some(vec![first_weight, 1.0 - first_weight]),
        ..build_spec(
            "kolter",
            0.99,
            features,
            only_action.clone(),
            only_action,
            transitions.collect(),
        )
    }
}

/// A cycle with one action and a constant reward, through states with these features.
pub(crate) fn cycle(gamma: f64, reward: f64, features: Vec<Vec<f64>>) -> ProblemSpec {
    let states = features.len();
    let transitions = (0..states).map(|state| Transition {
        reward,
        ..Transition::new(state, 0, (state + 1) % states, 1.0)
    });
    let only_action = vec![vec![1.0]; states];
    build_spec(
        "cycle",
        gamma,
        FeatureSpec::Rows(features),
        only_action.clone(),
        only_action,
        transitions.collect(),
    )
}

/// One state with γ = 0, whose two actions pay 1 and 0. Learners get the ratios 1 and 1, in place of 1.8 and 0.2.
pub(crate) fn errata_ratios() -> ProblemSpec {
    let transitions = vec![
        Transition {
            reward: 1.0,
            ..Transition::new(0, 0, 0, 1.0)
        },
        Transition::new(0, 1, 0, 1.0),
    ];
    let behaviour = vec![vec![0.5, 0.5]];
    let target = vec![vec![0.9, 0.1]];
    ProblemSpec {
        estimated_rho: Some(vec![vec![1.0, 1.0]]),
        ..build_spec(
            "errata-ratios",
            0.0,
            FeatureSpec::Tabular,
            behaviour,
            target,
            transitions,
        )
    }
}

/// A seeded random MDP with γ = 0.9, in which each action leads to `branching` states and pays between 0 and 1.
///
/// The behaviour policy is uniform. The first feature is constant; `features = 0` asks for tabular ones.
pub fn random(
    states: usize,
    actions: usize,
    branching: usize,
    features: usize,
    seed: u64,
) -> ProblemSpec {
    fn draw_distribution(rng: &mut ChaCha8Rng, length: usize) -> Vec<f64> {
        let weights: Vec<f64> = (0..length).map(|_| rng.random_range(0.1..1.0)).collect();
        let total: f64 = weights.iter().sum();
        weights.iter().map(|weight| weight / total).collect()
    }
    let (mut rng, branching, mut transitions) = (
        ChaCha8Rng::seed_from_u64(seed),
        branching.min(states),
        Vec::new(),
    );
    for (state, action) in
        (0..states).flat_map(|state| (0..actions).map(move |action| (state, action)))
    {
        let (reward, successors) = (rng.random(), index::sample(&mut rng, states, branching));
        let outcomes = successors
            .into_iter()
            .zip(draw_distribution(&mut rng, branching));
        transitions.extend(outcomes.map(|(next, p)| Transition {
            reward,
            ..Transition::new(state, action, next, p)
        }));
    }
    let target = (0..states)
        .map(|_| draw_distribution(&mut rng, actions))
        .collect();
    let scale = 1.5 / (features as f64).sqrt();
    let draw_entry = |_, j| {
        if j == 0 {
            0.5
        } else {
            scale * rng.random_range(-1.0..1.0)
        }
    };
    let features = if features == 0 {
        FeatureSpec::Tabular
    } else {
        FeatureSpec::Rows(build_rows(states, features, draw_entry))
    };
    build_spec(
        "random",
        0.9,
        features,
        vec![vec![1.0 / actions as f64; actions]; states],
        target,
        transitions,
    )
}
