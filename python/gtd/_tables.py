"""A log in memory, as a table whose columns are converted only if `fit` reads them."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping, Sized
from typing import Any, Protocol

import numpy as np

from ._columns import Column, convert_column, convert_matrix, find_vector_length
from ._labels import format_label


class Table(Protocol):
    """What the native `fit` calls. A column's width is the length of its vectors, or None if it holds scalars."""

    names: list[str]

    def find_width(self, index: int, is_label: bool) -> int | None:
        """The width of a column, from its type or its first value."""

    def convert_columns(self, widths: Mapping[int, int | None]) -> Any:
        """The columns with these indices, as a list of named arrays or as an object with an Arrow stream."""


class ArrayTable:
    """Named columns of any type that numpy or pandas holds."""

    def __init__(self, columns: list[tuple[Any, Any]]) -> None:
        self.names = [str(name) for name, _ in columns]
        self.columns = [values for _, values in columns]

    def find_width(self, index: int, is_label: bool) -> int | None:
        width = find_vector_length(self.columns[index], is_label)
        # Replay buffers store rewards, flags and discrete actions with the shape (rows, 1).
        return None if width == 1 and not self.names[index].endswith(("phi", "obs")) else width

    def convert_columns(self, widths: Mapping[int, int | None]) -> list[tuple[str, Column]]:
        def convert(values: Any, width: int | None) -> Column:
            return convert_column(values) if width is None else convert_matrix(values, width)

        return [(self.names[index], convert(self.columns[index], width)) for index, width in widths.items()]


def _count_rows(values: Any) -> int | None:
    """None for a value that is not a column."""
    if hasattr(values, "shape"):
        return int(values.shape[0]) if values.shape else None
    return len(values) if isinstance(values, Sized) and not isinstance(values, str | bytes | Mapping) else None


def wrap_mapping(columns: Mapping[Any, Any]) -> ArrayTable:
    """A dict of columns. A scalar is repeated in every row, as in `pandas.DataFrame(columns)`."""
    indices = [(name, values.index) for name, values in columns.items() if hasattr(values, "iloc")]
    for (name, index), (next_name, next_index) in itertools.pairwise(indices):
        if not index.equals(next_index):
            raise ValueError(
                f"the Series {name!r} and {next_name!r} have different indices; pass pandas.DataFrame(log) to pair "
                "their rows by index, or arrays to pair them by position"
            )
    row_count = max((_count_rows(values) or 0 for values in columns.values()), default=0)

    def broadcast(values: Any) -> Any:
        return np.broadcast_to(np.asarray(values), row_count) if _count_rows(values) is None else values

    return ArrayTable([(name, broadcast(values)) for name, values in columns.items()])


def wrap_pandas(frame: Any) -> ArrayTable:
    """A pandas frame. Each named level of its index is a column too, unless a column has that name."""
    levels = [
        (name, frame.index.get_level_values(level))
        for level, name in enumerate(frame.index.names)
        if name is not None and name not in frame.columns
    ]
    return ArrayTable([*frame.items(), *levels])


def _has_arrow_type(column: Any) -> bool:
    """Whether polars exports the Series `column` as the Arrow specification defines it."""
    return not re.search(r"\b(Null|U?Int128|Object)\b", repr(column.dtype))


class PolarsTable:
    """A polars frame, whose columns are read in place through Arrow."""

    def __init__(self, frame: Any) -> None:
        self.frame = frame
        self.names: list[str] = frame.columns

    def find_width(self, index: int, is_label: bool) -> int | None:
        import polars

        column = self.frame.to_series(index)
        if is_label or not _has_arrow_type(column):
            return None
        if isinstance(column.dtype, polars.Array):
            return column.dtype.size or None
        if isinstance(column.dtype, polars.List):
            lengths = column.list.len()
            width: int | None = lengths.filter(lengths > 0).first()
            return width
        return None

    def convert_columns(self, widths: Mapping[int, int | None]) -> Any:
        import polars

        def convert(column: Any) -> Any:
            if _has_arrow_type(column):
                return column
            return polars.Series(column.name, [format_label(value) for value in column.to_list()], polars.String)

        return polars.DataFrame([convert(self.frame.to_series(index)) for index in widths])
