//! How heavy the upper tail of some numbers is.

/// With fewer distinct numbers in it, a tail has no shape.
const MIN_TAIL_LENGTH: usize = 20;
const MAX_TAIL_LENGTH: usize = 1000;

pub struct ParetoTail {
    /// The generalised Pareto shape. Moments from the order 1/shape on are infinite.
    pub shape: f64,
    /// The largest number over the tenth largest.
    pub spread: f64,
}

/// Fits the largest 3√n of `sample_size` numbers, as Vehtari et al. (2024) choose the tail in *Pareto Smoothed
/// Importance Sampling*. `numbers` need hold only those and one more.
pub fn fit_pareto_tail(mut numbers: Vec<f64>, sample_size: f64) -> Option<ParetoTail> {
    let tail_length =
        ((3.0 * sample_size.sqrt()).min(sample_size / 5.0) as usize).min(MAX_TAIL_LENGTH);
    if tail_length >= numbers.len() {
        return None;
    }
    let (tail, &mut threshold, _) =
        numbers.select_nth_unstable_by(tail_length, |a, b| b.total_cmp(a));
    tail.sort_unstable_by(|a, b| b.total_cmp(a));
    let excesses: Vec<_> = tail
        .iter()
        .map(|number| number - threshold)
        .filter(|&excess| excess > 0.0)
        .collect();
    let distinct_count = excesses.chunk_by(|a, b| a == b).count();
    (distinct_count >= MIN_TAIL_LENGTH).then(|| ParetoTail {
        shape: estimate_shape(&excesses),
        spread: tail[0] / tail[9],
    })
}

/// Zhang and Stephens's (2009) estimate, from positive excesses in descending order: a likelihood-weighted mean over a
/// grid of the one parameter, shape over scale, that is left once the shape is profiled out.
fn estimate_shape(excesses: &[f64]) -> f64 {
    const GRID_LENGTH: usize = 40;
    let count = excesses.len() as f64;
    let lower_quartile = excesses[excesses.len() * 3 / 4];
    let find_shape = |rate: f64| {
        excesses
            .iter()
            .map(|excess| (rate * excess).ln_1p())
            .sum::<f64>()
            / count
    };
    let rates: [f64; GRID_LENGTH] = std::array::from_fn(|index| {
        let quantile = (GRID_LENGTH as f64 / (index as f64 + 0.5)).sqrt() - 1.0;
        quantile / (3.0 * lower_quartile) - excesses[0].recip()
    });
    let log_likelihoods = rates.map(|rate| {
        let shape = find_shape(rate);
        count * ((rate / shape).ln() - shape - 1.0)
    });
    let max_log_likelihood = log_likelihoods
        .into_iter()
        .fold(f64::NEG_INFINITY, f64::max);
    let weights = log_likelihoods.map(|log_likelihood| (log_likelihood - max_log_likelihood).exp());
    let weighted_sum: f64 = weights
        .iter()
        .zip(rates)
        .map(|(weight, rate)| weight * rate)
        .sum();
    find_shape(weighted_sum / weights.iter().sum::<f64>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recovers_the_shape_from_exact_quantiles() {
        for shape in [-0.5_f64, 0.1, 0.5, 1.0] {
            let find_quantile =
                |index: u32| (((f64::from(index) + 0.5) / 1e4).powf(-shape) - 1.0) / shape;
            let tail = fit_pareto_tail((0..10_000).map(find_quantile).collect(), 1e4).unwrap();
            assert!(
                (tail.shape - shape).abs() < 0.03,
                "{} for {shape}",
                tail.shape
            );
        }
    }

    #[test]
    fn gives_a_few_distinct_numbers_no_shape() {
        let numbers = (0..10_000)
            .map(|index| f64::from(index % 100 == 0))
            .collect();
        assert!(fit_pareto_tail(numbers, 1e4).is_none());
    }
}
