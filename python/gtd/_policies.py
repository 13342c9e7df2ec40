"""A target policy in memory, as entries of a state, an action and its probability."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ._arrays import convert_numbers, densify
from ._labels import format_label, is_sequence

_Entry = tuple[Any, Any, Any]

# A row of a frame with a column for each action sums to 1 this closely. The library's own check is stricter.
_ROW_SUM_TOLERANCE = 0.1


def _list_values(column: Any) -> list[Any]:
    """`tolist` would turn nanosecond timestamps into integers."""
    array = np.asarray(column)
    return list(array) if array.dtype.kind in "Mm" else array.tolist()


def _list_row_entries(state: Any, row: Any) -> Iterable[_Entry]:
    """`row` is an action, each action's probability by name, or the probabilities of the actions from 0."""
    if hasattr(row, "items"):
        return ((state, action, probability) for action, probability in row.items())
    is_tuple_action = isinstance(row, tuple) and not any(isinstance(item, float | np.floating) for item in row)
    is_wrapped_action = is_sequence(row) and len(row) == 1 and isinstance(row[0], int | np.integer)
    if is_sequence(row) and not is_tuple_action and not is_wrapped_action:
        return ((state, action, probability) for action, probability in enumerate(row))
    return [(state, row, 1.0)]


def _list_state_entries(rows: Iterable[tuple[Any, Any]]) -> Iterator[_Entry]:
    for state, row in rows:
        yield from _list_row_entries(state, row)


def _list_frame_entries(frame: Any) -> Iterable[_Entry]:
    is_pandas = hasattr(frame, "iloc")
    if is_pandas:
        frame = frame.reset_index([name for name in frame.index.names if name is not None and name not in frame])
    names = list(frame.column_names if hasattr(frame, "schema") and hasattr(frame, "num_rows") else frame.columns)
    names_by_role = {str(name).strip().lower(): name for name in names}
    if len(names_by_role) < len(names):
        raise ValueError(f"target_policy has two columns with the same name, among {names}")
    state_name = names_by_role.get("state")
    if state_name is not None or is_pandas:
        states = _list_values(frame.index if state_name is None else frame[state_name])
        if "action" in names_by_role and (state_name is not None or "probability" not in names_by_role):
            actions = _list_values(frame[names_by_role["action"]])
            probability_name = names_by_role.get("probability")
            probabilities = [1.0] * len(states) if probability_name is None else _list_values(frame[probability_name])
            return zip(states, actions, probabilities, strict=True)
        actions = [name for name in names if name != state_name]
        matrix = np.array([np.asarray(frame[action]) for action in actions]).T
        if matrix.ndim == 2 and matrix.dtype.kind in "biuf" and np.allclose(matrix.sum(1), 1, 0, _ROW_SUM_TOLERANCE):
            rows = (dict(zip(actions, row, strict=True)) for row in matrix)
            return _list_state_entries(zip(states, rows, strict=True))
    raise ValueError(
        "target_policy must have the columns state, action and probability, or a row for each state and a column of "
        f"probabilities for each action; got the columns {names}"
    )


def _list_series_entries(series: Any) -> Iterable[_Entry]:
    levels = [_list_values(series.index.get_level_values(level)) for level in range(series.index.nlevels)]
    level_names = [str(name).lower() for name in series.index.names]
    # With two levels, the index is either (state, action) or a state that is a tuple.
    if len(levels) == 2 and ("action" in level_names or series.dtype.kind == "f"):
        states, actions = reversed(levels) if level_names[0] == "action" else levels
        return zip(states, actions, _list_values(series), strict=True)
    return _list_state_entries(zip(zip(*levels, strict=True), _list_values(series), strict=True))


def _list_raw_entries(policy: Any) -> Iterable[_Entry]:
    policy = densify(policy)
    if isinstance(policy, Mapping):
        return _list_state_entries(policy.items())
    if isinstance(policy, np.ndarray) and policy.shape[1:] == (1,) and policy.dtype.kind in "iu":
        policy = policy[:, 0]
    if isinstance(policy, np.ndarray) and policy.ndim == 2:
        return _list_state_entries(enumerate(convert_numbers("target_policy", policy, 2)))
    if isinstance(policy, np.ndarray) and policy.ndim == 1 and policy.dtype.kind != "f":
        return _list_state_entries(enumerate(policy))
    if hasattr(policy, "iloc") and policy.ndim == 1:
        return _list_series_entries(policy)
    if hasattr(policy, "columns"):
        return _list_frame_entries(policy)
    raise ValueError(
        "target_policy must be a path, a data frame, a Series, a dict, a 2-D array of probabilities or a 1-D array of "
        f"actions, got {type(policy).__name__}"
    )


def list_entries(policy: Any) -> list[tuple[str, str, float]]:
    """The text of each state and action, with its probability."""
    entries = list(_list_raw_entries(policy))
    probabilities = convert_numbers("target_policy's probabilities", [entry[2] for entry in entries], 1).tolist()
    return [
        (format_label(state), format_label(action), probability)
        for (state, action, _), probability in zip(entries, probabilities, strict=True)
    ]
