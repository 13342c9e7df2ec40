"""The fitted estimator in plain numpy, with one additive allowance: the baseline for speed and for width."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from environments import Array, Gaussian, Log, Study
from scipy import linalg

MAX_FEATURES, ROWS_PER_FEATURE, CENTRE_POOL_SIZE = 640, 32, 3000
RIDGE, INSTRUMENT_RIDGE, CONSTANT_SCALE = 0.1, 0.01, 100.0
MAX_IMBALANCE, MAX_HISTORY_SHARE, GAP_STANDARD_ERRORS, GAP_SPREADS, HALF_SAMPLE_FACTOR = 0.1, 0.025, 3.0, 2.0, 3.0


@dataclass
class Equations:
    phi: Array
    next_phi: Array  # under the target policy, and 0 after a termination
    start_phi: Array  # a row for each episode
    rho: Array
    trace_decay: Array  # of the trace that enters each row, without gamma
    agreement: Array  # of each logged action with the target, from 0 to 1
    rank: Array  # of each feature in the nested bases, from 0 to 1; a constant has 0


@dataclass
class Solution:
    effects: Array  # one for each episode; they sum to the estimate
    imbalance: float
    norm: float


def compute_distances(x: Array, centres: Array) -> Array:
    return np.asarray(np.sqrt(np.maximum((x * x).sum(1)[:, None] - 2 * x @ centres.T + (centres * centres).sum(1), 0)))


def build_basis(points: Array, count: int, rng: np.random.Generator) -> Callable[[Array], Array]:
    """A function from points to a constant, their whitened coordinates and nested Nystrom features."""
    mean, scale = points.mean(0), points.std(0)
    values, vectors = np.linalg.eigh(np.atleast_2d(np.corrcoef(points.T)))

    def whiten(x: Array) -> Array:
        return np.asarray((x - mean) / scale @ (vectors / np.sqrt((values + 1e-6) * len(values))))

    pool = whiten(points[rng.integers(len(points), size=CENTRE_POOL_SIZE)])
    chosen, nearest = [pool[0]], ((pool - pool[0]) ** 2).sum(1)
    while len(chosen) < count - 1 - len(values) and nearest.sum() > 0:
        chosen.append(pool[np.searchsorted(nearest.cumsum(), rng.random() * nearest.sum())])
        nearest = np.minimum(nearest, ((pool - chosen[-1]) ** 2).sum(1))
    centres = np.array(chosen)

    def compute_kernel(x: Array) -> Array:
        distances = np.sqrt(3) * compute_distances(x, centres)
        return np.asarray((1 + distances) * np.exp(-distances))

    transform = np.linalg.inv(np.linalg.cholesky(compute_kernel(centres) + 1e-9 * np.eye(len(centres)))).T
    return lambda x: np.c_[np.full(len(x), CONSTANT_SCALE), whiten(x), compute_kernel(whiten(x)) @ transform]


def count_features(log: Log) -> int:
    return min(MAX_FEATURES, len(log["reward"]) // ROWS_PER_FEATURE)


def build_state_equations(log: Log, rho: Array, rng: np.random.Generator) -> Equations:
    basis = build_basis(log["observation"], count_features(log) // 2, rng)
    phi, agreement = basis(log["observation"]), np.minimum(rho, 1)
    return Equations(
        phi,
        basis(log["next_observation"]) * ~log["terminated"][:, None],
        phi[log["step"] == 0],
        rho,
        np.roll(agreement, 1),
        agreement,
        np.arange(phi.shape[1]) / phi.shape[1],
    )


def build_discrete_equations(log: Log, target: Array, next_target: Array, rng: np.random.Generator) -> Equations:
    """`target` and `next_target` hold the target's probability of every action."""
    row_count, action_count = target.shape
    basis = build_basis(log["observation"], count_features(log) // action_count, rng)
    phi, is_start = basis(log["observation"]), log["step"] == 0
    agreement = target[np.arange(row_count), log["action"]] / target.max(1)

    def compute_blocks(weights: Array, features: Array) -> Array:
        return (weights[:, :, None] * features[:, None]).reshape(len(features), -1)

    return Equations(
        compute_blocks(np.eye(action_count)[log["action"]], phi),
        compute_blocks(next_target * ~log["terminated"][:, None], basis(log["next_observation"])),
        compute_blocks(target[is_start], phi[is_start]),
        np.ones(row_count),
        agreement,
        agreement,
        np.tile(np.arange(phi.shape[1]) / phi.shape[1], action_count),
    )


def build_continuous_equations(
    log: Log, target_action: Array, next_target_action: Array, rng: np.random.Generator
) -> Equations:
    points = np.c_[log["observation"], log["action"]]
    basis, offset = build_basis(points, count_features(log), rng), log["action"] - target_action
    phi, agreement = basis(points), np.exp(-(offset**2) / np.mean(offset**2))
    return Equations(
        phi,
        basis(np.c_[log["next_observation"], next_target_action]) * ~log["terminated"][:, None],
        basis(np.c_[log["observation"], target_action][log["step"] == 0]),
        np.ones(len(phi)),
        agreement,
        agreement,
        np.arange(phi.shape[1]) / phi.shape[1],
    )


@numba.njit(fastmath=True)
def compute_traces(phi: Array, decay: Array) -> Array:
    traces = phi.copy()
    for t in range(1, len(phi)):
        for j in range(phi.shape[1]):
            traces[t, j] += decay[t] * traces[t - 1, j]
    return traces


def solve_nested(
    log: Log,
    equations: Equations,
    instruments: Array,
    gamma: float,
    ridge: float,
    rows: slice | Array = slice(None),
    shares: tuple[float, ...] = (0.25, 0.5, 1),
) -> list[Solution]:
    """A solution on each leading share of the features, from the given rows."""
    phi, instruments, reward = equations.phi[rows], instruments[rows], log["reward"][rows]
    episodes, episode = np.unique(log["episode"][rows], return_inverse=True)
    differences, start_phi = phi - gamma * equations.next_phi[rows], equations.start_phi[episodes]
    a, b, gram, start = (
        instruments.T @ differences,
        instruments.T @ reward,
        (phi.T * equations.rho[rows]) @ phi,
        start_phi.mean(0),
    )
    solutions = []
    for share in shares:
        index = np.flatnonzero(equations.rank < share)
        block, identity = np.ix_(index, index), np.eye(len(index))
        projected = linalg.cho_solve(linalg.cho_factor(gram[block] + INSTRUMENT_RIDGE * identity), a[block])
        factor = linalg.cho_factor(a[block].T @ projected + ridge * identity)
        theta, beta = np.zeros(len(b)), np.zeros(len(b))
        theta[index] = linalg.cho_solve(factor, projected.T @ b[index])
        beta[index] = projected @ linalg.cho_solve(factor, start[index])
        effects = np.bincount(episode, (instruments @ beta) * (reward - differences @ theta)) + start_phi @ theta / len(
            start_phi
        )
        solutions.append(
            Solution(
                effects, float(np.linalg.norm(start - a.T @ beta)), float(np.linalg.norm(theta[equations.rank > 0]))
            )
        )
    return solutions


def compute_history_share(log: Log, equations: Equations) -> float:
    """The largest share of an outcome's variance that earlier rows explain beyond the present one."""
    outcomes, is_start = np.c_[log["next_observation"] - log["observation"], log["reward"]], log["step"] == 0
    outcomes = outcomes[:, outcomes.std(0) > 0]
    outcomes = (outcomes - outcomes.mean(0)) / outcomes.std(0)
    previous = np.roll(np.c_[equations.agreement - equations.agreement.mean(), outcomes], 1, 0) * ~is_start[:, None]
    present = np.c_[equations.phi, is_start, (equations.rho - 1)[:, None] * equations.phi[:, :40]]
    regressors = np.c_[present, previous, compute_traces(previous, 0.8 * ~is_start)]
    gram, products = regressors.T @ regressors + 1e-6 * np.eye(regressors.shape[1]), regressors.T @ outcomes
    explained = [
        (products[:k] * np.linalg.solve(gram[:k, :k], products[:k])).sum(0) for k in (present.shape[1], len(gram))
    ]
    return float((explained[1] - explained[0]).max() / len(outcomes))


def compute_standard_error(effects: Array) -> float:
    return float(effects.std(ddof=1) * np.sqrt(len(effects)))


def compute_facts(log: Log, equations: Equations, gamma: float) -> dict[str, Any]:
    ridge = RIDGE * (1 - gamma if gamma < 1 else len(equations.start_phi) / len(equations.phi))
    traces = compute_traces(equations.phi, gamma * equations.trace_decay * (log["step"] > 0)) * equations.rho[:, None]
    one_step = solve_nested(log, equations, equations.phi * equations.rho[:, None], gamma, ridge)
    traced = solve_nested(log, equations, traces, gamma, ridge)
    halves = [
        solve_nested(log, equations, traces, gamma, ridge, log["episode"] % 2 == parity, (1,))[0] for parity in (0, 1)
    ]
    estimates = {
        name: [solution.effects.sum() for solution in solutions]
        for name, solutions in {"one_step": one_step, "traced": traced, "halves": halves}.items()
    }
    return estimates | {
        "imbalance": traced[2].imbalance,
        "norm": traced[2].norm,
        "history_share": compute_history_share(log, equations),
        "standard_error": compute_standard_error(traced[2].effects),
        "gap_standard_error": compute_standard_error(traced[2].effects - one_step[2].effects),
    }


def decide(facts: dict[str, Any]) -> tuple[float, float, float] | str:
    """(value, low, high), or the name of the check that fails."""
    value = facts["traced"][2]
    gap = abs(value - facts["one_step"][2])
    if facts["imbalance"] > MAX_IMBALANCE:
        return "imbalance"
    if facts["history_share"] > MAX_HISTORY_SHARE:
        return "history"
    if gap > GAP_STANDARD_ERRORS * facts["gap_standard_error"] + GAP_SPREADS * max(
        np.ptp(facts["traced"]), np.ptp(facts["one_step"])
    ):
        return "trace gap"
    sensitivity = max(gap, abs(value - facts["traced"][1]), HALF_SAMPLE_FACTOR * abs(value - np.mean(facts["halves"])))
    margin = 1.96 * facts["standard_error"] + facts["imbalance"] * facts["norm"] + sensitivity
    return value, value - margin, value + margin


def estimate_fitted(
    study: Study, log: Log, uses_ratios: bool = True, seed: int = 0
) -> tuple[float, float, float] | str:
    rng, target = np.random.default_rng(seed), study.target
    if study.horizon:  # The studies' time limit equals their horizon.
        log = log | {
            "observation": np.c_[log["observation"], log["step"]],
            "next_observation": np.c_[log["next_observation"], log["step"] + 1],
            "terminated": log["terminated"] | (log["step"] == study.horizon - 1),
        }
    if isinstance(target, Gaussian):
        equations = build_continuous_equations(log, target.choose(log["state"]), target.choose(log["next_state"]), rng)
    elif uses_ratios:
        equations = build_state_equations(
            log, target.compute_density(log["state"], log["action"]) / log["behaviour_prob"], rng
        )
    else:
        equations = build_discrete_equations(
            log, target.compute_probabilities(log["state"]), target.compute_probabilities(log["next_state"]), rng
        )
    return decide(compute_facts(log, equations, study.gamma))
