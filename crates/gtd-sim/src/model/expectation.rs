//! Expectations over one independent sample.

use crate::Problem;
use crate::linear::Matrix;
use crate::problem::{Outcome, Ratios};

/// An outcome of positive probability, with its features' inner products.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Weighted {
    /// Its probability is unconditional.
    pub outcome: Outcome,
    pub phi_phi: f64,
    pub phi_difference: f64,
    pub difference_difference: f64,
}

impl Weighted {
    /// Adds the inner products. They are computed once for adjacent outcomes with the same pair of states.
    pub fn from_outcomes(problem: &Problem, outcomes: Vec<Outcome>) -> Vec<Self> {
        let groups = outcomes.chunk_by(|a, b| (a.state, a.next) == (b.state, b.next));
        let weighted = groups.flat_map(|group| {
            let [phi_phi, phi_difference, difference_difference] = problem
                .feature_table
                .compute_gram(group[0].state, group[0].next, problem.gamma());
            group.iter().map(move |&outcome| Self {
                outcome,
                phi_phi,
                phi_difference,
                difference_difference,
            })
        });
        weighted.collect()
    }
}

/// The distribution of one sample. Outcomes that give every learner the same update are merged.
pub(super) fn list_independent_samples(
    problem: &Problem,
    ratios: Ratios,
    xi: &[f64],
) -> Vec<Weighted> {
    let mut merged = Vec::new();
    for state in (0..problem.states()).filter(|&state| xi[state] > 0.0) {
        let canonicalize = |outcome: Outcome| match outcome.rho {
            0.0 => Outcome {
                next: problem.states(),
                reward: 0.0,
                ..outcome
            },
            _ => outcome,
        };
        let mut outcomes: Vec<_> = problem
            .list_outcomes(ratios, state)
            .map(canonicalize)
            .collect();
        let sort_key = |outcome: &Outcome| {
            (
                outcome.next,
                outcome.rho.to_bits(),
                (outcome.reward + 0.0).to_bits(),
            )
        };
        outcomes.sort_by_key(sort_key);
        merged.extend(
            outcomes
                .chunk_by(|a, b| sort_key(a) == sort_key(b))
                .map(|group| Outcome {
                    probability: xi[state]
                        * group.iter().map(|outcome| outcome.probability).sum::<f64>(),
                    ..group[0]
                }),
        );
    }
    Weighted::from_outcomes(problem, merged)
}

/// The vector `current × φ + next × φ′` of a sample.
#[derive(Clone, Copy)]
pub(crate) struct Combination {
    pub current: f64,
    pub next: f64,
}

impl Combination {
    /// φ.
    pub const PHI: Self = Self {
        current: 1.0,
        next: 0.0,
    };
    /// φ′.
    pub const NEXT_PHI: Self = Self {
        current: 0.0,
        next: 1.0,
    };

    /// Δφ = φ − γφ′.
    pub fn from_discount(gamma: f64) -> Self {
        Self {
            current: 1.0,
            next: -gamma,
        }
    }
}

type Weight<'a> = &'a dyn Fn(&Weighted) -> f64;

/// Expectations of functions of a sample.
#[derive(Clone, Copy)]
pub(crate) struct Expectation<'a> {
    /// Φ, with a last row of zeros for termination.
    pub features: &'a Matrix,
    pub samples: &'a [Weighted],
}

impl Expectation<'_> {
    /// E[weight].
    pub fn compute_scalar(&self, weight: Weight<'_>) -> f64 {
        self.samples
            .iter()
            .map(|sample| sample.outcome.probability * weight(sample))
            .sum()
    }

    /// E[weight × φ].
    pub fn compute_vector(&self, weight: Weight<'_>) -> Vec<f64> {
        let mut totals = vec![0.0; self.features.get_row_count()];
        self.samples
            .iter()
            .for_each(|s| totals[s.outcome.state] += s.outcome.probability * weight(s));
        self.features.apply_transpose(&totals)
    }

    /// E[weight × left rightᵀ].
    pub fn compute_matrix(
        &self,
        left: Combination,
        right: Combination,
        weight: Weight<'_>,
    ) -> Matrix {
        self.features.multiply_transpose(
            &self
                .build_kernel(left, right, weight)
                .multiply(self.features),
        )
    }

    /// The sparse matrix K over pairs of states for which E[weight × left rightᵀ] = ΦᵀKΦ.
    pub fn build_kernel(
        &self,
        left: Combination,
        right: Combination,
        weight: Weight<'_>,
    ) -> Matrix {
        let size = self.features.get_row_count();
        let (mut rows, mut diagonal) = (vec![Vec::new(); size], vec![0.0; size]);
        let get_pair = |sample: &Weighted| (sample.outcome.state, sample.outcome.next);
        for group in self.samples.chunk_by(|a, b| get_pair(a) == get_pair(b)) {
            let ((state, next), total) = (
                get_pair(&group[0]),
                Self {
                    samples: group,
                    ..*self
                }
                .compute_scalar(weight),
            );
            diagonal[state] += total * left.current * right.current;
            diagonal[next] += total * left.next * right.next;
            rows[state].extend(
                Some((next, total * left.current * right.next)).filter(|entry| entry.1 != 0.0),
            );
            rows[next].extend(
                Some((state, total * left.next * right.current)).filter(|entry| entry.1 != 0.0),
            );
        }
        diagonal
            .into_iter()
            .enumerate()
            .filter(|entry| entry.1 != 0.0)
            .for_each(|entry| rows[entry.0].push(entry));
        Matrix::from_rows(rows, size)
    }
}
