//! The eight Four Rooms prediction tasks of Ghiassian and Sutton (2021).

use std::collections::VecDeque;

use super::spec::{FeatureSpec, ProblemSpec, Transition, TransitionSpec};

/// The number of tasks: two for each room.
pub(super) const TASK_COUNT: u64 = 8;

/// From y = 10 down to y = 0. A letter is a cell of that room, a digit is that hallway, and `#` is a wall.
const GRID: [&[u8; 11]; 11] = [
    b"bbbbb#ccccc",
    b"bbbbb#ccccc",
    b"bbbbb2ccccc",
    b"bbbbb#ccccc",
    b"bbbbb#ccccc",
    b"#1####ccccc",
    b"aaaaa###3##",
    b"aaaaa#ddddd",
    b"aaaaa#ddddd",
    b"aaaaa0ddddd",
    b"aaaaa#ddddd",
];

/// Each 2 × 2 tiling splits both axes at one of these coordinates.
const TILING_THRESHOLDS: [usize; 3] = [10, 7, 4];

#[derive(Clone, Copy, PartialEq)]
struct Cell {
    x: usize,
    y: usize,
}

impl Cell {
    fn get_label(self) -> u8 {
        GRID.get(10_usize.wrapping_sub(self.y))
            .and_then(|row| row.get(self.x))
            .copied()
            .unwrap_or(b'#')
    }

    /// The cells that the actions up, right, down and left lead to. A wall leaves the agent in the same cell.
    fn list_successors(self) -> [Self; 4] {
        let moves = [(0, 1), (1, 0), (0, -1), (-1, 0)];
        let cells = moves.map(|(dx, dy)| Self {
            x: self.x.wrapping_add_signed(dx),
            y: self.y.wrapping_add_signed(dy),
        });
        cells.map(|cell| if cell.get_label() == b'#' { self } else { cell })
    }

    fn compute_features(self) -> Vec<f64> {
        let tiles = TILING_THRESHOLDS
            .map(|limit| usize::from(self.x >= limit) + 2 * usize::from(self.y >= limit));
        tiles
            .into_iter()
            .flat_map(|active| (0..4).map(move |tile| f64::from(tile == active)))
            .collect()
    }
}

/// One of the eight Four Rooms tasks: reach one of a room's two hallways, which pays 1, with γ = 0.9.
///
/// Tasks 2k and 2k + 1 belong to room k, clockwise from the lower left; `task` is taken modulo 8. The behaviour policy
/// is uniform, and the target policy is uniform over the moves on a shortest path. Leaving the room and its other
/// hallway terminates. The features are three one-hot 2 × 2 tilings.
pub fn four_rooms(task: usize) -> ProblemSpec {
    let room = (task / 2 % 4) as u8;
    let [goal, other_hallway] = [task, task + 1].map(|index| b'0' + (room + (index % 2) as u8) % 4);
    let open_cells = (0..121)
        .map(|index| Cell {
            x: index % 11,
            y: index / 11,
        })
        .filter(|c| c.get_label() != b'#');
    let (cells, outside): (Vec<_>, Vec<_>) =
        open_cells.partition(|cell| [b'a' + room, other_hallway].contains(&cell.get_label()));
    let find_state = |cell: Cell| cells.iter().position(|&other| other == cell);

    // Breadth-first search from the goal. Every move is reversible.
    let mut distances = vec![usize::MAX; cells.len()];
    let mut queue: VecDeque<_> = outside
        .iter()
        .filter(|cell| cell.get_label() == goal)
        .map(|&cell| (cell, 0))
        .collect();
    while let Some((cell, distance)) = queue.pop_front() {
        for state in cell.list_successors().into_iter().filter_map(find_state) {
            if distances[state] == usize::MAX {
                distances[state] = distance + 1;
                queue.push_back((cells[state], distance + 1));
            }
        }
    }

    let (mut transitions, mut target) = (Vec::new(), Vec::new());
    for (state, cell) in cells.iter().enumerate() {
        let successors = cell.list_successors();
        transitions.extend(
            successors
                .into_iter()
                .enumerate()
                .map(|(action, next)| Transition {
                    reward: f64::from(next.get_label() == goal),
                    terminated: find_state(next).is_none(),
                    ..Transition::new(state, action, find_state(next).unwrap_or(state), 1.0)
                }),
        );
        let is_closer = |next: Cell| {
            next.get_label() == goal
                || find_state(next).is_some_and(|s| distances[s] < distances[state])
        };
        target.push(normalize_counts(
            successors.map(|next| f64::from(is_closer(next))).into(),
        ));
    }
    let mut entry_counts = vec![0.0; cells.len()];
    let entered = outside
        .iter()
        .flat_map(|cell| cell.list_successors())
        .filter_map(find_state);
    entered.for_each(|state| entry_counts[state] += 1.0);
    ProblemSpec {
        name: "four-rooms".into(),
        gamma: 0.9,
        features: FeatureSpec::Rows(cells.iter().map(|cell| cell.compute_features()).collect()),
        behaviour: vec![vec![0.25; 4]; cells.len()],
        target,
        start: Some(normalize_counts(entry_counts)),
        transitions: TransitionSpec::List(transitions),
        ..ProblemSpec::default()
    }
}

fn normalize_counts(counts: Vec<f64>) -> Vec<f64> {
    let total: f64 = counts.iter().sum();
    counts.into_iter().map(|count| count / total).collect()
}
