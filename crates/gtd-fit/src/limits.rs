//! The largest inputs. Anything larger is refused.

/// `phi_*` columns.
pub const MAX_FEATURES: usize = 100_000;

/// Features that a [`Basis`](crate::Basis) expands to.
pub const MAX_BASIS_FEATURES: usize = 2_000;

/// Distinct state labels, and distinct pairs of a state and an action.
pub const MAX_LABELS: usize = 5_000_000;

/// Candidate policies.
pub const MAX_CANDIDATES: usize = 100;

/// The magnitude of any number. Sums of fourth powers of products of such numbers still fit an `f64`.
pub const MAX_MAGNITUDE: f64 = 1e30;

/// A row's `count`. Sums of such counts stay exact.
pub const MAX_COUNT: f64 = 1e15;

/// Further rows, episodes or clusters are not refused. They share this many units, which stay independent.
pub(crate) const MAX_UNITS: u64 = 1 << 18;
