//! The engine's input.

use crate::rows::Rows;

/// One possible transition, with the inner products of φ and Δφ = φ − γφ′.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "named after the quantities")]
pub struct Outcome {
    pub state: usize,
    /// The number of states, if the transition terminates.
    pub next_state: usize,
    pub rho: f64,
    pub reward: f64,
    /// μ of the action taken.
    pub behaviour_probability: f64,
    pub phi_phi: f64,
    pub phi_difference: f64,
    pub difference_difference: f64,
}

/// A problem as plain tables.
pub struct ProblemTables<'a> {
    /// Φ by rows, followed by a row of zeros for the terminal state.
    pub features: &'a [f64],
    /// The discount of every transition that does not terminate.
    pub gamma: f64,
    /// θ₁, whose length is the feature count.
    pub initial_theta: Vec<f64>,
    /// Indexed by the ids that an [`OutcomeSource`](crate::OutcomeSource) draws.
    pub outcomes: Vec<Outcome>,
}

impl ProblemTables<'_> {
    pub(crate) fn get_feature_count(&self) -> usize {
        self.initial_theta.len()
    }

    /// Without the terminal state.
    pub(crate) fn get_state_count(&self) -> usize {
        self.features.len() / self.get_feature_count() - 1
    }

    #[inline(always)]
    pub(crate) fn get_rows(&self) -> Rows<'_, f64> {
        Rows::new(self.features, self.initial_theta.len())
    }

    pub(crate) fn get_row(&self, state: usize) -> &[f64] {
        self.get_rows().get_row(state as u16)
    }

    pub(crate) fn list_non_zeros(&self, state: usize) -> impl Iterator<Item = (usize, f64)> {
        self.get_row(state)
            .iter()
            .copied()
            .enumerate()
            .filter(|&(_, value)| value != 0.0)
    }

    pub(crate) fn count_max_non_zeros(&self) -> usize {
        (0..self.get_state_count())
            .map(|state| self.list_non_zeros(state).count())
            .max()
            .unwrap_or(0)
    }

    /// Whether Φ is the identity.
    pub(crate) fn is_one_hot(&self) -> bool {
        self.get_state_count() == self.get_feature_count()
            && (0..self.get_state_count())
                .all(|state| self.list_non_zeros(state).eq([(state, 1.0)]))
    }
}
