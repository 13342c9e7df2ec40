"""The commands' results. Each attribute is a key of the command's JSON document.

A figure that does not apply is None, with a `reason` or `reasons` beside it.
"""

# `import Name as Name` marks a name as public for type checkers.
# ruff: noqa: PLC0414

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, TypeAlias

from ._fit_results import AllowanceTerms as AllowanceTerms
from ._fit_results import BasisColumn as BasisColumn
from ._fit_results import BasisEstimate as BasisEstimate
from ._fit_results import Estimate as Estimate
from ._fit_results import Fit as Fit
from ._fit_results import FitCheck as FitCheck
from ._fit_results import FittedDetails as FittedDetails
from ._fit_results import RankedPolicy as RankedPolicy
from ._fit_results import Uncovered as Uncovered
from ._result import FloatArray, IntegerArray, Record, Result

if TYPE_CHECKING:
    import pandas

Family: TypeAlias = Literal["moment", "sound", "published", "eq40"]
Iterate: TypeAlias = Literal["average", "last"]
Sampling: TypeAlias = Literal["iid", "trajectory"]
Selection: TypeAlias = Literal["auto", "rmspbe-auc", "rmspbe-final", "value-error-auc", "value-error-final"]
Simd: TypeAlias = Literal["avx512", "avx2", "portable"]


class Decay(Record):
    """Step sizes that shrink as (1 + t/delay)^-power."""

    delay: float
    power: float


class EstimatedRatios(Record):
    """The fixed point that learners reach with the problem's `estimated_rho`, and its errors."""

    epsilon: float
    mean_error: float
    theta: FloatArray | None
    fixed_point_value: FloatArray | None
    residual: float | None
    rmspbe: float | None
    value_error: float | None


class Description(Result):
    """A problem's exact model. The fixed point solves `a @ theta_star = b`, and `c` is the features' second moment."""

    name: str
    states: int
    features: int
    gamma: float
    start_value: float
    rank: int
    nu: float
    tau_c: float
    rho_max: float
    approximation_error: float
    fixed_point_error: float | None
    xi: FloatArray
    a: FloatArray
    b: FloatArray
    c: FloatArray
    theta_star: FloatArray | None
    value: FloatArray
    fixed_point_value: FloatArray | None
    estimated_ratios: EstimatedRatios | None
    reasons: list[str]


class MeasureValues(Record):
    """A number for each measure of error."""

    gap: float | None
    residual: float | None
    rmspbe: float | None
    value_error: float | None


class MeasureFlags(Record):
    """A flag for each measure of error."""

    gap: bool | None
    residual: bool | None
    rmspbe: bool | None
    value_error: bool | None


class MeasureReasons(Record):
    """Why each measure of error has no bound."""

    gap: str | None
    residual: str | None
    rmspbe: str | None
    value_error: str | None


class Plan(MeasureValues):
    """One family's number of samples, step sizes and radii, with its bound on each measure."""

    steps: float | None
    alpha_theta: float | None
    alpha_y: float | None
    radius_theta: float | None
    radius_y: float | None
    predicted_rms: MeasureValues | None
    runs: int | None
    confidence: float | None
    informative: MeasureFlags
    reason: str | None
    reasons: MeasureReasons


class Target(Record):
    """The error that was asked for."""

    measure: str
    error: float


class Bounds(Result):
    """A plan for each family of bounds, and the `recommended` family."""

    problem: str | None
    algorithm: str
    delta: float
    sampling: Sampling
    iterate: Iterate
    lambda_: float
    decay: Decay | None
    measure: str
    target: Target | None
    recommended: str | None
    crossover_delta: float | None
    assumes: list[str]
    simulated: Plan
    moment: Plan
    sound: Plan
    published: Plan


class Observed(Record):
    """One measure over a check's runs, beside its bound. `quantile` is at 1 − delta."""

    bound: float | None
    reason: str | None
    informative: bool | None
    start: float
    min: float | None
    mean: float | None
    quantile: float | None
    max: float | None
    rms: float | None
    predicted_rms: float | None


class ObservedMeasures(Record):
    """Each measure of a check. A `moment` check has no gap."""

    gap: Observed | None
    residual: Observed
    rmspbe: Observed
    value_error: Observed


class Check(Record):
    """The runs of one algorithm under one family of bounds, on one problem."""

    problem: str
    algorithm: str
    bound: Family
    sampling: Sampling
    iterate: Iterate
    steps: int
    runs: int
    delta: float
    alpha_theta: float
    alpha_y: float
    radius_theta: float | None
    radius_y: float | None
    violations: int
    verdict: Literal["confirmed", "refuted", "inconclusive"]
    informative: bool
    measures: ObservedMeasures


class SkippedCheck(Record):
    """A combination that has no bound."""

    problem: str
    algorithm: str
    bound: Family
    reason: str


class Verification(Result):
    """Every check, and whether all are `confirmed`."""

    confirmed: bool
    checks: list[Check]
    skipped: list[SkippedCheck]


class Curve(Record):
    """A mean learning curve, with an entry for each of the comparison's `points`. `auc` is the mean of those."""

    mean: FloatArray
    stderr: FloatArray
    auc: float | None
    auc_stderr: float | None
    final: float | None
    final_stderr: float | None
    reason: str | None


class SettingResult(Record):
    """One setting over its runs. `diverged` counts runs, and LSTD has no step sizes."""

    algorithm: str
    alpha: float | None
    eta: float | None
    lambda_: float
    diverged: int
    rmspbe: Curve
    value_error: Curve


class BestSetting(Record):
    """An algorithm's best setting, measured again on `fresh` runs. `on_edge` lists axes that should be extended."""

    algorithm: str
    fresh: SettingResult | None
    reason: str | None
    on_edge: list[str]
    uses_eta: bool


class Comparison(Result):
    """Every setting's curves in `results`, and each algorithm's `best` setting."""

    problem: str
    runs: int
    sampling: Sampling
    decay: Decay | None
    select: Selection
    has_other_fixed_points: bool
    points: IntegerArray
    results: list[SettingResult]
    best: list[BestSetting]
    skipped: list[str]

    def areas_to_pandas(self) -> pandas.DataFrame:
        """The table of `--areas`: a row for each setting, and then one for each best setting on its fresh runs.

        Example:
            >>> comparison = gtd.compare("boyan", algorithm="td", alpha=[0.001, 0.1], steps=1000, runs=10)
            >>> comparison.areas_to_pandas()[["alpha", "runs", "best"]].values.tolist()
            [[0.001, 'grid', False], [0.1, 'grid', True], [0.1, 'fresh', True]]
        """
        return self._read_csv_form("areas")
