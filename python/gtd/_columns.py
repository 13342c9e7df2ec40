"""One column of a dict or a pandas frame, in a form that the native module borrows.

No conversion fails on a column's type. The library reports a value that is invalid in its role, with its row.
"""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arrays import densify, make_contiguous
from ._labels import format_label, format_timestamps, is_missing, is_sequence, unwrap_scalar

# float64 holds every integer below this exactly.
_EXACT_INTEGER_LIMIT = 2**53
_NUMERIC_KINDS = ("b", "i", "u", "f")


class Categories(NamedTuple):
    """A column that is not a numeric array. Row i has `texts[codes[i]]`, and the code -1 is a missing value."""

    codes: NDArray[np.int64]
    texts: list[str]
    type_name: str | None
    """The values' type, unless some are numbers or text."""


Column = NDArray[Any] | Categories


def _find_first_value(values: Iterable[Any]) -> Any:
    """The first value that is neither missing nor an empty list."""
    return next((value for value in values if not (is_missing(value) or (is_sequence(value) and not len(value)))), None)


def find_vector_length(values: Any, is_label: bool) -> int | None:
    """The length of each row's vector, or None if a row has one value. In a label column a tuple is one value."""
    shape: tuple[Any, ...] = getattr(values, "shape", (None,))
    kind = getattr(getattr(values, "dtype", None), "kind", "O")
    if len(shape) == 2:
        is_vector = kind == "f" if is_label else kind in (*_NUMERIC_KINDS, "O", "U")
        return int(shape[1]) if is_vector and shape[1] > 0 else None
    if len(shape) != 1 or is_label or kind != "O":
        return None
    first = _find_first_value(values)
    first = first.as_py() if hasattr(first, "as_py") else first
    return len(first) if is_sequence(first) or len(getattr(first, "shape", ())) == 1 else None


def convert_matrix(values: Any, width: int) -> NDArray[np.float64]:
    """A row of `width` numbers for each value, or of NaN for a value that is not such a vector."""
    values = densify(values)
    rows = values if getattr(values, "ndim", 1) == 2 else _list_values(values)
    with contextlib.suppress(TypeError, ValueError):
        has_masked_rows = isinstance(rows, list) and np.ma.MaskedArray in map(type, rows)
        matrix = make_contiguous(np.ma.array(rows) if has_masked_rows else rows, np.float64)
        if matrix.shape[1:] == (width,):
            return matrix
    matrix = np.full((len(rows), width), np.nan)
    for index, row in enumerate(rows):
        with contextlib.suppress(TypeError, ValueError):
            if len(row) == width:
                matrix[index] = make_contiguous(row, np.float64)
    return matrix


def _list_values(values: Any) -> list[Any]:
    return values.to_pylist() if hasattr(values, "to_pylist") else list(values)


def _make_categories(codes: Any, values: Sequence[Any] | NDArray[Any]) -> Categories:
    codes = make_contiguous(codes, np.int64)
    # Ids and timestamps may differ in every row, so those skip the checks of each value below.
    if isinstance(values, np.ndarray) and values.dtype.kind == "M":
        return Categories(codes, format_timestamps(values), "timestamp")
    if set(map(type, values)) <= {str} and all(map(str.isascii, values)):
        return Categories(codes, list(values), None)
    values = [unwrap_scalar(value) for value in values]
    types = {type(value) for value in values if not is_missing(value)}
    # numpy's timedelta64 is registered as an integer.
    has_numbers = any(issubclass(each, str | numbers.Number | np.bool_) for each in types - {np.timedelta64})
    type_name = None if has_numbers or not types else " or ".join(sorted(each.__name__.lower() for each in types))
    return Categories(codes, [format_label(value) for value in values], type_name)


def _convert_objects(values: list[Any]) -> Column:
    if set(map(type, values)) <= {float, type(None)}:
        return np.array(values, dtype=np.float64)
    codes_by_value: dict[Any, int] = {}
    try:
        codes = [codes_by_value.setdefault(value, len(codes_by_value)) for value in values]
    except TypeError:
        # Lists, arrays and dicts have no hash.
        return _make_categories(np.arange(len(values)), values)
    return _make_categories(codes, list(codes_by_value))


def _exceeds_exact_integers(array: NDArray[Any]) -> bool:
    return bool(np.any(np.abs(array.astype(np.float64)) >= _EXACT_INTEGER_LIMIT))


def _convert_array(array: NDArray[Any]) -> Column:
    kind = array.dtype.kind
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim > 1:
        return _convert_objects(list(array))
    if kind == "f":
        return make_contiguous(array, np.float32 if array.dtype.itemsize <= 4 else np.float64)
    if np.ma.is_masked(array):
        if kind in _NUMERIC_KINDS and not _exceeds_exact_integers(array):
            return make_contiguous(array, np.float64)
        return _convert_objects(list(array))
    array = np.asarray(array)
    if kind == "b":
        return make_contiguous(array, np.bool_)
    if kind == "i" or (kind == "u" and array.max(initial=0) <= np.iinfo(np.int64).max):
        return make_contiguous(array, np.int64)
    if kind in ("M", "m"):
        values, codes = np.unique(array, return_inverse=True)
        return _make_categories(codes, values)
    return _convert_objects(array.tolist())


def _convert_pandas(column: Any) -> Column:
    """`column` is a Series or an Index."""
    if getattr(column.dtype, "tz", None) is not None:
        return _convert_array(np.asarray(column.array.tz_convert(None)))
    numpy_dtype = getattr(column.dtype, "numpy_dtype", None)
    if isinstance(column.dtype, np.dtype) or hasattr(column.dtype, "fill_value"):
        return _convert_array(np.asarray(column))
    if numpy_dtype is not None and numpy_dtype.kind in _NUMERIC_KINDS:
        values = column.to_numpy(dtype=numpy_dtype, na_value=numpy_dtype.type(0))
        return _convert_array(np.ma.masked_array(values, np.asarray(column.isna())))
    try:
        codes, values = column.array.factorize()
    except NotImplementedError:
        # pyarrow cannot factorise a nested type.
        return _convert_objects(list(column))
    return _make_categories(codes, np.asarray(values))


def _convert_list(values: list[Any]) -> Column:
    if isinstance(_find_first_value(values), numbers.Real | np.bool_):
        with contextlib.suppress(ValueError):
            array = np.asarray(values)
            # numpy makes floats of a mixture of small integers and integers from 2⁶³.
            is_rounded = array.dtype.kind == "f" and _exceeds_exact_integers(array)
            if array.dtype.kind in _NUMERIC_KINDS and not is_rounded:
                return _convert_array(array)
    return _convert_objects(values)


def convert_column(values: Any) -> Column:
    """A column with one value in each row."""
    if hasattr(values, "factorize"):
        return _convert_pandas(values)
    if isinstance(values, np.ndarray):
        return _convert_array(values)
    if hasattr(values, "__array__"):
        array = np.asarray(values)
        # polars and pyarrow make floats of integers with nulls.
        if array.ndim != 1 or array.dtype.kind != "f" or not _exceeds_exact_integers(array):
            return _convert_array(array)
    return _convert_list(_list_values(densify(values)))
