"""A log of a problem's behaviour policy."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._keywords import PathLike, convert_keywords
from ._problem import Problem, get_source

_DTYPES = dict.fromkeys(["episode", "state", "action", "next_state"], "int64") | {
    "terminated": "bool",
    "truncated": "bool",
}


def _convert_count(count: float | None) -> float | None:
    """A count may be written as 1e6."""
    return int(count) if isinstance(count, float) and count.is_integer() else count


def sample(
    problem: Problem | PathLike,
    *,
    episodes: float | None = None,
    steps: float | None = None,
    time_limit: float | None = None,
    seed: int | None = None,
) -> dict[str, NDArray[Any]]:
    """A log of the behaviour policy, as a dict of arrays that `fit` takes. It has the rows of `gtd sample`.

    The keys are `episode`, `state`, `action`, `next_state`, `reward`, `terminated`, `truncated`, `behaviour_prob`,
    `target_prob` and `rho`, and the 2-D arrays `phi` and `next_phi` unless the features are tabular.

    Args:
        problem: A `Problem`, a built-in name or the path of a problem file.
        episodes: The number of whole episodes.
        steps: The number of rows. Given both, the log stops at whichever comes first.
        time_limit: The number of rows after which an episode is truncated.
        seed: It fixes the log.

    Raises:
        ValueError: The problem or a keyword is invalid.

    Example:
        >>> log = gtd.sample("boyan", episodes=100, seed=1)
        >>> int(log["terminated"].sum()), log["phi"].shape[1]
        (100, 4)
    """
    counts = {"episodes": episodes, "steps": steps, "time_limit": time_limit}
    keywords = convert_keywords({name: _convert_count(count) for name, count in counts.items()} | {"seed": seed})
    sampled = _native.sample(problem.to_dict() if isinstance(problem, Problem) else get_source(problem), keywords)
    for message in sampled.warnings:
        warnings.warn(message, stacklevel=2)
    log: dict[str, NDArray[Any]] = {}
    vectors: dict[str, list[NDArray[Any]]] = {"phi": [], "next_phi": []}
    for name, numbers in sampled.columns:
        vector_name = name.rpartition("_")[0]
        if vector_name in vectors:
            vectors[vector_name].append(numbers)
        else:
            log[name] = numbers.astype(_DTYPES.get(name, "float64"), copy=False)
    return log | {name: np.column_stack(columns) for name, columns in vectors.items() if columns}
