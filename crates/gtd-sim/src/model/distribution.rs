//! ξ, the behaviour policy's long-run state distribution.
//!
//! Nothing here subtracts, so even a probability of 1e-100 has full relative accuracy.

use petgraph::graph::DiGraph;

use super::chain::{Chain, Elimination, compute_work_limit};
use crate::Problem;
use crate::graph::mark_reachable;
use crate::linear::SparseRow;

/// The weight of a recurrent state is at least this, so that underflow never removes the state from the model.
const MIN_WEIGHT: f64 = 1e-250;
/// The multiply-adds that power iteration may take.
const ITERATION_WORK_LIMIT: usize = 400_000_000;

/// The nodes that a chain can reach from its origin.
struct Classes {
    closed: Vec<Vec<usize>>,
    /// With the origin first, if it is transient.
    transient: Vec<usize>,
}

/// The behaviour policy's chain. Restarts pass through one extra, last node, which keeps it sparse.
fn build_restarting_chain(problem: &Problem) -> Chain {
    let rows = (0..problem.states())
        .map(|state| problem.list_successors(&problem.get_spec().behaviour, state));
    rows.chain([problem
        .start()
        .into_iter()
        .enumerate()
        .filter(|&(_, p)| p > 0.0)
        .collect()])
        .collect()
}

/// The number of closed classes that a trajectory can enter.
pub(super) fn count_closed_classes(problem: &Problem) -> usize {
    find_classes(&build_restarting_chain(problem), problem.states())
        .closed
        .len()
}

/// The Cesàro limit from the start distribution, restarting on termination.
pub(crate) fn compute_state_distribution(problem: &Problem) -> Vec<f64> {
    let (chain, restart) = (build_restarting_chain(problem), problem.states());
    let classes = find_classes(&chain, restart);
    let mut weights = vec![0.0; chain.len()];
    for (class, probability) in classes
        .closed
        .iter()
        .zip(compute_absorption_probabilities(&chain, &classes))
    {
        let indices = index_groups(chain.len(), class.iter().map(std::slice::from_ref));
        let stationary = compute_stationary(
            &class
                .iter()
                .map(|&node| renumber_row(&chain[node], &indices))
                .collect(),
        );
        let entries = || class.iter().copied().zip(&stationary);
        let state_total: f64 = entries()
            .filter(|&(node, _)| node != restart)
            .map(|(_, weight)| weight)
            .sum();
        entries().for_each(|(node, weight)| {
            weights[node] = (probability * weight / state_total).max(MIN_WEIGHT)
        });
    }
    weights.truncate(restart);
    weights
}

fn find_classes(chain: &Chain, origin: usize) -> Classes {
    let mut graph = DiGraph::<(), ()>::new();
    let nodes: Vec<_> = chain.iter().map(|_| graph.add_node(())).collect();
    graph.extend_with_edges(
        chain
            .iter()
            .zip(&nodes)
            .flat_map(|(row, &from)| row.iter().map(move |&(to, _)| (from, (to as u32).into()))),
    );
    let is_origin = (0..chain.len()).map(|node| node == origin).collect();
    let is_reachable = mark_reachable(is_origin, |node| chain[node].iter().map(|entry| entry.0));
    let components = petgraph::algo::kosaraju_scc(&graph)
        .into_iter()
        .filter(|nodes| is_reachable[nodes[0].index()]);
    let mut components: Vec<Vec<usize>> = components
        .map(|nodes| nodes.iter().map(|n| n.index()).collect())
        .collect();
    // The restart node has many neighbours, so it is sorted first and eliminated last.
    let sort_key = |&node: &usize| (node != origin, node);
    components
        .iter_mut()
        .for_each(|nodes| nodes.sort_by_key(sort_key));
    let indices = index_groups(chain.len(), components.iter().map(Vec::as_slice));
    let is_closed = |nodes: &Vec<usize>| {
        nodes.iter().all(|&from| {
            chain[from]
                .iter()
                .all(|&(to, _)| indices[to] == indices[from])
        })
    };
    let (closed, open): (Vec<_>, Vec<_>) = components.into_iter().partition(is_closed);
    let mut transient = open.concat();
    transient.sort_by_key(sort_key);
    Classes { closed, transient }
}

/// For each node, the index of the group that holds it.
fn index_groups<'a>(node_count: usize, groups: impl Iterator<Item = &'a [usize]>) -> Vec<usize> {
    let mut indices = vec![usize::MAX; node_count];
    groups
        .enumerate()
        .for_each(|(index, group)| group.iter().for_each(|&node| indices[node] = index));
    indices
}

fn renumber_row(row: &SparseRow, indices: &[usize]) -> SparseRow {
    row.iter().map(|&(node, p)| (indices[node], p)).collect()
}

/// The probability of entering each closed class: its stationary weight in a chain that restarts on entering one.
fn compute_absorption_probabilities(
    chain: &Chain,
    Classes { closed, transient }: &Classes,
) -> Vec<f64> {
    if closed.len() == 1 {
        return vec![1.0];
    }
    let groups = transient
        .iter()
        .map(std::slice::from_ref)
        .chain(closed.iter().map(Vec::as_slice));
    let indices = index_groups(chain.len(), groups);
    let rows = transient
        .iter()
        .map(|&node| renumber_row(&chain[node], &indices));
    let mut stationary =
        compute_stationary(&rows.chain(closed.iter().map(|_| vec![(0, 1.0)])).collect());
    normalize_weights(stationary.split_off(transient.len()))
}

fn normalize_weights(mut weights: Vec<f64>) -> Vec<f64> {
    let total: f64 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);
    weights
}

/// The stationary distribution of an irreducible chain.
fn compute_stationary(chain: &Chain) -> Vec<f64> {
    let eliminate = |work_limit| {
        Elimination::new(chain, &vec![0.0; chain.len()], work_limit)
            .map(|factors| factors.compute_stationary_weights())
    };
    let weights = eliminate(compute_work_limit(chain))
        .or_else(|| iterate_chain(chain))
        .or_else(|| eliminate(usize::MAX));
    normalize_weights(weights.expect("the work is unlimited"))
}

/// Power iteration from two distant distributions, until they agree in every entry. `None` if it mixes too slowly.
fn iterate_chain(chain: &Chain) -> Option<Vec<f64>> {
    let mut weights = vec![[1.0 / chain.len() as f64, 0.0]; chain.len()];
    weights[0][1] = 1.0;
    for _ in 0..ITERATION_WORK_LIMIT / chain.iter().map(|row| row.len() + 1).sum::<usize>() {
        // A self-loop of probability 1/4 makes the chain aperiodic.
        let mut next: Vec<_> = weights
            .iter()
            .map(|pair| pair.map(|weight| 0.25 * weight))
            .collect();
        for (row, [a, b]) in chain.iter().zip(&weights) {
            for &(node, p) in row {
                next[node] = [next[node][0] + 0.75 * p * a, next[node][1] + 0.75 * p * b];
            }
        }
        let is_close = |a: f64, b: f64| (a - b).abs() <= 2e-13 * a;
        if next
            .iter()
            .zip(&weights)
            .all(|(&[a, b], previous)| is_close(a, b) && is_close(a, previous[0]))
        {
            return Some(next.iter().map(|pair| pair[0]).collect());
        }
        weights = next;
    }
    None
}
