//! What a state's value can be, and the part of an estimate that rests on that alone.

/// Bounds on every state's value, at each step of an episode.
#[derive(Clone, Copy, Debug)]
pub struct ValueRange {
    /// The user's bounds, which replace those from `reward_bounds`.
    pub given_bounds: Option<[f64; 2]>,
    /// The least and the largest reward, with 0 among them if episodes terminate.
    pub reward_bounds: [f64; 2],
    /// Whether γ is above 0 and no episode terminates.
    pub is_endless: bool,
    pub gamma: f64,
    pub horizon: Option<u64>,
}

/// Σ γᵗ over `step_count` steps, which may be infinite.
pub fn sum_discounts(gamma: f64, step_count: f64) -> f64 {
    if gamma == 1.0 {
        step_count
    } else {
        (1.0 - gamma.powf(step_count)) / (1.0 - gamma)
    }
}

impl ValueRange {
    /// The steps that remain of the horizon after `step`.
    pub fn count_remaining_steps(&self, step: usize) -> f64 {
        self.horizon.map_or(f64::INFINITY, |horizon| {
            horizon.saturating_sub(step as u64) as f64
        })
    }

    /// The bounds at `step`. They are infinite at γ = 1 with no horizon, unless every reward is 0.
    pub fn get_bounds(&self, step: usize) -> [f64; 2] {
        self.get_bounds_over(self.count_remaining_steps(step))
    }

    /// The bounds on the return of `step_count` steps.
    pub fn get_bounds_over(&self, step_count: f64) -> [f64; 2] {
        match (self.given_bounds, sum_discounts(self.gamma, step_count)) {
            (_, 0.0) => [0.0; 2],
            (Some(bounds), _) => bounds,
            (None, _) if self.reward_bounds == [0.0; 2] => [0.0; 2],
            (None, f64::INFINITY) => [f64::NEG_INFINITY, f64::INFINITY],
            (None, discount_sum) => self.reward_bounds.map(|reward| reward * discount_sum),
        }
    }

    /// The one value that every state has, if the bounds coincide.
    pub fn get_point(&self) -> Option<f64> {
        let [low, high] = self.get_bounds(0);
        (low == high).then_some(low)
    }
}

/// The discounted weight of an estimate on states whose value the log does not determine.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tail {
    pub share: f64,
    /// How far below and above the estimate the value could be on that account.
    pub below: f64,
    pub above: f64,
}

impl Tail {
    /// Adds `share` of a state to which the estimate gave `value`.
    pub fn add_state(&mut self, share: f64, value: f64, [low, high]: [f64; 2]) {
        if share > 0.0 {
            self.share += share;
            self.below += share * (value - low);
            self.above += share * (high - value);
        }
    }
}
