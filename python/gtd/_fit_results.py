"""The result of `fit`. `gtd.results` has these classes too."""

from __future__ import annotations

from typing import Literal, TypeAlias

from ._result import FloatArray, Record, Result

Estimator: TypeAlias = Literal["doubly-robust", "tabular", "fitted", "fixed-point", "online"]
Conclusion: TypeAlias = Literal["better", "worse", "unknown"]


class Estimate(Record):
    """A value and its interval. `reason` says why either is missing, and `reason_code` names that reason."""

    value: float | None
    interval: FloatArray | None
    standard_error: float | None
    tail_share: float | None
    reason: str | None
    reason_code: str | None


class FitCheck(Record):
    """A statistic beside its threshold. `policy` and `estimator` are None for a check that holds for all."""

    code: str
    statistic: float
    threshold: float
    passed: bool
    policy: str | None
    estimator: Estimator | None
    reason: str | None


class BasisEstimate(Record):
    """A fitted value on some of its features, with eligibility traces and without."""

    features: int
    value: float
    one_step_value: float


class AllowanceTerms(Record):
    """The terms of a fitted estimate's allowance, which is their sum. A pair is below the value and above it."""

    trace_gap: float
    imbalance: float
    basis_size: FloatArray
    half_logs: FloatArray
    local_residual: FloatArray


class FittedDetails(Record):
    """The parts of a fitted estimate. Each pair of margins is below the value and above it."""

    bases: list[BasisEstimate]
    sampling_margins: FloatArray
    allowances: FloatArray
    allowance_terms: AllowanceTerms


class RankedPolicy(Estimate):
    """One of several candidates, beside the behaviour policy and the best candidate."""

    name: str
    estimator: Estimator
    fitted: FittedDetails | None
    difference: Estimate
    conclusion: Conclusion
    difference_from_best: Estimate
    conclusion_against_best: Conclusion


class Uncovered(Record):
    """States that the target policy reaches, but in which the log lacks its actions."""

    share: float
    value_range: FloatArray | list[None]
    states: list[str]


class BasisColumn(Record):
    """The range of a column that `basis` expands."""

    name: str
    low: float
    high: float


class Fit(Estimate, Result):
    """A target policy's value from a log. With several candidates, all but `policies` describes the first one given."""

    target_name: str
    estimator: Estimator
    fitted: FittedDetails | None
    behaviour: Estimate
    behaviour_estimator: Estimator
    difference: Estimate
    conclusion: Conclusion
    policies: list[RankedPolicy] | None
    fixed_point: Estimate
    behaviour_fixed_point: Estimate
    mean_return: float | None
    gamma: float
    horizon: int | None
    value_range: FloatArray | None
    value_of: str
    confidence: float
    units: Literal["episodes", "blocks", "rows", "clusters"]
    covers: str
    assumes: list[str]
    checks: list[FitCheck]
    is_labelled: bool
    features: list[str]
    theta: FloatArray | None
    basis_columns: list[BasisColumn] | None
    rows: int
    rows_dropped: int
    episodes: int
    truncated_episodes: int
    gaps: int
    is_order_checked: bool
    cut_step: int | None
    rho_max: float | None
    rho_mean: float | None
    effective_sample_size: float | None
    rank: int | None
    residual: float | None
    uncovered: Uncovered | None
    ignored_columns: list[str]
    warnings: list[str]
