//! Each unit's effect on the value at a linear fixed point, and where the visits leave the features' span.

use faer::Mat;

use super::evaluation::EffectSums;
use super::influence::{Influence, PolicySolution, RowInfluence, RowSums, compute_uncovered_share};
use super::totals::PolicyTotals;
use crate::facts::{SingularValue, SolverFacts};
use crate::range::Interval;
use crate::result::Uncovered;
use crate::solve::{Leverage, LinearSolution, compute_dot};
use crate::transitions::{Batch, Consumer, Log, PolicyId, UNKNOWN};

/// Rounding leaves a covered state's squared part outside the span far below this, in units of the features' sizes.
const MIN_OUTSIDE_SQUARED: f64 = 1e-6;

/// The probes before the whitening: θ, the adjoint, and the left and right singular vectors.
const FIXED_PROBE_COUNT: usize = 4;

/// The discounted arrivals in states outside the span, which can be negative where features are not one-hot.
#[derive(Default)]
struct Arrivals {
    positive: f64,
    negative: f64,
    /// Their part of the value.
    value: f64,
}

impl Arrivals {
    fn add_arrival(&mut self, share: f64, value: f64) {
        self.positive += share.max(0.0);
        self.negative += share.min(0.0);
        self.value += share * value;
    }
}

pub struct LinearInfluence<'a> {
    log: &'a Log<'a>,
    policy: PolicyId,
    solution: LinearSolution,
    /// A column for each fixed probe, each vector of the whitening, and each vector of the null space.
    probes: Mat<f64>,
    products: Mat<f64>,
    value: f64,
    start_share: f64,
    sums: RowSums,
    units: EffectSums,
    /// Each unit's effect on A's least singular value.
    singular_effects: Vec<f64>,
    covered_visits: f64,
    arrivals: Arrivals,
}

impl<'a> LinearInfluence<'a> {
    pub fn new(log: &'a Log<'a>, totals: &PolicyTotals, solution: LinearSolution) -> Self {
        let singular_vectors = solution
            .min_singular_triplet
            .as_ref()
            .map_or([&solution.theta; 2], |triplet| {
                [&triplet.left, &triplet.right]
            });
        let whitening = if let Leverage::Whitening(vectors) = &solution.leverage {
            vectors.as_slice()
        } else {
            &[]
        };
        let fixed_probes = [&solution.theta, &solution.adjoint]
            .into_iter()
            .chain(singular_vectors);
        let probes: Vec<_> = fixed_probes
            .chain(whitening)
            .chain(&solution.null_space_basis)
            .collect();
        Self {
            log,
            policy: totals.policy,
            probes: Mat::from_fn(solution.theta.len(), probes.len(), |j, k| probes[k][j]),
            products: Mat::new(),
            value: compute_dot(&totals.compute_mean_start(), &solution.theta),
            start_share: totals.start_count.recip(),
            sums: RowSums::default(),
            units: EffectSums::new(log),
            singular_effects: log.make_unit_sums(),
            covered_visits: 0.0,
            arrivals: Arrivals::default(),
            solution,
        }
    }

    /// For each vector, the sum of its squared products with these probes.
    fn sum_squared_products(&self, probes: std::ops::Range<usize>) -> Vec<f64> {
        let mut sums = vec![0.0; self.products.nrows()];
        for probe in probes {
            sums.iter_mut()
                .zip(self.products.col_as_slice(probe))
                .for_each(|(sum, product)| *sum += product * product);
        }
        sums
    }
}

impl Consumer for LinearInfluence<'_> {
    fn consume_batch(&mut self, batch: &Batch) {
        batch
            .vectors
            .multiply(self.probes.as_ref(), &mut self.products);
        let first_null_probe = self.probes.ncols() - self.solution.null_space_basis.len();
        let outside_squares = self.sum_squared_products(first_null_probe..self.probes.ncols());
        let leverages = match &self.solution.leverage {
            Leverage::Whitening(_) => {
                self.sum_squared_products(FIXED_PROBE_COUNT..first_null_probe)
            }
            Leverage::Diagonal(factors) => (0..batch.vectors.get_count() as u32)
                .map(|vector| {
                    batch
                        .vectors
                        .get_entries(vector)
                        .map(|(j, value)| value * value * factors[j])
                        .sum()
                })
                .collect(),
        };
        let [values, adjoints, lefts, rights] =
            std::array::from_fn(|probe| self.products.col_as_slice(probe));
        let singular_value = self
            .solution
            .min_singular_triplet
            .as_ref()
            .map_or(0.0, |triplet| triplet.value);
        let (view, gamma, mut sums) = (
            batch.get_view(self.policy),
            self.log.options.gamma,
            self.sums,
        );
        let mut record_arrival = |share: f64, vector: usize| {
            if outside_squares
                .get(vector)
                .is_some_and(|&square| square > MIN_OUTSIDE_SQUARED)
            {
                self.arrivals.add_arrival(share, values[vector]);
            }
        };
        for span in &batch.spans {
            sums.open_span(span, &self.units);
            for link in &view.links[span.start_rows.clone()] {
                sums.add_start(self.start_share, values[link.state as usize], self.value);
                record_arrival(span.count * self.start_share, link.state as usize);
            }
            for row in span
                .rows
                .clone()
                .filter(|&row| view.links[row].next != UNKNOWN)
            {
                let (state, next) = (
                    view.logged_links[row].state as usize,
                    view.links[row].next as usize,
                );
                let (weight, reward) = (view.weights[row], view.rewards[row]);
                let discount_next = |products: &[f64]| gamma * products.get(next).unwrap_or(&0.0);
                let visits = weight * adjoints[state];
                sums.add_row(RowInfluence {
                    visits,
                    residual: reward + discount_next(values) - values[state],
                    magnitude: reward.abs() + values[state].abs(),
                    leverage: weight * leverages[state],
                });
                self.covered_visits += visits;
                record_arrival(gamma * visits, next);
                self.singular_effects[span.unit] += weight
                    * lefts[state]
                    * (rights[state] - discount_next(rights) - singular_value * lefts[state]);
            }
            sums.close_span(span, &mut self.units);
        }
        self.sums = sums;
    }
}

impl Influence for LinearInfluence<'_> {
    fn finish_pass(self: Box<Self>) -> PolicySolution {
        let Self {
            log,
            solution,
            value,
            sums,
            units,
            singular_effects,
            covered_visits,
            arrivals,
            ..
        } = *self;
        let (evaluation, leverage) = sums.finish(log, value, units);
        let unit_sizes = log
            .get_unit_sizes()
            .iter()
            .copied()
            .chain(std::iter::repeat(1.0));
        let variance: f64 = singular_effects
            .iter()
            .zip(unit_sizes)
            .map(|(effect, size)| effect * effect / size)
            .sum();
        let least_singular_value = solution.min_singular_triplet.map(|triplet| SingularValue {
            value: triplet.value,
            standard_error: variance.sqrt(),
        });
        let share = compute_uncovered_share(
            arrivals.positive - arrivals.negative,
            covered_visits,
            log.options.gamma,
        );
        let Interval { low, high } = log.get_value_range(None).get_bounds(0);
        let find_end = |[positive_end, negative_end]: [f64; 2]| {
            Some(
                value - arrivals.value
                    + arrivals.positive * positive_end
                    + arrivals.negative * negative_end,
            )
            .filter(|end| end.is_finite())
        };
        // Rounding in the solution leaves tiny visits in states that are never reached.
        let uncovered = (share > 1e-12).then(|| Uncovered {
            share,
            value_range: [[low, high], [high, low]].map(find_end),
            states: Vec::new(),
        });
        PolicySolution {
            evaluation,
            leverage,
            solver_facts: SolverFacts::Linear {
                unspanned_share: share,
                least_singular_value,
            },
            theta: solution.reported_theta,
            rank: solution.rank,
            residual: Some(solution.residual),
            uncovered,
        }
    }
}
