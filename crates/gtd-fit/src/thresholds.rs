//! Every threshold on which a value, an interval or a warning depends, with its reason.
//!
//! The manual's table of checks lists them in this order.

// The order of rows.

/// Breaks on more than this share of the rows are too common to be gaps in trajectories.
pub const MAX_BREAK_SHARE: f64 = 0.05;

/// In a log with no `episode` or `step` column, a break may be an episode's unmarked start. Lost rows plausibly cause
/// this many breaks for each marked episode, or for each row if that allows more.
pub const MAX_UNMARKED_BREAKS_PER_EPISODE: f64 = 0.5;
pub const MAX_UNMARKED_BREAKS_PER_ROW: f64 = 0.0005;

/// A log of at least this many rows may have one such break whatever its size.
pub const MIN_ROWS_FOR_A_BREAK: u64 = 6;

/// One trajectory may have one such break in each run of this many rows, up to the maximum.
pub const TRAJECTORY_ROWS_PER_BREAK: u64 = 200;
pub const MAX_TRAJECTORY_BREAKS: u64 = 3;

/// A flag that is set one row late puts a break on every truncated row. This many may be chance.
pub const MAX_CHANCE_LATE_FLAGS: u64 = 4;

/// A log that starts with an end flag and stops without one runs newest first, unless it has fewer episodes than this,
/// or episodes of one row are common: more than this count, and this share.
pub const MIN_EPISODES_FOR_REVERSAL: u64 = 5;
pub const MAX_CHANCE_SINGLE_ROW_EPISODES: u64 = 2;
pub const MAX_SINGLE_ROW_EPISODE_SHARE: f64 = 0.05;

/// A column of true ends may be set at every one of this many time limits by chance.
pub const MAX_CHANCE_COINCIDENCES: u64 = 4;

// The size of the sample.

/// With fewer independent units, or effective rows, an estimate is too far from normal for an interval.
pub const MIN_UNITS: u64 = 20;

/// A cluster that holds much of the log hides its own effect. The clusters must count as this many of equal size.
pub const MIN_EFFECTIVE_CLUSTERS: f64 = 10.0;

/// A block of one trajectory must span this many effective horizons to be nearly independent of its neighbours.
pub const HORIZONS_PER_BLOCK: f64 = 5.0;

// The importance ratios.

/// Probabilities that differ by no more than this are equal but for `f32` or six printed digits.
pub const PROBABILITY_ROUNDING: f64 = 1e-5;

/// Probabilities that sum to within this of 1 may be a whole distribution, printed with three decimals.
pub const PROBABILITY_SUM_ROUNDING: f64 = 2e-3;

/// A mean ratio differs from 1 only beyond this many standard errors, which 1 correct log in 15,000 exceeds.
pub const MEAN_RATIO_STANDARD_ERRORS: f64 = 4.0;

/// A mean ratio within this of 1 is rounding, whatever its standard error.
pub const MEAN_RATIO_ROUNDING: f64 = 1e-3;

/// Up to this share of the discounted weight may rest on actions that the log lacks. It is then part of the tail.
/// More is refused, since those actions may pay what no logged one does.
pub const MAX_MISSING_ACTION_SHARE: f64 = 0.02;

/// Rounded probabilities keep the mean ratio within this of 1.
pub const MAX_MEAN_RATIO_EXCESS: f64 = 0.05;

/// With fewer rows, the standard error is too uncertain to refuse a mean ratio above 1.
pub const MIN_ROWS_FOR_EXCESS: f64 = 100.0;

/// A mean ratio this far from 1 gets a warning, whatever its standard error.
pub const MAX_UNREMARKED_MEAN_RATIO_ERROR: f64 = 0.5;

/// Below this mean ratio the target policy hardly ever takes a logged action, as a deterministic one does not among
/// continuous actions.
pub const MIN_OVERLAPPING_MEAN_RATIO: f64 = 0.01;

/// A target policy's action that the log never takes gets a warning from this probability.
pub const MIN_UNTRIED_PROBABILITY: f64 = 0.01;

// Where the doubly robust estimate stops using the weights.

/// The weights are cut where their effective sample size is below this, or below half the episodes.
pub const MIN_EFFECTIVE_EPISODES: f64 = 30.0;

/// They are also cut where their mean is this many standard errors below 1, allowing for skew. Normalising such
/// weights would let the baseline into the value.
pub const LOST_WEIGHT_STANDARD_ERRORS: f64 = 3.0;

// Each estimate.

/// No value is given with a larger tail, since the value would mostly be the baseline's extrapolation.
pub const MAX_TAIL_SHARE: f64 = 0.2;

/// The same where nothing bounds the tail. A smaller one is left out of the interval.
pub const MAX_UNBOUNDED_TAIL_SHARE: f64 = 1e-3;

/// Effects with a larger generalised Pareto shape have no finite variance (Vehtari et al., 2024).
pub const MAX_EFFECT_SHAPE: f64 = 0.5;

/// That is put down to the weights only if the ratios' own shape is above this. A rare reward is not a heavy tail.
pub const MIN_HEAVY_RATIO_SHAPE: f64 = 0.3;

/// The ratios have an upper bound, and so no heavy tail, if the largest is within this factor of the tenth largest.
pub const MAX_BOUNDED_RATIO_SPREAD: f64 = 1.5;

/// The level of an interval by which one estimate contradicts another, or the stated range.
pub const CONTRADICTION_CONFIDENCE: f64 = 0.999;

/// An interval that omits this share of the variance, or is off by this many standard errors, covers about 92%.
pub const MAX_HIDDEN_VARIANCE_SHARE: f64 = 0.2;
pub const MAX_LEVERAGE_BIAS: f64 = 0.5;

/// An action that this many rows of a state lack has a behaviour probability below 1%, with 95% confidence.
pub const MIN_ROWS_FOR_AVOIDANCE: f64 = 300.0;

/// Without behaviour probabilities, at most this share of the value may rest on such actions.
pub const MAX_AVOIDED_SHARE: f64 = 0.01;

/// The least singular value of a fixed point's equations must be this many standard errors from 0.
pub const MIN_SINGULAR_STANDARD_ERRORS: f64 = 3.0;

/// A learner's prediction this many times the largest possible return is diverging.
pub const DIVERGENCE_FACTOR: f64 = 1e6;

// The Markov assumption.

/// Intervals whose widths differ by less than this share are equally wide.
pub const WIDTH_ROUNDING: f64 = 1e-6;

/// Of the history test's 16 scores, Markov labels put one beyond this many standard errors in 1 log in 1,000.
pub const MAX_HISTORY_STANDARD_ERRORS: f64 = 4.0;

/// Markov labels have a trace gap beyond this many standard errors in 1 log in 2,000.
pub const MAX_TRACE_GAP_STANDARD_ERRORS: f64 = 3.5;

/// Of a numeric outcome's variance, earlier rows may explain this share beyond the present row, since the features are
/// not exact. They may also explain this many times the share that chance gives them on average.
pub const MAX_HISTORY_SHARE: f64 = 0.025;
pub const HISTORY_CHANCE_FACTOR: f64 = 3.0;

/// A fitted value's trace gap may be this many standard errors, plus this many times the values' spread over the sizes
/// of the basis, which is the features' own error.
pub const FITTED_GAP_STANDARD_ERRORS: f64 = 3.0;
pub const FITTED_GAP_SPREADS: f64 = 2.0;

// The fitted estimate.

/// The behaviour policy's value is fitted too if more than this share of its own return is tail.
pub const MAX_UNFITTED_TAIL_SHARE: f64 = 0.05;

/// With a larger imbalance, the target policy goes where the log did not.
pub const MAX_IMBALANCE: f64 = 0.1;

/// The most numeric columns, and the most of them that are independent. In more dimensions, a few hundred kernels
/// resolve nothing, and a linear fit's error would not show in the allowance.
pub const MAX_FITTED_COLUMNS: usize = 256;
pub const MAX_FITTED_DIMENSION: usize = 32;

/// With fewer kernels, halving their number shows nothing of the features' error.
pub const MIN_FITTED_CENTRES: usize = 8;

/// The factors of the allowance's terms. They are calibrated on the manual's studies.
pub const TRACE_GAP_FACTOR: f64 = 1.0;
pub const IMBALANCE_FACTOR: f64 = 2.0;

/// An error that falls as the square root of the rows is about 2.5 times the change from half of them, and lies further
/// along that change.
pub const HALF_LOG_FACTOR_ALONG: f64 = 2.5;
pub const HALF_LOG_FACTOR_AGAINST: f64 = 1.0;

/// An error that falls as the square root of the features is about twice the change from half of them.
pub const SIZE_CHANGE_FACTOR_ALONG: f64 = 2.0;
pub const SIZE_CHANGE_FACTOR_AGAINST: f64 = 1.5;

/// A window around the target's action shows only part of a peak's error, and only beyond this many standard errors.
pub const LOCAL_RESIDUAL_FACTOR: f64 = 2.0;
pub const LOCAL_RESIDUAL_STANDARD_ERRORS: f64 = 2.0;

/// The normal quantile of the 95% intervals that they are calibrated for.
pub const CALIBRATED_QUANTILE: f64 = 1.96;
