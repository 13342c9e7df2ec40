//! The scalars of each step in a chunk, as slices.

use fearless_simd::Simd;

use crate::Float;
use crate::batch::{Column, Columns};
use crate::state::State;
use crate::transition::Scalars;
use crate::update::{Block, PerBlock, SimdJob};

/// The maximum number of steps in a chunk. It is lower without `std`, where the stack may be small.
pub const MAX_STEP_COUNT: usize = if cfg!(feature = "std") { 256 } else { 32 };

/// One value of each scalar for each step in a chunk.
#[derive(Clone, Copy)]
pub struct ChunkScalars<'a, T> {
    pub rewards: &'a [T],
    pub discounts: &'a [T],
    pub rho: &'a [T],
    /// Arbitrary if the batch has no probabilities.
    pub behaviour_probabilities: &'a [T],
    /// Empty for a constant schedule.
    pub step_sizes: PerBlock<&'a [T]>,
    /// Empty if the batch has no such column.
    pub truncated: &'a [bool],
}

impl<T> ChunkScalars<'_, T> {
    /// The same slices. Slicing them to one length lets the compiler remove their bounds checks in a loop.
    #[inline(always)]
    pub fn with_equal_lengths(self) -> Self {
        let count = self.rewards.len();
        Self {
            discounts: &self.discounts[..count],
            rho: &self.rho[..count],
            behaviour_probabilities: &self.behaviour_probabilities[..count],
            ..self
        }
    }
}

/// Storage for one column of a chunk, initialised on first use.
#[derive(Default)]
struct Buffer<T>(Option<[T; MAX_STEP_COUNT]>);

impl<T: Float> Buffer<T> {
    /// The first `count` values, which are `initial` unless they were overwritten.
    #[inline(always)]
    fn get_or_fill(&mut self, initial: T, count: usize) -> &mut [T] {
        if self.0.is_none() {
            self.0 = Some([initial; MAX_STEP_COUNT]);
        }
        self.0
            .as_mut()
            .map_or_default(|values| &mut values[..count])
    }

    #[inline(always)]
    fn view_column<'a>(&'a mut self, column: Column<'a, T>, start: usize, count: usize) -> &'a [T] {
        match column {
            Column::Constant(value) => self.get_or_fill(value, count),
            Column::Values(values) => &values[start..][..count],
        }
    }
}

/// Storage for the columns that a batch does not hold as slices. It serves one batch.
#[derive(Default)]
pub struct ScalarBuffers<T> {
    discounts: Buffer<T>,
    numerators: Buffer<T>,
    behaviour_probabilities: Buffer<T>,
    rho: Buffer<T>,
    step_sizes: PerBlock<Buffer<T>>,
}

/// Gathers the scalars of `count` transitions from index `start`.
pub struct GatherScalars<'a, 'b, T> {
    pub buffers: &'a mut ScalarBuffers<T>,
    pub columns: &'a Columns<'a, T>,
    pub state: &'b State<T>,
    pub start: usize,
    pub count: usize,
    pub needs_probabilities: bool,
}

impl<'a, T: Float> SimdJob for GatherScalars<'a, '_, T> {
    /// The scalars, and the total weight of the iterates in the means; `None` if a scalar is out of range.
    type Output = Option<(ChunkScalars<'a, T>, PerBlock<f64>)>;

    #[inline(always)]
    fn run<S: Simd>(self, _: S) -> Self::Output {
        let Self {
            buffers,
            columns,
            state,
            start,
            count,
            needs_probabilities,
        } = self;
        let discounts = buffers
            .discounts
            .view_column(columns.discounts, start, count);
        let numerators = buffers
            .numerators
            .view_column(columns.numerators, start, count);
        // The loops have no early exit, so that they are vectorised.
        let mut invalid_count = 0_usize;
        let (rho, behaviour_probabilities) = if let Some(column) = columns.behaviour_probabilities {
            let behaviour_probabilities = buffers
                .behaviour_probabilities
                .view_column(column, start, count);
            let rho = buffers.rho.get_or_fill(T::default(), count);
            for index in 0..count {
                let mut scalars = Scalars::new(T::default(), discounts[index]);
                scalars.set_probabilities(numerators[index], behaviour_probabilities[index]);
                rho[index] = scalars.sample.rho;
                invalid_count += usize::from(!scalars.is_in_range(needs_probabilities));
            }
            (&*rho, behaviour_probabilities)
        } else if needs_probabilities {
            return None;
        } else {
            for index in 0..count {
                let mut scalars = Scalars::new(T::default(), discounts[index]);
                scalars.set_rho(numerators[index]);
                invalid_count += usize::from(!scalars.is_in_range(false));
            }
            (numerators, numerators)
        };
        let (theta, theta_weight) =
            evaluate_schedule(&mut buffers.step_sizes.theta, state, Block::Theta, count);
        let (y, y_weight) = evaluate_schedule(&mut buffers.step_sizes.y, state, Block::Y, count);
        let scalars = ChunkScalars {
            rewards: &columns.rewards[start..][..count],
            discounts,
            rho,
            behaviour_probabilities,
            step_sizes: PerBlock { theta, y },
            truncated: columns
                .truncated
                .map_or_default(|truncated| &truncated[start..][..count]),
        };
        (invalid_count == 0).then_some((
            scalars,
            PerBlock {
                theta: theta_weight,
                y: y_weight,
            },
        ))
    }
}

/// A block's step sizes for the next `count` steps, and the total weight of their iterates in its mean.
#[inline(always)]
fn evaluate_schedule<'a, T: Float>(
    buffer: &'a mut Buffer<T>,
    state: &State<T>,
    block: Block,
    count: usize,
) -> (&'a [T], f64) {
    let schedule = state.schedules[block];
    if schedule.is_constant() {
        return (&[], state.iterate_weights[block].into() * count as f64);
    }
    let step_sizes = buffer.get_or_fill(T::default(), count);
    schedule.fill_step_sizes(state.step_count as f64, step_sizes);
    // Independent lanes let the compiler vectorise the sum.
    let (groups, remainder) = step_sizes.as_chunks::<8>();
    let lanes = groups.iter().fold([0.0; 8], |sums, group| {
        core::array::from_fn(|lane| sums[lane] + group[lane].into())
    });
    let total: f64 = remainder
        .iter()
        .map(|&step_size| step_size.into())
        .chain(lanes)
        .sum();
    (step_sizes, total / state.get_weight_unit(block))
}
