"""Logs and target policies in the forms that the native `fit` takes."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from ._keywords import PathLike
from ._policies import list_entries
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


def convert_policies(policies: Any) -> list[dict[str, Any]]:
    """Each of one policy or a list of them, any of which may be a pair of a name and a policy."""
    candidates: list[dict[str, Any]] = []
    for index, item in enumerate(policies if isinstance(policies, list) else [] if policies is None else [policies]):
        name, policy = item if isinstance(item, tuple) and len(item) == 2 else (f"policy {index}", item)
        if isinstance(policy, str | os.PathLike):
            candidates.append({"file": os.fspath(policy)})
        else:
            candidates.append({"entries": (str(name), list_entries(policy))})
    return candidates
