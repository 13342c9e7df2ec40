//! Reachability in a directed graph.

/// Extends `is_marked` to every node that `list_successors` leads to from a marked node.
pub(crate) fn mark_reachable<I: Iterator<Item = usize>>(
    mut is_marked: Vec<bool>,
    list_successors: impl Fn(usize) -> I,
) -> Vec<bool> {
    let mut frontier: Vec<_> = (0..is_marked.len())
        .filter(|&node| is_marked[node])
        .collect();
    while let Some(node) = frontier.pop() {
        frontier.extend(
            list_successors(node).filter(|&next| !std::mem::replace(&mut is_marked[next], true)),
        );
    }
    is_marked
}
