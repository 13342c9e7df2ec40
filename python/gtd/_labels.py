"""Python values as the text of labels, spelled as pandas writes them in a CSV."""

from __future__ import annotations

import datetime
import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native

# The types of None, pandas.NA, pandas.NaT and numpy.ma.masked. They are matched by name, since pandas is optional.
_MISSING_TYPE_NAMES = frozenset({"NoneType", "NAType", "NaTType", "MaskedConstant"})


def is_missing(value: Any) -> bool:
    """Whether `value` is None, NaN or one of the markers of numpy and pandas."""
    if isinstance(value, float | np.floating | np.datetime64 | np.timedelta64):
        return bool(np.isnan(value))
    return type(value).__name__ in _MISSING_TYPE_NAMES


def is_sequence(value: Any) -> bool:
    """Whether `value` is a list, a tuple or a 1-D array."""
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 1)


def unwrap_scalar(value: Any) -> Any:
    """The only element of a sequence of one or of a 0-D array, and any other value unchanged."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return value[()]
    return value[0] if is_sequence(value) and len(value) == 1 else value


def _shorten_timestamp(text: str) -> str:
    """An ISO timestamp without the trailing zeros that depend on its unit, and not on the instant."""
    seconds, _, decimals = text.replace("T", " ").partition(".")
    while decimals.endswith("000"):
        decimals = decimals[:-3]
    return f"{seconds}.{decimals}" if decimals else seconds.removesuffix(" 00:00:00")


def format_timestamps(values: NDArray[np.datetime64]) -> list[str]:
    """`format_label` of each timestamp."""
    # Adding seconds refines a coarser unit.
    texts = np.datetime_as_string(values + np.timedelta64(0, "s")).tolist()
    return ["" if text == "NaT" else _shorten_timestamp(text) for text in texts]


def _format_element(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{key!r}: {_format_element(item)}' for key, item in value.items())}}}"
    if isinstance(value, np.ndarray) and value.ndim > 1:
        return format_label(value)
    if is_sequence(value):
        return f"({', '.join(map(_format_element, value))})"
    return f"'{value}'" if isinstance(value, str) else str(value)


def format_label(value: Any) -> str:
    """The text of `value`, which is empty if it is missing. The library matches `7`, `7.0` and the like itself."""
    value = unwrap_scalar(value)
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if is_missing(value):
        return ""
    if isinstance(value, bytes):
        return _native.format_binary_label(value)
    if isinstance(value, np.float16):
        return str(np.float32(value))
    if isinstance(value, np.datetime64):
        return format_timestamps(np.array([value]))[0]
    if isinstance(value, datetime.datetime):
        naive = value if value.tzinfo is None else value.astimezone(datetime.UTC).replace(tzinfo=None)
        return _shorten_timestamp(naive.isoformat())
    if is_sequence(value) or isinstance(value, Mapping):
        return _format_element(value)
    if isinstance(value, np.ndarray) and value.ndim > 1:
        # numpy abbreviates a large array, which would give different arrays one text.
        return f"array of shape {value.shape}, digest {hashlib.blake2b(value.tobytes(), digest_size=8).hexdigest()}"
    return str(value)
