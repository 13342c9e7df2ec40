//! A target policy as a function of numeric observations.

/// Why a [`PolicyFunction`] failed.
pub type PolicyFunctionError = Box<dyn std::error::Error + Send + Sync>;

/// A target policy that is evaluated on batches of the log's `phi` columns.
///
/// ```
/// use std::sync::Arc;
///
/// let choose_actions = |observations: &[f64], width: usize| {
///     Ok(observations.chunks(width).map(|observation| f64::from(observation[0] > 0.0)).collect())
/// };
/// let candidate = gtd_fit::Candidate::Function { name: "right of 0".into(), function: Arc::new(choose_actions) };
/// assert_eq!(candidate.get_name(), "right of 0");
/// ```
pub trait PolicyFunction: Send + Sync {
    /// For each row of `width` observations, one of: its discrete action, its probability of each action from 0, or
    /// its continuous action. Rows follow each other in both slices. The same row must always give the same result.
    fn evaluate(&self, observations: &[f64], width: usize)
    -> Result<Vec<f64>, PolicyFunctionError>;
}

impl<F> PolicyFunction for F
where
    F: Fn(&[f64], usize) -> Result<Vec<f64>, PolicyFunctionError> + Send + Sync,
{
    fn evaluate(
        &self,
        observations: &[f64],
        width: usize,
    ) -> Result<Vec<f64>, PolicyFunctionError> {
        self(observations, width)
    }
}

impl std::fmt::Debug for dyn PolicyFunction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("PolicyFunction")
    }
}
