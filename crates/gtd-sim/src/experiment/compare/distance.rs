//! The rmspbe and the value error, in the form that the engine evaluates for a whole group of learners.

use faer::Mat;
use gtd_bounds::Measure;
use gtd_engine::Distance;

use crate::Model;
use crate::model::AffineMeasure;

/// √(‖Gθ − h‖² + floor²).
pub(super) fn build_distance(model: &Model, measure: Measure) -> Distance {
    let AffineMeasure {
        matrix,
        offset: h,
        floor,
    } = model
        .build_affine_measure(measure)
        .expect("it is not the gap");
    let g = matrix.to_dense();
    let (row_count, column_count) = g.shape();
    let list_non_zeros = |i: usize| {
        g.row(i)
            .iter()
            .copied()
            .enumerate()
            .filter(|&(_, x)| x != 0.0)
            .collect::<Vec<_>>()
    };
    if (0..row_count)
        .map(|i| list_non_zeros(i).len())
        .sum::<usize>()
        * 6
        <= row_count * column_count
    {
        return Distance::from_sparse_rows(
            (0..row_count).map(|i| (list_non_zeros(i), h[i])).collect(),
            floor,
        );
    }
    // A rotation changes no norm, and makes [G h] triangular.
    let factors = Mat::from_fn(row_count, column_count + 1, |i, j| {
        if j < column_count { g[(i, j)] } else { h[i] }
    })
    .qr();
    Distance::from_triangle(
        row_count,
        column_count,
        &|i, j| factors.thin_R()[(i, j)],
        floor,
    )
}
