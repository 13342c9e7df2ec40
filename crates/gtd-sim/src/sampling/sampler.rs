//! Drawing outcomes, at 16 random bits a draw.
//!
//! Those bits index a table in which an outcome of probability p holds ⌊p × size⌋ slots. The few slots left over
//! *escape* to an alias draw from the remainders, with fresh bits. So the total-variation error is below 2⁻³¹,
//! whatever the table's size.

use gtd_engine::{BLOCK_LENGTH, OutcomeBlock};
use rand::rngs::ChaCha8Rng;
use rand::{Rng, SeedableRng};
use serde::{Deserialize, Serialize};

use crate::problem::Outcome;
use crate::sampling::alias::Alias;

/// How consecutive samples relate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sampling {
    /// The behaviour policy's own path, restarting on termination.
    #[default]
    Trajectory,
    /// Each state drawn afresh from ξ.
    Iid,
}

/// Set in a trajectory's slot that escapes. The other bits index its remainder distribution.
const ESCAPE: u32 = 1 << 31;

/// A slot of independent outcomes that escapes.
const INDEPENDENT_ESCAPE: u16 = u16::MAX;

/// The most independent outcomes that are drawn two at a time, from a table of their pairs.
const MAX_PAIRED: usize = 48;

/// The most independent outcomes that have slots. With more, so many slots would escape that alias draws are faster.
const MAX_SLOTTED: usize = 8192;

const MAX_SLOT_COUNT: usize = 1 << 16;

/// The order in which a run consumes its random bits is part of the shard format: for each block, first the 16-bit
/// words of every draw, then a 64-bit word for each escape.
pub(crate) enum Sampler {
    Alias(Alias),
    /// With `is_paired`, a slot holds an outcome in each byte. The slots after `mask` are padding against bounds checks.
    Independent {
        slots: Box<[u16; MAX_SLOT_COUNT]>,
        mask: u16,
        remainder: Alias,
        is_paired: bool,
    },
    Trajectory(TrajectoryTables),
}

pub(crate) struct TrajectoryTables {
    slots: Vec<u32>,
    remainders: Vec<Alias>,
    /// The distribution of an episode's first outcome.
    start: SlotRange,
    /// For each outcome, the distribution of the next.
    successors: Vec<SlotRange>,
}

/// One distribution's slots.
#[derive(Clone, Copy, Default)]
struct SlotRange {
    first: u32,
    mask: u32,
}

/// One run's generator and, on a trajectory, the distribution of its next outcome.
pub(crate) struct RunState {
    rng: ChaCha8Rng,
    next: SlotRange,
}

/// The slots of ids with these weights, where `escape` fills the unassigned ones, and the remainder distribution.
fn assign_slots(weights: &[(u32, f64)], max_slot_count: usize, escape: u32) -> (Vec<u32>, Alias) {
    let list_possible = || weights.iter().filter(|&&(_, weight)| weight > 0.0);
    let slot_count = (128 * list_possible().count())
        .min(max_slot_count)
        .min(MAX_SLOT_COUNT)
        .next_power_of_two();
    let total = list_possible().map(|&(_, weight)| weight).sum::<f64>();
    let (mut slots, mut remainders) = (Vec::with_capacity(slot_count), Vec::new());
    for &(id, weight) in list_possible() {
        let share = weight / total * slot_count as f64;
        slots.extend(std::iter::repeat_n(id, share as usize));
        remainders.push((id, share.fract()));
    }
    slots.resize(slot_count, escape);
    (slots, Alias::new(&remainders))
}

#[cold]
fn draw_remainder(remainder: &Alias, rng: &mut ChaCha8Rng) -> u32 {
    remainder.draw(rng.next_u64())
}

impl Sampler {
    /// Draws indices of `probabilities` independently.
    pub fn independent(probabilities: impl Iterator<Item = f64>) -> Self {
        let mut weights: Vec<_> = (0..).zip(probabilities).collect();
        if weights.len() > MAX_SLOTTED {
            return Self::Alias(Alias::new(&weights));
        }
        let is_paired = weights.len() <= MAX_PAIRED;
        if is_paired {
            let pairs = weights
                .iter()
                .flat_map(|(a, p)| weights.iter().map(move |(b, q)| (a | b << 8, p * q)));
            weights = pairs.collect();
        }
        let (slots, remainder) = assign_slots(&weights, MAX_SLOT_COUNT, INDEPENDENT_ESCAPE.into());
        let mut padded = vec![0; MAX_SLOT_COUNT];
        padded
            .iter_mut()
            .zip(&slots)
            .for_each(|(padded, &slot)| *padded = slot as u16);
        let (slots, mask) = (
            padded.try_into().expect("the length is MAX_SLOT_COUNT"),
            (slots.len() - 1) as u16,
        );
        Self::Independent {
            slots,
            mask,
            remainder,
            is_paired,
        }
    }

    /// Draws indices of `outcomes` along a trajectory. They are sorted by state, with probabilities given the state.
    pub fn trajectory(outcomes: &[Outcome], start: &[f64]) -> Self {
        let (mut slots, mut remainders) = (Vec::new(), Vec::new());
        let mut add_distribution = |weights: &[(u32, f64)], max_slot_count| {
            let (new_slots, remainder) =
                assign_slots(weights, max_slot_count, ESCAPE | remainders.len() as u32);
            let range = SlotRange {
                first: slots.len() as u32,
                mask: new_slots.len() as u32 - 1,
            };
            slots.extend(new_slots);
            remainders.push(remainder);
            range
        };
        let numbered: Vec<_> = (0..).zip(outcomes).collect();
        let restart: Vec<_> = numbered
            .iter()
            .map(|&(id, o)| (id, start[o.state] * o.probability))
            .collect();
        let mut by_state = vec![add_distribution(&restart, MAX_SLOT_COUNT); start.len() + 1];
        // With many states the tables are small, so that together they stay in cache.
        let max_slot_count = (MAX_SLOT_COUNT / start.len()).max(64);
        for same_state in numbered.chunk_by(|a, b| a.1.state == b.1.state) {
            let weights: Vec<_> = same_state
                .iter()
                .map(|&(id, outcome)| (id, outcome.probability))
                .collect();
            by_state[same_state[0].1.state] =
                add_distribution(&weights, max_slot_count.max(4 * weights.len()));
        }
        let successors = outcomes
            .iter()
            .map(|outcome| by_state[outcome.next])
            .collect();
        Self::Trajectory(TrajectoryTables {
            slots,
            remainders,
            start: by_state[start.len()],
            successors,
        })
    }

    /// Run number `run` of `seed`. Each run has its own ChaCha8 stream.
    pub fn start_run(&self, seed: u64, run: u64) -> RunState {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(run);
        RunState {
            rng,
            next: if let Self::Trajectory(tables) = self {
                tables.start
            } else {
                SlotRange::default()
            },
        }
    }

    /// Draws the next block of each run.
    pub fn fill_blocks(&self, runs: &mut [RunState], blocks: &mut [OutcomeBlock]) {
        if let Self::Trajectory(tables) = self {
            let (runs, blocks) = tables.fill_chunks::<8>(runs, blocks);
            let (runs, blocks) = tables.fill_chunks::<4>(runs, blocks);
            tables.fill_chunks::<1>(runs, blocks);
            return;
        }
        for (RunState { rng, .. }, block) in runs.iter_mut().zip(blocks) {
            let ids = block.as_mut_array();
            match self {
                Self::Independent {
                    slots,
                    mask,
                    remainder,
                    is_paired: false,
                } => {
                    draw_slots::<BLOCK_LENGTH>(slots, *mask, remainder, rng, |step, id| {
                        ids[step] = id
                    });
                }
                Self::Independent {
                    slots,
                    mask,
                    remainder,
                    is_paired: true,
                } => {
                    let mut pairs = [[0; 2]; BLOCK_LENGTH / 2];
                    let store =
                        |index: usize, pair: u32| pairs[index] = (pair as u16).to_le_bytes();
                    draw_slots::<{ BLOCK_LENGTH / 2 }>(slots, *mask, remainder, rng, store);
                    ids.iter_mut()
                        .zip(pairs.as_flattened())
                        .for_each(|(id, &byte)| *id = byte.into());
                }
                Self::Alias(alias) => {
                    let mut words = [[0; 8]; BLOCK_LENGTH];
                    rng.fill_bytes(words.as_flattened_mut());
                    ids.iter_mut()
                        .zip(words)
                        .for_each(|(id, word)| *id = alias.draw(u64::from_le_bytes(word)));
                }
                Self::Trajectory(_) => unreachable!("handled above"),
            }
        }
    }
}

/// Calls `store` with the index and the result of `COUNT` independent draws.
#[inline(always)]
fn draw_slots<const COUNT: usize>(
    slots: &[u16; MAX_SLOT_COUNT],
    mask: u16,
    remainder: &Alias,
    rng: &mut ChaCha8Rng,
    mut store: impl FnMut(usize, u32),
) {
    let mut words = [[0; 2]; COUNT];
    rng.fill_bytes(words.as_flattened_mut());
    for (chunk, words) in words.as_chunks::<8>().0.iter().enumerate() {
        for (offset, &word) in words.iter().enumerate() {
            let slot = slots[usize::from(u16::from_le_bytes(word) & mask)];
            store(
                8 * chunk + offset,
                if slot == INDEPENDENT_ESCAPE {
                    draw_remainder(remainder, rng)
                } else {
                    slot.into()
                },
            );
        }
    }
}

impl TrajectoryTables {
    /// Fills `N` runs at a time, and returns the remainder.
    fn fill_chunks<'a, const N: usize>(
        &self,
        runs: &'a mut [RunState],
        blocks: &'a mut [OutcomeBlock],
    ) -> (&'a mut [RunState], &'a mut [OutcomeBlock]) {
        let ((run_chunks, runs), (block_chunks, blocks)) =
            (runs.as_chunks_mut::<N>(), blocks.as_chunks_mut());
        run_chunks
            .iter_mut()
            .zip(block_chunks)
            .for_each(|(runs, blocks)| self.fill_interleaved(runs, blocks));
        (runs, blocks)
    }

    /// Each look-up depends on the previous one of its run, so interleaving `N` runs hides the latency.
    fn fill_interleaved<const N: usize>(
        &self,
        runs: &mut [RunState; N],
        blocks: &mut [OutcomeBlock; N],
    ) {
        let mut words = [[[0; 2]; BLOCK_LENGTH]; N];
        runs.iter_mut()
            .zip(&mut words)
            .for_each(|(run, words)| run.rng.fill_bytes(words.as_flattened_mut()));
        let (mut ranges, slots, successors) = (
            runs.each_ref().map(|run| run.next),
            &self.slots[..],
            &self.successors[..],
        );
        #[expect(
            clippy::needless_range_loop,
            reason = "`step` indexes the words of every run"
        )]
        for step in 0..BLOCK_LENGTH {
            for run in 0..N {
                let (SlotRange { first, mask }, word) =
                    (ranges[run], u16::from_le_bytes(words[run][step]));
                let mut id = slots[(first + (u32::from(word) & mask)) as usize];
                if id & ESCAPE != 0 {
                    id = draw_remainder(
                        &self.remainders[(id & !ESCAPE) as usize],
                        &mut runs[run].rng,
                    );
                }
                (blocks[run].as_mut_array()[step], ranges[run]) = (id, successors[id as usize]);
            }
        }
        runs.iter_mut()
            .zip(ranges)
            .for_each(|(run, range)| run.next = range);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The distance from `weights` of the law that the slots and the remainders' weights define.
    fn compute_total_variation(weights: &[f64]) -> f64 {
        let (slots, remainder) = match Sampler::independent(weights.iter().copied()) {
            Sampler::Independent {
                slots,
                mask,
                remainder,
                ..
            } => (slots[..=mask.into()].to_vec(), remainder),
            Sampler::Alias(alias) => (Vec::new(), alias),
            Sampler::Trajectory(_) => unreachable!(),
        };
        let (share, mut escape_probability, mut law) =
            (1.0 / slots.len() as f64, 1.0, vec![0.0; weights.len()]);
        for &id in slots.iter().filter(|&&slot| slot != INDEPENDENT_ESCAPE) {
            law[usize::from(id)] += share;
            escape_probability -= share;
        }
        remainder.add_law(escape_probability, &mut law);
        let total: f64 = weights.iter().sum();
        law.iter()
            .zip(weights)
            .map(|(p, weight)| (p - weight / total).abs())
            .sum::<f64>()
            / 2.0
    }

    #[test]
    fn tables_of_any_size_are_exact() {
        for size in [49, 5_000, 9_000, 70_000, 2_000_000] {
            let weights: Vec<_> = (0..size)
                .map(|k| (f64::from(k).sin() * 20.0).exp())
                .collect();
            assert!(compute_total_variation(&weights) < 1e-9, "{size} outcomes");
        }
    }

    #[test]
    fn draws_follow_the_weights_even_through_escapes() {
        // Drawn in pairs, singly and by alias. The last outcome is too rare to hold a slot in the first two.
        for padding in [0, 60, 9000] {
            let weights = [vec![0.0; padding], vec![0.6, 0.0, 0.399, 0.001]].concat();
            let sampler = Sampler::independent(weights.iter().copied());
            let (mut runs, mut blocks, mut counts) = (
                [sampler.start_run(0, 0)],
                [OutcomeBlock::default()],
                vec![0.0; weights.len()],
            );
            for _ in 0..8000 {
                sampler.fill_blocks(&mut runs, &mut blocks);
                blocks[0]
                    .as_mut_array()
                    .iter()
                    .for_each(|&id| counts[id as usize] += 1.0);
            }
            let draws = 8000.0 * BLOCK_LENGTH as f64;
            for (count, p) in counts.into_iter().zip(weights) {
                assert!(
                    (count - draws * p).abs() <= 4.0 * (draws * p * (1.0 - p)).sqrt(),
                    "{count} at {p}"
                );
            }
        }
    }
}
