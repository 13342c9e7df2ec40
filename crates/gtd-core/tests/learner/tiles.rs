//! The tile coder.

use std::collections::HashSet;

use gtd_core::{Error, TileCoder};

#[test]
fn states_share_tiles_in_proportion_to_their_distance() {
    let hashed = TileCoder::<2, 8>::new([1.0, 1.0], 1 << 24).unwrap();
    for coder in [
        hashed,
        TileCoder::bounded([-2.0..=2.0, 0.0..=5.0], [4, 5]).unwrap(),
    ] {
        let first = coder.indices(&[-0.99, 3.3]).unwrap();
        for cell_count in 0..=8_u8 {
            let distance = f64::from(cell_count) / 8.0;
            for state in [[-0.99 + distance, 3.3], [-0.99, 3.3 + distance]] {
                let shared_count = first
                    .iter()
                    .zip(coder.indices(&state).unwrap())
                    .filter(|&(a, b)| *a == b)
                    .count();
                assert_eq!(shared_count, usize::from(8 - cell_count));
            }
        }
        assert!(coder.indices(&[f64::NAN, 0.0]).is_err());
    }
    assert!(
        hashed
            .indices(&[1e300, -1e300])
            .unwrap()
            .iter()
            .all(|&index| index < 1 << 24)
    );
}

/// The states are the centres of all cells, and the upper bounds. Every tile is reached, and has its own index.
#[test]
fn bounded_coder_has_no_collisions() {
    let coder = TileCoder::<2, 8>::bounded([-1.2..=0.6, -0.07..=0.07], [8, 8]).unwrap();
    let list_coordinates = |start: f64, end: f64| {
        (0..=64).map(move |cell| (start + (f64::from(cell) + 0.5) / 64.0 * (end - start)).min(end))
    };
    let mut indices = HashSet::new();
    for position in list_coordinates(-1.2, 0.6) {
        list_coordinates(-0.07, 0.07)
            .for_each(|velocity| indices.extend(coder.indices(&[position, velocity]).unwrap()));
    }
    assert_eq!(coder.feature_count(), 648);
    assert_eq!(indices, (0..648).collect());
}

#[test]
fn bounded_coder_rejects_invalid_ranges_and_states() {
    let make_coder = |end, tile_count| TileCoder::<1, 4>::bounded([0.0..=end], [tile_count]);
    for (end, tile_count) in [
        (0.0, 4),
        (-1.0, 4),
        (f64::INFINITY, 4),
        (f64::NAN, 4),
        (1.0, 0),
        (1.0, usize::MAX),
    ] {
        assert!(
            matches!(make_coder(end, tile_count), Err(Error::OutOfRange { .. })),
            "{end}, {tile_count}"
        );
    }
    let error = make_coder(1.0, 4).unwrap().indices(&[1.5]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "entry 0 of state must be between 0 and 1, got 1.5"
    );
}
