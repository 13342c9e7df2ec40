//! What the solvers give to inference.

use super::sparse_matrix::SparseMatrix;
use crate::range::Tail;

/// How to find a row's leverage over its weight: the share of its own state's estimate that it decides.
pub enum Leverage {
    /// The sum of φ's squared products with these vectors. There are none where leverage is surely small.
    Whitening(Vec<Vec<f64>>),
    /// The sum of φ's squared entries times these factors, which is exact for one-hot features.
    Diagonal(Vec<f64>),
}

/// The least singular value of the whitened A, with its vectors in the features' coordinates.
pub struct SingularTriplet {
    pub value: f64,
    pub left: Vec<f64>,
    pub right: Vec<f64>,
}

/// One policy's linear fixed point.
pub struct LinearSolution {
    pub theta: Vec<f64>,
    /// w with Aᵀw = the mean start features. ρ φ·w is then a row's share of the discounted visits.
    pub adjoint: Vec<f64>,
    /// Of the weights that give the same values, those of least norm. NaN where the log does not determine one.
    pub reported_theta: Vec<f64>,
    /// ‖b − Aθ‖, with sums over the rows.
    pub residual: f64,
    pub rank: Option<usize>,
    /// A state is outside the log's span if the sum of its squared products with these is not negligible.
    pub null_space_basis: Vec<Vec<f64>>,
    pub leverage: Leverage,
    pub min_singular_triplet: Option<SingularTriplet>,
}

/// How a row of one cell moves the estimate. A row with weight w, reward r and continuation g has the effect
/// w × `visits` × (r + g − `value`). Under a horizon, g and `value` are means over the steps, weighted by the visits.
#[derive(Clone, Copy, Default)]
pub struct CellEffect {
    /// The cell's discounted visits, over the sum of its rows' weights.
    pub visits: f64,
    pub value: f64,
    pub inverse_weight: f64,
    /// The mean of g over the rows that do not terminate, and the reciprocal of the share of those with a next state.
    pub mean_continuation: f64,
    pub inverse_known_share: f64,
}

impl CellEffect {
    /// The g of a row whose next state is known, which also stands for the rows where it is not.
    #[inline]
    pub fn correct_for_censoring(&self, continuation: f64) -> f64 {
        self.mean_continuation + self.inverse_known_share * (continuation - self.mean_continuation)
    }
}

/// A row's continuation: the discounted value of its next state.
pub enum Continuation {
    /// γ times that state's value.
    Stationary,
    /// The entry for its cell and next state.
    PerTransition(SparseMatrix),
}

/// One policy's values in the log's own Markov model.
pub struct TabularSolution {
    /// Each state's value, with an imputed one for whatever the log does not cover.
    pub values: Vec<f64>,
    /// The discounted weight of each state's value on what the log does not cover.
    pub uncovered_reach: Vec<f64>,
    pub cell_effects: Vec<CellEffect>,
    pub continuation: Continuation,
    pub tail: Tail,
    /// The discounted arrivals from the start at each state's uncovered actions.
    pub uncovered_arrivals: Vec<f64>,
    /// The discounted visits to covered actions.
    pub covered_visits: f64,
    pub covered_state_count: usize,
    /// ‖b − Aθ‖, with sums over the rows. A horizon has none.
    pub residual: Option<f64>,
}
