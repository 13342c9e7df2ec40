"""Dense and sparse arrays of transitions, as the list in a problem file."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from ._arrays import convert_numbers, is_sparse

Layout: TypeAlias = Literal["state,action,next", "action,state,next"]


def _is_sparse_list(values: Any) -> bool:
    is_list = isinstance(values, list | tuple) or (isinstance(values, np.ndarray) and values.dtype == object)
    return is_list and len(values) > 0 and all(is_sparse(item) for item in values)


def _stack_sparse(keyword: str, values: Any) -> Any:
    """A list of sparse matrices, or a 3-D sparse array, as one 3-D COO array."""
    from scipy import sparse  # type: ignore[import-untyped, unused-ignore]

    if is_sparse(values):
        return sparse.coo_array(values, copy=True)
    matrices = [sparse.coo_array(matrix) for matrix in values]
    if len({matrix.shape for matrix in matrices}) > 1 or matrices[0].ndim != 2:
        raise ValueError(f"{keyword} must be matrices of one shape, got {[matrix.shape for matrix in matrices]}")
    return sparse.coo_array(sparse.vstack(matrices)).reshape((len(matrices), *matrices[0].shape))


def _convert_table(keyword: str, values: Any, layout: Layout) -> Any:
    """A dense array, or a 3-D COO array. With three axes, those are state, action and next."""
    if _is_sparse_list(values) or (is_sparse(values) and values.ndim == 3):
        table = _stack_sparse(keyword, values)
    else:
        table = convert_numbers(keyword, values, None)
    is_action_first = _is_sparse_list(values) or layout == "action,state,next"
    return table.transpose((1, 0, 2)) if table.ndim == 3 and is_action_first else table


def _list_non_zeros(table: Any) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The flat index of each non-zero entry in ascending order, and its value."""
    if not is_sparse(table):
        indices = np.flatnonzero(table)
        return indices, table.ravel()[indices]
    # Repeated entries of a COO array add up.
    indices, positions = np.unique(np.ravel_multi_index(table.coords, table.shape), return_inverse=True)
    values = np.bincount(positions, table.data, len(indices)).astype(np.float64)
    return indices[values != 0], values[values != 0]


def _look_up(keyword: str, table: Any, shape: tuple[int, ...], indices: NDArray[np.int64]) -> NDArray[np.float64]:
    """The entries of `table` at these flat indices into `shape`, of which `table` may lack the last axes."""
    if table.shape != shape[: table.ndim]:
        raise ValueError(f"{keyword} must have the shape {shape} or its first axes, got {table.shape}")
    if not is_sparse(table):
        return np.broadcast_to(table[np.unravel_index(indices, shape)[: table.ndim]], indices.shape)
    stored_indices, stored_values = _list_non_zeros(table)
    entries = np.zeros(len(indices))
    entries[np.isin(indices, stored_indices)] = stored_values[np.isin(stored_indices, indices)]
    return entries


def list_transitions(transitions: Any, rewards: Any, terminated: Any, layout: Layout | None) -> list[dict[str, Any]]:
    """The arguments are those of `Problem`."""
    if layout is None:
        layout = "action,state,next" if _is_sparse_list(transitions) else "state,action,next"
    if layout not in get_args(Layout):
        raise ValueError(f"layout must be one of {get_args(Layout)}, got {layout!r}")
    if is_sparse(transitions) and transitions.ndim == 2:
        row_count, state_count = transitions.shape
        if state_count == 0 or row_count % state_count:
            raise ValueError(f"transitions must have a row for each state and action, got shape {transitions.shape}")
        first_axes = (state_count, -1) if layout == "state,action,next" else (-1, state_count)
        transitions = _stack_sparse("transitions", transitions).reshape((*first_axes, state_count))
    table = _convert_table("transitions", transitions, layout)
    if table.ndim != 3 or table.shape[0] != table.shape[2]:
        raise ValueError(
            f"transitions must have three axes in the layout {layout!r}, with as many next states as states; "
            f"got {table.shape} as (states, actions, next states), so check the keyword layout"
        )
    indices, probabilities = _list_non_zeros(table)
    columns = {
        **dict(zip(("state", "action", "next"), np.unravel_index(indices, table.shape), strict=True)),
        "probability": probabilities,
    }
    if rewards is not None:
        columns["reward"] = _look_up("rewards", _convert_table("rewards", rewards, layout), table.shape, indices)
    if terminated is not None:
        flags = _convert_table("terminated", terminated, layout)
        columns["terminated"] = _look_up("terminated", flags, table.shape, indices) != 0
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]
