#!/usr/bin/env python3
"""Times the Python package beside numpy and Numba, in one run, and prints a Markdown table.

It needs `pip install ./python numba pandas polars pyarrow`. Every time is the best of five.
"""

import importlib.util
import pathlib
import timeit
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
import pandas
import polars
from numpy.typing import NDArray

import gtd

Array = NDArray[np.float64]
ALPHA, RADIUS, GAMMA = 1e-3, 1e6, 0.9


def measure_best_time(call: Callable[[], object], repetition_count: int = 1) -> float:
    return min(timeit.repeat(call, number=repetition_count, repeat=5)) / repetition_count


def print_row(name: str, peer: str, gtd_time: float, peer_time: float) -> None:
    print(f"| {name} | {gtd_time:.3g} | {peer} | {peer_time:.3g} | {peer_time / gtd_time:.2f} |", flush=True)


def load_fit_peer() -> Any:
    spec = importlib.util.spec_from_file_location("fit_peer", pathlib.Path(__file__).parent / "peers/fit.py")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def sample_log(row_count: int, feature_count: int) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    states, episode = rng.normal(size=(row_count + 1, feature_count)), np.arange(row_count) // 50
    states[:, 0] = 1
    log = {"episode": episode, "reward": states[1:, 1] + 1, "rho": rng.uniform(0.8, 1.2, row_count)}
    log["terminated"] = np.arange(row_count) % 50 == 49
    for prefix, matrix in (("phi", states[:-1]), ("next_phi", states[1:])):
        log |= {f"{prefix}_{index}": column.copy() for index, column in enumerate(matrix.T)}
    return log


def benchmark_fit() -> None:
    warnings.filterwarnings("ignore", "the features approximate")
    estimate_values = load_fit_peer().estimate_values
    for row_count, feature_count in ((5_000, 4), (1_000_000, 4), (1_000_000, 32)):
        log = sample_log(row_count, feature_count)
        for library in (pandas, polars):
            frame, name = library.DataFrame(log), f"`fit`, {library.__name__}, {row_count:,} × {feature_count}, seconds"
            value, error, _ = estimate_values(frame, GAMMA)["target"]
            assert abs(gtd.fit(frame, gamma=GAMMA).value - value) < 0.2 * error
            calls = (partial(gtd.fit, frame, gamma=GAMMA), partial(estimate_values, frame, GAMMA))
            print_row(name, "numpy", *map(measure_best_time, calls))


def run_gtd2(weights: Array, phi: Array, reward: Array, next_phi: Array, rho: Array) -> None:
    """Projected and averaged GTD2. The rows of `weights` are theta, y and their sums."""
    theta, y, theta_sum, y_sum = weights[0], weights[1], weights[2], weights[3]
    for t in range(len(reward)):
        error, u, theta_norm, y_norm = reward[t], 0.0, 0.0, 0.0
        for j in range(len(theta)):
            error += theta[j] * (GAMMA * next_phi[t, j] - phi[t, j])
            u += y[j] * phi[t, j]
        for j in range(len(theta)):
            theta_sum[j] += theta[j]
            y_sum[j] += y[j]
            theta[j] += ALPHA * rho[t] * u * (phi[t, j] - GAMMA * next_phi[t, j])
            y[j] += ALPHA * (rho[t] * error - u) * phi[t, j]
            theta_norm += theta[j] * theta[j]
            y_norm += y[j] * y[j]
        if max(theta_norm, y_norm) > RADIUS**2:
            theta *= min(1.0, RADIUS / np.sqrt(theta_norm))
            y *= min(1.0, RADIUS / np.sqrt(y_norm))


def benchmark_learner() -> None:
    rng, compiled = np.random.default_rng(0), numba.njit(fastmath=True)(run_gtd2)
    for feature_count, row_count in ((8, 100_000), (64, 10_000), (1024, 1_000)):
        states = rng.normal(size=(row_count + 1, feature_count)) / np.sqrt(feature_count)
        phi, next_phi, reward, rho = states[:-1], states[1:], rng.normal(size=row_count), 2 * rng.random(row_count)
        learner = gtd.Learner("gtd2", feature_count, ALPHA, radius=RADIUS, average=True)
        weights = np.zeros((4, feature_count))
        calls = (
            partial(learner.update, phi, reward, next_phi, GAMMA, rho),
            partial(compiled, weights, phi, reward, next_phi, rho),
        )
        gtd_time, numba_time = (1e9 * measure_best_time(call, 20) / row_count for call in calls)
        assert np.allclose(learner.theta, weights[0], atol=1e-9)
        print_row(f"`Learner.update`, {row_count:,} × {feature_count}, ns a step", "Numba", gtd_time, numba_time)


def benchmark_step() -> None:
    feature_count, repetition_count = 16, 20_000
    phi, next_phi = np.random.default_rng(0).normal(size=(2, feature_count)) / np.sqrt(feature_count)
    theta, y = np.zeros((2, feature_count))

    def step_numpy(phi: Array, reward: float, next_phi: Array, discount: float, rho: float) -> Any:
        difference = phi - discount * next_phi
        td_error = reward - theta @ difference
        u = y @ phi
        np.add(theta, ALPHA * rho * u * difference, out=theta)
        np.add(y, ALPHA * (rho * td_error - u) * phi, out=y)
        return td_error

    learner = gtd.Learner("gtd2", feature_count, ALPHA)
    calls = (partial(step, phi, 1.0, next_phi, GAMMA, 0.5) for step in (learner.step, step_numpy))
    gtd_time, numpy_time = (1e9 * measure_best_time(call, repetition_count) for call in calls)
    assert np.allclose(learner.theta, theta, atol=1e-9)
    print_row(f"`Learner.step`, {feature_count} features, ns a step", "numpy", gtd_time, numpy_time)


if __name__ == "__main__":
    print("| call | gtd | beside | its time | ratio |\n|---|---|---|---|---|")
    benchmark_fit()
    benchmark_learner()
    benchmark_step()
