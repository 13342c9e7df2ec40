//! Few features, and a run in each lane. A run's θ and y alternate in its vectors, as do Δφ and φ in its outcome's
//! row, so one multiply-add updates both blocks and one measures both.
//!
//! A step is too short to repay a call of an [`Executor`](crate::steps::Executor), so the rule is inlined.

use gtd_core::Rule;
use gtd_core::update::{Block, PerBlock, Products, Sample, Update};

use super::interface::Layout;
use crate::outcomes::BLOCK_LENGTH;
use crate::state::GroupState;
use crate::steps::{Steps, SumSchedule};
use crate::tables::{InterleavedTable, ScalarPairs, Tables};
use crate::vector::{
    MAX_LANES, Vector, build_vector, for_each_lane, gather_pairs, get_pair, reduce_pairs,
    swap_pairs, transpose_pairs,
};

/// A rule, with the loop over [`InterleavedGroup::apply_and_measure`].
pub trait InterleavedExecutor<V>: Send {
    fn run_steps(
        &self,
        groups: &mut [GroupState<V>],
        weights: &mut [InterleavedGroup<V>],
        table: &InterleavedTable,
        steps: &Steps<'_>,
    );
}

pub struct InterleavedGroup<V> {
    /// By position in the row: a vector of weights for each run, then a vector of sums for each.
    vectors: Vec<V>,
    /// The pending update, transposed into a pair (θ, y) for each run.
    scales: [V; 2],
    /// The same for the multiples of (Δφ, φ).
    coefficients: [V; 2],
    /// The same for the multiples of (φ, Δφ).
    swapped_coefficients: [V; 2],
    /// For each run, the table offset of each outcome in its block.
    row_offsets: [[u32; BLOCK_LENGTH + 1]; MAX_LANES],
}

impl<V: Vector> InterleavedGroup<V> {
    #[inline(always)]
    pub fn set_update<R: Rule>(&mut self, Update { theta, y, .. }: &Update<V>) {
        self.scales = transpose_pairs(theta.scale, y.scale);
        self.coefficients = transpose_pairs(theta.coefficients.difference, y.coefficients.phi);
        if !R::FOLLOWS_DIFFERENCE {
            self.swapped_coefficients =
                transpose_pairs(theta.coefficients.phi, y.scale.constant(0.0));
        }
    }

    /// Adds `weight` times the current iterate to the sums.
    #[inline(always)]
    pub fn add_to_sums(&mut self, weight: V) {
        for vectors in self.vectors.chunks_exact_mut(2 * V::LANES) {
            for_each_lane!(V, lane, {
                vectors[V::LANES + lane] = weight.mul_add(vectors[lane], vectors[V::LANES + lane])
            });
        }
    }

    /// Applies the pending update, and measures the outcomes at `offset`. The weights of a run are `row_length` vectors.
    #[inline(always)]
    pub fn apply_and_measure<R: Rule>(
        &mut self,
        table: &[f64],
        row_length: usize,
        offset: u8,
        is_summed: bool,
    ) -> (Sample<V>, Products<V>) {
        let zero = self.scales[0].constant(-0.0);
        let [mut previous_rows, mut rows] =
            [[&table[..InterleavedTable::MAX_ROW_LENGTH]; MAX_LANES]; 2];
        let [mut partial, mut swapped_partial] = [[zero; MAX_LANES]; 2];
        for_each_lane!(V, lane, {
            let row_offsets = &self.row_offsets[lane][usize::from(offset)..];
            previous_rows[lane] = get_row(table, row_offsets[0]);
            rows[lane] = get_row(table, row_offsets[1]);
        });
        let vectors = &mut self.vectors[..row_length * 2 * V::LANES];
        macro_rules! run_pass {
            ($lanes:expr, $is_summed:literal) => {{
                let [mut scales, mut coefficients, mut swapped] = [[zero; MAX_LANES]; 3];
                for lane in $lanes {
                    scales[lane] = zero.splat_pair(get_pair(&self.scales, lane));
                    coefficients[lane] = zero.splat_pair(get_pair(&self.coefficients, lane));
                    swapped[lane] = zero.splat_pair(get_pair(&self.swapped_coefficients, lane));
                }
                for position in 0..row_length {
                    let vectors = &mut vectors[position * 2 * V::LANES..][..2 * V::LANES];
                    let first = InterleavedTable::HEADER_LENGTH + position * V::LANES;
                    for lane in $lanes {
                        let (previous, current) = (
                            zero.load(&previous_rows[lane][first..]),
                            zero.load(&rows[lane][first..]),
                        );
                        let before = vectors[lane];
                        let mut after = coefficients[lane].mul_add(previous, scales[lane] * before);
                        if const { !R::FOLLOWS_DIFFERENCE } {
                            after = swapped[lane].mul_add(swap_pairs(previous), after);
                            swapped_partial[lane] =
                                after.mul_add(swap_pairs(current), swapped_partial[lane]);
                        }
                        vectors[lane] = after;
                        partial[lane] = after.mul_add(current, partial[lane]);
                        if $is_summed {
                            vectors[V::LANES + lane] = vectors[V::LANES + lane] + (before + after);
                        }
                    }
                }
            }};
        }
        macro_rules! run_passes {
            ($is_summed:literal) => {
                if const { R::FOLLOWS_DIFFERENCE } {
                    run_pass!(0..V::LANES, $is_summed);
                } else {
                    // A run needs five registers here, so only half of the runs fit at a time.
                    run_pass!(0..V::LANES / 2, $is_summed);
                    run_pass!(V::LANES / 2..V::LANES, $is_summed);
                }
            };
        }
        if is_summed {
            run_passes!(true)
        } else {
            run_passes!(false)
        }

        let mut products = Products::splat(zero);
        [products.theta.difference, products.y.phi] = reduce_pairs(&partial);
        [products.theta.phi, _] = reduce_pairs(&swapped_partial);
        ScalarPairs::complete_products(
            products,
            #[inline(always)]
            |pair| {
                gather_pairs(
                    zero,
                    #[inline(always)]
                    |lane| &rows[lane].as_chunks().0[pair],
                )
            },
        )
    }

    /// The weights (`first` = 0) or sums (`first` = `V::LANES`) of one feature, by run.
    fn get_feature(&self, feature: usize, block: Block, first: usize) -> impl Fn(usize) -> f64 {
        let element = 2 * feature + usize::from(block == Block::Y);
        move |lane| {
            self.vectors[element / V::LANES * 2 * V::LANES + first + lane].as_slice()
                [element % V::LANES]
        }
    }
}

/// The constant length leaves one bounds check for the whole row.
#[inline(always)]
fn get_row(table: &[f64], row_offset: u32) -> &[f64] {
    let max_offset = table
        .len()
        .checked_sub(InterleavedTable::MAX_ROW_LENGTH)
        .expect("the table is padded");
    assert!(row_offset as usize <= max_offset);
    &table[row_offset as usize..][..InterleavedTable::MAX_ROW_LENGTH]
}

pub struct InterleavedLayout<'a, V> {
    zero: V,
    table: &'a InterleavedTable,
    groups: Vec<InterleavedGroup<V>>,
    executor: Box<dyn InterleavedExecutor<V>>,
}

impl<'a, V: Vector> InterleavedLayout<'a, V> {
    pub fn new(
        tables: &'a Tables<'a, V>,
        group_count: usize,
        executor: Box<dyn InterleavedExecutor<V>>,
    ) -> Self {
        let (zero, mut row, mut vectors) = (tables.zero, Vec::new(), Vec::new());
        let pairs: Vec<_> = tables
            .problem
            .initial_theta
            .iter()
            .map(|&theta| [theta, 0.0])
            .collect();
        tables.append_vectors(pairs.as_flattened(), &mut row);
        for weights in row {
            vectors.resize(vectors.len() + V::LANES, weights);
            vectors.resize(vectors.len() + V::LANES, zero);
        }
        let build_group = |_| InterleavedGroup {
            vectors: vectors.clone(),
            scales: [zero.constant(1.0); 2],
            coefficients: [zero; 2],
            swapped_coefficients: [zero; 2],
            row_offsets: [[0; _]; _],
        };
        Self {
            zero,
            table: tables.get_interleaved_table(),
            groups: (0..group_count).map(build_group).collect(),
            executor,
        }
    }
}

impl<V: Vector> Layout<V> for InterleavedLayout<'_, V> {
    fn get_sum_schedule(&self) -> SumSchedule {
        SumSchedule::OddSteps
    }

    fn run_steps(&mut self, groups: &mut [GroupState<V>], steps: &Steps<'_>) {
        let stride = self.table.stride;
        self.zero.vectorize(
            #[inline(always)]
            || {
                for (group, weights) in groups.iter().zip(&mut self.groups) {
                    for (lane, row_offsets) in weights.row_offsets[..group.learner_count]
                        .iter_mut()
                        .enumerate()
                    {
                        steps.convert_ids(group.first_run as usize + lane, row_offsets, |id| {
                            id.wrapping_mul(stride)
                        });
                    }
                }
            },
        );
        self.executor
            .run_steps(groups, &mut self.groups, self.table, steps);
    }

    fn read_weights(&self, group: usize, block: Block, weights: &mut [V]) {
        for (feature, weight) in weights.iter_mut().enumerate() {
            *weight = build_vector(self.zero, self.groups[group].get_feature(feature, block, 0));
        }
    }

    fn flush_sums(&mut self, group: usize, totals: &mut [PerBlock<V>]) {
        for (feature, total) in totals.iter_mut().enumerate() {
            for block in Block::ALL {
                let get_sum = self.groups[group].get_feature(feature, block, V::LANES);
                total[block] = build_vector(self.zero, |lane| {
                    total[block].as_slice()[lane] + get_sum(lane)
                });
            }
        }
        for vectors in self.groups[group].vectors.chunks_exact_mut(2 * V::LANES) {
            vectors[V::LANES..].fill(self.zero);
        }
    }
}
