//! What the numbers in a `step` column mean. They may count from any origin, in any constant stride.

/// Steps that are within this share of one stride apart are consecutive, as times in `f32` are.
const STRIDE_TOLERANCE: f64 = 0.02;

#[derive(Clone, Copy, Debug)]
pub struct StepScale {
    /// The step of an episode's first row. `None` for a clock, which runs on from one episode to the next.
    pub origin: Option<f64>,
    pub stride: f64,
}

/// How a row's step relates to an earlier row's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StepOrder {
    Consecutive,
    /// Later, with rows missing in between.
    Later,
    NotLater,
}

impl StepScale {
    #[inline]
    pub fn compare_steps(&self, previous: f64, step: f64) -> StepOrder {
        let distance = step - previous;
        if (distance - self.stride).abs() <= STRIDE_TOLERANCE * self.stride {
            StepOrder::Consecutive
        } else if distance > 0.0 {
            StepOrder::Later
        } else {
            StepOrder::NotLater
        }
    }

    /// Whether an episode whose first logged row has this step is whole from its start.
    pub fn is_start(&self, step: f64) -> bool {
        self.origin.is_none_or(|origin| step == origin)
    }

    /// Whether both scales link rows in the same way.
    pub fn is_equivalent(&self, other: &Self) -> bool {
        let stride_error = (self.stride / other.stride - 1.0).abs();
        self.origin == other.origin && stride_error <= STRIDE_TOLERANCE / 2.0
    }
}

#[derive(Clone, Copy)]
pub struct SteppedRow {
    pub key: u64,
    pub step: f64,
    pub has_end_flag: bool,
}

/// Finds the scale from rows in order.
pub struct StepSurvey {
    previous: Option<SteppedRow>,
    min_step: f64,
    /// The least rise from one row of an episode to the next.
    min_rise: f64,
    is_ascending: bool,
    has_several_episodes: bool,
}

impl StepSurvey {
    pub fn new() -> Self {
        Self {
            previous: None,
            min_step: f64::INFINITY,
            min_rise: f64::INFINITY,
            is_ascending: true,
            has_several_episodes: false,
        }
    }

    pub fn add_rows(&mut self, rows: impl Iterator<Item = SteppedRow>) {
        for row in rows {
            self.min_step = self.min_step.min(row.step);
            let Some(previous) = self.previous.replace(row) else {
                continue;
            };
            let rise = row.step - previous.step;
            let is_same_episode = previous.key == row.key && !previous.has_end_flag;
            self.is_ascending &= rise > 0.0;
            self.has_several_episodes |= !is_same_episode;
            if is_same_episode && rise > 0.0 && rise < self.min_rise {
                self.min_rise = rise;
            }
        }
    }

    pub fn get_scale(&self) -> StepScale {
        let is_clock = self.is_ascending && self.has_several_episodes;
        StepScale {
            origin: (!is_clock).then_some(self.min_step),
            stride: if self.min_rise.is_finite() {
                self.min_rise
            } else {
                1.0
            },
        }
    }
}
