//! Walker's alias method, on one 64-bit word and with no branch. `rand_distr`'s is several times slower.

/// One of equally likely columns: `ids[0]` with probability `threshold` / 2³², and otherwise `ids[1]`.
#[derive(Clone, Copy)]
struct Column {
    threshold: u32,
    ids: [u32; 2],
}

pub(crate) struct Alias(Vec<Column>);

impl Alias {
    /// For ids with these weights. If all are zero, its draws are arbitrary.
    pub fn new(weights: &[(u32, f64)]) -> Self {
        let mean = weights.iter().map(|&(_, weight)| weight).sum::<f64>() / weights.len() as f64;
        let mut masses: Vec<_> = weights.iter().map(|&(_, weight)| weight / mean).collect();
        let mut columns: Vec<_> = weights
            .iter()
            .map(|&(id, _)| Column {
                threshold: 0,
                ids: [id; 2],
            })
            .collect();
        let (mut underfull, mut overfull): (Vec<_>, Vec<_>) =
            (0..weights.len()).partition(|&k| masses[k] < 1.0);
        while let (Some(filled), Some(&donor)) = (underfull.pop(), overfull.last()) {
            let threshold = (masses[filled] * 2_f64.powi(32)) as u32;
            columns[filled] = Column {
                threshold,
                ids: [weights[filled].0, weights[donor].0],
            };
            masses[donor] -= 1.0 - masses[filled];
            if masses[donor] < 1.0 {
                underfull.extend(overfull.pop());
            }
        }
        Self(columns)
    }

    #[inline(always)]
    pub fn draw(&self, bits: u64) -> u32 {
        let scaled = u128::from(bits) * self.0.len() as u128;
        let column = &self.0[(scaled >> 64) as usize];
        column.ids[usize::from((scaled >> 32) as u32 >= column.threshold)]
    }

    /// Adds `share` times each id's probability to `law`.
    #[cfg(test)]
    pub fn add_law(&self, share: f64, law: &mut [f64]) {
        for Column { threshold, ids } in &self.0 {
            let first = f64::from(*threshold) / 2_f64.powi(32);
            law[ids[0] as usize] += share * first / self.0.len() as f64;
            law[ids[1] as usize] += share * (1.0 - first) / self.0.len() as f64;
        }
    }
}
