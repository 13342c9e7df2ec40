//! The step sizes that a search chooses among.

/// The leading digits within one power of ten. Each is about 1.26 times the last, so three make a factor of 2.
const MANTISSAS: [&str; 10] = ["1", "1.25", "1.6", "2", "2.5", "3.2", "4", "5", "6.3", "8"];

/// A step size with few digits, near 10^(index/10).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct StepSize {
    index: i32,
}

impl StepSize {
    /// The range that `alpha` may be given in: 1e-30 to 1e30.
    const MAX_INDEX: i32 = 300;

    pub fn find_nearest(value: f64) -> Self {
        Self {
            index: (10.0 * value.log10()).round() as i32,
        }
    }

    pub fn compute_value(self) -> f64 {
        let mantissa = MANTISSAS[self.index.rem_euclid(10) as usize];
        let text = format!("{mantissa}e{}", self.index.div_euclid(10));
        text.parse().expect("it is a decimal number")
    }

    /// The stride at which `count` step sizes span about `ratio`.
    pub fn compute_stride(ratio: f64, count: i32) -> i32 {
        (10.0 * ratio.log10() / f64::from(count - 1)).round() as i32
    }

    /// `count` step sizes in decreasing order, `stride` indices apart, of which `larger_count` are above this one.
    ///
    /// The window is moved if it would leave the valid range.
    pub fn list_neighbours(self, stride: i32, count: i32, larger_count: i32) -> Vec<Self> {
        let min_largest = stride * (count - 1) - Self::MAX_INDEX;
        let largest = (self.index + stride * larger_count).clamp(min_largest, Self::MAX_INDEX);
        (0..count)
            .map(|position| Self {
                index: largest - stride * position,
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_values(center: f64) -> Vec<f64> {
        let neighbours = StepSize::find_nearest(center).list_neighbours(3, 4, 1);
        neighbours
            .into_iter()
            .map(StepSize::compute_value)
            .collect()
    }

    #[test]
    fn neighbours_are_short_decimals_within_the_valid_range() {
        assert_eq!(list_values(0.0625), [0.125, 0.063, 0.032, 0.016]);
        assert_eq!(list_values(1e-40), [8e-30, 4e-30, 2e-30, 1e-30]);
    }
}
