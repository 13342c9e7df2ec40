//! Consecutive transitions, in the form that is spooled and replayed.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::rows::Scalars;
use super::vectors::Vectors;

/// The next state of a row after which nothing counts: it terminates, or γ is 0.
pub const TERMINAL: u32 = u32::MAX;

/// The next state of a row that is dropped, because the log does not show it.
pub const UNKNOWN: u32 = u32::MAX - 1;

/// A row's state and next state: label indices, or indices into the batch's vectors.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Link {
    pub state: u32,
    pub next: u32,
}

/// Rows of one batch that follow each other within one episode.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Segment {
    /// The first row's episode key, step and location, as the source has them.
    pub key: u64,
    pub step: f64,
    pub location: u64,
    /// The last row's step.
    pub last_step: f64,
    /// The index of its cluster or, in a log without clusters, of its episode.
    pub unit: u64,
    /// The rows since the episode's start, or at least [`Self::NO_POSITION`] after a gap.
    pub position: u64,
    pub length: u32,
    /// The last row's end flags.
    pub end: u8,
    /// 1 unless it continues the previous batch's last segment.
    pub starts_run: u8,
    /// 1 if its last row is the last of an episode, flagged or not.
    pub ends_episode: u8,
    pub padding: u8,
}

impl Segment {
    pub const NO_POSITION: u64 = 1 << 62;
}

/// Rows that follow each other and share their unit.
#[derive(Clone, Debug)]
pub struct Span {
    pub rows: Range<usize>,
    /// The rows whose states the value is a mean over.
    pub start_rows: Range<usize>,
    pub unit: usize,
    /// 0 or 1: the half of the log that it belongs to, for cross-fitting.
    pub fold: usize,
    /// Its first row's, as a [`Segment`] has it.
    pub position: u64,
    /// How many identical rows each of its rows stands for.
    pub count: f64,
    /// Whether no importance weight carries over from the row before.
    pub starts_run: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PolicyId {
    /// A candidate, by its index.
    Target(usize),
    Behaviour,
}

#[derive(Clone, Default)]
pub struct Batch {
    pub(super) segments: Vec<Segment>,
    pub scalars: Scalars,
    /// For each [channel](super::rows::Rows::channels).
    pub(super) links: Vec<Vec<Link>>,
    pub vectors: Vectors,

    /// The rest is derived when the batch is loaded.
    pub spans: Vec<Span>,
    /// The index of its first row in the log.
    pub first_row: u64,
    pub(super) has_action_features: bool,
    pub(super) ones: Vec<f64>,
    /// Each row's count or its weight against censoring, unless all are 1.
    pub multipliers: Vec<f64>,
    /// Their products with each target policy's ratios.
    pub(super) scaled_ratios: Vec<Vec<f64>>,
    pub(super) spare_vectors: Vectors,
}

/// A batch's rows as one policy sees them.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub rewards: &'a [f64],
    /// The importance ratios.
    pub ratios: &'a [f64],
    /// The rows' weights in the fixed point's equations: the ratios, or 1 with action features, times the multipliers.
    pub weights: &'a [f64],
    /// `state` is the row's φ.
    pub logged_links: &'a [Link],
    /// The row's state and next state under this policy's action. They differ from `logged_links` only with action
    /// features.
    pub links: &'a [Link],
}

impl Batch {
    pub fn get_view(&self, policy: PolicyId) -> View<'_> {
        let rewards = self.scalars.rewards.as_slice();
        let ones = &self.ones[..rewards.len()];
        let has_multipliers = !self.multipliers.is_empty();
        let behaviour = View {
            rewards,
            ratios: ones,
            weights: if has_multipliers {
                &self.multipliers
            } else {
                ones
            },
            logged_links: &self.links[0],
            links: &self.links[0],
        };
        let PolicyId::Target(target) = policy else {
            return behaviour;
        };
        match (self.scalars.ratios.get(target), self.has_action_features) {
            (ratios, true) => View {
                ratios: ratios.map_or(ones, Vec::as_slice),
                links: &self.links[1],
                ..behaviour
            },
            (Some(ratios), false) if has_multipliers => View {
                ratios,
                weights: &self.scaled_ratios[target],
                ..behaviour
            },
            (Some(ratios), false) => View {
                ratios,
                weights: ratios,
                ..behaviour
            },
            (None, false) => behaviour,
        }
    }
}
