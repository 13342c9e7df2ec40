"""Keyword arguments in the form that the libraries deserialise."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

PathLike: TypeAlias = str | os.PathLike[str]


def to_plain(value: Any) -> Any:
    """`value` with lists and Python numbers in place of arrays, series and numpy's scalars."""
    if hasattr(value, "__array__"):
        return np.asarray(value).tolist()
    if isinstance(value, list | tuple | range):
        return [to_plain(item) for item in value]
    return value


def convert_keywords(keywords: Mapping[str, Any], list_names: tuple[str, ...] = ()) -> dict[str, Any]:
    """Drops each None, and reads `lambda_` as `lambda`. A keyword in `list_names` may be one item or "a,b"."""
    converted = {name.removesuffix("_"): to_plain(value) for name, value in keywords.items() if value is not None}
    for name in converted.keys() & list_names:
        value = converted[name]
        converted[name] = value.split(",") if isinstance(value, str) else value if isinstance(value, list) else [value]
    return converted
