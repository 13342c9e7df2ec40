"""A policy's value from a log."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from numpy.typing import ArrayLike

from . import _native
from ._fit_results import Fit
from ._keywords import PathLike, convert_keywords
from ._logs import convert_log, convert_policies
from ._result import check_outputs


def _list_names(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _list_policy_rows(document: dict[str, Any]) -> list[dict[str, Any]]:
    def make_row(name: str, estimate: dict[str, Any]) -> dict[str, Any]:
        low, high = estimate["interval"] or (None, None)
        keys = ("standard_error", "tail_share", "estimator", "conclusion", "conclusion_against_best", "reason")
        row = {"policy": name, "value": estimate["value"], "low": low, "high": high}
        return row | {key: estimate[key] for key in keys if key in estimate}

    rows = [make_row(policy["name"], policy) for policy in document.get("policies", [])]
    behaviour = make_row("behaviour", document["behaviour"] | {"estimator": document["behaviour_estimator"]})
    return [*(rows or [make_row("target", document)]), behaviour]


def fit(
    log: Any,
    *,
    gamma: float,
    columns: Mapping[str, str] | None = None,
    on_policy: bool = False,
    markov: bool = False,
    continuing: bool = False,
    target_policy: Any = None,
    target_column: str | Sequence[str] = (),
    target_action_column: str | Sequence[str] = (),
    horizon: int | None = None,
    value_range: tuple[float, float] | None = None,
    basis: str | None = None,
    episode_end: Literal["terminated", "truncated"] | None = None,
    estimator: Literal["auto", "doubly-robust", "fixed-point"] | None = None,
    confidence: float | None = None,
    online: str | None = None,
    alpha: float | None = None,
    eta: float | None = None,
    lambda_: float | None = None,
    initial_theta: ArrayLike | None = None,
    out: PathLike | None = None,
    report: PathLike | None = None,
    threads: int | None = None,
) -> Fit:
    """Estimates a target policy's expected discounted return from a log of another policy's transitions.

    The result's `value` and `interval` are None, with a `reason`, where the log cannot support them.

    Args:
        log: A pandas, polars or pyarrow table, a dict of arrays, or a path, with a row for each transition. It has
            `reward`; `state` and `next_state`, or `phi_*` and `next_phi_*` (or 2-D arrays `phi` and `next_phi`);
            `terminated` and `truncated`; `rho`, or `behaviour_prob` and `target_prob`; and optionally `episode`,
            `step`, `cluster` and `action`.
        gamma: The discount.
        columns: The log's own name for each standard name, as in {"reward": "click", "phi_*": "obs_*"}.
            An empty name leaves a column unread, as in {"user_id": ""}.
        on_policy: Whether the log comes from the target policy itself.
        markov: States that the state columns hold the whole state, which allows estimates over long horizons.
        continuing: States that the rows are one trajectory that never ends.
        target_policy: A function or a table. A function gets a 2-D array with a row of `phi` for each state, and
            returns each row's action, its probability of each action from 0, or its continuous action. A table has
            probabilities over `state` and `action`: a path, a data frame, a 2-D array, or {state: {action:
            probability}}. A list of policies, or of (name, policy) pairs, is ranked in `policies`.
        target_column: The columns that hold candidates' probabilities of the logged actions.
        target_action_column: The columns that hold deterministic candidates' actions.
        horizon: Asks for the return of this many first steps.
        value_range: The least and the largest value that any state can have.
        basis: "linear", "polynomial:K" or "fourier:K", to build features from the numeric columns.
        episode_end: How an episode ends when its last row has no flag.
        estimator: "fixed-point" gives the features' approximation in place of the policy's value.
        confidence: The intervals' level; 0.95 by default.
        online: A rule, such as "gtd2", whose prediction after one pass replaces the estimate. It needs the step size
            `alpha`, and takes `eta` (y's step size over alpha), `lambda_` and `initial_theta`.
        out: Where to write the weights, or each label's value, as CSV.
        report: Where to write the report, as HTML.
        threads: The number of worker threads; one for each core by default.

    Raises:
        ValueError: The log or a keyword is invalid.

    Example:
        >>> log = {"reward": [1, 0] * 500, "behaviour_prob": [0.5] * 1000, "target_prob": [0.8, 0.2] * 500}
        >>> result = gtd.fit(log, gamma=0)
        >>> round(result.value, 3), result.interval.round(2), result.conclusion
        (0.8, array([0.78, 0.82]), 'better')
    """
    candidates, functions = convert_policies(target_policy)
    check_outputs([log, *(candidate.get("file") for candidate in candidates)], out=out, report=report)
    candidates += [{"column": name} for name in _list_names(target_column)]
    candidates += [{"action_column": name} for name in _list_names(target_action_column)]
    keywords = {
        "gamma": gamma,
        "columns": list((columns or {}).items()),
        "on_policy": on_policy,
        "markov": markov,
        "continuing": continuing,
        "candidates": candidates,
        "horizon": horizon,
        "value_range": value_range,
        "basis": basis,
        "episode_end": episode_end,
        "estimator": estimator,
        "confidence": confidence,
        "online": online,
        "alpha": alpha,
        "eta": eta,
        "lambda": lambda_,
        "initial_theta": initial_theta,
    }
    native_report = _native.fit(convert_log(log), convert_keywords(keywords), functions, threads)
    return Fit(native_report, _list_policy_rows)._write_files(csv=out, html=report)
