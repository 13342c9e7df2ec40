//! What a state's value can be, and the part of an estimate that rests on that alone.

/// The numbers from `low` to `high`. Either end may be infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub const EMPTY: Self = Self {
        low: f64::INFINITY,
        high: f64::NEG_INFINITY,
    };
    pub const UNBOUNDED: Self = Self {
        low: f64::NEG_INFINITY,
        high: f64::INFINITY,
    };
    pub const ZERO: Self = Self {
        low: 0.0,
        high: 0.0,
    };

    /// This interval, widened to hold `number`, which is not NaN. Unlike `f64::min`, each end is one instruction.
    #[inline(always)]
    pub fn include(self, number: f64) -> Self {
        Self {
            low: if number < self.low { number } else { self.low },
            high: if number > self.high {
                number
            } else {
                self.high
            },
        }
    }

    /// The nearest number to `number` in this interval. NaN gives the lower end.
    #[inline(always)]
    pub fn clamp(self, number: f64) -> f64 {
        let number = if number > self.low { number } else { self.low };
        if number < self.high {
            number
        } else {
            self.high
        }
    }

    pub fn compute_width(self) -> f64 {
        self.high - self.low
    }

    /// How far `other` lies outside this interval, or 0 if they overlap.
    pub fn compute_separation(self, other: Self) -> f64 {
        (other.low - self.high).max(self.low - other.high).max(0.0)
    }

    /// Both ends, if they are finite.
    pub fn to_finite_array(self) -> Option<[f64; 2]> {
        self.compute_width()
            .is_finite()
            .then_some([self.low, self.high])
    }
}

/// A distance below an estimate, and one above it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Margins {
    pub below: f64,
    pub above: f64,
}

impl Margins {
    pub fn symmetric(margin: f64) -> Self {
        Self {
            below: margin,
            above: margin,
        }
    }

    pub fn scale(self, factor: f64) -> Self {
        Self {
            below: factor * self.below,
            above: factor * self.above,
        }
    }

    /// The larger on each side.
    pub fn max(self, other: Self) -> Self {
        Self {
            below: self.below.max(other.below),
            above: self.above.max(other.above),
        }
    }

    /// The margins of this estimate less another, which has the margins `other`.
    pub fn subtract(self, other: Self) -> Self {
        Self {
            below: self.below + other.above,
            above: self.above + other.below,
        }
    }

    pub fn surround(self, value: f64) -> Interval {
        Interval {
            low: value - self.below,
            high: value + self.above,
        }
    }
}

/// Bounds on every state's value, at each step of an episode.
#[derive(Clone, Copy, Debug)]
pub struct ValueRange {
    /// The user's bounds, which replace those from `reward_bounds`.
    pub stated_bounds: Option<Interval>,
    /// The least and the largest reward, with 0 among them if an episode can terminate.
    pub reward_bounds: Interval,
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

    /// Σ γᵗ over the steps from `step` on.
    pub fn sum_remaining_discounts(&self, step: usize) -> f64 {
        sum_discounts(self.gamma, self.count_remaining_steps(step))
    }

    /// The bounds at `step`. The rewards give none at γ = 1 with no horizon, nor if all of them are 0.
    pub fn get_bounds(&self, step: usize) -> Interval {
        let discount_sum = self.sum_remaining_discounts(step);
        match self.stated_bounds {
            _ if discount_sum == 0.0 => Interval::ZERO,
            Some(bounds) => bounds,
            None if discount_sum == f64::INFINITY || self.reward_bounds == Interval::ZERO => {
                Interval::UNBOUNDED
            }
            None => Interval {
                low: discount_sum * self.reward_bounds.low,
                high: discount_sum * self.reward_bounds.high,
            },
        }
    }
}

/// The discounted weight of an estimate on states whose value the log does not determine.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tail {
    pub share: f64,
    /// How far the value could be from the estimate on that account.
    pub margins: Margins,
}

impl Tail {
    /// Adds `share` of a state to which the estimate gave `value`.
    pub fn add_state(&mut self, share: f64, value: f64, bounds: Interval) {
        if share > 0.0 {
            self.share += share;
            self.margins.below += share * (value - bounds.low);
            self.margins.above += share * (bounds.high - value);
        }
    }
}
