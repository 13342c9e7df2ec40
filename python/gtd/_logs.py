"""Logs and target policies in the forms that the native `fit` takes."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ._keywords import PathLike
from ._policies import list_entries
from ._result import FloatArray
from ._tables import PolarsTable, Table, wrap_mapping, wrap_pandas


def convert_log(log: Any) -> Table | PathLike | Any:
    """A table, or else `log` itself if it is a path or holds Arrow data already."""
    if isinstance(log, Mapping):
        return wrap_mapping(log)
    if hasattr(log, "iloc") and log.ndim == 2:
        return wrap_pandas(log)
    if type(log).__module__.startswith("polars.") and hasattr(log, "to_series"):
        return PolarsTable(log)
    is_series = hasattr(log, "to_frame")
    if isinstance(log, str | os.PathLike) or (hasattr(log, "__arrow_c_stream__") and not is_series):
        return log
    raise ValueError(f"log must be a data frame, a dict of arrays or a path, got {type(log).__name__}")


def _wrap_function(name: str, function: Callable[[FloatArray], Any]) -> Callable[[FloatArray], FloatArray]:
    """`function`, with its output checked and flattened."""

    def evaluate(observations: FloatArray) -> FloatArray:
        output = np.asarray(function(observations))
        if output.dtype.kind not in "biuf" or output.ndim not in (1, 2) or len(output) != len(observations):
            raise ValueError(
                f"target_policy {name!r} must return a number or a row of numbers for each of the "
                f"{len(observations)} observations, got {output.dtype} of shape {output.shape}"
            )
        return output.astype(np.float64).ravel()

    return evaluate


def convert_policies(policies: Any) -> tuple[list[dict[str, Any]], list[Callable[[FloatArray], FloatArray]]]:
    """Each of one policy or a list of them, any of which may be a pair of a name and a policy, and their functions."""
    candidates: list[dict[str, Any]] = []
    functions = []
    for index, item in enumerate(policies if isinstance(policies, list) else [] if policies is None else [policies]):
        own_name = getattr(item, "__name__", "") if callable(item) else ""
        is_unique = own_name.isidentifier() and {"function": own_name} not in candidates
        default_name = own_name if is_unique else f"policy {index}"
        name, policy = item if isinstance(item, tuple) and len(item) == 2 else (default_name, item)
        if isinstance(policy, str | os.PathLike):
            candidates.append({"file": os.fspath(policy)})
        elif callable(policy):
            candidates.append({"function": str(name)})
            functions.append(_wrap_function(str(name), policy))
        else:
            candidates.append({"entries": (str(name), list_entries(policy))})
    return candidates, functions
