//! A problem's outcomes and features, arranged for the loops.

use std::sync::OnceLock;

use gtd_core::memory::{Heap, Memory};
use gtd_core::update::{Gram, Products, Sample};

use crate::problem::{Outcome, ProblemTables};
use crate::rows::{Rows, Table};
use crate::vector::{MAX_LANES, Vector, build_vector};

/// The states of a transition.
#[derive(Clone, Copy, Default)]
#[repr(align(4))]
pub struct States {
    pub state: u16,
    pub next_state: u16,
}

/// An outcome's scalars, in the pairs that are loaded together: (ρ, r), (φ·φ, Δφ·Δφ) and (φ·Δφ, γ).
#[derive(Clone, Copy)]
pub struct ScalarPairs(pub [[f64; 2]; 3]);

impl ScalarPairs {
    /// Completes `products` with the pairs that `load_pair` gives by index. The compiler removes unused loads.
    ///
    /// μ is left at 1, since only traces read it.
    #[inline(always)]
    pub fn complete_products<V: Vector>(
        products: Products<V>,
        load_pair: impl Fn(usize) -> [V; 2],
    ) -> (Sample<V>, Products<V>) {
        let ([rho, reward], [phi_phi, difference_difference]) = (load_pair(0), load_pair(1));
        let [phi_difference, discount] = load_pair(2);
        let gram = Gram {
            phi_phi,
            phi_difference,
            difference_difference,
            trace: products.gram.trace,
        };
        (
            Sample {
                reward,
                discount,
                rho,
                behaviour_probability: rho.constant(1.0),
            },
            Products { gram, ..products },
        )
    }
}

/// One outcome in one cache line.
#[repr(C, align(64))]
pub struct OutcomeRecord {
    pub scalars: ScalarPairs,
    pub behaviour_probability: f64,
    pub states: States,
}

/// For each outcome: its [`ScalarPairs`], then the pair (Δφ, φ) of each feature.
pub struct InterleavedTable {
    /// Padded, so that [`MAX_ROW_LENGTH`](Self::MAX_ROW_LENGTH) values follow the start of every row.
    values: Heap<f64>,
    pub stride: u32,
}

impl InterleavedTable {
    pub const HEADER_LENGTH: usize = MAX_LANES;
    pub const MAX_ROW_LENGTH: usize = Self::HEADER_LENGTH + 2 * 64;
    /// 128 MiB.
    const MAX_LENGTH: usize = 1 << 24;

    /// The values in a row, if the table of `problem` is within the limits.
    pub fn compute_stride(problem: &ProblemTables<'_>, lane_count: usize) -> Option<usize> {
        let stride =
            Self::HEADER_LENGTH + (2 * problem.get_feature_count()).next_multiple_of(lane_count);
        (stride <= Self::MAX_ROW_LENGTH && stride * problem.outcomes.len() <= Self::MAX_LENGTH)
            .then_some(stride)
    }

    #[inline(always)]
    pub fn get_values(&self) -> &[f64] {
        self.values.as_slice()
    }

    /// The vectors of features in a row. The limit lets the compiler remove bounds checks.
    #[inline(always)]
    pub fn get_vector_count(&self, lane_count: usize) -> usize {
        ((self.stride as usize).clamp(Self::HEADER_LENGTH + lane_count, Self::MAX_ROW_LENGTH)
            - Self::HEADER_LENGTH)
            / lane_count
    }
}

const MAX_DENSE_ROW_LENGTH: usize = 2500;

/// A state's features, followed by other data. The fixed length makes a reference one word, with no bounds checks.
pub type DenseRow<V> = [V; MAX_DENSE_ROW_LENGTH];

/// A non-zero feature.
#[derive(Clone, Copy)]
pub struct Entry {
    pub index: usize,
    pub value: f64,
}

/// A problem, with each table of its features built on first use.
pub struct Tables<'a, V> {
    pub problem: ProblemTables<'a>,
    pub zero: V,
    pub records: Vec<OutcomeRecord>,
    /// The states of each outcome, packed for sequential conversion of a block.
    pub states: Vec<States>,
    /// The most non-zero features that a state has.
    pub max_non_zeros: usize,
    /// Whether Φ is the identity.
    pub is_one_hot: bool,
    interleaved: OnceLock<InterleavedTable>,
    dense: OnceLock<Vec<V>>,
    sparse: OnceLock<Table<Entry>>,
}

impl<'a, V: Vector> Tables<'a, V> {
    pub fn new(problem: ProblemTables<'a>, zero: V) -> Self {
        assert!(
            problem.get_state_count() <= u16::MAX.into(),
            "the state count must fit 16 bits"
        );
        let build_record = |outcome: &Outcome| OutcomeRecord {
            scalars: ScalarPairs([
                [outcome.rho, outcome.reward],
                [outcome.phi_phi, outcome.difference_difference],
                [
                    outcome.phi_difference,
                    if outcome.next_state < problem.get_state_count() {
                        problem.gamma
                    } else {
                        0.0
                    },
                ],
            ]),
            behaviour_probability: outcome.behaviour_probability,
            states: States {
                state: outcome.state as u16,
                next_state: outcome.next_state as u16,
            },
        };
        let records: Vec<_> = problem.outcomes.iter().map(build_record).collect();
        Self {
            states: records.iter().map(|record| record.states).collect(),
            records,
            max_non_zeros: problem.count_max_non_zeros(),
            is_one_hot: problem.is_one_hot(),
            problem,
            zero,
            interleaved: OnceLock::new(),
            dense: OnceLock::new(),
            sparse: OnceLock::new(),
        }
    }

    /// Appends `values` to `vectors`, padded with zeros.
    pub fn append_vectors(&self, values: &[f64], vectors: &mut Vec<V>) {
        let pad =
            |chunk: &[f64]| build_vector(self.zero, |lane| chunk.get(lane).copied().unwrap_or(0.0));
        vectors.extend(values.chunks(V::LANES).map(pad));
    }

    /// # Panics
    /// Unless [`InterleavedTable::compute_stride`] is `Some`.
    pub fn get_interleaved_table(&self) -> &InterleavedTable {
        self.interleaved.get_or_init(|| {
            let problem = &self.problem;
            let stride = InterleavedTable::compute_stride(problem, V::LANES)
                .expect("the table is within the limits");
            let mut values =
                Heap::zeroed(stride * self.records.len() + InterleavedTable::MAX_ROW_LENGTH);
            for (row, record) in values
                .as_mut_slice()
                .chunks_exact_mut(stride)
                .zip(&self.records)
            {
                let (header, pairs) = row.split_at_mut(InterleavedTable::HEADER_LENGTH);
                header.as_chunks_mut().0[..3].copy_from_slice(&record.scalars.0);
                let [phi, next_phi] = [record.states.state, record.states.next_state]
                    .map(|s| problem.get_row(s.into()));
                for (pair, (&phi, &next_phi)) in pairs
                    .as_chunks_mut()
                    .0
                    .iter_mut()
                    .zip(phi.iter().zip(next_phi))
                {
                    *pair = [phi - problem.gamma * next_phi, phi];
                }
            }
            InterleavedTable {
                values,
                stride: stride as u32,
            }
        })
    }

    /// φ of each state.
    pub fn list_dense_rows(&self) -> Vec<&DenseRow<V>> {
        let (problem, states) = (&self.problem, 0..=self.problem.get_state_count());
        let vectors = self.dense.get_or_init(|| {
            let mut vectors = Vec::new();
            states
                .clone()
                .for_each(|state| self.append_vectors(problem.get_row(state), &mut vectors));
            vectors.resize(vectors.len() + MAX_DENSE_ROW_LENGTH, self.zero);
            vectors
        });
        let row_length = problem.get_feature_count().div_ceil(V::LANES);
        assert!(
            row_length <= MAX_DENSE_ROW_LENGTH,
            "feature_count must be at most 2 * MAX_DENSE_ROW_LENGTH"
        );
        states
            .map(|state| {
                vectors[state * row_length..]
                    .first_chunk()
                    .expect("the table is padded")
            })
            .collect()
    }

    /// The non-zeros of each state, padded with zeros at index 0.
    pub fn get_sparse_rows(&self) -> Rows<'_, Entry> {
        let append_row = |state, entries: &mut Vec<Entry>| {
            let end = entries.len() + self.max_non_zeros;
            entries.extend(
                self.problem
                    .list_non_zeros(state)
                    .map(|(index, value)| Entry { index, value }),
            );
            entries.resize(
                end,
                Entry {
                    index: 0,
                    value: 0.0,
                },
            );
        };
        let row_count = self.problem.get_state_count() + 1;
        self.sparse
            .get_or_init(|| Table::new(row_count, self.max_non_zeros, append_row))
            .get_rows()
    }
}
