"""Arguments as the arrays that the native module borrows."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


def is_sparse(values: Any) -> bool:
    """Whether `values` is a SciPy sparse matrix or array."""
    return hasattr(values, "tocoo")


def densify(values: Any) -> Any:
    """A SciPy sparse matrix as an array, and anything else unchanged."""
    return values.toarray() if is_sparse(values) else values


def make_contiguous(values: Any, dtype: DTypeLike) -> NDArray[Any]:
    """`values` in C order, aligned and in the native byte order, with NaN for a masked float.

    An array that is already so is not copied.
    """
    if isinstance(values, np.ma.MaskedArray) and np.dtype(dtype).kind == "f":
        values = np.ma.filled(values.astype(dtype), np.nan)
    array = np.asarray(values, dtype=dtype, order="C")
    return array if array.flags.aligned else array.copy()


def convert_numbers(keyword: str, values: Any, dimension_count: int | None, dtype: DTypeLike = np.float64) -> Any:
    """The argument `keyword` as a contiguous array, with `dimension_count` dimensions unless that is None."""
    try:
        array = make_contiguous(densify(values), dtype)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{keyword} must hold numbers: {error}") from None
    if dimension_count not in (None, array.ndim):
        raise ValueError(f"{keyword} must have {dimension_count} dimensions, got shape {array.shape}")
    return array
