"""The calls that take a problem: a built-in name such as "baird", the path of a problem file, or a `Problem`.

Their keywords are the command's flags, with underscores. One that is None keeps the library's default, which
`gtd help COMMAND` prints, and an invalid value raises `ValueError`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

from . import _native
from ._keywords import PathLike, convert_keywords
from ._problem import Problem, load_model
from ._result import check_outputs
from .results import Bounds, Comparison, Description, Family, Iterate, Sampling, Selection, Simd, Verification

Grid: TypeAlias = ArrayLike | str


def _list_state_columns(document: dict[str, Any]) -> dict[str, Any]:
    return {"state": range(len(document["xi"])), "xi": document["xi"], "value": document["value"]}


def _list_family_rows(document: dict[str, Any]) -> list[dict[str, Any]]:
    families = ((name, document.get(name)) for name in ("simulated", "moment", "sound", "published"))
    return [
        {"family": name} | {key: value for key, value in family.items() if not isinstance(value, dict | list)}
        for name, family in families
        if family
    ]


def describe(problem: Problem | PathLike) -> Description:
    """A problem's exact model: `xi`, `a`, `b`, `c`, `theta_star`, `value`, `start_value` and the errors.

    Example:
        >>> model = gtd.describe("boyan")
        >>> round(model.start_value, 6), model.a.shape
        (-24.0, (4, 4))
    """
    return Description(_native.describe(load_model(problem)), _list_state_columns)


def bound(
    problem: Problem | PathLike | None = None,
    *,
    steps: float | None = None,
    target_rmspbe: float | None = None,
    target_residual: float | None = None,
    target_value_error: float | None = None,
    algorithm: str | None = None,
    delta: float | None = None,
    sampling: Sampling | None = None,
    iterate: Iterate | None = None,
    alpha: float | None = None,
    eta: float | None = None,
    lambda_: float | None = None,
    decay: tuple[float, float] | None = None,
    radius: float | None = None,
    radius_y: float | None = None,
    budget: float | None = None,
    seed: int | None = None,
    features: int | None = None,
    feature_max: float | None = None,
    reward_max: float | None = None,
    rho_max: float | None = None,
    gamma: float | None = None,
    rho_error: float | None = None,
    nu: float | None = None,
    threads: int | None = None,
) -> Bounds:
    """The step sizes and guarantees for a number of samples, or the fewest samples for a target error.

    The result has a plan for each family of bounds: `simulated`, `moment`, `sound` and `published`.

    Args:
        problem: A `Problem`, a built-in name or a path. Without one, give `features`, `feature_max`, `reward_max`,
            `rho_max`, `gamma` and `radius`.
        steps: The number of samples. Give at most one of this and the three targets.
        target_rmspbe: Asks for the fewest samples that guarantee this rmspbe.
        target_residual: The same for the residual.
        target_value_error: The same for the value error.
        algorithm: A rule, such as "gtd2" or "tdrc:kappa=0.7".
        delta: The probability with which a bound may fail.
        sampling: "iid" for independent samples, or "trajectory".
        iterate: Whether the "average" of the iterates or the "last" one is bounded.
        alpha: Fixes the step size of theta, which is otherwise searched for.
        eta: The step size of y, over alpha.
        lambda_: The trace decay.
        decay: (delay, power), for step sizes that shrink as (1 + t/delay)^-power.
        radius: The radius of theta's ball, and of y's unless `radius_y` is given. Without a problem, the ball must
            hold a fixed point.
        radius_y: The radius of y's ball.
        budget: The most updates that the simulated plan may take. With 0, only the proven families answer.
        seed: The seed of the simulated runs.
        features: The number of features.
        feature_max: The largest magnitude of a feature.
        reward_max: The largest magnitude of a reward.
        rho_max: The largest importance ratio.
        gamma: The discount.
        rho_error: The largest error of the importance ratios that the learner gets.
        nu: The least non-zero eigenvalue of the features' second moment. Without a problem, the rmspbe needs it.
        threads: The number of worker threads; one for each core by default.

    Example:
        >>> bounds = gtd.bound("random-walk", target_rmspbe=0.01)
        >>> bounds.recommended, bounds.simulated.rmspbe <= 0.01
        ('simulated', True)
    """
    options = {
        "steps": steps,
        "target_rmspbe": target_rmspbe,
        "target_residual": target_residual,
        "target_value_error": target_value_error,
        "algorithm": algorithm,
        "delta": delta,
        "sampling": sampling,
        "iterate": iterate,
        "alpha": alpha,
        "eta": eta,
        "lambda_": lambda_,
        "decay": decay,
        "radius": radius,
        "radius_y": radius_y,
        "budget": budget,
        "seed": seed,
        "features": features,
        "feature_max": feature_max,
        "reward_max": reward_max,
        "rho_max": rho_max,
        "gamma": gamma,
        "rho_error": rho_error,
        "nu": nu,
    }
    model = None if problem is None else load_model(problem)
    return Bounds(_native.bound(model, convert_keywords(options), threads), _list_family_rows)


def verify(
    *problems: Problem | PathLike,
    algorithm: str | Sequence[str] | None = None,
    bound: Family | Sequence[Family] | None = None,
    steps: float | None = None,
    runs: float | None = None,
    delta: float | None = None,
    sampling: Sampling | None = None,
    iterate: Iterate | None = None,
    alpha: float | None = None,
    eta: float | None = None,
    seed: int | None = None,
    simd: Simd | None = None,
    csv: PathLike | None = None,
    report: PathLike | None = None,
    plot: PathLike | None = None,
    threads: int | None = None,
) -> Verification:
    """Checks by Monte Carlo that the errors stay below their bounds. Each of the result's `checks` has a `verdict`.

    Args:
        problems: Each is a `Problem`, a built-in name or a path. With none, the standard suite is checked.
        algorithm: One rule or several.
        bound: One family of bounds or several.
        steps: The number of samples in each run.
        runs: The number of runs of each check.
        delta: The probability with which a bound may fail.
        sampling: As in `bound`, for the `moment` family.
        iterate: Likewise.
        alpha: Likewise.
        eta: Likewise.
        seed: On one kind of CPU and one SIMD path, it fixes the result.
        simd: The SIMD path; by default the fastest that the CPU has.
        csv: Where to write the table of `to_pandas()`.
        report: Where to write the report, as HTML.
        plot: Where to write the report's first plot, as SVG.
        threads: The number of worker threads; one for each core by default.

    Example:
        >>> verification = gtd.verify("random-walk", algorithm="gtd2", bound="sound", steps=1e4)
        >>> [check.verdict for check in verification.checks]
        ['confirmed']
    """
    options = {
        "algorithm": algorithm,
        "bound": bound,
        "steps": steps,
        "runs": runs,
        "delta": delta,
        "sampling": sampling,
        "iterate": iterate,
        "alpha": alpha,
        "eta": eta,
        "seed": seed,
        "simd": simd,
    }
    check_outputs(problems, csv=csv, report=report, plot=plot)
    models = [load_model(problem) for problem in problems]
    native_report = _native.verify(models, convert_keywords(options, ("algorithm", "bound")), threads)
    return Verification(native_report)._write_files(csv=csv, html=report, svg=plot)


def compare(
    problem: Problem | PathLike,
    *,
    algorithm: str | Sequence[str] | None = None,
    alpha: Grid | None = None,
    eta: Grid | None = None,
    lambda_: Grid | None = None,
    kappa: float | None = None,
    decay: tuple[float, float] | None = None,
    steps: float | None = None,
    runs: float | None = None,
    every: float | None = None,
    sampling: Sampling | None = None,
    radius: float | None = None,
    radius_y: float | None = None,
    average: bool | None = None,
    select: Selection | None = None,
    seed: int | None = None,
    simd: Simd | None = None,
    csv: PathLike | None = None,
    areas: PathLike | None = None,
    report: PathLike | None = None,
    plot: PathLike | None = None,
    threads: int | None = None,
) -> Comparison:
    """Learning curves for every combination of `algorithm`, `alpha`, `eta` and `lambda_`.

    A grid is a number, a list, or text such as "2^-10..2^0". The result has each algorithm's `best` setting, and every
    curve in `results`.

    Args:
        problem: A `Problem`, a built-in name or a path.
        algorithm: One rule or several, such as ["gtd2", "tdrc:kappa=0.7", "lstd"].
        alpha: The grid of theta's step sizes.
        eta: The grid of y's step sizes, over alpha.
        lambda_: The grid of trace decays.
        kappa: The regularisation of a "tdrc" that is named without its own.
        decay: (delay, power), for step sizes that shrink as (1 + t/delay)^-power.
        steps: The number of updates in each run.
        runs: The number of runs of each setting.
        every: The number of updates between measurements.
        sampling: "trajectory", or "iid" for independent samples.
        radius: The radius of the ball onto which theta is projected, and y too unless `radius_y` is given.
        radius_y: The radius of y's ball.
        average: Whether to measure the mean of the iterates, and not the last.
        select: What ranks the settings.
        seed: On one kind of CPU and one SIMD path, it fixes the result.
        simd: The SIMD path; by default the fastest that the CPU has.
        csv: Where to write the table of `to_pandas()`, with a row for each point of a curve.
        areas: Where to write the table of `areas_to_pandas()`, with a row for each setting.
        report: Where to write the report, as HTML.
        plot: Where to write the report's first plot, as SVG.
        threads: The number of worker threads; one for each core by default.

    Example:
        >>> comparison = gtd.compare("baird", algorithm=["td", "tdrc"], alpha=0.02, steps=5000, runs=10)
        >>> [(result.algorithm, result.diverged) for result in comparison.results]
        [('td', 10), ('tdrc', 0)]
    """
    options = {
        "algorithm": algorithm,
        "alpha": alpha,
        "eta": eta,
        "lambda_": lambda_,
        "kappa": kappa,
        "decay": decay,
        "steps": steps,
        "runs": runs,
        "every": every,
        "sampling": sampling,
        "radius": radius,
        "radius_y": radius_y,
        "average": average,
        "select": select,
        "seed": seed,
        "simd": simd,
    }
    check_outputs([problem], csv=csv, areas=areas, report=report, plot=plot)
    native_report = _native.compare(load_model(problem), convert_keywords(options, ("algorithm",)), threads)
    return Comparison(native_report)._write_files(csv=csv, areas=areas, html=report, svg=plot)
