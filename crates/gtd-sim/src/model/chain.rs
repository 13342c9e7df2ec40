//! Gaussian elimination on a Markov chain, after Grassmann, Taksar and Heyman.
//!
//! Each pivot is a sum of probabilities, and never 1 minus one. Nothing subtracts, so the factors have full relative
//! accuracy even where the chain almost never exits.

use std::collections::BinaryHeap;

use crate::linear::SparseRow;

/// For each node, its successors and their probabilities.
pub(super) type Chain = Vec<SparseRow>;

/// Chains up to this size are eliminated in index order, because fill-in costs little.
const MAX_UNORDERED_NODES: usize = 256;

/// The factors of I − P. Nodes are eliminated from the last position to the first.
#[derive(Debug)]
pub(super) struct Elimination {
    /// The node at each position.
    order: Vec<usize>,
    /// The probability of moving from each position to an earlier one or exiting, once later ones are eliminated.
    pivots: Vec<f64>,
    /// The distribution of that move over the earlier positions.
    lower: Chain,
    /// Each position's probability of moving to each later one, when that one is eliminated.
    upper: Chain,
}

/// The multiply-adds that an elimination may take before iteration is tried instead.
pub(super) fn compute_work_limit(chain: &Chain) -> usize {
    20_000_000 + 100 * chain.iter().map(Vec::len).sum::<usize>()
}

/// Node 0 and the nodes of high degree first, then breadth-first order, which keeps the fill-in within a band.
fn order_nodes(chain: &Chain) -> Vec<usize> {
    let node_count = chain.len();
    if node_count <= MAX_UNORDERED_NODES {
        return (0..node_count).collect();
    }
    let mut neighbours = vec![Vec::new(); node_count];
    for (node, next) in chain
        .iter()
        .enumerate()
        .flat_map(|(node, row)| row.iter().map(move |entry| (node, entry.0)))
    {
        neighbours[node].push(next);
        neighbours[next].push(node);
    }
    let mut is_ordered: Vec<_> = (0..node_count)
        .map(|node| node == 0 || neighbours[node].len().pow(2) > 16 * node_count)
        .collect();
    let mut order: Vec<_> = (0..node_count).filter(|&node| is_ordered[node]).collect();
    for root in 0..node_count {
        let mut position = order.len();
        order.extend((!std::mem::replace(&mut is_ordered[root], true)).then_some(root));
        while let Some(&node) = order.get(position) {
            order.extend(
                neighbours[node]
                    .iter()
                    .filter(|&&next| !std::mem::replace(&mut is_ordered[next], true)),
            );
            position += 1;
        }
    }
    order
}

impl Elimination {
    /// `exits` holds the probability that each row of `chain` lacks. Returns `None` past `work_limit` multiply-adds.
    pub fn new(chain: &Chain, exits: &[f64], work_limit: usize) -> Option<Self> {
        let (node_count, order) = (chain.len(), order_nodes(chain));
        let mut positions = vec![0; node_count];
        order
            .iter()
            .enumerate()
            .for_each(|(position, &node)| positions[node] = position);
        let (mut lower, mut upper): (Chain, Chain) =
            (vec![Vec::new(); node_count], vec![Vec::new(); node_count]);
        let (mut pivots, mut exit_fractions, mut work) =
            (vec![0.0; node_count], vec![0.0; node_count], 0);
        // The row being reduced, and the positions of its non-zeros.
        let (mut row, mut pending) = (vec![0.0; node_count], BinaryHeap::new());
        let add_entry = |row: &mut [f64],
                         pending: &mut BinaryHeap<usize>,
                         position: usize,
                         probability: f64| {
            if row[position] == 0.0 && probability > 0.0 {
                pending.push(position);
            }
            row[position] += probability;
        };
        for i in (0..node_count).rev() {
            let (mut exit, mut earlier) = (exits[order[i]], Vec::new());
            chain[order[i]]
                .iter()
                .for_each(|&(node, p)| add_entry(&mut row, &mut pending, positions[node], p));
            while let Some(k) = pending.pop() {
                let probability = std::mem::take(&mut row[k]);
                if k > i {
                    lower[k]
                        .iter()
                        .for_each(|&(j, p)| add_entry(&mut row, &mut pending, j, probability * p));
                    (exit, work) = (
                        exit + probability * exit_fractions[k],
                        work + lower[k].len() + 1,
                    );
                    upper[i].push((k, probability));
                } else if k < i {
                    earlier.push((k, probability));
                }
            }
            if work > work_limit {
                return None;
            }
            earlier.reverse();
            pivots[i] = (earlier.iter().map(|entry| entry.1).sum::<f64>() + exit).max(1e-200);
            earlier.iter_mut().for_each(|entry| entry.1 /= pivots[i]);
            (lower[i], exit_fractions[i]) = (earlier, exit / pivots[i]);
        }
        Some(Self {
            order,
            pivots,
            lower,
            upper,
        })
    }

    /// (I − P)⁻¹ `right_side`.
    pub fn solve(&self, right_side: &[f64]) -> Vec<f64> {
        let mut x: Vec<_> = self.order.iter().map(|&node| right_side[node]).collect();
        for i in (0..x.len()).rev() {
            x[i] = self.upper[i]
                .iter()
                .fold(x[i], |sum, &(k, p)| sum + p * x[k])
                / self.pivots[i];
        }
        for i in 0..x.len() {
            x[i] = self.lower[i]
                .iter()
                .fold(x[i], |sum, &(j, p)| sum + p * x[j]);
        }
        self.restore_order(&x)
    }

    /// (I − P)⁻ᵀ `right_side`.
    pub fn solve_transpose(&self, right_side: &[f64]) -> Vec<f64> {
        let mut x: Vec<_> = self.order.iter().map(|&node| right_side[node]).collect();
        for i in (0..x.len()).rev() {
            self.lower[i].iter().for_each(|&(j, p)| x[j] += x[i] * p);
        }
        for i in 0..x.len() {
            x[i] /= self.pivots[i];
            self.upper[i].iter().for_each(|&(k, p)| x[k] += x[i] * p);
        }
        self.restore_order(&x)
    }

    /// A multiple of the stationary distribution of an irreducible chain without exits.
    pub fn compute_stationary_weights(&self) -> Vec<f64> {
        let mut weights = vec![0.0; self.order.len()];
        for i in 0..weights.len() {
            weights[i] = if i == 0 {
                1.0
            } else {
                weights[i] / self.pivots[i]
            };
            if weights[i] > 1e50 {
                let largest = weights[i];
                weights.iter_mut().for_each(|weight| *weight /= largest);
            }
            self.upper[i]
                .iter()
                .for_each(|&(k, p)| weights[k] += weights[i] * p);
        }
        self.restore_order(&weights)
    }

    fn restore_order(&self, by_position: &[f64]) -> Vec<f64> {
        let mut by_node = vec![0.0; by_position.len()];
        self.order
            .iter()
            .zip(by_position)
            .for_each(|(&node, &x)| by_node[node] = x);
        by_node
    }
}
